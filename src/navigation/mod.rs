//! Navigation among obstacles. It is plain Rust and no graph, since ray casting and ART2's growing list fit none.
//!
//! A [`Scenario`] draws a [`Course`] in a `world`. There a `body` moves and senses, and a [`Navigator`] steers it: its
//! `pilot` sees only ranges, pose and goal, and its `mind` learns. `trip` drives one course, and `practice` many.

mod body;
mod mind;
mod navigator;
mod near;
mod pilot;
mod practice;
mod robot;
mod scenario;
mod sensors;
mod trip;
mod world;

pub(crate) use glam::DVec2 as Point;
pub(crate) use mind::{Art2, Learner, Mind, Perception, Surprise, Temperament};
pub(crate) use navigator::Method;
pub use navigator::{Driver, Navigator};
pub use pilot::Behaviour;
pub(crate) use pilot::{Chooser, Mood};
pub(crate) use practice::Practice;
pub(crate) use robot::wrap;
pub use robot::{Motion, Pose, Robot};
pub(crate) use scenario::{Course, Ends, Scenario, Terrain};
pub(crate) use trip::{Journey, Moment, Trip};
pub(crate) use world::{Cell, Family, Occupancy, Shape, World, crosses_itself};
