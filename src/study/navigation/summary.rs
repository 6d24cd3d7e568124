//! The figures of each trip, and the summary of a navigation study.

use super::{Design, NavigationStudy};
use crate::navigation::{Course, Scenario, Trip};
use crate::simulate::{Outcome, Outcomes, Status};
use crate::study::statistics::{Difference, Rules, mean};
use crate::study::summary::rank;
use crate::study::{ControllerSummary, ResultSummary, ScenarioSummary, Summary, TripSummary};

/// The metrics of a case. `shortest` is infinite where there is no way.
pub const TRIP_FIGURES: [&str; 9] =
    ["collisions", "clearance", "shortest", "spl", "start_x", "start_y", "start_heading", "goal_x", "goal_y"];
const COLLISIONS: usize = 0;
const CLEARANCE: usize = 1;
const SHORTEST: usize = 2;
const SPL: usize = 3;

pub struct Record {
    trip: Trip,
    time: f64,
    figures: [f64; TRIP_FIGURES.len()],
}

impl Record {
    pub fn new(scenario: &Scenario, course: &Course, trip: Trip) -> Self {
        let (shortest, Course { start, goal, .. }) = (scenario.shortest(course).unwrap_or(f64::INFINITY), course);
        let spl = if trip.arrived { (shortest / trip.length).min(1.0) } else { 0.0 };
        let figures =
            [trip.collisions as f64, trip.clearance, shortest, spl, start.x, start.y, start.heading, goal.x, goal.y];
        Self { trip, time: scenario.time_at(trip.steps), figures }
    }

    pub fn outcome(&self) -> Outcome<'_> {
        let (status, length) = (if self.trip.arrived { Status::Succeeded } else { Status::Failed }, self.trip.length);
        Outcome { status, time: self.time, cost: length, score: length, rmse: f64::NAN, metrics: &self.figures }
    }
}

impl NavigationStudy {
    pub(super) fn summarise(&self, designs: &[Design], tests: &[Vec<Outcomes>]) -> Summary {
        let (mut summary, names) =
            (Summary::new(&self.heading), self.controllers.iter().map(|entry| entry.name.clone()));
        let about = designs.iter().map(|Design { navigator, .. }| ControllerSummary {
            kind: navigator.kind.clone(),
            details: navigator.details.clone(),
            ..ControllerSummary::default()
        });
        summary.controllers = names.clone().zip(about).collect();
        for (scenario, tests) in self.scenarios.iter().zip(tests) {
            let results = tests
                .iter()
                .map(|test| ResultSummary { trips: Some(TripSummary::new(test)), ..ResultSummary::new(test) });
            summary.results.insert(scenario.name.clone(), names.clone().zip(results).collect());
            let random = scenario.is_drawn() || scenario.cases > 1;
            let (ranking, comparisons) = rank(
                names.clone().collect(),
                &tests.iter().collect::<Vec<_>>(),
                Rules { random, collisions: Some(COLLISIONS) },
            );
            let (period, duration, unseen) = (scenario.robot.period, scenario.duration(), scenario.unseen);
            let about = ScenarioSummary {
                period,
                duration,
                unseen,
                random,
                has_criterion: true,
                ranked_by: "path length",
                ranking,
                comparisons,
            };
            summary.scenarios.insert(scenario.name.clone(), about);
        }
        summary.verdict = summary.judge();
        summary
    }
}

impl TripSummary {
    fn new(outcomes: &Outcomes) -> Self {
        let figure = |place: usize| outcomes.iter().map(move |outcome| outcome.metrics[place]);
        let times = outcomes.survivors().map(|outcome| outcome.time);
        let lengths = outcomes.survivors().map(|outcome| outcome.cost);
        let estimates = [
            ("time", Difference::of_values(times.clone())),
            ("path_length", Difference::of_values(lengths.clone())),
            ("spl", Difference::of_values(figure(SPL))),
            ("collisions_per_case", Difference::of_values(figure(COLLISIONS))),
        ];
        let is_cut_off = |outcome: &Outcome| !outcome.status.survived() && outcome.metrics[SHORTEST].is_infinite();
        Self {
            collisions: figure(COLLISIONS).sum::<f64>() as usize,
            collided: figure(COLLISIONS).filter(|&count| count > 0.0).count(),
            unreachable: outcomes.iter().filter(is_cut_off).count(),
            time: mean(times),
            path_length: mean(lengths),
            clearance: figure(CLEARANCE).fold(f64::INFINITY, f64::min),
            spl: figure(SPL).sum::<f64>() / outcomes.iter().len() as f64,
            intervals: estimates.into_iter().filter_map(|(name, estimate)| Some((name, estimate?.interval?))).collect(),
        }
    }
}
