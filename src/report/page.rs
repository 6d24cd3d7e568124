//! `report.html`: one file that needs no network.

use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde::Serialize;

use super::Table;
use super::plot::{Colour, Figure, colour};
use crate::base::error::{Error, Result};
use crate::simulate::{Outcomes, Status};
use crate::study::Summary;

/// Scenarios and controllers beyond these are in the tables only, which keeps a report small.
pub const MOST_SCENARIOS: usize = 12;
pub const MOST_CONTROLLERS: usize = 8;

#[derive(Serialize)]
pub struct Page<'a> {
    summary: &'a Summary,
    navigation: bool,
    results: Table,
    comparisons: Table,
    margins: Table,
    worst: Table,
    controllers: Vec<Card<'a>>,
    #[serde(flatten)]
    exhibits: Exhibits,
}

/// What depends on the kind of study.
#[derive(Default, Serialize)]
pub struct Exhibits {
    pub animation: Option<serde_json::Value>,
    pub responses: Vec<Responses>,
    pub maps: Vec<Figure>,
    pub sweeps: Vec<Figure>,
    pub training: Vec<Figure>,
    pub linear: Vec<Figure>,
    pub task: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
pub struct Responses {
    pub scenario: String,
    pub case: usize,
    pub figures: Vec<Figure>,
}

#[derive(Serialize)]
struct Card<'a> {
    name: &'a str,
    kind: &'a str,
    colour: Colour,
    facts: Vec<(String, String)>,
    tables: Vec<Table>,
}

impl<'a> Page<'a> {
    pub fn new(summary: &'a Summary, exhibits: Exhibits) -> Self {
        let cards = summary.controllers.iter().enumerate();
        Self {
            summary,
            navigation: summary.is_navigation(),
            results: summary.results_table(usize::MAX),
            comparisons: summary.comparisons_table(),
            margins: summary.margins_table(),
            worst: summary.worst_table(),
            controllers: cards
                .map(|(place, (name, about))| Card {
                    name,
                    kind: &about.kind,
                    colour: colour(place),
                    facts: about.facts(true),
                    tables: about.tables(),
                })
                .collect(),
            exhibits,
        }
    }

    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        let Exhibits { responses, maps, sweeps, training, linear, .. } = &self.exhibits;
        responses.iter().map(|responses| &responses.figures).chain([maps, sweeps, training, linear]).flatten()
    }

    pub fn html(&self) -> Result<String> {
        render(include_str!("assets/report.html"), self)
    }
}

/// A few findings, to be set into another page.
pub fn excerpt(lines: &[String], warnings: &[String], tables: &[Table], figures: &[Figure]) -> Result<String> {
    let values = serde_json::json!({ "lines": lines, "warnings": warnings, "tables": tables, "figures": figures });
    render(include_str!("assets/excerpt.html"), &values)
}

/// The template is named as HTML, so everything that it prints is escaped unless it says otherwise.
pub fn render(template: &str, values: &impl Serialize) -> Result<String> {
    let mut environment = Environment::new();
    environment.add_global("style", Value::from_safe_string(include_str!("assets/report.css").into()));
    environment.add_global("player", Value::from_safe_string(include_str!("assets/player.js").into()));
    let rendered = environment
        .add_template("parts.html", include_str!("assets/parts.html"))
        .and_then(|()| environment.render_named_str("report.html", template, Serde(values)));
    rendered.map_err(|error| Error::job(format!("cannot render the report: {error}")))
}

/// The case of a scenario that is shown in full: a hard one, though not the very hardest, among those that the most
/// controllers succeed in.
pub fn shown_case(tests: &[&Outcomes]) -> usize {
    let outcomes = |case: usize| tests.iter().map(move |test| test.get(case));
    let successes = |case: usize| outcomes(case).filter(|outcome| outcome.status == Status::Succeeded).count();
    let score = |case: usize| {
        outcomes(case)
            .filter(|outcome| outcome.status.survived())
            .map(|outcome| outcome.score)
            .fold(f64::INFINITY, f64::min)
    };
    let searched = 0..tests[0].iter().len().min(2_000);
    let most = searched.clone().map(successes).max().unwrap_or(0);
    let mut candidates: Vec<usize> = searched.filter(|&case| successes(case) == most).collect();
    candidates.sort_by(|&a, &b| score(a).total_cmp(&score(b)));
    candidates[candidates.len() * 9 / 10]
}
