//! Traces a value that is not finite back to the operation that produced it.

use super::node::{Id, Node};
use crate::{Binary, Function};

/// The first operation that gave an infinity or NaN from finite operands.
#[derive(Clone, Debug, PartialEq)]
pub struct NonFiniteOrigin {
    /// The operation's name in a formula, such as `sqrt` or `/`.
    pub operation: String,
    /// Its operands.
    pub operands: Vec<f64>,
    /// Its result.
    pub result: f64,
    /// The function's outputs that are this operation itself.
    pub outputs: Vec<usize>,
}

impl Function {
    /// The origin of `output` at `arguments`, or `None` if that output is finite or only passes on an argument or a
    /// constant. A branch that is not selected is ignored.
    pub fn find_non_finite_origin(&self, arguments: &[f64], output: usize) -> Option<NonFiniteOrigin> {
        let values = self.evaluate_nodes(arguments);
        let at = |id: Id| values[id.index()];
        let mut origin = Some(self.outputs[output]).filter(|&id| !at(id).is_finite())?;
        loop {
            let node = self.body.nodes[origin.index()];
            let earlier = match node {
                Node::Select(condition, yes, no) => Some(if at(condition) == 0.0 { no } else { yes }),
                _ => self.body.operands(node).filter(|&operand| !at(operand).is_finite()).min(),
            };
            let Some(earlier) = earlier else { break };
            origin = earlier;
        }
        let node = self.body.nodes[origin.index()];
        let operation = match node {
            Node::Unary(operation, _) => format!("{operation:?}").to_lowercase(),
            Node::Binary(Binary::Add, ..) => "+".into(),
            Node::Binary(Binary::Sub, ..) => "-".into(),
            Node::Binary(Binary::Div, ..) => "/".into(),
            Node::Binary(Binary::Pow, ..) => "^".into(),
            Node::Binary(..) | Node::Unit { .. } => "*".into(),
            _ => return None,
        };
        Some(NonFiniteOrigin {
            operation,
            operands: self.body.operands(node).map(at).collect(),
            result: at(origin),
            outputs: (0..self.outputs.len()).filter(|&index| self.outputs[index] == origin).collect(),
        })
    }
}
