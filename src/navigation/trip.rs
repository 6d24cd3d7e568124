//! One navigator on one course.

use super::body::Body;
use super::pilot::Mood;
use super::robot::relative;
use super::{Course, Method, Motion, Navigator, Point, Pose, Scenario};
use crate::base::error::Result;
use crate::base::job::checkpoint;
use crate::base::policy::Policy;

/// How a trip went.
#[derive(Clone, Copy, Debug)]
pub struct Trip {
    pub arrived: bool,
    pub steps: usize,
    pub length: f64,
    pub collisions: usize,
    /// The least distance from the robot's rim to an obstacle, up to the sensors' range.
    pub clearance: f64,
}

/// The start of a period and the motion in it, or the end of a trip.
pub struct Moment<'a> {
    pub time: f64,
    pub pose: Pose,
    pub motion: Motion,
    pub ranges: &'a [f64],
    pub collisions: usize,
    pub mood: Mood,
}

/// A trip that is under way.
pub struct Journey {
    body: Body,
    goal: Point,
    steps: usize,
    /// Whether it was given a command that is not finite.
    broken: bool,
}

impl Journey {
    /// What follows the ranges in an observation.
    pub const OBSERVED: [&str; 3] = ["goal_ahead", "goal_left", "speed"];

    pub fn new(scenario: &Scenario, course: &Course) -> Self {
        let body =
            Body::new(course.world.clone(), &scenario.robot, course.start, course.stream.named("noise").generator());
        Self { body, goal: course.goal, steps: 0, broken: false }
    }

    pub fn drive(&mut self, motion: Motion) {
        self.broken = !(motion.speed + motion.turn_rate).is_finite();
        if !self.broken {
            self.body.drive(motion);
        }
        self.steps += 1;
    }

    pub fn observe(&self, observation: &mut [f64]) {
        let (ranges, rest) = observation.split_at_mut(self.body.ranges.len());
        let way = relative(self.goal - self.body.pose.position(), self.body.facing);
        ranges.copy_from_slice(&self.body.ranges);
        rest.copy_from_slice(&[way.x, way.y, self.body.motion.speed]);
    }

    pub fn distance(&self) -> f64 {
        self.body.pose.position().distance(self.goal)
    }

    pub fn has_crashed(&self, scenario: &Scenario) -> bool {
        self.broken || (scenario.collision_fails && self.body.collisions > 0)
    }

    /// How it has gone so far.
    pub fn trip(&self, scenario: &Scenario) -> Trip {
        let Body { travelled: length, collisions, least_clearance: clearance, pose, .. } = self.body;
        let arrived =
            !self.has_crashed(scenario) && pose.position().distance_squared(self.goal) <= scenario.tolerance.powi(2);
        Trip { arrived, steps: self.steps, length, collisions, clearance }
    }

    pub fn has_ended(&self, scenario: &Scenario) -> bool {
        self.trip(scenario).arrived || self.has_crashed(scenario) || self.steps == scenario.steps
    }

    fn moment(&self, scenario: &Scenario, motion: Motion, mood: Mood) -> Moment<'_> {
        let Body { pose, ref ranges, collisions, .. } = self.body;
        Moment { time: scenario.time_at(self.steps), pose, motion, ranges, collisions, mood }
    }
}

impl Scenario {
    /// A navigator for this scenario's robot.
    pub fn fit(&self, navigator: Navigator) -> Result<Navigator> {
        navigator.fitted(&self.robot, self.tolerance)
    }

    /// Drives until the robot arrives, the time is up or `watch` returns false. The navigator must be fitted to this
    /// scenario, and comes back with what it has learnt.
    pub fn drive(
        &self,
        navigator: Navigator,
        course: &Course,
        mut watch: impl FnMut(&Moment) -> bool,
    ) -> (Trip, Navigator) {
        if let Method::External(policy) = &navigator.method {
            let trips = self.drive_in_step(&**policy, std::slice::from_ref(course), watch);
            return (trips[0], navigator);
        }
        let mut driver = navigator.start_with(course.stream.named("choices").generator());
        let mut journey = Journey::new(self, course);
        loop {
            let body = &journey.body;
            let motion = driver.steer(&body.ranges, body.pose, body.facing, course.goal);
            if !watch(&journey.moment(self, motion, driver.mood)) || journey.has_ended(self) {
                return (journey.trip(self), driver.finish());
            }
            journey.drive(motion);
            if journey.steps % 256 == 1 {
                checkpoint();
            }
        }
    }

    /// Drives many courses in step, so that each period takes one call of the policy.
    pub fn drive_in_step(
        &self,
        policy: &dyn Policy,
        courses: &[Course],
        mut watch: impl FnMut(&Moment) -> bool,
    ) -> Vec<Trip> {
        let mut journeys: Vec<_> = courses.iter().map(|course| Journey::new(self, course)).collect();
        let (mut act, width) = (policy.start(courses.len()), self.robot.bearings.len() + Journey::OBSERVED.len());
        let (mut observations, mut commands) = (vec![0.0; courses.len() * width], vec![[0.0; 2]; courses.len()]);
        let mut running: Vec<usize> = (0..courses.len()).collect();
        while !running.is_empty() {
            checkpoint();
            running.iter().for_each(|&case| journeys[case].observe(&mut observations[case * width..][..width]));
            act(&observations, commands.as_flattened_mut());
            running.retain(|&case| {
                let (journey, [speed, turn_rate]) = (&mut journeys[case], commands[case]);
                let motion = self.robot.limited(Motion { speed, turn_rate }, journey.body.motion.speed);
                let goes_on = watch(&journey.moment(self, motion, Mood::BLANK)) && !journey.has_ended(self);
                if goes_on {
                    journey.drive(motion);
                }
                goes_on
            });
        }
        journeys.iter().map(|journey| journey.trip(self)).collect()
    }
}
