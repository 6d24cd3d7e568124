//! Training a navigator: one mind drives many courses, none of which it is tested on.

use super::{Chooser, Course, Ends, Method, Navigator, Scenario, Terrain, Trip};
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::base::random::Stream;

/// The share of its choices that the guarded learner makes at random, at the start and at the end.
const EXPLORING: (f64, f64) = (0.3, 0.09);
/// The share of the periods that is spent again on each side of the check.
const CHECKING: f64 = 0.15;
/// Pairs of start and goal in a fixed world. Each new one costs a search for the shortest way.
const PAIRS: usize = 100;
/// Points of the learning curve.
const POINTS: usize = 20;

pub struct Practice<'a> {
    pub scenarios: &'a [&'a Scenario],
    pub stream: Stream,
    pub meter: Meter<'a>,
}

pub struct Practised {
    pub navigator: Navigator,
    pub trips: usize,
    /// The mean directness of its trips against the periods so far.
    pub curve: Vec<(f64, f64)>,
}

/// The straight line as a share of the way driven, or 0 for a trip that fails. Unlike SPL, it needs no search.
fn directness(scenario: &Scenario, course: &Course, trip: Trip) -> f64 {
    let straight = course.start.position().distance(course.goal) - scenario.tolerance;
    if trip.arrived { (straight / trip.length).min(1.0) } else { 0.0 }
}

impl Practice<'_> {
    pub fn train(&self, mut navigator: Navigator, periods: usize) -> Result<Practised> {
        let (mut courses, mut spent, mut trips) = (self.courses("training"), 0, 0);
        let mut parts = [(0.0, 0.0); POINTS];
        while spent < periods
            && let Some((scenario, course)) = courses.next()
        {
            let share = spent as f64 / periods as f64;
            navigator.explore(EXPLORING.0 + share * (EXPLORING.1 - EXPLORING.0));
            let trip;
            (trip, navigator) = scenario.drive(scenario.fit(navigator)?, &course, |_| true);
            let part = &mut parts[spent * POINTS / periods];
            *part = (part.0 + directness(scenario, &course, trip), part.1 + 1.0);
            (spent, trips) = (spent + trip.steps.max(1), trips + 1);
            self.meter.update(spent.min(periods - 1), periods);
        }
        self.meter.update(periods, periods);
        navigator.explore(0.0);
        let curve = parts.iter().zip(1..).filter(|(part, _)| part.1 > 0.0);
        let curve = curve.map(|((sum, count), place)| ((place * periods / POINTS) as f64, sum / count)).collect();
        Ok(Practised { navigator, trips, curve })
    }

    /// Whether, on fresh courses, `trained` is more direct than `untrained` by half a standard error and fails no more often
    /// than chance would explain.
    pub fn has_helped(&self, trained: &Navigator, untrained: &Navigator, periods: usize) -> Result<bool> {
        let (mut spent, mut gains, mut lost) = (0, Vec::new(), [0.0_f64; 2]);
        for (scenario, course) in self.courses("checking") {
            let mut results = [0.0; 2];
            for (result, navigator) in results.iter_mut().zip([trained, untrained]) {
                let (trip, _) = scenario.drive(scenario.fit(navigator.clone())?, &course, |_| true);
                (*result, spent) = (directness(scenario, &course, trip), spent + trip.steps.max(1));
            }
            gains.push(results[0] - results[1]);
            lost = [0, 1].map(|side| lost[side] + f64::from(results[side] == 0.0 && results[1 - side] > 0.0));
            if spent as f64 > 2.0 * CHECKING * periods as f64 {
                break;
            }
        }
        let (sum, squares) = (gains.iter().sum::<f64>(), gains.iter().map(|gain| gain * gain).sum::<f64>());
        Ok(sum > 0.5 * squares.sqrt() && lost[0] - lost[1] <= 1.5 * (lost[0] + lost[1]).sqrt())
    }

    /// The scenarios in turn, and never with a task's own start and goal. They end where no course can be drawn.
    fn courses(&self, purpose: &str) -> impl Iterator<Item = (&Scenario, Course)> {
        let (stream, count) = (self.stream.named(purpose), self.scenarios.len());
        let mut drawn: Vec<Course> = Vec::new();
        (0..).map_while(move |number| {
            let (scenario, stream) = (self.scenarios[number % count], stream.numbered(number as u64));
            let mut course = match scenario.terrain {
                Terrain::Fixed(..) if number >= PAIRS * count => drawn[number % (PAIRS * count)].clone(),
                _ => scenario.course(Ends::default(), stream).ok()?,
            };
            drawn.extend((number < PAIRS * count).then(|| course.clone()));
            course.stream = stream;
            Some((scenario, course))
        })
    }
}

impl Navigator {
    fn explore(&mut self, share: f64) {
        if let Method::Guarded(Chooser::Learner { exploring, .. }) = &mut self.method {
            *exploring = share;
        }
    }
}
