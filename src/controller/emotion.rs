//! A table of emotions as a control law: find the box that the outputs are in, and take its best-liked action.

use upright_graph::{Expr, Graph};

use super::{Law, LawBuilder};

/// The outputs' errors, cut into boxes. Boxes are numbered with the first output's part as the highest digit.
#[derive(Clone, Debug)]
pub struct Boxes {
    /// Each output that is cut, and its rising edges. A value on an edge is in the upper box.
    pub edges: Vec<(usize, Vec<f64>)>,
}

impl Boxes {
    pub fn count(&self) -> usize {
        self.edges.iter().fold(1, |count: usize, (_, edges)| count.saturating_mul(edges.len() + 1))
    }

    pub fn number<'g>(&self, measured: &[Expr<'g>], reference: &[Expr<'g>]) -> Expr<'g> {
        let (mut number, mut stride) = (measured[0].graph().constant(0.0), 1.0);
        for (output, edges) in self.edges.iter().rev() {
            let error = measured[*output] - reference[*output];
            number = edges.iter().fold(number, |number, &edge| number + error.at_least(edge) * stride);
            stride *= (edges.len() + 1) as f64;
        }
        number
    }
}

/// The emotion E of each action in each box.
#[derive(Clone, Debug)]
pub struct EmotionTable {
    pub actions: usize,
    /// One box after another.
    pub values: Vec<f64>,
}

impl EmotionTable {
    pub fn row(&self, number: usize) -> &[f64] {
        &self.values[number * self.actions..][..self.actions]
    }

    /// Eq. 1 for a frozen table: the best-liked action, and the first of equals.
    pub fn best_action(&self, number: usize) -> usize {
        let row = self.row(number);
        (1..row.len()).fold(0, |best, action| if row[action] > row[best] { action } else { best })
    }

    /// The frozen table's law. Each of `actions` holds a command for every input.
    pub fn law(&self, boxes: &Boxes, actions: &[Vec<f64>], outputs: usize) -> Law {
        let graph = Graph::new();
        let law = LawBuilder::new(&graph, outputs, actions[0].len());
        let number = boxes.number(&law.signals.measured, &law.signals.reference);
        let commands =
            |input: usize| (0..boxes.count()).map(|number| actions[self.best_action(number)][input]).collect();
        law.finish(&(0..actions[0].len()).map(|input| number.look_up(commands(input))).collect::<Vec<_>>())
    }
}
