//! `.xlsx` workbooks. A worksheet becomes tab-separated text with a line for each row, so that it is read as a text
//! file is, and a message's line number is the row's number.

use std::fmt::{Display, Write};
use std::io::{Cursor, Read, copy, sink};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use jiff::SignedDuration;
use jiff::civil::date;
use zip::ZipArchive;

use super::Sheet;
use super::cell::{number, shows_decimal_comma};
use super::file::refuse_format;
use super::parse::Dialect;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::source::Source;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// The first visible worksheet that has rows of numbers. `bytes` are those of a ZIP archive called `name`.
pub fn read(bytes: &[u8], name: &str) -> Result<Sheet> {
    check_archive(bytes, name)?;
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(|error| report_damage(name, error))?;
    let is_visible =
        |sheet: &&calamine::Sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
    let titles: Vec<_> = workbook.sheets_metadata().iter().filter(is_visible).map(|sheet| sheet.name.clone()).collect();
    let mut remaining_bytes = limits::DATA_BYTES as usize;
    for (index, title) in titles.iter().enumerate().take(limits::WORKSHEETS) {
        let text = convert_worksheet(&mut workbook, title, name, remaining_bytes)?;
        remaining_bytes = remaining_bytes.saturating_sub(text.len());
        let source = Source::new(if titles.len() > 1 { format!("{name}[{title}]") } else { name.into() }, text);
        if let Some(mut sheet) = Sheet::parse(&source, Dialect::Worksheet)? {
            sheet.origin.unread_worksheets = titles[index + 1..].into();
            return Ok(sheet);
        }
    }
    Err(Error::input(format!(
        "{name} has no rows of numbers in its first {} visible worksheets: put each value in a cell of its own",
        limits::WORKSHEETS
    )))
}

/// Refuses an archive that is no workbook, or that unpacks to more than the limit.
fn check_archive(bytes: &[u8], name: &str) -> Result<()> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| report_damage(name, error))?;
    let has_entry = |suffix: &str| archive.file_names().flatten().any(|entry| entry.to_lowercase().ends_with(suffix));
    if !has_entry("workbook.xml") {
        let format = match () {
            () if has_entry(".npy") => ("a NumPy .npz archive", "`numpy.load` and `numpy.savetxt`"),
            () if has_entry("workbook.bin") => ("an .xlsb workbook", "Save As in a spreadsheet program"),
            () if has_entry("content.xml") => ("an OpenDocument file", "Save As in a spreadsheet program"),
            () => ("a ZIP archive", "unpacking it"),
        };
        return Err(refuse_format(name, format));
    }
    let mut remaining_bytes = limits::DATA_BYTES;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|error| report_damage(name, error))?;
        // The size that an entry declares may be false.
        let size = match entry.size() {
            size if size > remaining_bytes => size,
            _ => copy(&mut entry.take(remaining_bytes + 1), &mut sink()).map_err(|error| report_damage(name, error))?,
        };
        remaining_bytes = remaining_bytes.checked_sub(size).ok_or_else(|| report_size(name))?;
    }
    Ok(())
}

/// The worksheet `title` as text of at most `max_bytes`. Cells are streamed, so that one far from the others
/// allocates no grid.
fn convert_worksheet(workbook: &mut Workbook, title: &str, name: &str, max_bytes: usize) -> Result<String> {
    let has_1904_epoch = workbook.has_1904_epoch();
    let mut cells = workbook.worksheet_cells_reader(title).map_err(|error| report_damage(name, error))?;
    let (mut text, mut last_position) = (String::new(), None);
    while let Some(cell) = cells.next_cell().map_err(|error| report_damage(name, error))? {
        if *cell.get_value() == DataRef::Empty {
            continue;
        }
        let ((row, column), (last_row, last_column)) = (cell.get_position(), last_position.unwrap_or((0, 0)));
        if last_position.replace((row, column)) >= Some((row, column)) {
            return Err(report_damage(name, "its cells are out of order"));
        }
        let tab_count = if row == last_row { column - last_column } else { column };
        text += &"\n".repeat((row - last_row) as usize);
        text += &"\t".repeat(tab_count as usize);
        write_cell(&mut text, cell.get_value(), has_1904_epoch).map_err(|error| report_damage(name, error))?;
        if text.len() > max_bytes {
            return Err(report_size(name));
        }
    }
    Ok(text + "\n")
}

fn write_cell(text: &mut String, value: &DataRef, has_1904_epoch: bool) -> std::fmt::Result {
    let mut write_text = |cell: &str| {
        if let Some(value) = shows_decimal_comma(cell).and_then(|is_comma| number(cell, is_comma)) {
            return write!(text, "{value:?}");
        }
        let cell = cell.replace(['\t', '\r', '\n'], " ");
        if cell.contains('"') { write!(text, "\"{}\"", cell.replace('"', "\"\"")) } else { text.write_str(&cell) }
    };
    match value {
        DataRef::String(cell) | DataRef::DateTimeIso(cell) | DataRef::DurationIso(cell) => write_text(cell),
        DataRef::SharedString(cell) => write_text(cell),
        DataRef::Int(value) => write!(text, "{value}"),
        DataRef::Float(value) => text.write_str(format!("{value:?}").trim_end_matches(".0")),
        DataRef::Bool(flag) => write!(text, "{}", u8::from(*flag)),
        DataRef::DateTime(time) => write_time(text, time, has_1904_epoch),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::Empty => Ok(()),
    }
}

/// Writes a date in ISO 8601, and a duration or a time of day as `h:mm:ss.ffffff`.
fn write_time(text: &mut String, time: &ExcelDateTime, has_1904_epoch: bool) -> std::fmt::Result {
    // A serial date is stored to 15 digits, which is 9 µs, so it only approximates a whole millisecond.
    let exact = time.as_f64() * 86_400e6;
    let rounded = (exact / 1e3).round() * 1e3;
    let duration =
        SignedDuration::from_micros(if (exact - rounded).abs() < 10.0 { rounded } else { exact.round() } as i64);
    if time.is_duration() || time.as_f64() < 366.0 {
        let (sign, seconds) = (if duration.is_negative() { "-" } else { "" }, duration.as_secs().unsigned_abs());
        let microseconds = duration.subsec_micros().abs();
        return write!(
            text,
            "{sign}{}:{:02}:{:02}.{microseconds:06}",
            seconds / 3_600,
            seconds / 60 % 60,
            seconds % 60
        );
    }
    let epoch = if has_1904_epoch { date(1904, 1, 1) } else { date(1899, 12, 30) };
    match epoch.at(0, 0, 0, 0).checked_add(duration) {
        Ok(instant) => write!(text, "{instant}"),
        Err(_) => text.write_str("#NUM!"),
    }
}

fn report_damage(name: &str, cause: impl Display) -> Error {
    Error::input(format!("{name} is a damaged or truncated workbook ({cause}): save it again, as .xlsx or CSV"))
}

fn report_size(name: &str) -> Error {
    Error::input(format!("{name} unpacks to more than the limit of {} MiB", limits::DATA_BYTES >> 20))
}
