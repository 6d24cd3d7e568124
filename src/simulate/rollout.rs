//! Runs cases through a closed loop. Each lane takes a new case as its last one ends, on every thread.
//!
//! No lane affects another, so a case gives the same bits wherever and beside whatever it runs.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use upright_graph::{Machine, Noise, Real};

use super::closed_loop::{FINISH, OBSERVE, STEP};
use super::delay::Ring;
use super::inspector::Inspector;
use super::{Case, Cases, ClosedLoop, Outcomes, Sample};
use crate::base::job::checkpoint;
use crate::base::policy::{BATCH, Policy};
use crate::base::progress::Meter;

/// Periods between refills. Loading costs about as much as a period, and an ended case idles for half a block.
const BLOCK: usize = 16;

/// A prepared case, and the law's open numbers.
pub type Job<'a> = (Cow<'a, Case>, &'a [f64]);

/// The jobs still to run, each with the row that its results go in.
type Queue<'a> = Mutex<std::iter::Enumerate<std::slice::ChunksMut<'a, f64>>>;

/// Sees each sample, and stops the run by returning false.
type Watch<'a> = Option<&'a mut dyn FnMut(Sample) -> bool>;

fn waiting(queue: &Queue) -> usize {
    queue.lock().unwrap_or_else(PoisonError::into_inner).len()
}

impl ClosedLoop {
    /// Runs the cases with these numbers, for a finished law.
    pub fn run_cases(
        &self,
        cases: &Cases,
        numbers: impl Fn(usize) -> usize + Sync,
        count: usize,
        meter: Meter,
    ) -> Outcomes {
        self.run::<f64>(count, &|index| (Cow::Owned(self.prepare(&cases.get(numbers(index)))), &[]), meter)
    }

    /// Runs `count` jobs in the precision `T`.
    pub fn run<'a, T: Real>(&self, count: usize, job: &(dyn Fn(usize) -> Job<'a> + Sync), meter: Meter) -> Outcomes {
        let mut outcomes = self.blank(count);
        let queue = Mutex::new(outcomes.values.chunks_mut(outcomes.width).enumerate());
        let taken = |taken| meter.update(taken, count);
        let workers = rayon::current_num_threads().min(count.div_ceil(Machine::<T>::widest())).max(1);
        match &self.policy {
            Some(policy) => self.in_step(&**policy, &queue, job, &taken, None),
            None => (0..workers).into_par_iter().for_each(|_| {
                while let left @ 1.. = waiting(&queue) {
                    Worker::<T>::new(self, left).work(&queue, job, &taken, None);
                }
            }),
        }
        meter.update(count, count);
        outcomes
    }

    /// Runs cases on this thread, and shows `watch` each one's samples in order until it returns false.
    pub fn watch(&self, cases: &[Case], watch: &mut dyn FnMut(Sample) -> bool) -> Outcomes {
        let mut outcomes = self.blank(cases.len());
        let queue = Mutex::new(outcomes.values.chunks_mut(outcomes.width).enumerate());
        let job = |index: usize| (Cow::Owned(self.prepare(&cases[index])), &[][..]);
        match &self.policy {
            Some(policy) => self.in_step(&**policy, &queue, &job, &|_| {}, Some(watch)),
            None => Worker::<f64>::new(self, cases.len()).work(&queue, &job, &|_| {}, Some(watch)),
        }
        outcomes
    }

    fn blank(&self, cases: usize) -> Outcomes {
        let width = self.results.len() + self.peaks.len();
        Outcomes { width, values: vec![0.0; cases * width], diagnostic_count: self.diagnostic_count + self.peaks.len() }
    }

    /// Runs batches of cases in step, so that each period takes one call of the policy.
    fn in_step<'a>(
        &self,
        policy: &dyn Policy,
        queue: &Queue,
        job: &dyn Fn(usize) -> Job<'a>,
        taken: &dyn Fn(usize),
        mut watch: Watch,
    ) {
        let (width, inputs) = (self.observed.len(), self.gains.len());
        while let left @ 1.. = waiting(queue) {
            let (mut workers, mut cases) = (Vec::new(), 0);
            while cases < left.min(BATCH) {
                let mut worker = Worker::<f64>::new(self, left);
                let fresh = worker.refill(queue, job, taken);
                cases += fresh.len();
                workers.push((worker, fresh));
            }
            let (mut act, lanes) = (policy.start(cases), workers[0].0.jobs.len());
            let (mut observations, mut commands) = (vec![0.0; cases * width], vec![0.0; cases * inputs]);
            while workers.iter().any(|(worker, _)| worker.busy > 0) {
                for ((worker, fresh), seen) in workers.iter_mut().zip(observations.chunks_mut(lanes * width)) {
                    worker.sense(&std::mem::take(fresh));
                    worker.observe(seen);
                }
                act(&observations, &mut commands);
                for ((worker, _), commands) in workers.iter_mut().zip(commands.chunks(lanes * inputs)) {
                    worker.machine.scatter(&self.gains, commands);
                    if worker.busy > 0 && !worker.advance(&mut watch) {
                        return;
                    }
                }
            }
        }
    }
}

