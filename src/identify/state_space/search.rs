//! The search for a state-space model of each order, and their ranking.

use rayon::prelude::*;

use super::modal::{ModalModel, Section};
use super::subspace::Subspace;
use crate::base::limits;
use crate::base::sample::{deviation, mean};
use crate::identify::correlation::Correlation;
use crate::identify::record::{Interpolation, Record};
use crate::identify::solve::{dot, misfit, regress, rms};

/// The highest order that is tried unless `--order` asks for more, or there are more outputs.
const AUTOMATIC_ORDER: usize = 12;
/// The relative fall in cost at which the refinement of a candidate stops.
const CANDIDATE_TOLERANCE: f64 = 2e-3;
/// The excess of `log_cost` in a first estimate that refinement is not expected to make up.
const HOPELESS_LOG_COST: f64 = 0.7;

/// A model with what the criterion needs.
#[derive(Clone)]
pub(super) struct Scored {
    pub model: ModalModel,
    /// The sum over the outputs of the logarithm of the squared error.
    log_cost: f64,
    pub rmse: f64,
    /// The independent samples that the residuals of one output are worth.
    pub samples: f64,
}

impl Scored {
    fn new(model: ModalModel, record: &Record) -> Self {
        let errors = model.compute_errors(record);
        let rmse = rms(&errors.iter().map(|errors| rms(errors)).collect::<Vec<_>>());
        let residuals = model.whiten(errors);
        let costs = residuals.iter().zip(&record.outputs);
        let log_cost: f64 =
            costs.map(|(residuals, output)| (rms(residuals).powi(2) + 1e-12 * deviation(output).powi(2)).ln()).sum();
        let samples: Vec<f64> = residuals.iter().map(|residuals| Correlation::estimate(residuals).samples).collect();
        Self { model, log_cost: log_cost.min(f64::MAX), rmse, samples: mean(&samples).max(20.0) }
    }

    fn is_nearly_white(&self, record: &Record) -> bool {
        self.samples > 0.25 * record.rows() as f64
    }

    /// Schwarz's criterion for so many independent `samples`.
    pub fn compute_criterion(&self, samples: f64) -> f64 {
        let model = &self.model;
        let per_state = model.bases.len() + model.offsets.len() + usize::from(!model.starts_at_rest);
        let count = model.order() * per_state + usize::from(model.interpolation == Interpolation::Linear);
        samples * self.log_cost + count as f64 * samples.ln()
    }

    pub fn is_better_than(&self, other: &Self) -> bool {
        let samples = if self.log_cost < other.log_cost { self.samples } else { other.samples };
        self.compute_criterion(samples) < other.compute_criterion(samples)
    }
}

/// The best model like `template` of each order, up to `order` or until higher ones stop paying.
pub(super) fn search_orders(
    template: &ModalModel,
    record: &Record,
    interpolations: &[Interpolation],
    order: Option<usize>,
) -> Vec<Scored> {
    let max_order = order.unwrap_or(AUTOMATIC_ORDER.max(2 * record.outputs.len()).min(limits::FITTED_ORDER));
    let shifts = Vec::from_iter([0].into_iter().chain(estimate_delay_rows(record)));
    // A plant that is sampled far faster than it moves shows in means over several rows.
    let correlation_rows = record.outputs.iter().map(|output| count_correlated_rows(output)).max().unwrap_or(0);
    let strides = [1, 4, 16].into_iter().filter(|&stride| stride == 1 || 2 * stride <= correlation_rows);
    let views: Vec<(usize, usize)> =
        strides.flat_map(|stride| shifts.iter().map(move |&shift| (stride, shift))).collect();
    let build_subspace =
        |&(stride, shift): &(usize, usize)| Some((Subspace::new(record, stride, shift, max_order)?, shift));
    let subspaces: Vec<_> = views.par_iter().filter_map(build_subspace).collect();

    let select_best = |starts: Vec<ModalModel>| {
        let solve = |mut model: ModalModel| {
            model.solve_weights(record, 0);
            Scored::new(model, record)
        };
        starts.into_par_iter().map(solve).min_by(|a, b| a.log_cost.total_cmp(&b.log_cost))
    };
    let estimate_order = |order: usize| {
        let starts = subspaces.iter().filter_map(|(subspace, shift)| {
            let sections = subspace.find_modes(order)?.iter().map(Section::from_mode).collect();
            Some(ModalModel { sections, delay: *shift as f64 * record.period(), ..template.clone() })
        });
        let starts = starts.flat_map(|start| {
            // For steps, a dead time makes up for the interpolation.
            let count = if start.delay == 0.0 || record.has_changing_input() { interpolations.len() } else { 1 };
            interpolations[..count].iter().map(move |&interpolation| ModalModel { interpolation, ..start.clone() })
        });
        select_best(starts.collect())
    };
    let refine = |start: Scored| Scored::new(start.model.fit(record, CANDIDATE_TOLERANCE), record);
    let is_white = |scored: &Scored| scored.samples > 0.6 * record.rows() as f64;

    // Refinement is the costly part, so it skips the orders that a higher one's first estimate beats by far.
    let mut estimates: Vec<Option<Scored>> = Vec::new();
    while estimates.len() < max_order
        && !estimates.last().and_then(Option::as_ref).is_some_and(|last| last.is_nearly_white(record))
    {
        estimates.push(estimate_order(estimates.len() + 1));
    }
    let promising = estimates.last().and_then(Option::as_ref).filter(|last| last.is_nearly_white(record));
    let is_hopeless = |estimate: &&Option<Scored>| {
        promising.zip(estimate.as_ref()).is_some_and(|(best, own)| own.log_cost > best.log_cost + HOPELESS_LOG_COST)
    };
    let skipped_count = estimates.iter().take_while(is_hopeless).count();

    let (mut found, mut best): (Vec<Scored>, Option<Scored>) = Default::default();
    for next_order in skipped_count + 1..=max_order {
        let start = estimates.get_mut(next_order - 1).map_or_else(|| estimate_order(next_order), Option::take);
        let mut scored = start.map(refine);
        // Steps excite too little for a subspace estimate of a higher order, but the last model can gain a pole.
        let is_stalled =
            |last: &&Scored| scored.as_ref().is_none_or(|next| !is_white(last) && !next.is_better_than(last));
        if let Some(last) = found.last().filter(|last| order.is_some() || is_stalled(last)) {
            let extended = select_best(add_pole(&last.model, record)).map(refine);
            scored = scored.into_iter().chain(extended).min_by(|a, b| a.log_cost.total_cmp(&b.log_cost));
        }
        let Some(scored) = scored else { break };
        let best =
            best.insert(best.clone().filter(|best| !scored.is_better_than(best)).unwrap_or_else(|| scored.clone()));
        found.push(scored);
        // A complex pair of poles may need two more states before the error falls.
        if order.is_none() && next_order >= best.model.order() + if is_white(best) { 1 } else { 2 } {
            break;
        }
    }
    found
}

