//! Compiles assignments to instructions on registers.
//!
//! Variable `i` lives in register `i`. Constants and hoisted values keep a register for good, and everything else
//! borrows one from a pool, so that the working set stays in the first-level cache.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::fuse::{Opcode, choose};
use crate::expression::{Id, Node, Nodes};
use crate::{Expr, Graph, Unary};

/// Pairs of a variable and its new value. All are assigned at once: each value sees the old variables.
pub type Routine<'g> = Vec<(Expr<'g>, Expr<'g>)>;

/// Compiled routines, ready for a [`Machine`](crate::Machine).
#[derive(Debug, Default)]
pub struct Tape {
    pub(super) registers: usize,
    pub(super) constants: Vec<(u32, f64)>,
    pub(super) layers: Vec<PlacedLayer>,
    pub(super) tables: Vec<Arc<[f64]>>,
    pub(super) code: Arc<Code>,
}

#[derive(Debug, Default)]
pub(super) struct Code {
    pub preparation: Vec<Instruction>,
    pub routines: Vec<Vec<Instruction>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub result: u32,
    pub operands: [u32; 5],
}

#[derive(Clone, Debug)]
pub(super) struct PlacedLayer {
    pub inputs: Vec<u32>,
    pub outputs: Vec<u32>,
    pub weights: Arc<[f64]>,
    pub bias: Arc<[f64]>,
}

/// An instruction that has no registers yet. A result of `None` is one that nothing reads.
struct Step {
    opcode: Opcode,
    reads: Vec<Id>,
    writes: Vec<Option<Id>>,
}

impl Tape {
    /// Compiles `routines`.
    ///
    /// A variable is *fixed* unless a routine assigns it or it is among `streamed`, which the caller sets between
    /// runs. Work that depends on fixed variables alone is hoisted into [`Machine::prepare`](crate::Machine::prepare).
    pub fn compile(graph: &Graph, streamed: &[Expr], routines: &[Routine]) -> Self {
        let stored = graph.stored();
        let mut varies = vec![false; stored.nodes.len()];
        for variable in streamed.iter().chain(routines.iter().flatten().map(|(variable, _)| variable)) {
            varies[variable.id.index()] = true;
        }
        for (index, &node) in stored.nodes.iter().enumerate() {
            varies[index] = varies[index] || stored.operands(node).any(|operand| varies[operand.index()]);
        }

        let roots = |routine: &Routine| routine.iter().map(|(_, value)| value.id).collect::<Vec<_>>();
        let bodies: Vec<_> =
            routines.iter().map(|routine| schedule(&stored, &roots(routine), |id| varies[id.index()])).collect();
        let reads = bodies.iter().flatten().flat_map(|step| step.reads.iter().copied());
        let hoisted: Vec<_> = reads.chain(routines.iter().flat_map(roots)).filter(|id| !varies[id.index()]).collect();

        let tape =
            Self { registers: graph.variable_count() as usize, tables: stored.tables.clone(), ..Self::default() };
        let mut allocator = Allocator { stored: &stored, tape, home: vec![None; stored.nodes.len()], free: Vec::new() };
        // Hoisted values need their homes before the preparation writes them.
        for &id in &hoisted {
            allocator.register(id);
        }
        let mut code =
            Code { preparation: allocator.place(&schedule(&stored, &hoisted, |_| true), &[]), routines: Vec::new() };
        for (steps, routine) in bodies.into_iter().zip(routines) {
            let assignments: Vec<_> = routine.iter().map(|(variable, value)| (variable.id, value.id)).collect();
            code.routines.push(allocator.place(&postpone(steps, &assignments), &assignments));
        }
        Self { code: Arc::new(code), ..allocator.tape }
    }

    /// How many instructions a routine has.
    pub fn length(&self, routine: usize) -> usize {
        self.code.routines[routine].len()
    }
}

