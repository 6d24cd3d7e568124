//! `max_overshoot` and `max_settling_time`.

use crate::analysis::LinearLoop;
use crate::base::number::{brief, significant};
use crate::simulate::Scenario;

/// The user's limits on a step response.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepGoals {
    /// In per cent.
    pub max_overshoot: Option<f64>,
    /// In seconds.
    pub max_settling_time: Option<f64>,
}

/// The worst of some step responses, in the units of [`StepGoals`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StepFigures {
    pub overshoot: f64,
    pub settling_time: f64,
    /// Whether one of them had not settled when it ended. Its settling time is then only a ranking.
    is_unsettled: bool,
}

impl StepFigures {
    pub fn new(overshoot: f64, settling_time: f64) -> Self {
        Self { overshoot, settling_time, is_unsettled: false }
    }

    pub fn worst(self, other: Self) -> Self {
        Self {
            overshoot: self.overshoot.max(other.overshoot),
            settling_time: self.settling_time.max(other.settling_time),
            is_unsettled: self.is_unsettled || other.is_unsettled,
        }
    }
}

impl StepGoals {
    pub fn is_empty(self) -> bool {
        self.max_overshoot.is_none() && self.max_settling_time.is_none()
    }

    /// The figures of a small step in each reference of a `scenario`, whose `linear` loop has the open numbers `gains`.
    pub(super) fn measure_small_steps(self, scenario: &Scenario, linear: &LinearLoop, gains: &[f64]) -> StepFigures {
        let period = scenario.rig.period;
        let steps = scenario.task.steps.max((2.0 * self.max_settling_time.unwrap_or(0.0) / period) as usize);
        let measure = |output: usize| {
            let (response, metrics) = linear.step(gains, output, steps);
            // The error that is left ranks responses that have not settled.
            let remainder =
                metrics.final_value.map_or(1.0, |value| (response[response.len() - 1] / value - 1.0).abs().min(1e6));
            StepFigures {
                overshoot: metrics.overshoot.unwrap_or(0.0).min(1e9),
                settling_time: metrics.settling_time.unwrap_or(steps as f64 * period * (1.0 + remainder)),
                is_unsettled: metrics.settling_time.is_none(),
            }
        };
        let tracked = scenario.tracked();
        tracked
            .iter()
            .copied()
            .chain(tracked.is_empty().then_some(0))
            .map(measure)
            .fold(StepFigures::default(), StepFigures::worst)
    }

    /// Zero if `figures` meet the goals, and more the further they are from them.
    pub(super) fn compute_violation(self, figures: StepFigures) -> f64 {
        let overshoot = self.max_overshoot.map_or(0.0, |limit| (figures.overshoot - limit) / (limit + 5.0));
        let settling = self.max_settling_time.map_or(0.0, |limit| figures.settling_time / limit - 1.0);
        overshoot.max(0.0) + settling.max(0.0)
    }

    /// A phrase for each goal that `figures` miss.
    pub(super) fn describe_unmet(self, figures: StepFigures) -> Vec<String> {
        let overshoot = self.max_overshoot.filter(|&limit| figures.overshoot > limit + 0.01).map(|limit| {
            format!(
                "`max_overshoot` is {} %, and it overshoots by {} %",
                brief(limit),
                significant(figures.overshoot, 3)
            )
        });
        let settling = self.max_settling_time.filter(|&limit| figures.settling_time > limit).map(|limit| {
            let reached = if figures.is_unsettled {
                "does not settle".into()
            } else {
                format!("settles in {} s", significant(figures.settling_time, 3))
            };
            format!("`max_settling_time` is {} s, and it {reached}", brief(limit))
        });
        overshoot.into_iter().chain(settling).collect()
    }
}
