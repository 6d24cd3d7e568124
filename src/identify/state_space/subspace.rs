//! First estimates of a plant's poles and output directions, by the PO-MOESP subspace method.

use nalgebra::{DMatrix, DVector};

use crate::base::sample::{deviation, mean};
use crate::identify::record::Record;
use crate::identify::solve::dot;
use crate::linear::{Complex, Matrix, eigenvalues, least_squares};

/// A continuous pole with a non-negative imaginary part, and the outputs' amplitudes in its mode.
pub(super) struct Mode {
    pub pole: Complex,
    pub direction: DVector<Complex>,
}

/// The extended observability matrix of every order: its first columns are those of a lower one.
pub(super) struct Subspace {
    observability: Matrix,
    output_scales: Vec<f64>,
    period: f64,
}

impl Subspace {
    /// From means over `stride` rows, with the inputs `shift` rows later, for orders up to `max_order`. The rows count as
    /// evenly spaced. `None` if they are too few.
    pub fn new(record: &Record, stride: usize, shift: usize, max_order: usize) -> Option<Self> {
        let (m, p) = (record.inputs.len(), record.outputs.len());
        let width = m + p;
        let horizon = ((2 * max_order).div_ceil(p) + 2).max(8).min(record.rows() / stride / (4 * width));
        let scales: Vec<f64> = record.inputs.iter().chain(&record.outputs).map(|signal| deviation(signal)).collect();

        // The Gram matrix of each signal at each lag, from which the means are then taken out.
        let size = 2 * horizon * width;
        let (mut gram, mut sums, mut column_count) = (Matrix::zeros(size, size), DVector::zeros(size), 0);
        for piece in record.pieces().filter(|piece| horizon >= 2 && piece.len() >= shift + 3 * horizon * stride) {
            let inputs = record.inputs.iter().map(|input| &input[piece.start..piece.end - shift]);
            let outputs = record.outputs.iter().map(|output| &output[piece.start + shift..piece.end]);
            let whole = record.inputs.iter().chain(&record.outputs).zip(&scales);
            let normalise = |(signal, (whole, scale)): (&[f64], (&Vec<f64>, &f64))| {
                let centre = mean(whole);
                signal.chunks_exact(stride).map(|chunk| (mean(chunk) - centre) / scale).collect()
            };
            let signals: Vec<Vec<f64>> = inputs.chain(outputs).zip(whole).map(normalise).collect();
            column_count += add_lagged_products(&signals, 2 * horizon, &mut gram, &mut sums);
        }
        if column_count <= size {
            return None;
        }
        gram.fill_upper_triangle_with_lower_triangle();
        gram.ger(-1.0 / column_count as f64, &sums, &sums, 1.0);

        // Future inputs, the past, and future outputs. The Cholesky factor is the L of the data's LQ decomposition.
        let select_future = |signals: std::ops::Range<usize>| {
            (horizon..2 * horizon).flat_map(move |lag| signals.clone().map(move |signal| lag * width + signal))
        };
        let order: Vec<usize> = select_future(0..m).chain(0..horizon * width).chain(select_future(m..width)).collect();
        let ridge = Matrix::identity(size, size) * (1e-10 * column_count as f64);
        let factor = (gram.select_rows(&order).select_columns(&order) + ridge).cholesky()?.unpack();
        let projection = factor.view((size - horizon * p, horizon * m), (horizon * p, horizon * width));
        let eigen = (projection * projection.transpose()).try_symmetric_eigen(f64::EPSILON, 10_000)?;
        let mut ranks = Vec::from_iter(0..horizon * p);
        ranks.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        Some(Self {
            observability: eigen.eigenvectors.select_columns(&ranks),
            output_scales: scales[m..].into(),
            period: stride as f64 * record.period(),
        })
    }

    /// The stable modes of the model with `order` states, if the horizon allows so many.
    pub fn find_modes(&self, order: usize) -> Option<Vec<Mode>> {
        let p = self.output_scales.len();
        let row_count = self.observability.nrows().checked_sub(p).filter(|&count| count >= order)?;
        let [upper, lower] = [0, p].map(|first| self.observability.view((first, 0), (row_count, order)).into_owned());
        let a = least_squares(&upper, &lower);
        let c =
            upper.rows(0, p).map_with_location(|output, _, entry| Complex::from(entry * self.output_scales[output]));
        let to_mode = |value: Complex| {
            // One step of inverse iteration gives the eigenvector.
            let shifted = a.map(Complex::from) - DMatrix::identity(order, order) * (value + 1e-9);
            let vector = shifted.lu().solve(&DVector::from_fn(order, |row, _| (1.0 + row as f64).sqrt().into()))?;
            // No continuous pole of its own samples to a negative value, so that becomes a fast one.
            let logarithm = if value.im == 0.0 && value.re < 0.05 { Complex::from(-3.0) } else { value.ln() };
            let pole = Complex::new(-logarithm.re.abs().max(1e-6), logarithm.im) / self.period;
            Some(Mode { pole, direction: &c * vector.normalize() })
        };
        let values = eigenvalues(&a).into_iter();
        let values = values.map(|value| if value.im.abs() < 1e-9 { value.re.into() } else { value });
        values.filter(|value| value.im >= 0.0).map(to_mode).collect()
    }
}

/// Adds the products of `signals` at `lag_count` lags to the lower triangle of `gram`, and their sums to `sums`. Returns
/// the number of terms. Each entry follows from the one a lag before it, so the cost is linear in the lags.
fn add_lagged_products(signals: &[Vec<f64>], lag_count: usize, gram: &mut Matrix, sums: &mut DVector<f64>) -> usize {
    let (width, count) = (signals.len(), signals[0].len() + 1 - lag_count);
    for (i, later) in signals.iter().enumerate() {
        for distance in 0..lag_count {
            sums[distance * width + i] += later[distance..distance + count].iter().sum::<f64>();
            for (j, earlier) in signals.iter().enumerate().filter(|(j, _)| distance > 0 || *j <= i) {
                let later = &later[distance..];
                let mut product = dot(&later[..count], earlier);
                for lag in 0..lag_count - distance {
                    if lag > 0 {
                        product +=
                            later[lag - 1 + count] * earlier[lag - 1 + count] - later[lag - 1] * earlier[lag - 1];
                    }
                    gram[((lag + distance) * width + i, lag * width + j)] += product;
                }
            }
        }
    }
    count
}
