//! Numbers that a study may give or leave to the tuner.

use crate::base::error::Result;
use crate::simulate::Draw;
use crate::study::read::{Field, Value};
use crate::train::Knob;

/// A number, `"tune"`, or a range to tune within.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Given(f64),
    Tune,
    Within(f64, f64),
}

impl Setting {
    pub fn read(field: &Field) -> Result<Self> {
        Self::read_with(field, Field::number)
    }

    pub fn read_with(field: &Field, number: fn(&Field) -> Result<f64>) -> Result<Self> {
        match field.value {
            _ if field.is_text("tune") => Ok(Self::Tune),
            Value::List(_) => field.pair(number).map(|(low, high)| match Draw::between(low, high) {
                Draw::Fixed(value) => Self::Given(value),
                _ => Self::Within(low, high),
            }),
            _ => number(field).map(Self::Given),
        }
    }

    /// `default` is how this number is searched when the study gives no range.
    pub fn dial(self, default: Knob) -> Dial {
        match self {
            Self::Given(value) => Dial::Fixed(value),
            Self::Tune => Dial::Tuned(default),
            Self::Within(low, high) => Dial::Tuned(Knob::within(low, high)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Dial {
    Fixed(f64),
    Tuned(Knob),
    /// Worked out from the others.
    Derived,
    /// The same as an earlier one.
    Like(usize),
}

impl Dial {
    pub fn fixed(self) -> Option<f64> {
        if let Self::Fixed(value) = self { Some(value) } else { None }
    }

    pub fn knob(self) -> Option<Knob> {
        if let Self::Tuned(knob) = self { Some(knob) } else { None }
    }

    /// Every dial's value, given those of the tuned ones. A derived one is NaN until its kind fills it in.
    pub fn values(dials: &[Self], tuned: &[f64]) -> Vec<f64> {
        let (mut tuned, mut values) = (tuned.iter().copied(), Vec::with_capacity(dials.len()));
        for dial in dials {
            values.push(match *dial {
                Self::Fixed(value) => value,
                Self::Tuned(_) => tuned.next().unwrap_or(f64::NAN),
                Self::Derived => f64::NAN,
                Self::Like(other) => values[other],
            });
        }
        values
    }
}
