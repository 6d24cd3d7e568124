//! A workbench for learning controllers: describe a plant, train a controller, and test it against fairly tuned
//! classical ones.
//!
//! A [`Study`] holds a plant, controllers and scenarios, in the format of a study file. Running it gives [`Results`]:
//! a [`Summary`], each case's [`Outcome`], and [`Controller`]s that a program can step itself.
//!
//! ```
//! let study = upright::Study::from_toml(
//!     r#"
//!     plant.transfer = "2*exp(-0.5*s) / ((s + 1)*(10*s + 1))"
//!     controllers.pid.kind = "pid"
//!     "#,
//! )?;
//! let results = study.run()?;
//! assert_eq!(results.summary().controllers["pid"].stable, Some(true));
//!
//! let mut pid = results.controller("pid").unwrap().start();
//! let command = pid.step(&[0.0], Some(&[1.0]))?;
//! assert!(command[0] > 0.0);
//! # Ok::<(), upright::Error>(())
//! ```
//!
//! [`Document::analyze`] describes a plant alone, and [`Identify`] fits one to a log. [`lqr`], [`dlqr`] and [`Cmaes`] are the solvers, for use without a study.

mod analysis;
mod base;
#[cfg(feature = "cli")]
pub mod cli;
mod controller;
mod export;
mod identify;
mod linear;
mod model;
mod navigation;
mod report;
mod rig;
mod sheet;
mod simulate;
mod study;
mod train;

pub use analysis::{ControllerUpdate, LinearController};
pub use base::error::{Error, Result};
pub use base::job::Job;
pub use base::policy::{Act, Policy};
pub use base::progress::Progress;
pub use controller::{Control, Controller, Limit, Running};
pub use export::{Export, Exported, Precision, StepTime, Target};
pub use identify::{Form, Identified, Identify, Interpolation, Measurements};
pub use linear::{Complex, Matrix, Regulator, dlqr, dlqr_with_cross_term, lqr, lqr_with_cross_term};
pub use navigation::{Behaviour, Driver, Motion, Navigator, Pose, Robot};
pub use report::FitFiles;
pub use rig::{Drive, Driven, Ending, Played, Rig};
pub use sheet::Timing;
pub use simulate::{Outcome, Outcomes, Status};
pub use study::builtin::{BuiltIn, STUDIES};
pub use study::{
    CaseRows, CaseTable, Document, Episodes, Part, Policies, Replay, Results, Selection, Study, Summary, Transition,
};
pub use train::Cmaes;
pub use upright_graph::Real;

/// The manual's Rust.
#[cfg(doctest)]
#[doc = include_str!("../docs/navigation.md")]
struct Manual;

/// The parts of a [`Summary`] and of a plant's analysis. Each serialises to the JSON that the command line prints.
pub mod summary {
    pub use crate::analysis::{Margins, PlantAnalysis, WorstCase};
    pub use crate::identify::{Candidate, FitSummary, OutputFit};
    pub use crate::linear::StepMetrics;
    pub use crate::study::{
        Comparison, ControllerSummary, Difference, GateSummary, Ground, ResultSummary, ScenarioSummary, Spread,
        SweepCurve, SweepSummary, TripSummary, UntrackedOutput,
    };
    pub use crate::train::TuningSummary;
}
