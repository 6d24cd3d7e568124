//! The primitive operations. Constant folding, plain evaluation and the SIMD machine all take them from here.

use serde::{Deserialize, Serialize};

use crate::lanes::{Lanes, Scalar};
use crate::math;
use crate::rare::Rare;

/// An operation on one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is the function of that name")]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Sin,
    Cos,
    Exp,
    Tanh,
    /// `x` from zero up, and `eˣ − 1` below.
    Elu,
    /// `max(x, 0)`.
    Relu,
    Log,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
}

/// An operation on two numbers. Truth values are 1 and 0, and anything but 0 counts as true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is the function of that name")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Less,
    AtMost,
    Equal,
    And,
    Or,
    Pow,
    Atan2,
}

impl Unary {
    /// For one of the rarer functions.
    pub(crate) fn rare(self) -> Rare {
        match self {
            Self::Log => Rare::Log,
            Self::Tan => Rare::Tan,
            Self::Asin => Rare::Asin,
            Self::Acos => Rare::Acos,
            Self::Atan => Rare::Atan,
            Self::Sinh => Rare::Sinh,
            Self::Cosh => Rare::Cosh,
            common => unreachable!("{common:?} has an instruction of its own"),
        }
    }

    #[inline(always)]
    pub(crate) fn apply<L: Lanes>(self, x: L) -> L {
        match self {
            Self::Neg => -x,
            Self::Abs => x.magnitude(),
            Self::Sqrt => x.root(),
            Self::Floor => x.round_down(),
            Self::Sin => math::sin_cos(x).0,
            Self::Cos => math::sin_cos(x).1,
            Self::Exp => math::exp(x),
            Self::Tanh => math::tanh(x),
            Self::Elu => math::elu(x),
            Self::Relu => math::max(x, x.constant(0.0)),
            Self::Log | Self::Tan | Self::Asin | Self::Acos | Self::Atan | Self::Sinh | Self::Cosh => {
                x.each(x, self.rare())
            }
        }
    }
}

impl Binary {
    #[inline(always)]
    pub(crate) fn apply<L: Lanes>(self, a: L, b: L) -> L {
        let (yes, no) = (a.constant(1.0), a.constant(0.0));
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min => math::min(a, b),
            Self::Max => math::max(a, b),
            Self::Less => a.if_less(b, yes, no),
            Self::AtMost => a.if_at_most(b, yes, no),
            Self::Equal => a.if_equal(b, yes, no),
            Self::And => select(a, select(b, yes, no), no),
            Self::Or => select(a, yes, select(b, yes, no)),
            Self::Pow => a.each(b, Rare::Pow),
            Self::Atan2 => a.each(b, Rare::Atan2),
        }
    }
}

#[inline(always)]
pub(crate) fn select<L: Lanes>(condition: L, yes: L, no: L) -> L {
    condition.if_equal(condition.constant(0.0), no, yes)
}

/// The entry at `index`, rounded down and kept within the table. NaN reads the first.
#[inline(always)]
pub(crate) fn look_up<T: Scalar>(table: &[f64], index: T) -> T {
    T::narrow(table[(index.widen() as u32 as usize).min(table.len() - 1)])
}

/// One output of a dense layer: fused multiply-adds onto the bias, in input order.
pub(crate) fn weighted_sum<L: Lanes>(bias: L, terms: impl Iterator<Item = (L, L)>) -> L {
    terms.fold(bias, |sum, (weight, input)| input.fma(weight, sum))
}
