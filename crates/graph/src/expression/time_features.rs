//! The operations that decide how finely a function of time must be sampled.

use super::node::{Id, Node};
use crate::{Binary, Expr, Function, Graph, Unary};

/// What the argument of a [`TimeFeature`] means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FeatureKind {
    /// The function has a jump or a corner where the argument crosses zero.
    ZeroCrossing,
    /// The function has a jump where the argument crosses an integer.
    IntegerCrossing,
    /// The argument is the phase of an oscillation, in radians.
    Phase,
    /// The function changes smoothly while the argument is of order one, as `exp` and `tanh` do.
    Transition,
}

/// An operation whose operands depend on time and on parameters alone.
#[derive(Clone, Debug)]
pub struct TimeFeature {
    /// What its argument means.
    pub kind: FeatureKind,
    /// From the time and the parameters, to the argument and its derivative by time.
    pub argument: Function,
    /// Whether that derivative is constant between crossings.
    pub is_piecewise_affine: bool,
}

impl Graph {
    /// The features of `outputs` in the variable `time`. An operation that reads any variable other than `time` and
    /// `parameters` is left out.
    pub fn find_time_features<'g>(
        &'g self,
        outputs: &[Expr<'g>],
        time: Expr<'g>,
        parameters: &[Expr<'g>],
    ) -> Vec<TimeFeature> {
        let stored = self.stored().clone();
        let needed = stored.needed(outputs.iter().map(|output| output.id));
        let (mut reads_time, mut reads_other) = (vec![false; needed.len()], vec![false; needed.len()]);
        let mut found: Vec<(FeatureKind, Expr)> = Vec::new();
        for (index, &node) in stored.nodes.iter().enumerate().filter(|&(index, _)| needed[index]) {
            let at = |id: Id| Expr { graph: self, id };
            let own = at(Id(index as u32));
            reads_time[index] = own == time || stored.operands(node).any(|operand| reads_time[operand.index()]);
            reads_other[index] = (matches!(node, Node::Variable(_)) && own != time && !parameters.contains(&own))
                || stored.operands(node).any(|operand| reads_other[operand.index()]);
            found.push(match node {
                _ if !reads_time[index] || reads_other[index] => continue,
                Node::Binary(Binary::Less | Binary::AtMost | Binary::Min | Binary::Max, a, b) => {
                    // `a < b` and `b < a` switch together.
                    (FeatureKind::ZeroCrossing, at(a.max(b)) - at(a.min(b)))
                }
                Node::Unary(Unary::Abs, a) => (FeatureKind::ZeroCrossing, at(a)),
                Node::Unary(Unary::Floor, a) => (FeatureKind::IntegerCrossing, at(a)),
                Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan, a) => (FeatureKind::Phase, at(a)),
                Node::Unary(Unary::Exp | Unary::Tanh | Unary::Atan | Unary::Cosh, a) => {
                    (FeatureKind::Transition, at(a))
                }
                _ => continue,
            });
        }
        found.sort_by_key(|&(kind, argument)| (argument.id, kind as u8));
        found.dedup();

        let inputs = [&[time], parameters].concat();
        let differentiate =
            |value: Expr<'g>| Function::new(self, &inputs, &[value]).jacobian(self, &inputs, 0..1)[0][0];
        let describe = |(kind, argument): (FeatureKind, Expr<'g>)| {
            let rate = differentiate(argument);
            (!rate.is_zero()).then(|| TimeFeature {
                kind,
                argument: Function::new(self, &inputs, &[argument, rate]),
                is_piecewise_affine: differentiate(rate).is_zero(),
            })
        };
        found.into_iter().filter_map(describe).collect()
    }
}
