//! Tables of numbers as spreadsheets, loggers, serial monitors and oscilloscopes save them.
//!
//! `file` turns bytes into text, `layout` finds its separator and header, and `parse` reads its rows. `log` then takes
//! columns over time from a [`Sheet`].

mod cell;
mod epoch;
mod file;
mod layout;
mod line;
mod log;
mod parse;
mod stamp;
mod stamp_column;
mod time_column;
mod truncation;
mod workbook;

use std::sync::Arc;

use file::Origin;
use layout::words;
use line::{Separator, labelled, read_record, unstamped};
pub use log::{Log, Timing};
use stamp::Stamp;

use crate::base::error::{Error, Result, unknown};
use crate::base::source::{Place, Source};

/// What the cells of a column hold.
#[derive(Clone, Copy, PartialEq)]
enum ColumnKind {
    /// Numbers, or anything that is no time stamp.
    Number,
    /// A date with a time of day, or a duration with days.
    Stamp,
    TimeOfDay,
    Date,
}

pub struct Sheet {
    source: Arc<Source>,
    origin: Origin,
    separator: Separator,
    /// With [`Separator::Labels`], each column's label.
    labels: Vec<String>,
    decimal_comma: Option<bool>,
    /// Empty where a column has none.
    pub headings: Vec<String>,
    pub header: Place,
    /// Row after row. A time stamp is 0. Any other text is NaN, and so is all of a row with too many cells.
    values: Vec<f64>,
    /// Where each row begins in the text, or without any text its number.
    rows: Vec<usize>,
    /// The unit that each column's cells end in, if any.
    units: Vec<String>,
    kinds: Vec<ColumnKind>,
    /// Rows that begin with a serial monitor's time stamp.
    stamped_row_count: usize,
    increment: Option<f64>,
    /// Where the lines begin that are not empty and are neither the header nor rows.
    skipped: Vec<usize>,
}

impl Sheet {
    /// A table that was never text.
    pub fn of_columns(columns: &[(String, Vec<f64>)]) -> Result<Self> {
        let rows = columns.first().map_or(0, |(_, values)| values.len());
        if let Some((name, odd)) = columns.iter().find(|(_, values)| values.len() != rows) {
            return Err(Error::input(format!("`{name}` has {} rows, but `{}` has {rows}", odd.len(), columns[0].0)));
        }
        if rows == 0 {
            return Err(Error::input("the log has no rows"));
        }
        let cell = |value: f64| if value.is_finite() { value } else { f64::NAN };
        Ok(Self {
            source: Source::new("the log", ""),
            origin: Origin::default(),
            separator: Separator::Mark(','),
            labels: Vec::new(),
            decimal_comma: None,
            headings: columns.iter().map(|(name, _)| name.clone()).collect(),
            header: Place::default(),
            values: (0..rows).flat_map(|row| columns.iter().map(move |(_, values)| cell(values[row]))).collect(),
            rows: (0..rows).collect(),
            units: vec![String::new(); columns.len()],
            kinds: vec![ColumnKind::Number; columns.len()],
            stamped_row_count: 0,
            increment: None,
            skipped: Vec::new(),
        })
    }

