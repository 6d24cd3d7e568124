//! What one cell holds: a number or a time, as people and instruments write them.

use super::stamp::Stamp;

/// Marks that only ever group digits.
const GROUPING: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// The number, if the cell is one under this decimal mark. `1.234` with decimal commas is too doubtful to be one.
pub fn number(cell: &str, decimal_comma: bool) -> Option<f64> {
    let finite = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
    if let Some(number) = finite(cell) {
        return (!decimal_comma || !could_be_thousands(cell)).then_some(number);
    }
    let (mark, other) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let cell: String = cell.strip_prefix('\'').unwrap_or(cell).chars().map(convert_to_ascii).collect();
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, ""));
    let groups: Vec<_> = whole.split(|c| c == other || GROUPING.contains(&c)).collect();
    let leading = groups[0].trim_start_matches(['-', '+']);
    let is_grouped = (1..=3).contains(&leading.len()) && !leading.starts_with('0');
    if groups.len() > 1 && !(is_grouped && groups[1..].iter().all(|group| group.len() == 3)) || cell.ends_with(',') {
        return None;
    }
    finite(&if fraction.is_empty() { groups.concat() } else { format!("{}.{fraction}", groups.concat()) })
}

/// The ASCII form of a typographic minus sign or of a full-width digit, sign or point.
fn convert_to_ascii(c: char) -> char {
    match c {
        '−' | '－' => '-',
        '＋' => '+',
        '．' => '.',
        '０'..='９' => char::from(b'0' + (u32::from(c) - u32::from('０')) as u8),
        _ => c,
    }
}

/// Whether it is written like `1,234` or `1.234`.
pub fn could_be_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['-', '−', '+']).split_once([',', '.']).is_some_and(|(whole, fraction)| {
        let has_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        has_digits && fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0')
    })
}

/// Whether a cell shows the decimal mark to be a comma or a point.
pub fn shows_decimal_comma(cell: &str) -> Option<bool> {
    let comma = cell.rfind([',', '.']).filter(|_| !could_be_thousands(cell)).map(|at| cell[at..].starts_with(','))?;
    number(cell, comma).map(|_| comma)
}

/// Whether it holds a number under either decimal mark, or a time.
pub fn is_value(cell: &str) -> bool {
    let (bare, _) = without_unit(cell);
    number(bare, false).or_else(|| number(bare, true)).is_some() || Stamp::parse(cell).is_some()
}

pub fn is_unit(text: &str) -> bool {
    const UNITS: [&str; 25] = [
        "m", "mm", "cm", "v", "mv", "volt", "volts", "a", "ma", "w", "n", "nm", "k", "c", "degc", "deg", "rad", "rpm",
        "hz", "pa", "kpa", "bar", "psi", "kg", "sequence",
    ];
    let is_ratio = text.len() < 8 && text.contains('/') && text.starts_with(char::is_alphabetic);
    text.starts_with(['(', '[', '°', '%'])
        || is_ratio
        || seconds_in(text).is_some()
        || UNITS.contains(&text.to_lowercase().as_str())
}

/// The number and the unit of a cell such as `20 ms`. Any other cell has no unit.
pub fn without_unit(cell: &str) -> (&str, &str) {
    match leading_number(cell) {
        (number, unit) if !number.is_empty() && is_unit(unit.trim()) => (number, unit.trim()),
        _ => (cell, ""),
    }
}

/// Whether it stands where a value is missing, as `NaN`, `ovf` and `#N/A` do.
pub fn is_gap(cell: &str) -> bool {
    let is_error_code = cell.starts_with('#')
        && !cell.contains(|c: char| c == ' ' || c.is_lowercase())
        && cell.contains(['/', '!', '?']);
    is_error_code || ["nan", "inf", "-inf", "ovf", "na", "n/a", "null"].iter().any(|gap| cell.eq_ignore_ascii_case(gap))
}

/// The seconds in a unit of time.
pub fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit.to_lowercase().as_str() {
        "ns" | "nsec" | "nsecs" | "nanos" | "nanosec" | "nanosecond" | "nanoseconds" => 1e-9,
        "us" | "µs" | "μs" | "usec" | "usecs" | "micros" | "microsecond" | "microseconds" => 1e-6,
        "ms" | "msec" | "msecs" | "millis" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        _ => return None,
    })
}

/// The number that a text opens with, and the rest.
pub fn leading_number(text: &str) -> (&str, &str) {
    let length = text.find(|c: char| !c.is_ascii_digit() && !"+-−.,eE".contains(c)).unwrap_or(text.len());
    text.split_at(text[..length].trim_end_matches(|c: char| !c.is_ascii_digit()).len())
}
