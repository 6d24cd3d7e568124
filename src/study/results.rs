//! What a run hands back.

use super::kinds::EXTERNAL;
use super::part::Done;
use super::{Document, NavigationResults, NavigationStudy, PlantResults, PlantStudy, Study, Subject, Summary};
use crate::base::error::Result;
use crate::controller::Controller;
use crate::navigation::Navigator;
use crate::simulate::Outcomes;

/// Everything that a run found.
pub struct Results(pub(crate) Findings);

#[expect(clippy::large_enum_variant, reason = "a whole run has only one")]
pub(crate) enum Findings {
    Plant(PlantResults),
    Navigation(NavigationResults),
}

impl Results {
    /// What `summary.json` holds.
    pub fn summary(&self) -> &Summary {
        let (Findings::Plant(PlantResults { summary, .. }) | Findings::Navigation(NavigationResults { summary, .. })) =
            &self.0;
        summary
    }

    /// The controller of this name, in a study of a plant, unless it is external or could not be designed.
    pub fn controller(&self, name: &str) -> Option<&Controller> {
        let Findings::Plant(results) = &self.0 else { return None };
        Some(&results.designs[self.own(name)?].controller)
    }

    /// The navigator of this name, in a navigation study, unless it is external.
    pub fn navigator(&self, name: &str) -> Option<&Navigator> {
        let Findings::Navigation(results) = &self.0 else { return None };
        Some(&results.designs[self.own(name)?].navigator)
    }

    pub(crate) fn document(&self) -> &Document {
        let (Findings::Plant(PlantResults { study: PlantStudy { heading, .. }, .. })
        | Findings::Navigation(NavigationResults { study: NavigationStudy { heading, .. }, .. })) = &self.0;
        &heading.document
    }

    fn own(&self, name: &str) -> Option<usize> {
        let (place, _, about) = self.summary().controllers.get_full(name)?;
        (about.kind != EXTERNAL && about.error.is_none()).then_some(place)
    }

    /// The study with the controllers that were tested, so that a replay need not make them again.
    ///
    /// # Errors
    /// If a controller cannot be stored.
    pub fn study(&self) -> Result<Study> {
        let subject = match &self.0 {
            Findings::Plant(results) => Subject::Plant(results.study.clone()),
            Findings::Navigation(results) => Subject::Navigation(results.study.clone()),
        };
        Ok(Study(subject).with_done(self.designs()?))
    }

    pub(super) fn designs(&self) -> Result<Done> {
        let mut done = Done::default();
        for (place, about) in self.summary().tested_controllers().map(|(_, about)| about).enumerate() {
            match &self.0 {
                Findings::Plant(results) => {
                    done.add_design(0, results.study.controllers[place].index, &about.kind, &results.designs[place])?
                }
                Findings::Navigation(results) => done.add_design(0, place, &about.kind, &results.designs[place])?,
            }
        }
        Ok(done)
    }

    /// Each case's result for one controller in one scenario.
    pub fn outcomes(&self, scenario: &str, controller: &str) -> Option<&Outcomes> {
        let summary = self.summary();
        let (scenario, controller) =
            (summary.results.get_index_of(scenario)?, summary.results.get(scenario)?.get_index_of(controller)?);
        Some(match &self.0 {
            Findings::Plant(results) => &results.tests[scenario][controller].outcomes,
            Findings::Navigation(results) => &results.tests[scenario][controller],
        })
    }
}
