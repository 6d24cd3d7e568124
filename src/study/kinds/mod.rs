//! The kinds of controller: each reads its settings, and then designs, trains or tunes its law.
//!
//! A new kind is a module with a `read` function, and a line in [`KINDS`].

mod bel;
mod dial;
mod emotion;
mod equations;
mod feedback;
mod fixed;
mod network;
mod pid;
mod sizes;
mod tracking;
mod workshop;

use std::sync::Arc;

pub(super) use fixed::{fitted, saved, supplied};
pub(crate) use workshop::Design;
pub(super) use workshop::Workshop;

use super::read::{Field, Table, Value};
use crate::base::error::{Error, Result, unknown};
use crate::base::folder::Folder;
use crate::base::limits;
use crate::base::policy::Policy;
use crate::base::source::{Place, Text};
use crate::model::Model;
use crate::simulate::Scenario;
use crate::train::{Bounds, StepGoals};

type Reader = fn(&Table, &Context) -> Result<Arc<dyn Recipe>>;

const KINDS: &[(&str, Reader)] = &[
    ("none", fixed::read_none),
    ("gain", feedback::read_gain),
    ("lqr", feedback::read_lqr),
    ("pid", pid::read),
    ("fuzzy-pid", pid::read_fuzzy),
    ("bel", bel::read),
    ("network", network::read),
    ("emotion", emotion::read),
    ("equations", equations::read),
    ("saved", fixed::read_saved),
    (EXTERNAL, fixed::read_external),
];

pub(crate) const EXTERNAL: &str = "external";

/// The keys that every kind that can be tuned has.
const TUNED_KEYS: [&str; 6] =
    ["kind", "max_sensitivity", "max_noise", "max_overshoot", "max_settling_time", "tuning_budget"];

/// A controller's settings, checked and ready to be built.
pub(super) trait Recipe: Send + Sync {
    /// The other controllers that it is built on.
    fn needs(&self) -> Vec<Text> {
        Vec::new()
    }

    fn design(&self, workshop: &Workshop) -> Result<Design>;
}

/// What a kind may know while it reads its settings.
pub(super) struct Context<'a> {
    /// The nominal one first.
    pub scenarios: &'a [Scenario],
    pub folder: &'a Folder,
    /// The names of all the study's controllers.
    pub controllers: &'a [String],
    pub bounds: Option<Bounds>,
    pub goals: StepGoals,
    /// What the program has supplied under this controller's name.
    pub policy: Option<&'a Arc<dyn Policy>>,
}

impl Context<'_> {
    fn model(&self) -> &Model {
        &self.scenarios[0].model
    }
}

/// One of a study's controllers.
#[derive(Clone)]
pub(crate) struct Entry {
    pub name: String,
    /// Its index among all the controllers of the study file.
    pub(super) index: usize,
    pub(super) kind: String,
    pub(super) recipe: Arc<dyn Recipe>,
    /// The places of the controllers that it is built on.
    pub(super) needs: Vec<usize>,
    pub(super) bounds: Option<Bounds>,
    pub(super) goals: StepGoals,
    pub(super) tuning_budget: Option<u64>,
    pub(super) place: Place,
}

impl Entry {
    pub fn is_external(&self) -> bool {
        self.kind == EXTERNAL
    }

    /// Says that `error` arose in this controller's design, and points at it.
    pub(super) fn locate(&self, error: Error) -> Error {
        error.during(format!("controller `{}`", self.name)).at(&self.place)
    }
}

pub(super) fn read(name: &Text, table: &Table, context: &Context) -> Result<Entry> {
    let kind = kind_of(table, "\"lqr\"")?;
    let recipe = kind.choice(KINDS)?(table, context)?;
    let position = |other: &Text| {
        let found = context.controllers.iter().position(|name| *name == other.value);
        found.ok_or_else(|| other.place.error(unknown("controller", &other.value, context.controllers)))
    };
    Ok(Entry {
        name: name.value.clone(),
        index: position(name)?,
        kind: kind.text()?.value,
        needs: recipe.needs().iter().map(position).collect::<Result<_>>()?,
        recipe,
        bounds: read_bounds(table, context.bounds)?,
        goals: read_goals(table, context.goals)?,
        tuning_budget: table.read("tuning_budget", read_budget)?,
        place: table.place.clone(),
    })
}

/// A controller's `kind`. `example` shows one.
pub(super) fn kind_of<'a>(table: &'a Table, example: &str) -> Result<&'a Field> {
    if let Some(stray) = table.fields.values().find(|field| {
        table.get("kind").is_none() && strsim::damerau_levenshtein(&field.key.value.to_lowercase(), "kind") < 2
    }) {
        return Err(stray.key.place.error(unknown("key", &stray.key.value, ["kind"])));
    }
    table.require("kind", example)
}

pub(super) fn read_budget(field: &Field) -> Result<u64> {
    field.whole(1, limits::TOTAL_STEPS as usize).map(|budget| budget as u64)
}

/// `max_sensitivity` and `max_noise`, as changes to `bounds`.
pub(super) fn read_bounds(table: &Table, bounds: Option<Bounds>) -> Result<Option<Bounds>> {
    let bounds = match table.get("max_sensitivity") {
        None => bounds,
        Some(Field { value: Value::Truth(false), .. }) => None,
        Some(field) if field.number()? > 1.0 => {
            Some(bounds.unwrap_or(Bounds::DEFAULT).with(Some(field.number()?), None))
        }
        Some(field) => return Err(field.error("must be above 1, or `false` for no bounds")),
    };
    let noise = table.read("max_noise", Field::positive)?;
    Ok(bounds.map(|bounds| bounds.with(None, noise)))
}

/// `max_overshoot` and `max_settling_time`, as changes to `goals`.
pub(super) fn read_goals(table: &Table, goals: StepGoals) -> Result<StepGoals> {
    Ok(StepGoals {
        max_overshoot: table.read("max_overshoot", Field::not_negative)?.or(goals.max_overshoot),
        max_settling_time: table.read("max_settling_time", Field::positive)?.or(goals.max_settling_time),
    })
}

/// The periods by which `align` delays the reference: the nominal sensor delay, or none.
fn read_alignment(table: &Table, context: &Context, default: bool) -> Result<f64> {
    let rig = &context.scenarios[0].rig;
    let periods = (rig.sensor_delay.middle() / rig.period * 1e9).round() / 1e9;
    match table.read("align", Field::truth)?.unwrap_or(default) {
        true if periods > limits::REMEMBERED_PERIODS as f64 => Err(table.place.error(format!(
            "aligning the reference takes at most {} periods of sensor delay: lengthen the period, or set `align = false`",
            limits::REMEMBERED_PERIODS
        ))),
        aligned => Ok(if aligned { periods } else { 0.0 }),
    }
}

fn output_named(field: &Field, model: &Model) -> Result<usize> {
    let name = field.text()?.value;
    model
        .outputs
        .iter()
        .position(|output| *output == name)
        .ok_or_else(|| field.place.error(unknown("output", &name, &model.outputs)))
}

/// Whether `variant = "paper"` is asked for.
pub(super) fn is_paper(table: &Table) -> Result<bool> {
    Ok(table.read("variant", |field| field.choice(&[("default", false), ("paper", true)]))?.unwrap_or(false))
}

/// The outputs that have a reference in any of the scenarios.
pub(crate) fn tracked<'a>(scenarios: impl IntoIterator<Item = &'a Scenario>) -> Vec<usize> {
    let outputs: std::collections::BTreeSet<usize> = scenarios.into_iter().flat_map(Scenario::tracked).collect();
    outputs.into_iter().collect()
}
