//! Chooses how many substeps a period needs.
//!
//! An audit runs some cases in closed loop and steps each period twice, once with over twice the substeps. The difference
//! is the local error, which is judged against the largest size that the state takes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::forcing::Forcing;
use super::{Cases, ClosedLoop, Outcomes, Purpose, Scenario, Status};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::number::significant;
use crate::base::progress::Meter;
use crate::base::sample::quantile;
use crate::controller::{Law, Limit};

/// The local error that is aimed for.
const SMOOTH: f64 = 1e-6;
/// The local error that is accepted where halving the step gains little, as at friction's jump.
const ROUGH: f64 = 1e-3;
/// The local error at which a study's own `substeps` draws a warning.
const ALARMING: f64 = 0.2;
/// A failed case needs only to fail at about the right time.
const FAILED_WEIGHT: f64 = 0.01;
/// Cases in an audit.
const AUDITED: usize = 32;

/// A controller's results in a scenario.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tested {
    pub outcomes: Outcomes,
    /// `None` where the plant was stepped exactly.
    pub substeps: Option<usize>,
    pub warning: Option<String>,
    /// The cases that count as missed because they diverge or oscillate.
    #[serde(default)]
    pub unstable_count: usize,
    /// What first turned non-finite, in the first case that did.
    #[serde(default)]
    pub non_finite_cause: Option<String>,
}

impl Tested {
    fn new(outcomes: Outcomes, substeps: Option<usize>, warning: Option<String>) -> Self {
        Self { outcomes, substeps, warning, unstable_count: 0, non_finite_cause: None }
    }
}

/// Runs every test case, with enough substeps for the first cases, the most extreme, and those that turn out worst.
/// `parts` are the outcomes of [`test_part`] for all of them, if those are known.
pub fn test(
    scenario: &Scenario,
    law: &Law,
    limits: &[Limit],
    seed: u64,
    mut parts: Option<Outcomes>,
    meter: Meter,
) -> Result<Tested> {
    let (cases, count) = (Cases::testing(scenario, seed), scenario.task.cases);
    let auditor = Auditor { scenario, law, limits, cases: &cases };
    let compile = |substeps| ClosedLoop::new(scenario, law, limits, substeps, Purpose::Test);
    // Where every case is audited, the audit has their results.
    let mut run = |substeps, audit: Option<&Audit>| match (parts.take(), audit) {
        (Some(parts), _) => Ok(parts),
        (_, Some(audit)) if audit.outcomes.iter().len() == count => Ok(audit.outcomes.clone()),
        _ => compile(substeps).map(|closed_loop| closed_loop.run_cases(&cases, |index| index, count, meter)),
    };

    if compile(1)?.exact {
        return Ok(Tested::new(run(1, None)?, None, None));
    }
    if let Some(substeps) = given_substeps(scenario) {
        let audit = |numbers: &[usize]| auditor.audit(numbers, substeps, &[]).ok();
        let of_all = (count <= AUDITED / 2).then(|| audit(&Vec::from_iter(0..count))).flatten();
        let outcomes = run(substeps, of_all.as_ref())?;

        let audit = of_all.or_else(|| audit(&outcomes.worst(AUDITED / 2)));
        return Ok(Tested::new(outcomes, Some(substeps), audit.and_then(|audit| auditor.warning(&audit))));
    }

    let mut audited = auditor.pilot(count);
    let mut audit = auditor.enough(&audited, auditor.find_least_substeps()?)?;
    loop {
        let (substeps, before) = (audit.substeps, audited.len());
        let outcomes = run(substeps, Some(&audit))?;
        audited.extend(outcomes.worst(AUDITED));
        audited.sort_unstable();
        audited.dedup();
        if audited.len() > before {
            audit = auditor.enough(&audited, substeps)?;
        }
        if audit.substeps == substeps {
            return Ok(Tested::new(outcomes, Some(substeps), None));
        }
    }
}

/// Runs some of the test cases, as [`test`] first does.
pub fn test_part(
    scenario: &Scenario,
    law: &Law,
    limits: &[Limit],
    seed: u64,
    part: Range<usize>,
    meter: Meter,
) -> Result<Outcomes> {
    let cases = Cases::testing(scenario, seed);
    let substeps = substeps_for(scenario, law, limits, &cases, scenario.task.cases)?;
    let closed_loop = ClosedLoop::new(scenario, law, limits, substeps, Purpose::Test)?;
    Ok(closed_loop.run_cases(&cases, |index| part.start + index, part.len(), meter))
}

