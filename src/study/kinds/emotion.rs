//! `emotion`: a table over boxes, learnt from failure and handed down by evolution.

use std::sync::Arc;

use super::sizes::Sizes;
use super::{Context, Design, Recipe, Workshop, is_paper};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::number::significant;
use crate::controller::Boxes;
use crate::linear::{Matrix, dlqr};
use crate::model::Linearised;
use crate::simulate::{Draw, Scenario};
use crate::study::read::{Field, Table, Value};
use crate::train::{Code, Evolution, Genetics, Rules};

const KEYS: [&str; 28] = [
    "kind",
    "variant",
    "boxes",
    "actions",
    "mirror",
    "learning",
    "evolution",
    "inherit",
    "beta",
    "discount",
    "failure",
    "temperature",
    "selection",
    "evaluation",
    "update",
    "population",
    "life",
    "elite",
    "tournament",
    "crossover",
    "mutation",
    "innate",
    "code",
    "horizon",
    "validation",
    "budget",
    "widen",
    "rounded",
];

struct Emotion {
    /// Without boxes, where the study gives none, and not yet mirrored.
    evolution: Evolution,
    mirror: Option<bool>,
    widen: bool,
}

pub(super) fn read(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    table.allow(&KEYS)?;
    let nominal = &context.scenarios[0];
    if nominal.task.fail.is_none() {
        return Err(table
            .place
            .error("emotion learning learns from failing, so the task needs `fail`, as in `fail = \"abs(x) > 2.4\"`"));
    }
    let switch = |key: &str| table.read(key, Field::truth).map(|on| on.unwrap_or(true));
    let (learning, evolution, inherit) = (switch("learning")?, switch("evolution")?, switch("inherit")?);
    if !learning && !evolution {
        return Err(table.place.error("with neither `learning` nor `evolution`, nothing would change: switch one on"));
    }
    let (genetics, life, beta) = usual_settings(is_paper(table)?, learning, evolution, inherit);
    let count = |key: &str, least: usize, most: usize, default: usize| {
        Ok(table.read(key, |field| field.whole(least, most))?.unwrap_or(default))
    };
    let boxes = read_boxes(table, context)?;
    // Boxes that are chosen from the plant often take longer to learn on than a user's own.
    let default_budget = if boxes.edges.is_empty() { 20_000_000 } else { 5_000_000 };
    let evolution = Evolution {
        boxes,
        actions: read_actions(table, nominal)?,
        rules: Some(read_rules(table, beta)?).filter(|_| learning),
        genetics: read_genetics(table, genetics)?,
        inherit,
        mirror: false,
        life: count("life", 1, 100_000, life)?,
        horizon: count("horizon", 1, limits::PERIODS, (10 * nominal.task.steps).min(nominal.task.steps.max(20_000)))?,
        validation: count("validation", 0, 1_000, 30)?,
        budget: count("budget", 1, limits::EMOTION_STEPS, default_budget)?,
    };
    Ok(Arc::new(Emotion { evolution, mirror: table.read("mirror", Field::truth)?, widen: switch("widen")? }))
}

/// The genetics, the episodes in a life and the learning rate that suit each combination.
fn usual_settings(paper: bool, learning: bool, evolution: bool, inherit: bool) -> (Genetics, usize, f64) {
    let usual = Genetics {
        population: 4,
        elite: 1,
        tournament: 4,
        crossover: 0.8,
        mutation: 0.02,
        code: Code::Signed,
        innate: 0.1,
        rounded: false,
    };
    match (learning, evolution, inherit) {
        (_, false, _) => (Genetics { population: 1, innate: 0.0, ..usual }, 30, 0.5),
        (false, ..) => (Genetics { population: 32, ..usual }, 1, 0.5),
        (.., false) => (Genetics { population: 16, tournament: 8, crossover: 0.0, innate: 0.3, ..usual }, 1, 0.7),
        _ if paper => (
            Genetics { population: 8, tournament: 2, code: Code::PerAction, innate: 0.3, rounded: true, ..usual },
            30,
            0.5,
        ),
        _ => (usual, 30, 0.5),
    }
}

fn share(table: &Table, key: &str, default: f64) -> Result<f64> {
    let read = |field: &Field| {
        Some(field.not_negative()?).filter(|share| *share <= 1.0).ok_or_else(|| field.error("must be from 0 to 1"))
    };
    Ok(table.read(key, read)?.unwrap_or(default))
}

