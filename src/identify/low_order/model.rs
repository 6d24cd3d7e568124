//! A low-order model, and its fit by variable projection.

use crate::identify::Form;
use crate::identify::correlation::{Correlation, whiten};
use crate::identify::dynamics::{Dynamics, Poles};
use crate::identify::record::{Interpolation, Record};
use crate::identify::solve::{Residuals, compute_gram, dot, minimise, misfit, regress};
use crate::linear::Matrix;

/// Rounds of fitting the plant and then the noise, for a log under feedback.
const WHITENING_ROUNDS: usize = 3;

/// The output is linear in the gain, the zero, the offset, the drift and the initial states, so those are solved for at
/// every step. They are its `weights`, in that order.
#[derive(Clone)]
pub(super) struct Model {
    pub poles: Poles,
    pub has_zero: bool,
    /// An integrator always has one, from its input at rest.
    pub has_drift: bool,
    pub starts_at_rest: bool,
    pub interpolation: Interpolation,
    /// The logarithms of the shape, and then the delay unless it is held at zero.
    pub parameters: Vec<f64>,
    /// A value that replaces the first time constant.
    pub fixed_lag: Option<f64>,
    /// The input that the response counts from.
    pub base: f64,
    /// The autoregression that whitens the errors of a log under feedback.
    pub noise_model: Option<Vec<f64>>,
    /// From the last fit.
    pub weights: Vec<f64>,
    pub cost: f64,
    pub is_converged: bool,
}

/// A model on a record, at the parameters last tried. The basis and the residuals are whitened, if the model says so.
pub(super) struct Problem<'a> {
    model: &'a Model,
    record: &'a Record,
    target: Vec<f64>,
    parameters: Vec<f64>,
    pub basis: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
    pub residuals: Vec<f64>,
}

impl Model {
    pub fn form(&self) -> Form {
        Form::from_structure(self.poles, self.has_zero)
    }

    /// The shape and the delay.
    pub fn split(&self, parameters: &[f64]) -> (Vec<f64>, f64) {
        let (logarithms, delay) = parameters.split_at(self.poles.shape_names().len());
        let mut shape: Vec<f64> = logarithms.iter().map(|value| libm::exp(value.clamp(-60.0, 60.0))).collect();
        if let Some(lag) = self.fixed_lag {
            shape[0] = lag;
        }
        (shape, delay.first().copied().unwrap_or(0.0))
    }

    /// The index of the offset among the weights. The drift's follows it.
    pub fn offset_index(&self) -> usize {
        1 + usize::from(self.has_zero)
    }

    /// The index of the first initial state among the weights.
    pub fn start_index(&self) -> usize {
        self.offset_index() + 1 + usize::from(self.has_drift)
    }

    /// The signal that each weight multiplies. Every piece after a gap has its own initial state.
    pub fn build_basis(&self, parameters: &[f64], record: &Record) -> Vec<Vec<f64>> {
        let ((shape, delay), poles) = (self.split(parameters), self.poles);
        let dynamics =
            Dynamics { poles, shape: &shape, delay, interpolation: self.interpolation, needs_rate: self.has_zero };
        let mut basis = Vec::from(dynamics.simulate_forced(record, &record.inputs[0], self.base));
        basis.truncate(self.offset_index());
        basis.push(vec![1.0; record.rows()]);
        basis.extend(self.has_drift.then(|| record.times.clone()));
        let free = Dynamics { needs_rate: false, ..dynamics };
        for piece_index in usize::from(self.starts_at_rest)..=record.breaks.len() {
            let level = (poles.integrates() && piece_index > 0).then_some(&[1.0, 0.0]);
            for &start in poles.free_states().iter().chain(level) {
                let [output, _] = free.simulate_free(record, piece_index, start);
                basis.push(output);
            }
        }
        basis
    }

    /// `signal`, filtered by the noise model if there is one.
    pub fn whiten(&self, mut signal: Vec<f64>) -> Vec<f64> {
        self.noise_model.iter().for_each(|weights| whiten(weights, &mut signal));
        signal
    }

    /// The log less the model, with the weights of the last fit.
    pub fn compute_errors(&self, record: &Record) -> Vec<f64> {
        misfit(&self.build_basis(&self.parameters, record), &self.weights, &record.outputs[0])
    }

