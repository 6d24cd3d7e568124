//! Teaches a network to give a teacher's commands.
//!
//! The examples come from the teacher's own closed-loop runs. Those lie close to a few slow modes and do not determine
//! the gain, so each is jittered and put to the teacher again.

use rand::RngExt;
use rand_distr::StandardNormal;
use upright_graph::{Function, Graph, Machine, Tape};

use super::{Curve, Trainer, Training};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::progress::Meter;
use crate::base::random::{Generator, Stream};
use crate::base::sample::quantile;
use crate::controller::{Controller, Layer, Lesson, Network};
use crate::linear::{Matrix, least_squares};
use crate::model::matrix_from_columns;
use crate::simulate::{Cases, ClosedLoop, Purpose, Scenario, Status, Trace, substeps_for};

/// Examples in the training set, and about as many are kept from the runs.
const EXAMPLES: usize = 1 << 16;
/// Of those, the ones that hold a refined network to its teacher, at this share of their distance from the operating point.
const NEAR_EXAMPLES: usize = 1 << 12;
pub(super) const DRAWN_IN: f64 = 0.3;
/// The slope is trimmed to the teacher's only where training has brought it this near.
const TRIMMABLE: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct Imitation {
    pub training: Training,
    /// The teacher's runs.
    pub runs: usize,
    /// The jitter's standard deviation, as a share of each signal's usual peak.
    pub jitter: f64,
    /// Whether the features are decorrelated and the targets scaled, and the slope at zero is trimmed afterwards.
    pub conditioned: bool,
}

pub struct Taught {
    pub network: Network,
    pub curve: Curve,
    /// The slope's error before any trim, relative to the teacher's, over the spread of the examples.
    pub trained_slope_error: f64,
    pub(super) scaling: Scaling,
    /// Examples near the operating point: a row for each, with its features and then its targets.
    pub(super) near: Matrix,
    /// The teacher's.
    slope: Matrix,
}

/// What gives the examples' features unit size and no correlation, and the sizes of their targets.
pub(super) struct Scaling {
    pub whitening: Matrix,
    pub sizes: Vec<f64>,
}

impl Scaling {
    /// The network on plain signals that does what `network` does on scaled ones.
    pub fn outer(&self, network: &Network) -> Network {
        rescaled(network, &self.whitening, self.sizes.clone())
    }

    /// The other way.
    pub fn inner(&self, network: &Network) -> Network {
        rescaled(network, &self.spread(), self.sizes.iter().map(|size| size.recip()).collect())
    }

    fn spread(&self) -> Matrix {
        least_squares(&self.whitening, &Matrix::identity(self.whitening.nrows(), self.whitening.nrows()))
    }
}

fn rescaled(network: &Network, inputs: &Matrix, outputs: Vec<f64>) -> Network {
    let (mut network, outputs) = (network.clone(), Matrix::from_diagonal(&outputs.into()));
    network.layers[0].weights *= inputs;
    let last = network.layers.last_mut().into_iter();
    last.for_each(|last| *last = Layer { weights: &outputs * &last.weights, bias: &outputs * &last.bias });
    network
}

impl Taught {
    /// The network with the least change to its first layer that gives the teacher's slope.
    pub(super) fn trimmed(&self, mut network: Network) -> Network {
        let through = slope_past_first_layer(&network);
        let shortfall = &self.slope - &through * &network.layers[0].weights;
        network.layers[0].weights += through.transpose() * least_squares(&(&through * through.transpose()), &shortfall);
        network
    }
}

