//! Learning and deciding: equations 12 to 20 and 25 to 29. c is a cognitive state, d a decision and a the feeling.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::base::random::Generator;

/// Every navigator here chooses among three decisions.
pub const DECISIONS: usize = 3;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Temperament {
    /// η: the weight of the intrinsic reward.
    pub eta: f64,
    /// T of the Boltzmann choice.
    pub temperature: f64,
    /// ε: how far one surprise moves a feeling.
    pub epsilon: f64,
    /// α: the discount for each decision.
    pub discount: f64,
    pub surprise: Surprise,
}

/// The two readings of equation 16.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Surprise {
    /// Against the best decision's expected reward.
    Advantage,
    /// Against the largest term of this decision's expected reward, as printed.
    Literal,
}

impl Surprise {
    /// Equation 16: δ, by which a sequel's reward exceeds what could be hoped for.
    fn of(self, all: &[Experience; DECISIONS], decision: usize, place: usize) -> f64 {
        let (own, most) = (&all[decision], f64::max);
        let hoped = match self {
            Self::Advantage => all.iter().map(|tried| tried.expected(|sequel| sequel.reward)).reduce(most),
            Self::Literal => own.sequels.iter().map(|sequel| sequel.reward * sequel.count / own.tries).reduce(most),
        };
        own.sequels[place].reward - hoped.unwrap_or(0.0)
    }
}

/// Equations 14 and 15: the one emotion, as the probability of feeling good. That of feeling bad is the rest.
#[derive(Clone, Copy, Debug)]
pub struct Feeling(pub f64);

impl Feeling {
    pub const NEUTRAL: Self = Self(0.5);

    /// a, as an index.
    fn index(self) -> usize {
        usize::from(self.0 >= 0.5)
    }
}

/// What has followed one decision in one state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Experience {
    /// Q_ext(c, d). It is 0 until the pair has been tried.
    value: f64,
    /// Σ f(c, d, k).
    tries: f64,
    sequels: Vec<Sequel>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Sequel {
    /// c′.
    state: usize,
    /// f(c, d, c′).
    count: f64,
    /// R_ext(c′ | c, d).
    reward: f64,
    /// P(good | c′, c, a, d), for each a.
    good: [f64; 2],
}

impl Experience {
    /// The mean of a quantity over c′, with equation 13: P(c′ | c, d) = f(c, d, c′) / Σ f(c, d, k).
    fn expected(&self, quantity: impl Fn(&Sequel) -> f64) -> f64 {
        self.sequels.iter().map(|sequel| sequel.count * quantity(sequel)).sum::<f64>() / self.tries.max(1.0)
    }

    /// Equation 29, with equation 20's rewards of −1 for feeling bad and +1 for feeling good.
    fn intrinsic_value(&self, feeling: Feeling) -> f64 {
        self.expected(|sequel| 2.0 * sequel.good[feeling.index()] - 1.0)
    }
}

/// One decision and the state that it was made in.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub state: usize,
    pub decision: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Learner {
    pub temperament: Temperament,
    /// By state, for those that a decision has been made in.
    experience: Vec<Option<Box<[Experience; DECISIONS]>>>,
}

impl Learner {
    pub fn new(temperament: Temperament) -> Self {
        Self { temperament, experience: Vec::new() }
    }

    pub fn is_sound(&self) -> bool {
        let sequels =
            self.experience.iter().flatten().flat_map(|all| all.iter()).flat_map(|experience| &experience.sequels);
        self.temperament.temperature > 0.0
            && (0.0..=1.0).contains(&self.temperament.discount)
            && sequels.into_iter().all(|sequel| sequel.state < self.experience.len() && sequel.count > 0.0)
    }

    /// A figure of each decision in a state, or zeros if none has been made there.
    fn each(&self, state: usize, figure: impl Fn(&Experience) -> f64) -> [f64; DECISIONS] {
        self.experience.get(state).and_then(Option::as_deref).map_or([0.0; DECISIONS], |all| all.each_ref().map(figure))
    }

    /// How often each decision has been tried in a state.
    pub fn tries(&self, state: usize) -> [f64; DECISIONS] {
        self.each(state, |tried| tried.tries)
    }

    /// Equation 27: Q_DM = Q_ext + η Q_int.
    pub fn values(&self, state: usize, feeling: Feeling) -> [f64; DECISIONS] {
        self.each(state, |tried| tried.value + self.temperament.eta * tried.intrinsic_value(feeling))
    }

    /// Equation 26: a decision with a probability in proportion to exp(Q_DM / T).
    pub fn decide(&self, values: [f64; DECISIONS], random: &mut Generator) -> usize {
        let best = values.into_iter().fold(f64::NEG_INFINITY, f64::max);
        let odds = values.map(|value| libm::exp((value - best) / self.temperament.temperature));
        let mut left = random.random::<f64>() * odds.iter().sum::<f64>();
        let chosen = odds.iter().position(|odds| {
            left -= odds;
            left < 0.0
        });
        chosen.unwrap_or(0)
    }

    /// Takes in that a choice, made with this feeling, led to the state `next` with this reward. Returns the new feeling.
    pub fn learn(&mut self, choice: Choice, feeling: Feeling, next: usize, reward: f64) -> Feeling {
        let states = self.experience.len().max(choice.state.max(next) + 1);
        self.experience.resize_with(states, Default::default);
        let all = self.experience[choice.state].get_or_insert_default();
        let Experience { tries, sequels, .. } = &mut all[choice.decision];
        let place = sequels.iter().position(|sequel| sequel.state == next).unwrap_or_else(|| {
            sequels.push(Sequel { state: next, count: 0.0, reward: 0.0, good: [Feeling::NEUTRAL.0; 2] });
            sequels.len() - 1
        });
        // Equation 12 counts the transition, and equation 25 keeps its mean reward.
        let sequel = &mut sequels[place];
        (*tries, sequel.count) = (*tries + 1.0, sequel.count + 1.0);
        sequel.reward += (reward - sequel.reward) / sequel.count;

        // Equations 18 and 19 move the table by ε δ, here within [0, 1], and equation 17 reads the new feeling from it.
        let change = self.temperament.epsilon * self.temperament.surprise.of(all, choice.decision, place);
        let good = &mut all[choice.decision].sequels[place].good[feeling.index()];
        *good = (*good + change).clamp(0.0, 1.0);
        Feeling(*good)
    }

    /// Equation 28: Q_ext(c, d) = Σ P(c′ | c, d) [R(c′ | c, d) + α max Q_ext(c′, d′)].
    pub fn back_up(&mut self, Choice { state, decision }: Choice) {
        let Some(Some(all)) = self.experience.get(state) else { return };
        let best = |next: usize| self.each(next, |tried| tried.value).into_iter().fold(f64::NEG_INFINITY, f64::max);
        let value = all[decision].expected(|sequel| sequel.reward + self.temperament.discount * best(sequel.state));
        self.experience[state].iter_mut().for_each(|all| all[decision].value = value);
    }

    /// Equation 28 for every state and decision.
    pub fn sweep(&mut self) {
        for state in 0..self.experience.len() {
            (0..DECISIONS).for_each(|decision| self.back_up(Choice { state, decision }));
        }
    }
}
