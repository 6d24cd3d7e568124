//! A condition as a number that says how near it is to holding, so that it has a slope.

use super::node::Node;
use crate::{Binary, Expr, Function, Graph};

impl Function {
    /// For each output, taken as a condition: a margin that is positive where it holds and negative where it does not.
    ///
    /// Each comparison counts in units of its own margin at the arguments `usual`, or of one if it has none there.
    pub fn margins<'g>(&self, graph: &'g Graph, arguments: &[Expr<'g>], usual: &[f64]) -> Vec<Expr<'g>> {
        let (values, usual) = (self.inline(graph, arguments), self.inline(graph, &graph.constants(usual)));
        let mut margins: Vec<Expr> = Vec::with_capacity(self.size());
        for (&node, &value) in self.body.nodes.iter().zip(&values) {
            margins.push(match node {
                Node::Binary(Binary::Less | Binary::AtMost, a, b) => {
                    let unit = (usual[b.index()] - usual[a.index()])
                        .value()
                        .filter(|unit| unit.is_normal())
                        .map_or(1.0, f64::abs);
                    (values[b.index()] - values[a.index()]) * unit.recip()
                }
                Node::Binary(Binary::And, a, b) => margins[a.index()].min(margins[b.index()]),
                Node::Binary(Binary::Or, a, b) => margins[a.index()].max(margins[b.index()]),
                Node::Binary(Binary::Equal, a, b) if values[b.index()].is_zero() => -margins[a.index()],
                _ => value.select(graph.constant(1.0), graph.constant(-1.0)),
            });
        }
        self.outputs.iter().map(|output| margins[output.index()]).collect()
    }
}
