//! The paper's navigator: the learner picks one behaviour at a time, and equations 22 to 24 reward it.

use super::behaviours::{Behaviours, DECAY};
use super::{Behaviour, Mood, View};
use crate::base::random::Generator;
use crate::navigation::mind::{Choice, DECISIONS, Mind};
use crate::navigation::robot::{Motion, angle};

/// Seconds between decisions: one of the paper's steps.
const STEP: f64 = 0.3;
const CHOICES: [Behaviour; DECISIONS] = [Behaviour::Seek, Behaviour::Avoid, Behaviour::Follow];

#[derive(Clone, Debug, Default)]
pub struct Paper {
    last: Option<(Choice, Situation)>,
    /// Periods until the next decision.
    wait: usize,
}

/// M_c, D_g and the size of the goal's bearing.
#[derive(Clone, Copy, Debug)]
struct Situation {
    crowding: f64,
    goal_distance: f64,
    goal_bearing: f64,
}

/// Equation 24: the extrinsic reward.
fn reward(before: Situation, after: Situation) -> f64 {
    const M_MIN: f64 = 3.5;
    const M_MAX: f64 = 7.0;
    const PENALTY: f64 = 0.3;
    // Equation 22: r₁, for getting clear of obstacles.
    let safety = before.crowding - after.crowding;
    // Equation 23: r₂, for nearing and facing the goal, with p₁ = 1 and p₂ = 0.1.
    let progress = (before.goal_distance - after.goal_distance) + 0.1 * (before.goal_bearing - after.goal_bearing);
    match after.crowding {
        ..M_MIN => progress,
        M_MAX.. => -PENALTY,
        _ => 0.25 * safety + progress,
    }
}

impl Paper {
    pub fn steer(
        &mut self,
        view: &View,
        behaviours: &Behaviours,
        mind: &mut Mind,
        mood: &mut Mood,
        random: &mut Generator,
    ) -> Motion {
        if self.wait == 0 {
            self.decide(view, mind, mood, random);
            self.wait = ((STEP / view.robot.period).round() as usize).max(1);
        }
        self.wait -= 1;
        let urge = match mood.behaviour {
            Behaviour::Seek => Behaviours::seek(view),
            Behaviour::Avoid => behaviours.avoid(view, DECAY),
            _ => Behaviours::follow(view),
        };
        urge.motion(view)
    }

    /// The seven steps of the paper's section 5.3.
    fn decide(&mut self, view: &View, mind: &mut Mind, mood: &mut Mood, random: &mut Generator) {
        let crowding = view.groups.crowding(view.ranges);
        let state = mind.perception.category(view.groups, crowding, |share| share);
        let now = Situation {
            crowding: view.groups.total(crowding),
            goal_distance: view.goal_distance,
            goal_bearing: angle(view.towards_goal).abs(),
        };
        if let Some((choice, before)) = self.last {
            mood.feeling = mind.learner.learn(choice, mood.feeling, state, reward(before, now));
            mind.learner.sweep();
        }
        let decision = mind.learner.decide(mind.learner.values(state, mood.feeling), random);
        self.last = Some((Choice { state, decision }, now));
        (mood.behaviour, mood.category) = (CHOICES[decision], Some(state));
    }
}
