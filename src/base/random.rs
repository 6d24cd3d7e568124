//! Random streams that are named, not shared, so that no draw depends on what else a study holds or on thread order.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// The generator behind every stream. Its output is the same on every platform.
pub type Generator = Xoshiro256PlusPlus;

/// A node in a tree of independent random streams.
#[derive(Clone, Copy, Debug)]
pub struct Stream(u64);

impl Stream {
    pub fn new(seed: u64) -> Self {
        Self(0).numbered(seed)
    }

    /// The branch with this name.
    pub fn named(self, name: &str) -> Self {
        name.bytes().fold(self.numbered(name.len() as u64), |stream, byte| stream.numbered(byte.into()))
    }

    /// The branch with this number.
    pub fn numbered(self, number: u64) -> Self {
        Self(Generator::seed_from_u64(self.0 ^ number).next_u64())
    }

    /// A seed for a generator of another kind.
    pub fn key(self) -> u64 {
        self.0
    }

    pub fn generator(self) -> Generator {
        Generator::seed_from_u64(self.0)
    }
}
