//! Shortest paths, which judge a navigator and are never shown to it.
//!
//! A shortest path is a taut string: straight between the corners that it bends round, and tangent to both. The robot
//! counts as a regular polygon inside its disc, so a length is never too long, and is right for a robot 2 % smaller.

use std::f64::consts::{PI, TAU};
use std::sync::{LazyLock, OnceLock};

use glam::DVec2 as Point;
use pathfinding::directed::astar::astar;

use super::{Shape, World};
use crate::navigation::robot::unit;

/// The polygon's sides.
const SIDES: usize = 16;
static NORMALS: LazyLock<[Point; SIDES]> =
    LazyLock::new(|| std::array::from_fn(|side| unit(TAU * side as f64 / SIDES as f64)));
/// The sine and the cosine of half a side's angle, rounded so that the polygon's own sides count as tangent and free.
const SLANT: f64 = 0.19510;
const INSIDE: f64 = 0.98078;
/// The search adds whole numbers.
const UNITS_PER_METRE: f64 = 1e6;

/// A place where the robot's centre may be as it rounds a corner.
#[derive(Clone, Copy)]
struct Bend {
    at: Point,
    /// Away from the corner.
    normal: Point,
}

impl Bend {
    fn is_tangent(&self, way: Point) -> bool {
        way.dot(self.normal).powi(2) <= SLANT * SLANT * way.length_squared()
    }

    fn is_anticlockwise(&self, way: Point) -> bool {
        self.normal.perp_dot(way) > 0.0
    }
}

/// A world's bends for a robot of one size.
pub struct Roadmap {
    clearance: f64,
    bends: Vec<Bend>,
    /// The passes that can follow each one, found when a search first gets there.
    links: Vec<OnceLock<Vec<u32>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stop {
    Start,
    /// Twice a bend's index, and one more if the robot goes round it anticlockwise.
    Pass(u32),
    Goal,
}

impl Roadmap {
    pub fn new(world: &World, radius: f64) -> Self {
        let (clearance, mut bends) = (INSIDE * radius, Vec::new());
        let mut corners = Vec::new();
        for shape in world.shapes() {
            match *shape {
                Shape::Disc { centre, radius: own } => {
                    // A large disc needs more bends for its chords to cut no deeper.
                    let count = SIDES * (1.0 + own / radius).sqrt().min(64.0).ceil() as usize;
                    let turn = unit(2.0 * PI / count as f64);
                    let normals = std::iter::successors(Some(Point::X), |normal| Some(turn.rotate(*normal)));
                    bends.extend(
                        normals.take(count).map(|normal| Bend { at: centre + normal * (own + radius), normal }),
                    );
                }
                Shape::Edge { from, along, length } => {
                    for (corner, onward) in [(from, -along), (from + along * length, along)] {
                        let faces = |normal: Point| normal.dot(onward) > -SLANT && normal.perp_dot(along) > -SLANT;
                        let sides =
                            (0..SIDES).filter(|&side| faces(NORMALS[side])).fold(0, |all, side| all | 1 << side);
                        corners.push((Shape::corner_key(corner), corner, sides));
                    }
                }
            }
        }
        // Edges that meet share their corner's bends.
        corners.sort_unstable_by_key(|&(key, _, sides): &(_, _, u32)| (key, sides));
        for same in corners.chunk_by(|a, b| a.0 == b.0) {
            let normals =
                (0..SIDES).filter(|side| same.iter().any(|end| end.2 >> side & 1 == 1)).map(|side| NORMALS[side]);
            bends.extend(normals.map(|normal| Bend { at: same[0].1 + normal * radius, normal }));
        }
        let mut sight = Sight { world, clearance, last: None };
        bends.retain(|bend| sight.is_clear(bend.at, bend.at));
        Self { clearance, links: vec![OnceLock::new(); 2 * bends.len()], bends }
    }

    /// The length of the shortest way from the start to within `tolerance` of the goal, if there is one.
    pub fn shortest(&self, world: &World, ends: [Point; 2], tolerance: f64) -> Option<f64> {
        self.search(world, ends, tolerance, 1)
    }

    /// Whether there is any way, which a search that makes straight for the goal finds sooner.
    pub fn joins(&self, world: &World, ends: [Point; 2]) -> bool {
        self.search(world, ends, 0.0, 8).is_some()
    }

    fn search(&self, world: &World, [start, goal]: [Point; 2], tolerance: f64, haste: u64) -> Option<f64> {
        let units = |metres: f64| (metres * UNITS_PER_METRE) as u64;
        let place = |stop: &Stop| match *stop {
            Stop::Start => start,
            Stop::Pass(pass) => self.bends[pass as usize / 2].at,
            Stop::Goal => goal,
        };
        let remaining = |stop: &Stop| units(place(stop).distance(goal) - tolerance);
        let mut sight = Sight { world, clearance: self.clearance, last: None };
        let from_start = OnceLock::new();
        let onward = |stop: &Stop| {
            let here = place(stop);
            // Nothing beats a straight line, so no other link is needed.
            let arrives = sight.is_clear(here, goal.move_towards(here, tolerance));
            let links: &[u32] = match *stop {
                _ if arrives => &[],
                Stop::Pass(pass) => self.links[pass as usize]
                    .get_or_init(|| self.seen(world, self.bends[pass as usize / 2], pass % 2 == 1)),
                _ => from_start.get_or_init(|| self.seen(world, Bend { at: start, normal: Point::ZERO }, false)),
            };
            let bends =
                links.iter().map(move |&next| (Stop::Pass(next), units(here.distance(place(&Stop::Pass(next))))));
            bends.chain(arrives.then(|| (Stop::Goal, remaining(stop))))
        };
        let (_, length) = astar(&Stop::Start, onward, |stop| haste * remaining(stop), |stop| *stop == Stop::Goal)?;
        Some(length as f64 / UNITS_PER_METRE)
    }

    fn seen(&self, world: &World, from: Bend, anticlockwise: bool) -> Vec<u32> {
        let (mut sight, mut passes) = (Sight { world, clearance: self.clearance, last: None }, Vec::new());
        for (to, index) in self.bends.iter().zip(0..) {
            let way = to.at - from.at;
            let is_taut = from.is_tangent(way) & to.is_tangent(way) & (from.is_anticlockwise(way) == anticlockwise);
            if is_taut && way != Point::ZERO && sight.is_clear(from.at, to.at) {
                passes.push(2 * index + u32::from(to.is_anticlockwise(way)));
            }
        }
        passes
    }
}

/// Tests ways that resemble one another, trying first the shape that blocked the last.
struct Sight<'a> {
    world: &'a World,
    clearance: f64,
    last: Option<&'a Shape>,
}

impl Sight<'_> {
    fn is_clear(&mut self, a: Point, b: Point) -> bool {
        let blocker = self.last.filter(|shape| shape.blocks(a, b, self.clearance));
        let blocker = blocker.or_else(|| self.world.blocker(a, b, self.clearance));
        self.last = blocker.or(self.last);
        blocker.is_none()
    }
}
