//! Algebraic Riccati equations, by doubling and then Newton's method.
//!
//! No gain leaves here before its residual and its closed-loop poles have been checked.

use nalgebra::DVector;

use super::balance::{balance, round_to_power_of_two};
use super::matrix::{Complex, Matrix, eigenvalues, is_tame};
use super::system::{Time, describe_mode, unreachable_modes};
use crate::base::error::{Error, Result};
use crate::base::job::checkpoint;
use crate::base::number::brief;

/// An optimal state feedback, `u = −K x`.
#[derive(Clone, Debug)]
pub struct Regulator {
    /// The gain K.
    pub gain: Matrix,
    /// The stabilising solution P: the cost from a state x is `xᵀ P x`.
    pub cost: Matrix,
    /// The eigenvalues of `A − B K`.
    pub poles: Vec<Complex>,
}

/// The gain that minimises `∫ xᵀQx + uᵀRu dt` for `x' = A x + B u`.
///
/// ```
/// use upright::{Matrix, lqr};
///
/// let a = Matrix::from_row_slice(2, 2, &[0.0, 1.0, 0.0, 0.0]);
/// let b = Matrix::from_row_slice(2, 1, &[0.0, 1.0]);
/// let regulator = lqr(&a, &b, &Matrix::identity(2, 2), &Matrix::identity(1, 1))?;
/// assert!((regulator.gain[1] - 3_f64.sqrt()).abs() < 1e-12);
/// # Ok::<(), upright::Error>(())
/// ```
///
/// # Errors
/// If the sizes disagree, Q is not positive semidefinite, R is not positive definite, an unstable mode cannot be
/// reached, or Q puts no weight on a mode at the edge of stability.
pub fn lqr(a: &Matrix, b: &Matrix, q: &Matrix, r: &Matrix) -> Result<Regulator> {
    checked(Time::Continuous, a, b, q, r)
}

/// The gain that minimises `Σ xᵀQx + uᵀRu` for `x⁺ = A x + B u`.
///
/// # Errors
/// As for [`lqr`].
pub fn dlqr(a: &Matrix, b: &Matrix, q: &Matrix, r: &Matrix) -> Result<Regulator> {
    checked(Time::Discrete, a, b, q, r)
}

fn checked(time: Time, a: &Matrix, b: &Matrix, q: &Matrix, r: &Matrix) -> Result<Regulator> {
    let (n, m) = b.shape();
    for (name, matrix, shape) in [("A", a, (n, n)), ("B", b, (n.max(1), m.max(1))), ("Q", q, (n, n)), ("R", r, (m, m))]
    {
        if matrix.shape() != shape || !is_tame(matrix) {
            return Err(Error::input(format!("{name} must be {} × {} and finite", shape.0, shape.1)));
        }
    }
    check_weights("Q", q, false)?;
    check_weights("R", r, true)?;
    optimal_gain(time, a, b, q, r).map_err(|obstacle| obstacle.error(|mode| mode))
}

/// Checks that a weight matrix is symmetric and positive semidefinite, or `definite`.
pub fn check_weights(name: &str, weights: &Matrix, definite: bool) -> Result<()> {
    if !is_tame(weights) || (weights - weights.transpose()).amax() > 1e-10 * weights.amax() {
        return Err(Error::input(format!("{name} must be symmetric, and of a size that can be computed with")));
    }
    let least = weights.symmetric_eigenvalues().min();
    let negative_diagonal = weights.diagonal().min() < 0.0;
    match definite {
        true if weights.clone().cholesky().is_none() => Err(Error::input(format!(
            "{name} has the eigenvalue {}, but must be positive definite: give every input a positive weight",
            brief(least)
        ))),
        false if negative_diagonal || least < -1e-12 * weights.amax() => Err(Error::input(format!(
            "{name} has the eigenvalue {}, but must be positive semidefinite, or it would reward an error",
            brief(least)
        ))),
        _ => Ok(()),
    }
}

/// Why there is no stabilising solution.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    /// No input moves this mode, and it does not decay.
    Unreachable(Complex),
    /// This mode neither grows nor decays, and costs nothing.
    Unweighted(Complex),
    IllConditioned,
}

