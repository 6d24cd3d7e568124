//! A differential-drive robot with a ring of range sensors.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use glam::DVec2 as Point;
use serde::{Deserialize, Serialize};

use crate::base::limits;

/// Where a robot is, in metres, and the way that it faces, in radians anticlockwise from the x axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Pose {
    pub x: f64,
    pub y: f64,
    pub heading: f64,
}

/// What a robot is to do for one period.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    /// Forwards, in m/s. It is never negative.
    pub speed: f64,
    /// Anticlockwise, in rad/s.
    pub turn_rate: f64,
}

/// A disc on two driven wheels, as a study's `[robot]` describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Robot {
    /// In metres.
    pub radius: f64,
    /// In m/s.
    pub max_speed: f64,
    /// In rad/s.
    pub max_turn_rate: f64,
    /// In m/s², for braking too.
    pub max_acceleration: f64,
    /// Seconds between readings.
    pub period: f64,
    /// The middle of each sensor's sector, in radians anticlockwise from straight ahead.
    pub bearings: Vec<f64>,
    /// The angle that each sector spans. A sensor reads the nearest distance in it, from the robot's rim.
    pub width: f64,
    /// The reading of a sensor that sees nothing, in metres.
    pub range: f64,
    /// The standard deviation of a reading, in metres.
    pub noise: f64,
}

impl Robot {
    /// The lowest and the highest value of its lengths, rates and period.
    pub(crate) const SIZES: (f64, f64) = (1e-4, 1e4);

    /// The names of its sensors' readings.
    pub(crate) fn range_names(&self) -> impl Iterator<Item = String> + use<> {
        (1..=self.bearings.len()).map(|sensor| format!("range_{sensor}"))
    }

    pub(crate) fn is_sound(&self) -> bool {
        let sizes = [self.radius, self.max_speed, self.max_turn_rate, self.max_acceleration, self.period, self.range];
        sizes.iter().all(|size| (Self::SIZES.0..=Self::SIZES.1).contains(size))
            && (0.0..=Self::SIZES.1).contains(&self.noise)
            && (0.0..=FRAC_PI_2).contains(&self.width)
            && (1..=limits::SENSORS).contains(&self.bearings.len())
            && self.bearings.iter().all(|bearing| bearing.abs() <= PI)
    }

    /// The first span of bearings in the front half that no sensor covers.
    pub(crate) fn blind_spot(&self) -> Option<(f64, f64)> {
        // Bearings typed to three decimals still count as touching.
        const ROUNDING: f64 = 2e-3;
        let mut bearings = self.bearings.clone();
        bearings.sort_by(f64::total_cmp);
        let mut covered = -FRAC_PI_2;
        for low in bearings.iter().map(|bearing| bearing - self.width / 2.0).chain([FRAC_PI_2]) {
            if low.min(FRAC_PI_2) > covered + ROUNDING {
                return Some((covered, low.min(FRAC_PI_2)));
            }
            covered = covered.max(low + self.width);
        }
        None
    }

    /// What the drive makes of a command, from the speed that it has.
    pub(crate) fn limited(&self, wanted: Motion, speed: f64) -> Motion {
        let change = self.max_acceleration * self.period;
        Motion {
            speed: wanted.speed.clamp(speed - change, speed + change).clamp(0.0, self.max_speed),
            turn_rate: wanted.turn_rate.clamp(-self.max_turn_rate, self.max_turn_rate),
        }
    }
}

impl Pose {
    pub(crate) fn position(&self) -> Point {
        Point::new(self.x, self.y)
    }

    pub(crate) fn facing(&self) -> Point {
        unit(self.heading)
    }
}

/// The unit vector at an angle. The platform's own sine would differ between machines.
pub fn unit(angle: f64) -> Point {
    let (sine, cosine) = libm::sincos(angle);
    Point::new(cosine, sine)
}

pub fn angle(vector: Point) -> f64 {
    libm::atan2(vector.y, vector.x)
}

/// A vector as seen by one who is `facing` along a unit vector: ahead, and to the left.
#[inline]
pub fn relative(vector: Point, facing: Point) -> Point {
    Point::new(facing.dot(vector), facing.perp_dot(vector))
}

/// The same angle within ±π.
#[inline]
pub fn wrap(angle: f64) -> f64 {
    if angle.abs() <= PI { angle } else { angle - TAU * (angle / TAU).round() }
}
