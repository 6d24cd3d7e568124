//! `upright._native`: conversions between Python and the library, and nothing else. `python/upright` gives most of them
//! their public form, and `_native.pyi` there lists them all.

mod arrays;
mod controller;
mod episodes;
mod errors;
mod fit;
mod job;
mod navigator;
mod policy;
mod results;
mod solvers;
mod study;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    use super::*;
    #[pymodule_export]
    use crate::{
        controller::{Controller, Exported},
        episodes::Episodes,
        fit::Fit,
        navigator::Navigator,
        results::{Part, Results},
        solvers::{dlqr, lqr},
        study::{Document, Rig, Study},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The built-in studies' names, and what each is about.
    #[pyfunction]
    fn studies() -> Vec<(&'static str, &'static str)> {
        upright::STUDIES.iter().map(|study| (study.name, study.description())).collect()
    }

    #[pyfunction]
    fn main(python: Python, words: Vec<std::ffi::OsString>) -> u8 {
        python.detach(|| upright::cli::main(words))
    }
}

/// A value as Python's `json` reads it, so that it equals what the command prints.
fn plain<'py>(python: Python<'py>, value: impl serde::Serialize) -> PyResult<Bound<'py, PyAny>> {
    python.import("json")?.call_method1("loads", (serde_json::json!(value).to_string(),))
}
