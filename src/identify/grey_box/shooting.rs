//! Simulates segments of a log side by side in the lanes, with the outputs' slopes by the start and the parameters.

use std::borrow::Cow;

use upright_graph::{Expr, Function, Graph, Machine, Slot, Tape};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::identify::record::{Interpolation, Record};
use crate::linear::Matrix;
use crate::model::{Model, Point};
use crate::simulate::{Integrator, Stepper};

const SENSE: usize = 0;
const ADVANCE: usize = 1;
/// More would mostly idle, and spill out of the cache.
const LANES: usize = 16;

pub struct Shooter<'a> {
    model: &'a Model,
    machine: Machine<f64>,
    /// The states, and then their slopes by each start and each fitted parameter.
    carried: Vec<Slot>,
    /// The outputs, and their slopes in the same order.
    sensed: Vec<Slot>,
    parameters: Vec<Slot>,
    /// The inputs, their slopes by the delay, the time and the step.
    streamed: Vec<Slot>,
    pub substeps: usize,
    pub fits_delay: bool,
    pub interpolation: Interpolation,
}

/// One segment to simulate.
pub struct Shot<'a> {
    pub parameters: &'a [f64],
    pub feed: &'a Feed<'a>,
    pub start: &'a [f64],
    pub first: usize,
    pub row_count: usize,
}

pub struct Flight<'a> {
    /// The outputs and then each of their slopes; in each, one output after another.
    pub columns: &'a mut [Vec<f64>],
    /// The last state's slope by the first.
    pub transition: Matrix,
}

impl Shot<'_> {
    /// The record's row `offset` rows into the segment. A segment that has ended stays at its last row.
    fn to_row(&self, offset: usize) -> usize {
        self.first + offset.min(self.row_count - 1)
    }
}

/// The delayed inputs, from each row to the next.
pub struct Feed<'a> {
    /// Each one's mean, and then each mean's derivative by the delay.
    signals: Cow<'a, [Vec<f64>]>,
    /// Each one's change, if they are interpolated.
    changes: Vec<Vec<f64>>,
}

impl<'a> Feed<'a> {
    pub fn new(record: &'a Record, delay: f64, is_fitted: bool, interpolation: Interpolation) -> Self {
        let is_linear = interpolation == Interpolation::Linear;
        if delay == 0.0 && !is_fitted && !is_linear {
            return Self { signals: record.inputs[..].into(), changes: Vec::new() };
        }
        let (mut means, mut derivatives, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        for input in &record.inputs {
            let pieces = record
                .pieces()
                .flat_map(|piece| delay_input(&record.times[piece.clone()], &input[piece], delay, is_linear));
            let (mean, derivative, change): (Vec<_>, Vec<_>, Vec<_>) = pieces.collect();
            means.push(mean);
            derivatives.push(derivative);
            changes.extend(is_linear.then_some(change));
        }
        Self { signals: [means, derivatives].concat().into(), changes }
    }
}

/// For each row, the mean of the delayed `input` until the next, that mean's derivative by `delay`, and its change.
fn delay_input(times: &[f64], input: &[f64], delay: f64, is_linear: bool) -> impl Iterator<Item = (f64, f64, f64)> {
    let interpolate = move |row: usize, time: f64| match input.get(row + 1).filter(|_| is_linear && time > times[row]) {
        Some(next) => input[row] + (next - input[row]) * ((time - times[row]) / (times[row + 1] - times[row])).min(1.0),
        None => input[row],
    };
    let mut row = times[1..].partition_point(|&time| time <= times[0] - delay);
    times.iter().zip(times[1..].iter().chain(times.last())).map(move |(&begin, &end)| {
        let (before, mut from, mut area) = (interpolate(row, begin - delay), begin - delay, 0.0);
        while row + 1 < times.len() && times[row + 1] < end - delay {
            area += interpolate(row, (from + times[row + 1]) / 2.0) * (times[row + 1] - from);
            (from, row) = (times[row + 1], row + 1);
        }
        let mean = (area + interpolate(row, (from + end - delay) / 2.0) * (end - delay - from)) / (end - begin);
        let change = interpolate(row, end - delay) - before;
        if end > begin { (mean, -change / (end - begin), change) } else { (before, 0.0, 0.0) }
    })
}

impl<'a> Shooter<'a> {
    /// For these `outputs` of the model, and slopes by its `fitted` parameters.
    pub fn new(model: &'a Model, outputs: &[usize], fitted: &[usize], reference: &[f64]) -> Result<Self> {
        let graph = Graph::new();
        let (n, m) = (model.states.len(), model.inputs.len());
        if (n + fitted.len()) * (model.dynamics.size() + n * n) * 16 > limits::OPERATIONS {
            return Err(Error::input("the model is too large to fit: fit fewer parameters, or use fewer states"));
        }
        let fits_delay = fitted.iter().any(|&own| model.delay.reads(own));
        let feeds = if fits_delay { 2 * m } else { m };
        let [state, parameters, streamed, nudges] =
            [n, model.parameters.len(), feeds + 2, fitted.len()].map(|count| graph.variables(count));
        let mut nudged = parameters.clone();
        fitted.iter().zip(&nudges).for_each(|(&index, &nudge)| nudged[index] = nudged[index] + nudge);
        let later = model.delay.call(&graph, &nudged)[0] - model.delay.call(&graph, &parameters)[0];
        let input: Vec<_> = (0..m)
            .map(|index| if fits_delay { streamed[index] + streamed[m + index] * later } else { streamed[index] })
            .collect();
        let point = Point {
            state: state.clone(),
            previous: input.clone(),
            input,
            parameters: nudged,
            reference: graph.constants(reference),
            time: streamed[feeds],
        };
        let sensors = model.sensors.call(&graph, &point.arguments());
        let next =
            Stepper::new(model, &point, Some(Integrator::Rk4), &[]).advance(point.clone(), streamed[feeds + 1], 1)?;

        // Slopes go forwards by the chain rule: through the state, and for a parameter directly too.
        let slopes = graph.variables(n * (n + fitted.len()));
        let with_slopes = |values: Vec<Expr<'_>>| {
            let function = Function::new(&graph, &[&state[..], &nudges, &parameters, &streamed].concat(), &values);
            let arguments = [&state[..], &vec![graph.constant(0.0); nudges.len()], &parameters, &streamed].concat();
            let jacobian = function.jacobian(&graph, &arguments, 0..n + nudges.len());
            let mut all = function.call(&graph, &arguments);
            for (by, of_state) in slopes.chunks(n).enumerate() {
                let direct = |value: usize| if by < n { graph.constant(0.0) } else { jacobian[by][value] };
                all.extend(
                    (0..values.len())
                        .map(|value| (0..n).fold(direct(value), |sum, own| jacobian[own][value] * of_state[own] + sum)),
                );
            }
            all
        };
        let (carried, sensed) =
            ([&state[..], &slopes].concat(), graph.variables(outputs.len() * (1 + n + fitted.len())));
        let sense =
            sensed.iter().copied().zip(with_slopes(outputs.iter().map(|&output| sensors[output]).collect())).collect();
        let advance = carried.iter().copied().zip(with_slopes(next)).collect();
        let machine = Machine::new(&Tape::compile(&graph, &streamed, &[sense, advance]), LANES);
        let [carried, sensed, parameters, streamed] =
            [carried, sensed, parameters, streamed].map(|all| all.into_iter().map(Expr::slot).collect());
        Ok(Self {
            model,
            machine,
            carried,
            sensed,
            parameters,
            streamed,
            substeps: 1,
            fits_delay,
            interpolation: Interpolation::Hold,
        })
    }

