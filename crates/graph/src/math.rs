//! Sine, cosine and the exponential family, from operations that round the same way on every CPU.
//!
//! Each reduces its argument to a short interval and evaluates a Chebyshev fit there. Coefficients run from the
//! highest power down.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};

use fearless_simd::SimdElement;

use crate::lanes::{Lanes, Scalar};
use crate::rare::Rare;

pub(crate) struct Constants {
    /// (sin r / r − 1) / r² in powers of r², for |r| ≤ π/4.
    sine: &'static [f64],
    /// (cos r − 1 + r²/2) / r⁴ in powers of r².
    cosine: &'static [f64],
    /// (eʳ − 1 − r) / r² in powers of r, for |r| ≤ ln 2 / 2.
    exponential: &'static [f64],
    /// Sums that carry a constant past the working precision.
    half_pi: [f64; 3],
    pub ln_2: [f64; 2],
    /// Beyond this, three terms of π/2 are too few.
    largest_angle: f64,
    /// eˣ is zero or infinite beyond this.
    pub largest_exponent: f64,
    pub exponent_bias: f64,
}

const DOUBLE: Constants = Constants {
    sine: &[
        1.5917848524808262e-10,
        -2.5051127944014188e-8,
        2.755731608381636e-6,
        -1.9841269836722418e-4,
        8.333333333330925e-3,
        -0.16666666666666666,
    ],
    cosine: &[
        -1.1382456778061306e-11,
        2.0876143827993133e-9,
        -2.7557317260008837e-7,
        2.480158729874307e-5,
        -1.3888888888887382e-3,
        4.1666666666666664e-2,
    ],
    exponential: &[
        2.09147553258932e-9,
        2.5105312729622103e-8,
        2.755727347871858e-7,
        2.755725517000089e-6,
        2.480158732567746e-5,
        1.984126987500228e-4,
        1.3888888888883711e-3,
        8.333333333326084e-3,
        4.166666666666667e-2,
        0.1666666666666667,
        0.5,
    ],
    half_pi: [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33],
    ln_2: [LN_2, 2.3190468138462996e-17],
    largest_angle: 1e9,
    largest_exponent: 750.0,
    exponent_bias: 1023.0,
};

const SINGLE: Constants = Constants {
    sine: &[-1.9587387e-4, 8.332746e-3, -0.16666664],
    cosine: &[2.4547437e-5, -1.38883e-3, 4.1666664e-2],
    exponential: &[1.392625e-3, 8.363233e-3, 4.1666552e-2, 0.16666576, 0.5],
    half_pi: [FRAC_PI_2, -4.371139e-8, -1.7151245e-15],
    ln_2: [LN_2, -1.9046542e-9],
    largest_angle: 1e4,
    largest_exponent: 105.0,
    exponent_bias: 127.0,
};

#[inline(always)]
pub(crate) fn constants<L: Lanes>() -> &'static Constants {
    if L::Scalar::DOUBLE { &DOUBLE } else { &SINGLE }
}

/// Adding this rounds a small number to an integer, and leaves that integer in the lowest bits.
#[inline(always)]
pub(crate) fn rounder<L: Lanes>() -> f64 {
    (3_u64 << (L::Scalar::FRACTION_BITS - 1)) as f64
}

#[inline(always)]
pub(crate) fn polynomial<L: Lanes>(x: L, coefficients: &[f64]) -> L {
    let mut sum = x.constant(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.fma(x, x.constant(coefficient));
    }
    sum
}

/// `x − count · Σ parts`.
#[inline(always)]
fn reduce<L: Lanes>(mut x: L, count: L, parts: &[f64]) -> L {
    for &part in parts {
        x = count.fma(x.constant(-part), x);
    }
    x
}

#[inline(always)]
pub(crate) fn sin_cos_near_zero<L: Lanes>(r: L) -> (L, L) {
    let square = r * r;
    let sine = polynomial(square, constants::<L>().sine).fma(square * r, r);
    let cosine = polynomial(square, constants::<L>().cosine).fma(square, r.constant(-0.5));
    (sine, cosine.fma(square, r.constant(1.0)))
}

