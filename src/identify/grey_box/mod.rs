//! Fits named parameters of the user's own equations, in segments that are short enough for an unstable plant and long
//! enough for a slow one.

mod segments;
mod shooting;

use rand::RngExt;

use self::segments::{LEAST_ROWS, Problem, SEGMENTS, Trial};
use self::shooting::Shooter;
use super::correlation::{Correlation, Covariance};
use super::identified::{Estimate, Fit};
use super::record::{Check, Record};
use super::settings::Settings;
use super::solve::{Minimum, Residuals, minimise};
use crate::base::error::{Error, Result};
use crate::base::number::brief;
use crate::base::random::Stream;
use crate::base::sample::{deviation, mean};
use crate::model::OperatingPoint;
use crate::study::ModelFile;

/// Starting values that are tried beside the file's, within a factor of ten of them.
const GUESSES: usize = 15;
const FOLLOWED_GUESSES: usize = 8;
/// The logarithm of how much a segment may magnify an error in its start, and of how much it need forget at most.
const GROWTH: f64 = 3.0;
const FORGOTTEN: f64 = -4.0;

#[derive(Clone)]
pub struct GreyBox<'a> {
    pub file: &'a ModelFile,
    /// The values that the parameters keep or start from.
    pub parameters: Vec<f64>,
    /// Indices among the model's parameters, and among its outputs.
    pub fitted: Vec<usize>,
    pub outputs: Vec<usize>,
    /// In seconds, if the user gave it.
    pub segment: Option<f64>,
}

impl<'a> GreyBox<'a> {
    /// The best parameters from several starts, with the problem left cut into the segments that suit them.
    fn search(&self, problem: &mut Problem) -> Result<Vec<f64>> {
        let given: Vec<f64> = self.fitted.iter().map(|&index| self.parameters[index]).collect();
        let is_free = self.segment.is_none();
        problem.choose_substeps(&given);
        while is_free && problem.rows >= 2 * LEAST_ROWS && problem.trial(&given).growth > GROWTH {
            problem.cut(problem.rows / 2);
        }
        // Further starts are followed up until the residuals are white, which leaves nothing for another minimum to gain.
        let (mut best, mut agreements) = ((f64::INFINITY, given.clone(), Vec::new()), 0);
        let mut starts = vec![given.clone()];
        for index in 0..=FOLLOWED_GUESSES {
            if index == 1 {
                starts.extend(rank_guesses(problem, &given));
            }
            problem.cut(problem.rows);
            let Minimum { cost, parameters, .. } = minimise(problem, &starts[index], 1e-3);
            agreements += usize::from((cost - best.0).abs() < 0.002 * cost);
            let residuals = &problem.trial(&parameters).columns[0];
            let count = residuals.len() as f64;
            let is_white = cost < 0.1 * count && Correlation::estimate(residuals).samples > 0.7 * count;
            if cost < 0.998 * best.0 {
                (best, agreements) = ((cost, parameters, problem.segments.clone()), 0);
            }
            if is_white || agreements == 3 {
                break;
            }
        }
        let (cost, mut parameters, segments) = best;
        if cost.is_infinite() {
            return Err(build_non_finite_error());
        }
        problem.recut(problem.record, problem.rows, &segments);
        problem.choose_substeps(&parameters);
        let mut growth = problem.trial(&parameters).growth;
        while is_free && problem.rows >= 2 * LEAST_ROWS && growth > GROWTH + 1.0 {
            problem.cut(problem.rows / 2);
            growth = problem.trial(&parameters).growth;
        }
        while is_free
            && problem.segments.len() > 1 + problem.record.breaks.len()
            && (FORGOTTEN..GROWTH / 4.0).contains(&growth)
        {
            let (rows, cost) = (problem.rows, problem.compute_cost(&parameters));
            let segments = problem.segments.clone();
            problem.recut(problem.record, 4 * rows, &segments);
            let Minimum { cost: longer_cost, parameters: longer, .. } = minimise(problem, &parameters, 1e-3);
            growth = problem.trial(&longer).growth;
            // In a plant that forgets nothing, the model's own errors build up and would bend the parameters.
            if growth > GROWTH + 1.0
                || longer_cost.is_infinite()
                || (growth > -0.1 && longer_cost > 4.0 * cost + 1e-6 * problem.record.rows() as f64)
            {
                problem.recut(problem.record, rows, &segments);
                break;
            }
            parameters = longer;
        }
        Ok(parameters)
    }

