//! The summary of a plant's study.

use super::PlantStudy;
use super::design::DesignError;
use crate::analysis::LoopAnalysis;
use crate::base::error::quoted;
use crate::base::number::brief;
use crate::controller::Controller;
use crate::linear::rows;
use crate::model::{Linearised, Model};
use crate::simulate::{Diagnostics, Outcome, Scenario, Tested};
use crate::study::kinds::Design;
use crate::study::statistics::{Rules, mean};
use crate::study::summary::{GainAxes, rank};
use crate::study::{ControllerSummary, ResultSummary, ScenarioSummary, Summary};

impl Summary {
    /// All but the scenarios' stability, the sweeps, the repeats and the verdict.
    pub(super) fn of_plant(
        study: &PlantStudy,
        designs: &[Design],
        analyses: &[Option<LoopAnalysis>],
        tests: &[Vec<Tested>],
    ) -> Self {
        let names = || study.controllers.iter().map(|entry| entry.name.clone());
        let scenarios = || study.scenarios.iter().zip(tests);
        let from_designs = names()
            .zip(designs)
            .flat_map(|(name, design)| design.warnings.iter().map(move |warning| format!("`{name}`: {warning}")));
        let from_tests = scenarios().filter_map(|(scenario, tests)| {
            Some(format!("in `{}`, {}", scenario.name, tests.iter().find_map(|test| test.warning.as_ref())?))
        });
        let nominal = &study.scenarios[0];
        let inputs = nominal.model.inputs.iter().zip(&nominal.operating.input).zip(&nominal.rig.limits);
        let out_of_reach = inputs.filter(|((_, rest), limit)| !(limit.range().0..=limit.range().1).contains(rest)).map(|((name, &rest), _)| {
            format!("the operating point needs `{name}` = {}, outside its limits, so margins describe a point that the loop cannot hold", brief(rest))
        });
        Self {
            warnings: out_of_reach.chain(describe_feedthrough(nominal)).chain(from_designs).chain(from_tests).collect(),
            controllers: names()
                .zip(
                    designs
                        .iter()
                        .zip(analyses)
                        .map(|(design, analysis)| ControllerSummary::of_plant(nominal, design, analysis.as_ref())),
                )
                .collect(),
            results: scenarios()
                .map(|(scenario, tests)| {
                    (
                        scenario.name.clone(),
                        names().zip(tests.iter().map(|test| ResultSummary::of_plant(scenario, test))).collect(),
                    )
                })
                .collect(),
            scenarios: scenarios()
                .map(|(scenario, tests)| {
                    (scenario.name.clone(), ScenarioSummary::of_plant(scenario, names().collect(), tests))
                })
                .collect(),
            ..Self::new(&study.heading)
        }
    }

    /// Lists the controllers that could not be designed, after the others.
    pub(super) fn add_design_errors(&mut self, errors: &[DesignError]) {
        for DesignError { name, kind, message } in errors.iter().cloned() {
            self.controllers
                .insert(name, ControllerSummary { kind, error: Some(message), ..ControllerSummary::default() });
        }
    }
}

/// A warning if an input reaches an output at once, which adds a period of delay to the sampled loop.
fn describe_feedthrough(nominal: &Scenario) -> Option<String> {
    let (model, period) = (&nominal.model, nominal.rig.period);
    let plant = Linearised::new(model, &nominal.operating).ok()?;
    let direct: Vec<_> =
        model.outputs.iter().zip(plant.system.d.row_iter()).filter(|(_, row)| row.amax() > 0.0).collect();
    // After a fraction of a period's delay, the next sample is the first that could see the command in any case.
    let periods = (plant.delay + nominal.loop_delay()) / period;
    (!direct.is_empty() && (periods - periods.round()).abs() < 1e-9).then(|| {
        format!(
            "the input has feedthrough to {}, and a sensor is read before the new command acts, so the loop has one more \
             period of delay ({} s); the results and the margins include it",
            quoted(direct.iter().map(|(name, _)| name)),
            brief(period)
        )
    })
}

