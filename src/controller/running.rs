//! A controller away from its study, as a program steps it and as it is exported.

use upright_graph::{Expr, Function, Graph, Machine, Real, Slot, Tape};

use super::safety::{PHASE, Phase, STATUS, Setting, all_finite};
use super::{Control, Controller, Signals};
use crate::base::error::{Error, Result};

/// One period of a guarded controller. Its state starts as zeros.
pub(crate) struct Deployed {
    /// From the measurements, the references and the state, to the next state.
    pub step: Function,
    /// The state's cells: the last commands, the law's memory, and the guard's.
    pub cells: Vec<String>,
    pub phase: usize,
    pub status: usize,
}

impl Controller {
    pub(crate) fn deployed(&self) -> Deployed {
        let (graph, law) = (Graph::new(), self.guarded(&self.limits, Setting::Rig));
        let cells: Vec<_> =
            self.inputs.iter().map(|name| format!("last {name}")).chain(law.memory.iter().cloned()).collect();
        // The guard's cells come last, whatever a law has named its own.
        let [phase, status] =
            [PHASE, STATUS].map(|name| cells.iter().rposition(|cell| cell == name).unwrap_or_default());
        let [measured, reference, state] =
            [self.outputs.len(), self.outputs.len(), cells.len()].map(|size| graph.variables(size));
        let (last, memory) = state.split_at(self.inputs.len());

        let [is_fresh, is_handed] =
            [Phase::Fresh, Phase::HandedOver].map(|one| state[phase].equals(f64::from(one as u8)));
        let previous = self.safe_commands(&self.limits).into_iter().enumerate().map(|(input, safe)| {
            let (last, (low, high)) = (last[input], self.limits[input].range());
            let manual = all_finite([last].into_iter(), &graph).select(last.clamp(low, high), graph.constant(safe));
            is_fresh.select(graph.constant(self.operating_inputs[input]), is_handed.select(manual, last))
        });
        let signals = Signals::new(&measured, &reference, &previous.collect::<Vec<_>>(), &self.limits, self.period);
        let next = law.step(&signals, memory, &[]);
        let step = Function::new(
            &graph,
            &[&measured[..], &reference, &state].concat(),
            &[next.commands, next.memory].concat(),
        );
        Deployed { step, cells, phase, status }
    }

    /// Begins control from the operating point's input.
    pub fn start(&self) -> Running {
        self.start_many(1)
    }

    /// The same for so many copies, each with a memory of its own, that are stepped together.
    pub fn start_many(&self, copies: usize) -> Running {
        Running::new(self, copies)
    }

    /// Goes on from what [`Running::state`] gave.
    ///
    /// # Errors
    /// If `state` has another length, or holds a value that this controller's guard never leaves.
    pub fn resume(&self, state: &[f64]) -> Result<Running> {
        let Deployed { cells, phase, status, .. } = self.deployed();
        if state.is_empty() || !state.len().is_multiple_of(cells.len()) {
            return Err(Error::input(format!(
                "`state` has length {}, and is that of another controller; expected a positive multiple of {}",
                state.len(),
                cells.len()
            )));
        }
        for copy in state.chunks(cells.len()) {
            let is_code = |value: f64, last: u8| (0..=last).any(|code| f64::from(code) == value);
            let is_valid = |&(cell, &value): &(usize, &f64)| match cell {
                _ if cell == phase => is_code(value, Phase::HandedOver as u8),
                _ if cell == status => is_code(value, Control::BadSample as u8),
                // A manual command is checked when it is taken over.
                _ if cell < self.inputs.len() && copy[phase] == f64::from(Phase::HandedOver as u8) => true,
                _ if cell < self.inputs.len() && copy[phase] != f64::from(Phase::Fresh as u8) => {
                    (self.limits[cell].range().0..=self.limits[cell].range().1).contains(&value) && value.is_finite()
                }
                _ => value.is_finite(),
            };
            if let Some((cell, value)) = copy.iter().enumerate().find(|entry| !is_valid(entry)) {
                return Err(Error::input(format!(
                    "`state` has {value} for `{}`, which this controller never holds there",
                    cells[cell]
                )));
            }
        }
        Ok(Running { states: state.into(), ..self.start_many(state.len() / cells.len()) })
    }

    /// Whether a command depends on earlier periods.
    pub fn remembers(&self) -> bool {
        !self.law.memory.is_empty()
            || self.law.reads_previous(self.outputs.len(), self.inputs.len())
            || self.safety.has_gate()
            || self.limits.iter().any(|limit| limit.rate.is_some())
    }

    /// The names of what the controller remembers between periods.
    pub fn memory(&self) -> &[String] {
        &self.law.memory
    }
}

