//! What the range sensors see: the nearest point of any shape inside each sector.
//!
//! That point is the shape's own nearest if the sector holds it, and else lies on one of the sector's two sides.
//! Everything here must inline into the function that `dispatch!` compiles for each CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, mask32x8};
use glam::{DVec2 as Point, Vec2};

use super::near::{Each, GROUP, Near};
use super::robot::{Robot, unit};

/// Metres by which edges are lengthened, so that no ray slips between two that meet.
const OVERLAP: f32 = 2e-6;

/// The x and the y of eight sectors' right sides, and then of their left sides.
type Sides<T> = [[T; 2]; 2];

pub struct Sensors {
    level: Level,
    groups: Vec<Sides<Each>>,
    radius: f64,
    range: f64,
    /// Nothing further back than this can be seen.
    rear: f32,
}

impl Sensors {
    pub fn new(robot: &Robot) -> Self {
        let group = |bearings: &[f64]| {
            [-robot.width / 2.0, robot.width / 2.0].map(|turn| {
                let rays: [Vec2; GROUP] =
                    std::array::from_fn(|at| unit(bearings[at % bearings.len()] + turn).as_vec2());
                [rays.map(|ray| ray.x), rays.map(|ray| ray.y)]
            })
        };
        let widest = robot.bearings.iter().map(|bearing| bearing.abs() + robot.width / 2.0).fold(0.0, f64::max);
        Self {
            level: Level::new(),
            groups: robot.bearings.chunks(GROUP).map(group).collect(),
            radius: robot.radius,
            range: robot.range,
            rear: (unit(widest.min(std::f64::consts::PI)).x.min(0.0) * (robot.radius + robot.range)) as f32,
        }
    }

    /// Fills in the true `ranges` of a robot at `centre`. Returns the distance from its rim to the nearest shape in any
    /// direction, up to the sensors' range.
    pub fn read(&self, near: &Near, centre: Point, facing: Point, ranges: &mut [f64]) -> f64 {
        let (centre, facing, mut least) = ((centre - near.origin).as_vec2(), facing.as_vec2(), 0.0);
        for (sides, ranges) in self.groups.iter().zip(ranges.chunks_mut(GROUP)) {
            let nearest;
            (nearest, least) = dispatch!(self.level, simd => self.look(simd, sides, near, centre, facing));
            for (range, nearest) in ranges.iter_mut().zip(nearest) {
                *range = (f64::from(nearest) - self.radius).clamp(0.0, self.range);
            }
        }
        f64::from(least) - self.radius
    }

    /// From the robot's centre: the nearest point in each of eight sectors, and in any direction.
    #[inline(always)]
    fn look<S: Simd>(&self, simd: S, sides: &Sides<Each>, near: &Near, centre: Vec2, facing: Vec2) -> (Each, f32) {
        let sides = [load(simd, &sides[0]), load(simd, &sides[1])];
        let mut sectors = Sectors { sides, nearest: f32x8::splat(simd, f32::INFINITY) };
        let reach = (self.radius + self.range) as f32;
        let mut least = f32x8::splat(simd, reach);
        for &(disc, radius) in &near.discs {
            let disc = disc - centre;
            let (disc, distance) = (Vec2::new(facing.dot(disc), facing.perp_dot(disc)), disc.length() - radius);
            least = least.min(distance);
            if (distance < reach) & (disc.x + radius >= self.rear) {
                sectors.see_disc(disc, radius, distance);
            }
        }
        for edges in &near.edges {
            // Each edge runs from `first` to `last` along itself, with the robot's centre `height` to its right.
            let ([x, y], [east, north]) = (load(simd, &edges.from), load(simd, &edges.along));
            let (x, y) = (x - centre.x, y - centre.y);
            let (first, height) = (east * x + north * y, east * y - north * x);
            let last = first + f32x8::from_slice(simd, &edges.length);
            let foot = first.max(last.min(0.0));
            let distance = (foot * foot + height * height).sqrt();
            least = least.min(distance);

            let (ahead, left) = (east * facing.x + north * facing.y, north * facing.x - east * facing.y);
            let front = (first * ahead).max(last * ahead) - height * left;
            // An edge that faces away is hidden by its own solid.
            let mut visible = (height.simd_ge(0.0) & distance.simd_lt(reach) & front.simd_ge(self.rear)).to_bitmask();
            let (ends, nearest) =
                ([first - OVERLAP, last + OVERLAP], [ahead * foot - left * height, left * foot + ahead * height]);
            while visible != 0 {
                let at = visible.trailing_zeros() as usize % GROUP;
                sectors.see_edge(Vec2::new(ahead[at], left[at]), height[at], [ends[0][at], ends[1][at]]);
                sectors.see_point(Vec2::new(nearest[0][at], nearest[1][at]), distance[at]);
                visible &= visible - 1;
            }
        }
        (sectors.nearest.into(), least.reduce_min())
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, [xs, ys]: &[Each; 2]) -> [f32x8<S>; 2] {
    [f32x8::from_slice(simd, xs), f32x8::from_slice(simd, ys)]
}

struct Sectors<S: Simd> {
    sides: Sides<f32x8<S>>,
    nearest: f32x8<S>,
}

impl<S: Simd> Sectors<S> {
    #[inline(always)]
    fn see_edge(&mut self, along: Vec2, height: f32, ends: [f32; 2]) {
        for [xs, ys] in self.sides {
            let (sideways, towards) = (xs * along.x + ys * along.y, ys * along.x - xs * along.y);
            let distance = self.all(height) / towards;
            let met = distance * sideways;
            self.keep(distance, towards.simd_gt(0.0) & met.simd_ge(ends[0]) & met.simd_le(ends[1]));
        }
    }

    #[inline(always)]
    fn see_disc(&mut self, centre: Vec2, radius: f32, distance: f32) {
        let tangent_squared = distance * (distance + 2.0 * radius);
        for [xs, ys] in self.sides {
            let middle = xs * centre.x + ys * centre.y;
            let half_chord_squared = middle * middle - tangent_squared;
            let hits = middle.simd_gt(0.0) & half_chord_squared.simd_ge(0.0);
            self.keep(self.all(tangent_squared) / (middle + half_chord_squared.sqrt()), hits);
        }
        self.see_point(centre, distance);
    }

    #[inline(always)]
    fn see_point(&mut self, towards: Vec2, distance: f32) {
        let [[right_x, right_y], [left_x, left_y]] = self.sides;
        let inside = (right_x * towards.y).simd_ge(right_y * towards.x)
            & (left_x * towards.y).simd_le(left_y * towards.x)
            & (left_x * towards.x + left_y * towards.y).simd_ge(-1e-6);
        self.keep(self.all(distance), inside);
    }

    #[inline(always)]
    fn all(&self, value: f32) -> f32x8<S> {
        f32x8::splat(self.nearest.token(), value)
    }

    #[inline(always)]
    fn keep(&mut self, distance: f32x8<S>, seen: mask32x8<S>) {
        self.nearest = self.nearest.min(seen.select(distance, self.all(f32::INFINITY)));
    }
}
