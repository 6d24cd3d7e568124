//! Matrix functions, wrapped so that hard inputs neither hang nor panic.

use nalgebra::{DMatrix, DVector, Schur};

use super::balance::{balance, balance_block, find_blocks};

/// A real matrix of any size.
pub type Matrix = DMatrix<f64>;
/// A complex number.
pub type Complex = nalgebra::Complex<f64>;

/// Past this, products of entries overflow.
const LARGEST_ENTRY: f64 = 1e100;

pub(super) fn is_tame(matrix: &Matrix) -> bool {
    matrix.iter().all(|entry| entry.abs() < LARGEST_ENTRY)
}

/// The matrix as a list of rows.
pub fn rows(matrix: &Matrix) -> Vec<Vec<f64>> {
    matrix.row_iter().map(|row| row.iter().map(|entry| entry + 0.0).collect()).collect()
}

/// The eigenvalues, by falling real part. They are NaN for a matrix that is not finite.
pub fn eigenvalues(a: &Matrix) -> Vec<Complex> {
    compute_eigenvalues(a, 0.0)
}

/// Like [`eigenvalues`], with each cluster that rounding has scattered about zero put back at zero. `tolerance` is the
/// relative error of the entries of `a`.
pub fn compute_eigenvalues(a: &Matrix, tolerance: f64) -> Vec<Complex> {
    let failed = vec![Complex::new(f64::NAN, 0.0); a.nrows()];
    if !is_tame(a) {
        return failed;
    }
    // Solving each block alone keeps chains of integrators, delays and repeated factors from scattering.
    let mut values = Vec::new();
    for block in find_blocks(a) {
        if let [state] = block[..] {
            values.push(a[(state, state)].into());
            continue;
        }
        let part = balance_block(a, &block).0;
        let norm = part.amax();
        let Some(mut found) = schur_eigenvalues(part) else { return failed };
        if tolerance > 0.0 {
            snap_zero_cluster(&mut found, norm, tolerance);
        }
        values.extend(found);
    }
    values.sort_by(|p, q| q.re.total_cmp(&p.re).then(q.im.total_cmp(&p.im)));
    values
}

/// A k-fold zero scatters by the k-th root of the rounding, but the cluster's first k power sums stay as small as the
/// rounding itself. Those of slow poles do not.
fn snap_zero_cluster(values: &mut [Complex], norm: f64, tolerance: f64) {
    values.sort_by(|p, q| p.norm().total_cmp(&q.norm()));
    let is_cluster = |&count: &usize| {
        let power_sum = |power: i32| values[..count].iter().map(|value| (value / norm).powi(power)).sum::<Complex>();
        (1..=count as i32).all(|power| power_sum(power).norm() < tolerance)
    };
    let count = (1..=values.len().min(8)).rfind(is_cluster).unwrap_or(0);
    values[..count].fill(Complex::ZERO);
}

/// nalgebra's QR iteration has no exceptional shifts and can cycle, so a stalled one restarts in another basis.
fn schur_eigenvalues(mut a: Matrix) -> Option<Vec<Complex>> {
    let n = a.nrows();
    for attempt in 0..6 {
        if let Some(schur) = Schur::try_new(a.clone(), f64::EPSILON * 8_f64.powi(attempt), 60 * n + 200) {
            // A double real eigenvalue can leave a 2 × 2 block whose imaginary part comes out as NaN.
            let values = schur.complex_eigenvalues();
            return Some(values.iter().map(|p| Complex::new(p.re, if p.im.is_nan() { 0.0 } else { p.im })).collect());
        }
        let axis = DVector::from_fn(n, |i, _| libm::sin((i * i + 1) as f64 + f64::from(attempt))).normalize();
        let mirror = Matrix::identity(n, n) - 2.0 * &axis * axis.transpose();
        a = &mirror * a * &mirror;
    }
    None
}

/// `e^(A h)` and `∫₀ʰ e^(A s) ds`, so that `x' = A x + w` moves `x` to `Φ x + Γ w` in a time `h`.
pub fn transition(a: &Matrix, h: f64) -> (Matrix, Matrix) {
    let (n, joined) = (a.nrows(), compute_transitions(a, h, 1));
    (joined.columns(0, n).into(), joined.columns(n, n).into())
}

/// `[Φ Γ₀ Γ₁ …]` with `term_count` Γs, so that `x' = A x + Σ wₖ (t/h)ᵏ / k!` moves `x` to `Φ x + Σ Γₖ wₖ` in a time `h`.
pub fn compute_transitions(a: &Matrix, h: f64, term_count: usize) -> Matrix {
    let (n, size) = (a.nrows(), (1 + term_count) * a.nrows());
    let failed = Matrix::repeat(n, size, f64::NAN);
    if n == 0 || !is_tame(a) || !h.is_finite() {
        return failed;
    }
    let (even, scales) = balance(a, &Matrix::zeros(n, 0), Some(h.recip()).filter(|rate| rate.is_normal()));
    if !(&even * h).iter().all(|entry| entry.abs() < 1e30) {
        return failed;
    }
    // The exponential of [A h, I, 0; 0, 0, I; 0, 0, 0] holds them all in its first rows. Halving first keeps the powers
    // that `exp` forms in range.
    let halvings = ((even.amax() * h).log2().ceil() - 20.0).max(0.0) as i32;
    let mut block = Matrix::zeros(size, size);
    block.view_mut((0, 0), (n, n)).copy_from(&(even * h));
    block.view_mut((0, n), (size - n, size - n)).fill_with_identity();
    let block = (0..halvings).fold((block * 0.5_f64.powi(halvings)).exp(), |power, _| &power * &power);
    Matrix::from_fn(n, size, |i, j| block[(i, j)] * scales[i] / scales[j % n] * if j < n { 1.0 } else { h })
}

/// The smallest `X` that brings `A X` nearest to `B`, with each column of `A` counted in its own unit.
pub fn least_squares(a: &Matrix, b: &Matrix) -> Matrix {
    let none = Matrix::zeros(a.ncols(), b.ncols());
    if a.is_empty() || !is_tame(a) {
        return none;
    }
    let units = Matrix::from_diagonal(&DVector::from_fn(a.ncols(), |j, _| match a.column(j).amax() {
        0.0 => 1.0,
        size => 1.0 / size,
    }));
    let solution = (a * &units).try_svd(true, true, f64::EPSILON, 100_000).and_then(|svd| svd.solve(b, 1e-12).ok());
    solution.map_or(none, |x| units * x)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn a_cyclic_shift_has_the_roots_of_unity() {
        for n in 2..12 {
            let values = eigenvalues(&Matrix::from_fn(n, n, |i, j| f64::from(j == (i + 1) % n)));
            for k in 0..n {
                let root = Complex::new(0.0, TAU * k as f64 / n as f64).exp();
                assert!(values.iter().any(|value| (value - root).norm() < 1e-12), "{n}: {values:?}");
            }
        }
    }

    #[test]
    fn a_very_stiff_transition_is_exact() {
        let (phi, gamma) = transition(&Matrix::from_row_slice(2, 2, &[-1.0, 1.0, 0.0, -1e9]), 0.1);
        assert!((phi[(0, 0)] - (-0.1_f64).exp()).abs() < 1e-8);
        assert!((gamma[(1, 1)] * 1e9 - 1.0).abs() < 1e-8);
    }
}
