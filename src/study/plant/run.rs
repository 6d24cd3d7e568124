//! The main job: test each controller in every scenario, and sum up.

use std::borrow::Cow;

use indexmap::IndexMap;
use rayon::prelude::*;

use serde::{Deserialize, Serialize};

use super::baseline::find_untracked_outputs;
use super::design::DesignError;
use super::stability::StabilityCheck;
use super::{GateSummary, PlantStudy, Sweep, SweepSummary, UntrackedOutput};
use crate::analysis::{LoopAnalysis, Ranges, WorstCase};
use crate::base::error::Result;
use crate::base::progress::{Meter, Progress};
use crate::controller::{Controller, Law, Limit, Setting};
use crate::simulate::{
    Cases, ClosedLoop, Outcomes, Purpose, Scenario, Status, Tested, Trace, explain_non_finite, test,
};
use crate::study::kinds::{Design, tracked};
use crate::study::{Spread, Summary};

pub struct PlantResults {
    /// Without the controllers that could not be designed.
    pub study: PlantStudy,
    pub designs: Vec<Design>,
    /// Each controller's nominal loop, where it can be linearised.
    pub analyses: Vec<Option<LoopAnalysis>>,
    /// By scenario, and then by controller.
    pub tests: Vec<Vec<Tested>>,
    pub further: Further,
    pub summary: Summary,
}

/// What is measured beyond the tests.
#[derive(Serialize, Deserialize)]
pub struct Further {
    sweeps: IndexMap<String, SweepSummary>,
    repeats: IndexMap<String, Spread>,
    /// By controller.
    gates: Vec<Option<GateSummary>>,
    #[serde(default)]
    pub design_errors: Vec<DesignError>,
    /// By scenario, and then by controller.
    #[serde(default)]
    worst_cases: Vec<Vec<Option<WorstCase>>>,
    #[serde(default)]
    untracked_outputs: Vec<Vec<IndexMap<String, UntrackedOutput>>>,
}

impl PlantStudy {
    pub fn run(&self, progress: &dyn Progress) -> Result<PlantResults> {
        let (study, designs) = self.design_all(0, progress)?;
        study.run_designs(designs, progress)
    }

    fn run_designs(&self, designs: Vec<Design>, progress: &dyn Progress) -> Result<PlantResults> {
        let search = |scenario: &Scenario| designs.par_iter().map(|design| find_worst_case(scenario, design)).collect();
        let worst_cases: Vec<Vec<_>> = self.scenarios.par_iter().map(search).collect();
        let is_unstable =
            |scenario: usize, index: usize| worst_cases[scenario][index].as_ref().is_some_and(|worst| !worst.stable);
        let mut tests =
            self.test_scenarios(0, &designs.iter().enumerate().collect::<Vec<_>>(), is_unstable, progress)?;
        for (scenario, tests) in self.scenarios.iter().zip(&mut tests) {
            for (design, test) in designs.iter().zip(tests) {
                test.non_finite_cause = self.explain_first_non_finite(scenario, &design.controller, test)?;
            }
        }
        let sweep = |sweep: &Sweep| Ok((sweep.name.clone(), sweep.run(self, &designs, progress)?));
        let gate = |(design, test): (&Design, &Tested)| self.gate(&design.controller, test.substeps.unwrap_or(1));
        let compared = self
            .scenarios
            .par_iter()
            .zip(&tests)
            .filter(|_| designs.iter().any(|design| design.controller.kind != "none"));
        let untracked: Vec<_> =
            compared.map(|(scenario, tests)| find_untracked_outputs(scenario, tests, self.seed())).collect();
        let further = Further {
            sweeps: self.sweeps.iter().map(sweep).collect::<Result<_>>()?,
            repeats: self.repeat(&designs, &tests, progress)?,
            gates: designs.iter().zip(&tests[0]).map(gate).collect::<Result<_>>()?,
            design_errors: self.design_errors.clone(),
            worst_cases,
            untracked_outputs: untracked.into_iter().collect::<Result<_>>()?,
        };
        self.conclude(designs, tests, further)
    }

