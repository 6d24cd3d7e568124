//! The study that a controller's file carries: the plant and the scenarios that it was made for, without other files.

use toml::Value as Toml;

use super::plant::Plant;
use super::{Table, Timing, Value, scenario};
use crate::base::error::Result;
use crate::base::folder::Folder;
use crate::base::source::Source;
use crate::simulate::Scenario;

pub(super) fn write(root: &Table, plant: &Plant, scenarios: &[Scenario]) -> Result<String> {
    // A table of starts gives way to the box that it spans.
    let standalone = |table: &Table, scenario: &Scenario| {
        let mut table = table.to_toml();
        if table.remove("starts").is_some() {
            let spans =
                scenario.task.starts.draws.iter().map(|draw| Toml::from(<[f64; 2]>::from(draw.bounds()).to_vec()));
            table.insert("start".into(), Toml::Table(scenario.model.states.iter().cloned().zip(spans).collect()));
        }
        table
    };
    let mut rig = root.section("loop")?.to_toml();
    rig.insert("period".into(), scenarios[0].rig.period.into());
    let mut study = toml::Table::from_iter([("plant".into(), plant.to_toml().into()), ("loop".into(), rig.into())]);
    study.extend(
        root.read("task", |task| task.table())?.map(|task| ("task".into(), standalone(task, &scenarios[0]).into())),
    );
    let changes = super::scenario_entries(root)?.into_iter().zip(&scenarios[1..]);
    let changes = changes.map(|((name, table), scenario)| (name.value.clone(), standalone(table, scenario).into()));
    study.insert("scenarios".into(), Toml::Table(changes.collect()));
    Ok(study.to_string())
}

/// The scenarios, the nominal one first.
pub fn read(text: &str) -> Result<Vec<Scenario>> {
    let root = Table::parse(&Source::new("the controller's study", text))?;
    let plant = Plant::read(root.require("plant", "{}")?.table()?, &Folder::default())?;
    Ok(scenario::read_scenarios(&root, &plant, &Folder::default(), Timing::default())?.0)
}

impl Table {
    pub fn to_toml(&self) -> toml::Table {
        self.fields.iter().map(|(key, field)| (key.clone(), field.value.to_toml())).collect()
    }
}

impl Value {
    fn to_toml(&self) -> Toml {
        match self {
            &Self::Whole(whole) => i64::try_from(whole).map_or(Toml::Float(whole as f64), Toml::Integer),
            &Self::Number(number) => number.into(),
            Self::Text(text) => text.clone().into(),
            &Self::Truth(truth) => truth.into(),
            Self::List(items) => Toml::Array(items.iter().map(|item| item.value.to_toml()).collect()),
            Self::Table(table) => table.to_toml().into(),
        }
    }
}
