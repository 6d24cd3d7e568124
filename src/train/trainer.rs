//! Fits a small dense network to examples, by Adam in `f32`.

use std::ops::Range;

use rand::RngExt;
use upright_graph::Unary;
use upright_graph::batch::Batch;

use super::adam::Adam;
use crate::base::progress::Meter;
use crate::base::random::Generator;
use crate::controller::{Layer, Network};
use crate::linear::Matrix;

/// Keeps batch normalisation from dividing by zero.
const EPSILON: f32 = 1e-5;

/// What is minimised, for an error e and a target y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// `mean e²`.
    Squared,
    /// `mean e² + mean |e| / (|y| + floor)`. The paper's loss has no floor.
    Relative { floor: f32 },
}

#[derive(Clone, Debug)]
pub struct Training {
    pub hidden: Vec<usize>,
    pub activation: Unary,
    /// Normalises the input, without a shift, and every hidden layer before its activation.
    pub batch_norm: bool,
    /// Whether the output at zero is subtracted.
    pub centred: bool,
    pub loss: Loss,
    pub steps: usize,
    pub batch: usize,
    /// The first learning rate, which falls to zero along a cosine.
    pub rate: f64,
}

/// One operation of the network, on `width` rows from `input`. Its output's gradient is in the rows from `gradient`.
struct Stage {
    kind: Kind,
    width: usize,
    input: usize,
    output: usize,
    gradient: usize,
    /// Where its weights or scales lie among the parameters, and its biases or shifts.
    weights: Range<usize>,
    bias: Range<usize>,
    /// Whether those biases stay zero.
    unbiased: bool,
}

enum Kind {
    Dense,
    Activate,
    /// The rows of standardised values; each row's inverse deviation in this batch; its running mean and variance.
    Normalise {
        standard: usize,
        inverse: Vec<f32>,
        running: Vec<(f32, f32)>,
    },
}

pub struct Trainer<'a> {
    settings: &'a Training,
    stages: Vec<Stage>,
    rows: Batch,
    parameters: Vec<f32>,
    gradients: Vec<f32>,
    scratch: Vec<f32>,
}

/// The first row holds ones, so that a dot product with it is a sum. The features follow.
const ONES: usize = 0;

impl<'a> Trainer<'a> {
    /// A network with uniform weights within ±1/√inputs.
    pub fn new(settings: &'a Training, features: usize, outputs: usize, generator: &mut Generator) -> Self {
        let (mut stages, mut parameters) = (Vec::<Stage>::new(), Vec::new());
        let (mut width, mut used) = (features, 1 + features);
        let mut add = |dense: Option<usize>, normalise: bool, unbiased: bool| {
            let (size, start, bound) = (dense.unwrap_or(width), parameters.len(), (width as f32).sqrt().recip());
            let kind = match (dense, normalise) {
                (Some(_), _) => {
                    parameters.extend((0..size * width).map(|_| generator.random_range(-bound..bound)));
                    parameters
                        .extend((0..size).map(|_| if unbiased { 0.0 } else { generator.random_range(-bound..bound) }));
                    Kind::Dense
                }
                (None, true) => {
                    parameters.extend([vec![1.0; size], vec![0.0; size]].concat());
                    Kind::Normalise {
                        standard: used + 2 * size,
                        inverse: vec![0.0; size],
                        running: vec![(0.0, 1.0); size],
                    }
                }
                (None, false) => Kind::Activate,
            };
            let split = parameters.len().saturating_sub(size).max(start);
            let input = stages.last().map_or(1, |last| last.output);
            // An activation's gradient is turned into its input's where it lies.
            let gradient =
                if let (Kind::Activate, Some(last)) = (&kind, stages.last()) { last.gradient } else { used + size };
            stages.push(Stage {
                kind,
                width,
                input,
                output: used,
                gradient,
                weights: start..split,
                bias: split..parameters.len(),
                unbiased,
            });
            (width, used) = (size, used + size * (1 + usize::from(dense.is_some()) + 2 * usize::from(normalise)));
        };
        if settings.batch_norm {
            add(None, true, true);
        }
        for &size in &settings.hidden {
            add(Some(size), false, false);
            if settings.batch_norm {
                add(None, true, false);
            }
            add(None, false, false);
        }
        add(Some(outputs), false, true);
        let mut rows = Batch::new(used, settings.batch);
        rows.row_mut(ONES).fill(1.0);
        Self { settings, stages, rows, gradients: vec![0.0; parameters.len()], parameters, scratch: Vec::new() }
    }

