//! Laws that pass on their open numbers, for commands that are chosen elsewhere.

use std::sync::Arc;

use upright_graph::Graph;

use super::{Law, LawBuilder};
use crate::base::policy::Policy;

/// Who sets a law's open numbers in each period.
#[derive(Clone, Debug)]
pub struct External {
    pub policy: Arc<dyn Policy>,
    /// The outputs whose references it observes.
    pub tracked: Vec<usize>,
}

/// What a policy or an agent observes: the measurements, and then the references of the `tracked` outputs.
pub fn observation<T: Clone>(measured: &[T], reference: &[T], tracked: &[usize]) -> Vec<T> {
    measured.iter().chain(tracked.iter().map(|&output| &reference[output])).cloned().collect()
}

pub fn open_law(outputs: usize, inputs: usize) -> Law {
    let graph = Graph::new();
    let mut law = LawBuilder::new(&graph, outputs, inputs);
    let commands: Vec<_> = (0..inputs).map(|_| law.gain()).collect();
    law.finish(&commands)
}

pub fn external_law(policy: Arc<dyn Policy>, outputs: usize, tracked: &[usize], inputs: usize) -> Law {
    let mut law = open_law(outputs, inputs);
    law.external = Some(External { policy, tracked: tracked.into() });
    law
}
