//! State-space systems.

use nalgebra::{DMatrix, DVector};

use super::balance::balance;
use super::matrix::{Complex, Matrix, compute_eigenvalues, is_tame};
use crate::base::number::brief;

/// States up to which a frequency response is quick in any form.
const SMALL: usize = 16;

/// Whether `A x + B u` is the state's rate or its next value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    Continuous,
    Discrete,
}

impl Time {
    /// How far a pole lies outside the stable region; negative inside it.
    pub fn growth(self, pole: Complex) -> f64 {
        match self {
            Self::Continuous => pole.re,
            Self::Discrete => pole.norm() - 1.0,
        }
    }

    /// Whether every pole is stable by more than rounding could account for.
    pub fn all_stable(self, poles: &[Complex]) -> bool {
        let margin = match self {
            Self::Continuous => 1e-14 * poles.iter().map(|pole| pole.norm()).fold(0.0, f64::max),
            Self::Discrete => 1e-12,
        };
        poles.iter().all(|&pole| self.growth(pole) < -margin)
    }
}

/// `x' = A x + B u` or `x⁺ = A x + B u`, with `y = C x + D u`.
#[derive(Clone, Debug)]
pub struct System {
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
    pub d: Matrix,
}

impl System {
    /// The part from one input to one output.
    pub fn channel(&self, input: usize, output: usize) -> Self {
        let (b, c) = (self.b.select_columns(&[input]), self.c.select_rows(&[output]));
        Self { a: self.a.clone(), b, c, d: Matrix::repeat(1, 1, self.d[(output, input)]) }
    }

    /// The poles in continuous time, with integrators and undamped modes exactly on the imaginary axis. A discrete
    /// system moves each `period`.
    pub fn compute_continuous_poles(&self, time: Time, period: f64) -> Vec<Complex> {
        const TOLERANCE: f64 = 1e-12;
        let poles = match time {
            Time::Continuous => compute_eigenvalues(&self.a, TOLERANCE),
            Time::Discrete => {
                let shifted =
                    compute_eigenvalues(&(&self.a - Matrix::identity(self.a.nrows(), self.a.nrows())), TOLERANCE);
                shifted.iter().map(|pole| pole + 1.0).filter(|z| z.norm() > 1e-9).map(|z| z.ln() / period).collect()
            }
        };
        let fastest = poles.iter().map(|pole| pole.norm()).fold(0.0, f64::max);
        let negligible = TOLERANCE * if time == Time::Continuous { fastest } else { period.recip() };
        let round = |part: f64| if part.abs() < negligible { 0.0 } else { part };
        poles.iter().map(|pole| Complex::new(round(pole.re), round(pole.im))).collect()
    }

    /// `C (sI − A)⁻¹ B + D`, and the phase of `det(sI − A)` as a number of size one.
    pub fn response(&self, s: Complex) -> (DMatrix<Complex>, Complex) {
        let (n, inputs) = self.b.shape();
        // Gaussian elimination of [sI − A, B], by rows. It skips zeros, so a Hessenberg A takes n² steps and not n³.
        let row = |i: usize| {
            let mut row = Vec::with_capacity(n + inputs);
            row.extend((0..n).map(|j| Complex::from(-self.a[(i, j)])));
            row.extend(self.b.row(i).iter().map(Complex::from));
            row[i] += s;
            row
        };
        let (mut rows, mut phase): (Vec<Vec<Complex>>, Complex) = ((0..n).map(row).collect(), 1.0.into());
        for column in 0..n {
            let size = |row: usize| rows[row][column].l1_norm();
            let pivot = (column..n).fold(column, |best, row| if size(row) > size(best) { row } else { best });
            rows.swap(column, pivot);
            let (done, rest) = rows.split_at_mut(column + 1);
            let above = &done[column][column..];
            phase *= above[0] / above[0].norm() * if pivot == column { 1.0 } else { -1.0 };
            for row in rest.iter_mut().filter(|row| row[column] != Complex::ZERO) {
                let factor = row[column] / above[0];
                row[column..].iter_mut().zip(above).for_each(|(entry, above)| *entry -= factor * above);
            }
        }
        let mut states = DMatrix::<Complex>::zeros(n, inputs);
        for (input, state) in states.as_mut_slice().chunks_mut(n.max(1)).enumerate() {
            for (i, row) in rows.iter().enumerate().rev() {
                let known: Complex =
                    row[i + 1..n].iter().zip(&state[i + 1..]).map(|(entry, state)| entry * state).sum();
                state[i] = (row[n + input] - known) / row[i];
            }
        }
        let entry = |i: usize, j: usize| {
            self.c.row(i).iter().zip(&states.column(j)).map(|(c, state)| c * state).sum::<Complex>()
        };
        (DMatrix::from_fn(self.c.nrows(), inputs, |i, j| entry(i, j) + self.d[(i, j)]), phase)
    }

