//! Fits a linear model of any order to any number of inputs and outputs: a subspace estimate, refined by simulation
//! error, with the order that has the least of Schwarz's criterion.

mod file;
mod modal;
mod search;
mod subspace;

use self::modal::ModalModel;
use self::search::{Scored, prefer_rest, search_orders};
use super::correlation::Covariance;
use super::identified::{Estimate, Fit};
use super::record::{Check, Record};
use super::settings::Settings;
use super::solve::rms;
use super::{Candidate, Form};
use crate::base::error::{Error, Result};
use crate::base::sample::{deviation, mean};
use crate::linear::{Matrix, least_squares};

/// Fits a model with `order` states, or the best order. `names` are those of the inputs and the outputs.
pub fn fit(record: &Record, settings: &Settings, order: Option<usize>, names: &[Vec<String>; 2]) -> Result<Fit> {
    let signal_count = record.inputs.len() + record.outputs.len();
    if let Some(order) = order.filter(|order| 4 * order * signal_count > record.rows() * record.outputs.len()) {
        return Err(build_row_count_error(record, Some(order)));
    }
    let free = fit_bounded(record, settings, order, names, f64::INFINITY)?;
    let horizon = record.find_horizon();
    if horizon < record.duration() / 10.0 || free.estimates.iter().all(|one| one.determined) {
        return Ok(free);
    }
    // On a few steps, modes that outlast them can absorb drift and nonlinearity, with arbitrary gains.
    let bounded = fit_bounded(record, settings, order, names, horizon)?;
    let compute_error =
        |residuals: &[Vec<f64>]| mean(&residuals.iter().map(|errors| rms(errors).ln()).collect::<Vec<_>>());
    // A plant that does integrate is predicted about as well as it is fitted.
    let limit = compute_error(&bounded.unseen_residuals).min(compute_error(&free.residuals) + libm::log(3.0));
    Ok(if compute_error(&free.unseen_residuals) < limit { free } else { bounded })
}

fn build_row_count_error(record: &Record, order: Option<usize>) -> Error {
    let order = order.map(|order| format!(" of order {order}")).unwrap_or_default();
    Error::input(format!(
        "{} rows are too few for a state-space model{order} of these signals: log a longer run",
        record.rows()
    ))
}

/// As [`fit`], with time constants up to about `max_lag` seconds.
fn fit_bounded(
    record: &Record,
    settings: &Settings,
    order: Option<usize>,
    names: &[Vec<String>; 2],
    max_lag: f64,
) -> Result<Fit> {
    let (sample, stride) = record.sample();
    let compared = &sample.thinned(if settings.has_feedback { 1 } else { stride }).with_even_times(0.25);
    let template = ModalModel {
        sections: Vec::new(),
        offsets: vec![0.0; record.outputs.len()],
        delay: 0.0,
        starts_at_rest: record.starts_at_rest(),
        interpolation: settings.interpolations[0],
        bases: record.inputs.iter().map(|input| input[0]).collect(),
        max_lag,
        noise_model: settings.has_feedback.then(|| vec![0.9]),
        is_converged: false,
    };
    // The few steps of a bounded fit cannot show an interpolation.
    let count = if max_lag.is_finite() && !record.has_changing_input() { 1 } else { settings.interpolations.len() };
    let found = search_orders(&template, compared, &settings.interpolations[..count], order);
    let best = match order {
        Some(order) => found.iter().find(|scored| scored.model.order() == order),
        None => found.iter().reduce(|best, next| if next.is_better_than(best) { next } else { best }),
    };
    let best = best.ok_or_else(|| build_row_count_error(record, order))?;
    let to_candidate = |scored: &Scored| Candidate {
        form: Form::StateSpace,
        order: Some(scored.model.order()),
        starts_at_rest: scored.model.starts_at_rest,
        has_drift: false,
        rmse: scored.rmse,
        criterion: scored.compute_criterion(best.samples) - best.compute_criterion(best.samples),
    };

    let chosen = prefer_rest(best, compared);
    let refit = |record: &Record, tolerance: f64| {
        let mut model = chosen.clone();
        model.solve_weights(record, record.inputs.len());
        model.fit(record, tolerance)
    };
    let ((model, estimates), unseen_residuals) = rayon::join(
        || {
            let model = refit(record, record.tolerance());
            let estimates = estimate_parameters(&model, if record.rows() > 20_000 { compared } else { record }, names);
            (model, estimates)
        },
        || match settings.check {
            Check::Rest(row) => {
                let training = record.first(row);
                let mut model = refit(&training, 10.0 * training.tolerance());
                model.solve_weights(
                    record,
                    record.inputs.len() + training.breaks.len() + usize::from(!model.starts_at_rest),
                );
                model.compute_errors(record).into_iter().map(|mut errors| errors.split_off(row)).collect()
            }
            Check::Other(other) => {
                let mut model = ModalModel { starts_at_rest: false, ..refit(record, record.tolerance()) };
                model.solve_weights(other, other.inputs.len());
                model.compute_errors(other)
            }
        },
    );
    let rest = choose_operating_point(&model, record);
    let is_far =
        |(rest, output): (&f64, &Vec<f64>)| rest.is_nan() || (rest - mean(output)).abs() > 100.0 * deviation(output);
    let rejection = rest[1].iter().zip(&record.outputs).any(is_far).then(|| {
        "the log cannot decide the plant's steady state: the model comes to rest only far outside it. Log until the outputs \
         settle, or give `--model` equations"
            .into()
    });
    let start = if model.starts_at_rest { "rest" } else { "a fitted start" };
    Ok(Fit {
        description: format!("state space of order {}, with dead time, from {start}", model.order()),
        form: Some(Form::StateSpace),
        model: file::build_table(&model, names, &rest),
        rest,
        estimates,
        residuals: model.compute_errors(record),
        unseen_residuals,
        segment: record.rows(),
        interpolation: model.interpolation,
        is_converged: model.is_converged,
        rejection,
        candidates: found.iter().map(to_candidate).collect(),
        ..Fit::default()
    })
}

