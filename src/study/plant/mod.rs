//! A study of a plant: designing its controllers, testing them, and sweeps.

mod baseline;
mod design;
mod gate;
mod replay;
mod run;
mod seeds;
mod stability;
mod summary;
mod sweep;

pub use baseline::UntrackedOutput;
pub use gate::GateSummary;
pub use run::{Further, PlantResults};
pub(super) use sweep::Sweep;
pub use sweep::{SweepCurve, SweepSummary};

use std::sync::Arc;

use super::kinds::Entry;
use crate::base::error::Result;
use crate::base::source::Place;
use crate::controller::Safety;
use crate::simulate::Scenario;
use crate::train::{Bounds, StepGoals};

/// A plant, the controllers to build for it, and the scenarios to test them in.
#[derive(Clone)]
pub struct PlantStudy {
    pub(super) heading: super::Heading,
    /// How many training seeds are tried.
    pub(super) repeats: usize,
    /// The nominal one first.
    pub scenarios: Vec<Scenario>,
    pub controllers: Vec<Entry>,
    /// Those that were taken out of `controllers`, because they could not be designed.
    pub(super) design_errors: Vec<design::DesignError>,
    /// The controllers' places, in the order that they can be built in.
    pub(super) order: Vec<usize>,
    pub(super) tuning: Tuning,
    pub(super) sweeps: Vec<Sweep>,
    pub(super) safety: Safety,
    /// What a controller's file keeps of it.
    pub(super) text: Arc<str>,
    pub(super) place: Place,
}

#[derive(Clone)]
pub(super) struct Tuning {
    pub budget: Option<u64>,
    pub cases: Option<usize>,
    pub bounds: Option<Bounds>,
    pub goals: StepGoals,
}

impl PlantStudy {
    pub(super) fn check_size(&self) -> Result<()> {
        let tests = self.scenarios.iter().map(|scenario| (scenario.task.cases, self.repeats, scenario));
        let sweeps = self.sweeps.iter().map(|sweep| (sweep.cases, sweep.values.len(), &self.scenarios[sweep.scenario]));
        let work =
            |(cases, times, scenario): (usize, usize, &Scenario)| (cases * times) as f64 * scenario.task.steps as f64;
        let steps = self.controllers.len() as f64 * tests.chain(sweeps).map(work).sum::<f64>();
        let kept = self.controllers.len() * self.scenarios.iter().map(|scenario| scenario.task.cases).sum::<usize>();
        super::check_size(steps, kept)
    }
}
