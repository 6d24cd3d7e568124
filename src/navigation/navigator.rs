//! A navigator as a program or a study steps it, and its file.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Point;
use super::mind::{Groups, Mind};
use super::pilot::{Behaviour, Behaviours, Chooser, Latch, Mood, Paper, View};
use super::robot::{Motion, Pose, Robot, relative, wrap};
use crate::base::error::{Error, Result};
use crate::base::policy::Policy;
use crate::base::random::{Generator, Stream};
use crate::base::stored;

/// A way of steering a robot to a goal, with all that it has learnt. It holds no map.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "UncheckedNavigator")]
pub struct Navigator {
    /// The `kind` that its study gave.
    pub kind: String,
    robot: Robot,
    tolerance: f64,
    /// Facts of its training, for people to read.
    pub details: Map<String, Value>,
    pub(crate) method: Method,
}

/// A navigator as it was stored, which may be damaged.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UncheckedNavigator {
    kind: String,
    robot: Robot,
    tolerance: f64,
    details: Map<String, Value>,
    method: Method,
}

impl TryFrom<UncheckedNavigator> for Navigator {
    type Error = String;

    fn try_from(
        UncheckedNavigator { kind, robot, tolerance, details, method }: UncheckedNavigator,
    ) -> std::result::Result<Self, String> {
        if !method.mind().is_none_or(Mind::is_sound) {
            return Err("the learnt tables in `method` do not match one another".into());
        }
        Self { kind, robot, tolerance, details, method }.checked().map_err(|error| error.message().into())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Blend,
    Paper(Mind),
    Guarded(Chooser),
    /// Only within a study, which steps it in batches.
    #[serde(skip)]
    External(Arc<dyn Policy>),
}

impl Method {
    pub fn mind(&self) -> Option<&Mind> {
        match self {
            Self::Paper(mind) | Self::Guarded(Chooser::Learner { mind, .. }) => Some(mind),
            _ => None,
        }
    }
}

impl Navigator {
    pub(crate) fn new(kind: &str, method: Method, robot: &Robot, tolerance: f64) -> Result<Self> {
        Self { kind: kind.into(), robot: robot.clone(), tolerance, details: Map::new(), method }.checked()
    }

    /// The robot that it steers, from which it derives its margins.
    pub fn robot(&self) -> &Robot {
        &self.robot
    }

    /// It stops within so many metres of a goal.
    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// The same navigator for another robot, which stops within `tolerance` metres of a goal.
    ///
    /// # Errors
    /// If a figure is out of range, or the sensors leave a gap that its guard could not see into.
    pub fn fitted(self, robot: &Robot, tolerance: f64) -> Result<Self> {
        Self { robot: robot.clone(), tolerance, ..self }.checked()
    }

    fn checked(self) -> Result<Self> {
        if !(self.robot.is_sound() && self.tolerance > 0.0) {
            return Err(Error::input("a figure of the robot, or the tolerance, is out of range"));
        }
        match self.robot.blind_spot() {
            Some((from, to)) if matches!(self.method, Method::Guarded(_)) => Err(Error::input(format!(
                "the sensors leave a gap from {:.1}° to {:.1}°, where the robot could hit what it cannot see: cover \
                 −90° to 90° with more `bearings` or a greater `width`",
                from.to_degrees(),
                to.to_degrees()
            ))),
            _ => Ok(self),
        }
    }

    /// Reads a navigator's file.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, or has a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        stored::load(path.as_ref(), Self::from_json)
    }

    /// Reads the text of a navigator's file.
    ///
    /// # Errors
    /// If the text is damaged, or has a newer format.
    pub fn from_json(text: &str) -> Result<Self> {
        stored::parse(text, stored::Holds::Navigator)
    }

    /// Writes its file. An earlier one is replaced only once this is whole.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        stored::save(path.as_ref(), &self.to_json())
    }

    /// The text of this navigator's file.
    pub fn to_json(&self) -> String {
        stored::print(self)
    }

    /// Readies it for a robot that is at rest.
    pub fn start(self) -> Driver {
        self.start_with(Stream::new(0).generator())
    }

    pub(crate) fn start_with(self, random: Generator) -> Driver {
        let robot = &self.robot;
        Driver {
            groups: Groups::new(robot),
            behaviours: Behaviours::new(robot),
            paper: Paper::default(),
            latch: Latch::new(robot),
            ranges: vec![0.0; robot.bearings.len()],
            mood: Mood::BLANK,
            trip: None,
            speed: 0.0,
            random,
            navigator: self,
        }
    }
}

