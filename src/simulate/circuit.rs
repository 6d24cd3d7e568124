//! Wires a plant, its rig and a law into the graph of one period.
//!
//! Within a period, the sensors are read, the law gives its command, and the plant moves on. A delay of `n + f`
//! periods is exact: the whole periods pass through a [`DelayLine`], and the fraction cuts the period into stretches.

use std::f64::consts::FRAC_1_SQRT_2;

use upright_graph::{Expr, Function, Graph, Routine};

use super::Scenario;
use super::conditions::Conditions;
use super::delay::DelayLine;
use super::forcing::Forcing;
use super::integrate::{Stepper, Varying};
use crate::base::error::Result;
use crate::base::limits;
use crate::controller::{Law, Limit, Signals};
use crate::model::{Point, split_delay};

/// A variable that passes from one period to the next.
#[derive(Clone, Copy)]
pub(super) struct Carried<'g> {
    pub variable: Expr<'g>,
    pub first: Expr<'g>,
    pub next: Expr<'g>,
}

/// The graph of one period, with what it needs from outside.
pub(super) struct Circuit<'a, 'g> {
    pub graph: &'g Graph,
    pub scenario: &'a Scenario,
    pub conditions: Conditions<'a, 'g>,
    pub stepper: Stepper<'a, 'g>,
    pub forcing: Forcing,
    pub gains: Vec<Expr<'g>>,
    pub carried: Vec<Carried<'g>>,
    /// Standard normal draws, fresh each period.
    pub noise: Vec<Expr<'g>>,
    pub lines: Vec<DelayLine>,
    /// The variables that delay lines feed, and what must be assigned for them at the start and in each step.
    pub taps: Vec<Expr<'g>>,
    pub line_starts: Routine<'g>,
    pub line_steps: Routine<'g>,
    /// Periods so far.
    pub count: Expr<'g>,
    pub state: Vec<Expr<'g>>,
    /// The last period's commands, and the inputs that acted at its end.
    pub previous: Vec<Expr<'g>>,
    pub acting: Vec<Expr<'g>>,
}

/// What happens in a period.
pub(super) struct Period<'g> {
    /// The plant at its start and its end, with the commands as its inputs.
    pub before: Point<Expr<'g>>,
    pub after: Point<Expr<'g>>,
    pub measured: Vec<Expr<'g>>,
    pub memory: Vec<Expr<'g>>,
    pub next_memory: Vec<Expr<'g>>,
    /// The true outputs at the start of the case.
    pub first_outputs: Vec<Expr<'g>>,
    /// The inputs as they reach the plant, after delays and disturbances, at its start and its end.
    pub opening: Vec<Expr<'g>>,
    pub closing: Vec<Expr<'g>>,
    /// The plant at the start of each substep, if a time signal is too fast for the period's own sample to stand for it.
    pub substep_samples: Vec<Sample<'g>>,
    /// The state at the end, had the period been stepped more finely.
    pub finer: Option<Vec<Expr<'g>>>,
}

/// The plant at one instant, with the inputs that act on it, and the fraction of the period that this stands for.
pub(super) struct Sample<'g> {
    pub point: Point<Expr<'g>>,
    pub weight: Expr<'g>,
}

/// Part of a period with steady commands, and the fractions of the period at which it starts and ends.
struct Stretch<'g> {
    from: Expr<'g>,
    to: Expr<'g>,
    commands: Vec<Expr<'g>>,
}

impl<'a, 'g> Circuit<'a, 'g> {
    pub fn new(graph: &'g Graph, scenario: &'a Scenario) -> Result<Self> {
        let conditions = Conditions::with_drawn_variables(scenario, graph);
        let (count, inputs) = (graph.variable(), scenario.model.inputs.len());
        let (state, previous, acting) =
            (graph.variables(scenario.model.states.len()), graph.variables(inputs), graph.variables(inputs));
        // Asking for substeps asks for an integrator.
        let integrator = scenario.rig.integrator.or(scenario.rig.substeps.map(|_| super::Integrator::Rk4));
        let stepper =
            Stepper::new(&scenario.model, &conditions.point(count, &state, &acting)?, integrator, &conditions.columns);
        let (gains, carried, noise, lines, taps, line_starts, line_steps) = Default::default();
        Ok(Self {
            graph,
            scenario,
            conditions,
            stepper,
            forcing: Forcing::new(scenario)?,
            gains,
            carried,
            noise,
            lines,
            taps,
            line_starts,
            line_steps,
            count,
            state,
            previous,
            acting,
        })
    }

