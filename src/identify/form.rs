//! The forms of a black-box model.

use serde::{Deserialize, Serialize};

use super::dynamics::Poles;

/// The form of a black-box model. Each has a dead time, and each but the last a gain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// `1 / (lag s + 1)`.
    FirstOrder,
    /// `1 / (lag² s² + 2 damping lag s + 1)`.
    SecondOrder,
    /// `1 / ((lag s + 1)(lag2 s + 1))`.
    TwoLags,
    /// `share / (lag s + 1) + (1 − share) / (lag2 s + 1)`.
    ParallelLags,
    /// `(lead s + 1) / (lag² s² + 2 damping lag s + 1)`. A negative lead is an inverse response.
    SecondOrderWithZero,
    /// `1 / s`.
    Integrator,
    /// `1 / (s (lag s + 1))`.
    IntegratorWithLag,
    /// `(lead s + 1) / (s (lag s + 1))`.
    IntegratorWithZero,
    /// A stable linear model of any order, with any number of inputs and outputs.
    StateSpace,
}

impl Form {
    /// Its poles, and whether it has a zero. A state-space model has no fixed structure.
    pub(super) fn structure(self) -> Option<(Poles, bool)> {
        Some(match self {
            Self::FirstOrder => (Poles::FirstOrder, false),
            Self::SecondOrder => (Poles::SecondOrder, false),
            Self::TwoLags => (Poles::TwoLags, false),
            Self::ParallelLags => (Poles::TwoLags, true),
            Self::SecondOrderWithZero => (Poles::SecondOrder, true),
            Self::Integrator => (Poles::Integrator, false),
            Self::IntegratorWithLag => (Poles::IntegratorWithLag, false),
            Self::IntegratorWithZero => (Poles::IntegratorWithLag, true),
            Self::StateSpace => return None,
        })
    }

    /// The inverse of [`Form::structure`].
    pub(super) fn from_structure(poles: Poles, has_zero: bool) -> Self {
        match (poles, has_zero) {
            (Poles::FirstOrder, _) => Self::FirstOrder,
            (Poles::SecondOrder, false) => Self::SecondOrder,
            (Poles::TwoLags, false) => Self::TwoLags,
            (Poles::TwoLags, true) => Self::ParallelLags,
            (Poles::SecondOrder, true) => Self::SecondOrderWithZero,
            (Poles::Integrator, _) => Self::Integrator,
            (Poles::IntegratorWithLag, false) => Self::IntegratorWithLag,
            (Poles::IntegratorWithLag, true) => Self::IntegratorWithZero,
        }
    }

    pub(super) fn integrates(self) -> bool {
        self.structure().is_some_and(|(poles, _)| poles.integrates())
    }

    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::FirstOrder => "first order",
            Self::SecondOrder => "second order",
            Self::TwoLags => "two lags",
            Self::ParallelLags => "two lags in parallel",
            Self::SecondOrderWithZero => "second order with a zero",
            Self::Integrator => "integrator",
            Self::IntegratorWithLag => "integrator with a lag",
            Self::IntegratorWithZero => "integrator with a lag and a zero",
            Self::StateSpace => "state space",
        }
    }
}

/// How well one form did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// Its form.
    pub form: Form,
    /// The number of states of a state-space model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<usize>,
    /// Whether the plant is taken to rest at the first row.
    pub starts_at_rest: bool,
    /// Whether the output is taken to drift at a constant rate.
    #[serde(default)]
    pub has_drift: bool,
    /// Its error.
    pub rmse: f64,
    /// Schwarz's criterion with the penalties for implausible explanations, less the best one's.
    pub criterion: f64,
}

impl Candidate {
    pub(crate) fn describe(&self) -> String {
        let order = self.order.map(|order| format!(" of order {order}")).unwrap_or_default();
        format!("{}{order}{}", self.form.description(), if self.has_drift { ", with drift" } else { "" })
    }
}
