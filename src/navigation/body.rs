//! A simulated robot in its world. The world judges collisions over the whole motion, whatever the sensors saw.

use std::sync::Arc;

use glam::DVec2 as Point;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::near::Near;
use super::robot::{Motion, Pose, Robot, unit, wrap};
use super::sensors::Sensors;
use super::world::World;
use crate::base::random::Generator;

/// The share of the sensors' range that the robot may move before its list of near shapes is made again.
const SLACK: f64 = 0.3;
/// An arc is judged as chords that stray from it by at most this share of the robot's radius.
const CHORD_ERROR: f64 = 2e-4;

/// Metres by which the sensors' single precision may be out.
const ROUNDING: f64 = 1e-4;

pub struct Body {
    world: Arc<World>,
    robot: Robot,
    sensors: Sensors,
    noise: Generator,
    near: Near,
    pub pose: Pose,
    pub facing: Point,
    pub motion: Motion,
    pub ranges: Vec<f64>,
    /// From the rim to the nearest obstacle, up to the sensors' range: now, and the least so far.
    pub clearance: f64,
    pub least_clearance: f64,
    pub travelled: f64,
    pub collisions: usize,
    touching: bool,
}

impl Body {
    pub fn new(world: Arc<World>, robot: &Robot, pose: Pose, noise: Generator) -> Self {
        let mut body = Self {
            world,
            robot: robot.clone(),
            sensors: Sensors::new(robot),
            noise,
            near: Near { origin: Point::INFINITY, ..Near::default() },
            pose,
            facing: pose.facing(),
            motion: Motion::default(),
            ranges: vec![0.0; robot.bearings.len()],
            clearance: 0.0,
            least_clearance: robot.range,
            travelled: 0.0,
            collisions: 0,
            touching: false,
        };
        body.sense();
        body
    }

    /// One period. A collision blocks the move, though not the turn, and counts once for each contact.
    pub fn drive(&mut self, command: Motion) {
        self.motion = self.robot.limited(command, self.motion.speed);
        let (length, turn) = (self.motion.speed * self.robot.period, self.motion.turn_rate * self.robot.period);
        let could_be_least = self.clearance - length < self.least_clearance + ROUNDING;
        let clearance = if could_be_least { self.clearance_along(length, turn) } else { self.least_clearance };
        self.least_clearance = self.least_clearance.min(clearance.max(0.0));
        let (end, facing) = arc(self.pose.position(), self.facing, length, turn);
        if clearance < 0.0 {
            self.collisions += usize::from(!self.touching);
            (self.touching, self.motion.speed) = (true, 0.0);
        } else {
            // A robot that scrapes along a wall is still in the same contact.
            self.touching &= self.clearance < 0.25 * self.robot.radius;
            (self.pose.x, self.pose.y, self.travelled) = (end.x, end.y, self.travelled + length);
        }
        // One Newton step keeps the length at one.
        self.facing = facing * (1.5 - 0.5 * facing.length_squared());
        self.pose.heading = wrap(self.pose.heading + turn);
        self.sense();
    }

    fn clearance_along(&self, length: f64, turn: f64) -> f64 {
        let (start, radius) = (self.pose.position(), self.robot.radius);
        let reach = radius + self.least_clearance + length;
        let listed = reach + start.distance(self.near.origin);
        let close =
            self.near.shapes.iter().filter(|(distance, shape)| *distance < listed && shape.distance(start) < reach);
        let chords = (length * turn.abs() / (8.0 * CHORD_ERROR * radius)).sqrt().min(1e3) as usize + 1;
        let (mut from, mut facing, mut least) = (start, self.facing, f64::INFINITY);
        for _ in 0..chords {
            let to;
            (to, facing) = arc(from, facing, length / chords as f64, turn / chords as f64);
            least = close.clone().fold(least, |least, (_, shape)| least.min(shape.distance_to_way(from, to)));
            from = to;
        }
        least - radius
    }

    fn sense(&mut self) {
        let (robot, centre) = (&self.robot, self.pose.position());
        let slack = SLACK * robot.range;
        if centre.distance_squared(self.near.origin) > slack * slack {
            self.near.list(&self.world, centre, robot.radius + robot.range + robot.max_speed * robot.period, slack);
        }
        self.clearance = self.sensors.read(&self.near, centre, self.facing, &mut self.ranges);
        self.least_clearance = self.least_clearance.min(self.clearance.max(0.0));
        // A sensor without an echo has nothing to be noisy about.
        for range in self.ranges.iter_mut().filter(|range| robot.noise > 0.0 && **range < robot.range) {
            *range = (*range + robot.noise * self.noise.sample::<f64, _>(StandardNormal)).clamp(0.0, robot.range);
        }
    }
}

/// Where an arc ends, and the way that it faces there.
fn arc(from: Point, facing: Point, length: f64, turn: f64) -> (Point, Point) {
    let half = unit(turn / 2.0);
    let (midway, chord) = (half.rotate(facing), if turn == 0.0 { length } else { length * half.y / (turn / 2.0) });
    (from + midway * chord, half.rotate(midway))
}