    /// Trains on columns of shuffled examples, the features and then the targets. Returns the mean squared error over
    /// each hundredth of the steps.
    pub fn fit(&mut self, columns: &[Vec<f32>], generator: &mut Generator, meter: Meter) -> Vec<(f64, f64)> {
        let Training { steps, batch, rate, .. } = *self.settings;
        let mut adam = Adam::new(self.parameters.len(), 0.999);
        let (mut curve, mut squared, stretch) = (Vec::new(), 0.0, steps.div_ceil(100));
        for step in 0..steps {
            let start = generator.random_range(0..=columns[0].len() - batch);
            squared += self.find_gradients(columns, start..start + batch);
            adam.step(&mut self.parameters, &self.gradients, rate, step as f64 / steps as f64);
            if (step + 1) % stretch == 0 {
                curve.push(((step + 1) as f64, std::mem::take(&mut squared) / stretch as f64));
            }
            if step % 16 == 0 {
                meter.update(step, steps);
            }
        }
        meter.update(steps, steps);
        curve
    }

    /// Works out the loss's gradient on one batch, and returns its mean squared error.
    fn find_gradients(&mut self, columns: &[Vec<f32>], samples: Range<usize>) -> f64 {
        let (features, targets) = columns.split_at(self.stages[0].width);
        for (index, column) in features.iter().enumerate() {
            let row = self.rows.row_mut(1 + index);
            row.copy_from_slice(&column[samples.clone()]);
            // The first sample is given over to the origin, whose output the others are measured from.
            if self.settings.centred {
                row[0] = 0.0;
            }
        }
        self.forward();
        let count = (samples.len() * targets.len()) as f32;
        let squared: f32 = targets
            .iter()
            .enumerate()
            .map(|(index, column)| self.seed_gradient(index, &column[samples.clone()], count))
            .sum();
        self.backward();
        f64::from(squared / count)
    }

    fn forward(&mut self) {
        for Stage { kind, width, input, output, weights, bias, .. } in &mut self.stages {
            let (weights, bias) = (&self.parameters[weights.clone()], &self.parameters[bias.clone()]);
            match kind {
                Kind::Dense => self.rows.dense(weights, bias, *input, *output),
                Kind::Activate => self.rows.activate(self.settings.activation, *input, *output, *width),
                Kind::Normalise { standard, inverse, running } => {
                    let count = self.settings.batch as f32;
                    for unit in 0..*width {
                        let (x, standard) = (*input + unit, *standard + unit);
                        let mean = self.rows.dot(ONES, x) / count;
                        self.rows.dense(&[1.0], &[-mean], x, standard);
                        let variance = self.rows.dot(standard, standard) / count;
                        inverse[unit] = (variance + EPSILON).sqrt().recip();
                        self.rows.dense(&[inverse[unit]], &[0.0], standard, standard);
                        self.rows.dense(&[weights[unit]], &[bias[unit]], standard, *output + unit);
                        let (old_mean, old_variance) = running[unit];
                        running[unit] =
                            (0.9 * old_mean + 0.1 * mean, 0.9 * old_variance + 0.1 * variance * count / (count - 1.0));
                    }
                }
            }
        }
    }

    /// Writes the loss's derivative by one output, and returns that output's sum of squared errors.
    fn seed_gradient(&mut self, index: usize, targets: &[f32], count: f32) -> f32 {
        let last = &self.stages[self.stages.len() - 1];
        let (output, gradient) = (last.output + index, last.gradient + index);
        let (outputs, errors) = self.rows.pair_mut(output, gradient);
        let origin = if self.settings.centred { outputs[0] } else { 0.0 };
        errors
            .iter_mut()
            .zip(outputs)
            .zip(targets)
            .for_each(|((error, output), target)| *error = output - origin - target);
        if self.settings.centred {
            errors[0] = 0.0;
        }
        let squared = self.rows.dot(gradient, gradient);

        let (relative, floor) = match self.settings.loss {
            Loss::Squared => (0.0, 1.0),
            Loss::Relative { floor } => (count.recip(), floor.max(1e-12)),
        };
        for (error, target) in self.rows.row_mut(gradient).iter_mut().zip(targets) {
            let sign = f32::from(*error > 0.0) - f32::from(*error < 0.0);
            *error = 2.0 / count * *error + relative * sign / (target.abs() + floor);
        }
        if self.settings.centred {
            self.rows.row_mut(gradient)[0] = -self.rows.dot(ONES, gradient);
        }
        squared
    }

