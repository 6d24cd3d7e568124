//! A PID whose gains are scheduled by Sugeno rules on the sizes of the error and of its rate.

use upright_graph::Expr;

use super::tracking::{Loops, tracking_law};
use super::{Law, PidGains};
use crate::base::error::Result;

/// The open numbers of each loop, after those of its PID.
pub const FUZZY_NUMBERS: [&str; 5] = ["error_scale", "rate_scale", "kp_change", "ki_change", "kd_change"];

/// How kp, ki and kd change, for a small, medium and large error (rows) and rate (columns). Far from the reference the
/// law pushes harder and stops integrating; near it and moving fast, it damps.
const RULES: [[[f64; 3]; 3]; 3] = [
    [[0.0, 0.0, -0.5], [0.5, 0.5, 0.0], [1.0, 1.0, 0.5]],
    [[0.0, -0.5, -0.5], [-0.5, -0.5, -1.0], [-1.0, -1.0, -1.0]],
    [[0.0, 0.5, 1.0], [0.0, 0.0, 0.5], [-1.0, -0.5, 0.0]],
];

/// How far a size is small, medium and large: triangles that peak at 0, ½ and 1, and sum to one.
fn memberships(size: Expr<'_>) -> [Expr<'_>; 3] {
    let (small, large) = ((1.0 - 2.0 * size).max(0.0), (2.0 * size - 1.0).clamp(0.0, 1.0));
    [small, 1.0 - small - large, large]
}

/// If `far`, the law as it acts on a large, steady error, where its gain is highest.
pub fn fuzzy_law(loops: &Loops, far: bool) -> Result<Law> {
    tracking_law(loops, |channel| {
        let (graph, base) = (channel.law.graph, PidGains::open(channel.law));
        let [error_scale, rate_scale, changes @ ..] = FUZZY_NUMBERS.map(|_| channel.law.gain());
        let rate = channel.rate(
            "smoothed_output",
            channel.measured,
            channel.measured,
            base.filter.max(2.0 * channel.period()),
        );
        let sizes = [channel.error().abs() * (1.0 / error_scale), rate.abs() * (1.0 / rate_scale)];
        let [errors, rates] = if far { [1.0, 0.0].map(|size| graph.constant(size)) } else { sizes }.map(memberships);
        let factor = |gain: usize| {
            let row = |i: usize| errors[i] * graph.sum((0..3).map(|j| RULES[gain][i][j] * rates[j]));
            1.0 + changes[gain] * graph.sum((0..3).map(row))
        };
        Ok(channel.pid(PidGains { kp: base.kp * factor(0), ki: base.ki * factor(1), kd: base.kd * factor(2), ..base }))
    })
}
