//! What a kind has to work with, and what it hands back.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Entry;
use super::dial::Dial;
use crate::analysis::{LinearLoop, Stability};
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::base::random::Stream;
use crate::controller::{Controller, Law, Safety};
use crate::model::{Model, OperatingPoint};
use crate::simulate::Scenario;
use crate::study::PlantStudy;
use crate::train::{Curve, Search, Tuner, TuningSummary};

/// A controller, and the story of its making.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    pub controller: Controller,
    /// What linear analysis looks at in the controller's place, if its first period says too little of it.
    stand_in: Option<Controller>,
    pub tuning: Option<TuningSummary>,
    /// Only a design that depends on the seed has any.
    pub curves: Vec<Curve>,
    pub warnings: Vec<String>,
}

impl Design {
    pub fn of(controller: Controller) -> Self {
        Self { controller, stand_in: None, tuning: None, curves: Vec::new(), warnings: Vec::new() }
    }

    pub fn analysed(&self) -> &Controller {
        self.stand_in.as_ref().unwrap_or(&self.controller)
    }

    /// Whether a linearisation says anything of the law, as it does not of a table or of a relay at its switching point.
    pub fn is_linearisable(&self) -> bool {
        self.analysed().law.has_slope() && !self.analysed().jumps_at_operating_point()
    }

    /// The loop of a scenario's middle case, if it has a linearisation.
    pub fn linearise(&self, scenario: &Scenario) -> Option<LinearLoop> {
        self.is_linearisable().then(|| LinearLoop::new(scenario, self.analysed()).ok())?
    }

    pub fn is_stable_in(&self, scenario: &Scenario) -> Option<bool> {
        Some(self.linearise(scenario)?.classify_stability() == Stability::Stable)
    }

    /// Records a fact in the controller's details.
    pub fn note(&mut self, key: &str, value: impl Serialize) {
        self.controller.details.insert(key.into(), serde_json::json!(value));
    }
}

/// A law, and other forms of it with the same open numbers.
pub struct Laws {
    pub law: Law,
    /// The form that linear analysis looks at, if not the law as it starts.
    pub analysed: Option<Law>,
    /// A further form that must keep to tuning's bounds.
    pub guarded: Option<Law>,
}

impl From<Law> for Laws {
    fn from(law: Law) -> Self {
        Self { law, analysed: None, guarded: None }
    }
}

impl Laws {
    fn map(&self, change: impl Fn(&Law) -> Law) -> Self {
        Self {
            law: change(&self.law),
            analysed: self.analysed.as_ref().map(&change),
            guarded: self.guarded.as_ref().map(&change),
        }
    }
}

pub struct Workshop<'a> {
    entry: &'a Entry,
    study: &'a PlantStudy,
    /// The study's controllers, as far as they are designed.
    designs: &'a [OnceLock<Design>],
    /// The scenarios that training may see, the nominal one first.
    pub seen: Vec<&'a Scenario>,
    /// The outputs that have a reference in any scenario.
    pub tracked: Vec<usize>,
    /// The same for every controller, so that equal settings give equal controllers.
    pub stream: Stream,
    pub meter: Meter<'a>,
}

impl<'a> Workshop<'a> {
    pub fn new(
        study: &'a PlantStudy,
        entry: &'a Entry,
        designs: &'a [OnceLock<Design>],
        stream: Stream,
        meter: Meter<'a>,
    ) -> Self {
        let seen = study.scenarios.iter().filter(|scenario| !scenario.unseen).collect();
        Self { entry, study, designs, seen, tracked: super::tracked(&study.scenarios), stream, meter }
    }

    pub fn safety(&self) -> &Safety {
        &self.study.safety
    }

