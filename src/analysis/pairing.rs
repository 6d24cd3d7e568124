//! Which input should steer which output, by the relative gain array.

use pathfinding::prelude::{Matrix as WeightMatrix, kuhn_munkres_min};

use crate::controller::Pairing;
use crate::linear::{Matrix, System, Time};
use crate::model::Linearised;

/// Another pairing of the same inputs and outputs whose steady-state relative gains are all positive and nearest to
/// one, if `pairings` has a negative one. Such a loop changes its sign once the others close. Also returns that gain.
pub fn suggest_pairing(plant: &Linearised, period: f64, pairings: &[Pairing]) -> Option<(f64, Vec<Pairing>)> {
    let corners = plant.compute_poles(period).into_iter().map(|pole| pole.norm()).filter(|&corner| corner > 0.0);
    let slow_rate = 1e-6 * corners.fold(0.01 / period, f64::min);
    let (system, at): (System, f64) = match plant.time() {
        Time::Continuous => (plant.system.clone(), slow_rate),
        Time::Discrete => (plant.sampled(period, 0.0).without_lag(), 1.0 + slow_rate * period),
    };
    let (response, count) = (system.response(at.into()).0, pairings.len());
    let gains = Matrix::from_fn(count, count, |i, j| response[(pairings[j].output, pairings[i].input)].re);
    let relative = gains.component_mul(&gains.clone().try_inverse()?.transpose());
    // The solver takes integer weights.
    let weight = |(i, j): (usize, usize)| match relative[(i, j)] {
        gain if gain.is_normal() && gain > 0.0 => (1e3 * libm::log(gain).abs()) as i64,
        _ => 1 << 40,
    };
    let (total, outputs) = kuhn_munkres_min(&WeightMatrix::from_fn(count, count, weight));
    let suggested = pairings.iter().zip(outputs).map(|(own, other)| Pairing { output: pairings[other].output, ..*own });
    let least = relative.diagonal().min();
    (least < 0.0 && total < 1 << 40).then(|| (least, suggested.collect()))
}
