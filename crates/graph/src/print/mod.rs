//! Prints a [`Function`] in single precision: as C or Rust that gives the engine's bits, or as an ONNX graph.
//!
//! No operation is written out here. `trace` runs the engine's own definitions on a value that records them, `source`
//! lays the record out as statements, and `language` spells them. `count` counts their operations.

mod count;
mod language;
mod onnx;
mod proto;
mod source;
mod trace;

pub use count::{OperationClass, OperationCounts};
pub use language::{Language, identifier};
pub use onnx::{Onnx, Port};
pub use source::{Argument, Listing};

use crate::expression::{Id, Node};
use crate::{Function, Unary};

/// A dense layer with its activation, so that it can be printed as a whole.
struct Stage {
    activation: Option<Unary>,
    /// The nodes that hold its results.
    results: Vec<Id>,
}

impl Function {
    /// For each layer. It has an activation if each unit is read only by the same operation.
    fn stages(&self) -> Vec<Stage> {
        let (nodes, mut readers) = (&self.body.nodes, vec![Vec::new(); self.size()]);
        for (id, &node) in (0..).map(Id).zip(nodes) {
            self.body.operands(node).for_each(|operand| readers[operand.index()].push(id));
        }
        self.outputs.iter().for_each(|&output| readers[output.index()].push(output));
        let mut stages: Vec<_> =
            self.body.layers.iter().map(|_| Stage { activation: None, results: Vec::new() }).collect();
        for (first, &node) in nodes.iter().enumerate() {
            let Node::Unit { layer, row: 0 } = node else { continue };
            let units = (first as u32..).take(self.body.layers[layer as usize].bias.len()).map(Id);
            let activated = units.clone().map(|unit| match readers[unit.index()][..] {
                [reader] if let Node::Unary(operation, _) = nodes[reader.index()] => Some((operation, reader)),
                _ => None,
            });
            stages[layer as usize] = match activated.collect::<Option<(Vec<_>, Vec<_>)>>() {
                Some((all, results)) if all.iter().all(|&one| one == all[0]) => {
                    Stage { activation: Some(all[0]), results }
                }
                _ => Stage { activation: None, results: units.collect() },
            };
        }
        stages
    }
}
