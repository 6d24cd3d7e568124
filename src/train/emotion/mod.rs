//! Emotion learning with evolution, after Xu.
//!
//! Each individual is born with a table of emotions, learns during its life, and hands what it learnt to its children.
//! Training ends when a frozen table passes validation on fresh starts, since one long episode proves little.

mod genetics;
mod life;
mod rules;

pub use genetics::{Code, Genetics};
use life::{Individual, World};
pub use rules::Rules;

use super::Curve;
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::base::random::Stream;
use crate::controller::{Boxes, EmotionTable, open_law};
use crate::simulate::{Cases, ClosedLoop, Purpose, Scenario, substeps_for};

#[derive(Clone, Debug)]
pub struct Evolution {
    pub boxes: Boxes,
    pub actions: Vec<Vec<f64>>,
    /// Without rules, nothing is learnt during a life.
    pub rules: Option<Rules>,
    pub genetics: Genetics,
    /// Whether children come from their parents' tables as learnt, and not as born.
    pub inherit: bool,
    pub mirror: bool,
    /// Episodes in a life.
    pub life: usize,
    /// The periods that win an episode, and the fresh starts in a row that a frozen table must then win.
    pub horizon: usize,
    pub validation: usize,
    /// Periods in all.
    pub budget: usize,
}

pub struct Evolved {
    pub table: EmotionTable,
    /// Whether training ended before its budget did.
    pub solved: bool,
    /// The periods before the winning episode and in its validation, as if individuals had lived one after another.
    pub steps: usize,
    /// The periods that were really simulated.
    pub simulated: usize,
    pub episodes: usize,
    pub generations: usize,
    pub curves: Vec<Curve>,
}

/// Training so far.
#[derive(Default)]
struct Tally {
    steps: usize,
    simulated: usize,
    /// Every training episode's length, and each generation's best mean length.
    lengths: Vec<usize>,
    fittest: Vec<f64>,
    /// The table that has done best, by its validation wins and then its mean episode.
    best: Option<((usize, f64), EmotionTable)>,
}

impl Tally {
    fn consider(&mut self, wins: usize, individual: &Individual) {
        let merit = (wins, mean_length(individual));
        if self.best.as_ref().is_none_or(|(best, _)| merit >= *best) {
            self.best = Some((merit, individual.table.clone()));
        }
    }
}

fn mean_length(individual: &Individual) -> f64 {
    individual.steps() as f64 / individual.lengths.len().max(1) as f64
}

impl Evolution {
    pub fn train(&self, scenario: &Scenario, stream: Stream, meter: Meter) -> Result<Evolved> {
        let (model, limits, cases) =
            (&scenario.model, &scenario.rig.limits, Cases::training(scenario, stream.named("cases")));
        let mut generator = stream.named("breeding").generator();
        let found = |_| self.genetics.founder(self.boxes.count(), self.actions.len(), &mut generator);
        let mut born: Vec<EmotionTable> = (0..self.genetics.population).map(found).collect();
        let substeps =
            substeps_for(scenario, &born[0].law(&self.boxes, &self.actions, model.outputs.len()), limits, &cases, 8)?;
        let closed_loop = ClosedLoop::new(
            scenario,
            &open_law(model.outputs.len(), model.inputs.len()),
            limits,
            substeps,
            Purpose::Learn(&self.boxes),
        )?;
        let world =
            World { closed_loop: &closed_loop.into(), cases: &cases, actions: &self.actions, horizon: self.horizon };

        let mut tally = Tally::default();
        let winner = loop {
            born.iter_mut().filter(|_| self.mirror).for_each(make_symmetric);
            let generation = stream.named("lives").numbered(tally.fittest.len() as u64);
            let individual = |(table, place): (&EmotionTable, u64)| {
                Individual::new(table.clone(), self.life, generation.numbered(place))
            };
            let mut individuals: Vec<_> = born.iter().zip(0..).map(individual).collect();
            let winner = self.live_out(&world, &mut individuals, generation.named("validation"), &mut tally);

            let mut ranked: Vec<_> = individuals.into_iter().zip(born).collect();
            ranked.sort_by_cached_key(|(individual, _)| std::cmp::Reverse(individual.steps()));
            tally.fittest.push(mean_length(&ranked[0].0));
            tally.consider(0, &ranked[0].0);
            if winner.is_some() || tally.steps >= self.budget {
                break winner;
            }
            meter.update(tally.steps, self.budget);
            let parents: Vec<_> = ranked
                .into_iter()
                .map(|(individual, at_birth)| if self.inherit { individual.table } else { at_birth })
                .collect();
            born = self.genetics.breed(&parents, &mut generator);
        };
        meter.update(self.budget, self.budget);
        Ok(Evolved {
            solved: winner.is_some(),
            steps: tally.steps,
            simulated: tally.simulated,
            episodes: tally.lengths.len(),
            generations: tally.fittest.len(),
            curves: self.curves(&tally),
            table: winner.or(tally.best.map(|(_, table)| table)).expect("a generation has lived"),
        })
    }