/// The names along the edges of a `controller`'s gain matrices.
fn name_gain_axes(model: &Model, controller: &Controller, gain_width: usize) -> GainAxes {
    let integrals: Vec<_> = controller.memory().iter().filter(|cell| cell.starts_with("integral(")).cloned().collect();
    let extended = [&model.states[..], &integrals].concat();
    let columns = match gain_width {
        width if controller.law.has_view() && (model.states.len()..=extended.len()).contains(&width) => extended,
        width if width == model.outputs.len() => model.outputs.clone(),
        width => (1..=width).map(|number| format!("feature {number}")).collect(),
    };
    GainAxes { inputs: model.inputs.clone(), columns, states: model.states.clone(), outputs: model.outputs.clone() }
}

impl ControllerSummary {
    fn of_plant(nominal: &Scenario, design: &Design, analysis: Option<&LoopAnalysis>) -> Self {
        let mut details = design.controller.details.clone();
        if !details.contains_key("gain")
            && let Some(gain) = design.controller.gain()
        {
            details.insert("gain".into(), serde_json::json!(rows(&gain)));
        }
        let gain_width = details.get("gain").and_then(|gain| gain[0].as_array()).map_or(0, Vec::len);
        Self {
            kind: design.controller.kind.clone(),
            axes: name_gain_axes(&nominal.model, &design.controller, gain_width),
            details,
            stable: analysis.map(|analysis| analysis.stable),
            poles: analysis.and_then(|analysis| analysis.poles.clone()),
            margins: analysis.and_then(|analysis| analysis.margins.clone()),
            step: analysis.and_then(|analysis| Some(analysis.step.as_ref()?.1.clone())),
            tuning: design.tuning.clone(),
            ..Self::default()
        }
    }
}

impl ResultSummary {
    pub(super) fn of_plant(scenario: &Scenario, tested: &Tested) -> Self {
        let survivors = |value: &dyn Fn(Outcome) -> f64| mean(tested.outcomes.survivors().map(value));
        let metric = |(index, name): (usize, &String)| (name.clone(), survivors(&|outcome| outcome.metrics[index]));
        let (model, outcomes) = (&scenario.model, &tested.outcomes);
        let surviving = (0..outcomes.iter().len()).filter(|&case| outcomes.get(case).status.survived());
        let diagnostics = surviving.filter_map(|case| Diagnostics::read(scenario, outcomes, case));
        let tracked = || scenario.tracked().into_iter().map(|output| model.outputs[output].clone()).enumerate();
        let rmse =
            |(index, name): (usize, String)| Some((name, mean(diagnostics.clone().map(|case| case.rmse[index]))?));
        let saturation = |(index, name): (usize, &String)| {
            Some((name.clone(), mean(diagnostics.clone().map(|case| case.saturation[index]))?))
        };
        let overshoot = |(index, name): (usize, String)| {
            scenario.task.reference[scenario.tracked()[index]].as_ref().filter(|formula| !formula.has_slope_in("t"))?;
            Some((name, 100.0 * diagnostics.clone().map(|case| case.overshoot[index]).reduce(f64::max)?))
        };
        Self {
            unstable: tested.unstable_count,
            non_finite_cause: tested.non_finite_cause.clone(),
            rmse_by_output: tracked().filter_map(rmse).collect(),
            overshoot: tracked().filter_map(overshoot).collect(),
            saturation: model.inputs.iter().enumerate().filter_map(saturation).collect(),
            fail_margin: diagnostics
                .clone()
                .map(|case| case.fail_margin)
                .reduce(f64::min)
                .filter(|margin| margin.is_finite()),
            survivor_score: scenario.task.score.as_ref().and_then(|_| survivors(&|outcome| outcome.score)),
            rmse: survivors(&|outcome| outcome.rmse).filter(|_| !scenario.tracked().is_empty()),
            metrics: scenario.task.metrics.keys().enumerate().map(metric).collect(),
            substeps: tested.substeps,
            ..Self::new(&tested.outcomes)
        }
    }
}

impl ScenarioSummary {
    fn of_plant(scenario: &Scenario, names: Vec<String>, tests: &[Tested]) -> Self {
        let (tests, random): (Vec<_>, _) = (tests.iter().map(|test| &test.outcomes).collect(), scenario.is_random());
        let (ranking, comparisons) = rank(names, &tests, Rules { random, collisions: None });
        Self {
            period: scenario.rig.period,
            duration: scenario.duration(),
            unseen: scenario.unseen,
            random,
            has_criterion: scenario.task.success.is_some() || scenario.task.fail.is_some(),
            ranked_by: if scenario.task.score.is_some() { "score" } else { "cost" },
            ranking,
            comparisons,
        }
    }
}
