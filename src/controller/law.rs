//! The form that every control law takes, and the builder that laws are written with.

use serde::{Deserialize, Serialize};
use upright_graph::{Expr, Function, Graph};

use super::{External, Limit};
use crate::linear::{Matrix, rows};

/// What a law is given each period.
#[derive(Clone)]
pub struct Signals<'g> {
    pub measured: Vec<Expr<'g>>,
    pub reference: Vec<Expr<'g>>,
    /// The last period's commands.
    pub previous: Vec<Expr<'g>>,
    /// The bounds on this period's commands, with rate limits folded in.
    pub low: Vec<Expr<'g>>,
    pub high: Vec<Expr<'g>>,
    pub period: Expr<'g>,
}

impl<'g> Signals<'g> {
    pub fn new(
        measured: &[Expr<'g>],
        reference: &[Expr<'g>],
        previous: &[Expr<'g>],
        limits: &[Limit],
        period: f64,
    ) -> Self {
        let (low, high) = limits.iter().zip(previous).map(|(limit, &previous)| limit.window(previous, period)).unzip();
        let period = measured[0].graph().constant(period);
        Self {
            measured: measured.to_vec(),
            reference: reference.to_vec(),
            previous: previous.to_vec(),
            low,
            high,
            period,
        }
    }

    /// The same with no limits.
    pub fn unlimited(measured: &[Expr<'g>], reference: &[Expr<'g>], previous: &[Expr<'g>], period: f64) -> Self {
        Self::new(measured, reference, previous, &vec![Limit::default(); previous.len()], period)
    }

    /// The arguments of a law's functions.
    pub fn arguments(&self, memory: &[Expr<'g>], gains: &[Expr<'g>]) -> Vec<Expr<'g>> {
        [&self.measured[..], &self.reference, &self.previous, &self.low, &self.high, &[self.period], memory, gains]
            .concat()
    }
}

/// A sampled control law. Each function takes [`Signals::arguments`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Law {
    /// The names of its memory cells.
    pub memory: Vec<String>,
    /// How many numbers are still open for tuning. A finished law has none.
    #[serde(skip)]
    pub gains: usize,
    /// Set where the open numbers are another program's commands.
    #[serde(skip)]
    pub external: Option<External>,
    /// The memory before the first step, from the first signals.
    start: Function,
    /// The commands, within their limits, and then the next memory.
    step: Function,
    /// What a network that imitates this law builds on: each command's base, and then the features that the rest of
    /// the command is a function of. Only state feedback has one.
    view: Option<Function>,
}

/// One period of a law.
pub struct Step<'g> {
    pub commands: Vec<Expr<'g>>,
    pub memory: Vec<Expr<'g>>,
}

/// A law's commands as `base + f(features)`.
pub struct View<'g> {
    pub base: Vec<Expr<'g>>,
    pub features: Vec<Expr<'g>>,
}

impl Law {
    /// Opens the name of a memory cell that only shows a gain as it is learnt.
    pub const LEARNT: &str = "learnt ";

    /// The place and the name of each such cell.
    pub fn learnt(&self) -> impl Iterator<Item = (usize, &str)> {
        self.memory.iter().enumerate().filter_map(|(cell, name)| Some((cell, name.strip_prefix(Self::LEARNT)?)))
    }

