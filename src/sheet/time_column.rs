//! Finds where a log's times come from, and converts them to seconds.

use super::cell::seconds_in;
use super::epoch::{SECONDS_PER_DAY, decode_compact_dates, infer_unit};
use super::line::unstamped;
use super::stamp::{Clock, Day, SECOND, Stamp, parse_fraction};
use super::stamp_column::StampColumn;
use super::{ColumnKind, Sheet, Timing, words};
use crate::base::error::{Error, Result};
use crate::base::number::brief;

/// Words in the heading of a time column, and words that make one only where the log has no other time.
const TIME_WORDS: [&str; 7] = ["t", "time", "timestamp", "elapsed", "zeit", "temps", "tiempo"];
const DATE_WORDS: [&str; 4] = ["date", "datetime", "datum", "fecha"];
const EPOCH_WORDS: [&str; 5] = ["epoch", "unix", "unixtime", "stamp", "ts"];

pub(super) enum TimeSource {
    /// With the seconds in the unit that the user gave.
    Column {
        column: usize,
        unit: Option<f64>,
    },
    /// A serial monitor's stamp before each line.
    LineStamps,
    Period(f64),
}

impl Sheet {
    /// The source that `timing` gives, or else the best one outside the columns of the `signals`.
    pub(super) fn find_time_source(
        &self,
        timing: &Timing,
        signals: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<TimeSource> {
        if let Some(period) = timing.period {
            let period = Some(period).filter(|period| (1e-15..1e15).contains(period));
            return period
                .map(TimeSource::Period)
                .ok_or_else(|| Error::input("the period must be a positive number of seconds"));
        }
        let free = || (0..self.headings.len()).filter(|column| !signals.contains(column));
        let is_bare = self.headings.iter().all(String::is_empty);
        let column = match &timing.column {
            Some(name) => Some(self.column(name)?),
            None => (free().find(|&column| self.has_numbers(column) && self.has_time_heading(column)))
                .or_else(|| free().find(|&column| self.kinds[column] == ColumnKind::Stamp))
                .or_else(|| free().find(|&column| self.kinds[column] == ColumnKind::TimeOfDay))
                .or_else(|| {
                    free()
                        .find(|&column| self.has_numbers(column))
                        .filter(|&column| is_bare && signals.iter().all(|&signal| column < signal))
                }),
        };
        let counts_rows = |column: usize| {
            self.find_heading_unit(column).is_none()
                && (1..self.len().min(9)).all(|row| self.at(row, column) - self.at(row - 1, column) == 1.0)
        };
        if let Some(increment) = self.increment.filter(|_| timing.unit.is_none() && column.is_none_or(counts_rows)) {
            notes.push(format!("rows are {} s apart, as the file says", brief(increment)));
            return Ok(TimeSource::Period(increment));
        }
        if column.is_none() && self.stamped_row_count == self.len() {
            return Ok(TimeSource::LineStamps);
        }
        let has_dates = |&column: &usize| {
            let is_named = self.has_word(column, &DATE_WORDS) || self.has_word(column, &EPOCH_WORDS);
            self.kinds[column] == ColumnKind::Date || is_named && self.has_numbers(column)
        };
        let Some(column) = column.or_else(|| free().find(has_dates)) else {
            // A column that is named as the time is at fault itself.
            let named = free().find(|&column| self.has_time_heading(column) && !self.has_numbers(column));
            const ADVICE: &str = "name it with `--time`, or give `--period`";
            return Err(match named.filter(|_| self.len() > 0) {
                Some(column) => self.fault(0, column).adding(&format!("No other column holds the time: {ADVICE}")),
                None => self.header.error(format!("no column is known to hold the time: {ADVICE}")),
            });
        };
        self.check_encoding(&self.headings[column])?;
        let parse_unit = |unit: &String| {
            let days = ["d", "day", "days"].contains(&unit.as_str()).then_some(SECONDS_PER_DAY);
            seconds_in(unit).or(days).ok_or_else(|| {
                Error::input(format!(
                    "unknown unit of time `{unit}`: choose from `ns`, `us`, `ms`, `s`, `min`, `h`, `d`"
                ))
            })
        };
        Ok(TimeSource::Column { column, unit: timing.unit.as_ref().map(parse_unit).transpose()? })
    }

    fn has_numbers(&self, column: usize) -> bool {
        self.kinds[column] == ColumnKind::Number && (0..self.len().min(9)).any(|row| !self.at(row, column).is_nan())
    }

    fn has_word(&self, column: usize, candidates: &[&str]) -> bool {
        words(&self.label(column)).any(|word| candidates.contains(&word.as_str()))
    }

    fn has_time_heading(&self, column: usize) -> bool {
        let words: Vec<_> = words(&self.label(column)).collect();
        let unit = self.find_heading_unit(column);
        // An oscilloscope may leave the time's name empty, above a unit.
        let is_unit_alone = words.last().and_then(|word| seconds_in(word)).is_some() || words == ["days"];
        let opens_the_row = column == 0 && (words == ["x"] || is_unit_alone);
        // `T` in °C is no time.
        let has_other_unit = self.headings[column].contains(['(', '[']) && unit.is_none();
        let is_plain =
            words.first().is_some_and(|word| word != "t" || words[1..].iter().all(|word| seconds_in(word).is_some()));
        !(has_other_unit && words == ["t"]) && (opens_the_row || is_plain && self.has_word(column, &TIME_WORDS))
    }

    /// The seconds in the unit that a column's heading states.
    fn find_heading_unit(&self, column: usize) -> Option<f64> {
        let heading = self.headings[column].to_lowercase();
        let is_days = ["(d)", "[d]", "(day)", "[day]"].iter().any(|unit| heading.ends_with(unit))
            || words(&heading).last().is_some_and(|word| word == "days");
        let unit = words(&self.headings[column]).filter_map(|word| seconds_in(&word)).last();
        unit.or(is_days.then_some(SECONDS_PER_DAY))
    }

    /// The adjacent column that holds the other half of a date and a time of day.
    pub(super) fn find_partner_column(&self, column: usize) -> Option<usize> {
        let expected = match self.kinds[column] {
            ColumnKind::TimeOfDay => ColumnKind::Date,
            ColumnKind::Date => ColumnKind::TimeOfDay,
            _ => return None,
        };
        [column.wrapping_sub(1), column + 1].into_iter().find(|&other| self.kinds.get(other) == Some(&expected))
    }

    /// The seconds from the first of `rows` to each.
    pub(super) fn compute_times(
        &self,
        source: &TimeSource,
        rows: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<Vec<f64>> {
        let times = match *source {
            TimeSource::Period(period) => rows.iter().map(|row| (row - rows[0]) as f64 * period).collect(),
            TimeSource::LineStamps => {
                let stamps = rows.iter().filter_map(|&row| unstamped(self.get_record(row)).0).collect();
                let column = StampColumn { stamps, label: "the time stamp".into(), heading: String::new(), unit: None };
                self.convert_stamps(&column, rows, notes)?
            }
            TimeSource::Column { column, unit } => {
                let mut times = match self.kinds[column] {
                    ColumnKind::Number => self.convert_numbers(column, unit, rows, notes),
                    _ => self.convert_stamps(&self.collect_stamps(column, unit, rows), rows, notes)?,
                };
                self.add_fraction_column(column, rows, &mut times, notes);
                times
            }
        };
        if let Some(index) = (1..rows.len()).find(|&index| times[index] < times[index - 1]) {
            return Err(
                self.error_in(rows[index], "time goes backwards here: keep one run in a file, in the order of time")
            );
        }
        let repeats: Vec<_> = (1..rows.len()).filter(|&index| times[index] == times[index - 1]).collect();
        if 4 * repeats.len() > rows.len() {
            return Err(self.error_in(
                rows[repeats[0]],
                "many rows repeat the time before, so it is too coarse to use: give `--period`",
            ));
        }
        Ok(times)
    }

    /// The stamps of `rows`, which are all valid. A date and a time of day in adjacent columns are joined.
    fn collect_stamps(&self, column: usize, unit: Option<f64>, rows: &[usize]) -> StampColumn<'_> {
        let parse_column = |column: usize| -> Vec<_> {
            rows.iter().filter_map(|&row| Stamp::parse(self.cells(row).get(column)?)).collect()
        };
        let (mut stamps, mut heading, mut label) =
            (parse_column(column), self.headings[column].clone(), self.label(column));
        if let Some(partner) = self.find_partner_column(column) {
            let mut dates = parse_column(partner);
            if self.kinds[column] == ColumnKind::Date {
                std::mem::swap(&mut stamps, &mut dates);
            }
            // One date in all rows may be that of the log's start, while the clock passes midnight.
            if dates.iter().any(|date| date.day != dates[0].day) {
                for (stamp, date) in stamps.iter_mut().zip(dates).filter(|(stamp, _)| stamp.day == Day::Absent) {
                    stamp.day = date.day;
                }
                heading = format!("{heading} {}", self.headings[partner]);
                label = format!("{}` and `{}", self.label(column.min(partner)), self.label(column.max(partner)));
            }
        }
        // Beside a date, `08:15` can only be a time of day.
        let is_dated = stamps.iter().any(|stamp| stamp.has_date() && matches!(stamp.clock, Clock::TwoFields(_)));
        StampColumn { stamps, label, heading, unit: if is_dated { Some(60.0) } else { unit } }
    }

    fn convert_stamps(&self, column: &StampColumn, rows: &[usize], notes: &mut Vec<String>) -> Result<Vec<f64>> {
        let instants = column.compute_instants(notes).map_err(|(index, cause)| self.error_in(rows[index], cause))?;
        Ok(instants.iter().map(|instant| (instant - instants[0]) as f64 / SECOND as f64).collect())
    }

    fn convert_numbers(&self, column: usize, unit: Option<f64>, rows: &[usize], notes: &mut Vec<String>) -> Vec<f64> {
        let (values, label): (Vec<_>, _) = (rows.iter().map(|&row| self.at(row, column)).collect(), self.label(column));
        let unit = unit.or_else(|| self.find_heading_unit(column));
        if unit.is_none()
            && let Some(seconds) = decode_compact_dates(&values)
        {
            notes.push(format!("`{label}` is taken as dates without separators, with the year first"));
            return seconds.iter().map(|time| time - seconds[0]).collect();
        }
        let unit = unit.unwrap_or_else(|| {
            let (unit, assumption) = infer_unit(&values, self.has_word(column, &DATE_WORDS));
            notes.push(format!("`{label}` is taken as {assumption}"));
            unit
        });
        // A Unix time to the nanosecond has more digits than an `f64`, so its differences come from the text.
        let read_billionths = |&row: &usize| {
            let cell = *self.cells(row).get(column)?;
            let mark = if self.decimal_comma == Some(true) { ',' } else { '.' };
            let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, "0"));
            Some(i128::from(whole.parse::<u64>().ok()?) * SECOND + i128::from(parse_fraction(fraction)?))
        };
        match (values[0] > 1e8).then(|| rows.iter().map(read_billionths).collect::<Option<Vec<_>>>()).flatten() {
            Some(exact) => exact.iter().map(|time| (time - exact[0]) as f64 / SECOND as f64 * unit).collect(),
            None => values.iter().map(|value| (value - values[0]) * unit).collect(),
        }
    }

    /// Where `times` are whole seconds, adds the next column if it holds their fractions, as ROS's `nanosec` does.
    fn add_fraction_column(&self, column: usize, rows: &[usize], times: &mut [f64], notes: &mut Vec<String>) {
        let next = column + 1;
        if next == self.headings.len() || self.kinds[next] != ColumnKind::Number {
            return;
        }
        let [own, mut stem] = [column, next].map(|column| words(&self.label(column)).collect::<Vec<_>>());
        let Some(unit) = stem.pop().and_then(|word| seconds_in(&word)).filter(|&unit| unit < 1.0) else { return };
        let fractions: Vec<_> = rows.iter().map(|&row| self.at(row, next) * unit).collect();
        let is_fraction = own.starts_with(&stem)
            && fractions.iter().all(|fraction| (0.0..1.0).contains(fraction))
            && times.iter().all(|time| time.fract() == 0.0);
        if is_fraction {
            times.iter_mut().zip(&fractions).for_each(|(time, fraction)| *time += fraction - fractions[0]);
            notes.push(format!("`{}` is added to the whole seconds of `{}`", self.label(next), self.label(column)));
        }
    }
}
