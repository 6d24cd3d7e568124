//! The rarer elementary functions. They are long, so the interpreter and exported code each keep one copy to call.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};

use crate::lanes::{Lanes, Scalar};
use crate::math::{constants, exp, exp_minus_one, exp_of_sum, max, min, polynomial, rounder, sin_cos_in_quadrant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rare {
    /// The sine and the cosine of an angle that is too large for the quick reduction.
    FarSin,
    FarCos,
    Log,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Pow,
    Atan2,
}

impl Rare {
    /// A function of one number ignores `b`. The far angles are for single precision alone.
    #[inline(always)]
    pub fn apply<L: Lanes>(self, a: L, b: L) -> L {
        let one = a.constant(1.0);
        match self {
            Self::FarSin => far_sin_cos(a).0,
            Self::FarCos => far_sin_cos(a).1,
            Self::Log => log(a).0,
            Self::Tan => {
                let (sine, cosine) = a.sine_and_cosine();
                sine / cosine
            }
            Self::Asin => a.angle(((one - a) * (one + a)).root()),
            Self::Acos => ((one - a) * (one + a)).root().angle(a),
            Self::Atan => a.angle(one),
            Self::Sinh => signed_like(a, hyperbolic(a, 0.0)),
            Self::Cosh => hyperbolic(a, 1.0),
            Self::Pow => pow(a, b),
            Self::Atan2 => atan2(a, b),
        }
    }
}

/// `scale` times ratio/3, ratio²/5, ratio³/7 and so on, from the last to the first.
const fn odd_series<const N: usize>(mut scale: f64, ratio: f64) -> [f64; N] {
    let (mut series, mut term) = ([0.0; N], 0);
    while term < N {
        scale *= ratio;
        series[N - 1 - term] = scale / (2 * term + 3) as f64;
        term += 1;
    }
    series
}

#[inline(always)]
fn signed_like<L: Lanes>(sign: L, size: L) -> L {
    sign.if_negative(-size, size)
}

/// e^|x| |level + (e^(−2|x|) − 1) / 2|, in an order that overflows only with the result.
#[inline(always)]
fn hyperbolic<L: Lanes>(x: L, level: f64) -> L {
    let root = exp(x.magnitude() * x.constant(0.5));
    root * exp_minus_one(x.magnitude() * x.constant(-2.0)).fma(x.constant(0.5), x.constant(level)).magnitude() * root
}

/// Payne and Hanek's reduction: x · 2/π modulo four, summed from exact products with 24 bits of 2/π at a time.
fn far_sin_cos<L: Lanes>(x: L) -> (L, L) {
    const TWO_OVER_PI: [u32; 8] = [0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041];
    // The scale keeps the last bits of 2/π from underflowing.
    let (scaled, mut place) = (x * x.constant(0.5_f64.powi(70)), 2_f64.powi(70));
    let (mut high, mut low) = (x.constant(0.0), x.constant(0.0));
    for bits in TWO_OVER_PI {
        place /= 16_777_216.0;
        let factor = x.constant(f64::from(bits) * place);
        let product = scaled * factor;
        for part in [product, scaled.fma(factor, -product)] {
            let whole_turns = signed_like(part, (part.magnitude() * x.constant(0.25)).round_down());
            let term = whole_turns.fma(x.constant(-4.0), part);
            // Knuth's sum, which also gives what rounding lost.
            let sum = high + term;
            let taken = sum - high;
            (high, low) = (sum, low + ((high - (sum - taken)) + (term - taken)));
        }
    }
    let rounder = x.constant(rounder::<L>());
    let quadrant = high + rounder;
    sin_cos_in_quadrant((high - (quadrant - rounder) + low) * x.constant(FRAC_PI_2), quadrant)
}

/// The logarithm, and what rounding lost of it: k ln 2 + 2 artanh((m − 1) / (m + 1)), for x = 2ᵏ m with m near one.
#[inline(always)]
fn log<L: Lanes>(x: L) -> (L, L) {
    const SERIES: [f64; 10] = odd_series(2.0, 1.0);
    let (bits, bias) = (L::Scalar::FRACTION_BITS as i32, constants::<L>().exponent_bias);
    let (zero, one, infinity, shift) =
        (x.constant(0.0), x.constant(1.0), x.constant(f64::INFINITY), x.constant((1_u64 << bits) as f64));
    let normal = x.constant(if L::Scalar::DOUBLE { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() });
    let scaled = x.if_less(normal, x * shift, x);
    let exponent = scaled.shift_bits(-bits);
    let m = scaled.xor_bits(exponent.shift_bits(bits)).xor_bits(one);
    let k = exponent.xor_bits(shift) - shift - x.if_less(normal, x.constant(bias + f64::from(bits)), x.constant(bias));
    let (m, k) = (m.if_less(x.constant(SQRT_2), m, m * x.constant(0.5)), m.if_less(x.constant(SQRT_2), k, k + one));
    let s = (m - one) / (m + one);
    let rest = (s * s * s).fma(polynomial(s * s, if L::Scalar::DOUBLE { &SERIES } else { &SERIES[6..] }), s + s);
    let rest = k.fma(x.constant(constants::<L>().ln_2[1]), rest);
    let sum = k.fma(x.constant(LN_2), rest);
    let special = x.if_equal(zero, -infinity, x.if_less(zero, x.constant(f64::NAN), x));
    (zero.if_less(x, x.if_less(infinity, sum, special), special), k.fma(x.constant(LN_2), -sum) + rest)
}

#[inline(always)]
fn pow<L: Lanes>(x: L, y: L) -> L {
    let (zero, half, one) = (x.constant(0.0), x.constant(0.5), x.constant(1.0));
    let (high, low) = log(x.magnitude());
    let power = y * high;
    let lost =
        power.magnitude().if_less(x.constant(constants::<L>().largest_exponent), y.fma(low, y.fma(high, -power)), zero);
    let size = x.magnitude().if_equal(one, one, exp_of_sum(power, Some(lost)));
    let whole = (y * half).round_down().if_equal(y * half, size, signed_like(x, size));
    // Only minus infinity has a power that is not whole.
    let fractional = x.if_less(zero, x.if_equal(x.constant(f64::NEG_INFINITY), size, x.constant(f64::NAN)), size);
    y.if_equal(zero, one, y.round_down().if_equal(y, whole, fractional))
}

/// Folds the angle to within ±π/8, where Gregory's series is short.
#[inline(always)]
pub fn atan2<L: Lanes>(y: L, x: L) -> L {
    let (zero, one, across, up) = (x.constant(0.0), x.constant(1.0), x.magnitude(), y.magnitude());
    let ratio = up.if_equal(across, up.if_equal(zero, zero, one), min(up, across) / max(across, up));
    let bound = x.constant(SQRT_2 - 1.0);
    let t = ratio.if_less(bound, ratio, (ratio - one) / (ratio + one));
    const SERIES: [f64; 19] = odd_series(1.0, -1.0);
    let series = if L::Scalar::DOUBLE { &SERIES } else { &SERIES[11..] };
    let angle = (t * t * t).fma(polynomial(t * t, series), t) + ratio.if_less(bound, zero, x.constant(FRAC_PI_4));
    let angle = across.if_less(up, x.constant(FRAC_PI_2) - angle, angle);
    signed_like(y, x.if_negative(x.constant(PI) - angle, angle))
}
