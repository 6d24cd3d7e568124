//! From what a robot senses to how it moves. Nothing here sees the world.

mod behaviours;
mod guard;
mod latch;
mod paper;
mod tactics;
mod wall;

pub use behaviours::Behaviours;
use glam::DVec2 as Point;
pub use latch::Latch;
pub use paper::Paper;
pub use tactics::Chooser;

use super::mind::{Feeling, Groups};
use super::robot::Robot;

/// All that a navigator knows in one period.
pub struct View<'a> {
    pub robot: &'a Robot,
    pub groups: &'a Groups,
    pub ranges: &'a [f64],
    pub position: Point,
    pub facing: Point,
    /// Radians turned since the last period, and the speed that was asked for then.
    pub turned: f64,
    pub speed: f64,
    /// A unit vector in the robot's frame.
    pub towards_goal: Point,
    pub goal_distance: f64,
}

impl View<'_> {
    /// The sensor with the shortest range, and that range.
    fn nearest(&self) -> (usize, f64) {
        self.ranges.iter().copied().enumerate().fold((0, f64::INFINITY), |a, b| if b.1 < a.1 { b } else { a })
    }

    /// 1 if the left is the more crowded side, and else −1.
    fn crowded_side(&self) -> f64 {
        let [right, _, left] = self.groups.crowding(self.ranges).0;
        if left >= right { 1.0 } else { -1.0 }
    }
}

impl Mood {
    pub const BLANK: Self = Self { behaviour: Behaviour::Seek, feeling: Feeling::NEUTRAL, category: None };
}

/// What a navigator is doing.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Behaviour {
    /// Making for the goal.
    Seek,
    /// Turning away from obstacles.
    Avoid,
    /// Following a wall.
    Follow,
    /// Following a wall from afar, across its bays and corners.
    Skirt,
}

impl Behaviour {
    /// What a blend counts as, by the turn rate that avoiding adds to it.
    fn blended(avoiding: f64) -> Self {
        if avoiding.abs() > 0.2 { Self::Avoid } else { Self::Seek }
    }
}

/// A navigator's inner state, as the report draws it.
#[derive(Clone, Copy, Debug)]
pub struct Mood {
    pub behaviour: Behaviour,
    pub feeling: Feeling,
    /// Of its surroundings when it last decided.
    pub category: Option<usize>,
}
