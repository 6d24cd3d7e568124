//! The one course of a scenario that the report shows in full: each navigator's path and mood, and the animation.

use crate::base::error::Result;
use crate::base::file_name::file_stem;
use crate::base::number::{brief, round_down};
use crate::model::Figure as Kind;
use crate::navigation::{Behaviour, Course, Mood, Point, Scenario, Trip};
use crate::report::animation::{Backdrop, Reel, Scene};
use crate::report::page::{MOST_CONTROLLERS, Responses, render, shown_case};
use crate::report::plot::{Axis, Figure, Mark, Plot, Series, colour};
use crate::simulate::Status;
use crate::study::NavigationResults;

/// Samples of all trips in a report, and bytes of all its backdrops.
const SAMPLES: usize = 16_000;
const BACKDROP_BYTES: usize = 1_500_000;
const BEHAVIOURS: [(Behaviour, &str); 4] = [
    (Behaviour::Seek, "seek"),
    (Behaviour::Avoid, "avoid"),
    (Behaviour::Follow, "follow"),
    (Behaviour::Skirt, "skirt"),
];

pub struct Showcase<'a> {
    scenario: &'a Scenario,
    case: usize,
    course: Course,
    backdrop: Backdrop,
    runs: Vec<Run<'a>>,
}

struct Run<'a> {
    name: &'a str,
    trip: Trip,
    status: Status,
    samples: Vec<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    time: f64,
    at: Point,
    collisions: usize,
    mood: Mood,
}

impl<'a> Showcase<'a> {
    /// The goal, the trail and the robot.
    pub const SHAPES: [(Kind, usize, bool); 3] =
        [(Kind::Circle, 3, true), (Kind::Trail, 2, false), (Kind::Circle, 3, false)];

    /// The scenario in this place, as one of so many `shown`.
    pub fn new(results: &'a NavigationResults, place: usize, shown: usize) -> Result<Self> {
        let (scenario, tests) = (&results.study.scenarios[place], &results.tests[place]);
        let (case, navigators) = (shown_case(&tests.iter().collect::<Vec<_>>()), tests.len().min(MOST_CONTROLLERS));
        let course = scenario.test_course(results.summary.seed, case)?;
        let most = (SAMPLES / (shown * navigators)).clamp(200, 1_000);
        let run = |(place, name): (usize, &'a String)| {
            let outcome = tests[place].get(case);
            let stride = (outcome.time / scenario.robot.period) as usize / most + 1;
            let (mut samples, mut step) = (Vec::new(), 0);
            let (trip, _) =
                scenario.drive(scenario.fit(results.designs[place].navigator.clone())?, &course, |moment| {
                    if step % stride == 0 || moment.time == outcome.time {
                        let (at, collisions) = (Point::new(moment.pose.x, moment.pose.y), moment.collisions);
                        samples.push(Sample { time: moment.time, at, collisions, mood: moment.mood });
                    }
                    step += 1;
                    true
                });
            Ok(Run { name, trip, status: outcome.status, samples })
        };
        let runs: Vec<_> =
            results.summary.controllers.keys().enumerate().take(navigators).map(run).collect::<Result<_>>()?;

        // The paths, and all that the sensors could see from them, in a frame that is not too narrow.
        let places = runs.iter().flat_map(|run| &run.samples).map(|sample| sample.at);
        let [low, high] = places.fold([course.goal; 2], |[low, high], at| [low.min(at), high.max(at)]);
        let half = (high - low) / 2.0
            + (scenario.robot.radius + scenario.robot.range)
                .min(0.15 * (high - low).length())
                .max(3.0 * scenario.robot.radius);
        let half = half.max(Point::new(half.y, 0.5 * half.x));
        let frame = [(low + high) / 2.0 - half, (low + high) / 2.0 + half];
        let backdrop = Backdrop::new(&course.world, frame, BACKDROP_BYTES / (shown * (navigators + 1)));
        Ok(Self { scenario, case, course, backdrop, runs })
    }

