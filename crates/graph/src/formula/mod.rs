//! Formulas: expressions as users type them.

mod build;
mod parse;
mod token;

use std::ops::Range;

pub use build::{FUNCTIONS, Scope};

use crate::Binary;

/// A parsed expression whose names have no meaning yet.
///
/// It is kept in postfix order, so that nothing has to recurse over a long one.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    terms: Vec<(Term, Range<usize>)>,
}

/// One step of a formula in postfix order.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A literal, `pi` or `deg`.
    Number(f64),
    /// A name.
    Name(String),
    /// A signal about a name: `ref(y)` or `prev(u)`.
    About(&'static str, String),
    /// The last value, negated.
    Negate,
    /// Whether the last value is false.
    Not,
    /// An operation on the last two values.
    Binary(Binary),
    /// The same with the operands exchanged, as `>` is to `<`.
    Reversed(Binary),
    /// The last so many values as a list.
    List(usize),
    /// A function of the last so many values.
    Call(String, usize),
}

/// What is wrong with a formula, and where in its text.
#[derive(Clone, Debug, PartialEq)]
pub struct FormulaError {
    /// The fault, and what to do about it.
    pub message: String,
    /// Byte offsets into the text.
    pub span: Range<usize>,
}

impl FormulaError {
    /// An error about the text in `span`.
    pub fn new(message: impl Into<String>, span: &Range<usize>) -> Self {
        Self { message: message.into(), span: span.clone() }
    }
}

impl Formula {
    /// The steps in postfix order, each with its place in the text.
    pub fn terms(&self) -> &[(Term, Range<usize>)] {
        &self.terms
    }

    /// The plain names that the formula uses, each with its place in the text.
    pub fn names(&self) -> impl Iterator<Item = (&str, &Range<usize>)> {
        self.terms.iter().filter_map(|(term, span)| match term {
            Term::Name(name) => Some((name.as_str(), span)),
            _ => None,
        })
    }
}

/// Whether a formula could use `text` as a name: a letter or `_`, then letters, digits and `_`.
pub fn is_name(text: &str) -> bool {
    text.starts_with(token::starts_name) && text.chars().all(token::continues_name)
}

/// Whether the language keeps this word for itself.
pub fn is_reserved(name: &str) -> bool {
    matches!(name, "pi" | "deg" | "and" | "or" | "not")
}
