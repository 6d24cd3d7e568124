//! Regulators whose cost couples the state and the input.
//!
//! The input `v = u + R⁻¹Nᵀx` removes the cross term. It leaves the plant `A − B R⁻¹Nᵀ` and the weight `Q − N R⁻¹Nᵀ`,
//! with the same Riccati solution and the same closed loop.

use super::matrix::{Matrix, is_tame};
use super::riccati::{Regulator, check_weights, dlqr, lqr};
use crate::base::error::{Error, Result};

type Solver = fn(&Matrix, &Matrix, &Matrix, &Matrix) -> Result<Regulator>;

/// The gain that minimises `∫ xᵀQx + uᵀRu + 2 xᵀNu dt` for `x' = A x + B u`.
///
/// # Errors
/// As for [`lqr`], and if `Q − N R⁻¹Nᵀ` is not positive semidefinite.
pub fn lqr_with_cross_term(a: &Matrix, b: &Matrix, q: &Matrix, r: &Matrix, n: &Matrix) -> Result<Regulator> {
    solve_decoupled(lqr, [a, b, q, r, n])
}

/// The gain that minimises `Σ xᵀQx + uᵀRu + 2 xᵀNu` for `x⁺ = A x + B u`.
///
/// # Errors
/// As for [`lqr_with_cross_term`].
pub fn dlqr_with_cross_term(a: &Matrix, b: &Matrix, q: &Matrix, r: &Matrix, n: &Matrix) -> Result<Regulator> {
    solve_decoupled(dlqr, [a, b, q, r, n])
}

fn solve_decoupled(solver: Solver, [a, b, q, r, n]: [&Matrix; 5]) -> Result<Regulator> {
    let (states, inputs) = b.shape();
    if b.is_empty() || [a.shape(), q.shape(), r.shape()] != [(states, states), (states, states), (inputs, inputs)] {
        // The solver names the matrix of the wrong shape.
        return solver(a, b, q, r);
    }
    if n.shape() != (states, inputs) || !is_tame(n) {
        return Err(Error::input(format!("N must be {states} × {inputs} and finite")));
    }
    check_weights("Q", q, false)?;
    check_weights("R", r, true)?;
    let coupling = r.clone().cholesky().map(|factor| factor.solve(&n.transpose()));
    let reduced = coupling.as_ref().and_then(|coupling| subtract_semidefinite(q, &(n * coupling)));
    let (Some(coupling), Some(reduced)) = (coupling, reduced) else {
        return Err(Error::input(
            "N is too large for Q and R: Q − N R⁻¹ Nᵀ must be positive semidefinite, or the cost would reward an error",
        ));
    };
    let regulator = solver(&(a - b * &coupling), b, &reduced, r)?;
    Ok(Regulator { gain: regulator.gain + coupling, ..regulator })
}

/// `q − term`, unless it is indefinite by more than rounding. A cost on an output `C x + D u` makes the difference
/// singular, so an eigenvalue of the size of rounding is set to zero.
fn subtract_semidefinite(q: &Matrix, term: &Matrix) -> Option<Matrix> {
    let scales =
        q.diagonal().zip_map(&term.diagonal(), f64::max).map(|size| if size > 0.0 { size.sqrt() } else { 1.0 });
    let scales = &scales * scales.transpose();
    let scaled = (q - term).component_div(&scales);
    let mut eigen = Some((&scaled + scaled.transpose()) / 2.0).filter(is_tame)?.symmetric_eigen();
    if eigen.eigenvalues.min() < -1e-10 {
        return None;
    }
    eigen.eigenvalues.apply(|value| *value = if *value > 1e-12 { *value } else { 0.0 });
    Some(eigen.recompose().component_mul(&scales))
}
