//! What a run found, as `summary.json` holds it. It has no clock times, so equal runs give equal files.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::statistics::{Comparison, Rules, mean, wilson};
use super::{GateSummary, Heading, SweepSummary, UntrackedOutput};
use crate::analysis::{Margins, WorstCase};
use crate::linear::StepMetrics;
use crate::simulate::{Outcomes, Status};
use crate::train::TuningSummary;

/// The findings of a run. Maps keep the study's order.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The version of this layout.
    pub format: u32,
    /// The study's name.
    pub study: String,
    /// The seed that it ran with.
    pub seed: u64,
    /// What was chosen from the plant because the study does not say.
    pub chosen: Vec<String>,
    /// The findings in words, the main one first.
    pub verdict: Vec<String>,
    /// Anything that qualifies them.
    pub warnings: Vec<String>,
    /// By name. Those that could not be designed come last, and have no results.
    pub controllers: IndexMap<String, ControllerSummary>,
    /// By scenario, and then by controller.
    pub results: IndexMap<String, IndexMap<String, ResultSummary>>,
    /// By name.
    pub scenarios: IndexMap<String, ScenarioSummary>,
    /// By the parameter or delay that is swept.
    pub sweeps: IndexMap<String, SweepSummary>,
    /// By controller, for those that depend on the training seed, if the study has `repeats`.
    pub repeats: IndexMap<String, Spread>,
}

/// A controller, and its nominal loop near the operating point.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ControllerSummary {
    /// Its kind.
    pub kind: String,
    /// Its gains, and whatever else its kind records.
    #[serde(flatten)]
    pub details: Map<String, Value>,
    /// `None` where the loop has no linearisation.
    pub stable: Option<bool>,
    /// In z, slowest first. `None` also where a long delay gives too many.
    pub poles: Option<Vec<[f64; 2]>>,
    /// `None` unless it is stable.
    #[serde(flatten)]
    pub margins: Option<Margins>,
    /// The response to a small step in the first reference.
    pub step: Option<StepMetrics>,
    /// `None` unless it was tuned.
    pub tuning: Option<TuningSummary>,
    /// `None` unless it has an `engage` condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateSummary>,
    /// The loop at the worst point found in the ranges of the scenarios that are not `unseen`. `None` without ranges.
    pub worst_case: Option<WorstCase>,
    /// Why it could not be designed, if it could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip)]
    pub(crate) axes: GainAxes,
}

/// The names along the edges of a controller's gain matrices.
#[derive(Clone, Debug, Default)]
pub struct GainAxes {
    pub inputs: Vec<String>,
    /// What the feedback gain acts on, and then any integrals.
    pub columns: Vec<String>,
    pub states: Vec<String>,
    pub outputs: Vec<String>,
}

/// One controller in one scenario. Means are over the cases that did not fail.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ResultSummary {
    /// `succeeded + missed + failed`.
    pub cases: usize,
    /// The cases that never failed, met any `success` at the end, and neither diverged nor oscillated.
    pub succeeded: usize,
    /// The other cases that never failed.
    pub missed: usize,
    /// Those of the missed cases that would have succeeded, but for a loop that diverges or oscillates.
    pub unstable: usize,
    /// The cases that met `fail`, turned non-finite or tripped the cut-out.
    pub failed: usize,
    /// Those of the failed cases that turned non-finite.
    pub non_finite: usize,
    /// The first such case, the operation that turned it so, and that operation's argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub non_finite_cause: Option<String>,
    /// Those of the failed cases that tripped the cut-out.
    pub cut_out: usize,
    /// The share that succeeded.
    pub success_rate: f64,
    /// Wilson's 95 % interval for it.
    pub success_interval: [f64; 2],
    /// The mean cost.
    pub survivor_cost: Option<f64>,
    /// The mean score, if the task has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survivor_score: Option<f64>,
    /// The mean of each case's root mean square error, if the task has a reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The same for each output with a reference.
    pub rmse_by_output: IndexMap<String, f64>,
    /// Those of the outputs that are tracked no better than by doing nothing.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub untracked_outputs: IndexMap<String, UntrackedOutput>,
    /// For each output whose reference changes only by steps, the largest overshoot, in per cent of the step.
    pub overshoot: IndexMap<String, f64>,
    /// For each input, the mean fraction of periods at a limit.
    pub saturation: IndexMap<String, f64>,
    /// The closest approach to `fail` of any case that did not fail: 1 at the operating point, and 0 at the boundary.
    pub fail_margin: Option<f64>,
    /// The mean of each of the task's metrics.
    pub metrics: IndexMap<String, Option<f64>>,
    /// The numbers of the worst cases, worst first.
    pub worst_cases: Vec<usize>,
    /// Whether the loop of the scenario's middle case is stable, if it has a linearisation.
    pub stable: Option<bool>,
    /// The loop at the worst point found in the scenario's ranges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_case: Option<WorstCase>,
    /// Integration steps in a period, or `None` where the plant was stepped exactly.
    pub substeps: Option<usize>,
    /// In a navigation study, where the cost is the path's length.
    #[serde(flatten)]
    pub trips: Option<TripSummary>,
}

