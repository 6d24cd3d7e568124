//! Functions: expressions cut loose from their graph, to be stored and called elsewhere.

use serde::{Deserialize, Serialize};

use super::node::{Id, Layer, Node, Nodes};
use crate::operation::{look_up, select, weighted_sum};
use crate::{Expr, Graph, Real};

/// A map from a list of numbers to a list of numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Function {
    inputs: usize,
    #[serde(flatten)]
    pub(crate) body: Nodes,
    pub(crate) outputs: Vec<Id>,
}

impl Function {
    /// The function that takes the variables `inputs` to `outputs`.
    ///
    /// # Panics
    /// If an output depends on a variable that is not among the inputs.
    pub fn new(graph: &Graph, inputs: &[Expr], outputs: &[Expr]) -> Self {
        let mut position = vec![None; graph.variable_count() as usize];
        for (index, input) in inputs.iter().enumerate() {
            position[input.slot().0 as usize] = Some(index as u32);
        }
        let stored = graph.stored();
        let needed = stored.needed(outputs.iter().map(|output| output.id));
        let mut body = Nodes::default();
        let mut moved = vec![Id::default(); needed.len()];
        for (index, &node) in stored.nodes.iter().enumerate().filter(|&(index, _)| needed[index]) {
            let at = |id: Id| moved[id.index()];
            body.nodes.push(match node {
                Node::Constant(_) => node,
                Node::Variable(slot) => Node::Variable(position[slot as usize].expect("every variable is an input")),
                Node::Unary(operation, a) => Node::Unary(operation, at(a)),
                Node::Binary(operation, a, b) => Node::Binary(operation, at(a), at(b)),
                Node::Select(a, b, c) => Node::Select(at(a), at(b), at(c)),
                Node::Lookup { table, index } => {
                    body.tables.push(stored.tables[table as usize].clone());
                    Node::Lookup { table: body.tables.len() as u32 - 1, index: at(index) }
                }
                Node::Unit { layer, row } => {
                    if row == 0 {
                        let layer = &stored.layers[layer as usize];
                        body.layers
                            .push(Layer { inputs: layer.inputs.iter().copied().map(at).collect(), ..layer.clone() });
                    }
                    Node::Unit { layer: body.layers.len() as u32 - 1, row }
                }
            });
            moved[index] = Id(body.nodes.len() as u32 - 1);
        }
        Self { inputs: inputs.len(), body, outputs: outputs.iter().map(|output| moved[output.id.index()]).collect() }
    }

    /// How many numbers go in, and how many come out.
    pub fn shape(&self) -> (usize, usize) {
        (self.inputs, self.outputs.len())
    }

    /// How many nodes the function holds.
    pub fn size(&self) -> usize {
        self.body.nodes.len()
    }

    /// Whether it looks anything up in a table.
    pub fn has_tables(&self) -> bool {
        !self.body.tables.is_empty()
    }

    /// Whether any output depends on this input.
    pub fn reads(&self, input: usize) -> bool {
        self.body.nodes.contains(&Node::Variable(input as u32))
    }

    /// Whether the outputs are a constant plus a multiple of each of `inputs`, whatever the other inputs hold.
    pub fn is_affine_in(&self, inputs: impl Fn(usize) -> bool) -> bool {
        use crate::{Binary::*, Unary::Neg};
        let mut degrees: Vec<u8> = Vec::with_capacity(self.size());
        for &node in &self.body.nodes {
            let of = |id: Id| degrees[id.index()];
            let highest = self.body.operands(node).map(of).max().unwrap_or(0);
            degrees.push(match node {
                Node::Variable(input) => inputs(input as usize).into(),
                Node::Unary(Neg, _) | Node::Binary(Add | Sub, ..) | Node::Unit { .. } => highest,
                Node::Binary(Mul, a, b) => (of(a) + of(b)).min(2),
                Node::Binary(Div, _, fixed) | Node::Select(fixed, ..) if of(fixed) == 0 => highest,
                _ => (2 * highest).min(2),
            });
        }
        self.outputs.iter().all(|output| degrees[output.index()] < 2)
    }

