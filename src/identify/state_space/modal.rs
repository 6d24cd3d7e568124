//! A linear model as a sum of sections with one or two poles, and its fit by simulation error.
//!
//! Each section filters each channel: an input, or the initial state of a piece. Every derivative of the outputs is a
//! combination of a few such signals, so the normal equations follow from those signals' Gram matrix.

use nalgebra::DVector;

use super::subspace::Mode;
use crate::base::sample::deviation;
use crate::identify::correlation::{Correlation, whiten};
use crate::identify::dynamics::{Dynamics, Poles};
use crate::identify::record::{Interpolation, Record};
use crate::identify::solve::{Residuals, compute_gram, dot, minimise, misfit, rms, solve_normal_equations};
use crate::linear::Matrix;

/// With one pole, `lag x' = b − x`. With two, the state is the output and `lag` times its rate, and with
/// `A = [0 1; −1 −2 damping]`, `lag x' = A x + (α + β A) [0; 1]`.
#[derive(Clone)]
pub(super) struct Section {
    /// The logarithms of the lag, and for two poles of the damping. There is one for each state.
    pub shape: Vec<f64>,
    /// For each channel, `b`, or α and β.
    pub input_weights: Vec<f64>,
    /// For each output, the weight of each state.
    pub output_weights: Vec<f64>,
}

#[derive(Clone)]
pub(super) struct ModalModel {
    pub sections: Vec<Section>,
    pub offsets: Vec<f64>,
    /// In seconds. A negative value counts as zero.
    pub delay: f64,
    pub starts_at_rest: bool,
    pub interpolation: Interpolation,
    /// The inputs that the response counts from.
    pub bases: Vec<f64>,
    /// The autoregression that whitens the errors of a log under feedback.
    pub noise_model: Option<Vec<f64>>,
    pub is_converged: bool,
}

/// Signals, and for each output the combinations of them that give its residual and that residual's derivatives.
pub(super) struct Linearisation {
    pub signals: Vec<Vec<f64>>,
    pub combinations: Vec<Matrix>,
}

impl Section {
    pub fn from_mode(Mode { pole, direction }: &Mode) -> Self {
        let lag = pole.norm().recip();
        let (shape, output_weights) = if pole.im == 0.0 {
            (vec![libm::log(lag)], direction.iter().map(|entry| entry.re).collect())
        } else {
            // The section's eigenvector is `[1, lag · pole]`.
            let unit = pole * lag;
            let weights =
                direction.iter().flat_map(|entry| [entry.re - entry.im * unit.re / unit.im, entry.im / unit.im]);
            (vec![libm::log(lag), libm::log(-unit.re)], weights.collect())
        };
        Self { shape, input_weights: Vec::new(), output_weights }
    }

    pub fn order(&self) -> usize {
        self.shape.len()
    }

    /// The lag, and for two poles the damping.
    pub fn compute_shape(&self) -> Vec<f64> {
        self.shape.iter().map(|value| libm::exp(value.clamp(-40.0, 40.0))).collect()
    }

    /// The matrix from a channel's filtered signals to the state, for each of that channel's weights.
    fn build_generators(&self) -> [[[f64; 2]; 2]; 2] {
        let damping = self.compute_shape().get(1).copied().unwrap_or(0.0);
        [[[1.0, 0.0], [0.0, 1.0]], [[0.0, 1.0], [-1.0, -2.0 * damping]]]
    }

    /// For each state, its weight on each of the channels' filtered signals.
    pub fn build_mixing(&self) -> Vec<Vec<f64>> {
        let (order, generators) = (self.order(), self.build_generators());
        let mix = |state: usize, weights: &[f64], signal: usize| -> f64 {
            weights.iter().zip(&generators).map(|(weight, generator)| weight * generator[state][signal]).sum()
        };
        let build_row = |state: usize| {
            let channels = self.input_weights.chunks(order);
            channels.flat_map(|weights| (0..order).map(move |signal| mix(state, weights, signal))).collect()
        };
        (0..order).map(build_row).collect()
    }

    /// Each channel's filtered signals in turn.
    fn filter_channels(&self, model: &ModalModel, delay: f64, record: &Record) -> Vec<Vec<f64>> {
        let (shape, needs_rate) = (self.compute_shape(), self.order() == 2);
        let poles = if needs_rate { Poles::SecondOrder } else { Poles::FirstOrder };
        let dynamics = Dynamics { poles, shape: &shape, delay, interpolation: model.interpolation, needs_rate };
        let inputs = record.inputs.iter().zip(&model.bases);
        let forced = inputs.map(|(input, &base)| dynamics.simulate_forced(record, input, base));
        let pieces = usize::from(model.starts_at_rest)..=record.breaks.len();
        let responses = forced.chain(pieces.map(|piece| dynamics.simulate_free(record, piece, [1.0, 0.0])));
        let scale_rate = |[output, mut rate]: [Vec<f64>; 2]| {
            rate.iter_mut().for_each(|value| *value *= shape[0]);
            [output, rate].into_iter().take(self.order())
        };
        responses.flat_map(scale_rate).collect()
    }

