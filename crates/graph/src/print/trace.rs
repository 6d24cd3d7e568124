//! A number that records what is done to it.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use rustc_hash::FxHashMap;

use crate::Unary;
use crate::lanes::Lanes;
use crate::rare::Rare;

/// A function that is printed once, and called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    Common(Unary),
    Rare(Rare),
}

/// One recorded operation. Its operands are places in the record.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// The bits of an `f32`.
    Number(u32),
    /// Text that can stand as an operand anywhere.
    Name(String),
    Neg(usize),
    Infix(&'static str, usize, usize),
    /// A function that every platform rounds exactly, by its name in C.
    Exact(&'static str, Vec<usize>),
    Call(Helper, Vec<usize>),
    /// `if a sign b { yes } else { no }`.
    Choice(&'static str, [usize; 4]),
    BySign([usize; 3]),
    Shift(usize, i32),
    Xor(usize, usize),
    /// The entry of a table, by its number, at an index that lies within it.
    Entry(u32, usize),
}

impl Term {
    pub fn operands(&self) -> Vec<usize> {
        match self {
            Self::Number(_) | Self::Name(_) => Vec::new(),
            &(Self::Neg(a) | Self::Shift(a, _) | Self::Entry(_, a)) => vec![a],
            &(Self::Infix(_, a, b) | Self::Xor(a, b)) => vec![a, b],
            Self::Exact(_, all) | Self::Call(_, all) => all.clone(),
            Self::Choice(_, all) => all.to_vec(),
            Self::BySign(all) => all.to_vec(),
        }
    }
}

/// Terms in the order that they were made, each once.
#[derive(Default)]
pub struct Record(RefCell<(Vec<Term>, FxHashMap<Term, usize>)>);

impl Record {
    pub fn add(&self, term: Term) -> Traced<'_> {
        let (terms, places) = &mut *self.0.borrow_mut();
        let place = *places.entry(term).or_insert_with_key(|term| {
            terms.push(term.clone());
            terms.len() - 1
        });
        Traced { record: self, place }
    }

    fn number(&self, place: usize) -> Option<f32> {
        if let Term::Number(bits) = self.0.borrow().0[place] { Some(f32::from_bits(bits)) } else { None }
    }

    /// Whether a term is plainly 0 or 1, looking so many choices deep.
    fn is_truth(&self, place: usize, depth: usize) -> bool {
        match self.0.borrow().0[place] {
            Term::Number(bits) => [0_f32, 1.0].map(f32::to_bits).contains(&bits),
            Term::Choice(_, [.., yes, no]) if depth > 0 => [yes, no].iter().all(|&one| self.is_truth(one, depth - 1)),
            _ => false,
        }
    }

    pub fn terms(&self) -> Vec<Term> {
        self.0.borrow().0.clone()
    }
}

#[derive(Clone, Copy)]
pub struct Traced<'r> {
    pub record: &'r Record,
    pub place: usize,
}

impl Traced<'_> {
    fn choice(self, sign: &'static str, other: Self, yes: Self, no: Self) -> Self {
        let is_test = sign == "==" && self.record.number(other.place) == Some(0.0);
        let tested = self.record.0.borrow().0[self.place].clone();
        if is_test
            && self.record.is_truth(self.place, 8)
            && [yes, no].map(|one| self.record.number(one.place)) == [Some(0.0), Some(1.0)]
        {
            return self;
        }
        // Whether a choice between two numbers is zero is a question about its own comparison.
        if let (true, Term::Choice(sign, [a, b, holds, fails])) = (is_test, tested)
            && let [Some(holds), Some(fails)] = [holds, fails].map(|place| self.record.number(place))
        {
            let [holds, fails] = [holds, fails].map(|number| if number == 0.0 { yes.place } else { no.place });
            return self.record.add(Term::Choice(sign, [a, b, holds, fails]));
        }
        self.record.add(Term::Choice(sign, [self.place, other.place, yes.place, no.place]))
    }
}

macro_rules! infix {
    ($($name:ident $method:ident $sign:literal),*) => {$(
        impl $name for Traced<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.record.add(Term::Infix($sign, self.place, other.place))
            }
        }
    )*};
}
infix!(Add add "+", Sub sub "-", Mul mul "*", Div div "/");

impl Neg for Traced<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.record.add(Term::Neg(self.place))
    }
}

impl Lanes for Traced<'_> {
    type Scalar = f32;

    fn splat(self, value: f32) -> Self {
        self.record.add(Term::Number(value.to_bits()))
    }

    fn fma(self, a: Self, b: Self) -> Self {
        self.record.add(Term::Exact("fmaf", vec![self.place, a.place, b.place]))
    }

    fn magnitude(self) -> Self {
        self.record.add(Term::Exact("fabsf", vec![self.place]))
    }

    fn root(self) -> Self {
        self.record.add(Term::Exact("sqrtf", vec![self.place]))
    }

    fn round_down(self) -> Self {
        self.record.add(Term::Exact("floorf", vec![self.place]))
    }

    fn if_less(self, other: Self, yes: Self, no: Self) -> Self {
        self.choice("<", other, yes, no)
    }

    fn if_at_most(self, other: Self, yes: Self, no: Self) -> Self {
        self.choice("<=", other, yes, no)
    }

    fn if_equal(self, other: Self, yes: Self, no: Self) -> Self {
        self.choice("==", other, yes, no)
    }

    fn if_negative(self, yes: Self, no: Self) -> Self {
        self.record.add(Term::BySign([self.place, yes.place, no.place]))
    }

    /// Nothing is known of the value, so no short cut is taken.
    fn any_above(self, _: f64) -> bool {
        true
    }

    fn shift_bits(self, by: i32) -> Self {
        self.record.add(Term::Shift(self.place, by))
    }

    fn xor_bits(self, other: Self) -> Self {
        self.record.add(Term::Xor(self.place, other.place))
    }

    fn sine_and_cosine(self) -> (Self, Self) {
        (unary(Unary::Sin, self), unary(Unary::Cos, self))
    }

    fn angle(self, x: Self) -> Self {
        self.each(x, Rare::Atan2)
    }

    fn each(self, other: Self, function: Rare) -> Self {
        let operands = [self.place, other.place][..Helper::Rare(function).arity()].to_vec();
        self.record.add(Term::Call(Helper::Rare(function), operands))
    }
}

impl Helper {
    pub fn arity(self) -> usize {
        if matches!(self, Self::Rare(Rare::Pow | Rare::Atan2)) { 2 } else { 1 }
    }

    pub fn name(self) -> String {
        let name = match self {
            Self::Common(operation) => format!("{operation:?}"),
            Self::Rare(function) => format!("{function:?}"),
        };
        format!("own_{}", name.to_lowercase().replace("far", "far_"))
    }

    pub fn apply<'r>(self, a: Traced<'r>, b: Traced<'r>) -> Traced<'r> {
        match self {
            Self::Common(operation) => operation.apply(a),
            Self::Rare(function) => function.apply(a, b),
        }
    }
}

/// The operation as a call if its definition is long, and else in place.
pub fn unary(operation: Unary, x: Traced<'_>) -> Traced<'_> {
    match operation {
        Unary::Sin | Unary::Cos | Unary::Exp | Unary::Tanh | Unary::Elu => {
            x.record.add(Term::Call(Helper::Common(operation), vec![x.place]))
        }
        _ => operation.apply(x),
    }
}
