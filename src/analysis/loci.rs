//! The characteristic loci: the eigenvalues of S as continuous curves over frequency.
//!
//! The same change at every input multiplies each eigenvalue of L alike, so each curve is a scalar loop whose margins
//! hold for all inputs changed together.

use nalgebra::Schur;

use super::structured::{ComplexMatrix, balance_osborne};
use crate::linear::Complex;

pub(super) struct Loci<'a> {
    omegas: &'a [f64],
    /// For each eigenvalue, its value at each frequency.
    pub curves: Vec<Vec<Complex>>,
}

impl<'a> Loci<'a> {
    /// From the `matrices` at `omegas`. Each eigenvalue continues the nearest curve.
    pub fn new(omegas: &'a [f64], matrices: &[ComplexMatrix]) -> Self {
        let mut curves: Vec<_> =
            compute_eigenvalues(matrices[0].clone()).into_iter().map(|value| vec![value]).collect();
        for (last, matrix) in matrices[1..].iter().enumerate() {
            let values = compute_eigenvalues(matrix.clone());
            let distances = |(curve, points): (usize, &Vec<Complex>)| {
                let end = points[last];
                values.iter().enumerate().map(move |(index, value)| ((value - end).norm_sqr(), curve, index))
            };
            let mut pairs: Vec<_> = curves.iter().enumerate().flat_map(distances).collect();
            pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut is_assigned = vec![false; values.len()];
            for (_, curve, index) in pairs {
                if curves[curve].len() == last + 1 && !std::mem::replace(&mut is_assigned[index], true) {
                    curves[curve].push(values[index]);
                }
            }
        }
        Self { omegas, curves }
    }

    /// The eigenvalue of `matrix`, which is S at `omega`, that lies on the curve numbered `curve`.
    pub fn select(&self, curve: usize, omega: f64, matrix: ComplexMatrix) -> Complex {
        let next = self.omegas.partition_point(|&other| other < omega).clamp(1, self.omegas.len() - 1);
        let fraction = ((omega - self.omegas[next - 1]) / (self.omegas[next] - self.omegas[next - 1])).max(0.0);
        let expected = self.curves[curve][next - 1] * (1.0 - fraction) + self.curves[curve][next] * fraction;
        let nearest = |a: &Complex, b: &Complex| (a - expected).norm_sqr().total_cmp(&(b - expected).norm_sqr());
        compute_eigenvalues(matrix).into_iter().min_by(nearest).unwrap_or(expected)
    }
}

/// They are NaN if the QR iteration does not converge at any tolerance.
fn compute_eigenvalues(matrix: ComplexMatrix) -> Vec<Complex> {
    let (size, balanced) = (matrix.nrows(), balance_osborne(matrix));
    let attempt = |tolerance: f64| Schur::try_new(balanced.clone(), tolerance, 100 * size)?.eigenvalues();
    [f64::EPSILON, 1e-13, 1e-10]
        .into_iter()
        .find_map(attempt)
        .map_or(vec![f64::NAN.into(); size], |values| values.data.into())
}
