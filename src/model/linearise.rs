//! A plant near its operating point, in continuous time and as a sampled loop sees it.

use std::ops::Range;

use upright_graph::{Expr, Function, Graph};

use super::{Model, OperatingPoint};
use crate::base::error::{Error, Result};
use crate::linear::{Complex, Matrix, System, Time, compute_eigenvalues, transition};

/// The derivatives of a plant's dynamics and sensors.
#[derive(Clone, Debug)]
pub struct Linearised {
    /// A discrete state's row gives its next value.
    pub system: System,
    /// The dynamics' derivative by `prev(u)`.
    by_previous: Matrix,
    /// The dynamics' derivative by `ref(y)`.
    by_reference: Matrix,
    discrete: Vec<bool>,
    /// The plant's own dead time.
    pub delay: f64,
}

/// `x⁺ = A x + B v + B_held v⁻ + B_ref r` and `y = C x + D v⁻`, where `v` is the command of `lag` periods ago and
/// `v⁻` the one before it.
#[derive(Clone, Debug)]
pub struct Sampled {
    pub system: System,
    pub b_held: Matrix,
    pub b_reference: Matrix,
    pub lag: usize,
}

/// Constant columns as a matrix.
pub fn matrix_from_columns(rows: usize, columns: &[Vec<Expr>]) -> Matrix {
    Matrix::from_fn(rows, columns.len(), |row, column| columns[column][row].value().unwrap_or(f64::NAN))
}

/// The derivatives of `function` at `arguments`, with a column for each of `inputs`.
pub fn compute_jacobian(function: &Function, arguments: &[f64], inputs: Range<usize>) -> Matrix {
    Matrix::from_vec(function.shape().1, inputs.len(), function.jacobian_at(arguments, inputs).concat())
}

/// A delay as whole periods and a fraction of one. A delay within rounding of whole periods has no fraction.
pub fn split_delay(delay: Expr<'_>, period: f64) -> (Expr<'_>, Expr<'_>) {
    let periods = delay / period;
    let whole = (periods + 1e-9).floor();
    let fraction = periods - whole;
    (whole, fraction * fraction.greater(1e-9))
}

impl Linearised {
    pub fn new(model: &Model, operating: &OperatingPoint) -> Result<Self> {
        let arguments = operating.point().arguments();
        let (n, m, p) = (model.states.len(), model.inputs.len(), model.outputs.len());
        let references = arguments.len() - 1 - p..arguments.len() - 1;
        let dynamics = |inputs| compute_jacobian(&model.dynamics, &arguments, inputs);
        let sensors = |inputs| compute_jacobian(&model.sensors, &arguments, inputs);
        let system = System { a: dynamics(0..n), b: dynamics(n..n + m), c: sensors(0..n), d: sensors(n..n + m) };
        let (by_previous, by_reference) = (dynamics(n + m..n + 2 * m), dynamics(references));

        let parts = [&system.a, &system.b, &by_previous, &by_reference].map(|matrix| (matrix, &model.states));
        for (matrix, names) in parts.into_iter().chain([(&system.c, &model.outputs), (&system.d, &model.outputs)]) {
            if let Some(row) = matrix.row_iter().position(|row| !row.iter().all(|slope| slope.abs() < 1e100)) {
                return Err(Error::input(format!(
                    "the equation for `{}` has no finite slope at the operating point: look for a division by zero or \
                     a root of zero, or give an `operating_point`",
                    names[row]
                )));
            }
        }
        let delay = model.delay_with(&operating.parameters)?;
        Ok(Self { system, by_previous, by_reference, discrete: model.discrete.clone(), delay })
    }

    /// Whether the plant can be described without a period.
    pub fn time(&self) -> Time {
        let sampled = self.discrete.contains(&true) || self.by_previous.amax() > 0.0;
        if sampled { Time::Discrete } else { Time::Continuous }
    }

    /// The poles in continuous time, with integrators at exactly zero. Only a plant with discrete states uses `period`.
    pub fn compute_poles(&self, period: f64) -> Vec<Complex> {
        match self.time() {
            Time::Continuous => self.system.compute_continuous_poles(Time::Continuous, period),
            Time::Discrete => self.sampled(period, 0.0).without_lag().compute_continuous_poles(Time::Discrete, period),
        }
    }