    pub fn nominal(&self) -> &'a Scenario {
        self.seen[0]
    }

    pub fn plant(&self) -> (&'a Model, &'a OperatingPoint) {
        (&self.nominal().model, &self.nominal().operating)
    }

    /// The controllers that this one is built on, with their names.
    pub fn needed(&self) -> Vec<(&'a str, &'a Controller)> {
        let designed = |&index: &usize| {
            Some((self.study.controllers[index].name.as_str(), &self.designs[index].get()?.controller))
        };
        self.entry.needs.iter().filter_map(designed).collect()
    }

    /// The standard deviation that tuning allows sensor noise to give an input's command, if it has a bound.
    pub fn noise_allowance(&self, input: usize) -> Option<f64> {
        Some(self.entry.bounds?.noise * self.nominal().rig.limits[input].span()?)
    }

    pub fn controller(&self, law: Law) -> Controller {
        let ((model, operating), rig) = (self.plant(), &self.nominal().rig);
        Controller {
            kind: self.entry.kind.clone(),
            period: rig.period,
            outputs: model.outputs.clone(),
            inputs: model.inputs.clone(),
            limits: rig.limits.clone(),
            operating_outputs: operating.output.clone(),
            operating_inputs: operating.input.clone(),
            details: serde_json::Map::new(),
            tracked: self.tracked.clone(),
            safety: self.study.safety.clone(),
            law,
            study: self.study.text.clone(),
        }
    }

    /// Finishes a law that has a dial for each open number. `derive` fills in the derived ones. Returns every value too.
    pub fn settle(&self, laws: Laws, dials: &[Dial], derive: impl Fn(&mut [f64]) + Sync) -> Result<(Design, Vec<f64>)> {
        let derived = |mut values: Vec<f64>| {
            derive(&mut values);
            values
        };
        // Given numbers are folded in first, so that a term with no gain is gone from simulation and analysis alike.
        let open = laws.map(|law| law.with_some_gains(&dials.iter().map(|dial| dial.fixed()).collect::<Vec<_>>()));
        let gains = |values: Vec<f64>| {
            Some(
                derived(values)
                    .into_iter()
                    .zip(dials)
                    .filter(|(_, dial)| dial.fixed().is_none())
                    .map(|(value, _)| value)
                    .collect(),
            )
        };
        let (design, values) = self.tune(open, dials, gains)?;
        Ok((design, derived(values)))
    }

    /// Tunes whichever `dials` ask for it. `gains` turns their values into the law's open numbers.
    pub fn tune(
        &self,
        laws: Laws,
        dials: &[Dial],
        gains: impl Fn(Vec<f64>) -> Option<Vec<f64>> + Sync,
    ) -> Result<(Design, Vec<f64>)> {
        let finished = |gains: &[f64]| {
            let Laws { law, analysed, .. } = laws.map(|law| law.with_gains(gains));
            Design { stand_in: analysed.map(|law| self.controller(law)), ..Design::of(self.controller(law)) }
        };
        let knobs: Vec<_> = dials.iter().filter_map(|dial| dial.knob()).collect();
        if knobs.is_empty() {
            let values = Dial::values(dials, &[]);
            return Ok((finished(&gains(values.clone()).unwrap_or_default()), values));
        }
        let (tuning, stream) = (&self.study.tuning, self.stream.named("tuning"));
        let gains = &|tuned: &[f64]| gains(Dial::values(dials, tuned));
        let bounded = [laws.analysed.as_ref().unwrap_or(&laws.law)].into_iter().chain(&laws.guarded);
        let bounded = bounded.map(|law| self.controller(law.clone())).collect();
        let search =
            Search { law: &laws.law, bounded, knobs, gains, bounds: self.entry.bounds, goals: self.entry.goals };
        let tuned = Tuner {
            scenarios: &self.seen,
            cases: tuning.cases,
            budget: self.entry.tuning_budget.or(tuning.budget),
            stream,
        }
        .tune(&search, self.meter)?;
        let warnings = tuned.warnings;
        let design =
            Design { tuning: Some(tuned.summary), curves: vec![tuned.curve], warnings, ..finished(&tuned.gains) };
        Ok((design, Dial::values(dials, &tuned.knobs)))
    }
}
