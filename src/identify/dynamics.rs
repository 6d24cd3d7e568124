//! The exact response of one or two poles to a logged input, at any sample times.

use super::record::{Interpolation, Record};

/// The denominator of a transfer function whose numerator is one. Its shape is the time constants and the damping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Poles {
    FirstOrder,
    SecondOrder,
    TwoLags,
    Integrator,
    IntegratorWithLag,
}

/// An output and its rate at each row. The rate is empty unless it was asked for.
pub type Response = [Vec<f64>; 2];

/// The rows that give the output and its rate after a step, from those two, the input and the input's rate.
type Transition = [[f64; 4]; 2];

/// Poles with their shape, ready to simulate.
#[derive(Clone, Copy)]
pub struct Dynamics<'a> {
    pub poles: Poles,
    pub shape: &'a [f64],
    /// In seconds.
    pub delay: f64,
    pub interpolation: Interpolation,
    pub needs_rate: bool,
}

impl Poles {
    pub fn shape_names(self) -> &'static [&'static str] {
        match self {
            Self::FirstOrder | Self::IntegratorWithLag => &["lag"],
            Self::SecondOrder => &["lag", "damping"],
            Self::TwoLags => &["lag", "lag2"],
            Self::Integrator => &[],
        }
    }

    pub fn integrates(self) -> bool {
        matches!(self, Self::Integrator | Self::IntegratorWithLag)
    }

    /// Initial states that span the free responses, apart from an integrator's constant.
    pub fn free_states(self) -> &'static [[f64; 2]] {
        match self {
            Self::FirstOrder => &[[1.0, 0.0]],
            Self::SecondOrder | Self::TwoLags => &[[1.0, 0.0], [0.0, 1.0]],
            Self::Integrator => &[],
            Self::IntegratorWithLag => &[[0.0, 1.0]],
        }
    }

    /// The transition over `h` seconds.
    pub fn compute_transition(self, shape: &[f64], h: f64) -> Transition {
        let (sum, product) = match self {
            Self::Integrator => return [[1.0, 0.0, h, h * h / 2.0], [0.0; 4]],
            Self::FirstOrder | Self::IntegratorWithLag => {
                let (lag, rise) = (shape[0], -libm::expm1(-h / shape[0]));
                let ramp = h - lag * rise;
                return match self {
                    Self::FirstOrder => [[1.0 - rise, 0.0, rise, ramp], [0.0; 4]],
                    _ => [[1.0, lag * rise, ramp, h * h / 2.0 - lag * ramp], [0.0, 1.0 - rise, rise, ramp]],
                };
            }
            Self::SecondOrder => (2.0 * shape[1] * shape[0], shape[0] * shape[0]),
            Self::TwoLags => (shape[0] + shape[1], shape[0] * shape[1]),
        };
        // The poles are −decay ± spread, and the state moves by `even` + `odd` (A + decay).
        let decay = sum / (2.0 * product);
        let square = decay * decay - product.recip();
        let spread = square.abs().sqrt().max(1e-9 * decay);
        let (even, odd) = if square < 0.0 {
            let ((sine, cosine), envelope) = (libm::sincos(spread * h), libm::exp(-decay * h));
            (envelope * cosine, envelope * sine / spread)
        } else {
            let (slow, rise) = (libm::exp(-h / (product * (decay + spread))), -libm::expm1(-2.0 * spread * h));
            (slow * (1.0 - rise / 2.0), slow * rise / (2.0 * spread))
        };
        let step = 1.0 - even - decay * odd;
        [
            [even + decay * odd, odd, step, h - sum * step - odd],
            [-odd / product, even - decay * odd, odd / product, step],
        ]
    }
}

