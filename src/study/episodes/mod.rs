//! A study's plant or world as an environment for reinforcement learning.

mod plants;
mod robots;

use rand::RngExt;

use super::{Selection, Study, Subject};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::random::{Generator, Stream};

/// Copies of a scenario that an agent steps together. Slices hold one copy's numbers after another's.
///
/// A copy whose episode has ended starts another in the next step, which ignores its action and gives no reward.
pub struct Episodes {
    arena: Box<dyn Arena>,
    random: Generator,
    /// The copies that ended in the last step, in order.
    ended: Vec<usize>,
    /// The steps after which an episode is truncated, if that is set, and each copy's steps so far.
    step_limit: Option<(usize, Vec<usize>)>,
    copies: usize,
    /// The scenario's test cases.
    cases: usize,
    is_reset: bool,
    observed: Vec<String>,
    actions: Vec<(String, f64, f64)>,
    period: f64,
}

/// What a step brought each copy.
pub struct Transition {
    /// At its end.
    pub observations: Vec<f64>,
    /// For the period.
    pub rewards: Vec<f64>,
    /// Whether its episode ended with a failure or an arrival.
    pub terminated: Vec<bool>,
    /// Whether it ended because the time was up.
    pub truncated: Vec<bool>,
    /// Whether it ended in success, as a study judges it.
    pub succeeded: Vec<bool>,
}

/// A step in the making. Observations and rewards are appended in the copies' order.
struct Record<'a> {
    transition: Transition,
    ended: &'a mut Vec<usize>,
}

impl Record<'_> {
    fn end(&mut self, copy: usize, is_early: bool, is_success: bool) {
        let Transition { terminated, truncated, succeeded, .. } = &mut self.transition;
        (terminated[copy], truncated[copy], succeeded[copy]) = (is_early, !is_early, is_success);
        self.ended.push(copy);
    }

    /// Counts this step, and truncates the episodes that have reached `step_limit`.
    fn apply_step_limit(&mut self, step_limit: usize, step_counts: &mut [usize], restarting: &[usize]) {
        let Transition { terminated, truncated, succeeded, .. } = &mut self.transition;
        step_counts.iter_mut().for_each(|count| *count += 1);
        // A truncated case runs on through the step that restarts its copy, and may end there.
        for &copy in restarting {
            (step_counts[copy], terminated[copy], truncated[copy], succeeded[copy]) = (0, false, false, false);
        }
        truncated.iter_mut().zip(step_counts).for_each(|(flag, count)| *flag |= *count >= step_limit);
        *self.ended = (0..truncated.len()).filter(|&copy| terminated[copy] || truncated[copy]).collect();
    }
}

trait Arena: Send + Sync {
    /// Starts every copy, at random or on the test cases from `case` on, and returns the observations.
    fn reset(&mut self, case: Option<usize>, random: &mut Generator) -> Result<Vec<f64>>;

    /// The same for only the copies whose `mask` is true.
    fn reset_masked(&mut self, mask: &[bool], case: Option<usize>, random: &mut Generator) -> Result<Vec<f64>>;

    /// Runs a period. The `restarting` copies start anew in its place.
    fn step(
        &mut self,
        actions: &[f64],
        restarting: &[usize],
        random: &mut Generator,
        record: &mut Record,
    ) -> Result<()>;
}

impl Study {
    /// So many copies of a scenario, by default the nominal one. They need a [`Episodes::reset`] before their first step.
    ///
    /// # Errors
    /// If there is no such scenario, or its plant cannot be simulated accurately.
    pub fn episodes(&self, scenario: Option<&str>, copies: usize) -> Result<Episodes> {
        if !(1..=limits::COPIES).contains(&copies) {
            return Err(Error::input(format!("an environment has from 1 to {} copies", limits::COPIES)));
        }
        let place = Selection { scenario, ..Selection::default() }.scenario(self.scenarios())?;
        let (arena, observed, actions, period): (Box<dyn Arena>, _, _, _) = match &self.0 {
            Subject::Plant(study) => {
                let arena = plants::PlantArena::new(study, place, copies)?;
                let (observed, actions) = arena.signals();
                (Box::new(arena), observed, actions, study.scenarios[place].rig.period)
            }
            Subject::Navigation(study) => {
                let arena = robots::RobotArena::new(&study.scenarios[place], self.seed(), copies);
                let (observed, actions) = arena.signals();
                (Box::new(arena), observed, actions, study.scenarios[place].robot.period)
            }
        };
        Ok(Episodes {
            copies,
            random: Stream::new(0).generator(),
            ended: Vec::new(),
            step_limit: None,
            cases: self.scenarios()[place].1,
            is_reset: false,
            arena,
            observed,
            actions,
            period,
        })
    }
}

impl Episodes {
    /// The names of the numbers in an observation.
    pub fn observed(&self) -> &[String] {
        &self.observed
    }

