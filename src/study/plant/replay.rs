//! The signals of one test case of a plant.

use super::PlantStudy;
use crate::base::error::Result;
use crate::base::progress::Progress;
use crate::controller::{Controller, Law};
use crate::simulate::{
    Cases, ClosedLoop, Draw, Purpose, Recorded, Scenario, Status, explain_non_finite, tested_substeps,
};
use crate::study::kinds::fitted;
use crate::study::{Replay, Selection};

impl PlantStudy {
    pub fn replay(&self, scenario: usize, selection: Selection, progress: &dyn Progress) -> Result<Replay> {
        let index = selection.controller(self.controllers.iter().map(|entry| &entry.name).collect())?;

        let scenario = &self.scenarios[scenario];
        let controller = match selection.saved(&self.controllers[index].name) {
            Some(file) => fitted(Controller::load(file)?, &self.scenarios[0])?,
            None => {
                let design =
                    self.design(0, |other| other == index, progress)?.swap_remove(index).expect("it was asked for");
                design.map_err(|error| self.controllers[index].locate(error))?.controller
            }
        };
        let (law, limits) = self.tested(&controller, scenario);
        let substeps = tested_substeps(scenario, &law, &limits, self.seed())?;
        let closed_loop = ClosedLoop::new(scenario, &law, &limits, substeps, Purpose::Record)?;
        let (columns, slots): (_, Vec<_>) = columns(scenario, &law, closed_loop.recorded()).into_iter().unzip();
        let case = [Cases::testing(scenario, self.seed()).get(selection.case)];
        let (scenario, law) = (scenario.clone(), law.into_owned());
        let play = move |visit: &mut dyn FnMut(&[f64]) -> bool| {
            let mut row = vec![0.0; slots.len()];
            let outcomes = closed_loop.watch(&case, &mut |sample| {
                row.iter_mut().zip(&slots).for_each(|(value, &slot)| *value = (sample.value)(slot) + 0.0);
                visit(&row)
            });
            let is_non_finite = outcomes.get(0).status == Status::NonFinite;
            let cause =
                is_non_finite.then(|| explain_non_finite(&scenario, &law, &limits, substeps, case[0].clone()))?;
            Some(format!("the case turns non-finite: {}", cause.unwrap_or_else(|error| error.message().into())))
        };
        Ok(Replay::new(columns, Box::new(play)))
    }
}

/// Time, states, further outputs and commands; then references, measurements that differ from the truth, and memory.
fn columns<T: Copy>(scenario: &Scenario, law: &Law, signals: &Recorded<Vec<T>>) -> Vec<(String, T)> {
    let (model, rig) = (&scenario.model, &scenario.rig);
    let mut columns = vec![("t".to_string(), signals.time[0])];
    let mut add = |label: &str, names: &[String], signals: &[T], shown: &dyn Fn(usize) -> bool| {
        let name =
            |index: usize| if label.is_empty() { names[index].clone() } else { format!("{label}({})", names[index]) };
        columns.extend((0..names.len()).filter(|&index| shown(index)).map(|index| (name(index), signals[index])));
    };
    add("", &model.states, &signals.state, &|_| true);
    add("", &model.outputs, &signals.outputs, &|output| !model.states.contains(&model.outputs[output]));
    add("", &model.inputs, &signals.commands, &|_| true);
    add("ref", &model.outputs, &signals.reference, &|output| scenario.task.reference[output].is_some());
    add("measured", &model.outputs, &signals.measured, &|output| {
        rig.sensor_delay != Draw::Fixed(0.0) || scenario.sensor_deviations()[output] > 0.0
    });
    add("memory", &law.memory, &signals.memory, &|_| true);
    columns
}
