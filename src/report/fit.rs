//! What a fit shows and writes: its table, the model, the starter study, and the model against the log.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Table;
use super::plot::{Axis, Figure, GREY, Mark, Plot, Series, colour};
use crate::base::error::Result;
use crate::base::file_name::file_stem;
use crate::base::number::{brief, percent};
use crate::base::staging::Staging;
use crate::identify::{FitSummary, Identified};

const PLOTTED_POINTS: usize = 2_000;

/// The files that a fit wrote.
#[derive(Clone, Debug)]
pub struct FitFiles {
    /// The model.
    pub model: PathBuf,
    /// The starter study, if the model fits.
    pub study: Option<PathBuf>,
    /// For each output, the model against the log.
    pub plots: Vec<PathBuf>,
}

impl FitSummary {
    /// The JSON that the command line prints.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub(super) fn headline(&self) -> String {
        format!("Fitted to {} rows: {}. Validated on {}.", self.rows, self.model, self.validated_on)
    }

    /// The forms that were compared, the parameters, and the errors.
    pub(super) fn tables(&self) -> Vec<Table> {
        let table = |header: &[&str], labels, rows: Vec<Vec<String>>| Table {
            header: header.iter().map(|&name| name.into()).collect(),
            rows,
            labels,
        };
        let candidates = self.candidates.iter().map(|one| {
            let start = if one.starts_at_rest { "rest" } else { "fitted" };
            vec![one.describe(), start.into(), brief(one.rmse), format!("{:.1}", one.criterion)]
        });
        let parameters = self.parameters.iter().zip(self.intervals.values()).map(|((name, &value), &[low, high])| {
            let interval = if self.undetermined.contains(name) {
                "not determined".into()
            } else {
                format!("{} to {}", brief(low), brief(high))
            };
            vec![name.clone(), brief(value), interval]
        });
        let outputs = self
            .outputs
            .iter()
            .map(|(name, own)| vec![name.clone(), percent(own.explained), brief(own.rmse), brief(own.validation_rmse)]);
        let tables = [
            table(&["form", "start", "rmse", "criterion"], 2, candidates.collect()),
            table(&["parameter", "value", "95 % interval"], 1, parameters.collect()),
            table(&["output", "explained", "rmse", "in validation"], 1, outputs.collect()),
        ];
        tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }
}

impl Identified {
    /// Writes the model to `path`, and beside it a starter study and a plot for each output.
    ///
    /// A study that differs is never replaced, and a model only with `replace`: the new file takes a number.
    ///
    /// # Errors
    /// If the files cannot be written.
    pub fn write(&self, path: impl AsRef<Path>, replace: bool) -> Result<FitFiles> {
        let path = path.as_ref();
        let ((mut staging, name), folder) = (Staging::beside(path)?, path.parent().unwrap_or(Path::new("")));
        let mut write = |name: &str, text: &str| {
            staging.write(name, |file| file.write_all(text.as_bytes())).map(|()| folder.join(name))
        };
        let free = |stem: &str, text: &str| {
            let mut names =
                (1..).map(|number| if number == 1 { format!("{stem}.toml") } else { format!("{stem}-{number}.toml") });
            names
                .find(|name| {
                    !folder.join(name).exists()
                        || std::fs::read(folder.join(name)).is_ok_and(|old| old == text.as_bytes())
                })
                .unwrap_or_default()
        };
        let model = self.model();
        let name = if replace { name.into() } else { free(name.trim_end_matches(".toml"), &model) };
        let (stem, study) = (name.trim_end_matches(".toml"), self.starter_study(&name));
        let files = FitFiles {
            plots: self
                .plots(stem)?
                .iter()
                .map(|figure| write(&figure.file_name(), &figure.svg))
                .collect::<Result<_>>()?,
            model: write(&name, &model)?,
            study: self.summary().fits.then(|| write(&free(&format!("{stem}-study"), &study), &study)).transpose()?,
        };
        staging.publish().map(|()| files)
    }

    /// Its tables and plots, as HTML to be set into a page such as a notebook.
    ///
    /// # Errors
    /// If a plot cannot be drawn.
    pub fn to_html(&self) -> Result<String> {
        let summary = self.summary();
        super::page::excerpt(&[summary.headline()], &summary.warnings, &summary.tables(), &self.plots("fit")?)
    }

    fn plots(&self, stem: &str) -> Result<Vec<Figure>> {
        let times = self.times();
        let plot = |(name, measured, residuals): (&str, &[f64], &[f64])| {
            let rows = || (0..times.len()).step_by(times.len().div_ceil(PLOTTED_POINTS));
            let series = vec![
                Series::new("log", GREY, Mark::Thin, rows().map(|row| (times[row], measured[row]))),
                Series::new(
                    "model",
                    colour(0),
                    Mark::Line,
                    rows().map(|row| (times[row], measured[row] - residuals[row])),
                ),
            ];
            Plot { x: Axis::linear("time (s)"), y: Axis::linear(name), series }
                .draw(format!("{stem}-{}", file_stem(name)), "")
        };
        self.outputs().map(plot).collect()
    }
}
