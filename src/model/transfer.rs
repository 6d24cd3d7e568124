//! Transfer functions: a formula in `s` is worked out as a ratio of polynomials with a dead time, and then realised.

use upright_graph::{Binary, Expr, FormulaError, Graph, Term};

use super::{Body, Expression, Names};
use crate::base::error::Result;
use crate::base::limits::TRANSFER_ORDER;

/// Coefficients from the constant term up. They may depend on parameters.
type Polynomial<'g> = Vec<Expr<'g>>;

/// `gain · Π zeros / Π poles · e^(−delay·s)`. Factors stay apart, so that equal ones cancel exactly.
#[derive(Clone)]
struct Ratio<'g> {
    gain: Expr<'g>,
    zeros: Vec<Polynomial<'g>>,
    poles: Vec<Polynomial<'g>>,
    delay: Expr<'g>,
}

type Worked<'g> = std::result::Result<Ratio<'g>, String>;

/// The plant as a chain with a section for each factor of the denominator, so that the factors keep their exact poles.
/// The first state is the output, unless the input feeds through.
pub(super) fn realise<'g>(
    transfer: &Expression,
    constants: &Names<'g>,
    input: Expr<'g>,
    output: &str,
) -> Result<Body<'g>> {
    let (graph, ratio) = (constants.graph, work_out(transfer, constants)?);
    let (zero_count, order) = (degree(&ratio.zeros), degree(&ratio.poles));
    if zero_count > order {
        return Err(transfer.error(format!(
            "the transfer function is improper: its numerator has degree {zero_count} and its denominator {order}, so it \
             would have to differentiate its input. Add the lag that the real plant has"
        )));
    }
    let zero = graph.constant(0.0);
    let through = if zero_count == order { ratio.gain } else { zero };
    let state = graph.variables(order.max(1));
    let dynamics = if order == 0 {
        // A pure gain or delay gets one idle state, since every plant has one.
        vec![-state[0]]
    } else {
        let chain = Chain::new(&ratio.poles);
        let input_column = chain.build_input_column(ratio.gain, &ratio.zeros);
        chain.multiply(&state).into_iter().zip(input_column).map(|(rate, b)| rate + b * input).collect()
    };
    let name =
        |index: usize| if index == 0 && through.is_zero() { output.into() } else { format!("{output}_{}", index + 1) };
    Ok(Body {
        states: (0..state.len()).map(name).zip(state.iter().copied()).collect(),
        discrete: vec![false; state.len()],
        dynamics,
        helpers: (!through.is_zero()).then(|| (output.into(), state[0] + through * input)).into_iter().collect(),
        delay: ratio.delay,
    })
}

/// The state matrix of sections in series, each in observer form. A section is scaled by its natural frequency, so
/// every state has the unit of the output, whatever the unit of time.
struct Chain<'g> {
    rows: Vec<ChainRow<'g>>,
}

/// `x_i' = frequency · x_(i+1) − feedback · x_(section_start)`.
struct ChainRow<'g> {
    frequency: Expr<'g>,
    feedback: Expr<'g>,
    section_start: usize,
}

impl<'g> Chain<'g> {
    /// `factors` are monic.
    fn new(factors: &[Polynomial<'g>]) -> Self {
        let mut rows = Vec::new();
        for factor in factors {
            let (graph, order, section_start) = (factor[0].graph(), factor.len() - 1, rows.len());
            let one = graph.constant(1.0);
            let frequency = factor[0].select(factor[0].abs().pow(graph.constant(1.0 / order as f64)), one);
            let mut scale = one;
            for &coefficient in factor[..order].iter().rev() {
                rows.push(ChainRow { frequency, feedback: coefficient / scale, section_start });
                scale = scale * frequency;
            }
        }
        Self { rows }
    }

    /// `A · vector`.
    fn multiply(&self, vector: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let rate = |(index, row): (usize, &ChainRow<'g>)| {
            let inflow = vector.get(index + 1).map(|&next| row.frequency * next);
            vector[0].graph().sum(inflow) - row.feedback * vector[row.section_start]
        };
        self.rows.iter().enumerate().map(rate).collect()
    }

    /// B for the numerator `gain · Π zeros`. Multiplying a transfer function by s multiplies its B by A, so each
    /// factor is applied by Horner's rule and none is expanded.
    fn build_input_column(&self, gain: Expr<'g>, zeros: &[Polynomial<'g>]) -> Vec<Expr<'g>> {
        let last = self.rows.len() - 1;
        let mut column = vec![gain.graph().constant(0.0); last];
        column.push(self.rows[..last].iter().fold(gain, |gain, row| gain / row.frequency));
        zeros.iter().fold(column, |column, factor| {
            factor.iter().rev().skip(1).fold(column.clone(), |sum, &coefficient| {
                self.multiply(&sum).into_iter().zip(&column).map(|(shifted, &b)| shifted + coefficient * b).collect()
            })
        })
    }
}

