//! Which controller is best in each scenario, and how the others follow.

use indexmap::IndexMap;

use crate::base::error::quoted;
use crate::base::number::{brief, percent, significant};
use crate::study::{Comparison, Ground, ResultSummary, ScenarioSummary, Summary};

/// With more scenarios, those but the nominal one share a sentence where they share a finding.
const DETAILED_SCENARIOS: usize = 4;
const ORDINALS: [&str; 7] = ["second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];

/// One scenario's results, seen from its leader.
struct Standing<'a> {
    scenario: &'a ScenarioSummary,
    results: &'a IndexMap<String, ResultSummary>,
    leader: &'a String,
    /// Each other controller in order, and its comparison with the leader, who is its first.
    others: Vec<(&'a String, Comparison)>,
}

impl Summary {
    /// A line for the nominal scenario, and then lines for the others.
    pub(super) fn describe_rankings(&self) -> Vec<String> {
        let mut lines: IndexMap<(usize, String), Vec<String>> = IndexMap::new();
        for (index, (name, scenario)) in self.scenarios.iter().enumerate() {
            let standing = Standing::new(scenario, &self.results[name]);
            let is_detailed = index == 0 || self.scenarios.len() <= DETAILED_SCENARIOS;
            let key = if is_detailed { (index, standing.describe()) } else { (usize::MAX, standing.summarise()) };
            lines.entry(key).or_default().push(format!("`{name}`{}", if scenario.unseen { " (unseen)" } else { "" }));
        }
        let with_setting = |((_, finding), scenarios): ((usize, String), Vec<String>)| match self.scenarios.len() {
            1 => finding,
            _ => format!("In {}: {finding}", scenarios.join(", ")),
        };
        let mut lines: Vec<_> = lines.into_iter().map(with_setting).collect();
        if !self.scenarios[0].has_criterion {
            lines[0] += " The task sets neither `success` nor `fail`.";
        }
        lines
    }
}

impl<'a> Standing<'a> {
    fn new(scenario: &'a ScenarioSummary, results: &'a IndexMap<String, ResultSummary>) -> Self {
        let leader = &scenario.ranking[0];
        let against_leader = |other: &'a String| {
            let mut pairs = scenario.comparisons.iter().filter(|pair| [&pair.first, &pair.second].contains(&other));
            let pair = pairs.find(|pair| [&pair.first, &pair.second].contains(&leader))?.clone();
            Some((other, if pair.first == *leader { pair } else { Comparison { better_by: None, ..pair.reversed() } }))
        };
        Self { scenario, results, leader, others: scenario.ranking[1..].iter().filter_map(against_leader).collect() }
    }

    fn describe_record(&self, name: &str) -> String {
        self.results[name].describe(self.scenario)
    }

    /// A sentence if there is no success to rank by.
    fn describe_total_failure(&self) -> Option<String> {
        if self.results.values().any(|result| result.succeeded > 0) {
            None
        } else if self.others.is_empty() {
            Some(format!("`{}` {}.", self.leader, self.describe_record(self.leader)))
        } else if self.results.values().all(|result| result.failed == result.cases) {
            Some("Every controller fails every case.".into())
        } else {
            Some(format!(
                "No controller {} any case.",
                if self.scenario.has_criterion { "succeeds in" } else { "completes" }
            ))
        }
    }

    /// The sentence that names the best controller, or those that are level, and how the sentence after it names the
    /// leader.
    fn describe_lead(&self) -> (String, String) {
        let (leader, level) = (self.leader, self.others.iter().filter(|(_, pair)| pair.better_by.is_none()));
        if self.others.is_empty() {
            return (String::new(), format!("`{leader}`"));
        }
        if level.clone().next().is_none() {
            return (format!("`{leader}` is best. "), "It".into());
        }
        let between = if level.clone().any(|(_, pair)| pair.is_trade_off()) { "winner" } else { "difference" };
        (
            format!("There is no clear {between} between `{leader}` and {}. ", quoted(level.map(|(name, _)| name))),
            format!("`{leader}`"),
        )
    }

    /// The leader and its rate alone.
    fn summarise(&self) -> String {
        self.describe_total_failure().unwrap_or_else(|| {
            let ((lead, subject), result) = (self.describe_lead(), &self.results[self.leader]);
            let verb = if self.scenario.has_criterion { "succeeds in" } else { "completes" };
            let record =
                if result.succeeded == result.cases { "every case".into() } else { percent(result.success_rate) };
            format!("{lead}{subject} {verb} {record}.")
        })
    }

    fn describe(&self) -> String {
        self.describe_total_failure().unwrap_or_else(|| {
            let ((lead, subject), result) = (self.describe_lead(), &self.results[self.leader]);
            let ending = match &self.others[..] {
                [] => result
                    .rmse
                    .filter(|_| !self.scenario.has_criterion)
                    .map_or(".".into(), |rmse| format!(", with an RMSE of {}.", brief(rmse))),
                [(_, pair)] => format!("{}.", self.compare_pair(pair)),
                _ => format!(".{}", self.rank_others()),
            };
            format!("{lead}{subject} {}{ending}", self.describe_record(self.leader))
        })
    }

    /// A clause that compares the leader with the only other controller.
    fn compare_pair(&self, pair: &Comparison) -> String {
        let scores = pair.mean_scores.zip(pair.score_change()).map(|([ours, theirs], change)| {
            let (name, [ours, theirs]) = (self.scenario.ranked_by, [ours, theirs].map(brief));
            format!("its {name} is {ours} against {theirs} for `{}`, a difference of {change}", pair.second)
        });
        match (pair.better_by, scores) {
            (Some(Ground::Success), _) if !self.scenario.random => format!(", and `{}` does not", pair.second),
            (Some(Ground::Success), _) => format!(", and leads `{}` by {}", pair.second, pair.success_change()),
            (Some(Ground::Collisions), _) => format!(", and collides less than `{}`", pair.second),
            (Some(Ground::Score), Some(scores)) => format!(", and {scores}"),
            (None, Some(scores)) if self.results[&pair.second].succeeded > 0 => {
                let shared = if self.scenario.random {
                    format!(" on the {} cases that both survive", pair.both_survived)
                } else {
                    String::new()
                };
                format!(
                    ", and{shared} {scores}{}",
                    if pair.is_negligible() { ", which is too small to count" } else { "" }
                )
            }
            _ => String::new(),
        }
    }

    /// A short sentence for each controller after the leader, in order.
    fn rank_others(&self) -> String {
        let (ranked, hopeless): (Vec<_>, Vec<_>) =
            self.others.iter().partition(|(name, _)| self.results[*name].succeeded > 0);
        let (verb, mut text) = (if self.scenario.has_criterion { "succeeds in" } else { "completes" }, String::new());
        for ((name, pair), ordinal) in ranked.iter().zip(ORDINALS) {
            let is_less_successful = pair.success.mean != 0.0;
            let rate = is_less_successful.then(|| format!("it {verb} {}", percent(self.results[*name].success_rate)));
            let detail = match pair.better_by {
                Some(Ground::Success) => None,
                Some(Ground::Collisions) => Some("it collides more".into()),
                _ => {
                    pair.mean_scores.map(|[best, own]| describe_score(self.scenario.ranked_by, own, best, self.leader))
                }
            };
            text += &format!(
                " `{name}` is {ordinal}: {}.",
                rate.into_iter().chain(detail).collect::<Vec<_>>().join(", and ")
            );
        }
        if ranked.len() > ORDINALS.len() {
            text += &format!(" Then follow {}.", quoted(ranked[ORDINALS.len()..].iter().map(|(name, _)| name)));
        }
        if !hopeless.is_empty() {
            let verb = if hopeless.len() == 1 {
                verb.into()
            } else {
                verb.replacen("s in", " in", 1).replace("completes", "complete")
            };
            text += &format!(" {} {verb} no case.", quoted(hopeless.iter().map(|(name, _)| name)));
        }
        text
    }
}

