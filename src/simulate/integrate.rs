//! Moves the plant on by a stretch of time over which its commands are held.

use std::cell::RefCell;

use upright_graph::{Expr, Function, Graph};

use super::Integrator;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::controller::multiply;
use crate::linear::{Matrix, compute_transitions};
use crate::model::{Model, Point, matrix_from_columns};

/// The nodes and weights of three-point Gauss quadrature on 0 to 1.
const GAUSS: [(f64, f64); 3] =
    [(0.112_701_665_379_258_3, 5.0 / 18.0), (0.5, 8.0 / 18.0), (0.887_298_334_620_741_7, 5.0 / 18.0)];
/// Row k holds the polynomial whose integral against w(σ) is the coefficient of σᵏ/k! in the best quadratic fit of w.
const QUADRATIC_FIT: [[f64; 3]; 3] = [[9.0, -36.0, 30.0], [-36.0, 192.0, -180.0], [60.0, -360.0, 360.0]];

/// Signals that change during a stretch.
pub(super) struct Varying<'a, 'g> {
    /// Sets a point's inputs and parameters for its time.
    pub update: &'a dyn Fn(Point<Expr<'g>>) -> Point<Expr<'g>>,
    /// The edges of the segments into which jumps split the time between two others, and their most.
    pub split: &'a dyn Fn(Expr<'g>, Expr<'g>) -> Vec<Expr<'g>>,
    pub segment_count: usize,
    /// How far inside a segment its ends are evaluated, so that a jump there counts on the right side.
    pub tolerance: f64,
}

/// How the continuous states are advanced.
pub struct Stepper<'a, 'g> {
    model: &'a Model,
    graph: &'g Graph,
    /// The indices of the continuous states.
    flowing: Vec<usize>,
    integrator: Integrator,
    /// A linear plant's state matrix, column by column, where it is stepped exactly.
    state_matrix: Option<Vec<Vec<Expr<'g>>>>,
    /// The stretches whose Φ and Γ differ from case to case: each one's length, and variables for their entries.
    varying: Vec<(Expr<'g>, Vec<Expr<'g>>)>,
    /// The arguments of each evaluation of the dynamics, if they are to be kept.
    pub(super) evaluations: Option<RefCell<Vec<Vec<Expr<'g>>>>>,
}

impl<'a, 'g> Stepper<'a, 'g> {
    /// Without an `integrator`, a plant is stepped exactly if it is linear in its continuous states, with coefficients
    /// that depend only on the `per_case` variables.
    pub fn new(
        model: &'a Model,
        point: &Point<Expr<'g>>,
        integrator: Option<Integrator>,
        per_case: &[Expr<'g>],
    ) -> Self {
        let graph = point.time.graph();
        let flowing: Vec<usize> = (0..model.states.len()).filter(|&state| !model.discrete[state]).collect();
        let linear = integrator.is_none() && model.dynamics.is_affine_in(|input| flowing.contains(&input));
        let state_matrix = linear
            .then(|| model.dynamics.jacobian(graph, &point.arguments(), 0..model.states.len()))
            .map(|all| flowing.iter().map(|&j| flowing.iter().map(|&i| all[j][i]).collect()).collect::<Vec<Vec<_>>>())
            .filter(|columns| graph.variables_in(&columns.concat()).iter().all(|variable| per_case.contains(variable)));
        Self {
            model,
            graph,
            flowing,
            integrator: integrator.unwrap_or(Integrator::Rk4),
            state_matrix,
            varying: Vec::new(),
            evaluations: None,
        }
    }

    pub fn is_exact(&self) -> bool {
        self.state_matrix.is_some() || self.flowing.is_empty()
    }

    /// The state after `length`, which an integrator crosses in `steps` steps. The time runs on from that of `point`,
    /// and nothing else changes.
    pub fn advance(&mut self, point: Point<Expr<'g>>, length: Expr<'g>, steps: usize) -> Result<Vec<Expr<'g>>> {
        self.advance_with(point, length, steps, &|point| point)
    }

    /// The same with `update` applied to each point at which the dynamics are evaluated.
    pub(super) fn advance_with(
        &mut self,
        point: Point<Expr<'g>>,
        length: Expr<'g>,
        steps: usize,
        update: &dyn Fn(Point<Expr<'g>>) -> Point<Expr<'g>>,
    ) -> Result<Vec<Expr<'g>>> {
        if self.flowing.is_empty() {
            return Ok(point.state);
        }
        if self.state_matrix.is_some() {
            let transitions = self.build_transitions(length, 1);
            return Ok(self.apply_transitions(&transitions, point.state.clone(), &self.compute_forcing(update(point))));
        }
        self.check_size(steps, 1)?;
        Ok((0..steps).fold(point, |point, _| self.step(point, length / steps as f64, update)).state)
    }