impl Obstacle {
    /// The message for a regulator, with modes as `shown` converts them.
    pub fn error(self, shown: impl Fn(Complex) -> Complex) -> Error {
        Error::input(match self {
            Self::Unreachable(mode) => format!(
                "the mode at {} does not decay and cannot be reached from any input, so no controller can stabilise \
                 the plant: check the equations, or add an input that acts on it",
                describe_mode(shown(mode))
            ),
            Self::Unweighted(mode) => format!(
                "there is no stabilising optimum, because Q puts no weight on the mode at {}, which neither grows \
                 nor decays: give the states in that mode a weight",
                describe_mode(shown(mode))
            ),
            Self::IllConditioned => {
                "the Riccati equation has no solution that passes the checks, because the plant is \
                                     nearly uncontrollable or the weights are extreme: shorten the period, or bring \
                                     the weights closer together"
                    .into()
            }
        })
    }
}

/// Solves for weights that have passed [`check_weights`].
pub fn optimal_gain(
    time: Time,
    a: &Matrix,
    b: &Matrix,
    q: &Matrix,
    r: &Matrix,
) -> std::result::Result<Regulator, Obstacle> {
    // The solver's norms and pivots compare entries, so it runs in scaled states, and in inputs of unit weight.
    let (_, states) =
        balance(&(a - Matrix::identity(a.nrows(), a.nrows()) * f64::from(time == Time::Discrete)), b, None);
    let inputs = r.diagonal().map(|weight| round_to_power_of_two(weight.sqrt().recip()));
    let from_states = states.map(f64::recip);
    let scale = |matrix: &Matrix, rows: &DVector<f64>, columns: &DVector<f64>| {
        matrix.map_with_location(|i, j, entry| entry * rows[i] * columns[j])
    };
    let (q, b) = (scale(q, &states, &states), scale(b, &from_states, &inputs));
    // One factor is left in the states' scale. It gives Q and B R⁻¹ Bᵀ equal sizes.
    let factor = Some((b.amax() / q.amax().sqrt()).sqrt()).filter(|factor| factor.is_normal());
    let factor = factor.map_or(1.0, round_to_power_of_two);
    let from_scaled = &from_states / factor;
    let (a, r) = (scale(a, &from_states, &states), scale(r, &inputs, &inputs));
    let Regulator { gain, cost, poles } = solve_scaled(time, &a, &(b / factor), &(q * factor * factor), &r)?;
    Ok(Regulator { gain: scale(&gain, &inputs, &from_scaled), cost: scale(&cost, &from_scaled, &from_scaled), poles })
}

fn solve_scaled(
    time: Time,
    a: &Matrix,
    b: &Matrix,
    q: &Matrix,
    r: &Matrix,
) -> std::result::Result<Regulator, Obstacle> {
    let problem = Problem { time, a, b, q, r };
    if let Some(regulator) = problem.solve_from(q, 1.3) {
        return Ok(regulator);
    }
    let edge = if time == Time::Continuous { 1e-9 * a.amax() } else { 1e-9 };
    if let Some(&mode) = unreachable_modes(a, b).iter().find(|&&mode| time.growth(mode) >= -edge) {
        return Err(Obstacle::Unreachable(mode));
    }
    if let Some(&mode) = unreachable_modes(&a.transpose(), q).iter().find(|&&mode| time.growth(mode).abs() <= edge) {
        return Err(Obstacle::Unweighted(mode));
    }
    // Doubling leaves alone an unstable mode that Q does not see. Any stabilising start lets Newton's method finish.
    let nudged = q + Matrix::identity(q.nrows(), q.nrows()) * if q.amax() > 0.0 { 1e-4 * q.amax() } else { 1.0 };
    [1.3, 0.37, 11.0].into_iter().find_map(|shift| problem.solve_from(&nudged, shift)).ok_or(Obstacle::IllConditioned)
}

struct Problem<'a> {
    time: Time,
    a: &'a Matrix,
    b: &'a Matrix,
    q: &'a Matrix,
    r: &'a Matrix,
}