    fn value(&self, cell: &str, column: usize) -> Option<f64> {
        let unit = &self.units[column];
        let cell = if unit.is_empty() { cell } else { cell.strip_suffix(unit).unwrap_or(cell).trim_end() };
        match self.decimal_comma {
            _ if self.kinds[column] != ColumnKind::Number => Stamp::parse(cell).map(|_| 0.0),
            Some(comma) => cell::number(cell, comma),
            None => cell::number(cell, false).filter(|_| !cell.contains(',')),
        }
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// NaN if it is missing or no number.
    fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.headings.len() + column]
    }

    pub fn number(&self, row: usize, column: usize) -> Result<f64> {
        if self.kinds[column] != ColumnKind::Number {
            return Err(self.error_in(row, format!("`{}` holds time stamps, not numbers", self.label(column))));
        }
        Some(self.at(row, column)).filter(|value| !value.is_nan()).ok_or_else(|| self.fault(row, column))
    }

    /// Whether at most half of a column's filled cells are numbers, as in one of remarks or dates.
    pub fn is_text_column(&self, column: usize) -> bool {
        let is_number = |cell: &str| cell::is_gap(cell) || cell::is_value(cell) && Stamp::parse(cell).is_none();
        let filled = (0..self.len()).filter_map(|row| self.cells(row).get(column).copied().filter(|c| !c.is_empty()));
        filled.map(|cell| if is_number(cell) { 1 } else { -1 }).sum::<i64>() <= 0
    }

    /// A column's heading without its unit, or else its number.
    pub fn label(&self, column: usize) -> String {
        let heading = &self.headings[column];
        let bare = heading.split(['(', '[']).next().map(str::trim).filter(|bare| !bare.is_empty()).unwrap_or(heading);
        if bare.is_empty() { format!("column {}", column + 1) } else { bare.into() }
    }

    /// The column with this heading, in any case and with or without its unit, or else with this number.
    pub fn column(&self, wanted: &str) -> Result<usize> {
        let (columns, plain) = (0..self.headings.len(), |text: &str| words(text).collect::<String>());
        let tests: [&dyn Fn(usize) -> bool; 5] = [
            &|column| wanted.parse() == Ok(column + 1),
            &|column| self.headings[column] == wanted,
            &|column| self.label(column) == wanted,
            &|column| plain(&self.headings[column]) == plain(wanted),
            &|column| plain(&self.label(column)) == plain(wanted),
        ];
        let found = tests
            .iter()
            .map(|test| columns.clone().filter(|&column| test(column)).collect::<Vec<_>>())
            .find(|found| !found.is_empty());
        match found.as_deref() {
            Some(&[column]) => self.check_encoding(&self.label(column)).map(|()| column),
            None if let Err(error) = self.check_encoding(&self.headings.concat()) => Err(error),
            Some(_) => Err(self.header.error(format!("`{wanted}` has two columns: rename one, or give its number"))),
            None if wanted.parse::<usize>().is_ok() || self.headings.iter().all(String::is_empty) => Err(self
                .header
                .error(format!("there is no column `{wanted}`: give a number from 1 to {}", columns.end))),
            None => Err(self.header.error(unknown("column", wanted, columns.map(|column| self.label(column))))),
        }
    }

    fn error_in(&self, row: usize, message: impl std::fmt::Display) -> Error {
        match self.source.text.is_empty() {
            true => Error::input(format!("row {row} of the log: {message}")),
            false => line_at(&self.source, self.rows[row]).error(message.to_string()),
        }
    }

    /// The text of a row, which is empty if the table was never text.
    fn get_record(&self, row: usize) -> &str {
        read_record(self.source.text.get(self.rows[row]..).unwrap_or_default())
    }

    fn cells(&self, row: usize) -> Vec<&str> {
        let mut cells = Vec::new();
        self.split_cells(unstamped(self.get_record(row)).1, &mut cells);
        cells
    }

    /// Fills `cells` from `line`, in the order of the columns.
    fn split_cells<'a>(&self, line: &'a str, cells: &mut Vec<&'a str>) {
        if self.separator != Separator::Labels {
            return self.separator.split(line, cells);
        }
        let pairs = labelled(line);
        cells.clear();
        cells.extend(
            self.labels.iter().map(|label| pairs.iter().find(|pair| pair.0 == label).map_or("", |pair| pair.1)),
        );
    }

    /// Whether a cell is a number of which the file leaves the size in doubt.
    fn is_doubtful(&self, row: usize, column: usize) -> bool {
        self.cells(row)
            .get(column)
            .is_some_and(|cell| cell::could_be_thousands(cell) && self.value(cell, column).is_none())
    }

    fn fault(&self, row: usize, column: usize) -> Error {
        let cells = self.cells(row);
        let cell = if self.source.text.is_empty() { "NaN" } else { cells.get(column).copied().unwrap_or_default() };
        let cause = match self.value(cell, column) {
            Some(_) => return self.error_in(row, TOO_MANY),
            None if self.is_doubtful(row, column) => {
                "which could have a decimal mark or a thousands mark: write all numbers with decimal points"
            }
            None if self.kinds[column] != ColumnKind::Number => "but must be a time, as in `2026-03-31 12:00:01.5`",
            None => "but must be a finite number",
        };
        self.error_in(row, format!("`{}` is `{cell:.40}` here, {cause}", self.label(column)))
    }

    /// What to tell the user of the skipped lines and of these further rows.
    pub fn remark(&self, dropped: &[usize]) -> Option<String> {
        let first = self.skipped.iter().chain(dropped.iter().map(|&row| &self.rows[row])).min()?;
        if self.source.text.is_empty() {
            return Some(format!("skipped {} rows of the log that are not finite, from row {first} on", dropped.len()));
        }
        let line = self.source.compute_line_number(*first);
        Some(match self.skipped.len() + dropped.len() {
            1 => format!("skipped 1 line of {} that is no row of numbers: line {line}", self.name()),
            count => {
                format!("skipped {count} lines of {} that are no rows of numbers, from line {line} on", self.name())
            }
        })
    }
}

const TOO_MANY: &str = "this row has more values than the header has names: with decimal commas, separate by `;`";

fn line_at(source: &Arc<Source>, start: usize) -> Place {
    Place::new(source, start..start + read_record(&source.text[start..]).len())
}
