//! One tuner for every kind of controller: its terms, and what it returns.
//!
//! Candidates are first screened by linear analysis, which is cheap. Only those that meet the constraints are simulated,
//! all on the same cases, until the budget of steps is spent.

use serde::{Deserialize, Serialize};

use super::session::Session;
use super::{Bounds, Curve, Knob, StepGoals};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::progress::Meter;
use crate::base::random::Stream;
use crate::controller::{Controller, Law};
use crate::simulate::Scenario;

/// What is tuned: a law with open numbers, and how the knobs set those.
pub struct Search<'a> {
    pub law: &'a Law,
    /// The forms of it whose linearised loops must keep to the bounds. The first is the one that margins describe.
    pub bounded: Vec<Controller>,
    pub knobs: Vec<Knob>,
    /// `None` where the knobs' values give no law.
    pub gains: &'a (dyn Fn(&[f64]) -> Option<Vec<f64>> + Sync),
    /// Without bounds, no candidate needs to be linearly stable.
    pub bounds: Option<Bounds>,
    pub goals: StepGoals,
}

/// The terms that all of a study's tuned controllers share.
pub struct Tuner<'a> {
    /// The scenarios that tuning may see, the nominal one first.
    pub scenarios: &'a [&'a Scenario],
    /// Cases of each, unless all its cases are alike.
    pub cases: Option<usize>,
    /// Simulated periods.
    pub budget: Option<u64>,
    pub stream: Stream,
}

/// What tuning spent and kept to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TuningSummary {
    /// The periods that it could simulate.
    pub budget: u64,
    /// The periods that it used, counting a failed case in full.
    pub steps: u64,
    /// The candidates that it simulated.
    pub evaluations: usize,
    /// The cases that each met.
    pub cases: usize,
    /// The bound on peak sensitivity, which is above the study's where the plant does not allow that.
    pub max_sensitivity: Option<f64>,
    /// Each of `max_overshoot` and `max_settling_time` that no candidate met, with the figure that was reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmet_goals: Vec<String>,
}

pub struct Tuned {
    pub knobs: Vec<f64>,
    pub gains: Vec<f64>,
    pub summary: TuningSummary,
    pub curve: Curve,
    pub warnings: Vec<String>,
}

impl Tuner<'_> {
    pub(super) fn cases_of(&self, scenario: &Scenario) -> usize {
        // Counting failures takes more cases than averaging a cost does.
        let default = if scenario.task.fail.is_some() && scenario.task.starts.draws.iter().any(|draw| draw.varies()) {
            64
        } else {
            16
        };
        if scenario.is_random() {
            self.cases.unwrap_or(default.max(2 * self.scenarios.len()).div_ceil(self.scenarios.len()).max(4))
        } else {
            1
        }
    }

    fn steps_per_candidate(&self) -> u64 {
        self.scenarios.iter().map(|scenario| (self.cases_of(scenario) * scenario.task.steps) as u64).sum()
    }

    fn budget(&self) -> u64 {
        let each = self.steps_per_candidate();
        self.budget.unwrap_or(each * (200_000_000 / each).clamp(600, 3_000))
    }

    pub fn tune(&self, search: &Search, meter: Meter) -> Result<Tuned> {
        let (each, budget) = (self.steps_per_candidate(), self.budget());
        if search.knobs.len() > limits::TUNED_NUMBERS || budget as f64 > limits::TOTAL_STEPS || budget < 20 * each {
            let message = format!(
                "tuning takes at most {} numbers and {:e} steps, and at least 20 candidates of {each} steps each: give \
                 some gains, shorten the task, or set `budget` and `cases` in [tuning]",
                limits::TUNED_NUMBERS,
                limits::TOTAL_STEPS
            );
            return Err(Error::over_limit(message));
        }
        let cases: usize = self.scenarios.iter().map(|scenario| self.cases_of(scenario)).sum();
        let allowance = (budget / each) as usize;
        // Enough candidates to fill the lanes, but no fewer than thirty generations.
        let population = (512 / cases).min(allowance / 30).clamp(8, 96).next_multiple_of(4);
        let mut session = Session::new(self, search, population, allowance)?;
        let (best, fallback) = session.run(meter)?;

        let (bounds, evaluations) = (session.constraints.bounds, session.evaluations);
        let widened = bounds.zip(search.bounds).and_then(|(bounds, asked)| bounds.warning(asked));
        Ok(Tuned {
            summary: TuningSummary {
                budget,
                steps: evaluations as u64 * each,
                evaluations,
                cases,
                max_sensitivity: bounds.map(|bounds| bounds.sensitivity),
                unmet_goals: search.goals.describe_unmet(best.step_figures),
            },
            knobs: best.values,
            gains: best.gains.unwrap_or_default(),
            curve: Curve {
                x_label: "candidates simulated".into(),
                y_label: "best score".into(),
                points: session.progress,
            },
            warnings: widened.into_iter().chain(fallback).collect(),
        })
    }
}
