//! Judges a case: when it stops, whether it succeeded, and what it cost.

use upright_graph::{Binary, Expr, FormulaError, Term};

use super::Status;
use super::circuit::{Circuit, Period, Sample};
use crate::base::error::Result;
use crate::model::{Expression, Names, Point};

/// The functions that turn a signal into one number for a case.
const SUMMARIES: [&str; 5] = ["mean", "rms", "integral", "peak", "final"];

pub(super) struct Judgement<'g> {
    /// Whether the period just run met `fail`, and whether it left something that is not finite.
    pub failed: Expr<'g>,
    pub broken: Expr<'g>,
    /// That period's share of the cost.
    pub cost: Expr<'g>,
    /// What grows with the loop's error: the squared tracking error, or the cost where nothing is tracked.
    pub error_measure: Expr<'g>,
    /// The period's mean squared error of each output with a reference, or of every output if none has one.
    pub squared_errors: Vec<Expr<'g>>,
    /// Once it has stopped: the columns of an [`Outcome`](super::Outcome).
    pub results: Vec<Expr<'g>>,
}

/// One instant of a period as a cost sees it, and the fraction of the period that it stands for.
struct ScoredSample<'g> {
    names: Names<'g>,
    /// Each output's reference less its true value.
    errors: Vec<Expr<'g>>,
    weight: Expr<'g>,
}

