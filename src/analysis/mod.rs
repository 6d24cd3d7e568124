//! Linear analysis, of a plant alone and of a sampled loop around it.

mod channel;
mod controller_model;
mod frequency;
mod grid;
mod linear_loop;
mod loci;
mod margins;
mod pairing;
mod plant;
mod robustness;
mod sensitivity;
mod structured;
mod worst_case;

pub(crate) use channel::{Channel, Pace, RADIANS_PER_PERIOD};
pub use controller_model::{ControllerUpdate, LinearController};
pub(crate) use linear_loop::LinearLoop;
pub use margins::Margins;
pub(crate) use margins::{LoopAnalysis, LoopCurve};
pub(crate) use pairing::suggest_pairing;
pub use plant::PlantAnalysis;
pub(crate) use robustness::{Robustness, Screen};
pub(crate) use sensitivity::Stability;
pub(crate) use worst_case::Ranges;
pub use worst_case::WorstCase;
