//! Controller files.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

use super::{Controller, Law, Limit, Safety};
use crate::base::error::Result;
use crate::base::stored;

impl Controller {
    /// Reads a controller file.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, or has a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        stored::load(path.as_ref(), Self::from_json)
    }

    /// Reads the text of a controller file.
    ///
    /// # Errors
    /// If the text is damaged, or has a newer format.
    pub fn from_json(text: &str) -> Result<Self> {
        stored::parse(text, stored::Holds::Controller)
    }

    /// Writes its file. An earlier one is replaced only once this is whole.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        stored::save(path.as_ref(), &self.to_json())
    }

    /// The text of this controller's file.
    pub fn to_json(&self) -> String {
        stored::print(self)
    }

    /// Checks that the fields agree with one another, as stepping assumes.
    fn validate(&self) -> std::result::Result<(), String> {
        let (outputs, inputs) = (self.outputs.len(), self.inputs.len());
        let ordered = |limit: &Limit| limit.range().0 <= limit.range().1 && limit.rate.is_none_or(|rate| rate > 0.0);
        let checks = [
            (outputs.min(inputs) > 0, "`outputs` and `inputs` must not be empty"),
            (self.period > 0.0 && self.period.is_finite(), "`period` must be positive"),
            (self.operating_outputs.len() == outputs, "`operating_outputs` must have an entry for each output"),
            (self.operating_inputs.len() == inputs, "`operating_inputs` must have an entry for each input"),
            (self.limits.len() == inputs, "`limits` must have an entry for each input"),
            (self.limits.iter().all(ordered), "each of `limits` must have `low` below `high`, and a positive `rate`"),
            (self.tracked.iter().all(|&output| output < outputs), "`tracked` must hold indices of outputs"),
            (self.safety.fits(outputs, inputs), "`safety` must match the outputs and the inputs"),
            (self.law.fits(outputs, inputs), "`law` must match the outputs, the inputs and its memory"),
        ];
        let violated = checks.into_iter().find(|(holds, _)| !holds);
        violated.map_or(Ok(()), |(_, rule)| {
            Err(format!("its fields do not agree: with {outputs} outputs and {inputs} inputs, {rule}"))
        })
    }
}

impl<'de> Deserialize<'de> for Controller {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Fields::deserialize(deserializer)
            .and_then(|controller| controller.validate().map(|()| controller).map_err(de::Error::custom))
    }
}

/// The stored fields of a [`Controller`]. Only the validating implementation above reads them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, remote = "Controller")]
struct Fields {
    kind: String,
    period: f64,
    outputs: Vec<String>,
    inputs: Vec<String>,
    limits: Vec<Limit>,
    operating_outputs: Vec<f64>,
    operating_inputs: Vec<f64>,
    details: Map<String, Value>,
    tracked: Vec<usize>,
    safety: Safety,
    law: Law,
    study: Arc<str>,
}
