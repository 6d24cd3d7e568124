//! What the laws that follow a reference have in common: one loop for each pair of an input and an output.

use upright_graph::{Expr, Graph};

use super::{Law, LawBuilder};
use crate::base::error::Result;
use crate::model::{Model, OperatingPoint};

/// An input, and the output that it steers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pairing {
    pub input: usize,
    pub output: usize,
}

/// The loops that a law closes around a plant.
pub struct Loops<'a> {
    pub model: &'a Model,
    pub operating: &'a OperatingPoint,
    pub pairings: &'a [Pairing],
    /// The periods by which feedback delays the reference, to match a late sensor.
    pub alignment: f64,
}

/// One loop of a law that is being written. Outputs and references are deviations from the operating point.
pub(super) struct Channel<'a, 'g> {
    pub law: &'a mut LawBuilder<'g>,
    pub measured: Expr<'g>,
    /// The present reference, for feedforward, and the one that the measurement answers to.
    pub reference: Expr<'g>,
    pub aligned: Expr<'g>,
    /// The operating point's input.
    pub rest: f64,
    input: usize,
    suffix: String,
}

/// A law with a loop for each pairing. Inputs in no loop stay at the operating point.
pub(super) fn tracking_law(
    loops: &Loops,
    write: impl for<'g> Fn(&mut Channel<'_, 'g>) -> Result<Expr<'g>>,
) -> Result<Law> {
    let (graph, &Loops { model, operating, pairings, alignment }) = (Graph::new(), loops);
    let mut law = LawBuilder::new(&graph, model.outputs.len(), model.inputs.len());
    let mut wanted = graph.constants(&operating.input);
    for &Pairing { input, output } in pairings {
        let [measured, reference] =
            [&law.signals.measured, &law.signals.reference].map(|all| all[output] - operating.output[output]);
        let aligned = law.lagged(&format!("ref({})", model.outputs[output]), reference, measured, alignment);
        let suffix = if pairings.len() > 1 { format!("({})", model.inputs[input]) } else { String::new() };
        wanted[input] = write(&mut Channel {
            law: &mut law,
            measured,
            reference,
            aligned,
            rest: operating.input[input],
            input,
            suffix,
        })?;
    }
    Ok(law.finish(&wanted))
}

impl<'g> Channel<'_, 'g> {
    pub fn period(&self) -> Expr<'g> {
        self.law.signals.period
    }

    pub fn previous(&self) -> Expr<'g> {
        self.law.signals.previous[self.input]
    }

    pub fn error(&self) -> Expr<'g> {
        self.aligned - self.measured
    }

    pub fn remember(&mut self, name: &str, first: Expr<'g>) -> Expr<'g> {
        self.law.remember(format!("{name}{}", self.suffix), first)
    }

    /// Keeps a gain that is being learnt where results can show it.
    pub fn publish(&mut self, name: &str, first: Expr<'g>, next: Expr<'g>) {
        self.law.delayed(format!("{}{name}{}", Law::LEARNT, self.suffix), next, first);
    }

    /// The rate of `signal`, through a first-order filter with the time constant `filter`. Before the start, the signal
    /// is taken to have rested at `before`.
    pub fn rate(&mut self, name: &str, signal: Expr<'g>, before: Expr<'g>, filter: Expr<'g>) -> Expr<'g> {
        let smoothed = self.remember(name, before);
        let rate = (signal - smoothed) * (1.0 / (filter + self.period()));
        self.law.update(smoothed, smoothed + self.period() * rate);
        rate
    }

    /// Adds `growth` to an integral, within its bounds, unless that would push `wanted` further past a limit.
    pub fn integrate(
        &mut self,
        integral: Expr<'g>,
        growth: Expr<'g>,
        wanted: Expr<'g>,
        (low, high): (Expr<'g>, Expr<'g>),
    ) {
        let winds_up = ((wanted - self.law.limited(self.input, wanted)) * growth).greater(0.0);
        self.law.update(integral, winds_up.select(integral, integral + growth).clamp(low, high));
    }
}
