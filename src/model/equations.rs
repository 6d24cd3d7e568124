//! Blocks of equations, as plants and users' own control laws are written.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use upright_graph::Expr;

use super::Body;
use super::expression::{Calls, Expression, Names, check_new_name, without_comments};
use crate::base::error::{Error, Result};
use crate::base::source::{Place, Text};
use crate::base::{limits, order};

/// What an equation says about the name on its left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// `x' = …`
    Rate,
    /// `next(x) = …`
    Next,
    /// `x = …`
    Value,
}

#[derive(Debug)]
pub struct Equation {
    pub name: String,
    pub role: Role,
    pub expression: Expression,
    name_span: Range<usize>,
}

#[derive(Debug)]
pub struct Equations {
    pub list: Vec<Equation>,
    text: Arc<Text>,
}

impl Equations {
    /// Each equation ends with its line or at a `;`. A line without `=` continues the one before.
    pub fn parse(text: Text) -> Result<Self> {
        let text = Arc::new(text);
        let code = without_comments(&text.value);
        // The left and right side of each.
        let mut sides: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        let mut start = 0;
        for line in code.split(['\n', ';']) {
            let end = start + line.len();
            match (assignment_in(line), sides.last_mut()) {
                (Some(at), _) => sides.push((start..start + at, start + at + 1..end)),
                _ if line.trim().is_empty() => {}
                (None, Some((_, right))) if continues(&code[right.clone()], line) => right.end = end,
                _ => return Err(text.error(start..end, "expected an equation, as in `x' = v` or `k = 3*m`")),
            }
            start = end + 1;
        }
        if sides.len() > limits::EQUATIONS {
            return Err(text.place.error(format!(
                "there are {} equations; the limit is {}",
                sides.len(),
                limits::EQUATIONS
            )));
        }
        let equation = |(left, right): (Range<usize>, Range<usize>)| {
            let (role, name) =
                left_side(code[left.clone()].trim()).map_err(|message| text.error(left.clone(), message))?;
            Ok(Equation {
                name: name.into(),
                role,
                expression: Expression::parse_part(text.clone(), right)?,
                name_span: left,
            })
        };
        Ok(Self { list: sides.into_iter().map(equation).collect::<Result<_>>()?, text })
    }

    /// Where the block was written.
    pub fn place(&self) -> &Place {
        &self.text.place
    }

    /// The names that have a rate or a next value, in order.
    pub fn states(&self) -> impl Iterator<Item = String> {
        self.with_memory().map(|equation| equation.name.clone())
    }

    /// The equations that give a rate or a next value, in order.
    pub fn with_memory(&self) -> impl Iterator<Item = &Equation> {
        self.list.iter().filter(|equation| equation.role != Role::Value)
    }

    /// Defines every name, with `states` for [`Equations::states`], and returns the right sides of those.
    pub fn resolve<'g>(
        &self,
        names: &mut Names<'g>,
        states: &[Expr<'g>],
        calls: Calls<'_, 'g>,
    ) -> Result<Vec<Expr<'g>>> {
        for equation in &self.list {
            check_new_name(&equation.name, names.get(&equation.name).is_some())
                .map_err(|message| self.error(equation, message))?;
            // A stand-in, so that a repeat is caught and a misspelling finds its nearest name.
            names.define(&equation.name, names.graph.constant(f64::NAN));
        }
        names.define_all(self.with_memory().map(|equation| &equation.name), states);

        let helpers = self.list.iter().zip(0..).filter(|(equation, _)| equation.role == Role::Value);
        let numbers: HashMap<&str, usize> = helpers.map(|(helper, number)| (helper.name.as_str(), number)).collect();
        let needs = |equation: &Equation| {
            equation.expression.formula.names().filter_map(|(name, _)| numbers.get(name).copied()).collect()
        };
        let needs: Vec<Vec<usize>> = self.list.iter().map(needs).collect();
        order::waves(&needs).map_err(|circle| {
            let path = order::describe_circle(&circle, |index| &self.list[index].name);
            self.error(
                &self.list[circle[0]],
                format!("circular definition, {path}: solve for one of these, or make it a state"),
            )
        })?;

        // Each value is built just before its first use, which keeps few alive at once and the engine's cache warm.
        let (mut done, mut right_sides) = (vec![false; needs.len()], Vec::new());
        for equation in
            (0..needs.len()).flat_map(|root| order::depth_first(&needs, root, &mut done)).map(|index| &self.list[index])
        {
            let value = names.evaluate_with(&equation.expression, calls)?;
            if equation.role == Role::Value { names.define(&equation.name, value) } else { right_sides.push(value) }
        }
        Ok(right_sides)
    }

    pub(super) fn plant<'g>(&self, names: &mut Names<'g>) -> Result<Body<'g>> {
        let state = names.graph.variables(self.states().count());
        let dynamics = self.resolve(names, &state, &mut |_, _| None)?;
        let helpers = self.list.iter().filter(|equation| equation.role == Role::Value);
        Ok(Body {
            states: self.states().zip(state).collect(),
            discrete: self.with_memory().map(|equation| equation.role == Role::Next).collect(),
            dynamics,
            helpers: helpers.filter_map(|helper| Some((helper.name.clone(), names.get(&helper.name)?))).collect(),
            delay: names.graph.constant(0.0),
        })
    }

    fn error(&self, equation: &Equation, message: String) -> Error {
        self.text.error(equation.name_span.clone(), message)
    }
}

/// Where the line has an `=` that is not part of a comparison.
fn assignment_in(line: &str) -> Option<usize> {
    let alone = |at: usize| !line[..at].ends_with(['<', '>', '!', '=']) && !line[at + 1..].starts_with('=');
    line.match_indices('=').map(|(at, _)| at).find(|&at| alone(at))
}

/// Whether `line` reads as the rest of an unfinished `expression`.
fn continues(expression: &str, line: &str) -> bool {
    let (before, after) = (expression.trim_end(), line.trim_start());
    let joins = |c: char| "+-−*/^<>=,".contains(c);
    let ends_open = before.is_empty() || before.ends_with(|c| joins(c) || c == '(' || c == '[');
    let by_word =
        [" and", " or"].iter().any(|word| before.ends_with(word) || after.starts_with(&format!("{} ", word.trim())));
    ends_open || by_word || after.starts_with(|c| joins(c) || c == ')' || c == ']')
}

fn left_side(left: &str) -> std::result::Result<(Role, &str), &'static str> {
    let primes = ['\'', '’', '′'];
    if let Some(name) = left.strip_suffix(primes) {
        let second_order = "write a second derivative as two equations, as in `x' = v` and `v' = …`";
        return if name.ends_with(primes) { Err(second_order) } else { Ok((Role::Rate, name.trim())) };
    }
    if left.ends_with("/dt") {
        return Err("write a derivative as `x' = …`");
    }
    let inside = left.strip_prefix("next").and_then(|rest| rest.trim().strip_prefix('(')?.strip_suffix(')'));
    Ok(inside.map_or((Role::Value, left), |name| (Role::Next, name.trim())))
}
