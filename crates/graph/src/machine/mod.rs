//! Running graphs: `fuse` picks instructions, `tape` gives them registers, and `interpret` executes them.

mod fuse;
mod interpret;
mod tape;

use std::sync::Arc;

use crate::Slot;
use crate::lanes::{Real, SimdLevel};

use interpret::{Data, Width};
pub(crate) use interpret::{Precision, dense};
use tape::Code;
pub use tape::{Routine, Tape};

/// Rows start on a cache line.
const ALIGNMENT: usize = 64;

/// Runs a [`Tape`] on many cases at once. Each variable is a row of numbers, and each case is one lane of every row.
pub struct Machine<T> {
    code: Arc<Code>,
    level: SimdLevel,
    width: Width,
    lanes: usize,

    storage: Vec<T>,
    start: usize,
    data: Arc<Data<T>>,
}

impl<T: Real> Clone for Machine<T> {
    /// The copy's rows need an aligned start of their own.
    fn clone(&self) -> Self {
        let (mut storage, start) = aligned(self.storage.len() - ALIGNMENT);
        let length = storage.len() - ALIGNMENT;
        storage[start..][..length].copy_from_slice(&self.storage[self.start..][..length]);
        Self { code: self.code.clone(), data: self.data.clone(), storage, start, ..*self }
    }
}

/// Zeros, and the place among them from which so many follow a cache line's start.
fn aligned<T: Real>(length: usize) -> (Vec<T>, usize) {
    let storage = vec![T::default(); length + ALIGNMENT];
    let start = storage.as_ptr().align_offset(ALIGNMENT).min(ALIGNMENT);
    (storage, start)
}

impl<T: Real> Machine<T> {
    /// A machine whose width suits a job of `cases` cases. It may have more lanes than that, or fewer.
    pub fn new(tape: &Tape, cases: usize) -> Self {
        Self::with_level(tape, cases, SimdLevel::current().for_bytes(cases.saturating_mul(size_of::<T>())))
    }

    /// Like [`Machine::new`], on a given instruction set.
    pub fn with_level(tape: &Tape, cases: usize, level: SimdLevel) -> Self {
        let (width, lanes) = Width::suiting::<T>(cases, level);
        let (mut storage, start) = aligned(tape.registers * lanes);
        for &(register, value) in &tape.constants {
            storage[start + register as usize * lanes..][..lanes].fill(T::narrow(value));
        }
        Self { code: tape.code.clone(), level, width, lanes, storage, start, data: Arc::new(Data::new(tape)) }
    }

    /// The lanes of the widest machine on this CPU.
    pub fn widest() -> usize {
        Width::suiting::<T>(usize::MAX, SimdLevel::current()).1
    }

    /// How many cases run at once.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// A variable's value in every lane.
    #[inline]
    pub fn row(&self, slot: Slot) -> &[T] {
        &self.storage[self.start + slot.0 as usize * self.lanes..][..self.lanes]
    }

    /// A variable's value in every lane, to be set.
    #[inline]
    pub fn row_mut(&mut self, slot: Slot) -> &mut [T] {
        &mut self.storage[self.start + slot.0 as usize * self.lanes..][..self.lanes]
    }

    /// Reads variables into `values`, one lane's after another's, for as many lanes as that has room for.
    #[inline]
    pub fn gather(&self, slots: &[Slot], values: &mut [f64]) {
        // Four at a time, so that each lane's numbers are stored together.
        let (fours, rest) = slots.as_chunks::<4>();
        for (place, &four) in fours.iter().enumerate() {
            let [a, b, c, d] = four.map(|slot| self.row(slot));
            for (lane, (((a, b), c), d)) in values.chunks_exact_mut(slots.len()).zip(a.iter().zip(b).zip(c).zip(d)) {
                lane[4 * place..][..4].copy_from_slice(&[a.widen(), b.widen(), c.widen(), d.widen()]);
            }
        }
        for (place, &slot) in (4 * fours.len()..).zip(rest) {
            values
                .chunks_exact_mut(slots.len())
                .zip(self.row(slot))
                .for_each(|(lane, value)| lane[place] = value.widen());
        }
    }

    /// Sets variables from `values`, which are laid out as for [`Machine::gather`].
    #[inline]
    pub fn scatter(&mut self, slots: &[Slot], values: &[f64]) {
        if let &[slot] = slots {
            return self.row_mut(slot).iter_mut().zip(values).for_each(|(own, &value)| *own = T::narrow(value));
        }
        for (place, &slot) in slots.iter().enumerate() {
            values
                .chunks_exact(slots.len())
                .zip(self.row_mut(slot))
                .for_each(|(lane, value)| *value = T::narrow(lane[place]));
        }
    }

    /// Swaps a variable's values with `other`.
    pub fn exchange(&mut self, slot: Slot, other: &mut [T]) {
        T::exchange(self.level, self.row_mut(slot), other);
    }

    /// Whether any lane of a variable is above zero.
    pub fn any(&self, slot: Slot) -> bool {
        T::any_positive(self.level, self.row(slot))
    }

    /// The lanes in which a variable is above zero.
    #[inline]
    pub fn positive_lanes(&self, slot: Slot) -> impl Iterator<Item = usize> + use<T> {
        let (mut bits, mut word) = (T::positives(self.level, self.row(slot)), 0);
        std::iter::from_fn(move || {
            while *bits.get(word)? == 0 {
                word += 1;
            }
            let lane = 64 * word + bits[word].trailing_zeros() as usize;
            bits[word] &= bits[word] - 1;
            Some(lane)
        })
    }

    /// Sets a variable to zero in the lanes where its size is below `smallest`.
    pub fn flush(&mut self, slot: Slot, smallest: T) {
        T::flush(self.level, self.row_mut(slot), smallest);
    }

    /// Works out everything that depends on fixed variables alone. Call it after setting any of them.
    pub fn prepare(&mut self) {
        T::execute(self.level, self.width, &self.code.preparation, &self.data, &mut self.storage[self.start..]);
    }

    /// Runs one of the tape's routines.
    pub fn run(&mut self, routine: usize) {
        T::execute(self.level, self.width, &self.code.routines[routine], &self.data, &mut self.storage[self.start..]);
    }
}
