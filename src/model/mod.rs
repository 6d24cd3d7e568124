//! Plants: their equations as graph functions, however they were written.

mod drawing;
mod equations;
mod equilibrium;
mod expression;
mod linearise;
mod operating;
mod state_space;
mod transfer;

use upright_graph::{Expr, Function, Graph};

pub use drawing::{Figure, Shape};
pub use equations::{Equations, Role};
pub use expression::{Expression, Names, check_new_name};
pub use linearise::{Linearised, Sampled, compute_jacobian, matrix_from_columns, split_delay};
pub use operating::OperatingPoint;
pub use state_space::Matrices;

use crate::base::error::{Error, Result, unknown};
use crate::base::limits;
use crate::base::number::brief;
use crate::base::source::{Place, Text};

/// A model as its file gives it.
pub struct Definition {
    pub dynamics: Dynamics,
    pub inputs: Option<Vec<Text>>,
    pub outputs: Option<Vec<Text>>,
    pub parameters: Vec<Text>,
    pub delay: Option<Expression>,
    pub place: Place,
}

/// The three ways to write what a plant does.
pub enum Dynamics {
    Equations(Equations),
    Transfer(Expression),
    Matrices(Matrices),
}

/// A plant. Each function takes the arguments of a [`Point`].
#[derive(Debug)]
pub struct Model {
    pub states: Vec<String>,
    /// Which states change once a period.
    pub discrete: Vec<bool>,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub parameters: Vec<String>,
    helpers: Vec<String>,
    /// A continuous state's rate, and a discrete state's next value.
    pub dynamics: Function,
    pub sensors: Function,
    helper_values: Function,
    /// Each operation in the equations that can give NaN or an infinity, and the text that it stands in.
    pub partial_operations: Function,
    pub partial_operation_texts: Vec<String>,
    /// The plant's own dead time, from the parameters alone.
    pub delay: Function,
    pub drawing: Vec<Shape>,
}

/// Everything that a plant's equations may read.
#[derive(Clone)]
pub struct Point<T> {
    pub state: Vec<T>,
    pub input: Vec<T>,
    pub previous: Vec<T>,
    pub parameters: Vec<T>,
    pub reference: Vec<T>,
    pub time: T,
}

impl<T: Copy> Point<T> {
    pub fn arguments(&self) -> Vec<T> {
        [&self.state[..], &self.input, &self.previous, &self.parameters, &self.reference, &[self.time]].concat()
    }
}

