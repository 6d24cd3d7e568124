//! Studies: reading them, running them, and judging what came out.

pub(crate) mod builtin;
mod case_table;
mod document;
mod episodes;
mod kinds;
mod navigation;
mod part;
mod plant;
mod read;
mod replay;
mod results;
mod statistics;
mod summary;
mod transport;
mod verdict;

use std::path::Path;
use std::sync::Arc;

pub use case_table::{CaseRows, CaseTable};
pub use document::Document;
pub use episodes::{Episodes, Transition};
pub(crate) use kinds::EXTERNAL;
use navigation::TRIP_FIGURES;
pub(crate) use navigation::{NavigationResults, NavigationStudy};
pub use part::Part;
pub use plant::{GateSummary, SweepCurve, SweepSummary, UntrackedOutput};
pub(crate) use plant::{PlantResults, PlantStudy};
pub(crate) use read::ModelFile;
pub(crate) use read::bench::read as carried_scenarios;
pub use replay::{Replay, Selection};
pub(crate) use results::Findings;
pub use results::Results;
pub use statistics::{Comparison, Difference, Ground};
pub use summary::{ControllerSummary, ResultSummary, ScenarioSummary, Spread, Summary, TripSummary};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::policy::Policy;
use crate::base::progress::Progress;
use crate::simulate::{Cases, Scenario};

/// A plant or a world, the controllers to build for it, and the scenarios to test them in.
#[derive(Clone)]
pub struct Study(Subject);

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a whole run has only one")]
enum Subject {
    Plant(PlantStudy),
    Navigation(NavigationStudy),
}

/// What every study has.
#[derive(Clone)]
struct Heading {
    document: Arc<Document>,
    policies: Policies,
    seed: u64,
    /// What was chosen because the study does not say.
    chosen: Vec<String>,
    done: Arc<part::Done>,
}

/// The controllers of kind `external`, by name.
pub type Policies = std::collections::HashMap<String, Arc<dyn Policy>>;

impl Study {
    /// Reads a study file, or else the built-in study of that name.
    ///
    /// # Errors
    /// If there is neither, or the study is at fault. The error points at the line and column.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(Document::open(path)?, Policies::new())
    }

    /// Reads a study from its text. Paths in it are relative to the working folder.
    ///
    /// # Errors
    /// If the study is at fault.
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::read(Document::new("study", text), Policies::new())
    }

    /// Reads a study whose `external` controllers are these `policies`.
    ///
    /// # Errors
    /// If the study is at fault.
    pub fn read(document: Document, policies: Policies) -> Result<Self> {
        read::study(document, policies, read::Timing::default())
    }

    /// What it was read from.
    pub fn document(&self) -> &Document {
        &self.heading().document
    }

    /// The same study with another seed, and so with nothing trained.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        let heading = self.heading_mut();
        if std::mem::replace(&mut heading.seed, seed) != seed {
            heading.done = Arc::default();
        }
        self
    }

    /// The seed that its cases and its training follow from.
    pub fn seed(&self) -> u64 {
        self.heading().seed
    }

    /// The cases of its largest scenario.
    pub fn cases(&self) -> usize {
        self.scenarios().into_iter().map(|(_, cases)| cases).max().unwrap_or(0)
    }

    /// How many training seeds it tries.
    pub fn repeats(&self) -> usize {
        if let Subject::Plant(study) = &self.0 { study.repeats } else { 1 }
    }

    /// The names of its controllers.
    #[cfg(feature = "cli")]
    pub(crate) fn controller_names(&self) -> Vec<&str> {
        match &self.0 {
            Subject::Plant(study) => study.controllers.iter().map(|entry| entry.name.as_str()).collect(),
            Subject::Navigation(study) => study.controllers.iter().map(|entry| entry.name.as_str()).collect(),
        }
    }

    /// Each scenario's name and count of cases.
    fn scenarios(&self) -> Vec<(&String, usize)> {
        match &self.0 {
            Subject::Plant(study) => study.scenarios.iter().map(|one| (&one.name, one.task.cases)).collect(),
            Subject::Navigation(study) => study.scenarios.iter().map(|one| (&one.name, one.cases)).collect(),
        }
    }

    fn heading_mut(&mut self) -> &mut Heading {
        let (Subject::Plant(PlantStudy { heading, .. }) | Subject::Navigation(NavigationStudy { heading, .. })) =
            &mut self.0;
        heading
    }

    /// The name of its file, without the ending.
    pub fn name(&self) -> &str {
        &self.document().name
    }

    /// What was chosen because the study does not say.
    pub fn chosen(&self) -> &[String] {
        &self.heading().chosen
    }

    /// One test case of its plant, for commands from outside.
    pub(crate) fn test_case(&self, selection: Selection) -> Result<(&Scenario, Cases<'_>)> {
        let Subject::Plant(study) = &self.0 else {
            return Err(Error::input("a navigation study has no plant to step"));
        };
        let scenario = &study.scenarios[selection.scenario(self.scenarios())?];
        Ok((scenario, Cases::testing(scenario, study.seed())))
    }

    fn heading(&self) -> &Heading {
        let (Subject::Plant(PlantStudy { heading, .. }) | Subject::Navigation(NavigationStudy { heading, .. })) =
            &self.0;
        heading
    }

    /// Designs or trains every controller, and tests each in every scenario, on the threads of rayon's current pool.
    ///
    /// # Errors
    /// If no controller can be designed, or the plant cannot be simulated accurately. A controller that falls is a
    /// result, and no error. One that cannot be designed beside others has an [`error`](ControllerSummary::error).
    pub fn run(&self) -> Result<Results> {
        self.run_with(&())
    }

    /// Like [`Study::run`], telling `progress` how far it has come.
    ///
    /// # Errors
    /// As for [`Study::run`].
    pub fn run_with(&self, progress: &dyn Progress) -> Result<Results> {
        Ok(Results(match &self.0 {
            Subject::Plant(study) => Findings::Plant(study.run(progress)?),
            Subject::Navigation(study) => Findings::Navigation(study.run(progress)?),
        }))
    }

    /// Designs the chosen controller, and readies the chosen case.
    ///
    /// # Errors
    /// If the selection names nothing in the study, or for any reason that [`Study::run`] has.
    pub fn replay(&self, selection: Selection) -> Result<Replay> {
        self.replay_with(selection, &())
    }

    /// Like [`Study::replay`], telling `progress` how far the design has come.
    ///
    /// # Errors
    /// As for [`Study::replay`].
    pub fn replay_with(&self, selection: Selection, progress: &dyn Progress) -> Result<Replay> {
        let scenario = selection.scenario(self.scenarios())?;
        match &self.0 {
            Subject::Plant(study) => study.replay(scenario, selection, progress),
            Subject::Navigation(study) => study.replay(scenario, selection, progress),
        }
    }
}

/// Refuses a study whose tests have too many periods, or too many cases to keep.
fn check_size(steps: f64, kept: usize) -> Result<()> {
    if steps > limits::TOTAL_STEPS || kept > limits::KEPT_CASES {
        return Err(Error::input(format!(
            "the study has {steps:.1e} steps in {kept} cases, and the limits are {:e} steps and {} cases: lower `cases` \
                 or `duration`, or lengthen the period",
            limits::TOTAL_STEPS,
            limits::KEPT_CASES
        )));
    }
    Ok(())
}
