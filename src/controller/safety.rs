//! The guard round every law: its gate, bad samples, and taking over from a manual command.
//!
//! It is one more law, so simulation, a program and exported code all run the same graph.

use serde::{Deserialize, Serialize};
use upright_graph::{Expr, Function, Graph};

use super::{Controller, Law, LawBuilder, Limit};

/// Bad samples in a row through which the last command is held.
pub const HOLD: usize = 3;

/// Whether a controller is in control, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    /// It is.
    Engaged,
    /// It waits for its gate, and gives the safe command.
    NotEngaged,
    /// It gives the safe command until it is started again.
    CutOut,
    /// A measurement, a reference or the result was not finite. The memory is as it was. The last command is held for
    /// three such periods in a row, and then the safe command is given.
    BadSample,
}

impl Control {
    pub(crate) const ALL: [Self; 4] = [Self::Engaged, Self::NotEngaged, Self::CutOut, Self::BadSample];
}

/// What the cell [`PHASE`] holds.
#[derive(Clone, Copy)]
pub enum Phase {
    Fresh,
    Waiting,
    Engaged,
    CutOut,
    /// The last command was a manual one.
    HandedOver,
}

pub const PHASE: &str = "safety phase";
pub const STATUS: &str = "safety status";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Safety {
    /// Control begins once all of these hold, and ends for good once any of those does.
    pub engage: Vec<Condition>,
    pub cut_out: Vec<Condition>,
    /// For each input, while it is not in control.
    pub command: Vec<f64>,
    /// Seconds over which a manual command's difference from the law's fades.
    pub handover: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub text: String,
    /// Of the measurements and then the references.
    pub function: Function,
}

impl Safety {
    pub fn has_gate(&self) -> bool {
        !(self.engage.is_empty() && self.cut_out.is_empty())
    }

    /// Takes on the conditions of `other` too.
    pub fn join(&mut self, other: &Self) {
        for (own, others) in [(&mut self.engage, &other.engage), (&mut self.cut_out, &other.cut_out)] {
            let new: Vec<_> =
                others.iter().filter(|other| own.iter().all(|own| own.function != other.function)).cloned().collect();
            own.extend(new);
        }
    }

    /// Whether control may begin, and whether it must end.
    pub fn gate<'g>(&self, measured: &[Expr<'g>], reference: &[Expr<'g>]) -> [Expr<'g>; 2] {
        let (graph, arguments) = (measured[0].graph(), [measured, reference].concat());
        let holds = |condition: &Condition| condition.function.call(graph, &arguments)[0];
        let tripped = self.cut_out.iter().map(holds).fold(graph.constant(0.0), Expr::or);
        [self.engage.iter().map(holds).fold(!tripped, Expr::and), tripped]
    }

    pub(super) fn fits(&self, outputs: usize, inputs: usize) -> bool {
        self.engage.iter().chain(&self.cut_out).all(|condition| condition.function.shape() == (2 * outputs, 1))
            && self.command.len() == inputs
            && self.handover >= 0.0
    }
}

impl Law {
    /// Whether the guard has cut out, given its `memory`, if this is a guarded law.
    pub fn read_cut_out<'g>(&self, memory: &[Expr<'g>]) -> Option<Expr<'g>> {
        Some(memory[self.memory.iter().rposition(|name| name == PHASE)?].equals(f64::from(Phase::CutOut as u8)))
    }
}

/// Where a guarded law runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// There is no manual command, and a law that overflows is to fail its case.
    Simulation,
    Rig,
}

impl Controller {
    /// The safe commands, within these limits.
    pub(crate) fn safe_commands(&self, limits: &[Limit]) -> Vec<f64> {
        self.safety
            .command
            .iter()
            .zip(limits)
            .map(|(command, limit)| command.clamp(limit.range().0, limit.range().1))
            .collect()
    }

