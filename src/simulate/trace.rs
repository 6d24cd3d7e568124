//! Signals over time.

use upright_graph::Slot;

use super::{Case, ClosedLoop};
use crate::model::Point;

/// Something for each group of signals that a recording holds.
#[derive(Clone, Debug, Default)]
pub struct Recorded<T> {
    pub time: T,
    pub state: T,
    pub parameters: T,
    /// Without noise or delay.
    pub outputs: T,
    pub reference: T,
    /// As the controller saw them.
    pub measured: T,
    pub commands: T,
    pub previous: T,
    pub memory: T,
}

impl<T> Recorded<T> {
    fn groups(&self) -> [&T; 9] {
        let Self { time, state, parameters, outputs, reference, measured, commands, previous, memory } = self;
        [time, state, parameters, outputs, reference, measured, commands, previous, memory]
    }

    fn from_groups(
        [time, state, parameters, outputs, reference, measured, commands, previous, memory]: [T; 9],
    ) -> Self {
        Self { time, state, parameters, outputs, reference, measured, commands, previous, memory }
    }
}

/// One case at the start of a period, or at its end, where the controller's signals keep their last values.
pub struct Sample<'a> {
    /// Its place among the cases that are being watched.
    pub case: usize,
    pub ended: bool,
    pub value: &'a dyn Fn(Slot) -> f64,
}

/// The course of one case: for each signal, its values at the kept times.
pub type Trace = Recorded<Vec<Vec<f64>>>;

impl Trace {
    pub fn times(&self) -> &[f64] {
        &self.time[0]
    }

    /// The plant at one of the kept times.
    pub fn point(&self, index: usize) -> Point<f64> {
        let at = |signals: &[Vec<f64>]| signals.iter().map(|values| values[index]).collect();
        let (state, input, previous) = (at(&self.state), at(&self.commands), at(&self.previous));
        Point {
            state,
            input,
            previous,
            parameters: at(&self.parameters),
            reference: at(&self.reference),
            time: self.times()[index],
        }
    }
}

impl ClosedLoop {
    /// Where a loop that was compiled to record leaves each signal.
    pub fn recorded(&self) -> &Recorded<Vec<Slot>> {
        self.recorded.as_ref().expect("only a loop compiled to record is watched")
    }

    /// Records every `stride`-th period of each case, and its end.
    pub fn traces(&self, cases: &[Case], stride: usize) -> (Vec<Trace>, super::Outcomes) {
        let slots = self.recorded();
        let mut kept = vec![(0, slots.groups().map(|group| vec![Vec::new(); group.len()])); cases.len()];
        let outcomes = self.watch(cases, &mut |sample| {
            let (seen, groups) = &mut kept[sample.case];
            if *seen % stride == 0 || sample.ended {
                let signals = groups.iter_mut().flatten().zip(slots.groups().into_iter().flatten());
                signals.for_each(|(values, &slot)| values.push((sample.value)(slot)));
            }
            *seen += 1;
            true
        });
        (kept.into_iter().map(|(_, groups)| Trace::from_groups(groups)).collect(), outcomes)
    }
}
