//! The speed guard: the robot never goes faster than it can stop in the room that its sensors vouch for.
//!
//! A reading says how near something is, but not where in its sector. The guard assumes the worst place.

use glam::DVec2 as Point;

use super::View;
use crate::navigation::robot::{Motion, Robot, unit};

/// The margin is this share of the radius, and so many standard deviations of the noise.
const MARGIN: f64 = 0.05;
const DEVIATIONS: f64 = 1.5;
/// Readings in a row that must show room, once one has shown none.
const WARY: u8 = 2;

#[derive(Clone, Debug)]
pub struct Guard {
    /// The robot's radius and its margin.
    pub radius: f64,
    /// The sensors' numbers, from right to left.
    pub by_bearing: Vec<usize>,
    sensors: Vec<Point>,
    half_width: Point,
    /// The most that it may turn in a period while it moves, towards what is just behind its sensors.
    blind_turn: f64,
    /// The seconds over which it may use up its room. Noise must then mislead it many times in a row to do harm.
    caution: f64,
    /// The braking that it counts on. With noise it keeps some in hand, for room that turns out not to be there.
    braking: f64,
    /// The periods for which it stays put, after noisy sensors showed no room. It would else creep on their errors.
    wary: u8,
}

impl Guard {
    pub fn new(robot: &Robot) -> Self {
        let margin = MARGIN * robot.radius + DEVIATIONS * robot.noise;
        let radius = robot.radius + margin;
        let mut by_bearing: Vec<usize> = (0..robot.bearings.len()).collect();
        by_bearing.sort_by(|&a, &b| robot.bearings[a].total_cmp(&robot.bearings[b]));
        Self {
            radius,
            wary: 0,
            braking: robot.max_acceleration / (1.0 + 1.5 * robot.noise / margin),
            by_bearing,
            sensors: robot.bearings.iter().map(|&bearing| unit(bearing)).collect(),
            half_width: unit(robot.width / 2.0),
            blind_turn: libm::acos(1.0 - MARGIN * robot.radius / (4.0 * radius)),
            caution: robot.period * (1.0 + 2.0 * robot.noise / margin),
        }
    }

    /// How far the robot can go in a direction, given as a unit vector in its own frame.
    pub fn room(&self, view: &View, direction: Point) -> f64 {
        self.room_in_wedge(view, direction, Point::X)
    }

    /// The same for every direction within an angle of the `middle`.
    fn room_in_wedge(&self, view: &View, middle: Point, half_angle: Point) -> f64 {
        let (spread, mut least) = (self.half_width.rotate(half_angle), view.robot.range);
        for (sensor, range) in self.sensors.iter().zip(view.ranges) {
            // The angle between the wedge and the sector, as a unit vector.
            let apart = Point::new(sensor.dot(middle), sensor.perp_dot(middle).abs());
            let gap = if apart.x >= spread.x { Point::X } else { apart.rotate(spread.with_y(-spread.y)) };
            let obstacle = gap * (range + view.robot.radius);
            if obstacle.x > 0.0 && obstacle.y < self.radius {
                least = least.min(obstacle.x - (self.radius.powi(2) - obstacle.y.powi(2)).sqrt());
            }
        }
        least.max(0.0)
    }

    /// The nearest safe motion. The period's arc and a straight stop after it lie between the old and the new heading.
    pub fn allow(&mut self, view: &View, wanted: Motion) -> Motion {
        let (robot, wanted) = (view.robot, view.robot.limited(wanted, view.speed));
        let (braking, most) = (self.braking, self.blind_turn / robot.period);
        let turn_rate = wanted.turn_rate.clamp(-most, most);
        let half = unit(turn_rate * robot.period / 2.0);
        let room = self.room_in_wedge(view, half, half.abs());
        self.wary = if room == 0.0 && robot.noise > 0.0 { WARY } else { self.wary.saturating_sub(1) };
        let room = if self.wary > 0 { 0.0 } else { room };
        let speed = wanted.speed.min(braking * ((self.caution.powi(2) + 2.0 * room / braking).sqrt() - self.caution));
        let slowest = view.speed - robot.max_acceleration * robot.period;
        match speed {
            // The last period made sure of the way straight ahead.
            _ if speed < slowest - 1e-12 => Motion { speed: slowest, turn_rate: 0.0 },
            ..1e-9 => Motion { speed: 0.0, ..wanted },
            _ => Motion { speed, turn_rate },
        }
    }
}
