//! Model files, and a study's [plant].

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Field, Table, Value, check_format};
use crate::base::error::{Result, unknown};
use crate::base::folder::Folder;
use crate::base::limits;
use crate::base::source::{Source, Text};
use crate::model::{
    Definition, Dynamics, Equations, Expression, Figure, Matrices, Model, Names, OperatingPoint, Shape,
};
use crate::simulate::{Draw, middle_parameters};
use crate::study::{Document, builtin};

const MODEL_KEYS: [&str; 15] = [
    "format",
    "inputs",
    "outputs",
    "equations",
    "transfer",
    "a",
    "b",
    "c",
    "d",
    "states",
    "delay",
    "period",
    "parameters",
    "operating_point",
    "drawing",
];

/// A model, with the tables that a study and its scenarios build on.
pub struct Plant {
    pub model: Arc<Model>,
    /// The one that its discrete states were written for, if it says.
    period: Option<f64>,
    /// The model's own keys, and then the study's changes to them.
    layers: Vec<Table>,
}

/// A scenario's parameters: what is drawn, and what then changes over time.
pub struct Parameters {
    pub draws: Vec<Draw>,
    pub schedules: Vec<Option<Expression>>,
}

impl Plant {
    /// Paths are relative to `folder`.
    pub fn read(table: &Table, folder: &Folder) -> Result<Self> {
        let layers = match table.get("model") {
            Some(field) => {
                table.allow(&["model", "parameters", "operating_point", "outputs"])?;
                let mut own = match field.table() {
                    Ok(own) => own.clone(),
                    Err(_) => Table::parse(&find_model(&field.text()?, folder)?)?,
                };
                own.fields.extend(table.get("outputs").map(|outputs| ("outputs".into(), outputs.clone())));
                own.allow(&MODEL_KEYS)?;
                vec![own, table.clone()]
            }
            None => table.allow(&[&["model"][..], &MODEL_KEYS].concat()).map(|()| vec![table.clone()])?,
        };
        let model = Arc::new(read_model(&layers[0])?);
        let period = layers[0].read("period", |field| match model.discrete.contains(&true) {
            true => field.positive(),
            false => Err(field.error("goes in [loop]: only a plant with discrete states has one of its own")),
        })?;
        Ok(Self { model, period, layers })
    }

    /// The same [plant], with its model's keys in place of a name, and without a drawing.
    pub fn to_toml(&self) -> toml::Table {
        let mut own = self.layers[0].to_toml();
        own.remove("drawing");
        let Some(mut changes) = self.layers.get(1).map(Table::to_toml) else { return own };
        changes.insert("model".into(), own.into());
        changes
    }

    /// The period of a loop with these `settings`, unless it is left to be chosen.
    pub fn period_in(&self, settings: &Table) -> Result<Option<f64>> {
        let given = settings.read("period", |field| match (field.positive()?, self.period) {
            (given, Some(own)) if (given / own - 1.0).abs() > 1e-9 => {
                Err(field.error(format!("must be {own}, since the plant is discrete with a period of {own} s")))
            }
            (given, _) => Ok(given),
        })?;
        Ok(given.or(self.period))
    }

    /// The parameters once a scenario has made its `changes`.
    pub fn parameters(&self, changes: &Table) -> Result<Parameters> {
        let names = &self.model.parameters;
        let (mut draws, mut schedules) = (vec![Draw::Fixed(f64::NAN); names.len()], vec![None; names.len()]);
        for layer in self.layers.iter().chain([changes]) {
            for (index, field) in
                layer.by_name("parameters", "parameter", names, |field| Ok(field.clone()))?.into_iter().enumerate()
            {
                let Some(field) = field else { continue };
                schedules[index] = schedule(&field)?;
                if schedules[index].is_none() {
                    draws[index] = field.draw(Field::number)?;
                }
            }
        }
        for (index, schedule) in schedules.iter().enumerate() {
            let Some(schedule) = schedule else { continue };
            for (name, _) in schedule.formula.names() {
                let other = names.iter().position(|other| other == name);
                if other.is_some_and(|other| {
                    if other == index { draws[other].middle().is_nan() } else { schedules[other].is_some() }
                }) {
                    return Err(
                        schedule.error(format!("`{name}` has no plain value to use here: give it a number or a range"))
                    );
                }
                if name == "t" && self.model.delay.reads(index) {
                    return Err(
                        schedule.error("the plant's delay cannot change during a run: give it a range, or sweep it")
                    );
                }
            }
        }
        Ok(Parameters { draws, schedules })
    }