/// A clause that compares a controller's `own` mean score with the `best`, which the `leader` has on the same cases.
fn describe_score(score_name: &str, own: f64, best: f64, leader: &str) -> String {
    let relation = match own / best {
        _ if own == best => "the same as".into(),
        _ if best <= 0.0 || own <= 0.0 => format!("{} against {} for", brief(own), brief(best)),
        ratio if ratio >= 2.0 => format!("{} times that of", significant(ratio, 2)),
        ratio => format!(
            "{} % {} that of",
            significant(100.0 * (ratio - 1.0).abs(), 2),
            if ratio > 1.0 { "above" } else { "below" }
        ),
    };
    format!("its {score_name} is {relation} `{leader}`")
}

impl ResultSummary {
    /// What became of its cases in `scenario`, as a verb phrase.
    fn describe(&self, scenario: &ScenarioSummary) -> String {
        let verb = if scenario.has_criterion { "succeeds in" } else { "completes" };
        match (scenario.random || self.cases > 1, self.succeeded) {
            (false, 0) if self.cut_out > 0 => "trips the cut-out".into(),
            (false, 0) if self.failed > 0 => "fails".into(),
            (false, 0) if self.unstable > 0 => "diverges or oscillates".into(),
            (false, 0) => "does not fail, but misses `success`".into(),
            (false, _) => if scenario.has_criterion { "succeeds" } else { "completes its one case" }.into(),
            (true, all) if all == self.cases => format!("{verb} all {all} cases"),
            (true, succeeded) => {
                let ([low, high], rate) = (self.success_interval.map(percent), percent(self.success_rate));
                format!("{verb} {succeeded} of {} cases ({rate}; 95 % interval {low} to {high})", self.cases)
            }
        }
    }
}

impl Comparison {
    /// The first's difference in score, as a share of the second's score where that is positive.
    pub fn score_change(&self) -> Option<String> {
        let (difference, [_, base]) = self.score.zip(self.mean_scores)?;
        let signed = |value: f64| {
            let (value, unit) = if base > 0.0 { (100.0 * value / base, " %") } else { (value, "") };
            format!(
                "{}{}{unit}",
                if value > 0.0 { "+" } else { "" },
                significant(value, if value.abs() < 1.0 { 2 } else { 3 })
            )
        };
        let interval = difference
            .interval
            .filter(|[low, high]| low < high)
            .map(|[low, high]| format!(" ({} to {})", signed(low), signed(high)));
        Some(signed(difference.mean) + &interval.unwrap_or_default())
    }

    /// The first's difference in success rate, in percentage points.
    pub fn success_change(&self) -> String {
        let interval = self
            .success
            .interval
            .filter(|[low, high]| low < high)
            .map(|[low, high]| format!(" ({:+.1} to {:+.1})", 100.0 * low, 100.0 * high));
        format!("{:+.1} points{}", 100.0 * self.success.mean, interval.unwrap_or_default())
    }
}
