//! Compares each tracked output's error with the error of doing nothing.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::controller::constant_law;
use crate::model::{Expression, Linearised};
use crate::simulate::{Cases, ClosedLoop, Diagnostics, Outcomes, Purpose, Scenario, Tested};

/// The first so many cases are compared.
const COMPARED_CASES: usize = 200;
/// The fraction of the error without control from which an output counts as not tracked.
const UNTRACKED_RATIO: f64 = 0.95;
/// An output whose error without control is below this fraction of its error with control only suffers from coupling.
const COUPLING_RATIO: f64 = 0.1;

/// An output that a controller tracks no better than doing nothing does. Both figures are means over the same cases.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct UntrackedOutput {
    /// With the controller.
    pub rmse: f64,
    /// With the inputs left at the operating point. Where the plant would not stay there, it is no more than the error
    /// of an output that does.
    pub rmse_without_control: f64,
}

/// For each of a `scenario`'s `tests`, the outputs that it does not track, by name.
pub(super) fn find_untracked_outputs(
    scenario: &Scenario,
    tests: &[Tested],
    seed: u64,
) -> Result<Vec<IndexMap<String, UntrackedOutput>>> {
    let (tracked, model, operating) = (scenario.tracked(), &scenario.model, &scenario.operating);
    if tracked.is_empty() {
        return Ok(vec![IndexMap::new(); tests.len()]);
    }
    let mut idle = scenario.clone();
    let error_at_rest = |&output: &usize| {
        let name = &model.outputs[output];
        Ok((
            format!("rest {name}"),
            Expression::generated(format!("rms(ref({name}) - ({:?}))", operating.output[output]))?,
        ))
    };
    (idle.task.fail, idle.task.score, idle.task.metrics) =
        (None, None, tracked.iter().map(error_at_rest).collect::<Result<_>>()?);
    let substeps = tests.iter().filter_map(|test| test.substeps).min().unwrap_or(1);
    let closed_loop = ClosedLoop::new(&idle, &constant_law(operating), &scenario.rig.limits, substeps, Purpose::Test)?;
    let count = scenario.task.cases.min(COMPARED_CASES);
    let baseline = closed_loop.run_cases(&Cases::testing(scenario, seed), |case| case, count, Meter::SILENT);

    let poles = Linearised::new(model, operating)
        .map(|plant| plant.without_idle_states(&tracked).compute_poles(scenario.rig.period));
    let stays = operating.imbalance.is_some() || poles.is_ok_and(|poles| poles.iter().all(|pole| pole.re < 0.0));
    let compare = |test: &Tested| {
        let pairs: Vec<_> =
            (0..tracked.len()).map(|index| compare_output(scenario, &test.outcomes, &baseline, index, stays)).collect();
        let is_tracked = |pair: &UntrackedOutput| pair.rmse < UNTRACKED_RATIO * pair.rmse_without_control;
        let least_ratio = if pairs.iter().flatten().any(is_tracked) { COUPLING_RATIO } else { 0.0 };
        let untracked = tracked.iter().zip(&pairs).filter_map(|(&output, pair)| {
            let least = |pair: &UntrackedOutput| (least_ratio * pair.rmse).max(1e-3 * operating.output[output].abs());
            Some((
                model.outputs[output].clone(),
                pair.filter(|pair| !is_tracked(pair) && pair.rmse_without_control > least(pair))?,
            ))
        });
        untracked.collect()
    };
    Ok(tests.iter().map(compare).collect())
}

/// The mean errors of the tracked output numbered `index`, over the cases of `baseline` that `outcomes` survive.
/// `stays` is whether the plant stays near its operating point without control.
fn compare_output(
    scenario: &Scenario,
    outcomes: &Outcomes,
    baseline: &Outcomes,
    index: usize,
    stays: bool,
) -> Option<UntrackedOutput> {
    let (mut sums, mut count) = ([0.0; 2], 0.0);
    for case in (0..baseline.iter().len()).filter(|&case| outcomes.get(case).status.survived()) {
        let [own, simulated] =
            [outcomes, baseline].map(|outcomes| Some(Diagnostics::read(scenario, outcomes, case)?.rmse[index]));
        let idle = baseline.get(case);
        let simulated = simulated.filter(|_| idle.status.survived()).unwrap_or(f64::INFINITY);
        let without_control = if stays { simulated } else { simulated.min(idle.metrics[index]) };
        (sums, count) = ([sums[0] + own?, sums[1] + without_control], count + 1.0);
    }
    (count > 0.0).then(|| UntrackedOutput { rmse: sums[0] / count, rmse_without_control: sums[1] / count })
}
