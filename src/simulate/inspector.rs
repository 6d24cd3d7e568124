//! Measures an audit's errors beside the loop.
//!
//! No period's finer steps feed the next, so a few cases hand over many periods, and those fill a wide machine.

use upright_graph::{Machine, Real};

use super::ClosedLoop;
use super::closed_loop::INSPECT;

pub(super) struct Inspector<'l, T> {
    closed_loop: &'l ClosedLoop,
    machine: Machine<T>,
    /// The lanes of the loop that hold cases. Each period takes so many here.
    cases: usize,
    filled: usize,
}

impl<'l, T: Real> Inspector<'l, T> {
    pub fn new(closed_loop: &'l ClosedLoop, cases: usize) -> Self {
        Self { closed_loop, machine: Machine::new(&closed_loop.tape, usize::MAX), cases, filled: 0 }
    }

    /// Takes a copy of the period that `running` is about to step.
    pub fn take(&mut self, running: &Machine<T>) {
        for &slot in self.closed_loop.lasting.iter().chain(&self.closed_loop.gains) {
            let (copy, own) = (&mut self.machine.row_mut(slot)[self.filled..], running.row(slot));
            match self.cases {
                1 => copy[0] = own[0],
                cases => copy[..cases].copy_from_slice(&own[..cases]),
            }
        }
        self.filled += self.cases;
        if self.filled + self.cases > self.machine.lanes() {
            self.inspect();
        }
    }

    fn inspect(&mut self) {
        self.machine.row_mut(self.closed_loop.active)[self.filled..].fill(T::default());
        self.machine.prepare();
        self.machine.run(INSPECT);
        self.filled = 0;
    }

    /// Writes the peaks of the case that has ended in `lane`, and clears them for the next.
    pub fn collect(&mut self, lane: usize, peaks: &mut [f64]) {
        if self.filled > 0 {
            self.inspect();
        }
        for (peak, &slot) in peaks.iter_mut().zip(&self.closed_loop.peaks) {
            let copies = self.machine.row_mut(slot)[lane..].iter_mut().step_by(self.cases);
            *peak = copies.map(|copy| std::mem::take(copy).widen()).fold(0.0, f64::max);
        }
    }
}
