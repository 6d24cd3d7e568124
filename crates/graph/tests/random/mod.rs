//! Random graphs.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use upright_graph::{Binary, Expr, Graph, Unary};

pub const UNARY: [Unary; 17] = {
    use Unary::*;
    [Neg, Abs, Sqrt, Floor, Sin, Cos, Exp, Tanh, Elu, Relu, Log, Tan, Asin, Acos, Atan, Sinh, Cosh]
};
pub const BINARY: [Binary; 13] = {
    use Binary::*;
    [Add, Sub, Mul, Div, Min, Max, Less, AtMost, Equal, And, Or, Pow, Atan2]
};

/// Random values over `inputs`, mostly sums and products of recent ones, so that every fused instruction turns up.
pub fn random_values<'g>(graph: &'g Graph, inputs: &[Expr<'g>], rng: &mut Xoshiro256PlusPlus) -> Vec<Expr<'g>> {
    let mut values = inputs.to_vec();
    for _ in 0..rng.random_range(1..60) {
        let [a, b, c] =
            [3, 6, 100].map(|reach| values[values.len() - 1 - rng.random_range(0..values.len().min(reach))]);
        match rng.random_range(0..17) {
            0 => values.push(graph.constant([0.0, 1.0, -1.0, 0.3, 2.5][rng.random_range(0..5)])),
            1 => values.push(a.unary(UNARY[rng.random_range(0..UNARY.len())])),
            2 => values.push(a.binary(BINARY[rng.random_range(0..BINARY.len())], b)),
            3 => values.push(a.less(b).select(c, a)),
            4 => values.extend([a.sin(), b.cos(), a.cos()]),
            5 => values.extend([a.clamp(b, c), a.abs().greater(b).or(c.abs().greater(0.5))]),
            7 => values.push(if rng.random() { a / (b * b + c.abs()).sqrt() * c } else { (a * b).clamp(-1.0, c) }),
            8 => values.push((a.at_most(b) * 2.0 + c).look_up([0.5, -1.0, 2.0, 7.0].into())),
            9 => values.push(if rng.random() { (-a).clamp(b, c) } else { a.abs().greater(b).or(c).and(b) }),
            6 => {
                let rows = rng.random_range(1..6);
                let mut numbers = |count| (0..count).map(|_| rng.random_range(-1.0..1.0)).collect();
                values.extend(graph.dense(numbers(3 * rows), numbers(rows), &[a, b, c]));
            }
            _ => values.push(a.binary(BINARY[rng.random_range(0..3)], b)),
        }
    }
    values
}
