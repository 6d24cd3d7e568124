//! The interpreter loop, compiled once for each instruction set, precision and row width.

use std::sync::Arc;

use fearless_simd::{dispatch, prelude::*};

use super::fuse::Opcode;
use super::tape::{Instruction, PlacedLayer, Tape};
use crate::lanes::{Bundle, Lanes, Scalar, SimdLevel};
use crate::operation::{look_up, select};
use crate::rare::Rare;
use crate::{Binary, Noise, Unary, math};

/// How many vectors a row holds. Wide rows spread the cost of decoding an instruction; narrow ones waste less on a
/// small job.
#[derive(Clone, Copy)]
pub enum Width {
    One = 1,
    Four = 4,
    Sixteen = 16,
}

impl Width {
    /// The width for a job, and its lanes.
    pub(super) fn suiting<T: Scalar>(cases: usize, level: SimdLevel) -> (Self, usize) {
        fn vector_length<S: Simd, T: Scalar>(_: S) -> usize {
            T::Native::<S>::LEN
        }
        let vector = dispatch!(level.0, simd => vector_length::<_, T>(simd));
        let width = match cases.div_ceil(vector) {
            0..=1 => Self::One,
            2..=8 => Self::Four,
            _ => Self::Sixteen,
        };
        (width, width as usize * vector)
    }
}

/// What instructions refer to besides registers.
pub struct Data<T> {
    layers: Vec<Weights<T>>,
    tables: Vec<Arc<[f64]>>,
}

impl<T: Scalar> Data<T> {
    pub(super) fn new(tape: &Tape) -> Self {
        Self { layers: tape.layers.iter().map(Weights::new).collect(), tables: tape.tables.clone() }
    }
}

/// A dense layer in a machine's precision.
struct Weights<T> {
    inputs: Vec<u32>,
    outputs: Vec<u32>,
    weights: Vec<T>,
    bias: Vec<T>,
}

impl<T: Scalar> Weights<T> {
    fn new(layer: &PlacedLayer) -> Self {
        let narrow = |values: &[f64]| values.iter().copied().map(T::narrow).collect();
        let (inputs, outputs) = (layer.inputs.clone(), layer.outputs.clone());
        Self { inputs, outputs, weights: narrow(&layer.weights), bias: narrow(&layer.bias) }
    }
}

/// Entry points that are not generic, so that they are compiled here, with this crate's optimisation.
pub trait Precision: Scalar {
    #[doc(hidden)]
    fn execute(level: SimdLevel, width: Width, code: &[Instruction], data: &Data<Self>, rows: &mut [Self]);
    #[doc(hidden)]
    fn any_positive(level: SimdLevel, row: &[Self]) -> bool;
    #[doc(hidden)]
    fn positives(level: SimdLevel, row: &[Self]) -> [u64; 4];
    #[doc(hidden)]
    fn exchange(level: SimdLevel, row: &mut [Self], other: &mut [Self]);
    #[doc(hidden)]
    fn flush(level: SimdLevel, row: &mut [Self], smallest: Self);
    #[doc(hidden)]
    fn fill_with_noise(noise: &mut Noise, row: &mut [Self]);
}

macro_rules! precision {
    ($($float:ty),*) => {$(
        impl Precision for $float {
            fn execute(level: SimdLevel, width: Width, code: &[Instruction], data: &Data<Self>, rows: &mut [Self]) {
                match width {
                    Width::One => dispatch!(level.0, simd => execute::<_, Self, 1, 1>(simd, code, data, rows)),
                    Width::Four => dispatch!(level.0, simd => execute::<_, Self, 4, 1>(simd, code, data, rows)),
                    Width::Sixteen => dispatch!(level.0, simd => execute::<_, Self, 4, 4>(simd, code, data, rows)),
                }
            }

            fn fill_with_noise(noise: &mut Noise, row: &mut [Self]) {
                noise.write(row);
            }

            fn any_positive(level: SimdLevel, row: &[Self]) -> bool {
                dispatch!(level.0, _ => row.iter().fold(false, |any, &value| any | (value > 0.0)))
            }

            fn positives(level: SimdLevel, row: &[Self]) -> [u64; 4] {
                dispatch!(level.0, simd => positives(simd, row))
            }

            fn exchange(level: SimdLevel, row: &mut [Self], other: &mut [Self]) {
                dispatch!(level.0, _ => for (own, other) in row.iter_mut().zip(other) {
                    (*own, *other) = (*other, *own);
                })
            }

            fn flush(level: SimdLevel, row: &mut [Self], smallest: Self) {
                dispatch!(level.0, _ => for value in row {
                    // A product, since a choice becomes a masked store, which is slow on some CPUs.
                    *value *= value.abs().if_less(smallest, 0.0, 1.0);
                })
            }
        }
    )*};
}
precision!(f64, f32);

type Native<S, T, const N: usize> = Bundle<S, <T as SimdFloatElement>::Native<S>, N>;

