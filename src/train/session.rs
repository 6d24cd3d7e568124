//! The search for one controller's numbers: a safe start, the optimisation, and the choice of the result.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::constraints::{Check, Constraints, INTEGRAL_SLACK, Tier, Violation};
use super::goals::StepFigures;
use super::trial::{Trial, performance};
use super::{Cmaes, Search, Tuner};
use crate::analysis::LinearLoop;
use crate::base::error::{Error, Result, quoted};
use crate::base::number::significant;
use crate::base::progress::Meter;
use crate::simulate::{Scenario, SearchTerms};

/// Candidates that are screened in search of one that meets a constraint.
const SCREENED_FOR_A_START: usize = 8_000;
/// The fraction of the score that a removable term must gain to be kept.
const TERM_PRICE: f64 = 0.005;
/// The fractions of the budget at which the best candidate gets a closer look, and at which removable terms are tried.
const CLOSER_LOOKS: [f64; 2] = [0.15, 0.5];
const REMOVAL_CHECK: f64 = 0.7;
/// Candidates that are examined closely before the search for a result is given up.
const FINAL_CHECKS: usize = 40;

/// A candidate's standing. Each field counts only between candidates that tie on those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Merit {
    violation: Violation,
    /// A measure of the cases that it loses, where an early failure counts a little more.
    lost: f64,
    /// How far it is from the step goals.
    goal_violation: f64,
    score: f64,
}

impl Merit {
    const WORST: Self =
        Self { violation: Violation::WORST, lost: f64::INFINITY, goal_violation: f64::INFINITY, score: f64::INFINITY };
}

#[derive(Clone)]
pub(super) struct Candidate {
    position: Vec<f64>,
    /// Each knob's value, and the law's open numbers that follow from those.
    pub values: Vec<f64>,
    pub gains: Option<Vec<f64>>,
    pub step_figures: StepFigures,
    merit: Merit,
}

impl Candidate {
    fn compare(&self, other: &Self) -> Ordering {
        self.merit.partial_cmp(&other.merit).unwrap_or(Ordering::Equal)
    }

    fn find_violated_tier(&self) -> Option<Tier> {
        self.merit.violation.find_tier(0.0)
    }

    fn gains(&self) -> &[f64] {
        self.gains.as_deref().unwrap_or_default()
    }
}

pub(super) struct Session<'a> {
    tuner: &'a Tuner<'a>,
    search: &'a Search<'a>,
    pub constraints: Constraints<'a>,
    /// The loops whose small steps must meet the goals.
    stepped_loops: Vec<(&'a Scenario, LinearLoop)>,
    trials: Vec<Trial<'a>>,
    /// Whether single precision, which is twice as quick, has been found to give the same scores.
    single: bool,
    population: usize,
    /// Candidates that may be simulated, and that have been.
    allowance: usize,
    pub evaluations: usize,
    restarts: u64,
    /// Which knobs are held at zero.
    removed: Vec<bool>,
    /// Every candidate that met the constraints and was simulated, in order.
    archive: Vec<Candidate>,
    /// The best score against the evaluations.
    pub progress: Vec<(f64, f64)>,
}

impl<'a> Session<'a> {
    pub fn new(tuner: &'a Tuner<'a>, search: &'a Search<'a>, population: usize, allowance: usize) -> Result<Self> {
        let stepped = tuner.scenarios.iter().filter(|_| !search.goals.is_empty());
        Ok(Self {
            tuner,
            search,
            constraints: Constraints::new(tuner.scenarios, search)?,
            stepped_loops: stepped
                .filter_map(|&scenario| Some((scenario, LinearLoop::new(scenario, &search.bounded[0]).ok()?)))
                .collect(),
            trials: Vec::new(),
            single: false,
            population,
            allowance,
            evaluations: 0,
            restarts: 0,
            removed: vec![false; search.knobs.len()],
            archive: Vec::new(),
            progress: Vec::new(),
        })
    }

