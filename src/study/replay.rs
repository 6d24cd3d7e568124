//! One test case again, with all its signals.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::base::error::{Error, Result, unknown};
use crate::base::file_name::file_stem;
use crate::base::spreadsheet::{push_number, words_row};

/// Which case to simulate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// By default, the study's first controller.
    pub controller: Option<&'a str>,
    /// By default, `nominal`.
    pub scenario: Option<&'a str>,
    /// Its number in `cases.csv`, counted from 0.
    pub case: usize,
    /// The folder of an earlier run, whose controller is used in place of a new design.
    pub from: Option<&'a Path>,
}

/// A case that is ready to run, exactly as [`Study::run`](super::Study::run) tests it.
pub struct Replay {
    columns: Vec<String>,
    play: Box<Play>,
    warning: OnceLock<String>,
}

/// Runs the case, shows each row to a visitor, and returns any warning.
type Play = dyn Fn(&mut dyn FnMut(&[f64]) -> bool) -> Option<String> + Send + Sync;

fn find(what: &str, wanted: Option<&str>, names: Vec<&String>) -> Result<usize> {
    let found = names.iter().position(|name| wanted.is_none_or(|wanted| wanted == *name));
    found.ok_or_else(|| Error::input(unknown(what, wanted.unwrap_or_default(), names)))
}

impl Selection<'_> {
    /// The controller's place among the study's.
    pub(super) fn controller(&self, names: Vec<&String>) -> Result<usize> {
        find("controller", self.controller, names)
    }

    /// The scenario's place, among the study's names and counts of cases.
    pub(super) fn scenario(&self, scenarios: Vec<(&String, usize)>) -> Result<usize> {
        let place = find("scenario", self.scenario, scenarios.iter().map(|(name, _)| *name).collect())?;
        match scenarios[place] {
            (name, cases) if self.case >= cases => {
                Err(Error::input(format!("there is no case {}: `{name}` has cases 0 to {}", self.case, cases - 1)))
            }
            _ => Ok(place),
        }
    }

    /// The controller's file from an earlier run, if one is asked for.
    pub(super) fn saved(&self, name: &str) -> Option<PathBuf> {
        Some(self.from?.join("controllers").join(format!("{}.json", file_stem(name))))
    }
}

impl Replay {
    pub(super) fn new(columns: Vec<String>, play: Box<Play>) -> Self {
        Self { columns, play, warning: OnceLock::new() }
    }

    /// Once the case has run to its end: the operation that turned it non-finite, if one did.
    pub fn warning(&self) -> Option<&str> {
        self.warning.get().map(String::as_str)
    }

    /// The names of the signals.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Runs the case, and hands `visit` the signals at the start of each period and at the end. It stops early if
    /// `visit` returns false.
    pub fn for_each(&self, mut visit: impl FnMut(&[f64]) -> bool) {
        if let Some(warning) = (self.play)(&mut visit) {
            self.warning.get_or_init(|| warning);
        }
    }

    /// Runs the case, and writes it as CSV as it goes.
    ///
    /// # Errors
    /// If `output` does.
    pub fn write_csv(&self, mut output: impl io::Write) -> io::Result<()> {
        let (mut text, mut status) = (words_row(&self.columns)?, Ok(()));
        self.for_each(|row| {
            for (place, &number) in row.iter().enumerate() {
                text.push(if place == 0 { b'\n' } else { b',' });
                push_number(&mut text, number);
            }
            if text.len() > 1 << 16 {
                status = output.write_all(&text);
                text.clear();
            }
            status.is_ok()
        });
        text.push(b'\n');
        status.and_then(|()| output.write_all(&text)).and_then(|()| output.flush())
    }
}
