//! ROS maps: a YAML file and the image that it names, read as Nav2's map server reads them, except that the map
//! saver's unknown shade is never free.

use std::io::Cursor;
use std::path::Path;

use image::{ImageError, ImageReader, Limits, Rgba};
use serde_json::Value;

use crate::base::error::{Error, Result, unknown};
use crate::base::folder::{Folder, beside};
use crate::base::limits;
use crate::navigation::{Cell, Occupancy, Pose};

/// The grey that ROS's map savers write for an unknown cell. Its occupancy is just above 0.196, so the
/// `free_thresh: 0.25` that ROS 2 Humble saves beside it would make it free.
pub const UNKNOWN_SHADE: u8 = 205;

pub struct Map {
    pub grid: Occupancy,
    /// Cells of [`UNKNOWN_SHADE`], which are unknown although the thresholds would make them free.
    pub reclassified_count: usize,
}

pub fn read(folder: &Folder, name: &str) -> Result<Map> {
    let path = folder.path(name);
    if image::ImageFormat::from_path(&path).is_ok() {
        return Err(Error::input("name the map's YAML file, which gives its scale, in place of its image"));
    }
    let source = folder.text(name, limits::STUDY_BYTES)?;
    let read = || {
        let fields = Fields(serde_saphyr::from_str(&source.text).map_err(|error| Error::input(format!("{error}")))?);
        fields.occupancy(folder, path.parent().unwrap_or(&path))
    };
    // YAML takes a no-break space as part of a word, so the parser's message cannot name it.
    let advise = |error: Error| match source.text.find('\u{a0}') {
        Some(offset) => error.adding(&format!(
            "Line {} has a no-break space (U+00A0): replace it with a plain one",
            source.compute_line_number(offset)
        )),
        None => error,
    };
    read().map_err(|error| advise(error).during(&source.name))
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Trinary,
    Scale,
    /// A pixel is a percentage, and above 100 unknown.
    Raw,
}

struct Fields(serde_json::Map<String, Value>);

/// Like the map server, this takes a number in quotes too.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number: &f64| number.abs() <= limits::EXTENT)
}

impl Fields {
    fn get<T>(&self, key: &str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Result<T> {
        let value = self.0.get(key).ok_or_else(|| Error::input(format!("`{key}` is missing: give {expected}")))?;
        read(value).ok_or_else(|| Error::input(format!("`{key}` is {:.80}, but must be {expected}", value.to_string())))
    }

    fn occupancy(&self, folder: &Folder, home: &Path) -> Result<Map> {
        let image =
            self.get("image", "the name of a PGM, PNG or BMP file", |value| Some(beside(home, value.as_str()?)))?;
        let resolution = self.get("resolution", "the metres in a pixel, from 0.0001 to 1000", |value| {
            number(value).filter(|side| (1e-4..=1e3).contains(side))
        })?;
        let origin = self.get("origin", "three finite numbers, [x, y, yaw]", |value| {
            let [x, y, yaw] = &value.as_array()?[..] else { return None };
            Some(Pose { x: number(x)?, y: number(y)?, heading: number(yaw)? })
        })?;
        let mode = self.read_mode()?;
        let (shades, mut reclassified_count) = (self.shades(mode)?, 0);
        let (columns, cells) = pixels(folder, &image, |Rgba([red, green, blue, alpha])| {
            match shades[usize::from(red) + usize::from(green) + usize::from(blue)] {
                _ if alpha < u8::MAX => Cell::Unknown,
                Cell::Free if mode == Mode::Trinary && [red, green, blue] == [UNKNOWN_SHADE; 3] => {
                    reclassified_count += 1;
                    Cell::Unknown
                }
                cell => cell,
            }
        })?;
        Ok(Map { grid: Occupancy { cells, columns, resolution, origin }, reclassified_count })
    }

    fn read_mode(&self) -> Result<Mode> {
        const MODES: [(&str, Mode); 3] = [("trinary", Mode::Trinary), ("scale", Mode::Scale), ("raw", Mode::Raw)];
        let Some(given) = self.0.get("mode") else { return Ok(Mode::Trinary) };
        let given = given.as_str().unwrap_or_default().to_lowercase();
        let found = MODES.iter().find(|(name, _)| *name == given).map(|&(_, mode)| mode);
        found.ok_or_else(|| Error::input(unknown("`mode`", &given, MODES.map(|(name, _)| name))))
    }

    /// What an opaque pixel is, by the sum of its red, green and blue.
    fn shades(&self, mode: Mode) -> Result<Vec<Cell>> {
        let share = |key| {
            self.get(key, "a number from 0 to 1", |value| number(value).filter(|share| (0.0..=1.0).contains(share)))
        };
        let (free, occupied) = (share("free_thresh")?, share("occupied_thresh")?);
        if free > occupied {
            return Err(Error::input("`free_thresh` is above `occupied_thresh`: swap them"));
        }
        let negate = self.get("negate", "0 or 1", |value| value.as_bool().or_else(|| Some(number(value)? != 0.0)))?;
        // Like the map server, this compares in single precision, includes both thresholds, and lets free win a tie.
        let cell = |sum: u16| {
            let grey = f32::from(sum) / 3.0;
            let occupancy = match mode {
                Mode::Raw => grey.round() / 100.0,
                _ if negate => grey / 255.0,
                _ => 1.0 - grey / 255.0,
            };
            match mode {
                Mode::Raw if occupancy > 1.0 => Cell::Unknown,
                _ if occupancy <= free as f32 => Cell::Free,
                Mode::Trinary if occupancy < occupied as f32 => Cell::Unknown,
                // In the other modes, a cell between the thresholds is known to be partly occupied.
                _ => Cell::Occupied,
            }
        };
        Ok((0..=765).map(cell).collect())
    }
}

/// An image's width, and its cells row by row from the top.
fn pixels(folder: &Folder, path: &Path, mut cell: impl FnMut(Rgba<u8>) -> Cell) -> Result<(usize, Vec<Cell>)> {
    let mut limits = Limits::default();
    (limits.max_image_width, limits.max_image_height) = (Some(limits::MAP_SIDE), Some(limits::MAP_SIDE));
    let bytes = folder.bytes(path, limits::IMAGE_BYTES)?;
    let decode = || {
        let mut reader = ImageReader::new(Cursor::new(&bytes[..])).with_guessed_format()?;
        reader.limits(limits);
        reader.decode()
    };
    let image = decode().map_err(|error| {
        let (name, side) = (path.display(), limits::MAP_SIDE);
        Error::input(match error {
            ImageError::Limits(_) => format!("{name} is larger than the limit of {side} × {side} pixels or 512 MiB"),
            ImageError::Unsupported(_) => format!("{name} is not a PGM, PNG or BMP image that can be read: {error}"),
            _ => format!("the image {name} is truncated or damaged: {error}"),
        })
    })?;
    let cells: Vec<Cell> = match image.as_luma8() {
        Some(grey) => grey.iter().map(|&shade| cell(Rgba([shade, shade, shade, u8::MAX]))).collect(),
        None => image::GenericImageView::pixels(&image).map(|(_, _, pixel)| cell(pixel)).collect(),
    };
    Ok((image.width() as usize, cells))
}
