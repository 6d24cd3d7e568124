//! The numbers that differ from case to case.

use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::distribution::{ContinuousCDF, Normal};

use super::{Sampling, Scenario};
use crate::base::random::{Generator, Stream};

/// Normal draws stop at this many deviations, so that every draw has bounds.
const TAIL: f64 = 6.0;

/// A number, or how to draw one for each case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draw {
    Fixed(f64),
    Uniform(f64, f64),
    Normal { mean: f64, deviation: f64 },
}

impl Draw {
    /// A uniform draw, or the one value that it allows.
    pub fn between(low: f64, high: f64) -> Self {
        if low == high { Self::Fixed(low) } else { Self::Uniform(low, high) }
    }

    pub fn middle(self) -> f64 {
        match self {
            Self::Fixed(value) | Self::Normal { mean: value, .. } => value,
            Self::Uniform(low, high) => low / 2.0 + high / 2.0,
        }
    }

    pub fn bounds(self) -> (f64, f64) {
        match self {
            Self::Fixed(value) => (value, value),
            Self::Uniform(low, high) => (low, high),
            Self::Normal { mean, deviation } => (mean - TAIL * deviation, mean + TAIL * deviation),
        }
    }

    pub fn varies(self) -> bool {
        !matches!(self, Self::Fixed(_))
    }

    #[inline]
    pub fn sample(self, random: &mut Generator) -> f64 {
        match self {
            Self::Normal { mean, deviation } => {
                mean + deviation * random.sample::<f64, _>(StandardNormal).clamp(-TAIL, TAIL)
            }
            _ => self.quantile(random.random()),
        }
    }

    #[inline]
    fn quantile(self, share: f64) -> f64 {
        match self {
            Self::Fixed(value) => value,
            Self::Uniform(low, high) => self.middle() + (high / 2.0 - low / 2.0) * (2.0 * share - 1.0),
            Self::Normal { mean, deviation } => {
                mean + deviation * Normal::standard().inverse_cdf(share).clamp(-TAIL, TAIL)
            }
        }
    }
}

/// One case: a value for each of [`Cases::columns`] and the source of its noise.
#[derive(Clone, Debug)]
pub struct Case {
    pub values: Vec<f64>,
    pub noise: Stream,
}

/// One number of a case.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub draw: Draw,
    stream: Stream,
    /// The base of its Halton sequence.
    base: usize,
}

/// The cases of a scenario. A case follows from its number alone, and each column has its own stream, so a column
/// draws the same values in every scenario and for every controller.
#[derive(Clone)]
pub struct Cases<'a> {
    /// The states, the parameters, the task's variables, the input delay and the sensor delay.
    pub columns: Vec<Column>,
    scenario: &'a Scenario,
    noise: Stream,
    for_testing: bool,
}

impl<'a> Cases<'a> {
    /// The cases that controllers are judged on.
    pub fn testing(scenario: &'a Scenario, seed: u64) -> Self {
        Self { for_testing: true, ..Self::training(scenario, Stream::new(seed).named("testing")) }
    }

    /// Fresh random cases from the same ranges.
    pub fn training(scenario: &'a Scenario, stream: Stream) -> Self {
        let mut primes = (2..).filter(|&n: &usize| (2..=n.isqrt()).all(|divisor| n % divisor != 0));
        let column = |(name, draw): (&str, Draw)| Column {
            name: name.into(),
            draw,
            stream: stream.named("column").named(name),
            base: if draw.varies() { primes.next().unwrap_or(2) } else { 2 },
        };
        Self {
            columns: scenario.draws().map(column).collect(),
            scenario,
            noise: stream.named("noise"),
            for_testing: false,
        }
    }

    /// What a column draws for a case.
    pub fn value(&self, column: &Column, index: usize) -> f64 {
        match self.scenario.task.sampling {
            _ if !column.draw.varies() => column.draw.middle(),
            Sampling::Halton if self.for_testing => column.draw.quantile(radical_inverse(index + 1, column.base)),
            _ => column.draw.sample(&mut column.stream.numbered(index as u64).generator()),
        }
    }

    pub fn get(&self, index: usize) -> Case {
        let task = &self.scenario.task;
        let mut values: Vec<f64> = self.columns.iter().map(|column| self.value(column, index)).collect();
        if let Some(rows) = task.starts.rows.as_ref().filter(|_| self.for_testing) {
            let states = task.starts.draws.len();
            values[..states].copy_from_slice(&rows[index * states % rows.len()..][..states]);
        }
        Case { values, noise: self.noise.numbered(index as u64) }
    }
}

impl Scenario {
    /// The name and draw of each of [`Cases::columns`].
    pub fn draws(&self) -> impl Iterator<Item = (&str, Draw)> {
        let states = self.model.states.iter().zip(&self.task.starts.draws);
        let named = states.chain(self.model.parameters.iter().zip(&self.parameters)).chain(&self.task.variables);
        let delays = [("input_delay", self.rig.input_delay), ("sensor_delay", self.rig.sensor_delay)];
        named.map(|(name, &draw)| (name.as_str(), draw)).chain(delays)
    }

    /// The draw that a sweep over `name` changes: a parameter, a variable of the task, a delay or a state's start.
    pub fn draw_mut(&mut self, name: &str) -> Option<&mut Draw> {
        let position = self.draws().position(|(other, _)| other == name)?;
        let named =
            self.task.starts.draws.iter_mut().chain(&mut self.parameters).chain(self.task.variables.values_mut());
        named.chain([&mut self.rig.input_delay, &mut self.rig.sensor_delay]).nth(position)
    }

    /// Whether one case can differ from another.
    pub fn is_random(&self) -> bool {
        self.draws().any(|(_, draw)| draw.varies()) || self.rig.noise.iter().any(|&noise| noise > 0.0)
    }
}

/// The digits of `index` in `base`, mirrored about the point.
fn radical_inverse(mut index: usize, base: usize) -> f64 {
    let (mut mirrored, mut scale) = (0, 1);
    while index > 0 {
        (mirrored, scale, index) = (mirrored * base + index % base, scale * base, index / base);
    }
    mirrored as f64 / scale as f64
}