/// A bit for each lane that is above zero.
#[inline(always)]
fn positives<S: Simd, T: Scalar>(simd: S, row: &[T]) -> [u64; 4] {
    let (mut bits, length) = ([0; 4], T::Native::<S>::LEN);
    for (place, vector) in row.chunks_exact(length).enumerate() {
        let above = T::Native::<S>::from_slice(simd, vector).simd_gt(T::Native::<S>::splat(simd, T::default()));
        bits[place * length / 64] |= above.to_bitmask() << (place * length % 64);
    }
    bits
}

/// Runs `code` on rows of `BUNDLES` bundles of `N` vectors.
#[inline(always)]
fn execute<S: Simd, T: Scalar, const N: usize, const BUNDLES: usize>(
    simd: S,
    code: &[Instruction],
    data: &Data<T>,
    values: &mut [T],
) {
    // Rows as arrays need one bounds check each, where slices need one for every bundle. An array's length cannot be
    // written in terms of the instruction set, so each possible one is listed, and only the right one is compiled.
    macro_rules! lengths {
        ($($length:literal)*) => {$(
            if const { BUNDLES * Native::<S, T, N>::LANES == $length } {
                return execute_rows::<S, T, N, $length>(simd, code, data, values.as_chunks_mut().0);
            }
        )*};
    }
    lengths!(2 4 8 16 32 64 128 256);
    unreachable!("a row holds from 2 to 256 lanes");
}

#[inline(always)]
fn execute_rows<S: Simd, T: Scalar, const N: usize, const ROW: usize>(
    simd: S,
    code: &[Instruction],
    data: &Data<T>,
    rows: &mut [[T; ROW]],
) {
    let lanes = Native::<S, T, N>::LANES;
    for instruction in code {
        let result = instruction.result as usize;
        macro_rules! each {
            (|$($operand:ident),*| $value:expr) => {{
                let [$($operand,)* ..] = instruction.operands;
                for bundle in 0..ROW / lanes {
                    $(let $operand = Native::<S, T, N>::load(simd, &rows[$operand as usize][bundle * lanes..]);)*
                    $value.store(&mut rows[result][bundle * lanes..]);
                }
            }};
        }
        match instruction.opcode {
            Opcode::Copy => each!(|a| a),
            Opcode::Neg => each!(|a| -a),
            Opcode::Abs => each!(|a| Unary::Abs.apply(a)),
            Opcode::Sqrt => each!(|a| Unary::Sqrt.apply(a)),
            Opcode::Floor => each!(|a| Unary::Floor.apply(a)),
            Opcode::Exp => each!(|a| math::exp(a)),
            Opcode::Tanh => each!(|a| math::tanh(a)),
            Opcode::Elu => each!(|a| math::elu(a)),
            Opcode::Relu => each!(|a| Unary::Relu.apply(a)),
            Opcode::SinCos => {
                let [angle, cosines, ..] = instruction.operands;
                for start in (0..ROW / lanes).map(|bundle| bundle * lanes) {
                    let (sine, cosine) = math::sin_cos(Native::<S, T, N>::load(simd, &rows[angle as usize][start..]));
                    sine.store(&mut rows[result][start..]);
                    cosine.store(&mut rows[cosines as usize][start..]);
                }
            }
            Opcode::Add => each!(|a, b| a + b),
            Opcode::Sub => each!(|a, b| a - b),
            Opcode::Mul => each!(|a, b| a * b),
            Opcode::Div => each!(|a, b| a / b),
            Opcode::Min => each!(|a, b| math::min(a, b)),
            Opcode::Max => each!(|a, b| math::max(a, b)),
            Opcode::Less => each!(|a, b| Binary::Less.apply(a, b)),
            Opcode::AtMost => each!(|a, b| Binary::AtMost.apply(a, b)),
            Opcode::Equal => each!(|a, b| Binary::Equal.apply(a, b)),
            Opcode::And => each!(|a, b| Binary::And.apply(a, b)),
            Opcode::Or => each!(|a, b| Binary::Or.apply(a, b)),
            Opcode::Select => each!(|a, b, c| select(a, b, c)),
            Opcode::MulAdd => each!(|a, b, c| a * b + c),
            Opcode::MulSub => each!(|a, b, c| a * b - c),
            Opcode::SubMul => each!(|a, b, c| c - a * b),
            Opcode::MulMul => each!(|a, b, c| a * b * c),
            Opcode::SumMul => each!(|a, b, c| (a + b) * c),
            Opcode::DifferenceMul => each!(|a, b, c| (a - b) * c),
            Opcode::AddAdd => each!(|a, b, c| a + b + c),
            Opcode::Dot => each!(|a, b, c, d| a * b + c * d),
            Opcode::Cross => each!(|a, b, c, d| a * b - c * d),
            Opcode::MulMulAdd => each!(|a, b, c, d| a * b * c + d),
            Opcode::SumMulAdd => each!(|a, b, c, d| (a + b) * c + d),
            Opcode::DotAdd => each!(|a, b, c, d, e| a * b + c * d + e),
            Opcode::DotMul => each!(|a, b, c, d, e| (a * b + c * d) * e),
            Opcode::CrossMul => each!(|a, b, c, d, e| (a * b - c * d) * e),
            Opcode::MulAddTwice => each!(|a, b, c, d, e| a * b + c + d * e),
            Opcode::DifferenceMulAdd => each!(|a, b, c, d| (a - b) * c + d),
            Opcode::SelectLess => each!(|a, b, c, d| a.if_less(b, c, d)),
            Opcode::OverRoot => each!(|a, b, c, d| a / (b * c + d).root()),
            Opcode::OverRootMul => each!(|a, b, c, d, e| a / (b * c + d).root() * e),
            Opcode::MulClamp => each!(|a, b, c, d| math::min(math::max(a * b, c), d)),
            Opcode::Clamp => each!(|a, b, c| math::min(math::max(a, b), c)),
            Opcode::NegClamp => each!(|a, b, c| math::min(math::max(-a, b), c)),
            Opcode::Exceeds => each!(|a, b| Binary::Less.apply(b, a.magnitude())),
            Opcode::ExceedsOr => each!(|a, b, c| exceeds_or(a, b, c)),
            Opcode::ExceedsOrAnd => each!(|a, b, c, d| select(d, exceeds_or(a, b, c), a.constant(0.0))),
            Opcode::Rare(function) => {
                let [a, b, ..] = instruction.operands;
                let places = [a as usize * ROW, b as usize * ROW, result * ROW];
                rare(simd, function, places, ROW, rows.as_flattened_mut());
            }
            Opcode::AtMostMulAdd => each!(|a, b, c, d| Binary::AtMost.apply(a, b) * c + d),
            Opcode::Lookup(table) => {
                let (table, indices) = (&*data.tables[table as usize], rows[instruction.operands[0] as usize]);
                rows[result].iter_mut().zip(indices).for_each(|(entry, index)| *entry = look_up(table, index));
            }
            Opcode::Dense => {
                let layer = &data.layers[instruction.operands[0] as usize];
                for bundle in 0..ROW / lanes {
                    let at = |register: u32| register as usize * ROW + bundle * lanes;
                    let (inputs, output) = (layer.inputs.iter().copied().map(at), |row: usize| at(layer.outputs[row]));
                    dense::<S, T::Native<S>, N>(
                        simd,
                        &layer.weights,
                        &layer.bias,
                        rows.as_flattened_mut(),
                        inputs,
                        output,
                    );
                }
            }
        }
    }
}

