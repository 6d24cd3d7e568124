//! Derivatives, by carrying tangents forward through a function or adjoints backward through a graph.

use std::borrow::Cow;
use std::ops::Range;

use super::node::{Id, Node};
use crate::{Binary, Expr, Function, Graph, Unary};

impl Function {
    /// The outputs' derivatives at `arguments`: a column for each input in `inputs`.
    ///
    /// Constant arguments give constant derivatives. Where constant operands of `min`, `max` or `abs` tie, both
    /// one-sided derivatives are computed and merged, so `x - clamp(x, 0, 0)` has the derivative 1. At a true corner the
    /// result is their mean, or the nonzero one if the other is zero. Operands that are not constant tie towards the
    /// first.
    pub fn jacobian<'g>(&self, graph: &'g Graph, arguments: &[Expr<'g>], inputs: Range<usize>) -> Vec<Vec<Expr<'g>>> {
        self.differentiate(graph, arguments, inputs, false)
    }

    /// Like [`Function::jacobian`] at numeric `arguments`. A comparison that ties also follows the side of each
    /// one-sided derivative, so `abs(x)*sign(x)` has the derivative 1 at zero.
    pub fn jacobian_at(&self, arguments: &[f64], inputs: Range<usize>) -> Vec<Vec<f64>> {
        let graph = Graph::new();
        let columns = self.differentiate(&graph, &graph.constants(arguments), inputs, true);
        columns.iter().map(|column| column.iter().map(|entry| entry.value().unwrap_or(f64::NAN)).collect()).collect()
    }

    /// Whether an output jumps exactly at `arguments` as one of `inputs` moves, as that of a relay does at zero.
    pub fn jumps_at(&self, arguments: &[f64], mut inputs: Range<usize>) -> bool {
        let graph = Graph::new();
        let values = self.inline(&graph, &graph.constants(arguments));
        inputs.any(|input| {
            [1.0, -1.0].iter().any(|&side| self.propagate_tangent(&graph, &values, (input, side), true).has_jump)
        })
    }

    fn differentiate<'g>(
        &self,
        graph: &'g Graph,
        arguments: &[Expr<'g>],
        inputs: Range<usize>,
        resolve_comparisons: bool,
    ) -> Vec<Vec<Expr<'g>>> {
        let values = self.inline(graph, arguments);
        let column = |input: usize| {
            let right = self.propagate_tangent(graph, &values, (input, 1.0), resolve_comparisons);
            if !right.has_tie {
                return right.outputs;
            }
            let left = self.propagate_tangent(graph, &values, (input, -1.0), resolve_comparisons);
            right.outputs.into_iter().zip(left.outputs).map(|(right, left)| merge_sides(-left, right)).collect()
        };
        inputs.map(column).collect()
    }

