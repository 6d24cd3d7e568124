//! Following a wall, once the way to the goal is blocked.

use std::f64::consts::{FRAC_PI_4, PI, TAU};

use glam::DVec2 as Point;

use super::View;
use super::guard::Guard;
use crate::navigation::robot::{angle, relative, unit, wrap};

/// A wall that the robot has latched on to.
#[derive(Clone, Debug)]
pub struct Wall {
    /// 1 with the wall on the left, and −1 with it on the right.
    pub side: f64,
    /// The last point of it that was in the way. Corners vanish behind the sensors, so it is remembered in the world.
    point: Point,
    /// Metres along it.
    pub driven: f64,
    lap: Lap,
    /// Radians turned since the robot was at `spot`, which it has not yet left.
    spun: f64,
    spot: Point,
}

/// Brent's way of finding a cycle: a mark that is moved up ever more rarely.
#[derive(Clone, Debug)]
struct Lap {
    mark: Point,
    /// Radians and metres since the mark, and the metres after which it is moved.
    turned: f64,
    driven: f64,
    patience: f64,
}

impl Lap {
    fn from(mark: Point, patience: f64) -> Self {
        Self { mark, turned: 0.0, driven: 0.0, patience }
    }
}

impl Wall {
    /// Latches on to the nearest obstacle.
    pub fn new(view: &View, side: f64) -> Self {
        Self {
            side,
            point: view.obstacle(view.nearest().0),
            driven: 0.0,
            lap: Lap::from(view.position, view.robot.radius),
            spun: 0.0,
            spot: view.position,
        }
    }

    pub fn turn_back(&mut self, view: &View) {
        (self.side, self.lap) = (-self.side, Lap::from(view.position, view.robot.radius));
    }

    /// Whether the robot has come right round to where it was before, so that this wall leads nowhere.
    pub fn has_lapped(&mut self, view: &View) -> bool {
        let (lap, driven) = (&mut self.lap, view.speed * view.robot.period);
        (lap.turned, lap.driven, self.driven) = (lap.turned + view.turned, lap.driven + driven, self.driven + driven);
        let is_back = view.position.distance(lap.mark) < 2.0 * view.robot.radius && lap.turned.abs() > TAU - 0.5;
        if lap.driven > lap.patience {
            *lap = Lap::from(view.position, 4.0 * lap.patience);
        }
        is_back && self.lap.driven > PI * view.robot.radius
    }

    /// ψ_wall − φ: the direction nearest to the wall in which the guard sees `look` metres of room.
    pub fn direction(&mut self, view: &View, guard: &Guard, look: f64) -> f64 {
        self.spun += view.turned.abs();
        if view.position.distance(self.spot) > 0.5 * guard.radius {
            (self.spot, self.spun) = (view.position, 0.0);
        }
        // A robot that has spun in a pocket settles for less room.
        let look = look / (1.0 + 2.0 * (self.spun / TAU - 0.6).max(0.0)).min(20.0);
        // The half angle of the directions that an obstacle at this distance shuts.
        let shadow = |distance: f64| {
            let cosine = match distance * distance - guard.radius.powi(2) {
                tangent if tangent > 0.0 && tangent < look * look => tangent.sqrt() / distance,
                tangent => (tangent + look * look) / (2.0 * distance * look),
            };
            (cosine < 1.0).then(|| libm::acos(cosine.max(-0.7)) + view.robot.width / 2.0)
        };

        // Angles are mirrored so that the wall is on the left. From it, sweep to the right past every shadow.
        let remembered = relative(self.point - view.position, view.facing);
        let mut direction = wrap(self.side * angle(remembered) - FRAC_PI_4) + FRAC_PI_4;
        direction -= shadow(remembered.length()).unwrap_or(0.0);
        let (mut last, count) = (None, view.ranges.len());
        for sensor in (0..count).map(|place| guard.by_bearing[if self.side > 0.0 { count - 1 - place } else { place }])
        {
            let (bearing, range) = (self.side * view.robot.bearings[sensor], view.ranges[sensor]);
            if range < view.robot.range
                && let Some(shadow) = shadow(range + view.robot.radius)
                && (direction - bearing).abs() < shadow
            {
                (direction, last) = (bearing - shadow, Some(sensor));
            }
        }
        self.point = last.map_or(self.point, |sensor| view.obstacle(sensor));
        self.side * direction
    }
}

impl View<'_> {
    /// Where a sensor's reading lies in the world.
    fn obstacle(&self, sensor: usize) -> Point {
        self.position
            + self.facing.rotate(unit(self.robot.bearings[sensor])) * (self.ranges[sensor] + self.robot.radius)
    }
}
