//! The syntax of one time stamp or duration. What only its whole column can decide is left to `stamp_column`.

use jiff::civil::Date;
use jiff::{SignedDuration, Span, SpanRelativeTo};

/// Durations in nanoseconds.
pub const SECOND: i128 = 1_000_000_000;
pub const MINUTE: i128 = 60 * SECOND;
pub const HOUR: i128 = 60 * MINUTE;
pub const DAY: i128 = 24 * HOUR;

/// Bytes in the longest stamp.
pub const MAX_LENGTH: usize = 80;

/// Each month's English name, and then how it begins in other European languages.
const MONTHS: [(&str, &[&str]); 12] = [
    ("january", &["jan", "jän", "ene", "gen"]),
    ("february", &["feb", "fev", "fév"]),
    ("march", &["mar", "mär", "mrz", "mrt", "maa"]),
    ("april", &["apr", "avr", "abr"]),
    ("may", &["may", "mai", "mag", "mei", "maj"]),
    ("june", &["jun", "juin", "giu"]),
    ("july", &["jul", "juil", "lug"]),
    ("august", &["aug", "aoû", "ago"]),
    ("september", &["sep", "set"]),
    ("october", &["oct", "okt", "ott", "out"]),
    ("november", &["nov"]),
    ("december", &["dec", "dez", "déc", "dic"]),
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A zone's standard time, and its daylight saving time, which is one hour ahead.
pub const SEASONAL_ZONES: [[&str; 2]; 13] = [
    ["WET", "WEST"],
    ["CET", "CEST"],
    ["MEZ", "MESZ"],
    ["EET", "EEST"],
    ["AST", "ADT"],
    ["EST", "EDT"],
    ["CST", "CDT"],
    ["MST", "MDT"],
    ["PST", "PDT"],
    ["AKST", "AKDT"],
    ["AEST", "AEDT"],
    ["ACST", "ACDT"],
    ["NZST", "NZDT"],
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp<'a> {
    pub day: Day,
    pub clock: Clock,
    pub zone: Zone<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Day {
    Absent,
    /// The whole days of a duration.
    Count(i32),
    Date(Date),
    /// As in `03/04/2026`: the fields as written, in an unknown [`DateOrder`].
    Unordered {
        fields: [i16; 3],
        has_dots: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    Absent,
    Nanoseconds(i64),
    /// As in `08:15`, which is hours and minutes or minutes and seconds: the count of the smaller unit.
    TwoFields(i64),
    /// As in `08:15.5`, in nanoseconds.
    MinutesSeconds(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone<'a> {
    Absent,
    /// Minutes ahead of UTC.
    Offset(i32),
    Named(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayMonthYear,
    MonthDayYear,
    /// With a year of two digits.
    YearMonthDay,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::DayMonthYear, Self::MonthDayYear, Self::YearMonthDay];

    /// The date that `fields` give in this order, if it exists.
    pub fn build_date(self, [first, second, third]: [i16; 3]) -> Option<Date> {
        let (year, month, day) = match self {
            Self::DayMonthYear => (third, second, first),
            Self::MonthDayYear => (third, first, second),
            Self::YearMonthDay => (first, second, third),
        };
        // The POSIX rule for two-digit years.
        let century = if year >= 100 { 0 } else { 1_900 + 100 * i16::from(year < 69) };
        Date::new(century + year, month.try_into().ok()?, day.try_into().ok()?).ok()
    }
}

impl<'a> Stamp<'a> {
    /// `None` unless all of `cell` is a date, a time of day, both, or a duration.
    pub fn parse(cell: &'a str) -> Option<Self> {
        let cell = cell.strip_prefix('\'').unwrap_or(cell);
        if cell.len() > MAX_LENGTH || !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            return None;
        }
        // Most cells are plain numbers.
        let mut others = cell.trim_start_matches('-').bytes().filter(|byte| !byte.is_ascii_digit());
        if matches!((others.next(), others.next()), (None | Some(b'.' | b','), None)) {
            return None;
        }
        if cell.trim_start_matches('-').starts_with('P') {
            return parse_iso_duration(cell);
        }
        let Some(colon) = cell.find(':') else {
            let day = parse_day_count(cell).or_else(|| parse_date(cell, None, false))?;
            return Some(Self { day, clock: Clock::Absent, zone: Zone::Absent });
        };
        let (before, rest) = cell.split_at(cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (time, after) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(rest.len()));
        let Suffix { is_afternoon, zone, year } = parse_suffix(after)?;
        let day = match before {
            "" | "-" if year.is_some() => return None,
            "" => Day::Absent,
            "-" => Day::Count(0),
            _ => {
                let date = before.trim_end_matches([' ', ',', 'T', '_', '-', '+']);
                parse_day_count(date).or_else(|| parse_date(date, year, true))?
            }
        };
        let is_time_of_day = is_afternoon.is_some() || zone != Zone::Absent || !before.is_empty();
        let clock = match (parse_clock(time, is_time_of_day)?, is_afternoon) {
            (Clock::Nanoseconds(time), Some(is_afternoon)) if i128::from(time) < 13 * HOUR => {
                let half_day = (12 * HOUR) as i64;
                Clock::Nanoseconds(time % half_day + half_day * i64::from(is_afternoon))
            }
            (Clock::Nanoseconds(time), None) if before == "-" => Clock::Nanoseconds(-time),
            (clock @ Clock::Nanoseconds(_), None | Some(true)) => clock,
            (clock, None) if !is_time_of_day => clock,
            _ => return None,
        };
        Some(Self { day, clock, zone })
    }

    pub fn has_date(&self) -> bool {
        matches!(self.day, Day::Date(_) | Day::Unordered { .. })
    }
}

/// The value of 1 to `max_length` decimal digits.
fn parse_digits(text: &str, max_length: usize) -> Option<i64> {
    (text.len() <= max_length && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().ok())?
}

/// The billionths in the digits after a decimal mark.
pub fn parse_fraction(digits: &str) -> Option<i64> {
    let kept = digits.get(..digits.len().min(9)).filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    Some(parse_digits(kept, 9)? * 10_i64.pow(9 - kept.len() as u32))
}

/// With `is_time_of_day`, two fields are hours and minutes.
fn parse_clock(text: &str, is_time_of_day: bool) -> Option<Clock> {
    let (whole, fraction) = match text.split_once(['.', ',']) {
        Some((whole, fraction)) => (whole, Some(parse_fraction(fraction)?)),
        None => (text, None),
    };
    let mut fields = whole.split(':');
    let (first, second_text) = (parse_digits(fields.next()?, 6)?, fields.next()?);
    let count = 60 * first + parse_digits(second_text, 2).filter(|&second| second < 60)?;
    let (second, minute) = (SECOND as i64, MINUTE as i64);
    let Some(third) = fields.next() else {
        return match fraction {
            Some(fraction) => Some(Clock::MinutesSeconds(count * second + fraction)),
            None if is_time_of_day => Some(Clock::Nanoseconds(count * minute)),
            None => (second_text.len() == 2).then_some(Clock::TwoFields(count)),
        };
    };
    let fraction = match (fields.next(), fraction) {
        (None, _) => fraction.unwrap_or(0),
        (Some(milliseconds), None) if milliseconds.len() == 3 && fields.next().is_none() => {
            parse_fraction(milliseconds)?
        }
        _ => return None,
    };
    let seconds = parse_digits(third, 2).filter(|&seconds| seconds <= 60)?;
    Some(Clock::Nanoseconds(count * minute + seconds * second + fraction))
}

/// What follows a time of day.
struct Suffix<'a> {
    is_afternoon: Option<bool>,
    zone: Zone<'a>,
    /// As in C's `Wed Mar 4 12:00:00 2026`.
    year: Option<&'a str>,
}

fn parse_suffix(text: &str) -> Option<Suffix<'_>> {
    const SPACES: [char; 3] = [' ', '\u{a0}', '\u{202f}'];
    let mut suffix = Suffix { is_afternoon: None, zone: Zone::Absent, year: None };
    let (text, annotation) = text.split_at(text.find(['[', '(']).unwrap_or(text.len()));
    let text = text.strip_prefix(SPACES).unwrap_or(text);
    for word in text.split_terminator(SPACES) {
        let is_one_of = |spellings: [&str; 2]| spellings.iter().any(|spelling| word.eq_ignore_ascii_case(spelling));
        if is_one_of(["am", "a.m."]) || is_one_of(["pm", "p.m."]) {
            suffix.is_afternoon = Some(is_one_of(["pm", "p.m."]));
        } else if word.len() == 4 && parse_digits(word, 4).is_some() {
            suffix.year = Some(word);
        } else {
            // In `+0100 CET` the offset decides.
            suffix.zone = match (suffix.zone, parse_zone(word)?) {
                (offset @ Zone::Offset(_), _) => offset,
                (_, zone) => zone,
            };
        }
    }
    if !annotation.is_empty() {
        let name = annotation[1..].strip_suffix([']', ')'])?;
        if suffix.zone == Zone::Absent {
            suffix.zone = parse_zone(name)?;
        }
    }
    Some(suffix)
}

fn parse_zone(word: &str) -> Option<Zone<'_>> {
    let offset = word.strip_prefix("UTC").or_else(|| word.strip_prefix("GMT")).unwrap_or(word);
    if !word.is_empty() && ["", "Z", "z"].contains(&offset) {
        return Some(Zone::Offset(0));
    }
    if let Some(digits) = offset.strip_prefix(['+', '-']) {
        let (hours, minutes) = match digits.split_once(':') {
            Some(fields) => fields,
            None if digits.len() == 4 => digits.split_at_checked(2)?,
            None => (digits, "0"),
        };
        let minutes = 60 * parse_digits(hours, 2).filter(|&hours| hours < 24)? + parse_digits(minutes, 2)?;
        return Some(Zone::Offset(if offset.starts_with('-') { -minutes } else { minutes } as i32));
    }
    let is_abbreviation = (3..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_region = word.contains('/') && word.bytes().all(|byte| byte.is_ascii_alphabetic() || b"/_-".contains(&byte));
    (is_abbreviation || is_region).then_some(Zone::Named(word))
}

/// As in pandas' `-1 days` and Python's `1 day`.
fn parse_day_count(text: &str) -> Option<Day> {
    text.strip_suffix(" days").or_else(|| text.strip_suffix(" day"))?.parse().ok().map(Day::Count)
}

/// As in `P0DT0H0M1.5S`.
fn parse_iso_duration(text: &str) -> Option<Stamp<'static>> {
    // `P1D` or `P2W` is more likely a name.
    let span: Span = text.contains('T').then(|| text.parse().ok())??;
    let duration: SignedDuration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    let clock = Clock::Nanoseconds(duration.as_nanos().try_into().ok()?);
    Some(Stamp { day: Day::Count(0), clock, zone: Zone::Absent })
}

