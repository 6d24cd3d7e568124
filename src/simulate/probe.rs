//! Questions about a scenario's shape, answered by trying points.

use rand::RngExt;
use upright_graph::Graph;

use super::conditions::Conditions;
use super::{Cases, Scenario};
use crate::base::error::Result;
use crate::base::random::Stream;

impl Scenario {
    /// With the state and the inputs moved from the operating point by `offsets`: how each state moves, how far each
    /// output is from its reference, and whether `fail` holds.
    fn probe(&self, columns: &[f64], offsets: &[f64], time: f64) -> Result<(Vec<f64>, bool)> {
        let (graph, model, rest) = (Graph::new(), &self.model, &self.operating);
        let conditions = Conditions::from_values(self, &graph, columns);
        let moved: Vec<_> = rest
            .state
            .iter()
            .chain(&rest.input)
            .zip(offsets)
            .map(|(rest, offset)| graph.constant(rest + offset))
            .collect();
        let (state, input) = moved.split_at(rest.state.len());
        let point =
            conditions.point(graph.constant(time), state, &conditions.disturbed(input, graph.constant(time))?)?;
        let dynamics = model.dynamics.call(&graph, &point.arguments()).into_iter().enumerate();
        let motion = dynamics.map(|(index, value)| if model.discrete[index] { value - state[index] } else { value });
        let errors =
            model.sensors.call(&graph, &point.arguments()).into_iter().zip(&point.reference).map(|(y, &r)| y - r);
        let fail = self
            .task
            .fail
            .as_ref()
            .map(|fail| conditions.task_names(&point, &point.input).evaluate(fail))
            .transpose()?;
        Ok((
            motion.chain(errors).map(|value| value.value().unwrap_or(f64::NAN)).collect(),
            fail.is_some_and(|fail| !fail.is_zero()),
        ))
    }

    /// How far one state can move alone, either way, before `fail` holds.
    pub fn room(&self, state: usize) -> Result<Option<f64>> {
        let columns = self.middle_case();
        let fails = |distance: f64| -> Result<bool> {
            let offsets = |by: f64| {
                (0..self.model.states.len() + self.model.inputs.len())
                    .map(|index| if index == state { by } else { 0.0 })
                    .collect::<Vec<_>>()
            };
            Ok(self.probe(&columns, &offsets(distance), 0.0)?.1 || self.probe(&columns, &offsets(-distance), 0.0)?.1)
        };
        for distance in (-90..90).map(|power| libm::exp2(f64::from(power) / 4.0)) {
            if fails(distance)? {
                return Ok(Some(distance));
            }
        }
        Ok(None)
    }

    /// Whether the plant, its limits and `fail` look the same with every state and input mirrored about the operating
    /// point, at many random points, times and parameters.
    pub fn is_symmetric(&self) -> Result<bool> {
        let (stream, states) = (Stream::new(0).named("symmetry"), self.model.states.len());
        let (cases, mut generator) = (Cases::training(self, stream), stream.generator());
        let opposite = |a: f64, b: f64| (a + b).abs() <= 1e-9 * (a.abs() + b.abs()) + 1e-12 || a == -b;
        let mut limits = self.rig.limits.iter().zip(&self.operating.input);
        let mut symmetric = limits.all(|(limit, rest)| opposite(limit.range().0 - rest, limit.range().1 - rest));
        let rooms = (0..states).map(|state| self.room(state)).collect::<Result<Vec<_>>>()?;
        for index in 0..200 {
            let size = |place: usize| 1.3 * rooms.get(place).copied().flatten().unwrap_or(1.0);
            let offsets: Vec<f64> = (0..states + self.model.inputs.len())
                .map(|place| size(place) * generator.random_range(-1.0..1.0))
                .collect();
            let (columns, time) = (cases.get(index).values, self.duration() * generator.random::<f64>());
            let (one, fails) = self.probe(&columns, &offsets, time)?;
            let (other, mirror_fails) =
                self.probe(&columns, &offsets.iter().map(|offset| -offset).collect::<Vec<_>>(), time)?;
            symmetric &= fails == mirror_fails && one.iter().zip(other).all(|(&a, b)| opposite(a, b));
        }
        Ok(symmetric)
    }
}
