//! What an actuator can do.

use serde::{Deserialize, Serialize};
use upright_graph::Expr;

/// Bounds on one command. `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// The least command.
    pub low: Option<f64>,
    /// The greatest command.
    pub high: Option<f64>,
    /// The fastest change, per second.
    pub rate: Option<f64>,
}

impl Limit {
    /// The least and greatest command, infinite where there is no bound.
    pub fn range(self) -> (f64, f64) {
        (self.low.unwrap_or(f64::NEG_INFINITY), self.high.unwrap_or(f64::INFINITY))
    }

    /// The width of the range, if it is bounded.
    pub(crate) fn span(self) -> Option<f64> {
        Some(self.high? - self.low?)
    }

    /// The limit of this actuator driving one with the limit `outer`.
    pub(crate) fn within(self, outer: Self) -> Self {
        let (low, high) = outer.range();
        let kept = |bound: Option<f64>| bound.map(|bound| bound.clamp(low, high));
        let rate = [self.rate, outer.rate].into_iter().flatten().reduce(f64::min);
        Self { low: kept(self.low).or(outer.low), high: kept(self.high).or(outer.high), rate }
    }

    /// The least and greatest command that may follow `previous`.
    pub(crate) fn window<'g>(self, previous: Expr<'g>, period: f64) -> (Expr<'g>, Expr<'g>) {
        let (low, high) = self.range();
        match self.rate {
            Some(rate) => ((previous - rate * period).clamp(low, high), (previous + rate * period).clamp(low, high)),
            None => (previous.graph().constant(low), previous.graph().constant(high)),
        }
    }
}
