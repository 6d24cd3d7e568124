//! What is simulated: a plant, the rig around it, and a task.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Draw;
use crate::base::source::Place;
use crate::controller::Limit;
use crate::model::{Expression, Model, OperatingPoint};

/// One set of conditions that every controller is tested in.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    /// Kept from tuning.
    pub unseen: bool,
    pub model: Arc<Model>,
    /// The study's operating point, which controllers are designed for.
    pub operating: Arc<OperatingPoint>,
    pub parameters: Vec<Draw>,
    /// For a parameter that changes during a run, its value in terms of the time and the drawn values.
    pub schedules: Vec<Option<Expression>>,
    pub rig: Rig,
    pub task: Task,
    pub place: Place,
}

/// Everything between the plant and the controller.
#[derive(Clone, Debug)]
pub struct Rig {
    pub period: f64,
    pub limits: Vec<Limit>,
    pub input_delay: Draw,
    pub sensor_delay: Draw,
    /// Each output's standard deviation, or zero.
    pub noise: Vec<f64>,
    /// Each output's encoder step, or zero.
    pub resolution: Vec<f64>,
    pub substeps: Option<usize>,
    /// Without one, a linear plant is stepped exactly and any other by RK4.
    pub integrator: Option<Integrator>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Integrator {
    Rk4,
    Euler,
}

#[derive(Clone, Debug)]
pub struct Task {
    /// The duration, in periods.
    pub steps: usize,
    pub cases: usize,
    pub starts: Starts,
    pub sampling: Sampling,
    /// Values of the task's own, drawn for each case.
    pub variables: IndexMap<String, Draw>,
    /// One for each output.
    pub reference: Vec<Option<Expression>>,
    /// One for each input.
    pub disturbance: Vec<Option<Expression>>,
    pub fail: Option<Expression>,
    pub success: Option<Expression>,
    pub cost: Option<Expression>,
    pub metrics: IndexMap<String, Expression>,
    pub score: Option<Expression>,
}

#[derive(Clone, Debug)]
pub struct Starts {
    /// One for each state. With `rows`, these span them, and only training draws from them.
    pub draws: Vec<Draw>,
    /// The test cases' states, one case after another.
    pub rows: Option<Arc<[f64]>>,
}

impl Starts {
    /// The `given` draws, with every other state at the operating point.
    pub fn around(operating: &OperatingPoint, given: Vec<Option<Draw>>) -> Self {
        Self {
            draws: given
                .into_iter()
                .zip(&operating.state)
                .map(|(given, &rest)| given.unwrap_or(Draw::Fixed(rest)))
                .collect(),
            rows: None,
        }
    }
}

/// How test cases are spread over their ranges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampling {
    Random,
    /// The Halton sequence: even, and the same for every seed.
    Halton,
}

impl Scenario {
    /// The outputs that have a reference.
    pub fn tracked(&self) -> Vec<usize> {
        (0..self.task.reference.len()).filter(|&output| self.task.reference[output].is_some()).collect()
    }

    pub fn duration(&self) -> f64 {
        self.time_at(self.task.steps as f64)
    }

    /// The period as a ratio. Time is counted as `steps · a / b`, which gives exactly the decimal that a user would
    /// type, so that `step(t - 0.33)` switches on the sample that it names.
    pub(super) fn period_ratio(&self) -> (f64, f64) {
        let period = self.rig.period;
        let ratios = (0..12).map(|digits| 10_f64.powi(digits)).map(|scale| ((period * scale).round(), scale));
        let mut ratios = [(1.0, period.recip().round())].into_iter().chain(ratios);
        ratios.find(|(a, b)| a / b == period).unwrap_or((period, 1.0))
    }

    pub fn time_at(&self, steps: f64) -> f64 {
        let (a, b) = self.period_ratio();
        steps * a / b
    }

    /// The middle of the input and sensor delays, without the plant's own.
    pub fn loop_delay(&self) -> f64 {
        self.rig.input_delay.middle() + self.rig.sensor_delay.middle()
    }

    /// Each measurement's standard deviation, from noise and the encoder together.
    pub fn sensor_deviations(&self) -> Vec<f64> {
        self.rig
            .noise
            .iter()
            .zip(&self.rig.resolution)
            .map(|(noise, step)| (noise * noise + step * step / 12.0).sqrt())
            .collect()
    }
}
