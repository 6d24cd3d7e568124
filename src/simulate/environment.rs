//! A closed loop that is stepped from outside: each lane is observed, and then given its commands.

use std::mem::swap;
use std::sync::Arc;

use upright_graph::{Machine, Noise};

use super::closed_loop::{OBSERVE, STEP};
use super::delay::Ring;
use super::{Case, ClosedLoop};
use crate::base::random::Stream;

pub struct Environment {
    pub(super) closed_loop: Arc<ClosedLoop>,
    pub(super) machine: Machine<f64>,
    noise: Noise,
    rings: Vec<Ring<f64>>,
    /// The lanes that start a case in the next period.
    fresh: Vec<usize>,
}

/// The cases of an environment that has turned to others.
#[derive(Clone)]
pub(super) struct Parked {
    rows: Vec<f64>,
    noise: Noise,
    rings: Vec<Ring<f64>>,
    fresh: Vec<usize>,
}

impl Environment {
    /// For a loop compiled with `Purpose::Learn`, `Step` or `Play`, with about so many lanes.
    pub fn new(closed_loop: Arc<ClosedLoop>, lanes: usize) -> Self {
        let machine = Machine::new(&closed_loop.tape, lanes);
        let noise = Noise::new(machine.lanes());
        let rings = closed_loop.lines.iter().map(|line| Ring::new(line, machine.lanes())).collect();
        Self { closed_loop, machine, noise, rings, fresh: Vec::new() }
    }

    pub fn lanes(&self) -> usize {
        self.machine.lanes()
    }

    /// Starts a case in a lane.
    #[inline]
    pub fn reset(&mut self, lane: usize, case: &Case) {
        self.closed_loop.intake.load(case, &mut self.machine, lane);
        self.machine.row_mut(self.closed_loop.active)[lane] = 1.0;
        if !self.closed_loop.noise.is_empty() {
            self.noise.seed(lane, case.noise.key());
        }
        self.fresh.push(lane);
    }

    /// Room for its cases, with none started.
    pub(super) fn vacancy(&self) -> Parked {
        let rows = vec![0.0; self.closed_loop.lasting.len() * self.lanes()];
        Parked { rows, noise: Noise::new(self.lanes()), rings: self.rings.clone(), fresh: Vec::new() }
    }

    /// Takes up the `parked` cases, and leaves its own in their place.
    pub(super) fn exchange(&mut self, parked: &mut Parked) {
        let ClosedLoop { lasting, starts, .. } = &*self.closed_loop;
        let needless = if self.fresh.is_empty() && parked.fresh.is_empty() { *starts } else { 0 };
        for (&slot, row) in
            lasting[..lasting.len() - needless].iter().zip(parked.rows.chunks_exact_mut(self.machine.lanes()))
        {
            self.machine.exchange(slot, row);
        }
        swap(&mut self.noise, &mut parked.noise);
        swap(&mut self.rings, &mut parked.rings);
        swap(&mut self.fresh, &mut parked.fresh);
        self.machine.prepare();
    }

    /// Takes a lane out of use.
    pub fn retire(&mut self, lane: usize) {
        self.closed_loop.idle(&mut self.machine, lane);
    }

    /// Reads the sensors at the start of a period.
    pub fn observe(&mut self) {
        // Noise comes in pairs. A learner uses one of each, so that a case can start in any period and meet its own.
        let draws = if self.closed_loop.results.is_empty() { 2 } else { 1 };
        for &slot in self.closed_loop.noise.iter().flat_map(|slot| std::iter::repeat_n(slot, draws)) {
            self.noise.fill(self.machine.row_mut(slot));
        }
        self.read_sensors();
    }

    /// Reads the sensors again within a period, after some lanes were reset. Those lanes take this period's noise
    /// from `key`. The others keep their readings and their noise streams.
    pub fn observe_again(&mut self, key: u64) {
        let (mut noise, mut draws) = (Noise::new(self.lanes()), vec![0.0; self.lanes()]);
        self.fresh.iter().for_each(|&lane| noise.seed(lane, Stream::new(key).numbered(lane as u64).key()));
        for &slot in &self.closed_loop.noise {
            noise.fill(&mut draws);
            self.fresh.iter().for_each(|&lane| self.machine.row_mut(slot)[lane] = draws[lane]);
        }
        self.read_sensors();
    }

    /// Starts the fresh lanes, and computes the readings with the noise that has been drawn.
    fn read_sensors(&mut self) {
        if !self.fresh.is_empty() {
            self.closed_loop.start(&mut self.machine, &mut self.rings, &self.fresh);
            self.fresh.clear();
        }
        self.rings.iter().for_each(|ring| ring.feed(&mut self.machine));
        self.machine.run(OBSERVE);
    }

    /// One of the observed numbers, in every lane: the box, or else a measurement or a reference.
    pub fn observed(&self, place: usize) -> &[f64] {
        self.machine.row(self.closed_loop.observed[place])
    }

    /// Runs the period, with the lanes' `commands` for each input.
    pub fn step<I: Iterator<Item = f64>>(&mut self, commands: impl Fn(usize) -> I) {
        for (input, &slot) in self.closed_loop.gains.iter().enumerate() {
            self.machine.row_mut(slot).iter_mut().zip(commands(input)).for_each(|(own, command)| *own = command);
        }
        self.advance();
    }

    /// The same once the commands are set.
    pub(super) fn advance(&mut self) {
        self.machine.run(STEP);
        self.rings.iter_mut().for_each(|ring| ring.record(&self.machine));
    }

    /// Above zero in each lane whose last period failed. It is empty if none can.
    pub fn failures(&self) -> &[f64] {
        self.closed_loop.stop.map_or(&[], |stop| self.machine.row(stop))
    }
}
