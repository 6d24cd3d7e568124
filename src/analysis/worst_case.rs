//! Searches a scenario's ranges of parameters and delays for the point at which a loop is nearest to instability.
//!
//! A point has a coordinate from −1 to 1 for each range. The search tries corners and inner points, and then descends
//! along the coordinates from the worst of them, so its cost does not grow with the number of corners.

use std::collections::HashMap;

use indexmap::IndexMap;
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sensitivity::Sensitivity;
use super::{LinearLoop, Margins, Stability};
use crate::base::random::Stream;
use crate::controller::Controller;
use crate::simulate::{CaseEquilibrium, Draw, Instant, Scenario};

/// The deviations to either side of its mean that a normal draw is searched over.
const NORMAL_DEVIATIONS: f64 = 3.0;
/// A coordinate is a multiple of one over this, so that points can be compared exactly.
const RESOLUTION: i8 = 16;
const CORNER_STARTS: usize = 16;
const INNER_STARTS: usize = 8;
const DESCENTS: usize = 2;
const DESCENT_ROUNDS: usize = 8;

/// A loop at the worst point found in the declared ranges of parameters and delays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorstCase {
    /// The scenario that has those ranges.
    pub scenario: String,
    /// The value of each parameter and delay that has a range.
    pub parameters: IndexMap<String, f64>,
    /// The value of each tracked output, if the worst point is at a set point other than the operating point.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub set_point: IndexMap<String, f64>,
    /// Whether the loop is stable there.
    pub stable: bool,
    /// `None` unless it is stable.
    #[serde(flatten)]
    pub margins: Option<Margins>,
}

impl WorstCase {
    /// Infinite for a loop that is not stable.
    pub(crate) fn peak_sensitivity(&self) -> f64 {
        if self.stable { self.margins.as_ref().map_or(0.0, |margins| margins.peak_sensitivity) } else { f64::INFINITY }
    }
}

/// What a search found.
pub struct WorstPoint {
    /// A value for each column of a case.
    pub values: Vec<f64>,
    pub instant: Instant,
    pub equilibrium: CaseEquilibrium,
    /// The inverse of the peak sensitivity, negated for a loop that is not stable.
    pub distance: f64,
}

/// The ranges that change a scenario's linearised loop.
pub struct Ranges<'a> {
    scenario: &'a Scenario,
    /// Each one's column of a case, and its ends.
    columns: Vec<(usize, f64, f64)>,
    /// The operating point, and the set points at which a nonlinear plant differs from it.
    instants: Vec<Instant>,
}

type Point = Vec<i8>;

impl<'a> Ranges<'a> {
    /// `None` if the scenario has no such range or set point.
    pub fn new(scenario: &'a Scenario) -> Option<Self> {
        let ranges =
            scenario.draws().enumerate().filter(|(column, (_, draw))| draw.varies() && scenario.changes_loop(*column));
        let delay_start = scenario.draws().count() - 2;
        let with_ends = ranges.map(|(column, (_, draw))| {
            let (low, high) = match draw {
                Draw::Normal { mean, deviation } => {
                    (mean - NORMAL_DEVIATIONS * deviation, mean + NORMAL_DEVIATIONS * deviation)
                }
                _ => draw.bounds(),
            };
            (column, if column >= delay_start { low.max(0.0) } else { low }, high)
        });
        let instants = [vec![Instant::Start], scenario.find_set_point_instants()].concat();
        Some(Self { scenario, columns: with_ends.collect(), instants })
            .filter(|ranges| !ranges.columns.is_empty() || ranges.instants.len() > 1)
    }

    /// The worst point for a finished `controller`, unless its loop has no linearisation.
    pub fn find_worst_point(&self, controller: &Controller) -> Option<WorstPoint> {
        let nominal = LinearLoop::new(self.scenario, controller).ok()?;
        let (order, count) = (nominal.plant.a.nrows() + nominal.order, self.columns.len());
        // Large loops get fewer evaluations. This estimates the nanoseconds of one.
        let cost = order * (30 * order * order + 1_000 * order + 300 * self.scenario.model.dynamics.size());
        let budget = (2_000_000_000 / cost / self.instants.len()).clamp(16, 1_000);
        let mut search = Search { ranges: self, controller, budget, distances: HashMap::new() };

        let mut generator = Stream::new(0).named("worst case").generator();
        let corner_count = (budget / 4).min(CORNER_STARTS).min(1 << count.min(16));
        let mut starts = vec![vec![0; count]];
        for corner in 0..corner_count {
            // The first four coordinates meet in every combination.
            let is_high = |index: usize| if index < 4 { corner >> index & 1 == 1 } else { generator.random() };
            starts
                .push((0..count).map(is_high).map(|is_high| if is_high { RESOLUTION } else { -RESOLUTION }).collect());
        }
        for _ in 0..(budget / 8).min(INNER_STARTS) {
            starts.push((0..count).map(|_| generator.random_range(-RESOLUTION..=RESOLUTION)).collect());
        }
        let mut ranked: Vec<_> = search.evaluate(&starts).into_iter().zip(starts).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let descended: Vec<_> = ranked.into_iter().take(DESCENTS).map(|start| search.descend(start)).collect();
        self.evaluate_point(controller, &descended.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?.1)
    }