    /// Runs one generation, pausing to validate each individual that wins an episode. Returns the first table to pass.
    fn live_out(
        &self,
        world: &World,
        individuals: &mut [Individual],
        stream: Stream,
        tally: &mut Tally,
    ) -> Option<EmotionTable> {
        while individuals.iter().any(|individual| individual.episodes_left > 0) {
            let lived: Vec<usize> = individuals.iter().map(|individual| individual.lengths.len()).collect();
            world.live(individuals, self.rules.as_ref());
            let rounds: Vec<_> = individuals
                .iter()
                .zip(lived)
                .map(|(individual, lived)| (individual, &individual.lengths[lived..]))
                .collect();
            tally.simulated += rounds.iter().flat_map(|(_, lengths)| *lengths).sum::<usize>();
            for (individual, lengths) in rounds.into_iter().filter(|(_, lengths)| !lengths.is_empty()) {
                tally.lengths.extend(lengths);
                tally.steps += lengths.iter().sum::<usize>();
                if individual.has_won && tally.steps - self.horizon <= self.budget {
                    let before = tally.steps - self.horizon;
                    let (wins, steps) =
                        self.validate(world, &individual.table, stream.numbered(tally.lengths.len() as u64), tally);
                    if wins == self.validation {
                        tally.steps = before + steps;
                        return Some(individual.table.clone());
                    }
                    tally.steps += steps;
                    tally.consider(wins, individual);
                }
                if tally.steps >= self.budget {
                    return None;
                }
            }
        }
        None
    }

    /// How many fresh starts in a row a frozen table wins, and the periods that this takes.
    fn validate(&self, world: &World, table: &EmotionTable, stream: Stream, tally: &mut Tally) -> (usize, usize) {
        let (mut wins, mut steps) = (0, 0);
        // A few first, since most tables that fail do so at once.
        for numbers in [
            0..self.validation.min(4),
            self.validation.min(4)..self.validation.min(16),
            self.validation.min(16)..self.validation,
        ] {
            let mut trials: Vec<_> =
                numbers.clone().map(|trial| Individual::new(table.clone(), 1, stream.numbered(trial as u64))).collect();
            world.live(&mut trials, None);
            tally.simulated += trials.iter().map(Individual::steps).sum::<usize>();
            let won = trials.iter().take_while(|trial| trial.has_won).count();
            (wins, steps) = (wins + won, steps + trials.iter().take(won + 1).map(Individual::steps).sum::<usize>());
            if wins < numbers.end {
                break;
            }
        }
        (wins, steps)
    }

    fn curves(&self, tally: &Tally) -> Vec<Curve> {
        let stretch = tally.lengths.len().div_ceil(100).max(1);
        let mean = |(index, lengths): (usize, &[usize])| {
            ((index * stretch + lengths.len()) as f64, lengths.iter().sum::<usize>() as f64 / lengths.len() as f64)
        };
        let by_episode = Curve {
            x_label: "episodes".into(),
            y_label: "periods survived".into(),
            points: tally.lengths.chunks(stretch).enumerate().map(mean).collect(),
        };
        let points =
            tally.fittest.iter().zip(1..).map(|(&length, generation)| (f64::from(generation), length)).collect();
        let by_generation =
            Curve { x_label: "generations".into(), y_label: "periods survived by the fittest".into(), points };
        [by_episode].into_iter().chain((self.genetics.population > 1).then_some(by_generation)).collect()
    }
}

/// Copies the first half of a table to its mirror image.
fn make_symmetric(table: &mut EmotionTable) {
    let count = table.values.len();
    (0..count / 2).for_each(|entry| table.values[count - 1 - entry] = table.values[entry]);
}
