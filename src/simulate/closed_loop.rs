//! A scenario and a law, compiled to a tape.

use std::collections::HashSet;
use std::sync::Arc;

use upright_graph::{Expr, Graph, Machine, Real, Routine, Slot, Tape};

use super::circuit::{Carried, Circuit, Period};
use super::delay::{DelayLine, Ring};
use super::integrate::{Stepper, Transitions};
use super::non_finite::NonFiniteProbe;
use super::{Case, Recorded, Scenario, SearchTerms, Status};
use crate::base::error::Result;
use crate::base::policy::Policy;
use crate::controller::{Boxes, Law, Limit, observation};

/// The tape's routines: load the lanes that have fresh cases, run a period, work out the results, find
/// what is observed from outside, and measure a period's error.
const START: usize = 0;
pub(super) const STEP: usize = 1;
pub(super) const FINISH: usize = 2;
pub(super) const OBSERVE: usize = 3;
pub(super) const INSPECT: usize = 4;

/// What a closed loop is compiled for. Work that the purpose does not need is left out.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Every result, and the [`Diagnostics`](super::Diagnostics).
    Test,
    /// The status, the time and the score.
    Tune,
    /// The same, and the diagnostics that these terms ask for.
    Search(SearchTerms<'a>),
    /// What each period starts from, to find the operation that turns a case non-finite.
    Diagnose,
    /// Every period's signals.
    Record,
    /// Every result, and after the diagnostics each state's peak, and then each state's largest local error.
    Audit,
    /// Only whether a case has failed, and which of these boxes it is in. The law's open numbers change every period.
    Learn(&'a Boxes),
    /// The measurements and references, each period's cost, and every result. The open numbers change likewise, and a
    /// case stops when its time is up too.
    Step,
    /// The same with the status for its only result, and the references of these outputs alone.
    Play(&'a [usize]),
}

pub struct ClosedLoop {
    pub(super) tape: Tape,
    /// Whether the plant is stepped without integration error.
    pub exact: bool,
    pub(super) intake: Intake,
    pub(super) gains: Vec<Slot>,
    pub(super) noise: Vec<Slot>,
    pub(super) lines: Vec<DelayLine>,
    pub(super) carried: Vec<Slot>,
    /// Those, and all else that a case under way needs kept; and then so many that only a case about to start does.
    pub(super) lasting: Vec<Slot>,
    pub(super) starts: usize,
    /// Set by the caller in the lanes that hold a new case, and in those that hold any.
    fresh: Slot,
    pub(super) active: Slot,
    /// Whether a case has ended before its time, if any can.
    pub(super) stop: Option<Slot>,
    pub(super) steps: usize,
    pub(super) observed: Vec<Slot>,
    /// Who is shown those, if the law is external.
    pub(super) policy: Option<Arc<dyn Policy>>,
    pub(super) cost: Slot,
    pub(super) results: Vec<Slot>,
    /// How many of those are diagnostics.
    pub(super) diagnostic_count: usize,
    pub(super) probe: Option<NonFiniteProbe>,
    /// Those of an audit, which its inspector keeps.
    pub(super) peaks: Vec<Slot>,
    pub(super) recorded: Option<Recorded<Vec<Slot>>>,
}

impl ClosedLoop {
    pub fn new(scenario: &Scenario, law: &Law, limits: &[Limit], substeps: usize, purpose: Purpose) -> Result<Self> {
        Self::compile(scenario, law, limits, substeps, purpose).map_err(|error| error.at(&scenario.place))
    }

    fn compile(scenario: &Scenario, law: &Law, limits: &[Limit], substeps: usize, purpose: Purpose) -> Result<Self> {
        let graph = Graph::new();
        let mut circuit = Circuit::new(&graph, scenario)?;
        let exact = circuit.is_exact();
        circuit.stepper.evaluations = matches!(purpose, Purpose::Diagnose).then(Default::default);
        let period = circuit.wire(law, limits, substeps, matches!(purpose, Purpose::Audit))?;
        let mut judgement = circuit.judge(&period, !matches!(purpose, Purpose::Tune | Purpose::Search(_)))?;
        if let Purpose::Play(_) = purpose {
            judgement.results.truncate(1);
        } else if !matches!(purpose, Purpose::Test | Purpose::Audit | Purpose::Step) {
            judgement.results.truncate(4);
            judgement.results.push(graph.constant(f64::NAN));
        }
        let (mut is_cut_out, mut diagnostics) = (law.read_cut_out(&period.memory), Vec::new());
        match purpose {
            Purpose::Test | Purpose::Audit => {
                diagnostics = circuit.build_test_diagnostics(&period, &judgement, limits)?
            }
            Purpose::Search(terms) => {
                let (trips, columns) = circuit.build_search_diagnostics(&period, terms)?;
                is_cut_out = (!trips.is_zero()).then(|| circuit.carry(graph.constant(0.0), |_| trips));
                (judgement.failed, diagnostics) = (judgement.failed.or(trips), columns);
            }
            _ => {}
        }
        if let Some(is_cut_out) = is_cut_out {
            judgement.results[0] =
                is_cut_out.select(graph.constant(f64::from(Status::CutOut as u8)), judgement.results[0]);
        }
        judgement.results.extend(&diagnostics);
        let [fresh, active, stop, cost] = [(); 4].map(|()| graph.variable());
        let mut inspect = Routine::new();
        if let Some(finer) = &period.finer {
            let errors: Vec<_> = finer.iter().zip(&period.after.state).map(|(&finer, &state)| finer - state).collect();
            let sizes: Vec<_> =
                period.before.state.iter().zip(finer).map(|(before, after)| after.abs().max(before.abs())).collect();
            for value in sizes.into_iter().chain(errors) {
                let peak = graph.variable();
                inspect.push((peak, active.select(peak.max(value.abs()), peak)));
            }
        }

        let mut step = circuit.line_steps.clone();
        let stops = match purpose {
            // Tuning need not know just when a case broke.
            Purpose::Tune | Purpose::Search(_) => judgement.failed,
            Purpose::Step | Purpose::Play(_) => {
                judgement.failed.or(judgement.broken).or(circuit.count.at_least((scenario.task.steps - 1) as f64))
            }
            _ => judgement.failed.or(judgement.broken),
        }
        .and(active);
        step.extend((!stops.is_zero()).then_some((stop, stops)));
        let mut finish = Routine::new();
        let mut observe = Routine::new();
        let mut streamed = [&circuit.noise[..], &circuit.taps, &[fresh, active]].concat();
        let observed = match purpose {
            Purpose::Learn(boxes) => {
                judgement.results.clear();
                vec![boxes.number(&period.measured, &period.before.reference)]
            }
            Purpose::Step => [&period.measured[..], &period.before.reference].concat(),
            Purpose::Play(tracked) => observation(&period.measured, &period.before.reference, tracked),
            _ => law
                .external
                .as_ref()
                .map(|external| observation(&period.measured, &period.before.reference, &external.tracked))
                .unwrap_or_default(),
        };
        step.extend(matches!(purpose, Purpose::Step | Purpose::Play(_)).then_some((cost, judgement.cost)));
        streamed.extend(circuit.gains.iter().filter(|_| !observed.is_empty()));
        let observed = assign(&graph, &mut observe, &observed);
        let results = assign(&graph, &mut finish, &judgement.results);
        let recorded = (matches!(purpose, Purpose::Record)).then(|| record(&circuit, &period, &mut step, &mut finish));
        let probe = matches!(purpose, Purpose::Diagnose)
            .then(|| NonFiniteProbe::new(&circuit, &period, law, judgement.cost, &mut step));
        let carried = needed(
            &graph,
            &circuit.carried,
            step.iter().chain(&finish).chain(&observe).chain(&inspect).map(|&(_, value)| value).collect(),
        );
        let mut start = circuit.line_starts.clone();
        start.extend(carried.iter().map(|carried| (carried.variable, fresh.select(carried.first, carried.variable))));
        step.extend(carried.iter().map(|carried| (carried.variable, carried.next)));

        let intake = Intake::new(&circuit.conditions.columns, circuit.stepper);
        let slots = |variables: &[Expr]| variables.iter().map(|variable| variable.slot()).collect::<Vec<_>>();
        let carried: Vec<_> = carried.iter().map(|carried| carried.variable.slot()).collect();
        let (starts, drawn) =
            intake.slots.split_at(intake.drawn.partition_point(|&column| column < scenario.model.states.len()));
        Ok(Self {
            lasting: [&carried[..], drawn, &slots(&circuit.noise), &slots(&circuit.taps), &[active.slot()], starts]
                .concat(),
            starts: starts.len(),
            peaks: inspect.iter().map(|(peak, _)| peak.slot()).collect(),
            tape: Tape::compile(&graph, &streamed, &[start, step, finish, observe, inspect]),
            exact,
            intake,
            gains: slots(&circuit.gains),
            noise: slots(&circuit.noise),
            lines: circuit.lines,
            carried,
            fresh: fresh.slot(),
            active: active.slot(),
            stop: (!stops.is_zero()).then(|| stop.slot()),
            steps: scenario.task.steps,
            observed,
            policy: law.external.as_ref().map(|external| external.policy.clone()),
            cost: cost.slot(),
            results,
            diagnostic_count: diagnostics.len(),
            probe,
            recorded,
        })
    }

    /// Starts the cases whose values have just been put into the `fresh` lanes.
    pub(super) fn start<T: Real>(&self, machine: &mut Machine<T>, rings: &mut [Ring<T>], fresh: &[usize]) {
        let row = machine.row_mut(self.fresh);
        row.fill(T::default());
        fresh.iter().for_each(|&lane| row[lane] = T::narrow(1.0));
        machine.prepare();
        machine.run(START);
        rings.iter_mut().for_each(|ring| ring.reset(machine, fresh));
    }

    /// Copies out a lane's results, once the finish has run.
    #[inline]
    pub(super) fn read_results<T: Real>(&self, machine: &Machine<T>, lane: usize, row: &mut [f64]) {
        row.iter_mut().zip(&self.results).for_each(|(value, &slot)| *value = machine.row(slot)[lane].widen());
    }

    /// Takes a lane out of use. It must not run away to huge angles, which are slow for its neighbours; NaN costs nothing.
    pub(super) fn idle<T: Real>(&self, machine: &mut Machine<T>, lane: usize) {
        machine.row_mut(self.active)[lane] = T::default();
        self.carried.iter().for_each(|&slot| machine.row_mut(slot)[lane] = T::narrow(f64::NAN));
    }

    /// A case as this loop's lanes take it: the drawn values, and any transition matrices that follow from them.
    pub fn prepare(&self, case: &Case) -> Case {
        Case { values: self.intake.values(case), noise: case.noise }
    }
}

/// How a case's values reach the lanes.
pub(super) struct Intake {
    /// Which of them are drawn. The entries of any transitions follow those.
    drawn: Vec<usize>,
    transitions: Option<Transitions>,
    pub slots: Vec<Slot>,
}

impl Intake {
    pub fn new<'g>(columns: &[Expr<'g>], stepper: Stepper<'_, 'g>) -> Self {
        let drawn: Vec<usize> = (0..columns.len()).filter(|&column| columns[column].value().is_none()).collect();
        let per_case: Vec<_> = drawn.iter().map(|&column| columns[column]).collect();
        let (entries, transitions) = stepper.finish(&per_case);
        Self { drawn, transitions, slots: per_case.into_iter().chain(entries).map(Expr::slot).collect() }
    }

    /// Puts a case into a lane.
    #[inline]
    pub fn load<T: Real>(&self, case: &Case, machine: &mut Machine<T>, lane: usize) {
        let mut set = |(&slot, value)| machine.row_mut(slot)[lane] = T::narrow(value);
        match self.transitions {
            None => self.slots.iter().zip(self.drawn.iter().map(|&column| case.values[column])).for_each(&mut set),
            Some(_) => self.slots.iter().zip(self.values(case)).for_each(&mut set),
        }
    }

    fn values(&self, case: &Case) -> Vec<f64> {
        let mut values: Vec<f64> = self.drawn.iter().map(|&column| case.values[column]).collect();
        if let Some(transitions) = &self.transitions {
            values.extend(transitions.entries(&values));
        }
        values
    }
}

