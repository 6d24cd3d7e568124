//! Reads study and model files. Nothing outside `study` parses their TOML.

pub(super) mod bench;
mod defaults;
mod field;
mod logged;
mod map;
mod navigation;
mod plant;
mod safety;
mod scenario;
mod starts;
mod world;

use indexmap::IndexMap;

pub(super) use defaults::Timing;
pub(super) use field::{Field, Table, Value};
use plant::Plant;
pub use plant::{ModelFile, find_model};

use super::kinds::{self, Context, Entry};
use super::plant::{Sweep, Tuning};
use super::{Document, Heading, PlantStudy, Policies, Study, Subject};
use crate::analysis::PlantAnalysis;
use crate::base::error::{Result, unknown};
use crate::base::file_name::{STEM_BYTES, file_stem};
use crate::base::folder::Folder;
use crate::base::source::Text;
use crate::base::{limits, order};
use crate::simulate::Scenario;
use crate::train::{Bounds, StepGoals};

const STUDY_KEYS: [&str; 11] =
    ["format", "seed", "repeats", "plant", "loop", "task", "scenarios", "controllers", "tuning", "sweeps", "safety"];

/// `timing` stands in for a period and a duration that the study leaves to be chosen.
pub(super) fn study(document: Document, policies: Policies, timing: Timing) -> Result<Study> {
    let document = std::sync::Arc::new(document);
    let (mut root, mut chosen, folder) = (Table::parse(&document.source)?, Vec::new(), &document.folder);
    check_format(&root)?;
    logged::inline(&mut root, folder, &mut chosen)?;
    let seed = |field: &Field| match field.value {
        Value::Whole(seed) if let Ok(seed) = u64::try_from(seed) => Ok(seed),
        _ => Err(field.error("must be a whole number, zero or more")),
    };
    let seed = root.read("seed", seed)?.unwrap_or(1);
    let heading = Heading { document: document.clone(), policies, seed, chosen, done: Default::default() };
    Ok(Study(match is_navigation(&root) {
        true => Subject::Navigation(navigation::study(&root, heading, folder)?),
        false => Subject::Plant(plant_study(&root, heading, folder, timing)?),
    }))
}

fn is_navigation(root: &Table) -> bool {
    root.get("plant").is_none() && root.get("world").or(root.get("robot")).is_some()
}

fn plant_study(root: &Table, heading: Heading, folder: &Folder, timing: Timing) -> Result<PlantStudy> {
    if let Some(form) = ["equations", "transfer", "a"].iter().find_map(|key| root.get(key)) {
        return Err(form
            .key
            .place
            .error("this is a model file: name it as `model` in a study's [plant], or put these keys there"));
    }
    if let Some(stray) = root.get("world").or(root.get("robot")) {
        return Err(stray.key.place.error("a study has either [plant] and [loop], or [world] and [robot]"));
    }
    root.allow(&[&STUDY_KEYS[..], &["world", "robot"]].concat())?;
    let plant = Plant::read(root.require("plant", "{ model = \"double-pendulum\" }")?.table()?, folder)?;
    let (scenarios, mut chosen) = scenario::read_scenarios(root, &plant, folder, timing)?;
    let tuning = read_tuning(&root.section("tuning")?)?;

    let tables = entries(root, "controllers")?;
    let names: Vec<String> = tables.iter().map(|(name, _)| name.value.clone()).collect();
    let context = |name: &Text| Context {
        scenarios: &scenarios,
        folder,
        controllers: &names,
        bounds: tuning.bounds,
        goals: tuning.goals,
        policy: heading.policies.get(&name.value),
    };
    let controllers =
        tables.iter().map(|(name, table)| kinds::read(name, table, &context(name))).collect::<Result<Vec<_>>>()?;
    let safety = safety::read(&root.section("safety")?, &scenarios[0], &mut chosen)?;
    let study = PlantStudy {
        heading: Heading { chosen: [heading.chosen, chosen].concat(), ..heading },
        repeats: root.read("repeats", |field| field.whole(1, limits::ENTRIES))?.unwrap_or(1),
        order: design_order(&controllers)?.concat(),
        sweeps: read_sweeps(&root.section("sweeps")?, &scenarios)?,
        safety,
        design_errors: Vec::new(),
        text: bench::write(root, &plant, &scenarios)?.into(),
        place: root.place.clone(),
        scenarios,
        controllers,
        tuning,
    };
    study.check_size().map_err(|error| error.at(root.get("task").map_or(&root.place, |task| &task.key.place)))?;
    Ok(study)
}

/// The plant of a model file or a study file.
pub(super) fn analysis(Document { source, folder, .. }: &Document) -> Result<PlantAnalysis> {
    let root = Table::parse(source)?;
    check_format(&root)?;
    if is_navigation(&root) {
        return Err(root.place.error("a navigation study has no plant to analyse: use `upright run`"));
    }
    let table = root.read("plant", |plant| root.allow(&STUDY_KEYS).and(plant.table()))?.unwrap_or(&root);
    let plant = Plant::read(table, folder)?;
    let operating = plant.operating_point(&scenario::read_variables(&root.section("task")?, &plant.model)?)?;
    let period = plant.period_in(&root.section("loop")?)?;
    PlantAnalysis::new(&plant.model, &operating, period.unwrap_or(1.0)).map_err(|error| error.at(&table.place))
}

