//! Finds the cases that end without failing although their loop diverges or oscillates. They count as missed.
//!
//! A case is judged by its own linearised loop and by its own signals. That is too slow for every case of a large
//! test, so cases are examined from the one whose error comes latest, for as long as more are found.

use std::ops::Range;

use rayon::prelude::*;

use crate::analysis::{LinearLoop, Stability};
use crate::base::error::Result;
use crate::controller::{Law, Limit};
use crate::simulate::{Case, Cases, ClosedLoop, Diagnostics, Instant, Purpose, Scenario, Status, Tested};
use crate::study::kinds::Design;

/// The cases in the first batch and in the largest.
const BATCH_SIZES: (usize, usize) = (4, 4_096);
/// The error centroid from which a case may be diverging. An error that grows in proportion to time has 0.75.
const LATE_CENTROID: f64 = 0.7;
/// A case's signals are kept as their extremes in so many equal windows.
const WINDOWS: usize = 32;
/// The fraction of its whole swing that a signal which has settled may still move by.
const SETTLED_SWING: f64 = 0.02;
/// A limit cycle has at least this error centroid, and keeps an input at a limit for this fraction of the periods.
const CYCLE_CENTROID: f64 = 0.35;
const CYCLE_SATURATION: f64 = 0.05;

/// One controller's test in one scenario.
pub(super) struct StabilityCheck<'a> {
    pub scenario: &'a Scenario,
    pub design: &'a Design,
    pub law: &'a Law,
    pub limits: &'a [Limit],
    pub seed: u64,
    /// Whether the loop is known to be unstable somewhere in the ranges, so that the first batch is the largest.
    pub has_unstable_range: bool,
}

/// A case's linearised loop.
#[derive(Clone, Copy)]
struct LinearVerdict {
    stability: Stability,
    has_feedback: bool,
}

impl StabilityCheck<'_> {
    /// Turns each success of `tested` that diverges or oscillates into a miss, and counts those.
    pub fn apply(&self, tested: &mut Tested) -> Result<()> {
        let outcomes = &tested.outcomes;
        let successes = (0..outcomes.iter().len()).filter(|&case| outcomes.get(case).status == Status::Succeeded);
        let centroids =
            successes.filter_map(|case| Some((Diagnostics::read(self.scenario, outcomes, case)?.error_centroid, case)));
        let mut candidates: Vec<_> =
            centroids.map(|(centroid, case)| (if centroid.is_nan() { 1.0 } else { centroid }, case)).collect();
        let (cases, is_linearisable) = (Cases::testing(self.scenario, self.seed), self.design.is_linearisable());
        // Where nothing that is drawn changes the loop, one linearisation stands for all.
        let has_one_loop = self.scenario.draws().skip(self.scenario.model.states.len()).all(|(_, draw)| !draw.varies());
        let shared =
            has_one_loop.then(|| is_linearisable.then(|| self.classify(&self.scenario.middle_case())).flatten());

        let (mut remaining, mut recorder) = (&mut candidates[..], None);
        let mut batch_size = if self.has_unstable_range { BATCH_SIZES.1 } else { BATCH_SIZES.0 };
        while !remaining.is_empty() {
            let count = batch_size.min(remaining.len());
            remaining.select_nth_unstable_by(count - 1, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            let batch = remaining.split_off_mut(..count).unwrap_or_default();
            let screen = |&(centroid, number): &(f64, usize)| {
                let case = cases.get(number);
                let linear = shared.unwrap_or_else(|| is_linearisable.then(|| self.classify(&case.values)).flatten());
                let is_unstable = linear.is_some_and(|linear| linear.stability == Stability::Unstable);
                let saturation = Diagnostics::read(self.scenario, &tested.outcomes, number)?.saturation;
                let may_cycle = centroid > CYCLE_CENTROID
                    && saturation.iter().any(|&fraction| fraction > CYCLE_SATURATION)
                    && linear.is_some_and(|linear| linear.has_feedback)
                    && self.scenario.has_constant_second_half(&case.values);
                (is_unstable || may_cycle || centroid > LATE_CENTROID).then_some((case, (number, linear, may_cycle)))
            };
            let (suspects, verdicts): (Vec<_>, Vec<_>) = batch.par_iter().filter_map(screen).unzip();
            if suspects.is_empty() {
                break;
            }
            let recorder = match &mut recorder {
                Some(recorder) => recorder,
                none => none.insert(ClosedLoop::new(
                    self.scenario,
                    self.law,
                    self.limits,
                    tested.substeps.unwrap_or(1),
                    Purpose::Record,
                )?),
            };
            let count_before = tested.unstable_count;
            for (envelopes, (number, linear, may_cycle)) in
                self.record_envelopes(recorder, &suspects).iter().zip(verdicts)
            {
                if self.is_unstable(envelopes, linear)
                    || (may_cycle && envelopes.errors.iter().any(Envelope::is_sustained))
                {
                    tested.outcomes.set_status(number, Status::Missed);
                    tested.unstable_count += 1;
                }
            }
            if tested.unstable_count == count_before {
                break;
            }
            batch_size = (8 * batch_size).min(BATCH_SIZES.1);
        }
        Ok(())
    }

    /// The loop of the case with these `values`, at its last parameters and set points.
    fn classify(&self, values: &[f64]) -> Option<LinearVerdict> {
        let equilibrium = self.scenario.find_equilibrium(values, Instant::At(self.scenario.task.steps - 1)).ok()?;
        let linear = LinearLoop::at(self.scenario, self.design.analysed(), &equilibrium).ok()?;
        Some(LinearVerdict { stability: linear.classify_stability(), has_feedback: linear.has_feedback })
    }

    fn record_envelopes(&self, recorder: &ClosedLoop, cases: &[Case]) -> Vec<Envelopes> {
        let (slots, scenario) = (recorder.recorded(), self.scenario);
        let tracked = Some(scenario.tracked()).filter(|tracked| !tracked.is_empty());
        let outputs = tracked.unwrap_or_else(|| (0..scenario.model.outputs.len()).collect());
        let blank = |count: usize| vec![Envelope::EMPTY; count];
        let empty = Envelopes {
            errors: blank(outputs.len()),
            references: blank(outputs.len()),
            commands: blank(slots.commands.len()),
        };
        let mut all = vec![(0, empty); cases.len()];
        let window_count = WINDOWS.min(scenario.task.steps);
        recorder.watch(cases, &mut |sample| {
            let (step, envelopes) = &mut all[sample.case];
            let window = (WINDOWS - window_count + *step * window_count / scenario.task.steps).min(WINDOWS - 1);
            for (index, &output) in outputs.iter().enumerate() {
                let reference = (sample.value)(slots.reference[output]);
                envelopes.errors[index].include(window, (sample.value)(slots.outputs[output]) - reference);
                envelopes.references[index].include(window, reference - scenario.operating.output[output]);
            }
            envelopes
                .commands
                .iter_mut()
                .zip(&slots.commands)
                .for_each(|(envelope, &slot)| envelope.include(window, (sample.value)(slot)));
            *step += 1;
            true
        });
        all.into_iter().map(|(_, envelopes)| envelopes).collect()
    }

    fn is_unstable(
        &self,
        Envelopes { errors, references, commands }: &Envelopes,
        linear: Option<LinearVerdict>,
    ) -> bool {
        let (early, late) = (0..WINDOWS * 3 / 4, WINDOWS * 3 / 4..WINDOWS);
        if let Some(LinearVerdict { stability: Stability::Unstable, has_feedback }) = linear {
            // The loop may have settled at another equilibrium. A law with a dead band has no feedback to first order,
            // and its limit cycle is intended.
            let grows = errors.iter().any(|error| error.peak(late.clone()) > 1.5 * error.peak(early.clone()));
            let oscillates = errors
                .iter()
                .chain(commands)
                .any(|signal| signal.swing(late.clone()) > SETTLED_SWING * signal.swing(0..WINDOWS));
            if grows || (has_feedback && oscillates) {
                return true;
            }
        }
        let is_saturated = commands.iter().zip(self.limits).any(|(command, limit)| {
            let (low, high) = command.bounds(late.clone());
            low <= limit.range().0 || high >= limit.range().1
        });
        // A stable loop's answer to a late disturbance also starts with growth, but a slower one.
        let is_stable = !is_saturated && linear.is_some_and(|linear| linear.stability == Stability::Stable);
        // Growth that the task's own conditions allow counts only when it is vast.
        let task = &self.scenario.task;
        let least_growth = if task.fail.is_some() || task.success.is_some() { 1e3 } else { 10.0 };
        errors.iter().zip(references).any(|(error, reference)| {
            let scale = error.peak(0..WINDOWS / 4).max(reference.peak(0..WINDOWS));
            [1, 2, 4].into_iter().any(|width| {
                let [a, b, c, d] =
                    [4, 3, 2, 1].map(|back| error.peak(WINDOWS - back * width..WINDOWS - (back - 1) * width));
                let accelerates = b > 1.1 * a && c > 1.1 * b && d > 1.1 * c && d - c >= 0.9 * (c - b);
                accelerates && a > scale && d > least_growth * scale && (!is_stable || d > 100.0 * b)
            })
        })
    }
}

