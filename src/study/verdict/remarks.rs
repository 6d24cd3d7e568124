//! What the counts of successes do not show: why cases were lost, and what is wrong with those that were not.

use indexmap::IndexMap;

use crate::base::number::{brief, significant};
use crate::study::{ResultSummary, Summary, TripSummary};

/// The `fail_margin` below which an approach to `fail` is close.
const CLOSE_MARGIN: f64 = 0.1;
/// The overshoot in per cent from which it is large.
const LARGE_OVERSHOOT: f64 = 25.0;

impl Summary {
    /// One controller's results, with each scenario's name.
    fn results_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a String, &'a ResultSummary)> {
        self.results.iter().map(move |(scenario, results)| (scenario, &results[name]))
    }

    /// " in `scenario`", unless there is only one.
    fn describe_setting(&self, scenario: &str) -> String {
        if self.scenarios.len() > 1 { format!(" in `{scenario}`") } else { String::new() }
    }

    /// The controller `name`'s `count` of cases in each scenario that has any.
    fn list_counts(&self, name: &str, count: impl Fn(&ResultSummary) -> usize) -> Option<String> {
        let affected = self.results_of(name).filter(|(_, result)| count(result) > 0);
        let each: Vec<_> = affected
            .map(|(scenario, result)| format!("{} of {} in `{scenario}`", count(result), result.cases))
            .collect();
        (!each.is_empty()).then(|| each.join(", "))
    }

    /// Cases that tripped the cut-out, were unstable, or turned non-finite.
    pub(super) fn describe_lost_cases(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, _) in self.tested_controllers() {
            let counts = self.list_counts(name, |result| result.cut_out);
            lines.extend(
                counts.map(|counts| format!("Cases of `{name}` tripped the cut-out, and count as failed: {counts}.")),
            );
            let counts = self.list_counts(name, |result| result.unstable);
            lines.extend(
                counts.map(|counts| format!("Cases of `{name}` diverge or oscillate, and count as missed: {counts}.")),
            );
            let cause = self.results_of(name).find_map(|(_, result)| result.non_finite_cause.as_ref());
            let cause = cause.map(|cause| format!(" In {cause}.")).unwrap_or_default();
            let counts = self.list_counts(name, |result| result.non_finite);
            lines.extend(
                counts.map(|counts| {
                    format!("Cases of `{name}` turned non-finite, and count as failed: {counts}.{cause}")
                }),
            );
        }
        lines
    }

    /// Outputs that are not tracked, close approaches to `fail`, and large overshoots, each at its worst.
    pub(super) fn describe_responses(&self) -> Vec<String> {
        let (mut untracked, mut approaches, mut overshoots) = (Vec::new(), Vec::new(), Vec::new());
        for (name, _) in self.tested_controllers().filter(|(_, about)| about.kind != "none") {
            // An unstable loop has its own line, which explains all of these.
            let working =
                || self.results_of(name).filter(|(_, result)| result.succeeded > 0 || result.stable != Some(false));
            let mut outputs = IndexMap::new();
            for (scenario, result) in working() {
                for (output, errors) in &result.untracked_outputs {
                    outputs.entry(output).or_insert((scenario, errors));
                }
            }
            untracked.extend(outputs.into_iter().map(|(output, (scenario, errors))| {
                let degree = if errors.rmse < 0.99 * errors.rmse_without_control { "hardly" } else { "no" };
                let [own, idle] = [errors.rmse, errors.rmse_without_control].map(|rmse| significant(rmse, 3));
                let setting = self.describe_setting(scenario);
                format!("`{name}` tracks `{output}` {degree} better than doing nothing{setting}: its RMSE is {own} against {idle}.")
            }));
            // Where some cases fail, others are bound to come close.
            let margins = working()
                .filter(|(_, result)| result.failed == 0)
                .filter_map(|(scenario, result)| Some((result.fail_margin?, scenario)));
            let closest = margins.filter(|(margin, _)| *margin < CLOSE_MARGIN).min_by(|a, b| a.0.total_cmp(&b.0));
            approaches.extend(closest.map(|(margin, scenario)| {
                let (setting, left) = (self.describe_setting(scenario), significant(100.0 * margin, 2));
                format!("`{name}` comes close to `fail`{setting}: {left} % of the distance from the operating point is left.")
            }));
            let stable = working().filter(|(_, result)| result.unstable == 0);
            let sizes = stable.flat_map(|(scenario, result)| {
                result.overshoot.iter().map(move |(output, &size)| (size, output, scenario))
            });
            let largest = sizes.filter(|(size, ..)| *size > LARGE_OVERSHOOT).min_by(|a, b| b.0.total_cmp(&a.0));
            overshoots.extend(
                largest.map(|(size, output, scenario)| {
                    (name, brief(size.round()), output, self.describe_setting(scenario))
                }),
            );
        }
        let mut by_signal: IndexMap<_, Vec<String>> = IndexMap::new();
        for (name, size, output, setting) in overshoots {
            by_signal.entry((output, setting)).or_default().push(format!("{size} % with `{name}`"));
        }
        let overshoots = by_signal.into_iter().map(|((output, setting), sizes)| {
            format!("A step in `{output}` has a large overshoot{setting}: up to {}.", sizes.join(", "))
        });
        untracked.into_iter().chain(approaches).chain(overshoots).collect()
    }

    /// Who collides, and where no goal could be reached.
    pub(super) fn describe_trips(&self) -> Vec<String> {
        let counts = |name: &str, count: fn(&TripSummary) -> usize| {
            self.list_counts(name, |result| result.trips.as_ref().map_or(0, count))
        };
        let colliding = self.tested_controllers().filter_map(|(name, _)| {
            Some(format!("Cases in which `{name}` collides: {}.", counts(name, |trips| trips.collided)?))
        });
        let unreachable =
            self.tested_controllers().take(1).filter_map(|(name, _)| counts(name, |trips| trips.unreachable));
        colliding
            .chain(
                unreachable.map(|list| {
                    format!("Cases whose goal is unreachable for this robot, which count as failed: {list}.")
                }),
            )
            .collect()
    }
}