/// Copies of `model` with one more real pole, at several time scales, on the output with the largest relative error.
fn add_pole(model: &ModalModel, record: &Record) -> Vec<ModalModel> {
    let errors = model.compute_errors(record);
    let compute_share = |output: usize| rms(&errors[output]) / deviation(&record.outputs[output]);
    let worst = (0..errors.len()).max_by(|&a, &b| compute_share(a).total_cmp(&compute_share(b))).unwrap_or(0);
    let output_weights: Vec<f64> =
        errors.iter().map(|own| dot(own, &errors[worst]) / dot(&errors[worst], &errors[worst]).max(1e-300)).collect();
    let lags = std::iter::successors(Some(record.period()), |lag| Some(5.0 * lag));
    let extend = |lag: f64| {
        let section =
            Section { shape: vec![libm::log(lag)], input_weights: Vec::new(), output_weights: output_weights.clone() };
        ModalModel { sections: [&model.sections[..], &[section]].concat(), ..model.clone() }
    };
    lags.take_while(|&lag| lag < record.duration()).map(extend).collect()
}

/// The lag, in powers of two, at which the autocorrelation of `signal` falls below a half.
fn count_correlated_rows(signal: &[f64]) -> usize {
    let centre = mean(signal);
    let centred: Vec<f64> = signal.iter().map(|value| value - centre).collect();
    let is_correlated =
        |&lag: &usize| lag < centred.len() && 2.0 * dot(&centred, &centred[lag..]) > dot(&centred, &centred);
    (0..7).map(|power| 1 << power).take_while(is_correlated).last().unwrap_or(0)
}

/// The dead time in rows at which a short autoregression predicts the outputs best, if that is three or more.
fn estimate_delay_rows(record: &Record) -> Option<usize> {
    const LAGS: usize = 3;
    let longest = (record.rows() / 8).min(200);
    let (first, count) = (longest + LAGS, record.rows().checked_sub(longest + LAGS)?.min(1_000));
    let collect = |signals: &[Vec<f64>], shift: usize| -> Vec<Vec<f64>> {
        let lagged = signals
            .iter()
            .flat_map(|signal| (1..=LAGS).map(move |lag| signal[first - shift - lag..][..count].to_vec()));
        lagged.collect()
    };
    let targets: Vec<&[f64]> = record.outputs.iter().map(|output| &output[first..first + count]).collect();
    let compute_cost = |shift: usize| -> f64 {
        let basis = [collect(&record.outputs, 0), collect(&record.inputs, shift), vec![vec![1.0; count]]].concat();
        regress(&basis, &targets)
            .iter()
            .zip(&targets)
            .map(|(weights, target)| rms(&misfit(&basis, weights, target)).ln())
            .sum()
    };
    let shifts =
        std::iter::successors(Some(0), |shift| Some(shift + 3.max(shift / 3))).take_while(|&shift| shift <= longest);
    let (_, shift) = shifts.map(|shift| (compute_cost(shift), shift)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    (shift > 0).then_some(shift)
}

/// The `best` model from rest, unless its fitted start pays for itself.
pub(super) fn prefer_rest(best: &Scored, record: &Record) -> ModalModel {
    if best.model.starts_at_rest {
        return best.model.clone();
    }
    let mut resting = ModalModel { starts_at_rest: true, ..best.model.clone() };
    resting.solve_weights(record, 0);
    let unrefined = Scored::new(resting, record);
    if unrefined.log_cost > best.log_cost + record.outputs.len() as f64 {
        return best.model.clone();
    }
    let resting = Scored::new(unrefined.model.fit(record, CANDIDATE_TOLERANCE), record);
    if resting.is_better_than(best) { resting.model } else { best.model.clone() }
}
