//! Adam, with a rate that falls along a cosine.

use std::f64::consts::PI;

pub struct Adam {
    first: Vec<f32>,
    second: Vec<f32>,
    /// β₂.
    memory: f32,
    /// How much of each moment is still its starting zero.
    unlearnt: [f32; 2],
}

impl Adam {
    pub fn new(parameters: usize, memory: f32) -> Self {
        Self { first: vec![0.0; parameters], second: vec![0.0; parameters], memory, unlearnt: [1.0; 2] }
    }

    /// `done` is the share of the training that is over.
    pub fn step(&mut self, parameters: &mut [f32], gradients: &[f32], rate: f64, done: f64) {
        let (memory, unlearnt) = (self.memory, [self.unlearnt[0] * 0.9, self.unlearnt[1] * self.memory]);
        let pace = (rate * (1.0 + libm::cos(PI * done)) / 2.0) as f32 / (1.0 - unlearnt[0]);
        let (correction, moments) = ((1.0 - unlearnt[1]).recip(), self.first.iter_mut().zip(&mut self.second));
        for ((parameter, &gradient), (first, second)) in parameters.iter_mut().zip(gradients).zip(moments) {
            // The tiny terms keep the moments of a parameter with no gradient out of the slow subnormal range.
            *first = 0.9 * *first + 0.1 * gradient;
            *first = if first.abs() < 1e-30 { 0.0 } else { *first };
            *second = memory * *second + (1.0 - memory) * gradient * gradient + 1e-30;
            *parameter -= pace * *first / ((*second * correction).sqrt() + 1e-8);
        }
        self.unlearnt = unlearnt.map(|share| if share < 1e-10 { 0.0 } else { share });
    }
}