    fn mix_states(&self, filtered: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let zeros = vec![0.0; filtered[0].len()];
        let negate = |weights: Vec<f64>| weights.into_iter().map(|weight| -weight).collect::<Vec<_>>();
        self.build_mixing().into_iter().map(|weights| misfit(filtered, &negate(weights), &zeros)).collect()
    }
}

impl ModalModel {
    pub fn order(&self) -> usize {
        self.sections.iter().map(Section::order).sum()
    }

    /// Each section's shape, input weights and output weights, then the offsets, and last the delay.
    fn parameters_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        let sections = self.sections.iter_mut();
        let own =
            sections.flat_map(|one| one.shape.iter_mut().chain(&mut one.input_weights).chain(&mut one.output_weights));
        own.chain(&mut self.offsets).chain([&mut self.delay])
    }

    pub fn to_parameters(&self) -> Vec<f64> {
        self.clone().parameters_mut().map(|value| *value).collect()
    }

    pub fn with_parameters(&self, parameters: &[f64]) -> Self {
        let mut model = self.clone();
        model.parameters_mut().zip(parameters).for_each(|(own, value)| *own = *value);
        model
    }

    /// Gives each section a weight for every channel of `record`, with new ones at zero.
    pub fn resize_channels(&mut self, record: &Record) {
        let count = record.inputs.len() + record.breaks.len() + usize::from(!self.starts_at_rest);
        self.sections.iter_mut().for_each(|section| section.input_weights.resize(count * section.order(), 0.0));
    }

    /// The log less the model, for each output.
    pub fn compute_errors(&self, record: &Record) -> Vec<Vec<f64>> {
        let simulate =
            |section: &Section| section.mix_states(&section.filter_channels(self, self.delay.max(0.0), record));
        self.subtract(record, &self.sections.iter().flat_map(simulate).collect::<Vec<_>>())
    }

    fn subtract(&self, record: &Record, states: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let subtract_output = |(index, output): (usize, &Vec<f64>)| {
            let rows = self.sections.iter().map(|one| &one.output_weights[index * one.order()..][..one.order()]);
            let mut errors = misfit(states, &rows.collect::<Vec<_>>().concat(), output);
            errors.iter_mut().for_each(|error| *error -= self.offsets[index]);
            errors
        };
        record.outputs.iter().enumerate().map(subtract_output).collect()
    }

    /// `signals`, filtered by the noise model if there is one.
    pub fn whiten(&self, mut signals: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
        if let Some(weights) = &self.noise_model {
            signals.iter_mut().for_each(|signal| whiten(weights, signal));
        }
        signals
    }

    /// Without `is_full`, only the derivatives by the input weights and the offsets are right.
    pub fn linearise(&self, record: &Record, is_full: bool) -> Linearisation {
        let (output_count, delay) = (record.outputs.len(), self.delay.max(0.0));
        let parameter_count = self.to_parameters().len();
        // The residuals come first, and then a constant.
        let mut signals = vec![Vec::new(); output_count];
        signals.push(vec![1.0; record.rows()]);
        // Each term is an output, a signal, a parameter, and that signal's weight in the output's derivative.
        let mut terms: Vec<_> = (0..output_count)
            .map(|output| (output, output_count, parameter_count - 1 - output_count + output, 1.0))
            .collect();
        let (mut all_states, mut first_parameter) = (Vec::new(), 0);
        for section in &self.sections {
            let (order, filtered) = (section.order(), section.filter_channels(self, delay, record));
            let (states, first_signal) = (section.mix_states(&filtered), signals.len());
            let (generators, mixing) = (section.build_generators(), section.build_mixing());
            let first_output_weight = first_parameter + order + filtered.len();
            for (output, row) in section.output_weights.chunks(order).enumerate() {
                for (state, signal) in
                    (0..order).flat_map(|state| (0..filtered.len()).map(move |signal| (state, signal)))
                {
                    let by_output_weight = first_output_weight + output * order + state;
                    terms.push((output, first_signal + signal, by_output_weight, mixing[state][signal]));
                    for (index, generator) in generators[..order].iter().enumerate() {
                        let parameter = first_parameter + order + signal - signal % order + index;
                        terms.push((
                            output,
                            first_signal + signal,
                            parameter,
                            row[state] * generator[state][signal % order],
                        ));
                    }
                }
            }
            signals.extend(filtered);
            for index in (0..=order).filter(|_| is_full) {
                let (mut moved, step) = (section.clone(), if index < order { 1e-6 } else { 1e-4 * record.period() });
                moved.shape.get_mut(index).into_iter().for_each(|value| *value += step);
                let (moved_delay, parameter) =
                    if index < order { (delay, first_parameter + index) } else { (delay + step, parameter_count - 1) };
                let moved_states = moved.mix_states(&moved.filter_channels(self, moved_delay, record));
                for (state, (mut change, original)) in moved_states.into_iter().zip(&states).enumerate() {
                    change.iter_mut().zip(original).for_each(|(value, original)| *value -= original);
                    let rows = section.output_weights.chunks(order).enumerate();
                    terms.extend(rows.map(|(output, row)| (output, signals.len(), parameter, row[state] / step)));
                    signals.push(change);
                }
            }
            first_parameter = first_output_weight + section.output_weights.len();
            all_states.extend(states);
        }
        signals.splice(..output_count, self.subtract(record, &all_states));

        let mut combinations = vec![Matrix::zeros(signals.len(), 1 + parameter_count); output_count];
        combinations.iter_mut().enumerate().for_each(|(output, combination)| combination[(output, 0)] = 1.0);
        for (output, signal, parameter, weight) in terms {
            combinations[output][(signal, 1 + parameter)] -= weight;
        }
        Linearisation { signals: self.whiten(signals), combinations }
    }

    /// Solves for the input weights of the channels from `first_channel` on. With all channels, also for the offsets.
    pub fn solve_weights(&mut self, record: &Record, first_channel: usize) {
        self.resize_channels(record);
        let mut flags = self.clone();
        flags.parameters_mut().for_each(|flag| *flag = 0.0);
        flags.offsets.fill(f64::from(first_channel == 0));
        flags.sections.iter_mut().for_each(|one| one.input_weights[first_channel * one.shape.len()..].fill(1.0));
        let free: Vec<usize> =
            flags.parameters_mut().zip(1..).filter(|(flag, _)| **flag == 1.0).map(|(_, index)| index).collect();
        if free.is_empty() {
            return;
        }
        let scales: Vec<f64> = record.outputs.iter().map(|output| deviation(output).max(1e-150)).collect();
        let gram = self.linearise(record, false).compute_gram(&scales).select_rows(&free);
        let changes = solve_normal_equations(&gram.select_columns(&free), &gram.columns(0, 1).into());
        let mut parameters = self.to_parameters();
        free.iter().zip(&changes).for_each(|(index, change)| parameters[index - 1] -= change);
        *self = self.with_parameters(&parameters);
    }

    /// The best model near this one. Each output's error counts in proportion to its present size.
    pub fn fit(&self, record: &Record, tolerance: f64) -> Self {
        let mut model = Self { delay: self.delay.max(0.0), ..self.clone() };
        let errors = model.compute_errors(record);
        if model.noise_model.is_some() {
            let normalise = |errors: &Vec<f64>| errors.iter().map(|error| error / rms(errors)).collect::<Vec<_>>();
            model.noise_model =
                Some(Correlation::estimate(&errors.iter().flat_map(normalise).collect::<Vec<_>>()).weights);
        }
        let sizes = model.whiten(errors).into_iter().zip(&record.outputs);
        let scales = sizes.map(|(errors, output)| rms(&errors).max(1e-6 * deviation(output)).max(1e-150)).collect();
        let minimum = minimise(&mut Problem { model: &model, record, scales }, &model.to_parameters(), tolerance);
        Self { is_converged: minimum.is_converged, ..model.with_parameters(&minimum.parameters) }
    }
}