    /// Whether a parameter is the delay, in some unit, and not merely a term of it.
    fn is_delay(&self, index: usize) -> bool {
        let (delay, mut parameters) = (&self.file.model.delay, self.parameters.clone());
        parameters[index] = 0.0;
        delay.reads(index) && delay.evaluate(&parameters)[0] == 0.0
    }

    pub fn fit(&'a self, record: &Record, settings: &Settings) -> Result<Fit> {
        // The search may pass through negative delays, but a delay that ends there is held at zero.
        let mut fit = self.fit_freely(record, settings)?;
        let is_early = |(&index, one): (&usize, &Estimate)| self.is_delay(index) && one.value < 0.0;
        if let Some(position) = self.fitted.iter().zip(&fit.estimates).position(is_early) {
            let (mut held, mut early) = (self.clone(), fit.estimates.remove(position));
            held.parameters[held.fitted.remove(position)] = 0.0;
            (early.value, early.interval) = (0.0, [0.0, early.interval[1] - early.value]);
            fit = held.fit(record, settings)?;
            fit.estimates.insert(position, early);
        }
        let values = fit.estimates.iter().map(|one| (one.name.clone(), one.value));
        Ok(Fit { model: self.file.with_parameters(values), ..fit })
    }

    fn fit_freely(&'a self, record: &Record, settings: &Settings) -> Result<Fit> {
        let (model, operating) = (&self.file.model, &self.file.operating);
        let shooter = &mut Shooter::new(model, &self.outputs, &self.fitted, &operating.output)?;
        let sizes: &Vec<f64> = &record.outputs.iter().map(|output| deviation(output)).collect();
        let (sample, _) = record.sample();
        let rows =
            self.segment.map_or(sample.rows() / SEGMENTS, |seconds| (seconds / record.period()).round() as usize);
        shooter.interpolation = settings.interpolations[0];
        let mut problem = Problem::new(self, shooter, &sample, sizes, rows, operating.state.clone());
        let given: Vec<f64> = self.fitted.iter().map(|&index| self.parameters[index]).collect();
        let hidden = problem.choose_hidden_start(self.guess_hidden_states(record), &given);
        let (mut parameters, rows) = (self.search(&mut problem)?, problem.rows);

        if sample.rows() < record.rows() {
            let segments = problem.segments.clone();
            problem.recut(record, rows, &segments);
        }
        let (mut minimum, mut residuals) = problem.minimise_exactly(&parameters, record.tolerance());
        let mut interpolation = settings.interpolations[0];
        let is_white = Correlation::estimate(&residuals[0]).samples > 0.7 * record.rows() as f64;
        for &other in settings.interpolations[1..].iter().filter(|_| !is_white || record.has_changing_input()) {
            problem.set_interpolation(other);
            problem.choose_substeps(&minimum.parameters);
            let (found, own_residuals) = problem.minimise_exactly(&minimum.parameters, record.tolerance());
            if Correlation::estimate(&own_residuals[0]).samples * (minimum.cost / found.cost).ln() > 4.0 {
                (minimum, residuals, interpolation) = (found, own_residuals, other);
            }
            problem.set_interpolation(interpolation);
        }
        if minimum.cost.is_infinite() {
            return Err(build_non_finite_error());
        }
        parameters = minimum.parameters;
        let (rows, columns) = (problem.rows, &problem.trial(&parameters).columns);
        let covariance = Covariance::estimate(&columns[0], &columns[1..], sizes.len());
        let widths = (0..parameters.len()).map(|index| covariance.compute_half_width(&[(index, 1.0)]));

        let unseen_residuals = match settings.check {
            Check::Other(other) => {
                let rows = (rows as f64 * record.period() / other.period()) as usize;
                Problem::new(self, shooter, other, sizes, rows, hidden).residuals(&parameters)
            }
            Check::Rest(row) => {
                let training = record.first(row);
                let segments = problem.segments.clone();
                problem.recut(&training, rows, &segments);
                let trained = minimise(&mut problem, &parameters, 100.0 * record.tolerance()).parameters;
                Problem::new(self, shooter, &record.rest(row), sizes, rows, hidden).residuals(&trained)
            }
        };
        let estimate = |((&index, &value), width): ((&usize, &f64), f64)| {
            // A parameter near zero is determined if it is known to be small beside the file's value.
            let is_delay = self.is_delay(index);
            let low = (value - width).max(if is_delay { 0.0 } else { f64::NEG_INFINITY });
            let size =
                value.abs().max(if is_delay { record.period() } else { 0.1 * operating.parameters[index].abs() });
            Estimate {
                name: model.parameters[index].clone(),
                value,
                interval: [low, value + width],
                determined: width < 0.75 * size,
            }
        };
        let estimates: Vec<_> = self.fitted.iter().zip(&parameters).zip(widths).map(estimate).collect();
        let description = match rows < record.rows() {
            true => {
                format!("your equations, in segments of {} s from fitted starts", brief(rows as f64 * record.period()))
            }
            false => "your equations, from a fitted start".into(),
        };
        let rest = [operating.input.clone(), self.outputs.iter().map(|&output| operating.output[output]).collect()];
        let is_converged = minimum.is_converged;
        Ok(Fit {
            description,
            rest,
            estimates,
            residuals,
            unseen_residuals,
            segment: rows,
            interpolation,
            is_converged,
            ..Fit::default()
        })
    }

