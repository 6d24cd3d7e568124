//! Carpenter and Grossberg's ART2 network, in Fausett's form. It sorts vectors into categories by their direction.

use glam::DVec4 as Vector;
use serde::{Deserialize, Serialize};

/// The gains of F1's two loops, of the reset test, and of the winner's output.
const A: f64 = 10.0;
const B: f64 = 10.0;
const C: f64 = 0.1;
const D: f64 = 0.9;
/// The learning rate. One update moves a template by α d (1 − d), about 5 %.
const ALPHA: f64 = 0.6;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Art2 {
    /// ρ: how well an input must match a category to join it.
    pub vigilance: f64,
    /// θ: smaller activities are noise.
    threshold: f64,
    /// With this many categories, an input that matches none joins the nearest.
    pub capacity: usize,
    categories: Vec<Category>,
}

/// An F2 node.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Category {
    bottom_up: Vector,
    top_down: Vector,
}

impl Art2 {
    pub fn new(vigilance: f64, capacity: usize) -> Self {
        Self { vigilance, threshold: 0.0, capacity, categories: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.categories.len()
    }

    /// The category that resonates with `input`, which learns from it. That is a new one if none does.
    pub fn classify(&mut self, input: Vector) -> usize {
        let u = self.settle(input);
        // Trying the winners in turn, and resetting each that fails, ends at the strongest one that passes.
        let strongest = |passes: &dyn Fn(&Category) -> bool| {
            let mut best = (None, f64::NEG_INFINITY);
            for (index, category) in self.categories.iter().enumerate() {
                let activity = category.bottom_up.dot(u);
                if activity > best.1 && passes(category) {
                    best = (Some(index), activity);
                }
            }
            best.0
        };
        match strongest(&|category| category.resonance(u) >= self.vigilance) {
            Some(index) => {
                self.categories[index].learn(u);
                index
            }
            None if self.len() >= self.capacity => strongest(&|_| true).unwrap_or(0),
            None => {
                // A new node learns to its limit at once, since a faint template would match anything.
                self.categories.push(Category { bottom_up: u / (1.0 - D), top_down: u / (1.0 - D) });
                self.len() - 1
            }
        }
    }

    /// F1's activity u, without top-down input. Then p = u and q = u, and two passes reach the fixed point.
    fn settle(&self, s: Vector) -> Vector {
        let f = |x: Vector| Vector::select(x.cmpge(Vector::splat(self.threshold)), x, Vector::ZERO);
        let pass = |u: Vector| (f((s + A * u).normalize_or_zero()) + B * f(u)).normalize_or_zero();
        pass(pass(Vector::ZERO))
    }
}

impl Category {
    /// ‖r‖, as soon as top-down input reaches p. One more pass of F1 would pull u to the template, and nothing would reset.
    fn resonance(&self, u: Vector) -> f64 {
        let p = u + D * self.top_down;
        (u + C * p).length() / (1.0 + C * p.length())
    }

    fn learn(&mut self, u: Vector) {
        for weights in [&mut self.bottom_up, &mut self.top_down] {
            *weights = ALPHA * D * u + (1.0 + ALPHA * D * (D - 1.0)) * *weights;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(x: f64, y: f64) -> Vector {
        Vector::new(x, y, 0.0, 0.0)
    }

    /// Fausett's worked examples.
    #[test]
    fn matches_the_textbook() {
        let examples = [
            (0.7, pair(0.54, 0.0), pair(7.162, 6.622), pair(10.0, 0.0), 0.745861, 1),
            (0.1, pair(0.432, 0.324), pair(7.054, 6.946), pair(8.0, 6.0), 0.991839, 0),
        ];
        for (threshold, top_down, bottom_up, limit, resonance, second) in examples {
            let mut network = Art2 { threshold, ..Art2::new(0.9, 8) };
            let u = network.settle(pair(0.8, 0.6));
            let mut node = Category { bottom_up: pair(7.0, 7.0), top_down: Vector::ZERO };
            node.learn(u);
            assert!(node.top_down.abs_diff_eq(top_down, 1e-12) && node.bottom_up.abs_diff_eq(bottom_up, 1e-12));
            (0..1_000).for_each(|_| node.learn(u));
            assert!(node.top_down.abs_diff_eq(limit, 1e-9) && node.bottom_up.abs_diff_eq(limit, 1e-9));

            assert_eq!(network.classify(pair(0.8, 0.6)), 0);
            assert!(network.categories[0].top_down.abs_diff_eq(limit, 1e-9));
            assert!((network.categories[0].resonance(network.settle(pair(0.6, 0.8))) - resonance).abs() < 1e-6);
            assert_eq!(network.classify(pair(0.6, 0.8)), second);
        }
    }

    #[test]
    fn a_full_network_takes_the_nearest_category() {
        let mut network = Art2::new(0.9999, 2);
        assert_eq!(
            [(1.0, 0.0), (0.0, 1.0), (0.3, 1.0), (1.0, 0.3)].map(|(x, y)| network.classify(pair(x, y))),
            [0, 1, 1, 0]
        );
    }
}