fn work_out<'g>(transfer: &Expression, constants: &Names<'g>) -> Result<Ratio<'g>> {
    let graph = constants.graph;
    let mut stack: Vec<Ratio> = Vec::new();
    for (term, span) in transfer.formula.terms() {
        let operands = stack.split_off(stack.len() - term.operands());
        let worked = match (term, &operands[..]) {
            (Term::Number(value), _) => Ok(Ratio::constant(graph.constant(*value))),
            (Term::Name(name), _) if name == "s" => Ok(Ratio::polynomial(graph.constants(&[0.0, 1.0]))),
            (Term::Name(name), _) => constants.look_up(name).map(Ratio::constant),
            (Term::Negate, [a]) => Ok(a.negated()),
            (Term::Binary(Binary::Add), [a, b]) => a.plus(b),
            (Term::Binary(Binary::Sub), [a, b]) => a.plus(&b.negated()),
            (Term::Binary(Binary::Mul), [a, b]) => Ok(a.times(b)),
            (Term::Binary(Binary::Div), [a, b]) => b.inverse().map(|inverse| a.times(&inverse)),
            (Term::Binary(Binary::Pow), [a, b]) => a.power(b),
            (Term::Call(name, _), [a]) if name == "exp" => a.exponential(),
            (Term::Call(name, _), [a]) if name == "sqrt" && a.is_constant() => Ok(Ratio::constant(a.gain.sqrt())),
            _ => Err("a transfer function is made of `s`, numbers, parameters, `+ - * / ^` and `exp(-L*s)`; \
                      a product needs its `*`"
                .into()),
        };
        let within_limit = |ratio: Ratio<'g>| match degree(&ratio.zeros).max(degree(&ratio.poles)) {
            0..=TRANSFER_ORDER => Ok(ratio),
            _ => Err(format!("the order is above the limit of {TRANSFER_ORDER}: give the plant as matrices")),
        };
        stack.push(
            worked.and_then(within_limit).map_err(|message| transfer.error_in(FormulaError::new(message, span)))?,
        );
    }
    Ok(stack.remove(0))
}

fn degree(factors: &[Polynomial]) -> usize {
    factors.iter().map(|factor| factor.len() - 1).sum()
}

