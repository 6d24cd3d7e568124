//! A study or a model as the user wrote it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{builtin, read};
use crate::analysis::PlantAnalysis;
use crate::base::error::{Error, Result, unknown};
use crate::base::folder::Folder;
use crate::base::limits;
use crate::base::source::{Source, Text};

/// The text of a study or a model, and the files that it names, as far as they have been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Document {
    pub(super) name: String,
    pub(super) source: Arc<Source>,
    pub(super) folder: Folder,
}

impl Document {
    /// Paths in `text` are relative to the working folder.
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.into(), source: Source::new(name, text), folder: Folder::default() }
    }

    /// A file, or else the built-in study of that name.
    ///
    /// # Errors
    /// If there is neither.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, given) = (path.as_ref(), path.as_ref().to_string_lossy());
        let source = match builtin::study(&given) {
            Some(source) if !path.is_file() => source,
            _ if path.exists() || path.extension().is_some() || path.components().count() > 1 => {
                Source::read(path, limits::STUDY_BYTES)?
            }
            _ => {
                let names = builtin::STUDIES.iter().map(|study| study.name);
                return Err(Error::input(unknown("file or built-in study", &given, names)));
            }
        };
        Ok(Self::at(path, source))
    }

    /// The built-in model of this name, or else a file.
    ///
    /// # Errors
    /// If there is neither.
    pub fn open_model(path: impl AsRef<Path>) -> Result<Self> {
        let name = Text { value: path.as_ref().to_string_lossy().into(), ..Text::default() };
        Ok(Self::at(path.as_ref(), read::find_model(&name, &Folder::default())?))
    }

    fn at(path: &Path, source: Arc<Source>) -> Self {
        Self { name: path.file_stem().unwrap_or_default().to_string_lossy().into(), source, folder: Folder::of(path) }
    }

    /// Its TOML.
    pub fn text(&self) -> &str {
        &self.source.text
    }

    /// The files that it and all that it names were read from.
    pub(crate) fn input_paths(&self) -> Vec<PathBuf> {
        self.folder.read_paths().clone()
    }

    /// Other text, with the same name and the same files.
    #[must_use]
    pub fn with_text(&self, text: &str) -> Self {
        Self { source: Source::new(format!("{} as changed", self.name), text), ..self.clone() }
    }

    /// The same, in which the file `name` holds `contents` whatever is on the disk.
    #[must_use]
    pub fn with_file(mut self, name: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.folder.keep(name, contents.into());
        self
    }

    /// Analyses its plant.
    ///
    /// # Errors
    /// If it is at fault, or the plant has no finite slope at its operating point.
    pub fn analyze(&self) -> Result<PlantAnalysis> {
        read::analysis(self)
    }
}
