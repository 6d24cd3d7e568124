//! Linear least squares, and nonlinear least squares by Levenberg–Marquardt.

use std::cell::RefCell;

use fearless_simd::{Level, dispatch};
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt, TerminationReason};
use nalgebra::{DVector, Dyn, Owned};

use crate::base::job::checkpoint;
use crate::linear::{Matrix, least_squares};

/// How often the optimiser may start again after it has used up its evaluations.
const RESTARTS: usize = 4;
/// A run that uses them all up and gains less than this fraction of the cost is following a flat valley.
const STALLED_GAIN: f64 = 0.01;

/// Log less model, for each output in turn.
pub trait Residuals {
    /// Their sum of squares.
    fn compute_cost(&mut self, parameters: &[f64]) -> f64;
    /// The Gram matrix of the residuals and then their derivative by each parameter.
    fn compute_gram(&mut self, parameters: &[f64]) -> Matrix;
}

/// Where the optimiser stopped.
#[derive(Clone)]
pub struct Minimum {
    pub cost: f64,
    pub parameters: Vec<f64>,
    /// False if it ran out of evaluations or met non-finite derivatives.
    pub is_converged: bool,
}

/// Eight running sums, so that it vectorises.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let sums =
        a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]));
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

pub fn rms(values: &[f64]) -> f64 {
    (dot(values, values) / values.len() as f64).sqrt()
}

pub fn compute_gram<C: AsRef<[f64]>>(columns: &[C]) -> Matrix {
    let mut gram = Matrix::zeros(columns.len(), columns.len());
    dispatch!(Level::new(), _simd => for j in 0..columns.len() {
        for i in 0..=j {
            gram[(i, j)] = dot(columns[i].as_ref(), columns[j].as_ref());
        }
    });
    gram.fill_lower_triangle_with_upper_triangle();
    gram
}

/// For each target, the weights of the `basis` that come nearest to it.
pub fn regress(basis: &[Vec<f64>], targets: &[impl AsRef<[f64]>]) -> Vec<Vec<f64>> {
    let right = Matrix::from_fn(basis.len(), targets.len(), |row, target| dot(&basis[row], targets[target].as_ref()));
    let weights = solve_normal_equations(&compute_gram(basis), &right);
    weights.column_iter().map(|weights| weights.iter().copied().collect()).collect()
}

/// Solves `gram · x = right`, with the least `x` where `gram` is singular.
pub fn solve_normal_equations(gram: &Matrix, right: &Matrix) -> Matrix {
    let sizes = gram.diagonal().map(|square| square.sqrt().max(1e-150));
    let divide = |matrix: &Matrix| matrix.map_with_location(|row, _, entry| entry / sizes[row]);
    let (scaled, right) = (gram.map_with_location(|i, j, entry| entry / (sizes[i] * sizes[j])), divide(right));
    let factor = scaled.clone().cholesky().filter(|factor| factor.l_dirty().diagonal().min() > 1e-6);
    divide(&factor.map_or_else(|| least_squares(&scaled, &right), |factor| factor.solve(&right)))
}

/// What such weights leave of the target.
pub fn misfit(basis: &[Vec<f64>], weights: &[f64], target: &[f64]) -> Vec<f64> {
    let mut misfit = target.to_vec();
    for (column, weight) in basis.iter().zip(weights).filter(|(_, weight)| **weight != 0.0) {
        misfit.iter_mut().zip(column).for_each(|(left, value)| *left -= weight * value);
    }
    misfit
}

/// A symmetric matrix's diagonal's roots, and the eigenvalues and vectors once it is scaled by them.
pub fn compute_spectrum(matrix: &Matrix) -> Option<(DVector<f64>, DVector<f64>, Matrix)> {
    let sizes = matrix.diagonal().map(|square| if square > 0.0 { square.sqrt() } else { 1.0 });
    let scaled = matrix.component_div(&(&sizes * sizes.transpose()));
    let eigen =
        scaled.iter().all(|entry| entry.is_finite()).then(|| scaled.try_symmetric_eigen(f64::EPSILON, 10_000))??;
    Some((sizes, eigen.eigenvalues, eigen.eigenvectors))
}

