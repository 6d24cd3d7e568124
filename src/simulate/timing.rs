//! What a task's time signals ask of the period and the duration, and how large they are.

use std::f64::consts::TAU;

use upright_graph::{Expr, Function, Graph};

use super::Scenario;
use super::conditions::Conditions;
use super::signal::Signal;
use crate::base::error::Result;
use crate::model::Point;

/// Radians of the fastest oscillation in a period.
const RADIANS_PER_PERIOD: f64 = 0.35;
/// Cycles of an oscillation, and events of a signal that keeps switching, that a run covers.
const COVERED_CYCLES: f64 = 2.0;
const COVERED_EVENTS: usize = 6;
/// Signals are followed for so many times the scenario's duration.
const HORIZON_FACTOR: f64 = 1e4;

/// The needs of some time signals.
#[derive(Clone, Copy)]
pub struct SignalTiming {
    /// The longest period that resolves every oscillation and pulse.
    pub longest_period: f64,
    /// The time of the last change that does not repeat, or by which those that repeat have been seen.
    pub last_change: f64,
}

impl SignalTiming {
    pub const NONE: Self = Self { longest_period: f64::INFINITY, last_change: 0.0 };

    /// The needs of both.
    pub fn combine(self, other: Self) -> Self {
        Self {
            longest_period: self.longest_period.min(other.longest_period),
            last_change: self.last_change.max(other.last_change),
        }
    }
}

impl Scenario {
    /// The needs of its references, disturbances, changing parameters and terms in `t`, with the drawn values at the
    /// middles and at either end of their ranges. With `is_duration_given`, nothing after the duration counts.
    pub fn compute_signal_timing(&self, is_duration_given: bool) -> Result<SignalTiming> {
        let lows: Vec<f64> = self.draws().map(|(_, draw)| draw.bounds().0).collect();
        let highs: Vec<f64> = self.draws().map(|(_, draw)| draw.bounds().1).collect();
        let mut cases = vec![lows, self.middle_case(), highs];
        cases.dedup();
        let mut timing = SignalTiming::NONE;
        for values in cases {
            let graph = Graph::new();
            let (conditions, time) = (Conditions::from_values(self, &graph, &values), graph.variable());
            let point = conditions.point(time, &[], &[])?;
            let mut signals = [conditions.disturbances(time)?, point.reference, point.parameters].concat();
            // The states stand at fixed values, so that the plant's terms in `t` are signals like the others.
            let probe =
                |values: &[f64]| values.iter().map(|value| graph.constant(1.01 * value + 0.01)).collect::<Vec<_>>();
            let (input, operating) = (probe(&self.operating.input), &self.operating);
            let (parameters, reference) = (graph.constants(&operating.parameters), graph.constants(&operating.output));
            let plant =
                Point { state: probe(&operating.state), previous: input.clone(), input, parameters, reference, time };
            signals.extend(self.model.dynamics.call(&graph, &plant.arguments()));
            for signal in signals.into_iter().filter(|signal| signal.value().is_none()) {
                timing = timing.combine(self.measure_timing(signal, time, is_duration_given));
            }
        }
        Ok(timing)
    }

    fn measure_timing<'g>(&self, value: Expr<'g>, time: Expr<'g>, is_duration_given: bool) -> SignalTiming {
        let (signal, period) = (Signal::new(&[value], time, &[]), self.rig.period);
        // A chirp has no highest frequency, so oscillations are measured within the duration.
        let early = signal.scan(&[], period, self.duration());
        let whole = (!is_duration_given).then(|| signal.scan(&[], period, HORIZON_FACTOR * self.duration()));
        let whole = whole.as_ref().unwrap_or(&early);

        let function = Function::new(time.graph(), &[time], &[value]);
        let change_across = |time: f64, width: f64| {
            (function.evaluate(&[time + width])[0] - function.evaluate(&[time - width])[0]).abs()
        };
        // A corner's change shrinks with the width that it is measured over, and a jump's does not.
        let is_jump = |time: &f64| {
            let width = 1e-8 * period + 1e-13 * time;
            change_across(*time, width) > 0.9 * change_across(*time, 4.0 * width)
        };
        let jumps: Vec<f64> = [0.0].into_iter().chain(whole.events.iter().copied().filter(is_jump)).collect();
        let shortest_gap = jumps[1..].windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
        let periods = early.frequencies.iter().map(|frequency| RADIANS_PER_PERIOD / frequency);

        let repeats = whole.is_truncated
            || whole.events.last().is_some_and(|&last| last > 0.5 * HORIZON_FACTOR * self.duration());
        let covered = whole.events.iter().take(if repeats { COVERED_EVENTS } else { usize::MAX }).copied();
        let cycles = early.frequencies.iter().map(|frequency| COVERED_CYCLES * TAU / frequency);
        // A transition that never ends, such as `exp(sin(t))`, is an oscillation.
        let transition = Some(whole.transition_end).filter(|_| early.frequencies.is_empty() && !repeats);
        SignalTiming {
            longest_period: periods.fold(shortest_gap / 2.0, f64::min),
            last_change: covered.chain(cycles).chain(transition).fold(0.0, f64::max),
        }
    }

    /// For each output, how far the task moves it or its reference from the operating point in the middle case and at
    /// the ends of the starts. Then for each input, the size of its disturbance. A size is zero where nothing moves.
    pub fn measure_task_sizes(&self) -> Result<[Vec<f64>; 2]> {
        let (graph, operating) = (Graph::new(), &self.operating);
        let (conditions, time) = (Conditions::from_values(self, &graph, &self.middle_case()), graph.variable());
        let signals = [conditions.point(time, &[], &[])?.reference, conditions.disturbances(time)?].concat();
        let signals = Function::new(&graph, &[time], &signals);
        let mut sizes = vec![0.0; signals.shape().1];
        let mut include = |values: Vec<f64>| {
            let origins = operating.output.iter().copied().chain(std::iter::repeat(0.0));
            sizes
                .iter_mut()
                .zip(values)
                .zip(origins)
                .for_each(|((size, value), origin)| *size = (value - origin).abs().max(*size));
        };
        (0..200).for_each(|index| include(signals.evaluate(&[self.duration() * (f64::from(index) + 0.3) / 200.0])));
        for end in [0, 1] {
            let state = self.task.starts.draws.iter().map(|draw| <[f64; 2]>::from(draw.bounds())[end]).collect();
            include(self.model.sensors.evaluate(&Point { state, ..operating.point() }.arguments()));
        }
        let disturbances = sizes.split_off(operating.output.len());
        Ok([sizes, disturbances])
    }
}