    /// The time after `count` periods.
    pub fn time(&self, count: Expr<'g>) -> Expr<'g> {
        let (a, b) = self.scenario.period_ratio();
        count * a / b
    }

    /// A new carried variable, which starts at `first` and becomes `next` of itself.
    pub fn carry(&mut self, first: Expr<'g>, next: impl FnOnce(Expr<'g>) -> Expr<'g>) -> Expr<'g> {
        let variable = self.graph.variable();
        self.carried.push(Carried { variable, first, next: next(variable) });
        variable
    }

    fn carry_all(&mut self, variables: &[Expr<'g>], firsts: &[Expr<'g>], nexts: &[Expr<'g>]) {
        let all = variables.iter().zip(firsts).zip(nexts);
        self.carried.extend(all.map(|((&variable, &first), &next)| Carried { variable, first, next }));
    }

    /// Wires one period. With `audit`, the plant is also stepped more finely, for comparison.
    pub fn wire(&mut self, law: &Law, limits: &[Limit], substeps: usize, audit: bool) -> Result<Period<'g>> {
        let (graph, scenario, conditions) = (self.graph, self.scenario, self.conditions.clone());
        let (model, period, zero) = (&scenario.model, scenario.rig.period, graph.constant(0.0));
        let (count, state, previous, acting) =
            (self.count, self.state.clone(), self.previous.clone(), self.acting.clone());
        let [input_delay, sensor_delay] = conditions.delays()?;
        let [longest_input, longest_sensor] =
            scenario.longest_delays()?.map(|periods| periods.min(scenario.task.steps));
        let (input_lag, switch) = split_delay(input_delay, period);
        let (sensor_lag, sensor_fraction) = split_delay(sensor_delay, period);
        let at_rest = graph.constants(&scenario.operating.input);
        let first = conditions.point(zero, conditions.parts()[0], &at_rest)?;
        let now = conditions.point(self.time(count), &state, &acting)?;

        // The sensors, and the law.
        let first_outputs = model.sensors.call(graph, &first.arguments());
        let outputs = if sensor_delay.is_zero() {
            model.sensors.call(graph, &now.arguments())
        } else {
            graph.variables(first_outputs.len())
        };
        self.noise = graph.variables(scenario.rig.noise.iter().filter(|&&noise| noise > 0.0).count());
        self.gains = graph.variables(law.gains);
        let measured = self.measure(&outputs);
        let first_signals = Signals::new(&self.measure(&first_outputs), &first.reference, &at_rest, limits, period);
        let memory = graph.variables(law.memory.len());
        let step = law.step(&Signals::new(&measured, &now.reference, &previous, limits, period), &memory, &self.gains);
        let first_memory = law.start(&first_signals, &self.gains);

        // The inputs change at `switch`, and the sensors are read at `reading`, both as shares of the period.
        let (older, newer): (Vec<_>, Vec<_>) = step
            .commands
            .iter()
            .zip(&at_rest)
            .map(|(&command, &rest)| self.delay_command(command, rest, (input_lag, switch), longest_input))
            .unzip();
        let reading = 1.0 - sensor_fraction;
        let edges = sort_edges(graph, [vec![switch, reading], self.forcing.build_cuts(&conditions, period)?].concat());
        let mut stretches = Vec::new();
        for edge in edges.windows(2).filter(|edge| edge[0] != edge[1]) {
            let switched = if switch.is_zero() || edge[0] == switch {
                graph.constant(1.0)
            } else if edge[1] == switch {
                zero
            } else {
                switch.at_most(edge[0] + 1e-10)
            };
            let commands: Vec<_> =
                newer.iter().zip(&older).map(|(&newer, &older)| switched.select(newer, older)).collect();
            stretches.push(Stretch { from: edge[0], to: edge[1], commands });
        }
        let opening = conditions.disturbed(&select_opening_commands(&stretches), now.time)?;
        // A plant without continuous states sees a disturbance only at the samples.
        let closing_time =
            now.time + if model.discrete.contains(&false) { period - self.time_tolerance() } else { 0.0 };
        let closing = conditions.disturbed(&stretches[stretches.len() - 1].commands, closing_time)?;

        let start = Point { input: opening.clone(), ..now.clone() };
        let (ends, substep_samples) = self.cross(&start, &stretches, substeps, false)?;
        let last = &ends[ends.len() - 1];
        let finer = audit
            .then(|| self.cross(&start, &stretches, substeps, true))
            .transpose()?
            .and_then(|(mut ends, _)| ends.pop());
        if !sensor_delay.is_zero() {
            let mut read = model.sensors.call(graph, &last.arguments());
            for (stretch, end) in stretches.iter().zip(&ends).rev().skip(1).filter(|_| !sensor_fraction.is_zero()) {
                let here =
                    if stretch.to == reading { graph.constant(1.0) } else { reading.at_most(stretch.to + 1e-10) };
                read = model
                    .sensors
                    .call(graph, &end.arguments())
                    .into_iter()
                    .zip(read)
                    .map(|(y, later)| here.select(y, later))
                    .collect();
            }
            for ((&tap, source), &first) in outputs.iter().zip(read).zip(&first_outputs) {
                self.delay_line(source, first, &[(tap, sensor_lag + 1.0)], longest_sensor + 1);
            }
        }

        self.carry_all(&[count], &[zero], &[count + 1.0]);
        self.carry_all(&state, &first.state, &last.state);
        self.carry_all(&acting, &at_rest, &closing);
        self.carry_all(&previous, &at_rest, &step.commands);
        self.carry_all(&memory, &first_memory, &step.memory);
        let after = Point {
            previous: previous.clone(),
            ..conditions.point(self.time(count + 1.0), &last.state, &step.commands)?
        };
        let before = Point { input: step.commands, previous, ..now };
        Ok(Period {
            before,
            after,
            measured,
            memory,
            next_memory: step.memory,
            first_outputs,
            opening,
            closing,
            substep_samples,
            finer: finer.map(|end| end.state),
        })
    }

    /// The plant once a case has ended, with the last commands as its inputs.
    pub fn ending(&mut self) -> Result<Point<Expr<'g>>> {
        let earlier = self.previous.clone().into_iter().zip(self.graph.constants(&self.scenario.operating.input));
        let previous = earlier.map(|(previous, rest)| self.carry(rest, |_| previous)).collect();
        Ok(Point { previous, ..self.conditions.point(self.time(self.count), &self.state, &self.previous)? })
    }

