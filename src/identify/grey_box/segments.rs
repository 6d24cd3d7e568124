//! The residuals of the user's equations on a log that is cut into segments.
//!
//! Each segment has a start of its own, which is solved for at every step, so neither noise nor an unmeasured state
//! biases the fit.

use super::GreyBox;
use super::shooting::{Feed, Flight, Shooter, Shot};
use crate::identify::record::{Interpolation, Record};
use crate::identify::solve::{Minimum, Residuals, compute_gram, dot, minimise, misfit, regress};
use crate::linear::{Matrix, eigenvalues};

/// The segments that a log has at first, and the least rows in one.
pub const SEGMENTS: usize = 16;
pub const LEAST_ROWS: usize = 8;
const MOST_SUBSTEPS: usize = 256;
/// The growth of a segment's cost at which the last move of its start is suspected.
const OVERSHOOT_RATIO: f64 = 4.0;

#[derive(Clone)]
pub struct Segment {
    first: usize,
    row_count: usize,
    /// The start to try next.
    start: Vec<f64>,
    /// The start of the best trial so far, and the cost from it.
    accepted: (Vec<f64>, f64),
    /// The fraction of a Gauss–Newton step that its start takes.
    step_fraction: f64,
}

pub struct Problem<'a, 'b> {
    setup: &'a GreyBox<'a>,
    shooter: &'b mut Shooter<'a>,
    pub record: &'b Record,
    /// Each output's spread, which its residuals are divided by.
    sizes: &'b [f64],
    pub rows: usize,
    pub segments: Vec<Segment>,
    /// The first guess of the states that are not measured.
    hidden_start: Vec<f64>,
    least_cost: f64,
    last: Option<(Vec<f64>, Trial)>,
}

pub struct Trial {
    /// The residuals and their slopes by the parameters, less what the starts can make up for.
    pub columns: Vec<Vec<f64>>,
    /// The same residuals from the starts as they were.
    plain: Vec<f64>,
    /// For each segment, the Gauss–Newton step of its start, and its cost before that step.
    steps: Vec<(Vec<f64>, f64)>,
    /// The rows of each output that are filled.
    filled_rows: usize,
    pub growth: f64,
}

impl<'a, 'b> Problem<'a, 'b> {
    pub fn new(
        setup: &'a GreyBox<'a>,
        shooter: &'b mut Shooter<'a>,
        record: &'b Record,
        sizes: &'b [f64],
        rows: usize,
        hidden_start: Vec<f64>,
    ) -> Self {
        let segments = Vec::new();
        let mut problem =
            Self { setup, shooter, record, sizes, rows, segments, hidden_start, least_cost: 0.0, last: None };
        problem.cut(rows);
        problem
    }

    /// Cuts each piece of the record into segments of about so many rows. A measured state starts as measured.
    pub fn cut(&mut self, rows: usize) {
        let model = &self.setup.file.model;
        let build_segment = |first: usize, end: usize| {
            let find_output =
                |state: &String| self.setup.outputs.iter().position(|&output| model.outputs[output] == *state);
            let guesses = model.states.iter().zip(&self.hidden_start);
            let start: Vec<f64> = guesses
                .map(|(state, &guess)| find_output(state).map_or(guess, |output| self.record.outputs[output][first]))
                .collect();
            Segment {
                first,
                row_count: end - first,
                accepted: (start.clone(), f64::INFINITY),
                start,
                step_fraction: 1.0,
            }
        };
        let cut_piece = |piece: std::ops::Range<usize>| {
            let count = (piece.len() as f64 / rows.max(LEAST_ROWS) as f64).round().max(1.0) as usize;
            let find_edge = move |index: usize| piece.start + index * piece.len() / count;
            (0..count).map(move |index| build_segment(find_edge(index), find_edge(index + 1)))
        };
        self.segments = self.record.pieces().flat_map(cut_piece).collect();
        self.rows = self.segments.iter().map(|segment| segment.row_count).max().unwrap_or(0);
        (self.least_cost, self.last) = (f64::INFINITY, None);
    }

    /// As [`Problem::cut`] on `record`, which begins as the present one does. A segment keeps the start of one in
    /// `earlier` that begins at the same row.
    pub fn recut(&mut self, record: &'b Record, rows: usize, earlier: &[Segment]) {
        self.record = record;
        self.cut(rows);
        for segment in &mut self.segments {
            if let Ok(index) = earlier.binary_search_by_key(&segment.first, |other| other.first) {
                segment.start.clone_from(&earlier[index].start);
            }
        }
    }

    /// Takes the one of `guesses` for the unmeasured states that fits best under `parameters`, and returns it.
    pub fn choose_hidden_start(&mut self, guesses: Vec<Vec<f64>>, parameters: &[f64]) -> Vec<f64> {
        let mut best = (f64::INFINITY, self.hidden_start.clone());
        for guess in guesses {
            self.hidden_start = guess;
            self.cut(self.rows);
            let trial = self.trial(parameters);
            let cost = dot(&trial.plain, &trial.plain) + trial.cost();
            best = if cost < best.0 { (cost, self.hidden_start.clone()) } else { best };
        }
        self.hidden_start.clone_from(&best.1);
        self.cut(self.rows);
        best.1
    }

