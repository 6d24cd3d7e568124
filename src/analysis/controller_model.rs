//! A controller as a discrete-time system, for other tools to analyse or simulate.

use upright_graph::{Function, Graph};

use super::linear_loop::linear_law;
use crate::base::error::{Error, Result};
use crate::controller::{Controller, Deployed};
use crate::linear::Matrix;

/// `x⁺ = A x + B w` and `u = C x + D w`, in deviations from the operating point. `w` holds the measurements, and
/// then the references of [`Controller::tracked_outputs`].
#[derive(Clone, Debug)]
pub struct LinearController {
    /// From the state to the next state.
    pub a: Matrix,
    /// From `w` to the next state.
    pub b: Matrix,
    /// From the state to the commands.
    pub c: Matrix,
    /// From `w` to the commands.
    pub d: Matrix,
}

/// One period of a controller, with its limits and its guard, as a pure function of an explicit state.
#[derive(Clone, Debug)]
pub struct ControllerUpdate {
    step: Function,
    state_names: Vec<String>,
    tracked: Vec<usize>,
    operating_outputs: Vec<f64>,
}

impl Controller {
    /// The indices of the outputs that its study gave references.
    pub fn tracked_outputs(&self) -> &[usize] {
        &self.tracked
    }

    /// Its law, linearised at the operating point without limits or guard, as for its margins.
    ///
    /// # Errors
    /// If the law is a table, or has no finite derivative there.
    pub fn linearise(&self) -> Result<LinearController> {
        let refuse =
            || Error::input(format!("this `{}` controller has no derivative at its operating point", self.kind));
        if !self.law.has_slope() {
            return Err(refuse());
        }
        let (graph, outputs, inputs) = (Graph::new(), self.outputs.len(), self.inputs.len());
        let (order, columns) = linear_law(&graph, self, &[]);
        let entries = Function::new(&graph, &[], &columns.concat()).evaluate::<f64>(&[]);
        let references = self.tracked.iter().map(|output| order + outputs + output);
        let whole = Matrix::from_vec(order + inputs, order + 2 * outputs, entries)
            .select_columns(&(0..order + outputs).chain(references).collect::<Vec<_>>());
        if !whole.iter().all(|entry| entry.is_finite()) {
            return Err(refuse());
        }
        let (left, right) = (whole.columns(0, order), whole.columns_range(order..));
        Ok(LinearController {
            a: left.rows(0, order).into(),
            b: right.rows(0, order).into(),
            c: left.rows(order, inputs).into(),
            d: right.rows(order, inputs).into(),
        })
    }

    /// What [`Running::step`](crate::Running::step) computes, for a caller that keeps the state itself.
    pub fn build_update(&self) -> ControllerUpdate {
        let Deployed { step, cells, .. } = self.deployed();
        let (tracked, operating_outputs) = (self.tracked.clone(), self.operating_outputs.clone());
        ControllerUpdate { step, state_names: cells, tracked, operating_outputs }
    }
}

impl ControllerUpdate {
    /// The names in the state. It starts as zeros, and its first numbers are the last commands.
    pub fn state_names(&self) -> &[String] {
        &self.state_names
    }

    /// The state after one period, which begins with that period's commands. `signals` are the measurements, and then
    /// the references of [`Controller::tracked_outputs`].
    ///
    /// # Errors
    /// If `state` or `signals` has the wrong length.
    pub fn compute_next_state(&self, state: &[f64], signals: &[f64]) -> Result<Vec<f64>> {
        let expected = [self.state_names.len(), self.operating_outputs.len() + self.tracked.len()];
        if [state.len(), signals.len()] != expected {
            return Err(Error::input(format!(
                "`state` and `signals` have lengths {:?}; expected {expected:?}",
                [state.len(), signals.len()]
            )));
        }
        let (measured, given) = signals.split_at(self.operating_outputs.len());
        let mut reference = self.operating_outputs.clone();
        self.tracked.iter().zip(given).for_each(|(&output, &value)| reference[output] = value);
        Ok(self.step.evaluate(&[measured, &reference, state].concat()))
    }
}
