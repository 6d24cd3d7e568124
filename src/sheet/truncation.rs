//! Detects a last row that a logger left unfinished.
//!
//! Many complete files lack a final line end too, so its absence alone is no evidence.

use super::cell::leading_number;
use super::{ColumnKind, Sheet};

/// Earlier rows that show a column's typical steps, and that show it to have a fixed format.
const STEP_ROWS: usize = 10;
const FORMAT_ROWS: usize = 50;

impl Sheet {
    /// The column in which the last row was cut off, if its cell there is valid but only the start of a longer one.
    pub(super) fn find_truncated_column(&self) -> Option<usize> {
        let last = self.len().checked_sub(1).filter(|&last| last >= STEP_ROWS)?;
        let cells = self.cells(last);
        let column = cells.iter().rposition(|cell| !cell.is_empty()).filter(|&column| column < self.headings.len())?;
        let (cell, value) = (cells[column], self.at(last, column));
        if value.is_nan() || cell.as_bytes().as_ptr_range().end != self.source.text.as_bytes().as_ptr_range().end {
            return None;
        }
        let rows: Vec<_> = (0..last).rev().filter(|&row| !self.at(row, column).is_nan()).take(FORMAT_ROWS).collect();
        let earlier: Vec<_> = rows.iter().filter_map(|&row| self.cells(row).get(column).copied()).collect();
        if earlier.len() < STEP_ROWS {
            return None;
        }
        if self.kinds[column] != ColumnKind::Number {
            return earlier.iter().all(|other| other.len() > cell.len()).then_some(column);
        }
        let has_exponent = |cell: &str| leading_number(cell).0.contains(['e', 'E']);
        let count_decimals = |cell: &str| cell.rfind(['.', ',']).map_or(0, |mark| cell.len() - mark - 1);
        let is_fixed_format = earlier.len() == FORMAT_ROWS || earlier.iter().all(|other| has_exponent(other));
        let breaks_format = is_fixed_format
            && earlier.iter().all(|other| count_decimals(other) == count_decimals(earlier[0]))
            && count_decimals(cell) < count_decimals(earlier[0]);
        let recent: Vec<_> = rows[..STEP_ROWS].iter().map(|&row| self.at(row, column)).collect();
        let decimal_count = cell.contains(['.', ',']).then(|| count_decimals(cell));
        (breaks_format || is_prefix_outlier(value, decimal_count, &recent)).then_some(column)
    }
}

/// Whether `value` is an outlier after the `recent` values, newest first, and further digits could make it ordinary.
/// `decimal_count` is `None` if it has no decimal mark.
fn is_prefix_outlier(value: f64, decimal_count: Option<usize>, recent: &[f64]) -> bool {
    let tolerance = 3.0 * recent.windows(2).map(|pair| (pair[0] - pair[1]).abs()).fold(0.0, f64::max);
    let (magnitude, expected) = (value.abs(), recent[0] * value.signum());
    let is_reachable = |low: f64, width: f64| low <= expected + tolerance && expected - tolerance < low + width;
    (magnitude - expected).abs() > tolerance
        && match decimal_count {
            Some(count) => is_reachable(magnitude, 0.1_f64.powi(count as i32)),
            None if magnitude == 0.0 => is_reachable(0.0, 1.0),
            None => (0..20).map(|digits| 10_f64.powi(digits)).any(|scale| is_reachable(magnitude * scale, scale)),
        }
}
