//! The arena that expressions are built in.

use std::cell::{Ref, RefCell};
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::node::{Id, Layer, Node, Nodes, Number};
use crate::operation::{look_up, weighted_sum};
use crate::{Binary, Unary};

/// Holds expressions. Equal subexpressions are stored once, and constants are folded as they are combined.
#[derive(Default)]
pub struct Graph(RefCell<Arena>);

#[derive(Default)]
struct Arena {
    stored: Nodes,
    known: FxHashMap<Node, Id>,
    variables: u32,
}

/// A value in a [`Graph`]. The arithmetic operators work on it, and on `f64` beside it.
#[derive(Clone, Copy)]
pub struct Expr<'g> {
    pub(crate) graph: &'g Graph,
    pub(crate) id: Id,
}

/// A variable's row in a [`Machine`](crate::Machine).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub(crate) u32);

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many nodes the graph holds.
    pub fn size(&self) -> usize {
        self.stored().nodes.len()
    }

    /// A new unknown.
    pub fn variable(&self) -> Expr<'_> {
        let index = self.variable_count();
        self.0.borrow_mut().variables += 1;
        self.intern(Node::Variable(index))
    }

    /// `count` new unknowns.
    pub fn variables(&self, count: usize) -> Vec<Expr<'_>> {
        (0..count).map(|_| self.variable()).collect()
    }

    /// A fixed number.
    pub fn constant(&self, value: f64) -> Expr<'_> {
        self.intern(Node::Constant(Number(value)))
    }

    /// Fixed numbers.
    pub fn constants(&self, values: &[f64]) -> Vec<Expr<'_>> {
        values.iter().map(|&value| self.constant(value)).collect()
    }

    /// The sum of `terms`, from left to right.
    pub fn sum<'g>(&'g self, terms: impl IntoIterator<Item = Expr<'g>>) -> Expr<'g> {
        terms.into_iter().fold(self.constant(0.0), |sum, term| sum + term)
    }

    /// A dense layer, `weights · inputs + bias`. `weights` holds a row for each entry of `bias`.
    pub fn dense<'g>(&'g self, weights: Arc<[f64]>, bias: Arc<[f64]>, inputs: &[Expr<'g>]) -> Vec<Expr<'g>> {
        assert_eq!(weights.len(), bias.len() * inputs.len(), "a dense layer has a weight for each input and output");
        let rows = bias.len();
        let layer = Layer { inputs: inputs.iter().map(|input| input.id).collect(), weights, bias };
        if let Some(values) = inputs.iter().map(|input| input.value()).collect::<Option<Vec<_>>>() {
            let terms = |row| layer.row(row).iter().copied().zip(values.iter().copied());
            return (0..rows).map(|row| self.constant(weighted_sum(layer.bias[row], terms(row)))).collect();
        }
        let layer = place_of(layer, &mut self.0.borrow_mut().stored.layers);
        (0..rows as u32).map(|row| self.intern(Node::Unit { layer, row })).collect()
    }

    /// The variables that `values` depend on.
    pub fn variables_in(&self, values: &[Expr]) -> Vec<Expr<'_>> {
        let stored = self.stored();
        let needed = stored.needed(values.iter().map(|value| value.id));
        let found =
            (0..needed.len()).filter(|&index| needed[index] && matches!(stored.nodes[index], Node::Variable(_)));
        found.map(|index| Expr { graph: self, id: Id(index as u32) }).collect()
    }

    pub(crate) fn stored(&self) -> Ref<'_, Nodes> {
        Ref::map(self.0.borrow(), |arena| &arena.stored)
    }

    pub(crate) fn variable_count(&self) -> u32 {
        self.0.borrow().variables
    }

    fn intern(&self, node: Node) -> Expr<'_> {
        let Arena { stored, known, .. } = &mut *self.0.borrow_mut();
        let id = *known.entry(node).or_insert_with(|| {
            stored.nodes.push(node);
            Id(stored.nodes.len() as u32 - 1)
        });
        Expr { graph: self, id }
    }
}

impl<'g> Expr<'g> {
    /// The graph that holds this expression.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    /// The number, if this is a constant.
    pub fn value(self) -> Option<f64> {
        match self.node() {
            Node::Constant(number) => Some(number.0),
            _ => None,
        }
    }

    /// Whether this is the constant zero.
    pub fn is_zero(self) -> bool {
        self.value() == Some(0.0)
    }

    /// Where a machine keeps this variable.
    ///
    /// # Panics
    /// If the expression did not come from [`Graph::variable`].
    pub fn slot(self) -> Slot {
        let Node::Variable(index) = self.node() else { panic!("only a variable has a slot") };
        Slot(index)
    }

