//! `lqr` and `gain`.

use std::sync::Arc;

use super::dial::{Dial, Setting};
use super::sizes::Sizes;
use super::{Context, Design, Recipe, TUNED_KEYS, Workshop, output_named, read_alignment};
use crate::base::error::Result;
use crate::controller::{Feedback, FeedbackOptions, output_feedback};
use crate::linear::{Matrix, check_weights, least_squares, rows};
use crate::model::Linearised;
use crate::study::read::{Field, Table, Value};
use crate::train::Knob;

const SHARED_KEYS: [&str; 5] = ["align", "integral", "observer", "predict", "process_noise"];

/// The settings that both kinds have.
struct Structure {
    integrated: Vec<usize>,
    observer: Option<bool>,
    predict: Option<bool>,
    alignment: f64,
    process_noise: Vec<Option<f64>>,
}

impl Structure {
    fn read(table: &Table, context: &Context) -> Result<Self> {
        let model = context.model();
        let integrated = |field: &Field| match (&field.value, super::tracked(context.scenarios)) {
            (Value::Truth(false), _) => Ok(Vec::new()),
            (Value::Truth(true), tracked) if !tracked.is_empty() => Ok(tracked),
            (Value::Truth(true), _) if model.outputs.len() <= model.inputs.len() => {
                Ok((0..model.outputs.len()).collect())
            }
            (Value::Truth(true), _) => Err(field
                .error(format!("has no references to go by: name the outputs, as in `[\"{}\"]`", model.outputs[0]))),
            _ => field.each(|field| output_named(field, model)),
        };
        Ok(Self {
            integrated: table.read("integral", integrated)?.unwrap_or_default(),
            observer: table.read("observer", Field::truth)?,
            predict: table.read("predict", Field::truth)?,
            alignment: read_alignment(table, context, false)?,
            process_noise: table.by_name("process_noise", "input", &model.inputs, Field::positive)?,
        })
    }

    fn feedback<'a>(&self, workshop: &Workshop<'a>) -> Result<Feedback<'a>> {
        let (nominal, (model, operating)) = (workshop.nominal(), workshop.plant());
        let sizes = Sizes::of(workshop)?;
        let disturbances =
            self.process_noise.iter().zip(&sizes.inputs).map(|(given, size)| given.unwrap_or(0.04 * size));
        // An observer that believed a sensor to be perfect would differentiate it without bound.
        let noises = nominal
            .sensor_deviations()
            .into_iter()
            .zip(&sizes.outputs)
            .map(|(noise, size)| if noise > 0.0 { noise } else { 1e-3 * size });
        let options = FeedbackOptions {
            period: nominal.rig.period,
            delay: nominal.loop_delay() + model.delay_with(&operating.parameters)?,
            tracked: workshop.tracked.clone(),
            integrated: self.integrated.clone(),
            observer: self.observer,
            predict: self.predict,
            alignment: self.alignment,
            process_noise: disturbances.collect(),
            sensor_noise: noises.collect(),
            state_sizes: sizes.states,
            output_sizes: sizes.outputs,
            frequency: sizes.frequency,
        };
        Feedback::new(model, operating, options)
    }

    /// Weights for the integrals, such that they act about as fast as the slowest mode does without them.
    fn integral_weights(&self, workshop: &Workshop, q: &Matrix, r: &Matrix) -> Result<Vec<f64>> {
        if self.integrated.is_empty() {
            return Ok(Vec::new());
        }
        let (model, operating) = workshop.plant();
        let (period, plant) = (workshop.nominal().rig.period, Linearised::new(model, operating)?);
        let plain =
            Self { integrated: Vec::new(), process_noise: self.process_noise.clone(), ..*self }.feedback(workshop)?;
        let sampled = plant.sampled(period, 0.0).system;
        let gain = plain.optimal_gain(q, r)?;
        let slowest = crate::linear::eigenvalues(&(sampled.a - sampled.b * &gain))
            .iter()
            .map(|pole| pole.norm())
            .fold(1e-3, f64::max);
        let rate = (-libm::log(slowest) / period).min(0.5 / (plant.delay + workshop.nominal().loop_delay() + period));
        let weight = |&output: &usize| {
            // The cheapest state that shows a unit of this output, and what it costs with the command that it draws.
            let state = least_squares(&sampled.c.select_rows(&[output]), &Matrix::identity(1, 1));
            let command = &gain * &state;
            0.25 * rate * rate * ((state.transpose() * q * &state)[0] + (command.transpose() * r * &command)[0])
        };
        Ok(self.integrated.iter().map(weight).collect())
    }
}

