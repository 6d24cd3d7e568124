//! Figures of a case beyond its cost: its distance from failing, each output's error and overshoot, and saturation.

use upright_graph::{Expr, Function, Graph};

use super::circuit::{Circuit, Period};
use super::conditions::Conditions;
use super::scoring::Judgement;
use super::signal::Signal;
use super::{Outcomes, Scenario};
use crate::base::error::Result;
use crate::controller::{Limit, Safety};
use crate::model::{Expression, Point};

/// The band around a set point within which an output has settled, as a fraction of the step.
const SETTLING_BAND: f64 = 0.02;
/// A step smaller than so many deviations of its sensor's noise has no overshoot worth the name.
const NOISE_DEVIATIONS: f64 = 10.0;

/// The diagnostics of one test case.
#[derive(Clone, Copy)]
pub struct Diagnostics<'a> {
    /// The mean time of the error, as a fraction of the case. It is near one for a case that diverges.
    pub error_centroid: f64,
    /// The closest approach to `fail`: 1 at the operating point and 0 at the boundary. It is infinite without `fail`.
    pub fail_margin: f64,
    /// For each tracked output.
    pub rmse: &'a [f64],
    /// For each tracked output, the furthest beyond a set point, as a fraction of the step to it.
    pub overshoot: &'a [f64],
    /// For each input, the fraction of periods at a limit of its size or rate.
    pub saturation: &'a [f64],
}

impl<'a> Diagnostics<'a> {
    /// Of one `case` among the test `outcomes` of a `scenario`, if they have diagnostics.
    pub fn read(scenario: &Scenario, outcomes: &'a Outcomes, case: usize) -> Option<Self> {
        let (&[error_centroid, fail_margin], rest) = outcomes.diagnostics(case).split_first_chunk()?;
        let (by_output, saturation) = rest.split_at_checked(rest.len().checked_sub(scenario.model.inputs.len())?)?;
        let (rmse, overshoot) = by_output.split_at(by_output.len() / 2);
        Some(Self { error_centroid, fail_margin, rmse, overshoot, saturation })
    }
}

/// What a search for a law's numbers needs beyond the status and the score. Its diagnostics are the closest approach
/// to `fail` or `cut_out`, and then with `measure_steps` the largest overshoot and the longest settling time.
#[derive(Clone, Copy)]
pub struct SearchTerms<'a> {
    /// A case fails once its true outputs would trip this `cut_out`.
    pub safety: &'a Safety,
    pub measure_steps: bool,
}

