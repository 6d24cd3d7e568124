//! What to drive: a world, a robot, and the starts and goals of the cases.

use std::f64::consts::PI;
use std::sync::{Arc, OnceLock};

use rand::RngExt;

use super::Point;
use super::robot::{Pose, Robot};
use super::world::{Family, Roadmap, World};
use crate::base::error::Result;
use crate::base::job::checkpoint;
use crate::base::random::{Generator, Stream};
use crate::base::source::Place;
use crate::simulate::Draw;

/// A random start or goal has this many radii of room.
const ROOM: f64 = 1.5;
/// Draws of a case, and of one free place, after which there is taken to be none.
const CASE_TRIES: usize = 200;
const PLACE_TRIES: usize = 100_000;

#[derive(Clone)]
pub enum Terrain {
    /// A new world for each case.
    Generated(Family),
    /// One world, and the roadmap for this scenario's robot once it is needed.
    Fixed(Arc<World>, Arc<OnceLock<Roadmap>>),
}

/// What a task says of its start and its goal. The rest is the generated world's own, or random.
#[derive(Clone, Copy, Default)]
pub struct Ends {
    pub start: Option<[Draw; 2]>,
    pub heading: Option<Draw>,
    pub goal: Option<[Draw; 2]>,
}

#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub unseen: bool,
    pub terrain: Terrain,
    /// The terrain, in words.
    pub description: String,
    pub robot: Robot,
    pub ends: Ends,
    pub tolerance: f64,
    pub steps: usize,
    pub cases: usize,
    /// Whether a collision ends a case. Otherwise it is counted.
    pub collision_fails: bool,
    pub place: Place,
}

/// One case.
#[derive(Clone)]
pub struct Course {
    pub world: Arc<World>,
    pub start: Pose,
    pub goal: Point,
    /// Of the sensors' noise and the navigator's choices.
    pub stream: Stream,
    shortest: OnceLock<Option<f64>>,
}

impl Scenario {
    pub fn duration(&self) -> f64 {
        self.time_at(self.steps)
    }

    pub fn time_at(&self, step: usize) -> f64 {
        // Dividing gives 0.3 for three tenths, where multiplying does not.
        step as f64 / self.robot.period.recip()
    }

    /// Whether the world, the start or the goal differs from case to case.
    pub fn is_drawn(&self) -> bool {
        let Ends { start: Some(start), heading: Some(heading), goal: Some(goal) } = self.ends else { return true };
        matches!(self.terrain, Terrain::Generated(_))
            || start.iter().chain(&goal).chain([&heading]).any(|draw| draw.varies())
    }

    /// A case that navigators are judged on. It follows from its number alone.
    pub fn test_course(&self, seed: u64, case: usize) -> Result<Course> {
        self.course(self.ends, Stream::new(seed).named("testing").numbered(case as u64))
    }

    pub fn course(&self, ends: Ends, stream: Stream) -> Result<Course> {
        let (radius, random) = (self.robot.radius, &mut stream.named("course").generator());
        for _ in 0..CASE_TRIES {
            checkpoint();
            let (world, own) = match &self.terrain {
                Terrain::Fixed(world, _) => (world.clone(), [None; 2]),
                Terrain::Generated(family) => {
                    let (world, own) = family.generate(random);
                    (Arc::new(world), own.map(Some))
                }
            };
            let [start, goal] = [(ends.start, own[0]), (ends.goal, own[1])]
                .map(|(given, own)| given.map(|draws| Point::from(draws.map(|draw| draw.sample(random)))).or(own));
            let is_chosen = start.is_none() || goal.is_none();
            let mut anywhere = || free_place(&world, ROOM * radius, random);
            let Some((start, goal)) = start.or_else(&mut anywhere).zip(goal.or_else(anywhere)) else { break };
            let heading = ends.heading.unwrap_or(Draw::Uniform(-PI, PI)).sample(random);
            let start = Pose { x: start.x, y: start.y, heading };
            let course = Course { world, start, goal, stream, shortest: OnceLock::new() };
            let is_fair = || start.position().distance(goal) > 2.0 * self.tolerance && self.shortest(&course).is_some();
            if course.world.has_room(start.position(), radius) && (!is_chosen || is_fair()) {
                return Ok(course);
            }
        }
        Err(self.place.error(format!(
            "`{}` has no start with room for the robot and a way from there to a goal: check the world, `start`, `goal` \
             and `radius`",
            self.name
        )))
    }

    /// The length of a course's shortest way, if it has one.
    pub fn shortest(&self, course: &Course) -> Option<f64> {
        *course.shortest.get_or_init(|| {
            let own = OnceLock::new();
            let roadmap = if let Terrain::Fixed(_, shared) = &self.terrain { shared } else { &own };
            let roadmap = roadmap.get_or_init(|| Roadmap::new(&course.world, self.robot.radius));
            roadmap.shortest(&course.world, [course.start.position(), course.goal], self.tolerance)
        })
    }
}

fn free_place(world: &World, room: f64, random: &mut Generator) -> Option<Point> {
    let [low, high] = world.extent(4.0 * room);
    let place = |_| low + (high - low) * Point::from(random.random::<[f64; 2]>());
    (0..PLACE_TRIES).map(place).find(|&place| world.has_room(place, room))
}
