//! Chooses instructions. The interpreter is bound by loads and stores, so a value that is used once is computed
//! inside the instruction that uses it. Every rounding stays as written.

use crate::expression::{Id, Node, Nodes};
use crate::rare::Rare;
use crate::{Binary, Unary};

/// What an instruction computes from its operands a to e.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opcode {
    Copy,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Exp,
    Tanh,
    Elu,
    Relu,
    /// Writes the sine, and the cosine to the register b.
    SinCos,
    Rare(Rare),
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Less,
    AtMost,
    Equal,
    And,
    Or,

    Select,
    /// a·b + c
    MulAdd,
    /// a·b − c
    MulSub,
    /// c − a·b
    SubMul,
    /// a·b·c
    MulMul,
    /// (a + b)·c
    SumMul,
    /// (a − b)·c
    DifferenceMul,
    /// a + b + c
    AddAdd,
    /// a·b + c·d
    Dot,
    /// a·b − c·d
    Cross,
    /// a·b·c + d
    MulMulAdd,
    /// (a + b)·c + d
    SumMulAdd,
    /// (a − b)·c + d
    DifferenceMulAdd,
    /// a·b + c·d + e
    DotAdd,
    /// (a·b + c·d)·e
    DotMul,
    /// (a·b − c·d)·e
    CrossMul,
    /// a·b + c + d·e
    MulAddTwice,
    /// if a < b { c } else { d }
    SelectLess,
    /// a / √(b·c + d), as smooth friction and unit vectors have. The rest hides behind the slow root and division.
    OverRoot,
    /// a / √(b·c + d) · e
    OverRootMul,
    /// min(max(a·b, c), d)
    MulClamp,
    /// min(max(a, b), c)
    Clamp,
    /// min(max(−a, b), c), as a state feedback ends.
    NegClamp,
    /// b < |a|
    Exceeds,
    /// b < |a| or c
    ExceedsOr,
    /// (b < |a| or c) and d
    ExceedsOrAnd,
    /// (a ≤ b)·c + d, as numbering a box takes.
    AtMostMulAdd,
    /// The entry at a of the table with this number.
    Lookup(u32),
    /// The layer numbered a.
    Dense,
}