impl<'g> Circuit<'_, 'g> {
    /// The columns that [`Diagnostics::read`] reads.
    pub(super) fn build_test_diagnostics(
        &mut self,
        period: &Period<'g>,
        judgement: &Judgement<'g>,
        limits: &[Limit],
    ) -> Result<Vec<Expr<'g>>> {
        let total = self.total(judgement.error_measure);
        let mut columns = vec![1.0 - self.total(total) / (total * self.count), self.build_fail_margin(period, None)?];
        let tracked = self.scenario.tracked();
        for &squared_error in &judgement.squared_errors[..tracked.len()] {
            columns.push((self.total(squared_error) / self.count).sqrt());
        }
        for &output in &tracked {
            columns.push(self.build_step_figures(period, output)?[0]);
        }
        for ((&command, previous), limit) in period.before.input.iter().zip(self.previous.clone()).zip(limits) {
            let mut is_saturated = match (limit.low, limit.high) {
                // One instruction for symmetric limits.
                (Some(low), Some(high)) if low == -high => command.abs().greater(high.next_down()),
                _ => {
                    let [at_low, at_high] =
                        [limit.low.map(|low| command.at_most(low)), limit.high.map(|high| command.at_least(high))];
                    self.graph.sum(at_low.into_iter().chain(at_high))
                }
            };
            if let Some(rate) = limit.rate {
                let largest_change = (1.0 - 1e-9) * rate * self.scenario.rig.period;
                is_saturated = is_saturated.or((command - previous).abs().at_least(largest_change));
            }
            columns.push(if is_saturated.is_zero() { is_saturated } else { self.total(is_saturated) / self.count });
        }
        Ok(columns)
    }

    /// Whether this period trips the cut-out, and the diagnostics of [`SearchTerms`].
    pub(super) fn build_search_diagnostics(
        &mut self,
        period: &Period<'g>,
        terms: SearchTerms,
    ) -> Result<(Expr<'g>, Vec<Expr<'g>>)> {
        let (graph, zero) = (self.graph, self.graph.constant(0.0));
        let (mut trips, mut cut_out_margin) = (zero, None);
        if !terms.safety.cut_out.is_empty() {
            let (outputs, reference) = (self.true_outputs(period), &period.before.reference);
            let [may_engage, tripped] = terms.safety.gate(&outputs, reference);
            let is_engaged = self.carry(zero, |was_engaged| was_engaged.or(may_engage));
            let (arguments, nominal) = ([&outputs[..], reference].concat(), self.scenario.operating.output.repeat(2));
            let margins =
                terms.safety.cut_out.iter().map(|condition| condition.function.margins(graph, &arguments, &nominal)[0]);
            cut_out_margin =
                margins.reduce(|a, b| a.max(b)).map(|margin| is_engaged.select(margin, graph.constant(-1.0)));
            trips = is_engaged.and(tripped);
        }
        let mut columns = vec![self.build_fail_margin(period, cut_out_margin)?];
        if terms.measure_steps {
            let mut worst = [zero; 2];
            for output in self.scenario.tracked() {
                let figures = self.build_step_figures(period, output)?;
                worst = [0, 1].map(|index| worst[index].max(figures[index]));
            }
            columns.extend(worst);
        }
        Ok((trips, columns))
    }

    /// The closest approach so far to `fail`, or to the condition whose margin is `further`.
    fn build_fail_margin(&mut self, period: &Period<'g>, further: Option<Expr<'g>>) -> Result<Expr<'g>> {
        let (fail, references) = (self.scenario.task.fail.as_ref(), &self.scenario.operating.output);
        let own = fail.map(|fail| self.build_margin(fail, &period.after, &period.closing, references)).transpose()?;
        let lowest = self.graph.constant(f64::NEG_INFINITY);
        let margin = own.into_iter().chain(further).reduce(|a, b| a.max(b));
        Ok(-margin.map_or(lowest, |margin| self.carry(lowest, |peak| peak.max(margin))))
    }

    /// How near `condition` is to holding at `point` under the `acting` inputs: negative until it holds, and −1 at the
    /// operating point with `nominal_references`.
    pub(super) fn build_margin(
        &self,
        condition: &Expression,
        point: &Point<Expr<'g>>,
        acting: &[Expr<'g>],
        nominal_references: &[f64],
    ) -> Result<Expr<'g>> {
        let (own, scenario) = (Graph::new(), self.scenario);
        let conditions = Conditions::new(scenario, &own, |_| own.variable());
        let (unknown, own_acting) = (scenario.model.unknown_point(&own), own.variables(acting.len()));
        let holds = conditions.task_names(&unknown, &own_acting).evaluate(condition)?;
        let function =
            Function::new(&own, &[&conditions.columns[..], &unknown.arguments(), &own_acting].concat(), &[holds]);
        let nominal_point = Point {
            parameters: scenario.middle_parameters()?,
            reference: nominal_references.into(),
            ..scenario.operating.point()
        };
        let nominal = [&scenario.middle_case()[..], &nominal_point.arguments(), &scenario.operating.input].concat();
        Ok(function.margins(self.graph, &[&self.conditions.columns[..], &point.arguments(), acting].concat(), &nominal)
            [0])
    }

    /// Values at `now` that change whenever a disturbance, a parameter or a reference other than that of `output`
    /// jumps or turns a corner, and whether any of those signals is smooth.
    fn build_segment_indices(&self, now: Expr<'g>, output: usize) -> Result<(Vec<Expr<'g>>, bool)> {
        let (graph, conditions) = (self.graph, &self.conditions);
        let build_signals = |time: Expr<'g>| -> Result<_> {
            let mut point = conditions.point(time, &[], &[])?;
            point.reference.remove(output);
            Ok([conditions.disturbances(time)?, point.reference, point.parameters].concat())
        };
        let drawn: Vec<_> = conditions.columns.iter().copied().filter(|column| column.value().is_none()).collect();
        let (time, mut indices, mut has_smooth_signal) = (graph.variable(), Vec::new(), false);
        for (formula, value) in build_signals(time)?.into_iter().zip(build_signals(now)?) {
            let signal = Signal::new(&[formula], time, &drawn);
            has_smooth_signal |= signal.is_smooth;
            // An event on a sample belongs to that sample, as a step in the reference does.
            let shifted = now + 1e-6 * self.scenario.rig.period;
            indices.extend(if signal.is_smooth { signal.build_segment_indices(shifted, &drawn) } else { vec![value] });
        }
        Ok((indices, has_smooth_signal))
    }

    /// The largest overshoot and the longest settling time of `output`, over the steps of its set point so far.
    ///
    /// A step is followed until the next jump or corner of any reference, disturbance or parameter. Both figures are
    /// zero for a reference that changes other than by jumps, and the settling time is zero if any other signal does.
    fn build_step_figures(&mut self, period: &Period<'g>, output: usize) -> Result<[Expr<'g>; 2]> {
        let (graph, scenario, now) = (self.graph, self.scenario, &period.before);
        let (zero, reference, value) = (graph.constant(0.0), now.reference[output], self.true_outputs(period)[output]);
        if !graph.pull_back(&[reference], &[!zero], &[self.count])[0].is_zero() {
            return Ok([zero; 2]);
        }
        let count = self.count;
        let changes = |signal: &Expr<'g>| graph.variables_in(&[*signal]).contains(&count);
        // The inverse of a step, or zero if it is too small or the output is already most of the way there.
        let invert = |step: Expr<'g>, error: Expr<'g>, least: f64| {
            step.abs().greater(least).and((error / step).at_least(0.5)).select(1.0 / step, zero)
        };
        let least = NOISE_DEVIATIONS * scenario.sensor_deviations()[output];

        let (first_reference, first_value) =
            (self.conditions.point(zero, &[], &[])?.reference[output], period.first_outputs[output]);
        let operating_value = scenario.operating.output[output];
        let origin = if first_value.value().is_some() { first_value } else { graph.constant(operating_value) };
        // A first reference that only rounds the operating point is no step.
        let first_scale =
            invert(first_reference - origin, first_reference - first_value, least.max(1e-3 * operating_value.abs()));

        // One weighted sum stands for all other signals, so that one comparison notices a change in any.
        let (indices, has_smooth_signal) = self.build_segment_indices(now.time, output)?;
        let weighted = indices.into_iter().filter(changes).zip(1..);
        let signature = graph.sum(weighted.map(|(segment, index)| segment * f64::from(index).sqrt()));
        let (mut scale, mut start) = (first_scale, zero);
        if changes(&reference) || !signature.is_zero() {
            let first_signature = graph.constant(f64::NAN);
            let is_undisturbed = if signature.is_zero() {
                !zero
            } else {
                signature.equals(self.carry(first_signature, |_| signature)).or(!count)
            };
            let step = if changes(&reference) { reference - self.carry(first_reference, |_| reference) } else { zero };
            let next_scale =
                |last: Expr<'g>| step.select(invert(step, reference - value, least), is_undisturbed.select(last, zero));
            let last_scale = self.carry(first_scale, next_scale);
            scale = next_scale(last_scale);
            start = step.select(now.time, self.carry(zero, |last| step.select(now.time, last)));
        }
        let excess = (value - reference) * scale;
        let unsettled_for =
            if has_smooth_signal { zero } else { excess.abs().greater(SETTLING_BAND) * (now.time - start) };
        Ok([excess, unsettled_for].map(|figure| self.carry(zero, |peak| peak.max(figure))))
    }
}
