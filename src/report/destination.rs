//! A run's output directory: the inputs in it that must survive, and what an earlier run left there.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::file_name::file_stem;
use crate::study::Document;

const ARCHIVE_DIRECTORY: &str = "earlier-controllers";

/// The path of a controller's file within the output directory.
pub fn name_controller_file(controller: &str) -> String {
    format!("controllers/{}.json", file_stem(controller))
}

pub struct Destination<'a> {
    directory: &'a Path,
    /// The canonical path of each file that the study reads.
    inputs: Vec<PathBuf>,
}

impl<'a> Destination<'a> {
    pub fn new(directory: &'a Path, document: &Document) -> Self {
        Self { directory, inputs: document.input_paths().iter().filter_map(|path| path.canonicalize().ok()).collect() }
    }

    fn is_input(&self, name: &str) -> bool {
        self.directory.join(name).canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    /// Checks that none of the files `names`, which are relative to the directory, is one that the study reads.
    pub fn check_inputs(&self, names: &[String]) -> Result<()> {
        names.iter().find(|name| self.is_input(name)).map_or(Ok(()), |name| {
            Err(Error::input(format!(
                "the results would overwrite {}, which the study reads: copy that file elsewhere and name the copy in the \
                 study, or choose another output directory with `--out`",
                self.directory.join(name).display()
            )))
        })
    }

    /// Moves aside each controller file that the earlier `summary.json` accounts for, unless it is among the `names`
    /// about to be written or the study reads it. No archived file is replaced.
    pub fn archive_stale_controllers(&self, names: &[String]) -> Result<()> {
        let summary = fs::read(self.directory.join("summary.json")).ok();
        let summary: serde_json::Value =
            summary.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let written =
            summary["controllers"].as_object().into_iter().flatten().filter(|(_, about)| about["error"].is_null());
        for (controller, _) in written {
            let (name, archive) = (name_controller_file(controller), self.directory.join(ARCHIVE_DIRECTORY));
            let stale = self.directory.join(&name);
            if stale.is_file() && !names.contains(&name) && !self.is_input(&name) {
                let suffixes = [String::new()].into_iter().chain((2..).map(|number: usize| format!(".{number}")));
                let mut targets =
                    suffixes.map(|suffix| archive.join(format!("{}{suffix}.json", file_stem(controller))));
                let target = targets.find(|target| !target.exists()).unwrap_or_default();
                let moved = fs::create_dir_all(&archive).and_then(|()| fs::rename(&stale, &target));
                moved.map_err(|error| {
                    Error::job(format!("cannot move {} to {}: {error}", stale.display(), target.display()))
                })?;
            }
        }
        Ok(())
    }
}