/// The steps that compute `roots`, in order, from variables, constants and the nodes that are not `included`.
fn schedule(stored: &Nodes, roots: &[Id], included: impl Fn(Id) -> bool) -> Vec<Step> {
    let computed = |id: Id| included(id) && !matches!(stored.nodes[id.index()], Node::Constant(_) | Node::Variable(_));
    let ids = || (0..stored.nodes.len() as u32).map(Id);
    let needed = stored.needed(roots.iter().copied());
    let mut uses = vec![0_u32; needed.len()];
    let readers = ids().filter(|&id| needed[id.index()] && computed(id));
    for id in readers.flat_map(|id| stored.operands(stored.nodes[id.index()])).chain(roots.iter().copied()) {
        uses[id.index()] += 1;
    }

    // Backwards, so that a node is absorbed before its own turn comes.
    let mut wanted = vec![false; needed.len()];
    roots.iter().for_each(|root| wanted[root.index()] = true);
    let mut steps: Vec<Option<Step>> = Vec::new();
    let mut angles: FxHashMap<Id, usize> = FxHashMap::default();
    for id in ids().rev().filter(|&id| needed[id.index()] && computed(id)) {
        let step = match stored.nodes[id.index()] {
            Node::Unit { layer, row: 0 } => {
                let layer = &stored.layers[layer as usize];
                let writes = (id.0..).take(layer.bias.len()).map(|unit| Some(Id(unit))).collect();
                Step { opcode: Opcode::Dense, reads: layer.inputs.clone(), writes }
            }
            Node::Unit { .. } => continue,
            _ if !wanted[id.index()] => continue,
            Node::Unary(operation @ (Unary::Sin | Unary::Cos), angle) => {
                let partner = angles.insert(angle, steps.len()).and_then(|later| steps[later].take());
                let mut writes = partner.map_or(vec![None; 2], |step| step.writes);
                writes[usize::from(operation == Unary::Cos)] = Some(id);
                Step { opcode: Opcode::SinCos, reads: vec![angle], writes }
            }
            _ => {
                let (opcode, reads) = choose(stored, id, |operand| computed(operand) && uses[operand.index()] == 1);
                Step { opcode, reads, writes: vec![Some(id)] }
            }
        };
        step.reads.iter().for_each(|read| wanted[read.index()] = true);
        steps.push(Some(step));
    }
    steps.into_iter().rev().flatten().collect()
}

/// Holds a variable's new value back until the old one is spent, where nothing needs it sooner. That saves a copy.
fn postpone(steps: Vec<Step>, assignments: &[(Id, Id)]) -> Vec<Step> {
    let mut reads: FxHashMap<Id, (usize, usize)> = FxHashMap::default();
    for (time, step) in steps.iter().enumerate() {
        step.reads.iter().for_each(|&read| reads.entry(read).or_insert((time, time)).1 = time);
    }
    let targets: FxHashMap<Id, Id> = assignments.iter().map(|&(variable, value)| (value, variable)).collect();
    let mut timed: Vec<_> = steps.into_iter().enumerate().collect();
    timed.sort_by_cached_key(|&(time, ref step)| match step.writes[..] {
        [Some(value)]
            if let Some(&(_, spent)) = targets.get(&value).and_then(|variable| reads.get(variable))
                && spent > time
                && reads.get(&value).is_none_or(|&(needed, _)| needed > spent) =>
        {
            (spent, 1)
        }
        _ => (time, 0),
    });
    timed.into_iter().map(|(_, step)| step).collect()
}

struct Allocator<'a> {
    stored: &'a Nodes,
    tape: Tape,
    /// The registers of lasting values.
    home: Vec<Option<u32>>,
    free: Vec<u32>,
}

