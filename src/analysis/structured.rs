//! The structured singular value μ of a square matrix, for an independent complex change at each input.
//!
//! It is computed as its upper bound, the least σ̄(D M D⁻¹) over diagonal D, which is exact for up to three inputs.
//! Unlike σ̄(M), it does not depend on the inputs' units.

use nalgebra::{DMatrix, DVector};

use crate::linear::{Complex, Matrix};

pub(super) type ComplexMatrix = DMatrix<Complex>;

const BALANCING_SWEEPS: usize = 12;
const BFGS_ITERATIONS: usize = 80;

/// Osborne's iteration: the `D M D⁻¹` with about the least Frobenius norm. For two inputs, that D is the best.
pub(super) fn balance_osborne(mut matrix: ComplexMatrix) -> ComplexMatrix {
    let size = matrix.nrows();
    for _ in 0..BALANCING_SWEEPS {
        let mut is_balanced = true;
        for i in 0..size {
            let others = || (0..size).filter(|&j| j != i);
            let row: f64 = others().map(|j| matrix[(i, j)].norm_sqr()).sum();
            let column: f64 = others().map(|j| matrix[(j, i)].norm_sqr()).sum();
            // An input that is coupled in one direction only can be decoupled by scaling.
            let factor = (column / row).sqrt().sqrt();
            let (row_factor, column_factor) = if factor.is_normal() { (factor, factor.recip()) } else { (0.0, 0.0) };
            for j in others() {
                matrix[(i, j)] *= row_factor;
                matrix[(j, i)] *= column_factor;
            }
            is_balanced &= !factor.is_normal() || (factor - 1.0).abs() < 0.01;
        }
        if is_balanced {
            break;
        }
    }
    matrix
}

/// A quick upper bound on μ, usually within a few per cent.
pub(super) fn estimate_mu(matrix: &ComplexMatrix) -> f64 {
    if matrix.len() == 1 {
        return matrix[0].norm();
    }
    let balanced = balance_osborne(matrix.clone());
    balanced.try_svd(false, false, f64::EPSILON, 1_000).map_or(f64::INFINITY, |svd| svd.singular_values[0])
}

/// μ, or some upper bound on it that is at most `sufficient`.
///
/// log σ̄ is convex in log D but not smooth, and BFGS with a weak Wolfe line search converges on such functions.
pub(super) fn compute_mu(matrix: &ComplexMatrix, sufficient: f64) -> f64 {
    let size = matrix.nrows();
    if size <= 2 {
        return estimate_mu(matrix);
    }
    let balanced = balance_osborne(matrix.clone());
    let evaluate = |logs: &DVector<f64>| {
        let scaled = balanced.map_with_location(|i, j, entry| entry * libm::exp(logs[i] - logs[j]));
        let svd = scaled.try_svd(true, true, f64::EPSILON, 1_000)?;
        let (left, right) = (svd.u?, svd.v_t?);
        let gradient = DVector::from_fn(size, |i, _| left[(i, 0)].norm_sqr() - right[(0, i)].norm_sqr());
        Some((libm::log(svd.singular_values[0]), gradient))
    };
    let (mut logs, mut inverse_hessian) = (DVector::zeros(size), Matrix::identity(size, size));
    let Some((mut value, mut gradient)) = evaluate(&logs) else { return f64::INFINITY };
    for _ in 0..BFGS_ITERATIONS {
        let direction = -(&inverse_hessian * &gradient);
        let derivative = direction.dot(&gradient);
        if libm::exp(value) <= sufficient || derivative > -1e-9 {
            break;
        }
        let (mut shortest, mut longest, mut length) = (0.0, f64::INFINITY, 1.0);
        let accepted = (0..20).find_map(|_| {
            let (next_value, next_gradient) = evaluate(&(&logs + &direction * length))?;
            if next_value > value + 1e-4 * length * derivative {
                longest = length;
            } else if direction.dot(&next_gradient) < 0.9 * derivative {
                shortest = length;
            } else {
                return Some((&direction * length, next_value, next_gradient));
            }
            length = if longest.is_finite() { (shortest + longest) / 2.0 } else { 2.0 * length };
            None
        });
        let Some((step, next_value, next_gradient)) = accepted else { break };
        let change = &next_gradient - &gradient;
        let curvature = step.dot(&change);
        let projection = Matrix::identity(size, size) - &step * change.transpose() / curvature;
        inverse_hessian = &projection * inverse_hessian * projection.transpose() + &step * step.transpose() / curvature;
        (logs, value, gradient) = (logs + step, next_value, next_gradient);
    }
    libm::exp(value)
}

/// The index of the matrix with the largest μ. The quick bound rules out most of them.
pub(super) fn find_largest_mu(matrices: &[ComplexMatrix]) -> usize {
    let mut bounds: Vec<(f64, usize)> = matrices.iter().map(estimate_mu).zip(0..).collect();
    bounds.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut largest, mut largest_index) = (0.0, 0);
    for (bound, index) in bounds {
        let sufficient = largest * (1.0 + 1e-6);
        if bound <= sufficient {
            break;
        }
        let mu = compute_mu(&matrices[index], sufficient);
        if mu > sufficient {
            (largest, largest_index) = (mu, index);
        }
    }
    largest_index
}
