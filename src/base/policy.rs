//! Controllers that another program supplies.

use std::fmt::Debug;

/// A controller that is not Upright's own. It enters a study under a name whose `kind` is `external`, and meets the
/// same cases as the others, a batch at a time.
///
/// It observes and commands as an agent does in [`Episodes`](crate::Episodes). It fails through
/// [`Job::abandon`](crate::Job::abandon).
pub trait Policy: Debug + Send + Sync {
    /// Begins so many cases. Batches may be under way on several threads at once.
    fn start(&self, cases: usize) -> Box<Act<'_>>;
}

/// One period of a batch: from the observations, it writes the commands. Both hold one case's numbers after another's.
/// A case that has ended keeps its last observation.
pub type Act<'a> = dyn FnMut(&[f64], &mut [f64]) + 'a;

/// Cases in a batch: enough to hide the cost of a call, and few enough for the cache.
pub const BATCH: usize = 4_096;
