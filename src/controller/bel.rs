//! Brain emotional learning, after Chen et al. and Morén and Balkenius.
//!
//! Stimuli S reach an amygdala with weights V and an orbitofrontal cortex with weights W. The command is the first's
//! output less the second's, and both learn from an emotional cue, REW. Equation numbers are the paper's.

use upright_graph::Expr;

use super::Law;
use super::tracking::{Channel, Loops, tracking_law};
use crate::base::error::Result;
use crate::model::{Expression, Names};

/// Eq. 3 and 6: a layer's nodes, summed.
fn nodes<'g>(weights: &[Expr<'g>], stimuli: &[Expr<'g>]) -> Expr<'g> {
    stimuli[0].graph().sum(weights.iter().zip(stimuli).map(|(&weight, &stimulus)| weight * stimulus))
}

/// Eq. 4 and 5: the amygdala learns only while the cue exceeds its output A.
fn amygdala_change<'g>(alpha: Expr<'g>, stimulus: Expr<'g>, cue_less_output: Expr<'g>) -> Expr<'g> {
    alpha * cue_less_output.max(0.0) * stimulus
}

/// Eq. 7: the orbitofrontal cortex learns to cancel whatever E′ has beyond the cue.
fn orbitofrontal_change<'g>(beta: Expr<'g>, stimulus: Expr<'g>, output_less_cue: Expr<'g>) -> Expr<'g> {
    beta * output_less_cue * stimulus
}

/// For how long a law learns, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Learning(pub f64);

impl Learning {
    /// 1 while learning is on, else 0.
    fn is_on<'g>(self, channel: &mut Channel<'_, 'g>) -> Expr<'g> {
        let graph = channel.law.graph;
        if self.0 == 0.0 || self.0.is_infinite() {
            return graph.constant(f64::from(self.0 > 0.0));
        }
        let elapsed = channel.remember("elapsed", graph.constant(0.0));
        channel.law.update(elapsed, (elapsed + channel.period()).min(self.0));
        (elapsed + 0.5 * channel.period()).less(self.0)
    }
}

/// The law as printed.
#[derive(Clone, Debug)]
pub struct PrintedBel {
    /// The sensory inputs and the cue. The paper's are the terms of a PID.
    pub stimuli: Vec<Expression>,
    pub cue: Expression,
    /// The first weights. V has one more than there are stimuli, for the thalamus.
    pub v: Vec<f64>,
    pub w: Vec<f64>,
    /// Eq. 8 leaves the thalamic node out of E′, and the paper's formula for Δk keeps it in.
    pub thalamus_in_error: bool,
    pub learning: Learning,
}

impl PrintedBel {
    /// The open numbers of each loop.
    pub const NUMBERS: [&str; 9] = ["k1", "k2", "k3", "r1", "r2", "r3", "alpha", "beta", "filter"];

    /// If `converged`, the law that learning tends to: the cue itself.
    pub fn law(&self, loops: &Loops, converged: bool) -> Result<Law> {
        tracking_law(loops, |channel| {
            let (graph, numbers) = (channel.law.graph, Self::NUMBERS.map(|_| channel.law.gain()));
            let [.., alpha, beta, filter] = numbers;
            let names = Self::names(channel, &numbers, filter);
            let stimuli = self.stimuli.iter().map(|stimulus| names.evaluate(stimulus)).collect::<Result<Vec<_>>>()?;
            let cue = names.evaluate(&self.cue)?;
            if converged {
                return Ok(channel.rest + cue);
            }
            let mut weights = |letter: &str, firsts: &[f64]| -> Vec<_> {
                firsts
                    .iter()
                    .zip(1..)
                    .map(|(&first, i)| channel.remember(&format!("{letter}{i}"), graph.constant(first)))
                    .collect()
            };
            let (v, w) = (weights("V", &self.v), weights("W", &self.w));

            // The thalamus passes on the largest stimulus, to a node of its own.
            let thalamic = stimuli[1..].iter().fold(stimuli[0], |largest, &stimulus| largest.max(stimulus));
            let all = [&stimuli[..], &[thalamic]].concat();
            let (amygdala, orbitofrontal) = (nodes(&v, &all), nodes(&w, &stimuli));
            // Eq. 8.
            let e_prime = if self.thalamus_in_error { amygdala } else { nodes(&v, &stimuli) } - orbitofrontal;

            let on = self.learning.is_on(channel);
            let next_v: Vec<_> =
                v.iter().zip(&all).map(|(&v, &s)| v + amygdala_change(on * alpha, s, cue - amygdala)).collect();
            let next_w: Vec<_> =
                w.iter().zip(&all).map(|(&w, &s)| w + orbitofrontal_change(on * beta, s, e_prime - cue)).collect();
            v.iter()
                .chain(&w)
                .zip(next_v.iter().chain(&next_w))
                .for_each(|(&cell, &next)| channel.law.update(cell, next));

            // The paper's k₁…k₄: the gains on e, ∫e, de/dt and the thalamic signal, as the weights now make them.
            let scale = |i: usize| if self.has_printed_stimuli() { numbers[i] } else { graph.constant(1.0) };
            for i in 0..w.len() {
                channel.publish(
                    &format!("k{}", i + 1),
                    scale(i) * (self.v[i] - self.w[i]),
                    scale(i) * (next_v[i] - next_w[i]),
                );
            }
            channel.publish(&format!("k{}", v.len()), graph.constant(self.v[w.len()]), next_v[w.len()]);
            Ok(channel.rest + (amygdala - orbitofrontal))
        })
    }

