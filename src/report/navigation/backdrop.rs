//! A world's obstacles as one path, whose size does not grow with the world's.

use std::collections::HashMap;
use std::fmt::Write;

use crate::navigation::{Point, Shape, World};
use crate::report::animation::Backdrop;

/// Pixels along the longer side, unless that takes too many bytes.
const PIXELS: f64 = 1_200.0;

impl Backdrop {
    /// The part of the world between two corners, in about so many `bytes` at most.
    pub fn new(world: &World, [low, high]: [Point; 2], bytes: usize) -> Self {
        let outlines = outlines(world.shapes());
        let mut pixel = (high - low).max_element() / PIXELS;
        loop {
            let size = ((high - low) / pixel).ceil().to_array().map(|side| side as i32);
            let mut backdrop = Self { corner: low.into(), pixel, size, path: String::new() };
            backdrop.trace(world, &outlines);
            if backdrop.path.len() <= bytes || size[0].max(size[1]) < 20 {
                return backdrop;
            }
            pixel *= 1.5;
        }
    }

    /// In pixels.
    pub fn place(&self, point: Point) -> Point {
        (point - Point::from(self.corner)) / self.pixel
    }

    /// Solids run anticlockwise, and an enclosed world is one large solid with its free space cut out.
    fn trace(&mut self, world: &World, outlines: &[Vec<Point>]) {
        let ([width, height], mut path) = (self.size, String::new());
        let far = Point::new(width.into(), height.into());
        let in_view = |low: Point, high: Point| high.min_element() >= 0.0 && low.cmple(far).all();
        if world.enclosed {
            let _ = write!(path, "M-9 -9H{}V{}H-9Z", width + 9, height + 9);
        }
        for outline in outlines {
            let mut corners: Vec<_> = outline.iter().map(|&corner| self.place(corner).round()).collect();
            let (low, high) =
                corners.iter().fold((Point::MAX, Point::MIN), |(low, high), &at| (low.min(at), high.max(at)));
            corners.dedup();
            if corners.len() > 1 && in_view(low, high) {
                let _ = write!(path, "M{} {}l", corners[0].x, corners[0].y);
                for step in corners.windows(2).map(|pair| pair[1] - pair[0]) {
                    let _ = write!(path, "{} {} ", step.x, step.y);
                }
                path.push('Z');
            }
        }
        for shape in world.shapes() {
            let &Shape::Disc { centre, radius } = shape else { continue };
            let (centre, radius) = (self.place(centre).round(), (radius / self.pixel).round());
            if radius > 0.0 && in_view(centre - radius, centre + radius) {
                let half = |across: f64| format!("a{radius} {radius} 0 0 1 {across} 0");
                let _ =
                    write!(path, "M{} {}{}{}", centre.x - radius, centre.y, half(2.0 * radius), half(-2.0 * radius));
            }
        }
        self.path = path;
    }
}

/// The edges, joined end to start into closed outlines.
fn outlines(shapes: &[Shape]) -> Vec<Vec<Point>> {
    let edges = shapes.iter().filter(|shape| matches!(shape, Shape::Edge { .. })).map(Shape::capsule);
    let mut leaving = HashMap::<_, Vec<Point>>::new();
    edges.clone().for_each(|(from, to, _)| leaving.entry(Shape::corner_key(from)).or_default().push(to));
    let follow = |(from, ..): (Point, _, _)| {
        std::iter::successors(Some(from), |&at| leaving.get_mut(&Shape::corner_key(at))?.pop()).collect()
    };
    edges.map(follow).filter(|outline: &Vec<_>| outline.len() > 1).collect()
}
