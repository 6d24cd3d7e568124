//! Testing with one training seed after another: all of them for their spread, or one for a part of a run.

use std::ops::Range;

use indexmap::IndexMap;

use super::PlantStudy;
use crate::base::error::Result;
use crate::base::progress::{Meter, Progress};
use crate::simulate::{Tested, test_part};
use crate::study::kinds::Design;
use crate::study::part::{Done, within};
use crate::study::{ResultSummary, Spread};

impl PlantStudy {
    /// The places of the controllers that depend on the training seed.
    fn varying(&self, designs: &[Design]) -> Vec<usize> {
        let mut varies = vec![false; designs.len()];
        for &index in &self.order {
            varies[index] =
                !designs[index].curves.is_empty() || self.controllers[index].needs.iter().any(|&other| varies[other]);
        }
        (0..designs.len()).filter(|&index| varies[index]).collect()
    }

    /// Trains again with each further seed, and tests on the same cases.
    pub(super) fn repeat(
        &self,
        designs: &[Design],
        tests: &[Vec<Tested>],
        progress: &dyn Progress,
    ) -> Result<IndexMap<String, Spread>> {
        let trained = if self.repeats > 1 { self.varying(designs) } else { Vec::new() };
        let mut spreads = vec![Spread::default(); trained.len()];
        let record = |spread: &mut Spread, design: &Design, tests: &[Vec<Tested>], place: usize| {
            let results = self.scenarios.iter().zip(tests);
            let results =
                results.map(|(scenario, tests)| (&scenario.name, ResultSummary::of_plant(scenario, &tests[place])));
            spread.push(design.is_stable_in(&self.scenarios[0]), results);
        };
        spreads.iter_mut().zip(&trained).for_each(|(spread, &index)| record(spread, &designs[index], tests, index));
        for repeat in 1..self.repeats {
            let designs = self.design(repeat, |index| trained.contains(&index), progress)?;
            for (spread, &index) in spreads.iter_mut().zip(&trained) {
                match &designs[index] {
                    Some(Ok(design)) => record(
                        spread,
                        design,
                        &self.test_scenarios(repeat, &[(index, design)], |_, _| false, progress)?,
                        0,
                    ),
                    // A seed with which the design fails succeeds in no case.
                    _ => spread
                        .push(None, self.scenarios.iter().map(|scenario| (&scenario.name, ResultSummary::default()))),
                }
            }
        }
        Ok(trained.iter().map(|&index| self.controllers[index].name.clone()).zip(spreads).collect())
    }

    /// Adds one training seed's controllers to `done`, and their outcomes on these cases.
    pub(in crate::study) fn part(
        &self,
        cases: &Range<usize>,
        repeat: usize,
        done: &mut Done,
        progress: &dyn Progress,
    ) -> Result<()> {
        let (study, designs) = self.design_all(repeat, progress)?;
        for index in if repeat == 0 { (0..designs.len()).collect() } else { study.varying(&designs) } {
            let (controller, stored_index) = (&designs[index].controller, study.controllers[index].index);
            done.add_design(repeat, stored_index, &controller.kind, &designs[index])?;
            for (place, scenario) in self.scenarios.iter().enumerate() {
                let cases = within(cases, scenario.task.cases);
                if !cases.is_empty() {
                    let part = |law: &_, limits: &_, meter: Meter| {
                        test_part(scenario, law, limits, self.seed(), cases.clone(), meter)
                    };
                    let outcomes = study.testing(scenario, (index, controller), progress, part)?;
                    done.add_outcomes([repeat, place, stored_index], cases.start, outcomes);
                }
            }
        }
        Ok(())
    }
}
