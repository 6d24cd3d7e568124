//! Copies of a scenario's plant, whose commands come from outside: from a serial port, or from another program.

use std::ops::Range;

use super::closed_loop::FINISH;
use super::environment::Parked;
use super::{Case, Cases, ClosedLoop, Environment, Outcome, Outcomes, Purpose, Scenario, Status, substeps_for};
use crate::base::error::Result;
use crate::controller::{Limit, open_law};

/// In each period, observe and then step. Slices hold one copy's numbers after another's.
///
/// Blocks of copies take turns on one machine, which so stays in the cache however many there are.
pub struct Plants {
    environment: Environment,
    /// By block. That of the block which is `loaded` is vacant.
    parked: Vec<Parked>,
    loaded: usize,
    is_running: Vec<bool>,
    /// Of each copy's last finished case.
    outcomes: Outcomes,
}

/// What the controller is to see.
pub struct Seen {
    pub measured: Vec<f64>,
    pub reference: Vec<f64>,
}

impl Plants {
    /// For `Purpose::Step` or `Play`. The copies are idle until they are `reset`.
    pub fn new(
        scenario: &Scenario,
        limits: &[Limit],
        substeps: usize,
        purpose: Purpose,
        copies: usize,
    ) -> Result<Self> {
        let open = open_law(scenario.model.outputs.len(), scenario.model.inputs.len());
        let closed_loop = ClosedLoop::new(scenario, &open, limits, substeps, purpose)?;
        let (width, environment) = (closed_loop.results.len(), Environment::new(closed_loop.into(), copies));
        Ok(Self {
            parked: vec![environment.vacancy(); copies.div_ceil(environment.lanes())],
            loaded: 0,
            is_running: vec![false; copies],
            outcomes: Outcomes { width, values: vec![0.0; copies * width], diagnostic_count: 0 },
            environment,
        })
    }

    /// With the scenario's limits, and substeps that suit the plant left alone and pushed to each of those limits.
    pub fn for_any_law(scenario: &Scenario, cases: &Cases, purpose: Purpose, copies: usize) -> Result<Self> {
        let (limits, open) =
            (&scenario.rig.limits, open_law(scenario.model.outputs.len(), scenario.model.inputs.len()));
        let steady = |bound: fn(&Limit) -> Option<f64>| {
            let commands: Vec<_> = limits
                .iter()
                .zip(&scenario.operating.input)
                .map(|(limit, &rest)| bound(limit).unwrap_or(rest))
                .collect();
            substeps_for(scenario, &open.with_gains(&commands), limits, cases, 8)
        };
        // A plant that runs away under a steady push says nothing of the steps that a sound loop needs.
        let pushed = [steady(|limit| limit.low), steady(|limit| limit.high)].into_iter().flatten();
        let alone = steady(|_| None)?;
        Self::new(
            scenario,
            limits,
            pushed.fold(alone, |most, substeps| most.max(substeps.min(8 * alone))),
            purpose,
            copies,
        )
    }

    /// The copies that run together. Working through them in order is quickest.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (copies, lanes) = (self.is_running.len(), self.environment.lanes());
        (0..copies).step_by(lanes).map(move |first| first..copies.min(first + lanes))
    }

    /// Brings a copy's block to the machine, and returns its lane.
    #[inline]
    fn load(&mut self, copy: usize) -> usize {
        let lanes = self.environment.lanes();
        if !(self.loaded * lanes..(self.loaded + 1) * lanes).contains(&copy) {
            self.environment.exchange(&mut self.parked[copy / lanes]);
            self.parked.swap(self.loaded, copy / lanes);
            self.loaded = copy / lanes;
        }
        copy - self.loaded * lanes
    }

    /// Makes every copy idle. Cases that all start in the next period meet the noise of a study's tests.
    pub fn clear(&mut self) {
        self.parked.fill(self.environment.vacancy());
        self.environment.exchange(&mut self.environment.vacancy());
        self.is_running.fill(false);
    }

    /// Starts a case in a copy.
    #[inline]
    pub fn reset(&mut self, copy: usize, case: &Case) {
        let lane = self.load(copy);
        self.environment.reset(lane, case);
        self.is_running[copy] = true;
    }

    /// Reads a block's sensors: what its purpose observes.
    pub fn observe_block(&mut self, block: &Range<usize>, observations: &mut [f64]) {
        self.load(block.start);
        self.environment.observe();
        self.environment.machine.gather(&self.environment.closed_loop.observed, observations);
    }

    /// The same in a period that has been observed, after some of the block's copies were reset. `key` seeds the noise
    /// of their first readings.
    pub fn observe_block_again(&mut self, block: &Range<usize>, key: u64, observations: &mut [f64]) {
        self.load(block.start);
        self.environment.observe_again(key);
        self.environment.machine.gather(&self.environment.closed_loop.observed, observations);
    }

    /// Runs a block's period, with the commands kept within their limits. It tells `ended` of each case that ends, and
    /// returns each copy's cost in the period. A copy whose case has ended runs on, to no purpose.
    pub fn step_block(
        &mut self,
        block: &Range<usize>,
        commands: &[f64],
        mut ended: impl FnMut(usize, Status),
    ) -> &[f64] {
        self.load(block.start);
        let environment = &mut self.environment;
        environment.machine.scatter(&environment.closed_loop.gains, commands);
        environment.advance();
        let (machine, closed_loop, width) = (&mut environment.machine, &environment.closed_loop, self.outcomes.width);
        if let Some(stop) = closed_loop.stop.filter(|&stop| machine.any(stop)) {
            machine.run(FINISH);
            for (lane, copy) in machine.positive_lanes(stop).map(|lane| (lane, block.start + lane)) {
                if std::mem::take(&mut self.is_running[copy]) {
                    let row = &mut self.outcomes.values[copy * width..][..width];
                    closed_loop.read_results(machine, lane, row);
                    ended(copy, Status::ALL[row[0] as usize]);
                }
            }
        }
        &machine.row(closed_loop.cost)[..block.len()]
    }

    /// Reads every copy's sensors, for `Purpose::Step`.
    pub fn observe(&mut self) -> Seen {
        let width = self.environment.closed_loop.observed.len();
        let mut all = vec![0.0; self.is_running.len() * width];
        self.blocks().for_each(|block| self.observe_block(&block, &mut all[block.start * width..]));
        let half = |which: usize| all.chunks(width / 2).skip(which).step_by(2).flatten().copied().collect();
        Seen { measured: half(0), reference: half(1) }
    }

    /// Runs every copy's period, and returns their whole cost in it.
    pub fn step(&mut self, commands: &[f64]) -> f64 {
        let inputs = self.environment.closed_loop.gains.len();
        self.blocks()
            .map(|block| self.step_block(&block, &commands[block.start * inputs..], |_, _| {}).iter().sum::<f64>())
            .sum()
    }

    /// How a copy's case has ended, once it has, for `Purpose::Step`.
    pub fn outcome(&self, copy: usize) -> Option<Outcome<'_>> {
        (!self.is_running[copy]).then(|| self.outcomes.get(copy))
    }

    /// Every copy's, once all have ended.
    pub fn outcomes(&self) -> Option<&Outcomes> {
        (!self.is_running.contains(&true)).then_some(&self.outcomes)
    }
}
