//! Fitting a plant to a measured log: a `low_order` form, a `state_space` model, or the user's own equations as a
//! `grey_box`.

mod correlation;
mod dynamics;
mod feedback;
mod fitting;
mod form;
mod grey_box;
mod identified;
mod low_order;
mod model_file;
mod preparation;
mod record;
mod settings;
mod solve;
mod starter;
mod state_space;
mod summary;

use std::path::{Path, PathBuf};

pub use form::{Candidate, Form};
pub use identified::Identified;
pub use record::Interpolation;
use record::Record;
pub use summary::{FitSummary, OutputFit};

use crate::base::error::{Error, Result};
use crate::base::number::brief;
use crate::base::sample::bounds;
use crate::sheet::{Sheet, Timing};
use crate::study::Document;

const LEAST_ROWS: usize = 20;

/// What to fit to a log. A column is a name or a number from 1, and commas may part several.
#[derive(Clone, Debug, Default)]
pub struct Identify {
    /// The columns of the inputs.
    pub inputs: Vec<String>,
    /// The columns of the outputs.
    pub outputs: Vec<String>,
    /// Where the times come from.
    pub timing: Timing,
    /// The text encoding of the logs, as a WHATWG label such as `windows-1252`. The default is UTF-8.
    pub encoding: Option<String>,
    /// How the inputs move between rows. By default, as fits better.
    pub input_interpolation: Option<Interpolation>,
    /// Each input's value before the first row, with the plant at rest. By default, its value in that row.
    pub initial_input: Vec<f64>,
    /// One black-box form, instead of the best.
    pub form: Option<Form>,
    /// The number of states of a state-space model, instead of the best.
    pub order: Option<usize>,
    /// Equations, in place of a low-order one.
    pub model: Option<Document>,
    /// Its parameters to fit.
    pub fit: Vec<String>,
    /// The seconds that it is simulated for at a time. By default this follows from its stability.
    pub segment: Option<f64>,
    /// Another log to validate on, in place of this one's last part.
    pub check: Option<Measurements>,
}

/// A log.
#[derive(Clone, Debug)]
pub enum Measurements {
    /// A table in a file.
    File(PathBuf),
    /// Columns of one length, with their headings. Rows with NaN are left out.
    Columns(Vec<(String, Vec<f64>)>),
}

impl<P: AsRef<Path>> From<P> for Measurements {
    fn from(path: P) -> Self {
        Self::File(path.as_ref().into())
    }
}

impl Measurements {
    fn sheet(&self, encoding: Option<&str>) -> Result<Sheet> {
        match self {
            Self::File(path) => Sheet::read(path, encoding),
            Self::Columns(columns) => Sheet::of_columns(columns),
        }
    }
}

impl Identify {
    /// Fits a log.
    ///
    /// # Errors
    /// If a file or a setting is at fault, or nothing changes in the log.
    pub fn run(&self, log: impl Into<Measurements>) -> Result<Identified> {
        if self.inputs.is_empty() || self.outputs.is_empty() {
            return Err(Error::input("name the columns with `--input` and `--output`"));
        }
        let sheet = log.into().sheet(self.encoding.as_deref())?;
        let [inputs, outputs] = [&self.inputs, &self.outputs].map(|given| {
            let listed = |name: &String| match sheet.column(name) {
                Ok(_) => vec![name.clone()],
                Err(_) => name.split(',').map(|part| part.trim().into()).collect(),
            };
            given.iter().flat_map(listed).collect()
        });
        Self { inputs, outputs, ..self.clone() }.fit_sheet(sheet)
    }

    /// The signals, their labels, and notes on the reading.
    fn read(&self, sheet: Sheet) -> Result<(Record, Vec<String>, Vec<String>)> {
        let wanted = [&self.inputs[..], &self.outputs].concat();
        let mut log = sheet.log(&wanted, &self.timing)?;
        let columns = wanted.iter().map(|name| sheet.column(name)).collect::<Result<Vec<_>>>()?;
        if let Some(twice) = (0..columns.len()).find(|&index| columns[..index].contains(&columns[index])) {
            return Err(Error::input(format!("`{}` is given twice", log.labels[twice])));
        }
        if log.times.len() < LEAST_ROWS {
            return Err(Error::input(format!(
                "{} has {} rows, and a fit needs at least {LEAST_ROWS}",
                sheet.name(),
                log.times.len()
            )));
        }
        let sizes =
            log.columns.iter().chain([&log.times]).map(|column| bounds(column)).map(|[low, high]| high.max(-low));
        if let Some((size, label)) = sizes
            .zip(log.labels.iter().map(String::as_str).chain(["the time"]))
            .find(|(size, _)| *size > 1e30 || (1e-300..1e-30).contains(size))
        {
            return Err(Error::input(format!(
                "`{label}` reaches {}, which is no measurement: remove such rows, or change its unit",
                brief(size)
            )));
        }
        let (labels, mut notes) = (std::mem::take(&mut log.labels), std::mem::take(&mut log.notes));
        let mut record = Record::new(log, self.inputs.len());
        notes.extend(record.split_at_gaps());
        if record.rows() < LEAST_ROWS {
            return Err(Error::input(format!(
                "{} has too few rows between its gaps: a fit needs at least {LEAST_ROWS}",
                sheet.name()
            )));
        }
        Ok((record, labels, notes))
    }
}
