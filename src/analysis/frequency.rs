//! The loop at one frequency, as a graph. The tuner evaluates it for many candidates at once.
//!
//! With the plant P and the law C, the loop is broken at the plant's inputs: `S = (I − C P)⁻¹`.

use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};

use upright_graph::{Expr, Graph};

use super::LinearLoop;
use super::grid::{Density, grid};
use crate::base::job::checkpoint;
use crate::base::limits;
use crate::linear::{Complex, System, Time};

/// A complex expression.
#[derive(Clone, Copy)]
pub(super) struct Phasor<'g> {
    pub re: Expr<'g>,
    pub im: Expr<'g>,
}

impl<'g> Phasor<'g> {
    fn real(re: Expr<'g>) -> Self {
        Self { re, im: re.graph().constant(0.0) }
    }

    pub fn squared_size(self) -> Expr<'g> {
        self.re.square() + self.im.square()
    }

    pub fn scale(self, factor: Expr<'g>) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    pub fn conjugate(self) -> Self {
        Self { im: -self.im, ..self }
    }

    fn inverse(self) -> Self {
        let scale = 1.0 / self.squared_size();
        Self { re: self.re * scale, im: -self.im * scale }
    }
}

impl Add for Phasor<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Phasor<'_> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Phasor<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

/// The loop's response at one frequency.
pub(super) struct Response<'g> {
    /// A positive multiple of the closed loop's characteristic polynomial in `1/z`.
    pub characteristic: Phasor<'g>,
    /// S, row by row.
    pub sensitivity: Vec<Vec<Phasor<'g>>>,
    /// The power that the sensors' noise puts into each command.
    pub noise: Vec<Expr<'g>>,
}

impl LinearLoop {
    /// Frequencies from far below the loop's slowest likely pole up to the Nyquist frequency. They resolve the
    /// plant's poles and `further_poles`, which are in continuous time.
    pub(super) fn grid(&self, density: Density, further_poles: &[Complex]) -> Vec<f64> {
        let poles = [&self.plant.compute_continuous_poles(Time::Discrete, self.period), further_poles].concat();
        let delay = (self.lag + 1) as f64 * self.period;
        let slowest = poles
            .iter()
            .map(|pole| pole.norm())
            .filter(|&size| size > 5e-10 / self.period)
            .fold(0.01 / delay, f64::min);
        grid(1e-3 * slowest, PI / self.period, delay, &poles, density)
    }

    /// What [`LinearLoop::response`] needs to know of a frequency, as real and imaginary parts: z, the phase of the
    /// plant's characteristic polynomial, and P column by column. `responder` is the plant in a form for responses.
    pub(super) fn plant_at(&self, responder: &System, omega: f64) -> Vec<f64> {
        checkpoint();
        let turn = |periods: f64| {
            Complex::new(libm::cos(periods * omega * self.period), libm::sin(periods * omega * self.period))
        };
        let (response, phase) = responder.response(turn(1.0));
        let (delayed, states) = (turn(-(self.lag as f64)), (self.plant.a.nrows() + self.order) as f64);
        [turn(1.0), phase * turn(-states)]
            .into_iter()
            .chain(response.iter().map(|entry| entry * delayed))
            .flat_map(|x| [x.re, x.im])
            .collect()
    }

    /// Variables for [`LinearLoop::plant_at`], and the response in terms of them, unless the loop is too large.
    pub(super) fn response<'g>(&self, graph: &'g Graph, gains: &[Expr<'g>]) -> Option<(Vec<Expr<'g>>, Response<'g>)> {
        let ((p, m), k) = (self.plant.d.shape(), self.order);
        let inputs = graph.variables(4 + 2 * p * m);
        let phasors: Vec<_> = inputs.chunks(2).map(|pair| Phasor { re: pair[0], im: pair[1] }).collect();
        let (z, plant_phase, plant) =
            (phasors[0], phasors[1], |output: usize, input: usize| phasors[2 + input * p + output]);
        let entries = self.law.call(graph, gains);
        let law = |row: usize, column: usize| Phasor::real(entries[column * (k + m) + row]);
        let (zero, one) = (Phasor::real(graph.constant(0.0)), Phasor::real(graph.constant(1.0)));
        let diagonal = |value: Phasor<'g>, i: usize, j: usize| if i == j { value } else { zero };

        // Eliminating the memory from [zI − A, B; −C, D] leaves the law's response in the corner.
        let entry = |i: usize, j: usize| if j < k { diagonal(z, i, j) - law(i, j) } else { law(i, j) };
        let mut rows: Vec<Vec<_>> = (0..k + m).map(|i| (0..k + p).map(|j| entry(i, j)).collect()).collect();
        let law_determinant = eliminate(&mut rows, k, one)?;
        let control = |input: usize, output: usize| rows[k + input][k + output];

        // In the same way, [I − C P, I, C; −I, 0, 0] leaves S and S C.
        let difference =
            |i: usize, j: usize| (0..p).fold(diagonal(one, i, j), |sum, y| sum - control(i, y) * plant(y, j));
        let upper = (0..m).map(|i| {
            (0..m)
                .map(|j| difference(i, j))
                .chain((0..m).map(|j| diagonal(one, i, j)))
                .chain((0..p).map(|y| control(i, y)))
                .collect()
        });
        let lower = (0..m).map(|i| (0..2 * m + p).map(|j| zero - diagonal(one, i, j)).collect());
        let mut closed: Vec<Vec<_>> = upper.chain(lower).collect();
        let loop_determinant = eliminate(&mut closed, m, one)?;
        let noise = |row: &Vec<Phasor<'g>>| {
            graph.sum(row[2 * m..].iter().zip(&self.noise).map(|(gain, sigma)| gain.squared_size() * (sigma * sigma)))
        };
        let response = Response {
            characteristic: plant_phase * law_determinant * loop_determinant,
            sensitivity: closed[m..].iter().map(|row| row[m..2 * m].to_vec()).collect(),
            noise: closed[m..].iter().map(noise).collect(),
        };
        Some((inputs, response))
    }
}

/// Gaussian elimination of the first `count` columns, returning their determinant. There is no pivoting: on the unit
/// circle a pivot vanishes only at isolated frequencies.
fn eliminate<'g>(rows: &mut [Vec<Phasor<'g>>], count: usize, mut determinant: Phasor<'g>) -> Option<Phasor<'g>> {
    let is_zero = |entry: Phasor| entry.re.is_zero() && entry.im.is_zero();
    for column in 0..count {
        let (done, rest) = rows.split_at_mut(column + 1);
        let pivot_row = &done[column];
        determinant = determinant * pivot_row[column];
        let inverse = pivot_row[column].inverse();
        for row in rest.iter_mut().filter(|row| !is_zero(row[column])) {
            let factor = row[column] * inverse;
            for (entry, &above) in row.iter_mut().zip(pivot_row).skip(column + 1).filter(|(_, above)| !is_zero(**above))
            {
                *entry = *entry - factor * above;
            }
        }
        if determinant.re.graph().size() > limits::OPERATIONS / 8 {
            return None;
        }
    }
    Some(determinant)
}
