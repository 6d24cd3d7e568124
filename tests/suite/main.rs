//! The integration tests, as one program so that they link once.

mod analysis;
#[cfg(target_os = "linux")]
mod avr;
mod bad_input;
mod bel;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod boards;
#[cfg(target_os = "linux")]
mod chips;
#[cfg(feature = "cli")]
mod cli;
mod controllers;
mod docs;
mod double_pendulum;
mod embedding;
mod emotion;
mod encodings;
mod export;
mod files;
mod hard_logs;
mod identify;
mod log_times;
mod logs;
mod maps;
mod margins;
mod navigation;
mod network;
mod numerics;
mod ranges;
mod refinement;
mod riccati;
#[cfg(all(feature = "cli", unix))]
mod rig;
#[cfg(feature = "cli")]
mod run_directory;
mod safety;
mod signals;
mod simulation;
mod state_space;
mod stored;
mod success;
mod support;
mod tuning;
mod tuning_goals;
mod verdict;
mod workbooks;
