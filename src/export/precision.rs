//! What single precision changes: the controller runs in closed loop in both precisions, on the same cases.

use std::fmt;

use rayon::prelude::*;

use super::clock::{Snapshot, find_clock_fault};
use crate::base::error::Result;
use crate::base::number::{brief, significant};
use crate::base::sample::quantile;
use crate::controller::{Control, Controller, Running};
use crate::simulate::Scenario;
use crate::study::Comparison;

/// Cases in a scenario, and periods in a case.
const CASES: usize = 16;
const PERIODS: usize = 1_000_000;
/// Periods of a case at which rounding is measured.
const SAMPLES: usize = 500;
/// The share of a signal's swing, and of the score, from which a change matters.
const SIGNAL: f64 = 0.01;
const SCORE: f64 = 0.02;

/// What single precision changes, at worst over the scenarios that were tried.
#[derive(Clone, Debug, Default)]
pub struct Precision {
    /// In nine periods of ten, a command is within this share of its swing of the one that double precision gives.
    pub command: f64,
    /// The share by which the mean score rises.
    pub score: f64,
    /// Why it matters, if it does.
    pub fault: Option<String>,
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [command, score] = [self.command, self.score].map(|share| significant(100.0 * share, 2));
        write!(
            formatter,
            "Single precision moves the commands by {command} % of their swing, and the score by {score} %."
        )
    }
}

/// One signal over one case.
#[derive(Clone, Copy)]
struct Span {
    low: f64,
    high: f64,
    last: f64,
    travel: f64,
    count: f64,
}

impl Span {
    const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, last: 0.0, travel: 0.0, count: 0.0 };

    fn add(spans: &mut [Self], values: &[f64]) {
        for (span, &value) in spans.iter_mut().zip(values) {
            let travel = if span.count > 0.0 { span.travel + (value - span.last).abs() } else { 0.0 };
            *span = Self {
                low: span.low.min(value),
                high: span.high.max(value),
                last: value,
                travel,
                count: span.count + 1.0,
            };
        }
    }

    fn swing(&self) -> f64 {
        self.high - self.low
    }

    fn size(&self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Single precision's step at its size, over its mean change in a period.
    fn coarseness(&self) -> f64 {
        if self.travel > 0.0 { self.size() * f64::from(f32::EPSILON) * self.count / self.travel } else { 0.0 }
    }
}

impl Precision {
    pub(super) fn measure(controller: &Controller, scenarios: &[Scenario]) -> Result<Self> {
        let each: Vec<_> = scenarios.par_iter().map(|scenario| Self::of(controller, scenario)).collect();
        each.into_iter().try_fold(Self::default(), |worst, one| {
            let Self { command, score, fault } = one?;
            let score = if score.abs() > worst.score.abs() { score } else { worst.score };
            Ok(Self { command: command.max(worst.command), score, fault: worst.fault.or(fault) })
        })
    }