/// For the angle r + k π/2, where `quadrant` is k + `rounder`.
#[inline(always)]
pub(crate) fn sin_cos_in_quadrant<L: Lanes>(r: L, quadrant: L) -> (L, L) {
    let (sine, cosine) = sin_cos_near_zero(r);
    let sign_bit = L::Scalar::BITS as i32 - 1;
    let odd = quadrant.shift_bits(sign_bit);
    // Bit 1 of the quadrant says that the angle is past a half turn; the first xor clears bit 0's image.
    let half_turn = quadrant.shift_bits(sign_bit - 1).xor_bits(odd.if_negative(r.constant(2.0), r.constant(0.0)));
    (odd.if_negative(cosine, sine).xor_bits(half_turn), odd.if_negative(-sine, cosine).xor_bits(half_turn))
}

#[inline(always)]
pub(crate) fn sin_cos<L: Lanes>(x: L) -> (L, L) {
    // Just under π/4 the reduction changes nothing, and a balanced plant stays there.
    if !x.magnitude().any_above(0.78) {
        return sin_cos_near_zero(x);
    }
    let rounder = x.constant(rounder::<L>());
    let quadrant = x.fma(x.constant(FRAC_2_PI), rounder);
    let (sine, cosine) = sin_cos_in_quadrant(reduce(x, quadrant - rounder, &constants::<L>().half_pi), quadrant);

    let largest = constants::<L>().largest_angle;
    if !x.magnitude().any_above(largest) {
        return (sine, cosine);
    }
    (
        x.constant(largest).if_less(x.magnitude(), x.each(x, Rare::FarSin), sine),
        x.constant(largest).if_less(x.magnitude(), x.each(x, Rare::FarCos), cosine),
    )
}

/// Splits eˣ into 2ᵏ (1 + p), and returns p and k + `rounder`. `low` is a part of x that is too small to add to it.
#[inline(always)]
fn exp_parts<L: Lanes>(x: L, low: Option<L>) -> (L, L) {
    let rounder = x.constant(rounder::<L>());
    let k = x.fma(x.constant(LOG2_E), rounder);
    let r = reduce(x, k - rounder, &constants::<L>().ln_2);
    let r = if let Some(low) = low { r + low } else { r };
    (polynomial(r, constants::<L>().exponential).fma(r * r, r), k)
}

/// 2ᵏ from k + `rounder`.
#[inline(always)]
fn power_of_two<L: Lanes>(k: L) -> L {
    (k + k.constant(constants::<L>().exponent_bias)).shift_bits(L::Scalar::FRACTION_BITS as i32)
}

#[inline(always)]
pub(crate) fn exp<L: Lanes>(x: L) -> L {
    exp_of_sum(x, None)
}

#[inline(always)]
pub(crate) fn exp_of_sum<L: Lanes>(x: L, low: Option<L>) -> L {
    let bound = x.constant(constants::<L>().largest_exponent);
    let (p, k) = exp_parts(min(max(x, -bound), bound), low);
    // Two factors, since 2ᵏ alone leaves the normal range before the result does.
    let rounder = x.constant(rounder::<L>());
    let half = (k - rounder).fma(x.constant(0.5), rounder);
    let (first, second) = (power_of_two(half), power_of_two(k - half + rounder));
    p.fma(first, first) * second
}

/// eˣ − 1 for x ≤ 0, accurate near zero.
#[inline(always)]
pub(crate) fn exp_minus_one<L: Lanes>(x: L) -> L {
    let (p, k) = exp_parts(max(x, x.constant(-40.0)), None);
    let scale = power_of_two(k);
    p.fma(scale, scale - x.constant(1.0))
}

#[inline(always)]
pub(crate) fn elu<L: Lanes>(x: L) -> L {
    x.if_less(x.constant(0.0), exp_minus_one(x), x)
}

#[inline(always)]
pub(crate) fn tanh<L: Lanes>(x: L) -> L {
    let e = exp_minus_one(x.magnitude() * x.constant(-2.0));
    let size = (e / (e + x.constant(2.0))).magnitude();
    x.if_negative(-size, size)
}

/// Keeps a NaN in `a`, so that clamping never hides one.
#[inline(always)]
pub(crate) fn min<L: Lanes>(a: L, b: L) -> L {
    b.if_less(a, b, a)
}

/// Keeps a NaN in `a`.
#[inline(always)]
pub(crate) fn max<L: Lanes>(a: L, b: L) -> L {
    a.if_less(b, b, a)
}
