//! The three dynamical behaviours: equations 1 to 8. φ is the heading, and ψ the direction of a goal, obstacle or wall.

use std::f64::consts::FRAC_PI_2;

use super::{Behaviour, Mood, View};
use crate::navigation::robot::{Motion, Robot};

/// λ of the heading for each behaviour, and λ_v of the speed, in 1/s.
pub const GOAL_RATE: f64 = 2.0;
const AVOID_RATE: f64 = 4.0;
const WALL_RATE: f64 = 3.0;
const SPEED_RATE: f64 = 4.0;
/// k: the speed for each metre to the goal, to an obstacle and to the wall, in 1/s.
const GOAL_GAIN: f64 = 0.5;
const AVOID_GAIN: f64 = 1.0;
const WALL_GAIN: f64 = 0.5;
// Equation 8: speed and heading must settle faster than distances change.
const _: () = assert!(4.0 * GOAL_GAIN <= GOAL_RATE && 4.0 * AVOID_GAIN <= AVOID_RATE && 4.0 * WALL_GAIN <= WALL_RATE);
const _: () = assert!(4.0 * GOAL_GAIN.max(AVOID_GAIN).max(WALL_GAIN) <= SPEED_RATE);
/// v_min in m/s, σ in radians, and β and d* in metres.
const LEAST_SPEED: f64 = 0.05;
const SPREAD: f64 = 0.8;
pub const DECAY: f64 = 0.3;
const WALL_DISTANCE: f64 = 0.3;

/// A turn rate φ̇, and the speed that v is to settle at.
#[derive(Clone, Copy, Debug)]
pub struct Urge {
    pub turn_rate: f64,
    pub speed: f64,
}

impl Urge {
    /// Equations 2, 5 and 7 over one period: v̇ = −λ_v (v − target).
    pub fn motion(self, &View { robot, speed, .. }: &View) -> Motion {
        let settled = (SPEED_RATE * robot.period).min(1.0);
        Motion { speed: speed + settled * (self.speed.min(robot.max_speed) - speed), turn_rate: self.turn_rate }
    }
}

#[derive(Clone, Debug)]
pub struct Behaviours {
    /// Equation 4 for an obstacle at each sensor's bearing.
    repulsions: Vec<f64>,
}

impl Behaviours {
    pub fn new(robot: &Robot) -> Self {
        // More sensors on one obstacle must not push harder than the paper's eight.
        let in_front = robot.bearings.iter().filter(|bearing| bearing.abs() <= FRAC_PI_2).count().max(1);
        let repulsion = |delta: f64| AVOID_RATE * delta * libm::exp(-delta * delta / (2.0 * SPREAD * SPREAD));
        Self { repulsions: robot.bearings.iter().map(|bearing| repulsion(-bearing) * 8.0 / in_front as f64).collect() }
    }

    /// Equations 1 and 3: φ̇ = −λ sin(φ − ψ_goal), and v_goal = k d_goal up to the top speed.
    pub fn seek(view: &View) -> Urge {
        Urge { turn_rate: GOAL_RATE * view.towards_goal.y, speed: GOAL_GAIN * view.goal_distance }
    }

    /// Equations 4 and 5: φ̇ = λ Δ exp(−Δ² / 2σ²) with Δ = φ − ψ_obs, and a speed of k d_obs, but at least v_min. Each
    /// sensor that sees something before the goal counts, by exp(−ds / β) with the `decay` β.
    pub fn avoid(&self, view: &View, decay: f64) -> Urge {
        let seen = view
            .ranges
            .iter()
            .zip(&self.repulsions)
            .filter(|(range, _)| **range < view.robot.range.min(view.goal_distance));
        Urge {
            turn_rate: seen.map(|(range, repulsion)| repulsion * libm::exp(-range / decay)).sum(),
            speed: if view.speed < LEAST_SPEED { LEAST_SPEED } else { AVOID_GAIN * view.nearest().1 },
        }
    }

    /// Equations 6 and 7: φ̇ = −λ sin(φ − ψ_wall), and a speed of k d_wall. ψ_wall runs along the nearest obstacle, turned
    /// towards or away from it so as to keep d*.
    pub fn follow(view: &View) -> Urge {
        let (sensor, distance) = view.nearest();
        let bearing = view.robot.bearings[sensor];
        let along = bearing - bearing.signum() * (FRAC_PI_2 - (distance - WALL_DISTANCE).clamp(-0.6, 0.6));
        let turn_rate = if distance < view.robot.range { WALL_RATE * libm::sin(along) } else { 0.0 };
        Urge { turn_rate, speed: WALL_GAIN * distance }
    }

    /// Seeking and avoiding at once, with equal weights.
    pub fn blend(&self, view: &View, mood: &mut Mood) -> Motion {
        let (seek, avoid) = (Self::seek(view), self.avoid(view, DECAY));
        let speed = (seek.speed.min(view.robot.max_speed) + avoid.speed.min(view.robot.max_speed)) / 2.0;
        mood.behaviour = Behaviour::blended(avoid.turn_rate);
        Urge { turn_rate: seek.turn_rate + avoid.turn_rate, speed }.motion(view)
    }
}