    pub fn scene(&self) -> Scene<'a> {
        let (goal, precision) = (self.course.goal, round_down(self.backdrop.pixel).recip());
        let frame = |sample: &Sample| {
            let [Point { x, y }, goal] = [sample.at, goal].map(|at| (at * precision).round() / precision);
            vec![sample.time, goal.x, goal.y, self.scenario.tolerance, x, y, x, y, self.scenario.robot.radius]
        };
        let reel = |(place, run): (usize, &Run<'a>)| Reel {
            name: run.name,
            colour: colour(place),
            status: run.status,
            frames: run.samples.iter().map(frame).collect(),
        };
        Scene {
            label: format!("{}, case {}", self.scenario.name, self.case),
            backdrop: Some(self.backdrop.clone()),
            runs: self.runs.iter().enumerate().map(reel).collect(),
        }
    }

    pub fn figures(&self) -> Result<Responses> {
        let path = |run: &Run| {
            let ending = if run.trip.arrived { "arrives" } else { "fails" };
            let collisions = if run.trip.collisions > 0 {
                format!("; × marks its {} collisions", run.trip.collisions)
            } else {
                String::new()
            };
            Ok(Figure {
                file: format!("path.{}.{}", file_stem(&self.scenario.name), file_stem(run.name)),
                caption: format!("{} {ending} after {:.1} m{collisions}", run.name, run.trip.length),
                svg: self.path(run)?,
            })
        };
        let mut figures: Vec<_> = self.runs.iter().map(path).collect::<Result<_>>()?;

        let minds = self
            .runs
            .iter()
            .enumerate()
            .filter(|(_, run)| run.samples.iter().any(|sample| sample.mood.category.is_some()));
        let over_time = |mark: Mark, value: fn(Mood) -> Option<f64>| {
            let points = |run: &Run| {
                run.samples.iter().filter_map(|sample| Some((sample.time, value(sample.mood)?))).collect::<Vec<_>>()
            };
            minds
                .clone()
                .map(|(place, run)| Series::new(run.name, colour(place), mark, points(run)))
                .collect::<Vec<_>>()
        };
        let plots = [
            (
                Axis::linear("emotion").within(0.0, 1.0),
                over_time(Mark::Line, |mood| Some(mood.feeling.0)),
                "The probability of feeling good",
            ),
            (
                Axis::linear("category"),
                over_time(Mark::Dots, |mood| Some(mood.category? as f64)),
                "The surroundings at the last decision",
            ),
        ];
        for (y, series, caption) in plots.into_iter().filter(|(_, series, _)| !series.is_empty()) {
            let file = format!("{}.{}", y.label, file_stem(&self.scenario.name));
            figures.push(Plot { x: Axis::linear("time (s)"), y, series }.draw(file, caption)?);
        }
        Ok(Responses { scenario: self.scenario.name.clone(), case: self.case, figures })
    }

    /// A path in its world, coloured by behaviour.
    fn path(&self, run: &Run) -> Result<String> {
        let place = |at: Point| (self.backdrop.place(at) * 10.0).round() / 10.0;
        let behaviour = |index: usize| run.samples[index].mood.behaviour;
        let indices: Vec<usize> = (0..run.samples.len()).collect();
        let stretches = indices.chunk_by(|&a, &b| behaviour(a) == behaviour(b)).map(|stretch| {
            let points = run.samples[stretch[0]..].iter().take(stretch.len() + 1).map(|sample| place(sample.at));
            (colour(behaviour(stretch[0]) as usize), points.collect::<Vec<_>>())
        });
        let used = BEHAVIOURS.iter().filter(|(wanted, _)| indices.iter().any(|&index| behaviour(index) == *wanted));
        let collisions = run.samples.windows(2).filter(|pair| pair[1].collisions > pair[0].collisions);
        let scale = round_down(0.18 * f64::from(self.backdrop.size[0]) * self.backdrop.pixel);
        let figures = serde_json::json!({
            "backdrop": self.backdrop,
            "legend": used.map(|&(behaviour, name)| (name, colour(behaviour as usize))).collect::<Vec<_>>(),
            "scale": scale,
            "scale_label": brief(scale),
            "start": place(run.samples[0].at),
            "radius": self.scenario.robot.radius,
            "goal": place(self.course.goal),
            "tolerance": self.scenario.tolerance,
            "stretches": stretches.collect::<Vec<_>>(),
            "collisions": collisions.map(|pair| place(pair[1].at)).collect::<Vec<_>>(),
        });
        render(include_str!("../assets/path.svg"), &figures)
    }
}
