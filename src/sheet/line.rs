//! Cuts a text into records, and a record into cells.

use super::cell::{is_value, leading_number};
use super::stamp::{Clock, MAX_LENGTH, SEASONAL_ZONES, Stamp};
use crate::base::limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Separator {
    Mark(char),
    Spaces,
    /// As in `t:20 u=255`.
    Labels,
}

impl Separator {
    /// Of two that explain a file equally well, the later wins.
    pub const ALL: [Self; 6] =
        [Self::Spaces, Self::Mark('|'), Self::Mark(';'), Self::Mark('\t'), Self::Mark(','), Self::Labels];

    /// Fills `cells`, less any empty ones at the end.
    pub fn split<'a>(self, line: &'a str, cells: &mut Vec<&'a str>) {
        cells.clear();
        let mut quoted = false;
        let mut outside_quotes = |c: char| {
            quoted ^= c == '"';
            !quoted
        };
        let bare = |cell: &'a str| cell.trim_matches(|c: char| c == '"' || c.is_whitespace());
        match self {
            Self::Mark(mark) => cells.extend(line.split(|c| outside_quotes(c) && c == mark).map(bare)),
            Self::Labels => cells.extend(labelled(line).into_iter().map(|(_, value, _)| value)),
            Self::Spaces => {
                for word in line.split(|c| outside_quotes(c) && (c == ' ' || c == '\t')).filter(|word| !word.is_empty())
                {
                    // A unit stays with its name, and the parts of a time stamp stay together.
                    let belongs = |last: &&mut &str| {
                        (word.starts_with(['(', '[']) && !last.starts_with(['(', '[']))
                            || continues_stamp(last, word)
                                && Stamp::parse(&line[offset(line, last)..offset(line, word) + word.len()]).is_some()
                    };
                    match cells.last_mut().filter(belongs) {
                        Some(last) => *last = &line[offset(line, last)..offset(line, word) + word.len()],
                        None => cells.push(bare(word)),
                    }
                }
            }
        }
        while cells.last() == Some(&"") {
            cells.pop();
        }
    }

    pub fn cells(self, line: &str) -> Vec<&str> {
        let mut cells = Vec::new();
        self.split(line, &mut cells);
        cells
    }
}

/// Whether `word` could be the next part of a time stamp that begins with `start`, and not a column of its own.
fn continues_stamp(start: &str, word: &str) -> bool {
    let is_suffix = || {
        ["am", "pm", "utc", "gmt", "bst"].iter().any(|suffix| word.eq_ignore_ascii_case(suffix))
            || SEASONAL_ZONES.as_flattened().contains(&word)
            || word.len() == 5 && (word.starts_with("+0") || word.starts_with("-0"))
    };
    word.contains(':') || word.starts_with("day") || start.contains(':') && is_suffix()
}

/// The record that `text` begins with: its first line, or more where a quoted cell holds line breaks.
pub fn read_record(text: &str) -> &str {
    let find_line_end = |start: usize| {
        start + text.as_bytes()[start..].iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(text.len() - start)
    };
    let is_boundary = |neighbour: Option<char>| neighbour.is_none_or(|c| ",;|\t\r\n".contains(c));
    // `start..end` is the part of the last line that follows any cell with line breaks.
    let (mut start, mut end) = (0, find_line_end(0));
    while end < limits::ROW_BYTES && text[start..end].contains('"') && text[start..end].matches('"').count() % 2 == 1 {
        // An inch mark or noise on a serial line is at no cell's boundary, and a ditto mark ends its line.
        let mut quotes = text[start..end].rmatch_indices('"').map(|(at, _)| start + at);
        let opening = quotes.find(|&at| is_boundary(text[..at].trim_end_matches(' ').chars().next_back()));
        if opening.is_none_or(|at| at + 1 == end) {
            break;
        }
        let window = &text[end..text.floor_char_boundary(limits::ROW_BYTES)];
        let closing = window.match_indices('"').enumerate().find_map(|(count, (at, _))| {
            (count % 2 == 0 && !text[end + at + 1..].starts_with('"')).then_some(end + at + 1)
        });
        match closing.filter(|&at| is_boundary(text[at..].chars().next())) {
            Some(closing) => (start, end) = (closing, find_line_end(closing)),
            None => break,
        }
    }
    &text[..end]
}

