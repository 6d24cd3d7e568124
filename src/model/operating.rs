//! The operating point: a state, and the input that holds the plant there.

use super::equilibrium::EquilibriumSolver;
use super::{Model, Point};
use crate::base::error::{Error, Result};
use crate::base::number::brief;

/// Where a plant is linearised, and where it starts unless a task says otherwise.
#[derive(Clone, Debug)]
pub struct OperatingPoint {
    pub state: Vec<f64>,
    pub input: Vec<f64>,
    pub output: Vec<f64>,
    pub parameters: Vec<f64>,
    /// Why the plant does not stay there, if it does not. It can still be simulated.
    pub imbalance: Option<String>,
}

impl OperatingPoint {
    /// `given` lists the states and then the inputs. Inputs that it leaves out are solved for. States that it leaves
    /// out are zero, unless it gives something and no input can then hold the plant: then they are solved for too.
    pub fn solve(model: &Model, parameters: Vec<f64>, given: &[Option<f64>]) -> Self {
        let solver = EquilibriumSolver::new(model, &parameters, &[]);
        let start: Vec<f64> = given.iter().map(|value| value.unwrap_or(0.0)).collect();
        let left_out = |from: usize| (from..given.len()).filter(|&index| given[index].is_none()).collect::<Vec<_>>();
        let mut free_sets = vec![left_out(model.states.len())];
        free_sets.extend(given.iter().any(Option::is_some).then(|| left_out(0)));
        free_sets.dedup();
        let values = (free_sets.iter().find_map(|free| solver.solve_locally(&start, free)))
            .or_else(|| free_sets.iter().find_map(|free| solver.solve_globally(&start, free)));
        Self::from_values(model, &solver, parameters, &values.unwrap_or(start))
    }

    /// The equilibrium that stands for this one under other `parameters`. It has the outputs `set_points`, given as
    /// index and value, if some equilibrium does. Without set points, it has the same state if some input holds that.
    /// Otherwise it is the nearest equilibrium.
    pub fn with_parameters(&self, model: &Model, parameters: Vec<f64>, set_points: &[(usize, f64)]) -> Self {
        let is_unmoved = set_points.iter().all(|&(output, value)| self.output[output] == value);
        if parameters == self.parameters && is_unmoved {
            return self.clone();
        }
        let solver = EquilibriumSolver::new(model, &parameters, &[]);
        let start = [&self.state[..], &self.input].concat();
        let [inputs, all] = [self.state.len(), 0].map(|from| Vec::from_iter(from..start.len()));
        let values = (is_unmoved.then(|| solver.solve_from(&start, &inputs)).flatten())
            .or_else(|| {
                let constrained =
                    (!set_points.is_empty()).then(|| EquilibriumSolver::new(model, &parameters, set_points));
                constrained?.solve_from(&start, &all)
            })
            .or_else(|| solver.solve_from(&start, &all));
        Self::from_values(model, &solver, parameters, &values.unwrap_or(start))
    }

    /// `values` lists the states and then the inputs.
    fn from_values(model: &Model, solver: &EquilibriumSolver, parameters: Vec<f64>, values: &[f64]) -> Self {
        let imbalance = solver.find_imbalance(values).map(|(state, rate)| {
            let name = &model.states[state];
            format!(
                "the plant does not stay at its operating point, where `{name}` changes by {}: give the states of an \
                 equilibrium in `operating_point`, and leave the inputs out of it so that they are solved for",
                brief(rate)
            )
        });
        let (state, input) = values.split_at(model.states.len());
        Self {
            state: state.into(),
            input: input.into(),
            output: solver.outputs.evaluate(values),
            parameters,
            imbalance,
        }
    }

    /// Checks that the plant stays at this point, as model-based design needs.
    pub fn check_balance(&self) -> Result<()> {
        self.imbalance.as_ref().map_or(Ok(()), |reason| Err(Error::input(reason)))
    }

    pub fn point(&self) -> Point<f64> {
        let (state, input, parameters) = (self.state.clone(), self.input.clone(), self.parameters.clone());
        Point { state, previous: input.clone(), input, parameters, reference: self.output.clone(), time: 0.0 }
    }
}
