//! Tables of text, which the terminal and the report both show.

use indexmap::IndexSet;
use serde::Serialize;

use super::details::describe_step;
use crate::analysis::{Margins, PlantAnalysis};
use crate::base::number::{brief, percent, significant};
use crate::linear::{Complex, describe_mode};
use crate::study::{ControllerSummary, EXTERNAL, Ground, ResultSummary, Summary};

/// A table for people to read. The first `labels` columns are words, and the rest are figures.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    /// The heading of each column.
    pub header: Vec<String>,
    /// A cell for each column in each row.
    pub rows: Vec<Vec<String>>,
    /// How many columns, from the left, are words.
    pub labels: usize,
}

pub(super) const NOTHING: &str = "-";
pub(super) const RATE_HEADING: &str = "rate (95 % interval)";

pub(super) fn figure(value: Option<f64>) -> String {
    value.map_or(NOTHING.into(), brief)
}

impl Table {
    /// A table without the columns that have nothing to say.
    pub(super) fn new<S: ToString>(
        header: impl IntoIterator<Item = S>,
        rows: impl Iterator<Item = Vec<String>>,
        labels: usize,
    ) -> Self {
        let (header, rows): (Vec<String>, Vec<_>) =
            (header.into_iter().map(|name| name.to_string()).collect(), rows.collect());
        let kept: Vec<usize> =
            (0..header.len()).filter(|&column| rows.iter().any(|row| row[column] != NOTHING)).collect();
        let select = |row: &Vec<String>| kept.iter().map(|&column| row[column].clone()).collect();
        Self {
            header: select(&header),
            rows: rows.iter().map(select).collect(),
            labels: kept.iter().filter(|&&column| column < labels).count(),
        }
    }
}

impl Summary {
    /// Each controller's results in each of the first `scenario_count` scenarios.
    pub(super) fn results_table(&self, scenario_count: usize) -> Table {
        let shown = || self.results.iter().take(scenario_count);
        let all = || shown().flat_map(|(_, results)| results.values());
        let metrics: IndexSet<&String> = all().flat_map(|result| result.metrics.keys()).collect();
        // One output's error is the `rmse` itself.
        let outputs: IndexSet<&String> = all()
            .filter(|result| result.rmse_by_output.len() > 1)
            .flat_map(|result| result.rmse_by_output.keys())
            .collect();
        let [any_missed, any_cut_out] =
            [|result: &ResultSummary| result.missed, |result: &ResultSummary| result.cut_out]
                .map(|count| all().any(|result| count(result) > 0));
        let saturation = |result: &ResultSummary| result.saturation.values().copied().reduce(f64::max);
        let any_saturated = all().filter_map(saturation).any(|fraction| fraction > 0.0);
        let row = |scenario: &String, name: &String, result: &ResultSummary| {
            let about = &self.scenarios[scenario];
            let [low, high] = result.success_interval.map(|share| 100.0 * share);
            let labels = [
                if self.results.len() == 1 {
                    NOTHING.into()
                } else {
                    format!("{scenario}{}", if about.unseen { " (unseen)" } else { "" })
                },
                name.clone(),
                format!("{} of {}", result.succeeded, result.cases),
                if about.random {
                    format!("{} ({low:.1}-{high:.1})", percent(result.success_rate))
                } else {
                    NOTHING.into()
                },
                if any_missed { result.failed.to_string() } else { NOTHING.into() },
                if any_cut_out { result.cut_out.to_string() } else { NOTHING.into() },
            ];
            if let Some(trips) = &result.trips {
                let within = |name: &str, mean: Option<f64>, decimals: usize| match (mean, trips.intervals.get(name)) {
                    (Some(mean), Some([_, high])) => format!("{mean:.decimals$} ± {:.decimals$}", high - mean),
                    _ => mean.map_or(NOTHING.into(), |mean| format!("{mean:.decimals$}")),
                };
                let figures = [
                    trips.collisions.to_string(),
                    within("time", trips.time, 1),
                    within("path_length", trips.path_length, 2),
                    format!("{:.3}", trips.clearance),
                    within("spl", Some(trips.spl), 3),
                ];
                return labels.into_iter().chain(figures).collect();
            }
            let overall =
                [result.survivor_cost, result.survivor_score, result.rmse.filter(|_| result.rmse_by_output.len() <= 1)];
            let by_output = outputs.iter().map(|&name| result.rmse_by_output.get(name).copied());
            let limits = [
                saturation(result).filter(|_| any_saturated).map_or(NOTHING.into(), percent),
                result.fail_margin.map_or(NOTHING.into(), |margin| significant(margin, 2)),
            ];
            let own = metrics.iter().map(|&name| figure(result.metrics.get(name).copied().flatten()));
            labels
                .into_iter()
                .chain(overall.into_iter().chain(by_output).map(figure))
                .chain(limits)
                .chain(own)
                .collect()
        };
        let count_name = if self.has_criterion() { "succeeded" } else { "completed" };
        let mut header =
            ["scenario", "controller", count_name, RATE_HEADING, "failed", "cut out"].map(String::from).to_vec();
        if self.is_navigation() {
            header.extend(["collisions", "time (s)", "path (m)", "clearance (m)", "SPL"].map(String::from));
        } else {
            header.extend(["cost", "score", "rmse"].map(String::from));
            header.extend(outputs.iter().map(|name| format!("rmse({name})")));
            header.extend(
                ["saturated", "fail margin"].map(String::from).into_iter().chain(metrics.iter().copied().cloned()),
            );
        }
        let rows = shown()
            .flat_map(|(scenario, results)| results.iter().map(move |(name, result)| row(scenario, name, result)));
        Table::new(header, rows, 2)
    }

