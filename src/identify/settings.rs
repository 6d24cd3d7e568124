//! What every way of fitting is told about a log.

use super::record::{Check, Interpolation};

pub struct Settings<'a> {
    pub check: Check<'a>,
    /// How the inputs may move between rows. The first is the default, and another must fit clearly better.
    pub interpolations: Vec<Interpolation>,
    /// Whether the inputs were computed from the outputs.
    pub has_feedback: bool,
}
