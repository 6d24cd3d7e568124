//! Users' expressions, and the names that they may use.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use upright_graph::{Binary, Expr, FUNCTIONS, Formula, FormulaError, Graph, Scope, Term, is_name, is_reserved};

use crate::base::error::{Error, Result, unknown};
use crate::base::source::{Place, Text};

/// A formula that remembers where it was written.
#[derive(Clone, Debug)]
pub struct Expression {
    pub formula: Formula,
    text: Arc<Text>,
    span: Range<usize>,
}

impl Expression {
    pub fn parse(text: Text) -> Result<Self> {
        let span = 0..text.value.len();
        Self::parse_part(Arc::new(text), span)
    }

    /// An expression that the program wrote itself.
    pub fn generated(text: impl Into<String>) -> Result<Self> {
        Self::parse(Text { value: text.into(), place: Place::default() })
    }

    /// Parses one stretch of a longer text. Comments run from `#` to the end of the line.
    pub(super) fn parse_part(text: Arc<Text>, span: Range<usize>) -> Result<Self> {
        match Formula::parse(&without_comments(&text.value[span.clone()])) {
            Ok(formula) => Ok(Self { formula, text, span }),
            Err(error) => Err(text.error(span.start + error.span.start..span.start + error.span.end, error.message)),
        }
    }

    /// The value of an expression that uses no names.
    pub fn constant(&self) -> Result<f64> {
        let graph = Graph::new();
        let value = Names::new(&graph).evaluate(self)?.value().filter(|value| value.is_finite());
        value.ok_or_else(|| self.error("this does not give a finite number"))
    }

    /// Whether it changes with `name` other than by jumps.
    pub fn has_slope_in(&self, name: &str) -> bool {
        let graph = Graph::new();
        let mut names = Names::new(&graph);
        self.formula.names().for_each(|(name, _)| names.define(name, graph.variable()));
        let slope = |value, by| graph.pull_back(&[value], &[graph.constant(1.0)], &[by])[0].value();
        names.get(name).is_some_and(|by| !names.evaluate(self).is_ok_and(|value| slope(value, by) == Some(0.0)))
    }

    /// The expression as it was written.
    pub fn text(&self) -> &str {
        self.text.value[self.span.clone()].trim()
    }

    /// Bad input in the expression as a whole.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.text.error(self.span.clone(), message)
    }

    /// Bad input in one part of it.
    pub fn error_in(&self, error: FormulaError) -> Error {
        self.text.error(self.span.start + error.span.start..self.span.start + error.span.end, error.message)
    }
}

/// Blanks out comments, keeping every other byte in its place.
pub(super) fn without_comments(text: &str) -> String {
    let blank = |line: &str| match line.split_once('#') {
        Some((code, comment)) => format!("{code}{}", " ".repeat(1 + comment.len())),
        None => line.into(),
    };
    text.split('\n').map(blank).collect::<Vec<_>>().join("\n")
}

/// The call that `text` starts with, up to its closing bracket.
fn take_call(text: &str) -> &str {
    let mut depth = 0;
    let is_closing = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ')' && depth == 0
    };
    text.find(is_closing).map_or(text, |end| &text[..=end])
}

/// Checks a name that is about to be given a meaning.
pub fn check_new_name(name: &str, taken: bool) -> std::result::Result<(), String> {
    if !is_name(name) {
        Err(format!("`{name}` cannot be a name: use letters, digits and `_`, and start with a letter"))
    } else if is_reserved(name) || name == "t" {
        Err(format!("`{name}` has a meaning of its own in expressions: choose another name"))
    } else if taken {
        Err(format!("`{name}` is defined twice: remove or rename one of the two"))
    } else {
        Ok(())
    }
}

/// Supplies functions beyond the built-in ones, or `None` for a name that it does not know.
pub type Calls<'a, 'g> = &'a mut dyn FnMut(&str, &[Expr<'g>]) -> Option<std::result::Result<Expr<'g>, String>>;

/// The names that an expression may use, and their values.
#[derive(Clone)]
pub struct Names<'g> {
    pub graph: &'g Graph,
    values: IndexMap<String, Expr<'g>>,
    /// `ref(…)` and `prev(…)`.
    signals: IndexMap<&'static str, IndexMap<String, Expr<'g>>>,
    /// Each operation evaluated so far that can give NaN or an infinity, and the text that it stands in.
    pub(super) partial_operations: RefCell<Vec<(Expr<'g>, String)>>,
}