    /// First guesses of the states that are not measured: the operating point's, the equilibrium at the log's mean
    /// inputs, and the first output's mean.
    fn guess_hidden_states(&self, record: &Record) -> Vec<Vec<f64>> {
        let (model, level) = (&self.file.model, mean(&record.outputs[0]));
        let is_measured = |state: &String| self.outputs.iter().any(|&output| model.outputs[output] == *state);
        if model.states.iter().all(is_measured) {
            return Vec::new();
        }
        let inputs = record.inputs.iter().map(|input| Some(mean(input)));
        let given: Vec<_> = model.states.iter().map(|_| None).chain(inputs).collect();
        let equilibrium = OperatingPoint::solve(model, self.parameters.clone(), &given);
        let mut guesses = vec![self.file.operating.state.clone()];
        guesses.extend(equilibrium.imbalance.is_none().then_some(equilibrium.state));
        guesses.push(vec![level; model.states.len()]);
        guesses.dedup();
        guesses
    }
}

/// Random starting values around `given`, the best first.
fn rank_guesses(problem: &mut Problem, given: &[f64]) -> Vec<Vec<f64>> {
    let mut generator = Stream::new(0).named("guesses").generator();
    let guess = |_| given.iter().map(|value| value * libm::pow(10.0, generator.random_range(-1.0..1.0))).collect();
    let guesses: Vec<Vec<f64>> = (0..GUESSES).map(guess).collect();
    problem.cut(problem.rows);
    let trials = problem.try_all(&guesses, problem.segments.len().div_ceil(3) | 1);
    let mut ranked: Vec<_> = trials.iter().map(Trial::cost).zip(guesses).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, guess)| guess).collect()
}

fn build_non_finite_error() -> Error {
    Error::input(
        "the model gives no finite outputs on this log: check its equations and units, or start its parameters nearer",
    )
}
