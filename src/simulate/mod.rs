//! The closed loop.
//!
//! A [`Scenario`] says what to simulate. `circuit` wires it and a law into one graph, [`ClosedLoop`] compiles that,
//! and `rollout` runs cases through it, one to a SIMD lane. `accuracy` chooses the substeps.

mod accuracy;
mod adjoint;
mod cases;
mod circuit;
mod closed_loop;
mod conditions;
mod delay;
mod diagnostics;
mod environment;
mod equilibrium;
mod forcing;
mod inspector;
mod integrate;
mod non_finite;
mod outcomes;
mod plants;
mod probe;
mod rollout;
mod scenario;
mod scoring;
mod signal;
mod timing;
mod trace;

pub(crate) use accuracy::{Tested, substeps_for, test, test_part, tested_substeps};
pub(crate) use adjoint::{Adjoint, Objective};
pub(crate) use cases::{Case, Cases, Draw};
pub(crate) use closed_loop::{ClosedLoop, Purpose};
pub(crate) use conditions::middle_parameters;
pub(crate) use diagnostics::{Diagnostics, SearchTerms};
pub(crate) use environment::Environment;
pub(crate) use equilibrium::{CaseEquilibrium, Instant};
pub(crate) use integrate::Stepper;
pub(crate) use non_finite::explain_non_finite;
pub use outcomes::{Outcome, Outcomes, Status};
pub(crate) use plants::Plants;
pub(crate) use scenario::{Integrator, Rig, Sampling, Scenario, Starts, Task};
pub(crate) use timing::SignalTiming;
pub(crate) use trace::{Recorded, Sample, Trace};