impl Allocator<'_> {
    fn fresh(&mut self) -> u32 {
        self.tape.registers += 1;
        self.tape.registers as u32 - 1
    }

    fn borrow(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| self.fresh())
    }

    /// The register of a value that outlives a routine.
    fn register(&mut self, id: Id) -> u32 {
        let node = self.stored.nodes[id.index()];
        if let Node::Variable(slot) = node {
            return slot;
        }
        self.home[id.index()].unwrap_or_else(|| {
            let register = self.fresh();
            if let Node::Constant(number) = node {
                self.tape.constants.push((register, number.0));
            }
            *self.home[id.index()].insert(register)
        })
    }

    /// Gives `steps` their registers, and ends with the copies that `assignments` still need.
    fn place(&mut self, steps: &[Step], assignments: &[(Id, Id)]) -> Vec<Instruction> {
        let mut last_read: FxHashMap<Id, usize> = FxHashMap::default();
        for (time, step) in steps.iter().enumerate() {
            last_read.extend(step.reads.iter().map(|&read| (read, time)));
        }
        last_read.extend(assignments.iter().map(|&(_, value)| (value, usize::MAX)));
        let targets: FxHashMap<Id, Id> = assignments.iter().map(|&(variable, value)| (value, variable)).collect();

        let mut borrowed: FxHashMap<Id, u32> = FxHashMap::default();
        let mut in_variable: FxHashMap<Id, u32> = FxHashMap::default();
        let mut code = Vec::with_capacity(steps.len());
        for (time, step) in steps.iter().enumerate() {
            let held = |id| borrowed.get(id).or(in_variable.get(id)).copied();
            let reads: Vec<u32> = step.reads.iter().map(|id| held(id).unwrap_or_else(|| self.register(*id))).collect();
            let dying = step.reads.iter().filter(|id| last_read[id] == time);
            let mut released: Vec<u32> = dying.filter_map(|id| borrowed.remove(id)).collect();
            // A layer reads its inputs again after it has written; the others can write over theirs.
            let in_place = step.opcode != Opcode::Dense;
            if in_place {
                self.free.append(&mut released);
            }
            let is_spent =
                |variable: &&Id| last_read.get(variable).is_none_or(|&read| read < time + usize::from(in_place));
            let mut writes = Vec::new();
            for &write in &step.writes {
                writes.push(match write {
                    Some(id) if let Some(register) = self.home[id.index()] => register,
                    Some(id) if let Some(&variable) = targets.get(&id).filter(is_spent) => {
                        *in_variable.entry(id).or_insert(self.register(variable))
                    }
                    Some(id) if last_read.contains_key(&id) => *borrowed.entry(id).or_insert(self.borrow()),
                    _ => *released.push_mut(self.borrow()),
                });
            }
            self.free.append(&mut released);
            code.push(self.instruction(step, reads, writes));
        }

        // A variable that is both copied and overwritten is saved first.
        let copy = |result, source| Instruction { opcode: Opcode::Copy, result, operands: [source, 0, 0, 0, 0] };
        for &(variable, value) in assignments {
            let overwritten = |&(other, its_value): &(Id, Id)| other == value && its_value != value;
            let is_variable = matches!(self.stored.nodes[value.index()], Node::Variable(_));
            if is_variable && variable != value && !borrowed.contains_key(&value) && assignments.iter().any(overwritten)
            {
                let saved = self.borrow();
                code.push(copy(saved, self.register(value)));
                borrowed.insert(value, saved);
            }
        }
        for &(variable, value) in assignments {
            let source =
                borrowed.get(&value).or(in_variable.get(&value)).copied().unwrap_or_else(|| self.register(value));
            let result = self.register(variable);
            code.extend((source != result).then(|| copy(result, source)));
        }
        self.free.extend(borrowed.values());
        code
    }

    fn instruction(&mut self, step: &Step, reads: Vec<u32>, writes: Vec<u32>) -> Instruction {
        let mut instruction = Instruction { opcode: step.opcode, result: writes[0], operands: [0; 5] };
        match step.writes[0].map(|id| self.stored.nodes[id.index()]) {
            Some(Node::Unit { layer, .. }) => {
                let layer = &self.stored.layers[layer as usize];
                instruction.operands[0] = self.tape.layers.len() as u32;
                let (weights, bias) = (layer.weights.clone(), layer.bias.clone());
                self.tape.layers.push(PlacedLayer { inputs: reads, outputs: writes, weights, bias });
            }
            _ => {
                for (operand, register) in instruction.operands.iter_mut().zip(reads.iter().chain(&writes[1..])) {
                    *operand = *register;
                }
            }
        }
        instruction
    }
}
