//! The self-test's vectors: what the engine gives in single precision, in closed loop with the controller's own plant.

use super::Target;
use crate::base::error::Result;
use crate::base::number::brief;
use crate::controller::{Controller, HOLD, Running};
use crate::simulate::{Case, Plants, Scenario};

/// Periods of a run that looks for a limit, beyond those that a rate limit needs, and the most in all.
const PUSHING: (usize, usize) = (30, 3_000);

/// What is done to the controller before a row's step.
#[derive(Clone, Copy, PartialEq)]
enum Before {
    Nothing,
    Init,
    /// From the last row's commands.
    TakeOver,
}

pub struct Row {
    before: Before,
    /// Whether the reference is the operating point's, so that none need be given.
    at_rest: bool,
    status: u8,
    /// The measurements, the references and the commands.
    numbers: Vec<f32>,
}

impl Row {
    pub fn is_first_of_run(&self) -> bool {
        self.before == Before::Init
    }

    /// The measurements, the references and the commands.
    pub fn get_numbers(&self) -> &[f32] {
        &self.numbers
    }

    pub fn printed(&self, target: Target) -> String {
        let language = target.get_language();
        let numbers: Vec<_> = self.numbers.iter().map(|&number| language.number(number)).collect();
        let (head, numbers) =
            (format!("{}, {}, {}", self.before as u8, u8::from(self.at_rest), self.status), numbers.join(", "));
        match target {
            Target::C => format!("{{{head}, {{{numbers}}}}}"),
            Target::Rust => format!("({head}, [{numbers}])"),
            Target::Onnx => format!("{head}, {}", numbers.replace("f32::", "").replace("NEG_", "-")),
        }
    }
}

pub struct Rehearsal {
    pub rows: Vec<Row>,
    pub warnings: Vec<String>,
}

/// Changes a period's measurements and references, and says what to do before it.
type Upset<'a> = &'a dyn Fn(usize, &mut [f64]) -> Before;

impl Rehearsal {
    pub fn record(controller: &Controller, scenarios: &[Scenario], steps: usize) -> Result<Self> {
        let mut running = Running::<f32>::new(controller, 1);
        let mut stages = scenarios.iter().map(|scenario| controller.plants(scenario, 1)).collect::<Result<Vec<_>>>()?;
        let (mut rows, count) = (Vec::new(), stages.len());
        for number in 0.. {
            let ((plants, cases), periods) = (&mut stages[number % count], (steps - rows.len()).min(steps.div_ceil(2)));
            rows.extend(run(controller, &mut running, plants, &cases.get(number), periods, &|_, _| Before::Nothing)?);
            if rows.len() >= steps {
                break;
            }
        }

        let (plants, cases) = &mut stages[0];
        let mut run =
            |periods: usize, upset: Upset| run(controller, &mut running, plants, &cases.get(0), periods, upset);
        // One bad sample, then more than are held through, and then a handover.
        rows.extend(run(40, &|period, signals| {
            if period == 3 || (6..8 + HOLD).contains(&period) {
                signals[period % signals.len()] = [f64::NAN, f64::INFINITY][period % 2];
            }
            if period == 15 { Before::TakeOver } else { Before::Nothing }
        })?);

        let (outputs, mut warnings) = (controller.outputs.len(), Vec::new());
        for (input, limit) in controller.limits.iter().enumerate() {
            let slewing = limit.span().zip(limit.rate).map_or(0.0, |(span, rate)| span / rate / controller.period);
            let periods = (PUSHING.0 + slewing.min(1e9) as usize).min(PUSHING.1);
            for bound in [limit.low, limit.high].into_iter().flatten() {
                let is_there = |row: &Row| row.status == 0 && row.numbers[2 * outputs + input] == bound as f32;
                // Ever larger steps in each reference, and offsets in each sensor.
                let sizes = (-1..9).flat_map(|power| [1.0, -1.0].map(|sign| sign * 10_f64.powi(power)));
                let mut pushes = sizes.flat_map(|size| (0..2 * outputs).rev().map(move |signal| (signal, size)));
                while !rows.iter().any(is_there) {
                    let Some((signal, size)) = pushes.next() else {
                        let (name, bound) = (&controller.inputs[input], brief(bound));
                        warnings.push(format!(
                            "no run drives `{name}` to its limit of {bound}, so the self-test does not either"
                        ));
                        break;
                    };
                    let pushed = run(periods, &|period, signals| {
                        signals[signal] += if period > 0 { size } else { 0.0 };
                        Before::Nothing
                    })?;
                    let kept = pushed.iter().position(is_there).map_or(0, |reached| reached + 4);
                    rows.extend(pushed.into_iter().take(kept));
                }
            }
        }
        Ok(Self { rows, warnings })
    }
}

/// One case, until it ends or has had so many periods.
fn run(
    controller: &Controller,
    running: &mut Running<f32>,
    plants: &mut Plants,
    case: &Case,
    periods: usize,
    upset: Upset,
) -> Result<Vec<Row>> {
    let (mut rows, mut commands) = (Vec::new(), Vec::new());
    plants.reset(0, case);
    running.reset();
    while rows.len() < periods && plants.outcome(0).is_none() {
        let seen = plants.observe();
        let mut signals = [seen.measured, seen.reference].concat();
        let before = upset(rows.len(), &mut signals);
        if before == Before::TakeOver {
            running.take_over(&commands)?;
        }
        let (measured, reference) = signals.split_at(controller.outputs.len());
        commands = running.step(measured, Some(reference))?.to_vec();
        plants.step(&commands);
        rows.push(Row {
            before: if rows.is_empty() { Before::Init } else { before },
            at_rest: reference
                .iter()
                .zip(&controller.operating_outputs)
                .all(|(given, rest)| given.to_bits() == rest.to_bits()),
            status: running.status(0) as u8,
            numbers: signals.iter().chain(&commands).map(|&number| number as f32).collect(),
        });
    }
    Ok(rows)
}
