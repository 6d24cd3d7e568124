//! Detects a log whose input was computed from its outputs.
//!
//! A PID or lead-lag law is regressed on the log, and compared with a prediction of the input from its own past. The
//! rows that the law does not explain are the excitation: changes of the set point, or an added signal.

use std::ops::Range;

use super::record::Record;
use super::solve::{dot, misfit, regress, rms};
use crate::base::sample::{bounds, mean, quantile};

/// The rows that are regressed.
const MAX_ROWS: usize = 4_000;
const MIN_ROWS: usize = 60;
/// The past inputs in the prediction without outputs, and the outputs in the law.
const INPUT_LAGS: usize = 10;
const OUTPUT_LAGS: usize = 3;
/// The law's residual over that of the input's own past, below which the input is that law's command.
const LAW_RATIO: f64 = 0.2;
/// A residual of so many times the input's own unpredictable change is a change of the set point.
const OUTLIER_FACTOR: f64 = 6.0;

/// What the regression found.
#[derive(Clone, Copy)]
pub struct Feedback {
    /// The input that follows the outputs.
    pub input: usize,
    /// Whether something other than the outputs moves that input too.
    pub is_excited: bool,
    /// The sign of the law's response to the first output, or zero if an added signal hides the law.
    pub direction: f64,
}

/// The feedback in `record`. Of several inputs under feedback, one without excitation comes first.
pub fn detect_feedback(record: &Record) -> Option<Feedback> {
    (0..record.inputs.len()).filter_map(|input| examine_input(record, input)).min_by_key(|found| found.is_excited)
}

fn examine_input(record: &Record, input_index: usize) -> Option<Feedback> {
    let input = &record.inputs[input_index];
    // Rows at which the input is held or saturated tell nothing of the law.
    let is_changing = |&row: &usize| (0..4).all(|lag| input[row - lag] != input[row - lag - 1]);
    let usable: Vec<usize> =
        record.pieces().flat_map(|piece| piece.start + INPUT_LAGS + 2..piece.end).filter(is_changing).collect();
    if usable.len() < MIN_ROWS.max(record.rows() / 10).max(20 * record.outputs.len()) {
        return None;
    }
    let rows: Vec<usize> = usable.iter().copied().step_by(usable.len().div_ceil(MAX_ROWS)).collect();
    // Differences remove a constant set point from the law's integral term.
    let collect_changes = |signal: &[f64], lag: usize, rows: &[usize]| -> Vec<f64> {
        rows.iter().map(|row| signal[row - lag] - signal[row - lag - 1]).collect()
    };
    let collect_second_changes = |lag: usize, rows: &[usize]| -> Vec<f64> {
        rows.iter().map(|row| input[row - lag] - 2.0 * input[row - lag - 1] + input[row - lag - 2]).collect()
    };
    let collect_outputs = |lags: Range<usize>, rows: &[usize]| -> Vec<Vec<f64>> {
        let lagged = record.outputs.iter().flat_map(|output| lags.clone().map(move |lag| (output, lag)));
        lagged.map(|(output, lag)| collect_changes(output, lag, rows)).collect()
    };
    let build_law_basis = |has_filter: bool, rows: &[usize]| {
        let mut basis = collect_outputs(0..OUTPUT_LAGS + usize::from(!has_filter), rows);
        basis.extend(has_filter.then(|| collect_second_changes(1, rows)));
        basis
    };
    let target = collect_second_changes(0, &rows);
    let own_past: Vec<_> = (1..=INPUT_LAGS).map(|lag| collect_changes(input, lag, &rows)).collect();
    let (_, own_scale) = regress_robustly(&own_past, &target);
    // Feedback passes noise and disturbances on to the input, so one that its own past predicts has none.
    if own_scale < 0.1 * quantile(target.iter().map(|value| value.abs()), 0.7)? {
        return None;
    }
    for has_filter in [false, true] {
        let (weights, scale) = regress_robustly(&build_law_basis(has_filter, &rows), &target);
        // A plant's own inverse can fit too, but its pole is no derivative filter's.
        if scale < LAW_RATIO * own_scale && (!has_filter || (-0.2..1.0).contains(&weights[weights.len() - 1])) {
            let residuals =
                misfit(&build_law_basis(has_filter, &usable), &weights, &collect_second_changes(0, &usable));
            let is_excited = residuals.iter().any(|residual| residual.abs() > OUTLIER_FACTOR * own_scale);
            // The law may act on the last sample.
            let direction = if weights[0].abs() > 0.2 * weights[1].abs() { weights[0] } else { weights[1] }.signum();
            return Some(Feedback { input: input_index, is_excited, direction });
        }
    }
    // An added signal hides the law, but past outputs still improve on the input's own past, as in Granger's test.
    let past_outputs = collect_outputs(1..OUTPUT_LAGS + 1, &rows);
    let significant_ratio = 0.97 - 4.0 * past_outputs.len() as f64 / rows.len() as f64;
    let (_, joint_scale) = regress_robustly(&[own_past, past_outputs].concat(), &target);
    (joint_scale < significant_ratio * own_scale).then_some(Feedback {
        input: input_index,
        is_excited: true,
        direction: 0.0,
    })
}

/// Whether the first output follows the first input more closely in the same row than a row later, although the input
/// changes often. A sampled plant cannot, and a controller does.
pub fn is_simultaneous(record: &Record) -> bool {
    let (input, output) = (&record.inputs[0], &record.outputs[0]);
    let centre = |signal: &[f64]| -> Vec<f64> {
        let middle = mean(signal);
        signal.iter().map(|value| value - middle).collect()
    };
    let [same_row, row_before] = [&input[1..], &input[..input.len() - 1]].map(|input| {
        let input = centre(input);
        dot(&input, &centre(&output[1..])).abs() / rms(&input)
    });
    let [low, high] = bounds(input);
    let crossings = input.windows(2).filter(|pair| (2.0 * pair[0] > low + high) != (2.0 * pair[1] > low + high));
    same_row > row_before && crossings.count() > 4
}

/// Least trimmed squares: the weights that best fit nine tenths of the rows, and the RMS residual of those rows.
fn regress_robustly(basis: &[Vec<f64>], target: &[f64]) -> (Vec<f64>, f64) {
    let select_smallest = |sizes: &[f64]| {
        let mut rows = Vec::from_iter(0..sizes.len());
        rows.select_nth_unstable_by(sizes.len() * 9 / 10, |&a, &b| sizes[a].abs().total_cmp(&sizes[b].abs()));
        rows.truncate(sizes.len() * 9 / 10);
        rows
    };
    let select = |column: &[f64], rows: &[usize]| rows.iter().map(|&row| column[row]).collect::<Vec<_>>();
    let (mut rows, mut result) = (select_smallest(target), (Vec::new(), 0.0));
    for _ in 0..3 {
        let kept: Vec<_> = basis.iter().map(|column| select(column, &rows)).collect();
        let weights = regress(&kept, &[select(target, &rows)]).remove(0);
        let residuals = misfit(basis, &weights, target);
        rows = select_smallest(&residuals);
        result = (weights, rms(&select(&residuals, &rows)));
    }
    result
}
