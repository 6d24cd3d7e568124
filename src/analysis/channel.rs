//! A plant from one input to one output: its sign, its ultimate gain, and how fast it can be controlled.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use super::grid::{Density, crossings, grid, is_negative_real, unwrapped};
use crate::linear::{Complex, StepMetrics, System, Time, step_response};
use crate::model::Linearised;

/// Radians of the fastest loop's frequency in a default period.
pub const RADIANS_PER_PERIOD: f64 = 0.1;

pub struct Channel {
    /// Without modes that the input does not reach or the output does not show.
    system: System,
    time: Time,
    period: f64,
    delay: f64,
    /// In continuous time, with integrators at exactly zero.
    poles: Vec<Complex>,
}

impl Channel {
    /// `delay` adds to the plant's own. Only a plant with discrete states needs the `period`.
    pub fn new(plant: &Linearised, input: usize, output: usize, period: f64, delay: f64) -> Self {
        let (time, delay) = (plant.time(), plant.delay + delay);
        let (system, delay) = match time {
            Time::Continuous => (plant.system.clone(), delay),
            Time::Discrete => {
                let sampled = plant.sampled(period, delay);
                (sampled.without_lag(), sampled.lag as f64 * period)
            }
        };
        let system = system.channel(input, output).minimal();
        let poles = system.compute_continuous_poles(time, period);
        Self { system: system.for_responses(), time, period, delay, poles }
    }

    /// Whether the input moves the output at all.
    pub fn is_connected(&self) -> bool {
        !self.system.a.is_empty() || self.system.d[0] != 0.0
    }

    fn without_delay(&self, s: Complex) -> Complex {
        self.system.response(if self.time == Time::Continuous { s } else { (s * self.period).exp() }).0[0]
    }

    pub fn response(&self, omega: f64) -> Complex {
        self.without_delay(Complex::new(0.0, omega)) * Complex::new(0.0, -omega * self.delay).exp()
    }

    /// The sizes of the poles that are not at zero, and the inverse of any delay.
    fn corners(&self) -> impl Iterator<Item = f64> {
        self.poles.iter().map(|pole| pole.norm()).chain([self.delay.recip()]).filter(|corner| corner.is_normal())
    }

    /// The slowest corner. A chain of integrators has no time scale of its own, and takes one from the period.
    fn slowest_corner(&self) -> f64 {
        self.corners().reduce(f64::min).unwrap_or(RADIANS_PER_PERIOD / self.period)
    }

    fn grid(&self) -> Vec<f64> {
        let (slowest, fastest) = (self.slowest_corner(), self.corners().fold(self.slowest_corner(), f64::max));
        let high = if self.time == Time::Continuous { 1e3 * fastest } else { PI / self.period };
        grid(1e-3 * slowest.min(high), high, self.delay, &self.poles, Density::SCREENING)
    }

    /// The gain for signals far slower than the plant: vast for a plant that integrates.
    pub fn slow_gain(&self) -> f64 {
        self.without_delay((1e-6 * self.slowest_corner()).into()).re
    }

    /// The sign that integral action must have: −1 for a reverse-acting plant. Each unstable real pole flips the sign
    /// of the steady gain, so it is flipped back.
    pub fn direction(&self) -> f64 {
        let flips = self.poles.iter().filter(|pole| pole.re > 0.0).count();
        self.slow_gain().signum() * if flips % 2 == 0 { 1.0 } else { -1.0 }
    }

    /// The proportional gain at which the loop starts to oscillate, and the period of that oscillation.
    pub fn ultimate(&self) -> Option<(f64, f64)> {
        if self.poles.iter().any(|pole| pole.re > 0.0) {
            return None;
        }
        let (grid, direction) = (self.grid(), self.direction());
        let response = |omega: f64| self.response(omega) * direction;
        let mut candidates = crossings(&grid, grid.iter().map(|&omega| response(omega).im), |omega| response(omega).im);
        candidates.extend((self.time == Time::Discrete).then_some(PI / self.period));
        // Of equal gains, as a pure delay has, the slowest oscillation is reported.
        let strength = |omega: f64| -response(omega).re;
        let first_strongest =
            |best: f64, omega: f64| if strength(omega) > strength(best) * (1.0 + 1e-9) { omega } else { best };
        let omega =
            candidates.into_iter().filter(|&omega| is_negative_real(response(omega))).reduce(first_strongest)?;
        Some((direction / strength(omega), TAU / omega))
    }

    pub fn step(&self) -> StepMetrics {
        step_response(&self.system, self.time, self.period, self.delay)
    }

    /// A frequency near the most that feedback can reach: where the phase lag comes to 150°.
    pub fn reach(&self) -> f64 {
        if let Some(fastest) = fastest_unstable(&self.poles) {
            return 2.0 * fastest;
        }
        let (grid, direction) = (self.grid(), self.direction());
        let at_rest = FRAC_PI_2 * self.poles.iter().filter(|pole| pole.norm() == 0.0).count() as f64;
        let phases =
            unwrapped(grid.iter().map(|&omega| self.without_delay(Complex::new(0.0, omega)) * direction), -at_rest);
        let limit = (at_rest + FRAC_PI_4).max(150_f64.to_radians());
        let found = grid
            .iter()
            .zip(phases)
            .find(|&(omega, phase)| omega * self.delay - phase >= limit)
            .map(|(&omega, _)| omega);
        // Without a delay nothing bounds the speed, so stay within sight of the plant's own.
        let slowest = self.slowest_corner();
        match found {
            Some(omega) if self.delay > 0.0 => omega,
            Some(omega) => omega.min(100.0 * slowest),
            None if self.corners().next().is_none() => slowest,
            None => (10.0 * slowest).min(grid[grid.len() - 1]),
        }
    }
}

fn fastest_unstable(poles: &[Complex]) -> Option<f64> {
    poles.iter().filter(|pole| pole.re > 0.0).map(|pole| pole.norm()).reduce(f64::max)
}

/// The frequencies that a plant's loops will work at, from which a period and a duration are chosen.
pub struct Pace {
    pub slowest: f64,
    pub fastest: f64,
}

impl Pace {
    pub fn of(plant: &Linearised, period: f64, delay: f64) -> Self {
        if let Some(fastest) =
            fastest_unstable(&plant.compute_poles(period)).filter(|_| plant.time() == Time::Continuous)
        {
            // Such a plant must be caught quickly, and then comes to rest slowly.
            return Self { slowest: fastest, fastest: 2.0 * fastest };
        }
        let (outputs, inputs) = plant.system.d.shape();
        let pairs = (0..inputs.min(4)).flat_map(|input| (0..outputs.min(8)).map(move |output| (input, output)));
        let channels = pairs.map(|(input, output)| Channel::new(plant, input, output, period, delay));
        let reaches: Vec<f64> = channels.filter(Channel::is_connected).map(|channel| channel.reach()).collect();
        let extreme =
            |pick: fn(f64, f64) -> f64| reaches.iter().copied().reduce(pick).unwrap_or(RADIANS_PER_PERIOD / period);
        Self { slowest: extreme(f64::min), fastest: extreme(f64::max) }
    }
}
