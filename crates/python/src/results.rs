//! Results, and the parts that merge into them.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use upright::Status;

use crate::controller::Controller;
use crate::errors::Raise;
use crate::job::{Running, quietly};
use crate::navigator::Navigator;
use crate::plain;
use crate::policy::policies;
use crate::study::{Callables, Study};

#[pyclass(frozen)]
pub struct Results(pub upright::Results);

/// Every case, in the plainest form.
#[derive(IntoPyObject)]
struct Cases<'py> {
    columns: Vec<String>,
    /// Each test's scenario, controller and count of rows.
    tests: Vec<(String, String, usize)>,
    /// For each row, a place in `status_names`.
    statuses: Bound<'py, PyArray1<u8>>,
    status_names: Bound<'py, PyAny>,
    /// Row after row.
    numbers: Bound<'py, PyArray1<f64>>,
}

#[pymethods]
impl Results {
    #[staticmethod]
    fn from_bytes(python: Python, bytes: &[u8], callables: Callables) -> PyResult<Self> {
        quietly(python, || upright::Results::from_bytes(bytes, policies(callables))).map(Self)
    }

    fn to_bytes(&self, python: Python) -> PyResult<Vec<u8>> {
        quietly(python, || self.0.to_bytes())
    }

    #[staticmethod]
    fn merge(python: Python, parts: Vec<Bound<Part>>, running: Running) -> PyResult<Self> {
        let parts: Vec<_> = parts.iter().map(|part| part.get().0.clone()).collect();
        running.run(python, |work| upright::Part::merge(&parts, work)).map(Self)
    }

    fn summary<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(python, self.0.summary())
    }

    fn study(&self) -> PyResult<Study> {
        self.0.study().raise().map(Study)
    }

    /// `None` for an external one.
    fn controller(&self, python: Python, name: &str) -> PyResult<Py<PyAny>> {
        match self.0.controller(name) {
            Some(controller) => Controller::new(controller.clone(), name.into())?.into_py_any(python),
            None => self.0.navigator(name).cloned().map(Navigator::new).into_py_any(python),
        }
    }

    fn cases<'py>(&self, python: Python<'py>) -> PyResult<Cases<'py>> {
        let (table, mut statuses, mut numbers) = (self.0.cases(), Vec::new(), Vec::new());
        python.detach(|| {
            let mut row = Vec::new();
            for (rows, case) in table.tests.iter().flat_map(|rows| (0..rows.cases()).map(move |case| (rows, case))) {
                statuses.push(rows.row(case, &mut row) as u8);
                numbers.extend(row.iter().map(|number| number.unwrap_or(f64::NAN)));
            }
        });
        Ok(Cases {
            tests: table
                .tests
                .iter()
                .map(|rows| (rows.scenario.into(), rows.controller.into(), rows.cases()))
                .collect(),
            columns: table.columns,
            statuses: PyArray1::from_vec(python, statuses),
            status_names: plain(python, Status::ALL)?,
            numbers: PyArray1::from_vec(python, numbers),
        })
    }

    fn write(&self, python: Python, folder: PathBuf) -> PyResult<()> {
        quietly(python, || self.0.write(folder))
    }

    fn html(&self, python: Python) -> PyResult<String> {
        quietly(python, || self.0.to_html())
    }

    fn text(&self) -> String {
        self.0.summary().to_string()
    }
}

#[pyclass(frozen)]
pub struct Part(pub upright::Part);

#[pymethods]
impl Part {
    #[staticmethod]
    fn from_bytes(python: Python, bytes: &[u8], callables: Callables) -> PyResult<Self> {
        quietly(python, || upright::Part::from_bytes(bytes, policies(callables))).map(Self)
    }

    fn to_bytes(&self, python: Python) -> PyResult<Vec<u8>> {
        quietly(python, || self.0.to_bytes())
    }
}
