//! [loop], [task] and [scenarios].

use std::sync::Arc;

use indexmap::IndexMap;

use super::defaults::{Defaults, Draft, Timing};
use super::plant::Plant;
use super::{DEFAULT_CASES, Field, Table, Value, scenario_entries, starts};
use crate::base::error::{Error, Result};
use crate::base::folder::Folder;
use crate::base::limits;
use crate::controller::{Limit, constant_law};
use crate::model::{Model, OperatingPoint, check_new_name};
use crate::simulate::{ClosedLoop, Draw, Integrator, Purpose, Rig, Sampling, Scenario, Starts, Task};

const LOOP_KEYS: [&str; 9] =
    ["period", "limits", "rate_limits", "input_delay", "sensor_delay", "noise", "resolution", "substeps", "integrator"];
const TASK_KEYS: [&str; 13] = [
    "duration",
    "cases",
    "start",
    "starts",
    "sampling",
    "variables",
    "reference",
    "disturbance",
    "fail",
    "success",
    "cost",
    "metrics",
    "score",
];
/// The keys whose value is a table by signal or by name.
const TABLES_BY_NAME: [&str; 9] =
    ["limits", "rate_limits", "noise", "resolution", "start", "variables", "reference", "disturbance", "metrics"];
/// The columns of `cases.csv` that a variable or a metric may not be named after.
const TAKEN_NAMES: [&str; 10] =
    ["scenario", "controller", "case", "status", "end_time", "cost", "score", "rmse", "input_delay", "sensor_delay"];

/// The scenarios, `nominal` first, and what was chosen for the study where it was silent.
pub fn read_scenarios(
    study: &Table,
    plant: &Plant,
    folder: &Folder,
    timing: Timing,
) -> Result<(Vec<Scenario>, Vec<String>)> {
    let (mut base, task) = (study.section("loop")?, study.section("task")?);
    base.allow(&LOOP_KEYS)?;
    task.allow(&TASK_KEYS)?;
    base.merge(&task, &[]);
    let operating = Arc::new(plant.operating_point(&read_variables(&base, &plant.model)?)?);
    let mut reader = Reader {
        plant,
        folder,
        defaults: Defaults::new(&plant.model, &operating, study.get("task").is_some(), timing),
        operating,
    };

    let place = study.get("plant").map_or(&study.place, |plant| &plant.key.place).clone();
    let mut drafts = vec![reader.read_draft("nominal", &base, &Table { place, ..Table::default() })?];
    let mut all_settings = vec![base.clone()];
    for (name, changes) in scenario_entries(study)? {
        changes.allow(&[&["parameters", "unseen"][..], &LOOP_KEYS, &TASK_KEYS].concat())?;
        let mut settings = base.clone();
        // A scenario's way of starting replaces the base's other way, and a file brings its own count.
        for (given, displaced) in [("start", "starts"), ("starts", "start"), ("starts", "cases")] {
            if changes.get(given).is_some() {
                settings.fields.shift_remove(displaced);
            }
        }
        settings.merge(changes, &TABLES_BY_NAME);
        drafts.push(reader.read_draft(&name.value, &settings, changes)?);
        all_settings.push(settings);
    }
    reader.defaults.follow_signals(&mut drafts)?;
    let scenarios = drafts.into_iter().zip(&all_settings).map(|(draft, settings)| reader.complete(draft, settings));
    Ok((scenarios.collect::<Result<_>>()?, reader.defaults.notes))
}

struct Reader<'a> {
    plant: &'a Plant,
    folder: &'a Folder,
    operating: Arc<OperatingPoint>,
    defaults: Defaults,
}