/// What each way of writing a plant boils down to. `helpers` include any outputs that are not states.
struct Body<'g> {
    states: Vec<(String, Expr<'g>)>,
    discrete: Vec<bool>,
    dynamics: Vec<Expr<'g>>,
    helpers: Vec<(String, Expr<'g>)>,
    delay: Expr<'g>,
}

impl Model {
    pub fn new(definition: Definition) -> Result<Self> {
        let graph = Graph::new();
        let (inputs, outputs) = definition.signal_names()?;
        let mut names = Names::new(&graph);
        let time = graph.variable();
        let parameters = definition.parameters.iter().map(|name| names.declare(name)).collect::<Result<Vec<_>>>()?;
        let constants = names.clone();
        let input = inputs.iter().map(|name| names.declare(name)).collect::<Result<Vec<_>>>()?;
        let (previous, reference) = (graph.variables(inputs.len()), graph.variables(outputs.len()));
        let plain = |names: &[Text]| names.iter().map(|name| name.value.clone()).collect::<Vec<_>>();
        names.define("t", time);
        names.define_signals("prev", &plain(&inputs), &previous);
        names.define_signals("ref", &plain(&outputs), &reference);

        let mut body = match &definition.dynamics {
            Dynamics::Equations(equations) => equations.plant(&mut names).map_err(|error| {
                match definition.inputs.is_none() && error.message().starts_with("unknown name") {
                    true => error.adding("A number goes in `parameters`, and an input other than `u` in `inputs`"),
                    false => error,
                }
            })?,
            Dynamics::Transfer(transfer) => transfer::realise(transfer, &constants, input[0], &outputs[0].value)?,
            Dynamics::Matrices(matrices) => matrices.realise(&constants, &input, &outputs)?,
        };
        if let Some(delay) = &definition.delay {
            body.delay = body.delay + constants.evaluate(delay)?;
        }
        if body.states.is_empty() || body.states.len().max(inputs.len()).max(outputs.len()) > limits::SIGNALS {
            return Err(definition.place.error(format!(
                "a model needs at least one state, as in `x' = u - x`, and at most {} each of states, inputs and outputs",
                limits::SIGNALS
            )));
        }

        let measurable = || body.states.iter().chain(&body.helpers);
        let sensor = |output: &Text| match measurable().find(|(name, _)| *name == output.value) {
            Some((_, value)) => Ok(*value),
            None => Err(output.place.error(unknown("output", &output.value, measurable().map(|(name, _)| name)))),
        };
        let sensors = outputs.iter().map(sensor).collect::<Result<Vec<_>>>()?;
        let (states, state) = body.states.into_iter().unzip();
        let (helpers, helper_values): (_, Vec<_>) = body.helpers.into_iter().unzip();
        let (partial_operations, partial_operation_texts): (Vec<_>, _) =
            names.partial_operations.take().into_iter().unzip();
        let delay = Function::new(&graph, &parameters, &[body.delay]);
        let arguments = Point { state, input, previous, parameters, reference, time }.arguments();
        Ok(Self {
            states,
            discrete: body.discrete,
            inputs: plain(&inputs),
            outputs: plain(&outputs),
            parameters: plain(&definition.parameters),
            helpers,
            dynamics: Function::new(&graph, &arguments, &body.dynamics),
            sensors: Function::new(&graph, &arguments, &sensors),
            helper_values: Function::new(&graph, &arguments, &helper_values),
            partial_operations: Function::new(&graph, &arguments, &partial_operations),
            partial_operation_texts,
            delay,
            drawing: Vec::new(),
        })
    }

    /// Every name of the model, with its value at `point`.
    pub fn names<'g>(&self, point: &Point<Expr<'g>>) -> Names<'g> {
        let graph = point.time.graph();
        let mut names = Names::new(graph);
        names.define_all(&self.states, &point.state);
        names.define_all(&self.inputs, &point.input);
        names.define_all(&self.helpers, &self.helper_values.call(graph, &point.arguments()));
        names.define_all(&self.parameters, &point.parameters);
        names.define("t", point.time);
        names.define_signals("prev", &self.inputs, &point.previous);
        names.define_signals("ref", &self.outputs, &point.reference);
        names
    }

    /// A point made of new variables.
    pub fn unknown_point<'g>(&self, graph: &'g Graph) -> Point<Expr<'g>> {
        let [state, input, previous, reference] =
            [&self.states, &self.inputs, &self.inputs, &self.outputs].map(|names| graph.variables(names.len()));
        Point {
            state,
            input,
            previous,
            parameters: graph.variables(self.parameters.len()),
            reference,
            time: graph.variable(),
        }
    }

    /// The plant's own dead time.
    pub fn delay_with(&self, parameters: &[f64]) -> Result<f64> {
        match self.delay.evaluate(parameters)[0] {
            delay if (0.0..1e30).contains(&delay) => Ok(delay.abs()),
            delay => Err(Error::input(format!(
                "the plant's delay is {} s, but a delay cannot be negative or endless: a dead time of L is `exp(-L*s)`",
                brief(delay)
            ))),
        }
    }

    pub fn has_name(&self, name: &str) -> bool {
        [&self.states, &self.inputs, &self.parameters, &self.helpers]
            .iter()
            .any(|names| names.iter().any(|own| own == name))
    }

    /// Whether the dynamics read the time.
    pub fn reads_time(&self) -> bool {
        self.dynamics.reads(self.dynamics.shape().0 - 1)
    }
}

impl Definition {
    /// The inputs and outputs as given, or by default.
    fn signal_names(&self) -> Result<(Vec<Text>, Vec<Text>)> {
        let named = |value: String| Text { value, place: self.place.clone() };
        let numbered =
            |stem: &str, count: usize| state_space::numbered(stem, count).into_iter().map(named).collect::<Vec<_>>();
        let (inputs, outputs) = match &self.dynamics {
            Dynamics::Equations(equations) => (numbered("u", 1), equations.states().map(named).collect()),
            Dynamics::Transfer(_) => (numbered("u", 1), numbered("y", 1)),
            Dynamics::Matrices(matrices) => {
                let outputs = matrices.c.as_ref().map(|c| numbered("y", c.len()));
                (numbered("u", matrices.b[0].len()), outputs.unwrap_or_else(|| matrices.states.clone()))
            }
        };
        let choose = |key: &str, given: &Option<Vec<Text>>, default: Vec<Text>, free: bool| match given {
            Some(given) if !free && given.len() != default.len() => {
                Err(given[0].place.error(format!("`{key}` must have {} names to match the model", default.len())))
            }
            given => Ok(given.clone().unwrap_or(default)),
        };
        let equations = matches!(self.dynamics, Dynamics::Equations(_));
        let any_states = equations || matches!(&self.dynamics, Dynamics::Matrices(matrices) if matrices.c.is_none());
        let (inputs, outputs) = (
            choose("inputs", &self.inputs, inputs, equations)?,
            choose("outputs", &self.outputs, outputs, any_states)?,
        );
        for (index, output) in outputs.iter().enumerate().take(limits::SIGNALS) {
            let others = outputs[..index].iter().chain(&inputs).chain(&self.parameters);
            let taken = others.map(|other| &other.value).any(|other| *other == output.value);
            if self.outputs.is_some() || !equations {
                check_new_name(&output.value, taken).map_err(|message| output.place.error(message))?;
            }
        }
        Ok((inputs, outputs))
    }
}
