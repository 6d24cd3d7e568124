//! Episodes of a plant.

use std::ops::Range;

use super::{Arena, Record, Transition, all_finite, stream};
use crate::base::error::Result;
use crate::base::random::Generator;
use crate::controller::observation;
use crate::simulate::{Case, Cases, Draw, Plants, Purpose, Scenario, Status};
use crate::study::PlantStudy;
use crate::study::kinds::tracked;

pub struct PlantArena {
    plants: Plants,
    scenario: Scenario,
    seed: u64,
    tracked: Vec<usize>,
    /// The last random case, and the draws of those of its columns that vary.
    case: Case,
    draws: Vec<(usize, Draw)>,
    is_noisy: bool,
}

impl PlantArena {
    pub fn new(study: &PlantStudy, place: usize, copies: usize) -> Result<Self> {
        let (scenario, tracked) = (&study.scenarios[place], tracked(&study.scenarios));
        let cases = Cases::testing(scenario, study.seed());
        let middle = scenario.draws().map(|(_, draw)| draw.middle()).collect();
        Ok(Self {
            plants: Plants::for_any_law(scenario, &cases, Purpose::Play(&tracked), copies)?,
            scenario: scenario.clone(),
            seed: study.seed(),
            tracked,
            case: Case { values: middle, ..cases.get(0) },
            draws: scenario.draws().map(|(_, draw)| draw).enumerate().filter(|(_, draw)| draw.varies()).collect(),
            is_noisy: scenario.rig.noise.iter().any(|&noise| noise > 0.0),
        })
    }

    fn start(&mut self, copy: usize, random: &mut Generator) {
        self.draws.iter().for_each(|&(column, draw)| self.case.values[column] = draw.sample(random));
        if self.is_noisy {
            self.case.noise = stream(random);
        }
        self.plants.reset(copy, &self.case);
    }

    /// Appends a block's observations.
    fn observe(&mut self, block: &Range<usize>, observations: &mut Vec<f64>) {
        let start = observations.len();
        observations.resize(block.end * (self.scenario.model.outputs.len() + self.tracked.len()), 0.0);
        self.plants.observe_block(block, &mut observations[start..]);
        tame(&mut observations[start..], 0.0);
    }

    pub fn signals(&self) -> (Vec<String>, Vec<(String, f64, f64)>) {
        let Scenario { model, rig, .. } = &self.scenario;
        let references: Vec<_> = model.outputs.iter().map(|name| format!("ref({name})")).collect();
        let actions =
            model.inputs.iter().zip(&rig.limits).map(|(name, limit)| (name.clone(), limit.range().0, limit.range().1));
        (observation(&model.outputs, &references, &self.tracked), actions.collect())
    }
}

impl Arena for PlantArena {
    fn reset(&mut self, case: Option<usize>, random: &mut Generator) -> Result<Vec<f64>> {
        self.plants.clear();
        let (scenario, mut observations) = (self.scenario.clone(), Vec::new());
        let tests = Cases::testing(&scenario, self.seed);
        for block in self.plants.blocks() {
            for copy in block.clone() {
                match case {
                    Some(first) => self.plants.reset(copy, &tests.get(first + copy)),
                    None => self.start(copy, random),
                }
            }
            self.observe(&block, &mut observations);
        }
        Ok(observations)
    }

    fn reset_masked(&mut self, mask: &[bool], case: Option<usize>, random: &mut Generator) -> Result<Vec<f64>> {
        let (scenario, width) = (self.scenario.clone(), self.scenario.model.outputs.len() + self.tracked.len());
        let (tests, mut observations) = (Cases::testing(&scenario, self.seed), vec![0.0; mask.len() * width]);
        for block in self.plants.blocks() {
            for copy in block.clone().filter(|&copy| mask[copy]) {
                match case {
                    Some(first) => self.plants.reset(copy, &tests.get(first + copy)),
                    None => self.start(copy, random),
                }
            }
            let rows = &mut observations[block.start * width..block.end * width];
            self.plants.observe_block_again(&block, stream(random).key(), rows);
        }
        tame(&mut observations, 0.0);
        Ok(observations)
    }

    fn step(
        &mut self,
        actions: &[f64],
        mut restarting: &[usize],
        random: &mut Generator,
        record: &mut Record,
    ) -> Result<()> {
        let (inputs, period) = (self.scenario.model.inputs.len(), self.scenario.rig.period);
        for block in self.plants.blocks() {
            let mut broken = Vec::new();
            let ended = |copy, status: Status| {
                record.end(copy, !status.survived(), status == Status::Succeeded);
                broken.extend((status == Status::NonFinite).then_some(copy));
            };
            let costs = self.plants.step_block(&block, &actions[block.start * inputs..], ended).iter();
            let Transition { rewards, observations, .. } = &mut record.transition;
            match self.scenario.task.fail {
                // A reward below zero would pay an agent to fail at once.
                Some(_) => rewards.extend(
                    costs.map(|&cost| if cost < 0.0 { 1.0 - cost * period.recip() } else { period / (period + cost) }),
                ),
                None => rewards.extend(costs.map(|cost| -cost)),
            }
            // Nor must it pay to break the plant, which is charged as a whole episode at that cost, or at least at a rate of one.
            let task = &self.scenario.task;
            let least = if task.fail.is_some() { 0.0 } else { -period * task.steps as f64 };
            for copy in broken.into_iter().filter(|_| task.fail.is_none()) {
                rewards[copy] = (rewards[copy] * task.steps as f64).min(least).max(-1e30);
            }
            tame(&mut rewards[block.start..], least);
            while let [copy, rest @ ..] = restarting
                && block.contains(copy)
            {
                self.start(*copy, random);
                (rewards[*copy], restarting) = (0.0, rest);
            }
            self.observe(&block, observations);
        }
        Ok(())
    }
}

/// One NaN from a plant that has overflowed would ruin a learner's weights.
fn tame(values: &mut [f64], stand_in: f64) {
    if !all_finite(values) {
        values.iter_mut().filter(|value| !value.is_finite()).for_each(|value| *value = stand_in);
    }
}
