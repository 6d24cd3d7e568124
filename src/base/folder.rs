//! The files that a study names. They are kept as they were read, so that the study can travel without them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::error::Result;
use super::source::{Source, read_bytes};

type Files = BTreeMap<PathBuf, Arc<ByteBuf>>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Folder {
    root: PathBuf,
    kept: Mutex<Files>,
    /// The absolute path of each file that was read from the disk, which outlasts a change of the working directory.
    #[serde(default)]
    read_paths: Mutex<Vec<PathBuf>>,
}

impl Clone for Folder {
    fn clone(&self) -> Self {
        Self { root: self.root.clone(), kept: self.kept().clone().into(), read_paths: self.read_paths().clone().into() }
    }
}

/// A path as a file gives it, relative to that file's folder. Either kind of slash separates.
pub fn beside(folder: &Path, path: &str) -> PathBuf {
    folder.join(path.replace('\\', "/"))
}

impl Folder {
    pub fn of(file: &Path) -> Self {
        let read_paths = Vec::from_iter(std::path::absolute(file)).into();
        Self { root: file.parent().unwrap_or(file).into(), read_paths, ..Self::default() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        beside(&self.root, name)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.kept().contains_key(path) || path.exists()
    }

    /// Has `name` stand for these bytes, whatever is on the disk.
    pub fn keep(&mut self, name: &str, bytes: Vec<u8>) {
        self.kept().insert(self.path(name), Arc::new(bytes.into()));
    }

    pub fn bytes(&self, path: &Path, limit: u64) -> Result<Arc<ByteBuf>> {
        if let Some(bytes) = self.kept().get(path) {
            return Ok(bytes.clone());
        }
        let bytes = Arc::new(ByteBuf::from(read_bytes(path, limit)?));
        self.kept().insert(path.into(), bytes.clone());
        self.read_paths().extend(std::path::absolute(path));
        Ok(bytes)
    }

    pub fn text(&self, name: &str, limit: u64) -> Result<Arc<Source>> {
        let path = self.path(name);
        Source::decode(&self.bytes(&path, limit)?, &path)
    }

    /// What the files hold, wherever they lie.
    pub fn contents(&self) -> Vec<Arc<ByteBuf>> {
        self.kept().values().cloned().collect()
    }

    pub fn read_paths(&self) -> MutexGuard<'_, Vec<PathBuf>> {
        self.read_paths.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn kept(&self) -> MutexGuard<'_, Files> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