    /// The same under signals that change. A linear plant follows its matrix exponential under the best quadratic fit
    /// of its forcing in each step, so its stiffness still costs nothing. Returns the state at the end of each step.
    pub(super) fn advance_varying(
        &mut self,
        mut point: Point<Expr<'g>>,
        length: Expr<'g>,
        steps: usize,
        varying: &Varying<'_, 'g>,
    ) -> Result<Vec<Vec<Expr<'g>>>> {
        self.check_size(steps, varying.segment_count)?;
        let (start, h) = (point.time, length / steps as f64);
        let transitions = self.state_matrix.is_some().then(|| self.build_transitions(h, QUADRATIC_FIT.len()));
        let advance_step = |step: usize| {
            let edges = (varying.split)(start + h * step as f64, start + h * (step + 1) as f64);
            if let Some(transitions) = &transitions {
                point.state = self.apply_transitions(
                    transitions,
                    point.state.clone(),
                    &self.fit_forcing(&point, &edges, h, varying),
                );
                return point.state.clone();
            }
            for edge in edges.windows(2) {
                let (first, last) = (edge[0] + varying.tolerance, edge[1] - varying.tolerance);
                let update =
                    |point: Point<Expr<'g>>| (varying.update)(Point { time: point.time.clamp(first, last), ..point });
                let length = if edges.len() == 2 { h } else { edge[1] - edge[0] };
                point = self.step(Point { time: edge[0], ..point.clone() }, length, &update);
            }
            point.state.clone()
        };
        Ok((0..steps).map(advance_step).collect())
    }

    fn check_size(&self, steps: usize, segment_count: usize) -> Result<()> {
        let step_size = 4 * segment_count * (self.model.dynamics.size() + 4 * self.flowing.len());
        if self.graph.size().saturating_add(steps.saturating_mul(step_size)) > limits::OPERATIONS {
            return Err(Error::input(format!(
                "with {steps} substeps, one period takes more than the limit of {} operations: shorten the period, or \
                 replace the plant's fastest dynamics by their steady state",
                limits::OPERATIONS
            )));
        }
        Ok(())
    }

    fn step(
        &self,
        point: Point<Expr<'g>>,
        h: Expr<'g>,
        update: &dyn Fn(Point<Expr<'g>>) -> Point<Expr<'g>>,
    ) -> Point<Expr<'g>> {
        let rates = |point: Point<Expr<'g>>| self.rates(&update(point));
        match self.integrator {
            Integrator::Euler => self.moved(&point, &rates(point.clone()), h),
            Integrator::Rk4 => self.rk4(&point, h, &rates),
        }
    }

    fn rates(&self, point: &Point<Expr<'g>>) -> Vec<Expr<'g>> {
        self.evaluations.iter().for_each(|evaluations| evaluations.borrow_mut().push(point.arguments()));
        self.model.dynamics.call(self.graph, &point.arguments())
    }

    fn moved(&self, point: &Point<Expr<'g>>, rates: &[Expr<'g>], by: Expr<'g>) -> Point<Expr<'g>> {
        let mut moved = Point { time: point.time + by, ..point.clone() };
        self.flowing.iter().for_each(|&i| moved.state[i] = point.state[i] + by * rates[i]);
        moved
    }

    fn rk4(
        &self,
        point: &Point<Expr<'g>>,
        h: Expr<'g>,
        rates: &dyn Fn(Point<Expr<'g>>) -> Vec<Expr<'g>>,
    ) -> Point<Expr<'g>> {
        let k1 = rates(point.clone());
        let k2 = rates(self.moved(point, &k1, h / 2.0));
        let k3 = rates(self.moved(point, &k2, h / 2.0));
        let k4 = rates(self.moved(point, &k3, h));
        let mut next = Point { time: point.time + h, ..point.clone() };
        for &i in &self.flowing {
            let halfway = (k2[i] + k3[i]) * (h / 3.0) + point.state[i];
            next.state[i] = (k1[i] + k4[i]) * (h / 6.0) + halfway;
        }
        next
    }

    /// The continuous states' rates that are left at `point` when those states are zero.
    fn compute_forcing(&self, mut point: Point<Expr<'g>>) -> Vec<Expr<'g>> {
        self.flowing.iter().for_each(|&i| point.state[i] = self.graph.constant(0.0));
        let rates = self.rates(&point);
        self.flowing.iter().map(|&i| rates[i]).collect()
    }

    /// The coefficients of the forcing's best quadratic fit over a step of length `h`, one power after another. The
    /// forcing is smooth between the `edges`.
    fn fit_forcing(
        &self,
        point: &Point<Expr<'g>>,
        edges: &[Expr<'g>],
        h: Expr<'g>,
        varying: &Varying<'_, 'g>,
    ) -> Vec<Expr<'g>> {
        let (graph, n) = (self.graph, self.flowing.len());
        let forcing_at = |fraction: Expr<'g>| {
            self.compute_forcing((varying.update)(Point { time: edges[0] + fraction * h, ..point.clone() }))
        };
        // Only differences from the middle are fitted, so a constant row stays exact.
        let middle = forcing_at(graph.constant(0.5));
        let mut coefficients = [middle.clone(), vec![graph.constant(0.0); 2 * n]].concat();
        let inner = edges[1..edges.len() - 1].iter().map(|&edge| h.select((edge - edges[0]) / h, h));
        let fractions: Vec<_> = [graph.constant(0.0)].into_iter().chain(inner).chain([graph.constant(1.0)]).collect();
        for (segment, (node, weight)) in fractions.windows(2).flat_map(|segment| GAUSS.map(|point| (segment, point))) {
            let width = segment[1] - segment[0];
            let fraction = segment[0] + width * node;
            for (row, value) in
                forcing_at(fraction).into_iter().enumerate().filter(|&(row, value)| value != middle[row])
            {
                for (power, [a, b, c]) in QUADRATIC_FIT.into_iter().enumerate() {
                    let factor = width * weight * (a + fraction * (b + fraction * c));
                    coefficients[power * n + row] = coefficients[power * n + row] + factor * (value - middle[row]);
                }
            }
        }
        coefficients
    }

    /// `[Φ Γ₀ …]` for a step of `length`, with `term_count` Γs.
    fn build_transitions(&mut self, length: Expr<'g>, term_count: usize) -> TransitionMatrix<'g> {
        let (n, columns) = (self.flowing.len(), self.state_matrix.as_deref().unwrap_or_default());
        match length.value().filter(|_| columns.iter().flatten().all(|entry| entry.value().is_some())) {
            Some(length) => {
                TransitionMatrix::Fixed(compute_transitions(&matrix_from_columns(n, columns), length, term_count))
            }
            None => TransitionMatrix::PerCase(
                self.varying.push_mut((length, self.graph.variables((1 + term_count) * n * n))).1.clone(),
            ),
        }
    }

    /// `Φ x + Σ Γₖ wₖ` for the continuous part of `state`. `forcing` holds one wₖ after another.
    fn apply_transitions(
        &self,
        transitions: &TransitionMatrix<'g>,
        mut state: Vec<Expr<'g>>,
        forcing: &[Expr<'g>],
    ) -> Vec<Expr<'g>> {
        let (graph, n) = (self.graph, self.flowing.len());
        let vector: Vec<_> = self.flowing.iter().map(|&i| state[i]).chain(forcing.iter().copied()).collect();
        let flowed = match transitions {
            TransitionMatrix::Fixed(matrix) => multiply(graph, matrix, &vector),
            TransitionMatrix::PerCase(entries) => {
                (0..n).map(|i| graph.sum(vector.iter().enumerate().map(|(j, &x)| entries[j * n + i] * x))).collect()
            }
        };
        self.flowing.iter().zip(flowed).for_each(|(&i, value)| state[i] = value);
        state
    }

    /// The variables that each case must fill before it starts, and how to work them out from `per_case`.
    pub(super) fn finish(self, per_case: &[Expr<'g>]) -> (Vec<Expr<'g>>, Option<Transitions>) {
        let (lengths, entries): (Vec<_>, Vec<_>) = self.varying.into_iter().unzip();
        let transitions = self.state_matrix.filter(|_| !lengths.is_empty()).map(|columns| Transitions {
            states: columns.len(),
            term_count: entries[0].len() / columns.len().pow(2) - 1,
            matrix_and_lengths: Function::new(self.graph, per_case, &[columns.concat(), lengths].concat()),
        });
        (entries.concat(), transitions)
    }
}

/// `[Φ Γ₀ …]`, as numbers or as variables column by column.
enum TransitionMatrix<'g> {
    Fixed(Matrix),
    PerCase(Vec<Expr<'g>>),
}

/// Works out Φ and the Γs for a case.
pub(super) struct Transitions {
    states: usize,
    term_count: usize,
    matrix_and_lengths: Function,
}

impl Transitions {
    pub fn entries(&self, case: &[f64]) -> Vec<f64> {
        let values = self.matrix_and_lengths.evaluate(case);
        let (a, lengths) = values.split_at(self.states * self.states);
        let a = Matrix::from_column_slice(self.states, self.states, a);
        lengths.iter().flat_map(|&length| Vec::from(compute_transitions(&a, length, self.term_count).data)).collect()
    }
}
