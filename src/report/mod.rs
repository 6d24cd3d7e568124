//! What a run writes: the report and its figures, the summary, the cases and the controllers.

mod animation;
mod cases;
mod destination;
mod details;
mod fit;
mod navigation;
mod page;
mod plant;
mod plot;
mod tables;
mod text;
mod training;

use std::io::Write;
use std::path::Path;

pub(crate) use destination::{Destination, name_controller_file};
pub use fit::FitFiles;
use page::Exhibits;
use tables::Table;
#[cfg(feature = "cli")]
pub(crate) use text::facts;

use crate::base::error::Result;
use crate::base::staging::Staging;
use crate::controller::Controller;
use crate::navigation::Navigator;
use crate::study::{Findings, Results};

impl Results {
    /// Writes `report.html`, `summary.json`, `cases.csv`, `figures/*.svg` and `controllers/*.json` into `folder`.
    ///
    /// Nothing is replaced until every file is complete. The file of a controller that the earlier run had and this one
    /// lacks moves to `earlier-controllers/`. Other files are left alone.
    ///
    /// # Errors
    /// If the files cannot be written, or one would replace a file that the study reads. Earlier results are then as
    /// they were.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        let destination = Destination::new(folder.as_ref(), self.document());
        let mut staging = Staging::new(folder.as_ref())?;
        let (exhibits, cases) =
            rayon::join(|| self.exhibits(), || staging.write("cases.csv", |file| cases::write(&self.cases(), file)));
        let (page, ()) = (page::Page::new(self.summary(), exhibits?), cases?);
        let mut write = |name: &str, text: &str| staging.write(name, |file| file.write_all(text.as_bytes()));
        for name in self.summary().controllers.keys() {
            if let Some(text) =
                self.controller(name).map(Controller::to_json).or_else(|| self.navigator(name).map(Navigator::to_json))
            {
                write(&name_controller_file(name), &text)?;
            }
        }
        for figure in page.figures() {
            write(&format!("figures/{}", figure.file_name()), &figure.svg)?;
        }
        write("report.html", &page.html()?)?;
        write("summary.json", &self.summary().to_json())?;
        destination.check_inputs(staging.names())?;
        staging.publish_after(|names| destination.archive_stale_controllers(names))
    }

    /// The verdict, the table and the main plots, as HTML to be set into a page such as a notebook.
    ///
    /// # Errors
    /// If a plot cannot be drawn.
    pub fn to_html(&self) -> Result<String> {
        let (summary, Exhibits { responses, maps, sweeps, .. }) = (self.summary(), self.exhibits()?);
        let shown = responses.into_iter().take(1).flat_map(|responses| responses.figures);
        let figures: Vec<_> = shown.chain(maps.into_iter().take(1)).chain(sweeps).collect();
        page::excerpt(
            &summary.verdict,
            &summary.warnings,
            &[summary.results_table(usize::MAX), summary.margins_table()],
            &figures,
        )
    }

    fn exhibits(&self) -> Result<Exhibits> {
        match &self.0 {
            Findings::Plant(results) => plant::exhibits(results),
            Findings::Navigation(results) => navigation::exhibits(results),
        }
    }
}
