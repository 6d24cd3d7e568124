//! Operators and named functions on expressions, all in terms of the primitive operations.

use std::f64::consts::{PI, TAU};
use std::ops::{Add, Div, Mul, Neg, Not, Sub};
use std::sync::Arc;

use crate::{Binary, Expr, Graph, Unary};

/// Points up to which an interpolation tries each stretch in turn, and so needs no table.
const SHORT_TABLE: usize = 256;

/// An expression or a number.
pub trait Operand<'g>: Copy {
    /// The operand as an expression of `graph`.
    fn within(self, graph: &'g Graph) -> Expr<'g>;
}

impl<'g> Operand<'g> for Expr<'g> {
    fn within(self, _: &'g Graph) -> Self {
        self
    }
}

impl<'g> Operand<'g> for f64 {
    fn within(self, graph: &'g Graph) -> Expr<'g> {
        graph.constant(self)
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),*) => {$(
        impl<'g, T: Operand<'g>> $name<T> for Expr<'g> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary(Binary::$name, other.within(self.graph))
            }
        }

        impl<'g> $name<Expr<'g>> for f64 {
            type Output = Expr<'g>;
            fn $method(self, other: Expr<'g>) -> Expr<'g> {
                other.graph.constant(self).binary(Binary::$name, other)
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl Not for Expr<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.equals(0.0)
    }
}

macro_rules! methods {
    (unary: $($method:ident $operation:ident),*) => {$(
        #[doc = concat!("[`Unary::", stringify!($operation), "`] of this value.")]
        pub fn $method(self) -> Self {
            self.unary(Unary::$operation)
        }
    )*};
    (binary: $($method:ident $operation:ident),*) => {$(
        #[doc = concat!("[`Binary::", stringify!($operation), "`] of this value and `other`.")]
        pub fn $method(self, other: impl Operand<'g>) -> Self {
            self.binary(Binary::$operation, other.within(self.graph))
        }
    )*};
}

impl<'g> Expr<'g> {
    methods!(unary: abs Abs, sqrt Sqrt, floor Floor, sin Sin, cos Cos, exp Exp, log Log);
    methods!(binary: min Min, max Max, less Less, at_most AtMost, equals Equal, and And, or Or);

    /// Whether this is greater than `other`.
    pub fn greater(self, other: impl Operand<'g>) -> Self {
        other.within(self.graph).less(self)
    }

    /// Whether this is at least `other`.
    pub fn at_least(self, other: impl Operand<'g>) -> Self {
        other.within(self.graph).at_most(self)
    }

    /// Keeps this within bounds. NaN stays NaN.
    pub fn clamp(self, low: impl Operand<'g>, high: impl Operand<'g>) -> Self {
        self.max(low).min(high)
    }

    /// −1, 0 or 1.
    pub fn sign(self) -> Self {
        self.greater(0.0) - self.less(0.0)
    }

    /// This value times itself.
    pub fn square(self) -> Self {
        self * self
    }

    /// A power. Small whole powers become products, and a half becomes a root.
    pub fn pow(self, exponent: Self) -> Self {
        match exponent.value() {
            Some(0.0) => self.graph.constant(1.0),
            Some(0.5) => self.sqrt(),
            Some(n) if n.fract() == 0.0 && n.abs() <= 16.0 => {
                let power = (1..n.abs() as u32).fold(self, |power, _| power * self);
                if n < 0.0 { 1.0 / power } else { power }
            }
            _ => self.binary(Binary::Pow, exponent),
        }
    }

    /// The remainder, with the sign of `divisor`.
    pub(crate) fn modulo(self, divisor: Self) -> Self {
        self - divisor * (self / divisor).floor()
    }

    /// The same angle within ±π.
    pub fn wrap(self) -> Self {
        self - TAU * ((self + PI) / TAU).floor()
    }

    /// Straight lines through the points (`xs`, `ys`), level beyond the ends. A repeated x makes a jump.
    pub fn interpolate(self, xs: &[Self], ys: &[Self]) -> Self {
        let numbers = |values: &[Self]| values.iter().map(|value| value.value()).collect::<Option<Vec<_>>>();
        if xs.len() > SHORT_TABLE
            && let Some((xs, ys)) = numbers(xs).zip(numbers(ys))
        {
            return self.interpolate_by_bisection(&xs, &ys);
        }
        let inside = xs.windows(2).zip(ys.windows(2)).fold(ys[0], |before, (x, y)| {
            self.less(x[0]).select(before, y[0] + (self - x[0]) * ((y[1] - y[0]) / (x[1] - x[0])))
        });
        self.at_least(xs[xs.len() - 1]).select(ys[ys.len() - 1], inside)
    }

    /// The same values, in time that grows with the logarithm of the points.
    fn interpolate_by_bisection(self, xs: &[f64], ys: &[f64]) -> Self {
        let (graph, last) = (self.graph, xs.len() - 1);
        let slopes = (0..last).map(|place| (ys[place + 1] - ys[place]) / (xs[place + 1] - xs[place])).collect();
        let starts: Arc<[f64]> = xs[..last].into();
        let place = (0..=last.ilog2()).rev().fold(graph.constant(0.0), |place, power| {
            let further = place + f64::from(1_u32 << power);
            self.less(further.look_up(starts.clone())).select(place, further)
        });
        let inside = place.look_up(ys[..last].into()) + (self - place.look_up(starts)) * place.look_up(slopes);
        self.at_least(xs[last]).select(graph.constant(ys[last]), self.less(xs[0]).select(graph.constant(ys[0]), inside))
    }
}
