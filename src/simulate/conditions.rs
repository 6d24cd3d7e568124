//! What a case is like apart from its controller: its parameters, references, disturbances and delays over time.

use indexmap::IndexMap;
use upright_graph::{Expr, Graph};

use super::{Case, Draw, Scenario};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::linear::eigenvalues;
use crate::model::{Expression, Model, Names, Point, matrix_from_columns};

/// Everything about a case that does not depend on the controller or the state.
#[derive(Clone)]
pub(super) struct Conditions<'a, 'g> {
    scenario: &'a Scenario,
    graph: &'g Graph,
    /// A value for each column of a case: a constant, or a variable where it is drawn.
    pub columns: Vec<Expr<'g>>,
}

impl<'a, 'g> Conditions<'a, 'g> {
    pub fn new(scenario: &'a Scenario, graph: &'g Graph, column: impl FnMut(Draw) -> Expr<'g>) -> Self {
        Self { scenario, graph, columns: scenario.draws().map(|(_, draw)| draw).map(column).collect() }
    }

    /// With a new variable for each column that is drawn, and a constant for each other.
    pub fn with_drawn_variables(scenario: &'a Scenario, graph: &'g Graph) -> Self {
        Self::new(scenario, graph, |draw| if draw.varies() { graph.variable() } else { graph.constant(draw.middle()) })
    }

    /// The conditions of the one case that has `values` for its columns.
    pub fn from_values(scenario: &'a Scenario, graph: &'g Graph, values: &[f64]) -> Self {
        Self { scenario, graph, columns: graph.constants(values) }
    }

    /// The start, the parameters as drawn, and the task's variables.
    pub fn parts(&self) -> [&[Expr<'g>]; 3] {
        let (start, rest) = self.columns.split_at(self.scenario.model.states.len());
        let (parameters, rest) = rest.split_at(self.scenario.parameters.len());
        [start, parameters, &rest[..rest.len() - 2]]
    }

    fn names(&self, time: Expr<'g>, parameters: &[Expr<'g>]) -> Names<'g> {
        let variables = self.scenario.task.variables.keys().zip(self.parts()[2].iter().copied());
        timed_names(&self.scenario.model, time, parameters, variables)
    }

    pub fn parameters(&self, time: Expr<'g>) -> Result<Vec<Expr<'g>>> {
        let drawn = self.parts()[1];
        evaluate_or(&self.names(time, drawn), &self.scenario.schedules, drawn)
    }

    /// The plant at `time` in `state`, with `input` acting on it.
    pub fn point(&self, time: Expr<'g>, state: &[Expr<'g>], input: &[Expr<'g>]) -> Result<Point<Expr<'g>>> {
        let parameters = self.parameters(time)?;
        let at_rest = self.graph.constants(&self.scenario.operating.output);
        let reference = evaluate_or(&self.names(time, &parameters), &self.scenario.task.reference, &at_rest)?;
        Ok(Point {
            state: state.to_vec(),
            input: input.to_vec(),
            previous: input.to_vec(),
            parameters,
            reference,
            time,
        })
    }

    /// The names that a task's conditions, costs and metrics may use. The inputs of `point` are the commands; helper
    /// values follow from the inputs that are `acting` on the plant, after delays and disturbances.
    pub fn task_names(&self, point: &Point<Expr<'g>>, acting: &[Expr<'g>]) -> Names<'g> {
        let model = &self.scenario.model;
        let mut names = model.names(&Point { input: acting.to_vec(), ..point.clone() });
        names.define_all(&model.inputs, &point.input);
        names.define_all(self.scenario.task.variables.keys(), self.parts()[2]);
        names
    }

    /// `commands` with the disturbances that reach the plant at `time`. They pass through its own dead time too.
    pub fn disturbed(&self, commands: &[Expr<'g>], time: Expr<'g>) -> Result<Vec<Expr<'g>>> {
        let delay = self.own_delay()?;
        // The nudge keeps rounding from moving a step by a whole period.
        let time = if delay.is_zero() { time } else { time - (delay - 1e-9 * self.scenario.rig.period) };
        let begun = if delay.is_zero() { self.graph.constant(1.0) } else { time.at_least(0.0) };
        let added = self.disturbances(time)?.into_iter().map(|added| begun.select(added, self.graph.constant(0.0)));
        Ok(commands.iter().zip(added).map(|(&command, added)| command + added).collect())
    }

    /// Each input's disturbance at `time`, before the plant's own dead time.
    pub fn disturbances(&self, time: Expr<'g>) -> Result<Vec<Expr<'g>>> {
        let zeros = vec![self.graph.constant(0.0); self.scenario.model.inputs.len()];
        evaluate_or(&self.names(time, &self.parameters(time)?), &self.scenario.task.disturbance, &zeros)
    }

    pub fn own_delay(&self) -> Result<Expr<'g>> {
        Ok(self.scenario.model.delay.call(self.graph, &self.parameters(self.graph.constant(0.0))?)[0])
    }

    /// The dead time before the plant and after it. A normal draw's tail is cut off at zero.
    pub fn delays(&self) -> Result<[Expr<'g>; 2]> {
        let [input, sensor] = [2, 1].map(|from_end| self.columns[self.columns.len() - from_end].max(0.0));
        Ok([self.own_delay()?.max(0.0) + input, sensor])
    }
}

