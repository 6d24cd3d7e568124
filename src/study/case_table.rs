//! Every case's results and draws, as one table.

use indexmap::IndexSet;

use super::{Findings, Results, TRIP_FIGURES};
use crate::simulate::{Cases, Outcomes, Status};

/// A row for each case of each controller in each scenario, as in `cases.csv`.
pub struct CaseTable<'a> {
    /// The names of the numbers that follow [`CaseTable::LABELS`].
    pub columns: Vec<String>,
    /// By scenario, and then by controller.
    pub tests: Vec<CaseRows<'a>>,
}

/// The rows of one controller in one scenario.
pub struct CaseRows<'a> {
    /// The scenario's name.
    pub scenario: &'a str,
    /// The controller's name.
    pub controller: &'a str,
    outcomes: &'a Outcomes,
    plant: Option<PlantColumns<'a>>,
}

/// For each further column, where a scenario has its value, if it does.
#[derive(Clone)]
struct PlantColumns<'a> {
    cases: Cases<'a>,
    metrics: Vec<Option<usize>>,
    drawn: Vec<Option<usize>>,
}

impl CaseTable<'_> {
    /// The columns that every row opens with.
    pub const LABELS: [&'static str; 4] = ["scenario", "controller", "case", "status"];
}

impl CaseRows<'_> {
    /// How many there are.
    pub fn cases(&self) -> usize {
        self.outcomes.iter().len()
    }

    /// Replaces `numbers` with one case's, and returns its status. A figure that does not exist is `None`.
    ///
    /// # Panics
    /// If there is no such case.
    pub fn row(&self, case: usize, numbers: &mut Vec<Option<f64>>) -> Status {
        let outcome = self.outcomes.get(case);
        numbers.clear();
        numbers.extend([Some(outcome.time), Some(outcome.cost)]);
        if let Some(PlantColumns { cases, metrics, drawn }) = &self.plant {
            let values = cases.get(case).values;
            numbers.extend([Some(outcome.score), Some(outcome.rmse).filter(|rmse| !rmse.is_nan())]);
            numbers.extend(metrics.iter().map(|&place| Some(outcome.metrics[place?])));
            numbers.extend(drawn.iter().map(|&place| Some(values[place?])));
        } else {
            numbers.extend(outcome.metrics.iter().map(|&figure| figure.is_finite().then_some(figure)));
        }
        outcome.status
    }
}

impl Results {
    /// Every case.
    pub fn cases(&self) -> CaseTable<'_> {
        let summary = self.summary();
        let (columns, scenarios) = match &self.0 {
            Findings::Plant(results) => plant_columns(&results.study),
            Findings::Navigation(_) => {
                let columns = ["end_time", "path_length"].into_iter().chain(TRIP_FIGURES).map(String::from);
                (columns.collect(), vec![None; summary.results.len()])
            }
        };
        let tests = summary.results.keys().zip(&scenarios).flat_map(|(scenario, plant)| {
            summary.controllers.keys().filter_map(|controller| {
                Some(CaseRows {
                    scenario,
                    controller,
                    outcomes: self.outcomes(scenario, controller)?,
                    plant: plant.clone(),
                })
            })
        });
        CaseTable { columns, tests: tests.collect() }
    }
}

fn plant_columns(study: &super::PlantStudy) -> (Vec<String>, Vec<Option<PlantColumns<'_>>>) {
    let mut drawn = IndexSet::new();
    for scenario in &study.scenarios {
        let differing = scenario.draws().filter(|(name, draw)| {
            draw.varies() || study.scenarios[0].draws().all(|nominal| nominal != (*name, *draw))
        });
        drawn.extend(differing.map(|(name, _)| name));
    }
    let metrics: IndexSet<&str> =
        study.scenarios.iter().flat_map(|scenario| scenario.task.metrics.keys()).map(String::as_str).collect();
    let results: Vec<_> = ["end_time", "cost", "score", "rmse"].into_iter().chain(metrics.iter().copied()).collect();
    // A state or a parameter may share its name with another column.
    let distinct = |name: &&str| match results.contains(name) || CaseTable::LABELS.contains(name) {
        true => format!("drawn({name})"),
        false => name.to_string(),
    };
    let places = |scenario| {
        let cases = Cases::testing(scenario, study.seed());
        Some(PlantColumns {
            metrics: metrics.iter().map(|&name| scenario.task.metrics.get_index_of(name)).collect(),
            drawn: drawn.iter().map(|&name| cases.columns.iter().position(|column| column.name == name)).collect(),
            cases,
        })
    };
    let columns = results.iter().map(ToString::to_string).chain(drawn.iter().map(distinct));
    (columns.collect(), study.scenarios.iter().map(places).collect())
}
