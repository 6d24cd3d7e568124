//! Findings as plain text, as the command and Python print them.

use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, presets};

use super::Table;
use super::tables::RATE_HEADING;
use crate::analysis::PlantAnalysis;
use crate::base::error::quoted;
use crate::identify::FitSummary;
use crate::rig::{Driven, Played};
use crate::study::{ControllerSummary, Summary};

/// The lines and the columns that a run's output aims to keep within.
const SCREEN_LINES: usize = 45;
const LINE_WIDTH: usize = 110;
/// Rows of results beyond which each scenario but the nominal one gets a single row.
const RESULT_ROWS: usize = 12;

impl Display for Table {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let mut drawn = comfy_table::Table::new();
        drawn.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (index, column) in drawn.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if index < self.labels { CellAlignment::Left } else { CellAlignment::Right });
        }
        writeln!(formatter, "{}", drawn.trim_fmt())
    }
}

impl Table {
    /// The table without the column `heading`, if it is wider than [`LINE_WIDTH`].
    fn without_column_if_wide(mut self, heading: &str) -> Self {
        let is_wide = self.to_string().lines().any(|line| line.chars().count() > LINE_WIDTH);
        if let Some(column) = self.header.iter().position(|other| other == heading).filter(|_| is_wide) {
            self.rows.iter_mut().chain([&mut self.header]).for_each(|row| drop(row.remove(column)));
        }
        self
    }
}

/// Labels and values in two columns.
pub fn facts(facts: &[(String, String)], indent: usize) -> String {
    let width = facts.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    facts.iter().map(|(label, value)| format!("{:indent$}{label:width$}  {value}\n", "")).collect()
}

/// `items` joined by `separator` into indented lines that keep within [`LINE_WIDTH`], where no item is split.
fn pack_lines<'a>(items: impl Iterator<Item = &'a str>, separator: &str, indents: [usize; 2]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.chars().count() + separator.len() + item.chars().count() <= LINE_WIDTH => {
                line.extend([separator, item])
            }
            _ => lines.push(format!("{:indent$}{item}", "", indent = indents[lines.len().min(1)])),
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

impl ControllerSummary {
    /// Its first table and its facts, under its `name`. It is empty if it has neither.
    fn to_text(&self, name: &str) -> String {
        let facts: Vec<_> = self.facts(false).into_iter().map(|(label, value)| format!("{label}: {value}")).collect();
        let table = self.tables().first().map(Table::to_string).unwrap_or_default();
        let table: String = table.lines().map(|line| format!("  {line}\n")).collect();
        let body = table + &pack_lines(facts.iter().map(String::as_str), "   ", [2; 2]);
        if body.is_empty() { body } else { format!("{name}\n{body}") }
    }
}

/// The results and the verdict come last, so that they stay on the screen. Gains come first, as far as there is room.
impl Display for Summary {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let is_long = self.results.len() * self.results[0].len() > RESULT_ROWS;
        let mut tables = vec![
            self.margins_table(),
            self.results_table(if is_long { 1 } else { usize::MAX }).without_column_if_wide(RATE_HEADING),
        ];
        tables.extend(is_long.then(|| self.scenarios_table()));
        let mut findings: String =
            tables.iter().filter(|table| !table.rows.is_empty()).map(|table| format!("{table}\n")).collect();
        findings += "Verdict\n";
        findings.extend(
            self.verdict.iter().map(|line| pack_lines(line.split_inclusive(". ").map(str::trim_end), " ", [2, 4])),
        );

        let mut room = SCREEN_LINES.saturating_sub(findings.lines().count());
        let (mut details, mut omitted) = (String::new(), Vec::new());
        for (name, about) in self.tested_controllers().filter(|(_, about)| about.kind != "none") {
            let text = about.to_text(name);
            match room.checked_sub(text.lines().count()) {
                Some(rest) => (room, details) = (rest, details + &text),
                None => omitted.push(name),
            }
        }
        if !omitted.is_empty() {
            details += &format!("The report has the details of {}.\n", quoted(omitted));
        }
        write!(formatter, "{details}{}{findings}", if details.is_empty() { "" } else { "\n" })
    }
}

impl Display for PlantAnalysis {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        write!(formatter, "{}\n{}", self.matrices_table(), facts(&self.facts(), 0))
    }
}

impl Display for FitSummary {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        writeln!(formatter, "{}", self.headline())?;
        self.tables().iter().try_for_each(|table| write!(formatter, "\n{table}"))
    }
}

impl Display for Driven {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&facts(&self.facts(), 0))
    }
}

impl Display for Played {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&facts(&self.facts(), 0))
    }
}
