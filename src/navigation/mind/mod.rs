//! What a navigator learns: categories of its surroundings, and what its decisions lead to and how they feel.

mod art2;
mod learner;
mod perception;

pub use art2::Art2;
pub use learner::{Choice, DECISIONS, Feeling, Learner, Surprise, Temperament};
pub use perception::{Groups, Perception};
use serde::{Deserialize, Serialize};

use crate::base::limits;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mind {
    pub perception: Perception,
    pub learner: Learner,
}

impl Mind {
    /// Whether a mind from a file can be used.
    pub fn is_sound(&self) -> bool {
        let bounded =
            |network: &Art2| (1..=limits::CATEGORIES).contains(&network.capacity) && network.len() <= network.capacity;
        self.learner.is_sound()
            && if let Perception::Art2(network) = &self.perception { bounded(network) } else { true }
    }
}