/// `year` is one that follows the time of day.
fn parse_date(text: &str, year: Option<&str>, has_time: bool) -> Option<Day> {
    let text = match text.split_once([' ', ',']) {
        Some((word, rest)) if WEEKDAYS.iter().any(|weekday| is_abbreviation_of(word, weekday)) => rest.trim_start(),
        _ => text,
    };
    if text.contains(char::is_alphabetic) {
        return parse_named_date(text, year, has_time).map(Day::Date);
    }
    let separator = text.chars().find(|c| "-/.".contains(*c)).filter(|_| year.is_none())?;
    let mut parts = text.strip_suffix('.').unwrap_or(text).split(separator).map(str::trim_start);
    let ([first, second, third], None) = ([parts.next()?, parts.next()?, parts.next()?], parts.next()) else {
        return None;
    };
    let fields = [parse_digits(first, 4)?, parse_digits(second, 2)?, parse_digits(third, 4)?].map(|field| field as i16);
    match (first.len(), third.len()) {
        (4, 1 | 2) => DateOrder::YearMonthDay.build_date(fields).map(Day::Date),
        (1 | 2, 2 | 4) => (DateOrder::ALL.iter().any(|order| order.build_date(fields).is_some()))
            .then_some(Day::Unordered { fields, has_dots: separator == '.' }),
        _ => None,
    }
}

/// As in `4 Mar 2026`, `04-Mar-26` or `March 4, 2026`. Without a time of day the rules are stricter, so that a row
/// such as `out 12 25` is no date.
fn parse_named_date(text: &str, year: Option<&str>, has_time: bool) -> Option<Date> {
    let words = text.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty()).chain(year);
    let (numbers, names): (Vec<_>, Vec<_>) = words.partition(|word| parse_digits(word, 4).is_some());
    let (&[first, second], &[name]) = (&numbers[..], &names[..]) else { return None };
    let name = name.to_lowercase();
    let month = MONTHS.iter().position(|(english, prefixes)| {
        is_abbreviation_of(&name, english) || has_time && prefixes.iter().any(|prefix| name.starts_with(prefix))
    })?;
    let (day, year) = if first.len() == 4 { (second, first) } else { (first, second) };
    let is_year = year.len() == 4 || year.len() == 2 && (has_time || !text.contains(' '));
    DateOrder::DayMonthYear.build_date([day.parse().ok()?, month as i16 + 1, year.parse().ok()?]).filter(|_| is_year)
}

fn is_abbreviation_of(word: &str, name: &str) -> bool {
    word.len() >= 3 && name.get(..word.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(word))
}
