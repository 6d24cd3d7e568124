//! The reliable pilot: it makes for the goal until it is blocked, and then follows the wall until it has got past.

use std::f64::consts::PI;

use super::behaviours::{Behaviours, GOAL_RATE};
use super::guard::Guard;
use super::tactics::{Chooser, Occasion, Tactic, Tactician};
use super::wall::Wall;
use super::{Behaviour, Mood, View};
use crate::base::random::Generator;
use crate::navigation::robot::{Motion, Robot};

// Lengths are in radii of the guard, so they follow the robot's size and its sensors' noise.
/// The room that it looks for along a wall: to follow it closely, and to skirt it.
const CLOSE: f64 = 0.8;
const FAR: f64 = 12.0;
/// With less room than this towards the goal, there is an obstacle ahead.
const AHEAD: f64 = 7.0;
/// With less than the first it is blocked, and with more than the second it may leave the wall.
const BLOCKED: f64 = 0.4;
const OPEN: f64 = 1.7;
/// A wall must be this near to be latched on to.
const WITHIN_REACH: f64 = 3.0;
/// The progress after which an obstacle ahead counts as a new one.
const NEW_OBSTACLE: f64 = 10.0;
/// β of equation 4, and its weight beside seeking. The guard keeps it safe, so it need only steer early and gently.
const DECAY: f64 = 4.0;
const AVOIDING: f64 = 0.2;
/// The cosine within which it faces the goal.
const FACING: f64 = 0.83;

#[derive(Clone, Debug)]
pub struct Latch {
    guard: Guard,
    tactician: Tactician,
    wall: Option<Wall>,
    skirting: bool,
    /// The least distance to the goal before this wall, which it must beat to leave it.
    best: f64,
    /// Seconds since that improved.
    stalled: f64,
    /// The side for the next wall, if that comes within so many more metres.
    next_side: (f64, f64),
    /// The distance to the goal when it last saw an obstacle ahead.
    warned: f64,
}

impl Latch {
    pub fn new(robot: &Robot) -> Self {
        Self {
            guard: Guard::new(robot),
            tactician: Tactician::new(robot),
            wall: None,
            skirting: false,
            best: f64::INFINITY,
            stalled: 0.0,
            next_side: (1.0, 0.0),
            warned: f64::INFINITY,
        }
    }

    pub fn steer(
        &mut self,
        view: &View,
        behaviours: &Behaviours,
        chooser: &mut Chooser,
        mood: &mut Mood,
        random: &mut Generator,
    ) -> Motion {
        let room = if view.towards_goal.x > 0.0 { self.guard.room(view, view.towards_goal) } else { 0.0 };
        self.tactician.observe(view, chooser, mood);
        let occasion = if self.wall.is_some() { self.along_wall(view, room) } else { self.in_the_open(view, room) };
        if let Some(occasion) = occasion {
            let side = self.wall.as_ref().map_or_else(|| self.side(view), |wall| wall.side);
            let tactic = self.tactician.choose(view, occasion, side, chooser, mood, random);
            self.skirting = tactic == Tactic::Skirt || (tactic == Tactic::TurnBack && self.wall.is_none());
            match (&mut self.wall, tactic) {
                (Some(wall), Tactic::TurnBack) => wall.turn_back(view),
                (Some(_), _) | (None, Tactic::Follow) => {}
                (None, _) => {
                    self.wall = Some(Wall::new(view, if tactic == Tactic::Skirt { side } else { -side }));
                    self.best = self.best.min(view.goal_distance - room);
                }
            }
        }
        self.skirting &= self.tactician.may_skirt();
        let wanted = self.wish(view, behaviours, mood);
        self.guard.allow(view, wanted)
    }

    /// Learns from the choices whose results were still open.
    pub fn finish(&mut self, chooser: &mut Chooser, mood: &mut Mood) {
        self.tactician.settle(f64::NEG_INFINITY, chooser, mood);
    }

