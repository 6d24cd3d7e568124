//! Screens many candidate gains at once for stability, peak sensitivity and noise, one candidate to a lane.
//!
//! Stability is the argument principle: the characteristic polynomial in `1/z` has no root outside the unit circle if
//! and only if it does not wind around zero. That holds for any delay, with no eigenvalues to find.

use std::f64::consts::PI;

use upright_graph::{Expr, Graph, Machine, Slot, Tape};

use super::LinearLoop;
use super::frequency::Phasor;
use super::grid::Density;

/// How safe a loop is.
#[derive(Clone, Debug)]
pub struct Robustness {
    pub stable: bool,
    /// The peak over frequency of μ(S), which for one input is |S|.
    pub peak_sensitivity: f64,
    /// The largest share of white noise, by root mean square, that passes around any input's loop.
    pub noise_passed: f64,
    /// Each command's standard deviation from the sensors' noise.
    pub command_noise: Vec<f64>,
}

pub struct Screen {
    tape: Tape,
    gains: Vec<Slot>,
    /// The plant at each frequency, and then that frequency's share of the band.
    inputs: Vec<Slot>,
    frequencies: Vec<Vec<f64>>,
    /// The winding count, whether the ends are right, the last real part, the squared peak, and the noise powers.
    results: Vec<Slot>,
}

const FIRST: usize = 0;
const NEXT: usize = 1;

impl Screen {
    /// Its grid includes `further_frequencies`, in rad/s. `None` if the loop is too large.
    pub fn new(linear: &LinearLoop, further_frequencies: &[f64]) -> Option<Self> {
        let graph = Graph::new();
        let gains = graph.variables(linear.law.shape().0);
        let (mut inputs, response) = linear.response(&graph, &gains)?;
        let weight = *inputs.push_mut(graph.variable());
        let [winding, begins_well, last_re, last_im, peak] = [(); 5].map(|()| graph.variable());
        let (re, im, zero) = (response.characteristic.re, response.characteristic.im, graph.constant(0.0));

        // A pole at z = 1 shows as a start away from the positive real axis.
        let mut first =
            vec![(winding, zero), (begins_well, im.abs().less(re)), (last_re, re), (last_im, im), (peak, zero)];
        let turn = im.less(0.0) - last_im.less(0.0);
        let behind_zero = (turn * (last_re * im - last_im * re)).greater(0.0);
        // The scales that balance S pass from one frequency to the next, so two sweeps keep them converged.
        let scales = graph.variables(response.sensitivity.len());
        let balanced = balance_scales(&response.sensitivity, &scales, 2);
        first.extend(scales.iter().copied().zip(balance_scales(&response.sensitivity, &vec![!zero; scales.len()], 12)));
        let mut next = vec![
            (winding, winding + turn * behind_zero),
            (last_re, re),
            (last_im, im),
            (peak, estimate_squared_norm(&response.sensitivity, &balanced).max(peak)),
        ];
        next.extend(scales.into_iter().zip(balanced));
        let diagonal = response.sensitivity.iter().enumerate().map(|(input, row)| row[input]);
        let passed = diagonal.map(|s| (1.0 - s.re).square() + s.im.square());
        let mut results = vec![winding, begins_well, last_re, peak];
        for power in passed.chain(response.noise) {
            let total = *results.push_mut(graph.variable());
            first.push((total, zero));
            next.push((total, total + weight * power));
        }

        let mut grid = [&linear.grid(Density::SCREENING, &[]), further_frequencies].concat();
        grid.sort_by(f64::total_cmp);
        let responder = linear.plant.for_responses();
        let share = |i: usize| (grid[(i + 1).min(grid.len() - 1)] - grid[i.max(1) - 1]) / 2.0 * linear.period / PI;
        let [gains, slots, results] =
            [&gains, &inputs, &results].map(|variables| variables.iter().map(|variable| variable.slot()).collect());
        Some(Self {
            tape: Tape::compile(&graph, &inputs, &[first, next]),
            gains,
            inputs: slots,
            frequencies: (0..grid.len())
                .map(|i| [linear.plant_at(&responder, grid[i]), vec![share(i)]].concat())
                .collect(),
            results,
        })
    }

