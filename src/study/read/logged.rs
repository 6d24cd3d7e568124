//! References that follow a column of a log.

use super::{Field, Table, Value};
use crate::base::error::Result;
use crate::base::folder::Folder;
use crate::base::limits;
use crate::base::source::Place;
use crate::sheet::{Sheet, Timing};

/// Turns each logged reference of the task and the scenarios into an expression, so that no later step needs the file.
pub fn inline(root: &mut Table, folder: &Folder, notes: &mut Vec<String>) -> Result<()> {
    fn tables(field: &mut Field) -> Option<&mut Table> {
        if let Value::Table(table) = &mut field.value { Some(table) } else { None }
    }
    let mut tasks = Vec::new();
    for (key, table) in root.fields.iter_mut().filter_map(|(key, field)| Some((key, tables(field)?))) {
        match key.as_str() {
            "task" => tasks.push(table),
            "scenarios" => tasks.extend(table.fields.values_mut().filter_map(tables)),
            _ => {}
        }
    }
    let references = tasks.into_iter().filter_map(|task| tables(task.fields.get_mut("reference")?));
    for field in references.flat_map(|references| references.fields.values_mut()) {
        if let Value::Table(table) = &field.value {
            let text = expression(table, &field.key.value, folder, notes).map_err(|error| error.at(&field.place))?;
            (field.value, field.place) = (Value::Text(text), Place::default());
        }
    }
    Ok(())
}

fn expression(table: &Table, output: &str, folder: &Folder, notes: &mut Vec<String>) -> Result<String> {
    table.allow(&["log", "column", "time", "time_unit", "period", "encoding"])?;
    let word = |field: &Field| {
        if let Value::Whole(number) = field.value { Ok(number.to_string()) } else { Ok(field.text()?.value) }
    };
    let timing = Timing {
        column: table.read("time", word)?,
        unit: table.read("time_unit", word)?,
        period: table.read("period", Field::positive)?,
    };
    let path = folder.path(&table.require("log", "\"run.csv\"")?.text()?.value);
    let encoding = table.read("encoding", word)?;
    let sheet = Sheet::decode(&folder.bytes(&path, limits::DATA_BYTES)?, &path, encoding.as_deref())?;
    let log = sheet.log(&[table.read("column", word)?.unwrap_or(output.into())], &timing)?;
    notes.extend(log.notes);
    let values = &log.columns[0];
    let is_needed = |&row: &usize| {
        row == 0 || row + 1 == values.len() || values[row - 1] != values[row] || values[row] != values[row + 1]
    };
    let (times, values): (Vec<_>, Vec<_>) =
        (0..values.len()).filter(is_needed).map(|row| (log.times[row], values[row])).unzip();
    if times.len() > limits::REFERENCE_POINTS {
        return Err(table.place.error(format!(
            "the reference changes at {} rows, and the limit is {}: thin the log",
            times.len(),
            limits::REFERENCE_POINTS
        )));
    }
    Ok(format!("interp(t, {times:?}, {values:?})"))
}
