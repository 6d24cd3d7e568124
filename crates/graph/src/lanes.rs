//! Arithmetic that reads the same on one number and on a bundle of SIMD vectors.
//!
//! Everything here must inline into the function that `dispatch!` compiles for each CPU. A missing
//! `#[inline(always)]` keeps the answers and loses most of the speed.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::LazyLock;

use fearless_simd::{Level, prelude::*};

use crate::machine::Precision;
use crate::rare::Rare;

/// The instruction set that a machine runs on.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel(pub(crate) Level);

impl SimdLevel {
    /// Every level that this CPU has, best first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = [best.as_avx512().map(Level::Avx512), best.as_avx2().map(Level::Avx2), Some(Level::baseline())];
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [Some(best)];
        levels.into_iter().flatten().map(Self).collect()
    }

    /// The best level, or the available one that the environment variable `UPRIGHT_SIMD` names.
    pub fn current() -> Self {
        static CURRENT: LazyLock<SimdLevel> = LazyLock::new(|| {
            let wanted = std::env::var("UPRIGHT_SIMD").unwrap_or_default();
            let levels = SimdLevel::available();
            *levels.iter().find(|level| level.name() == wanted).unwrap_or(&levels[0])
        });
        *CURRENT
    }

    /// For rows of so many bytes. A lone case waits on each result, and a narrower vector is back from memory sooner.
    pub(crate) fn for_bytes(self, bytes: usize) -> Self {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) if bytes <= 32 => self.0.as_avx2().map_or(self, |narrower| Self(Level::Avx2(narrower))),
            _ => self,
        }
    }

    /// `avx512`, `avx2`, `neon` or `baseline`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "baseline",
        }
    }
}

/// `f64` or `f32`: the precisions that a graph evaluates in.
pub trait Real: Precision + Debug + Send + Sync + 'static {}
impl Real for f64 {}
impl Real for f32 {}

/// What the lane code needs to know about a floating-point type.
pub trait Scalar: SimdFloatElement + Lanes<Scalar = Self> {
    /// Stored bits of the significand.
    const FRACTION_BITS: u32;
    /// Whether this is `f64`.
    const DOUBLE: bool = Self::FRACTION_BITS == 52;
    /// Rounds to this precision.
    fn narrow(value: f64) -> Self;
    /// The same value as `f64`.
    fn widen(self) -> f64;
}

/// One or more numbers, operated on lane by lane.
pub trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// The type of one lane.
    type Scalar: Scalar;
    /// `value` in every lane.
    fn splat(self, value: Self::Scalar) -> Self;
    /// `self * a + b`, rounded once.
    fn fma(self, a: Self, b: Self) -> Self;
    /// The absolute value.
    fn magnitude(self) -> Self;
    /// The square root.
    fn root(self) -> Self;
    /// The floor.
    fn round_down(self) -> Self;
    /// `if self < other { yes } else { no }`.
    fn if_less(self, other: Self, yes: Self, no: Self) -> Self;
    /// `if self <= other { yes } else { no }`.
    fn if_at_most(self, other: Self, yes: Self, no: Self) -> Self;
    /// `if self == other { yes } else { no }`.
    fn if_equal(self, other: Self, yes: Self, no: Self) -> Self;
    /// Chooses by the sign bit.
    fn if_negative(self, yes: Self, no: Self) -> Self;
    /// Whether any lane is greater than `bound`.
    fn any_above(self, bound: f64) -> bool;
    /// Shifts the bit pattern left, or right for a negative count.
    fn shift_bits(self, by: i32) -> Self;
    /// Exclusive or of the bit patterns.
    fn xor_bits(self, other: Self) -> Self;
    /// Applies a rare function one lane at a time.
    fn each(self, other: Self, function: Rare) -> Self;

    /// For one elementary function that builds on another. Printed code calls the other, where the rest inline it.
    #[inline(always)]
    fn sine_and_cosine(self) -> (Self, Self) {
        crate::math::sin_cos(self)
    }

    /// `atan2(self, x)`, likewise.
    #[inline(always)]
    fn angle(self, x: Self) -> Self {
        crate::rare::atan2(self, x)
    }

    /// `value`, rounded to this precision, in every lane.
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.splat(Self::Scalar::narrow(value))
    }
}

/// Defines methods that are always inlined.
macro_rules! inlined {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty $body:block)*) => {
        $(#[inline(always)] fn $name($($parameters)*) -> $result $body)*
    };
}

macro_rules! scalar {
    ($float:ty) => {
        impl Scalar for $float {
            const FRACTION_BITS: u32 = <$float>::MANTISSA_DIGITS - 1;
            inlined! {
                fn narrow(value: f64) -> Self { value as $float }
                fn widen(self) -> f64 { self.into() }
            }
        }

        impl Lanes for $float {
            type Scalar = Self;
            inlined! {
                fn splat(self, value: Self) -> Self { value }
                fn fma(self, a: Self, b: Self) -> Self { self.mul_add(a, b) }
                fn magnitude(self) -> Self { self.abs() }
                fn root(self) -> Self { self.sqrt() }
                fn round_down(self) -> Self { self.floor() }
                fn if_less(self, other: Self, yes: Self, no: Self) -> Self { if self < other { yes } else { no } }
                fn if_at_most(self, other: Self, yes: Self, no: Self) -> Self { if self <= other { yes } else { no } }
                fn if_equal(self, other: Self, yes: Self, no: Self) -> Self { if self == other { yes } else { no } }
                fn if_negative(self, yes: Self, no: Self) -> Self { if self.is_sign_negative() { yes } else { no } }
                fn any_above(self, bound: f64) -> bool { self > Self::narrow(bound) }
                fn shift_bits(self, by: i32) -> Self {
                    Self::from_bits(if by < 0 { self.to_bits() >> -by } else { self.to_bits() << by })
                }
                fn xor_bits(self, other: Self) -> Self { Self::from_bits(self.to_bits() ^ other.to_bits()) }
                fn each(self, other: Self, function: Rare) -> Self {
                    rare(function, self, other)
                }
            }
        }
    };
}
scalar!(f64);
scalar!(f32);