    /// The directional derivative for a change of `input` with the sign `direction`. `central_values` holds every
    /// node's value.
    fn propagate_tangent<'g>(
        &self,
        graph: &'g Graph,
        central_values: &[Expr<'g>],
        (input, direction): (usize, f64),
        resolve_comparisons: bool,
    ) -> Tangent<'g> {
        use Binary::{AtMost, Equal, Less, Max, Min};
        let (zero, mut values) = (graph.constant(0.0), Cow::Borrowed(central_values));
        let mut has_tie = false;
        let mut tangents: Vec<Expr> = Vec::with_capacity(values.len());
        for (index, &node) in self.body.nodes.iter().enumerate() {
            let d = |id: Id| tangents[id.index()];
            // After a comparison has been resolved to one side, the values that depend on it change.
            if let Cow::Owned(values) = &mut values {
                let at = |id: Id| values[id.index()];
                values[index] = match node {
                    Node::Unary(operation, a) => at(a).unary(operation),
                    Node::Binary(operation, a, b) => at(a).binary(operation, at(b)),
                    Node::Select(condition, yes, no) => at(condition).select(at(yes), at(no)),
                    _ => values[index],
                };
            }
            let (at, result) = (|id: Id| values[id.index()], values[index]);
            let is_tie = |a: Id, b: Id| d(a) != d(b) && at(a).value().is_some_and(|a| Some(a) == at(b).value());
            let tangent = match node {
                Node::Variable(variable) if variable as usize == input => graph.constant(direction),
                Node::Unit { layer, row: 0 } => {
                    let layer = &self.body.layers[layer as usize];
                    let inputs: Vec<_> = layer.inputs.iter().copied().map(d).collect();
                    tangents.extend(graph.dense(layer.weights.clone(), vec![0.0; layer.bias.len()].into(), &inputs));
                    continue;
                }
                Node::Unit { .. } => continue,
                Node::Unary(Unary::Abs, a) if d(a) != zero && at(a).is_zero() => {
                    has_tie = true;
                    d(a).abs()
                }
                Node::Binary(operation @ (Min | Max), a, b) if is_tie(a, b) => {
                    has_tie = true;
                    d(a).binary(operation, d(b))
                }
                Node::Binary(operation @ (Less | AtMost | Equal), a, b) if resolve_comparisons && is_tie(a, b) => {
                    has_tie = true;
                    values.to_mut()[index] = d(a).binary(operation, d(b));
                    zero
                }
                Node::Unary(operation, a) if d(a) != zero => d(a) * slope(operation, at(a), result),
                Node::Binary(operation, a, b) if d(a) != zero || d(b) != zero => {
                    binary_tangent(operation, [at(a), at(b)], [d(a), d(b)], result)
                }
                Node::Select(condition, yes, no) => at(condition).select(d(yes), d(no)),
                _ => zero,
            };
            tangents.push(tangent);
        }
        let outputs = self.outputs.iter().map(|output| tangents[output.index()]).collect();
        let has_jump = self.outputs.iter().any(|output| {
            let sides = values[output.index()].value().zip(central_values[output.index()].value());
            sides.is_some_and(|(side, central)| (side - central).abs() > 1e-9 * central.abs())
        });
        Tangent { outputs, has_tie, has_jump }
    }
}

/// A directional derivative of each output.
struct Tangent<'g> {
    outputs: Vec<Expr<'g>>,
    /// Whether the other direction may give another derivative.
    has_tie: bool,
    /// Whether an output's one-sided limit differs from its value.
    has_jump: bool,
}

/// One derivative from the `left` and `right` ones. A side that is flat or not finite yields to the other, so that a
/// one-sided actuator such as `max(u, 0)` keeps its gain.
fn merge_sides<'g>(left: Expr<'g>, right: Expr<'g>) -> Expr<'g> {
    let is_non_finite = |side: Expr| side.value().is_some_and(|value| !value.is_finite());
    if left == right || is_non_finite(left) {
        right
    } else if is_non_finite(right) {
        left
    } else {
        left.select(right.select(0.5 * (left + right), left), right)
    }
}