    /// Simulates up to `rows` of each shot, and hands each to `land` with its index.
    pub fn fly(
        &mut self,
        shots: &[Shot],
        times: &[f64],
        rows: usize,
        outputs: usize,
        mut land: impl FnMut(usize, Flight),
    ) {
        let (n, machine) = (self.model.states.len(), &mut self.machine);
        let lanes = machine.lanes();
        let mut columns = vec![vec![vec![0.0; rows * outputs]; self.sensed.len() / outputs]; shots.len().min(lanes)];
        let (feeds, &[time, step]) = self.streamed.split_last_chunk().expect("they end with these");
        for (batch, shots) in shots.chunks(lanes).enumerate() {
            self.parameters
                .iter()
                .enumerate()
                .for_each(|(index, &slot)| set(machine.row_mut(slot), shots, |shot| shot.parameters[index]));
            for (index, &slot) in self.carried.iter().enumerate() {
                set(machine.row_mut(slot), shots, |shot| {
                    if index < n { shot.start[index] } else { f64::from(index / n - 1 == index % n) }
                });
            }
            // Idle lanes stand still.
            machine.row_mut(step).fill(0.0);
            machine.prepare();
            for row in 0..rows {
                // A sensor reads the input that acted just before it.
                if row == 0 {
                    feeds.iter().enumerate().for_each(|(index, &slot)| {
                        set(machine.row_mut(slot), shots, |shot| shot.feed.signals[index][shot.first.max(1) - 1])
                    });
                }
                set(machine.row_mut(time), shots, |shot| times[shot.to_row(row)]);
                machine.run(SENSE);
                for (index, &slot) in self.sensed.iter().enumerate() {
                    let (column, place) = (index / outputs, index % outputs * rows + row);
                    columns.iter_mut().zip(machine.row(slot)).for_each(|(own, &value)| own[column][place] = value);
                }
                if row + 1 == rows {
                    break;
                }
                feeds.iter().enumerate().for_each(|(index, &slot)| {
                    set(machine.row_mut(slot), shots, |shot| shot.feed.signals[index][shot.to_row(row)])
                });
                let length =
                    |shot: &Shot| (times[shot.to_row(row + 1)] - times[shot.to_row(row)]) / self.substeps as f64;
                set(machine.row_mut(step), shots, length);
                for substep in 0..self.substeps {
                    if substep > 0 {
                        set(machine.row_mut(time), shots, |shot| {
                            times[shot.to_row(row)] + substep as f64 * length(shot)
                        });
                    }
                    let position = (substep as f64 + 0.5) / self.substeps as f64 - 0.5;
                    for (index, &slot) in feeds.iter().enumerate().take(shots[0].feed.changes.len()) {
                        set(machine.row_mut(slot), shots, |shot| {
                            shot.feed.signals[index][shot.to_row(row)]
                                + position * shot.feed.changes[index][shot.to_row(row)]
                        });
                    }
                    machine.run(ADVANCE);
                }
                if row % 32 == 0 {
                    self.carried.iter().for_each(|&slot| machine.flush(slot, 1e-100));
                }
            }
            let transition = |lane: usize| {
                Matrix::from_fn(n, n, |row, column| machine.row(self.carried[n * (1 + column) + row])[lane])
            };
            for (lane, columns) in columns[..shots.len()].iter_mut().enumerate() {
                land(batch * lanes + lane, Flight { columns, transition: transition(lane) });
            }
        }
    }
}

fn set(lanes: &mut [f64], shots: &[Shot], value: impl Fn(&Shot) -> f64) {
    lanes.iter_mut().zip(shots).for_each(|(lane, shot)| *lane = value(shot));
}