    /// The operating point of the study's middle case.
    pub fn operating_point(&self, variables: &IndexMap<String, Draw>) -> Result<OperatingPoint> {
        let (model, Parameters { draws, schedules }) = (&self.model, self.parameters(&Table::default())?);
        let parameters = middle_parameters(model, &draws, &schedules, variables)?;
        let graph = upright_graph::Graph::new();
        let mut known = Names::new(&graph);
        known.define_all(&model.parameters, &graph.constants(&parameters));
        let value = |field: &Field| {
            let value = known.evaluate(&field.expression()?)?.value().filter(|value| value.is_finite());
            value.ok_or_else(|| field.error("must be a finite number"))
        };
        let names = [&model.states[..], &model.inputs].concat();
        let mut given = vec![None; names.len()];
        for layer in &self.layers {
            let values = layer.by_name("operating_point", "state or input", &names, value)?;
            // The model's own inputs held its own point, and are solved for again once a study moves that.
            if values.iter().any(Option::is_some) {
                given[model.states.len()..].fill(None);
            }
            given.iter_mut().zip(values).for_each(|(given, value)| *given = value.or(*given));
        }
        Ok(OperatingPoint::solve(model, parameters, &given))
    }
}

/// A model file by itself, to be fitted and written again.
pub struct ModelFile {
    pub model: Arc<Model>,
    pub operating: OperatingPoint,
    keys: toml::Table,
}

impl ModelFile {
    pub fn read(document: &Document) -> Result<Self> {
        let table = Table::parse(&document.source)?;
        table.allow(&MODEL_KEYS)?;
        let plant = Plant::read(&table, &Folder::default())?;
        Ok(Self { operating: plant.operating_point(&IndexMap::new())?, model: plant.model, keys: table.to_toml() })
    }

    pub fn with_parameters(&self, values: impl Iterator<Item = (String, f64)>) -> toml::Table {
        let mut keys = self.keys.clone();
        if let Some(toml::Value::Table(parameters)) = keys.get_mut("parameters") {
            parameters.extend(values.map(|(name, value)| (name, value.into())));
        }
        keys
    }
}

/// A parameter's expression, if it depends on anything.
fn schedule(field: &Field) -> Result<Option<Expression>> {
    let expression = matches!(field.value, Value::Text(_)).then(|| field.expression()).transpose()?;
    Ok(expression.filter(|expression| expression.formula.names().next().is_some()))
}

pub fn find_model(name: &Text, folder: &Folder) -> Result<Arc<Source>> {
    let path = folder.path(&name.value);
    match builtin::model(&name.value) {
        Some(source) => Ok(source),
        None if folder.has(&path) || path.extension().is_some() => {
            folder.text(&name.value, limits::STUDY_BYTES).map_err(|error| error.at(&name.place))
        }
        None => Err(name.place.error(unknown(
            "built-in model or file",
            &name.value,
            builtin::MODELS.iter().map(|(name, _)| name),
        ))),
    }
}

