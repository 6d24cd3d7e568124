//! [safety].

use upright_graph::{Function, Graph};

use super::{Field, Table};
use crate::base::error::Result;
use crate::base::number::brief;
use crate::base::progress::Meter;
use crate::controller::{Condition, Limit, Safety, open_law};
use crate::linear::Time;
use crate::model::{Linearised, Names};
use crate::simulate::{
    Cases, ClosedLoop, Draw, Purpose, Rig, Scenario, SearchTerms, Starts, Status, Task, substeps_for,
};

/// Periods of a handover.
const HANDOVER: f64 = 20.0;

/// Adds to `chosen` if the safe command is other than zero by default.
pub fn read(table: &Table, nominal: &Scenario, chosen: &mut Vec<String>) -> Result<Safety> {
    table.allow(&["engage", "cut_out", "command", "handover"])?;
    let (model, rig) = (&nominal.model, &nominal.rig);
    let condition = |field: &Field| {
        let (graph, expression) = (Graph::new(), field.expression()?);
        if let Some((state, _)) = expression.formula.names().find(|(name, _)| {
            model.states.iter().any(|state| state == name) && !model.outputs.iter().any(|output| output == name)
        }) {
            return Err(field.error(format!("uses `{state}`, which no sensor measures: use the outputs")));
        }
        let (mut names, signals) = (Names::new(&graph), graph.variables(2 * model.outputs.len()));
        names.define_all(&model.parameters, &graph.constants(&nominal.operating.parameters));
        names.define_all(&model.outputs, &signals);
        names.define_signals("ref", &model.outputs, &signals[model.outputs.len()..]);
        let function = Function::new(&graph, &signals, &[names.evaluate(&expression)?]);
        Ok(vec![Condition { text: expression.text().into(), function }])
    };
    let given = table.by_name("command", "input", &model.inputs, |field| Ok((field.number()?, field.clone())))?;
    let command = given.iter().cloned().zip(&rig.limits).map(|(given, limit)| match (given, limit.range()) {
        (None, (low, high)) => Ok(0_f64.clamp(low, high)),
        (Some((value, _)), (low, high)) if (low..=high).contains(&value) => Ok(value),
        (Some((_, field)), _) => Err(field.error("lies outside its limits")),
    });
    let mut safety = Safety {
        engage: table.read("engage", condition)?.unwrap_or_default(),
        cut_out: table.read("cut_out", condition)?.unwrap_or_default(),
        command: command.collect::<Result<_>>()?,
        handover: table.read("handover", Field::not_negative)?.unwrap_or(HANDOVER * rig.period),
    };
    let mut holding = safety.command.clone();
    let mut changes = Vec::new();
    for input in (0..holding.len()).filter(|&input| given[input].is_none()) {
        let (low, high) = rig.limits[input].range();
        holding[input] = nominal.operating.input[input].clamp(low, high);
        changes.push(format!("`{}` = {}", model.inputs[input], brief(holding[input])));
    }
    if holding != safety.command
        && let Some(status) = simulate_steady_command(nominal, &safety, &safety.command)
            .filter(|status| matches!(status, Status::Failed | Status::CutOut))
        && simulate_steady_command(nominal, &safety, &holding).is_some_and(Status::survived)
    {
        let condition = if status == Status::CutOut { "cut_out" } else { "fail" };
        chosen.push(format!(
            "the operating input as the safe command, {}, since zero would drive the plant into `{condition}`",
            changes.join(", ")
        ));
        safety.command = holding;
    }
    Ok(safety)
}

/// How the middle case of a stable plant ends, if it starts at its operating point and is left under `command` until
/// it has settled. `None` if the plant is not stable, has no condition to meet, or cannot be simulated.
fn simulate_steady_command(nominal: &Scenario, safety: &Safety, command: &[f64]) -> Option<Status> {
    const TIME_CONSTANTS: f64 = 12.0;
    const MOST_STEPS: f64 = 20_000.0;
    if (nominal.task.fail.is_none() && safety.cut_out.is_empty()) || nominal.operating.imbalance.is_some() {
        return None;
    }
    let (model, operating, period) = (&nominal.model, &nominal.operating, nominal.rig.period);
    let plant = Linearised::new(model, operating).ok()?.without_idle_states(&nominal.tracked());
    let slowest_decay = plant.compute_poles(period).iter().map(|pole| -pole.re).fold(period.recip(), f64::min);
    if slowest_decay <= 0.0 {
        return None;
    }
    let duration = nominal.duration().max(TIME_CONSTANTS / slowest_decay + plant.delay);
    let period = if plant.time() == Time::Continuous { period.max(duration / MOST_STEPS) } else { period };
    let scenario = Scenario {
        parameters: operating.parameters.iter().copied().map(Draw::Fixed).collect(),
        schedules: vec![None; model.parameters.len()],
        rig: Rig { period, substeps: None, integrator: None, ..nominal.rig.clone() },
        task: Task {
            steps: (duration / period).min(50.0 * MOST_STEPS) as usize,
            starts: Starts::around(operating, vec![None; model.states.len()]),
            reference: vec![None; model.outputs.len()],
            disturbance: vec![None; model.inputs.len()],
            cost: None,
            score: None,
            ..nominal.task.clone()
        },
        ..nominal.clone()
    };
    let (law, cases) = (open_law(model.outputs.len(), command.len()).with_gains(command), Cases::testing(&scenario, 0));
    let limits = vec![Limit::default(); command.len()];
    let substeps = substeps_for(&scenario, &law, &limits, &cases, 1).ok()?;
    let safety = &Safety { engage: Vec::new(), ..safety.clone() };
    let purpose = Purpose::Search(SearchTerms { safety, measure_steps: false });
    let closed_loop = ClosedLoop::new(&scenario, &law, &limits, substeps, purpose).ok()?;
    Some(closed_loop.run_cases(&cases, |case| case, 1, Meter::SILENT).get(0).status)
}
