//! The gradient of a case's loss by a law's open numbers, by running the closed loop forwards and then backwards.
//!
//! The forward pass keeps only what each period starts from. The backward pass works the period out again, so memory
//! grows with periods × lanes × states, whatever the size of the graph.

use upright_graph::{Expr, Graph, Machine, Noise, Real, Routine, Slot, Tape};

use super::circuit::{Carried, Circuit, Period};
use super::closed_loop::{Intake, needed};
use super::conditions::Conditions;
use super::delay::Ring;
use super::{Case, Scenario};
use crate::base::error::Result;
use crate::base::job::checkpoint;
use crate::controller::Law;
use crate::model::{Expression, Point};

const START: usize = 0;
const FORWARD: usize = 1;
const TURN: usize = 2;
const BACKWARD: usize = 3;

/// How far past `fail` a case runs on, so that there is a slope back towards it. Margins count from −1 at rest.
const LOST: f64 = 1.0;
/// The loss begins to rise this far before `fail`, over about this width, to this slope.
const CAUTION: f64 = 0.0375;
const WIDTH: f64 = 0.025;
const STEEPNESS: f64 = 8.0;
/// Ending less than this far inside `success` adds to the loss, with this weight.
const SUCCESS_MARGIN: f64 = 0.3;
const SUCCESS_WEIGHT: f64 = 0.2;

/// The loss of a case is `log(1 + nearness to fail + weighted cost + distance from success)`. The logarithm keeps
/// hopeless cases from drowning those that could be saved.
#[derive(Clone, Copy, Debug)]
pub struct Objective {
    /// The periods that a case runs. `success` counts only if they are the whole task.
    pub horizon: usize,
    /// The cost's weight, and a further one that rises towards the horizon and stands for what would come after.
    pub cost: f64,
    pub ending: f64,
}

pub struct Adjoint<T: Real> {
    machine: Machine<T>,
    noise: Noise,
    rings: Vec<Ring<T>>,
    intake: Intake,
    horizon: usize,
    gains: Vec<Slot>,
    gradient: Vec<Slot>,
    loss: Slot,
    noise_slots: Vec<Slot>,
    /// What a period starts from, and their rows in every period.
    kept: Vec<Slot>,
    history: Vec<T>,
    /// For each delay line, the adjoints of its source and of its taps, and what is due to the source in each period.
    lines: Vec<(Slot, Vec<Slot>, Vec<T>)>,
}

impl<T: Real> Adjoint<T> {
    /// For batches of about so many `cases`.
    pub fn new(scenario: &Scenario, law: &Law, substeps: usize, objective: Objective, cases: usize) -> Result<Self> {
        let graph = Graph::new();
        let mut circuit = Circuit::new(&graph, scenario)?;
        let period = circuit.wire(law, &scenario.rig.limits, substeps, false)?;
        let loss = circuit.loss(&period, objective)?;
        let sources: Vec<_> = circuit.line_steps.iter().map(|&(_, value)| value).collect();
        let carried = needed(&graph, &circuit.carried, [&sources[..], &[loss]].concat());
        let (state, next): (Vec<_>, Vec<_>) = carried.iter().map(|one| (one.variable, one.next)).unzip();
        let [adjoints, of_sources, of_taps, gradient] =
            [state.len(), sources.len(), circuit.taps.len(), law.gains].map(|count| graph.variables(count));
        let loss_variable = graph.variable();
        let assign =
            |variables: &[&[_]], values: Vec<_>| variables.concat().into_iter().zip(values).collect::<Routine>();

        let start =
            [circuit.line_starts.clone(), assign(&[&state], carried.iter().map(|one| one.first).collect())].concat();
        let forward = [circuit.line_steps.clone(), assign(&[&state], next.clone())].concat();
        let seeds = graph.pull_back(&[loss], &[graph.constant(1.0)], &state);
        let turn = assign(
            &[&[loss_variable], &adjoints, &gradient],
            [vec![loss], seeds, vec![graph.constant(0.0); law.gains]].concat(),
        );
        let by = [&state[..], &circuit.taps, &circuit.gains].concat();
        let mut pulled = graph.pull_back(&[next, sources].concat(), &[&adjoints[..], &of_sources].concat(), &by);
        pulled[by.len() - law.gains..].iter_mut().zip(&gradient).for_each(|(share, &sum)| *share = *share + sum);
        let backward = assign(&[&adjoints, &of_taps, &gradient], pulled);

        let slots = |variables: &[Expr]| variables.iter().map(|variable| variable.slot()).collect::<Vec<_>>();
        let intake = Intake::new(&circuit.conditions.columns, circuit.stepper);
        let streamed = [&circuit.noise[..], &circuit.taps, &of_sources].concat();
        let machine = Machine::new(&Tape::compile(&graph, &streamed, &[start, forward, turn, backward]), cases);
        let (lanes, kept, mut of_taps) = (
            machine.lanes(),
            slots(&[&state[..], &circuit.noise, &circuit.taps].concat()),
            slots(&of_taps).into_iter(),
        );
        let due = || vec![T::default(); objective.horizon * lanes];
        let lines = circuit.lines.iter().zip(slots(&of_sources));
        Ok(Self {
            lines: lines
                .map(|(line, source)| (source, of_taps.by_ref().take(line.taps.len()).collect(), due()))
                .collect(),
            rings: circuit.lines.iter().map(|line| Ring::new(line, lanes)).collect(),
            history: vec![T::default(); objective.horizon * kept.len() * lanes],
            noise: Noise::new(lanes),
            horizon: objective.horizon,
            gains: slots(&circuit.gains),
            gradient: slots(&gradient),
            loss: loss_variable.slot(),
            noise_slots: slots(&circuit.noise),
            machine,
            intake,
            kept,
        })
    }

