//! Lays a function out as statements. A value that is used once stands inside its user, so the source reads as formulas.

use std::collections::HashSet;

use super::count::{OperationClass, OperationCounts};
use super::language::{Language, identifier};
use super::trace::{Helper, Record, Term, Traced, unary};
use crate::Function;
use crate::expression::Node;
use crate::lanes::Lanes;
use crate::math::{max, min};
use crate::operation::select;
use crate::rare::Rare;

/// Characters beyond which a value gets a line of its own.
const LONGEST: usize = 56;

/// An input of a printed function.
pub struct Argument {
    /// Any text, from which its name is made. Give it a prefix that no keyword or macro has, such as `y_`.
    pub label: String,
    /// The source text that gives its value.
    pub source: String,
}

/// A printed function.
pub struct Listing {
    /// The tables and the elementary functions that it uses, to stand before it.
    pub definitions: String,
    /// Indented lines, to stand in a function's body.
    pub statements: String,
    /// After them, each output's value. These do not change when the arguments' sources are assigned to.
    pub results: Vec<String>,
    /// The operations of one call, but for the reduction of very large angles.
    pub operations: OperationCounts,
    /// The size of its weights and tables.
    pub table_bytes: usize,
}

impl Function {
    /// The function as source that gives the same bits as [`Function::evaluate`] in `f32`.
    pub fn print(&self, language: Language, arguments: &[Argument]) -> Listing {
        let (record, stages) = (Record::default(), self.stages());
        let mut printer =
            Printer { language, definitions: Vec::new(), helpers: Vec::new(), uses_bits: false, table_bytes: 0 };
        let mut layer_operations = OperationCounts::default();
        let (mut body, mut taken) = (Body::default(), HashSet::new());
        let name = |text: String| record.add(Term::Name(text));
        let mut values: Vec<Option<Traced>> = vec![None; self.size()];
        for (index, &node) in self.body.nodes.iter().enumerate() {
            let at = |id: crate::expression::Id| values[id.index()].expect("operands come first");
            values[index] = Some(match node {
                _ if values[index].is_some() => continue,
                Node::Constant(number) => record.add(Term::Number((number.0 as f32).to_bits())),
                Node::Variable(input) => {
                    let Argument { label, source } = &arguments[input as usize];
                    let names = (1..)
                        .map(|count| identifier(label) + &if count > 1 { format!("_{count}") } else { String::new() });
                    let own = names.into_iter().find(|own| taken.insert(own.clone())).unwrap_or_default();
                    let value = name(own.clone());
                    body.preludes.push((value.place, Prelude::Argument(language.declare(&own, source))));
                    value
                }
                Node::Unary(operation, a) => unary(operation, at(a)),
                Node::Binary(operation, a, b) => operation.apply(at(a), at(b)),
                Node::Select(a, b, c) => select(at(a), at(b), at(c)),
                Node::Lookup { table, index } => {
                    let (index, last) = (at(index), self.body.tables[table as usize].len() - 1);
                    let within = min(max(index.constant(0.0), index), index.constant(last as f64));
                    record.add(Term::Entry(table, within.place))
                }
                Node::Unit { layer, row: 0 } => {
                    let (stage, number) = (&stages[layer as usize], layer as usize + 1);
                    let layer = &self.body.layers[layer as usize];
                    let (width, rows) = (layer.inputs.len(), layer.bias.len());
                    let by_input: Vec<_> = (0..width * rows).map(|at| layer.row(at % rows)[at / rows]).collect();
                    printer.define_table(&format!("weights{number}"), &by_input);
                    layer_operations.add_operations(OperationClass::classify_weight(width, rows), width * rows);
                    printer.define_table(&format!("bias{number}"), &layer.bias);

                    let whole = stages.iter().position(|earlier| earlier.results == layer.inputs);
                    let inputs = whole.map_or(format!("inputs{number}"), |earlier| format!("layer{}", earlier + 1));
                    let activation = stage.activation.map(|operation| {
                        let own = Record::default();
                        let result = unary(operation, own.add(Term::Name(format!("layer{number}[j]")))).place;
                        let (_, mut values, operations) = printer.lay_out(&own, &Body::default(), &[result]);
                        layer_operations.add_calls(&operations, rows);
                        values.remove(0)
                    });
                    let gathered = whole
                        .is_none()
                        .then(|| (inputs.clone(), layer.inputs.iter().map(|&id| at(id).place).collect()));
                    let lines = language.layer(number, &inputs, [width, rows], activation);
                    for (row, result) in stage.results.iter().enumerate() {
                        values[result.index()] = Some(name(format!("layer{number}[{row}]")));
                    }
                    body.preludes.push((name(format!("layer{number}[0]")).place, Prelude::Layer { gathered, lines }));
                    continue;
                }
                Node::Unit { .. } => continue,
            });
        }
        for (table, number) in self.body.tables.iter().zip(1..) {
            printer.define_table(&format!("table{number}"), table);
        }
        let roots: Vec<_> =
            self.outputs.iter().flat_map(|output| values[output.index()]).map(|value| value.place).collect();
        let (statements, results, mut operations) = printer.lay_out(&record, &body, &roots);
        operations.add_calls(&layer_operations, 1);
        if printer.table_bytes > 0 {
            printer.definitions.insert(0, language.get_flash_macros().into());
        }
        if !stages.is_empty() {
            printer.definitions.insert(0, language.loop_hints().into());
        }
        if printer.uses_bits {
            printer.definitions.insert(0, language.bit_casts().into());
        }
        printer.definitions.retain(|definition| !definition.is_empty());
        let (definitions, table_bytes) = (printer.definitions.join("\n"), printer.table_bytes);
        Listing { definitions, statements, results, operations, table_bytes }
    }
}