fn read_genetics(table: &Table, usual: Genetics) -> Result<Genetics> {
    let population = table.read("population", |field| field.whole(1, 10_000))?.unwrap_or(usual.population);
    Ok(Genetics {
        population,
        elite: table.read("elite", |field| field.whole(0, population))?.unwrap_or(usual.elite),
        tournament: table.read("tournament", |field| field.whole(1, 1_000))?.unwrap_or(usual.tournament),
        crossover: share(table, "crossover", usual.crossover)?,
        mutation: share(table, "mutation", usual.mutation)?,
        code: table
            .read("code", |field| field.choice(&[("signed", Code::Signed), ("per-action", Code::PerAction)]))?
            .unwrap_or(usual.code),
        innate: table.read("innate", Field::not_negative)?.unwrap_or(usual.innate),
        rounded: table.read("rounded", Field::truth)?.unwrap_or(usual.rounded),
    })
}

fn read_rules(table: &Table, beta: f64) -> Result<Rules> {
    let rule = |key: &str, names: &[&str]| table.read(key, |field| Rules::compile(&field.expression()?, names));
    let failure =
        |field: &Field| if let Value::Truth(false) = field.value { Ok(None) } else { field.number().map(Some) };
    Ok(Rules {
        beta: share(table, "beta", beta)?,
        discount: share(table, "discount", 1.0)?,
        failure: table.read("failure", failure)?.unwrap_or(Some(-1.0)),
        temperature: table.read("temperature", Field::not_negative)?.unwrap_or(0.0),
        mirror: false,
        selection: rule("selection", Rules::SELECTION)?,
        evaluation: rule("evaluation", Rules::EVALUATION)?,
        update: rule("update", Rules::UPDATE)?,
    })
}

fn read_boxes(table: &Table, context: &Context) -> Result<Boxes> {
    let edges = |field: &Field| {
        let rising = Some(field.each(Field::number)?)
            .filter(|edges| edges.is_sorted_by(|low, high| low < high) && edges.len() <= limits::ENTRIES);
        rising.ok_or_else(|| {
            field.error(format!("must list its edges in rising order, each once, and at most {}", limits::ENTRIES))
        })
    };
    let given = table.by_name("boxes", "output", &context.model().outputs, edges)?.into_iter().enumerate();
    Ok(Boxes { edges: given.filter_map(|(output, edges)| Some((output, edges?))).collect() })
}

/// A command for every input in each action. By default, every combination of the inputs' limits.
fn read_actions(table: &Table, nominal: &Scenario) -> Result<Vec<Vec<f64>>> {
    let inputs = nominal.model.inputs.len();
    let actions = match table.get("actions") {
        Some(field) => field.each(|action| {
            Ok(action.shaped((1, inputs), "a command for each input in every action", Field::number)?.concat())
        })?,
        None if inputs <= 5 && nominal.rig.limits.iter().all(|limit| limit.span().is_some()) => {
            let corner = |bits: usize| {
                nominal
                    .rig
                    .limits
                    .iter()
                    .zip(0..)
                    .map(|(limit, bit)| if bits >> bit & 1 == 0 { limit.range().0 } else { limit.range().1 })
                    .collect()
            };
            (0..1 << inputs).map(corner).collect()
        }
        None => {
            return Err(table
                .place
                .error("there are no actions: list them, as in `actions = [-10, 10]`, or give every input `limits`"));
        }
    };
    if !(2..=limits::ACTIONS).contains(&actions.len()) {
        return Err(table
            .place
            .error(format!("there must be from 2 to {} actions to choose between", limits::ACTIONS)));
    }
    Ok(actions)
}

impl Recipe for Emotion {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let (nominal, (model, _)) = (workshop.nominal(), workshop.plant());
        let mut evolution = self.evolution.clone();
        if evolution.boxes.edges.is_empty() {
            evolution.boxes = default_boxes(workshop, &evolution.actions)?;
        }
        let (entries, copies) = (
            evolution.boxes.count().saturating_mul(evolution.actions.len()),
            evolution.genetics.population + evolution.validation,
        );
        if entries > limits::TABLE_ENTRIES || entries * copies > 100 * limits::TABLE_ENTRIES {
            return Err(Error::over_limit(format!(
                "the table has {entries} entries; the limit is {}, and a hundred times that for a population with its \
                 validation: use fewer edges or actions",
                limits::TABLE_ENTRIES
            )));
        }
        let can_mirror = is_symmetric(&evolution, nominal);
        evolution.mirror = match self.mirror {
            Some(true) if !can_mirror => {
                return Err(Error::input(
                    "`mirror` needs edges that are symmetric about zero, and actions whose reverse order mirrors them",
                ));
            }
            Some(asked) => asked,
            None => can_mirror && nominal.is_symmetric()?,
        };
        evolution.rules.iter_mut().for_each(|rules| rules.mirror = evolution.mirror);