    /// The model on `record`, evaluated at its own parameters.
    pub fn evaluate<'a>(&'a self, record: &'a Record) -> Problem<'a> {
        let (target, parameters) = (self.whiten(record.outputs[0].clone()), Vec::new());
        let (basis, weights, residuals) = Default::default();
        let mut problem = Problem { model: self, record, target, parameters, basis, weights, residuals };
        problem.compute_cost(&self.parameters);
        problem
    }

    /// The best model near this one, with its noise model as it is.
    pub fn fit_plant(&self, record: &Record, tolerance: f64) -> Self {
        let mut problem = self.evaluate(record);
        let minimum = minimise(&mut problem, &self.parameters, tolerance);
        problem.compute_cost(&minimum.parameters);
        let (parameters, weights) = (minimum.parameters, problem.weights);
        let mut fitted =
            Self { parameters, weights, cost: minimum.cost, is_converged: minimum.is_converged, ..self.clone() };
        if self.split(&fitted.parameters).1 >= 0.0 {
            return fitted;
        }
        fitted.parameters.pop();
        fitted.fit_plant(record, tolerance)
    }

    /// The best model near this one. Under feedback the input depends on past errors, so only whitened errors give an
    /// unbiased fit.
    pub fn fit(&self, record: &Record, tolerance: f64) -> Self {
        let mut fitted = self.clone().with_delay().fit_plant(record, tolerance);
        for _ in (0..WHITENING_ROUNDS).filter(|_| self.noise_model.is_some()) {
            fitted.noise_model = Some(Correlation::estimate(&fitted.compute_errors(record)).weights);
            fitted = fitted.with_delay().fit_plant(record, tolerance);
        }
        fitted
    }

    pub fn with_delay(mut self) -> Self {
        self.parameters.resize(self.poles.shape_names().len() + 1, 0.0);
        self
    }

    /// The output at `time` after a unit step has passed the dead time.
    pub fn compute_step_response(&self, time: f64) -> f64 {
        let [output, rate] = self.poles.compute_transition(&self.split(&self.parameters).0, time);
        self.weights[0] * output[2] + if self.has_zero { self.weights[1] * rate[2] } else { 0.0 }
    }
}

impl Problem<'_> {
    fn build_basis(&self, parameters: &[f64]) -> Vec<Vec<f64>> {
        self.model.build_basis(parameters, self.record).into_iter().map(|column| self.model.whiten(column)).collect()
    }

    /// The residuals' derivative by each of the parameters last tried, with the weights held.
    pub fn compute_derivatives(&self) -> Vec<Vec<f64>> {
        let differentiate = |index: usize| {
            let is_delay = index == self.model.poles.shape_names().len();
            let (mut perturbed, step) =
                (self.parameters.clone(), if is_delay { 1e-4 * self.record.period() } else { 1e-6 });
            perturbed[index] += step;
            let mut derivative = misfit(&self.build_basis(&perturbed), &self.weights, &self.target);
            derivative
                .iter_mut()
                .zip(&self.residuals)
                .for_each(|(moved, residual)| *moved = (*moved - residual) / step);
            derivative
        };
        (0..self.parameters.len()).map(differentiate).collect()
    }
}

impl Residuals for Problem<'_> {
    fn compute_cost(&mut self, parameters: &[f64]) -> f64 {
        if self.parameters != parameters || self.basis.is_empty() {
            (self.parameters, self.basis) = (parameters.into(), self.build_basis(parameters));
            self.weights = regress(&self.basis, &[&self.target]).remove(0);
            self.residuals = misfit(&self.basis, &self.weights, &self.target);
        }
        dot(&self.residuals, &self.residuals)
    }

    /// Each derivative less what the weights can make up for, which is Kaufman's form of variable projection.
    fn compute_gram(&mut self, parameters: &[f64]) -> Matrix {
        self.compute_cost(parameters);
        let derivatives = self.compute_derivatives();
        let projected = derivatives.iter().zip(regress(&self.basis, &derivatives));
        let projected = projected.map(|(derivative, weights)| misfit(&self.basis, &weights, derivative));
        compute_gram(&[self.residuals.clone()].into_iter().chain(projected).collect::<Vec<_>>())
    }
}
