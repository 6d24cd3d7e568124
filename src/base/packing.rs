//! Values as bytes, for the way to another process. Unlike JSON, MessagePack keeps NaN and infinities.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};

const FORMAT: u8 = 1;

pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = vec![FORMAT];
    rmp_serde::encode::write_named(&mut bytes, value).map_err(|error| Error::job(format!("cannot pack: {error}")))?;
    Ok(bytes)
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let [FORMAT, rest @ ..] = bytes else {
        return Err(Error::input("these bytes are damaged, or come from a newer version: upgrade Upright"));
    };
    rmp_serde::from_slice(rest).map_err(|error| Error::input(format!("these bytes are damaged: {error}")))
}
