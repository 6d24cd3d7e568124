//! Scores a population of candidates by simulation. All meet the same cases and the same noise.

use std::borrow::Cow;

use super::goals::StepFigures;
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::base::random::Stream;
use crate::controller::Law;
use crate::simulate::{Case, Cases, ClosedLoop, Purpose, Scenario, SearchTerms, Status, substeps_for};

/// A case that comes nearer to `fail` or `cut_out` than this margin has its score raised, by this fraction at the
/// boundary itself, where the penalty is steepest. So a candidate keeps its distance where that costs less.
const SAFE_MARGIN: f64 = 0.3;
const APPROACH_PENALTY: f64 = 0.25;

/// How a candidate did in simulation.
#[derive(Clone, Copy, Default)]
pub(super) struct Performance {
    /// A measure of the cases that it loses.
    pub lost: f64,
    pub score: f64,
    /// Of the steps in the task itself, if they are measured.
    pub step_figures: StepFigures,
}

/// One scenario, compiled for a law with open numbers.
pub(super) struct Trial<'a> {
    scenario: &'a Scenario,
    closed_loop: ClosedLoop,
    cases: Vec<Case>,
}

impl<'a> Trial<'a> {
    /// With `count` training cases, and the substeps that `law` needs with `gains`.
    pub fn new(
        scenario: &'a Scenario,
        (law, gains): (&Law, &[f64]),
        terms: SearchTerms,
        stream: Stream,
        count: usize,
    ) -> Result<Self> {
        let (cases, limits) = (Cases::training(scenario, stream.named(&scenario.name)), &scenario.rig.limits);
        let substeps = substeps_for(scenario, &law.with_gains(gains), limits, &cases, count.min(8))?;
        let closed_loop = ClosedLoop::new(scenario, law, limits, substeps, Purpose::Search(terms))?;
        Ok(Self {
            scenario,
            cases: (0..count).map(|index| closed_loop.prepare(&cases.get(index))).collect(),
            closed_loop,
        })
    }
}

/// Simulates each candidate, given by its `gains`, in `single` precision or double.
pub(super) fn performance(trials: &[Trial], gains: &[&[f64]], single: bool) -> Vec<Performance> {
    let mut results = vec![(Performance::default(), Vec::new()); gains.len()];
    for Trial { scenario, closed_loop, cases } in trials {
        let job = |index: usize| (Cow::Borrowed(&cases[index % cases.len()]), gains[index / cases.len()]);
        let run = if single { ClosedLoop::run::<f32> } else { ClosedLoop::run::<f64> };
        let outcomes = run(closed_loop, gains.len() * cases.len(), &job, Meter::SILENT);
        // Noise can carry an output out of the settling band at any time.
        let is_quiet = scenario.sensor_deviations().iter().all(|&deviation| deviation == 0.0);
        for (candidate, (performance, scores)) in results.iter_mut().enumerate() {
            let (mut total, mut survivors) = (0.0, 0);
            for case in candidate * cases.len()..(candidate + 1) * cases.len() {
                let (outcome, diagnostics) = (outcomes.get(case), outcomes.diagnostics(case));
                // An early failure counts a little more, which leads the search towards surviving.
                let earliness = match outcome.status {
                    Status::Succeeded | Status::Missed => 0.0,
                    Status::Failed | Status::CutOut => 1.0 - outcome.time / scenario.duration(),
                    Status::NonFinite => 1.0,
                };
                performance.lost +=
                    (f64::from(outcome.status != Status::Succeeded) + 0.25 * earliness) / cases.len() as f64;
                if outcome.status.survived() {
                    let penalty = APPROACH_PENALTY * (1.0 - diagnostics[0] / SAFE_MARGIN).clamp(0.0, 1.0).powi(3);
                    (total, survivors) = (total + outcome.score + penalty * outcome.score.abs(), survivors + 1);
                    if let [_, overshoot, settling_time] = *diagnostics {
                        let figures = StepFigures::new(100.0 * overshoot, if is_quiet { settling_time } else { 0.0 });
                        performance.step_figures = performance.step_figures.worst(figures);
                    }
                }
            }
            scores.extend((survivors > 0).then(|| total / f64::from(survivors)));
        }
    }
    // Rounding must not tell apart candidates that lose equally many cases.
    let finish = |(performance, scores): (Performance, Vec<f64>)| {
        let score = Some(overall(&scores)).filter(|score| !score.is_nan()).unwrap_or(f64::INFINITY);
        Performance { lost: (performance.lost * 1e9).round(), score, ..performance }
    };
    results.into_iter().map(finish).collect()
}

/// One score from the scenarios': their geometric mean, so that each counts alike whatever its size. In place of the
/// logarithm stands asinh, which has its shape but goes on through zero, so that a lower score is always better.
pub(super) fn overall(scores: &[f64]) -> f64 {
    const TINY: f64 = 1e-30;
    let sum: f64 = scores.iter().map(|score| libm::asinh(score / TINY)).sum();
    if scores.is_empty() { f64::INFINITY } else { TINY * libm::sinh(sum / scores.len() as f64) }
}

#[cfg(test)]
mod tests {
    use super::overall;

    #[test]
    fn a_lower_score_in_one_scenario_is_better_overall() {
        assert!((overall(&[2.0, 50.0]) - 10.0).abs() < 1e-12);
        for other in [-3.0, 0.0, 10.0] {
            assert!([-5.0, -0.01, 0.0, 0.01, 5.0].map(|score| overall(&[score, other])).is_sorted_by(|a, b| a < b));
        }
    }
}
