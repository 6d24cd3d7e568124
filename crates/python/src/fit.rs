//! Fitting a log.

use std::path::PathBuf;

use pyo3::prelude::*;
use upright::{Identified, Identify, Measurements, Timing};

use crate::arrays::{Numbers, array};
use crate::errors::{InputError, Raise};
use crate::job::quietly;
use crate::plain;
use crate::study::Document;

#[derive(FromPyObject)]
enum Log<'py> {
    File(PathBuf),
    Columns(Vec<(String, Bound<'py, PyAny>)>),
}

impl Log<'_> {
    fn read(self) -> PyResult<Measurements> {
        let column = |(name, values)| Ok((name, Numbers::new("a column", &values)?.column()?));
        match self {
            Self::File(path) => Ok(path.into()),
            Self::Columns(columns) => {
                columns.into_iter().map(column).collect::<PyResult<_>>().map(Measurements::Columns)
            }
        }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings<'py> {
    inputs: Vec<String>,
    outputs: Vec<String>,
    time: Option<String>,
    time_unit: Option<String>,
    period: Option<f64>,
    encoding: Option<String>,
    input_interpolation: Option<String>,
    initial_input: Vec<f64>,
    form: Option<String>,
    order: Option<usize>,
    model: Option<Bound<'py, Document>>,
    fit: Vec<String>,
    segment: Option<f64>,
    check: Option<Log<'py>>,
}

#[pyclass(frozen)]
pub struct Fit(Identified);

#[pymethods]
impl Fit {
    #[new]
    fn new(python: Python, log: Log, settings: Settings) -> PyResult<Self> {
        let name_error = |key: &str, error| InputError::new_err(format!("`{key}`: {error}"));
        let identify = Identify {
            inputs: settings.inputs,
            outputs: settings.outputs,
            timing: Timing { column: settings.time, unit: settings.time_unit, period: settings.period },
            encoding: settings.encoding,
            input_interpolation: serde_json::from_value(settings.input_interpolation.into())
                .map_err(|error| name_error("input_interpolation", error))?,
            initial_input: settings.initial_input,
            form: serde_json::from_value(settings.form.into()).map_err(|error| name_error("form", error))?,
            order: settings.order,
            model: settings.model.map(|model| model.get().0.clone()),
            fit: settings.fit,
            segment: settings.segment,
            check: settings.check.map(Log::read).transpose()?,
        };
        let log = log.read()?;
        quietly(python, || identify.run(log)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Identified::from_bytes(bytes).raise().map(Self)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().raise()
    }

    fn summary<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(python, self.0.summary())
    }

    fn model(&self) -> String {
        self.0.model()
    }

    fn starter_study(&self, model_file: &str) -> String {
        self.0.starter_study(model_file)
    }

    /// The time, and then each output's log and residuals.
    fn signals<'py>(&self, python: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let outputs = self
            .0
            .outputs()
            .flat_map(|(name, log, residuals)| [(name.into(), log), (format!("residual({name})"), residuals)]);
        let signals = [("t".into(), self.0.times())].into_iter().chain(outputs);
        signals.map(|(name, values)| Ok((name, array(python, values, None)?))).collect()
    }

    fn write(&self, python: Python, path: PathBuf) -> PyResult<Vec<PathBuf>> {
        let files = quietly(python, || self.0.write(path, true))?;
        Ok([files.model].into_iter().chain(files.study).chain(files.plots).collect())
    }

    fn html(&self) -> PyResult<String> {
        self.0.to_html().raise()
    }

    fn text(&self) -> String {
        self.0.summary().to_string()
    }
}
