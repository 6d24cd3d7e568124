//! A sampled loop, linearised at the operating point and without limits.

use std::collections::VecDeque;

use nalgebra::stack;
use upright_graph::{Expr, Function, Graph};

use crate::base::error::{Error, Result};
use crate::controller::{Controller, Signals};
use crate::linear::{Complex, Matrix, StepMeter, StepMetrics, System, eigenvalues};
use crate::model::Linearised;
use crate::simulate::{CaseEquilibrium, Instant, Scenario};

/// Closed-loop states, delays included, up to which poles are worked out.
const MOST_POLES: usize = 160;

#[derive(Clone)]
pub struct LinearLoop {
    pub(super) period: f64,
    /// The plant before sampling, and all the dead time around the loop.
    unsampled: Linearised,
    pub(super) delay: f64,
    /// From commands to outputs, but for `lag` whole periods of delay.
    pub(super) plant: System,
    pub(super) lag: usize,
    b_reference: Matrix,
    /// The law's `[A B_y B_r; C D_y D_r]`, column by column, from its open numbers.
    pub(super) law: Function,
    /// How many states that has.
    pub(super) order: usize,
    /// The law's states that integrate, with a gain that depends on its open numbers.
    tuned_integrators: Vec<usize>,
    /// Whether the law reads any output, to first order.
    pub has_feedback: bool,
    /// Each measurement's standard deviation.
    pub(super) noise: Vec<f64>,
}

impl LinearLoop {
    /// The loop of a scenario's middle case. The controller's law may still have open numbers.
    pub fn new(scenario: &Scenario, controller: &Controller) -> Result<Self> {
        Self::at(scenario, controller, &scenario.find_equilibrium(&scenario.middle_case(), Instant::Start)?)
    }

    /// The loop at the equilibrium of one case.
    pub fn at(scenario: &Scenario, controller: &Controller, equilibrium: &CaseEquilibrium) -> Result<Self> {
        let (model, period, operating) = (&scenario.model, scenario.rig.period, &equilibrium.operating);
        operating.check_balance()?;
        if !controller.law.has_slope() {
            return Err(Error::input("a law with a table has no linearisation: set `max_sensitivity = false`"));
        }
        let mut controller = Controller { period, ..controller.clone() };
        if equilibrium.has_new_set_point {
            (controller.operating_outputs, controller.operating_inputs) =
                (operating.output.clone(), operating.input.clone());
        }

        let graph = Graph::new();
        let gains = graph.variables(controller.law.gains);
        let (order, columns) = linear_law(&graph, &controller, &gains);
        let tracked = scenario.tracked();
        let is_fed_back = |output: usize| columns[order + output].iter().any(|slope| !slope.is_zero());
        let matters = |output: &usize| tracked.is_empty() || tracked.contains(output) || is_fed_back(*output);
        let unsampled = Linearised::new(model, operating)?
            .without_idle_states(&(0..model.outputs.len()).filter(matters).collect::<Vec<_>>())
            .with_resolvable_modes(period);
        let delay = unsampled.delay + equilibrium.loop_delay;
        let (plant, lag, b_reference) = sample_plant(&unsampled, period, delay);
        let is_tuned_integrator = |&state: &usize| {
            let mut entries = columns[state].iter().chain(columns.iter().map(|column| &column[state]));
            columns[state][state].value() == Some(1.0) && entries.any(|entry| entry.value().is_none())
        };
        Ok(Self {
            period,
            unsampled,
            delay,
            plant,
            lag,
            b_reference,
            law: Function::new(&graph, &gains, &columns.concat()),
            order,
            tuned_integrators: (0..order).filter(is_tuned_integrator).collect(),
            has_feedback: (0..model.outputs.len()).any(is_fed_back),
            noise: scenario.sensor_deviations(),
        })
    }