    pub fn set_interpolation(&mut self, interpolation: Interpolation) {
        (self.shooter.interpolation, self.least_cost, self.last) = (interpolation, f64::INFINITY, None);
    }

    /// Tries each set of fitted parameters on every `stride`th segment.
    pub fn try_all(&mut self, guesses: &[Vec<f64>], stride: usize) -> Vec<Trial> {
        let (file, record) = (self.setup.file, self.record);
        let ready = |numbers: &Vec<f64>| {
            let mut parameters = self.setup.parameters.clone();
            self.setup.fitted.iter().zip(numbers).for_each(|(&index, &number)| parameters[index] = number);
            (
                Feed::new(
                    record,
                    file.model.delay.evaluate(&parameters)[0],
                    self.shooter.fits_delay,
                    self.shooter.interpolation,
                ),
                parameters,
            )
        };
        let (ready, segments): (Vec<_>, Vec<_>) =
            (guesses.iter().map(ready).collect(), self.segments.iter().step_by(stride).collect());
        let shots = ready.iter().flat_map(|(feed, parameters)| {
            segments.iter().map(move |&&Segment { first, row_count, ref start, .. }| Shot {
                parameters,
                feed,
                start,
                first,
                row_count,
            })
        });
        let (shots, sizes) = (shots.collect::<Vec<_>>(), self.sizes);
        let empty = |_| vec![0.0; segments.iter().map(|segment| segment.row_count).sum::<usize>() * sizes.len()];
        let blank = |_| Trial {
            columns: (0..=self.setup.fitted.len()).map(empty).collect(),
            plain: empty(0),
            steps: Vec::new(),
            filled_rows: 0,
            growth: f64::NEG_INFINITY,
        };
        let mut trials: Vec<_> = guesses.iter().map(blank).collect();
        self.shooter.fly(&shots, &record.times, self.rows, sizes.len(), |shot, flight| {
            trials[shot / segments.len()].add(flight, &shots[shot], record, sizes)
        });
        trials
    }

    pub fn trial(&mut self, parameters: &[f64]) -> &Trial {
        if self.last.as_ref().is_none_or(|(last, _)| last != parameters) {
            let trial = self.try_with_backtracking(parameters);
            // Only the best trial so far moves the starts, so a bad step leaves no trace.
            if trial.cost() < self.least_cost {
                self.least_cost = trial.cost();
                for (segment, (step, cost)) in self.segments.iter_mut().zip(&trial.steps) {
                    segment.accepted = (segment.start.clone(), *cost);
                    segment.start.iter_mut().zip(step).for_each(|(start, step)| *start += segment.step_fraction * step);
                    segment.step_fraction = (2.0 * segment.step_fraction).min(1.0);
                }
            }
            self.last = Some((parameters.into(), trial));
        }
        &self.last.as_ref().expect("it was just set").1
    }

    /// A start's step may leave the model's domain, as a level below zero does under a square root. Segments that have
    /// become far worse go back to their accepted starts, if that helps, and take shorter steps from there.
    fn try_with_backtracking(&mut self, parameters: &[f64]) -> Trial {
        let trial = self.try_all(&[parameters.into()], 1).remove(0);
        let is_worse = |segment: &Segment, cost: f64| {
            segment.start != segment.accepted.0 && (cost.is_nan() || cost > OVERSHOOT_RATIO * segment.accepted.1 + 1e-9)
        };
        let costs = || trial.steps.iter().map(|(_, cost)| *cost);
        if trial.cost() < self.least_cost
            || !self.segments.iter().zip(costs()).any(|(segment, cost)| is_worse(segment, cost))
        {
            return trial;
        }
        let before = self.segments.clone();
        for (segment, _) in self.segments.iter_mut().zip(costs()).filter(|(segment, cost)| is_worse(segment, *cost)) {
            (segment.start, segment.step_fraction) = (segment.accepted.0.clone(), segment.step_fraction / 8.0);
        }
        let second = self.try_all(&[parameters.into()], 1).remove(0);
        if second.cost() < 0.9 * trial.cost() {
            return second;
        }
        self.segments = before;
        trial
    }

    /// The least cost near `start`. The optimiser sees the starts' effect only to first order, so it runs again until
    /// the starts have caught up. `is_converged` is false if they do not.
    pub fn minimise_exactly(&mut self, start: &[f64], tolerance: f64) -> (Minimum, Vec<Vec<f64>>) {
        let mut minimum = minimise(self, start, tolerance);
        for remaining in (0..6).rev() {
            let residuals = self.residuals(&minimum.parameters);
            let cost: f64 = residuals.iter().zip(self.sizes).map(|(part, size)| dot(part, part) / (size * size)).sum();
            let slack = 0.02 * cost + 1e-10 * self.record.rows() as f64;
            let is_exact = cost.is_finite() && (cost - minimum.cost).abs() <= slack;
            let next = (!is_exact && remaining > 0).then(|| minimise(self, &minimum.parameters, tolerance));
            // At a kink of the model, the first-order promise is never kept, and the parameters stay.
            let has_moved = |next: &Minimum| {
                next.parameters.iter().zip(&minimum.parameters).any(|(a, b)| (a - b).abs() > 1e-3 * b.abs())
            };
            match next {
                Some(next) if has_moved(&next) => minimum = next,
                _ => {
                    let is_converged = minimum.is_converged && cost.is_finite() && (is_exact || remaining > 0);
                    return (Minimum { cost: cost.min(f64::INFINITY), is_converged, ..minimum }, residuals);
                }
            }
        }
        unreachable!("the last round returns")
    }