/// What must stand before some terms, by their places, which rise.
#[derive(Default)]
struct Body {
    preludes: Vec<(usize, Prelude)>,
}

enum Prelude {
    Argument(String),
    /// With the name and the terms of its inputs, unless they are an earlier layer.
    Layer {
        gathered: Option<(String, Vec<usize>)>,
        lines: Vec<String>,
    },
}

struct Printer {
    language: Language,
    definitions: Vec<String>,
    helpers: Vec<(Helper, OperationCounts)>,
    uses_bits: bool,
    table_bytes: usize,
}

impl Printer {
    fn define_table(&mut self, name: &str, values: &[f64]) {
        let values: Vec<_> = values.iter().map(|&value| value as f32).collect();
        self.table_bytes += size_of_val(&values[..]);
        self.definitions.push(self.language.define_table(name, &values));
    }

    /// Defines `helper` once, and returns the operations of its body.
    fn define_helper(&mut self, helper: Helper) -> OperationCounts {
        if let Some(&(_, operations)) = self.helpers.iter().find(|(defined, _)| *defined == helper) {
            return operations;
        }
        let (record, parameters) = (Record::default(), ["a", "b"]);
        let [a, b] = parameters.map(|name| record.add(Term::Name(name.into())));
        let (body, result, operations) = self.lay_out(&record, &Body::default(), &[helper.apply(a, b).place]);
        let parameters = &parameters[..helper.arity()];
        self.definitions.push(self.language.define_function(&helper.name(), parameters, &body, &result[0]));
        self.helpers.push((helper, operations));
        operations
    }

    /// The statements that `roots` need, their values, and the operations of both.
    fn lay_out(&mut self, record: &Record, body: &Body, roots: &[usize]) -> (String, Vec<String>, OperationCounts) {
        let (terms, language) = (record.terms(), self.language);
        let gathered = body.preludes.iter().filter_map(|(_, prelude)| match prelude {
            Prelude::Layer { gathered: Some((_, places)), .. } => Some(places),
            _ => None,
        });
        let mut uses = vec![0; terms.len()];
        gathered.flatten().chain(roots).for_each(|&place| uses[place] += 1);
        for (place, term) in terms.iter().enumerate().rev() {
            if uses[place] > 0 {
                term.operands().into_iter().for_each(|operand| uses[operand] += 1);
            }
        }

        // Each term's text, and whether that needs brackets beside an operator.
        let (mut texts, mut lines, mut count) = (vec![(String::new(), false); terms.len()], Vec::new(), 0);
        let (mut preludes, mut operations) = (body.preludes.iter().peekable(), OperationCounts::default());
        for (place, term) in terms.iter().enumerate() {
            let alone = |operand: usize| texts[operand].0.clone();
            let beside =
                |operand: usize| if texts[operand].1 { format!("({})", texts[operand].0) } else { alone(operand) };
            match preludes.next_if(|(before, _)| *before == place).map(|(_, prelude)| prelude) {
                Some(Prelude::Argument(line)) if uses[place] > 0 => lines.push(line.clone()),
                Some(Prelude::Layer { gathered, lines: own }) => {
                    let declare = |(name, places): &(String, Vec<usize>)| {
                        language.declare_array(name, &places.iter().map(|&place| alone(place)).collect::<Vec<_>>())
                    };
                    lines.extend(gathered.iter().map(declare).chain(own.iter().cloned()));
                }
                _ => {}
            }
            if uses[place] == 0 {
                continue;
            }
            match term {
                // Only an angle of thousands of radians takes this branch.
                Term::Call(helper @ Helper::Rare(Rare::FarSin | Rare::FarCos), _) => _ = self.define_helper(*helper),
                Term::Call(helper, _) => operations.add_calls(&self.define_helper(*helper), 1),
                Term::BySign(_) | Term::Shift(..) | Term::Xor(..) => self.uses_bits = true,
                _ => {}
            }
            if let Some(class) = OperationClass::classify_term(term) {
                operations.add_operations(class, 1);
            }
            let text = language.term(term, &alone, &beside);
            let is_leaf = matches!(term, Term::Number(_) | Term::Name(_));
            texts[place] = if !is_leaf && (uses[place] > 1 || (text.len() > LONGEST && !roots.contains(&place))) {
                count += 1;
                lines.push(language.declare(&format!("t{count}"), &text));
                (format!("t{count}"), false)
            } else {
                let is_loose = matches!(term, Term::Neg(_))
                    || matches!(term, Term::Infix(..) | Term::Choice(..) | Term::BySign(_));
                (text, is_loose)
            };
        }
        (
            lines.iter().map(|line| format!("    {line}\n")).collect(),
            roots.iter().map(|&root| texts[root].0.clone()).collect(),
            operations,
        )
    }
}
