//! Dead time of whole periods. Fractions of a period are handled inside the period's graph.

use upright_graph::{Machine, Real, Slot};

/// Carries a variable to later periods.
#[derive(Clone, Debug)]
pub(super) struct DelayLine {
    /// Written by each step.
    pub source: Slot,
    /// What the line holds when a case starts.
    pub initial: Slot,
    /// Each variable that is fed, and the variable that says by how many periods it lags. A lag of 1 is the last step's
    /// value, and a lag of 0 is never read.
    pub taps: Vec<(Slot, Slot)>,
    /// Whether every case has the same lags.
    pub uniform: bool,
    /// The longest lag.
    pub length: usize,
}

/// A delay line's contents in every lane: a ring of rows, so that a long delay costs no more than a short one.
#[derive(Clone)]
pub(super) struct Ring<T> {
    line: DelayLine,
    rows: Vec<T>,
    lanes: usize,
    /// The row that is written next.
    cursor: usize,
    /// For each tap, each lane's lag.
    pub lags: Vec<Vec<usize>>,
}

impl<T: Real> Ring<T> {
    pub fn new(line: &DelayLine, lanes: usize) -> Self {
        Self {
            line: line.clone(),
            rows: vec![T::default(); line.length * lanes],
            lanes,
            cursor: 0,
            lags: vec![vec![1; lanes]; line.taps.len()],
        }
    }

    /// Readies lanes for the cases that have just started in them.
    pub fn reset(&mut self, machine: &Machine<T>, fresh: &[usize]) {
        let initial = machine.row(self.line.initial);
        self.rows.chunks_exact_mut(self.lanes).for_each(|row| fresh.iter().for_each(|&lane| row[lane] = initial[lane]));
        for (lags, &(_, lag)) in self.lags.iter_mut().zip(&self.line.taps) {
            for &lane in fresh {
                lags[lane] = (machine.row(lag)[lane].widen() as usize).clamp(1, self.line.length);
            }
        }
    }

    pub fn feed(&self, machine: &mut Machine<T>) {
        let start = |lag: usize| {
            (if lag <= self.cursor { self.cursor } else { self.cursor + self.line.length } - lag) * self.lanes
        };
        for (lags, &(tap, _)) in self.lags.iter().zip(&self.line.taps) {
            let row = machine.row_mut(tap);
            if self.line.uniform {
                row.copy_from_slice(&self.rows[start(lags[0])..][..self.lanes]);
            } else {
                row.iter_mut()
                    .zip(lags)
                    .enumerate()
                    .for_each(|(lane, (value, &lag))| *value = self.rows[start(lag) + lane]);
            }
        }
    }

    pub fn record(&mut self, machine: &Machine<T>) {
        self.rows[self.cursor * self.lanes..][..self.lanes].copy_from_slice(machine.row(self.line.source));
        self.cursor = if self.cursor + 1 == self.line.length { 0 } else { self.cursor + 1 };
    }
}
