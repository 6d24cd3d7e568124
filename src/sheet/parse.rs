//! Reads the rows of a text.

use std::sync::Arc;

use super::file::Origin;
use super::layout::Layout;
use super::line::{self, Separator, labelled, offset, split_records, unstamped};
use super::stamp::{Clock, Day, Stamp};
use super::{ColumnKind, Sheet, TOO_MANY, cell, line_at};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::source::Source;

/// Lines that the layout is worked out from.
pub const SAMPLED_LINES: usize = 600;

#[derive(Clone, Copy)]
pub enum Dialect {
    Unknown,
    /// Tabs separate. The points in its numbers say nothing of a comma in a text cell.
    Worksheet,
}

impl Sheet {
    /// The table in `source`, or `None` if it has no rows of numbers.
    pub(super) fn parse(source: &Arc<Source>, dialect: Dialect) -> Result<Option<Self>> {
        let text = &source.text[..];
        let sample: Vec<_> = split_records(text).take(SAMPLED_LINES).map(|line| unstamped(line).1).collect();
        if let Some(long) = sample.iter().find(|line| line.len() > limits::ROW_BYTES) {
            return Err(Error::input(format!(
                "{} has a line of {} bytes, and the limit is {}: it needs a row for each sample",
                source.name,
                long.len(),
                limits::ROW_BYTES
            )));
        }
        let layout = match dialect {
            Dialect::Unknown => Layout::find(&sample, &Separator::ALL),
            Dialect::Worksheet => {
                Layout::find(&sample, &[Separator::Mark('\t')]).map(|layout| Layout { decimal_comma: None, ..layout })
            }
        };
        let Some(layout) = layout else { return Ok(None) };
        if layout.header.is_none() && layout.separator == Separator::Mark(',') && layout.body > 0 {
            let names = layout.separator.cells(sample[layout.body - 1]);
            let has_points = sample[layout.body..].iter().any(|line| line.contains('.'));
            if (2..layout.shape.len()).contains(&names.len()) && !has_points && !line::shape(&names).contains(&true) {
                return Err(line_at(source, offset(text, sample[layout.body])).error(TOO_MANY));
            }
        }
        let mut sheet = Self::from_layout(source, &layout, &sample);
        sheet.read_rows(split_records(text).skip(layout.body), &layout, text)?;
        Ok(Some(sheet))
    }

    /// A sheet with the columns that `layout` finds in the `sample` of lines, and no rows yet.
    fn from_layout(source: &Arc<Source>, layout: &Layout, sample: &[&str]) -> Self {
        let (text, separator) = (&source.text[..], layout.separator);
        let rows: Vec<_> = sample[layout.body..].iter().map(|line| separator.cells(line)).collect();
        let typical = rows.iter().find(|cells| line::shape(cells) == layout.shape).cloned().unwrap_or_default();
        let headings = layout.headings(&typical);
        let get_typical_cell = |column: usize| typical.get(column).copied().unwrap_or_default();
        let choose_kind = |column: usize| {
            let stamps = || rows.iter().filter_map(|cells| Stamp::parse(cells.get(column)?));
            if Stamp::parse(get_typical_cell(column)).is_none() {
                ColumnKind::Number
            } else if stamps().all(|stamp| stamp.day == Day::Absent) {
                ColumnKind::TimeOfDay
            } else if stamps().all(|stamp| stamp.has_date() && stamp.clock == Clock::Absent) {
                ColumnKind::Date
            } else {
                ColumnKind::Stamp
            }
        };
        let is_heading = |line: &str| {
            let mut headings = [layout.header, layout.units].into_iter().flatten();
            headings.any(|own| own.as_bytes().as_ptr_range().end == line.as_bytes().as_ptr_range().end)
        };
        let preamble = sample[..layout.body].iter().filter(|line| !is_heading(line));
        Self {
            source: source.clone(),
            origin: Origin::default(),
            separator,
            labels: labelled(layout.header.unwrap_or_default()).iter().map(|pair| pair.0.into()).collect(),
            decimal_comma: layout.decimal_comma,
            header: line_at(source, layout.header.map_or(0, |header| offset(text, header))),
            units: (0..headings.len()).map(|column| cell::without_unit(get_typical_cell(column)).1.into()).collect(),
            kinds: (0..headings.len()).map(choose_kind).collect(),
            headings,
            increment: layout.increment(sample),
            values: Vec::new(),
            rows: Vec::new(),
            stamped_row_count: 0,
            skipped: preamble.map(|line| offset(text, line)).collect(),
        }
    }

    /// Adds each of the `records` of `text` as a row, or as a skipped line.
    fn read_rows<'a>(&mut self, records: impl Iterator<Item = &'a str>, layout: &Layout, text: &str) -> Result<()> {
        let (mut cells, width) = (Vec::new(), self.headings.len());
        let leading = layout.shape.iter().position(|&is_value| is_value).unwrap_or(0);
        let is_word = |cell: &&str| {
            !cell::is_gap(cell)
                && (cell.starts_with('#')
                    || cell.starts_with(char::is_alphabetic) && !cell.contains(|c: char| c.is_ascii_digit()))
        };
        let is_total = |cell: &&str| ["total", "totals", "sum"].iter().any(|word| cell.eq_ignore_ascii_case(word));
        for record in records {
            let (stamp, line) = unstamped(record);
            self.split_cells(line, &mut cells);
            let start = self.values.len();
            for column in 0..width {
                let value = cells.get(column).and_then(|cell| self.value(cell, column));
                self.values.push(value.unwrap_or(f64::NAN));
            }
            let is_remark = self.values[start + leading].is_nan()
                && (cells.get(leading).is_some_and(is_word)
                    || !cells.iter().any(|cell| cell::is_value(cell) || cell::is_gap(cell)));
            // Before the first number, a column of text may mark a row as a comment or as a sum.
            let is_marked = leading > 0 && (cells.iter().take(leading).any(is_total) || line.starts_with("# "));
            if is_remark || is_marked {
                self.values.truncate(start);
                self.skipped.push(offset(text, record));
                continue;
            }
            if cells.iter().skip(width).any(|cell| cell::is_value(cell)) {
                self.values[start..].fill(f64::NAN);
            }
            if self.values.len() > limits::CELLS {
                return Err(Error::input(format!(
                    "{} has more cells than the limit of {}",
                    self.name(),
                    limits::CELLS
                )));
            }
            self.rows.push(offset(text, record));
            self.stamped_row_count += usize::from(stamp.is_some());
        }
        Ok(())
    }
}