    pub fn start<'g>(&self, signals: &Signals<'g>, gains: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let graph = signals.period.graph();
        self.start.call(graph, &signals.arguments(&vec![graph.constant(0.0); self.memory.len()], gains))
    }

    pub fn step<'g>(&self, signals: &Signals<'g>, memory: &[Expr<'g>], gains: &[Expr<'g>]) -> Step<'g> {
        let mut commands = self.step.call(signals.period.graph(), &signals.arguments(memory, gains));
        Step { memory: commands.split_off(signals.previous.len()), commands }
    }

    /// Whether a slope says anything of the law, as it does not of a table.
    pub fn has_slope(&self) -> bool {
        !self.step.has_tables() && self.external.is_none()
    }

    /// Whether it reads the last commands, for a plant with so many outputs and inputs.
    pub fn reads_previous(&self, outputs: usize, inputs: usize) -> bool {
        (0..inputs).any(|input| self.step.reads(2 * outputs + input))
    }

    pub fn has_view(&self) -> bool {
        self.view.is_some()
    }

    pub fn view<'g>(&self, signals: &Signals<'g>, memory: &[Expr<'g>]) -> Option<View<'g>> {
        let mut base = self.view.as_ref()?.call(signals.period.graph(), &signals.arguments(memory, &[]));
        Some(View { features: base.split_off(signals.previous.len()), base })
    }

    /// The finished law that has `values` for its open numbers.
    pub fn with_gains(&self, values: &[f64]) -> Self {
        self.with_some_gains(&values.iter().copied().map(Some).collect::<Vec<_>>())
    }

    /// The law in which only the numbers without a value stay open.
    pub fn with_some_gains(&self, values: &[Option<f64>]) -> Self {
        let graph = Graph::new();
        let mut arguments = graph.variables(self.step.shape().0 - self.gains);
        arguments
            .extend(values.iter().map(|value| value.map_or_else(|| graph.variable(), |value| graph.constant(value))));
        let inputs: Vec<_> = arguments.iter().copied().filter(|argument| argument.value().is_none()).collect();
        let fixed = |function: &Function| Function::new(&graph, &inputs, &function.call(&graph, &arguments));
        let (start, step, view) = (fixed(&self.start), fixed(&self.step), self.view.as_ref().map(fixed));
        Self {
            memory: self.memory.clone(),
            external: None,
            gains: values.iter().filter(|value| value.is_none()).count(),
            start,
            step,
            view,
        }
    }

    /// Whether the functions have the sizes that a plant with so many outputs and inputs needs.
    pub(super) fn fits(&self, outputs: usize, inputs: usize) -> bool {
        let arguments = 2 * outputs + 3 * inputs + 1 + self.memory.len();
        self.start.shape() == (arguments, self.memory.len())
            && self.step.shape() == (arguments, inputs + self.memory.len())
            && self.view.as_ref().is_none_or(|view| view.shape().0 == arguments && view.shape().1 >= inputs)
    }
}

/// Collects a law's memory and open numbers while its expressions are written.
pub struct LawBuilder<'g> {
    pub graph: &'g Graph,
    pub signals: Signals<'g>,
    cells: Vec<Cell<'g>>,
    gains: Vec<Expr<'g>>,
    view: Option<View<'g>>,
}

struct Cell<'g> {
    name: String,
    value: Expr<'g>,
    first: Expr<'g>,
    next: Expr<'g>,
}

impl<'g> LawBuilder<'g> {
    pub fn new(graph: &'g Graph, outputs: usize, inputs: usize) -> Self {
        let [measured, reference, previous, low, high] =
            [outputs, outputs, inputs, inputs, inputs].map(|n| graph.variables(n));
        let signals = Signals { measured, reference, previous, low, high, period: graph.variable() };
        Self { graph, signals, cells: Vec::new(), gains: Vec::new(), view: None }
    }