fn expand<'g>(gain: Expr<'g>, factors: &[Polynomial<'g>]) -> Polynomial<'g> {
    factors.iter().fold(vec![gain], |p, q| {
        let terms =
            |power: usize| (0..=power).filter_map(|i| Some(*p.get(i)? * *q.get(power - i)?)).collect::<Vec<_>>();
        (0..p.len() + q.len() - 1).map(|power| gain.graph().sum(terms(power))).collect()
    })
}

/// The factors of `these` that are left once each of `those` has cancelled an equal one.
fn without<'g>(these: &[Polynomial<'g>], those: &[Polynomial<'g>]) -> Vec<Polynomial<'g>> {
    let mut left = these.to_vec();
    for factor in those {
        if let Some(index) = left.iter().position(|other| other == factor) {
            left.remove(index);
        }
    }
    left
}

impl<'g> Ratio<'g> {
    fn constant(gain: Expr<'g>) -> Self {
        Self { gain, zeros: Vec::new(), poles: Vec::new(), delay: gain.graph().constant(0.0) }
    }

    /// Splits off the leading coefficient and the powers of `s`, so that equal factors look the same.
    fn polynomial(mut p: Polynomial<'g>) -> Self {
        let graph = p[0].graph();
        p.truncate(p.iter().rposition(|coefficient| !coefficient.is_zero()).unwrap_or(0) + 1);
        let gain = p[p.len() - 1];
        let powers = p[..p.len() - 1].iter().take_while(|coefficient| coefficient.is_zero()).count();
        let monic: Polynomial = p[powers..p.len() - 1].iter().map(|&c| c / gain).chain([graph.constant(1.0)]).collect();
        let mut zeros = vec![graph.constants(&[0.0, 1.0]); powers];
        zeros.extend((monic.len() > 1).then_some(monic));
        Self { zeros, ..Self::constant(gain) }
    }

    fn graph(&self) -> &'g Graph {
        self.gain.graph()
    }

    fn is_constant(&self) -> bool {
        self.zeros.is_empty() && self.poles.is_empty() && self.delay.is_zero()
    }

    fn negated(&self) -> Self {
        Self { gain: -self.gain, ..self.clone() }
    }

    fn inverse(&self) -> Worked<'g> {
        if self.gain.is_zero() {
            return Err("this divides by zero".into());
        }
        Ok(Self { gain: 1.0 / self.gain, zeros: self.poles.clone(), poles: self.zeros.clone(), delay: -self.delay })
    }

    fn times(&self, other: &Self) -> Self {
        let (zeros, poles) = ([&self.zeros[..], &other.zeros].concat(), [&self.poles[..], &other.poles].concat());
        let (gain, delay) = (self.gain * other.gain, self.delay + other.delay);
        Self { gain, zeros: without(&zeros, &poles), poles: without(&poles, &zeros), delay }
    }

    fn plus(&self, other: &Self) -> Worked<'g> {
        if self.delay != other.delay {
            return Err(
                "these terms have different dead times, but a plant has one: put `exp(-L*s)` in front of the whole"
                    .into(),
            );
        }
        let (only_mine, only_theirs) = (without(&self.poles, &other.poles), without(&other.poles, &self.poles));
        let p = expand(self.gain, &[&self.zeros[..], &only_theirs].concat());
        let q = expand(other.gain, &[&other.zeros[..], &only_mine].concat());
        let sum = (0..p.len().max(q.len())).map(|i| self.graph().sum(p.get(i).into_iter().chain(q.get(i)).copied()));
        let poles = [&self.poles[..], &only_theirs].concat();
        let common = Self { poles, delay: self.delay, ..Self::constant(self.graph().constant(1.0)) };
        Ok(Self::polynomial(sum.collect()).times(&common))
    }

    fn power(&self, exponent: &Self) -> Worked<'g> {
        match exponent.gain.value().filter(|_| exponent.is_constant()) {
            _ if self.is_constant() && exponent.is_constant() => Ok(Self::constant(self.gain.pow(exponent.gain))),
            Some(n) if n.fract() == 0.0 && n.abs() <= TRANSFER_ORDER as f64 => {
                let one = Self::constant(self.graph().constant(1.0));
                let power = (0..n.abs() as usize).fold(one, |power, _| power.times(self));
                if n < 0.0 { power.inverse() } else { Ok(power) }
            }
            _ => {
                Err(format!("a power of `s` must be a whole number up to {TRANSFER_ORDER}; a dead time is `exp(-L*s)`"))
            }
        }
    }

    fn exponential(&self) -> Worked<'g> {
        let exponent = expand(self.gain, &self.zeros);
        if exponent.len() > 2 || !self.poles.is_empty() || !self.delay.is_zero() {
            return Err("`exp` must hold a dead time, as in `exp(-0.5*s)`".into());
        }
        Ok(Self { delay: -self.graph().sum(exponent.get(1).copied()), ..Self::constant(exponent[0].exp()) })
    }
}