    /// Applies an operation.
    pub fn unary(self, operation: Unary) -> Self {
        match (operation, self.node()) {
            (_, Node::Constant(number)) => self.graph.constant(operation.apply(number.0)),
            (Unary::Neg, Node::Unary(Unary::Neg, inner)) => self.with(inner),
            _ => self.graph.intern(Node::Unary(operation, self.id)),
        }
    }

    /// Applies an operation with `other` on the right.
    ///
    /// Every shortcut keeps the rounding. A product with the constant zero is zero even where the other factor is not
    /// finite: that keeps derivatives sparse, and defined at points such as the origin of `v * sqrt(v^2)`.
    pub fn binary(self, operation: Binary, other: Self) -> Self {
        use Binary::{Add, And, AtMost, Div, Max, Min, Mul, Or, Sub};
        let negated = |expr: Self| match expr.node() {
            Node::Unary(Unary::Neg, inner) => Some(self.with(inner)),
            _ => None,
        };
        match (operation, self.value(), other.value()) {
            (Mul | And, Some(0.0), _) | (Mul | And, _, Some(0.0)) => self.graph.constant(0.0),
            (_, Some(a), Some(b)) => self.graph.constant(operation.apply(a, b)),
            (Add, Some(0.0), _) | (Mul, Some(1.0), _) => other,
            (Add | Sub, _, Some(0.0)) | (Mul | Div, _, Some(1.0)) | (Div, Some(0.0), _) => self,
            (Min, _, Some(f64::INFINITY)) | (Max, _, Some(f64::NEG_INFINITY)) => self,
            (Sub, Some(0.0), _) | (Mul, Some(-1.0), _) => -other,
            (Mul, _, Some(-1.0)) => -self,
            (Add, ..) if let Some(inner) = negated(other) => self - inner,
            (Add, ..) if let Some(inner) = negated(self) => other - inner,
            (Sub, ..) if let Some(inner) = negated(other) => self + inner,
            (Mul, ..) if let (Some(a), Some(b)) = (negated(self), negated(other)) => a * b,
            (Mul, Some(factor), _) if let Some(inner) = negated(other) => inner * -factor,
            (Mul, _, Some(factor)) if let Some(inner) = negated(self) => inner * -factor,
            (Or, Some(1.0), _) | (Or, _, Some(1.0)) => self.graph.constant(1.0),
            (And, Some(_), _) | (Or, Some(0.0), _) if other.is_truth() => other,
            (And, _, Some(_)) | (Or, _, Some(0.0)) if self.is_truth() => self,
            (AtMost, Some(0.0), _)
                if let Node::Binary(Sub, a, b) = other.node()
                    && self.with(b).value().is_some_and(f64::is_finite) =>
            {
                self.with(b).at_most(self.with(a))
            }
            (Add | Mul | And | Or, ..) if other.id < self.id => {
                self.graph.intern(Node::Binary(operation, other.id, self.id))
            }
            _ => self.graph.intern(Node::Binary(operation, self.id, other.id)),
        }
    }

    /// `yes` where this condition holds, else `no`.
    pub fn select(self, yes: Self, no: Self) -> Self {
        match self.value() {
            Some(0.0) => no,
            Some(_) => yes,
            None if yes == no => yes,
            None => self.graph.intern(Node::Select(self.id, yes.id, no.id)),
        }
    }

    /// The entry of `table` at this index, which is rounded down and kept within it.
    ///
    /// # Panics
    /// If the table is empty.
    pub fn look_up(self, table: Arc<[f64]>) -> Self {
        assert!(!table.is_empty(), "a table has an entry");
        if let Some(index) = self.value() {
            return self.graph.constant(look_up(&table, index));
        }
        let table = place_of(table, &mut self.graph.0.borrow_mut().stored.tables);
        self.graph.intern(Node::Lookup { table, index: self.id })
    }

    /// Whether this is always 0 or 1.
    fn is_truth(self) -> bool {
        use Binary::{And, AtMost, Equal, Less, Or};
        matches!(self.node(), Node::Binary(Less | AtMost | Equal | And | Or, ..))
    }

    fn node(self) -> Node {
        self.graph.stored().nodes[self.id.index()]
    }

    fn with(self, id: Id) -> Self {
        Self { graph: self.graph, id }
    }
}

/// Where `item` stands in `list`, which gains it if it is new.
fn place_of<T: PartialEq>(item: T, list: &mut Vec<T>) -> u32 {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    }) as u32
}

/// Whether two expressions are the same node, which equal expressions of one graph are.
impl PartialEq for Expr<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.node().fmt(formatter)
    }
}
