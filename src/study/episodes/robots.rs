//! Episodes of a robot in a world.

use super::{Arena, Record, stream};
use crate::base::error::Result;
use crate::base::random::Generator;
use crate::navigation::{Journey, Motion, Scenario};

pub struct RobotArena {
    scenario: Scenario,
    seed: u64,
    copies: usize,
    journeys: Vec<Journey>,
}

impl RobotArena {
    pub fn new(scenario: &Scenario, seed: u64, copies: usize) -> Self {
        Self { scenario: scenario.clone(), seed, copies, journeys: Vec::new() }
    }

    fn start(&self, case: Option<usize>, random: &mut Generator) -> Result<Journey> {
        let course = match case {
            Some(case) => self.scenario.test_course(self.seed, case),
            None => self.scenario.course(self.scenario.ends, stream(random)),
        };
        Ok(Journey::new(&self.scenario, &course?))
    }

    fn observations(&self) -> Vec<f64> {
        let width = self.scenario.robot.bearings.len() + Journey::OBSERVED.len();
        let mut observations = vec![0.0; self.copies * width];
        self.journeys
            .iter()
            .zip(observations.chunks_mut(width))
            .for_each(|(journey, observation)| journey.observe(observation));
        observations
    }

    pub fn signals(&self) -> (Vec<String>, Vec<(String, f64, f64)>) {
        let robot = &self.scenario.robot;
        let actions =
            [("speed".into(), 0.0, robot.max_speed), ("turn_rate".into(), -robot.max_turn_rate, robot.max_turn_rate)];
        (robot.range_names().chain(Journey::OBSERVED.map(String::from)).collect(), actions.into())
    }
}

impl Arena for RobotArena {
    fn reset(&mut self, case: Option<usize>, random: &mut Generator) -> Result<Vec<f64>> {
        self.journeys =
            (0..self.copies).map(|copy| self.start(case.map(|first| first + copy), random)).collect::<Result<_>>()?;
        Ok(self.observations())
    }

    fn reset_masked(&mut self, mask: &[bool], case: Option<usize>, random: &mut Generator) -> Result<Vec<f64>> {
        for copy in (0..self.copies).filter(|&copy| mask[copy]) {
            self.journeys[copy] = self.start(case.map(|first| first + copy), random)?;
        }
        Ok(self.observations())
    }

    /// The reward is the metres gained towards the goal, with one more for arriving and one less for a collision.
    fn step(
        &mut self,
        actions: &[f64],
        restarting: &[usize],
        random: &mut Generator,
        record: &mut Record,
    ) -> Result<()> {
        let (scenario, mut restarting) = (&self.scenario, restarting.iter().peekable());
        let worth = |journey: &Journey| {
            let trip = journey.trip(scenario);
            f64::from(trip.arrived) - trip.collisions as f64 - journey.distance()
        };
        for (copy, &[speed, turn_rate]) in actions.as_chunks().0.iter().enumerate() {
            if restarting.next_if_eq(&&copy).is_some() {
                self.journeys[copy] = self.start(None, random)?;
                record.transition.rewards.push(0.0);
                continue;
            }
            let journey = &mut self.journeys[copy];
            let before = worth(journey);
            journey.drive(Motion { speed, turn_rate });
            record.transition.rewards.push(worth(journey) - before);
            if journey.has_ended(scenario) {
                let arrived = journey.trip(scenario).arrived;
                record.end(copy, arrived || journey.has_crashed(scenario), arrived);
            }
        }
        record.transition.observations = self.observations();
        Ok(())
    }
}
