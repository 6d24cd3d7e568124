//! Ranks fitted models by Schwarz's criterion and by how plausible their explanation of the log is.

use super::model::Model;
use crate::base::number::brief;
use crate::base::sample::deviation;
use crate::identify::Candidate;
use crate::identify::correlation::Correlation;
use crate::identify::record::{Interpolation, Record};
use crate::identify::solve::{dot, misfit, rms};

/// The most that a prior adds to the criterion, so that clear evidence overrules it.
const MAX_PENALTY: f64 = 16.0;
/// The drift, as a fraction of a step's response in the same direction, that costs one unit. A slow mode is likelier.
const DRIFT_SCALE: f64 = 0.09;
/// Likewise for the free response that outlasts a single step, as a fraction of the output's spread.
const FREE_RESPONSE_SCALE: f64 = 0.1;
/// What it costs to assume an interpolated input, a zero, or drift or a zero where several steps would show them clearly.
const ASSUMPTION_PENALTY: f64 = 4.0;
/// Models within this of the best criterion fit about equally.
const TIE: f64 = 4.0;
/// The ratio of two step responses beyond which they disagree.
const SIZE_RATIO: f64 = 2.0;

/// Models with their criteria, in the order in which they were found.
pub(super) struct Ranking<'a> {
    record: &'a Record,
    entries: Vec<(f64, Model)>,
}

impl<'a> Ranking<'a> {
    /// Ranks `models`, of which there is at least one, on `record`. Implausible ones count only if there is no other.
    pub fn new(mut models: Vec<Model>, record: &'a Record) -> Self {
        let horizon = record.find_horizon();
        if models.iter().any(|model| is_plausible(model, record, horizon)) {
            models.retain(|model| is_plausible(model, record, horizon));
        }
        // Correlated residuals count as fewer samples, or every added parameter would seem significant.
        let closest = models.iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("each form gives a model");
        let samples = Correlation::estimate(&closest.evaluate(record).residuals).samples.max(20.0);
        let floor = 1e-14 * dot(&record.outputs[0], &record.outputs[0]);
        let rank = |model: Model| {
            let fit = samples * (model.cost + floor).ln() + count_parameters(&model) as f64 * samples.ln();
            (fit + compute_penalty(&model, record, horizon), model)
        };
        Self { record, entries: models.into_iter().map(rank).collect() }
    }

    fn find_best(&self) -> &(f64, Model) {
        self.entries.iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("each form gives a model")
    }

    pub fn best_model(&self) -> &Model {
        &self.find_best().1
    }

    fn to_candidate(&self, (criterion, model): &(f64, Model)) -> Candidate {
        Candidate {
            form: model.form(),
            order: None,
            starts_at_rest: model.starts_at_rest,
            has_drift: model.has_drift && !model.poles.integrates(),
            rmse: match model.noise_model {
                Some(_) => rms(&model.compute_errors(self.record)),
                None => (model.cost / self.record.rows() as f64).sqrt(),
            },
            criterion: criterion - self.find_best().0,
        }
    }

    /// The best variant of each form, and the best of those that differ from it in drift.
    pub fn list_candidates(&self) -> Vec<Candidate> {
        let is_best_variant = |(criterion, model): &&(f64, Model)| {
            let is_alike = |other: &Model| (other.form(), other.has_drift) == (model.form(), model.has_drift);
            !self.entries.iter().any(|(lower, other)| lower < criterion && is_alike(other))
        };
        self.entries.iter().filter(is_best_variant).map(|entry| self.to_candidate(entry)).collect()
    }

    /// Why the log cannot decide, if a model that fits about as well as the best has another sign or size.
    pub fn describe_disagreement(&self) -> Option<String> {
        let (best, horizon) = (self.find_best(), self.record.find_horizon());
        let respond =
            |model: &Model| model.compute_step_response(horizon - model.split(&model.parameters).1.min(horizon / 2.0));
        let rival = self.entries.iter().find(|(criterion, model)| {
            *criterion < best.0 + TIE && !(1.0 / SIZE_RATIO..SIZE_RATIO).contains(&(respond(model) / respond(&best.1)))
        })?;
        let [first, second] = [best, rival]
            .map(|entry| format!("{} (`{}`)", brief(respond(&entry.1)), self.to_candidate(entry).describe()));
        Some(format!(
            "the log cannot decide between models that fit about equally: {} s after a unit step, the output has moved by \
             {first} or by {second}. Log a longer rest before the first step, and a step back",
            brief(horizon)
        ))
    }
}

/// A fitted start counts double, since most logs do begin at rest and it can hide a wrong offset.
fn count_parameters(model: &Model) -> usize {
    let start = if model.starts_at_rest { 0 } else { 2 * model.poles.free_states().len() };
    model.poles.shape_names().len() + 1 + model.start_index() + start
}

/// Whether the log can show a model's zero and the sign of its gain. Otherwise the zero only stands in for drift, or for
/// the input's motion between rows.
fn is_plausible(model: &Model, record: &Record, horizon: f64) -> bool {
    let is_finite = model.cost.is_finite();
    if !model.has_zero || !is_finite {
        return is_finite;
    }
    let (lead, shape) = (model.weights[1] / model.weights[0], model.split(&model.parameters).0);
    // With a zero, an integrator and a very slow lag are each other's limit. One step suggests the lag.
    let is_limit = match record.is_single_step() {
        true => model.poles.integrates() && lead > 0.0,
        false => !model.poles.integrates() && 2.0 * shape[0] * shape[1] > 10.0 * record.duration(),
    };
    !is_limit && lead.abs() > 0.75 * record.period() && model.compute_step_response(horizon) / model.weights[0] > 0.0
}

/// The priors, which decide where a single step cannot tell the plant from drift or from its initial state.
fn compute_penalty(model: &Model, record: &Record, horizon: f64) -> f64 {
    let (is_single_step, has_drift) = (record.is_single_step(), model.has_drift && !model.poles.integrates());
    let is_interpolated = model.interpolation == Interpolation::Linear;
    let assumptions = [is_interpolated, model.has_zero, !is_single_step && (has_drift || model.has_zero)];
    let mut penalty = ASSUMPTION_PENALTY * assumptions.iter().filter(|&&is_made| is_made).count() as f64;
    if !is_single_step {
        return penalty;
    }
    let (input, output) = (&record.inputs[0], &record.outputs[0]);
    if has_drift {
        let response = model.compute_step_response(horizon) * (input[input.len() - 1] - input[0]);
        let fraction = model.weights[model.offset_index() + 1] * horizon / response;
        penalty += (fraction.max(0.0) / DRIFT_SCALE).powi(2).min(MAX_PENALTY);
    }
    if !model.starts_at_rest {
        let (basis, first) = (model.build_basis(&model.parameters, record), model.start_index());
        let count = model.poles.free_states().len();
        let free = misfit(&basis[first..first + count], &model.weights[first..], &vec![0.0; output.len()]);
        penalty += (deviation(&free) / deviation(output) / FREE_RESPONSE_SCALE).powi(2).min(MAX_PENALTY);
    }
    penalty
}