    /// Analyses the loops, and sums up.
    pub fn conclude(&self, designs: Vec<Design>, tests: Vec<Vec<Tested>>, further: Further) -> Result<PlantResults> {
        let nominal = &self.scenarios[0];
        let analyse =
            |design: &Design| Some(design.linearise(nominal)?.analyse(self.stepped_output(), nominal.task.steps));
        let analyses: Vec<_> = designs.par_iter().map(analyse).collect();
        let mut summary = Summary::of_plant(self, &designs, &analyses, &tests);
        (summary.sweeps, summary.repeats) = (further.sweeps.clone(), further.repeats.clone());
        for (results, worst_cases) in summary.results.values_mut().zip(&further.worst_cases) {
            results.values_mut().zip(worst_cases).for_each(|(result, worst)| result.worst_case.clone_from(worst));
        }
        for (results, untracked) in summary.results.values_mut().zip(&further.untracked_outputs) {
            let controlled = results
                .values_mut()
                .zip(untracked)
                .zip(&designs)
                .filter(|(_, design)| design.controller.kind != "none");
            controlled.for_each(|((result, outputs), _)| result.untracked_outputs.clone_from(outputs));
        }
        for (place, about) in summary.controllers.values_mut().enumerate() {
            let learnt = self.learnt(&designs[place].controller, &tests[0][place])?;
            about.details.extend(learnt.map(|gains| ("learnt".into(), gains)));
            about.gate.clone_from(&further.gates[place]);
            let seen = self.scenarios.iter().zip(&further.worst_cases).filter(|(scenario, _)| !scenario.unseen);
            let candidates = seen.filter_map(|(_, worst_cases)| worst_cases[place].as_ref());
            about.worst_case = candidates.min_by(|a, b| b.peak_sensitivity().total_cmp(&a.peak_sensitivity())).cloned();
        }
        for (scenario, results) in self.scenarios.iter().zip(summary.results.values_mut()) {
            let stable: Vec<_> = designs.par_iter().map(|design| design.is_stable_in(scenario)).collect();
            results.values_mut().zip(stable).for_each(|(result, stable)| result.stable = stable);
        }
        summary.add_design_errors(&self.design_errors);
        summary.verdict = summary.judge();
        Ok(PlantResults { study: self.clone(), designs, analyses, tests, further, summary })
    }

    pub fn seed(&self) -> u64 {
        self.heading.seed
    }

