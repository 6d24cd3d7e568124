//! Writes a set of files so that a failure leaves the earlier set whole.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::base::error::{Error, Result};

/// Files that wait in a hidden folder inside their destination, from where a rename cannot be half done.
pub struct Staging {
    destination: PathBuf,
    waiting: TempDir,
    names: Vec<String>,
}

impl Staging {
    pub fn new(destination: &Path) -> Result<Self> {
        let create = || {
            fs::create_dir_all(destination)
                .and_then(|()| tempfile::Builder::new().prefix(".writing-").tempdir_in(destination))
        };
        Ok(Self { waiting: create().map_err(failed(destination))?, destination: destination.into(), names: Vec::new() })
    }

    /// Finds out before long work whether its files could be written there, and leaves nothing behind.
    #[cfg(feature = "cli")]
    pub fn check(destination: &Path) -> Result<()> {
        let nearest = destination.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(nearest).map(drop).map_err(failed(destination))
    }

    /// For the folder that a file is to be in, with the file's name.
    pub fn beside(path: &Path) -> Result<(Self, &str)> {
        let name = path.file_name().and_then(|name| name.to_str());
        let name = name.ok_or_else(|| Error::input(format!("{} is no name for a file", path.display())))?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        Ok((Self::new(folder.unwrap_or(Path::new(".")))?, name))
    }

    /// `name` is relative to the destination.
    pub fn write(&mut self, name: &str, contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        let write = || {
            let mut file = BufWriter::with_capacity(
                1 << 16,
                File::create(self.waiting.path().join(self.names.len().to_string()))?,
            );
            contents(&mut file)?;
            file.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
        };
        write().map_err(failed(&self.destination.join(name)))?;
        self.names.push(name.into());
        Ok(())
    }

    /// The names that have been written, relative to the destination.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn publish(self) -> Result<()> {
        self.publish_after(|_| Ok(()))
    }

    /// Calls `prepare` with [`Staging::names`] once it has the destination to itself, and then moves the files in.
    pub fn publish_after(self, prepare: impl FnOnce(&[String]) -> Result<()>) -> Result<()> {
        // Two runs into one folder take turns, where the system can lock a folder.
        let _turn = File::open(&self.destination).and_then(|folder| folder.lock().map(|()| folder));
        let targets: Vec<PathBuf> = self.names.iter().map(|name| self.destination.join(name)).collect();
        for target in &targets {
            let folder = target.parent().unwrap_or(&self.destination);
            fs::create_dir_all(folder).map_err(failed(folder))?;
            if target.is_dir() {
                return Err(failed(target)(io::ErrorKind::IsADirectory.into()));
            }
        }
        prepare(&self.names)?;
        targets.iter().enumerate().try_for_each(|(index, target)| {
            fs::rename(self.waiting.path().join(index.to_string()), target).map_err(failed(target))
        })
    }
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::job(format!("cannot write {}: {error}", path.display()))
}
