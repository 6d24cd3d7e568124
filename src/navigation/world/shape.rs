//! The two shapes that every world is made of, and distances to them.

use glam::DVec2 as Point;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Disc {
        centre: Point,
        radius: f64,
    },
    /// A stretch of an outline. Looking `along` it, the solid is on the left.
    Edge {
        from: Point,
        along: Point,
        length: f64,
    },
}

impl Shape {
    pub fn edge(from: Point, to: Point) -> Self {
        let length = from.distance(to);
        Self::Edge { from, along: (to - from) / length, length }
    }

    /// The edges round a solid polygon, whichever way its corners run. Two corners make a thin wall.
    pub fn polygon(corners: &[Point]) -> impl Iterator<Item = Self> + use<'_> {
        let area: f64 = sides(corners).map(|(a, b)| (a - corners[0]).perp_dot(b - corners[0])).sum();
        sides(corners).map(move |(a, b)| if area < 0.0 { Self::edge(b, a) } else { Self::edge(a, b) })
    }

    /// The same for the ends of edges that meet, though they may differ in their last bits.
    pub fn corner_key(corner: Point) -> [i64; 2] {
        corner.to_array().map(|metres| (metres * 1e6 + 0.3).floor() as i64)
    }

    /// The same edge, with the solid on its other side.
    pub fn reversed(self) -> Self {
        let (from, to, _) = self.capsule();
        Self::edge(to, from)
    }

    /// The shape as all points within a radius of a segment.
    #[inline]
    pub fn capsule(&self) -> (Point, Point, f64) {
        match *self {
            Self::Disc { centre, radius } => (centre, centre, radius),
            Self::Edge { from, along, length } => (from, from + along * length, 0.0),
        }
    }

    /// Negative inside a disc.
    #[inline]
    pub fn distance(&self, point: Point) -> f64 {
        match *self {
            Self::Disc { centre, radius } => point.distance(centre) - radius,
            Self::Edge { from, along, length } => {
                point.distance(from + along * (point - from).dot(along).max(0.0).min(length))
            }
        }
    }

    /// The least distance to any point on the way from `a` to `b`.
    #[inline]
    pub fn distance_to_way(&self, a: Point, b: Point) -> f64 {
        let (from, to, radius) = self.capsule();
        if radius > 0.0 {
            return squared_distance(from, a, b).sqrt() - radius;
        }
        if cross((a, b), (from, to)) {
            return 0.0;
        }
        let ends = [(a, from, to), (b, from, to), (from, a, b), (to, a, b)];
        ends.into_iter().map(|(point, a, b)| squared_distance(point, a, b)).fold(f64::INFINITY, f64::min).sqrt()
    }

    /// Whether the way from `a` to `b` comes nearer than `clearance`.
    #[inline]
    pub fn blocks(&self, a: Point, b: Point, clearance: f64) -> bool {
        // Most shapes lie outside the way's box, or well to one side of its line.
        let ((from, to, radius), way) = (self.capsule(), b - a);
        if (from.min(to) - a.max(b)).max(a.min(b) - from.max(to)).max_element() > clearance + radius {
            return false;
        }
        let (first, second) = (way.perp_dot(from - a), way.perp_dot(to - a));
        let beside = first * second > 0.0
            && (first * first).min(second * second) > (clearance + radius).powi(2) * way.length_squared();
        !beside && self.distance_to_way(a, b) < clearance
    }
}

/// Whether any two sides of a polygon cross, so that it has no clear inside.
pub fn crosses_itself(corners: &[Point]) -> bool {
    sides(corners).enumerate().any(|(index, side)| sides(corners).take(index).any(|other| cross(side, other)))
}

fn sides(corners: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    corners.iter().copied().zip(corners.iter().copied().cycle().skip(1)).filter(|(a, b)| a.distance(*b) > 1e-9)
}

#[inline]
fn cross((a, b): (Point, Point), (c, d): (Point, Point)) -> bool {
    let splits = |a: Point, b: Point, c: Point, d: Point| (b - a).perp_dot(c - a) * (b - a).perp_dot(d - a) < 0.0;
    splits(a, b, c, d) && splits(c, d, a, b)
}

#[inline]
fn squared_distance(point: Point, a: Point, b: Point) -> f64 {
    let share = (point - a).dot(b - a) / (b - a).length_squared().max(f64::MIN_POSITIVE);
    point.distance_squared(a + (b - a) * share.clamp(0.0, 1.0))
}