/// A [`Navigator`] at work. It goes on learning as it drives.
#[derive(Clone, Debug)]
pub struct Driver {
    navigator: Navigator,
    groups: Groups,
    behaviours: Behaviours,
    paper: Paper,
    latch: Latch,
    ranges: Vec<f64>,
    pub(super) mood: Mood,
    /// The goal that this trip began with, and the last heading.
    trip: Option<(Point, f64)>,
    /// The speed that it last asked for.
    speed: f64,
    random: Generator,
}

impl Driver {
    /// The motion for one period. Call it once in each of the robot's periods.
    ///
    /// `ranges` has a reading for each of the robot's bearings, in metres from its rim. Infinity means that nothing is
    /// seen, and NaN counts as contact. `goal` is `[x, y]` in the frame of `pose`; a new one starts a new trip.
    ///
    /// # Errors
    /// If `ranges` has the wrong length, or the pose or the goal is not finite. Stop the robot then.
    pub fn step(&mut self, ranges: &[f64], pose: Pose, goal: [f64; 2]) -> Result<Motion> {
        if ranges.len() != self.ranges.len() {
            let message =
                format!("expected {} ranges, one for each sensor, but got {}", self.ranges.len(), ranges.len());
            return Err(Error::input(message));
        }
        if !(pose.position().distance(goal.into()) + pose.heading).is_finite() {
            return Err(Error::input("the pose and the goal must be finite"));
        }
        Ok(self.steer(ranges, pose, pose.facing(), goal.into()))
    }

    /// What it did in the last period.
    pub fn behaviour(&self) -> Behaviour {
        self.mood.behaviour
    }

    /// The navigator with all that it has learnt so far, to be saved.
    pub fn navigator(&self) -> &Navigator {
        &self.navigator
    }

    /// Ends the trip, and hands back the navigator.
    pub(super) fn finish(mut self) -> Navigator {
        self.end_trip();
        self.navigator
    }

    fn end_trip(&mut self) {
        if self.trip.take().is_some() {
            if let Method::Guarded(chooser) = &mut self.navigator.method {
                self.latch.finish(chooser, &mut self.mood);
            }
            (self.paper, self.latch) = (Paper::default(), Latch::new(&self.navigator.robot));
        }
    }

    pub(super) fn steer(&mut self, ranges: &[f64], pose: Pose, facing: Point, goal: Point) -> Motion {
        let (way, tolerance) = (relative(goal - pose.position(), facing), self.navigator.tolerance);
        let goal_distance = way.length();
        let arrived = (goal - pose.position()).length_squared() <= tolerance.powi(2);
        if arrived || self.trip.is_some_and(|(old, _)| old.distance_squared(goal) > tolerance.powi(2)) {
            self.end_trip();
        }
        let Navigator { robot, method, .. } = &mut self.navigator;
        let mut wanted = Motion::default();
        if !arrived {
            for (own, range) in self.ranges.iter_mut().zip(ranges) {
                *own = range.max(0.0).min(robot.range);
            }
            let heading = &mut self.trip.get_or_insert((goal, pose.heading)).1;
            let view = View {
                robot,
                groups: &self.groups,
                ranges: &self.ranges,
                position: pose.position(),
                facing,
                turned: wrap(pose.heading - std::mem::replace(heading, pose.heading)),
                speed: self.speed,
                towards_goal: way / goal_distance,
                goal_distance,
            };
            let (mood, random) = (&mut self.mood, &mut self.random);
            wanted = match method {
                Method::External(_) => unreachable!("an external navigator has no driver"),
                Method::Blend => self.behaviours.blend(&view, mood),
                Method::Paper(mind) => self.paper.steer(&view, &self.behaviours, mind, mood, random),
                Method::Guarded(chooser) => self.latch.steer(&view, &self.behaviours, chooser, mood, random),
            };
        }
        let motion = robot.limited(wanted, self.speed);
        self.speed = motion.speed;
        motion
    }
}