    /// The law and the limits that a controller is tested with in a scenario.
    ///
    /// A scenario's limits replace those that it has from this study, and a saved one's own hold beside them. Its guard
    /// is left out where that could change nothing: without a gate, and with sensors that are finite while the state is.
    pub fn tested<'a>(&self, controller: &'a Controller, scenario: &Scenario) -> (Cow<'a, Law>, Vec<Limit>) {
        let all = controller.limits.iter().zip(&self.scenarios[0].rig.limits).zip(&scenario.rig.limits);
        let limits: Vec<_> =
            all.map(|((own, nominal), &here)| if own == nominal { here } else { own.within(here) }).collect();
        if controller.safety.has_gate() || !scenario.model.sensors.is_affine_in(|_| true) {
            return (Cow::Owned(controller.guarded(&limits, Setting::Simulation)), limits);
        }
        (Cow::Borrowed(&controller.law), limits)
    }

    /// Tests `designs` of the training seed `repeat`, with their indices, in every scenario. `is_unstable` tells from
    /// the index of a scenario and of a design whether its ranges are known to hold an unstable loop.
    pub(super) fn test_scenarios(
        &self,
        repeat: usize,
        designs: &[(usize, &Design)],
        is_unstable: impl Fn(usize, usize) -> bool + Sync,
        progress: &dyn Progress,
    ) -> Result<Vec<Vec<Tested>>> {
        let one = |(number, scenario): (usize, &Scenario)| {
            let parts = |index: usize| {
                self.heading.done.outcomes([repeat, number, self.controllers[index].index], scenario.task.cases)
            };
            self.test_all(scenario, designs, parts, |index| is_unstable(number, index), progress)
        };
        self.scenarios.iter().enumerate().map(one).collect()
    }

    /// By a design's index, `parts` gives its outcomes where they are known already.
    pub(super) fn test_all(
        &self,
        scenario: &Scenario,
        designs: &[(usize, &Design)],
        parts: impl Fn(usize) -> Result<Option<Outcomes>> + Sync,
        is_unstable: impl Fn(usize) -> bool + Sync,
        progress: &dyn Progress,
    ) -> Result<Vec<Tested>> {
        let one = |&(index, design): &(usize, &Design)| {
            let (parts, seed) = (parts(index)?, self.seed());
            self.testing(scenario, (index, &design.controller), progress, |law, limits, meter| {
                let mut tested = test(scenario, law, limits, seed, parts, meter)?;
                StabilityCheck { scenario, design, law, limits, seed, has_unstable_range: is_unstable(index) }
                    .apply(&mut tested)?;
                Ok(tested)
            })
        };
        designs.par_iter().map(one).collect::<Vec<_>>().into_iter().collect()
    }

    /// The number of the first case of `test` that turned non-finite, and the cause.
    fn explain_first_non_finite(
        &self,
        scenario: &Scenario,
        controller: &Controller,
        test: &Tested,
    ) -> Result<Option<String>> {
        let Some(number) = test.outcomes.iter().position(|outcome| outcome.status == Status::NonFinite) else {
            return Ok(None);
        };
        let ((law, limits), case) =
            (self.tested(controller, scenario), Cases::testing(scenario, self.seed()).get(number));
        let cause = explain_non_finite(scenario, &law, &limits, test.substeps.unwrap_or(1), case)?;
        Ok(Some(format!("case {number}, {cause}")))
    }

    /// Runs a test of a controller, under its name.
    pub(super) fn testing<T>(
        &self,
        scenario: &Scenario,
        (index, controller): (usize, &Controller),
        progress: &dyn Progress,
        test: impl FnOnce(&Law, &[Limit], Meter) -> Result<T>,
    ) -> Result<T> {
        let (name, (law, limits)) = (&self.controllers[index].name, self.tested(controller, scenario));
        let meter = Meter { listener: progress, activity: &format!("testing {name} in {}", scenario.name) };
        test(&law, &limits, meter).map_err(|error| error.during(format!("`{name}` in scenario `{}`", scenario.name)))
    }

    /// One test case of a controller, at every `stride`-th period.
    pub fn trace(
        &self,
        controller: &Controller,
        scenario: &Scenario,
        test: &Tested,
        case: usize,
        stride: usize,
    ) -> Result<Trace> {
        let (law, limits) = self.tested(controller, scenario);
        let closed_loop = ClosedLoop::new(scenario, &law, &limits, test.substeps.unwrap_or(1), Purpose::Record)?;
        Ok(closed_loop.traces(&[Cases::testing(scenario, self.seed()).get(case)], stride).0.remove(0))
    }

    /// The gains that a law has learnt by the end of the first nominal case, if it learns any.
    fn learnt(&self, controller: &Controller, test: &Tested) -> Result<Option<serde_json::Value>> {
        if controller.law.learnt().next().is_none() {
            return Ok(None);
        }
        let trace = self.trace(controller, &self.scenarios[0], test, 0, usize::MAX)?;
        Ok(Some(controller.law.learnt().map(|(cell, name)| (name, trace.memory[cell].last().copied())).collect()))
    }

    /// The output whose closed-loop step response is shown.
    pub fn stepped_output(&self) -> usize {
        tracked(&self.scenarios).first().copied().unwrap_or(0)
    }
}

/// The worst point of a `scenario`'s ranges for a `design`, if it has ranges and the loop has feedback to analyse.
fn find_worst_case(scenario: &Scenario, design: &Design) -> Option<WorstCase> {
    let ranges = Ranges::new(scenario).filter(|_| design.is_linearisable() && design.controller.kind != "none")?;
    Some(ranges.describe(design.analysed(), &ranges.find_worst_point(design.analysed())?))
}