    /// Settles the starts for these parameters, and gives the true residuals of each output in its own unit.
    pub fn residuals(&mut self, numbers: &[f64]) -> Vec<Vec<f64>> {
        let (mut least, mut best) = (f64::INFINITY, Vec::new());
        for round in 0..8 {
            if round > 0 {
                (self.last, self.least_cost) = (None, f64::INFINITY);
            }
            let trial = self.trial(numbers);
            let cost = dot(&trial.plain, &trial.plain);
            if cost < least || best.is_empty() {
                (least, best) = (cost, trial.plain.clone());
            }
            if cost < 1.001 * trial.cost() {
                break;
            }
        }
        best.chunks(self.record.rows())
            .zip(self.sizes)
            .map(|(part, size)| part.iter().map(|value| value * size).collect())
            .collect()
    }

    /// Doubles the substeps until that changes the outputs by far less than their error.
    pub fn choose_substeps(&mut self, numbers: &[f64]) {
        let (stride, guess, least) =
            (self.segments.len().div_ceil(SEGMENTS), [numbers.to_vec()], self.shooter.substeps);
        let mut coarse = self.try_all(&guess, stride).remove(0);
        while self.shooter.substeps < MOST_SUBSTEPS {
            self.shooter.substeps *= 2;
            let fine = self.try_all(&guess, stride).remove(0);
            let change: f64 = coarse.columns[0].iter().zip(&fine.columns[0]).map(|(a, b)| (a - b).powi(2)).sum();
            if change <= 1e-5 * fine.cost() + 1e-12 * fine.plain.len() as f64 && change.is_finite() {
                self.shooter.substeps /= 2;
                return;
            }
            coarse = fine;
        }
        if coarse.cost().is_infinite() {
            self.shooter.substeps = least;
        }
    }
}

impl Trial {
    /// Takes in the next segment.
    fn add(
        &mut self,
        Flight { columns, transition }: Flight,
        &Shot { first, start, row_count, .. }: &Shot,
        record: &Record,
        sizes: &[f64],
    ) {
        let (rows, total) = (columns[0].len() / sizes.len(), self.plain.len() / sizes.len());
        for (output, (measured, size)) in record.outputs.iter().zip(sizes).enumerate() {
            let (span, weight) = (output * rows..(output + 1) * rows, -size.recip());
            columns[0][span.clone()]
                .iter_mut()
                .zip(&measured[first..])
                .for_each(|(value, measured)| *value -= measured);
            for (index, column) in columns.iter_mut().enumerate() {
                let (own, beyond) = column[span.clone()].split_at_mut(row_count);
                // An infinite derivative, as a square root has at zero, says nothing about a finite step.
                own.iter_mut()
                    .for_each(|value| *value = if index == 0 || value.is_finite() { *value * weight } else { 0.0 });
                beyond.fill(0.0);
            }
        }
        let offset = self.filled_rows;
        let copy = |whole: &mut [f64], part: &[f64]| {
            for (whole, part) in whole.chunks_mut(total).zip(part.chunks(rows)) {
                whole[offset..offset + row_count].copy_from_slice(&part[..row_count]);
            }
        };
        copy(&mut self.plain, &columns[0]);
        let (by_start, by_parameters) = columns[1..].split_at(start.len());
        let targets: Vec<_> = [&columns[0]].into_iter().chain(by_parameters).collect();
        let weights = regress(by_start, &targets);
        for ((whole, target), weights) in self.columns.iter_mut().zip(targets).zip(&weights) {
            copy(whole, &misfit(by_start, weights, target));
        }
        self.steps.push((weights[0].iter().map(|change| -change).collect(), dot(&columns[0], &columns[0])));
        self.filled_rows += row_count;
        let is_finite = transition.iter().all(|entry| entry.abs() < 1e100);
        let largest = || eigenvalues(&transition).iter().map(|value| value.norm()).fold(0.0, f64::max);
        self.growth = self.growth.max(if is_finite { largest().ln() } else { f64::INFINITY });
    }

    pub fn cost(&self) -> f64 {
        Some(dot(&self.columns[0], &self.columns[0])).filter(|cost| cost.is_finite()).unwrap_or(f64::INFINITY)
    }
}

impl Residuals for Problem<'_, '_> {
    fn compute_cost(&mut self, parameters: &[f64]) -> f64 {
        self.trial(parameters).cost()
    }

    fn compute_gram(&mut self, parameters: &[f64]) -> Matrix {
        compute_gram(&self.trial(parameters).columns)
    }
}
