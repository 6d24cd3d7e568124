//! A fit, as it is found and as users hold it.

use serde::{Deserialize, Serialize};

use super::record::{Interpolation, Record};
use super::{Candidate, FitSummary, Form};
use crate::base::error::Result;
use crate::base::packing::{pack, unpack};

/// A fitted parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estimate {
    pub name: String,
    pub value: f64,
    pub interval: [f64; 2],
    /// Whether the interval is narrow enough to be of use.
    pub determined: bool,
}

/// What any way of fitting gives. The fields that are not stored go into the summary.
#[derive(Default, Serialize, Deserialize)]
pub struct Fit {
    pub description: String,
    pub estimates: Vec<Estimate>,
    /// Log less model for each output: on the whole log, and where it was validated.
    pub residuals: Vec<Vec<f64>>,
    pub unseen_residuals: Vec<Vec<f64>>,
    /// The rows after which a simulation starts afresh.
    pub segment: usize,
    /// The inputs at the operating point, and the outputs.
    pub rest: [Vec<f64>; 2],
    pub model: toml::Table,
    /// `None` for the user's own equations.
    #[serde(skip)]
    pub form: Option<Form>,
    #[serde(skip)]
    pub candidates: Vec<Candidate>,
    /// The rate at which the output drifts by itself.
    #[serde(skip)]
    pub drift: f64,
    #[serde(skip)]
    pub interpolation: Interpolation,
    #[serde(skip)]
    pub is_converged: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Why the model must not be tuned on, however small its error.
    #[serde(skip)]
    pub rejection: Option<String>,
}

/// A fitted plant.
#[derive(Serialize, Deserialize)]
pub struct Identified {
    pub(super) summary: FitSummary,
    pub(super) record: Record,
    pub(super) fit: Fit,
    pub(super) form: Option<Form>,
    /// Of the inputs and of the measured outputs, in the model.
    pub(super) names: [Vec<String>; 2],
}

impl Identified {
    /// What the fit found.
    pub fn summary(&self) -> &FitSummary {
        &self.summary
    }

    /// The seconds from the first row to each that was used.
    pub fn times(&self) -> &[f64] {
        &self.record.times
    }

    /// Each output's name, its log, and the log less the model.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &[f64], &[f64])> {
        let all = self.names[1].iter().zip(&self.record.outputs).zip(&self.fit.residuals);
        all.map(|((name, measured), residuals)| (&name[..], &measured[..], &residuals[..]))
    }

    /// As [`Study::to_bytes`](crate::Study::to_bytes).
    ///
    /// # Errors
    /// Likewise.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        pack(self)
    }

    /// Reads what [`Identified::to_bytes`] gave.
    ///
    /// # Errors
    /// If the bytes are damaged.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        unpack(bytes)
    }

    /// The text of its model file.
    pub fn model(&self) -> String {
        format!("# Fitted to a log: {}.\n\n{}", self.fit.description, self.fit.model)
    }
}
