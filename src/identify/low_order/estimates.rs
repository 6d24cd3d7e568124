//! A fitted low-order model's parameters, with their intervals.

use super::file;
use super::model::Model;
use crate::base::sample::mean;
use crate::identify::Form;
use crate::identify::correlation::Covariance;
use crate::identify::identified::{Estimate, Fit};
use crate::identify::record::Record;

/// The gain, the shape, the zero, the delay and the drift of a `model` that has a delay, and its weights on `record`.
pub(super) fn estimate_parameters(model: &Model, record: &Record) -> (Vec<Estimate>, Vec<f64>) {
    let problem = model.evaluate(record);
    // The residuals fall as a weight rises.
    let by_weights = problem.basis.iter().map(|column| column.iter().map(|value| -value).collect());
    let derivatives: Vec<Vec<f64>> = problem.compute_derivatives().into_iter().chain(by_weights).collect();
    let covariance = Covariance::estimate(&problem.residuals, &derivatives, 1);
    let ((shape, delay), weights) = (model.split(&model.parameters), problem.weights);
    let (gain_index, gain) = (shape.len() + 1, weights[0]);
    let compute_width = |index: usize| covariance.compute_half_width(&[(index, 1.0)]);
    let build = |name: &str, value: f64, width: f64, scale: f64| Estimate {
        name: name.into(),
        value,
        interval: [value - width, value + width],
        determined: width < scale,
    };

    let mut estimates = vec![build("gain", gain, compute_width(gain_index), 0.75 * gain.abs())];
    for (index, (name, &value)) in model.poles.shape_names().iter().zip(&shape).enumerate() {
        let width = compute_width(index);
        let interval = [-width, width].map(|change| value * libm::exp(change));
        estimates.push(Estimate { interval, ..build(name, value, width, 1.0) });
    }
    if model.has_zero {
        let lead = weights[1] / gain;
        let by_weights = |scale: f64| vec![(gain_index, -lead / gain * scale), (gain_index + 1, scale / gain)];
        estimates.push(if model.form() == Form::ParallelLags {
            let scale = (shape[0] - shape[1]).recip();
            let share = (shape[0] - lead) * scale;
            let by_slow_lag = model.fixed_lag.is_none().then_some((0, (1.0 - share) * shape[0] * scale));
            let gradient = [by_weights(-scale), Vec::from_iter(by_slow_lag), vec![(1, share * shape[1] * scale)]];
            build("share", share, covariance.compute_half_width(&gradient.concat()), 0.75 * share.abs())
        } else {
            build("lead", lead, covariance.compute_half_width(&by_weights(1.0)), 0.75 * lead.abs())
        });
    }
    let scale = delay + shape.first().unwrap_or(&0.0) + 2.0 * record.period();
    let delay = estimates.push_mut(build("delay", delay, compute_width(shape.len()), scale));
    delay.interval[0] = delay.interval[0].max(0.0);
    if model.has_drift && !model.poles.integrates() {
        let index = model.offset_index() + 1;
        estimates.push(build("drift", weights[index], compute_width(gain_index + index), f64::INFINITY));
    }
    (estimates, weights)
}

/// `names` are those of the input and the output in the model file.
pub(super) fn describe(model: &Model, record: &Record, names: [&str; 2]) -> Fit {
    let ((estimates, weights), form) = (estimate_parameters(model, record), model.form());
    let (gain, offset) = (weights[0], weights[model.offset_index()]);
    let drift = if model.has_drift { weights[model.offset_index() + 1] } else { 0.0 };
    // An integrator rests at the one input that stops its drift. Any other plant is put at the log's mean input.
    let (rest_input, rest_output) = match (form.integrates(), mean(&record.inputs[0])) {
        (true, _) => (model.base - if gain == 0.0 { 0.0 } else { drift / gain }, mean(&record.outputs[0])),
        (false, middle) => (middle, offset + gain * (middle - model.base) + drift * mean(&record.times)),
    };
    let has_drift = model.has_drift && !form.integrates();
    // With a lag far longer than the log, the gain is undetermined and the direction is still clear.
    let lacks_sign = estimates[0].interval[0] * estimates[0].interval[1] < 0.0
        && estimates[1..=model.poles.shape_names().len()].iter().all(|shape| shape.determined || form.integrates());
    Fit {
        description: format!(
            "{}, with dead time{}, from {}",
            form.description(),
            if has_drift { " and drift" } else { "" },
            if model.starts_at_rest { "rest" } else { "a fitted start" }
        ),
        form: Some(form),
        model: file::build_table(form, names, &estimates, [rest_input, rest_output]),
        rest: [vec![rest_input], vec![rest_output]],
        estimates,
        residuals: vec![model.compute_errors(record)],
        segment: record.rows(),
        drift: if has_drift { drift } else { 0.0 },
        interpolation: model.interpolation,
        is_converged: model.is_converged,
        rejection: lacks_sign.then(|| {
            "the log cannot decide the sign of the gain, whose interval includes zero: log larger changes of the input".into()
        }),
        ..Fit::default()
    }
}