#[inline(always)]
fn exceeds_or<L: Lanes>(a: L, b: L, c: L) -> L {
    b.if_less(a.magnitude(), a.constant(1.0), select(c, a.constant(1.0), a.constant(0.0)))
}

/// One copy serves every width of row.
#[inline(never)]
fn rare<S: Simd, T: Scalar>(simd: S, function: Rare, [a, b, result]: [usize; 3], lanes: usize, rows: &mut [T]) {
    simd.vectorize(
        #[inline(always)]
        || {
            for lane in (0..lanes).step_by(Native::<S, T, 1>::LANES) {
                let (a, b) = (
                    Native::<S, T, 1>::load(simd, &rows[a + lane..]),
                    Native::<S, T, 1>::load(simd, &rows[b + lane..]),
                );
                function.apply(a, b).store(&mut rows[result + lane..]);
            }
        },
    );
}

/// One bundle of a dense layer. `inputs` and `output` say where in `rows` its operands and results start.
#[inline(always)]
pub(crate) fn dense<S: Simd, V: SimdFloat<S, Element: Scalar>, const N: usize>(
    simd: S,
    weights: &[V::Element],
    bias: &[V::Element],
    rows: &mut [V::Element],
    inputs: impl ExactSizeIterator<Item = usize> + Clone,
    output: impl Fn(usize) -> usize,
) {
    let width = inputs.len();
    let zero = Bundle::<S, V, N>::zero(simd);
    let mut row = 0;
    // Outputs that are summed together share each load, and hide one another's latency. Twelve sums just fit AVX2's
    // registers, and twenty-four those of AVX-512.
    macro_rules! blocks {
        ($($sum:ident $weights:ident $offset:literal),*) => {
            while row + [$($offset),*].len() <= bias.len() {
                $(let mut $sum = zero.splat(bias[row + $offset]);)*
                $(let $weights = &weights[(row + $offset) * width..][..width];)*
                for (column, start) in (0..width).zip(inputs.clone()) {
                    let input = Bundle::load(simd, &rows[start..start + Bundle::<S, V, N>::LANES]);
                    $($sum = input.fma(zero.splat($weights[column]), $sum);)*
                }
                $($sum.store(&mut rows[output(row + $offset)..]);)*
                row += [$($offset),*].len();
            }
        };
    }
    if N == 1 || size_of::<S::f32s>() == 64 {
        blocks!(a a_weights 0, b b_weights 1, c c_weights 2, d d_weights 3, e e_weights 4, f f_weights 5);
    }
    blocks!(a a_weights 0, b b_weights 1, c c_weights 2);
    blocks!(only only_weights 0);
}
