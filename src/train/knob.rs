//! The numbers that a search moves.

/// A number with bounds. A search moves it through a position that is zero at its start and of order one.
#[derive(Clone, Copy, Debug)]
pub struct Knob {
    scale: Scale,
    /// The start and the bounds, on that scale.
    start: f64,
    low: f64,
    high: f64,
    is_removable: bool,
}

#[derive(Clone, Copy, Debug)]
enum Scale {
    /// Even steps of this size.
    Linear(f64),
    /// Even ratios, times this number.
    Ratio(f64),
    /// Even steps near zero, of this size, and even ratios far from it.
    Signed(f64),
}

impl Knob {
    /// Keeps the sign of `start`, from `down` times smaller to `up` times larger.
    pub fn ratio(start: f64, down: f64, up: f64) -> Self {
        Self { scale: Scale::Ratio(start), start: 0.0, low: -libm::log(down), high: libm::log(up), is_removable: false }
    }

    /// Takes either sign, up to a thousand times `size`.
    pub fn signed(start: f64, size: f64) -> Self {
        let reach = libm::asinh(1e3_f64.max(1e3 * (start / size).abs()));
        Self {
            scale: Scale::Signed(size),
            start: libm::asinh(start / size),
            low: -reach,
            high: reach,
            is_removable: false,
        }
    }

    /// From `low` to `high`, starting in the middle. A wide range of one sign is searched by ratio.
    pub fn within(low: f64, high: f64) -> Self {
        let ratio = (high / low).max(low / high).sqrt();
        if low * high > 0.0 && ratio > 3.0 {
            return Self::ratio((low * high).sqrt().copysign(low), ratio, ratio);
        }
        let step = (high - low) / 6.0;
        Self {
            scale: Scale::Linear(step),
            start: (low + high) / 2.0 / step,
            low: low / step,
            high: high / step,
            is_removable: false,
        }
    }

    /// The same knob for a term that the search sets to zero if it does nothing.
    pub fn removable(self) -> Self {
        Self { is_removable: true, ..self }
    }

    pub fn is_removable(self) -> bool {
        self.is_removable
    }

    /// Positions past a bound are mirrored back, so that the search never meets flat ground.
    pub fn value(self, position: f64) -> f64 {
        let width = self.high - self.low;
        let inside = self.high - ((self.start + position - self.low).rem_euclid(2.0 * width) - width).abs();
        match self.scale {
            Scale::Linear(step) => step * inside,
            Scale::Ratio(start) => start * libm::exp(inside),
            Scale::Signed(size) => size * libm::sinh(inside),
        }
    }
}