    /// Each case's loss and gradient.
    pub fn run(&mut self, cases: &[Case], gains: &[f64]) -> Vec<(f64, Vec<f64>)> {
        self.gains.iter().zip(gains).for_each(|(&slot, &gain)| self.machine.row_mut(slot).fill(T::narrow(gain)));
        let mut results = Vec::new();
        for cases in cases.chunks(self.machine.lanes()) {
            checkpoint();
            self.forward(cases);
            self.backward();
            let at = |slot: Slot, lane: usize| self.machine.row(slot)[lane].widen();
            results.extend(
                (0..cases.len())
                    .map(|lane| (at(self.loss, lane), self.gradient.iter().map(|&slot| at(slot, lane)).collect())),
            );
        }
        results
    }

    fn forward(&mut self, cases: &[Case]) {
        let lanes = self.machine.lanes();
        self.noise = Noise::new(lanes);
        for (lane, case) in cases.iter().enumerate() {
            self.intake.load(case, &mut self.machine, lane);
            self.noise.seed(lane, case.noise.key());
        }
        self.machine.prepare();
        for (period, rows) in self.history.chunks_mut(self.kept.len() * lanes).enumerate() {
            self.noise_slots.iter().for_each(|&slot| self.noise.fill(self.machine.row_mut(slot)));
            if period == 0 {
                self.machine.run(START);
                self.rings.iter_mut().for_each(|ring| ring.reset(&self.machine, &Vec::from_iter(0..lanes)));
            }
            self.rings.iter().for_each(|ring| ring.feed(&mut self.machine));
            rows.chunks_mut(lanes).zip(&self.kept).for_each(|(row, &slot)| row.copy_from_slice(self.machine.row(slot)));
            self.machine.run(FORWARD);
            self.rings.iter_mut().for_each(|ring| ring.record(&self.machine));
        }
    }

    fn backward(&mut self) {
        let lanes = self.machine.lanes();
        self.machine.run(TURN);
        self.lines.iter_mut().for_each(|(.., due)| due.fill(T::default()));
        for period in (0..self.horizon).rev() {
            let rows = self.history[period * self.kept.len() * lanes..].chunks(lanes);
            rows.zip(&self.kept).for_each(|(row, &slot)| self.machine.row_mut(slot).copy_from_slice(row));
            for (source, _, due) in &self.lines {
                self.machine.row_mut(*source).copy_from_slice(&due[period * lanes..][..lanes]);
            }
            self.machine.run(BACKWARD);
            // What a tap read, its source wrote so many periods before.
            for ((_, taps, due), ring) in self.lines.iter_mut().zip(&self.rings) {
                for (&tap, lags) in taps.iter().zip(&ring.lags) {
                    for (lane, (&adjoint, &lag)) in
                        self.machine.row(tap).iter().zip(lags).enumerate().filter(|(_, (_, lag))| **lag <= period)
                    {
                        due[(period - lag) * lanes + lane] += adjoint;
                    }
                }
            }
        }
    }
}