pub fn imitate(
    settings: &Imitation,
    teacher: &Controller,
    scenarios: &[&Scenario],
    tracked: &[usize],
    stream: Stream,
    meter: Meter,
) -> Result<Taught> {
    let lesson = teacher.lesson(tracked);
    let (features, outputs) = (lesson.features, teacher.inputs.len());
    check_size(&settings.training, features, outputs)?;
    let mut generator = stream.named("examples").generator();
    let runs = demonstrations(teacher, scenarios, settings.runs, stream)?;
    let (examples, near) = examples(&lesson, &runs, settings.jitter, settings.training.batch, &mut generator)?;
    let (inputs, targets) = (examples.columns(0, features), examples.columns(features, outputs));

    let whitening = whitening(&(inputs.tr_mul(&inputs) / inputs.nrows() as f64));
    let sizes = targets.column_iter().map(|column| (column.norm_squared() / column.len() as f64).sqrt().max(1e-30));
    let sizes = Matrix::from_diagonal(&sizes.collect::<Vec<_>>().into());
    let per_size = Matrix::from_diagonal(&sizes.diagonal().map(f64::recip));
    let examples = if settings.conditioned {
        nalgebra::stack![inputs * whitening.transpose(), targets * &per_size]
    } else {
        examples.clone()
    };
    let columns: Vec<Vec<f32>> =
        examples.column_iter().map(|column| column.iter().map(|&value| value as f32).collect()).collect();

    let mut generator = stream.named("weights").generator();
    let mut trainer = Trainer::new(&settings.training, features, outputs, &mut generator);
    let mut points = trainer.fit(&columns, &mut generator, meter);
    let mut network = trainer.network();
    if !network.layers.iter().all(|layer| layer.weights.iter().chain(&layer.bias).all(|number| number.is_finite())) {
        return Err(Error::input("training diverged: lower `rate`"));
    }
    let scaling = Scaling { whitening, sizes: sizes.diagonal().data.into() };
    if settings.conditioned {
        network = scaling.outer(&network);
        points.iter_mut().for_each(|(_, error)| *error *= sizes.norm_squared() / outputs as f64);
    }

    let (slope, spread) = (lesson.slope(), scaling.spread());
    let shortfall = &slope - slope_past_first_layer(&network) * &network.layers[0].weights;
    let trained_slope_error = (&per_size * shortfall * &spread).norm() / (&per_size * &slope * spread).norm();
    let curve = Curve { x_label: "training steps".into(), y_label: "mean squared error".into(), points };
    let mut taught = Taught { network, curve, trained_slope_error, scaling, near, slope };
    if settings.conditioned && trained_slope_error < TRIMMABLE {
        taught.network = taught.trimmed(taught.network.clone());
    }
    Ok(taught)
}

fn check_size(training: &Training, features: usize, outputs: usize) -> Result<()> {
    let widths = [&[features][..], &training.hidden, &[outputs]].concat();
    let weights: usize = widths.windows(2).map(|pair| pair[0] * pair[1]).sum();
    let work = weights as f64 * (training.steps * training.batch) as f64;
    if features == 0 {
        return Err(Error::input(
            "the teacher's commands depend on nothing, so there is nothing to learn: choose another",
        ));
    }
    if weights > limits::WEIGHTS
        || work > limits::TRAINING_WORK
        || widths.iter().sum::<usize>() * training.batch > 1 << 26
    {
        return Err(Error::over_limit(format!(
            "the network has {weights} weights and its training takes {work:.1e} weight-samples; the limits are {} and \
             {:e}: use smaller layers, a smaller batch or fewer steps",
            limits::WEIGHTS,
            limits::TRAINING_WORK
        )));
    }
    Ok(())
}

/// The teacher's successful runs, or failing that those that it survives.
fn demonstrations(teacher: &Controller, scenarios: &[&Scenario], runs: usize, stream: Stream) -> Result<Vec<Trace>> {
    let mut all = Vec::new();
    for scenario in scenarios {
        let count = if scenario.is_random() { runs.div_ceil(scenarios.len()) } else { 1 };
        let (cases, limits) = (Cases::training(scenario, stream.named(&scenario.name)), &scenario.rig.limits);
        let substeps = substeps_for(scenario, &teacher.law, limits, &cases, count.min(16))?;
        let closed_loop = ClosedLoop::new(scenario, &teacher.law, limits, substeps, Purpose::Record)?;
        let stride = (count * scenarios.len() * scenario.task.steps).div_ceil(EXAMPLES);
        let (traces, outcomes) =
            closed_loop.traces(&(0..count).map(|index| cases.get(index)).collect::<Vec<_>>(), stride);
        all.extend(outcomes.iter().map(|outcome| outcome.status).zip(traces));
    }
    let best = all.iter().map(|(status, _)| *status).min().unwrap_or(Status::Failed);
    if !best.survived() {
        return Err(Error::input(
            "the teacher fails every training run, so it has nothing to teach: mend it, or give an easier `start` here",
        ));
    }
    Ok(all.into_iter().filter(|(status, _)| *status == best).map(|(_, trace)| trace).collect())
}

