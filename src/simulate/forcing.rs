//! How disturbances, changing parameters and terms in `t` act on the plant within a period.
//!
//! Most signals are constant between samples, and cost nothing more. Jumps at one or two fixed fractions of a period
//! cut every period there, which keeps a linear plant exact. Any others are located in each step as it runs.

use upright_graph::{Expr, Graph};

use super::conditions::Conditions;
use super::signal::{Profile, Signal};
use super::{Cases, Integrator, Scenario};
use crate::base::error::Result;
use crate::base::random::Stream;
use crate::model::{Point, split_delay};

/// Distinct fractions of a period up to which jumps get fixed cuts.
const FIXED_CUTS: usize = 2;
/// Cases whose signals are scanned, where those differ from case to case.
const SCANNED_CASES: usize = 8;
/// The most radians of an oscillation in a substep, so that no sampling of it aliases.
const RADIANS_PER_SUBSTEP: f64 = 1.0;
/// The most substeps that a smooth transition can demand before the audit has measured an error.
const TRANSITION_SUBSTEPS: f64 = 256.0;

/// The plan for integrating a scenario's time signals.
#[derive(Clone, Default)]
pub(super) struct Forcing {
    /// Fractions of a period at which the plant's own terms jump, and at which a disturbance does before the plant's
    /// own delay.
    plant_cuts: Vec<f64>,
    disturbance_cuts: Vec<f64>,
    /// Whether anything changes between those cuts.
    pub is_varying: bool,
    /// The signal whose events are located in each substep, and the most events that one substep can have.
    located: Option<(Signal, usize)>,
    /// The fewest substeps that resolve every oscillation and transition.
    pub least_substeps: usize,
    /// Whether something oscillates too fast for one sample in a period.
    pub has_fast_oscillation: bool,
}

impl Forcing {
    pub fn new(scenario: &Scenario) -> Result<Self> {
        let (model, task, period) = (&scenario.model, &scenario.task, scenario.rig.period);
        let is_disturbed = task.disturbance.iter().any(Option::is_some);
        let depends_on_time = is_disturbed || model.reads_time() || scenario.schedules.iter().any(Option::is_some);
        if !depends_on_time || !model.discrete.contains(&false) {
            return Ok(Self { least_substeps: 1, ..Self::default() });
        }
        let graph = Graph::new();
        let (conditions, time) = (Conditions::with_drawn_variables(scenario, &graph), graph.variable());
        let drawn: Vec<_> = conditions.columns.iter().copied().filter(|column| column.value().is_none()).collect();
        let point = Point { parameters: conditions.parameters(time)?, time, ..model.unknown_point(&graph) };
        let rates = model.dynamics.call(&graph, &point.arguments()).into_iter().zip(&model.discrete);
        let rates: Vec<_> = rates.filter_map(|(rate, discrete)| (!discrete).then_some(rate)).collect();
        let delayed = conditions.disturbed(&vec![graph.constant(0.0); model.inputs.len()], time)?;
        let [plant, disturbance, whole] = [&rates, &conditions.disturbances(time)?, &[&rates[..], &delayed].concat()]
            .map(|outputs| Signal::new(outputs, time, &drawn));

        let cases = Cases::training(scenario, Stream::new(0).named("forcing"));
        let drawn_columns = || cases.columns.iter().filter(|column| column.draw.varies());
        let scan = |signal: &Signal, case: usize| {
            let values: Vec<f64> = drawn_columns().map(|column| cases.value(column, case)).collect();
            signal.scan(&values, period, scenario.duration())
        };
        let profiles: Vec<_> =
            (0..if drawn.is_empty() { 1 } else { SCANNED_CASES }).map(|case| scan(&whole, case)).collect();
        let substeps = |profile: &Profile| {
            let oscillations = profile.frequencies.iter().map(|frequency| frequency * period / RADIANS_PER_SUBSTEP);
            oscillations.fold((profile.transition_rate * period / 4.0).min(TRANSITION_SUBSTEPS), f64::max)
        };
        let least_substeps = profiles.iter().map(substeps).fold(1.0, f64::max).ceil() as usize;

        let find_cuts = |signal: &Signal| {
            find_fractions(
                &Some(signal).filter(|one| one.count_parametric_crossings() == 0).map(|one| scan(one, 0))?,
                period,
            )
        };
        let cuts =
            find_cuts(&plant).zip(find_cuts(&disturbance)).filter(|(own, added)| own.len() + added.len() <= FIXED_CUTS);
        let is_euler = scenario.rig.integrator == Some(Integrator::Euler);
        let mut frequencies = profiles.iter().flat_map(|profile| &profile.frequencies);
        let has_fast_oscillation = !is_euler && frequencies.any(|frequency| frequency * period > RADIANS_PER_SUBSTEP);
        let unplanned = Self { is_varying: true, least_substeps, has_fast_oscillation, ..Self::default() };
        Ok(match cuts {
            // Euler's method stands for another simulator's, whose steps are all equal.
            Some((own, added)) if is_euler => {
                Self { is_varying: whole.is_smooth || own.len() + added.len() > 0, ..unplanned }
            }
            None if is_euler => unplanned,
            Some((plant_cuts, mut disturbance_cuts)) => {
                // A disturbance begins, and may jump, on a sample. The plant's own delay moves that into the period.
                disturbance_cuts.extend(is_disturbed.then_some(0.0));
                Self { plant_cuts, disturbance_cuts, is_varying: whole.is_smooth, ..unplanned }
            }
            None => {
                let seen = |profile: &Profile| {
                    profile.count_events_within(period / least_substeps as f64) + usize::from(profile.is_truncated)
                };
                // Events at drawn times may coincide in a case that was not scanned.
                let coincident = whole.count_parametric_crossings().saturating_sub(1).min(2);
                let event_count = profiles.iter().map(seen).fold(1, usize::max) + coincident;
                Self { located: Some((whole, event_count)), ..unplanned }
            }
        })
    }

