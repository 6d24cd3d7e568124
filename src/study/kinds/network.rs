//! `network`: a neural network taught by another controller.

use std::sync::Arc;

use upright_graph::Unary;
use upright_graph::batch::GRANULE;

use super::{Context, Design, Recipe, Workshop, is_paper};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::source::Text;
use crate::linear::rows;
use crate::simulate::{Scenario, Starts};
use crate::study::read::{Field, Table};
use crate::train::{Imitation, Loss, Refinement, Training, imitate};

const KEYS: [&str; 16] = [
    "kind",
    "variant",
    "teacher",
    "hidden",
    "activation",
    "batch_norm",
    "loss",
    "jitter",
    "runs",
    "start",
    "duration",
    "steps",
    "batch",
    "rate",
    "refine",
    "updates",
];
const ACTIVATIONS: [(&str, Unary); 3] = [("elu", Unary::Elu), ("relu", Unary::Relu), ("tanh", Unary::Tanh)];
const UPDATES: usize = 2_000;
const PAPER_LOSS: Loss = Loss::Relative { floor: 0.0 };
const FLOORED_LOSS: Loss = Loss::Relative { floor: 0.1 };

struct Pupil {
    teacher: Text,
    imitation: Imitation,
    /// The teacher's own starts and duration, where it is not to run the study's scenarios.
    lessons: Option<Scenario>,
    /// Of refinement, if there is to be any.
    updates: Option<usize>,
}

pub(super) fn read(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    table.allow(&KEYS)?;
    let paper = is_paper(table)?;
    let hidden = |field: &Field| match field.each(|width| width.whole(1, limits::WEIGHTS))? {
        widths if widths.len() <= limits::LAYERS => Ok(widths),
        _ => Err(field.error(format!("has more layers than the limit of {}", limits::LAYERS))),
    };
    let batch = |field: &Field| {
        let whole_granules = Some(field.whole(GRANULE, 1 << 16)?).filter(|batch| batch.is_multiple_of(GRANULE));
        whole_granules.ok_or_else(|| field.error(format!("must be a multiple of {GRANULE}")))
    };
    let losses = [("squared", Loss::Squared), ("relative", PAPER_LOSS), ("floored", FLOORED_LOSS)];
    let training = Training {
        hidden: table.read("hidden", hidden)?.unwrap_or(vec![9; 3]),
        activation: table.read("activation", |field| field.choice(&ACTIVATIONS))?.unwrap_or(Unary::Elu),
        batch_norm: table.read("batch_norm", Field::truth)?.unwrap_or(paper),
        centred: !paper,
        loss: table.read("loss", |field| field.choice(&losses))?.unwrap_or(if paper {
            PAPER_LOSS
        } else {
            FLOORED_LOSS
        }),
        steps: table.read("steps", |field| field.whole(1, 100_000_000))?.unwrap_or(6_000),
        batch: table.read("batch", batch)?.unwrap_or(256),
        rate: table.read("rate", Field::positive)?.unwrap_or(1e-2),
    };
    let imitation = Imitation {
        training,
        runs: table.read("runs", |field| field.whole(1, 10_000))?.unwrap_or(200),
        jitter: table.read("jitter", Field::not_negative)?.unwrap_or(if paper { 0.0 } else { 0.2 }),
        conditioned: !paper,
    };
    let updates = match (table.read("refine", Field::truth)?.unwrap_or(false), table.get("updates")) {
        (false, None) => None,
        (false, Some(field)) => return Err(field.error("counts the steps of refinement: add `refine = true`")),
        (true, _) if paper => {
            return Err(table.place.error("`refine` builds on the default network: remove `variant`"));
        }
        (true, given) => Some(given.map_or(Ok(UPDATES), |field| field.whole(1, 1_000_000))?),
    };
    Ok(Arc::new(Pupil {
        updates,
        teacher: table.require("teacher", "\"lqr\"")?.text()?,
        imitation,
        lessons: read_lessons(table, context)?,
    }))
}

fn read_lessons(table: &Table, context: &Context) -> Result<Option<Scenario>> {
    let mut scenario = context.scenarios[0].clone();
    if table.get("start").is_some() {
        let given = table.by_name("start", "state", &scenario.model.states, |field| field.draw(Field::number))?;
        scenario.task.starts = Starts::around(&scenario.operating, given);
    }
    if let Some(duration) = table.read("duration", Field::positive)? {
        scenario.task.steps =
            ((duration / scenario.rig.period).round() as usize).clamp(1, scenario.task.steps.max(1_000_000));
        // `success` describes the end of the study's own duration.
        scenario.task.success = None;
    }
    Ok((table.get("start").or(table.get("duration"))).map(|_| scenario))
}

impl Recipe for Pupil {
    fn needs(&self) -> Vec<Text> {
        vec![self.teacher.clone()]
    }

    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let (teacher, tracked) = (workshop.needed()[0].1, &workshop.tracked);
        let scenarios = self.lessons.as_ref().map_or(workshop.seen.clone(), |lessons| vec![lessons]);
        let taught =
            imitate(&self.imitation, teacher, &scenarios, tracked, workshop.stream.named("imitation"), workshop.meter)?;
        let refine = |updates| {
            let (scenarios, stream) = (&workshop.seen, workshop.stream.named("refinement"));
            Refinement { updates, teacher, scenarios, tracked, stream, meter: workshop.meter }.refine(&taught)
        };
        let refined = self.updates.map(refine).transpose()?;
        let network = refined.as_ref().and_then(|refined| refined.network.as_ref()).unwrap_or(&taught.network);
        let mut design = Design::of(workshop.controller(network.law(teacher, tracked)));
        design.curves.push(taught.curve);

        let (wanted, slope) = (teacher.lesson(tracked).slope(), design.controller.lesson(tracked).slope());
        let widths = taught.network.layers.iter().map(|layer| layer.bias.len());
        design.note("teacher", &self.teacher.value);
        design.note("layers", [wanted.ncols()].into_iter().chain(widths).collect::<Vec<_>>());
        design.note("output_at_operating_point", design.controller.offset());
        design.note("gain", rows(&-&slope));
        design.note("teacher_gain", rows(&-&wanted));
        design.note("slope_error", (slope - &wanted).norm() / wanted.norm());
        design.note("slope_error_as_trained", taught.trained_slope_error);
        if let Some(refined) = refined {
            design.note("refined", refined.network.is_some());
            design.note("refinement_steps", refined.steps);
            design.note("horizon", workshop.nominal().time_at(refined.horizon as f64));
            design.note(
                "validation_success",
                serde_json::json!({ "taught": refined.validation[0], "kept": refined.validation[1] }),
            );
            design.note("near_cost", refined.near_cost);
            design.curves.push(refined.curve);
            design.warnings.extend(
                refined
                    .network
                    .is_none()
                    .then(|| "refinement did not help on its validation cases, so this is the imitation".into()),
            );
        }
        Ok(design)
    }
}
