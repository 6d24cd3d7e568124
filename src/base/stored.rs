//! The files in `controllers/`: JSON with a format number.

use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::error::{Error, Result};
use super::limits;
use super::source::Source;
use super::staging::Staging;

const FORMAT: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Controller,
    Navigator,
}

pub fn load<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    read(&*Source::read(path, limits::DATA_BYTES)?, parse)
}

/// Replaces the file only once the new one is whole.
pub fn save(path: &Path, text: &str) -> Result<()> {
    let (mut staging, name) = Staging::beside(path)?;
    staging.write(name, |file| file.write_all(text.as_bytes()))?;
    staging.publish()
}

pub fn read<T>(source: &Source, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    parse(&source.text).map_err(|error| error.during(&source.name))
}

pub fn parse<T: DeserializeOwned>(text: &str, wanted: Holds) -> Result<T> {
    let mut fields: Map<String, Value> = serde_json::from_str(text).map_err(damaged)?;
    match fields.shift_remove("format").and_then(|format| format.as_u64()) {
        Some(FORMAT) => {}
        Some(newer) if newer > FORMAT => {
            return Err(Error::input(format!(
                "this file has format {newer}, but this version reads {FORMAT}: upgrade Upright"
            )));
        }
        _ => return Err(damaged("it has no `format`")),
    }
    match wanted {
        Holds::Controller if fields.contains_key("robot") => Err(Error::input(
            "this is a navigator, and no controller of a plant: it runs in a navigation study or from the library",
        )),
        Holds::Navigator if fields.contains_key("law") => {
            Err(Error::input("this is a controller of a plant, and no navigator"))
        }
        _ => T::deserialize(Value::Object(fields)).map_err(damaged),
    }
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("not a whole controller file ({cause}): run its study again"))
}

/// A line for each field keeps the head readable and the rest compact.
pub fn print(value: &impl Serialize) -> String {
    let fields = serde_json::json!(value);
    let lines = fields.as_object().into_iter().flatten().map(|(key, value)| format!(",\n  \"{key}\": {value}"));
    format!("{{\n  \"format\": {FORMAT}{}\n}}\n", lines.collect::<String>())
}