    /// The name, the least and the greatest value of each number in an action.
    pub fn actions(&self) -> &[(String, f64, f64)] {
        &self.actions
    }

    /// Seconds in a step.
    pub fn period(&self) -> f64 {
        self.period
    }

    /// How many there are.
    pub fn copies(&self) -> usize {
        self.copies
    }

    /// Truncates each episode after `step_limit` steps, unless it ends earlier. Call it before [`Episodes::reset`].
    ///
    /// # Errors
    /// If `step_limit` is zero.
    pub fn set_step_limit(&mut self, step_limit: usize) -> Result<()> {
        if step_limit == 0 {
            return Err(Error::input("the limit on an episode's steps must be 1 or more"));
        }
        self.step_limit = Some((step_limit, vec![0; self.copies]));
        Ok(())
    }

    /// Starts every copy, at random or on the study's test cases from `case` on, and returns the observations. `seed`
    /// decides all random starts from here on, and none of those is a test case.
    ///
    /// # Errors
    /// If there are too few test cases, or a world has no room to start in.
    pub fn reset(&mut self, seed: u64, case: Option<usize>) -> Result<Vec<f64>> {
        self.check_cases(case, self.copies)?;
        (self.random, self.ended) = (build_generator(seed), Vec::new());
        self.step_limit.iter_mut().for_each(|(_, step_counts)| step_counts.fill(0));
        let observations = self.arena.reset(case, &mut self.random);
        self.is_reset = observations.is_ok();
        observations
    }

    /// As [`Episodes::reset`] for the copies whose `mask` is true. The others go on undisturbed, and their last
    /// observations are returned again. Copy `i` takes the test case `case + i`, with other noise than in the study.
    ///
    /// # Errors
    /// Likewise, and if `mask` has the wrong length, or leaves out a copy that has never been reset.
    pub fn reset_masked(&mut self, mask: &[bool], seed: u64, case: Option<usize>) -> Result<Vec<f64>> {
        if mask.len() != self.copies {
            return Err(Error::input(format!("the mask has length {}; expected {}", mask.len(), self.copies)));
        }
        if !mask.contains(&false) {
            return self.reset(seed, case);
        }
        if !self.is_reset {
            return Err(Error::input("reset all copies of the environment before only some of them"));
        }
        self.check_cases(case, mask.iter().rposition(|&is_reset| is_reset).map_or(0, |last| last + 1))?;
        self.ended.retain(|&copy| !mask[copy]);
        if let Some((_, step_counts)) = &mut self.step_limit {
            step_counts.iter_mut().zip(mask).filter(|(_, is_reset)| **is_reset).for_each(|(count, _)| *count = 0);
        }
        self.arena.reset_masked(mask, case, &mut build_generator(seed)).inspect_err(|_| self.is_reset = false)
    }

    /// Checks that there are `count` test cases from `case` on.
    fn check_cases(&self, case: Option<usize>, count: usize) -> Result<()> {
        if let Some(first) = case.filter(|first| first.saturating_add(count) > self.cases) {
            let (missing, last) = (first.max(self.cases), self.cases - 1);
            return Err(Error::input(format!("there is no case {missing}: the scenario has cases 0 to {last}")));
        }
        Ok(())
    }

    /// Runs one period. Actions are kept within their limits.
    ///
    /// # Errors
    /// If there has been no reset, or `actions` has the wrong length or is not finite.
    pub fn step(&mut self, actions: &[f64]) -> Result<Transition> {
        if !self.is_reset {
            return Err(Error::input("reset the environment before its first step"));
        }
        if actions.len() != self.copies * self.actions.len() || !all_finite(actions) {
            return Err(Error::input(format!("an action must be {} finite numbers", self.actions.len())));
        }
        let [observations, rewards] = [self.observed.len(), 1].map(|each| Vec::with_capacity(self.copies * each));
        let [terminated, truncated, succeeded] = [(); 3].map(|()| vec![false; self.copies]);
        let restarting = std::mem::take(&mut self.ended);
        self.ended.reserve(2 * restarting.len());
        let mut record = Record {
            transition: Transition { observations, rewards, terminated, truncated, succeeded },
            ended: &mut self.ended,
        };
        self.arena.step(actions, &restarting, &mut self.random, &mut record).inspect_err(|_| self.is_reset = false)?;
        if let Some((step_limit, step_counts)) = &mut self.step_limit {
            record.apply_step_limit(*step_limit, step_counts, &restarting);
        }
        Ok(record.transition)
    }
}

fn build_generator(seed: u64) -> Generator {
    Stream::new(seed).named("episodes").generator()
}

/// Zero times a number is zero only if that is finite. In this form it vectorises.
fn all_finite(values: &[f64]) -> bool {
    values.iter().fold(0, |bits, value| bits | (0.0 * value).to_bits()) << 1 == 0
}

fn stream(random: &mut Generator) -> Stream {
    Stream::new(random.random())
}