impl<'g> Circuit<'_, 'g> {
    /// Costs and metrics take [`Circuit::sample_period`]. `fail` is checked at each period's end.
    ///
    /// Without `whole_state`, only the commands and the score must end finite, so states that only keep count can be left out.
    pub fn judge(&mut self, period: &Period<'g>, whole_state: bool) -> Result<Judgement<'g>> {
        let (graph, task) = (self.graph, &self.scenario.task);
        let ending = self.ending()?;
        let [after, end] = [(&period.after, &period.closing), (&ending, &self.acting)]
            .map(|(point, acting)| self.conditions.task_names(point, acting));
        let during = self.sample_period(period)?;
        let condition = |names: &Names<'g>, condition: &Option<Expression>, default: f64| {
            condition.as_ref().map_or(Ok(graph.constant(default)), |condition| names.evaluate(condition))
        };

        let outputs = Some(self.scenario.tracked()).filter(|tracked| !tracked.is_empty());
        let outputs = outputs.unwrap_or_else(|| (0..self.scenario.model.outputs.len()).collect());
        let average = |value: &dyn Fn(&ScoredSample<'g>) -> Result<Expr<'g>>| {
            Ok(graph.sum(during.iter().map(|sample| Ok(sample.weight * value(sample)?)).collect::<Result<Vec<_>>>()?))
        };
        let squared_errors = outputs.iter().map(|&output| average(&|sample| Ok(sample.errors[output].square())));
        let squared_errors: Vec<_> = squared_errors.collect::<Result<_>>()?;
        let squared_error = graph.sum(squared_errors.iter().copied());
        let running =
            task.cost.as_ref().map_or(Ok(squared_error), |cost| average(&|sample| sample.names.evaluate(cost)))?;
        let (cost, rmse) =
            (self.total(running) * self.scenario.rig.period, (self.total(squared_error) / self.count).sqrt());
        let metrics =
            task.metrics.values().map(|metric| self.metric(metric, &during, &end)).collect::<Result<Vec<_>>>()?;
        let mut scoring = end.clone();
        scoring.define("cost", cost);
        scoring.define("rmse", rmse);
        scoring.define_all(task.metrics.keys(), &metrics);
        let score = task.score.as_ref().map_or(Ok(cost), |score| scoring.evaluate(score))?;

        // One sum is not finite if any of its terms is not, and x − x is zero only for a finite x.
        let broken = |point: &Point<Expr<'g>>, more: &[Expr<'g>]| {
            let sum = graph.sum(point.state.iter().filter(|_| whole_state).chain(&point.input).chain(more).copied());
            sum.binary(Binary::Sub, sum)
        };
        let failed = condition(&after, &task.fail, 0.0)?;

        let shown_rmse = if self.scenario.tracked().is_empty() { graph.constant(f64::NAN) } else { rmse };
        let code = |status: Status| graph.constant(status as u8 as f64);
        let survived = condition(&end, &task.success, 1.0)?.select(code(Status::Succeeded), code(Status::Missed));
        let finite = condition(&end, &task.fail, 0.0)?.select(code(Status::Failed), survived);
        let status = broken(&ending, &[cost, score]).select(code(Status::NonFinite), finite);
        Ok(Judgement {
            failed,
            cost: running * self.scenario.rig.period,
            error_measure: if self.scenario.tracked().is_empty() { running } else { squared_error },
            squared_errors,
            broken: broken(&period.after, &[]),
            results: [vec![status, ending.time, cost, score, shown_rmse], metrics].concat(),
        })
    }

    /// The period's start, or the start of each substep where one sample would alias a time signal.
    fn sample_period(&self, period: &Period<'g>) -> Result<Vec<ScoredSample<'g>>> {
        let build = |point: &Point<Expr<'g>>, acting: &[Expr<'g>], outputs: Vec<Expr<'g>>, weight: Expr<'g>| {
            let mut names = self.conditions.task_names(point, acting);
            names.define_all(&self.scenario.model.outputs, &outputs);
            ScoredSample { names, errors: point.reference.iter().zip(outputs).map(|(&r, y)| r - y).collect(), weight }
        };
        if period.substep_samples.is_empty() {
            return Ok(vec![build(
                &period.before,
                &period.opening,
                self.true_outputs(period),
                self.graph.constant(1.0),
            )]);
        }
        let build_inner = |Sample { point, weight }: &Sample<'g>| {
            let commanded = self.conditions.point(point.time, &point.state, &period.before.input)?;
            let outputs = self.scenario.model.sensors.call(self.graph, &point.arguments());
            Ok(build(&Point { previous: period.before.previous.clone(), ..commanded }, &point.input, outputs, *weight))
        };
        period.substep_samples.iter().map(build_inner).collect()
    }

    /// The outputs at the period's start, without noise or sensor delay.
    pub fn true_outputs(&self, period: &Period<'g>) -> Vec<Expr<'g>> {
        let point = Point { input: self.acting.clone(), previous: self.acting.clone(), ..period.before.clone() };
        self.scenario.model.sensors.call(self.graph, &point.arguments())
    }

    /// The sum of `value` over the periods so far.
    pub fn total(&mut self, value: Expr<'g>) -> Expr<'g> {
        let known = self
            .carried
            .iter()
            .find(|carried| carried.next == carried.variable + value)
            .map(|carried| carried.variable);
        known.unwrap_or_else(|| self.carry(self.graph.constant(0.0), |sum| sum + value))
    }

    /// Builds the metric at each sample `during` the period to find what its summaries gather, and at the case's `end`
    /// to use them.
    fn metric(&mut self, metric: &Expression, during: &[ScoredSample<'g>], end: &Names<'g>) -> Result<Expr<'g>> {
        check_summaries(metric)?;
        let (graph, mut signals) = (self.graph, Vec::new());
        for sample in during {
            let values = signals.push_mut(Vec::new());
            sample.names.evaluate_with(metric, &mut |name, arguments| {
                SUMMARIES.contains(&name).then(|| Ok(*values.push_mut(arguments[0])))
            })?;
        }
        let mut summaries = 0..signals[0].len();
        end.evaluate_with(metric, &mut |name, arguments| {
            let (summary, last) = (summaries.next()?, arguments[0]);
            let values = || signals.iter().map(|values| values[summary]);
            let average = |map: fn(Expr<'g>) -> Expr<'g>| {
                graph.sum(values().zip(during).map(|(value, sample)| sample.weight * map(value)))
            };
            Some(Ok(match name {
                "mean" => self.total(average(|value| value)) / self.count,
                "rms" => (self.total(average(Expr::square)) / self.count).sqrt(),
                "integral" => self.total(average(|value| value)) * self.scenario.rig.period,
                "peak" => self
                    .carry(graph.constant(0.0), |peak| values().fold(peak, |peak, value| peak.max(value.abs())))
                    .max(last.abs()),
                _ => last,
            }))
        })
    }
}

/// Checks that a metric has a summary, that each takes one signal, and that none holds another.
fn check_summaries(metric: &Expression) -> Result<()> {
    let mut summarised: Vec<bool> = Vec::new();
    for (term, span) in metric.formula.terms() {
        let inside = summarised.split_off(summarised.len() - term.operands());
        let is_summary = matches!(term, Term::Call(name, _) if SUMMARIES.contains(&name.as_str()));
        if is_summary && inside != [false] {
            return Err(
                metric.error_in(FormulaError::new("this takes one signal, with no other summary inside it", span))
            );
        }
        summarised.push(is_summary || inside.contains(&true));
    }
    if summarised != [true] {
        return Err(metric.error("a metric is one number for a case: use `mean`, `rms`, `integral`, `peak` or `final`"));
    }
    Ok(())
}
