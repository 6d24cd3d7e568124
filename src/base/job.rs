//! Work on threads of its own, which can be stopped.
//!
//! Long loops call [`checkpoint`]. Once their job is stopped, that unwinds to [`Job::run`], so no loop needs a way of
//! its own to give up, and half-written files are removed as after any error.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::error::{Error, Result};
use super::limits;

/// A handle on a piece of work. Its clones stop the same work, from any thread.
#[derive(Clone, Default)]
pub struct Job(Arc<State>);

#[derive(Default)]
struct State {
    stopped: AtomicBool,
    cause: OnceLock<Error>,
}

/// What a stopped job unwinds with.
struct Stopped;

thread_local!(static CURRENT: OnceCell<Job> = const { OnceCell::new() });

impl Job {
    /// Runs `work` on so many new threads, or on one for each core, and waits for it.
    ///
    /// # Errors
    /// If `work` fails or is stopped, or the threads cannot be started.
    pub fn run<T: Send>(&self, threads: Option<usize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if threads.is_some_and(|threads| !(1..=limits::THREADS).contains(&threads)) {
            return Err(Error::input(format!("`threads` must be from 1 to {}", limits::THREADS)));
        }
        let job = self.clone();
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or(0))
            .start_handler(move |_| CURRENT.with(|current| drop(current.set(job.clone()))))
            .build()
            .map_err(|error| Error::job(format!("cannot start the threads: {error}")))?;
        catch_unwind(AssertUnwindSafe(|| pool.install(work))).unwrap_or_else(|payload| match payload.is::<Stopped>() {
            true => Err(self.0.cause.get().cloned().unwrap_or_else(|| Error::job("the job was stopped"))),
            false => resume_unwind(payload),
        })
    }

    /// Asks the work to stop, which it does within moments.
    pub fn stop(&self) {
        self.0.stopped.store(true, Ordering::Relaxed);
    }

    /// Whether it has been asked to stop, as a [`Drive`](crate::Drive) or a [`Rig`](crate::Rig) takes it.
    pub fn stopped(&self) -> &AtomicBool {
        &self.0.stopped
    }

    /// Stops the job that this thread works for. Its error has `cause` as its source.
    ///
    /// # Panics
    /// If this thread works for no job.
    pub fn abandon(cause: impl std::error::Error + Send + Sync + 'static) -> ! {
        let job = CURRENT.with(|current| current.get().cloned()).unwrap_or_else(|| panic!("{cause}"));
        job.0.cause.get_or_init(|| Error::caused_by(cause));
        job.stop();
        resume_unwind(Box::new(Stopped))
    }
}

/// Goes no further if this thread's job has been stopped.
pub fn checkpoint() {
    if CURRENT.with(|current| current.get().is_some_and(|job| job.0.stopped.load(Ordering::Relaxed))) {
        resume_unwind(Box::new(Stopped));
    }
}