/// A weight matrix that is given, or whose diagonal is tuned.
enum Weights {
    Given(Matrix),
    Tuned,
}

struct Lqr {
    structure: Structure,
    q: Weights,
    r: Option<Weights>,
    q_integral: Option<Weights>,
}

pub(super) fn read_lqr(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    table.allow(&[&TUNED_KEYS[..], &SHARED_KEYS, &["q", "r", "q_integral"]].concat())?;
    let (model, structure) = (context.model(), Structure::read(table, context)?);
    let weights = |key: &str, what: &str, names: &[String]| {
        table.read(key, |field| {
            if field.is_text("tune") {
                return Ok(Weights::Tuned);
            }
            let matrix = field.weights(what, names)?;
            check_weights(&key.to_uppercase(), &matrix, key != "q").map_err(|error| error.at(&field.place))?;
            Ok(Weights::Given(matrix))
        })
    };
    if let Some(field) = table.get("q_integral").filter(|_| structure.integrated.is_empty()) {
        return Err(field.error("has no integrals to weigh: add `integral = true`"));
    }
    let integrated: Vec<String> = structure.integrated.iter().map(|&output| model.outputs[output].clone()).collect();
    Ok(Arc::new(Lqr {
        q: weights("q", "state", &model.states)?.unwrap_or(Weights::Tuned),
        r: weights("r", "input", &model.inputs)?,
        q_integral: weights("q_integral", "integrated output", &integrated)?,
        structure,
    }))
}

impl Recipe for Lqr {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let feedback = self.structure.feedback(workshop)?;
        let (plain_q, plain_r) = Sizes::of(workshop)?.weights();
        let diagonal = |entries: &[f64]| Matrix::from_diagonal(&entries.to_vec().into());
        let start = |weights: Option<&Weights>, plain: &[f64]| {
            if let Some(Weights::Given(matrix)) = weights { matrix.clone() } else { diagonal(plain) }
        };
        let q_tuned = matches!(self.q, Weights::Tuned);
        let (q, r) = (
            start(Some(&self.q), &plain_q),
            start(self.r.as_ref(), &if q_tuned { plain_r } else { vec![1.0; plain_r.len()] }),
        );
        let q_integral = start(self.q_integral.as_ref(), &self.structure.integral_weights(workshop, &q, &r)?);

        // Each tuned weight scales its start. Only ratios count, so a tuned Q leaves the first input's weight alone.
        let is_tuned =
            |weights: &Option<Weights>| weights.as_ref().map_or(q_tuned, |weights| matches!(weights, Weights::Tuned));
        let factor = |tuned: bool, down: f64| {
            if tuned { Dial::Tuned(Knob::ratio(1.0, down.sqrt(), 1e5)) } else { Dial::Fixed(1.0) }
        };
        let (n, count) = (q.nrows(), q_integral.nrows());
        let dials: Vec<Dial> = (0..n)
            .map(|_| factor(q_tuned, 1e10))
            .chain((0..count).map(|_| factor(is_tuned(&self.q_integral), 1e3)))
            .chain((0..r.nrows()).map(|input| factor(is_tuned(&self.r) && (input > 0 || !q_tuned), 1e10)))
            .collect();
        let whole = nalgebra::stack![q, 0; 0, q_integral];
        let weights = |factors: &[f64]| {
            let (for_q, for_r) = (diagonal(&factors[..n + count]), diagonal(&factors[n + count..]));
            (&for_q * &whole * &for_q, &for_r * &r * &for_r)
        };
        feedback.optimal_gain(&whole, &r)?;
        let gain = |factors: &[f64]| {
            let (q, r) = weights(factors);
            feedback.optimal_gain(&q, &r).map(|gain| rows(&gain))
        };
        let (mut design, factors) =
            workshop.tune(feedback.law().into(), &dials, |factors| Some(gain(&factors).ok()?.concat()))?;
        let (q, r) = weights(&factors);
        note_gain(&mut design, &gain(&factors)?, n, &feedback);
        design.note("q", compact(&q.view((0, 0), (n, n)).into()));
        design.note("r", compact(&r));
        if count > 0 {
            design.note("q_integral", compact(&q.view((n, n), (count, count)).into()));
        }
        Ok(design)
    }
}

/// A matrix as a study would give it: its diagonal, if that is all there is.
fn compact(matrix: &Matrix) -> serde_json::Value {
    let diagonal = matrix.diagonal();
    if *matrix == Matrix::from_diagonal(&diagonal) {
        serde_json::json!(diagonal.as_slice())
    } else {
        serde_json::json!(rows(matrix))
    }
}