fn check_format(table: &Table) -> Result<()> {
    match table.get("format") {
        Some(field) if field.whole(1, usize::MAX)? > 1 => {
            Err(field.error("is newer than the format 1 that this version reads: upgrade Upright"))
        }
        _ => Ok(()),
    }
}

/// The named tables under `key`. Their names may be any short text, since they reach files only through `file_stem`.
fn entries<'a>(root: &'a Table, key: &str) -> Result<Vec<(&'a Text, &'a Table)>> {
    let fields = root.read(key, Field::table)?.into_iter().flat_map(|table| table.fields.values());
    let mut stems = IndexMap::new();
    let entry = |field: &'a Field| {
        let (name, stem) = (&field.key, file_stem(&field.key.value));
        if !(1..=limits::NAME_LENGTH).contains(&name.value.chars().count())
            || stem.len() > STEM_BYTES
            || name.value.contains(char::is_control)
        {
            return Err(name
                .place
                .error(format!("a name must have from 1 to {} printable characters", limits::NAME_LENGTH)));
        }
        if let Some(other) = stems.insert(stem.to_lowercase(), &name.value) {
            return Err(name
                .place
                .error(format!("this differs from `{other}` only in case, so their files could clash: rename one")));
        }
        if stems.len() > limits::ENTRIES {
            return Err(name.place.error(format!("there are more {key} than the limit of {}", limits::ENTRIES)));
        }
        let advice = format!("must be a table of its own: head it with a name, as in [{key}.NAME]");
        Ok((name, field.table().map_err(|_| field.error(advice))?))
    };
    fields.map(entry).collect()
}

/// The changes of each scenario but the nominal one.
fn scenario_entries(root: &Table) -> Result<Vec<(&Text, &Table)>> {
    let found = entries(root, "scenarios")?;
    match found.iter().find(|(name, _)| name.value == "nominal") {
        Some((name, _)) => {
            Err(name.place.error("`nominal` names the base study: make these changes there, or choose another name"))
        }
        None => Ok(found),
    }
}

/// Cases where a study draws something at random and does not say how many.
const DEFAULT_CASES: usize = 200;

/// The controllers in waves, each built only on earlier ones.
fn design_order(controllers: &[Entry]) -> Result<Vec<Vec<usize>>> {
    if let Some(entry) =
        controllers.iter().find(|entry| entry.needs.iter().any(|&other| controllers[other].is_external()))
    {
        return Err(entry
            .place
            .error("this is built on an external controller, whose law Upright cannot see: choose another"));
    }
    order::waves(&controllers.iter().map(|entry| entry.needs.clone()).collect::<Vec<_>>()).map_err(|circle| {
        let path = order::describe_circle(&circle, |index| &controllers[index].name);
        controllers[circle[0]]
            .place
            .error(format!("circular definition, {path}: a controller cannot be built on itself"))
    })
}

fn read_tuning(table: &Table) -> Result<Tuning> {
    table.allow(&["budget", "cases", "max_sensitivity", "max_noise", "max_overshoot", "max_settling_time"])?;
    Ok(Tuning {
        budget: table.read("budget", kinds::read_budget)?,
        cases: table.read("cases", |field| field.whole(1, 100_000))?,
        bounds: kinds::read_bounds(table, Some(Bounds::DEFAULT))?,
        goals: kinds::read_goals(table, StepGoals::default())?,
    })
}

fn read_sweeps(table: &Table, scenarios: &[Scenario]) -> Result<Vec<Sweep>> {
    let sweep = |field: &Field| {
        let range = Field { key: Text { value: "range".into(), ..field.key.clone() }, ..field.clone() };
        let short = Table { fields: [("range".into(), range)].into(), place: field.place.clone() };
        let settings = field.table().unwrap_or(&short);
        settings.allow(&["range", "points", "cases", "scenario"])?;
        let options: Vec<_> = scenarios.iter().map(|scenario| scenario.name.as_str()).zip(0..).collect();
        let scenario = settings.read("scenario", |field| field.choice(&options))?.unwrap_or(0);
        let (name, base) = (&field.key.value, &scenarios[scenario]);
        let sweepable = || base.draws().skip(base.model.states.len()).map(|(name, _)| name);
        if !sweepable().any(|other| other == name) {
            return Err(field.key.place.error(unknown("parameter or delay", name, sweepable())));
        }
        let bound = if name == "input_delay" || name == "sensor_delay" { Field::not_negative } else { Field::number };
        let (low, high) = settings.require("range", "[0, 1]")?.pair(bound)?;
        let points = settings.read("points", |field| field.whole(2, 1_000))?.unwrap_or(21);
        let cases = settings.read("cases", |field| field.whole(1, limits::CASES))?.unwrap_or(200);
        Ok(Sweep::new(name, scenario, (low, high), points, cases.min(base.task.cases)))
    };
    table.fields.values().map(sweep).collect()
}
