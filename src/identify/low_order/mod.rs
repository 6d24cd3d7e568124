//! Fits each low-order form to a log with one input and one output, and chooses among them.

mod estimates;
mod file;
mod model;
mod search;
mod selection;

use rayon::prelude::*;

use self::model::Model;
use self::selection::Ranking;
use super::Form;
use super::dynamics::Poles;
use super::feedback::is_simultaneous;
use super::identified::Fit;
use super::record::{Check, Record};
use super::settings::Settings;
use super::solve::{misfit, regress};
use crate::base::number::brief;

const AUTOMATIC_FORMS: [Form; 6] = [
    Form::SecondOrderWithZero,
    Form::SecondOrder,
    Form::FirstOrder,
    Form::Integrator,
    Form::IntegratorWithLag,
    Form::IntegratorWithZero,
];
/// The damping above which two poles are given as lags, whose intervals are nearly independent.
const SEPARATE_DAMPING: f64 = 1.2;
/// The most that a gain which the log does not determine may exceed the response that the log shows.
const MAX_EXTRAPOLATION: f64 = 1.15;

/// Fits `form`, or the best form. `names` are those of the input and the output in the model file.
pub fn fit(record: &Record, settings: &Settings, form: Option<Form>, names: [&str; 2]) -> Fit {
    let (sample, stride) = record.sample();
    // Thinning would mix the controller's answer to a disturbance into the input before it.
    let compared = &sample.thinned(if settings.has_feedback { 1 } else { stride });
    let find_models = |form: &Form| {
        let Some((poles, has_zero)) = form.structure() else { return Vec::new() };
        let template = Model {
            poles: if poles == Poles::TwoLags { Poles::SecondOrder } else { poles },
            has_zero,
            has_drift: poles.integrates(),
            starts_at_rest: true,
            interpolation: settings.interpolations[0],
            parameters: Vec::new(),
            fixed_lag: None,
            base: record.inputs[0][0],
            noise_model: settings.has_feedback.then(|| vec![0.9]),
            weights: Vec::new(),
            cost: f64::INFINITY,
            is_converged: false,
        };
        search::find_models(&template, &sample, compared, &settings.interpolations)
    };
    let models = match form {
        Some(form) => find_models(&form),
        None => AUTOMATIC_FORMS.par_iter().flat_map(find_models).collect(),
    };
    let ranking = Ranking::new(models, compared);

    let mut chosen = express_as_lags(ranking.best_model().clone(), form);
    let warning = form.is_none().then(|| limit_extrapolation(&mut chosen, compared)).flatten();
    let training = if let Check::Rest(row) = settings.check { &record.first(row) } else { record };
    let (mut whole, unseen) = rayon::join(
        || estimates::describe(&chosen.fit(record, record.tolerance()).with_delay(), record, names),
        || validate(&chosen.fit(training, 10.0 * training.tolerance()), record, settings.check),
    );
    whole.warnings.extend(warning);
    let [early, late] = [record.period(), record.find_horizon()].map(|time| chosen.compute_step_response(time).abs());
    let is_static =
        early > 0.6 * late && chosen.split(&chosen.parameters).1 < record.period() && is_simultaneous(record);
    let rejection = is_static.then(|| {
        "the log cannot decide between a plant that is faster than its rows and the controller of a closed loop: the \
         output moves with the input in the same row. Log faster, with the loop open or with changes of its set point"
            .into()
    });
    let rejection = rejection.or_else(|| ranking.describe_disagreement()).or(whole.rejection.take());
    Fit { unseen_residuals: vec![unseen], candidates: ranking.list_candidates(), rejection, ..whole }
}

/// Two real poles as lags in series or in parallel, where they lie well apart or the `form` is that.
fn express_as_lags(model: Model, form: Option<Form>) -> Model {
    if model.poles != Poles::SecondOrder {
        return model;
    }
    let shape = model.split(&model.parameters).0;
    let (mut lags, log_ratio) = (Model { poles: Poles::TwoLags, ..model.clone() }, libm::acosh(shape[1].max(1.01)));
    lags.parameters[..2].copy_from_slice(&[model.parameters[0] + log_ratio, model.parameters[0] - log_ratio]);
    let [slow, fast] = [0, 1].map(|index| libm::exp(lags.parameters[index]));
    let is_parallel = || (fast..slow).contains(&(model.weights[1] / model.weights[0]));
    let is_natural = shape[1] > SEPARATE_DAMPING && (!model.has_zero || is_parallel());
    if form.map_or(is_natural, |form| form == lags.form()) { lags } else { model }
}

/// Shortens a slow lag that outlasts a single step, unless the log determines the gain. Returns the warning.
fn limit_extrapolation(model: &mut Model, record: &Record) -> Option<String> {
    if model.form() != Form::ParallelLags || !record.is_single_step() {
        return None;
    }
    let horizon = record.find_horizon();
    let compute_ratio = |model: &Model| model.weights[0] / model.compute_step_response(horizon);
    let gain = estimates::estimate_parameters(&model.clone().with_delay(), record).0.swap_remove(0);
    if compute_ratio(model) <= MAX_EXTRAPOLATION || gain.interval[1] - gain.interval[0] < 0.1 * gain.value.abs() {
        return None;
    }
    let mut lag = model.split(&model.parameters).0[0].min(4.0 * horizon);
    while compute_ratio(model) > MAX_EXTRAPOLATION && lag > horizon / 4.0 {
        lag /= 1.2;
        *model = Model { fixed_lag: Some(lag), ..model.clone() }.fit(record, 1e-5);
    }
    Some(format!(
        "the log ends before the slow mode settles, so `gain` and `lag` are only what {} s can show, and the true ones may \
         be larger: log for longer",
        brief(horizon)
    ))
}

/// The errors on rows that `model` has not seen. Only states that it cannot know are fitted there: those after a gap,
/// and in another log the first one and the drift.
fn validate(model: &Model, record: &Record, check: Check) -> Vec<f64> {
    let (record, first_row, mut basis, mut known_count) = match check {
        Check::Rest(row) => (record, row, model.build_basis(&model.parameters, record), model.weights.len()),
        Check::Other(other) => {
            let moving = Model { starts_at_rest: false, ..model.clone() };
            (other, 0, moving.build_basis(&model.parameters, other), model.offset_index() + 1)
        }
    };
    if first_row == 0 && model.poles.integrates() {
        // An integrator's drift is its input at rest, and its offset is a state.
        basis.push(basis[model.offset_index()].clone());
        known_count += 1;
    }
    let unknown = basis.split_off(known_count);
    let mut errors = misfit(&basis, &model.weights, &record.outputs[0]);
    if !unknown.is_empty() {
        errors = misfit(&unknown, &regress(&unknown, &[&errors])[0], &errors);
    }
    errors.split_off(first_row)
}