impl Dynamics<'_> {
    /// The response to `input − base`. Each piece of the `record` starts as if its first input had always acted.
    pub fn simulate_forced(&self, record: &Record, input: &[f64], base: f64) -> Response {
        let mut response = self.allocate(record);
        for piece in record.pieces() {
            let (times, input) = (&record.times[piece.clone()], &input[piece.clone()]);
            match self.interpolation {
                Interpolation::Hold => self.append(&mut response, times, [0.0; 2], |row| [input[row] - input[0], 0.0]),
                Interpolation::Linear => self.append(&mut response, times, [0.0; 2], |row| {
                    let rate = input.get(row + 1).map(|next| (next - input[row]) / (times[row + 1] - times[row]));
                    [input[row] - input[0], rate.filter(|rate| rate.is_finite()).unwrap_or(0.0)]
                }),
            }
            let level = input[0] - base;
            for (output, time) in response[0][piece].iter_mut().zip(times).filter(|_| level != 0.0) {
                *output += if self.poles.integrates() { level * (time - times[0]) } else { level };
            }
        }
        response
    }

    /// The response from the state `start` in the piece numbered `piece_index`. It is zero in the other pieces.
    pub fn simulate_free(&self, record: &Record, piece_index: usize, start: [f64; 2]) -> Response {
        let piece = record.pieces().nth(piece_index).unwrap_or_default();
        let mut response = self.allocate(record);
        let pad = |response: &mut Response, row_count: usize| {
            response.iter_mut().take(1 + usize::from(self.needs_rate)).for_each(|signal| signal.resize(row_count, 0.0));
        };
        pad(&mut response, piece.start);
        Self { delay: 0.0, ..*self }.append(&mut response, &record.times[piece], start, |_| [0.0; 2]);
        pad(&mut response, record.rows());
        response
    }

    fn allocate(&self, record: &Record) -> Response {
        [true, self.needs_rate].map(|is_needed| Vec::with_capacity(if is_needed { record.rows() } else { 0 }))
    }

    /// Appends the response at `times`. `input` gives the value at a row and its rate until the next.
    fn append(&self, response: &mut Response, times: &[f64], start: [f64; 2], input: impl Fn(usize) -> [f64; 2]) {
        let period = (times[times.len() - 1] - times[0]) / (times.len() - 1) as f64;
        let intervals = times[1..].iter().zip(times).map(|(next, time)| next - time);
        if self.delay >= 0.0
            && period > 0.0
            && intervals.fold(true, |all, h| all & ((h - period).abs() < 1e-8 * period))
        {
            return self.append_evenly(response, (times.len(), period), start, input);
        }
        let [mut whole, mut partial] = [(f64::INFINITY, Transition::default()); 2];
        let update = |cached: &mut (f64, Transition), h: f64| {
            if (h - cached.0).abs() > 1e-8 * h {
                *cached = (h, self.poles.compute_transition(self.shape, h));
            }
        };
        let (mut row, mut state, mut acting) = (0, start, input(0));
        for time in times.iter().map(|time| time - self.delay) {
            // A delayed output is the undelayed one at an earlier time.
            while row + 1 < times.len() && times[row + 1] <= time {
                update(&mut whole, times[row + 1] - times[row]);
                state = whole.1.map(|weights| apply(weights, state, acting));
                flush_tiny(&mut state, row);
                row += 1;
                acting = input(row);
            }
            update(&mut partial, (time - times[row]).max(0.0));
            response[0].push(apply(partial.1[0], state, acting));
            if self.needs_rate {
                response[1].push(apply(partial.1[1], state, acting));
            }
        }
    }

    /// As [`Dynamics::append`], for `row_count` rows that are `period` apart. Two transitions then serve them all.
    fn append_evenly(
        &self,
        [outputs, rates]: &mut Response,
        (row_count, period): (usize, f64),
        start: [f64; 2],
        input: impl Fn(usize) -> [f64; 2],
    ) {
        let shift = (self.delay / period).ceil();
        let [whole, partial] =
            [period, (shift * period - self.delay).max(0.0)].map(|h| self.poles.compute_transition(self.shape, h));
        let (first, end) = (outputs.len() + (shift as usize).min(row_count), outputs.len() + row_count);
        outputs.resize(end, start[0]);
        rates.resize(if self.needs_rate { end } else { 0 }, start[1]);
        let mut state = start;
        for (row, output) in outputs[first..].iter_mut().enumerate() {
            let acting = input(row);
            *output = apply(partial[0], state, acting);
            if let Some(rate) = rates.get_mut(first + row) {
                *rate = apply(partial[1], state, acting);
            }
            state = [apply(whole[0], state, acting), apply(whole[1], state, acting)];
            flush_tiny(&mut state, row);
        }
    }
}

fn apply([a, b, c, d]: [f64; 4], [output, rate]: [f64; 2], [value, ramp]: [f64; 2]) -> f64 {
    a * output + (b * rate + (c * value + d * ramp))
}

/// Subnormal numbers are slow.
fn flush_tiny(state: &mut [f64; 2], row: usize) {
    if row.is_multiple_of(16) {
        std::hint::cold_path();
        *state = state.map(|value| if value.abs() < 1e-100 { 0.0 } else { value });
    }
}