    /// The fractions of a `period` at which every period is cut.
    pub fn build_cuts<'g>(&self, conditions: &Conditions<'_, 'g>, period: f64) -> Result<Vec<Expr<'g>>> {
        let delay = conditions.own_delay()?.max(0.0);
        let delayed = self.disturbance_cuts.iter().map(|fraction| split_delay(delay + fraction * period, period).1);
        Ok(delay.graph().constants(&self.plant_cuts).into_iter().chain(delayed).collect())
    }

    /// The most pieces that a substep is split into.
    pub fn count_segments(&self) -> usize {
        1 + self.located.as_ref().map_or(0, |(_, event_count)| *event_count)
    }

    /// `start`, the events up to `end`, and `end`. An event that does not happen is at `end` too. `drawn` holds the
    /// columns that differ from case to case.
    pub fn split<'g>(&self, start: Expr<'g>, end: Expr<'g>, tolerance: f64, drawn: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let mut edges = vec![start];
        if let Some((signal, event_count)) = &self.located {
            for index in 0..*event_count {
                edges.push(signal.find_next_event(edges[index], end, start.graph().constant(tolerance), drawn));
            }
        }
        edges.push(end);
        edges
    }
}

/// The distinct fractions of a `period` at which events fall between samples, unless there are too many or the scan
/// was cut short.
fn find_fractions(profile: &Profile, period: f64) -> Option<Vec<f64>> {
    let mut fractions = vec![0.0, 1.0];
    for periods in profile.events.iter().map(|time| time / period) {
        let is_known = fractions.iter().any(|known| (periods.fract() - known).abs() < 1e-8 + 1e-14 * periods);
        fractions.extend((!is_known).then_some(periods.fract()));
        if fractions.len() > 2 + FIXED_CUTS {
            return None;
        }
    }
    (!profile.is_truncated).then(|| fractions.split_off(2))
}
