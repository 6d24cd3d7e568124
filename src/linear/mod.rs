//! Linear systems: poles, discretisation, Riccati equations and step responses.

mod balance;
mod cross_term;
mod matrix;
mod riccati;
mod step;
mod system;

pub(crate) use balance::round_to_power_of_two;
pub use cross_term::{dlqr_with_cross_term, lqr_with_cross_term};
pub use matrix::{Complex, Matrix};
pub(crate) use matrix::{compute_eigenvalues, compute_transitions, eigenvalues, least_squares, rows, transition};
pub(crate) use riccati::{Obstacle, check_weights, optimal_gain};
pub use riccati::{Regulator, dlqr, lqr};
pub use step::StepMetrics;
pub(crate) use step::{StepMeter, step_response};
pub(crate) use system::{System, Time, describe_mode, unreachable_modes};
