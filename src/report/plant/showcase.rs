//! The one case of a scenario that the report shows in full, for every controller.

use rayon::prelude::*;

use crate::base::error::Result;
use crate::controller::Law;
use crate::report::page::{MOST_CONTROLLERS, MOST_SCENARIOS, shown_case};
use crate::simulate::{Scenario, Status, Trace};
use crate::study::PlantResults;

pub struct Showcase<'a> {
    pub scenario: &'a Scenario,
    pub case: usize,
    /// By controller.
    pub runs: Vec<Run<'a>>,
}

pub struct Run<'a> {
    pub name: &'a str,
    pub law: &'a Law,
    pub status: Status,
    pub trace: Trace,
}

impl<'a> Showcase<'a> {
    pub fn all(results: &'a PlantResults) -> Result<Vec<Self>> {
        let shown = results.study.scenarios.len().min(MOST_SCENARIOS);
        let samples = (16_000 / (shown * results.designs.len().min(MOST_CONTROLLERS))).clamp(200, 800);
        (0..shown).into_par_iter().map(|index| Self::new(results, index, samples)).collect()
    }

    fn new(results: &'a PlantResults, index: usize, samples: usize) -> Result<Self> {
        let (study, tests) = (&results.study, &results.tests[index]);
        let scenario = &study.scenarios[index];
        let case = shown_case(&tests.iter().map(|test| &test.outcomes).collect::<Vec<_>>());
        let run = |place: usize| {
            let (controller, test) = (&results.designs[place].controller, &tests[place]);
            let trace = study.trace(controller, scenario, test, case, scenario.task.steps.div_ceil(samples))?;
            Ok(Run {
                name: &study.controllers[place].name,
                law: &controller.law,
                status: test.outcomes.get(case).status,
                trace,
            })
        };
        Ok(Self {
            scenario,
            case,
            runs: (0..tests.len().min(MOST_CONTROLLERS)).into_par_iter().map(run).collect::<Result<_>>()?,
        })
    }
}
