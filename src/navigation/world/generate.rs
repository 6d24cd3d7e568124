//! Random worlds, each a walled square with a start in one corner and a goal in the other.

use std::f64::consts::{FRAC_PI_4, PI};

use glam::DVec2 as Point;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::{Roadmap, Shape, World};
use crate::base::random::Generator;
use crate::navigation::robot::unit;

/// Metres: the square's side, a wall's thickness, and the radius of a disc that can always get through.
const SIDE: f64 = 14.0;
const WALL: f64 = 0.2;
const PASSABLE: f64 = 0.38;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Scatter,
    Trap,
    Rooms,
    Corridor,
}

impl Family {
    pub const SIDE: f64 = SIDE;
    pub const NAMED: [(&str, Self); 4] =
        [("scatter", Self::Scatter), ("trap", Self::Trap), ("rooms", Self::Rooms), ("corridor", Self::Corridor)];

    /// A world, a start and a goal.
    pub fn generate(self, random: &mut Generator) -> (World, [Point; 2]) {
        loop {
            let mut ends = [point(random, 1.0, 2.0), point(random, SIDE - 2.0, SIDE - 1.0)];
            let mut shapes: Vec<_> =
                block(Point::splat(SIDE / 2.0), Point::splat(SIDE), 0.0).map(Shape::reversed).into();
            match self {
                Self::Scatter => shapes.extend(scatter(random, ends)),
                Self::Trap => shapes.extend(trap(random)),
                Self::Rooms => shapes.extend(rooms(random)),
                Self::Corridor => (shapes, ends) = corridor(random),
            }
            let world = World::new(shapes, true);
            // The other families leave a way by their construction.
            if self != Self::Scatter || Roadmap::new(&world, PASSABLE).joins(&world, ends) {
                return (world, ends);
            }
        }
    }
}

fn point(random: &mut Generator, low: f64, high: f64) -> Point {
    Point::new(random.random_range(low..high), random.random_range(low..high))
}

fn block(centre: Point, size: Point, angle: f64) -> [Shape; 4] {
    let turn = unit(angle);
    let corners =
        [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)].map(|at| centre + turn.rotate(size * Point::from(at)));
    std::array::from_fn(|side| Shape::edge(corners[side], corners[(side + 1) % 4]))
}

/// Twenty discs and boxes, which may overlap.
fn scatter(random: &mut Generator, ends: [Point; 2]) -> Vec<Shape> {
    let obstacles = std::iter::repeat_with(|| {
        let centre = point(random, 1.0, SIDE - 1.0);
        let (shapes, reach) = if random.random() {
            let radius = random.random_range(0.3..0.9);
            (vec![Shape::Disc { centre, radius }], radius)
        } else {
            let size = point(random, 0.5, 1.8);
            (block(centre, size, random.random_range(0.0..PI)).into(), size.length() / 2.0)
        };
        ends.iter().all(|end| end.distance(centre) > reach + 0.8).then_some(shapes)
    });
    obstacles.flatten().take(20).flatten().collect()
}

/// A U across the way, open towards the start.
fn trap(random: &mut Generator) -> Vec<Shape> {
    let (x, y) = (random.random_range(2.0..4.0) / 2.0, random.random_range(3.0..5.0) / 2.0);
    let (centre, turn) = (point(random, 6.5, 7.5), unit(FRAC_PI_4 + random.random_range(-0.3..0.3)));
    let half = [(x, y), (-x, y), (-x, y + WALL), (x + WALL, y + WALL)].map(Point::from);
    let corners = half.into_iter().chain(half.into_iter().rev().map(|corner| corner.with_y(-corner.y)));
    Shape::polygon(&corners.map(|corner| centre + turn.rotate(corner)).collect::<Vec<_>>()).collect()
}

/// Three rooms by three. Doors join them all, and a few more make loops.
fn rooms(random: &mut Generator) -> Vec<Shape> {
    let (room, mut shapes) = (SIDE / 3.0, Vec::new());
    // Each inner wall, as the rooms on its two sides. They are numbered row by row.
    let mut walls: Vec<(usize, usize)> = (0..6).flat_map(|at| [(at, at + 3), (at + at / 2, at + at / 2 + 1)]).collect();
    walls.shuffle(random);
    let mut joined: [usize; 9] = std::array::from_fn(|room| room);
    for (near, far) in walls {
        let (first, second) = (joined[near], joined[far]);
        joined = joined.map(|group| if group == second { first } else { group });
        let mut ends = vec![-WALL / 2.0, room + WALL / 2.0];
        if first != second || random.random_bool(0.4) {
            let width = random.random_range(1.0..1.5);
            let door = random.random_range(0.4..room - 0.4 - width);
            ends.splice(1..1, [door, door + width]);
        }
        let corner = room * Point::new((far % 3) as f64, (far / 3) as f64);
        let along = if far == near + 1 { Point::Y } else { Point::X };
        for wall in ends.chunks(2) {
            let size = along * (wall[1] - wall[0]) + (Point::ONE - along) * WALL;
            shapes.extend(block(corner + along * (wall[0] + wall[1]) / 2.0, size, 0.0));
        }
    }
    shapes
}

/// East, north, and east again.
fn corridor(random: &mut Generator) -> (Vec<Shape>, [Point; 2]) {
    let (half, x) = (random.random_range(1.2..2.0) / 2.0, random.random_range(5.0..9.0));
    let (low, high) = (random.random_range(1.5..2.5), random.random_range(11.5..12.5));
    let side =
        |half: f64| [(0.5, low - half), (x + half, low - half), (x + half, high - half), (SIDE - 0.5, high - half)];
    let corners: Vec<_> = side(half).into_iter().chain(side(-half).into_iter().rev()).map(Point::from).collect();
    (Shape::polygon(&corners).map(Shape::reversed).collect(), [Point::new(1.5, low), Point::new(SIDE - 1.5, high)])
}