struct Worker<'l, 'q, T> {
    closed_loop: &'l ClosedLoop,
    machine: Machine<T>,
    noise: Noise,
    rings: Vec<Ring<T>>,
    inspector: Option<Inspector<'l, T>>,
    /// Each lane's job, and where its results go.
    jobs: Vec<Option<(usize, &'q mut [f64])>>,
    busy: usize,
    /// Periods run so far, the count at which each lane's case is over, and a count that none of those is before.
    clock: usize,
    deadlines: Vec<usize>,
    next_deadline: usize,
}

impl<'l, 'q, T: Real> Worker<'l, 'q, T> {
    fn new(closed_loop: &'l ClosedLoop, cases: usize) -> Self {
        let machine = Machine::new(&closed_loop.tape, cases);
        let lanes = machine.lanes();
        let rings = closed_loop.lines.iter().map(|line| Ring::new(line, lanes)).collect();
        Self {
            closed_loop,
            machine,
            noise: Noise::new(lanes),
            rings,
            inspector: (!closed_loop.peaks.is_empty()).then(|| Inspector::new(closed_loop, cases.min(lanes))),
            jobs: (0..lanes).map(|_| None).collect(),
            busy: 0,
            clock: 0,
            deadlines: vec![usize::MAX; lanes],
            next_deadline: usize::MAX,
        }
    }

    fn work<'a>(mut self, queue: &Queue<'q>, job: &dyn Fn(usize) -> Job<'a>, taken: &dyn Fn(usize), mut watch: Watch) {
        let mut more = true;
        loop {
            // The last few jobs are quicker on a narrower machine.
            if self.busy == 0 && self.clock > 0 && watch.is_none() && 2 * waiting(queue) <= self.jobs.len() {
                return;
            }
            let mut fresh = Vec::new();
            if more && self.busy < self.jobs.len() {
                fresh = self.refill(queue, job, taken);
                more = self.busy == self.jobs.len();
            }
            if self.busy == 0 {
                return;
            }
            for period in 0..BLOCK {
                self.sense(if period == 0 { &fresh } else { &[] });
                if !self.advance(&mut watch) {
                    return;
                }
            }
        }
    }

    /// Readies a period, which is the first for the `fresh` lanes.
    #[inline]
    fn sense(&mut self, fresh: &[usize]) {
        self.closed_loop.noise.iter().for_each(|&slot| self.noise.fill(self.machine.row_mut(slot)));
        if !fresh.is_empty() {
            self.closed_loop.start(&mut self.machine, &mut self.rings, fresh);
        }
        self.rings.iter().for_each(|ring| ring.feed(&mut self.machine));
    }

    /// Writes the observations of the running cases.
    fn observe(&mut self, observations: &mut [f64]) {
        self.machine.run(OBSERVE);
        let slots = &self.closed_loop.observed;
        for (lane, seen) in
            observations.chunks_mut(slots.len()).enumerate().filter(|&(lane, _)| self.jobs[lane].is_some())
        {
            seen.iter_mut().zip(slots).for_each(|(value, &slot)| *value = self.machine.row(slot)[lane].widen());
        }
    }

