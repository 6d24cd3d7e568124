//! Running a study in parts, on any machines, and joining those into the whole run's results.
//!
//! A study carries the work that has been [`Done`] for it, and a run looks there before it trains or tests. So merging
//! is an ordinary run, which finds its long steps done.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::kinds::EXTERNAL;
use super::{Results, Study, Subject};
use crate::base::error::{Error, Result};
use crate::base::packing::{pack, unpack};
use crate::base::progress::Progress;
use crate::simulate::Outcomes;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Some of a study's cases, with some of its training seeds. It travels as a [`Study`] does.
#[derive(Clone)]
pub struct Part(pub(super) Study);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Done {
    /// Of the programs that did it.
    versions: BTreeSet<String>,
    /// The training seeds that have had any case tested.
    seeds: BTreeSet<usize>,
    /// By training seed and controller. As bytes, designs of any sort can be held and compared.
    designs: BTreeMap<(usize, usize), ByteBuf>,
    /// By test and first case.
    pieces: BTreeMap<(Test, usize), Arc<Outcomes>>,
}

/// The places of a training seed, a scenario and a controller.
pub(super) type Test = [usize; 3];

impl Done {
    pub fn design<D: DeserializeOwned>(&self, seed: usize, controller: usize) -> Result<Option<D>> {
        self.designs.get(&(seed, controller)).map(|bytes| unpack(bytes)).transpose()
    }

    /// An external controller is left out: it holds a policy, and takes no time to make again.
    pub fn add_design(&mut self, seed: usize, controller: usize, kind: &str, design: &impl Serialize) -> Result<()> {
        if kind != EXTERNAL {
            self.designs.entry((seed, controller)).or_insert(pack(design)?.into());
        }
        Ok(())
    }

    pub fn add_outcomes(&mut self, test: Test, first: usize, outcomes: Outcomes) {
        self.add_piece((test, first), outcomes.into());
    }

    fn add_piece(&mut self, key: (Test, usize), outcomes: Arc<Outcomes>) {
        if outcomes.iter().len() > self.pieces.get(&key).map_or(0, |known| known.iter().len()) {
            self.pieces.insert(key, outcomes);
        }
    }

    /// The outcomes that it holds of the nominal scenario.
    pub fn first_outcomes(&self) -> impl Iterator<Item = &Outcomes> {
        self.pieces.iter().filter(|(([_, scenario, _], _), _)| *scenario == 0).map(|(_, outcomes)| &**outcomes)
    }

    /// All `count` cases of a test, if parts are being merged.
    pub fn outcomes(&self, test: Test, count: usize) -> Result<Option<Outcomes>> {
        if self.pieces.is_empty() {
            return Ok(None);
        }
        let (mut joined, mut gap_end) = (None::<Outcomes>, count);
        let length = |joined: &Option<Outcomes>| joined.as_ref().map_or(0, |joined| joined.iter().len());
        for (&(_, first), piece) in self.pieces.range((test, 0)..(test, count)) {
            let Some(known) = length(&joined).checked_sub(first) else {
                gap_end = first;
                break;
            };
            if joined.as_mut().is_some_and(|joined| !joined.append(piece, known)) {
                return Err(Error::input(
                    "the parts differ in their version of Upright: run them all with one version",
                ));
            }
            joined.get_or_insert_with(|| Outcomes::clone(piece));
        }
        match length(&joined) {
            known if known == count => Ok(joined),
            known => Err(Error::input(format!(
                "no part has cases {known} to {} of training seed {}: run them, and merge again",
                gap_end - 1,
                test[0]
            ))),
        }
    }
}

/// The part of `range` below `count`.
pub(super) fn within(range: &Range<usize>, count: usize) -> Range<usize> {
    range.start.min(count)..range.end.min(count)
}

impl Study {
    /// The same study with its controllers made, so that runs, replays and parts need not make them again.
    ///
    /// # Errors
    /// If no controller can be designed.
    pub fn train(&self, progress: &dyn Progress) -> Result<Self> {
        Ok(self.part(0..0, 0..self.repeats(), progress)?.0)
    }

    /// Tests these `cases` of every scenario, as far as it has them, with these of the [`Study::repeats`] training seeds.
    ///
    /// # Errors
    /// As for [`Study::run`].
    pub fn part(&self, cases: Range<usize>, seeds: Range<usize>, progress: &dyn Progress) -> Result<Part> {
        let mut done = Done::clone(&self.heading().done);
        done.versions.insert(VERSION.into());
        done.seeds.extend(seeds.clone().take(self.repeats()).filter(|_| !cases.is_empty()));
        for seed in within(&seeds, self.repeats()) {
            match &self.0 {
                Subject::Plant(study) => study.part(&cases, seed, &mut done, progress)?,
                Subject::Navigation(study) => study.part(&cases, &mut done, progress)?,
            }
        }
        Ok(Part(self.with_done(done)))
    }

    pub(super) fn with_done(&self, done: Done) -> Self {
        let mut study = self.clone();
        study.heading_mut().done = done.into();
        study
    }
}

impl Part {
    /// The results of [`Study::run`], from parts that cover every case and training seed. They may overlap, and come in
    /// any order. Sweeps and gates are run here.
    ///
    /// # Errors
    /// If cases are missing, or the parts come from different studies, seeds or controllers. Policies cannot be compared,
    /// and those of the first part stand for all.
    pub fn merge(parts: &[Self], progress: &dyn Progress) -> Result<Results> {
        let first = parts.iter().find(|part| !part.0.heading().done.pieces.is_empty());
        let study = &first.ok_or_else(|| Error::input("there is no part with any case to merge"))?.0;
        let identity = |study: &Study| {
            let heading = study.heading();
            let files = heading.document.folder.contents();
            (heading.document.text().to_string(), files, heading.seed)
        };
        let mut whole = Done::default();
        for Self(part) in parts {
            let Done { versions, designs, pieces, .. } = &*part.heading().done;
            if identity(part) != identity(study) || versions.iter().any(|version| version != VERSION) {
                return Err(Error::input("the parts differ in their study, their seed or their version of Upright"));
            }

            if designs.iter().any(|(&key, design)| whole.designs.entry(key).or_insert_with(|| design.clone()) != design)
            {
                return Err(Error::input(
                    "the parts trained different controllers, as unlike CPUs can: train once, and take the parts of the \
                     trained study",
                ));
            }
            pieces.iter().for_each(|(&key, outcomes)| whole.add_piece(key, outcomes.clone()));
        }
        let is_missing = |seed: &usize| parts.iter().all(|part| !part.0.heading().done.seeds.contains(seed));
        if let Some(seed) = (0..study.repeats()).find(is_missing) {
            return Err(Error::input(format!(
                "no part has the cases of training seed {seed}: run them, and merge again"
            )));
        }
        study.with_done(whole).run_with(progress)
    }
}
