//! Studies, parts and results as bytes, for another process or machine. They carry every file that the study names.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::kinds::Design;
use super::part::Done;
use super::plant::Further;
use super::read::{self, Timing};
use super::{Document, Findings, Heading, Part, Policies, Results, Study, Subject};
use crate::base::error::Result;
use crate::base::packing::{pack, unpack};
use crate::simulate::{Outcomes, Tested};

#[derive(Serialize, Deserialize)]
struct Parcel<T> {
    document: std::sync::Arc<Document>,
    seed: u64,
    contents: T,
}

impl Heading {
    fn send(&self, contents: impl Serialize) -> Result<Vec<u8>> {
        pack(&Parcel { document: self.document.clone(), seed: self.seed, contents })
    }
}

fn receive<T: DeserializeOwned>(bytes: &[u8], policies: Policies) -> Result<(Study, T)> {
    let Parcel { document, seed, contents } = unpack(bytes)?;
    Ok((Study::read(Document::clone(&document), policies)?.with_seed(seed), contents))
}

impl Study {
    /// All but its policies.
    ///
    /// # Errors
    /// If a path in it is not Unicode.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.heading().send(&self.heading().done)
    }

    /// Reads what [`Study::to_bytes`] gave.
    ///
    /// # Errors
    /// If the bytes are damaged, or a policy is missing.
    pub fn from_bytes(bytes: &[u8], policies: Policies) -> Result<Self> {
        let (study, done) = receive::<Done>(bytes, policies)?;
        study.restore(&done, done.first_outcomes())
    }

    /// The study with the work that was `done` for it, and with the period and the duration that this work had. Another
    /// version may have chosen others. `outcomes` are some of the nominal scenario's.
    fn restore<'a>(self, done: &Done, mut outcomes: impl Iterator<Item = &'a Outcomes>) -> Result<Self> {
        let Subject::Plant(study) = &self.0 else { return Ok(self.with_done(done.clone())) };
        let design =
            study.controllers.iter().find_map(|entry| done.design::<Design>(0, entry.index).transpose()).transpose()?;
        let nominal = &study.scenarios[0];
        let stored = Timing {
            period: design.map(|design| design.controller.period),
            duration: outcomes.find_map(|outcomes| outcomes.survivors().next()).map(|outcome| outcome.time),
        };
        let differs = |stored: Option<f64>, own: f64| stored.is_some_and(|stored| (stored / own - 1.0).abs() > 1e-9);
        if !differs(stored.period, nominal.rig.period) && !differs(stored.duration, nominal.duration()) {
            return Ok(self.with_done(done.clone()));
        }
        let reread = read::study(self.document().clone(), study.heading.policies.clone(), stored)?;
        Ok(reread.with_seed(self.seed()).with_done(done.clone()))
    }
}

impl Part {
    /// As [`Study::to_bytes`].
    ///
    /// # Errors
    /// Likewise.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.0.to_bytes()
    }

    /// As [`Study::from_bytes`].
    ///
    /// # Errors
    /// Likewise.
    pub fn from_bytes(bytes: &[u8], policies: Policies) -> Result<Self> {
        Study::from_bytes(bytes, policies).map(Self)
    }
}

impl Results {
    /// As [`Study::to_bytes`]. They hold what was trained and measured, from which the summary follows again.
    ///
    /// # Errors
    /// Likewise.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (study, evidence) = match &self.0 {
            Findings::Plant(results) => (&results.study.heading, pack(&(&results.tests, &results.further))?),
            Findings::Navigation(results) => (&results.study.heading, pack(&results.tests)?),
        };
        study.send((self.designs()?, serde_bytes::ByteBuf::from(evidence)))
    }

    /// As [`Study::from_bytes`].
    ///
    /// # Errors
    /// Likewise.
    pub fn from_bytes(bytes: &[u8], policies: Policies) -> Result<Self> {
        let (study, (done, evidence)) = receive::<(Done, serde_bytes::ByteBuf)>(bytes, policies)?;
        if let Subject::Navigation(study) = study.with_done(done.clone()).0 {
            return Ok(Self(Findings::Navigation(study.conclude(study.design_all(&())?, unpack(&evidence)?))));
        }
        let (tests, further): (Vec<Vec<Tested>>, Further) = unpack(&evidence)?;
        let nominal = tests.iter().take(1).flatten().map(|test| &test.outcomes);
        let Subject::Plant(study) = study.restore(&done, nominal)?.0 else { unreachable!("the same text was read") };
        let (study, designs) = study.without(further.design_errors.clone()).design_all(0, &())?;
        Ok(Self(Findings::Plant(study.conclude(designs, tests, further)?)))
    }
}
