//! `none`, `saved` and `external`: controllers that need no design.

use std::sync::Arc;

use super::{Context, Design, Recipe, Workshop};
use crate::base::error::{Error, Result};
use crate::base::folder::Folder;
use crate::base::policy::Policy;
use crate::base::{limits, stored};
use crate::controller::{Controller, constant_law, external_law};
use crate::simulate::Scenario;
use crate::study::read::Table;

struct Constant;

pub(super) fn read_none(table: &Table, _: &Context) -> Result<Arc<dyn Recipe>> {
    table.allow(&["kind"])?;
    Ok(Arc::new(Constant))
}

impl Recipe for Constant {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        Ok(Design::of(workshop.controller(constant_law(workshop.plant().1))))
    }
}

struct Saved(Controller);

pub(super) fn read_saved(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    let parse = |text: &str| fitted(Controller::from_json(text)?, &context.scenarios[0]);
    Ok(Arc::new(Saved(saved(table, context.folder, parse)?)))
}

/// What the table's `file` holds, as `parse` reads it.
pub fn saved<T>(table: &Table, folder: &Folder, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    table.allow(&["kind", "file"])?;
    let file = table.require("file", "\"results/STUDY/controllers/NAME.json\"")?;
    let source = folder.text(&file.text()?.value, limits::DATA_BYTES);
    source.and_then(|source| stored::read(&source, parse)).map_err(|error| error.at(&file.place))
}

impl Recipe for Saved {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let mut controller = self.0.clone();
        controller.safety.join(workshop.safety());
        Ok(Design::of(controller))
    }
}

struct External(Arc<dyn Policy>);

pub(super) fn read_external(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    Ok(Arc::new(External(supplied(table, context.policy)?)))
}

pub fn supplied(table: &Table, policy: Option<&Arc<dyn Policy>>) -> Result<Arc<dyn Policy>> {
    table.allow(&["kind"])?;
    policy.cloned().ok_or_else(|| {
        table.place.error("an external controller is a function that Python or Rust passes in, and none was given")
    })
}

impl Recipe for External {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let model = workshop.plant().0;
        Ok(Design::of(workshop.controller(external_law(
            self.0.clone(),
            model.outputs.len(),
            &workshop.tracked,
            model.inputs.len(),
        ))))
    }
}

/// Checks that a controller from a file belongs to this plant and period.
pub fn fitted(controller: Controller, scenario: &Scenario) -> Result<Controller> {
    let model = &scenario.model;
    let signals = |outputs: &[String], inputs: &[String]| {
        format!("the outputs ({}) and the inputs ({})", outputs.join(", "), inputs.join(", "))
    };
    if (&controller.outputs, &controller.inputs) != (&model.outputs, &model.inputs) {
        let (own, plants) = (signals(&controller.outputs, &controller.inputs), signals(&model.outputs, &model.inputs));
        return Err(Error::input(format!(
            "the saved controller has {own}, but this plant has {plants}: they must agree, in order"
        )));
    }
    if (controller.period / scenario.rig.period - 1.0).abs() > 1e-9 {
        return Err(Error::input(format!(
            "the saved controller was made for a period of {} s, but this loop has {} s: use its period in [loop], and try \
             others in a scenario",
            controller.period, scenario.rig.period
        )));
    }
    Ok(controller)
}
