//! The stored form of expressions. Operands always come before the nodes that use them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Binary, Unary};

/// A node's place in its list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Id(pub u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A constant that is compared by its bits, so that it can be a key.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "StoredNumber", try_from = "StoredNumber")]
pub(crate) struct Number(pub f64);

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// JSON has no infinity or NaN, so those are stored as words.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredNumber {
    Finite(f64),
    Word(String),
}

impl From<Number> for StoredNumber {
    fn from(Number(value): Number) -> Self {
        if value.is_finite() { Self::Finite(value) } else { Self::Word(value.to_string()) }
    }
}

impl TryFrom<StoredNumber> for Number {
    type Error = std::num::ParseFloatError;

    fn try_from(stored: StoredNumber) -> Result<Self, Self::Error> {
        match stored {
            StoredNumber::Finite(value) => Ok(Self(value)),
            StoredNumber::Word(word) => word.parse().map(Self),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    Constant(Number),
    Variable(u32),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// A condition, the value where it holds, and the value where it does not.
    Select(Id, Id, Id),
    /// The entry of a table at an index.
    Lookup {
        table: u32,
        index: Id,
    },
    /// One output of a dense layer. A layer's units stand together, in order.
    Unit {
        layer: u32,
        row: u32,
    },
}

/// A dense layer, `weights · inputs + bias`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub inputs: Vec<Id>,
    /// A row for each output.
    pub weights: Arc<[f64]>,
    pub bias: Arc<[f64]>,
}

impl Layer {
    pub fn row(&self, row: usize) -> &[f64] {
        &self.weights[row * self.inputs.len()..][..self.inputs.len()]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Nodes {
    pub nodes: Vec<Node>,
    pub layers: Vec<Layer>,
    pub tables: Vec<Arc<[f64]>>,
}

impl Nodes {
    pub fn operands(&self, node: Node) -> impl Iterator<Item = Id> {
        let none = Id::default();
        let (few, count, many): (_, _, &[Id]) = match node {
            Node::Constant(_) | Node::Variable(_) => ([none; 3], 0, &[]),
            Node::Unary(_, a) | Node::Lookup { index: a, .. } => ([a, none, none], 1, &[]),
            Node::Binary(_, a, b) => ([a, b, none], 2, &[]),
            Node::Select(a, b, c) => ([a, b, c], 3, &[]),
            Node::Unit { layer, .. } => ([none; 3], 0, &self.layers[layer as usize].inputs),
        };
        few.into_iter().take(count).chain(many.iter().copied())
    }

    /// Marks the nodes that `roots` depend on. A layer is needed whole or not at all.
    pub fn needed(&self, roots: impl IntoIterator<Item = Id>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for (index, &node) in self.nodes.iter().enumerate().rev() {
            match node {
                _ if !needed[index] => {}
                Node::Unit { row: row @ 1.., .. } => needed[index - row as usize] = true,
                _ => {
                    self.operands(node).for_each(|operand| needed[operand.index()] = true);
                    if let Node::Unit { layer, .. } = node {
                        needed[index..][..self.layers[layer as usize].bias.len()].fill(true);
                    }
                }
            }
        }
        needed
    }
}
