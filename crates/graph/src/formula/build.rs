//! Writes a formula into a graph, asking a scope what its names mean.

use std::ops::Range;

use super::{Formula, FormulaError, Term};
use crate::{Binary, Expr, Graph, Unary};

/// The built-in functions, each with a call that shows its arguments.
pub const FUNCTIONS: [(&str, &str); 24] = [
    ("sin", "x"),
    ("cos", "x"),
    ("tan", "x"),
    ("asin", "x"),
    ("acos", "x"),
    ("atan", "x"),
    ("atan2", "y, x"),
    ("sinh", "x"),
    ("cosh", "x"),
    ("tanh", "x"),
    ("exp", "x"),
    ("log", "x"),
    ("sqrt", "x"),
    ("abs", "x"),
    ("sign", "x"),
    ("min", "a, b"),
    ("max", "a, b"),
    ("clamp", "x, low, high"),
    ("floor", "x"),
    ("mod", "a, b"),
    ("wrap", "angle"),
    ("step", "x"),
    ("if", "condition, a, b"),
    ("interp", "x, [x0, x1], [y0, y1]"),
];

/// Gives names their meaning. An error says what is wrong and what to do.
pub trait Scope<'g> {
    /// The value of a plain name.
    fn name(&mut self, name: &str) -> Result<Expr<'g>, String>;
    /// The value of `ref(name)` or `prev(name)`.
    fn about(&mut self, signal: &str, name: &str) -> Result<Expr<'g>, String>;
    /// The value of a function that is not built in.
    fn call(&mut self, function: &str, arguments: &[Expr<'g>]) -> Result<Expr<'g>, String>;
    /// Receives each `term` as it is built, with its `span` in the text and its `value`.
    fn observe(&mut self, _term: &Term, _span: &Range<usize>, _value: Expr<'g>) {}
}

enum Value<'g> {
    One(Expr<'g>),
    List(Vec<Expr<'g>>),
}

const MISPLACED_LIST: &str = "a list can stand only in `interp(x, [xs], [ys])`";

impl Formula {
    /// The formula as an expression of `graph`.
    pub fn build<'g>(&self, graph: &'g Graph, scope: &mut dyn Scope<'g>) -> Result<Expr<'g>, FormulaError> {
        let mut stack: Vec<Value> = Vec::new();
        let mut last: &Range<usize> = &(0..0);
        for (term, span) in &self.terms {
            let operands = stack.split_off(stack.len() - term.operands());
            let value = apply(graph, scope, term, operands).map_err(|message| FormulaError::new(message, span))?;
            if let Value::One(value) = stack.push_mut(value) {
                scope.observe(term, span, *value);
            }
            last = span;
        }
        match stack.pop() {
            Some(Value::One(value)) => Ok(value),
            _ => Err(FormulaError::new(MISPLACED_LIST, last)),
        }
    }
}

impl Term {
    /// How many earlier values the term takes.
    pub fn operands(&self) -> usize {
        match self {
            Self::Number(_) | Self::Name(_) | Self::About(..) => 0,
            Self::Negate | Self::Not => 1,
            Self::Binary(_) | Self::Reversed(_) => 2,
            Self::List(count) | Self::Call(_, count) => *count,
        }
    }
}

fn apply<'g>(
    graph: &'g Graph,
    scope: &mut dyn Scope<'g>,
    term: &Term,
    operands: Vec<Value<'g>>,
) -> Result<Value<'g>, String> {
    if let (Term::Call(name, _), [Value::One(x), Value::List(xs), Value::List(ys)]) = (term, &operands[..])
        && name == "interp"
    {
        return interpolate(*x, xs, ys).map(Value::One);
    }
    let single = |value| match value {
        Value::One(value) => Ok(value),
        Value::List(_) => Err(MISPLACED_LIST),
    };
    let x = operands.into_iter().map(single).collect::<Result<Vec<_>, _>>()?;
    Ok(Value::One(match term {
        Term::Number(value) => graph.constant(*value),
        Term::Name(name) => scope.name(name)?,
        Term::About(signal, name) => scope.about(signal, name)?,
        Term::Negate => -x[0],
        Term::Not => !x[0],
        Term::Binary(Binary::Pow) => x[0].pow(x[1]),
        Term::Binary(operation) => x[0].binary(*operation, x[1]),
        Term::Reversed(operation) => x[1].binary(*operation, x[0]),
        Term::List(_) => return Ok(Value::List(x)),
        Term::Call(name, _) => match FUNCTIONS.iter().find(|(function, _)| function == name) {
            Some((_, usage)) => call(name, &x).ok_or_else(|| format!("wrong arguments: write `{name}({usage})`"))?,
            None => scope.call(name, &x)?,
        },
    }))
}

fn call<'g>(function: &str, arguments: &[Expr<'g>]) -> Option<Expr<'g>> {
    Some(match (function, arguments) {
        ("sin", [x]) => x.sin(),
        ("cos", [x]) => x.cos(),
        ("tan", [x]) => x.unary(Unary::Tan),
        ("asin", [x]) => x.unary(Unary::Asin),
        ("acos", [x]) => x.unary(Unary::Acos),
        ("atan", [x]) => x.unary(Unary::Atan),
        ("atan2", [y, x]) => y.binary(Binary::Atan2, *x),
        ("sinh", [x]) => x.unary(Unary::Sinh),
        ("cosh", [x]) => x.unary(Unary::Cosh),
        ("tanh", [x]) => x.unary(Unary::Tanh),
        ("exp", [x]) => x.exp(),
        ("log", [x]) => x.log(),
        ("sqrt", [x]) => x.sqrt(),
        ("abs", [x]) => x.abs(),
        ("sign", [x]) => x.sign(),
        ("min", [first, rest @ ..]) if !rest.is_empty() => rest.iter().fold(*first, |a, &b| a.min(b)),
        ("max", [first, rest @ ..]) if !rest.is_empty() => rest.iter().fold(*first, |a, &b| a.max(b)),
        ("clamp", [x, low, high]) => x.clamp(*low, *high),
        ("floor", [x]) => x.floor(),
        ("mod", [a, b]) => a.modulo(*b),
        ("wrap", [x]) => x.wrap(),
        ("step", [x]) => x.at_least(0.0),
        ("if", [condition, yes, no]) => condition.select(*yes, *no),
        _ => return None,
    })
}

fn interpolate<'g>(x: Expr<'g>, xs: &[Expr<'g>], ys: &[Expr<'g>]) -> Result<Expr<'g>, String> {
    if xs.is_empty() || xs.len() != ys.len() {
        return Err(format!("`interp` needs two lists of one length, but these have {} and {}", xs.len(), ys.len()));
    }
    if !xs.iter().filter_map(|x| x.value()).is_sorted() {
        return Err("the first list of `interp` must be in rising order".into());
    }
    Ok(x.interpolate(xs, ys))
}
