//! The starts that the controllers recover from: a map for each, and their regions drawn over one another.

use std::f64::consts::TAU;

use rayon::prelude::*;

use crate::base::error::Result;
use crate::base::file_name::file_stem;
use crate::base::progress::Meter;
use crate::report::page::MOST_CONTROLLERS;
use crate::report::plot::{Axis, Figure, GREY, Mark, Plot, Series, colour};
use crate::simulate::{Case, Cases, ClosedLoop, Draw, Purpose, Scenario, Status, Tested};
use crate::study::PlantResults;

/// Starts on a map. More than two maps share twice as many.
const MAPPED: usize = 2_000;
const RAYS: usize = 256;
/// The search reaches this many times as far as the task's starts.
const REACH: f64 = 2.0;
const HALVINGS: i32 = 8;

/// For each controller, which cases succeeded, in the first scenario whose starts vary. The axes are the two drawn
/// numbers that tell success from failure best.
pub fn recovery_maps(results: &PlantResults) -> Result<Vec<Figure>> {
    let study = &results.study;
    let mut scenarios = study.scenarios.iter().zip(&results.tests);
    let Some((scenario, tests)) =
        scenarios.find(|(scenario, _)| scenario.task.starts.draws.iter().any(|draw| draw.varies()))
    else {
        return Ok(Vec::new());
    };
    let cases = Cases::testing(scenario, study.seed());
    let drawn: Vec<Case> = (0..scenario.task.cases.min(MAPPED)).map(|index| cases.get(index)).collect();
    let varying: Vec<usize> =
        (0..cases.columns.len()).filter(|&column| cases.columns[column].draw.varies()).take(16).collect();
    let succeeded = |place: usize, case: usize| tests[place].outcomes.get(case).status == Status::Succeeded;
    let shown = 0..tests.len().min(MOST_CONTROLLERS);

    let bin = |case: &Case, column: usize| {
        let (low, high) = cases.columns[column].draw.bounds();
        ((6.0 * (case.values[column] - low) / (high - low)) as usize).min(5)
    };
    let mixing = |(x, y): (usize, usize)| -> f64 {
        let of_controller = |place: usize| {
            let mut cells = [[0.0_f64; 2]; 36];
            drawn.iter().enumerate().for_each(|(index, case)| {
                cells[6 * bin(case, x) + bin(case, y)][usize::from(succeeded(place, index))] += 1.0
            });
            cells.iter().map(|[lost, won]| lost * won / (lost + won).max(1.0)).sum::<f64>()
        };
        shown.clone().map(of_controller).sum()
    };
    let pairs = varying.iter().flat_map(|&x| varying.iter().filter(move |&&y| y > x).map(move |&y| (x, y)));
    let axes = pairs.map(|pair| (mixing(pair), pair)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pair)| pair);

    let map = |place: usize| {
        // With one drawn number, the other axis is when the case ended.
        let point = |index: usize| match axes {
            Some((x, y)) => (drawn[index].values[x], drawn[index].values[y]),
            None => (drawn[index].values[varying[0]], tests[place].outcomes.get(index).time),
        };
        let dots = |name, colour, wanted: bool| {
            Series::new(
                name,
                colour,
                Mark::Dots,
                (0..drawn.len().min(2 * MAPPED / shown.len()))
                    .filter(|&index| succeeded(place, index) == wanted)
                    .map(point),
            )
        };
        let axis = |column: usize| {
            let when = if column < scenario.model.states.len() { " at the start" } else { "" };
            Axis::linear(format!("{}{when}", cases.columns[column].name))
        };
        let (x, y) =
            axes.map_or_else(|| (axis(varying[0]), Axis::linear("end of the case (s)")), |(x, y)| (axis(x), axis(y)));
        let (name, result) = (&study.controllers[place].name, &results.summary.results[&scenario.name][place]);
        Plot { x, y, series: vec![dots("lost", (205, 208, 213), false), dots("recovered", colour(place), true)] }.draw(
            format!("recovered.{}", file_stem(name)),
            format!("{name}: {} of {} in {}", result.succeeded, result.cases, scenario.name),
        )
    };
    // The overlay would outweigh a small test, and says nothing where no start is lost.
    let is_worth_it = tests.len() > 1
        && drawn.len() >= 500
        && shown.clone().any(|place| (0..drawn.len()).any(|index| !succeeded(place, index)));
    let states = axes.filter(|&(_, y)| is_worth_it && y < scenario.model.states.len());
    let overlay = states.map(|(x, y)| overlay(results, scenario, tests, [x, y]));
    overlay.into_iter().chain(shown.clone().map(map)).collect()
}

/// Each edge is found by bisection along rays from the middle of the starts, with every other start at its middle.
fn overlay(results: &PlantResults, scenario: &Scenario, tests: &[Tested], states: [usize; 2]) -> Result<Figure> {
    let draws = &scenario.task.starts.draws;
    let start = |ray: usize, reach: f64| {
        let (sine, cosine) = libm::sincos(TAU * ray as f64 / RAYS as f64);
        let mut start: Vec<f64> = draws.iter().map(|draw| draw.middle()).collect();
        for (state, part) in states.into_iter().zip([cosine, sine]) {
            start[state] += reach * part / sine.abs().max(cosine.abs()) * (draws[state].bounds().1 - start[state]);
        }
        start
    };
    let ring = |reaches: &[f64]| -> Vec<_> {
        (0..=RAYS)
            .map(|ray| start(ray, reaches[ray % RAYS]))
            .map(|start| (start[states[0]], start[states[1]]))
            .collect()
    };
    let outline = |place: usize| {
        let ((law, limits), mut slice) =
            (results.study.tested(&results.designs[place].controller, scenario), scenario.clone());
        slice.parameters.iter_mut().for_each(|draw| *draw = Draw::Fixed(draw.middle()));
        let substeps = tests[place].substeps.unwrap_or(1);
        let closed_loop = ClosedLoop::new(&slice, &law, &limits, substeps, Purpose::Test)?;
        let mut reaches = vec![0.0; RAYS];
        for stride in (1..=HALVINGS).map(|halving| REACH * 0.5_f64.powi(halving)) {
            slice.task.starts.rows = Some((0..RAYS).flat_map(|ray| start(ray, reaches[ray] + stride)).collect());
            let cases = Cases::testing(&slice, results.study.seed());
            for (reach, outcome) in
                reaches.iter_mut().zip(closed_loop.run_cases(&cases, |ray| ray, RAYS, Meter::SILENT).iter())
            {
                *reach += if outcome.status == Status::Succeeded { stride } else { 0.0 };
            }
        }
        Ok(Series::new(&results.study.controllers[place].name, colour(place), Mark::Line, ring(&reaches)))
    };
    let [x, y] = states.map(|state| Axis::linear(format!("{} at the start", scenario.model.states[state])));
    let mut series: Vec<_> =
        (0..tests.len().min(MOST_CONTROLLERS)).into_par_iter().map(outline).collect::<Result<_>>()?;
    series.push(Series::new("tested starts", GREY, Mark::Thin, ring(&[1.0; RAYS])));
    Plot { x, y, series }
        .draw("regions".into(), "Recovered regions, with the other starts and the parameters at their middles")
}
