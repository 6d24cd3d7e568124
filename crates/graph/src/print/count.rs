//! Counts the operations of printed source, from which its time on a chip can be estimated.

use super::language::is_layer_unrolled;
use super::trace::Term;

/// A class of operations that take about the same time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperationClass {
    /// An addition or a subtraction.
    Add,
    /// A multiplication.
    Multiply,
    /// A division or a square root.
    Divide,
    /// A fused multiply-add outside a dense layer.
    MultiplyAdd,
    /// A small dense layer's fused multiply-add, with the read of its weight. The sums stay in registers.
    UnrolledWeight,
    /// The same in a larger layer, with one iteration of its loop.
    LoopedWeight,
    /// A comparison, and the choice that follows from it.
    Compare,
    /// `floorf`, or a table's lookup.
    Round,
    /// An operation on a sign or on bits.
    Bitwise,
}

/// How many operations of each class one call executes, if it evaluates both sides of every choice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OperationCounts([usize; OperationClass::ALL.len()]);

impl OperationClass {
    const ALL: [Self; 9] = [
        Self::Add,
        Self::Multiply,
        Self::Divide,
        Self::MultiplyAdd,
        Self::UnrolledWeight,
        Self::LoopedWeight,
        Self::Compare,
        Self::Round,
        Self::Bitwise,
    ];

    /// The class of each weight of a layer with `width` inputs and `rows` units.
    pub(super) fn classify_weight(width: usize, rows: usize) -> Self {
        if is_layer_unrolled(width, rows) { Self::UnrolledWeight } else { Self::LoopedWeight }
    }

    /// `None` for a leaf, and for a call, which costs what its function's body does.
    pub(super) fn classify_term(term: &Term) -> Option<Self> {
        Some(match term {
            Term::Number(_) | Term::Name(_) | Term::Call(..) => return None,
            Term::Infix("*", ..) => Self::Multiply,
            Term::Infix("/", ..) | Term::Exact("sqrtf", _) => Self::Divide,
            Term::Infix(..) => Self::Add,
            Term::Exact("fmaf", _) => Self::MultiplyAdd,
            Term::Exact("floorf", _) | Term::Entry(..) => Self::Round,
            Term::Choice(..) => Self::Compare,
            Term::Exact(..) | Term::Neg(_) | Term::BySign(_) | Term::Shift(..) | Term::Xor(..) => Self::Bitwise,
        })
    }
}

impl OperationCounts {
    /// The total cost, where one operation of a class costs `get_cost(class)`.
    pub fn sum_costs(&self, get_cost: impl Fn(OperationClass) -> f64) -> f64 {
        OperationClass::ALL.into_iter().map(|class| self.0[class as usize] as f64 * get_cost(class)).sum()
    }

    pub(super) fn add_operations(&mut self, class: OperationClass, count: usize) {
        self.0[class as usize] += count;
    }

    pub(super) fn add_calls(&mut self, body: &Self, call_count: usize) {
        self.0.iter_mut().zip(body.0).for_each(|(total, count)| *total += call_count * count);
    }
}
