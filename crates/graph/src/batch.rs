//! `f32` kernels for training dense layers. A batch is a row of samples for each unit.
//!
//! They use one vector size on every CPU, so sums run in the same order and training gives the same weights.

use fearless_simd::{dispatch, f32x16, prelude::*};

use crate::lanes::{Bundle, Lanes, SimdLevel};
use crate::machine::dense;
use crate::{Unary, math};

/// The number of samples in a batch must be a multiple of this.
pub const GRANULE: usize = 32;

type Block<S> = Bundle<S, f32x16<S>, 2>;
type Half<S> = Bundle<S, f32x16<S>, 1>;

/// Rows of samples in one allocation, addressed by their number.
pub struct Batch {
    samples: usize,
    values: Vec<f32>,
    start: usize,
    level: SimdLevel,
}

impl Batch {
    /// `rows` rows of zeros.
    pub fn new(rows: usize, samples: usize) -> Self {
        assert!(samples.is_multiple_of(GRANULE), "a batch is a whole number of granules");
        let values = vec![0.0; rows * samples + GRANULE];
        let start = values.as_ptr().align_offset(64).min(GRANULE);
        Self { samples, values, start, level: SimdLevel::current() }
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[self.at(row)..][..self.samples]
    }

    /// One row, to be set.
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let start = self.at(row);
        &mut self.values[start..][..self.samples]
    }

    /// One row to read and another to set.
    pub fn pair_mut(&mut self, read: usize, set: usize) -> (&[f32], &mut [f32]) {
        let ranges = [read, set].map(|row| self.at(row)..self.at(row + 1));
        let [read, set] = self.values.get_disjoint_mut(ranges).expect("two different rows of the batch");
        (read, set)
    }

    /// The dot product of two rows.
    pub fn dot(&self, left: usize, right: usize) -> f32 {
        dispatch!(self.level.0, simd => self.dot_block::<_, 1>(simd, left, right)[0])
    }

    /// Writes `weights · x + bias` to the rows from `to`, where x is the rows from `from`.
    pub fn dense(&mut self, weights: &[f32], bias: &[f32], from: usize, to: usize) {
        let (samples, from, to, width) = (self.samples, self.at(from), self.at(to), weights.len() / bias.len());
        dispatch!(self.level.0, simd => for offset in (0..samples).step_by(GRANULE) {
            let inputs = (0..width).map(|row| from + row * samples + offset);
            dense::<_, f32x16<_>, 2>(simd, weights, bias, &mut self.values, inputs, |row| to + row * samples + offset);
        });
    }

    /// Writes the activation of `count` rows. It is one of ELU, ReLU and tanh.
    pub fn activate(&mut self, activation: Unary, from: usize, to: usize, count: usize) {
        let (from, to, length) = (self.at(from), self.at(to), count * self.samples);
        dispatch!(self.level.0, simd => for offset in (0..length).step_by(GRANULE) {
            let x = Block::load(simd, &self.values[from + offset..]);
            let y = match activation {
                Unary::Elu => math::elu(x),
                Unary::Tanh => math::tanh(x),
                _ => Unary::Relu.apply(x),
            };
            y.store(&mut self.values[to + offset..]);
        });
    }

    /// Multiplies `count` rows of `gradients` by the activation's slope, which follows from its `outputs`.
    pub fn pull_back(&mut self, activation: Unary, outputs: usize, gradients: usize, count: usize) {
        let (outputs, gradients, length) = (self.at(outputs), self.at(gradients), count * self.samples);
        dispatch!(self.level.0, simd => for offset in (0..length).step_by(GRANULE) {
            let y = Block::load(simd, &self.values[outputs + offset..]);
            let (zero, one) = (y.constant(0.0), y.constant(1.0));
            let slope = match activation {
                Unary::Elu => math::min(y, zero) + one,
                Unary::Tanh => one - y * y,
                _ => zero.if_less(y, one, zero),
            };
            (Block::load(simd, &self.values[gradients + offset..]) * slope).store(&mut self.values[gradients + offset..]);
        });
    }

    /// Writes to `products` the dot product of row `left` with each of the rows from `right`.
    pub fn dots(&self, left: usize, right: usize, products: &mut [f32]) {
        dispatch!(self.level.0, simd => {
            let (blocks, rest) = products.as_chunks_mut::<3>();
            for (block, products) in blocks.iter_mut().enumerate() {
                *products = self.dot_block(simd, left, right + 3 * block);
            }
            for (index, product) in rest.iter_mut().enumerate() {
                [*product] = self.dot_block(simd, left, right + 3 * blocks.len() + index);
            }
        });
    }

    #[inline(always)]
    fn dot_block<S: Simd, const ROWS: usize>(&self, simd: S, left: usize, right: usize) -> [f32; ROWS] {
        let left = self.row(left).as_chunks::<16>().0;
        let right: [_; ROWS] = std::array::from_fn(|row| &self.row(right + row).as_chunks::<16>().0[..left.len()]);
        let mut sums = [Half::zero(simd); ROWS];
        for (index, left) in left.iter().enumerate() {
            let left = Half::load(simd, left);
            for row in 0..ROWS {
                sums[row] = left.fma(Half::load(simd, &right[row][index]), sums[row]);
            }
        }
        let mut totals = [0.0; ROWS];
        for row in 0..ROWS {
            let (low, high) = sums[row].0[0].split();
            let (low, high) = (low + high).split();
            let four = low + high;
            totals[row] = (four[0] + four[2]) + (four[1] + four[3]);
        }
        totals
    }

    fn at(&self, row: usize) -> usize {
        self.start + row * self.samples
    }
}
