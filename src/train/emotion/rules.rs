//! Emotion learning: the paper's equations 1 to 3. It leaves each rule to the designer, so each can be replaced.

use rand::RngExt;
use upright_graph::{Function, Graph};

use crate::base::error::Result;
use crate::base::random::Generator;
use crate::controller::EmotionTable;
use crate::model::{Expression, Names};

#[derive(Clone, Debug)]
pub struct Rules {
    /// The learning rate.
    pub beta: f64,
    pub discount: f64,
    /// The emotion of failing. The paper gives none, and without it nothing is learnt.
    pub failure: Option<f64>,
    /// Above zero, actions are drawn from the Boltzmann distribution.
    pub temperature: f64,
    /// Whether each lesson is also learnt for the mirrored box and action.
    pub mirror: bool,
    /// The user's own rules, over the names below.
    pub selection: Option<Function>,
    pub evaluation: Option<Function>,
    pub update: Option<Function>,
}

impl Rules {
    pub const SELECTION: &[&str] = &["value", "random"];
    pub const EVALUATION: &[&str] = &["best", "mean", "worst"];
    pub const UPDATE: &[&str] = &["old", "target", "beta"];

    /// A user's rule as a function of `names`.
    pub fn compile(rule: &Expression, names: &[&str]) -> Result<Function> {
        let graph = Graph::new();
        let (mut known, inputs) = (Names::new(&graph), graph.variables(names.len()));
        names.iter().zip(&inputs).for_each(|(name, &input)| known.define(name, input));
        Ok(Function::new(&graph, &inputs, &[known.evaluate(rule)?]))
    }

    /// Eq. 1: the action with the highest preference, and any of equals.
    #[inline]
    pub fn select(&self, emotions: &[f64], generator: &mut Generator) -> usize {
        // The usual case, without a branch that the CPU would guess wrongly half the time.
        if let (&[first, second], None, 0.0) = (emotions, &self.selection, self.temperature)
            && first != second
        {
            return usize::from(second > first);
        }
        self.draw(emotions, generator)
    }

    fn draw(&self, emotions: &[f64], generator: &mut Generator) -> usize {
        let (mut best, mut highest, mut equals) = (0, f64::NEG_INFINITY, 0);
        for (action, &emotion) in emotions.iter().enumerate() {
            let mut preference =
                self.selection.as_ref().map_or(emotion, |rule| rule.evaluate(&[emotion, generator.random()])[0]);
            // The highest after adding Gumbel noise is a draw from the Boltzmann distribution.
            if self.temperature > 0.0 {
                preference -= self.temperature * libm::log(-libm::log(generator.random()));
            }
            if preference == highest {
                equals += 1;
                best = if generator.random_range(0..equals) == 0 { action } else { best };
            } else {
                (best, highest, equals) =
                    if preference > highest { (action, preference, 1) } else { (best, highest, equals) };
            }
        }
        best
    }

    /// Eq. 2: how good it feels to have come to a box.
    #[inline]
    pub fn evaluate(&self, emotions: &[f64]) -> f64 {
        let best =
            emotions.iter().fold(f64::NEG_INFINITY, |best, &emotion| if emotion > best { emotion } else { best });
        let own = |rule: &Function| {
            let (mean, worst) =
                (emotions.iter().sum::<f64>() / emotions.len() as f64, emotions.iter().copied().fold(best, f64::min));
            rule.evaluate(&[best, mean, worst])[0]
        };
        self.discount * self.evaluation.as_ref().map_or(best, own)
    }

    /// Eq. 3: moves the emotion at one `entry` of the table towards that of where it led.
    #[inline]
    pub fn learn(&self, table: &mut EmotionTable, entry: usize, target: f64) {
        let old = table.values[entry];
        let new = self
            .update
            .as_ref()
            .map_or(old + self.beta * (target - old), |rule| rule.evaluate(&[old, target, self.beta])[0]);
        table.values[entry] = new;
        // Mirroring the box and the action reverses the whole table.
        if self.mirror {
            let last = table.values.len() - 1;
            table.values[last - entry] = new;
        }
    }
}
