//! Finds states and inputs at which a plant stays: by Newton's method, by continuation, and from several starts.

use nalgebra::DVector;
use rand::RngExt;
use upright_graph::{Function, Graph};

use super::{Model, compute_jacobian};
use crate::base::job::checkpoint;
use crate::base::random::Stream;
use crate::linear::{Matrix, least_squares};

/// The relative residual that the rounding of typed numbers explains.
const TYPED_TOLERANCE: f64 = 1e-4;
/// The relative residual that a global search must reach, so that a stalled iteration does not pass for a solution.
const CONVERGED_TOLERANCE: f64 = 1e-9;
const NEWTON_ITERATIONS: usize = 60;
const CONTINUATION_STEPS: usize = 200;

/// Its functions take the states and then the inputs. `free` lists the indices of those that a search may move.
pub(super) struct EquilibriumSolver {
    /// Each state's rate or change in a period, and then each set point's error.
    residual: Function,
    pub outputs: Function,
    state_count: usize,
}

impl EquilibriumSolver {
    /// `set_points` gives the index and the value of each output that the equilibrium must have.
    pub fn new(model: &Model, parameters: &[f64], set_points: &[(usize, f64)]) -> Self {
        let graph = Graph::new();
        let mut point = model.unknown_point(&graph);
        point.previous = point.input.clone();
        point.parameters = graph.constants(parameters);
        point.time = graph.constant(0.0);
        point.reference.fill(point.time);
        // At an equilibrium, each output's reference is the output itself.
        point.reference = model.sensors.call(&graph, &point.arguments());
        let mut residual = model.dynamics.call(&graph, &point.arguments());
        for index in (0..residual.len()).filter(|&index| model.discrete[index]) {
            residual[index] = residual[index] - point.state[index];
        }
        residual.extend(set_points.iter().map(|&(output, value)| point.reference[output] - value));
        let unknowns = [point.state, point.input].concat();
        Self {
            residual: Function::new(&graph, &unknowns, &residual),
            outputs: Function::new(&graph, &unknowns, &point.reference),
            state_count: model.states.len(),
        }
    }

    /// The first state that moves at `values` by more than typed numbers explain, and its rate.
    pub fn find_imbalance(&self, values: &[f64]) -> Option<(usize, f64)> {
        self.find_violation(values, TYPED_TOLERANCE)
    }

    /// Newton's method from `start`.
    pub fn solve_from(&self, start: &[f64], free: &[usize]) -> Option<Vec<f64>> {
        Some(self.run_newton(start.to_vec(), free)).filter(|values| self.find_imbalance(values).is_none())
    }

    /// Newton's method from `start`, and then from ones, since `u^2` and `sqrt(x)` give no direction at zero.
    pub fn solve_locally(&self, start: &[f64], free: &[usize]) -> Option<Vec<f64>> {
        self.solve_from(start, free).or_else(|| self.solve_from(&replace_free(start, free, || 1.0), free))
    }

    /// Continuation and Newton's method, from `start` and from seeded starts of every magnitude.
    pub fn solve_globally(&self, start: &[f64], free: &[usize]) -> Option<Vec<f64>> {
        let mut generator = Stream::new(0).named("equilibrium").generator();
        let work = start.len().pow(3) + 20 * start.len() * self.residual.size();
        let start_count = if free.is_empty() { 0 } else { (2_000_000 / work).min(60) };
        let random_starts = (0..start_count).map(|index| {
            // Most physical quantities are positive and within a few decades of one.
            let (decades, negative_fraction) = if index % 2 == 0 { (3.0, 0.0) } else { (8.0, 0.25) };
            replace_free(start, free, || {
                let sign = if generator.random_bool(negative_fraction) { -1.0 } else { 1.0 };
                sign * libm::exp10(generator.random_range(-decades..decades))
            })
        });
        let is_converged = |values: &Vec<f64>| self.find_violation(values, CONVERGED_TOLERANCE).is_none();
        [start.to_vec()].into_iter().chain(random_starts).find_map(|start| {
            Some(self.run_newton(self.run_continuation(start.clone(), free), free))
                .filter(is_converged)
                .or_else(|| Some(self.run_newton(start, free)).filter(is_converged))
        })
    }

    fn compute_residual(&self, values: &[f64]) -> DVector<f64> {
        self.residual.evaluate(values).into()
    }

