//! How to get round an obstacle: the reliable pilot's few choices, and what the learner is taught about them.
//!
//! The paper rewards each step towards the goal, which teaches a robot to stay in a trap. Here a choice is judged in
//! hindsight, by the way that was wasted until the robot had really got nearer.

use std::collections::VecDeque;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Mood, View};
use crate::base::random::Generator;
use crate::navigation::mind::{Choice, DECISIONS, Mind};
use crate::navigation::robot::Robot;

/// The unit of length here, in the robot's radii.
const STRIDE: f64 = 5.0;
/// The strides of progress by which a choice is judged.
const HINDSIGHT: f64 = 5.0;
/// Without progress, it may skirt for so many strides and turn back so often. Then only following is left, which is
/// sure to get round, so no choice can cost it the goal.
const PATIENCE: f64 = 12.0;
const TURNS: usize = 3;
/// The depths of a detour that are told apart, in strides.
const DEPTHS: usize = 6;
/// The tries after which a tactic's value is trusted.
const TRUSTED: f64 = 10.0;
/// The lead that another tactic needs over following, which keeps chance from unseating it.
const HABIT: f64 = 0.03;
/// The reward for wasting nothing. It is well above an untried tactic's 0, which would else be the hope of equation 16.
const BEST_REWARD: f64 = 10.0;
/// The states that a choice can lead to, by the strides that it wasted. The states in which it is made come after them.
const ENDINGS: [f64; 2] = [2.0, 12.0];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tactic {
    /// Drive up to the obstacle, and keep close to it.
    Follow,
    /// Keep well off it, across its bays and corners.
    Skirt,
    /// Go round the other way.
    TurnBack,
}

const TACTICS: [Tactic; DECISIONS] = [Tactic::Follow, Tactic::Skirt, Tactic::TurnBack];

/// When there is a choice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    /// An obstacle has come into sight on the way to the goal.
    Ahead,
    /// The robot has latched on to it.
    Blocked,
    /// The wall has led it another stride away from the goal.
    Detour,
}

/// Who chooses.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chooser {
    /// It always follows.
    Habit,
    Random,
    Learner {
        mind: Mind,
        /// The share of choices that it makes at random, to learn what they lead to.
        #[serde(skip)]
        exploring: f64,
    },
}

/// What the choices of one trip depend on. Lengths are in strides.
#[derive(Clone, Debug)]
pub struct Tactician {
    stride: f64,
    driven: f64,
    /// To the goal: now, and the least so far.
    distance: f64,
    least: f64,
    /// The distance, and the way driven, at the last whole stride of progress.
    progress: (f64, f64),
    /// Since then.
    turns: usize,
    depth: usize,
    obstacles: usize,
    /// Choices that are yet to be judged, each with `least` and `driven + distance` when it was made.
    open: VecDeque<(Choice, f64, f64)>,
}

impl Tactician {
    pub fn new(robot: &Robot) -> Self {
        Self {
            stride: STRIDE * robot.radius,
            driven: 0.0,
            distance: f64::INFINITY,
            least: f64::INFINITY,
            progress: (f64::INFINITY, 0.0),
            turns: 0,
            depth: 0,
            obstacles: 0,
            open: VecDeque::new(),
        }
    }

    pub fn observe(&mut self, view: &View, chooser: &mut Chooser, mood: &mut Mood) {
        self.driven += view.speed * view.robot.period / self.stride;
        self.distance = view.goal_distance / self.stride;
        self.least = self.least.min(self.distance);
        if self.distance < self.progress.0 - 1.0 {
            (self.progress, self.turns, self.depth) = ((self.distance, self.driven), 0, 0);
        }
        self.settle(self.least + HINDSIGHT, chooser, mood);
    }

    /// Judges the choices that were made while the robot had come no nearer than `distance`.
    pub fn settle(&mut self, distance: f64, chooser: &mut Chooser, mood: &mut Mood) {
        let Chooser::Learner { mind, .. } = chooser else { return };
        while let Some((choice, _, way)) = self.open.pop_front_if(|(_, least, _)| *least > distance) {
            let wasted = (self.driven + self.distance - way).max(0.0);
            let ending = ENDINGS.iter().filter(|&&most| wasted > most).count();
            // By the root, so that one long tour does not outweigh many short cuts.
            mood.feeling = mind.learner.learn(choice, mood.feeling, ending, BEST_REWARD - wasted.sqrt());
            mind.learner.back_up(choice);
        }
    }

    pub fn may_skirt(&self) -> bool {
        self.driven - self.progress.1 < PATIENCE
    }

    /// The occasion, if these metres further from the goal are a stride more than before.
    pub fn detour(&mut self, further: f64) -> Option<Occasion> {
        let depth = (further / self.stride) as usize;
        (depth > self.depth).then(|| {
            self.depth = depth;
            Occasion::Detour
        })
    }

    /// The wall is, or would be, on this `side`.
    pub fn choose(
        &mut self,
        view: &View,
        occasion: Occasion,
        side: f64,
        chooser: &mut Chooser,
        mood: &mut Mood,
        random: &mut Generator,
    ) -> Tactic {
        if occasion != Occasion::Detour {
            (self.depth, self.obstacles) = (0, self.obstacles + 1);
        }
        let allowed = [true, self.may_skirt(), self.turns < TURNS];
        let any = |random: &mut Generator| loop {
            let decision = random.random_range(0..DECISIONS);
            if allowed[decision] {
                break decision;
            }
        };
        let decision = match chooser {
            _ if allowed == [true, false, false] => 0,
            Chooser::Habit => 0,
            Chooser::Random => any(random),
            Chooser::Learner { mind, exploring } => {
                let state = self.state(view, occasion, side, mind, mood);
                let trusted = mind.learner.tries(state).map(|tries| tries >= TRUSTED);
                let decision = if random.random::<f64>() < *exploring {
                    any(random)
                } else if trusted[0] {
                    let mut values = mind.learner.values(state, mood.feeling);
                    values[0] += HABIT;
                    let open = |at: usize| if allowed[at] && trusted[at] { values[at] } else { f64::NEG_INFINITY };
                    mind.learner.decide(std::array::from_fn(open), random)
                } else {
                    0
                };
                self.open.push_back((Choice { state, decision }, self.least, self.driven + self.distance));
                decision
            }
        };
        self.turns += usize::from(TACTICS[decision] == Tactic::TurnBack);
        TACTICS[decision]
    }

    /// The cognitive state: what it sees, mirrored so that the wall is on the left, and how far the trip has come.
    fn state(&self, view: &View, occasion: Occasion, side: f64, mind: &mut Mind, mood: &mut Mood) -> usize {
        let mut crowding = view.groups.crowding(view.ranges);
        if side < 0.0 {
            crowding.0.reverse();
        }
        // The root spreads out what is far off, where a wall must be told from a post.
        let category = *mood.category.insert(mind.perception.category(view.groups, crowding, f64::sqrt));
        let stage = match occasion {
            Occasion::Ahead => 0,
            Occasion::Blocked => 1,
            Occasion::Detour => 1 + self.depth.min(DEPTHS) + DEPTHS * self.turns.min(1),
        };
        let facts = [view.towards_goal.x > 0.0, view.towards_goal.y * side > 0.0, self.obstacles > 1];
        let digits = facts.map(|fact| (usize::from(fact), 2)).into_iter().chain([(stage, 2 + 2 * DEPTHS)]);
        ENDINGS.len() + 1 + digits.fold(category, |state, (digit, base)| state * base + digit)
    }
}