    /// The plant with its stable modes moved to a decay of at least 10⁻⁹ in a `period`. Sampling would round a slower
    /// one to z = 1, where a zero that cancels it would make every loop look marginal.
    pub fn with_resolvable_modes(mut self, period: f64) -> Self {
        let least_rate = 1e-9 / period;
        let mut slow_poles = compute_eigenvalues(&self.system.a, 8.0 * f64::EPSILON);
        slow_poles.retain(|pole| pole.norm() < least_rate && pole.norm() > 0.0);
        if self.time() == Time::Continuous && !slow_poles.is_empty() && slow_poles.iter().all(|pole| pole.re < 0.0) {
            self.system.a.set_diagonal(&self.system.a.diagonal().add_scalar(-least_rate));
        }
        self
    }

    /// The plant without the states that only keep count, such as a motor's angle under speed control: those that
    /// neither decay nor act on any other, and that none of the `outputs` shows.
    pub fn without_idle_states(&self, outputs: &[usize]) -> Self {
        let System { a, b, c, d } = &self.system;
        let mut kept: Vec<usize> = (0..a.nrows()).collect();
        let idle = |kept: &[usize], j: usize| {
            kept.iter().all(|&i| a[(i, j)] == f64::from(i == j && self.discrete[j]))
                && outputs.iter().all(|&i| c[(i, j)] == 0.0)
        };
        while let Some(position) = kept.iter().position(|&state| idle(&kept, state)).filter(|_| kept.len() > 1) {
            kept.remove(position);
        }
        Self {
            system: System {
                a: a.select_rows(&kept).select_columns(&kept),
                b: b.select_rows(&kept),
                c: c.select_columns(&kept),
                d: d.clone(),
            },
            by_previous: self.by_previous.select_rows(&kept),
            by_reference: self.by_reference.select_rows(&kept),
            discrete: kept.iter().map(|&state| self.discrete[state]).collect(),
            delay: self.delay,
        }
    }

    /// The exact discretisation for an input that is held each `period` and arrives after `delay`.
    pub fn sampled(&self, period: f64, delay: f64) -> Sampled {
        let graph = Graph::new();
        let (lag, fraction) = split_delay(graph.constant(delay), period);
        let (lag, fraction) = (lag.value().unwrap_or(0.0) as usize, fraction.value().unwrap_or(0.0));

        let only = |discrete: bool| {
            Matrix::from_diagonal(&self.discrete.iter().map(|&is| f64::from(is == discrete)).collect::<Vec<_>>().into())
        };
        let (flows, jumps) = (only(false), only(true));
        let System { a, b, .. } = &self.system;
        let (phi, gamma) = transition(&(&flows * a), period);
        // The new command acts for the last part of the period. A discrete state sees what acts at its start.
        let whole = &flows * gamma * &flows + &jumps;
        let late = match fraction {
            0.0 => whole.clone(),
            _ => &flows * transition(&(&flows * a), (1.0 - fraction) * period).1 * &flows,
        };
        Sampled {
            system: System { a: &flows * phi + &jumps * a, b: &late * b, ..self.system.clone() },
            b_held: (&whole - late) * b + &whole * &self.by_previous,
            b_reference: whole * &self.by_reference,
            lag,
        }
    }
}

impl Sampled {
    /// The plant from `v` to `y` as an ordinary system, with `v⁻` as further states where it matters.
    pub fn without_lag(&self) -> System {
        let System { a, b, c, d } = &self.system;
        let m = b.ncols();
        if self.b_held.amax() == 0.0 && d.amax() == 0.0 {
            return self.system.clone();
        }
        System {
            a: nalgebra::stack![a, &self.b_held; 0, Matrix::zeros(m, m)],
            b: nalgebra::stack![b; Matrix::identity(m, m)],
            c: nalgebra::stack![c, d],
            d: Matrix::zeros(c.nrows(), m),
        }
    }
}
