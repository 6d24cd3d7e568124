//! The part of the self-test that an AVR runs: the rows that fit an Uno's flash, and the tolerance of each command.

use serde::Serialize;
use upright_graph::print::Language;

use super::rehearsal::Row;

/// The flash for the controller's tables and the rows together. The rest of an Uno's 31.5 KiB is for code.
const DATA_BYTES: usize = 12 * 1024;
/// The least and the most flash for the rows.
const ROW_BYTES: (usize, usize) = (2 * 1024, 8 * 1024);
/// The error that a command may have, relative to its largest magnitude.
const TOLERANCE: f32 = 1e-4;

/// The values of the C self-test's template that apply to an AVR.
#[derive(Serialize)]
pub struct AvrSelfTest {
    /// The index of the first row of each range that is left out, and the index after its last.
    omission_starts: Vec<usize>,
    omission_ends: Vec<usize>,
    tolerance: String,
    command_tolerances: String,
}

impl AvrSelfTest {
    /// `table_bytes` is the size of the controller's weights and tables, and each row ends in `input_count` commands.
    pub fn new(rows: &[Row], input_count: usize, table_bytes: usize) -> Self {
        let runs: Vec<_> = rows.chunk_by(|_, next| !next.is_first_of_run()).collect();
        let row_size = rows.first().map_or(1, |row| 3 + size_of_val(row.get_numbers()));
        let capacity = DATA_BYTES.saturating_sub(table_bytes).clamp(ROW_BYTES.0, ROW_BYTES.1) / row_size;
        let kept_counts = divide_capacity(&runs.iter().map(|run| run.len()).collect::<Vec<_>>(), capacity.max(1));

        let (mut omission_starts, mut omission_ends, mut start) = (Vec::new(), Vec::new(), 0);
        let mut full_scales = vec![0.0_f32; input_count];
        for (run, kept_count) in runs.into_iter().zip(kept_counts) {
            if kept_count < run.len() {
                // A run that is left out whole extends the range before it.
                if omission_ends.pop_if(|end| *end == start + kept_count).is_none() {
                    omission_starts.push(start + kept_count);
                }
                omission_ends.push(start + run.len());
            }
            start += run.len();
            for numbers in run[..kept_count].iter().map(Row::get_numbers) {
                let commands = &numbers[numbers.len() - input_count..];
                full_scales.iter_mut().zip(commands).for_each(|(scale, command)| *scale = scale.max(command.abs()));
            }
        }
        let command_tolerances = Language::C.numbers(full_scales.iter().map(|scale| TOLERANCE * scale), "        ");
        Self { omission_starts, omission_ends, tolerance: format!("{TOLERANCE:e}"), command_tolerances }
    }
}

/// How many rows to keep of runs with these `lengths`, at most `capacity` in all. Runs take a row in turn, so the
/// short ones, which have the bad samples and the limits, stay whole.
fn divide_capacity(lengths: &[usize], capacity: usize) -> Vec<usize> {
    let longest = lengths.iter().copied().max().unwrap_or(0);
    let turns = (0..longest).flat_map(|depth| (0..lengths.len()).filter(move |&run| depth < lengths[run]));
    let mut kept_counts = vec![0; lengths.len()];
    turns.take(capacity).for_each(|run| kept_counts[run] += 1);
    kept_counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_runs_are_cut_first() {
        assert_eq!(divide_capacity(&[300, 300, 40, 5], 146), [51, 50, 40, 5]);
        assert_eq!(divide_capacity(&[3, 2], 146), [3, 2]);
        assert_eq!(divide_capacity(&[3, 2, 4], 2), [1, 1, 0]);
    }
}
