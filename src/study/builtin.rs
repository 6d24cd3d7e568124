//! The built-in plants and studies: ordinary files, embedded in the program.

use std::sync::Arc;

use crate::base::error::{Error, Result, unknown};
use crate::base::source::Source;

/// A built-in study.
#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    /// The name that stands in place of a file's.
    pub name: &'static str,
    /// The study file.
    pub text: &'static str,
}

impl BuiltIn {
    /// The built-in study of this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn named(name: &str) -> Result<Self> {
        let found = STUDIES.iter().copied().find(|study| study.name == name);
        found.ok_or_else(|| Error::input(unknown("built-in study", name, STUDIES.iter().map(|study| study.name))))
    }

    /// What it is about: the first line of its opening comment.
    pub fn description(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
    }

    /// The name and the text of the model file that it uses.
    pub fn model(&self) -> Option<(&'static str, &'static str)> {
        MODELS.iter().copied().find(|(name, _)| self.text.contains(&format!("model = \"{name}\"")))
    }
}

macro_rules! embed {
    (models: $($model:literal),*; studies: $($study:literal),*) => {
        pub const MODELS: &[(&str, &str)] = &[$(($model, include_str!(concat!("../../models/", $model, ".toml")))),*];
        /// Every built-in study.
        pub const STUDIES: &[BuiltIn] = &[$(BuiltIn { name: $study, text: include_str!(concat!("../../studies/", $study, ".toml")) }),*];
    };
}

embed! {
    models: "double-pendulum", "rotary-pendulum", "quadrotor", "dc-motor", "heater", "omni-robot", "cart-pole";
    studies: "double-pendulum", "double-pendulum-paper", "double-pendulum-rig", "rotary-pendulum", "swing-up", "quadrotor",
        "dc-motor", "cascade", "heater", "omni-robot", "omni-robot-small", "cart-pole", "rotary-emotion",
        "navigation", "navigation-paper"
}

pub fn model(name: &str) -> Option<Arc<Source>> {
    MODELS.iter().find(|(own, _)| *own == name).map(|(name, text)| Source::new(format!("built-in model {name}"), *text))
}

pub fn study(name: &str) -> Option<Arc<Source>> {
    BuiltIn::named(name).ok().map(|study| Source::new(format!("built-in study {name}"), study.text))
}