    /// Runs the period, and says whether to go on.
    #[inline]
    fn advance(&mut self, watch: &mut Watch) -> bool {
        self.inspector.iter_mut().for_each(|inspector| inspector.take(&self.machine));
        self.machine.run(STEP);
        self.clock += 1;
        self.rings.iter_mut().for_each(|ring| ring.record(&self.machine));
        if watch.as_mut().is_some_and(|watch| !self.show(*watch, false)) {
            return false;
        }
        if self.clock == self.next_deadline || self.closed_loop.stop.is_some_and(|stop| self.machine.any(stop)) {
            self.machine.run(FINISH);
            if watch.as_mut().is_some_and(|watch| !self.show(*watch, true)) {
                return false;
            }
            self.retire();
        }
        if self.clock.is_multiple_of(BLOCK) {
            // Values that have all but died away become zero, before their squares reach the slow subnormal range.
            let negligible = T::narrow(if T::DOUBLE { 1e-140 } else { 1e-17 });
            self.closed_loop.carried.iter().for_each(|&slot| self.machine.flush(slot, negligible));
            checkpoint();
        }
        true
    }

    /// Gives idle lanes new jobs, and returns those lanes.
    fn refill<'a>(&mut self, queue: &Queue<'q>, job: &dyn Fn(usize) -> Job<'a>, taken: &dyn Fn(usize)) -> Vec<usize> {
        let mut fresh: Vec<usize> = (0..self.jobs.len()).filter(|&lane| self.jobs[lane].is_none()).collect();
        let new: Vec<_> = queue.lock().unwrap_or_else(PoisonError::into_inner).by_ref().take(fresh.len()).collect();
        fresh.truncate(new.len());
        if let Some((index, _)) = new.first() {
            taken(*index);
        }
        for (&lane, (index, row)) in fresh.iter().zip(new) {
            let (case, gains) = job(index);
            let ClosedLoop { intake, gains: gain_slots, active, .. } = self.closed_loop;
            let values =
                intake.slots.iter().zip(&case.values).chain(gain_slots.iter().zip(gains)).chain([(active, &1.0)]);
            values.for_each(|(&slot, &value)| self.machine.row_mut(slot)[lane] = T::narrow(value));
            self.noise.seed(lane, case.noise.key());
            self.jobs[lane] = Some((index, row));
            self.deadlines[lane] = self.clock + self.closed_loop.steps;
            self.next_deadline = self.next_deadline.min(self.deadlines[lane]);
        }
        self.busy += fresh.len();
        fresh
    }

    /// Collects the results of the cases that have stopped.
    fn retire(&mut self) {
        if let Some(stop) = self.closed_loop.stop {
            self.machine.positive_lanes(stop).for_each(|lane| self.collect(lane));
        }
        if self.clock == self.next_deadline {
            for lane in 0..self.jobs.len() {
                if self.deadlines[lane] == self.clock {
                    self.collect(lane);
                }
            }
            self.next_deadline = self.deadlines.iter().copied().min().unwrap_or(usize::MAX);
        }
    }

    fn collect(&mut self, lane: usize) {
        if let Some((_, row)) = self.jobs[lane].take() {
            self.closed_loop.read_results(&self.machine, lane, row);
            let peaks = &mut row[self.closed_loop.results.len()..];
            self.inspector.iter_mut().for_each(|inspector| inspector.collect(lane, peaks));
            self.closed_loop.idle(&mut self.machine, lane);
            (self.deadlines[lane], self.busy) = (usize::MAX, self.busy - 1);
        }
    }

    fn has_ended(&self, lane: usize) -> bool {
        self.deadlines[lane] == self.clock
            || self.closed_loop.stop.is_some_and(|stop| self.machine.row(stop)[lane].widen() > 0.0)
    }

    /// Shows every running case, or those that have just `ended`.
    fn show(&self, watch: &mut dyn FnMut(Sample) -> bool, ended: bool) -> bool {
        self.jobs.iter().enumerate().filter(|&(lane, _)| !ended || self.has_ended(lane)).all(|(lane, job)| {
            job.as_ref().is_none_or(|&(case, _)| {
                watch(Sample { case, ended, value: &|slot| self.machine.row(slot)[lane].widen() })
            })
        })
    }
}