    /// The same loop with `extra_delay` seconds more dead time.
    pub(super) fn with_extra_delay(&self, extra_delay: f64) -> Self {
        let delay = self.delay + extra_delay;
        let (plant, lag, b_reference) = sample_plant(&self.unsampled, self.period, delay);
        Self { delay, plant, lag, b_reference, ..self.clone() }
    }

    /// Whether tuning could remove integral action from the law.
    pub fn has_tuned_integrator(&self) -> bool {
        !self.tuned_integrators.is_empty()
    }

    /// The longest time in seconds that the tuned integrators take to remove a steady error, with `gains` for the
    /// law's open numbers. It is their slowest time constant with the rest of the loop at its steady state, which for
    /// a PI law around a static gain g is `(1 + kp g) / (ki g)`.
    pub fn compute_integral_time(&self, gains: &[f64]) -> f64 {
        let (System { a, b, c, .. }, m) = (self.opened(gains), self.plant.b.ncols());
        let states: Vec<usize> = self.tuned_integrators.iter().map(|state| self.plant.a.nrows() + state).collect();
        let identity = Matrix::identity(a.nrows(), a.nrows());
        let accumulated =
            (&identity - a - b.columns(0, m) * c.rows(0, m)).lu().solve(&identity.select_columns(&states));
        let slowest = |sums: Matrix| {
            eigenvalues(&sums.select_rows(&states)).iter().map(|periods| periods.norm()).reduce(f64::max)
        };
        accumulated
            .and_then(slowest)
            .filter(|periods| !periods.is_nan())
            .map_or(f64::INFINITY, |periods| periods * self.period)
    }

    /// The closed loop's order, delays included.
    pub(super) fn count_poles(&self) -> usize {
        self.plant.a.nrows() + self.order + self.lag * self.plant.b.ncols()
    }

    /// The loop cut at the delay: from the commands that arrive and the references, to the commands and the outputs.
    /// `gains` are the law's open numbers.
    pub(super) fn opened(&self, gains: &[f64]) -> System {
        let ((p, m), k) = (self.plant.d.shape(), self.order);
        let law = Matrix::from_vec(k + m, k + 2 * p, self.law.evaluate(gains));
        let part = |(row, rows), (column, columns)| law.view((row, column), (rows, columns));
        let (memory, commands, outputs, references) = ((0, k), (k, m), (k, p), (k + p, p));
        let System { a, b, c, .. } = &self.plant;
        System {
            a: stack![a, 0; part(memory, outputs) * c, part(memory, memory)],
            b: stack![b, &self.b_reference; 0, part(memory, references)],
            c: stack![part(commands, outputs) * c, part(commands, memory); c, 0],
            d: stack![0, part(commands, references); Matrix::zeros(p, m), 0],
        }
    }

    /// A finished law's closed-loop poles in z, slowest first, unless a long delay gives too many.
    pub fn poles(&self) -> Option<Vec<Complex>> {
        let System { a, b, c, .. } = self.opened(&[]);
        let (n, m) = (a.nrows(), self.plant.b.ncols());
        let (b, c, waiting) = (b.columns(0, m), c.rows(0, m), self.lag * m);
        if waiting > 0 && n + waiting > MOST_POLES {
            return None;
        }
        let mut closed = a.resize(n + waiting, n + waiting, 0.0);
        if waiting == 0 {
            closed += b * c;
        } else {
            closed.view_mut((n, 0), (m, n)).copy_from(&c);
            closed.view_mut((n + m, n), (waiting - m, waiting - m)).fill_with_identity();
            closed.view_mut((0, n + waiting - m), (n, m)).copy_from(&b);
        }
        let mut poles = eigenvalues(&closed);
        poles.sort_by(|p, q| q.norm().total_cmp(&p.norm()));
        Some(poles)
    }