    /// The same system in balanced states that make [`System::response`] quick. A small one is only scaled, so its
    /// integrators stay exact.
    pub fn for_responses(&self) -> Self {
        let n = self.a.nrows();
        if !is_tame(&self.a) {
            return self.clone();
        }
        let (a, scales) = balance(&self.a, &self.b, None);
        let (basis, a) = if n <= SMALL { (Matrix::identity(n, n), a) } else { a.hessenberg().unpack() };
        Self { a, ..self.in_basis(&scales, &basis) }
    }

    /// The same response from the fewest states: without modes that no input reaches or no output sees.
    pub fn minimal(&self) -> Self {
        self.reachable_part().dual().reachable_part().dual()
    }

    fn dual(&self) -> Self {
        Self { a: self.a.transpose(), b: self.c.transpose(), c: self.b.transpose(), d: self.d.transpose() }
    }

    fn reachable_part(&self) -> Self {
        let (a, scales, basis) = reachable_basis(&self.a, &self.b);
        if basis.ncols() == a.nrows() {
            return self.clone();
        }
        Self { a: basis.transpose() * a * &basis, ..self.in_basis(&scales, &basis) }
    }

    /// With B and C for states that are scaled, and then measured along an orthonormal `basis`.
    fn in_basis(&self, scales: &DVector<f64>, basis: &Matrix) -> Self {
        let (into, back) = (Matrix::from_diagonal(&scales.map(f64::recip)), Matrix::from_diagonal(scales));
        Self { b: basis.transpose() * into * &self.b, c: &self.c * back * basis, ..self.clone() }
    }
}

/// Balances `A`, and returns it with its scales and an orthonormal basis of the states that `B` reaches in them.
fn reachable_basis(a: &Matrix, b: &Matrix) -> (Matrix, DVector<f64>, Matrix) {
    let n = a.nrows();
    if n == 0 || !is_tame(a) {
        return (a.clone(), DVector::repeat(n, 1.0), Matrix::identity(n, n));
    }
    let (a, scales) = balance(a, b, None);
    let mut basis: Vec<DVector<f64>> = Vec::new();
    // Each direction comes with the size of the terms that made it, against which rounding is judged.
    let starts = b.column_iter().map(|column| column.component_div(&scales));
    let mut pending: std::collections::VecDeque<_> = starts.map(|column| (column.norm(), column)).collect();
    while let Some((size, mut direction)) = pending.pop_front() {
        for known in basis.iter().chain(&basis) {
            direction -= known * known.dot(&direction);
        }
        if basis.len() < n && direction.norm() > 1e-11 * size {
            direction.normalize_mut();
            pending.push_back(((a.abs() * direction.abs()).norm(), &a * &direction));
            basis.push(direction);
        }
    }
    (a, scales, Matrix::from_fn(n, basis.len(), |i, j| basis[j][i]))
}

/// The eigenvalues of `A` that no input can move.
pub fn unreachable_modes(a: &Matrix, b: &Matrix) -> Vec<Complex> {
    let (a, _, basis) = reachable_basis(a, b);
    let (n, reached) = basis.shape();
    if reached == n {
        return Vec::new();
    }
    let projector = (Matrix::identity(n, n) - &basis * basis.transpose()).symmetric_eigen();
    let outside: Vec<usize> = (0..n).filter(|&i| projector.eigenvalues[i] > 0.5).collect();
    let rest = projector.eigenvectors.select_columns(&outside);
    // The rotation leaves rounding of the size of the whole matrix in each entry.
    let noise = 1e-13 * a.amax();
    let hidden = (rest.transpose() * a * rest).map(|entry| if entry.abs() < noise { 0.0 } else { entry });
    compute_eigenvalues(&hidden, 1e-13)
}

/// A pole, or a pair of them, as people write it.
pub fn describe_mode(pole: Complex) -> String {
    let tidy = |part: f64| if part.abs() < 1e-7 * pole.norm() { 0.0 } else { part };
    let real = format!("{}{}", if tidy(pole.re) > 0.0 { "+" } else { "" }, brief(tidy(pole.re)));
    if tidy(pole.im) == 0.0 { real } else { format!("{real} ± {}i", brief(pole.im.abs())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_is_that_of_the_plain_inverse_in_either_form() {
        for n in [1, 2, 7, 40] {
            let fill =
                |rows, columns| Matrix::from_fn(rows, columns, |i, j| libm::sin((1 + 7 * i * i + j * j * j) as f64));
            let (system, s) =
                (System { a: fill(n, n), b: fill(n, 2), c: fill(3, n), d: fill(3, 2) }, Complex::new(0.3, 0.8));
            let [a, b, c, d] = [&system.a, &system.b, &system.c, &system.d].map(|matrix| matrix.map(Complex::from));
            let shifted = DMatrix::identity(n, n) * s - a;
            let (determinant, exact) = (shifted.determinant(), c * shifted.try_inverse().unwrap() * b + d);
            for (response, phase) in [system.response(s), system.for_responses().response(s)] {
                assert!((response - &exact).norm() < 1e-11 * exact.norm(), "{n}");
                assert!((phase - determinant / determinant.norm()).norm() < 1e-11, "{n}");
            }
        }
    }
}
