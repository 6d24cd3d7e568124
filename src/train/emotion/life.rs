//! Individuals living through episodes, one to a lane.

use std::sync::Arc;

use super::Rules;
use crate::base::job::checkpoint;
use crate::base::random::{Generator, Stream};
use crate::controller::EmotionTable;
use crate::simulate::{Cases, ClosedLoop, Environment};

/// Lives differ much in length, so more lanes than this would mostly wait for the longest.
const MOST_LANES: usize = 16;

/// Where individuals live.
pub(super) struct World<'a> {
    pub closed_loop: &'a Arc<ClosedLoop>,
    pub cases: &'a Cases<'a>,
    pub actions: &'a [Vec<f64>],
    /// The periods after which an episode counts as won.
    pub horizon: usize,
}

pub(super) struct Individual {
    pub table: EmotionTable,
    /// The episodes that it may still begin, and the length of each that it has lived.
    pub episodes_left: usize,
    pub lengths: Vec<usize>,
    /// Whether its last episode was won.
    pub has_won: bool,
    /// All its randomness is its own, so it lives the same life in any lane.
    stream: Stream,
    generator: Generator,
    /// The periods of this episode so far, and the entry of the table that it last acted on.
    age: usize,
    acted: usize,
}

impl Individual {
    pub fn new(table: EmotionTable, episodes: usize, stream: Stream) -> Self {
        Self {
            table,
            episodes_left: episodes,
            lengths: Vec::new(),
            has_won: false,
            stream,
            generator: stream.generator(),
            age: 0,
            acted: 0,
        }
    }

    /// Its fitness.
    pub fn steps(&self) -> usize {
        self.lengths.iter().sum()
    }

    fn episode_stream(&self) -> Stream {
        self.stream.numbered(self.lengths.len() as u64)
    }

    /// Learns from having come to a box, and chooses an action there. Without `rules`, its table is frozen.
    fn act(&mut self, number: usize, rules: Option<&Rules>) -> usize {
        let Some(rules) = rules else { return self.table.best_action(number) };
        if self.age > 0 {
            let target = rules.evaluate(self.table.row(number));
            rules.learn(&mut self.table, self.acted, target);
        }
        let action = rules.select(self.table.row(number), &mut self.generator);
        self.acted = number * self.table.actions + action;
        action
    }

    fn end(&mut self, failed: bool, rules: Option<&Rules>) {
        if let Some((rules, failure)) = rules.filter(|_| failed).and_then(|rules| Some((rules, rules.failure?))) {
            rules.learn(&mut self.table, self.acted, failure);
        }
        self.lengths.push(self.age);
        self.has_won = !failed;
    }
}

impl World<'_> {
    /// Lets each individual live until it wins an episode or has none left.
    pub fn live(&self, individuals: &mut [Individual], rules: Option<&Rules>) {
        let mut waiting: Vec<_> = individuals.iter_mut().filter(|individual| individual.episodes_left > 0).collect();
        let mut environment = Environment::new(self.closed_loop.clone(), waiting.len().min(MOST_LANES));
        let (mut choices, mut ended) = (vec![0; environment.lanes()], Vec::new());
        let mut living: Vec<_> = waiting.drain(..environment.lanes().min(waiting.len())).enumerate().collect();
        living.iter_mut().for_each(|(lane, individual)| self.begin(individual, *lane, &mut environment));
        while !living.is_empty() {
            environment.observe();
            let boxes = environment.observed(0);
            living
                .iter_mut()
                .for_each(|(lane, individual)| choices[*lane] = individual.act(boxes[*lane] as u32 as usize, rules));
            environment.step(|input| choices.iter().map(move |&choice| self.actions[choice][input]));

            let failures = environment.failures();
            for (place, (lane, individual)) in living.iter_mut().enumerate() {
                individual.age += 1;
                let failed = failures.get(*lane).is_some_and(|&failure| failure > 0.0);
                if failed || individual.age == self.horizon {
                    ended.push((place, failed));
                }
            }
            for (place, failed) in ended.drain(..).rev() {
                let (lane, individual) = &mut living[place];
                individual.end(failed, rules);
                checkpoint();
                let goes_on = failed && individual.episodes_left > 0;
                if goes_on || waiting.pop().map(|next| *individual = next).is_some() {
                    self.begin(individual, *lane, &mut environment);
                } else {
                    environment.retire(living.swap_remove(place).0);
                }
            }
        }
    }

    fn begin(&self, individual: &mut Individual, lane: usize, environment: &mut Environment) {
        (individual.age, individual.episodes_left) = (0, individual.episodes_left - 1);
        environment.reset(lane, &self.cases.get(individual.episode_stream().key() as usize));
    }
}
