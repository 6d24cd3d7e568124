//! What every other folder uses: errors, stated limits, random streams, progress and number formats.

pub mod error;
pub mod file_name;
pub mod folder;
pub mod job;
pub mod limits;
pub mod number;
pub mod order;
pub mod packing;
pub mod policy;
pub mod progress;
pub mod random;
pub mod sample;
pub mod source;
pub mod spreadsheet;
pub mod staging;
pub mod stored;