    /// A row for each scenario but the nominal one, with each controller's score, and its rate where it loses cases.
    pub(super) fn scenarios_table(&self) -> Table {
        let cell = |result: &ResultSummary| match result.succeeded {
            all if all == result.cases => figure(result.score()),
            0 => "(0 %)".into(),
            _ => format!("{} ({})", figure(result.score()), percent(result.success_rate)),
        };
        let rows = self.results.iter().skip(1).map(|(name, results)| {
            let label = format!("{name}{}", if self.scenarios[name].unseen { " (unseen)" } else { "" });
            [label].into_iter().chain(results.values().map(cell)).collect()
        });
        Table::new(
            [&format!("{} (rate if below 100 %)", self.scenarios[0].ranked_by)]
                .into_iter()
                .chain(self.results[0].keys()),
            rows,
            1,
        )
    }

    /// Each controller's stability and margins in the nominal loop, and what its tuning spent. Navigators have no row.
    pub(super) fn margins_table(&self) -> Table {
        let row = |(name, controller): (&String, &ControllerSummary)| {
            let margins = controller.margins.as_ref();
            let margin = |show: &dyn Fn(&Margins) -> Option<String>| {
                margins.map_or(NOTHING.into(), |margins| show(margins).unwrap_or("any".into()))
            };
            let three = |value: f64| significant(value, 3);
            vec![
                name.clone(),
                controller.kind.clone(),
                controller
                    .stable
                    .map_or(if controller.kind == EXTERNAL { "not known" } else { "not linear" }, |stable| {
                        if stable { "stable" } else { "UNSTABLE" }
                    })
                    .into(),
                margin(&|margins| Some(three(margins.peak_sensitivity))),
                controller.worst_case.as_ref().map_or(NOTHING.into(), |worst| {
                    if worst.stable {
                        worst.margins.as_ref().map_or("stable".into(), |margins| three(margins.peak_sensitivity))
                    } else {
                        "UNSTABLE".into()
                    }
                }),
                if controller.axes.inputs.len() > 1 {
                    margin(&|margins| Some(three(margins.disk_margin)))
                } else {
                    NOTHING.into()
                },
                margin(&|margins| {
                    Some(format!(
                        "{} to {}",
                        three(margins.lower_gain_margin.unwrap_or(0.0)),
                        margins.gain_margin.map_or("any".into(), three)
                    ))
                }),
                margin(&|margins| margins.phase_margin.map(|degrees| format!("{degrees:.0} deg"))),
                margin(&|margins| margins.delay_margin.map(|seconds| format!("{} s", three(seconds)))),
                controller.tuning.as_ref().map_or(NOTHING.into(), |tuning| {
                    format!("{:.2e} of {:.2e}", tuning.steps as f64, tuning.budget as f64)
                }),
            ]
        };
        let header = [
            "controller",
            "kind",
            "loop",
            "Ms",
            "worst Ms",
            "disk margin",
            "gain margin",
            "phase margin",
            "delay margin",
            "tuning steps",
        ];
        Table::new(header, self.tested_controllers().filter(|_| !self.is_navigation()).map(row), 3)
    }

