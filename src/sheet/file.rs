//! From a file's bytes to a sheet: text in an encoding, a workbook, or a binary format that is named and refused.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::parse::{Dialect, SAMPLED_LINES};
use super::{Sheet, workbook};
use crate::base::error::{Error, Result, quoted};
use crate::base::limits;
use crate::base::source::{Source, read_bytes};

const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const MATLAB: (&str, &str) =
    ("a MATLAB MAT-file", "`writetable(table(t, u, y), \"log.csv\")` in MATLAB, or `scipy.io.loadmat` and pandas");
const UNPACK: &str = "unpacking it";

/// The first bytes of a format, its name, and how to convert it to CSV.
const BINARY_FORMATS: [(&[u8], (&str, &str)); 17] = [
    (b"MATLAB 5.0 MAT-file", MATLAB),
    (b"MATLAB 7.3 MAT-file", ("a MATLAB 7.3 MAT-file", "`writetable(table(t, u, y), \"log.csv\")` in MATLAB")),
    (b"\x89HDF", ("an HDF5 file", "`h5py`, or `pandas.read_hdf(path).to_csv(\"log.csv\")`")),
    (b"\x93NUMPY", ("a NumPy array", "`numpy.savetxt(\"log.csv\", numpy.load(path), delimiter=\",\")`")),
    (b"PAR1\x15", ("a Parquet file", "`pandas.read_parquet(path).to_csv(\"log.csv\")`")),
    (b"ARROW1\0", ("an Arrow or Feather file", "`pandas.read_feather(path).to_csv(\"log.csv\")`")),
    (b"TDSm", ("a LabVIEW TDMS file", "`nptdms.TdmsFile(path).as_dataframe().to_csv(\"log.csv\")`")),
    (b"MDF     ", ("an ASAM MDF file", "`asammdf.MDF(path).to_dataframe().to_csv(\"log.csv\")`")),
    (b"#ROSBAG", ("a ROS 1 bag", "`rostopic echo -b FILE -p TOPIC`")),
    (b"\x89MCAP", ("an MCAP file, such as a ROS 2 bag", "PlotJuggler, or `ros2 topic echo --csv` while it plays")),
    (b"SQLite format 3\0", ("an SQLite database", "`sqlite3 -header -csv FILE \"select * from TABLE\"`")),
    (b"ULog\x01", ("a PX4 ULog file", "pyulog's `ulog2csv`")),
    (b"\xd0\xcf\x11\xe0", ("an .xls or a password-protected workbook", "Save As in a spreadsheet program")),
    (b"\x1f\x8b\x08", ("a gzip archive", UNPACK)),
    (b"\x28\xb5\x2f\xfd", ("a Zstandard archive", UNPACK)),
    (b"\xfd7zXZ", ("an xz archive", UNPACK)),
    (b"%PDF-", ("a PDF document", "the program that recorded the data")),
];

/// What messages need to say of the file behind a sheet.
#[derive(Default)]
pub struct Origin {
    /// The encoding that the file was read with, if some of its bytes are invalid in it.
    violated_encoding: Option<&'static Encoding>,
    /// A workbook's other worksheets.
    pub unread_worksheets: Vec<String>,
}

impl Sheet {
    /// Reads a file. `encoding` is a WHATWG label, and by default UTF-8. A byte-order mark overrides it.
    pub fn read(path: &Path, encoding: Option<&str>) -> Result<Self> {
        Self::decode(&read_bytes(path, limits::DATA_BYTES)?, path, encoding)
    }

    /// As [`Sheet::read`], from the `bytes` of the file at `path`.
    pub fn decode(bytes: &[u8], path: &Path, encoding: Option<&str>) -> Result<Self> {
        let name = path.display().to_string();
        let encoding = encoding.map_or(Ok(UTF_8), |label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::input(format!(
                    "unknown encoding `{label}`: give a label such as `windows-1252`, `shift_jis`, `gbk` or `utf-16le`"
                ))
            })
        })?;
        if bytes.starts_with(ZIP_SIGNATURE) {
            return workbook::read(bytes, &name);
        }
        if let Some(&(_, format)) = BINARY_FORMATS.iter().find(|(signature, _)| bytes.starts_with(signature)) {
            return Err(refuse_format(&name, format));
        }
        // Invalid bytes are an error only in a name that is used: a serial log often begins with noise.
        let (text, encoding, is_malformed) = encoding.decode(bytes);
        if is_binary(&text) {
            return Err(match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mat")) {
                true => refuse_format(&name, MATLAB),
                false => Error::input(format!(
                    "{name} is not {} text: export a binary file as CSV, or give a text's encoding, as in \
                     `--encoding utf-16le`",
                    encoding.name()
                )),
            });
        }
        let sheet = Self::parse(&Source::new(&name, text), Dialect::Unknown)?.ok_or_else(|| {
            Error::input(format!(
                "{name} has no rows of numbers in its first {SAMPLED_LINES} lines: save it as CSV text"
            ))
        })?;
        Ok(Self {
            origin: Origin { violated_encoding: is_malformed.then_some(encoding), ..Origin::default() },
            ..sheet
        })
    }

    /// Refuses a `heading` that lost characters in decoding.
    pub fn check_encoding(&self, heading: &str) -> Result<()> {
        match self.origin.violated_encoding.filter(|_| heading.contains(char::REPLACEMENT_CHARACTER)) {
            Some(encoding) => Err(self.header.error(format!(
                "the header is not valid {}, so the file has another encoding. {ENCODING_ADVICE}",
                encoding.name()
            ))),
            None => Ok(()),
        }
    }

    /// Notes on the parts of the file that were not read.
    pub fn describe_file(&self) -> Vec<String> {
        let Origin { violated_encoding, unread_worksheets } = &self.origin;
        let invalid = violated_encoding.map(|encoding| {
            let offset = self.source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            let line = self.source.compute_line_number(offset);
            format!("{} has bytes that are not valid {}, from line {line} on", self.name(), encoding.name())
        });
        let unread = (!unread_worksheets.is_empty()).then(|| {
            format!("read {} as the first worksheet with numbers, not {}", self.name(), quoted(unread_worksheets))
        });
        invalid.into_iter().chain(unread).collect()
    }

    /// Adds to `error` what in the file as a whole may have caused it.
    pub(super) fn add_file_advice(&self, error: Error) -> Error {
        match self.origin.violated_encoding {
            Some(encoding) if !error.message().ends_with(ENCODING_ADVICE) => {
                error.adding(&format!("Some bytes of the file are not valid {}. {ENCODING_ADVICE}", encoding.name()))
            }
            None if !self.origin.unread_worksheets.is_empty() => {
                error.adding("Only the first worksheet with numbers is read: to read another, move it to the front")
            }
            _ => error,
        }
    }
}

const ENCODING_ADVICE: &str = "Give its encoding, as in `--encoding windows-1252`, or save it as UTF-8";

pub fn refuse_format(name: &str, (format, conversion): (&str, &str)) -> Error {
    Error::input(format!("{name} is {format}, which cannot be read directly: get a CSV file from it by {conversion}"))
}

/// Whether over a twentieth of the first characters are control codes. Zeros that pad the end are not counted.
fn is_binary(text: &str) -> bool {
    let head = text[..text.floor_char_boundary(4_096)].trim_end_matches('\0');
    let is_control = |byte: &u8| *byte < b' ' && !b"\t\n\r\x1b".contains(byte);
    20 * head.bytes().filter(is_control).count() > head.chars().count().max(100)
}