fn read_model(table: &Table) -> Result<Model> {
    check_format(table)?;
    let forms: Vec<&Field> = ["equations", "transfer", "a"].iter().filter_map(|key| table.get(key)).collect();
    let dynamics = match forms[..] {
        [form] if form.key.value == "a" => Dynamics::Matrices(read_matrices(table)?),
        [form] if let Some(stray) = ["b", "c", "d", "states"].iter().find_map(|key| table.get(key)) => {
            return Err(stray.error(format!(
                "goes with the matrix `a`, not with `{}`; a parameter goes in `parameters`",
                form.key.value
            )));
        }
        [form] if form.key.value == "transfer" => Dynamics::Transfer(form.expression()?),
        [form] => Dynamics::Equations(Equations::parse(form.text()?)?),
        [] => {
            return Err(table
                .place
                .error("the plant is missing: give `model`, `equations`, `transfer` or the matrices `a` and `b`"));
        }
        [_, second, ..] => {
            return Err(second.error("describes the plant a second time: keep one of `equations`, `transfer` and `a`"));
        }
    };
    let parameters = table.section("parameters")?;
    if parameters.fields.len() > limits::EQUATIONS {
        return Err(parameters
            .place
            .error(format!("there are more parameters than the limit of {}", limits::EQUATIONS)));
    }
    let names = |key| {
        table.read(key, |field| {
            if let Value::Text(_) = field.value { Ok(vec![field.text()?]) } else { field.each(Field::text) }
        })
    };
    let mut model = Model::new(Definition {
        dynamics,
        inputs: names("inputs")?,
        outputs: names("outputs")?,
        parameters: parameters.fields.values().map(|field| field.key.clone()).collect(),
        delay: table.read("delay", Field::expression)?,
        place: forms[0].key.place.clone(),
    })?;
    model.drawing = table.read("drawing", |field| field.each(read_shape))?.unwrap_or_default();
    if model.drawing.len() > limits::ENTRIES {
        return Err(table.place.error(format!("the drawing has more shapes than the limit of {}", limits::ENTRIES)));
    }
    model.picture()?;
    Ok(model)
}

fn read_matrices(table: &Table) -> Result<Matrices> {
    let (a, b) = (table.require("a", "[[0]]")?, table.require("b", "[[0], [1]]")?);
    let n = a.rows(|_| Ok(()))?.len();
    if n > limits::SIGNALS {
        return Err(a.error(format!("has more rows than the limit of {}", limits::SIGNALS)));
    }
    let b_rows = b.rows(|_| Ok(()))?;
    let m = if b_rows.len() == 1 && n > 1 { 1 } else { b_rows[0].len() };
    let c =
        table.read("c", |c| c.shaped((c.rows(|_| Ok(()))?.len(), n), "a column for each state", Field::expression))?;
    let feedthrough = |d: &Field| match &c {
        _ if d.rows(|entry| Ok(entry.number().is_ok_and(|number| number == 0.0)))?.concat() == [true] => Ok(None),
        Some(c) => {
            d.shaped((c.len(), m), "a row for each output and a column for each input", Field::expression).map(Some)
        }
        None => Err(d.error("needs the matrix `c` beside it")),
    };
    let numbered =
        || Matrices::state_names(n).into_iter().map(|value| Text { value, place: a.key.place.clone() }).collect();
    let named = |field: &Field| {
        Some(field.each(Field::text)?)
            .filter(|names| names.len() == n)
            .ok_or_else(|| field.error(format!("must have {n} names")))
    };
    Ok(Matrices {
        a: a.shaped((n, n), "it is square", Field::expression)?,
        b: b.shaped((n, m), "a row for each state", Field::expression)?,
        d: table.read("d", feedthrough)?.flatten(),
        states: table.read("states", named)?.unwrap_or_else(numbered),
        c,
    })
}

fn read_shape(field: &Field) -> Result<Shape> {
    let table = field.table()?;
    table.allow(&[&Figure::ALL.map(|(key, ..)| key)[..], &["scenery"]].concat())?;
    let kinds: Vec<_> =
        Figure::ALL.iter().filter_map(|&(key, figure, parts)| Some((table.get(key)?, figure, parts))).collect();
    let [(field, figure, parts)] = kinds[..] else {
        return Err(field.error("takes one shape in each entry, as in `{ circle = [\"x\", 0, 0.1] }`"));
    };
    let mut numbers = field.each(Field::expression)?;
    if figure == Figure::Box && numbers.len() == 4 {
        numbers.push(Expression::generated("0")?);
    }
    if numbers.len() != parts.len() {
        return Err(field.error(format!("takes [{}]", parts.join(", "))));
    }
    Ok(Shape { figure, numbers, scenery: table.read("scenery", Field::truth)?.unwrap_or(false) })
}