impl Reader<'_> {
    /// A scenario whose chosen period and duration follow from the plant alone.
    fn read_draft(&mut self, name: &str, settings: &Table, changes: &Table) -> Result<Draft> {
        let at_scenario = |error: Error| error.at(&changes.place);
        let parameters = self.plant.parameters(changes)?;
        let rig = self.rig(settings).map_err(at_scenario)?;
        let scenario = Scenario {
            name: name.into(),
            unseen: changes.read("unseen", Field::truth)?.unwrap_or(false),
            model: self.plant.model.clone(),
            operating: self.operating.clone(),
            parameters: parameters.draws,
            schedules: parameters.schedules,
            task: self.task(settings, &rig).map_err(at_scenario)?,
            rig,
            place: changes.place.clone(),
        };
        Ok(Draft {
            scenario,
            needs_period: self.plant.period_in(settings)?.is_none(),
            duration: settings.read("duration", Field::positive)?,
            needs_task: ["start", "starts", "reference", "disturbance"].iter().all(|key| settings.get(key).is_none()),
        })
    }

    /// Gives a `draft` with its final timing its task and its count of cases, and checks its expressions.
    fn complete(&mut self, Draft { mut scenario, needs_task, .. }: Draft, settings: &Table) -> Result<Scenario> {
        if needs_task {
            self.defaults.excite(&mut scenario).map_err(|error| error.at(&scenario.place))?;
        }
        let name = &scenario.name;
        let rows = scenario.task.starts.rows.as_ref().map(|rows| rows.len() / scenario.model.states.len());
        scenario.task.cases = match (settings.read("cases", |field| field.whole(1, limits::CASES))?, rows) {
            (Some(cases), Some(rows)) if cases != rows => {
                self.defaults.note(format!(
                    "{} cases in `{name}`, the fewer of `cases` and the rows of `starts`",
                    cases.min(rows)
                ));
                cases.min(rows)
            }
            (cases, rows) => cases.or(rows).unwrap_or(if scenario.is_random() { DEFAULT_CASES } else { 1 }),
        };
        // Compiling finds every fault in the expressions before any training has been spent.
        ClosedLoop::new(
            &scenario,
            &constant_law(&scenario.operating),
            &scenario.rig.limits,
            scenario.rig.substeps.unwrap_or(1),
            Purpose::Test,
        )?;
        Ok(scenario)
    }

    fn rig(&mut self, settings: &Table) -> Result<Rig> {
        let model = &self.plant.model;
        let bound = |field: &Field| {
            if let Value::Number(open) = field.value
                && open.is_infinite()
            {
                Ok(open)
            } else {
                field.number()
            }
        };
        let range = |field: &Field| {
            Some(field.pair(bound)?)
                .filter(|(low, high)| low < high)
                .ok_or_else(|| field.error("must leave the input room to move"))
        };
        let ranges = settings.by_name("limits", "input", &model.inputs, range)?;
        let rates = settings.by_name("rate_limits", "input", &model.inputs, Field::positive)?;
        let limit = |(range, rate): (Option<(f64, f64)>, _)| {
            let (low, high) = range.unzip();
            Limit { low: low.filter(|low| low.is_finite()), high: high.filter(|high| high.is_finite()), rate }
        };
        let delay = |key| Ok(settings.read(key, |field| field.draw(Field::not_negative))?.unwrap_or(Draw::Fixed(0.0)));
        let (input_delay, sensor_delay): (Draw, Draw) = (delay("input_delay")?, delay("sensor_delay")?);
        let per_output = |key| -> Result<Vec<f64>> {
            Ok(settings
                .by_name(key, "output", &model.outputs, Field::not_negative)?
                .into_iter()
                .map(Option::unwrap_or_default)
                .collect())
        };
        let period = match self.plant.period_in(settings)? {
            Some(period) => period,
            None => self.defaults.period(input_delay.middle() + sensor_delay.middle())?,
        };
        Ok(Rig {
            period,
            limits: ranges.into_iter().zip(rates).map(limit).collect(),
            input_delay,
            sensor_delay,
            noise: per_output("noise")?,
            resolution: per_output("resolution")?,
            substeps: settings.read("substeps", |field| field.whole(1, limits::SUBSTEPS))?,
            integrator: settings
                .read("integrator", |field| field.choice(&[("rk4", Integrator::Rk4), ("euler", Integrator::Euler)]))?,
        })
    }

    fn task(&mut self, settings: &Table, rig: &Rig) -> Result<Task> {
        let model = &self.plant.model;
        let steps = match settings.read("duration", |field| field.periods(rig.period))? {
            Some(steps) => steps,
            None => self.defaults.steps(rig)?,
        };
        let starts = match (settings.get("start"), settings.get("starts")) {
            (Some(_), Some(file)) => return Err(file.error("and `start` both give the starts: keep one")),
            (_, Some(file)) => {
                starts::read(self.folder, &file.text()?.value, model, &self.operating, &mut self.defaults.notes)
                    .map_err(|error| error.at(&file.place))?
            }
            _ => Starts::around(
                &self.operating,
                settings.by_name("start", "state", &model.states, |field| field.draw(Field::number))?,
            ),
        };
        let variables = read_variables(settings, model)?;
        let metrics =
            named(settings, "metrics", |name| model.has_name(name) || variables.contains_key(name), Field::expression)?;
        Ok(Task {
            steps,
            cases: 1,
            starts,
            sampling: settings
                .read("sampling", |field| field.choice(&[("random", Sampling::Random), ("halton", Sampling::Halton)]))?
                .unwrap_or(Sampling::Random),
            variables,
            reference: settings.by_name("reference", "output", &model.outputs, Field::expression)?,
            disturbance: settings.by_name("disturbance", "input", &model.inputs, Field::expression)?,
            fail: settings.read("fail", Field::expression)?,
            success: settings.read("success", Field::expression)?,
            cost: settings.read("cost", Field::expression)?,
            metrics,
            score: settings.read("score", Field::expression)?,
        })
    }
}

pub fn read_variables(settings: &Table, model: &Model) -> Result<IndexMap<String, Draw>> {
    named(settings, "variables", |name| model.has_name(name), |field| field.draw(Field::number))
}

/// A table whose keys become new names for expressions.
fn named<T>(
    settings: &Table,
    key: &str,
    taken: impl Fn(&str) -> bool,
    read: impl Fn(&Field) -> Result<T>,
) -> Result<IndexMap<String, T>> {
    let table = settings.section(key)?;
    if table.fields.len() > limits::ENTRIES {
        return Err(table.place.error(format!("there are more {key} than the limit of {}", limits::ENTRIES)));
    }
    let entry = |(name, field): (&String, &Field)| {
        check_new_name(name, taken(name) || TAKEN_NAMES.contains(&name.as_str()))
            .map_err(|message| field.key.place.error(message))?;
        Ok((name.clone(), read(field)?))
    };
    table.fields.iter().map(entry).collect()
}
