//! A controller as seen from its operating point: what it reads, what it gives there, and its slope.

use upright_graph::{Expr, Function, Graph};

use super::feedback::deviations;
use super::{Controller, Signals, View};
use crate::linear::{Matrix, least_squares};
use crate::model::matrix_from_columns;

/// What a network is to learn from a teacher.
pub struct Lesson {
    /// From the outputs, references, last commands and memory, to the features and then the commands less their base.
    pub function: Function,
    /// The function's arguments at the operating point.
    pub rest: Vec<f64>,
    pub features: usize,
}

impl Controller {
    /// The signals at the operating point, without limits, and the memory that the law starts with there.
    pub(crate) fn at_rest<'g>(&self, graph: &'g Graph, gains: &[Expr<'g>]) -> (Signals<'g>, Vec<Expr<'g>>) {
        let outputs = graph.constants(&self.operating_outputs);
        let signals = Signals::unlimited(&outputs, &outputs, &graph.constants(&self.operating_inputs), self.period);
        let memory = self.law.start(&signals, gains);
        (signals, memory)
    }

    /// The law's own view, or else whatever its commands read, counted from the operating point: outputs, `tracked`
    /// references, last commands and memory.
    pub(crate) fn view<'g>(&self, signals: &Signals<'g>, memory: &[Expr<'g>], tracked: &[usize]) -> View<'g> {
        let graph = signals.period.graph();
        self.law.view(signals, memory).unwrap_or_else(|| {
            let (rest, rest_memory) = self.at_rest(graph, &[]);
            let unlimited = Signals::unlimited(&signals.measured, &signals.reference, &signals.previous, self.period);
            let read = graph.variables_in(&self.law.step(&unlimited, memory, &[]).commands);
            let candidates = |signals: &Signals<'g>, memory: &[Expr<'g>]| {
                let references: Vec<_> = tracked.iter().map(|&output| signals.reference[output]).collect();
                [&signals.measured[..], &references, &signals.previous, memory].concat()
            };
            let pairs = candidates(signals, memory).into_iter().zip(numbers(&candidates(&rest, &rest_memory)));
            let (values, origins): (Vec<_>, Vec<_>) = pairs.filter(|(value, _)| read.contains(value)).unzip();
            View { base: self.law.step(&rest, &rest_memory, &[]).commands, features: deviations(&values, &origins) }
        })
    }

    pub(crate) fn lesson(&self, tracked: &[usize]) -> Lesson {
        let graph = Graph::new();
        let sizes = [self.outputs.len(), self.outputs.len(), self.inputs.len(), self.law.memory.len()];
        let [measured, reference, previous, memory] = sizes.map(|size| graph.variables(size));
        let signals = Signals::unlimited(&measured, &reference, &previous, self.period);
        let View { base, features } = self.view(&signals, &memory, tracked);
        let commands = self.law.step(&signals, &memory, &[]).commands;
        let answers: Vec<_> = commands.iter().zip(base).map(|(&command, base)| command - base).collect();
        let (rest, rest_memory) = self.at_rest(&graph, &[]);
        Lesson {
            function: Function::new(
                &graph,
                &[measured, reference, previous, memory].concat(),
                &[&features[..], &answers].concat(),
            ),
            rest: numbers(&[rest.measured, rest.reference, rest.previous, rest_memory].concat()),
            features: features.len(),
        }
    }

    /// Whether a command jumps as a measurement leaves the operating point.
    pub(crate) fn jumps_at_operating_point(&self) -> bool {
        let graph = Graph::new();
        let ((signals, memory), measured) = (self.at_rest(&graph, &[]), graph.variables(self.outputs.len()));
        let commands = self.law.step(&Signals { measured: measured.clone(), ..signals }, &memory, &[]).commands;
        Function::new(&graph, &measured, &commands).jumps_at(&self.operating_outputs, 0..measured.len())
    }

    /// The commands at the operating point, less its inputs.
    pub(crate) fn offset(&self) -> Vec<f64> {
        let graph = Graph::new();
        let (signals, memory) = self.at_rest(&graph, &[]);
        numbers(&deviations(&self.law.step(&signals, &memory, &[]).commands, &self.operating_inputs))
    }

    /// K of `u = u₀ − K x` at the operating point, where x is the state for state feedback, and the outputs for any
    /// other law without memory.
    pub(crate) fn gain(&self) -> Option<Matrix> {
        let lesson = self.law.has_slope().then(|| self.lesson(&[]))?;
        match (self.law.has_view(), self.law.memory.is_empty()) {
            (true, _) => Some(-lesson.slope()),
            (false, true) => {
                Some(-lesson.derivatives().view((lesson.features, 0), (self.inputs.len(), self.outputs.len())))
            }
            (false, false) => None,
        }
    }
}

impl Lesson {
    fn derivatives(&self) -> Matrix {
        let graph = Graph::new();
        matrix_from_columns(
            self.function.shape().1,
            &self.function.jacobian(&graph, &graph.constants(&self.rest), 0..self.rest.len()),
        )
    }

    /// The answers' derivative by the features, at the operating point.
    pub fn slope(&self) -> Matrix {
        let by_arguments = self.derivatives().transpose();
        least_squares(
            &by_arguments.columns(0, self.features).into(),
            &by_arguments.columns_range(self.features..).into(),
        )
        .transpose()
    }
}

fn numbers(constants: &[Expr]) -> Vec<f64> {
    constants.iter().map(|constant| constant.value().unwrap_or(f64::NAN)).collect()
}