    fn backward(&mut self) {
        for (index, stage) in self.stages.iter().enumerate().rev() {
            let &Stage { width, input, output, gradient, .. } = stage;
            let earlier = index.checked_sub(1).map(|earlier| self.stages[earlier].gradient);
            let weights = &self.parameters[stage.weights.clone()];
            let (by_weights, by_bias) =
                self.gradients[stage.weights.start..stage.bias.end].split_at_mut(stage.weights.len());
            self.rows.dots(ONES, gradient, by_bias);
            match &stage.kind {
                Kind::Activate => self.rows.pull_back(self.settings.activation, output, gradient, width),
                Kind::Dense => {
                    by_weights
                        .chunks_mut(width)
                        .enumerate()
                        .for_each(|(unit, row)| self.rows.dots(gradient + unit, input, row));
                    if let Some(earlier) = earlier {
                        // The transposed weights, and then zeros for their bias.
                        self.scratch.clear();
                        (0..width).for_each(|column| self.scratch.extend(weights[column..].iter().step_by(width)));
                        self.scratch.resize(weights.len() + width, 0.0);
                        let (transposed, zeros) = self.scratch.split_at(weights.len());
                        self.rows.dense(transposed, zeros, gradient, earlier);
                    }
                }
                Kind::Normalise { standard, inverse, .. } => {
                    let count = self.settings.batch as f32;
                    for unit in 0..width {
                        by_weights[unit] = self.rows.dot(gradient + unit, standard + unit);
                        let Some(earlier) = earlier else { continue };
                        let scale = weights[unit] * inverse[unit];
                        self.rows.dense(
                            &[-scale * by_weights[unit] / count],
                            &[-scale * by_bias[unit] / count],
                            standard + unit,
                            earlier + unit,
                        );
                        let (later, sum) = self.rows.pair_mut(gradient + unit, earlier + unit);
                        sum.iter_mut().zip(later).for_each(|(sum, later)| *sum += scale * later);
                    }
                }
            }
            if stage.unbiased {
                by_bias.fill(0.0);
            }
        }
    }

    /// The network as it stands, with each normalisation folded into the dense layer beside it.
    pub fn network(&self) -> Network {
        let mut layers = Vec::new();
        let mut pending: Option<Layer> = None;
        for stage in &self.stages {
            let numbers = |range: &Range<usize>| self.parameters[range.clone()].iter().map(|&number| f64::from(number));
            let bias = Matrix::from_iterator(stage.bias.len(), 1, numbers(&stage.bias));
            let layer = match &stage.kind {
                Kind::Activate => {
                    layers.extend(pending.take());
                    continue;
                }
                Kind::Dense => {
                    Layer { weights: Matrix::from_row_iterator(bias.len(), stage.width, numbers(&stage.weights)), bias }
                }
                Kind::Normalise { running, .. } => {
                    let scales = numbers(&stage.weights)
                        .zip(running)
                        .map(|(scale, (_, variance))| scale / f64::from(variance + EPSILON).sqrt());
                    let weights = Matrix::from_diagonal(&scales.collect::<Vec<_>>().into());
                    let means = Matrix::from_iterator(bias.len(), 1, running.iter().map(|&(mean, _)| f64::from(mean)));
                    Layer { bias: bias - &weights * means, weights }
                }
            };
            pending = Some(match pending {
                Some(first) => {
                    Layer { bias: &layer.weights * first.bias + layer.bias, weights: layer.weights * first.weights }
                }
                None => layer,
            });
        }
        layers.extend(pending);
        Network { layers, activation: self.settings.activation, centred: self.settings.centred }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Stream;

    #[test]
    fn gradients_match_finite_differences() {
        for (activation, batch_norm, centred) in
            [(Unary::Elu, true, false), (Unary::Tanh, false, true), (Unary::Relu, false, false)]
        {
            let settings = Training {
                hidden: vec![4, 5],
                activation,
                batch_norm,
                centred,
                loss: Loss::Squared,
                steps: 1,
                batch: 64,
                rate: 0.0,
            };
            let mut generator = Stream::new(1).generator();
            let columns: Vec<Vec<f32>> =
                (0..5).map(|_| (0..64).map(|_| generator.random_range(-2.0..2.0)).collect()).collect();
            let mut trainer = Trainer::new(&settings, 3, 2, &mut generator);
            trainer.find_gradients(&columns, 0..64);
            let frozen: Vec<_> =
                trainer.stages.iter().filter(|stage| stage.unbiased).flat_map(|stage| stage.bias.clone()).collect();
            for (index, exact) in
                trainer.gradients.clone().into_iter().enumerate().filter(|(index, _)| !frozen.contains(index))
            {
                let [above, below, _] = [1e-3, -2e-3, 1e-3].map(|by| {
                    trainer.parameters[index] += by;
                    trainer.find_gradients(&columns, 0..64)
                });
                let estimate = (above - below) / 2e-3;
                assert!((estimate - f64::from(exact)).abs() < 2e-3, "{activation:?} {index}: {exact} {estimate}");
            }
        }
    }
}