    /// Latches on to a wall if the way is blocked, or if it has made no progress in the time of a half turn.
    fn in_the_open(&mut self, view: &View, room: f64) -> Option<Occasion> {
        let (size, distance, facing) = (self.guard.radius, view.goal_distance, view.towards_goal.x > FACING);
        self.stalled += view.robot.period;
        self.next_side.1 -= view.speed * view.robot.period;
        if distance < self.best - 0.25 * size {
            (self.best, self.stalled) = (distance, 0.0);
        }
        let blocked = facing && room < (BLOCKED * size).min(distance);
        if (blocked || self.stalled > 1.0 + PI / view.robot.max_turn_rate) && view.nearest().1 < WITHIN_REACH * size {
            self.wall = Some(Wall::new(view, self.side(view)));
            self.best = self.best.min(distance);
            return Some(Occasion::Blocked);
        }
        let horizon = (AHEAD * size).min(distance - 2.0 * size).min(0.9 * view.robot.range);
        (facing && room < horizon && distance < self.warned - NEW_OBSTACLE * size).then(|| {
            self.warned = distance;
            Occasion::Ahead
        })
    }

    /// Leaves the wall if the room towards the goal leads nearer to it than ever before, or after a whole lap.
    fn along_wall(&mut self, view: &View, room: f64) -> Option<Occasion> {
        let (wall, size, distance) = (self.wall.as_mut()?, self.guard.radius, view.goal_distance);
        let lapped = wall.has_lapped(view);
        let is_open = room > (OPEN * size).min(0.5 * view.robot.range);
        let past =
            distance - room < self.best - size.min(0.25 * view.robot.range) && is_open && wall.driven > 0.5 * size;
        if past || lapped || room >= distance {
            // To change sides soon after a long wall is mostly to go all the way back along it.
            self.next_side = (wall.side, (0.1 * wall.driven).max(self.next_side.1));
            if lapped {
                (self.next_side, self.best) = ((-wall.side, 0.1 * wall.driven + NEW_OBSTACLE * size), distance);
            }
            (self.wall, self.stalled) = (None, 0.0);
            return None;
        }
        self.tactician.detour(distance - self.best)
    }

    fn side(&self, view: &View) -> f64 {
        if self.next_side.1 > 0.0 { self.next_side.0 } else { view.crowded_side() }
    }

    fn wish(&mut self, view: &View, behaviours: &Behaviours, mood: &mut Mood) -> Motion {
        let (robot, size) = (view.robot, self.guard.radius);
        if let Some(wall) = &mut self.wall {
            mood.behaviour = if self.skirting { Behaviour::Skirt } else { Behaviour::Follow };
            let direction = wall.direction(view, &self.guard, size * if self.skirting { FAR } else { CLOSE });
            // Equation 6, as quick as the drive and the period allow.
            let rate = (3.0 * robot.max_turn_rate).min(0.7 / robot.period);
            return Motion {
                speed: robot.max_speed * (1.4 * (1.0 - direction.abs())).clamp(0.0, 1.0),
                turn_rate: rate * direction,
            };
        }
        // Equations 1 and 4 together. A goal behind pulls as hard as one beside.
        let seek = Behaviours::seek(view).turn_rate;
        let seek = if view.towards_goal.x > 0.0 { seek } else { GOAL_RATE.copysign(seek) };
        let avoid = AVOIDING * behaviours.avoid(view, DECAY * size).turn_rate;
        mood.behaviour = Behaviour::blended(avoid);
        // The paper's rates suit a drive of 1.5 rad/s and a period of 0.1 s.
        let pace = (robot.max_turn_rate / 1.5).min(0.25 / robot.period);
        let speed = (pace * view.goal_distance).min(robot.max_speed) * view.towards_goal.x.max(0.0);
        Motion { speed, turn_rate: pace * (seek + avoid) }
    }
}