    pub const STIMULI: [&str; 3] = ["k1*e", "k2*I", "k3*D"];
    pub const CUE: &str = "r1*e + r2*I + r3*D";

    fn has_printed_stimuli(&self) -> bool {
        self.stimuli.iter().map(Expression::text).eq(Self::STIMULI)
    }

    /// What stimuli and cues may use. The integral includes this period's error, and the error before the start is 0.
    fn names<'g>(channel: &mut Channel<'_, 'g>, numbers: &[Expr<'g>], filter: Expr<'g>) -> Names<'g> {
        let (zero, error) = (channel.law.graph.constant(0.0), channel.error());
        let before = channel.remember("integral", zero);
        let integral = before + error * channel.period();
        channel.law.update(before, integral);
        let rate = channel.rate("smoothed", error, zero, filter);
        let reference_rate = channel.rate("smoothed_reference", channel.reference, channel.measured, filter);
        let signals = [
            error,
            integral,
            rate,
            channel.measured,
            channel.reference,
            reference_rate,
            channel.previous() - channel.rest,
        ];
        let mut names = Names::new(zero.graph());
        let all =
            ["e", "I", "D", "y", "r", "a", "u"].iter().zip(&signals).chain(Self::NUMBERS[..6].iter().zip(numbers));
        all.for_each(|(name, &value)| names.define(name, value));
        names
    }
}

/// The mended law: feedback-error learning in the form of BEL.
///
/// Fixed stimuli give PID feedback. Two more, the reference's rate and its level, give feedforward, and only their
/// weights learn. The cue is the command itself plus a correction, so the weights move until no correction is left.
#[derive(Clone, Copy, Debug)]
pub struct MendedBel {
    pub learning: Learning,
}

/// The rate's and the level's weights: their first value, and their bounds.
const WEIGHTS: [(&str, f64, (f64, f64)); 2] = [("rate", 1.3, (0.0, 3.0)), ("level", 0.0, (-2.0, 2.0))];

impl MendedBel {
    /// The open numbers of each loop.
    pub const NUMBERS: [&str; 13] = [
        "kp",
        "ki",
        "kd",
        "kv",
        "level",
        "cue_p",
        "cue_d",
        "alpha",
        "beta",
        "leak",
        "floor",
        "filter",
        "integral_limit",
    ];

    /// If `excited`, the law as it acts under a large steady reference, where learning adds the most feedback.
    pub fn law(self, loops: &Loops, excited: bool) -> Result<Law> {
        tracking_law(loops, |channel| {
            let graph = channel.law.graph;
            let [kp, ki, kd, kv, level, cue_p, cue_d, alpha, beta, leak, floor, filter, integral_limit] =
                Self::NUMBERS.map(|_| channel.law.gain());
            let (dt, y, error) = (channel.period(), channel.measured, channel.error());

            // The weights act on the present reference, and learn from the one that the measurement answers to.
            let offset = if excited { 1e3 * floor } else { graph.constant(0.0) };
            let (present, aligned) = (channel.reference, channel.aligned);
            let mut feedforward =
                |name: &str, r| [kv / WEIGHTS[0].1 * channel.rate(name, r, y, filter), level * r + offset];
            let (stimuli, learnt_from) =
                (feedforward("smoothed_reference", present), feedforward("smoothed_aligned", aligned));
            let (v, w): (Vec<_>, Vec<_>) = WEIGHTS
                .iter()
                .map(|(name, first, _)| {
                    (
                        channel.remember(&format!("V_{name}"), graph.constant(*first)),
                        channel.remember(&format!("W_{name}"), graph.constant(0.0)),
                    )
                })
                .unzip();

            let integral = channel
                .remember("integral", ki.equals(0.0).select(graph.constant(0.0), channel.previous() - channel.rest));
            let feedback = kp * error + integral + kd * channel.rate("smoothed", -y, -y, filter);
            let amygdala = feedback + nodes(&v, &stimuli);
            let output = amygdala - nodes(&w, &stimuli);
            channel.integrate(integral, ki * dt * error, channel.rest + output, (-integral_limit, integral_limit));

            let correction =
                cue_p * error + integral + cue_d * channel.rate("smoothed_error", error, graph.constant(0.0), filter);
            let cue = output + correction;
            // Steps are in proportion to the period, and are divided by the stimuli's power, so no signal is too large.
            let time = self.learning.is_on(channel) * dt;
            let pace =
                time / (floor.square() + (kp * error).square() + integral.square() + nodes(&learnt_from, &learnt_from));
            // The amygdala's one-way rule is mirrored for a negative cue, so that the law is symmetric.
            let side = cue.sign();
            for (i, (name, first, (low, high))) in WEIGHTS.into_iter().enumerate() {
                let next_v = v[i] + amygdala_change(alpha * pace, side * learnt_from[i], side * (cue - amygdala))
                    - leak * time * (v[i] - first);
                let next_w = w[i] + orbitofrontal_change(beta * pace, learnt_from[i], -correction) - leak * time * w[i];
                let next_v = next_v.clamp(low, high);
                let net = (next_v - next_w).clamp(low, high);
                channel.law.update(v[i], next_v);
                channel.law.update(w[i], next_v - net);
                let (gain, scale) = if name == "rate" { ("kv", kv / first) } else { ("kr", level) };
                channel.publish(gain, scale * first, scale * net);
            }
            Ok(channel.rest + output)
        })
    }
}
