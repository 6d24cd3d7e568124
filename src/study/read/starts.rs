//! Tables of starting states.

use crate::base::error::{Error, Result, quoted, unknown};
use crate::base::folder::Folder;
use crate::base::limits;
use crate::model::{Model, OperatingPoint};
use crate::sheet::Sheet;
use crate::simulate::{Draw, Starts};

/// Reads a header of state names and a row for each case. States without a column start at the operating point.
/// Columns of text, such as remarks, are ignored.
pub fn read(
    folder: &Folder,
    name: &str,
    model: &Model,
    operating: &OperatingPoint,
    notes: &mut Vec<String>,
) -> Result<Starts> {
    let (path, states) = (folder.path(name), &model.states);
    let sheet = Sheet::decode(&folder.bytes(&path, limits::DATA_BYTES)?, &path, None)?;
    if sheet.headings.iter().all(String::is_empty) {
        return Err(sheet
            .header
            .error(format!("no line names the states: begin with a header such as `{}`", states.join(","))));
    }
    if sheet.len() > limits::CASES {
        return Err(Error::input(format!("{} has more rows than the limit of {}", sheet.name(), limits::CASES)));
    }
    // Columns without a name, such as an index, hold no state.
    let (mut columns, mut text_labels) = (Vec::new(), Vec::new());
    for (column, heading) in sheet.headings.iter().enumerate().filter(|(_, heading)| !heading.is_empty()) {
        let label = sheet.label(column);
        let state = states
            .iter()
            .position(|state| *state == label)
            .or_else(|| states.iter().position(|state| state.to_lowercase() == label.to_lowercase()));
        let unit = heading.strip_prefix(&label).unwrap_or_default().to_lowercase();
        if state.is_none() && sheet.is_text_column(column) {
            text_labels.push(label);
            continue;
        }
        sheet.check_encoding(heading).map_err(|error| error.with_advice("Save it as UTF-8"))?;
        let fault = match state {
            None => unknown("state", &label, states),
            Some(state) if columns.iter().any(|&(_, other)| other == state) => {
                format!("`{label}` has two columns: remove one")
            }
            Some(_) if unit.contains("deg") || unit.contains('°') => {
                format!("`{heading}` is in degrees, but states are in the model's units: convert it to radians")
            }
            Some(state) => {
                columns.push((column, state));
                continue;
            }
        };
        return Err(sheet.header.error(fault));
    }
    if columns.is_empty() {
        return Err(sheet.header.error(format!("no column is named for a state: choose from {}", quoted(states))));
    }
    let mut rows = operating.state.repeat(sheet.len());
    for (row, start) in rows.chunks_mut(states.len()).enumerate() {
        for &(column, state) in &columns {
            start[state] = sheet.number(row, column)?;
        }
    }
    let ignored = format!("ignored the text in {} of {}", quoted(&text_labels), sheet.name());
    let remarks = sheet.remark(&[]).into_iter().chain((!text_labels.is_empty()).then_some(ignored));
    for note in sheet.describe_file().into_iter().chain(remarks) {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    let span = |state: usize| {
        let values = rows.iter().skip(state).step_by(states.len()).copied();
        Draw::between(values.clone().fold(f64::INFINITY, f64::min), values.fold(f64::NEG_INFINITY, f64::max))
    };
    Ok(Starts { draws: (0..states.len()).map(span).collect(), rows: Some(rows.into()) })
}
