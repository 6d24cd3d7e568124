//! The plant alone.

use indexmap::IndexMap;
use serde::Serialize;

use super::Channel;
use crate::base::error::Result;
use crate::linear::{Complex, StepMetrics, System, Time, compute_eigenvalues, rows, unreachable_modes};
use crate::model::{Linearised, Model, OperatingPoint};

/// A plant near its operating point. A pole is its real and its imaginary part.
#[derive(Clone, Debug, Serialize)]
pub struct PlantAnalysis {
    /// The names of the states.
    pub states: Vec<String>,
    /// The names of the inputs.
    pub inputs: Vec<String>,
    /// The names of the outputs.
    pub outputs: Vec<String>,
    /// The value of each state and input.
    pub operating_point: IndexMap<String, f64>,
    /// Whether the plant stays at that point.
    pub equilibrium: bool,
    /// For a plant with discrete states, the period that the matrices step by. The poles are then in z.
    pub period: Option<f64>,
    /// The state matrix, row by row.
    pub a: Vec<Vec<f64>>,
    /// The input matrix.
    pub b: Vec<Vec<f64>>,
    /// The output matrix.
    pub c: Vec<Vec<f64>>,
    /// The feedthrough matrix.
    pub d: Vec<Vec<f64>>,
    /// The plant's own dead time.
    pub delay: f64,
    /// The eigenvalues of `a`.
    pub poles: Vec<[f64; 2]>,
    /// Whether every mode decays, or `None` at a point that is no equilibrium.
    pub stable: Option<bool>,
    /// Whether the inputs reach every mode.
    pub controllable: bool,
    /// Whether the outputs show every mode.
    pub observable: bool,
    /// The poles that no input moves.
    pub unreachable_modes: Vec<[f64; 2]>,
    /// The poles that no output shows.
    pub unobservable_modes: Vec<[f64; 2]>,
    /// With one input and one output, the proportional gain at which the loop starts to oscillate. It is negative for
    /// a reverse-acting plant, and `None` for an unstable one.
    pub ultimate_gain: Option<f64>,
    /// The period of that oscillation.
    pub ultimate_period: Option<f64>,
    /// With one input and one output, the unit step response.
    pub step: Option<StepMetrics>,
}

pub(super) fn pairs(poles: &[Complex]) -> Vec<[f64; 2]> {
    poles.iter().map(|pole| [pole.re + 0.0, pole.im + 0.0]).collect()
}

impl PlantAnalysis {
    pub(crate) fn new(model: &Model, operating: &OperatingPoint, period: f64) -> Result<Self> {
        let plant = Linearised::new(model, operating)?;
        let time = plant.time();
        let system =
            if time == Time::Continuous { plant.system.clone() } else { plant.sampled(period, 0.0).without_lag() };
        let System { a, b, c, d } = &system;
        let (poles, equilibrium) = (compute_eigenvalues(a, 8.0 * f64::EPSILON), operating.imbalance.is_none());
        let (unreachable, unobservable) = (unreachable_modes(a, b), unreachable_modes(&a.transpose(), &c.transpose()));
        let channel = (d.len() == 1 && equilibrium).then(|| Channel::new(&plant, 0, 0, period, 0.0));
        let ultimate = channel.as_ref().and_then(Channel::ultimate);
        let values = operating.state.iter().chain(&operating.input).copied();
        let held = model.inputs.iter().map(|input| format!("prev({input})"));
        Ok(Self {
            states: model.states.iter().cloned().chain(held).take(a.nrows()).collect(),
            inputs: model.inputs.clone(),
            outputs: model.outputs.clone(),
            operating_point: model.states.iter().chain(&model.inputs).cloned().zip(values).collect(),
            equilibrium,
            period: (time == Time::Discrete).then_some(period),
            a: rows(a),
            b: rows(b),
            c: rows(c),
            d: rows(d),
            delay: plant.delay,
            poles: pairs(&poles),
            stable: equilibrium.then(|| time.all_stable(&poles)),
            controllable: unreachable.is_empty(),
            observable: unobservable.is_empty(),
            unreachable_modes: pairs(&unreachable),
            unobservable_modes: pairs(&unobservable),
            ultimate_gain: ultimate.map(|(gain, _)| gain),
            ultimate_period: ultimate.map(|(_, period)| period),
            step: channel.map(|channel| channel.step()),
        })
    }
}