/// Has `routine` leave `values` where they can be read.
fn assign<'g>(graph: &'g Graph, routine: &mut Routine<'g>, values: &[Expr<'g>]) -> Vec<Slot> {
    values.iter().map(|&value| routine.push_mut((graph.variable(), value)).0.slot()).collect()
}

/// Each step leaves the signals at its start. The finish leaves those at the case's end, but for the controller's.
fn record<'g>(
    circuit: &Circuit<'_, 'g>,
    period: &Period<'g>,
    step: &mut Routine<'g>,
    finish: &mut Routine<'g>,
) -> Recorded<Vec<Slot>> {
    let (graph, now) = (circuit.graph, &period.before);
    let mut plant = |values: &[Expr<'g>]| {
        let slots = assign(graph, step, values);
        finish.extend(&step[step.len() - values.len()..]);
        slots
    };
    let (time, state, parameters) = (plant(&[now.time]), plant(&now.state), plant(&now.parameters));
    let (outputs, reference) = (plant(&circuit.true_outputs(period)), plant(&now.reference));
    let [measured, commands, previous, memory] =
        [&period.measured, &now.input, &now.previous, &period.memory].map(|values| assign(graph, step, values));
    Recorded { time, state, parameters, outputs, reference, measured, commands, previous, memory }
}

/// The carried variables that `values` depend on, now or through earlier periods.
pub(super) fn needed<'g>(graph: &'g Graph, carried: &[Carried<'g>], mut values: Vec<Expr<'g>>) -> Vec<Carried<'g>> {
    let mut kept = Vec::new();
    loop {
        let read: HashSet<Slot> = graph.variables_in(&values).into_iter().map(Expr::slot).collect();
        let reached: Vec<_> =
            carried.iter().copied().filter(|carried| read.contains(&carried.variable.slot())).collect();
        if reached.len() == kept.len() {
            return kept;
        }
        values.extend(reached.iter().map(|carried| carried.next));
        kept = reached;
    }
}
