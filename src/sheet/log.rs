//! Columns of a sheet over time.

use super::time_column::TimeSource;
use super::{ColumnKind, Sheet};
use crate::base::error::{Error, Result};

/// At most this share of the rows may be damaged, beside a first and a last one.
const DAMAGED: f64 = 0.1;

/// Where a log's times come from. By default they are found.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// The time's column: a name, or a number from 1.
    pub column: Option<String>,
    /// Its unit, such as `ms`, where its heading gives none.
    pub unit: Option<String>,
    /// In place of a column: the seconds between rows.
    pub period: Option<f64>,
}

pub struct Log {
    /// Seconds from the first row.
    pub times: Vec<f64>,
    pub columns: Vec<Vec<f64>>,
    pub labels: Vec<String>,
    /// What was assumed or skipped.
    pub notes: Vec<String>,
}

impl Sheet {
    /// These columns. Rows where one of them is damaged are left out.
    pub fn log(&self, names: &[String], timing: &Timing) -> Result<Log> {
        self.extract_log(names, timing).map_err(|error| self.add_file_advice(error))
    }

    fn extract_log(&self, names: &[String], timing: &Timing) -> Result<Log> {
        let columns = names.iter().map(|name| self.column(name)).collect::<Result<Vec<_>>>()?;
        if let Some(&column) = columns.iter().find(|&&column| self.kinds[column] != ColumnKind::Number) {
            return Err(self.header.error(format!("`{}` holds time stamps, not a signal", self.label(column))));
        }
        let mut notes = self.describe_file();
        let source = self.find_time_source(timing, &columns, &mut notes)?;
        let mut needed = columns.clone();
        if let TimeSource::Column { column, .. } = source {
            needed.extend([column].into_iter().chain(self.find_partner_column(column)));
        }
        let truncated = self.find_truncated_column().filter(|column| needed.contains(column));
        let row_count = self.len() - usize::from(truncated.is_some());
        let damage = |row: usize| needed.iter().copied().find(|&column| self.at(row, column).is_nan());
        let (kept, dropped): (Vec<usize>, Vec<usize>) = (0..row_count).partition(|&row| damage(row).is_none());
        let is_too_many = dropped.len() as f64 > 2.0 + DAMAGED * self.len() as f64 || kept.is_empty();
        let mut damaged = dropped.iter().filter_map(|&row| Some((row, damage(row)?)));
        if let Some((row, column)) = damaged.find(|&(row, column)| is_too_many || self.is_doubtful(row, column)) {
            let fault = self.fault(row, column);
            return Err(if is_too_many {
                fault.adding("Over a tenth of the rows are damaged, which is too many to skip")
            } else {
                fault
            });
        }
        if kept.is_empty() {
            return Err(Error::input(format!("{} has no rows of numbers", self.name())));
        }
        let times = self.compute_times(&source, &kept, &mut notes)?;
        notes.extend(self.remark(&dropped));
        notes.extend(truncated.map(|column| {
            format!(
                "skipped the last row of {}, which seems truncated: the file ends at `{}` in `{}`, with no line end",
                self.name(),
                self.cells(row_count)[column],
                self.label(column)
            )
        }));
        Ok(Log {
            times,
            columns: columns.iter().map(|&column| kept.iter().map(|&row| self.at(row, column)).collect()).collect(),
            labels: columns.iter().map(|&column| self.label(column)).collect(),
            notes,
        })
    }
}