    pub fn assess(&self, candidates: &[&[f64]]) -> Vec<Robustness> {
        let mut machine = Machine::<f64>::new(&self.tape, candidates.len());
        let mut assessed = Vec::with_capacity(candidates.len());
        for batch in candidates.chunks(machine.lanes()) {
            for (index, &slot) in self.gains.iter().enumerate() {
                machine.row_mut(slot).iter_mut().zip(batch).for_each(|(lane, gains)| *lane = gains[index]);
            }
            machine.prepare();
            for (index, frequency) in self.frequencies.iter().enumerate() {
                self.inputs.iter().zip(frequency).for_each(|(&slot, &value)| machine.row_mut(slot).fill(value));
                machine.run(if index == 0 { FIRST } else { NEXT });
            }
            assessed.extend((0..batch.len()).map(|lane| {
                let values: Vec<f64> = self.results.iter().map(|&slot| machine.row(slot)[lane]).collect();
                let (passed, noise) = values[4..].split_at(values.len() / 2 - 2);
                Robustness {
                    stable: values[0] == 0.0 && values[1] > 0.0 && values[2] > 0.0 && values[3].is_finite(),
                    peak_sensitivity: values[3].sqrt(),
                    noise_passed: passed.iter().copied().fold(0.0, f64::max).sqrt(),
                    command_noise: noise.iter().map(|power| power.sqrt()).collect(),
                }
            }));
        }
        assessed
    }
}

/// Sweeps of Osborne's iteration from `scales`, which are the squares of the diagonal of D in `D M D⁻¹`.
fn balance_scales<'g>(matrix: &[Vec<Phasor<'g>>], scales: &[Expr<'g>], sweeps: usize) -> Vec<Expr<'g>> {
    // Keeps the scale of an input that is coupled in one direction only within range.
    const FLOOR: f64 = 1e-30;
    let (graph, size, mut scales) = (scales[0].graph(), scales.len(), scales.to_vec());
    for i in (0..sweeps * size).map(|step| step % size).filter(|_| size > 1) {
        let others = || (0..size).filter(|&j| j != i);
        let row = graph.sum(others().map(|j| matrix[i][j].squared_size() / scales[j])) * scales[i];
        let column = graph.sum(others().map(|j| matrix[j][i].squared_size() * scales[j])) / scales[i];
        scales[i] = scales[i] * ((column + FLOOR) / (row + FLOOR)).sqrt();
    }
    scales
}

/// σ̄(D M D⁻¹)², as `tr(G⁶⁵) / tr(G⁶⁴)` of the Gram matrix G. That is within 0.5 % for each further input.
fn estimate_squared_norm<'g>(matrix: &[Vec<Phasor<'g>>], scales: &[Expr<'g>]) -> Expr<'g> {
    let (graph, size) = (scales[0].graph(), scales.len());
    if size == 1 {
        return matrix[0][0].squared_size();
    }
    let build = |entry: &dyn Fn(usize, usize) -> Phasor<'g>| -> Vec<Vec<_>> {
        (0..size).map(|i| (0..size).map(|j| entry(i, j)).collect()).collect()
    };
    // `X Xᴴ`, whose lower triangle repeats the upper one.
    let multiply_by_adjoint = |x: &[Vec<Phasor<'g>>]| {
        let product = |i: usize, j: usize| {
            (1..size).fold(x[i][0] * x[j][0].conjugate(), |sum, k| sum + x[i][k] * x[j][k].conjugate())
        };
        build(&|i, j| if i <= j { product(i, j) } else { product(j, i).conjugate() })
    };
    let trace = |x: &[Vec<Phasor<'g>>]| graph.sum((0..size).map(|i| x[i][i].re));
    let roots: Vec<_> = scales.iter().map(|scale| scale.sqrt()).collect();
    let gram = multiply_by_adjoint(&build(&|i, j| matrix[i][j].scale(roots[i] / roots[j])));
    let normaliser = 1.0 / (trace(&gram) + 1e-300);
    let power = (0..6).fold(build(&|i, j| gram[i][j].scale(normaliser)), |power, _| multiply_by_adjoint(&power));
    let pairs = gram.iter().flatten().zip(power.iter().flatten());
    graph.sum(pairs.map(|(g, p)| g.re * p.re + g.im * p.im)) / (trace(&power) + 1e-300)
}