impl Graph {
    /// The derivative of Σ `weights` · `outputs` by each of `inputs`, with the weights held fixed. It takes one backward
    /// pass, however many inputs there are, and a tie in `min` or `max` follows the first operand.
    pub fn pull_back<'g>(&'g self, outputs: &[Expr<'g>], weights: &[Expr<'g>], inputs: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let stored = self.stored().clone();
        let zero = self.constant(0.0);
        let mut varies = vec![false; stored.nodes.len()];
        inputs.iter().for_each(|input| varies[input.id.index()] = true);
        let mut may_be_nan = vec![false; stored.nodes.len()];
        for (index, &node) in stored.nodes.iter().enumerate() {
            let has_domain = matches!(
                node,
                Node::Unary(Unary::Sqrt | Unary::Log | Unary::Asin | Unary::Acos, _) | Node::Binary(Binary::Pow, ..)
            );
            may_be_nan[index] = has_domain || stored.operands(node).any(|operand| may_be_nan[operand.index()]);
            varies[index] |= stored.operands(node).any(|operand| varies[operand.index()]);
        }
        let mut adjoints = vec![zero; stored.nodes.len()];
        let add = |adjoints: &mut [Expr<'g>], to: Id, share: &dyn Fn() -> Expr<'g>| {
            if varies[to.index()] {
                adjoints[to.index()] = adjoints[to.index()] + share();
            }
        };
        outputs.iter().zip(weights).for_each(|(output, &weight)| add(&mut adjoints, output.id, &|| weight));
        for (index, &node) in stored.nodes.iter().enumerate().rev() {
            let (at, own) = (|id: Id| Expr { graph: self, id }, adjoints[index]);
            let result = at(Id(index as u32));
            // A branch that was not taken passes nothing back, even where it has no value.
            let guarded = |share| {
                if may_be_nan[index] || matches!(node, Node::Binary(Binary::Div, ..)) {
                    own.select(share, zero)
                } else {
                    share
                }
            };
            match node {
                Node::Unit { layer, row: 0 } if varies[index] => {
                    let layer = &stored.layers[layer as usize];
                    let (rows, width) = (layer.bias.len(), layer.inputs.len());
                    let transposed = (0..width * rows).map(|at| layer.row(at % rows)[at / rows]).collect();
                    let shares = self.dense(transposed, vec![0.0; width].into(), &adjoints[index..][..rows]);
                    layer.inputs.iter().zip(shares).for_each(|(&input, share)| add(&mut adjoints, input, &|| share));
                }
                _ if own == zero => {}
                Node::Unary(operation, a) => add(&mut adjoints, a, &|| guarded(own * slope(operation, at(a), result))),
                // A tangent's rule is linear in each operand's, so it carries an adjoint just as well.
                Node::Binary(operation, a, b) => {
                    add(&mut adjoints, a, &|| guarded(binary_tangent(operation, [at(a), at(b)], [own, zero], result)));
                    add(&mut adjoints, b, &|| guarded(binary_tangent(operation, [at(a), at(b)], [zero, own], result)));
                }
                Node::Select(condition, yes, no) => {
                    add(&mut adjoints, yes, &|| at(condition).select(own, zero));
                    add(&mut adjoints, no, &|| at(condition).select(zero, own));
                }
                _ => {}
            }
        }
        inputs.iter().map(|input| adjoints[input.id.index()]).collect()
    }
}

/// The derivative of `y = operation(x)`.
fn slope<'g>(operation: Unary, x: Expr<'g>, y: Expr<'g>) -> Expr<'g> {
    match operation {
        Unary::Neg => x.graph.constant(-1.0),
        Unary::Abs => x.sign(),
        Unary::Sqrt => 0.5 / y,
        Unary::Floor => x.graph.constant(0.0),
        Unary::Sin => x.cos(),
        Unary::Cos => -x.sin(),
        Unary::Exp => y,
        Unary::Tanh => 1.0 - y.square(),
        Unary::Elu => y.min(0.0) + 1.0,
        Unary::Relu => x.greater(0.0),
        Unary::Log => 1.0 / x,
        Unary::Tan => 1.0 + y.square(),
        Unary::Asin => 1.0 / (1.0 - x.square()).sqrt(),
        Unary::Acos => -1.0 / (1.0 - x.square()).sqrt(),
        Unary::Atan => 1.0 / (1.0 + x.square()),
        Unary::Sinh => x.unary(Unary::Cosh),
        Unary::Cosh => x.unary(Unary::Sinh),
    }
}

/// The tangent of `y = operation(a, b)`.
fn binary_tangent<'g>(operation: Binary, [a, b]: [Expr<'g>; 2], [da, db]: [Expr<'g>; 2], y: Expr<'g>) -> Expr<'g> {
    match operation {
        Binary::Add => da + db,
        Binary::Sub => da - db,
        Binary::Mul => da * b + a * db,
        Binary::Div => (da - y * db) / b,
        Binary::Min => b.less(a).select(db, da),
        Binary::Max => a.less(b).select(db, da),
        Binary::Less | Binary::AtMost | Binary::Equal | Binary::And | Binary::Or => a.graph.constant(0.0),
        Binary::Pow => da * b * a.pow(b - 1.0) + db * y * a.log(),
        Binary::Atan2 => (da * b - a * db) / (a.square() + b.square()),
    }
}