/// The envelopes of one case's signals. Errors and references are those of the outputs that its cost counts, and
/// references count from the operating point.
#[derive(Clone)]
struct Envelopes {
    errors: Vec<Envelope>,
    references: Vec<Envelope>,
    commands: Vec<Envelope>,
}

/// A signal's least and greatest value in each window.
#[derive(Clone, Copy)]
struct Envelope([(f64, f64); WINDOWS]);

impl Envelope {
    const EMPTY: Self = Self([(f64::INFINITY, f64::NEG_INFINITY); WINDOWS]);

    fn include(&mut self, window: usize, value: f64) {
        self.0[window] = (self.0[window].0.min(value), self.0[window].1.max(value));
    }

    fn bounds(&self, windows: Range<usize>) -> (f64, f64) {
        self.0[windows].iter().fold(Self::EMPTY.0[0], |(low, high), window| (low.min(window.0), high.max(window.1)))
    }

    /// The largest size in `windows`, or infinity if they hold no sample.
    fn peak(&self, windows: Range<usize>) -> f64 {
        let (low, high) = self.bounds(windows);
        low.abs().max(high.abs())
    }

    /// Whether the signal swings widely to both sides of zero in the last two quarters, and does not decay.
    fn is_sustained(&self) -> bool {
        let [third, fourth] = [WINDOWS / 2..WINDOWS * 3 / 4, WINDOWS * 3 / 4..WINDOWS];
        let least = 0.1 * self.swing(0..WINDOWS);
        let is_wide = |(low, high): (f64, f64)| low < -least && high > least;
        is_wide(self.bounds(third.clone()))
            && is_wide(self.bounds(fourth.clone()))
            && self.swing(fourth) > 0.9 * self.swing(third)
    }

    fn swing(&self, windows: Range<usize>) -> f64 {
        let (low, high) = self.bounds(windows);
        high - low
    }
}