fn note_gain(design: &mut Design, gain: &[Vec<f64>], states: usize, feedback: &Feedback) {
    design.note("gain", gain.iter().map(|row| &row[..states]).collect::<Vec<_>>());
    if feedback.width() > states {
        design.note("integral_gain", gain.iter().map(|row| &row[states..]).collect::<Vec<_>>());
    }
    if let Some(observer) = &feedback.observer {
        design.note("observer_gain", rows(observer));
    }
}

struct Gain {
    structure: Structure,
    /// Row by row.
    k: Vec<Setting>,
    /// Whether K acts on the outputs themselves.
    on_outputs: bool,
}

pub(super) fn read_gain(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    table.allow(&[&TUNED_KEYS[..], &SHARED_KEYS, &["k"]].concat())?;
    let (model, structure) = (context.model(), Structure::read(table, context)?);
    let (inputs, width) = (model.inputs.len(), model.states.len() + structure.integrated.len());
    let Some(field) = table.get("k").filter(|field| !field.is_text("tune")) else {
        return Ok(Arc::new(Gain { structure, k: vec![Setting::Tune; inputs * width], on_outputs: false }));
    };
    let plain = SHARED_KEYS.iter().all(|key| table.get(key).is_none());
    let on_outputs =
        plain && model.outputs.len() != width && field.rows(|_| Ok(()))?.concat().len() == inputs * model.outputs.len();
    let meaning = format!(
        "a row for each input, and a column for each state ({}) and then each integral",
        model.states.join(", ")
    );
    let k =
        field.shaped((inputs, if on_outputs { model.outputs.len() } else { width }), &meaning, Setting::read)?.concat();
    Ok(Arc::new(Gain { structure, k, on_outputs }))
}

impl Recipe for Gain {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let (model, operating) = workshop.plant();
        let by_rows = |values: Vec<f64>| {
            values.chunks(values.len() / model.inputs.len()).map(<[f64]>::to_vec).collect::<Vec<_>>()
        };
        let dials =
            |starts: Vec<Knob>| self.k.iter().zip(starts).map(|(setting, knob)| setting.dial(knob)).collect::<Vec<_>>();
        let unguided = match self.on_outputs.then(|| Sizes::of(workshop).ok()).flatten() {
            Some(sizes) => sizes
                .inputs
                .iter()
                .flat_map(|input| sizes.outputs.iter().map(move |output| Knob::signed(0.0, 0.3 * input / output)))
                .collect(),
            None => vec![Knob::signed(0.0, 1.0); self.k.len()],
        };
        // A given gain on measured states needs no linear model, so it works away from any equilibrium too.
        let direct = model.outputs == model.states
            && self.k.len() == model.inputs.len() * model.states.len()
            && self.structure.observer != Some(true);
        if self.on_outputs || (direct && (operating.imbalance.is_some() || Linearised::new(model, operating).is_err()))
        {
            let (mut design, values) = workshop.settle(output_feedback(operating).into(), &dials(unguided), |_| {})?;
            design.note("gain", by_rows(values));
            return Ok(design);
        }

        let feedback = self.structure.feedback(workshop)?;
        let starts = if self.k.contains(&Setting::Tune) { self.starts(workshop, &feedback)? } else { unguided };
        let (mut design, values) = workshop.settle(feedback.law().into(), &dials(starts), |_| {})?;
        note_gain(&mut design, &by_rows(values), model.states.len(), &feedback);
        Ok(design)
    }
}

impl Gain {
    /// Tuning starts from an LQR with plain weights.
    fn starts(&self, workshop: &Workshop, feedback: &Feedback) -> Result<Vec<Knob>> {
        let diagonal = |entries: Vec<f64>| Matrix::from_diagonal(&entries.into());
        let (q, r) = Sizes::of(workshop)?.weights();
        let (q, r) = (diagonal(q), diagonal(r));
        let integrals = diagonal(self.structure.integral_weights(workshop, &q, &r)?);
        let weights = nalgebra::stack![q, 0; 0, integrals];
        let gain = feedback.optimal_gain(&weights, &r)?;
        // An entry's size is judged beside the others in units of each signal's own weight.
        let units = Matrix::from_fn(gain.nrows(), gain.ncols(), |row, column| {
            (weights[(column, column)] / r[(row, row)]).sqrt()
        });
        let relative = gain.component_div(&units);
        let knob = |row: usize, column: usize| {
            let size = relative.column(column).amax().max(1e-3 * relative.amax()).max(1e-12) * units[(row, column)];
            Knob::signed(gain[(row, column)], 0.3 * size)
        };
        Ok((0..gain.len()).map(|index| knob(index / gain.ncols(), index % gain.ncols())).collect())
    }
}