#[inline(never)]
fn rare<T: Scalar>(function: Rare, a: T, b: T) -> T {
    match function {
        Rare::FarSin if T::DOUBLE => T::narrow(libm::sin(a.widen())),
        Rare::FarCos if T::DOUBLE => T::narrow(libm::cos(a.widen())),
        _ => function.apply(a, b),
    }
}

/// `N` vectors that advance together, so that one's latency hides behind the others' work.
#[derive(Clone, Copy)]
pub(crate) struct Bundle<S, V, const N: usize>(pub [V; N], PhantomData<S>);

/// Builds a bundle vector by vector. A closure would not inherit the caller's instruction set.
macro_rules! bundle {
    ($like:expr, |$i:ident| $vector:expr) => {{
        let mut result = $like;
        for $i in 0..N {
            result.0[$i] = $vector;
        }
        result
    }};
}

impl<S: Simd, V: SimdFloat<S, Element: Scalar>, const N: usize> Bundle<S, V, N> {
    pub const LANES: usize = N * V::LEN;

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::of(V::splat(simd, V::Element::default()))
    }

    #[inline(always)]
    pub fn of(vector: V) -> Self {
        Self([vector; N], PhantomData)
    }

    /// The first `LANES` values.
    #[inline(always)]
    pub fn load(simd: S, values: &[V::Element]) -> Self {
        let values = &values[..Self::LANES];
        bundle!(Self::zero(simd), |i| V::from_slice(simd, &values[i * V::LEN..][..V::LEN]))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [V::Element]) {
        let values = &mut values[..Self::LANES];
        for i in 0..N {
            self.0[i].store_slice(&mut values[i * V::LEN..][..V::LEN]);
        }
    }
}

macro_rules! operator {
    ($($name:ident $method:ident $symbol:tt),*) => {$(
        impl<S: Simd, V: SimdFloat<S>, const N: usize> $name for Bundle<S, V, N> {
            type Output = Self;
            inlined! { fn $method(self, other: Self) -> Self { bundle!(self, |i| self.0[i] $symbol other.0[i]) } }
        }
    )*};
}
operator!(Add add +, Sub sub -, Mul mul *, Div div /);

impl<S: Simd, V: SimdFloat<S>, const N: usize> Neg for Bundle<S, V, N> {
    type Output = Self;
    inlined! { fn neg(self) -> Self { bundle!(self, |i| -self.0[i]) } }
}

impl<S: Simd, V: SimdFloat<S, Element: Scalar>, const N: usize> Lanes for Bundle<S, V, N> {
    type Scalar = V::Element;
    inlined! {
        fn splat(self, value: V::Element) -> Self { Self::of(V::splat(self.0[0].token(), value)) }
        fn fma(self, a: Self, b: Self) -> Self { bundle!(self, |i| self.0[i].mul_add_precise(a.0[i], b.0[i])) }
        fn magnitude(self) -> Self { bundle!(self, |i| self.0[i].abs()) }
        fn root(self) -> Self { bundle!(self, |i| self.0[i].sqrt()) }
        fn round_down(self) -> Self { bundle!(self, |i| self.0[i].floor()) }
        fn if_less(self, other: Self, yes: Self, no: Self) -> Self {
            bundle!(self, |i| self.0[i].simd_lt(other.0[i]).select(yes.0[i], no.0[i]))
        }
        fn if_at_most(self, other: Self, yes: Self, no: Self) -> Self {
            bundle!(self, |i| self.0[i].simd_le(other.0[i]).select(yes.0[i], no.0[i]))
        }
        fn if_equal(self, other: Self, yes: Self, no: Self) -> Self {
            bundle!(self, |i| self.0[i].simd_eq(other.0[i]).select(yes.0[i], no.0[i]))
        }
        fn if_negative(self, yes: Self, no: Self) -> Self {
            bundle!(self, |i| self.0[i].is_sign_negative().select(yes.0[i], no.0[i]))
        }
        fn any_above(self, bound: f64) -> bool {
            let bound = self.constant(bound).0[0];
            let mut above = self.0[0].simd_gt(bound);
            for i in 1..N {
                above |= self.0[i].simd_gt(bound);
            }
            above.any_true()
        }
        fn shift_bits(self, by: i32) -> Self {
            let count = by.unsigned_abs();
            bundle!(self, |i| V::from_bits(if by < 0 { self.0[i].to_bits() >> count } else { self.0[i].to_bits() << count }))
        }
        fn xor_bits(self, other: Self) -> Self {
            bundle!(self, |i| V::from_bits(self.0[i].to_bits() ^ other.0[i].to_bits()))
        }
        fn each(self, other: Self, function: Rare) -> Self {
            bundle!(self, |i| {
                let mut vector = self.0[i];
                each_lane(vector.as_mut_slice(), other.0[i].as_slice(), function);
                vector
            })
        }
    }
}

#[inline(never)]
fn each_lane<T: Scalar>(values: &mut [T], others: &[T], function: Rare) {
    for (value, &other) in values.iter_mut().zip(others) {
        *value = value.each(other, function);
    }
}
