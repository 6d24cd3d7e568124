//! Works out from a file's first lines how it is laid out.

use indexmap::IndexMap;

use super::cell::{is_gap, is_unit, is_value, leading_number, number, seconds_in, shows_decimal_comma, without_unit};
use super::line::{Separator, labelled, shape};
use super::stamp::Stamp;

pub struct Layout<'a> {
    pub separator: Separator,
    /// Which cells of a usual row hold values.
    pub shape: Vec<bool>,
    /// `None` if the lines do not show it.
    pub decimal_comma: Option<bool>,
    pub header: Option<&'a str>,
    pub units: Option<&'a str>,
    /// The first line that may be a row.
    pub body: usize,
}

impl<'a> Layout<'a> {
    /// Takes that of the `separators` under which most of the text is values in rows of one shape.
    pub fn find(lines: &[&'a str], separators: &[Separator]) -> Option<Self> {
        // Every separator that the lines lack reads them as one column, so the last of those stands for all.
        let is_absent = |separator: &&Separator| match separator {
            Separator::Mark(mark) => !lines.iter().any(|line| line.contains(*mark)),
            Separator::Spaces => !lines.iter().any(|line| line.contains([' ', '\t'])),
            Separator::Labels => false,
        };
        let last_absent = separators.iter().rfind(is_absent);
        let distinct = separators.iter().filter(|&separator| Some(separator) == last_absent || !is_absent(&separator));
        let candidates = distinct.filter_map(|&separator| Self::with(separator, lines));
        let merit = |(covered, layout): &(usize, Self)| (*covered, layout.header.is_some(), layout.shape.len());
        candidates.max_by_key(merit).map(|(_, layout)| layout)
    }

    fn with(separator: Separator, lines: &[&'a str]) -> Option<(usize, Self)> {
        let rows: Vec<_> = lines.iter().map(|line| separator.cells(line)).collect();
        let shapes: Vec<_> = rows.iter().map(|cells| shape(cells)).collect();
        let mut covered = IndexMap::<&[bool], usize>::new();
        // A line whose only value is a date, such as that of an export, is no row.
        let has_number = |cells: &[&str]| cells.iter().any(|cell| is_value(cell) && Stamp::parse(cell).is_none());
        for (cells, shape) in
            rows.iter().zip(&shapes).filter(|(cells, _)| has_number(cells) && !cells[0].starts_with('#'))
        {
            let values = cells.iter().zip(shape).filter(|(_, is_value)| **is_value);
            *covered.entry(shape).or_default() += values.map(|(cell, _)| cell.len() + 1).sum::<usize>();
        }
        let (usual, covered) = covered.into_iter().max_by_key(|&(_, covered)| covered)?;
        let columns = || (0..usual.len()).filter(|&column| usual[column]);
        let first =
            shapes.iter().position(|shape| shape.len() == usual.len() && columns().all(|column| shape[column]))?;

        // A line of names has no value in any column of values, and a name in each but perhaps an index.
        let is_wordy = |line: usize| {
            columns().filter_map(|column| rows[line].get(column)).all(|cell| !is_value(cell) && !is_gap(cell))
        };
        let is_full = |line: usize| {
            let named = columns().filter(|&column| rows[line].get(column).is_some_and(|cell| !cell.is_empty())).count();
            named > 0 && named + usize::from(rows[line][0].is_empty()) >= columns().count()
        };
        let names = |line: usize| {
            if separator == Separator::Spaces {
                separator.cells(uncommented(lines[line])).len() == usual.len()
            } else {
                is_full(line)
            }
        };
        let mut wordy =
            (0..first).rev().filter(|&line| !rows[line].is_empty() && is_wordy(line) && separator != Separator::Labels);
        let last = wordy.by_ref().find(|&line| names(line) || is_units(&rows[line]));
        let above = wordy.find(|&line| names(line)).filter(|_| last.is_some_and(|last| is_units(&rows[last])));
        let (header, units) = if above.is_some() { (above, last) } else { (last.filter(|&line| names(line)), None) };
        let header = if separator == Separator::Labels { Some(first) } else { header };

        let mut values = rows[first..].iter().flatten();
        let decimal_comma = values.find_map(|cell| shows_decimal_comma(without_unit(cell).0));
        let body = units.or(header).filter(|_| separator != Separator::Labels).map_or(first, |line| line + 1);
        let [header, units] = [header, units].map(|line| line.map(|line| uncommented(lines[line])));
        // Under `x,v`, the row `1,2` is two numbers and not one with a decimal comma.
        if usual.len() == 1
            && separator != Separator::Mark(',')
            && header.is_some_and(|header| header.trim_end_matches(',').contains(',') && !header.contains('"'))
        {
            return None;
        }
        Some((covered, Self { separator, shape: usual.into(), decimal_comma, header, units, body }))
    }

    /// Each column's heading, with its unit in brackets where that stands apart.
    pub fn headings(&self, usual: &[&str]) -> Vec<String> {
        let [mut names, mut units] =
            [self.header, self.units].map(|line| self.separator.cells(line.unwrap_or_default()));
        if self.separator == Separator::Labels {
            (names, units) =
                labelled(self.header.unwrap_or_default()).into_iter().map(|(name, _, unit)| (name, unit)).unzip();
        }
        let heading = |column: usize| {
            let [name, unit] = [&names, &units].map(|cells| cells.get(column).copied().unwrap_or_default());
            let unit = if unit.is_empty() { usual.get(column).map_or("", |cell| without_unit(cell).1) } else { unit };
            let (name, unit) = (
                name.replace('（', "(").replace("\r\n", " ").replace(['\r', '\n'], " "),
                unit.trim_matches(['(', ')', '[', ']']),
            );
            match (name.is_empty(), unit.is_empty()) {
                (false, false) => format!("{name} ({unit})"),
                // An oscilloscope's time has only a unit.
                (true, false) if column == 0 && self.header.is_some() && seconds_in(unit).is_some() => unit.into(),
                _ => name,
            }
        };
        // A last column that is usually empty, such as one of remarks, may be filled in any row.
        (0..self.shape.len().max(names.len())).map(heading).collect()
    }

    /// The seconds between rows, where an oscilloscope gives them above its table.
    pub fn increment(&self, lines: &[&str]) -> Option<f64> {
        let rows: Vec<_> = lines[..self.body].iter().map(|line| self.separator.cells(line)).collect();
        let mut cells = rows
            .iter()
            .enumerate()
            .flat_map(|(line, cells)| cells.iter().enumerate().map(move |(column, cell)| (line, column, cell)));
        cells.find_map(|(line, column, cell)| {
            let (label, own) = cell.split_once(['=', ':']).unwrap_or((cell, ""));
            let label = label.to_lowercase();
            ["increment", "interval", "tinc"].iter().find(|word| label.contains(**word))?;
            let [beside, below] =
                [(line, column + 1), (line + 1, column)].map(|(line, column)| rows.get(line)?.get(column).copied());
            let (value, unit) = [Some(own.trim()), beside, below]
                .into_iter()
                .flatten()
                .map(leading_number)
                .find(|(value, _)| !value.is_empty())?;
            if label.contains(char::REPLACEMENT_CHARACTER) || unit.contains(char::REPLACEMENT_CHARACTER) {
                return None;
            }
            let unit = words(unit).chain(words(&label)).find_map(|word| seconds_in(&word)).unwrap_or(1.0);
            Some(number(value, value.contains(','))? * unit).filter(|&seconds| seconds > 0.0)
        })
    }
}

fn uncommented(line: &str) -> &str {
    line.trim_start_matches(['#', ' '])
}

/// The words of a heading, in lower case: `timeMs`, `time_ms` and `Time (ms)` have the same.
pub fn words(text: &str) -> impl Iterator<Item = String> + use<> {
    let mut spaced = String::new();
    for (before, c) in [' '].into_iter().chain(text.chars()).zip(text.chars()) {
        let is_hump = before.is_ascii_lowercase() && c.is_uppercase() && c != 'S';
        spaced.extend(is_hump.then_some(' ').into_iter().chain(c.to_lowercase()));
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(String::from).collect::<Vec<_>>().into_iter()
}

fn is_units(cells: &[&str]) -> bool {
    let words: Vec<_> = cells.iter().filter(|cell| !cell.is_empty() && !is_value(cell)).collect();
    // Only a unit can stand alone under the time's name.
    words.first().is_some_and(|first| seconds_in(first).is_some())
        || 2 * words.iter().filter(|cell| is_unit(cell) || ***cell == "-").count() > words.len()
}
