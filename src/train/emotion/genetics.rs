//! The genetic algorithm over emotion tables. Each box has one gene.

use rand::RngExt;

use crate::base::random::Generator;
use crate::controller::EmotionTable;

/// How a gene stands for a box's emotions, which lie within ±`Genetics::innate`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    /// Four bits for one leaning, from the first action to the last.
    Signed,
    /// Two bits for each action: four in all for the paper's two.
    PerAction,
}

#[derive(Clone, Debug)]
pub struct Genetics {
    pub population: usize,
    /// How many of the fittest pass on unchanged.
    pub elite: usize,
    /// A parent is the fittest of so many, drawn at random.
    pub tournament: usize,
    /// The chance that a child takes each gene from either of two parents, and not all from one.
    pub crossover: f64,
    /// The chance that each bit flips.
    pub mutation: f64,
    pub code: Code,
    pub innate: f64,
    /// Whether children inherit emotions through their genes, and not as the real numbers that they are.
    pub rounded: bool,
}

impl Genetics {
    fn bits(&self, actions: usize) -> usize {
        if self.code == Code::Signed { 4 } else { 2 * actions }
    }

    fn decode(&self, gene: u64, emotions: &mut [f64]) {
        let last = (emotions.len() - 1) as f64;
        for (action, emotion) in emotions.iter_mut().enumerate() {
            *emotion = self.innate
                * match self.code {
                    Code::Signed => ((gene & 15) as f64 / 7.5 - 1.0) * (2.0 * action as f64 / last - 1.0),
                    Code::PerAction => (gene >> (2 * action) & 3) as f64 / 1.5 - 1.0,
                };
        }
    }

    /// The nearest gene.
    fn encode(&self, emotions: &[f64]) -> u64 {
        let level =
            |value: f64, highest: f64| ((value / self.innate + 1.0) * highest / 2.0).round().clamp(0.0, highest) as u64;
        match self.code {
            Code::Signed => level((emotions[emotions.len() - 1] - emotions[0]) / 2.0, 15.0),
            Code::PerAction => emotions.iter().rev().fold(0, |gene, &emotion| gene << 2 | level(emotion, 3.0)),
        }
    }

    /// A table from random genes.
    pub fn founder(&self, boxes: usize, actions: usize, generator: &mut Generator) -> EmotionTable {
        let mut values = vec![0.0; boxes * actions];
        values.chunks_mut(actions).for_each(|emotions| self.decode(generator.random(), emotions));
        EmotionTable { actions, values }
    }

    /// The next generation, from parents that stand in order of fitness, the fittest first.
    pub fn breed(&self, parents: &[EmotionTable], generator: &mut Generator) -> Vec<EmotionTable> {
        let child = |place: usize| {
            let is_elite = place < self.elite;
            let mut pick = || (0..self.tournament).map(|_| generator.random_range(0..parents.len())).min().unwrap_or(0);
            let (mut child, other) =
                if is_elite { (parents[place].clone(), place) } else { (parents[pick()].clone(), pick()) };
            let crossed = !is_elite && generator.random_bool(self.crossover);
            for (number, emotions) in child.values.chunks_mut(child.actions).enumerate() {
                if crossed && generator.random() {
                    emotions.copy_from_slice(parents[other].row(number));
                }
                let flips = (0..self.bits(emotions.len()))
                    .filter(|_| !is_elite && generator.random_bool(self.mutation))
                    .fold(0, |flips, bit| flips | 1 << bit);
                if self.rounded || flips != 0 {
                    self.decode(self.encode(emotions) ^ flips, emotions);
                }
            }
            child
        };
        (0..self.population).map(child).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gene_survives_decoding() {
        for code in [Code::Signed, Code::PerAction] {
            let genetics = Genetics {
                population: 1,
                elite: 0,
                tournament: 1,
                crossover: 0.0,
                mutation: 0.0,
                code,
                innate: 0.1,
                rounded: true,
            };
            let mut emotions = [0.0; 2];
            for gene in 0..16 {
                genetics.decode(gene, &mut emotions);
                assert_eq!(genetics.encode(&emotions), gene);
            }
            assert_eq!(emotions, if code == Code::Signed { [-0.1, 0.1] } else { [0.1, 0.1] });
        }
    }
}
