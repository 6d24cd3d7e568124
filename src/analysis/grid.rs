//! Frequency grids, and the crossings on them.

use crate::linear::Complex;

/// How closely a grid is spaced.
#[derive(Clone, Copy)]
pub(super) struct Density {
    per_decade: f64,
    /// The phase of the delay, in radians, up to which its ripple is followed.
    ripple: f64,
}

impl Density {
    pub const COARSE: Self = Self { per_decade: 10.0, ripple: 40.0 };
    pub const SCREENING: Self = Self { per_decade: 50.0, ripple: 40.0 };
    pub const FINE: Self = Self { per_decade: 100.0, ripple: 400.0 };
}

/// Frequencies from `low` to `high`: evenly spaced in ratio, and closer where a delay or a resonance turns the phase.
pub(super) fn grid(low: f64, high: f64, delay: f64, poles: &[Complex], density: Density) -> Vec<f64> {
    let (growth, low) = (libm::exp10(density.per_decade.recip()) - 1.0, low.clamp(1e-16 * high, high));
    let next = |&omega: &f64| {
        let ripple = if omega * delay < density.ripple { 10.0 / (density.per_decade * delay) } else { f64::INFINITY };
        Some(omega + (omega * growth).min(ripple))
    };
    let mut grid: Vec<f64> =
        std::iter::successors(Some(low), next).take_while(|&omega| omega < high).chain([high]).collect();
    for pole in poles.iter().filter(|pole| pole.im > 10.0 * pole.re.abs()) {
        let width = pole.re.abs().max(1e-7 * pole.im);
        let offsets = std::iter::successors(Some(width / 8.0), |offset| Some(offset * 1.5))
            .take_while(|&offset| offset < 0.2 * pole.im);
        grid.extend(
            offsets.flat_map(|offset| [pole.im - offset, pole.im + offset]).filter(|omega| (low..high).contains(omega)),
        );
    }
    grid.sort_by(f64::total_cmp);
    grid.dedup();
    grid
}

/// Where `function` changes sign, given its `values` on the grid.
pub(super) fn crossings(grid: &[f64], values: impl Iterator<Item = f64>, function: impl Fn(f64) -> f64) -> Vec<f64> {
    let values: Vec<f64> = values.collect();
    let brackets = grid.windows(2).zip(values.windows(2)).filter(|(_, values)| (values[0] < 0.0) != (values[1] < 0.0));
    let bisect = |(omegas, values): (&[f64], &[f64])| {
        let narrow = |(low, high): (f64, f64), _| {
            let middle = (low + high) / 2.0;
            if (function(middle) < 0.0) == (values[0] < 0.0) { (middle, high) } else { (low, middle) }
        };
        (0..36).fold((omegas[0], omegas[1]), narrow).0
    };
    brackets.map(bisect).collect()
}

/// Whether a response found where its imaginary part changes sign is real and negative, and not a jump at a pole.
pub(super) fn is_negative_real(response: Complex) -> bool {
    response.re < 0.0 && response.im.abs() < -1e-4 * response.re
}

/// The phases of `responses` in radians, without jumps of a whole turn.
pub(super) fn unwrapped(responses: impl Iterator<Item = Complex>, near: f64) -> Vec<f64> {
    let follow = |last: &mut f64, response: Complex| {
        let phase = libm::atan2(response.im, response.re);
        if phase.is_finite() {
            *last = phase + std::f64::consts::TAU * ((*last - phase) / std::f64::consts::TAU).round();
        }
        Some(*last)
    };
    responses.scan(near, follow).collect()
}

/// The frequency and the value of the peak of `function` between the neighbours of `grid[index]`, by golden-section search.
pub(super) fn refine_peak(grid: &[f64], index: usize, function: impl Fn(f64) -> f64) -> (f64, f64) {
    const RATIO: f64 = 0.381_966_011_250_105;
    let (mut low, mut high) = (grid[index.max(1) - 1], grid[(index + 1).min(grid.len() - 1)]);
    let (mut best, mut peak) = (grid[index], function(grid[index]));
    for _ in 0..26 {
        let trial = best + RATIO * if high - best > best - low { high - best } else { low - best };
        let value = function(trial);
        let discarded = if value > peak { std::mem::replace(&mut best, trial) } else { trial };
        *if discarded < best { &mut low } else { &mut high } = discarded;
        peak = peak.max(value);
    }
    (best, peak)
}
