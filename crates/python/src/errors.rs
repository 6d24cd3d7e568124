//! The library's errors, and its panics, as Python exceptions.

use std::any::Any;
use std::error::Error as _;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;

pyo3::import_exception!(upright.errors, InputError);
pyo3::import_exception!(upright.errors, JobError);
pyo3::import_exception!(upright.errors, UprightWarning);

pub trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for upright::Result<T> {
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| match error.source().and_then(|cause| cause.downcast_ref::<PyErr>()) {
            Some(users_own) => Python::attach(|python| users_own.clone_ref(python)),
            None if error.is_bad_input() => InputError::new_err(error.to_string()),
            None => JobError::new_err(error.to_string()),
        })
    }
}

/// Runs a short call into the library.
pub fn guarded<T>(call: impl FnOnce() -> upright::Result<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(call)).map_err(internal)?.raise()
}

pub fn internal(panic: Box<dyn Any + Send>) -> PyErr {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    JobError::new_err(format!("a fault in Upright itself, which is worth reporting: {}", message.unwrap_or("no cause")))
}

pub fn warn(python: Python, message: &str) -> PyResult<()> {
    python.import("warnings")?.call_method1("warn", (message, python.get_type::<UprightWarning>())).map(drop)
}
