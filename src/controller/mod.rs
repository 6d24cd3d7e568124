//! Controllers. Each kind writes its law once, as a graph; this folder knows nothing of training or testing.

mod bel;
mod emotion;
mod equations;
mod feedback;
mod file;
mod fuzzy;
mod law;
mod limit;
mod network;
mod open;
mod pid;
mod running;
mod safety;
mod tracking;
mod view;

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

pub(crate) use bel::{Learning, MendedBel, PrintedBel};
pub(crate) use emotion::{Boxes, EmotionTable};
pub(crate) use equations::{CLOCK_CELLS, CLOCK_LAP, equations_law};
pub(crate) use feedback::{Feedback, FeedbackOptions, constant_law, output_feedback};
pub(crate) use fuzzy::{FUZZY_NUMBERS, fuzzy_law};
pub(crate) use law::{Law, LawBuilder, Signals, View, multiply};
pub use limit::Limit;
pub(crate) use network::{Layer, Network};
pub(crate) use open::{External, external_law, observation, open_law};
use pid::PidGains;
pub(crate) use pid::{PID_NUMBERS, pid_law};
pub(crate) use running::Deployed;
pub use running::Running;
pub use safety::Control;
pub(crate) use safety::{Condition, HOLD, Phase, Safety, Setting};
pub(crate) use tracking::{Loops, Pairing};
pub(crate) use view::Lesson;

/// A finished controller: a law, with everything needed to run it away from its study.
#[derive(Clone, Debug, Serialize)]
pub struct Controller {
    pub(crate) kind: String,
    pub(crate) period: f64,
    pub(crate) outputs: Vec<String>,
    pub(crate) inputs: Vec<String>,
    pub(crate) limits: Vec<Limit>,
    pub(crate) operating_outputs: Vec<f64>,
    pub(crate) operating_inputs: Vec<f64>,
    pub(crate) details: Map<String, Value>,
    /// The places of the outputs that were given references.
    pub(crate) tracked: Vec<usize>,
    pub(crate) safety: Safety,
    pub(crate) law: Law,
    /// The plant and the scenarios that it was made for, as a study's text. Export tries it on them.
    pub(crate) study: Arc<str>,
}

impl Controller {
    /// The `kind` that its study gave.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The sampling period that it was designed for, in seconds.
    pub fn period(&self) -> f64 {
        self.period
    }

    /// The names of the plant's outputs, which it measures.
    pub fn outputs(&self) -> &[String] {
        &self.outputs
    }

    /// The names of the plant's inputs, which it commands.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// Each input's limits.
    pub fn limits(&self) -> &[Limit] {
        &self.limits
    }

    /// The outputs at the operating point: the default reference.
    pub fn operating_outputs(&self) -> &[f64] {
        &self.operating_outputs
    }

    /// The inputs at the operating point.
    pub fn operating_inputs(&self) -> &[f64] {
        &self.operating_inputs
    }

    /// Gains and other facts of its design, for people to read.
    pub fn details(&self) -> &Map<String, Value> {
        &self.details
    }
}
