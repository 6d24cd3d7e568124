//! `Controller`. It has no wrapper in Python, which would cost as much as a step does.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use upright::{ControllerUpdate, Drive, Ending, Export, LinearController, Running, Target};

use crate::arrays::{Numbers, array, convert_matrix};
use crate::errors::{InputError, JobError, Raise, guarded, warn};
use crate::job::{self, quietly};
use crate::plain;

/// Rows from which a step lets other threads run.
pub const LONG_BATCH: usize = 2_000;

/// A finished controller, with its memory. It comes from `Results.controllers`, or from `Controller.load`.
#[pyclass(module = "upright")]
pub struct Controller {
    own: upright::Controller,
    /// Its name in its study, or that of its file.
    #[pyo3(get)]
    name: String,
    running: Running,
    /// Of the last step, if that was of a batch.
    rows: Option<usize>,
}

/// What `Controller.export` wrote and found.
#[pyclass(module = "upright", frozen, get_all)]
pub struct Exported {
    /// The files.
    files: Vec<PathBuf>,
    /// What single precision changes, in words.
    precision: String,
    /// The estimated time of a step on a Cortex-M4 and an AVR, beside the period, in words.
    step_time: String,
}

#[pymethods]
impl Exported {
    fn __repr__(&self) -> String {
        let files: String = self.files.iter().map(|file| format!("Wrote {}\n", file.display())).collect();
        format!("{files}{}\n{}", self.precision, self.step_time)
    }
}

/// A callable from a controller's state and signals to its next state.
#[pyclass(frozen)]
struct Update(ControllerUpdate);

#[pymethods]
impl Update {
    fn __call__<'py>(&self, state: &Bound<'py, PyAny>, signals: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (python, state, signals) = (state.py(), Numbers::new("state", state)?, Numbers::new("signals", signals)?);
        array(python, &guarded(|| self.0.compute_next_state(&state.values, &signals.values))?, None)
    }
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

pub fn other_batch(under_way: usize, given: usize) -> PyErr {
    InputError::new_err(format!(
        "it remembers a batch of {under_way}, and was given one of {given}: call `reset` first"
    ))
}

impl Controller {
    pub fn new(own: upright::Controller, name: String) -> PyResult<Self> {
        Ok(Self { running: guarded(|| Ok(own.start()))?, own, name, rows: None })
    }

    fn resize(&mut self, rows: Option<usize>) -> PyResult<()> {
        if rows.unwrap_or(1) != self.running.copies() {
            if self.own.remembers() && self.running.state().iter().any(|&cell| cell != 0.0) {
                return Err(other_batch(self.running.copies(), rows.unwrap_or(1)));
            }
            self.running = self.own.start_many(rows.unwrap_or(1));
        }
        self.rows = rows;
        Ok(())
    }
}