        let scenario = if self.widen { widened(nominal, &evolution.boxes) } else { nominal.clone() };
        let evolved = evolution.train(&scenario, workshop.stream.named("emotion"), workshop.meter)?;
        let mut design = Design::of(workshop.controller(evolved.table.law(
            &evolution.boxes,
            &evolution.actions,
            model.outputs.len(),
        )));
        let edges = evolution.boxes.edges.iter().map(|(output, edges)| (&model.outputs[*output], edges));
        design.note("boxes", edges.collect::<indexmap::IndexMap<_, _>>());
        design.note("actions", &evolution.actions);
        design.note("mirror", evolution.mirror);
        design.note("solved", evolved.solved);
        design.note("validated", evolved.solved && evolution.validation > 0);
        for (key, count) in [
            ("steps", evolved.steps),
            ("simulated", evolved.simulated),
            ("episodes", evolved.episodes),
            ("generations", evolved.generations),
        ] {
            design.note(key, count);
        }
        design.note("table", evolved.table.values.chunks(evolved.table.actions).collect::<Vec<_>>());
        design.warnings.extend((!evolved.solved).then(|| {
            format!(
                "its budget of {} steps ran out, so this is the best table found, and it is unvalidated",
                evolution.budget
            )
        }));
        design.curves = evolved.curves;
        Ok(design)
    }
}

/// Whether reversing the order of the boxes and the actions mirrors them.
fn is_symmetric(evolution: &Evolution, nominal: &Scenario) -> bool {
    let mirrored = |values: Vec<f64>| {
        values.iter().zip(values.iter().rev()).all(|(a, b)| (a + b).abs() <= 1e-9 * (a - b).abs().max(1e-9))
    };
    let of_input = |(input, rest): (usize, &f64)| evolution.actions.iter().map(|action| action[input] - rest).collect();
    nominal
        .operating
        .input
        .iter()
        .enumerate()
        .map(of_input)
        .chain(evolution.boxes.edges.iter().map(|(_, edges)| edges.clone()))
        .all(mirrored)
}

/// The scenario with starts that reach each state's first edge, so that a table learns more than the middle boxes.
fn widened(nominal: &Scenario, boxes: &Boxes) -> Scenario {
    let (mut scenario, model) = (nominal.clone(), &nominal.model);
    for (output, edges) in &boxes.edges {
        let Some(state) = model.states.iter().position(|state| *state == model.outputs[*output]) else { continue };
        let (rest, (low, high)) = (nominal.operating.state[state], nominal.task.starts.draws[state].bounds());
        let (below, above) = (edges.iter().rfind(|&&edge| edge < 0.0), edges.iter().find(|&&edge| edge > 0.0));
        scenario.task.starts.draws[state] = Draw::between(
            below.map_or(low, |edge| low.min(rest + edge)),
            above.map_or(high, |edge| high.max(rest + edge)),
        );
    }
    scenario
}

/// Edges at zero, and where each output alone would draw half the largest action from an LQR. That LQR weighs each
/// state by the room that `fail` gives it.
fn default_boxes(workshop: &Workshop, actions: &[Vec<f64>]) -> Result<Boxes> {
    let (nominal, (model, operating)) = (workshop.nominal(), workshop.plant());
    let (plant, sizes) =
        (Linearised::new(model, operating)?.sampled(nominal.rig.period, 0.0).system, Sizes::of(workshop)?);
    let rooms = (0..model.states.len()).map(|state| nominal.room(state)).collect::<Result<Vec<_>>>()?;
    let largest =
        |(input, rest): (usize, &f64)| actions.iter().map(|action| (action[input] - rest).abs()).fold(1e-30, f64::max);
    let largest: Vec<f64> = operating.input.iter().enumerate().map(largest).collect();
    let q: Vec<f64> = rooms
        .iter()
        .zip(sizes.weights().0)
        .map(|(room, plain)| room.map_or(1e-4 * plain, |room| room.powi(-2)))
        .collect();
    let r: Vec<f64> = largest.iter().map(|size| size.powi(-2)).collect();
    let gain = dlqr(&plant.a, &plant.b, &Matrix::from_diagonal(&q.into()), &Matrix::from_diagonal(&r.into()));
    let gain = gain.map_err(|error| error.during("no `boxes` are given, and none can be chosen"))?.gain;
    let edges = |(output, name): (usize, &String)| {
        let by_gain = |state: usize| {
            largest
                .iter()
                .zip(gain.column(state).iter())
                .map(|(size, k)| 0.5 * size / k.abs())
                .fold(rooms[state].map_or(1e30, |room| room / 3.0), f64::min)
        };
        let edge = model.states.iter().position(|state| state == name).map_or(0.5 * sizes.outputs[output], by_gain);
        // Training amplifies any change of an edge, and the solver's last digits differ between CPUs.
        let edge = significant(edge, 3).parse().unwrap_or(edge);
        (output, vec![-edge, 0.0, edge])
    };
    Ok(Boxes { edges: model.outputs.iter().enumerate().map(edges).collect() })
}
