//! The equilibrium of one case, at which its loop is linearised.

use std::collections::BTreeSet;

use upright_graph::{Expr, Graph};

use super::Scenario;
use super::conditions::Conditions;
use crate::base::error::Result;
use crate::model::{Linearised, OperatingPoint};

/// The periods at which a case's signals are sampled to find their values.
const SIGNAL_SAMPLES: usize = 97;
/// The most set points at which a loop is analysed, besides the operating point.
const SET_POINTS: usize = 4;

/// When in a case its conditions are taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Instant {
    /// With the first parameters, at the operating point's outputs.
    Start,
    /// With the parameters of this period, at its set points if every reference is a set point that the limits allow.
    At(usize),
}

pub struct CaseEquilibrium {
    pub operating: OperatingPoint,
    /// The input and sensor delays together, without the plant's own.
    pub loop_delay: f64,
    /// Whether the outputs are other than those that the controller was designed for.
    pub has_new_set_point: bool,
}

impl Scenario {
    /// The middle of each of [`Scenario::draws`].
    pub fn middle_case(&self) -> Vec<f64> {
        self.draws().map(|(_, draw)| draw.middle()).collect()
    }

    /// Whether the linearised loop can depend on this `column` of a case.
    pub fn changes_loop(&self, column: usize) -> bool {
        let (model, states) = (&self.model, self.model.states.len());
        let is_scheduling = |name: &str| {
            self.schedules.iter().flatten().any(|schedule| schedule.formula.names().any(|(other, _)| other == name))
        };
        let Some(index) = column.checked_sub(states) else { return false };
        match index.checked_sub(model.parameters.len()) {
            None => {
                let argument = states + 2 * model.inputs.len() + index;
                let is_read =
                    model.dynamics.reads(argument) || model.sensors.reads(argument) || model.delay.reads(index);
                (is_read && self.schedules[index].is_none()) || is_scheduling(&model.parameters[index])
            }
            Some(variable) => self.task.variables.get_index(variable).is_none_or(|(name, _)| is_scheduling(name)),
        }
    }

    /// Some periods from `first_step` on, each with the references, and with the parameters and disturbances, of the
    /// case that has `values`.
    fn sample_signals(&self, values: &[f64], first_step: usize) -> Vec<(usize, Vec<f64>, Vec<f64>)> {
        let graph = Graph::new();
        let conditions = Conditions::from_values(self, &graph, values);
        let sample = |index: usize| {
            let step = first_step + (self.task.steps - 1 - first_step) * index / SIGNAL_SAMPLES;
            let time = graph.constant(self.time_at(step as f64));
            let point = conditions.point(time, &[], &[]).ok()?;
            let others = [point.parameters, conditions.disturbances(time).ok()?].concat();
            Some((step, to_numbers(&point.reference), to_numbers(&others)))
        };
        (0..=SIGNAL_SAMPLES).filter_map(sample).collect()
    }

    /// Whether no signal drives the loop in the second half of the case that has `values`.
    pub fn has_constant_second_half(&self, values: &[f64]) -> bool {
        let samples = self.sample_signals(values, self.task.steps / 2);
        !self.model.reads_time() && samples.windows(2).all(|pair| (&pair[0].1, &pair[0].2) == (&pair[1].1, &pair[1].2))
    }

    /// The instants of the middle case's lowest and highest set points, where the plant's linearisation is another than
    /// at the operating point.
    pub fn find_set_point_instants(&self) -> Vec<Instant> {
        let (tracked, values) = (self.tracked(), self.middle_case());
        let samples = if tracked.is_empty() { Vec::new() } else { self.sample_signals(&values, 0) };
        let extremes =
            tracked.iter().flat_map(|&output| [(output, 1.0), (output, -1.0)]).filter_map(|(output, sign)| {
                Some(samples.iter().min_by(|a, b| (sign * a.1[output]).total_cmp(&(sign * b.1[output])))?.0)
            });
        let linearise =
            |operating: &OperatingPoint| Linearised::new(&self.model, operating).ok().map(|plant| plant.system);
        let is_different = |instant: &Instant| {
            let Ok(moved) = self.find_equilibrium(&values, *instant) else { return false };
            let unmoved = OperatingPoint {
                parameters: moved.operating.parameters.clone(),
                ..OperatingPoint::clone(&self.operating)
            };
            moved.has_new_set_point
                && linearise(&moved.operating).zip(linearise(&unmoved)).is_some_and(|(p, q)| {
                    let mut entries =
                        [(&p.a, &q.a), (&p.b, &q.b), (&p.c, &q.c)].into_iter().flat_map(|(p, q)| p.iter().zip(q));
                    entries.any(|(p, q)| (p - q).abs() > 0.01 * q.abs())
                })
        };
        BTreeSet::from_iter(extremes).into_iter().map(Instant::At).filter(is_different).take(SET_POINTS).collect()
    }

    /// The equilibrium of the case that has `values` for its columns.
    pub fn find_equilibrium(&self, values: &[f64], instant: Instant) -> Result<CaseEquilibrium> {
        let graph = Graph::new();
        let conditions = Conditions::from_values(self, &graph, values);
        let time = match instant {
            Instant::Start => 0.0,
            Instant::At(step) => self.time_at(step as f64),
        };
        let point = conditions.point(graph.constant(time), &[], &[])?;
        let solve = |outputs: &[f64]| {
            let set_points: Vec<_> = self.tracked().into_iter().map(|output| (output, outputs[output])).collect();
            self.operating.with_parameters(&self.model, to_numbers(&point.parameters), &set_points)
        };
        let is_held = |operating: &OperatingPoint| {
            let mut inputs = operating.input.iter().zip(&self.rig.limits);
            operating.imbalance.is_none()
                && inputs.all(|(input, limit)| (limit.range().0..=limit.range().1).contains(input))
        };
        let has_set_points = instant != Instant::Start
            && !self.task.reference.iter().flatten().any(|reference| reference.has_slope_in("t"));
        let references = to_numbers(&point.reference);
        let moved = (has_set_points && references != self.operating.output).then(|| solve(&references)).filter(is_held);
        Ok(CaseEquilibrium {
            has_new_set_point: moved.is_some(),
            operating: moved.unwrap_or_else(|| solve(&self.operating.output)),
            loop_delay: values[values.len() - 2..].iter().map(|delay| delay.max(0.0)).sum(),
        })
    }
}

fn to_numbers(constants: &[Expr]) -> Vec<f64> {
    constants.iter().map(|constant| constant.value().unwrap_or(f64::NAN)).collect()
}
