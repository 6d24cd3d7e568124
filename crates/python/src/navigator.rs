//! `Navigator`.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use upright::{Driver, Pose};

use crate::arrays::{Numbers, array};
use crate::controller::{LONG_BATCH, other_batch};
use crate::errors::{InputError, Raise, guarded};
use crate::plain;

/// A way of steering a robot to a goal, which goes on learning as it drives. It comes from `Results.controllers`, or
/// from `Navigator.load`.
#[pyclass(module = "upright")]
pub struct Navigator {
    trained: upright::Navigator,
    /// One for each robot, from the first step on.
    drivers: Vec<Driver>,
    is_batch: bool,
}

impl Navigator {
    pub fn new(trained: upright::Navigator) -> Self {
        Self { trained, drivers: Vec::new(), is_batch: false }
    }

    fn learnt(&self) -> &upright::Navigator {
        self.drivers.first().map_or(&self.trained, Driver::navigator)
    }
}

#[pymethods]
impl Navigator {
    /// Reads a file from a run's `controllers` folder.
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        guarded(|| upright::Navigator::load(path)).map(Self::new)
    }

    /// Reads the text of such a file.
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        guarded(|| upright::Navigator::from_json(text)).map(Self::new)
    }

    /// Writes its file, with what it has learnt so far: in a batch, on the first robot.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.learnt().save(path).raise()
    }

    /// The text of that file. A pickle holds the same, and so no trip that is under way.
    fn to_json(&self) -> String {
        self.learnt().to_json()
    }

    /// `[speed, turn_rate]` for one period.
    ///
    /// `ranges` has a reading for each of the robot's bearings, in metres from its rim. `pose` is `[x, y, heading]` and
    /// `goal` is `[x, y]`; a new goal starts a new trip. With a row of ranges for each of many robots, each learns on
    /// its own, and `pose` and `goal` have a row for each or one for all.
    fn step<'py>(
        &mut self,
        ranges: &Bound<'py, PyAny>,
        pose: &Bound<'py, PyAny>,
        goal: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (python, sensors) = (ranges.py(), self.trained.robot().bearings.len());
        let (ranges, poses, goals) =
            (Numbers::new("ranges", ranges)?, Numbers::new("pose", pose)?, Numbers::new("goal", goal)?);
        let rows = ranges.rows(sensors, || "a reading for each sensor".into())?;
        poses.shared_or_each(rows, 3, || "x, y, heading".into())?;
        goals.shared_or_each(rows, 2, || "x, y".into())?;
        // Checked for all, so that no robot has stepped when one is refused.
        if !poses.values.iter().chain(&goals.values).all(|number| number.is_finite()) {
            return Err(InputError::new_err("the pose and the goal must be finite"));
        }
        match self.drivers.len() {
            0 => self.drivers = vec![self.trained.clone().start(); rows.unwrap_or(1)],
            robots if robots != rows.unwrap_or(1) => return Err(other_batch(robots, rows.unwrap_or(1))),
            _ => {}
        }
        self.is_batch = rows.is_some();
        let places = poses.values.as_chunks().0.iter().cycle().zip(goals.values.as_chunks().0.iter().cycle());
        let each = self.drivers.iter_mut().zip(ranges.values.chunks(sensors)).zip(places);
        let motions = each.map(|((driver, ranges), (&[x, y, heading], &goal))| {
            driver.step(ranges, Pose { x, y, heading }, goal).map(|motion| [motion.speed, motion.turn_rate])
        });
        let step = || guarded(|| motions.collect::<upright::Result<Vec<_>>>());
        array(python, if rows < Some(LONG_BATCH) { step() } else { python.detach(step) }?.as_flattened(), rows)
    }

    /// Goes back to what training left, with the robot at rest.
    fn reset(&mut self) {
        self.drivers.clear();
    }

    /// What it did in the last step: `seek`, `avoid`, `follow` or `skirt`. For a batch, a list of those.
    #[getter]
    fn behaviour<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let each: Vec<_> = self.drivers.iter().map(Driver::behaviour).collect();
        if self.is_batch { plain(python, each) } else { plain(python, each.first()) }
    }

    /// The `kind` that its study gave.
    #[getter]
    fn kind(&self) -> &str {
        &self.trained.kind
    }

    /// The figures of the robot that it steers, with its sensors' `bearings`.
    #[getter]
    fn robot<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(python, self.trained.robot())
    }

    /// The same navigator for a robot in which these figures of `robot` differ, or for another `tolerance` at the goal.
    #[pyo3(signature = (*, tolerance = None, **figures))]
    fn fitted(&self, python: Python, tolerance: Option<f64>, figures: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let robot = self.robot(python)?;
        figures.into_iter().flatten().try_for_each(|(name, value)| {
            robot.set_item(
                name,
                python.import("upright._convert")?.call_method1("numbers", (value,))?.call_method0("tolist")?,
            )
        })?;
        let text: String = python.import("json")?.call_method1("dumps", (robot,))?.extract()?;
        let robot =
            serde_json::from_str(&text).map_err(|error| InputError::new_err(format!("not a robot: {error}")))?;
        self.learnt().clone().fitted(&robot, tolerance.unwrap_or(self.trained.tolerance())).raise().map(Self::new)
    }

    fn __reduce__<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (python.get_type::<Self>().getattr("from_json")?, (self.to_json(),)).into_pyobject(python)
    }

    fn __repr__(&self) -> String {
        format!("<Navigator: {}, with {} sensors>", self.kind(), self.trained.robot().bearings.len())
    }
}
