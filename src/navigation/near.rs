//! The shapes round a robot. The list is made only now and then, so a step costs the same in a world of any size.

use glam::{DVec2 as Point, Vec2};

use super::world::{Shape, World};

/// Numbers that are worked on together, in single precision.
pub const GROUP: usize = 8;
pub type Each = [f32; GROUP];

/// Several edges, each as the x and the y of its start and of its direction.
pub struct Edges {
    pub from: [Each; 2],
    pub along: [Each; 2],
    pub length: Each,
}

#[derive(Default)]
pub struct Near {
    /// Where the list was made. Single precision is measured from here.
    pub origin: Point,
    /// Each with its distance from the origin.
    pub shapes: Vec<(f64, Shape)>,
    /// What could be seen of them: centres and radii, and edges.
    pub discs: Vec<(Vec2, f32)>,
    pub edges: Vec<Edges>,
}

impl Near {
    /// Lists what lies within `reach` of any place that is within `slack` of `origin`.
    pub fn list(&mut self, world: &World, origin: Point, reach: f64, slack: f64) {
        let (reach, mut count) = (reach + slack, 0);
        self.origin = origin;
        self.shapes.clear();
        self.discs.clear();
        self.edges.clear();
        for &shape in world.near(origin, origin, reach) {
            let distance = shape.distance(origin);
            if distance >= reach {
                continue;
            }
            self.shapes.push((distance, shape));
            match shape {
                Shape::Disc { centre, radius } => self.discs.push(((centre - origin).as_vec2(), radius as f32)),
                Shape::Edge { from, along, length } if along.perp_dot(from - origin) > -slack => {
                    if count % GROUP == 0 {
                        // Unused places hold an edge that is out of sight.
                        self.edges.push(Edges {
                            from: [[1e9; GROUP]; 2],
                            along: [[1.0; GROUP]; 2],
                            length: [0.0; GROUP],
                        });
                    }
                    // A long edge is cut to its near part, which single precision can place.
                    let skipped = ((origin - from).dot(along) - reach).max(0.0);
                    let (from, edges, at) =
                        (from + along * skipped - origin, &mut self.edges[count / GROUP], count % GROUP);
                    (edges.from[0][at], edges.from[1][at]) = (from.x as f32, from.y as f32);
                    (edges.along[0][at], edges.along[1][at]) = (along.x as f32, along.y as f32);
                    edges.length[at] = (length - skipped).min(2.0 * reach) as f32;
                    count += 1;
                }
                Shape::Edge { .. } => {}
            }
        }
    }
}
