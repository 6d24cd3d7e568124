//! How large a plant's signals are, so that default weights and noises do not depend on its units.

use super::Workshop;
use crate::analysis::Pace;
use crate::base::error::Result;
use crate::linear::{Complex, Matrix, System, Time};
use crate::model::Linearised;

/// A large value of each input, and how far that moves each state and output at the speed of the plant's loops.
pub struct Sizes {
    pub inputs: Vec<f64>,
    pub outputs: Vec<f64>,
    pub states: Vec<f64>,
    /// That speed, in rad/s.
    pub frequency: f64,
    /// Whether any output shows each state.
    shown: Vec<bool>,
}

impl Sizes {
    /// A large input is one at its limit, or else one that moves an output as far as the task does. Where the task
    /// moves none, it is the input's disturbance, or moves an output by a hundred times its noise, or by one.
    pub fn of(workshop: &Workshop) -> Result<Self> {
        let (nominal, (model, operating)) = (workshop.nominal(), workshop.plant());
        let (plant, period) = (Linearised::new(model, operating)?, nominal.rig.period);
        // Off the imaginary axis, so that a resonance there does not count for much.
        let frequency = Pace::of(&plant, period, nominal.loop_delay()).slowest;
        let s = Complex::new(0.1, 0.5) * frequency;
        let (system, at) = match plant.time() {
            Time::Continuous => (plant.system, s),
            Time::Discrete => (plant.sampled(period, 0.0).system, (s * period).exp()),
        };
        let (n, m) = system.b.shape();
        let to_states = System { c: Matrix::identity(n, n), d: Matrix::zeros(n, m), ..system.clone() };
        let [outputs, states] = [&system, &to_states].map(|system| system.response(at).0.map(|gain| gain.norm()));
        let usable = |size: f64| if size.is_normal() { size } else { 1.0 };
        let [task_outputs, disturbances] = nominal.measure_task_sizes()?;
        let noise_sizes: Vec<f64> = nominal.sensor_deviations().iter().map(|deviation| 100.0 * deviation).collect();
        let input = |(index, limit): (usize, &crate::controller::Limit)| {
            let reaching = |sizes: &[f64]| {
                let inputs = sizes.iter().zip(outputs.column(index)).map(|(size, gain)| size / gain);
                inputs.filter(|size| size.is_normal()).reduce(f64::min)
            };
            (limit.span().map(|span| span / 2.0))
                .or_else(|| reaching(&task_outputs))
                .or(Some(disturbances[index]).filter(|size| size.is_normal()))
                .or_else(|| reaching(&noise_sizes))
                .unwrap_or_else(|| usable(outputs.column(index).max().recip()))
        };
        let inputs: Vec<f64> = nominal.rig.limits.iter().enumerate().map(input).collect();
        let moved = |gains: Matrix| {
            (gains * Matrix::from_column_slice(m, 1, &inputs)).iter().map(|&size| usable(size)).collect()
        };
        let shown = system.c.column_iter().map(|column| column.amax() > 0.0).collect();
        Ok(Self { outputs: moved(outputs), states: moved(states), frequency, shown, inputs })
    }

    /// The diagonals of Q and R by Bryson's rule. States that no output shows count a hundredth.
    pub fn weights(&self) -> (Vec<f64>, Vec<f64>) {
        let q =
            self.states.iter().zip(&self.shown).map(|(size, &shown)| if shown { 1.0 } else { 0.01 } / (size * size));
        (q.collect(), self.inputs.iter().map(|size| size.powi(-2)).collect())
    }
}
