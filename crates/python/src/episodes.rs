//! What `upright.gym` steps.

use numpy::PyArray1;
use pyo3::prelude::*;
use upright::Transition;

use crate::arrays::{Numbers, array, owned};
use crate::controller::LONG_BATCH;
use crate::errors::guarded;

type Any<'py> = Bound<'py, PyAny>;
type Flags<'py> = Bound<'py, PyArray1<bool>>;

#[pyclass]
pub struct Episodes(pub upright::Episodes);

impl Episodes {
    fn advance(&mut self, actions: &Any) -> PyResult<Transition> {
        let (python, copies, names) = (actions.py(), self.0.copies(), self.0.actions());
        let meaning = || names.iter().map(|(name, ..)| &name[..]).collect::<Vec<_>>().join(", ");
        let actions = Numbers::new("action", actions)?.exactly(copies, names.len(), meaning)?;
        let mut step = || guarded(|| self.0.step(&actions));
        if copies < LONG_BATCH { step() } else { python.detach(step) }
    }
}

#[pymethods]
impl Episodes {
    #[getter]
    fn observed(&self) -> Vec<String> {
        self.0.observed().to_vec()
    }

    #[getter]
    fn actions(&self) -> Vec<(String, f64, f64)> {
        self.0.actions().to_vec()
    }

    #[getter]
    fn period(&self) -> f64 {
        self.0.period()
    }

    fn reset<'py>(&mut self, python: Python<'py>, seed: u64, case: Option<usize>) -> PyResult<Any<'py>> {
        owned(python, python.detach(|| guarded(|| self.0.reset(seed, case)))?, Some(self.0.copies()))
    }

    fn reset_masked<'py>(
        &mut self,
        python: Python<'py>,
        mask: Vec<bool>,
        seed: u64,
        case: Option<usize>,
    ) -> PyResult<Any<'py>> {
        owned(python, python.detach(|| guarded(|| self.0.reset_masked(&mask, seed, case)))?, Some(self.0.copies()))
    }

    fn set_step_limit(&mut self, step_limit: usize) -> PyResult<()> {
        guarded(|| self.0.set_step_limit(step_limit))
    }

    /// The observations and rewards, and whether each copy has terminated, been truncated and succeeded.
    fn step<'py>(&mut self, actions: &Any<'py>) -> PyResult<(Any<'py>, Any<'py>, Flags<'py>, Flags<'py>, Flags<'py>)> {
        let (python, Transition { observations, rewards, terminated, truncated, succeeded }) =
            (actions.py(), self.advance(actions)?);
        let [terminated, truncated, succeeded] =
            [terminated, truncated, succeeded].map(|flags| PyArray1::from_slice(python, &flags));
        Ok((
            owned(python, observations, Some(rewards.len()))?,
            owned(python, rewards, None)?,
            terminated,
            truncated,
            succeeded,
        ))
    }

    /// The same for the only copy.
    fn step_one<'py>(&mut self, action: &Any<'py>) -> PyResult<(Any<'py>, f64, bool, bool, bool)> {
        let Transition { observations, rewards, terminated, truncated, succeeded } = self.advance(action)?;
        Ok((array(action.py(), &observations, None)?, rewards[0], terminated[0], truncated[0], succeeded[0]))
    }
}