    /// The law inside its guard. The law's own memory comes first, and all memory starts at zero.
    pub(crate) fn guarded(&self, limits: &[Limit], setting: Setting) -> Law {
        let graph = Graph::new();
        let mut law = LawBuilder::new(&graph, self.outputs.len(), self.inputs.len());
        let (signals, zero) = (law.signals.clone(), graph.constant(0.0));
        let cells: Vec<_> = self.law.memory.iter().map(|name| law.remember(name, zero)).collect();
        let [phase, missed, status] = [PHASE, "safety missed", STATUS].map(|name| law.remember(name, zero));
        let code = |phase: Phase| graph.constant(f64::from(phase as u8));
        let was_engaged = phase.equals(code(Phase::Engaged));
        let is_handed = if setting == Setting::Rig { phase.equals(code(Phase::HandedOver)) } else { zero };

        let open: Vec<_> = (0..self.law.gains).map(|_| law.gain()).collect();
        let firsts = self.law.start(&signals, &open);
        let memory: Vec<_> = cells.iter().zip(firsts).map(|(&cell, first)| was_engaged.select(cell, first)).collect();
        let step = self.law.step(&signals, &memory, &open);
        let (mut wanted, mut updates) = (step.commands, cells.into_iter().zip(step.memory).collect::<Vec<_>>());
        let mut is_sound = !zero;
        if setting == Setting::Rig {
            // The difference fades as an offset, so the loop has its whole gain from the first period.
            let fade = law.remember("safety fade", zero);
            let share = was_engaged.select(fade, is_handed);
            updates.push((fade, (share - (self.period / self.safety.handover).min(1.0)).max(0.0)));
            for (input, name) in self.inputs.iter().enumerate() {
                let (cell, manual) = (law.remember(format!("safety offset({name})"), zero), signals.previous[input]);
                let offset = was_engaged.select(cell, manual - wanted[input]);
                updates.push((cell, offset));
                wanted[input] = is_handed.select(manual, law.limited(input, wanted[input] + share * offset));
            }
            is_sound = all_finite(wanted.iter().copied().chain(updates.iter().map(|&(_, next)| next)), &graph);
        }

        let is_good = all_finite(signals.measured.iter().chain(&signals.reference).copied(), &graph);
        let [may_engage, tripped] = self.safety.gate(&signals.measured, &signals.reference);
        let is_cut = phase.equals(code(Phase::CutOut)).or(is_good.and(tripped).and(was_engaged));
        let is_open = was_engaged.or(may_engage).and(!is_cut);
        let controls = is_good.and(is_open).and(is_sound);
        let is_bad = (!is_good).or(is_open.and(!is_sound)).and(!is_cut);
        let is_paused = is_bad.and(was_engaged.or(is_handed));

        updates.into_iter().for_each(|(cell, next)| law.update(cell, controls.select(next, cell)));
        law.update(missed, is_bad.select((missed + 1.0).min(HOLD as f64), zero));
        let idle = is_cut.select(code(Phase::CutOut), is_paused.select(phase, code(Phase::Waiting)));
        law.update(phase, controls.select(code(Phase::Engaged), idle));
        let [engaged, not_engaged, cut_out, bad_sample] =
            Control::ALL.map(|control| graph.constant(f64::from(control as u8)));
        law.update(status, controls.select(engaged, is_cut.select(cut_out, is_bad.select(bad_sample, not_engaged))));

        let holds = is_paused.and(missed.less(HOLD as f64));
        let each = wanted.into_iter().zip(signals.previous).zip(graph.constants(&self.safe_commands(limits)));
        // The safe command comes at once, whatever the rate limit.
        let mut law = law.finish_unlimited(
            each.map(|((wanted, last), safe)| controls.select(wanted, holds.select(last, safe))).collect(),
        );
        law.external.clone_from(&self.law.external);
        law
    }
}

/// A sum is finite only if its terms are, and x − x is zero only for a finite x.
pub(super) fn all_finite<'g>(values: impl Iterator<Item = Expr<'g>>, graph: &'g Graph) -> Expr<'g> {
    let sum = graph.sum(values);
    !sum.binary(upright_graph::Binary::Sub, sum)
}
