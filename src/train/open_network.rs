//! A taught network with its weights opened up for refinement.

use rand::RngExt;
use upright_graph::{Expr, Function, Graph, Machine, Slot, Tape};

use super::imitation::{DRAWN_IN, Taught};
use crate::base::random::Generator;
use crate::controller::{Controller, Law, Network};

/// Near examples in one gradient.
const BATCH: usize = 64;

/// A network whose weights are open numbers. They act on decorrelated features and give outputs of unit size, so that
/// one learning rate suits all. Its output at zero follows them as further numbers, to be subtracted.
pub struct OpenNetwork<'a> {
    taught: &'a Taught,
    /// The weights as taught.
    pub first: Vec<f64>,
    /// From the weights to the outputs at zero; and with those outputs' adjoints, to their share of the gradient.
    at_zero: Function,
    through_zero: Function,
    /// Works out the gradient of each example's squared error: the slots of the example, the gains and the gradient.
    straying: (Machine<f32>, [Vec<Slot>; 3]),
}

impl<'a> OpenNetwork<'a> {
    pub fn new(taught: &'a Taught) -> Self {
        let (graph, first) = (Graph::new(), taught.scaling.inner(&taught.network).numbers());
        let (features, outputs) = (taught.scaling.whitening.ncols(), taught.scaling.sizes.len());
        let [weights, offsets, adjoints, example] =
            [first.len(), outputs, outputs, features + outputs].map(|count| graph.variables(count));
        let at_zero = taught.network.with_weights(&weights, vec![graph.constant(0.0); features]);
        let gains = [&weights[..], &offsets].concat();
        let answers = apply(taught, &graph, &gains, &example[..features])
            .into_iter()
            .zip(&example[features..])
            .zip(&taught.scaling.sizes);
        let squared =
            graph.sum(answers.map(|((answer, &target), size)| ((answer - target) / (DRAWN_IN * size)).square()));
        let slopes = graph.variables(gains.len());
        let routine = slopes.iter().copied().zip(graph.pull_back(&[squared], &[graph.constant(1.0)], &gains)).collect();
        let tape = Tape::compile(&graph, &[&example[..], &gains].concat(), &[routine]);
        Self {
            at_zero: Function::new(&graph, &weights, &at_zero),
            through_zero: Function::new(
                &graph,
                &[&weights[..], &adjoints].concat(),
                &graph.pull_back(&at_zero, &adjoints, &weights),
            ),
            straying: (
                Machine::new(&tape, BATCH),
                [example, gains, slopes].map(|all| all.into_iter().map(Expr::slot).collect()),
            ),
            taught,
            first,
        }
    }

    pub fn law(&self, teacher: &Controller, tracked: &[usize]) -> Law {
        teacher.with_network(tracked, |law, features| {
            let gains: Vec<_> = (0..self.first.len() + teacher.inputs.len()).map(|_| law.gain()).collect();
            apply(self.taught, law.graph, &gains, features)
        })
    }

    pub fn gains(&self, weights: &[f64]) -> Vec<f64> {
        [weights, &self.at_zero.evaluate(weights)].concat()
    }

    /// A gradient by the gains, as one by the weights alone.
    pub fn by_weights(&self, gains: &[f64], gradient: &[f64]) -> Vec<f64> {
        let through = self.through_zero.evaluate(&[&gains[..self.first.len()], &gradient[self.first.len()..]].concat());
        gradient.iter().zip(through).map(|(direct, through)| direct + through).collect()
    }

    /// The gradient of the mean squared error on a random batch of the near examples.
    pub fn straying(&mut self, gains: &[f64], generator: &mut Generator) -> Vec<f64> {
        let first = generator.random_range(0..=self.taught.near.nrows() - BATCH);
        let ((machine, [example, open, slopes]), mut sums) = (&mut self.straying, vec![0.0; gains.len()]);
        let lanes = machine.lanes().min(BATCH);
        open.iter().zip(gains).for_each(|(&slot, &gain)| machine.row_mut(slot).fill(gain as f32));
        machine.prepare();
        for first in (first..first + BATCH).step_by(lanes) {
            for (&slot, column) in example.iter().zip(self.taught.near.column_iter()) {
                machine
                    .row_mut(slot)
                    .iter_mut()
                    .zip(&column.as_slice()[first..][..lanes])
                    .for_each(|(own, &value)| *own = value as f32);
            }
            machine.run(0);
            for (sum, &slot) in sums.iter_mut().zip(&*slopes) {
                machine.row(slot)[..lanes].iter().for_each(|&slope| *sum += f64::from(slope) / BATCH as f64);
            }
        }
        sums
    }

    pub fn network(&self, weights: &[f64]) -> Network {
        self.taught.scaling.outer(&self.taught.network.with_numbers(weights))
    }
}

fn apply<'g>(taught: &Taught, graph: &'g Graph, gains: &[Expr<'g>], features: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let (weights, offsets) = gains.split_at(gains.len() - taught.scaling.sizes.len());
    let outputs =
        taught.network.with_weights(weights, crate::controller::multiply(graph, &taught.scaling.whitening, features));
    outputs
        .into_iter()
        .zip(offsets)
        .zip(&taught.scaling.sizes)
        .map(|((output, &offset), &size)| (output - offset) * size)
        .collect()
}
