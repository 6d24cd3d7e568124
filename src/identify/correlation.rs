//! The correlation of residuals, and the uncertainty of fitted parameters that follows from it.

use nalgebra::DVector;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::solve::{compute_gram, compute_spectrum, dot};
use crate::linear::Matrix;

/// The most past residuals that the model of their correlation uses.
const MEMORY: usize = 12;
/// The eigenvalue of the scaled normal matrix below which the log does not see a direction.
const SINGULAR: f64 = 1e-11;

/// Residuals as an autoregression: each is a weighted sum of those before, plus fresh noise.
pub struct Correlation {
    pub weights: Vec<f64>,
    fresh_variance: f64,
    /// How many independent samples they are worth.
    pub samples: f64,
}

impl Correlation {
    /// By Levinson's recursion, with the order that Akaike's criterion picks.
    pub fn estimate(residuals: &[f64]) -> Self {
        let count = residuals.len() as f64;
        let covariances: Vec<_> =
            (0..=MEMORY.min(residuals.len() / 10)).map(|lag| dot(residuals, &residuals[lag..]) / count).collect();
        let (mut weights, mut variance) = (Vec::<f64>::new(), covariances[0]);
        let criterion = |weights: &[f64], variance: f64| count * variance.ln() + 2.0 * weights.len() as f64;
        let mut best = (weights.clone(), variance);
        for order in 1..covariances.len() {
            let explained: f64 = weights
                .iter()
                .zip(covariances[1..order].iter().rev())
                .map(|(weight, covariance)| weight * covariance)
                .sum();
            let reflection = (covariances[order] - explained) / variance;
            weights = weights
                .iter()
                .zip(weights.iter().rev())
                .map(|(own, mirror)| own - reflection * mirror)
                .chain([reflection])
                .collect();
            variance *= 1.0 - reflection * reflection;
            if criterion(&weights, variance) < criterion(&best.0, best.1) {
                best = (weights.clone(), variance);
            }
        }
        let (weights, fresh_variance) = best;
        let samples = count * covariances[0] * (1.0 - weights.iter().sum::<f64>()).powi(2) / fresh_variance;
        Self { weights, fresh_variance, samples: samples.min(count).max(5.0) }
    }

    /// `JᵀΣJ`, where Σ is the residuals' covariance.
    fn weigh(&self, derivatives: Vec<&[f64]>) -> Matrix {
        let filtered = derivatives.into_iter().map(|derivative| {
            let mut filtered = derivative.to_vec();
            for row in (0..filtered.len()).rev().filter(|_| !self.weights.is_empty()) {
                filtered[row] += dot(&self.weights, &filtered[row + 1..]);
            }
            filtered
        });
        compute_gram(&filtered.collect::<Vec<_>>()) * self.fresh_variance
    }
}

/// Replaces `signal` by what the autoregression with `weights` does not predict. Rows without a full past become zero.
pub fn whiten(weights: &[f64], signal: &mut [f64]) {
    let reversed: Vec<f64> = weights.iter().rev().copied().collect();
    for row in (0..signal.len()).rev() {
        signal[row] =
            row.checked_sub(weights.len()).map_or(0.0, |first| signal[row] - dot(&reversed, &signal[first..row]));
    }
}

/// The covariance of fitted parameters, scaled so that a deviation is half the width of a 95 % interval.
pub struct Covariance {
    matrix: Matrix,
    /// Each parameter's scale, and in those scales the directions that the log does not see.
    scales: DVector<f64>,
    null_space: Matrix,
}

impl Covariance {
    /// From `residuals` and their `derivatives`, which hold `output_count` outputs one after another.
    pub fn estimate(residuals: &[f64], derivatives: &[Vec<f64>], output_count: usize) -> Self {
        let (rows, n) = (residuals.len() / output_count, derivatives.len());
        let Some((scales, values, vectors)) = (n > 0).then(|| compute_spectrum(&compute_gram(derivatives))).flatten()
        else {
            return Self {
                matrix: Matrix::zeros(n, n),
                scales: DVector::repeat(n, 1.0),
                null_space: Matrix::identity(n, n),
            };
        };
        let inverse_values = values.map(|value| if value < SINGULAR { 0.0 } else { value.recip() });
        let inverse = &vectors * Matrix::from_diagonal(&inverse_values) * vectors.transpose();
        let inverse = inverse.component_div(&(&scales * scales.transpose()));
        let (mut middle, mut samples) = (Matrix::zeros(n, n), 0.0);
        for span in (0..output_count).map(|output| output * rows..(output + 1) * rows) {
            let correlation = Correlation::estimate(&residuals[span.clone()]);
            middle += correlation.weigh(derivatives.iter().map(|derivative| &derivative[span.clone()]).collect());
            samples += correlation.samples;
        }
        // The fit has absorbed some of the noise, and mostly its slow part, which the intervals depend on. So each
        // parameter costs more than one of the independent samples.
        let freedom = (samples - 3.0 * n as f64).max(samples / 2.0);
        let quantile =
            StudentsT::new(0.0, 1.0, freedom.min(1e3)).map_or(f64::INFINITY, |student| student.inverse_cdf(0.975));
        let singular: Vec<usize> = (0..n).filter(|&mode| values[mode] < SINGULAR).collect();
        Self {
            matrix: &inverse * middle * &inverse * (quantile * quantile * samples / freedom),
            scales,
            null_space: vectors.select_columns(&singular),
        }
    }

    /// Half the width of the 95 % interval of a quantity with this `gradient`, given as parameter index and value. It is
    /// infinite where the quantity changes in a direction that the log does not see.
    pub fn compute_half_width(&self, gradient: &[(usize, f64)]) -> f64 {
        let mut dense = DVector::zeros(self.scales.len());
        gradient.iter().for_each(|&(index, value)| dense[index] += value);
        let scaled = dense.component_div(&self.scales);
        let variance = dense.dot(&(&self.matrix * &dense));
        let is_hidden = self.null_space.tr_mul(&scaled).iter().any(|part| part.abs() > 1e-3 * scaled.norm());
        if is_hidden || variance.is_nan() { f64::INFINITY } else { variance.max(0.0).sqrt() }
    }
}