impl Linearisation {
    /// The Gram matrix of the residuals and their derivatives, with each output divided by its entry of `scales`.
    fn compute_gram(&self, scales: &[f64]) -> Matrix {
        let gram = compute_gram(&self.signals);
        let parts = self.combinations.iter().zip(scales);
        parts.map(|(combination, scale)| combination.transpose() * (&gram * combination) / (scale * scale)).sum()
    }

    /// The residuals and then each derivative, with the outputs one after another, each divided by its residuals' size.
    pub fn expand(&self) -> Vec<Vec<f64>> {
        let mut columns = vec![Vec::new(); self.combinations[0].ncols()];
        for (combination, residuals) in self.combinations.iter().zip(&self.signals) {
            let (zeros, scale) = (vec![0.0; residuals.len()], rms(residuals).max(1e-150));
            for (column, weights) in columns.iter_mut().zip(combination.column_iter()) {
                let weights: DVector<f64> = weights / -scale;
                column.extend(misfit(&self.signals, weights.as_slice(), &zeros));
            }
        }
        columns
    }
}

struct Problem<'a> {
    model: &'a ModalModel,
    record: &'a Record,
    scales: Vec<f64>,
}

impl Residuals for Problem<'_> {
    fn compute_cost(&mut self, parameters: &[f64]) -> f64 {
        let errors = self.model.whiten(self.model.with_parameters(parameters).compute_errors(self.record));
        errors.iter().zip(&self.scales).map(|(errors, scale)| dot(errors, errors) / (scale * scale)).sum()
    }

    fn compute_gram(&mut self, parameters: &[f64]) -> Matrix {
        let mut gram = self.model.with_parameters(parameters).linearise(self.record, true).compute_gram(&self.scales);
        // A delay at its bound of zero stays there while the cost would fall beyond it.
        let delay_index = parameters.len();
        if parameters[delay_index - 1] <= 0.0 && gram[(0, delay_index)] > 0.0 {
            gram.fill_row(delay_index, 0.0);
            gram.fill_column(delay_index, 0.0);
        }
        gram
    }
}
