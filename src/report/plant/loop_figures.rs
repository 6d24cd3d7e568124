//! Figures from linear analysis: Bode, Nyquist and step plots, with every controller in each.

use std::f64::consts::TAU;

use crate::analysis::LoopAnalysis;
use crate::base::error::Result;
use crate::report::page::MOST_CONTROLLERS;
use crate::report::plot::{Axis, Figure, GREY, Mark, Plot, Series, colour};
use crate::study::PlantResults;
use crate::train::Bounds;

/// Points in a line.
const POINTS: usize = 700;

type Points = Vec<(f64, f64)>;

pub fn linear_plots(results: &PlantResults) -> Result<Vec<Figure>> {
    let study = &results.study;
    // A controller that does nothing has no loop to draw.
    let has_loop = |analysis: &&LoopAnalysis| {
        analysis.curve.as_ref().is_some_and(|curve| curve.responses.iter().any(|l| l.norm() > 0.0))
    };
    let analysed = results.analyses.iter().enumerate().take(MOST_CONTROLLERS);
    let loops: Vec<_> =
        analysed.filter_map(|(place, analysis)| Some((place, analysis.as_ref().filter(has_loop)?))).collect();
    let lines = |points: &dyn Fn(&LoopAnalysis) -> Option<Points>| -> Vec<Series> {
        let line = |&(place, analysis): &(usize, &LoopAnalysis)| {
            Some(Series::new(&study.controllers[place].name, colour(place), Mark::Line, points(analysis)?))
        };
        loops.iter().filter_map(line).collect()
    };
    let curves = || loops.iter().filter_map(|(_, analysis)| analysis.curve.as_ref());
    let Some(nyquist) = curves().filter_map(|curve| curve.omegas.last().copied()).reduce(f64::max) else {
        return Ok(Vec::new());
    };

    // From two decades below the lowest crossover.
    let crossovers = loops.iter().filter_map(|(_, analysis)| analysis.margins.as_ref()?.crossover);
    let lowest = 0.01 * crossovers.reduce(f64::min).unwrap_or(0.01 * nyquist);
    let frequency = || Axis::logarithmic("frequency (rad/s)").within(lowest, nyquist);
    let level = |value: f64| Series::new("", GREY, Mark::Thin, [(lowest, value), (nyquist, value)]);
    let over_frequency = |value: fn(&crate::analysis::LoopCurve, usize) -> f64| {
        lines(&|analysis| {
            let curve = analysis.curve.as_ref()?;
            let shown = (0..curve.omegas.len())
                .filter(|&index| curve.omegas[index] >= lowest && (curve.phases[index] > -1e3 || index % 8 == 0));
            Some(shown.map(|index| (curve.omegas[index], value(curve, index))).take(2 * POINTS).collect())
        })
    };
    let with = |guide: Series, series: Vec<Series>| [guide].into_iter().chain(series).collect();

    let gains = over_frequency(|curve, index| (20.0 * curve.responses[index].norm().log10()).max(-80.0));
    let phases = over_frequency(|curve, index| curve.phases[index].max(-450.0));
    let around = lines(&|analysis| {
        Some(analysis.curve.as_ref()?.responses.iter().take(3 * POINTS).map(|l| (l.re, l.im)).collect())
    });
    let bound = Bounds::DEFAULT.sensitivity;
    let circle =
        (0..=60).map(|step| TAU * f64::from(step) / 60.0).map(|angle| (angle.cos() / bound - 1.0, angle.sin() / bound));
    let mut around: Vec<Series> = with(Series::new(&format!("Ms = {bound}"), GREY, Mark::Thin, circle), around);
    around.push(Series::new("", (0, 0, 0), Mark::Dots, [(-1.0, 0.0)]));
    let mut figures = vec![
        Plot { x: frequency(), y: Axis::linear("loop gain (dB)"), series: with(level(0.0), gains) }
            .draw("bode-gain".into(), "Bode plot: gain")?,
        Plot { x: frequency(), y: Axis::linear("loop phase (deg)"), series: with(level(-180.0), phases) }
            .draw("bode-phase".into(), "Bode plot: phase")?,
        Plot {
            x: Axis::linear("real").within(-3.6, 2.0),
            y: Axis::linear("imaginary").within(-1.8, 1.0),
            series: around,
        }
        .draw("nyquist".into(), "Nyquist plot, for positive frequencies")?,
    ];

    let (nominal, output) = (&study.scenarios[0], study.stepped_output());
    let settled = loops
        .iter()
        .filter_map(|(_, analysis)| analysis.step.as_ref())
        .map(|(_, metrics)| metrics.settling_time.unwrap_or(f64::INFINITY));
    let shown = (2.0 * settled.fold(0.0, f64::max) / nominal.rig.period).max(20.0) as usize;
    let steps = lines(&|analysis| {
        let response = analysis.step.as_ref()?.0.iter().take(shown).enumerate();
        Some(
            response
                .clone()
                .step_by(response.len().div_ceil(POINTS))
                .map(|(step, &value)| (step as f64 * nominal.rig.period, value))
                .collect(),
        )
    });
    if !steps.is_empty() {
        let plot = Plot { x: Axis::linear("time (s)"), y: Axis::linear(&nominal.model.outputs[output]), series: steps };
        figures.push(plot.draw("step".into(), "A unit step in the reference, without limits")?);
    }
    Ok(figures)
}