    /// Every pair of controllers in every scenario.
    pub(super) fn comparisons_table(&self) -> Table {
        let rows = self.scenarios.iter().flat_map(|(name, scenario)| {
            // A long list keeps only the leader's pairs.
            let shown = scenario.comparisons.iter().filter(|pair| {
                scenario.ranking.len() <= 4 || [&pair.first, &pair.second].contains(&&scenario.ranking[0])
            });
            shown.map(move |pair| {
                let never_succeeds = |controller: &String| self.results[name][controller].succeeded == 0;
                let finding = match pair.better_by {
                    _ if never_succeeds(&pair.first) && never_succeeds(&pair.second) => "both lose every case".into(),
                    Some(Ground::Success) => {
                        if scenario.has_criterion { "succeeds more often" } else { "completes more cases" }.into()
                    }
                    Some(Ground::Collisions) => "collides less".into(),
                    Some(Ground::Score) => format!("has the lower {}", scenario.ranked_by),
                    None if pair.is_trade_off() => {
                        "no clear winner: the cheaper one loses more cases or collides more".into()
                    }
                    None => "no clear difference".into(),
                };
                let scenario = if self.scenarios.len() == 1 { NOTHING.into() } else { name.clone() };
                let changes = [
                    pair.success_change(),
                    pair.score_change().filter(|_| !never_succeeds(&pair.second)).unwrap_or(NOTHING.into()),
                    pair.both_survived.to_string(),
                ];
                [scenario, pair.first.clone(), pair.second.clone(), finding].into_iter().chain(changes).collect()
            })
        });
        Table::new(
            ["scenario", "controller", "against", "finding", "rate", self.scenarios[0].ranked_by, "both survive"],
            rows,
            4,
        )
    }

    /// The numbers of each controller's worst cases, in the scenarios where cases differ.
    pub(super) fn worst_table(&self) -> Table {
        let rows =
            self.results.iter().filter(|(name, _)| self.scenarios[*name].random).flat_map(|(scenario, results)| {
                let numbers = |result: &ResultSummary| {
                    result.worst_cases.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
                };
                results.iter().map(move |(name, result)| vec![scenario.clone(), name.clone(), numbers(result)])
            });
        Table::new(["scenario", "controller", "worst cases"], rows, 3)
    }
}

impl PlantAnalysis {
    /// Its figures, each with a label.
    pub(super) fn facts(&self) -> Vec<(String, String)> {
        let modes = |poles: &[[f64; 2]]| {
            poles
                .iter()
                .filter(|pole| pole[1] >= 0.0)
                .map(|&[re, im]| describe_mode(Complex::new(re, im)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let unless = |hidden: &[[f64; 2]]| {
            if hidden.is_empty() { "yes".into() } else { format!("no: not the modes at {}", modes(hidden)) }
        };
        let point: Vec<_> =
            self.operating_point.iter().map(|(name, &value)| format!("{name} = {}", brief(value))).collect();
        let facts = [
            ("operating point", Some(point.join(", ") + if self.equilibrium { "" } else { " (not an equilibrium)" })),
            ("period", self.period.map(|period| format!("{} s; the matrices and poles are discrete", brief(period)))),
            ("dead time", (self.delay != 0.0).then(|| format!("{} s", brief(self.delay)))),
            ("poles", Some(modes(&self.poles))),
            ("stable", self.stable.map(|stable| if stable { "yes" } else { "no" }.into())),
            ("controllable", Some(unless(&self.unreachable_modes))),
            ("observable", Some(unless(&self.unobservable_modes))),
            ("step response", self.step.as_ref().map(describe_step)),
            (
                "ultimate gain",
                self.ultimate_gain.zip(self.ultimate_period).map(|(gain, period)| {
                    format!("{}, with a period of {} s", significant(gain, 6), significant(period, 6))
                }),
            ),
        ];
        facts.into_iter().filter_map(|(label, value)| Some((label.into(), value?))).collect()
    }

    /// `[A B; C D]`, with the signals' names along its edges.
    pub(super) fn matrices_table(&self) -> Table {
        let rate = |state: &String| if self.period.is_some() { format!("next({state})") } else { format!("{state}'") };
        let labels = self.states.iter().map(rate).chain(self.outputs.iter().cloned());
        let numbers = self.a.iter().zip(&self.b).chain(self.c.iter().zip(&self.d));
        let rows = labels.zip(numbers).map(|(label, (left, right))| {
            [label].into_iter().chain(left.iter().chain(right).copied().map(brief)).collect()
        });
        Table::new([&"[A B; C D]".to_string()].into_iter().chain(&self.states).chain(&self.inputs), rows, 1)
    }
}
