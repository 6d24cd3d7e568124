//! The findings in words, the main one first. Names stand in backticks.

mod ranking;
mod remarks;
mod stability;

use super::{GateSummary, Spread, Summary, SweepCurve};
use crate::base::error::quoted;
use crate::base::number::{brief, percent, significant};

impl Summary {
    pub(super) fn judge(&self) -> Vec<String> {
        let (mut lines, instabilities) = self.describe_instabilities();
        let mut rankings = self.describe_rankings().into_iter();
        lines.extend(rankings.next());
        let errors = self.controllers.iter().filter_map(|(name, about)| Some((name, about.error.as_ref()?)));
        lines.extend(errors.map(|(name, error)| format!("`{name}` could not be designed: {error}.")));
        lines.extend(instabilities);
        lines.extend(rankings);
        lines.extend(self.describe_lost_cases());
        lines.extend(self.describe_responses());
        lines.extend(self.describe_trips());
        lines.extend(self.controllers.iter().filter_map(|(name, about)| Some(about.gate.as_ref()?.describe(name))));
        lines.extend(self.describe_training());
        for (name, sweep) in &self.sweeps {
            let has_criterion = self.scenarios[&sweep.scenario].has_criterion;
            let curves: Vec<_> = sweep
                .controllers
                .iter()
                .map(|(controller, curve)| format!("`{controller}` {}", curve.describe(has_criterion)))
                .collect();
            let (low, high) = (brief(sweep.values[0]), brief(sweep.values[sweep.values.len() - 1]));
            lines.push(format!("As `{name}` goes from {low} to {high}: {}.", curves.join("; ")));
        }
        let nominal = &self.scenarios[0];
        let rate_name = if nominal.has_criterion { "success" } else { "completed" };
        lines.extend(
            self.repeats
                .iter()
                .map(|(name, spread)| format!("`{name}`, {}.", spread.describe(rate_name, nominal.ranked_by))),
        );
        lines
    }

    /// Goals and validations that training missed, and unequal bounds.
    fn describe_training(&self) -> Vec<String> {
        let tunings = self.controllers.iter().filter_map(|(name, about)| Some((name, about.tuning.as_ref()?)));
        let unmet = tunings.clone().filter(|(_, tuning)| !tuning.unmet_goals.is_empty());
        let mut lines: Vec<_> = unmet
            .map(|(name, tuning)| {
                format!("No tuning of `{name}` was found that meets its goals: {}.", tuning.unmet_goals.join("; "))
            })
            .collect();
        let unvalidated =
            self.controllers.iter().filter(|(_, about)| about.details.get("validated") == Some(&false.into()));
        let unvalidated: Vec<_> = unvalidated.map(|(name, _)| name).collect();
        lines.extend((!unvalidated.is_empty()).then(|| format!("Not validated in training: {}.", quoted(unvalidated))));
        let bounds: Vec<_> = tunings.filter_map(|(name, tuning)| Some((name, tuning.max_sensitivity?))).collect();
        if bounds.iter().any(|(_, bound)| *bound != bounds[0].1) {
            let each: Vec<_> =
                bounds.iter().map(|(name, bound)| format!("{} for `{name}`", significant(*bound, 3))).collect();
            lines.push(format!("They were not tuned to equal robustness: the bound on Ms was {}.", each.join(", ")));
        }
        lines
    }
}

impl GateSummary {
    fn describe(&self, name: &str) -> String {
        let [recovered, low, high] = [self.recovered, self.interval[0], self.interval[1]].map(percent);
        let advice = match &self.proposal {
            Some(gate) => format!(" It recovers {} inside `{}`.", percent(gate.recovered), gate.engage),
            None if self.recovered < 0.99 => " No narrower gate holds 99 %.".into(),
            None => String::new(),
        };
        format!("`{name}` recovers {recovered} ({low} to {high}) of {} starts inside its gate.{advice}", self.starts)
    }
}

impl SweepCurve {
    fn describe(&self, has_criterion: bool) -> String {
        match (self.lower_breaking_point.map(brief), self.breaking_point.map(brief)) {
            _ if !self.works && has_criterion => "does not succeed even at the nominal value".into(),
            _ if !self.works => "completes no case even at the nominal value".into(),
            (None, None) => "holds throughout".into(),
            (Some(low), Some(high)) => format!("breaks at {low} and at {high}"),
            (Some(value), None) | (None, Some(value)) => format!("breaks at {value}"),
        }
    }
}

impl Spread {
    fn describe(&self, rate_name: &str, ranked_by: &str) -> String {
        let range = |values: &mut dyn Iterator<Item = f64>, show: fn(f64) -> String| {
            let (low, high) = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
            Some(if show(low) == show(high) { show(low) } else { format!("{} to {}", show(low), show(high)) })
        };
        let success = range(&mut self.success_rate[0].iter().copied(), percent).unwrap_or_default();
        let score =
            range(&mut self.score[0].iter().flatten().copied(), brief).map(|range| format!(", {ranked_by} {range}"));
        let stable = self
            .stable
            .iter()
            .flatten()
            .next()
            .map(|_| format!(", stable on {}", self.stable.iter().filter(|&&stable| stable == Some(true)).count()));
        format!(
            "over {} training seeds: {rate_name} {success}{}{}",
            self.stable.len(),
            score.unwrap_or_default(),
            stable.unwrap_or_default()
        )
    }
}