impl Problem<'_> {
    /// Starts from the solution for the weights `start`, and corrects it until the residual stops falling.
    fn solve_from(&self, start: &Matrix, shift: f64) -> Option<Regulator> {
        let n = self.a.nrows();
        let g = self.b * self.r.clone().lu().solve(&self.b.transpose())?;
        let mut cost = self.double(self.a, &g, start, shift)?;
        let mut best: Option<(f64, Matrix, Matrix)> = None;
        for _ in 0..60 {
            let gain = self.gain(&cost)?;
            let closed = self.a - self.b * &gain;
            let (residual, error) = self.residual(&cost, &gain, &closed);
            if best.as_ref().is_some_and(|(least, ..)| *least < 1e-10 && error >= 0.5 * least) {
                break;
            }
            best = Some((error, gain, cost.clone()));
            match (error > 1e-15).then(|| self.double(&closed, &Matrix::zeros(n, n), &residual, shift)) {
                Some(Some(correction)) => cost += correction,
                _ => break,
            }
        }
        let (error, gain, cost) = best?;
        let poles = eigenvalues(&(self.a - self.b * &gain));
        (error < 1e-9 && self.time.all_stable(&poles)).then_some(Regulator { gain, cost, poles })
    }

    fn gain(&self, cost: &Matrix) -> Option<Matrix> {
        let bp = self.b.transpose() * cost;
        match self.time {
            Time::Continuous => self.r.clone().lu().solve(&bp),
            Time::Discrete => (self.r + &bp * self.b).lu().solve(&(&bp * self.a)),
        }
    }

    /// The equation's residual, and its size beside the terms that should cancel, whatever the states' units.
    fn residual(&self, cost: &Matrix, gain: &Matrix, closed: &Matrix) -> (Matrix, f64) {
        let running = self.q + gain.transpose() * self.r * gain;
        let (motion, size) = (closed.transpose() * cost, closed.abs().transpose() * cost.abs());
        let (residual, size) = match self.time {
            Time::Continuous => (&motion + motion.transpose() + &running, 2.0 * size + running.abs()),
            Time::Discrete => (motion * closed - cost + &running, size * closed.abs() + cost.abs() + running.abs()),
        };
        let floor = 1e-20 * size.amax() + f64::MIN_POSITIVE;
        let units = size.diagonal().map(|size| (size + floor).sqrt());
        let error = residual.component_div(&(&units * units.transpose())).norm();
        (residual, error)
    }

    /// Solves `X = AᵀX (I + G X)⁻¹ A + H`, or `AᵀX + X A − X G X + H = 0`. Each pass doubles the horizon.
    /// With `G = 0` these are the Lyapunov equations.
    fn double(&self, a: &Matrix, g: &Matrix, h: &Matrix, shift: f64) -> Option<Matrix> {
        let identity = Matrix::identity(a.nrows(), a.nrows());
        let (mut a, mut g, mut h) = match self.time {
            Time::Continuous => cayley(a, g, h, shift)?,
            Time::Discrete => (a.clone(), g.clone(), h.clone()),
        };
        for _ in 0..64 {
            checkpoint();
            let lu = (&identity + &g * &h).lu();
            let advanced = lu.solve(&a)?;
            let gained = a.transpose() * &h * &advanced;
            g += &a * lu.solve(&g)? * a.transpose();
            a *= advanced;
            h += &gained;
            if !is_tame(&h) || !is_tame(&a) {
                return None;
            }
            if gained.amax() <= f64::EPSILON * h.amax() && a.amax() < 1e-6 {
                return Some((&h + h.transpose()) / 2.0);
            }
        }
        None
    }
}

/// The discrete equation that has the same solution as a continuous one, by the map `(s + γ) / (s − γ)`.
fn cayley(a: &Matrix, g: &Matrix, h: &Matrix, shift: f64) -> Option<(Matrix, Matrix, Matrix)> {
    let n = a.nrows();
    // γ works best amid the closed-loop poles, whose geometric mean follows from the Hamiltonian's determinant.
    let hamiltonian = nalgebra::stack![a, -g; -h, -a.transpose()];
    let gamma = shift * hamiltonian.lu().u().diagonal().map(|pivot| pivot.abs().ln()).mean().exp();
    let shifted = a - Matrix::identity(n, n) * gamma;
    let inverse = shifted.clone().lu().try_inverse()?;
    let w = (shifted.transpose() + h * &inverse * g).lu().try_inverse()? * (2.0 * gamma);
    Some((Matrix::identity(n, n) + w.transpose(), &inverse * g * &w, w * h * inverse))
}