/// The problem, rotated so that the residuals lie along the first axis and all but a few rows vanish. The library then
/// takes the same steps, at a cost that does not grow with the log.
struct Rotated<'a> {
    residuals: RefCell<&'a mut dyn Residuals>,
    parameters: DVector<f64>,
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Rotated<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, parameters: &DVector<f64>) {
        self.parameters.copy_from(parameters);
    }

    fn params(&self) -> DVector<f64> {
        self.parameters.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        checkpoint();
        // A trial that blows up is a bad step, and no reason to stop.
        let length = self.residuals.borrow_mut().compute_cost(self.parameters.as_slice()).sqrt().min(1e150);
        Some(DVector::from_fn(self.parameters.len() + 1, |row, _| if row == 0 { length } else { 0.0 }))
    }

    fn jacobian(&self) -> Option<Matrix> {
        let (gram, n) = (self.residuals.borrow_mut().compute_gram(self.parameters.as_slice()), self.parameters.len());
        let along = gram.view((0, 1), (1, n)) / gram[(0, 0)].sqrt();
        let (sizes, values, vectors) = compute_spectrum(&(gram.view((1, 1), (n, n)) - along.tr_mul(&along)))?;
        let across = |row: usize, column: usize| values[row].max(0.0).sqrt() * vectors[(column, row)] * sizes[column];
        Some(Matrix::from_fn(n + 1, n, |row, column| if row == 0 { along[column] } else { across(row - 1, column) }))
    }
}

/// The least cost near `start`, to a relative `tolerance`.
pub fn minimise(residuals: &mut dyn Residuals, start: &[f64], tolerance: f64) -> Minimum {
    let cost = residuals.compute_cost(start);
    let mut minimum =
        Minimum { cost: cost.min(f64::INFINITY), parameters: start.into(), is_converged: cost.is_finite() };
    // The library's limit on evaluations counts per parameter, and a large model needs no more than a small one.
    let evaluation_limit = (120 / (start.len() + 1)).clamp(1, 10);
    let solver = LevenbergMarquardt::new().with_ftol(tolerance).with_xtol(1e-10).with_patience(evaluation_limit);
    for _ in (0..=RESTARTS).filter(|_| !start.is_empty() && cost.is_finite()) {
        let parameters = DVector::from_column_slice(&minimum.parameters);
        let (solved, report) = solver.minimize(Rotated { residuals: RefCell::new(&mut *residuals), parameters });
        let cost = 2.0 * report.objective_function;
        let has_stalled = cost > (1.0 - STALLED_GAIN) * minimum.cost;
        let is_exhausted = report.termination == TerminationReason::LostPatience;
        let is_converged = match report.termination {
            TerminationReason::NoImprovementPossible(_) => true,
            TerminationReason::LostPatience => has_stalled,
            other => other.was_successful(),
        };
        minimum = Minimum { cost, parameters: solved.parameters.data.into(), is_converged };
        // A coarse tolerance is for starting values, which need not converge.
        if is_converged || !is_exhausted || tolerance >= 1e-3 {
            break;
        }
    }
    minimum
}

#[cfg(test)]
mod tests {
    use super::{Matrix, Residuals, minimise};

    /// The residual `p − 2`, with this derivative.
    struct Line(f64);

    impl Residuals for Line {
        fn compute_cost(&mut self, parameters: &[f64]) -> f64 {
            (parameters[0] - 2.0).powi(2) + 1.0
        }

        fn compute_gram(&mut self, parameters: &[f64]) -> Matrix {
            let product = (parameters[0] - 2.0) * self.0;
            Matrix::from_row_slice(2, 2, &[self.compute_cost(parameters), product, product, self.0 * self.0])
        }
    }

    #[test]
    fn a_non_finite_derivative_is_not_convergence() {
        let minimum = minimise(&mut Line(1.0), &[5.0], 1e-9);
        assert!(minimum.is_converged && (minimum.parameters[0] - 2.0).abs() < 1e-6);
        assert!(!minimise(&mut Line(f64::NAN), &[5.0], 1e-9).is_converged);
        assert!(!minimise(&mut Line(1.0), &[f64::NAN], 1e-9).is_converged);
    }
}