fn evaluate_or<'g>(
    names: &Names<'g>,
    expressions: &[Option<Expression>],
    defaults: &[Expr<'g>],
) -> Result<Vec<Expr<'g>>> {
    expressions
        .iter()
        .zip(defaults)
        .map(|(given, &default)| given.as_ref().map_or(Ok(default), |given| names.evaluate(given)))
        .collect()
}

/// The names that references, disturbances and changing parameters may use.
fn timed_names<'a, 'g>(
    model: &Model,
    time: Expr<'g>,
    parameters: &[Expr<'g>],
    variables: impl Iterator<Item = (&'a String, Expr<'g>)>,
) -> Names<'g> {
    let mut names = Names::new(time.graph());
    names.define("t", time);
    names.define_all(&model.parameters, parameters);
    variables.for_each(|(name, value)| names.define(name, value));
    names
}

/// The parameters at the start of the middle case, which model-based design uses.
pub fn middle_parameters(
    model: &Model,
    draws: &[Draw],
    schedules: &[Option<Expression>],
    variables: &IndexMap<String, Draw>,
) -> Result<Vec<f64>> {
    let graph = Graph::new();
    let drawn: Vec<_> = draws.iter().map(|draw| graph.constant(draw.middle())).collect();
    let variables = variables.iter().map(|(name, draw)| (name, graph.constant(draw.middle())));
    let parameters = evaluate_or(&timed_names(model, graph.constant(0.0), &drawn, variables), schedules, &drawn)?;
    Ok(parameters.iter().map(|parameter| parameter.value().unwrap_or(f64::NAN)).collect())
}

impl Scenario {
    pub fn middle_parameters(&self) -> Result<Vec<f64>> {
        middle_parameters(&self.model, &self.parameters, &self.schedules, &self.task.variables)
    }

    /// The state whose own decay, at the start of `case`, is too fast for RK4 to stay stable with so many substeps.
    pub(super) fn too_stiff(&self, case: &Case, substeps: usize) -> Result<Option<usize>> {
        let graph = Graph::new();
        let conditions = Conditions::from_values(self, &graph, &case.values);
        let start =
            conditions.point(graph.constant(0.0), conditions.parts()[0], &graph.constants(&self.operating.input))?;
        let states = start.state.len();
        let slopes = matrix_from_columns(states, &self.model.dynamics.jacobian(&graph, &start.arguments(), 0..states));
        let unstable = eigenvalues(&slopes).iter().any(|pole| pole.norm() * self.rig.period / substeps as f64 > 2.0);
        Ok(unstable.then(|| slopes.iamax_full().0))
    }

    /// The longest input and sensor delays of any case, in whole periods. The plant's own delay is taken to be
    /// monotonic in each parameter.
    pub(super) fn longest_delays(&self) -> Result<[usize; 2]> {
        let graph = Graph::new();
        let mut extreme = Conditions::new(self, &graph, |draw| graph.constant(draw.middle()));
        let number = |value: Expr| value.value().unwrap_or(f64::NAN);
        self.model.delay_with(&self.middle_parameters()?)?;
        for (index, (_, draw)) in self.draws().enumerate().filter(|(_, (_, draw))| draw.varies()) {
            let mut total_with = |value: f64| -> Result<f64> {
                extreme.columns[index] = graph.constant(value);
                Ok(extreme.delays()?.map(number).iter().sum())
            };
            let (low, high) = draw.bounds();
            if total_with(low)? > total_with(high)? {
                total_with(low)?;
            }
        }
        let periods = extreme.delays()?.map(|delay| number(delay) / self.rig.period + 1e-9);
        if !periods.iter().all(|&periods| periods.floor() <= limits::DELAY_PERIODS as f64) {
            return Err(Error::input(format!(
                "a delay is longer than the limit of {} periods: lengthen the period",
                limits::DELAY_PERIODS
            )));
        }
        Ok(periods.map(|periods| periods as usize))
    }
}