/// A row for each example, with its features and then its targets; and some of them, drawn in towards the operating point.
fn examples(
    lesson: &Lesson,
    runs: &[Trace],
    jitter: f64,
    batch: usize,
    generator: &mut Generator,
) -> Result<(Matrix, Matrix)> {
    // A run's last sample is its end, where the controller does not act.
    let signals = |run: &Trace| -> Vec<Vec<f64>> {
        [&run.measured, &run.reference, &run.previous, &run.memory]
            .into_iter()
            .flatten()
            .map(|values| values[..values.len() - 1].to_vec())
            .collect()
    };
    let references = runs[0].measured.len()..2 * runs[0].measured.len();
    let runs: Vec<_> = runs.iter().map(signals).collect();
    let count = EXAMPLES.max(4 * batch);
    let pick = |_| {
        let run = generator.random_range(0..runs.len());
        (run, generator.random_range(0..runs[run][0].len()))
    };
    let picks: Vec<(usize, usize)> = (0..count).map(pick).collect();

    let mut arguments = Matrix::zeros(count, lesson.rest.len());
    for (signal, &rest) in lesson.rest.iter().enumerate().filter(|(signal, _)| lesson.function.reads(*signal)) {
        let peaks = runs.iter().map(|run| run[signal].iter().map(|value| (value - rest).abs()).fold(0.0, f64::max));
        // A measurement that never moved must still be taught, or its gain would be left to chance.
        let usual = quantile(peaks, 0.5).filter(|&peak| peak > 1e-9 || references.contains(&signal)).unwrap_or(0.05);
        for (argument, &(run, time)) in arguments.column_mut(signal).iter_mut().zip(&picks) {
            *argument = runs[run][signal][time];
            if jitter * usual > 0.0 {
                *argument += jitter * usual * generator.sample::<f64, _>(StandardNormal);
            }
        }
    }
    let examples = evaluate_rows(&lesson.function, &arguments);
    if !examples.iter().all(|value| value.abs() < 1e15) {
        return Err(Error::input(
            "the teacher's commands are not finite near its runs: lower `jitter`, or check that it is stable",
        ));
    }
    let near = Matrix::from_fn(NEAR_EXAMPLES, lesson.rest.len(), |row, signal| {
        lesson.rest[signal] + DRAWN_IN * (arguments[(row, signal)] - lesson.rest[signal])
    });
    Ok((examples, evaluate_rows(&lesson.function, &near)))
}

/// A function of each row.
fn evaluate_rows(function: &Function, arguments: &Matrix) -> Matrix {
    let graph = Graph::new();
    let (inputs, outputs) = (graph.variables(function.shape().0), graph.variables(function.shape().1));
    let tape = Tape::compile(&graph, &inputs, &[outputs.iter().copied().zip(function.call(&graph, &inputs)).collect()]);
    let mut machine = Machine::<f64>::new(&tape, arguments.nrows());
    machine.prepare();
    let mut results = Matrix::zeros(arguments.nrows(), outputs.len());
    for start in (0..arguments.nrows()).step_by(machine.lanes()) {
        let count = machine.lanes().min(arguments.nrows() - start);
        for (input, column) in inputs.iter().zip(arguments.column_iter()) {
            machine.row_mut(input.slot())[..count].copy_from_slice(&column.as_slice()[start..][..count]);
        }
        machine.run(0);
        for (output, mut column) in outputs.iter().zip(results.column_iter_mut()) {
            column.as_mut_slice()[start..][..count].copy_from_slice(&machine.row(output.slot())[..count]);
        }
    }
    results
}

/// The linear map that gives features with these second moments unit size and no correlation. Zero stays zero.
fn whitening(moments: &Matrix) -> Matrix {
    let units =
        Matrix::from_diagonal(&moments.diagonal().map(|power| if power > 0.0 { power.sqrt().recip() } else { 1.0 }));
    let eigen = (&units * moments * &units).symmetric_eigen();
    let stretch = Matrix::from_diagonal(&eigen.eigenvalues.map(|power| power.max(1e-4).sqrt().recip()));
    &eigen.eigenvectors * stretch * eigen.eigenvectors.transpose() * units
}

/// The outputs' derivative by the first layer's, where the features are zero.
fn slope_past_first_layer(network: &Network) -> Matrix {
    let (graph, mut rest) = (Graph::new(), network.clone());
    let width = rest.layers[0].bias.len();
    rest.layers[0].weights = Matrix::identity(width, width);
    let inputs = graph.variables(width);
    let function = Function::new(&graph, &inputs, &rest.apply(&graph, &inputs));
    matrix_from_columns(function.shape().1, &function.jacobian(&graph, &graph.constants(&vec![0.0; width]), 0..width))
}
