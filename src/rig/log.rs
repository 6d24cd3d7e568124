//! The CSV file of a live run, which is whole at any moment.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::spreadsheet::{as_text, push_number, words_row};
use crate::controller::{Control, Controller};

pub(super) struct Log(File);

impl Log {
    pub fn create(path: &Path, Controller { outputs, inputs, .. }: &Controller) -> Result<Self> {
        let references = outputs.iter().map(|name| format!("ref({name})"));
        let signals = outputs.iter().chain(inputs).cloned().chain(references).map(|name| as_text(&name));
        let header = ["t".into()]
            .into_iter()
            .chain(signals)
            .chain(["status", "sequence", "latency", "rig_latency"].map(String::from));
        let create = || {
            let mut log = Self(File::create_new(path)?);
            log.write(words_row(header)?).map(|()| log)
        };
        create().map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => {
                Error::input(format!("{} exists, and is left as it is: choose another log", path.display()))
            }
            _ => Error::job(format!("cannot write {}: {error}", path.display())),
        })
    }

    /// An error is a fault, in words.
    pub fn append(
        &mut self,
        time: f64,
        signals: &[f64],
        status: Control,
        sequence: u32,
        (latency, waited): (f64, Option<f64>),
    ) -> std::result::Result<(), String> {
        let mut row = Vec::new();
        for &number in [time].iter().chain(signals) {
            push_number(&mut row, number);
            row.push(b',');
        }
        let waited = waited.map(|waited| waited.to_string()).unwrap_or_default();
        row.extend(format!("{},{sequence},{latency},{waited}", status as u8).bytes());
        self.write(row).map_err(fault)
    }

    /// Waits for the disk, where the file system can.
    pub fn finish(&self) -> std::result::Result<(), String> {
        match self.0.sync_all() {
            Err(error) if !matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => {
                Err(fault(error))
            }
            _ => Ok(()),
        }
    }

    /// A row is one write, and a row that fails is taken back.
    fn write(&mut self, mut row: Vec<u8>) -> io::Result<()> {
        row.push(b'\n');
        let length = self.0.metadata()?.len();
        self.0.write_all(&row).inspect_err(|_| drop(self.0.set_len(length)))
    }
}

fn fault(error: io::Error) -> String {
    format!("cannot write the log: {error}")
}
