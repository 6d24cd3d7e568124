//! Making a study's controllers.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::ScopeFifo;
use serde::{Deserialize, Serialize};

use super::PlantStudy;
use crate::base::error::{Error, Result};
use crate::base::progress::{Meter, Progress};
use crate::base::random::Stream;
use crate::study::kinds::{Design, Entry, Workshop};

/// A controller that could not be designed.
#[derive(Clone, Serialize, Deserialize)]
pub struct DesignError {
    pub name: String,
    pub kind: String,
    pub message: String,
}

impl PlantStudy {
    /// Designs every controller with the training seed numbered `repeat`. Returns the study without those that cannot
    /// be designed, and a design for each of the others.
    ///
    /// # Errors
    /// If no controller is left, or as for [`PlantStudy::design`].
    pub fn design_all(&self, repeat: usize, progress: &dyn Progress) -> Result<(Self, Vec<Design>)> {
        let (mut designs, mut errors, mut first_error) = (Vec::new(), Vec::new(), None);
        let results = self.design(repeat, |_| true, progress)?;
        for (entry, result) in self.controllers.iter().zip(results.into_iter().flatten()) {
            match result {
                Ok(design) => designs.push(design),
                Err(error) => {
                    errors.push(DesignError {
                        name: entry.name.clone(),
                        kind: entry.kind.clone(),
                        message: error.message().into(),
                    });
                    // With no controller left, one that is built on no other has the cause.
                    first_error = first_error.or(entry.needs.is_empty().then(|| entry.locate(error)));
                }
            }
        }
        if designs.is_empty() {
            let none = || {
                self.place.error("the study has no controller: add one, as in [controllers.pid] with `kind = \"pid\"`")
            };
            return Err(first_error.unwrap_or_else(none));
        }
        Ok((self.without(errors), designs))
    }

    /// The study without the controllers that have these `errors`. No other is built on them.
    pub fn without(&self, errors: Vec<DesignError>) -> Self {
        let is_kept = |&index: &usize| errors.iter().all(|error| error.name != self.controllers[index].name);
        let kept: Vec<usize> = (0..self.controllers.len()).filter(is_kept).collect();
        let renumber = |indices: &[usize]| indices.iter().filter_map(|index| kept.binary_search(index).ok()).collect();
        let entry = |&index: &usize| Entry {
            needs: renumber(&self.controllers[index].needs),
            ..self.controllers[index].clone()
        };
        Self {
            controllers: kept.iter().map(entry).collect(),
            order: renumber(&self.order),
            design_errors: [self.design_errors.clone(), errors.clone()].concat(),
            ..self.clone()
        }
    }

    /// Designs the `wanted` controllers and those that they are built on, with one of the training seeds. Each has its
    /// design, or the reason why there is none.
    ///
    /// # Errors
    /// If the study's text is at fault, or the job fails.
    pub(super) fn design(
        &self,
        repeat: usize,
        wanted: impl Fn(usize) -> bool,
        progress: &dyn Progress,
    ) -> Result<Vec<Option<Result<Design>>>> {
        let mut needed: Vec<bool> = (0..self.controllers.len()).map(wanted).collect();
        for &index in self.order.iter().rev() {
            if needed[index] {
                self.controllers[index].needs.iter().for_each(|&other| needed[other] = true);
            }
        }
        let order = self.order.iter().filter(|&&index| needed[index]);
        let task = |&index: &usize| Task {
            index,
            waiting: self.controllers[index].needs.len().into(),
            fault: OnceLock::new(),
        };
        let designs = vec![OnceLock::new(); self.controllers.len()];
        let schedule = Schedule { study: self, repeat, progress, tasks: order.map(task).collect(), designs };
        rayon::scope_fifo(|scope| {
            let is_ready = |&place: &usize| self.controllers[schedule.tasks[place].index].needs.is_empty();
            (0..schedule.tasks.len()).filter(is_ready).for_each(|place| schedule.start(scope, place));
        });
        let mut results: Vec<_> = schedule.designs.into_iter().map(|design| design.into_inner().map(Ok)).collect();
        for Task { index, fault, .. } in schedule.tasks {
            let entry = &self.controllers[index];
            let missing = entry.needs.iter().find(|&&other| matches!(results[other], Some(Err(_))));
            let inherited = missing.map(|&other| {
                Error::input(format!("it is built on `{}`, which could not be designed", self.controllers[other].name))
            });
            match fault.into_inner().or(inherited) {
                Some(error) if error.is_fatal() => return Err(entry.locate(error)),
                Some(error) => results[index] = Some(Err(error)),
                None => {}
            }
        }
        Ok(results)
    }
}

/// Starts each design as soon as those that it is built on are done, so that a serial one runs beside the others.
struct Schedule<'a> {
    study: &'a PlantStudy,
    repeat: usize,
    progress: &'a dyn Progress,
    /// Each after those that it needs.
    tasks: Vec<Task>,
    designs: Vec<OnceLock<Design>>,
}

struct Task {
    index: usize,
    /// How many of its needs are still to be made.
    waiting: AtomicUsize,
    fault: OnceLock<Error>,
}

impl Schedule<'_> {
    fn start<'s>(&'s self, scope: &ScopeFifo<'s>, place: usize) {
        scope.spawn_fifo(move |scope| {
            // Only an earlier fatal fault holds a task back, so the first is the same whichever thread is ahead.
            if self.tasks[..place].iter().any(|earlier| earlier.fault.get().is_some_and(Error::is_fatal)) {
                return;
            }
            let Task { index, fault, .. } = &self.tasks[place];
            match self.make(*index) {
                Ok(design) => drop(self.designs[*index].set(design)),
                Err(error) => return drop(fault.set(error)),
            }
            for (next, task) in self.tasks.iter().enumerate() {
                for _ in self.study.controllers[task.index].needs.iter().filter(|&need| need == index) {
                    if task.waiting.fetch_sub(1, Ordering::AcqRel) == 1 {
                        self.start(scope, next);
                    }
                }
            }
        });
    }

    fn make(&self, index: usize) -> Result<Design> {
        let entry = &self.study.controllers[index];
        if let Some(design) = self.study.heading.done.design(self.repeat, entry.index)? {
            return Ok(design);
        }
        let stream = Stream::new(self.study.seed()).named("training").numbered(self.repeat as u64);
        let meter = Meter { listener: self.progress, activity: &format!("training {}", entry.name) };
        entry.recipe.design(&Workshop::new(self.study, entry, &self.designs, stream, meter))
    }
}
