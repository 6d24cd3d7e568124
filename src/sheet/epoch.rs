//! Numbers that stand for dates, in a time column that states no unit: Unix times, a spreadsheet's serial dates, and
//! dates without separators.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{DateTime, date};

pub const SECONDS_PER_DAY: f64 = 86_400.0;
/// Unix times in seconds from 1998 to 2103, and serial dates from 1982 to 2064.
const UNIX_TIMES: Range<f64> = 9e8..4.2e9;
const SERIAL_DATES: Range<f64> = 30_000.0..60_000.0;
/// The serial date of 1970-01-01.
const UNIX_EPOCH: f64 = 25_569.0;

/// The seconds in the unit of a time column's `values`, and the assumption in words. `is_date` says that the heading
/// names a date.
pub fn infer_unit(values: &[f64], is_date: bool) -> (f64, String) {
    let first = values[0];
    let format_instant = |seconds: f64| {
        let instant = Timestamp::from_second(seconds.round() as i64).unwrap_or_default();
        instant.strftime("%Y-%m-%d %H:%M:%S").to_string()
    };
    let units = [(1.0, "seconds"), (1e-3, "milliseconds"), (1e-6, "microseconds"), (1e-9, "nanoseconds")];
    if let Some((unit, name)) = units.into_iter().find(|(unit, _)| UNIX_TIMES.contains(&(first * unit))) {
        return (unit, format!("Unix time in {name}, from {} UTC", format_instant(first * unit)));
    }
    if !values.iter().all(|value| SERIAL_DATES.contains(value)) {
        return (1.0, "the time in seconds".into());
    }
    if is_date || has_steps_in_days(values) {
        let start = format_instant((first - UNIX_EPOCH) * SECONDS_PER_DAY);
        return (SECONDS_PER_DAY, format!("a spreadsheet's serial dates in days, from {start}"));
    }
    (1.0, "the time in seconds; for a spreadsheet's serial dates, give `--time-unit d`".into())
}

/// Whether the steps are those of a clock in days and not in seconds. In days, a round period is a recurring decimal.
fn has_steps_in_days(values: &[f64]) -> bool {
    let is_multiple = |value: f64, step: f64, tolerance: f64| (value - (value / step).round() * step).abs() < tolerance;
    let steps = || values.windows(2).map(|pair| pair[1] - pair[0]);
    let Some(first_step) = steps().next() else { return false };
    let is_round_in_seconds = steps().all(|step| is_multiple(step, 1e-4, 1e-9))
        || is_multiple(first_step, 1e-6, 1e-10) && steps().all(|step| (step - first_step).abs() < 1e-10);
    let is_too_fast_for_seconds = 2 * steps().filter(|&step| step < 1e-3).count() >= values.len();
    let has_whole_seconds = steps().all(|step| is_multiple(step * SECONDS_PER_DAY, 1.0, 0.01));
    let has_whole_minutes = steps().all(|step| is_multiple(step * SECONDS_PER_DAY, 60.0, 2.0));
    !is_round_in_seconds && (is_too_fast_for_seconds || has_whole_seconds || has_whole_minutes)
}

/// The seconds since 1970, if every value is a date as in `20260331`, `202603311200` or `20260331120000`.
pub fn decode_compact_dates(values: &[f64]) -> Option<Vec<f64>> {
    let scale = [1e6, 1e2, 1.0].into_iter().find(|scale| (1990e10..2100e10).contains(&(values[0] * scale)))?;
    let decode = |&value: &f64| {
        let digits =
            Some(value * scale).filter(|digits| (1990e10..2100e10).contains(digits) && value.fract() == 0.0)?;
        let [month, day, hour, minute, second] = [8, 6, 4, 2, 0].map(|at| (digits as i64 / 10_i64.pow(at) % 100) as i8);
        let time = DateTime::new((digits / 1e10) as i16, month, day, hour, minute, second, 0).ok()?;
        Some(time.duration_since(date(1970, 1, 1).into()).as_secs_f64())
    };
    values.iter().map(decode).collect()
}
