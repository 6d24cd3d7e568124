//! The safety bounds of tuning.

use crate::analysis::Robustness;
use crate::base::number::{brief, significant};
use crate::controller::Limit;

/// Where the plant does not allow a bound, it widens to this much above the best that the plant does allow.
const SLACK: f64 = 1.2;
/// The screen's grid can miss the top of a peak by less than this share.
const GRID_ALLOWANCE: f64 = 0.003;

/// What keeps a tuned loop away from instability.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub sensitivity: f64,
    /// The standard deviation that sensor noise may give a command, as a share of its range.
    pub noise: f64,
    /// The share of white sensor noise that may pass around the loop, which keeps the bandwidth below the sampling rate.
    passed: f64,
}

impl Bounds {
    pub const DEFAULT: Self = Self { sensitivity: 1.6, noise: 0.05, passed: 0.5 };

    pub fn with(self, sensitivity: Option<f64>, noise: Option<f64>) -> Self {
        Self { sensitivity: sensitivity.unwrap_or(self.sensitivity), noise: noise.unwrap_or(self.noise), ..self }
    }

    /// The tightest bounds that a loop keeps to. An unstable one keeps to none.
    pub(super) fn kept_by(robustness: &Robustness, limits: &[Limit]) -> Self {
        let shares =
            robustness.command_noise.iter().zip(limits).filter_map(|(noise, limit)| Some(noise / limit.span()?));
        let sensitivity =
            if robustness.stable { robustness.peak_sensitivity * (1.0 + GRID_ALLOWANCE) } else { f64::INFINITY };
        Self { sensitivity, noise: shares.fold(0.0, f64::max), passed: robustness.noise_passed }
    }

    /// The ratio of `kept` to these bounds, in sensitivity and in noise.
    pub(super) fn compute_ratios(self, kept: Self) -> [f64; 2] {
        [kept.sensitivity / self.sensitivity, (kept.noise / self.noise).max(kept.passed / self.passed)]
    }

    /// These bounds, with the one on sensitivity widened to admit `kept`.
    pub(super) fn admit_sensitivity(self, kept: Self) -> Self {
        Self { sensitivity: widen(self.sensitivity, kept.sensitivity), ..self }
    }

    /// These bounds, with those on noise widened to admit `kept`.
    pub(super) fn admit_noise(self, kept: Self) -> Self {
        Self { noise: widen(self.noise, kept.noise), passed: widen(self.passed, kept.passed), ..self }
    }

    /// What was widened since `asked`, if anything.
    pub(super) fn warning(self, asked: Self) -> Option<String> {
        let bounds = [
            ("peak sensitivity", self.sensitivity, asked.sensitivity),
            ("command noise", self.noise, asked.noise),
            ("noise around the loop", self.passed, asked.passed),
        ];
        let widened = bounds.iter().filter(|(_, now, then)| now > then);
        let changes: Vec<_> = widened
            .map(|&(name, now, then)| format!("on {name} was widened from {} to {}", brief(then), significant(now, 3)))
            .collect();
        (!changes.is_empty())
            .then(|| format!("no tuning keeps to every bound, so the bound {}", changes.join(", and that ")))
    }
}

/// `bound`, or a wider one that admits `kept` with some slack.
pub(super) fn widen(bound: f64, kept: f64) -> f64 {
    if kept > bound { SLACK * kept } else { bound }
}
