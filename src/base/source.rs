//! Users' files, and places in them for errors to point at.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

/// A file's name and text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into() })
    }

    /// Reads a text file of at most `limit` bytes.
    pub fn read(path: &Path, limit: u64) -> Result<Arc<Self>> {
        Self::decode(&read_bytes(path, limit)?, path)
    }

    /// The text of the file at `path`, which is UTF-8 unless it has a byte-order mark for UTF-16.
    pub(super) fn decode(bytes: &[u8], path: &Path) -> Result<Arc<Self>> {
        let (text, encoding, is_malformed) = UTF_8.decode(bytes);
        let source = Self::new(path.display().to_string(), text);
        if !is_malformed {
            return Ok(source);
        }
        let line = source.compute_line_number(source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        Err(Error::input(format!(
            "{} is not valid {} in line {line}: save it with the encoding UTF-8",
            source.name,
            encoding.name()
        )))
    }

    /// The line, from 1, that holds the byte at `offset`.
    pub fn compute_line_number(&self, offset: usize) -> usize {
        let before = &self.text[..offset];
        1 + before.matches('\n').count().max(before.matches('\r').count())
    }
}

/// Reads a file of at most `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    let mut bytes = Vec::new();
    if file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))? as u64 > limit {
        return Err(Error::input(format!("{} is larger than the limit of {} MiB", path.display(), limit >> 20)));
    }
    Ok(bytes)
}

fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::input(format!("cannot read {}: {error}", path.display()))
}

/// A stretch of a file, or nowhere.
#[derive(Clone, Debug, Default)]
pub struct Place(Option<(Arc<Source>, Range<usize>)>);

impl Place {
    pub fn new(source: &Arc<Source>, span: Range<usize>) -> Self {
        let span = source.text.floor_char_boundary(span.start)..source.text.ceil_char_boundary(span.end);
        Self(Some((source.clone(), span)))
    }

    pub fn located(&self) -> Option<&(Arc<Source>, Range<usize>)> {
        self.0.as_ref()
    }

    /// Bad input at this place.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::input(message).at(self)
    }
}

/// A string, and the quoted literal that it was read from.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub value: String,
    pub place: Place,
}

impl Text {
    /// Bad input in `span` of the string.
    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        let Some((source, literal)) = self.place.located() else { return Error::input(message) };
        let span = span.end - self.value[span.clone()].trim_start().len()..span.end;
        // The literal is the string plus quotes, escapes and carriage returns, so match up their characters in order.
        let mut written = source.text[literal.clone()].char_indices().map(|(at, c)| (literal.start + at, c));
        let mut found = literal.clone();
        for (offset, wanted) in self.value[..span.end].char_indices().filter(|(_, c)| !c.is_whitespace()) {
            let Some((at, _)) = written.find(|&(_, c)| c == wanted) else { return self.place.error(message) };
            found.end = at + wanted.len_utf8();
            if offset <= span.start {
                found.start = if offset == span.start { at } else { found.end };
            }
        }
        Place::new(source, found).error(message)
    }
}