/// Copies of a controller in use, with their memory. Each slice holds one copy's numbers after another's.
#[derive(Clone)]
pub struct Running<T: Real = f64> {
    machine: Machine<T>,
    /// Of the measurements, the references and the state.
    slots: [Vec<Slot>; 3],
    /// Places in a copy's state.
    memory: std::ops::Range<usize>,
    phase: usize,
    status: usize,
    default_reference: Vec<f64>,
    pub(crate) states: Vec<f64>,
    commands: Vec<f64>,
}

impl<T: Real> Running<T> {
    pub(crate) fn new(controller: &Controller, copies: usize) -> Self {
        let (graph, Deployed { step, cells, phase, status }) = (Graph::new(), controller.deployed());
        let (outputs, inputs) = (controller.outputs.len(), controller.inputs.len());
        let variables = [outputs, outputs, cells.len()].map(|size| graph.variables(size));
        let routine = variables[2].iter().copied().zip(step.call(&graph, &variables.concat())).collect();
        let mut machine = Machine::new(&Tape::compile(&graph, &variables.concat(), &[routine]), copies);
        machine.prepare();
        Self {
            machine,
            slots: variables.map(|group| group.into_iter().map(Expr::slot).collect()),
            memory: inputs..inputs + controller.law.memory.len(),
            phase,
            status,
            default_reference: controller.operating_outputs.clone(),
            states: vec![0.0; copies * cells.len()],
            commands: vec![0.0; copies * inputs],
        }
    }

    /// How many copies there are.
    pub fn copies(&self) -> usize {
        self.states.len() / self.slots[2].len()
    }

    /// The commands for one period. They are always finite and within the limits; [`Running::status`] says whether they
    /// are the law's. Without a `reference`, the controller holds the operating point. One reference may serve all copies.
    ///
    /// # Errors
    /// If `measured` or `reference` does not have one number for each output.
    pub fn step(&mut self, measured: &[f64], reference: Option<&[f64]>) -> Result<&[f64]> {
        let (outputs, reference) = (self.default_reference.len(), reference.unwrap_or(&self.default_reference));
        if measured.len() != outputs * self.copies() || ![outputs, measured.len()].contains(&reference.len()) {
            return Err(Error::input(format!("the controller takes {outputs} measurements and as many references")));
        }
        let (cells, inputs, lanes) = (self.slots[2].len(), self.memory.start, self.machine.lanes());
        let [measurements, references, state] = &self.slots;
        let is_shared = reference.len() < measured.len();
        if is_shared {
            references
                .iter()
                .zip(reference)
                .for_each(|(&slot, &value)| self.machine.row_mut(slot).fill(T::narrow(value)));
        }
        for (first, states) in (0..).step_by(lanes).zip(self.states.chunks_mut(lanes * cells)) {
            self.machine.scatter(measurements, &measured[first * outputs..]);
            if !is_shared {
                self.machine.scatter(references, &reference[first * outputs..]);
            }
            self.machine.scatter(state, states);
            self.machine.run(0);
            self.machine.gather(state, states);
        }
        let each = self.commands.chunks_exact_mut(inputs).zip(self.states.chunks_exact(cells));
        each.for_each(|(commands, state)| commands.copy_from_slice(&state[..inputs]));
        Ok(&self.commands)
    }

    /// All that the copies carry to the next period.
    pub fn state(&self) -> &[f64] {
        &self.states
    }

    /// Forgets everything, a cut-out too.
    pub fn reset(&mut self) {
        self.states.fill(0.0);
    }

    /// Starts afresh from the `manual` commands that are acting now. If the next step engages, it gives those, and their
    /// difference from the law's then fades.
    ///
    /// # Errors
    /// If `manual` does not have one number for each input.
    pub fn take_over(&mut self, manual: &[f64]) -> Result<()> {
        let inputs = self.memory.start;
        if manual.len() != self.commands.len() {
            return Err(Error::input(format!("the controller takes {inputs} manual commands")));
        }
        self.reset();
        for (state, manual) in self.states.chunks_mut(self.slots[2].len()).zip(manual.chunks(inputs)) {
            state[..inputs].copy_from_slice(manual);
            state[self.phase] = f64::from(Phase::HandedOver as u8);
        }
        Ok(())
    }

    /// Of one copy's last step.
    ///
    /// # Panics
    /// If there is no such copy.
    pub fn status(&self, copy: usize) -> Control {
        Control::ALL[self.states[copy * self.slots[2].len() + self.status] as usize]
    }

    /// What one copy remembers, in the order of [`Controller::memory`]. It is zero until the copy has engaged.
    ///
    /// # Panics
    /// If there is no such copy.
    pub fn memory(&self, copy: usize) -> &[f64] {
        &self.states[copy * self.slots[2].len()..][self.memory.clone()]
    }
}
