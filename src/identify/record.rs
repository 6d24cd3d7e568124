//! The signals of a log.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::solve::rms;
use crate::base::sample::{bounds, deviation, mean};
use crate::sheet::Log;

const SAMPLED_ROWS: usize = 2_000;

/// How an input moves from its row to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Interpolation {
    /// It keeps its value, as a digital command does.
    #[default]
    Hold,
    /// It follows a straight line, as a sampled smooth signal nearly does.
    Linear,
}

/// Before each piece of the log, an input stood at its first value in that piece.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub times: Vec<f64>,
    pub inputs: Vec<Vec<f64>>,
    pub outputs: Vec<Vec<f64>>,
    /// The first row after each gap.
    #[serde(default)]
    pub breaks: Vec<usize>,
}

impl Record {
    /// From a log of so many inputs and then the outputs. Times that are even but for rounding are made even.
    pub fn new(Log { times, mut columns, .. }: Log, inputs: usize) -> Self {
        Self { times, outputs: columns.split_off(inputs), inputs: columns, breaks: Vec::new() }.with_even_times(1e-3)
    }

    /// With even times in each piece whose rows all lie within `tolerance` periods of those.
    pub fn with_even_times(mut self, tolerance: f64) -> Self {
        for piece in self.pieces().collect::<Vec<_>>() {
            let times = &mut self.times[piece];
            let (first, period) = (times[0], (times[times.len() - 1] - times[0]) / (times.len() - 1) as f64);
            let to_time = |row: usize| first + row as f64 * period;
            if times.iter().enumerate().all(|(row, time)| (time - to_time(row)).abs() < tolerance * period) {
                times.iter_mut().enumerate().for_each(|(row, time)| *time = to_time(row));
            }
        }
        self
    }

    pub fn rows(&self) -> usize {
        self.times.len()
    }

    pub fn duration(&self) -> f64 {
        self.times[self.rows() - 1] - self.times[0]
    }

    /// The mean interval between rows, gaps aside.
    pub fn period(&self) -> f64 {
        let covered: f64 = self.pieces().map(|piece| self.times[piece.end - 1] - self.times[piece.start]).sum();
        covered / (self.rows() - 1 - self.breaks.len()).max(1) as f64
    }

