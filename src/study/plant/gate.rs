//! How many of the starts that a gate lets in are really recovered, and a narrower gate that keeps its promise.

use serde::{Deserialize, Serialize};
use upright_graph::Graph;

use super::PlantStudy;
use crate::base::error::Result;
use crate::base::number::significant;
use crate::base::progress::Meter;
use crate::base::random::Stream;
use crate::controller::Controller;
use crate::simulate::{Cases, ClosedLoop, Draw, Purpose, Scenario, Status};
use crate::study::statistics::wilson;

/// The share that a proposed gate holds, on fresh starts. The search aims higher.
const PROMISE: f64 = 0.99;
const AIM: f64 = 0.995;
/// Starts in a measurement, and in each step of the search.
const STARTS: usize = 2_000;
const SEARCHED: usize = 600;

/// The starts inside a controller's gate, in the nominal scenario.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateSummary {
    /// The condition.
    pub engage: String,
    /// Drawn evenly within it. States that it does not bound start as the task says.
    pub starts: usize,
    /// The share of them that succeed.
    pub recovered: f64,
    /// Wilson's 95 % interval for it.
    pub interval: [f64; 2],
    /// Where that share is below 99 %: a narrower gate that holds it, if there is one.
    pub proposal: Option<Box<GateSummary>>,
}

struct Trial<'a> {
    controller: &'a Controller,
    /// With starts that fill the gate's box.
    scenario: Scenario,
    closed_loop: ClosedLoop,
    stream: Stream,
}

impl PlantStudy {
    pub(super) fn gate(&self, controller: &Controller, substeps: usize) -> Result<Option<GateSummary>> {
        if controller.safety.engage.is_empty() || controller.kind == "none" {
            return Ok(None);
        }
        let (mut scenario, stream) = (self.scenarios[0].clone(), Stream::new(self.seed()).named("gate"));
        let rest = scenario.operating.state.clone();
        for state in 0..rest.len() {
            let reach = |side: f64| {
                let admits = |by: f64| {
                    let mut moved = rest.clone();
                    moved[state] += side * by;
                    admits(controller, &scenario, &moved)
                };
                let outside =
                    (-30..30).map(|power| 2_f64.powi(power)).find(|&by| !admits(by)).filter(|&by| by > 1e-9)?;
                Some(rest[state] + side * largest(outside, 30, |by| Ok(admits(by))).ok()?)
            };
            if let (Some(low), Some(high)) = (reach(-1.0), reach(1.0)) {
                scenario.task.starts.draws[state] = Draw::between(low, high);
            }
        }
        let (law, limits) = self.tested(controller, &scenario);
        let closed_loop = ClosedLoop::new(&scenario, &law, &limits, substeps, Purpose::Test)?;
        let trial = Trial { controller, scenario, closed_loop, stream };
        let Some(mut whole) = trial.measure(None, STARTS, "whole") else { return Ok(None) };
        if whole.recovered < PROMISE {
            let holds =
                |scale| Ok(trial.measure(Some(scale), SEARCHED, "search").is_some_and(|found| found.recovered >= AIM));
            let scale = largest(1.0, 6, holds)?;
            let narrower = (0..4)
                .filter(|_| scale > 0.0)
                .filter_map(|step| trial.measure(Some(scale * 0.9_f64.powi(step)), STARTS, "check"));
            whole.proposal = narrower.into_iter().find(|found| found.recovered >= PROMISE).map(Box::new);
        }
        Ok(Some(whole))
    }
}

/// By bisection, about the largest value below `beyond` that `holds`.
fn largest(mut beyond: f64, steps: usize, holds: impl Fn(f64) -> Result<bool>) -> Result<f64> {
    let mut within = 0.0;
    for _ in 0..steps {
        let middle = (within + beyond) / 2.0;
        *if holds(middle)? { &mut within } else { &mut beyond } = middle;
    }
    Ok(within)
}

/// Whether the gate opens in this state, for the operating point's reference.
fn admits(controller: &Controller, scenario: &Scenario, state: &[f64]) -> bool {
    let (graph, mut point) = (Graph::new(), scenario.operating.point());
    point.state = state.to_vec();
    let measured = graph.constants(&scenario.model.sensors.evaluate(&point.arguments()));
    !controller.safety.gate(&measured, &graph.constants(&scenario.operating.output))[0].is_zero()
}

impl Trial<'_> {
    /// The whole gate, or that part of it in which each measured state is within `scale` of its box.
    fn measure(&self, scale: Option<f64>, count: usize, purpose: &str) -> Option<GateSummary> {
        let (mut scenario, model) = (self.scenario.clone(), &self.scenario.model);
        let mut terms = Vec::new();
        for ((name, &rest), draw) in
            model.states.iter().zip(&self.scenario.operating.state).zip(&mut scenario.task.starts.draws)
        {
            let Some(scale) = scale.filter(|_| draw.varies() && model.outputs.contains(name)) else { continue };
            let (low, high) = draw.bounds();
            let reach = significant(scale * (rest - low).max(high - rest), 2);
            let size: f64 = reach.parse().ok()?;
            *draw = Draw::between(rest - size, rest + size);
            let offset = if rest == 0.0 {
                String::new()
            } else {
                format!(" {} {}", if rest < 0.0 { '+' } else { '-' }, significant(rest.abs(), 7))
            };
            terms.push(format!("abs({name}{offset}) < {reach}"));
        }
        if scale.is_some() && terms.is_empty() {
            return None;
        }
        let cases = Cases::training(&scenario, self.stream.named(purpose));
        let is_inside =
            |&case: &usize| admits(self.controller, &scenario, &cases.get(case).values[..model.states.len()]);
        let inside: Vec<usize> = (0..50 * count).filter(is_inside).take(count).collect();
        // The old conditions stay, unless the new box lies wholly inside them.
        if scale.is_none() || inside.last() != Some(&(count - 1)) {
            let old = &self.controller.safety.engage;
            let bracketed =
                |text: &String| if terms.is_empty() && old.len() == 1 { text.clone() } else { format!("({text})") };
            terms = old.iter().map(|condition| bracketed(&condition.text)).chain(terms.clone()).collect();
        }
        let outcomes = self.closed_loop.run_cases(&cases, |place| inside[place], inside.len(), Meter::SILENT);
        let recovered = outcomes.iter().filter(|outcome| outcome.status == Status::Succeeded).count();
        (!inside.is_empty()).then(|| GateSummary {
            engage: terms.join(" and "),
            starts: inside.len(),
            recovered: recovered as f64 / inside.len() as f64,
            interval: wilson(recovered, inside.len()),
            proposal: None,
        })
    }
}
