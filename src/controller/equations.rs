//! A user's own law, in the language of models.

use upright_graph::{Expr, Graph};

use super::{Controller, Law, LawBuilder, Signals};
use crate::base::error::{Result, unknown};
use crate::base::source::Text;
use crate::model::{Equations, Expression, Model, Names, OperatingPoint, Role};

/// The memory cells behind `t`, and the periods in a lap. One counter would stop at 2²⁴ in single precision.
pub const CLOCK_CELLS: [&str; 2] = ["periods", "laps of periods"];
pub const CLOCK_LAP: f64 = 1_048_576.0;

/// The law of `equations`, whose open numbers are `parameters`.
///
/// Memory starts at zero, or at what `initial` gives in the order of the equations. Each of `others` can be called by
/// its name, with the outputs that it should see or with none.
pub fn equations_law(
    (model, operating): (&Model, &OperatingPoint),
    equations: &Equations,
    parameters: &[Text],
    initial: &[Option<Expression>],
    others: &[(&str, &Controller)],
) -> Result<Law> {
    let graph = Graph::new();
    let mut law = LawBuilder::new(&graph, model.outputs.len(), model.inputs.len());
    let mut names = Names::new(&graph);
    // The plant's nominal parameters are known to the designer, though never a case's own.
    let own = |name: &String| {
        parameters.iter().any(|own| own.value == *name) || equations.list.iter().any(|own| own.name == *name)
    };
    for (name, &value) in model.parameters.iter().zip(&operating.parameters).filter(|(name, _)| !own(name)) {
        names.define(name, graph.constant(value));
    }
    let period = law.signals.period;
    if !own(&"dt".into()) {
        names.define("dt", period);
    }
    names.define_all(&model.outputs, &law.signals.measured);
    names.define_signals("ref", &model.outputs, &law.signals.reference);
    names.define_signals("prev", &model.inputs, &law.signals.previous);
    for parameter in parameters {
        names.declare(parameter)?;
        names.define(&parameter.value, law.gain());
    }

    let mut memory = Vec::new();
    for (name, first) in equations.states().zip(initial) {
        let first = first.as_ref().map_or(Ok(graph.constant(0.0)), |first| names.evaluate(first))?;
        memory.push(law.remember(name, first));
    }
    if equations.list.iter().any(|equation| equation.expression.formula.names().any(|(name, _)| name == "t")) {
        let [periods, laps] = CLOCK_CELLS.map(|name| law.remember(name, graph.constant(0.0)));
        let carry = periods.at_least(CLOCK_LAP - 1.0);
        law.update(periods, periods + (1.0 - CLOCK_LAP * carry));
        law.update(laps, laps + carry);
        names.define("t", (CLOCK_LAP * laps + periods) * period);
    }

    let mut calls = Calls { law: &mut law, others, made: Vec::new() };
    let right_sides = equations.resolve(&mut names, &memory, &mut |name, arguments| calls.call(name, arguments))?;
    for ((equation, &cell), value) in equations.with_memory().zip(&memory).zip(right_sides) {
        law.update(cell, if equation.role == Role::Rate { cell + period * value } else { value });
    }
    let command = |input: &String| {
        let missing = || equations.place().error(format!("no equation sets the input `{input}`: add `{input} = …`"));
        names.get(input).filter(|_| own(input)).ok_or_else(missing)
    };
    Ok(law.finish(&model.inputs.iter().map(command).collect::<Result<Vec<_>>>()?))
}

/// Other controllers, run inside the law. Calls with the same arguments share one copy and its memory.
struct Calls<'a, 'g> {
    law: &'a mut LawBuilder<'g>,
    others: &'a [(&'a str, &'a Controller)],
    made: Vec<(&'a str, Vec<Expr<'g>>, Vec<Expr<'g>>)>,
}

impl<'g> Calls<'_, 'g> {
    fn call(&mut self, function: &str, arguments: &[Expr<'g>]) -> Option<std::result::Result<Expr<'g>, String>> {
        let (name, input) = function.split_once('.').map_or((function, None), |(name, input)| (name, Some(input)));
        let &(name, other) = self.others.iter().find(|(other, _)| *other == name)?;
        let input = match input {
            Some(input) => {
                other.inputs.iter().position(|own| own == input).ok_or_else(|| unknown("input", input, &other.inputs))
            }
            None if other.inputs.len() == 1 => Ok(0),
            None => Err(format!("`{name}` has several commands: choose one, as in `{name}.{}()`", other.inputs[0])),
        };
        let measured = if arguments.is_empty() { self.law.signals.measured.clone() } else { arguments.to_vec() };
        if measured.len() != other.outputs.len() {
            return Some(Err(format!("give `{name}` every output or none: `{name}({})`", other.outputs.join(", "))));
        }
        let known = self.made.iter().position(|made| (made.0, &made.1) == (name, &measured)).unwrap_or_else(|| {
            let signals = Signals { measured: measured.clone(), ..self.law.signals.clone() };
            let commands = self.law.embed(&format!("{name}."), &other.law, &signals).commands;
            self.made.push((name, measured, commands));
            self.made.len() - 1
        });
        Some(input.map(|input| self.made[known].2[input]))
    }
}
