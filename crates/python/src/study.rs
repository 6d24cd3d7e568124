//! Documents, studies and their simulated rigs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use numpy::PyArray1;
use pyo3::prelude::*;
use upright::Selection;

use crate::episodes::Episodes;
use crate::errors::{InputError, Raise};
use crate::job::{Running, quietly};
use crate::plain;
use crate::policy::policies;
use crate::results::{Part, Results};

/// The columns' names, the rows one after another, and any warning.
type Trace<'py> = (Vec<String>, Bound<'py, PyArray1<f64>>, Option<String>);

pub type Callables = HashMap<String, Py<PyAny>>;

#[pyclass(frozen)]
pub struct Document(pub upright::Document);

#[pymethods]
impl Document {
    #[new]
    fn new(name: &str, text: &str) -> Self {
        Self(upright::Document::new(name, text))
    }

    #[staticmethod]
    fn open(path: PathBuf) -> PyResult<Self> {
        upright::Document::open(path).raise().map(Self)
    }

    #[staticmethod]
    fn open_model(path: PathBuf) -> PyResult<Self> {
        upright::Document::open_model(path).raise().map(Self)
    }

    #[getter]
    fn text(&self) -> &str {
        self.0.text()
    }

    fn changed(&self, text: &str, files: HashMap<String, String>) -> Self {
        Self(files.into_iter().fold(self.0.with_text(text), |document, (name, text)| document.with_file(&name, text)))
    }

    fn analyze<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(python, quietly(python, || self.0.analyze())?)
    }
}

#[pyclass(frozen)]
pub struct Study(pub upright::Study);

#[pymethods]
impl Study {
    #[new]
    fn new(python: Python, document: &Document, callables: Callables) -> PyResult<Self> {
        quietly(python, || upright::Study::read(document.0.clone(), policies(callables))).map(Self)
    }

    #[staticmethod]
    fn from_bytes(python: Python, bytes: &[u8], callables: Callables) -> PyResult<Self> {
        quietly(python, || upright::Study::from_bytes(bytes, policies(callables))).map(Self)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().raise()
    }

    #[getter]
    fn document(&self) -> Document {
        Document(self.0.document().clone())
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.0.seed()
    }

    #[getter]
    fn cases(&self) -> usize {
        self.0.cases()
    }

    #[getter]
    fn repeats(&self) -> usize {
        self.0.repeats()
    }

    fn with_seed(&self, seed: u64) -> Self {
        Self(self.0.clone().with_seed(seed))
    }

    fn run(&self, python: Python, running: Running) -> PyResult<Results> {
        running.run(python, |work| self.0.run_with(work)).map(Results)
    }

    fn train(&self, python: Python, running: Running) -> PyResult<Self> {
        running.run(python, |work| self.0.train(work)).map(Self)
    }

    fn part(&self, python: Python, cases: [usize; 2], seeds: [usize; 2], running: Running) -> PyResult<Part> {
        running.run(python, |work| self.0.part(cases[0]..cases[1], seeds[0]..seeds[1], work)).map(Part)
    }

    fn simulate<'py>(
        &self,
        python: Python<'py>,
        controller: Option<&str>,
        scenario: Option<&str>,
        case: usize,
        saved: Option<PathBuf>,
        running: Running,
    ) -> PyResult<Trace<'py>> {
        let (columns, values, warning) = running.run(python, |work| {
            let selection = Selection { controller, scenario, case, from: saved.as_deref() };
            let (replay, mut values) = (self.0.replay_with(selection, work)?, Vec::new());
            replay.for_each(|row| {
                values.extend_from_slice(row);
                true
            });
            Ok((replay.columns().to_vec(), values, replay.warning().map(String::from)))
        })?;
        Ok((columns, PyArray1::from_vec(python, values), warning))
    }

    fn episodes(&self, python: Python, scenario: Option<&str>, copies: usize) -> PyResult<Episodes> {
        quietly(python, || self.0.episodes(scenario, copies)).map(Episodes)
    }

    fn rig(&self, python: Python, scenario: Option<&str>, case: usize, port: Option<&str>, baud: u32) -> PyResult<Rig> {
        let selection = Selection { scenario, case, ..Selection::default() };
        let rig = quietly(python, || self.0.rig(selection, port.map(|port| (port, baud))))?;
        Ok(Rig { port: rig.terminal(), rig: Some(rig).into() })
    }
}

/// A study's plant, ready to play a rig on a serial port.
#[pyclass(module = "upright", frozen)]
pub struct Rig {
    /// The pseudo-terminal that a controller is to open, unless the rig was given a port.
    #[pyo3(get)]
    port: Option<String>,
    rig: Mutex<Option<upright::Rig>>,
}

#[pymethods]
impl Rig {
    /// Waits for a controller and plays the case, in real time unless `fast`.
    ///
    /// Returns its `status`, `time` and `cost`, and the count of `late` commands.
    #[pyo3(signature = (*, fast = false))]
    fn play<'py>(&self, python: Python<'py>, fast: bool) -> PyResult<Bound<'py, PyAny>> {
        let rig = self.rig.lock().ok().and_then(|mut rig| rig.take());
        let rig = rig.ok_or_else(|| InputError::new_err("a rig plays once: make another"))?;
        plain(python, Running::default().run(python, |work| rig.play(!fast, work.job.stopped()))?)
    }
}
