//! Goes on training a network through the simulated closed loop, so that it can do what its teacher cannot.
//!
//! Each update lowers the loss of a batch of fresh cases, and a penalty holds the network to its teacher near the
//! operating point. The weights are chosen on validation cases, by the study's own `fail`, `success` and score.

use std::collections::VecDeque;
use std::ops::Range;

use rand::RngExt;

use super::Curve;
use super::adam::Adam;
use super::imitation::Taught;
use super::open_network::OpenNetwork;
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::base::random::Stream;
use crate::base::sample::quantile;
use crate::controller::{Controller, Law, Network};
use crate::simulate::{
    Adjoint, Case, Cases, ClosedLoop, Draw, Objective, Outcomes, Purpose, Scenario, Status, substeps_for,
};

/// Cases in an update, in validation, and in the check of the cost near the operating point.
const BATCH: usize = 64;
const VALIDATION: usize = 1_024;
const NEAR_CASES: usize = 64;
/// "Near" is this share of the way from the operating point to the task's starts.
const NEAR: f64 = 0.1;
/// The cost there, over the teacher's: what the penalty aims for, and the most that is accepted.
const NEAR_COST: (f64, f64) = (1.008, 1.016);
/// Times that the near cost is checked. The weights are validated at the later half of them.
const CHECKS: usize = 12;
const LONGEST_HORIZON: usize = 2_000;
/// The horizon covers this share of the teacher's cost. A shorter one gives networks that never settle.
const SPENT: f64 = 0.97;
/// The cost's weights, for a cost of one in the teacher's median case. Less recovers more starts but tolerates less delay.
const COST_WEIGHT: f64 = 0.02;
const ENDING_WEIGHT: f64 = 10.0;
const RATE: f64 = 0.02;
const LONGEST_GRADIENT: f64 = 3.0;
/// The losses of cases that nearly failed or nearly held.
const CLOSE_CALL: Range<f64> = 0.2..1.8;

pub struct Refinement<'a> {
    pub updates: usize,
    pub teacher: &'a Controller,
    pub scenarios: &'a [&'a Scenario],
    pub tracked: &'a [usize],
    pub stream: Stream,
    pub meter: Meter<'a>,
}

pub struct Refined {
    /// `None` if no weights were better than the imitation's.
    pub network: Option<Network>,
    /// The share of validation cases that succeed: as taught, and with the best weights.
    pub validation: [f64; 2],
    pub near_cost: Option<f64>,
    /// The nominal scenario's, in periods.
    pub horizon: usize,
    /// Periods that were differentiated.
    pub steps: usize,
    pub curve: Curve,
}

/// One scenario, readied for training.
struct Ground<'a> {
    scenario: &'a Scenario,
    substeps: usize,
    objective: Objective,
    adjoint: Adjoint<f32>,
    /// The latest cases that nearly failed or nearly held. Most cases are easy or hopeless, and teach little.
    close_calls: VecDeque<Case>,
}

/// How a network does on the validation cases.
#[derive(Clone, Copy)]
struct Standing {
    success: f64,
    score: f64,
}