    /// Writes the function into `graph`, with `arguments` for its inputs.
    pub fn call<'g>(&self, graph: &'g Graph, arguments: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let values = self.inline(graph, arguments);
        self.outputs.iter().map(|output| values[output.index()]).collect()
    }

    /// The outputs for one set of numbers, node by node.
    pub fn evaluate<T: Real>(&self, arguments: &[T]) -> Vec<T> {
        let values = self.evaluate_nodes(arguments);
        self.outputs.iter().map(|output| values[output.index()]).collect()
    }

    /// Every node's value for one set of numbers.
    pub(super) fn evaluate_nodes<T: Real>(&self, arguments: &[T]) -> Vec<T> {
        assert_eq!(arguments.len(), self.inputs, "one argument for each input");
        let mut values: Vec<T> = Vec::with_capacity(self.size());
        for &node in &self.body.nodes {
            let at = |id: Id| values[id.index()];
            values.push(match node {
                Node::Constant(number) => T::narrow(number.0),
                Node::Variable(input) => arguments[input as usize],
                Node::Unary(operation, a) => operation.apply(at(a)),
                Node::Binary(operation, a, b) => operation.apply(at(a), at(b)),
                Node::Select(a, b, c) => select(at(a), at(b), at(c)),
                Node::Lookup { table, index } => look_up(&self.body.tables[table as usize], at(index)),
                Node::Unit { layer, row } => {
                    let (layer, row) = (&self.body.layers[layer as usize], row as usize);
                    let terms =
                        layer.row(row).iter().zip(&layer.inputs).map(|(&weight, &x)| (T::narrow(weight), at(x)));
                    weighted_sum(T::narrow(layer.bias[row]), terms)
                }
            });
        }
        values
    }

    /// Every node's image in `graph`.
    pub(super) fn inline<'g>(&self, graph: &'g Graph, arguments: &[Expr<'g>]) -> Vec<Expr<'g>> {
        assert_eq!(arguments.len(), self.inputs, "one argument for each input");
        let mut values: Vec<Expr> = Vec::with_capacity(self.size());
        for &node in &self.body.nodes {
            let at = |id: Id| values[id.index()];
            match node {
                Node::Constant(number) => values.push(graph.constant(number.0)),
                Node::Variable(input) => values.push(arguments[input as usize]),
                Node::Unary(operation, a) => values.push(at(a).unary(operation)),
                Node::Binary(operation, a, b) => values.push(at(a).binary(operation, at(b))),
                Node::Select(a, b, c) => values.push(at(a).select(at(b), at(c))),
                Node::Lookup { table, index } => {
                    values.push(at(index).look_up(self.body.tables[table as usize].clone()))
                }
                Node::Unit { layer, row: 0 } => {
                    let layer = &self.body.layers[layer as usize];
                    let inputs: Vec<_> = layer.inputs.iter().copied().map(at).collect();
                    values.extend(graph.dense(layer.weights.clone(), layer.bias.clone(), &inputs));
                }
                Node::Unit { .. } => {}
            }
        }
        values
    }
}

/// A function as read from a file, which may be damaged.
#[derive(Deserialize)]
struct Unchecked {
    inputs: usize,
    nodes: Vec<Node>,
    layers: Vec<Layer>,
    #[serde(default)]
    tables: Vec<std::sync::Arc<[f64]>>,
    outputs: Vec<Id>,
}

impl TryFrom<Unchecked> for Function {
    type Error = String;

    fn try_from(Unchecked { inputs, nodes, layers, tables, outputs }: Unchecked) -> Result<Self, String> {
        let body = Nodes { nodes, layers, tables };
        if body.layers.iter().any(|layer| layer.weights.len() != layer.bias.len() * layer.inputs.len()) {
            return Err("a layer has the wrong number of weights".into());
        }
        let mut index = 0;
        while let Some(&node) = body.nodes.get(index) {
            let length = match node {
                Node::Lookup { table, .. } => body.tables.get(table as usize).map_or(0, |table| table.len().min(1)),
                Node::Variable(input) => usize::from((input as usize) < inputs),
                Node::Unit { layer, .. } => {
                    let rows = body.layers.get(layer as usize).map_or(0, |layer| layer.bias.len());
                    let in_place = |row| body.nodes.get(index + row) == Some(&Node::Unit { layer, row: row as u32 });
                    if (0..rows).all(in_place) { rows } else { 0 }
                }
                _ => 1,
            };
            if length == 0 || body.operands(node).any(|operand| operand.index() >= index) {
                return Err(format!("node {index} refers to something that does not exist"));
            }
            index += length;
        }
        if outputs.iter().any(|output| output.index() >= body.nodes.len()) {
            return Err("an output refers to a node that does not exist".into());
        }
        Ok(Self { inputs, body, outputs })
    }
}
