//! Where a robot drives. Maps, discs, polygons and generated worlds all become one indexed list of shapes.

mod buckets;
mod generate;
mod occupancy;
mod roadmap;
mod shape;

use buckets::Buckets;
pub use generate::Family;
use glam::DVec2 as Point;
pub use occupancy::{Cell, Occupancy};
pub use roadmap::Roadmap;
pub use shape::{Shape, crosses_itself};

#[derive(Debug)]
pub struct World {
    shapes: Vec<Shape>,
    /// Whether everything outside its outlines is solid.
    pub enclosed: bool,
    /// The lowest and the highest corner of a box round its shapes.
    bounds: [Point; 2],
    buckets: Buckets,
}

impl World {
    pub fn new(shapes: Vec<Shape>, enclosed: bool) -> Self {
        let boxes = shapes.iter().map(Shape::capsule).map(|(a, b, radius)| [a.min(b) - radius, a.max(b) + radius]);
        let bounds = boxes.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default();
        Self { buckets: Buckets::new(&shapes, bounds), shapes, enclosed, bounds }
    }

    /// A box round its free space, or for a world without walls round its shapes with this `margin`.
    pub fn extent(&self, margin: f64) -> [Point; 2] {
        let margin = if self.enclosed { 0.0 } else { margin };
        [self.bounds[0] - margin, self.bounds[1] + margin]
    }

    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// Each shape, once, that may come within `reach` of the way from `a` to `b`.
    pub fn near(&self, a: Point, b: Point, reach: f64) -> impl Iterator<Item = &Shape> {
        let mut found = Vec::with_capacity(64);
        self.buckets.near(a, b, reach).for_each(|run| found.extend_from_slice(run));
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|index: u32| &self.shapes[index as usize])
    }

    /// A shape that comes nearer than `clearance` to the way from `a` to `b`.
    pub fn blocker(&self, a: Point, b: Point, clearance: f64) -> Option<&Shape> {
        self.buckets.near(a, b, clearance).find_map(|run| {
            run.iter().map(|&index| &self.shapes[index as usize]).find(|shape| shape.blocks(a, b, clearance))
        })
    }

    /// Whether a disc here touches no obstacle and lies inside none.
    pub fn has_room(&self, centre: Point, radius: f64) -> bool {
        // A ray to the east leaves a solid at each edge that rises past it, and enters one at each that falls.
        let crossing = |shape: &Shape| {
            let (from, to, _) = shape.capsule();
            let rises = i32::from(to.y > centre.y + NUDGE) - i32::from(from.y > centre.y + NUDGE);
            if f64::from(rises) * (to - from).perp_dot(centre - from) > 0.0 { rises } else { 0 }
        };
        // Keeps the ray off corners with round coordinates, whose two edges may disagree in the last bit.
        const NUDGE: f64 = 1.234567e-7;
        let east = centre.with_x(self.bounds[1].x.max(centre.x));
        self.blocker(centre, centre, radius).is_none()
            && self.near(centre, east, 2.0 * NUDGE).map(crossing).sum::<i32>() + i32::from(self.enclosed) == 0
    }
}
