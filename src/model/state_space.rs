//! Plants given as the matrices A, B, C and D.

use upright_graph::Expr;

use super::{Body, Expression, Names};
use crate::base::error::Result;
use crate::base::source::Text;

/// Rows of entries, whose sizes agree. Without `c`, the outputs are states.
pub struct Matrices {
    pub states: Vec<Text>,
    pub a: Vec<Vec<Expression>>,
    pub b: Vec<Vec<Expression>>,
    pub c: Option<Vec<Vec<Expression>>>,
    pub d: Option<Vec<Vec<Expression>>>,
}

impl Matrices {
    /// The default names of `count` states.
    pub fn state_names(count: usize) -> Vec<String> {
        (1..=count).map(|number| format!("x{number}")).collect()
    }

    pub(super) fn realise<'g>(&self, constants: &Names<'g>, input: &[Expr<'g>], outputs: &[Text]) -> Result<Body<'g>> {
        let graph = constants.graph;
        let mut taken = constants.clone();
        if self.c.is_some() {
            outputs.iter().for_each(|output| taken.define(&output.value, input[0]));
        }
        let state = self.states.iter().map(|name| taken.declare(name)).collect::<Result<Vec<_>>>()?;
        let product = |row: &[Expression], values: &[Expr<'g>]| -> Result<Expr<'g>> {
            let terms = row.iter().zip(values).map(|(entry, &value)| Ok(constants.evaluate(entry)? * value));
            Ok(graph.sum(terms.collect::<Result<Vec<_>>>()?))
        };
        let dynamics = self.a.iter().zip(&self.b).map(|(a, b)| Ok(product(a, &state)? + product(b, input)?));
        let helpers = self.c.iter().flatten().enumerate().map(|(row, c)| {
            let feedthrough = product(self.d.as_ref().map_or(&[], |d| &d[row]), input)?;
            Ok((outputs[row].value.clone(), product(c, &state)? + feedthrough))
        });
        Ok(Body {
            dynamics: dynamics.collect::<Result<_>>()?,
            helpers: helpers.collect::<Result<_>>()?,
            states: self.states.iter().map(|name| name.value.clone()).zip(state.iter().copied()).collect(),
            discrete: vec![false; state.len()],
            delay: graph.constant(0.0),
        })
    }
}

/// `u` alone, or `u1`, `u2` and so on.
pub(super) fn numbered(stem: &str, count: usize) -> Vec<String> {
    if count == 1 { vec![stem.into()] } else { (1..=count).map(|number| format!("{stem}{number}")).collect() }
}
