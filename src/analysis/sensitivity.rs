//! The input sensitivity S of a finished law's loop, and its stability for any delay.
//!
//! The loop is first closed without its whole periods of delay, which gives `T₀ = S₀ − I`. With the delay
//! `q = z^−lag`, `S = (I + (1 − q) T₀)⁻¹ S₀`. Unlike the open loop, these stay well conditioned down to zero frequency.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use super::LinearLoop;
use super::grid::Density;
use super::structured::{ComplexMatrix, balance_osborne, estimate_mu};
use crate::base::job::checkpoint;
use crate::linear::{Complex, System, Time, eigenvalues};

/// The growth in a period that rounding can give a marginal pole, which may be repeated.
const MARGINAL_GROWTH: f64 = 1e-7;
/// How often an interval of the frequency grid may be halved to follow the phase.
const REFINEMENTS: usize = 24;

/// Where a loop's poles lie, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stability {
    Stable,
    /// None lies outside the unit circle, but one lies on it.
    Marginal,
    Unstable,
}

impl Stability {
    pub(super) fn from_poles(poles: &[Complex]) -> Self {
        if Time::Discrete.all_stable(poles) {
            Self::Stable
        } else if poles.iter().all(|pole| pole.norm() < 1.0 + MARGINAL_GROWTH) {
            Self::Marginal
        } else {
            Self::Unstable
        }
    }
}

pub(super) struct Sensitivity<'a> {
    linear: &'a LinearLoop,
    /// T₀.
    undelayed: System,
    undelayed_poles: Vec<Complex>,
}

impl<'a> Sensitivity<'a> {
    pub fn new(linear: &'a LinearLoop) -> Self {
        let (System { a, b, c, d }, m) = (linear.opened(&[]), linear.plant.b.ncols());
        let (b, c) = (b.columns(0, m).into_owned(), c.rows(0, m).into_owned());
        let closed = System { a: a + &b * &c, b, c, d: d.view((0, 0), (m, m)).into() };
        Self { linear, undelayed_poles: eigenvalues(&closed.a), undelayed: closed.for_responses() }
    }

    /// Frequencies that resolve the poles of both the plant and the closed loop.
    pub fn build_grid(&self, density: Density) -> Vec<f64> {
        let poles = self.undelayed_poles.iter().filter(|pole| pole.norm() > 1e-9);
        self.linear.grid(density, &poles.map(|pole| pole.ln() / self.linear.period).collect::<Vec<_>>())
    }

    /// S at `omega` in rad/s, and a positive multiple of the characteristic polynomial in `1/z` there.
    fn evaluate_with_characteristic(&self, omega: f64) -> (ComplexMatrix, Complex) {
        checkpoint();
        let turn = |periods: usize| Complex::cis(periods as f64 * omega * self.linear.period);
        let (mut response, phase) = self.undelayed.response(turn(1));
        let identity = ComplexMatrix::identity(response.nrows(), response.nrows());
        let correction = (&identity + &response * (1.0 - turn(self.linear.lag).conj())).lu();
        response += identity;
        correction.solve_mut(&mut response);
        (response, phase * turn(self.undelayed.a.nrows()).conj() * correction.determinant())
    }

    /// S at `omega` in rad/s.
    pub fn evaluate(&self, omega: f64) -> ComplexMatrix {
        self.evaluate_with_characteristic(omega).0
    }

    /// The stability, and an estimate of the peak sensitivity.
    ///
    /// By the argument principle, the loop is stable if the characteristic polynomial does not wind around zero. The
    /// grid is refined where its phase turns quickly, which is also where S peaks.
    pub fn scan(&self) -> (Stability, f64) {
        let mut pending: Vec<_> = self.build_grid(Density::COARSE).into_iter().rev().map(|omega| (omega, 0)).collect();
        let (mut last_omega, (mut peak, mut last)) = (0.0, self.evaluate_with_characteristic(0.0));
        let (mut phase, mut peak_norm) = (last.arg(), 0.0);
        while let Some((omega, depth)) = pending.pop() {
            let (sensitivity, characteristic) = self.evaluate_with_characteristic(omega);
            let turn = (characteristic * last.conj()).arg();
            if turn.abs() > FRAC_PI_4 && depth < REFINEMENTS {
                pending.extend([(omega, depth + 1), ((last_omega + omega) / 2.0, depth + 1)]);
                continue;
            }
            (last_omega, last, phase) = (omega, characteristic, phase + turn);
            let balanced = balance_osborne(sensitivity);
            if balanced.norm() > peak_norm {
                (peak_norm, peak) = (balanced.norm(), balanced);
            }
        }
        let is_unwound = phase.abs() < FRAC_PI_2 && self.evaluate_with_characteristic(0.0).1.re > 0.0;
        let stability =
            self.classify_by_poles().unwrap_or(if is_unwound { Stability::Stable } else { Stability::Unstable });
        (stability, estimate_mu(&peak))
    }

    /// The stability, where the poles decide it: without a delay, or with a pole at z = 1, which no delay moves.
    fn classify_by_poles(&self) -> Option<Stability> {
        if self.linear.lag == 0 {
            return Some(Stability::from_poles(&self.undelayed_poles));
        }
        let is_at_one = |pole: &Complex| (pole - 1.0).norm() < MARGINAL_GROWTH && !Time::Discrete.all_stable(&[*pole]);
        let by_all_poles = || self.linear.poles().map_or(Stability::Marginal, |poles| Stability::from_poles(&poles));
        self.undelayed_poles.iter().any(is_at_one).then(by_all_poles)
    }
}

impl LinearLoop {
    /// The stability of a finished law's loop.
    pub fn classify_stability(&self) -> Stability {
        // Beyond this order, the eigenvalues take longer than the frequency response.
        const QUICK_ORDER: usize = 24;
        let is_small = self.lag == 0 || self.count_poles() <= QUICK_ORDER;
        let poles = is_small.then(|| self.poles()).flatten();
        poles.map_or_else(|| Sensitivity::new(self).scan().0, |poles| Stability::from_poles(&poles))
    }
}