    /// The outputs with their noise, rounded to the encoders' steps.
    fn measure(&self, outputs: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let (rig, mut draws) = (&self.scenario.rig, self.noise.iter());
        let measure = |((&output, &noise), &step): ((&Expr<'g>, &f64), &f64)| {
            let noisy = (noise > 0.0).then(|| draws.next()).flatten().map_or(output, |&draw| output + noise * draw);
            if step > 0.0 { (noisy * step.recip() + 0.5).floor() * step } else { noisy }
        };
        outputs.iter().zip(&rig.noise).zip(&rig.resolution).map(measure).collect()
    }

    /// The commands that act before and after the switch: those of `lag + 1` and of `lag` periods ago.
    fn delay_command(
        &mut self,
        command: Expr<'g>,
        rest: Expr<'g>,
        (lag, switch): (Expr<'g>, Expr<'g>),
        longest: usize,
    ) -> (Expr<'g>, Expr<'g>) {
        let (older, newer) = (self.graph.variable(), self.graph.variable());
        let taps = [(!switch.is_zero()).then(|| (older, lag + 1.0)), (!lag.is_zero()).then_some((newer, lag))];
        self.delay_line(command, rest, &taps.into_iter().flatten().collect::<Vec<_>>(), longest + 1);
        (older, lag.select(newer, command))
    }

    fn delay_line(&mut self, value: Expr<'g>, first: Expr<'g>, taps: &[(Expr<'g>, Expr<'g>)], length: usize) {
        if taps.is_empty() {
            return;
        }
        let (source, initial, lags) = (self.graph.variable(), self.graph.variable(), self.graph.variables(taps.len()));
        self.line_steps.push((source, value));
        self.line_starts.push((initial, first));
        self.line_starts.extend(lags.iter().zip(taps).map(|(&variable, &(_, lag))| (variable, lag)));
        self.taps.extend(taps.iter().map(|&(tap, _)| tap));
        self.lines.push(DelayLine {
            source: source.slot(),
            initial: initial.slot(),
            taps: taps.iter().zip(&lags).map(|((tap, _), lag)| (tap.slot(), lag.slot())).collect(),
            uniform: taps.iter().all(|(_, lag)| lag.value().is_some()),
            length,
        });
    }

    /// Whether the plant is stepped without integration error.
    pub fn is_exact(&self) -> bool {
        self.stepper.is_exact() && !self.forcing.is_varying
    }

    /// Times closer than this count as one instant.
    fn time_tolerance(&self) -> f64 {
        1e-7 * self.scenario.rig.period + 1e-14 * self.scenario.duration()
    }

    /// The plant at the end of each stretch, from `now` at the period's start. Discrete states change at the end of the
    /// last, from their values at `now`. With `finer`, the plant takes over twice the steps. Also returns
    /// [`Period::substep_samples`].
    fn cross(
        &mut self,
        now: &Point<Expr<'g>>,
        stretches: &[Stretch<'g>],
        substeps: usize,
        finer: bool,
    ) -> Result<(Vec<Point<Expr<'g>>>, Vec<Sample<'g>>)> {
        let (graph, model, period) = (self.graph, &self.scenario.model, self.scenario.rig.period);
        let (forcing, tolerance, time) = (self.forcing.clone(), self.time_tolerance(), graph.variable());
        let drawn: Vec<_> = self.conditions.columns.iter().copied().filter(|column| column.value().is_none()).collect();
        let disturbances = self.conditions.disturbed(&vec![graph.constant(0.0); model.inputs.len()], time)?;
        let signals = Function::new(
            graph,
            &[&[time], &drawn[..]].concat(),
            &[disturbances, self.conditions.parameters(time)?].concat(),
        );

        let (mut ends, mut samples): (Vec<Point<Expr>>, _) = (Vec::new(), Vec::new());
        for Stretch { from, to, commands } in stretches {
            let update = |point: Point<Expr<'g>>| {
                let mut disturbances = signals.call(graph, &[&[point.time], &drawn[..]].concat());
                let parameters = disturbances.split_off(commands.len());
                Point {
                    input: commands.iter().zip(disturbances).map(|(&command, added)| command + added).collect(),
                    parameters,
                    ..point
                }
            };
            let at = |fraction: Expr<'g>, state: Vec<Expr<'g>>| Point {
                state,
                time: now.time + fraction * period,
                ..now.clone()
            };
            let (mut state, width) = (ends.last().unwrap_or(now).state.clone(), *to - *from);
            let count_steps = |substeps: usize| {
                width.value().map_or(substeps, |width| (width * substeps as f64 - 1e-9).ceil().max(1.0) as usize)
            };
            let steps = count_steps(substeps);
            let end = if forcing.is_varying {
                let split = |start, end| forcing.split(start, end, tolerance, &drawn);
                let varying =
                    Varying { update: &update, split: &split, segment_count: forcing.count_segments(), tolerance };
                let (mut from, mut steps) = (*from, steps);
                if finer {
                    // An irrational first step keeps any ripple from aliasing in both step sizes.
                    steps = (2 * steps).max(count_steps(forcing.least_substeps.min(limits::SUBSTEPS)));
                    let first = width * (FRAC_1_SQRT_2 / (steps + 1) as f64);
                    state = self.stepper.advance_varying(at(from, state), first * period, 1, &varying)?.remove(0);
                    from = from + first;
                }
                let (length, weight) = ((*to - from) * period, (*to - from) / steps as f64);
                for (step, next) in self
                    .stepper
                    .advance_varying(at(from, state.clone()), length, steps, &varying)?
                    .into_iter()
                    .enumerate()
                {
                    let point = at(from + weight * step as f64, std::mem::replace(&mut state, next));
                    samples.extend(
                        (forcing.has_fast_oscillation && !finer).then(|| Sample { point: update(point), weight }),
                    );
                }
                update(at(*to - tolerance / period, state))
            } else {
                // The signals are constant, and the middle of the stretch is the furthest from their jumps.
                let held = update(at(if model.discrete.contains(&false) { (*from + *to) / 2.0 } else { *from }, state));
                let freeze = |point: Point<Expr<'g>>| Point { time: held.time, ..point };
                let steps = if finer { 2 * steps + 1 } else { steps };
                Point { state: self.stepper.advance_with(held.clone(), width * period, steps, &freeze)?, ..held }
            };
            ends.push(Point { time: now.time + *to * period, ..end });
        }
        if let (Some(last), true) = (ends.last_mut(), model.discrete.contains(&true)) {
            for (index, next) in model.dynamics.call(graph, &now.arguments()).into_iter().enumerate() {
                if model.discrete[index] {
                    last.state[index] = next;
                }
            }
        }
        Ok((ends, samples))
    }
}

/// Zero, the distinct `cuts` of a period in rising order, and one.
fn sort_edges<'g>(graph: &'g Graph, cuts: Vec<Expr<'g>>) -> Vec<Expr<'g>> {
    let (mut known, mut sorted) = (graph.constants(&[0.0, 1.0]), Vec::<Expr>::new());
    for mut cut in cuts {
        let is_same =
            |other: &Expr| *other == cut || other.value().zip(cut.value()).is_some_and(|(a, b)| (a - b).abs() < 1e-10);
        if !known.iter().any(is_same) {
            known.push(cut);
            sorted.iter_mut().for_each(|edge| (*edge, cut) = ((*edge).min(cut), (*edge).max(cut)));
            sorted.push(cut);
        }
    }
    [&known[..1], &sorted, &known[1..2]].concat()
}

/// The commands that act as the period starts. A stretch of no length does not act.
fn select_opening_commands<'g>(stretches: &[Stretch<'g>]) -> Vec<Expr<'g>> {
    stretches.iter().rev().fold(stretches[stretches.len() - 1].commands.clone(), |later, stretch| {
        stretch.commands.iter().zip(later).map(|(&own, later)| stretch.to.select(own, later)).collect()
    })
}
