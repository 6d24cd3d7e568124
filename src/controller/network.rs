//! A neural network as a control law.

use upright_graph::{Expr, Graph, Unary};

use super::{Controller, Law, LawBuilder};
use crate::linear::{Matrix, rows};

/// `weights · x + bias`.
#[derive(Clone, Debug)]
pub struct Layer {
    pub weights: Matrix,
    pub bias: Matrix,
}

/// Dense layers with an activation between them. Any scaling and normalisation is folded into the weights.
#[derive(Clone, Debug)]
pub struct Network {
    pub layers: Vec<Layer>,
    pub activation: Unary,
    /// Whether its value at zero is subtracted, so that it adds nothing at the operating point.
    pub centred: bool,
}

impl Network {
    pub fn apply<'g>(&self, graph: &'g Graph, features: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let forward = |mut values: Vec<Expr<'g>>| {
            for (index, layer) in self.layers.iter().enumerate() {
                if index > 0 {
                    values = values.iter().map(|value| value.unary(self.activation)).collect();
                }
                values = graph.dense(rows(&layer.weights).concat().into(), layer.bias.as_slice().into(), &values);
            }
            values
        };
        let outputs = forward(features.to_vec());
        if !self.centred {
            return outputs;
        }
        let at_zero = forward(vec![graph.constant(0.0); features.len()]);
        outputs.iter().zip(at_zero).map(|(&output, at_zero)| output - at_zero).collect()
    }

    /// Its weights, row by row, and its biases, layer by layer.
    pub fn numbers(&self) -> Vec<f64> {
        self.layers
            .iter()
            .flat_map(|layer| [rows(&layer.weights).concat(), layer.bias.as_slice().into()].concat())
            .collect()
    }

    /// The same shape with other [`Network::numbers`].
    pub fn with_numbers(&self, numbers: &[f64]) -> Self {
        let mut numbers = numbers.iter().copied();
        let mut like =
            |old: &Matrix| Matrix::from_row_iterator(old.nrows(), old.ncols(), numbers.by_ref().take(old.len()));
        let layers = self.layers.iter().map(|layer| Layer { weights: like(&layer.weights), bias: like(&layer.bias) });
        Self { layers: layers.collect(), ..*self }
    }

    /// The outputs of the same shape with expressions for its numbers, which is slower but can be differentiated by them.
    pub fn with_weights<'g>(&self, mut numbers: &[Expr<'g>], mut values: Vec<Expr<'g>>) -> Vec<Expr<'g>> {
        for (index, layer) in self.layers.iter().enumerate() {
            if index > 0 {
                values = values.iter().map(|value| value.unary(self.activation)).collect();
            }
            let (weights, rest) = numbers.split_at(layer.weights.len());
            let unit = |(row, &bias): (&[Expr<'g>], &Expr<'g>)| {
                row.iter().zip(&values).fold(bias, |sum, (&weight, &value)| weight * value + sum)
            };
            (values, numbers) = (weights.chunks(values.len()).zip(rest).map(unit).collect(), &rest[layer.bias.len()..]);
        }
        values
    }

    /// The law in which this network stands in for `teacher`.
    pub fn law(&self, teacher: &Controller, tracked: &[usize]) -> Law {
        teacher.with_network(tracked, |law, features| self.apply(law.graph, features))
    }
}

impl Controller {
    /// The law in which `network` turns this one's features into commands. It keeps the memory, such as an observer.
    pub(crate) fn with_network(
        &self,
        tracked: &[usize],
        network: impl for<'g> FnOnce(&mut LawBuilder<'g>, &[Expr<'g>]) -> Vec<Expr<'g>>,
    ) -> Law {
        let graph = Graph::new();
        let mut law = LawBuilder::new(&graph, self.outputs.len(), self.inputs.len());
        let signals = law.signals.clone();
        let memory = law.embed("", &self.law, &signals).memory;
        let view = self.view(&signals, &memory, tracked);
        let wanted: Vec<_> =
            view.base.iter().zip(network(&mut law, &view.features)).map(|(&base, rest)| base + rest).collect();
        law.show(view);
        law.finish(&wanted)
    }
}
