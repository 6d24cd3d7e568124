//! A model's picture of itself, for the report's animation.

use serde::Serialize;
use upright_graph::{Function, Graph};

use super::{Expression, Model};
use crate::base::error::Result;

/// The kinds of shape. Lengths are in the plant's units, with y up and angles counter-clockwise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Line,
    Circle,
    Box,
    /// A point that leaves its path behind.
    Trail,
}

impl Figure {
    /// Each kind's key and its numbers. A box's angle may be left out.
    pub const ALL: [(&str, Self, &[&str]); 4] = [
        ("line", Self::Line, &["x1", "y1", "x2", "y2"]),
        ("circle", Self::Circle, &["x", "y", "radius"]),
        ("box", Self::Box, &["x", "y", "width", "height", "angle"]),
        ("trail", Self::Trail, &["x", "y"]),
    ];
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub figure: Figure,
    pub numbers: Vec<Expression>,
    /// Scenery is grey; the rest takes the controller's colour.
    pub scenery: bool,
}

impl Model {
    /// Every shape's numbers, one after another, from the arguments of a point.
    pub fn picture(&self) -> Result<Function> {
        let graph = Graph::new();
        let point = self.unknown_point(&graph);
        let names = self.names(&point);
        let numbers = self.drawing.iter().flat_map(|shape| &shape.numbers).map(|number| names.evaluate(number));
        Ok(Function::new(&graph, &point.arguments(), &numbers.collect::<Result<Vec<_>>>()?))
    }
}