    /// The rows between the gaps.
    pub fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self.breaks.iter().copied().chain([self.rows()]);
        [0].into_iter().chain(self.breaks.iter().copied()).zip(ends).map(|(start, end)| start..end)
    }

    /// Every `stride`th row of each of `pieces`, with each input's mean until the next. The times stay as they were.
    fn resample(&self, pieces: &[Range<usize>], stride: usize) -> Self {
        let collect = |signal: &Vec<f64>, reduce: fn(&[f64]) -> f64| -> Vec<f64> {
            let mut values = Vec::new();
            for part in pieces.iter().map(|piece| &signal[piece.clone()]) {
                if stride == 1 {
                    values.extend_from_slice(part)
                } else {
                    values.extend(part.chunks(stride).map(reduce))
                }
            }
            values
        };
        let ends = pieces.iter().scan(0, |end, piece| {
            *end += piece.len().div_ceil(stride);
            Some(*end)
        });
        Self {
            times: collect(&self.times, |chunk| chunk[0]),
            inputs: self.inputs.iter().map(|input| collect(input, mean)).collect(),
            outputs: self.outputs.iter().map(|output| collect(output, |chunk| chunk[0])).collect(),
            breaks: ends.take(pieces.len() - 1).collect(),
        }
    }

    /// Only these `pieces`, with a gap between each two.
    pub fn select(&self, pieces: &[Range<usize>]) -> Self {
        self.resample(pieces, 1)
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        let clipped = self.pieces().map(|piece| piece.start.max(rows.start)..piece.end.min(rows.end));
        self.select(&clipped.filter(|piece| !piece.is_empty()).collect::<Vec<_>>())
    }

    pub fn first(&self, rows: usize) -> Self {
        self.slice(0..rows)
    }

    /// Whether some input changes in most rows.
    pub fn has_changing_input(&self) -> bool {
        self.inputs.iter().any(|input| 2 * input.windows(2).filter(|pair| pair[0] != pair[1]).count() > input.len())
    }

    /// Whether the first input passes the middle of its range just once.
    pub fn is_single_step(&self) -> bool {
        let [low, high] = bounds(&self.inputs[0]);
        let is_high = |value: f64| 2.0 * value > low + high;
        self.inputs[0].windows(2).filter(|pair| is_high(pair[0]) != is_high(pair[1])).count() == 1
    }

    /// Whether the inputs and the outputs all stay put for the first rows.
    pub fn starts_at_rest(&self) -> bool {
        let is_steady = |signal: &Vec<f64>| signal.len() > 6 && deviation(&signal[..6]) < 0.02 * deviation(signal);
        let has_no_trend = |signal: &Vec<f64>| {
            let steps: Vec<f64> = signal[..6].windows(2).map(|pair| pair[1] - pair[0]).collect();
            mean(&steps).abs() <= deviation(&steps)
        };
        self.inputs.iter().chain(&self.outputs).all(|signal| is_steady(signal) && has_no_trend(signal))
    }

    /// The longest step response in seconds that the log shows: the longest that the first input stays after a change.
    pub fn find_horizon(&self) -> f64 {
        let (input, [low, high]) = (&self.inputs[0], bounds(&self.inputs[0]));
        let (mut changed_at, mut horizon) = (0, self.duration() / 20.0);
        for row in 1..self.rows() {
            if changed_at > 0 {
                horizon = horizon.max(self.times[row] - self.times[changed_at]);
            }
            if (input[row] - input[changed_at]).abs() > 0.2 * (high - low) {
                changed_at = row;
            }
        }
        horizon
    }

    /// As much of a long log as it takes to find starting values, and how far its smooth outputs let it be thinned.
    pub fn sample(&self) -> (Self, usize) {
        let spreads: Vec<_> = self.outputs.iter().map(|output| deviation(output)).collect();
        let is_rough = |stride: usize| {
            self.outputs.iter().zip(&spreads).any(|(output, spread)| {
                let change = |lag: usize| {
                    rms(&output
                        .iter()
                        .zip(&output[lag..])
                        .step_by(1 + output.len() / SAMPLED_ROWS)
                        .map(|(a, b)| a - b)
                        .collect::<Vec<_>>())
                };
                change(stride).powi(2) - change(1).powi(2) > 0.003 * spread * spread
            })
        };
        let mut stride = self.rows().div_ceil(SAMPLED_ROWS);
        while stride > 1 && is_rough(stride) {
            stride /= 2;
        }
        // A stretch in which little happens would not do.
        let is_dull = |rows: usize| {
            let signals = self.inputs.iter().chain(&self.outputs);
            signals.into_iter().any(|signal| deviation(&signal[..rows]) < deviation(signal) / 2.0)
        };
        let mut rows = self.rows().min(stride * SAMPLED_ROWS);
        while rows < self.rows() && is_dull(rows) {
            rows = self.rows().min(4 * rows);
        }
        (self.first(rows), stride)
    }

    /// A relative fall in cost below which a step is small beside the parameters' uncertainty.
    pub fn tolerance(&self) -> f64 {
        0.1 / self.rows() as f64
    }

    /// From this row on, with the times as they were.
    pub fn rest(&self, row: usize) -> Self {
        self.slice(row..self.rows())
    }

    /// Every so many rows, with each input's mean until the next.
    pub fn thinned(&self, stride: usize) -> Self {
        self.resample(&self.pieces().collect::<Vec<_>>(), stride)
    }
}

/// What a fit is validated on.
#[derive(Clone, Copy)]
pub enum Check<'a> {
    /// The rows from this one on.
    Rest(usize),
    Other(&'a Record),
}
