//! Names and numbers in files that other programs open.

/// A name that a spreadsheet will not run as a formula, whether it splits rows at commas or at semicolons.
pub fn as_text(name: &str) -> String {
    let guarded = |part: &str| {
        if part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
            format!("'{part}")
        } else {
            part.into()
        }
    };
    name.split(';').map(guarded).collect::<Vec<_>>().join(";")
}

/// Adds a number to a row of CSV, in the fewest digits that give it back.
#[inline]
pub fn push_number(row: &mut Vec<u8>, number: f64) {
    row.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
}

/// Words as a row of CSV, without its line's end.
pub fn words_row<S: AsRef<[u8]>>(words: impl IntoIterator<Item = S>) -> std::io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(words)?;
    let mut row = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
    row.pop();
    Ok(row)
}