#[pymethods]
impl Controller {
    /// Reads a file from a run's `controllers` folder.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Self::new(guarded(|| upright::Controller::load(&path))?, stem(&path))
    }

    /// Reads the text of such a file.
    #[staticmethod]
    #[pyo3(signature = (text, name = "controller".into()))]
    fn from_json(text: &str, name: String) -> PyResult<Self> {
        Self::new(guarded(|| upright::Controller::from_json(text))?, name)
    }

    /// Writes its file, which holds no memory.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.own.save(path).raise()
    }

    /// The text of its file.
    fn to_json(&self) -> String {
        self.own.to_json()
    }

    /// The commands for one period, which are always finite and within the limits.
    ///
    /// `measured` has a number for each of `outputs`. With a row for each of many plants, each has its own memory, and
    /// the commands have a row for each. A series, a data frame or a structured array with those names is read by name.
    /// `reference` is like `measured` or one row, and by default the operating point.
    #[pyo3(signature = (measured, reference = None))]
    fn step<'py>(
        &mut self,
        measured: &Bound<'py, PyAny>,
        reference: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (python, measured, outputs) =
            (measured.py(), Numbers::named("measured", measured, self.own.outputs())?, self.own.outputs());
        let rows = measured.rows(outputs.len(), || outputs.join(", "))?;
        let reference = reference.map(|reference| Numbers::named("reference", reference, outputs)).transpose()?;
        reference
            .iter()
            .try_for_each(|reference| reference.shared_or_each(rows, outputs.len(), || outputs.join(", ")))?;
        self.resize(rows)?;
        let (running, measured, reference) =
            (&mut self.running, &measured.values, reference.as_ref().map(|given| &given.values[..]));
        let step = || guarded(|| { running }.step(measured, reference));
        array(python, if rows < Some(LONG_BATCH) { step() } else { python.detach(step) }?, rows)
    }

    /// Forgets everything, a cut-out too.
    fn reset(&mut self) {
        self.running.reset();
    }

    /// Starts afresh from the `manual` commands that are acting now, so that the next step gives no bump.
    fn take_over(&mut self, manual: &Bound<PyAny>) -> PyResult<()> {
        let manual = Numbers::named("manual", manual, self.own.inputs())?;
        let rows = manual.rows(self.own.inputs().len(), || self.own.inputs().join(", "))?;
        self.reset();
        self.resize(rows)?;
        self.running.take_over(&manual.values).raise()
    }

    /// Of the last step: `engaged`, `not_engaged`, `cut_out` or `bad_sample`. For a batch, a list of those.
    #[getter]
    fn status<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self.rows {
            Some(rows) => plain(python, (0..rows).map(|copy| self.running.status(copy)).collect::<Vec<_>>()),
            None => plain(python, self.running.status(0)),
        }
    }

    /// What it remembers, such as an integral or an observer's states, by name. For a batch, each is an array.
    #[getter]
    fn memory<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyDict>> {
        let memory = pyo3::types::PyDict::new(python);
        for (cell, name) in self.own.memory().iter().enumerate() {
            let each: Vec<f64> = (0..self.running.copies()).map(|copy| self.running.memory(copy)[cell]).collect();
            if self.rows.is_some() {
                memory.set_item(name, array(python, &each, None)?)
            } else {
                memory.set_item(name, each[0])
            }?;
        }
        Ok(memory)
    }

    /// The `kind` that its study gave.
    #[getter]
    fn kind(&self) -> &str {
        self.own.kind()
    }

    /// The seconds between steps.
    #[getter]
    fn period(&self) -> f64 {
        self.own.period()
    }

    /// The names of the plant's outputs, which it measures.
    #[getter]
    fn outputs(&self) -> Vec<String> {
        self.own.outputs().to_vec()
    }

    /// The names of the plant's inputs, which it commands.
    #[getter]
    fn inputs(&self) -> Vec<String> {
        self.own.inputs().to_vec()
    }

    /// Its gains, and other facts of its design.
    #[getter]
    fn details<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(python, self.own.details())
    }

    /// Its linearisation at the operating point, without limits, as a discrete `control.StateSpace`.
    ///
    /// The system's inputs are the measurements and then the references of the tracked outputs, such as `y` and
    /// `y_ref`. Its outputs are the commands. All are deviations from the operating point, and the feedback's sign is
    /// included.
    fn to_statespace<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let (python, own) = (this.py(), &this.try_borrow()?.own);
        let LinearController { a, b, c, d } = guarded(|| own.linearise())?;
        let matrices =
            [a, b, c, d].iter().map(|matrix| convert_matrix(python, matrix)).collect::<PyResult<Vec<_>>>()?;
        python.import("upright._to_control")?.call_method1("build_statespace", (this, own.tracked_outputs(), matrices))
    }

    /// The whole controller, with its limits and its guard, as a discrete `control.NonlinearIOSystem`.
    ///
    /// Its signals are those of `to_statespace`, but not deviations. A state of zeros is that after `reset`.
    fn to_iosystem<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let own = &this.try_borrow()?.own;
        let update = guarded(|| Ok(own.build_update()))?;
        let arguments = (this, own.tracked_outputs(), update.state_names().to_vec(), Update(update));
        this.py().import("upright._to_control")?.call_method1("build_iosystem", arguments)
    }

    /// Writes it into the folder `out` as `c`, `rust` or `onnx`, with a self-test of so many `steps`.
    ///
    /// The files and functions are called `name`, by default its own. `force` exports it even if single precision
    /// changes its behaviour.
    #[pyo3(signature = (out, to = "c", *, name = None, steps = None, force = false))]
    fn export(
        &self,
        python: Python,
        out: PathBuf,
        to: &str,
        name: Option<&str>,
        steps: Option<usize>,
        force: bool,
    ) -> PyResult<Exported> {
        let target = match to {
            "c" => Target::C,
            "rust" => Target::Rust,
            "onnx" => Target::Onnx,
            _ => return Err(InputError::new_err(format!("unknown target `{to}`: choose from `c`, `rust`, `onnx`"))),
        };
        let (own, usual) = (&self.own, Export::new(target, name.unwrap_or(&self.name)));
        let exported =
            quietly(python, || own.export(Export { steps: steps.unwrap_or(usual.steps), force, ..usual }, out))?;
        exported.warnings.iter().try_for_each(|warning| warn(python, warning))?;
        let (precision, step_time) = (exported.precision.to_string(), exported.step_time.to_string());
        Ok(Exported { files: exported.files, precision, step_time })
    }

    /// Runs against a rig on a serial port, as `upright drive` does, and writes the new CSV file `log`.
    ///
    /// It stops after `duration` seconds, at Ctrl-C or when the rig does, and sends the safe command. It returns the
    /// counts of `samples`, `missed` periods and `garbled` lines, and whether the rig was `left_safe`.
    #[pyo3(signature = (port, log, *, baud = 115_200, references = Vec::new(), duration = None))]
    fn drive<'py>(
        &self,
        python: Python<'py>,
        port: &str,
        log: PathBuf,
        baud: u32,
        references: Vec<String>,
        duration: Option<f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (own, log, references) = (&self.own, &log, &references);
        let driven = job::Running::default().run(python, |work| {
            own.drive(Drive { port, baud, references, duration, log, interrupted: work.job.stopped() })
        })?;
        driven.warning.iter().try_for_each(|warning| warn(python, warning))?;
        let upright::Driven { ref ending, left_safe, samples, missed, garbled, .. } = driven;
        match ending {
            Ending::Fault(cause) => Err(JobError::new_err(format!("{cause}\n{driven}"))),
            _ => plain(
                python,
                serde_json::json!({ "samples": samples, "missed": missed, "garbled": garbled, "left_safe": left_safe }),
            ),
        }
    }

    fn __reduce__<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let rebuild = python.get_type::<Self>().getattr("from_json")?;
        (rebuild, (self.to_json(), &self.name), (self.running.state().to_vec(), self.rows)).into_pyobject(python)
    }

    fn __setstate__(&mut self, state: (Vec<f64>, Option<usize>)) -> PyResult<()> {
        self.running = self.own.resume(&state.0).raise()?;
        self.rows = state.1.map(|_| self.running.copies());
        Ok(())
    }

    fn __repr__(&self) -> String {
        let (kind, outputs, inputs, period) = (self.kind(), self.outputs(), self.inputs(), self.period());
        format!(
            "<Controller {}: {kind}, from {} to {}, every {period} s>",
            self.name,
            outputs.join(", "),
            inputs.join(", ")
        )
    }
}