    /// A number that is filled in later, by a setting or by tuning.
    pub fn gain(&mut self) -> Expr<'g> {
        *self.gains.push_mut(self.graph.variable())
    }

    /// A memory cell. `first` may use the first period's signals, with any memory in it read as zero.
    pub fn remember(&mut self, name: impl Into<String>, first: Expr<'g>) -> Expr<'g> {
        let value = self.graph.variable();
        self.cells.push(Cell { name: name.into(), value, first, next: value });
        value
    }

    /// Sets what a cell holds in the next period.
    pub fn update(&mut self, cell: Expr<'g>, next: Expr<'g>) {
        self.cells.iter_mut().find(|other| other.value == cell).expect("the cell came from `remember`").next = next;
    }

    /// What `signal` was one period ago, and `first` at the start.
    pub fn delayed(&mut self, name: impl Into<String>, signal: Expr<'g>, first: Expr<'g>) -> Expr<'g> {
        let cell = self.remember(name, first);
        self.update(cell, signal);
        cell
    }

    /// What `signal` was so many `periods` ago, on a straight line between samples, and `first` before the start.
    pub fn lagged(&mut self, name: &str, signal: Expr<'g>, first: Expr<'g>, periods: f64) -> Expr<'g> {
        let (mut newer, mut older) = (signal, signal);
        for age in 1..=periods.ceil() as usize {
            (newer, older) = (older, self.delayed(format!("{name}[-{age}]"), older, first));
        }
        older + (periods.ceil() - periods) * (newer - older)
    }

    /// Runs a finished law inside this one, and returns its commands and its memory.
    pub fn embed(&mut self, prefix: &str, law: &Law, signals: &Signals<'g>) -> Step<'g> {
        let firsts = law.memory.iter().zip(law.start(signals, &[]));
        let memory: Vec<_> = firsts.map(|(name, first)| self.remember(format!("{prefix}{name}"), first)).collect();
        let step = law.step(signals, &memory, &[]);
        memory.iter().zip(step.memory).for_each(|(&cell, next)| self.update(cell, next));
        Step { commands: step.commands, memory }
    }

    pub fn show(&mut self, view: View<'g>) {
        self.view = Some(view);
    }

    /// `wanted` for one input, within that input's limits.
    pub fn limited(&self, input: usize, wanted: Expr<'g>) -> Expr<'g> {
        wanted.clamp(self.signals.low[input], self.signals.high[input])
    }

    /// The law that asks for `wanted`. The limits are applied here, so no law can leave them out.
    pub fn finish(self, wanted: &[Expr<'g>]) -> Law {
        let commands = wanted.iter().enumerate().map(|(input, &wanted)| self.limited(input, wanted)).collect();
        self.finish_unlimited(commands)
    }

    /// For the guard, which keeps to the limits itself.
    pub(super) fn finish_unlimited(self, commands: Vec<Expr<'g>>) -> Law {
        let cells = |part: fn(&Cell<'g>) -> Expr<'g>| self.cells.iter().map(part).collect::<Vec<_>>();
        let arguments = self.signals.arguments(&cells(|cell| cell.value), &self.gains);
        let function = |outputs: &[Expr]| Function::new(self.graph, &arguments, outputs);
        Law {
            memory: self.cells.iter().map(|cell| cell.name.clone()).collect(),
            gains: self.gains.len(),
            external: None,
            start: function(&cells(|cell| cell.first)),
            step: function(&[commands, cells(|cell| cell.next)].concat()),
            view: self.view.as_ref().map(|view| function(&[&view.base[..], &view.features].concat())),
        }
    }
}

/// `matrix · vector`: one dense layer where that saves work, and otherwise sums that skip the zeros.
pub fn multiply<'g>(graph: &'g Graph, matrix: &Matrix, vector: &[Expr<'g>]) -> Vec<Expr<'g>> {
    let used: Vec<usize> =
        (0..vector.len()).filter(|&j| !vector[j].is_zero() && matrix.column(j).amax() != 0.0).collect();
    let (matrix, vector): (_, Vec<_>) = (matrix.select_columns(&used), used.iter().map(|&j| vector[j]).collect());
    let products = matrix.iter().filter(|entry| ![0.0, 1.0].contains(&entry.abs())).count();
    if products > 4 && 3 * products > matrix.len() {
        return graph.dense(rows(&matrix).concat().into(), vec![0.0; matrix.nrows()].into(), &vector);
    }
    matrix.row_iter().map(|row| graph.sum(row.iter().zip(&vector).map(|(&weight, &value)| weight * value))).collect()
}