impl<'a> Refinement<'a> {
    pub fn refine(&self, taught: &Taught) -> Result<Refined> {
        let mut shape = OpenNetwork::new(taught);
        let open = shape.law(self.teacher, self.tracked);
        let mut grounds =
            self.scenarios.iter().map(|scenario| self.ground(scenario, &open)).collect::<Result<Vec<_>>>()?;
        let law = |network: &Network| network.law(self.teacher, self.tracked);
        let (near, near_substeps) = (near_scenario(self.scenarios[0]), grounds[0].substeps);
        let near_cost = |law: &Law| -> Result<Option<f64>> {
            let Some(near) = &near else { return Ok(None) };
            Ok(Some(
                self.try_on(near, law, near_substeps, "near", NEAR_CASES)?
                    .iter()
                    .map(|one| if one.status.survived() { one.cost } else { f64::INFINITY })
                    .sum(),
            ))
        };
        let teachers_cost = near_cost(&self.teacher.law)?.filter(|cost| cost.is_normal() && *cost > 0.0);
        let imitation = self.validate(&grounds, &law(&taught.network))?;

        let (mut weights, mut generator) = (narrow(&shape.first), self.stream.named("batches").generator());
        let (mut adam, mut penalty) = (Adam::new(weights.len(), 0.99), 1.0);
        let (mut best, mut points, mut losses, mut steps) = ((imitation, None, None), Vec::new(), Vec::new(), 0);
        for update in 0..self.updates {
            let ground = &mut grounds[update % self.scenarios.len()];
            let cases = Cases::training(ground.scenario, self.stream.named("training").numbered(update as u64));
            let gains = shape.gains(&widen(&weights));
            let repeated = if ground.close_calls.len() < BATCH { 0 } else { BATCH / 2 };
            let mut batch: Vec<_> = (repeated..BATCH).map(|case| cases.get(case)).collect();
            batch.extend(
                (0..repeated).map(|_| ground.close_calls[generator.random_range(0..ground.close_calls.len())].clone()),
            );
            let results = ground.adjoint.run(&batch, &gains);
            let fresh = batch.into_iter().zip(&results).take(BATCH - repeated);
            let loss = fresh.clone().map(|(_, (loss, _))| loss).filter(|loss| loss.is_finite()).sum::<f64>()
                / (BATCH - repeated) as f64;
            ground.close_calls.extend(fresh.filter(|(_, (loss, _))| CLOSE_CALL.contains(loss)).map(|(case, _)| case));
            ground.close_calls.drain(..ground.close_calls.len().saturating_sub(1024));
            let mut gradient = clipped_mean(&results);
            gradient
                .iter_mut()
                .zip(shape.straying(&gains, &mut generator))
                .for_each(|(sum, part)| *sum += penalty * part);
            let warming = ((update + 1) as f64 / 30.0).min(1.0);
            adam.step(
                &mut weights,
                &narrow(&shape.by_weights(&gains, &gradient)),
                RATE * warming,
                update as f64 / self.updates as f64,
            );

            steps += BATCH * ground.objective.horizon;
            losses.push(loss);
            if losses.len() >= self.updates.div_ceil(100) {
                points.push(((update + 1) as f64, losses.iter().sum::<f64>() / losses.len() as f64));
                losses.clear();
            }
            self.meter.update(update, self.updates);
            if (update + 1) * CHECKS / self.updates > update * CHECKS / self.updates {
                let network = taught.trimmed(shape.network(&widen(&weights)));
                let law = law(&network);
                let ratio = near_cost(&law)?.zip(teachers_cost).map(|(own, teachers)| own / teachers);
                penalty *= if ratio.is_none_or(|ratio| ratio <= NEAR_COST.0) { 0.7 } else { 2.0 };
                if 2 * update >= self.updates - 1 && ratio.is_none_or(|ratio| ratio <= NEAR_COST.1) {
                    let standing = self.validate(&grounds, &law)?;
                    if standing.beats(best.0) && standing.is_clearly_above(imitation) {
                        best = (standing, Some(network), ratio);
                    }
                }
            }
        }
        self.meter.update(self.updates, self.updates);
        let (standing, network, near_cost) = best;
        let curve = Curve { x_label: "refinement updates".into(), y_label: "loss".into(), points };
        Ok(Refined {
            network,
            validation: [imitation.success, standing.success],
            near_cost,
            horizon: grounds[0].objective.horizon,
            steps,
            curve,
        })
    }

    fn try_on(&self, scenario: &Scenario, law: &Law, substeps: usize, purpose: &str, count: usize) -> Result<Outcomes> {
        let cases = Cases::training(scenario, self.stream.named(purpose));
        let closed_loop = ClosedLoop::new(scenario, law, &scenario.rig.limits, substeps, Purpose::Tune)?;
        Ok(closed_loop.run_cases(&cases, |case| case, if scenario.is_random() { count } else { 1 }, Meter::SILENT))
    }

    fn validate(&self, grounds: &[Ground], law: &Law) -> Result<Standing> {
        let (mut success, mut scores) = (0.0, Vec::new());
        for Ground { scenario, substeps, .. } in grounds {
            let outcomes = self.try_on(scenario, law, *substeps, "validation", VALIDATION.div_ceil(grounds.len()))?;
            let (count, survivors) = (outcomes.iter().len() as f64, outcomes.survivors().count() as f64);
            success += outcomes.iter().filter(|one| one.status == Status::Succeeded).count() as f64 / count;
            scores
                .extend((survivors > 0.0).then(|| outcomes.survivors().map(|one| one.score / survivors).sum::<f64>()));
        }
        Ok(Standing { success: success / grounds.len() as f64, score: super::trial::overall(&scores) })
    }