/// The substeps that [`test`] takes. Where they depend on the results, this runs it.
pub fn tested_substeps(scenario: &Scenario, law: &Law, limits: &[Limit], seed: u64) -> Result<usize> {
    match settled_substeps(scenario, law, limits)? {
        Some(substeps) => Ok(substeps),
        None => Ok(test(scenario, law, limits, seed, None, Meter::SILENT)?.substeps.unwrap_or(1)),
    }
}

/// The substeps for training with a law like this one on the first `count` of `cases`.
pub fn substeps_for(scenario: &Scenario, law: &Law, limits: &[Limit], cases: &Cases, count: usize) -> Result<usize> {
    let auditor = Auditor { scenario, law, limits, cases };
    settled_substeps(scenario, law, limits)?
        .map_or_else(|| Ok(auditor.enough(&auditor.pilot(count), auditor.find_least_substeps()?)?.substeps), Ok)
}

/// The substeps, where they need no audit.
fn settled_substeps(scenario: &Scenario, law: &Law, limits: &[Limit]) -> Result<Option<usize>> {
    Ok(given_substeps(scenario).or(ClosedLoop::new(scenario, law, limits, 1, Purpose::Tune)?.exact.then_some(1)))
}

/// Euler's method is asked for to match another simulator's step, so it takes one unless told otherwise.
fn given_substeps(scenario: &Scenario) -> Option<usize> {
    scenario.rig.substeps.or((scenario.rig.integrator == Some(super::Integrator::Euler)).then_some(1))
}

struct Auditor<'a> {
    scenario: &'a Scenario,
    law: &'a Law,
    limits: &'a [Limit],
    cases: &'a Cases<'a>,
}

/// The largest relative local error of an audit, and the state that has it. Cases that turned non-finite are apart.
struct Audit {
    substeps: usize,
    outcomes: Outcomes,
    error: f64,
    state: usize,
    non_finite: Vec<usize>,
    /// When the last of those ended.
    last_break: f64,
    /// Whether the integrator had gone astray in any of those before it ended.
    strayed: bool,
    /// The cases that failed with an error large enough to have caused it, and when.
    rough_failures: Vec<(usize, f64)>,
    /// Each state's median peak.
    peaks: Vec<f64>,
}

/// One case of an audit, with each state's peak and largest error.
struct Inspected<'a> {
    number: usize,
    status: Status,
    time: f64,
    peaks: &'a [f64],
    errors: &'a [f64],
}

