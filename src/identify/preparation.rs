//! Splits a record at its gaps, and gives it the input from before its first row.

use std::ops::Range;

use super::record::Record;
use crate::base::number::brief;
use crate::base::sample::quantile;

/// A gap is so many times as long as nine in ten intervals, and as those around it.
const GAP_FACTOR: f64 = 5.0;
/// A shorter piece tells little beyond its own initial state.
const MIN_PIECE_ROWS: usize = 8;
/// Each piece adds its initial state to every regression.
const MAX_PIECES: usize = 24;
const LISTED_GAPS: usize = 5;

impl Record {
    /// Splits the record where rows are missing, and returns notes on the gaps and on rows that are left out.
    pub fn split_at_gaps(&mut self) -> Vec<String> {
        let intervals: Vec<f64> = self.times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let sampled = intervals.iter().copied().step_by(1 + intervals.len() / 200);
        let typical = quantile(sampled, 0.9).unwrap_or(0.0);
        // A stretch that is logged at a lower rate has no gaps.
        let is_gap = |&index: &usize| {
            let neighbours = intervals[index.saturating_sub(5)..intervals.len().min(index + 6)].iter().copied();
            intervals[index] > GAP_FACTOR * typical
                && quantile(neighbours, 0.45).is_some_and(|local| intervals[index] > GAP_FACTOR * local)
        };
        let gaps: Vec<usize> = (0..intervals.len()).filter(is_gap).collect();
        let edges: Vec<usize> = [0].into_iter().chain(gaps.iter().map(|gap| gap + 1)).chain([self.rows()]).collect();
        let mut pieces: Vec<Range<usize>> =
            edges.windows(2).map(|pair| pair[0]..pair[1]).filter(|piece| piece.len() >= MIN_PIECE_ROWS).collect();
        if gaps.is_empty() || pieces.is_empty() {
            return Vec::new();
        }
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
        pieces.truncate(MAX_PIECES);
        pieces.sort_by_key(|piece| piece.start);

        let describe = |&gap: &usize| format!("{} s after t = {}", brief(intervals[gap]), brief(self.times[gap]));
        let listed: Vec<_> = gaps.iter().take(LISTED_GAPS).map(describe).collect();
        let mut notes = vec![format!(
            "the log has {} {} ({}{}): no input is assumed across a gap, and the state after it is fitted",
            gaps.len(),
            if gaps.len() == 1 { "gap" } else { "gaps" },
            listed.join(", "),
            if gaps.len() > LISTED_GAPS { ", and more" } else { "" }
        )];
        let row_count = self.rows();
        *self = self.select(&pieces);
        notes.extend((self.rows() < row_count).then(|| {
            format!(
                "skipped {} rows between gaps: only the {MAX_PIECES} longest pieces of at least {MIN_PIECE_ROWS} rows are fitted",
                row_count - self.rows()
            )
        }));
        notes
    }

    /// Prepends rows at rest under `initial_inputs`. Returns their count, and a note if the step precedes the log.
    ///
    /// A logger that sets the input, waits and then reads starts a period late. That shows only where the outputs are
    /// zero at rest, as a speed is: the first row then lies about as far from zero as from the second.
    pub fn prepend_rest(&mut self, initial_inputs: &[f64]) -> (usize, Option<String>) {
        let period = (self.times[4] - self.times[0]) / 4.0;
        let is_one_period_from_zero = |output: &Vec<f64>| (0.5..1.6).contains(&(output[0] / (output[1] - output[0])));
        let is_late =
            initial_inputs.iter().all(|&input| input == 0.0) && self.outputs.iter().all(is_one_period_from_zero);
        let first_inputs: Vec<f64> = self.inputs.iter().map(|input| input[0]).collect();
        let row_inputs: &[&[f64]] = if is_late { &[&first_inputs, initial_inputs] } else { &[initial_inputs] };
        for inputs in row_inputs {
            self.times.insert(0, self.times[0] - period);
            self.inputs.iter_mut().zip(*inputs).for_each(|(input, &value)| input.insert(0, value));
            self.outputs.iter_mut().for_each(|output| output.insert(0, if is_late { 0.0 } else { output[0] }));
            self.breaks.iter_mut().for_each(|row| *row += 1);
        }
        let note = "the output is taken to rise from zero, with the step one period before the first row";
        (row_inputs.len(), is_late.then(|| note.into()))
    }
}