    /// Takes the horizon and the cost's scale from how the teacher does.
    fn ground(&self, scenario: &'a Scenario, open: &Law) -> Result<Ground<'a>> {
        let cases = Cases::training(scenario, self.stream.named("pilot"));
        let substeps = substeps_for(scenario, &self.teacher.law, &scenario.rig.limits, &cases, 16)?;
        let whole = self.try_on(scenario, &self.teacher.law, substeps, "pilot", 256)?;

        let usual_cost =
            quantile(whole.survivors().map(|one| one.cost.abs()), 0.5).filter(|cost| cost.is_normal()).unwrap_or(1.0);
        let failures: Vec<f64> = whole.iter().filter(|one| !one.status.survived()).map(|one| one.time).collect();
        let misses = whole.iter().filter(|one| one.status == Status::Missed).count();

        // Where failing is the trouble, a case is decided soon after the teacher's late failures. Else it takes the whole task.
        let decided = quantile(failures.clone(), 0.9).filter(|_| failures.len() > misses.max(10));
        let horizon = decided.map_or(usize::MAX, |time| (1.5 * time / scenario.rig.period) as usize).max(50);
        let longest = scenario.task.steps.min(LONGEST_HORIZON);
        let mut short = scenario.clone();
        short.task.steps = horizon.min(longest);
        while short.task.steps < longest {
            let early = self.try_on(&short, &self.teacher.law, substeps, "pilot", 256)?;
            let shares = early
                .iter()
                .zip(whole.iter())
                .filter(|(_, whole)| whole.status.survived())
                .map(|(early, whole)| early.cost / whole.cost);
            if quantile(shares, 0.5).is_none_or(|share| share >= SPENT) {
                break;
            }
            short.task.steps = (short.task.steps * 5 / 4).min(longest);
        }
        let horizon = short.task.steps;
        let ending = if horizon < scenario.task.steps { ENDING_WEIGHT } else { 0.0 };
        let objective = Objective { horizon, cost: COST_WEIGHT / usual_cost, ending: ending / usual_cost };

        // An encoder's steps have no slope, so in training they count as noise of the same size.
        let mut smooth = scenario.clone();
        (smooth.rig.noise, smooth.rig.resolution) =
            (scenario.sensor_deviations(), vec![0.0; scenario.rig.resolution.len()]);
        Ok(Ground {
            close_calls: VecDeque::new(),
            scenario,
            substeps,
            objective,
            adjoint: Adjoint::new(&smooth, open, substeps, objective, BATCH)?,
        })
    }
}

impl Standing {
    fn beats(self, other: Self) -> bool {
        self.success > other.success || (self.success == other.success && self.score < other.score)
    }

    /// By more than the choice among a few sets of weights would explain.
    fn is_clearly_above(self, other: Self) -> bool {
        self.success > other.success + 0.005
            || (self.success >= other.success && self.score < other.score - 0.01 * other.score.abs())
    }
}

/// The scenario with its starts drawn in towards the operating point, if starts are all that it tests.
fn near_scenario(scenario: &Scenario) -> Option<Scenario> {
    let mut near = scenario.clone();
    for (draw, &rest) in near.task.starts.draws.iter_mut().zip(&scenario.operating.state) {
        let (low, high) = draw.bounds();
        *draw = Draw::between(rest + NEAR * (low - rest), rest + NEAR * (high - rest));
    }
    (near.task.starts.draws != scenario.task.starts.draws).then_some(near)
}

fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// The mean gradient. An unstable plant gives a few cases huge slopes, so each is cut to a common length.
fn clipped_mean(cases: &[(f64, Vec<f64>)]) -> Vec<f64> {
    let mut sum = vec![0.0; cases[0].1.len()];
    for (_, gradient) in cases {
        let length = gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
        if length.is_finite() {
            let weight = (LONGEST_GRADIENT / length).min(1.0) / cases.len() as f64;
            sum.iter_mut().zip(gradient).for_each(|(sum, slope)| *sum += weight * slope);
        }
    }
    sum
}