    /// The loop of a finished `controller` at `point`, with its margins.
    pub fn describe(&self, controller: &Controller, point: &WorstPoint) -> WorstCase {
        let stable = point.distance > 0.0;
        let linear = stable.then(|| LinearLoop::at(self.scenario, controller, &point.equilibrium).ok()).flatten();
        let (outputs, equilibrium) = (&self.scenario.model.outputs, &point.equilibrium);
        let moved = self.scenario.tracked().into_iter().filter(|_| equilibrium.has_new_set_point);
        WorstCase {
            set_point: moved.map(|output| (outputs[output].clone(), equilibrium.operating.output[output])).collect(),
            scenario: self.scenario.name.clone(),
            parameters: self.name_values(&point.values),
            stable,
            margins: linear.and_then(|linear| linear.compute_margins()),
        }
    }

    /// The entries of a case's `values` that have ranges, by name.
    fn name_values(&self, values: &[f64]) -> IndexMap<String, f64> {
        let names: Vec<&str> = self.scenario.draws().map(|(name, _)| name).collect();
        self.columns.iter().map(|&(column, ..)| (names[column].into(), values[column])).collect()
    }

    fn to_case(&self, point: &[i8]) -> Vec<f64> {
        let mut values = self.scenario.middle_case();
        for (&(column, low, high), &coordinate) in self.columns.iter().zip(point) {
            let fraction = f64::from(coordinate + RESOLUTION) / f64::from(2 * RESOLUTION);
            values[column] = low * (1.0 - fraction) + high * fraction;
        }
        values
    }

    /// The worst of the instants at `point`, unless the plant has no equilibrium there.
    fn evaluate_point(&self, controller: &Controller, point: &[i8]) -> Option<WorstPoint> {
        let evaluate = |&instant: &Instant| {
            let values = self.to_case(point);
            let equilibrium = self.scenario.find_equilibrium(&values, instant).ok()?;
            let (stability, peak) =
                Sensitivity::new(&LinearLoop::at(self.scenario, controller, &equilibrium).ok()?).scan();
            let size = if peak > 0.0 { peak.recip() } else { 0.0 };
            let distance = if stability == Stability::Stable { size.max(f64::MIN_POSITIVE) } else { -size };
            Some(WorstPoint { values, instant, equilibrium, distance })
        };
        self.instants.iter().filter_map(evaluate).min_by(|a, b| a.distance.total_cmp(&b.distance))
    }
}

struct Search<'a> {
    ranges: &'a Ranges<'a>,
    controller: &'a Controller,
    /// The evaluations after which no further round starts.
    budget: usize,
    distances: HashMap<Point, f64>,
}

impl Search<'_> {
    fn evaluate(&mut self, points: &[Point]) -> Vec<f64> {
        let new = points.par_iter().filter(|point| !self.distances.contains_key(*point));
        let compute = |point: &Point| {
            (
                point.clone(),
                self.ranges.evaluate_point(self.controller, point).map_or(f64::INFINITY, |worst| worst.distance),
            )
        };
        let found: Vec<_> = new.map(compute).collect();
        self.distances.extend(found);
        points.iter().map(|point| self.distances[point]).collect()
    }

    /// Each round moves each group of coordinates alone, and then all groups whose move helped together.
    fn descend(&mut self, (mut distance, mut point): (f64, Point)) -> (f64, Point) {
        let count = point.len();
        let group_size = count.div_ceil(self.budget / 8).max(1);
        for _ in 0..DESCENT_ROUNDS {
            if self.distances.len() >= self.budget {
                break;
            }
            let mut moves = Vec::new();
            for start in (0..count).step_by(group_size) {
                let mut levels = vec![-RESOLUTION, RESOLUTION];
                levels.extend([-RESOLUTION / 2, 0, RESOLUTION / 2].into_iter().filter(|_| count <= 8));
                let is_inner = point[start].abs() < RESOLUTION && count <= 8;
                levels.extend(
                    [-3, -1, 1, 3]
                        .map(|step| point[start] + step)
                        .into_iter()
                        .filter(|level| is_inner && level.abs() < RESOLUTION),
                );
                moves.extend(levels.into_iter().map(|level| (start..count.min(start + group_size), level)));
            }
            let apply = |mut point: Point, (group, level): &(std::ops::Range<usize>, i8)| {
                point[group.clone()].fill(*level);
                point
            };
            let trials: Vec<Point> = moves.iter().map(|one| apply(point.clone(), one)).collect();
            let mut helpful: Vec<_> =
                self.evaluate(&trials).into_iter().zip(&moves).filter(|(found, _)| *found < distance).collect();
            helpful.sort_by(|a, b| b.0.total_cmp(&a.0));
            let Some(&(best_distance, best_move)) = helpful.last() else { break };
            let combined = helpful.iter().fold(point.clone(), |point, (_, one)| apply(point, one));
            let combined_distance = self.evaluate(std::slice::from_ref(&combined))[0];
            (distance, point) = if combined_distance < best_distance {
                (combined_distance, combined)
            } else {
                (best_distance, apply(point, best_move))
            };
        }
        (distance, point)
    }
}
