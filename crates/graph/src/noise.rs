//! Standard normal numbers for every lane at once.
//!
//! Each lane has its own xoshiro128++ generator, and the Box–Muller transform turns two of its words into two normal
//! numbers. They have single precision and reach 6.6 deviations, which is ample for a sensor's noise.

use std::f32::consts::FRAC_1_SQRT_2;
use std::f64::consts::{FRAC_PI_2, LN_2};

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*, u32x16};

use crate::lanes::{Bundle, Lanes, Real, Scalar, SimdLevel};
use crate::math::{polynomial, sin_cos_near_zero};

/// Lanes that are generated together, whatever the CPU's vectors hold.
const GROUP: usize = 16;

/// A stream of normal numbers for each lane.
#[derive(Clone)]
pub struct Noise {
    groups: Vec<Group>,
    /// Whether the second number of each pair is still to be used.
    has_spare: bool,
    level: SimdLevel,
}

#[derive(Clone, Copy, Default)]
struct Group {
    state: [[u32; GROUP]; 4],
    pair: [[f32; GROUP]; 2],
}

impl Noise {
    /// Streams for `lanes` lanes, each of which needs a seed.
    pub fn new(lanes: usize) -> Self {
        Self { groups: vec![Group::default(); lanes.div_ceil(GROUP)], has_spare: false, level: SimdLevel::current() }
    }

    /// Restarts one lane from a well-mixed `key`. Numbers come in pairs, so after an odd number of fills
    /// the next still comes from its last stream.
    pub fn seed(&mut self, lane: usize, key: u64) {
        let other = (!key).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        for (words, word) in self.groups[lane / GROUP].state.iter_mut().zip([key, key >> 32, other, other >> 32]) {
            words[lane % GROUP] = word as u32;
        }
    }

    /// Writes each lane's next number.
    pub fn fill<T: Real>(&mut self, row: &mut [T]) {
        T::fill_with_noise(self, row);
    }

    #[inline(always)]
    pub(crate) fn write<T: Scalar>(&mut self, row: &mut [T]) {
        let spare = self.has_spare;
        dispatch!(self.level.0, simd => for (group, row) in self.groups.iter_mut().zip(row.chunks_mut(GROUP)) {
            if !spare {
                group.generate(simd);
            }
            let numbers = &group.pair[usize::from(spare)];
            match row.as_mut_array::<GROUP>() {
                Some(whole) => (0..GROUP).for_each(|lane| whole[lane] = T::narrow(numbers[lane].into())),
                None => row.iter_mut().zip(numbers).for_each(|(value, &number)| *value = T::narrow(number.into())),
            }
        });
        self.has_spare = !spare;
    }
}

type Floats<S> = Bundle<S, f32x16<S>, 1>;

impl Group {
    #[inline(always)]
    fn generate<S: Simd>(&mut self, simd: S) {
        let (first, second) = (self.word(simd), self.word(simd));
        let share = floats((first >> 1).cast_signed());
        let squared =
            log(share.fma(share.constant(0.5_f64.powi(31)), share.constant(0.5_f64.powi(32)))) * share.constant(-2.0);
        // An angle in the quarter turn about zero. The word's two lowest bits move it to any quarter.
        let (sine, cosine) =
            sin_cos_near_zero(floats(second.cast_signed() >> 2) * share.constant(FRAC_PI_2 * 0.5_f64.powi(30)));
        let (swap, flip) =
            (Floats::of(f32x16::from_bits(second << 31)), Floats::of(f32x16::from_bits(second >> 1 << 31)));
        let radius = squared.root().xor_bits(flip);
        (radius * swap.if_negative(sine, cosine)).store(&mut self.pair[0]);
        (radius * swap.if_negative(cosine, sine)).store(&mut self.pair[1]);
    }

    #[inline(always)]
    fn word<S: Simd>(&mut self, simd: S) -> u32x16<S> {
        let [a, b, c, d] = &self.state;
        let [a, b, c, d] = [
            u32x16::from_slice(simd, a),
            u32x16::from_slice(simd, b),
            u32x16::from_slice(simd, c),
            u32x16::from_slice(simd, d),
        ];
        let (sum, ac, bd) = (a + d, a ^ c, b ^ d);
        self.state = [*(a ^ bd), *(b ^ ac), *(ac ^ (b << 9)), *((bd << 11) | (bd >> 21))];
        ((sum << 7) | (sum >> 25)) + a
    }
}

#[inline(always)]
fn floats<S: Simd>(integers: i32x16<S>) -> Floats<S> {
    Floats::of(integers.to_float())
}

/// The logarithm of a positive, normal number: `k ln 2 + 2 artanh((m − 1) / (m + 1))` for a mantissa m near one.
#[inline(always)]
fn log<S: Simd>(x: Floats<S>) -> Floats<S> {
    let bits = x.0[0].to_bits().cast_signed();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = Floats::of(f32x16::from_bits((bits - (exponent << 23)).cast_unsigned()));
    let s = (mantissa - x.constant(1.0)) / (mantissa + x.constant(1.0));
    floats(exponent).fma(x.constant(LN_2), s * polynomial(s * s, &[2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]))
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro128PlusPlus;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn words_are_those_of_the_reference_generator() {
        let mut group = Group { state: [1, 2, 3, 4].map(|word| [word; GROUP]), ..Group::default() };
        let mut reference = Xoshiro128PlusPlus::from_seed([1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0]);
        for _ in 0..100 {
            assert_eq!(dispatch!(SimdLevel::current().0, simd => group.word(simd)[5]), reference.next_u32());
        }
    }

    #[test]
    fn numbers_are_normal_and_independent() {
        let (mut noise, mut keys) = (Noise::new(20), Xoshiro128PlusPlus::seed_from_u64(1));
        (0..20).for_each(|lane| noise.seed(lane, keys.next_u64()));
        let mut values = vec![0.0_f64; 2_000_000];
        values.chunks_mut(20).for_each(|row| noise.fill(row));
        let count = values.len() as f64;
        for bound in [-4.0, -2.0, -0.7, 0.0, 0.1, 1.0, 3.0] {
            let expected = libm::erfc(-bound / std::f64::consts::SQRT_2) / 2.0;
            let share = values.iter().filter(|&&value| value < bound).count() as f64 / count;
            assert!((share - expected).abs() < 4.0 * (expected * (1.0 - expected) / count).sqrt(), "{bound}: {share}");
        }
        // The next lane, the same lane's next number, and the one after; as they are and squared.
        for lag in [1, 20, 40] {
            let mean =
                |f: fn(f64) -> f64| values.iter().zip(&values[lag..]).map(|(&a, &b)| f(a) * f(b)).sum::<f64>() / count;
            assert!(mean(|x| x).abs() < 4.0 / count.sqrt() && mean(|x| x * x - 1.0).abs() < 8.0 / count.sqrt());
        }
    }
}