/// One navigator in one scenario. Lengths are in metres.
#[derive(Clone, Debug, Serialize)]
pub struct TripSummary {
    /// In all cases together.
    pub collisions: usize,
    /// The cases with any.
    pub collided: usize,
    /// The cases that have no way to the goal.
    pub unreachable: usize,
    /// The mean seconds of a success.
    pub time: Option<f64>,
    /// The mean length of a success.
    pub path_length: Option<f64>,
    /// The least distance from the robot's rim to an obstacle in any case, up to the sensors' range.
    pub clearance: f64,
    /// The mean of the shortest way over the way driven, with 0 for a failure.
    pub spl: f64,
    /// The 95 % intervals of `time`, `path_length`, `spl` and `collisions_per_case`, where there are cases enough.
    pub intervals: IndexMap<&'static str, [f64; 2]>,
}

/// A scenario, and how the controllers compare in it.
#[derive(Clone, Debug, Serialize)]
pub struct ScenarioSummary {
    /// In seconds.
    pub period: f64,
    /// In seconds.
    pub duration: f64,
    /// Whether it was kept from tuning.
    pub unseen: bool,
    /// Whether its cases differ.
    pub random: bool,
    /// Whether it defines `success` or `fail`. If not, a case counts as a success once it has run to its end.
    pub has_criterion: bool,
    /// `cost`, `score` or `path length`: what ranks controllers that succeed equally often.
    pub ranked_by: &'static str,
    /// The controllers, best first.
    pub ranking: Vec<String>,
    /// Every pair of them.
    pub comparisons: Vec<Comparison>,
}

/// How a controller's results vary with the training seed. Each list has an entry for each seed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spread {
    /// Whether its nominal loop is stable.
    pub stable: Vec<Option<bool>>,
    /// By scenario.
    pub success_rate: IndexMap<String, Vec<f64>>,
    /// By scenario: the survivors' mean score, or their cost if the task has no score.
    pub score: IndexMap<String, Vec<Option<f64>>>,
}

impl Summary {
    /// The text of `summary.json`.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// Whether it is of a navigation study.
    pub fn is_navigation(&self) -> bool {
        self.results[0][0].trips.is_some()
    }

    /// The controllers that were designed and tested, in the order of their results.
    pub(crate) fn tested_controllers(&self) -> impl Iterator<Item = (&String, &ControllerSummary)> + Clone {
        self.controllers.iter().filter(|(_, about)| about.error.is_none())
    }

    /// Whether any scenario defines `success` or `fail`.
    pub(crate) fn has_criterion(&self) -> bool {
        self.scenarios.values().any(|scenario| scenario.has_criterion)
    }

    /// With nothing found yet.
    pub(super) fn new(heading: &Heading) -> Self {
        Self {
            format: 1,
            study: heading.document.name.clone(),
            seed: heading.seed,
            chosen: heading.chosen.clone(),
            ..Self::default()
        }
    }
}

impl ResultSummary {
    /// The counts and the cost, which every study has.
    pub(super) fn new(outcomes: &Outcomes) -> Self {
        let count = |status: Status| outcomes.iter().filter(|outcome| outcome.status == status).count();
        let (cases, [succeeded, missed, failed, non_finite, cut_out]) = (outcomes.iter().len(), Status::ALL.map(count));
        Self {
            cases,
            succeeded,
            missed,
            failed: failed + non_finite + cut_out,
            non_finite,
            cut_out,
            success_rate: succeeded as f64 / cases as f64,
            success_interval: wilson(succeeded, cases),
            survivor_cost: mean(outcomes.survivors().map(|outcome| outcome.cost)),
            worst_cases: outcomes.worst(5),
            ..Self::default()
        }
    }

    /// The survivors' mean score, or their cost if the task has no score.
    pub fn score(&self) -> Option<f64> {
        self.survivor_score.or(self.survivor_cost)
    }
}

/// The names, best first, and the comparison of every pair.
pub(super) fn rank(mut names: Vec<String>, tests: &[&Outcomes], rules: Rules) -> (Vec<String>, Vec<Comparison>) {
    let side = |index: usize| (names[index].as_str(), tests[index]);
    let pairs = (0..tests.len()).flat_map(|first| (first + 1..tests.len()).map(move |second| (first, second)));
    let comparisons: Vec<_> = pairs.map(|(first, second)| Comparison::new(side(first), side(second), rules)).collect();
    // Pairs are compared on different cases and need not form an order, so the most wins rank first.
    names.sort_by_cached_key(|name| comparisons.iter().filter(|comparison| comparison.second == *name).count());
    (names, comparisons)
}

impl Spread {
    pub(super) fn push<'a>(
        &mut self,
        stable: Option<bool>,
        results: impl Iterator<Item = (&'a String, ResultSummary)>,
    ) {
        self.stable.push(stable);
        for (scenario, result) in results {
            self.success_rate.entry(scenario.clone()).or_default().push(result.success_rate);
            self.score.entry(scenario.clone()).or_default().push(result.score());
        }
    }
}