impl<'g> Circuit<'_, 'g> {
    /// The loss, from what the periods have carried to the horizon. A case that is lost stands still from then on.
    fn loss(&mut self, period: &Period<'g>, objective: Objective) -> Result<Expr<'g>> {
        let (graph, task) = (self.graph, &self.scenario.task);
        let share = self.count / objective.horizon as f64;
        let weight = objective.cost + objective.ending * share.square().square().square();
        let cost = self.judge(period, false)?.cost * weight;
        let mut loss = self.carry(graph.constant(0.0), |sum| sum + cost).max(0.0);
        if let Some(success) = task.success.as_ref().filter(|_| objective.horizon == task.steps) {
            let ending = self.ending()?;
            loss = loss + SUCCESS_WEIGHT * (1.0 + (SUCCESS_MARGIN - self.margin(success, &ending)?).max(0.0)).log();
        }
        if let Some(fail) = &task.fail {
            let margin = self.margin(fail, &period.after)?;
            let peak = self.carry(graph.constant(-1e3), |peak| peak.max(margin));
            let excess = (peak + CAUTION) / WIDTH;
            loss = loss + STEEPNESS * WIDTH * (excess.max(0.0) + (1.0 + (-excess.abs()).exp()).log());
            let is_running = peak.less(LOST);
            self.carried
                .iter_mut()
                .for_each(|Carried { variable, next, .. }| *next = is_running.select(*next, *variable));
        }
        Ok((1.0 + loss).log())
    }

    /// How near a condition is to holding at `point`, in units of how far it is at the operating point with the
    /// task's first references.
    fn margin(&self, condition: &Expression, point: &Point<Expr<'g>>) -> Result<Expr<'g>> {
        let middle = Conditions::from_values(self.scenario, self.graph, &self.scenario.middle_case());
        let first = middle.point(self.graph.constant(0.0), &[], &[])?.reference;
        let references: Vec<f64> = first.iter().map(|reference| reference.value().unwrap_or(f64::NAN)).collect();
        self.build_margin(condition, point, &point.input, &references)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::LawBuilder;
    use crate::{Selection, Study};

    /// A saturating state feedback with an integral.
    fn law() -> Law {
        let graph = Graph::new();
        let mut law = LawBuilder::new(&graph, 2, 1);
        let (measured, gains) = (law.signals.measured.clone(), [law.gain(), law.gain(), law.gain()]);
        let total = law.remember("total", graph.constant(0.0));
        law.update(total, total + measured[0] * 0.02);
        law.finish(&[-(gains[0] * measured[0] + gains[1] * measured[1] + gains[2] * total)])
    }

    #[test]
    fn gradients_agree_with_finite_differences() {
        let rigs =
            ["", ", noise.angle = 0.01, input_delay = 0.04", ", input_delay = [0, 0.05], sensor_delay = [0.01, 0.03]"];
        for (rig, horizon) in rigs.into_iter().flat_map(|rig| [(rig, 40), (rig, 100)]) {
            let study = Study::from_toml(&format!(
                r#"plant.model = {{ equations = "angle' = rate\nrate' = g*sin(angle) + u*cos(angle)", parameters.g = 9 }}
                plant.parameters.g = [8, 10]
                loop = {{ period = 0.02, limits.u = [-6, 6]{rig} }}
                controllers.none.kind = "none"
                [task]
                duration = 2
                start = {{ angle = [-0.6, 0.6], rate = [-1, 1] }}
                fail = "abs(angle) > 0.7 or rate < -3"
                success = "abs(angle) < 0.01 and abs(rate) < 0.05"
                cost = "angle^2 + 0.01*u^2""#
            ))
            .unwrap();
            let (scenario, cases) = study.test_case(Selection::default()).unwrap();
            let cases: Vec<_> = (0..40).map(|case| cases.get(case)).collect();
            let objective = Objective { horizon, cost: 1.0, ending: 3.0 };
            let mut adjoint = Adjoint::<f64>::new(scenario, &law(), 2, objective, 16).unwrap();
            let gains = [20.0, 5.0, 3.0];
            let exact = adjoint.run(&cases, &gains);
            for gain in 0..gains.len() {
                let [below, above] = [-1e-6, 1e-6].map(|nudge| {
                    let mut nudged = gains;
                    nudged[gain] += nudge;
                    adjoint.run(&cases, &nudged)
                });
                assert!(exact.iter().any(|(_, gradient)| gradient[gain].abs() > 1e-3));
                for (case, (_, gradient)) in exact.iter().enumerate() {
                    let slope = (above[case].0 - below[case].0) / 2e-6;
                    assert!((gradient[gain] - slope).abs() < 1e-7 + 1e-5 * slope.abs(), "{rig}: {gradient:?}, {slope}");
                }
            }
        }
    }
}
