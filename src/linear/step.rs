//! Step responses and the figures read from them.

use serde::Serialize;

use super::matrix::{Matrix, eigenvalues, transition};
use super::system::{System, Time};

/// The figures of a unit step response. All are `None` where the response does not settle, and all but `final_value`
/// where it settles at zero.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StepMetrics {
    /// Where the response settles.
    #[serde(rename = "final")]
    pub final_value: Option<f64>,
    /// From 10 % to 90 % of the final value, in seconds.
    pub rise_time: Option<f64>,
    /// When the response enters, for good, a band of 2 % about the final value.
    pub settling_time: Option<f64>,
    /// The furthest beyond the final value, as a percentage of it.
    pub overshoot: Option<f64>,
    /// The furthest in the wrong direction, as a percentage of the final value.
    pub undershoot: Option<f64>,
}

/// Reads [`StepMetrics`] from samples as they come, with straight lines between them.
pub struct StepMeter {
    final_value: f64,
    /// The last time, and the response then as a share of the final value.
    last: Option<(f64, f64)>,
    reached: [Option<f64>; 2],
    settled: Option<f64>,
    range: (f64, f64),
}

impl StepMeter {
    pub fn new(final_value: f64) -> Self {
        Self { final_value, last: None, reached: [None; 2], settled: None, range: (0.0, 0.0) }
    }

    pub fn push(&mut self, time: f64, value: f64) {
        let share = value / self.final_value;
        let last = self.last.replace((time, share));
        let crossing =
            |level: f64| last.map_or(time, |(then, was)| then + (time - then) * (level - was) / (share - was));
        for (reached, level) in self.reached.iter_mut().zip([0.1, 0.9]) {
            *reached = reached.or_else(|| (share >= level).then(|| crossing(level)));
        }
        let edge = if last.is_some_and(|(_, was)| was > 1.0) { 1.02 } else { 0.98 };
        self.settled = ((share - 1.0).abs() <= 0.02).then(|| self.settled.unwrap_or_else(|| crossing(edge)));
        self.range = (self.range.0.min(value), self.range.1.max(value));
    }

    pub fn finish(self) -> StepMetrics {
        let (low, high) = self.range;
        if self.final_value.abs() <= 1e-9 * (high - low) {
            return StepMetrics { final_value: Some(0.0), ..StepMetrics::default() };
        }
        let (wrong, far) = if self.final_value > 0.0 { (low, high) } else { (high, low) };
        let percentage = |share: f64| Some(if share > 1e-9 { 100.0 * share } else { 0.0 });
        StepMetrics {
            final_value: Some(self.final_value),
            rise_time: self.reached[0].zip(self.reached[1]).map(|(start, end)| end - start),
            settling_time: self.settled,
            overshoot: percentage(far / self.final_value - 1.0),
            undershoot: percentage(-wrong / self.final_value),
        }
    }
}

/// Samples past which a barely damped response is followed more coarsely.
const MOST_SAMPLES: f64 = 4e6;

/// The step figures of a system with one input and one output, after a dead time. A discrete one moves each `period`.
pub fn step_response(system: &System, time: Time, period: f64, delay: f64) -> StepMetrics {
    let system = system.minimal();
    let System { a, b, c, d } = &system;
    let poles = eigenvalues(a);
    if !time.all_stable(&poles) {
        return StepMetrics::default();
    }
    let at_rest = if time == Time::Continuous { 0.0 } else { 1.0 };
    let mut meter = StepMeter::new(system.response(at_rest.into()).0[0].re);
    meter.push(delay, d[0]);

    // Each mode is followed closely until it has died away, so a stiff system takes short steps only at first.
    let lifetime = 25.0 + 2.0 * poles.len() as f64;
    let mut stages: Vec<(f64, f64)> = match time {
        Time::Continuous => poles.iter().map(|pole| (-lifetime / pole.re, 0.005 / pole.norm())).collect(),
        Time::Discrete => {
            poles.iter().map(|pole| (period * lifetime * (1.0 - 1.0 / pole.norm().ln()), period)).collect()
        }
    };
    stages.sort_by(|p, q| p.0.total_cmp(&q.0));
    let (mut now, mut state, mut next) = (0.0, Matrix::zeros(a.nrows(), 1), b.clone());
    for (index, &(end, _)) in stages.iter().enumerate() {
        let finest = stages[index..].iter().map(|stage| stage.1).fold(f64::INFINITY, f64::min);
        let coarsening = ((end - now) / finest / MOST_SAMPLES).ceil().max(1.0);
        let (phi, push) = match time {
            Time::Continuous => {
                let (phi, gamma) = transition(a, finest * coarsening);
                (phi, gamma * b)
            }
            Time::Discrete => {
                let n = a.nrows();
                let leap = nalgebra::stack![a, b; 0, Matrix::identity(1, 1)].pow(coarsening as u32);
                (leap.view((0, 0), (n, n)).into_owned(), leap.view((0, n), (n, 1)).into_owned())
            }
        };
        while now < end {
            next.copy_from(&push);
            next.gemm(1.0, &phi, &state, 1.0);
            std::mem::swap(&mut state, &mut next);
            now += finest * coarsening;
            meter.push(delay + now, c.tr_dot(&state) + d[0]);
        }
    }
    meter.finish()
}