/// The instruction for any node but a leaf or a layer's, and the nodes that it reads. It may absorb the
/// operands that are `absorbable`.
pub(super) fn choose(stored: &Nodes, id: Id, absorbable: impl Fn(Id) -> bool) -> (Opcode, Vec<Id>) {
    use Binary::{Add, And, Div, Less, Max, Min, Mul, Or, Sub};
    let inner = |id: Id| absorbable(id).then(|| stored.nodes[id.index()]);
    let pair = |wanted: Binary, id: Id| match inner(id) {
        Some(Node::Binary(operation, a, b)) if operation == wanted => Some((a, b)),
        _ => None,
    };
    // For operations that commute: the inner pair on either side, then the other operand.
    let either = |wanted: Binary, x: Id, y: Id| {
        pair(wanted, x).map(|(a, b)| (a, b, y)).or_else(|| pair(wanted, y).map(|(a, b)| (a, b, x)))
    };
    let products = |joint: Binary, x: Id, y: Id| {
        let (p, q, e) = either(joint, x, y)?;
        pair(Mul, p).zip(pair(Mul, q)).map(|((a, b), (c, d))| vec![a, b, c, d, e])
    };
    let root = |id: Id| {
        let Node::Unary(Unary::Sqrt, sum) = inner(id)? else { return None };
        pair(Add, sum).and_then(|(p, q)| either(Mul, p, q))
    };
    let operand = |wanted: Unary, id: Id| match inner(id) {
        Some(Node::Unary(operation, a)) if operation == wanted => Some(a),
        _ => None,
    };
    let exceeds_or = |x: Id, y: Id| {
        let (b, size, c) = either(Less, x, y)?;
        Some(vec![operand(Unary::Abs, size)?, b, c])
    };

    match stored.nodes[id.index()] {
        Node::Unary(operation, a) => (unary(operation), vec![a]),
        Node::Lookup { table, index } => (Opcode::Lookup(table), vec![index]),
        Node::Select(test, c, d) if let Some((a, b)) = pair(Less, test) => (Opcode::SelectLess, vec![a, b, c, d]),
        Node::Select(a, b, c) => (Opcode::Select, vec![a, b, c]),
        Node::Binary(operation, x, y) => match operation {
            Add | Sub if let (Some((a, b)), Some((c, d))) = (pair(Mul, x), pair(Mul, y)) => {
                (if operation == Add { Opcode::Dot } else { Opcode::Cross }, vec![a, b, c, d])
            }
            Add if let Some((d, e, sum)) = either(Mul, x, y)
                && let Some((p, q)) = pair(Add, sum)
                && let Some((a, b, c)) = either(Mul, p, q) =>
            {
                (Opcode::MulAddTwice, vec![a, b, c, d, e])
            }
            Add if let Some((p, q, d)) = either(Mul, x, y) => {
                let forms = [
                    (Mul, Opcode::MulMulAdd),
                    (Add, Opcode::SumMulAdd),
                    (Sub, Opcode::DifferenceMulAdd),
                    (Binary::AtMost, Opcode::AtMostMulAdd),
                ];
                let longer = forms
                    .into_iter()
                    .find_map(|(inner, opcode)| either(inner, p, q).map(|(a, b, c)| (opcode, vec![a, b, c, d])));
                longer.unwrap_or((Opcode::MulAdd, vec![p, q, d]))
            }
            Div if let Some((b, c, d)) = root(y) => (Opcode::OverRoot, vec![x, b, c, d]),
            Mul if let Some((a, below, e)) = either(Div, x, y)
                && let Some((b, c, d)) = root(below) =>
            {
                (Opcode::OverRootMul, vec![a, b, c, d, e])
            }
            Min if let Some((product, c)) = pair(Max, x)
                && let Some((a, b)) = pair(Mul, product) =>
            {
                (Opcode::MulClamp, vec![a, b, c, y])
            }
            Mul if let Some(operands) = products(Add, x, y) => (Opcode::DotMul, operands),
            Mul if let Some(operands) = products(Sub, x, y) => (Opcode::CrossMul, operands),
            Add if let Some(operands) = products(Add, x, y) => (Opcode::DotAdd, operands),
            Add if let Some((a, b, c)) = either(Add, x, y) => (Opcode::AddAdd, vec![a, b, c]),
            Sub if let Some((a, b)) = pair(Mul, x) => (Opcode::MulSub, vec![a, b, y]),
            Sub if let Some((a, b)) = pair(Mul, y) => (Opcode::SubMul, vec![a, b, x]),
            Mul if let Some((a, b, c)) = either(Mul, x, y) => (Opcode::MulMul, vec![a, b, c]),
            Mul if let Some((a, b, c)) = either(Add, x, y) => (Opcode::SumMul, vec![a, b, c]),
            Mul if let Some((a, b, c)) = either(Sub, x, y) => (Opcode::DifferenceMul, vec![a, b, c]),
            Min if let Some((a, b)) = pair(Max, x) => match operand(Unary::Neg, a) {
                Some(a) => (Opcode::NegClamp, vec![a, b, y]),
                None => (Opcode::Clamp, vec![a, b, y]),
            },
            Less if let Some(a) = operand(Unary::Abs, y) => (Opcode::Exceeds, vec![a, x]),
            Or if let Some(operands) = exceeds_or(x, y) => (Opcode::ExceedsOr, operands),
            And if let Some((p, q, d)) = either(Or, x, y)
                && let Some(operands) = exceeds_or(p, q) =>
            {
                (Opcode::ExceedsOrAnd, [operands, vec![d]].concat())
            }
            _ => (binary(operation), vec![x, y]),
        },
        node => unreachable!("{node:?} is not an operation"),
    }
}

fn unary(operation: Unary) -> Opcode {
    match operation {
        Unary::Neg => Opcode::Neg,
        Unary::Abs => Opcode::Abs,
        Unary::Sqrt => Opcode::Sqrt,
        Unary::Floor => Opcode::Floor,
        Unary::Sin | Unary::Cos => Opcode::SinCos,
        Unary::Exp => Opcode::Exp,
        Unary::Tanh => Opcode::Tanh,
        Unary::Elu => Opcode::Elu,
        Unary::Relu => Opcode::Relu,
        rare => Opcode::Rare(rare.rare()),
    }
}

fn binary(operation: Binary) -> Opcode {
    match operation {
        Binary::Add => Opcode::Add,
        Binary::Sub => Opcode::Sub,
        Binary::Mul => Opcode::Mul,
        Binary::Div => Opcode::Div,
        Binary::Min => Opcode::Min,
        Binary::Max => Opcode::Max,
        Binary::Less => Opcode::Less,
        Binary::AtMost => Opcode::AtMost,
        Binary::Equal => Opcode::Equal,
        Binary::And => Opcode::And,
        Binary::Or => Opcode::Or,
        Binary::Pow => Opcode::Rare(Rare::Pow),
        Binary::Atan2 => Opcode::Rare(Rare::Atan2),
    }
}