impl<'g> Names<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self { graph, values: IndexMap::new(), signals: IndexMap::new(), partial_operations: RefCell::default() }
    }

    pub fn get(&self, name: &str) -> Option<Expr<'g>> {
        self.values.get(name).copied()
    }

    pub fn define(&mut self, name: &str, value: Expr<'g>) {
        self.values.insert(name.into(), value);
    }

    pub fn define_all<'a>(&mut self, names: impl IntoIterator<Item = &'a String>, values: &[Expr<'g>]) {
        self.values.extend(names.into_iter().cloned().zip(values.iter().copied()));
    }

    pub fn define_signals(&mut self, signal: &'static str, names: &[String], values: &[Expr<'g>]) {
        self.signals.insert(signal, names.iter().cloned().zip(values.iter().copied()).collect());
    }

    /// Gives a user's new name a variable.
    pub fn declare(&mut self, name: &Text) -> Result<Expr<'g>> {
        check_new_name(&name.value, self.get(&name.value).is_some()).map_err(|message| name.place.error(message))?;
        let variable = self.graph.variable();
        self.define(&name.value, variable);
        Ok(variable)
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Expr<'g>> {
        self.evaluate_with(expression, &mut |_, _| None)
    }

    pub fn evaluate_with(&self, expression: &Expression, calls: Calls<'_, 'g>) -> Result<Expr<'g>> {
        expression
            .formula
            .build(self.graph, &mut Lookup { names: self, calls, expression })
            .map_err(|error| expression.error_in(error))
    }

    /// The value of a plain name, or the message for an unknown one.
    pub(super) fn look_up(&self, name: &str) -> std::result::Result<Expr<'g>, String> {
        self.get(name).ok_or_else(|| unknown("name", name, self.values.keys().map(String::as_str).chain(["pi", "deg"])))
    }
}

struct Lookup<'a, 'b, 'g> {
    names: &'a Names<'g>,
    calls: Calls<'b, 'g>,
    expression: &'a Expression,
}

impl<'g> Scope<'g> for Lookup<'_, '_, 'g> {
    fn name(&mut self, name: &str) -> std::result::Result<Expr<'g>, String> {
        self.names.look_up(name)
    }

    fn observe(&mut self, term: &Term, span: &Range<usize>, value: Expr<'g>) {
        const PARTIAL_FUNCTIONS: [&str; 9] = ["sqrt", "log", "exp", "asin", "acos", "tan", "sinh", "cosh", "mod"];
        const LONGEST_TEXT: usize = 80;
        let source = &self.expression.text.value[self.expression.span.clone()];
        let characters = match term {
            _ if value.value().is_some() => return,
            Term::Call(name, _) if PARTIAL_FUNCTIONS.contains(&name.as_str()) => take_call(&source[span.start..]),
            Term::Binary(Binary::Div | Binary::Pow) => source.trim_start(),
            _ => return,
        };
        let shown: String = characters.chars().take(LONGEST_TEXT).collect();
        let text = without_comments(&shown).split_whitespace().collect::<Vec<_>>().join(" ");
        self.names.partial_operations.borrow_mut().push((value, text));
    }

    fn about(&mut self, signal: &str, name: &str) -> std::result::Result<Expr<'g>, String> {
        let signals = self.names.signals.get(signal).ok_or_else(|| format!("`{signal}` cannot be used here"))?;
        signals
            .get(name)
            .copied()
            .ok_or_else(|| unknown(if signal == "ref" { "output" } else { "input" }, name, signals.keys()))
    }

    fn call(&mut self, function: &str, arguments: &[Expr<'g>]) -> std::result::Result<Expr<'g>, String> {
        (self.calls)(function, arguments).unwrap_or_else(|| {
            Err(match function {
                "ln" => "unknown function `ln`: the natural logarithm is `log`".into(),
                "pow" => "unknown function `pow`: write a power as `x^2`".into(),
                _ if self.names.get(function).is_some() => {
                    format!("`{function}` is not a function: a product needs its `*`")
                }
                _ => unknown("function", function, FUNCTIONS.iter().map(|(name, _)| *name).chain(["ref", "prev"])),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jumps_have_no_slope() {
        let has_slope = |text: &str| Expression::generated(text).unwrap().has_slope_in("t");
        assert!(!["size", "size*step(t - 1)", "if(t > 2, size, 0)", "sign(sin(pi*t))"].into_iter().any(has_slope));
        assert!(["t*step(t - 1)", "min(t, size)", "interp(t, [0, 1], [0, 2])"].into_iter().all(has_slope));
    }
}