    fn of(controller: &Controller, scenario: &Scenario) -> Result<Self> {
        let scenario = &mut scenario.clone();
        scenario.task.steps = scenario.task.steps.min(PERIODS);
        let (count, periods) = (if scenario.is_random() { CASES } else { 1 }, scenario.task.steps);
        let (outputs, inputs, cells) = (controller.outputs.len(), controller.inputs.len(), controller.memory().len());
        let [(mut exact, cases), (mut rounded, _)] =
            [controller.plants(scenario, count)?, controller.plants(scenario, count)?];
        (0..count).for_each(|case| {
            [&mut exact, &mut rounded].into_iter().for_each(|plants| plants.reset(case, &cases.get(case)))
        });
        let (mut double, mut single) = (Running::<f64>::new(controller, count), Running::<f32>::new(controller, count));
        // This one takes single steps from the exact loop's own memory, so its errors do not grow.
        let mut shadow = single.clone();

        let mut spans = vec![vec![Span::EMPTY; outputs + cells + inputs]; count];
        let (mut endings, mut errors) =
            (vec![[0; 2].map(|_| vec![Span::EMPTY; outputs]); count], vec![Vec::new(); count]);
        let (mut overflows, mut snapshots) = (false, Vec::new());
        for period in 0..periods {
            let (truly, roughly) = (exact.observe(), rounded.observe());
            let mut shadowed = Vec::new();
            if period % periods.div_ceil(SAMPLES) == 0 {
                if exact.outcome(0).is_none() && double.status(0) == Control::Engaged {
                    let state = double.states[..double.states.len() / count].into();
                    snapshots.push(Snapshot {
                        measured: truly.measured[..outputs].into(),
                        reference: truly.reference[..outputs].into(),
                        state,
                    });
                }
                shadow.states.clone_from(&double.states);
                shadowed = shadow.step(&truly.measured, Some(&truly.reference))?.to_vec();
            }
            let commands = double.step(&truly.measured, Some(&truly.reference))?.to_vec();
            let rounded_commands = single.step(&roughly.measured, Some(&roughly.reference))?;
            for case in (0..count).filter(|&case| exact.outcome(case).is_none()) {
                let (own, seen) = (case * inputs..(case + 1) * inputs, case * outputs..(case + 1) * outputs);
                let signals = [&truly.measured[seen.clone()], double.memory(case), &commands[own.clone()]].concat();
                Span::add(&mut spans[case], &signals);
                if 10 * period >= 9 * periods {
                    Span::add(&mut endings[case][0], &signals);
                    Span::add(&mut endings[case][1], &roughly.measured[seen]);
                }
                if !shadowed.is_empty() && double.status(case) == Control::Engaged {
                    errors[case].extend(own.map(|at| (at % inputs, (shadowed[at] - commands[at]).abs())));
                    // A loop that runs away overflows in any precision, in the end.
                    overflows |= shadow.status(case) == Control::BadSample && 10 * period < periods.max(10);
                }
            }
            rounded.step(rounded_commands);
            exact.step(&commands);
        }

        // A steady command has no swing, and is then measured against its size.
        let scale = |span: &Span| span.swing().max(1e-3 * span.size()).max(f64::MIN_POSITIVE);
        let shares = errors.iter().zip(&spans).flat_map(|(errors, spans)| {
            errors.iter().map(|&(input, error)| error / scale(&spans[outputs + cells + input]))
        });
        let command = quantile(shares, 0.9).unwrap_or(0.0);
        // Loops that chatter part ways in any case, so only endings that lie clear of each other count.
        let ends_apart = |case: &usize| {
            let [exact, rounded] = &endings[*case];
            let gap = |output: usize| {
                (exact[output].low - rounded[output].high).max(rounded[output].low - exact[output].high)
            };
            exact[0].count > 0.0
                && (0..outputs)
                    .any(|output| gap(output) > SIGNAL * spans[*case][output].swing() + exact[output].swing())
        };
        let changes = exact
            .outcomes()
            .zip(rounded.outcomes())
            .map(|(exact, rounded)| Comparison::loss(exact, rounded, count > 1));
        let (score, least_score, loses_cases) = changes.unwrap_or_default();

        let effects = [
            (overflows, "overflows".into()),
            (command > SIGNAL, format!("moves the commands by {} % of their swing", significant(100.0 * command, 2))),
            (loses_cases, "fails cases that succeed in double precision".into()),
            (least_score > SCORE, format!("raises the score by {} %", significant(100.0 * score, 2))),
            (2 * (0..count).filter(ends_apart).count() > count, "makes the loop settle elsewhere".into()),
        ];
        let fault = effects.into_iter().find(|(holds, _)| *holds).map(|(_, effect): (_, String)| {
            let names = controller.outputs.iter().chain(controller.memory());
            format!("in `{}`, single precision {effect}: {}", scenario.name, cause(names.zip(&spans[0]), overflows))
        });
        let largest_swing =
            |input: usize| spans.iter().map(|spans| scale(&spans[outputs + cells + input])).fold(0.0, f64::max);
        let tolerances: Vec<f64> = (0..inputs).map(|input| SIGNAL * largest_swing(input)).collect();
        let clock_fault = find_clock_fault(controller, &snapshots, periods.div_ceil(SAMPLES), &tolerances)?;
        Ok(Self { command, score, fault: fault.or(clock_fault) })
    }
}

/// Blames the measurement or the memory cell that single precision holds worst.
fn cause<'a>(signals: impl Iterator<Item = (&'a String, &'a Span)>, overflows: bool) -> String {
    match signals.max_by(|a, b| a.1.coarseness().total_cmp(&b.1.coarseness())) {
        _ if overflows => {
            "a number in the law passes 3.4e38. Choose units that keep the signals and the gains smaller".into()
        }
        Some((name, span)) if span.coarseness() > 1e-3 => format!(
            "`{name}` reaches {}, where single precision has steps of {}, but changes by {} in a period. Count it from a \
             nearer origin, or lengthen the period",
            brief(span.size()),
            significant(span.size() * f64::from(f32::EPSILON), 1),
            significant(span.travel / span.count, 1)
        ),
        _ => "the law subtracts numbers that are nearly equal, or has some below 1e-38. Rescale or rearrange it".into(),
    }
}