    /// A stable loop's response to a unit step in one output's reference, over `steps` periods and at most
    /// 20,000. `gains` are the law's open numbers.
    pub fn step(&self, gains: &[f64], output: usize, steps: usize) -> (Vec<f64>, StepMetrics) {
        let (System { a, b, c, d }, steps) = (self.opened(gains), steps.min(20_000));
        let m = self.plant.b.ncols();
        let (arriving, commanding, showing) = (b.columns(0, m), c.rows(0, m), c.rows(m + output, 1));
        let (pushed, fed) = (b.columns(m + output, 1), d.view((0, m + output), (m, 1)));
        let closed = System {
            a: &a + arriving * commanding,
            b: stack![pushed + arriving * fed],
            c: stack![showing],
            d: Matrix::zeros(1, 1),
        };
        let mut meter = StepMeter::new(closed.response(1.0.into()).0[0].re);

        let (mut state, mut command) = (Matrix::zeros(a.nrows(), 1), Matrix::zeros(m, 1));
        let mut waiting = VecDeque::from(vec![Matrix::zeros(m, 1); self.lag.min(steps + 1)]);
        let (mut response, mut next) = (Vec::with_capacity(steps + 1), state.clone());
        for step in 0..=steps {
            meter.push(step as f64 * self.period, *response.push_mut(showing.tr_dot(&state)));
            command.copy_from(&fed);
            command.gemm(1.0, &commanding, &state, 1.0);
            waiting.push_back(command);
            command = waiting.pop_front().unwrap_or_default();
            next.copy_from(&pushed);
            next.gemm(1.0, &a, &state, 1.0);
            next.gemm(1.0, &arriving, &command, 1.0);
            std::mem::swap(&mut state, &mut next);
        }
        (response, meter.finish())
    }
}

/// The `plant` sampled each `period` behind `delay`: the system, its whole periods of lag, and its matrix for references.
fn sample_plant(plant: &Linearised, period: f64, delay: f64) -> (System, usize, Matrix) {
    let sampled = plant.sampled(period, delay);
    let system = sampled.without_lag();
    let b_reference = sampled.b_reference.resize_vertically(system.a.nrows(), 0.0);
    (system, sampled.lag, b_reference)
}

/// A law's order and the columns of its matrices. Its states are its memory and its last commands, without those that
/// the signals never move or that never move a command, as learning weights do not to first order.
pub(super) fn linear_law<'g>(
    graph: &'g Graph,
    controller: &Controller,
    gains: &[Expr<'g>],
) -> (usize, Vec<Vec<Expr<'g>>>) {
    let (p, m, cells) = (controller.outputs.len(), controller.inputs.len(), controller.law.memory.len());
    let scratch = Graph::new();
    let [memory, previous, measured, reference, open] =
        [cells, m, p, p, gains.len()].map(|size| scratch.variables(size));
    let step =
        controller.law.step(&Signals::unlimited(&measured, &reference, &previous, controller.period), &memory, &open);
    let results = [step.memory, step.commands.clone(), step.commands].concat();
    let function = Function::new(&scratch, &[memory, previous, measured, reference, open].concat(), &results);

    let (rest, memory) = controller.at_rest(graph, gains);
    let states = cells + m;
    let columns = function.jacobian(
        graph,
        &[&memory[..], &rest.previous, &rest.measured, &rest.reference, gains].concat(),
        0..states + 2 * p,
    );
    let spread = |mut reached: Vec<usize>, linked: &dyn Fn(usize, usize) -> bool| {
        let mut index = 0;
        while let Some(&from) = reached.get(index) {
            reached.extend((0..states).filter(|to| linked(from, *to) && !reached.contains(to)).collect::<Vec<_>>());
            index += 1;
        }
        reached
    };
    let moved = spread((states..states + 2 * p).collect(), &|from, to| !columns[from][to].is_zero());
    let moving = spread((states..states + m).collect(), &|from, to| !columns[to][from].is_zero());
    let kept: Vec<usize> = (0..states).filter(|state| moved.contains(state) && moving.contains(state)).collect();
    let column =
        |column: usize| kept.iter().copied().chain(states..states + m).map(|row| columns[column][row]).collect();
    (kept.len(), kept.iter().copied().chain(states..states + 2 * p).map(column).collect())
}
