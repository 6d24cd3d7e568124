//! A navigation study: training its navigators, driving each over the same courses, and summing up.

mod kinds;
mod summary;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use kinds::Design;
pub(super) use kinds::Entry;
use rayon::prelude::*;
pub use summary::TRIP_FIGURES;

use super::part::{Done, within};
use super::{Heading, Replay, Selection, Summary};
use crate::base::error::Result;
use crate::base::progress::{Meter, Progress};
use crate::base::random::Stream;
use crate::navigation::{Course, Method, Moment, Navigator, Practice, Scenario};
use crate::simulate::Outcomes;

/// Courses that are held at once, with their worlds.
const BLOCK: usize = 1_024;

#[derive(Clone)]
pub struct NavigationStudy {
    pub(super) heading: Heading,
    /// The nominal one first.
    pub scenarios: Vec<Scenario>,
    pub(super) controllers: Vec<Entry>,
}

pub struct NavigationResults {
    pub study: NavigationStudy,
    pub designs: Vec<Design>,
    /// By scenario, and then by navigator. The cost is the path's length, and the metrics are [`TRIP_FIGURES`].
    pub tests: Vec<Vec<Outcomes>>,
    pub summary: Summary,
}

impl NavigationStudy {
    pub fn run(&self, progress: &dyn Progress) -> Result<NavigationResults> {
        let designs = self.design_all(progress)?;
        let test = |(place, scenario): (usize, &Scenario)| {
            let parts = (0..designs.len()).map(|index| self.heading.done.outcomes([0, place, index], scenario.cases));
            let parts = parts.collect::<Result<Option<Vec<_>>>>()?;
            parts.map_or_else(|| self.test(scenario, &designs, 0..scenario.cases, progress), Ok)
        };
        let tests = self.scenarios.iter().enumerate().map(test).collect::<Result<_>>()?;
        Ok(self.conclude(designs, tests))
    }

    pub fn conclude(&self, designs: Vec<Design>, tests: Vec<Vec<Outcomes>>) -> NavigationResults {
        NavigationResults { study: self.clone(), summary: self.summarise(&designs, &tests), designs, tests }
    }

    /// Adds the navigators to `done`, and their outcomes on these cases.
    pub(super) fn part(&self, cases: &Range<usize>, done: &mut Done, progress: &dyn Progress) -> Result<()> {
        let designs = self.design_all(progress)?;
        for (index, design) in designs.iter().enumerate() {
            done.add_design(0, index, &design.navigator.kind, design)?;
        }
        for (place, scenario) in self.scenarios.iter().enumerate() {
            let tests = self.test(scenario, &designs, within(cases, scenario.cases), progress)?;
            tests
                .into_iter()
                .enumerate()
                .for_each(|(index, test)| done.add_outcomes([0, place, index], cases.start, test));
        }
        Ok(())
    }

    pub fn design_all(&self, progress: &dyn Progress) -> Result<Vec<Design>> {
        // Collected first, so that the error reported is the same whichever thread finishes first.
        let designs: Vec<_> =
            (0..self.controllers.len()).into_par_iter().map(|index| self.design(index, progress)).collect();
        designs.into_iter().collect()
    }

    fn design(&self, index: usize, progress: &dyn Progress) -> Result<Design> {
        let entry = &self.controllers[index];
        let train = || {
            entry.design(&Practice {
                scenarios: &self.scenarios.iter().filter(|scenario| !scenario.unseen).collect::<Vec<_>>(),
                stream: Stream::new(self.heading.seed).named("training"),
                meter: Meter { listener: progress, activity: &format!("training {}", entry.name) },
            })
        };
        self.heading.done.design(0, index)?.map_or_else(train, Ok)
    }

    /// Every case starts from what training left, so none depends on another.
    fn test(
        &self,
        scenario: &Scenario,
        designs: &[Design],
        cases: Range<usize>,
        progress: &dyn Progress,
    ) -> Result<Vec<Outcomes>> {
        let navigators =
            designs.iter().map(|design| scenario.fit(design.navigator.clone())).collect::<Result<Vec<_>>>()?;
        let (meter, done) =
            (Meter { listener: progress, activity: &format!("testing in {}", scenario.name) }, AtomicUsize::new(0));
        let total = cases.len() * navigators.len();
        let record = |course: &Course, trip| {
            meter.update(done.fetch_add(1, Ordering::Relaxed), total);
            summary::Record::new(scenario, course, trip)
        };
        let mut tests = vec![Outcomes::new(TRIP_FIGURES.len()); designs.len()];
        for first in cases.clone().step_by(BLOCK) {
            let numbers = (first..cases.end.min(first + BLOCK)).into_par_iter();
            let courses: Vec<_> = numbers.map(|case| scenario.test_course(self.heading.seed, case)).collect();
            let courses = courses.into_iter().collect::<Result<Vec<_>>>()?;
            for (test, navigator) in tests.iter_mut().zip(&navigators) {
                let records: Vec<_> = match &navigator.method {
                    Method::External(policy) => {
                        let trips = scenario.drive_in_step(&**policy, &courses, |_| true);
                        courses.par_iter().zip(trips).map(|(course, trip)| record(course, trip)).collect()
                    }
                    _ => courses
                        .par_iter()
                        .map(|course| record(course, scenario.drive(navigator.clone(), course, |_| true).0))
                        .collect(),
                };
                records.iter().for_each(|record| test.push(record.outcome()));
            }
        }
        meter.update(total, total);
        Ok(tests)
    }

    pub fn replay(&self, scenario: usize, selection: Selection, progress: &dyn Progress) -> Result<Replay> {
        let index = selection.controller(self.controllers.iter().map(|entry| &entry.name).collect())?;
        let (entry, scenario) = (&self.controllers[index], self.scenarios[scenario].clone());
        let navigator = scenario.fit(match selection.saved(&entry.name) {
            Some(file) => Navigator::load(file)?,
            None => self.design(index, progress)?.navigator,
        })?;
        let course = scenario.test_course(self.heading.seed, selection.case)?;
        let fixed = ["t", "x", "y", "heading", "speed", "turn_rate", "collisions", "behaviour", "emotion", "category"];
        let ranges = scenario.robot.range_names();
        let play = move |visit: &mut dyn FnMut(&[f64]) -> bool| {
            scenario.drive(navigator.clone(), &course, |&Moment { time, pose, motion, ranges, collisions, mood }| {
                let state = [time, pose.x, pose.y, pose.heading, motion.speed, motion.turn_rate, collisions as f64];
                let mood = [
                    f64::from(mood.behaviour as u8),
                    mood.feeling.0,
                    mood.category.map_or(-1.0, |category| category as f64),
                ];
                visit(&[&state[..], &mood, ranges].concat())
            });
            None
        };
        Ok(Replay::new(fixed.map(String::from).into_iter().chain(ranges).collect(), Box::new(play)))
    }
}
