//! Finds the best models of one structure: from rest or a fitted start, and with or without drift.

use super::model::Model;
use crate::identify::dynamics::Poles;
use crate::identify::record::{Interpolation, Record};
use crate::identify::solve::{dot, misfit, regress};

/// The search for starting values sees at most so many rows at a time.
const SEARCHED_ROWS: usize = 600;
const TOLERANCE: f64 = 1e-5;

/// The best models with the structure of `template` on `compared`, which is `record` thinned. They may have any of
/// `interpolations`.
pub(super) fn find_models(
    template: &Model,
    record: &Record,
    compared: &Record,
    interpolations: &[Interpolation],
) -> Vec<Model> {
    // Slow plants show in the whole log thinned, and fast ones in a stretch of it.
    let mut views = vec![record.thinned(record.rows().div_ceil(SEARCHED_ROWS))];
    let strides = std::iter::successors(Some(1), |stride| Some(stride * 16));
    views.extend(
        strides
            .take_while(|stride| 3 * stride * SEARCHED_ROWS < record.rows())
            .map(|stride| record.first(stride * SEARCHED_ROWS).thinned(stride)),
    );
    let select_best = |models: Vec<Model>| models.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost));
    let search = |template: &Model, seed: Option<&Model>| {
        let found = views.iter().flat_map(|view| search_grid(template, view));
        let seeded = seed.map(|seed| Model { parameters: seed.parameters.clone(), ..template.clone() });
        let rescore = |model: Model| {
            let residuals = model.evaluate(compared).residuals;
            Model { cost: dot(&residuals, &residuals).min(f64::MAX), ..model }
        };
        select_best(found.chain(seeded).map(rescore).collect()).map(|model| model.fit(compared, TOLERANCE))
    };

    let mut models = Vec::from_iter(search(template, None));
    let Some(plain) = models.first().cloned() else { return models };
    let drifting = Model { has_drift: true, ..plain.clone() };
    if !plain.has_drift && may_improve(&drifting, compared) {
        models.extend(search(&drifting, Some(&plain)));
    }
    for resting in models.clone().into_iter().filter(|model| model.poles != Poles::Integrator) {
        let moving = Model { starts_at_rest: false, ..resting };
        models.extend(may_improve(&moving, compared).then(|| moving.fit(compared, TOLERANCE)));
    }
    // A held input lags an interpolated one by half a period. For steps, any dead time can make up for that.
    let may_differ = |held: &Model| held.split(&held.parameters).1 <= 0.0 || compared.has_changing_input();
    let held_models: Vec<_> = models.iter().filter(|held| may_differ(held)).cloned().collect();
    for (held, &interpolation) in
        held_models.iter().flat_map(|model| interpolations[1..].iter().map(move |other| (model, other)))
    {
        let mut other = Model { interpolation, ..held.clone() }.with_delay();
        other.parameters.last_mut().into_iter().for_each(|delay| *delay += 0.4 * compared.period());
        models.push(other.fit(compared, TOLERANCE));
    }
    models
}

/// Whether the further weights of `variant` may pay for themselves: a score test at the parameters that it inherits.
fn may_improve(variant: &Model, record: &Record) -> bool {
    let problem = variant.evaluate(record);
    let basis = [problem.compute_derivatives(), problem.basis].concat();
    let residuals = misfit(&basis, &regress(&basis, &[&problem.residuals])[0], &problem.residuals);
    record.rows() as f64 * (variant.cost / dot(&residuals, &residuals)).ln() > 3.0
}

/// A few likely models, from a grid of time scales, delays and dampings.
fn search_grid(template: &Model, record: &Record) -> Vec<Model> {
    let (period, duration, row_count) = (record.period(), record.duration(), record.rows());
    let build_scales = |first: f64, factor: f64, last: f64| {
        std::iter::successors(Some(first), move |scale| Some(scale * factor))
            .take_while(move |&scale| scale < last)
            .take(40)
    };
    let lags = |factor| build_scales(period, factor, duration).map(libm::log);
    let mut shapes: Vec<Vec<f64>> = match template.poles {
        Poles::Integrator => vec![vec![]],
        Poles::FirstOrder | Poles::IntegratorWithLag => lags(4.0).map(|lag| vec![lag]).collect(),
        _ => lags(3.0).map(|lag| vec![lag, 0.0]).chain(lags(1.6).map(|lag| vec![lag - 0.5, -1.6])).collect(),
    };
    // A zero makes two distant time scales visible at once.
    shapes.extend(lags(3.0).filter(|_| template.form() == crate::Form::SecondOrderWithZero).map(|lag| vec![lag, 0.9]));

    let target = template.whiten(record.outputs[0].clone());
    let search_delays = |shape: &Vec<f64>| {
        // A delay of whole rows only shifts the response, so one simulation serves them all.
        let mut basis: Vec<_> =
            template.build_basis(shape, record).into_iter().map(|column| template.whiten(column)).collect();
        let forced = basis[..template.offset_index()].to_vec();
        let evaluate_shift = |shift: usize| {
            for (column, response) in basis.iter_mut().zip(&forced) {
                for piece in record.pieces() {
                    let (first, kept) = (piece.start, piece.len().saturating_sub(shift));
                    column[first..piece.end - kept].fill(response[first]);
                    column[piece.end - kept..piece.end].copy_from_slice(&response[first..first + kept]);
                }
            }
            let weights = regress(&basis, &[&target]).remove(0);
            let residuals = misfit(&basis, &weights, &target);
            let is_inverse = template.has_zero && weights[0] * weights[1] < 0.0;
            (dot(&residuals, &residuals), is_inverse, [&shape[..], &[(shift as f64 + 0.3) * period]].concat())
        };
        let shifts = [0].into_iter().chain(build_scales(2.0, 2.0, row_count as f64 / 3.0).map(|shift| shift as usize));
        let trials: Vec<_> = shifts.map(evaluate_shift).collect();
        let select_best = |is_inverse: bool| {
            trials.iter().filter(|trial| trial.1 == is_inverse).min_by(|a, b| a.0.total_cmp(&b.0)).cloned()
        };
        [false, true].map(select_best)
    };
    let mut found: Vec<_> = shapes.iter().flat_map(search_delays).flatten().collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    // A longer delay imitates an inverse response, so each has its own starts.
    let starts = [false, true].map(|is_inverse| found.iter().filter(move |trial| trial.1 == is_inverse).take(2));
    let fit = |(.., parameters): &(f64, bool, Vec<f64>)| {
        Model { parameters: parameters.clone(), ..template.clone() }.fit_plant(record, 1e-3)
    };
    let mut models: Vec<_> = starts.into_iter().flatten().map(fit).collect();
    if let Some(best) = models.iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).filter(|_| template.has_zero) {
        let (shape, delay) = (best.parameters[..shapes[0].len()].to_vec(), best.split(&best.parameters).1);
        models.extend([0.1, 0.4].map(|fraction| fit(&(0.0, true, [&shape[..], &[fraction * delay]].concat()))));
    }
    models
}
