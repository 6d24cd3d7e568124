//! From ranges to a cognitive state: equations 9 to 11 and 21.

use std::f64::consts::FRAC_PI_8;

use glam::DVec4;
use serde::{Deserialize, Serialize};

use super::art2::Art2;
use crate::navigation::robot::{Robot, unit};

/// m₀, in metres.
const OFFSET: f64 = 0.3;
/// ART2 sees only direction, so a constant input lets it tell near from far.
const BIAS: f64 = 0.3;
/// Metres at which the fixed partition cuts each group's distance.
const CUTS: [f64; 2] = [0.5, 1.2];

/// The sensors in their right, front and left groups.
#[derive(Clone, Debug)]
pub struct Groups {
    /// Each sensor's group, and the cosine of its bearing. One that looks back counts for nothing.
    members: Vec<(usize, f64)>,
    /// Each group's sum of cosines.
    weights: [f64; 3],
    range: f64,
}

/// M_R, M_F and M_L: how crowded the right, the front and the left are.
#[derive(Clone, Copy, Debug)]
pub struct Crowding(pub [f64; 3]);

impl Groups {
    pub fn new(robot: &Robot) -> Self {
        let group = |bearing: f64| usize::from(bearing >= -FRAC_PI_8) + usize::from(bearing > FRAC_PI_8);
        let members: Vec<_> =
            robot.bearings.iter().map(|&bearing| (group(bearing), unit(bearing).x.max(0.0))).collect();
        let mut weights = [f64::MIN_POSITIVE; 3];
        members.iter().for_each(|&(group, cosine)| weights[group] += cosine);
        Self { members, weights, range: robot.range }
    }

    /// Equations 9 to 11: M = Σ cos αᵢ / (dsᵢ + m₀).
    pub fn crowding(&self, ranges: &[f64]) -> Crowding {
        let mut sums = [0.0; 3];
        self.members.iter().zip(ranges).for_each(|(&(group, cosine), range)| sums[group] += cosine / (range + OFFSET));
        Crowding(sums)
    }

    /// Equation 21: M_c, over all sensors. Other layouts are scaled to the weight of the paper's eight.
    pub fn total(&self, crowding: Crowding) -> f64 {
        const PAPER_WEIGHT: f64 = 5.125830895483013;
        crowding.0.iter().sum::<f64>() * PAPER_WEIGHT / self.weights.iter().sum::<f64>()
    }
}

/// How surroundings are sorted into cognitive states.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Perception {
    Art2(Art2),
    /// 27 fixed cells: the paper's fourth case.
    Partition,
}

impl Perception {
    /// ART2 is shown each group's crowding, from 0 for nothing seen to 1 for contact, through this `scale`.
    pub fn category(&mut self, groups: &Groups, crowding: Crowding, scale: fn(f64) -> f64) -> usize {
        // 1 / (ds + m₀) for a group whose sensors all read the same.
        let nearness: [f64; 3] = std::array::from_fn(|group| crowding.0[group] / groups.weights[group]);
        match self {
            Self::Art2(network) => {
                let (nothing, contact) = ((groups.range + OFFSET).recip(), OFFSET.recip());
                let [right, front, left] =
                    nearness.map(|nearness| scale(((nearness - nothing) / (contact - nothing)).max(0.0)));
                network.classify(DVec4::new(right, front, left, BIAS))
            }
            Self::Partition => {
                let band = |nearness: f64| CUTS.iter().filter(|&&cut| nearness.recip() - OFFSET > cut).count();
                nearness.into_iter().fold(0, |cell, nearness| 3 * cell + band(nearness))
            }
        }
    }

    /// How many categories there are so far.
    pub fn len(&self) -> usize {
        if let Self::Art2(network) = self { network.len() } else { 27 }
    }
}
