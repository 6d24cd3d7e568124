//! Python callables as controllers.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use upright::{Act, Job, Policies, Policy};

use crate::arrays::{Numbers, array};
use crate::errors::InputError;

#[derive(Debug)]
struct Callable(Py<PyAny>);

pub fn policies(callables: HashMap<String, Py<PyAny>>) -> Policies {
    callables.into_iter().map(|(name, callable)| (name, Arc::new(Callable(callable)) as _)).collect()
}

/// The callables that are in a batch. One may keep state, so its batches take turns. Each is known by its process too,
/// since a fork inherits this list.
static BUSY: Mutex<Vec<(u32, usize)>> = Mutex::new(Vec::new());
static FREED: Condvar = Condvar::new();

struct Turn((u32, usize));

impl Turn {
    fn take(address: usize) -> Self {
        let address = (std::process::id(), address);
        let busy = BUSY.lock().unwrap_or_else(PoisonError::into_inner);
        FREED.wait_while(busy, |busy| busy.contains(&address)).unwrap_or_else(PoisonError::into_inner).push(address);
        Self(address)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        BUSY.lock().unwrap_or_else(PoisonError::into_inner).retain(|&address| address != self.0);
        FREED.notify_all();
    }
}

fn call(python_code: impl FnOnce(Python) -> PyResult<()>) {
    Python::attach(python_code).unwrap_or_else(|error| Job::abandon(error));
}

impl Policy for Callable {
    fn start(&self, cases: usize) -> Box<Act<'_>> {
        let turn = Turn::take(self.0.as_ptr().addr());
        call(|python| {
            self.0.bind(python).getattr_opt("reset")?.map_or(Ok(()), |reset| reset.call1((cases,)).map(drop))
        });
        Box::new(move |observations, commands| {
            let _held = &turn;
            call(|python| {
                let answer = self.0.bind(python).call1((array(python, observations, Some(cases))?,))?;
                if answer.cast::<PyTuple>().is_ok_and(|parts| parts.iter().any(|part| part.is_none())) {
                    return Err(InputError::new_err(
                        "the callable returned a tuple: return only the commands, as in `model.predict(seen)[0]`",
                    ));
                }
                let meaning = || "a row for each case, and a column for each input".into();
                let given =
                    Numbers::new("the callable's command", &answer)?.exactly(cases, commands.len() / cases, meaning)?;
                commands.copy_from_slice(&given);
                Ok(())
            });
        })
    }
}