    /// Returns the result, and a warning if it is not the best candidate that the search saw.
    pub fn run(&mut self, meter: Meter) -> Result<(Candidate, Option<String>)> {
        let start = self.build_candidate(vec![0.0; self.search.knobs.len()]);
        self.compile(&start)?;
        let safe = self.find_safe_start(start, 1.0)?;
        self.constraints.relax_integral_action(INTEGRAL_SLACK);
        self.compile(&safe)?;
        self.optimise(safe, meter)?;
        let result = self.select_result();
        meter.update(self.allowance, self.allowance);
        result
    }

    fn build_candidate(&self, position: Vec<f64>) -> Candidate {
        let knobs = self.search.knobs.iter().zip(&position).zip(&self.removed);
        let values: Vec<f64> =
            knobs.map(|((knob, &position), &removed)| if removed { 0.0 } else { knob.value(position) }).collect();
        Candidate {
            gains: (self.search.gains)(&values),
            position,
            values,
            step_figures: StepFigures::default(),
            merit: Merit::WORST,
        }
    }

    /// Readies the simulations for candidates like this one: their substeps, and their precision.
    fn compile(&mut self, like: &Candidate) -> Result<()> {
        let gains = like.gains.clone().unwrap_or_else(|| vec![0.0; self.search.law.gains]);
        let (tuner, law) = (self.tuner, self.search.law);
        let terms =
            SearchTerms { safety: &self.search.bounded[0].safety, measure_steps: !self.search.goals.is_empty() };
        let trial = |&scenario: &&'a Scenario| {
            Trial::new(scenario, (law, &gains), terms, tuner.stream, tuner.cases_of(scenario))
        };
        self.trials = tuner.scenarios.iter().map(trial).collect::<Result<_>>()?;
        let [single, double] = [true, false].map(|single| performance(&self.trials, &[&gains], single)[0]);
        self.single =
            (single.lost - double.lost).abs() <= 1e-3 * double.lost && (single.score / double.score - 1.0).abs() < 1e-4;
        Ok(())
    }

    fn restart(&mut self, from: &Candidate, sigma: f64) -> Cmaes {
        self.restarts += 1;
        Cmaes::new(&from.position, sigma, Some(self.population), self.tuner.stream.numbered(self.restarts).key())
    }

    /// Searches from `start`, with first steps of `sigma`, for a candidate that meets the constraints. Each that cannot
    /// be met is widened to admit the nearest candidate, from the most important down.
    fn find_safe_start(&mut self, start: Candidate, sigma: f64) -> Result<Candidate> {
        let mut best = self.screen_one(start);
        while let Some(tier) = best.find_violated_tier() {
            let mut strategy = self.restart(&best, sigma);
            for generation in 1..=SCREENED_FOR_A_START / self.population {
                let is_unstable = matches!(tier, Tier::Stability | Tier::RangeStability);
                let mut population = self.propose(&mut strategy);
                // Among unstable loops, only simulation says which is nearer to working.
                if tier == Tier::Stability && generation % 60 > 20 && self.evaluations < self.allowance / 3 {
                    self.simulate(population.iter_mut().collect());
                }
                best = learn(&mut strategy, population, best);
                if best.find_violated_tier() != Some(tier) {
                    break;
                }
                if strategy.spread() < 0.01 || (is_unstable && generation % 60 == 0) {
                    strategy = self.restart(&best, 2.0);
                }
            }
            if best.find_violated_tier() == Some(tier) {
                self.constraints
                    .admit(tier, &best.gains.clone().unwrap_or_else(|| vec![0.0; self.search.law.gains]))?;
                best = self.screen_one(best);
            }
        }
        Ok(best)
    }

    /// Spends the rest of the budget, but for what the choice of the result may need.
    fn optimise(&mut self, start: Candidate, meter: Meter) -> Result<()> {
        let removable_count = self.search.knobs.iter().filter(|knob| knob.is_removable()).count();
        let mut best = self.evaluate_one(start);
        let mut strategy = self.restart(&best, 0.7);
        let (mut closer_looks, mut removal_check) = (CLOSER_LOOKS.iter().peekable(), Some(REMOVAL_CHECK));
        for _ in 0..10 * self.allowance / self.population {
            self.progress.push((self.evaluations as f64, best.merit.score));
            let reserve =
                (removable_count + 2 * usize::from(self.constraints.has_range_points())).min(self.allowance / 4);
            let Some(remaining @ 1..) = self.allowance.checked_sub(self.evaluations + reserve) else { break };
            let mut population = self.propose(&mut strategy);
            self.simulate(
                population
                    .iter_mut()
                    .filter(|candidate| candidate.find_violated_tier().is_none())
                    .take(remaining)
                    .collect(),
            );
            best = learn(&mut strategy, population, best);
            if !(1e-3..50.0).contains(&strategy.spread()) {
                strategy = self.restart(&best, 1.5);
            }
            meter.update(self.evaluations.min(self.allowance - 1), self.allowance);

            let used = self.evaluations as f64 / self.allowance as f64;
            // A loop that is far from instability all over its ranges is only checked again at the end.
            let misses_goals = best.merit.goal_violation > 0.0;
            let needs_second_look = misses_goals || self.constraints.has_range_points();
            let is_due = |&&due: &&f64| used >= due && (due == CLOSER_LOOKS[0] || needs_second_look);
            if closer_looks.next_if(is_due).is_some() {
                let before = best.position.clone();
                best = self.tighten_screens(best)?;
                if misses_goals {
                    // The user's goals come before the tuner's own choice of how fast the integral must act.
                    self.constraints.relax_integral_action(4.0);
                }
                if misses_goals || best.position != before {
                    strategy = self.restart(&best, 0.5);
                }
            }
            if removal_check.take_if(|due| used >= *due).is_some() {
                best = self.remove_idle_terms(best);
            }
        }
        self.remove_idle_terms(best);
        Ok(())
    }

    /// Tightens the screens until the best candidate passes a closer look, and returns that candidate.
    fn tighten_screens(&mut self, mut best: Candidate) -> Result<Candidate> {
        for _ in 0..FINAL_CHECKS {
            if self.constraints.check(best.gains())? != Check::Tightened {
                break;
            }
            best = self.rescreen_archive(best)?;
        }
        Ok(best)
    }

    /// Applies changed constraints to the archive, and returns its best candidate. If none is left, one is sought
    /// near `last`.
    fn rescreen_archive(&mut self, last: Candidate) -> Result<Candidate> {
        let mut archive = std::mem::take(&mut self.archive);
        self.screen(&mut archive);
        archive.retain(|candidate| candidate.find_violated_tier().is_none());
        self.archive = archive;
        match self.archive.iter().min_by(|a, b| a.compare(b)) {
            Some(best) => Ok(best.clone()),
            None => self.find_safe_start(last, 0.3).map(|safe| self.evaluate_one(safe)),
        }
    }

    /// Holds at zero each removable term that `best` does as well without, and returns the best candidate.
    fn remove_idle_terms(&mut self, mut best: Candidate) -> Candidate {
        for index in (0..self.removed.len()).filter(|&index| self.search.knobs[index].is_removable()) {
            if best.values[index] == 0.0 || self.evaluations >= self.allowance {
                continue;
            }
            self.removed[index] = true;
            let mut trial = self.screen_one(self.build_candidate(best.position.clone()));
            // The other numbers have adapted to the term, so the trial may lie just outside a bound.
            if trial.merit.violation.find_tier(0.02).is_none() {
                self.simulate(vec![&mut trial]);
            }
            self.removed[index] = Merit { violation: best.merit.violation, ..trial.merit } <= best.merit;
            best = if trial.merit < best.merit { trial } else { best };
        }
        best
    }

    /// The best candidate of the archive that passes a closer look, and a warning if a clearly better one did not.
    fn select_result(&mut self) -> Result<(Candidate, Option<String>)> {
        let mut first_score = None;
        for _ in 0..FINAL_CHECKS {
            let Some((index, best)) = self.archive.iter().cloned().enumerate().min_by(|a, b| a.1.compare(&b.1)) else {
                break;
            };
            if !best.merit.score.is_finite() {
                let names = quoted(self.tuner.scenarios.iter().map(|scenario| &scenario.name));
                return Err(Error::input(format!(
                    "no tuning gets a single case of {names} to the end of the task without failing: check `fail`, \
                     `cut_out`, the limits and the starts"
                )));
            }
            let first_score = *first_score.get_or_insert(best.merit.score);
            match self.constraints.check(best.gains())? {
                Check::Passed => {
                    let loss = (best.merit.score - first_score) / first_score.abs();
                    let warning = (loss > TERM_PRICE).then(|| {
                        format!(
                            "the best candidate broke a stability bound on a closer look, so tuning fell back to an earlier \
                             one, whose score is {} % higher",
                            significant(100.0 * loss, 2)
                        )
                    });
                    return Ok((best, warning));
                }
                Check::Tightened => drop(self.rescreen_archive(best)?),
                // Later candidates lie close to this one, and a fifth of the way back they differ more.
                Check::Failed => self.archive.truncate(index - index / 5),
            }
        }
        Err(Error::input(
            "no tuning that was found is stable and within `max_sensitivity` on a closer look: raise that, or shorten the period",
        ))
    }

    fn propose(&self, strategy: &mut Cmaes) -> Vec<Candidate> {
        let mut population: Vec<_> =
            strategy.ask().into_iter().map(|position| self.build_candidate(position)).collect();
        self.screen(&mut population);
        population
    }

    /// Sets each candidate's violation.
    fn screen(&self, population: &mut [Candidate]) {
        let (merits, gains): (Vec<_>, Vec<_>) =
            population.iter_mut().filter_map(|Candidate { gains, merit, .. }| Some((merit, gains.as_deref()?))).unzip();
        merits
            .into_iter()
            .zip(self.constraints.assess(&gains))
            .for_each(|(merit, violation)| merit.violation = violation);
    }

    fn screen_one(&self, mut candidate: Candidate) -> Candidate {
        self.screen(std::slice::from_mut(&mut candidate));
        candidate
    }

    fn evaluate_one(&mut self, candidate: Candidate) -> Candidate {
        let mut candidate = self.screen_one(candidate);
        self.simulate(vec![&mut candidate]);
        candidate
    }

    /// Completes the merit of each of `candidates` that has a law.
    fn simulate(&mut self, mut candidates: Vec<&mut Candidate>) {
        candidates.retain(|candidate| candidate.gains.is_some());
        self.evaluations += candidates.len();
        let (goals, loops) = (self.search.goals, &self.stepped_loops);
        let gains: Vec<_> = candidates.iter().map(|candidate| candidate.gains()).collect();
        let mut results = performance(&self.trials, &gains, self.single);
        if !loops.is_empty() {
            results.par_iter_mut().zip(&gains).for_each(|(result, gains)| {
                // Without integral action, a response settles beside its reference.
                if !loops[0].1.has_tuned_integrator() {
                    result.step_figures.settling_time = 0.0;
                }
                let small_steps =
                    loops.iter().map(|(scenario, linear)| goals.measure_small_steps(scenario, linear, gains));
                result.step_figures = small_steps.fold(result.step_figures, StepFigures::worst);
            });
        }
        for (candidate, result) in candidates.into_iter().zip(results) {
            let terms = self
                .search
                .knobs
                .iter()
                .zip(&candidate.values)
                .filter(|(knob, value)| knob.is_removable() && **value != 0.0);
            let score = result.score * (1.0 + (TERM_PRICE * terms.count() as f64).copysign(result.score));
            candidate.merit = Merit {
                lost: result.lost,
                goal_violation: goals.compute_violation(result.step_figures),
                score,
                ..candidate.merit
            };
            candidate.step_figures = result.step_figures;
            self.archive.extend(candidate.find_violated_tier().is_none().then(|| candidate.clone()));
        }
    }
}

/// Tells the strategy how its population did, and returns the best candidate so far.
fn learn(strategy: &mut Cmaes, population: Vec<Candidate>, best: Candidate) -> Candidate {
    strategy.tell(|a, b| population[a].compare(&population[b]));
    population.into_iter().fold(best, |best, candidate| if candidate.merit < best.merit { candidate } else { best })
}
