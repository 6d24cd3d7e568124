//! Long calls. The work runs on other threads, while this one watches for Ctrl-C and passes on progress.
//!
//! Each call has a thread pool of its own, so a forked process, which inherits no threads, can go on using the package.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use upright::{Job, Progress};

use crate::errors::{Raise, internal};

const GLANCE: Duration = Duration::from_millis(50);

/// How a call runs: `upright.progress.Running`.
#[derive(Default, FromPyObject)]
pub struct Running {
    threads: Option<usize>,
    /// Takes the share that is done of each activity.
    show: Option<Py<PyAny>>,
}

#[derive(Default)]
pub struct Work {
    pub job: Job,
    shares: Mutex<BTreeMap<String, f64>>,
}

impl Work {
    fn shares(&self) -> MutexGuard<'_, BTreeMap<String, f64>> {
        self.shares.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Work {
    fn update(&self, activity: &str, done: usize, total: usize) {
        let (mut shares, share) = (self.shares(), done as f64 / total as f64);
        match shares.get_mut(activity) {
            _ if done >= total => drop(shares.remove(activity)),
            Some(known) => *known = share,
            None => drop(shares.insert(activity.into(), share)),
        }
    }
}

impl Running {
    pub fn run<T: Send>(&self, python: Python, call: impl FnOnce(&Work) -> upright::Result<T> + Send) -> PyResult<T> {
        let work = &Work::default();
        let glance = |python: Python| {
            python.check_signals()?;
            let shares = work.shares().clone();
            self.show.as_ref().map_or(Ok(()), |show| show.call1(python, (shares,)).map(drop))
        };
        python.detach(|| {
            std::thread::scope(|scope| {
                let (alive, ended) = channel::<()>();
                let worker = scope.spawn(move || {
                    let _alive = alive;
                    work.job.run(self.threads, || call(work))
                });
                let mut watched = Ok(());
                while watched.is_ok() && ended.recv_timeout(GLANCE) == Err(RecvTimeoutError::Timeout) {
                    watched = Python::attach(glance).inspect_err(|_| work.job.stop());
                }
                let result = worker.join();
                watched?;
                result.map_err(internal)?.raise()
            })
        })
    }
}

/// A long call on every core, with no progress to show.
pub fn quietly<T: Send>(python: Python, call: impl FnOnce() -> upright::Result<T> + Send) -> PyResult<T> {
    Running::default().run(python, |_| call())
}