/// The records of `text` that are not empty.
pub fn split_records(mut text: &str) -> impl Iterator<Item = &str> {
    let records = std::iter::from_fn(move || {
        text = text.trim_start_matches(['\r', '\n']);
        let record = read_record(text);
        text = &text[record.len()..];
        Some(record).filter(|record| !record.is_empty())
    });
    records.filter(|record| !record.trim_matches([' ', '\t', ',', ';', '|', '"', '\0']).is_empty())
}

/// Where a part of `text` begins in it.
pub fn offset(text: &str, part: &str) -> usize {
    part.as_ptr() as usize - text.as_ptr() as usize
}

/// Each label, its value and any unit.
pub fn labelled(line: &str) -> Vec<(&str, &str, &str)> {
    let is_break = |c: char| ",;|\t{}".contains(c);
    let find_mark = |text: &str| text.find([':', '=']).unwrap_or(text.len());
    let (mut pairs, mut mark) = (Vec::new(), find_mark(line));
    let mut label = &line[..mark];
    while mark < line.len() {
        let tail = line[mark + 1..].trim_start();
        let stamp = find_leading_stamp(tail);
        let stamp_end = stamp.map_or(0, |stamp| offset(tail, stamp) + stamp.len());
        let part = &tail[..stamp_end + find_mark(&tail[stamp_end..])];
        mark = offset(line, part) + part.len();
        let (value, rest) = match (stamp, leading_number(part)) {
            (Some(stamp), _) => (stamp, part[stamp_end..].trim_start_matches('"')),
            (None, ("", _)) => part.split_at(part.find(|c| is_break(c) || c == ' ').unwrap_or(part.len())),
            (None, found) => found,
        };
        let is_last = mark == line.len();
        let name_end = rest.trim_end().trim_end_matches(|c| !"([".contains(c)).trim_end_matches(['(', '[', ' ']);
        let before_next = if name_end.is_empty() { rest.trim_end() } else { name_end };
        let cut = rest.rfind(is_break).or(if is_last { Some(rest.len()) } else { before_next.rfind(' ') }).unwrap_or(0);
        let name = label.trim_matches(|c| is_break(c) || " \">".contains(c));
        if name.starts_with(char::is_alphabetic) {
            pairs.push((name, value, rest[..cut].trim()));
        }
        label = &rest[cut..];
    }
    pairs
}

/// The time stamp that a label's value begins with, whose colons mark no further labels.
fn find_leading_stamp(text: &str) -> Option<&str> {
    let text = text.strip_prefix('"').unwrap_or(text);
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let has_second_dot = || after_digits[1..].trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
    let could_be_stamp = after_digits.starts_with([':', '-', '/']) || after_digits.starts_with('.') && has_second_dot();
    if after_digits.len() == text.len() || !could_be_stamp {
        return None;
    }
    let field = text[..text.floor_char_boundary(MAX_LENGTH + 1)].split([',', ';', '|', '\t', '}', '"']).next()?;
    let mut words = field.split(' ');
    let mut end = words.next()?.len();
    for word in words.take(3) {
        if !continues_stamp(&field[..end], word) || Stamp::parse(&field[..end + 1 + word.len()]).is_none() {
            break;
        }
        end += 1 + word.len();
    }
    Stamp::parse(&field[..end]).map(|_| &field[..end])
}

/// The time that a serial monitor put before the line, as in `12:00:01.250 -> ` or `[12:00:01.250] `, and the rest.
pub fn unstamped(line: &str) -> (Option<Stamp<'_>>, &str) {
    let stamped = match line.strip_prefix('[') {
        Some(rest) => rest.split_once(']'),
        None => line.split_once('>').map(|(stamp, rest)| (stamp.trim_end_matches(['-', ' ']), rest)),
    };
    match stamped.and_then(|(stamp, rest)| Some((Stamp::parse(stamp)?, rest))) {
        Some((stamp, rest)) if stamp.clock != Clock::Absent => (Some(stamp), rest.trim_start_matches(' ')),
        _ => (None, line),
    }
}

/// Which cells hold values.
pub fn shape(cells: &[&str]) -> Vec<bool> {
    cells.iter().map(|cell| is_value(cell)).collect()
}
