//! Names the operation that first turned a case non-finite.

use upright_graph::{Expr, Function, Routine, Slot};

use super::circuit::{Circuit, Period};
use super::{Case, ClosedLoop, Purpose, Scenario};
use crate::base::error::Result;
use crate::base::number::brief;
use crate::controller::{Law, Limit};
use crate::model::Point;

/// One period as a function, and where a loop that was compiled to diagnose leaves its arguments.
pub(super) struct NonFiniteProbe {
    /// Gives the time, each checked signal, and then each operation of the model that can be non-finite.
    function: Function,
    arguments: Vec<Slot>,
    /// Not finite if any checked signal is not.
    sum: Slot,
    signal_labels: Vec<String>,
    operation_labels: Vec<String>,
}

impl NonFiniteProbe {
    /// Adds to `step` the assignments that keep the arguments. `cost` is the period's part of the cost.
    pub fn new<'g>(
        circuit: &Circuit<'_, 'g>,
        period: &Period<'g>,
        law: &Law,
        cost: Expr<'g>,
        step: &mut Routine<'g>,
    ) -> Self {
        let (graph, model) = (circuit.graph, &circuit.scenario.model);
        let groups = [
            ("the command", &model.inputs, &period.before.input),
            ("the state", &model.states, &period.after.state),
            ("the controller's memory", &law.memory, &period.next_memory),
        ];
        let labelled = groups.into_iter().flat_map(|(group, names, values)| {
            names.iter().map(move |name| format!("{group} `{name}`")).zip(values.iter().copied())
        });
        let (signal_labels, signals): (Vec<_>, Vec<_>) = labelled.chain([("the cost".into(), cost)]).unzip();

        let mut points =
            circuit.stepper.evaluations.iter().flat_map(|evaluations| evaluations.take()).collect::<Vec<_>>();
        points.extend([&period.opening, &circuit.acting].map(|input| {
            Point { input: input.clone(), previous: circuit.acting.clone(), ..period.before.clone() }.arguments()
        }));
        let operations = points.iter().flat_map(|arguments| model.partial_operations.call(graph, arguments));
        let outputs: Vec<_> =
            [period.before.time].into_iter().chain(signals.iter().copied()).chain(operations).collect();
        let variables = graph.variables_in(&outputs);
        let mut keep = |value: Expr<'g>| step.push_mut((graph.variable(), value)).0.slot();
        Self {
            function: Function::new(graph, &variables, &outputs),
            arguments: variables.iter().map(|&variable| keep(variable)).collect(),
            sum: keep(graph.sum(signals)),
            signal_labels,
            operation_labels: model.partial_operation_texts.clone(),
        }
    }

    /// The cause in words, if a checked signal is not finite with these `arguments`.
    fn describe(&self, arguments: &[f64]) -> Option<String> {
        let values = self.function.evaluate(arguments);
        let index = (0..self.signal_labels.len()).find(|index| !values[1 + index].is_finite())?;
        let (time, signal) = (brief(values[0]), &self.signal_labels[index]);
        let Some(origin) = self.function.find_non_finite_origin(arguments, 1 + index) else {
            return Some(format!("at t = {time} s, {signal} is {}", values[1 + index]));
        };
        let operands: Vec<_> = origin.operands.iter().take(4).map(|&operand| brief(operand)).collect();
        let noun = if operands.len() == 1 { "argument" } else { "arguments" };
        let operation_index = origin.outputs.iter().find_map(|output| output.checked_sub(1 + self.signal_labels.len()));
        let source = operation_index
            .map(|index| format!(" in `{}`", self.operation_labels[index % self.operation_labels.len()]));
        Some(format!(
            "at t = {time} s, `{}`{} gives {} for the {noun} {}, which reaches {signal}",
            origin.operation,
            source.unwrap_or_default(),
            origin.result,
            operands.join(" and ")
        ))
    }
}

/// Runs a `case` that ends non-finite again, and says which operation turned it so, and with what argument.
pub fn explain_non_finite(
    scenario: &Scenario,
    law: &Law,
    limits: &[Limit],
    substeps: usize,
    case: Case,
) -> Result<String> {
    let closed_loop = ClosedLoop::new(scenario, law, limits, substeps, Purpose::Diagnose)?;
    let mut cause = None;
    if let Some(probe) = &closed_loop.probe {
        closed_loop.watch(&[case], &mut |sample| {
            if !(sample.value)(probe.sum).is_finite() {
                cause = probe.describe(&probe.arguments.iter().map(|&slot| (sample.value)(slot)).collect::<Vec<_>>());
            }
            cause.is_none()
        });
    }
    Ok(cause.unwrap_or("every signal stays finite, but the total cost or the `score` does not".into()))
}
