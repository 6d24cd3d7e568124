//! Finding a controller's numbers: by imitation of a teacher and refinement beyond it, by tuning in simulation, or by emotion and evolution.

mod adam;
mod bounds;
mod cmaes;
mod constraints;
mod emotion;
mod goals;
mod imitation;
mod knob;
mod open_network;
mod refine;
mod session;
mod trainer;
mod trial;
mod tuner;

pub(crate) use bounds::Bounds;
pub use cmaes::Cmaes;
pub(crate) use emotion::{Code, Evolution, Genetics, Rules};
pub(crate) use goals::StepGoals;
pub(crate) use imitation::{Imitation, imitate};
pub(crate) use knob::Knob;
pub(crate) use refine::Refinement;
pub(crate) use trainer::{Loss, Trainer, Training};
pub use tuner::TuningSummary;
pub(crate) use tuner::{Search, Tuner};

/// How something changed as training went on.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Curve {
    pub x_label: String,
    pub y_label: String,
    pub points: Vec<(f64, f64)>,
}