    /// The Jacobian, with zero for each entry that is not finite.
    fn compute_jacobian(&self, values: &[f64]) -> Matrix {
        checkpoint();
        compute_jacobian(&self.residual, values, 0..values.len())
            .map(|entry| if entry.is_finite() { entry } else { 0.0 })
    }

    /// The first residual that exceeds `tolerance` times the size of its terms.
    fn find_violation(&self, values: &[f64], tolerance: f64) -> Option<(usize, f64)> {
        let residual = self.compute_residual(values);
        if residual.iter().all(|&rate| rate == 0.0) {
            return None;
        }
        // The second term is the rounding that a solver leaves in a value which should be zero.
        let errors = DVector::from_iterator(values.len(), values.iter().map(|value| tolerance * value.abs() + 1e-14));
        let allowed = self.compute_jacobian(values).abs() * errors;
        residual.iter().copied().enumerate().find(|&(row, rate)| rate.is_nan() || rate.abs() > allowed[row])
    }

    /// Gauss–Newton, halving any step that does not lower the residual.
    fn run_newton(&self, mut values: Vec<f64>, free: &[usize]) -> Vec<f64> {
        for _ in 0..NEWTON_ITERATIONS {
            let residual = self.compute_residual(&values);
            if free.is_empty() || !residual.norm().is_normal() {
                break;
            }
            let (step, weights) = solve_equilibrated(self.compute_jacobian(&values).select_columns(free), &residual);
            let norm = |residual: DVector<f64>| residual.component_mul(&weights).norm();
            let current = norm(residual);
            let mut trials = (0..40).map(|halvings| subtract(&values, free, &(&step * 0.5_f64.powi(halvings))));
            let Some(better) = trials.find(|trial| norm(self.compute_residual(trial)) < current) else { break };
            values = better;
        }
        values
    }

    /// Pseudo-transient continuation: implicit Euler steps along the plant's own motion, which pass the local minima of
    /// the residual that stop Newton's method. The steps grow, so they also converge to an unstable equilibrium.
    fn run_continuation(&self, mut values: Vec<f64>, free: &[usize]) -> Vec<f64> {
        let free_states: Vec<usize> = free.iter().copied().filter(|&index| index < self.state_count).collect();
        let fastest_rate =
            self.compute_jacobian(&values).select_columns(&free_states).iter().fold(0.0, |a, b| b.abs().max(a));
        let mut inverse_step = fastest_rate;
        for _ in 0..CONTINUATION_STEPS {
            if inverse_step <= 1e-14 * fastest_rate {
                break;
            }
            let mut matrix = self.compute_jacobian(&values);
            free_states.iter().for_each(|&state| matrix[(state, state)] -= inverse_step);
            let step = solve_equilibrated(matrix.select_columns(free), &self.compute_residual(&values)).0;
            let trial = subtract(&values, free, &step);
            if self.compute_residual(&trial).norm().is_finite() {
                (values, inverse_step) = (trial, inverse_step / 1.5);
            } else {
                inverse_step *= 4.0;
            }
        }
        values
    }
}

/// Solves `matrix · step = residual` by least squares, with each row scaled so that no equation's unit dominates.
/// Returns the step and the rows' weights.
fn solve_equilibrated(matrix: Matrix, residual: &DVector<f64>) -> (DVector<f64>, DVector<f64>) {
    let invert = |size: f64| if size.is_normal() { size.recip() } else { 1.0 };
    let weights = DVector::from_iterator(matrix.nrows(), matrix.row_iter().map(|row| invert(row.amax())));
    let right_side = Matrix::from_iterator(matrix.nrows(), 1, residual.component_mul(&weights).iter().copied());
    let step = least_squares(&matrix.map_with_location(|row, _, entry| entry * weights[row]), &right_side);
    (step.column(0).into(), weights)
}

fn subtract(values: &[f64], free: &[usize], step: &DVector<f64>) -> Vec<f64> {
    let mut moved = values.to_vec();
    free.iter().zip(step).for_each(|(&index, step)| moved[index] -= step);
    moved
}

fn replace_free(values: &[f64], free: &[usize], mut generate: impl FnMut() -> f64) -> Vec<f64> {
    let mut replaced = values.to_vec();
    free.iter().for_each(|&index| replaced[index] = generate());
    replaced
}