impl Auditor<'_> {
    /// The first cases, and those with the least and the greatest value of each drawn parameter.
    fn pilot(&self, count: usize) -> Vec<usize> {
        let mut chosen: Vec<usize> = (0..count.min(AUDITED)).collect();
        let states = self.scenario.model.states.len();
        for column in self.cases.columns[states..states + self.scenario.parameters.len()]
            .iter()
            .filter(|column| column.draw.varies())
        {
            let values = (0..count).map(|index| (self.cases.value(column, index), index));
            let by_value = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0);
            chosen.extend(
                [values.clone().min_by(by_value), values.max_by(by_value)]
                    .into_iter()
                    .flatten()
                    .map(|(_, index)| index),
            );
        }
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }

    /// Errors are judged against at least `floors`, where it has an entry for the state.
    fn audit(&self, numbers: &[usize], substeps: usize, floors: &[f64]) -> Result<Audit> {
        let closed_loop = ClosedLoop::new(self.scenario, self.law, self.limits, substeps, Purpose::Audit)?;
        let mut outcomes = closed_loop.run_cases(self.cases, |index| numbers[index], numbers.len(), Meter::SILENT);
        let states = self.scenario.model.states.len();
        let found = outcomes.split_off(2 * states);
        let each = outcomes.iter().zip(&found).zip(numbers).map(|((outcome, found), &number)| {
            let (peaks, errors) = found.split_at(states);
            Inspected { number, status: outcome.status, time: outcome.time, peaks, errors }
        });
        let (finite, broken): (Vec<_>, Vec<_>) = each.partition(|case| {
            case.status != Status::NonFinite && case.peaks.iter().chain(case.errors).all(|value| value.is_finite())
        });
        // The median, so that a case that runs away does not set the scale for the others.
        let median_peak = |state: usize| quantile(finite.iter().map(|case| case.peaks[state]), 0.5).unwrap_or(0.0);
        let peaks: Vec<f64> = (0..states).map(median_peak).collect();
        // A state that stays at zero holds only rounding. Where all states are tiny, so is that.
        let resolution = 1e-9 * peaks.iter().copied().fold(1e-200, f64::max).min(1.0);
        let compute_error = |case: &Inspected, state: usize| {
            let typical = floors.get(state).map_or(peaks[state], |floor| floor.max(peaks[state]));
            let weight = if case.status.survived() { 1.0 } else { FAILED_WEIGHT };
            let share = case.errors[state] / (case.peaks[state].max(typical) + resolution);
            // An error that large may be what made the case fail.
            if share > ROUGH { share } else { weight * share }
        };
        let error = |state: usize| (finite.iter().map(|case| compute_error(case, state)).fold(0.0, f64::max), state);
        let is_rough =
            |case: &&Inspected| !case.status.survived() && (0..states).any(|state| compute_error(case, state) > ROUGH);
        let rough_failures = finite.iter().filter(is_rough).map(|case| (case.number, case.time)).collect();
        let (error, state) = (0..states).map(error).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        let is_astray = |case: &Inspected| {
            case.errors.iter().zip(case.peaks).any(|(&error, peak)| error >= 0.5 * peak.max(resolution))
        };
        Ok(Audit {
            substeps,
            outcomes,
            error,
            state,
            non_finite: broken.iter().map(|case| case.number).collect(),
            last_break: broken.iter().map(|case| case.time).fold(0.0, f64::max),
            strayed: broken.iter().any(is_astray),
            rough_failures,
            peaks,
        })
    }

    /// The audit of the fewest substeps, doubling from `substeps`, that are accurate for these cases.
    fn enough(&self, numbers: &[usize], mut substeps: usize) -> Result<Audit> {
        let mut numbers = numbers.to_vec();
        let mut last_error = f64::INFINITY;
        let mut sorted_out = false;
        let mut halvings = vec![0; self.scenario.model.states.len()];
        let (mut floors, mut last_peaks) = (vec![0.0; self.scenario.model.states.len()], Vec::new());
        loop {
            let mut audit = self.audit(&numbers, substeps, &floors)?;
            if !audit.non_finite.is_empty() && !std::mem::replace(&mut sorted_out, true) {
                let diverging = self.diverging(&audit)?;
                numbers.retain(|number| !diverging.contains(number));
                audit.non_finite.retain(|number| !diverging.contains(number));
            }
            if substeps >= 8 && !audit.rough_failures.is_empty() {
                let confirmed = self.confirm_failures(&audit.rough_failures)?;
                if !confirmed.is_empty() {
                    numbers.retain(|number| !confirmed.contains(number));
                    audit = self.audit(&numbers, substeps, &floors)?;
                    sorted_out = false;
                }
            }
            let error = if audit.non_finite.is_empty() { audit.error } else { f64::INFINITY };
            if error <= SMOOTH || (last_error <= ROUGH && error <= ROUGH && error > last_error / 6.0) {
                return Ok(audit);
            }
            if substeps >= self.most_substeps() {
                return if error <= ROUGH { Ok(audit) } else { Err(self.refusal(audit.state, substeps)) };
            }
            // A state whose peak keeps halving with the step is truly at rest, as when friction holds it, and only chatters.
            for (state, (peak, last)) in audit.peaks.iter().zip(&last_peaks).enumerate() {
                halvings[state] = if (0.35..0.65).contains(&(peak / last)) { halvings[state] + 1 } else { 0 };
                if halvings[state] == 3 {
                    floors[state] = 100.0 * last;
                }
            }
            last_peaks = audit.peaks;
            (last_error, substeps) = (error, (2 * substeps).min(self.most_substeps()));
        }
    }

    /// The substeps that the scenario's time signals need before any error is measured.
    fn find_least_substeps(&self) -> Result<usize> {
        match Forcing::new(self.scenario)?.least_substeps {
            substeps if substeps <= self.most_substeps() => Ok(substeps),
            substeps => Err(self.scenario.place.error(format!(
                "a disturbance or a term in `t` oscillates so fast that a period needs {substeps} substeps, and the limit \
                 is {}: shorten the period",
                self.most_substeps()
            ))),
        }
    }

    /// The most substeps whose audit stays within the limit on operations, with the period cut in three.
    fn most_substeps(&self) -> usize {
        let model = &self.scenario.model;
        let fitting = limits::OPERATIONS / (48 * (model.dynamics.size() + 4 * model.states.len()));
        1 << fitting.clamp(1, limits::SUBSTEPS).ilog2()
    }

    /// Those of an audit's non-finite cases that turn so however finely they are stepped. They have truly failed, unless
    /// the plant is too stiff for any step.
    fn diverging(&self, audit: &Audit) -> Result<Vec<usize>> {
        let (outcomes, substeps) = self.run_finest(&audit.non_finite, audit.last_break)?;
        let mut broken = Vec::new();
        for (&number, _) in
            audit.non_finite.iter().zip(outcomes.iter()).filter(|(_, outcome)| outcome.status == Status::NonFinite)
        {
            match self.scenario.too_stiff(&self.cases.get(number), substeps)? {
                Some(state) if substeps == self.most_substeps() => return Err(self.refusal(state, substeps)),
                Some(_) => {}
                None => broken.push(number),
            }
        }
        Ok(broken)
    }

    /// Those of the `failures` that fail at the same time however finely they are stepped, as a case does that passes
    /// through a singularity in its last period. Their errors do not matter.
    fn confirm_failures(&self, failures: &[(usize, f64)]) -> Result<Vec<usize>> {
        let (numbers, times): (Vec<_>, Vec<_>) = failures.iter().copied().unzip();
        let (outcomes, substeps) = self.run_finest(&numbers, times.iter().copied().fold(0.0, f64::max))?;
        let confirmed = failures.iter().zip(outcomes.iter()).filter(|((number, time), finest)| {
            !finest.status.survived()
                && (finest.time - time).abs() < 1.5 * self.scenario.rig.period
                && matches!(self.scenario.too_stiff(&self.cases.get(*number), substeps), Ok(None))
        });
        Ok(confirmed.map(|((number, _), _)| *number).collect())
    }

    /// Runs the cases with these `numbers` beyond `end_time`, and returns their outcomes and the substeps.
    fn run_finest(&self, numbers: &[usize], end_time: f64) -> Result<(Outcomes, usize)> {
        // Instability of the integrator shows within a few periods; a slow runaway is not worth the finest step.
        let mut scenario = self.scenario.clone();
        scenario.task.steps = scenario.task.steps.min(2 * (end_time / scenario.rig.period) as usize + 20);
        let affordable = 100_000_000 / (scenario.task.steps * scenario.model.dynamics.size());
        let substeps = self.most_substeps().min(affordable.max(8));
        let finest = ClosedLoop::new(&scenario, self.law, self.limits, substeps, Purpose::Test)?;
        Ok((finest.run_cases(self.cases, |index| numbers[index], numbers.len(), Meter::SILENT), substeps))
    }

    fn refusal(&self, state: usize, substeps: usize) -> Error {
        let message = format!(
            "`{}` changes too fast to simulate accurately, even with {substeps} substeps in a period: shorten the period, \
             smooth any jump (`tanh(v/0.01)` for `sign(v)`), replace the fastest dynamics by their steady state, end \
             cases that run away with `fail`, or set `substeps` in [loop] to accept the error",
            self.scenario.model.states[state]
        );
        self.scenario.place.error(message)
    }

    /// A warning if the study's own substeps are far too few.
    fn warning(&self, audit: &Audit) -> Option<String> {
        let is_stiff =
            |&number: &usize| matches!(self.scenario.too_stiff(&self.cases.get(number), audit.substeps), Ok(Some(_)));
        // With over π radians in a substep, the audit's own finer steps may alias the signal too.
        let needed_substeps = Forcing::new(self.scenario).map_or(1, |forcing| forcing.least_substeps);
        let fault = match audit.strayed || audit.non_finite.first().is_some_and(is_stiff) {
            false if audit.error <= ALARMING && needed_substeps > 3 * audit.substeps => {
                format!("a disturbance or a term in `t` is aliased, since it needs {needed_substeps} substeps")
            }
            false if audit.error <= ALARMING => return None,
            false => format!(
                "`{}` is off by {} % in a period",
                self.scenario.model.states[audit.state],
                significant(100.0 * audit.error, 2)
            ),
            true => "cases turn non-finite, perhaps through the integration".into(),
        };
        Some(format!("with the study's `substeps` and `integrator`, {fault}; leave them out for an accurate result"))
    }
}