/// The inputs and the outputs of an equilibrium near the log's means. The inputs move from theirs only where the outputs
/// would otherwise be far off, as those of a plant that integrates are.
fn choose_operating_point(model: &ModalModel, record: &Record) -> [Vec<f64>; 2] {
    let (input_count, output_count) = (record.inputs.len(), record.outputs.len());
    let gains = Matrix::from_row_slice(output_count, input_count, &compute_gains(model));
    let compute_outputs = |inputs: &[f64]| -> Vec<f64> {
        let changes = Matrix::from_fn(input_count, 1, |input, _| inputs[input] - model.bases[input]);
        (&gains * changes).iter().zip(&model.offsets).map(|(change, offset)| offset + change).collect()
    };
    let mut inputs: Vec<f64> = record.inputs.iter().map(|input| mean(input)).collect();
    let outputs = compute_outputs(&inputs);
    let weigh = |output: usize| 0.1 / deviation(&record.outputs[output]);
    let weighted = Matrix::from_fn(output_count + input_count, input_count, |row, input| match row < output_count {
        true => gains[(row, input)] * weigh(row),
        false => f64::from(row - output_count == input) / deviation(&record.inputs[input]),
    });
    let errors = Matrix::from_fn(weighted.nrows(), 1, |row, _| {
        record.outputs.get(row).map_or(0.0, |output| (mean(output) - outputs[row]) * weigh(row))
    });
    inputs.iter_mut().zip(&least_squares(&weighted, &errors)).for_each(|(input, change)| *input += change);
    let outputs = compute_outputs(&inputs);
    [inputs, outputs]
}

/// The steady-state gains, for each output by each input.
fn compute_gains(model: &ModalModel) -> Vec<f64> {
    let (input_count, mut gains) = (model.bases.len(), vec![0.0; model.bases.len() * model.offsets.len()]);
    for section in &model.sections {
        let (order, mixing) = (section.order(), section.build_mixing());
        for (index, gain) in gains.iter_mut().enumerate() {
            let row = &section.output_weights[index / input_count * order..];
            *gain +=
                mixing.iter().zip(row).map(|(weights, own)| own * weights[index % input_count * order]).sum::<f64>();
        }
    }
    gains
}

/// The steady-state gains and the delay, with their intervals on `record`.
fn estimate_parameters(model: &ModalModel, record: &Record, [inputs, outputs]: &[Vec<String>; 2]) -> Vec<Estimate> {
    let mut model = model.clone();
    model.resize_channels(record);
    let columns = model.linearise(record, true).expand();
    let covariance = Covariance::estimate(&columns[0], &columns[1..], outputs.len());
    let (parameters, gains) = (model.to_parameters(), compute_gains(&model));
    // The gains are linear in each parameter, so a large difference is exact.
    let differentiate = |index: usize| {
        let (mut moved, step) = (parameters.clone(), parameters[index].abs().max(1e-6));
        moved[index] += step;
        compute_gains(&model.with_parameters(&moved)).iter().zip(&gains).map(|(new, old)| (new - old) / step).collect()
    };
    let derivatives: Vec<Vec<f64>> = (0..parameters.len()).map(differentiate).collect();
    let estimate_gain = |(index, &value): (usize, &f64)| {
        let (output, input) = (index / inputs.len(), index % inputs.len());
        let width =
            covariance.compute_half_width(&derivatives.iter().map(|row| row[index]).enumerate().collect::<Vec<_>>());
        // A gain near zero is determined if it is known to be small beside what moves the output.
        let negligible = 0.2 * deviation(&record.outputs[output]) / deviation(&record.inputs[input]);
        Estimate {
            name: format!("gain({}, {})", outputs[output], inputs[input]),
            value,
            interval: [value - width, value + width],
            determined: width < 0.75 * value.abs().max(negligible),
        }
    };
    let (delay, width) = (model.delay.max(0.0), covariance.compute_half_width(&[(parameters.len() - 1, 1.0)]));
    // The poles can make up for a fraction of a period.
    let width = if width.is_finite() { width } else { record.period() };
    let interval = [(delay - width).max(0.0), delay + width];
    let delay = Estimate { name: "delay".into(), value: delay, interval, determined: true };
    gains.iter().enumerate().map(estimate_gain).chain([delay]).collect()
}
