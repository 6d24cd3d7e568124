//! A period, a duration and a task, chosen from the plant and the time signals where a study gives none.

use crate::analysis::{Channel, Pace, RADIANS_PER_PERIOD};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::number::{brief, round_down, significant};
use crate::linear::Time;
use crate::model::{Expression, Linearised, Model, OperatingPoint};
use crate::simulate::{Draw, Rig, Scenario, SignalTiming};

/// Radians of the slowest loop's frequency in a run.
const RADIANS_PER_RUN: f64 = 200.0;
/// Bounds on the periods that the plant's own response takes.
const STEPS: (usize, usize) = (200, 50_000);
/// The periods in a run beyond which a fast signal shortens the period no further. Substeps then resolve it.
const MOST_STEPS_FOR_SIGNALS: f64 = 500_000.0;
/// The period at which a plant without a time scale of its own is judged.
const UNIT_PERIOD: f64 = 0.1;

/// A period and a duration in seconds, for all scenarios that give none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Timing {
    pub period: Option<f64>,
    pub duration: Option<f64>,
}

/// The task of every scenario that has no start, reference or disturbance.
enum DefaultTask {
    StepAndLoad { reference: Expression, load: Expression, success: Expression },
    Starts,
}

pub struct Defaults {
    /// An error here matters only if something must be chosen.
    plant: Result<Linearised>,
    study_has_task: bool,
    /// What was fixed beforehand, and so does not follow the signals.
    fixed: Timing,
    /// Once chosen for one scenario, these hold for all.
    timing: Timing,
    task: Option<DefaultTask>,
    /// What was chosen, for the user to read.
    pub notes: Vec<String>,
}

/// A scenario, and which of its settings were left to be chosen.
pub struct Draft {
    pub scenario: Scenario,
    pub needs_period: bool,
    /// The duration that the scenario gives.
    pub duration: Option<f64>,
    pub needs_task: bool,
}

impl Defaults {
    pub fn new(model: &Model, operating: &OperatingPoint, study_has_task: bool, fixed: Timing) -> Self {
        Self {
            plant: Linearised::new(model, operating),
            study_has_task,
            fixed,
            timing: fixed,
            task: None,
            notes: Vec::new(),
        }
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn plant(&self, what: &str) -> Result<&Linearised> {
        self.plant
            .as_ref()
            .map_err(|error| error.clone().during(format!("the study gives no {what}, and none can be chosen")))
    }

    /// The period that the plant needs behind `delay`. [`Defaults::follow_signals`] may shorten it.
    pub fn period(&mut self, delay: f64) -> Result<f64> {
        let plant = self.plant("`period`")?;
        if plant.time() == Time::Discrete {
            return Err(Error::input(
                "a plant with `next` or `prev` changes once a period, so give `period` in [loop]",
            ));
        }
        let choose = || round_down(RADIANS_PER_PERIOD / Pace::of(plant, UNIT_PERIOD, delay).fastest);
        let period = self.timing.period.unwrap_or_else(choose);
        Ok(*self.timing.period.insert(period))
    }

    /// The periods that the plant's response takes. [`Defaults::follow_signals`] may add to them.
    pub fn steps(&mut self, rig: &Rig) -> Result<usize> {
        let (plant, delay) = (self.plant("`duration`")?, rig.input_delay.middle() + rig.sensor_delay.middle());
        let choose = || round_down(RADIANS_PER_RUN / Pace::of(plant, rig.period, delay).slowest);
        let duration = self.timing.duration.unwrap_or_else(choose);
        let steps = (*self.timing.duration.insert(duration) / rig.period).round() as usize;
        Ok(if self.fixed.duration.is_some() { steps.max(1) } else { steps.clamp(STEPS.0, STEPS.1) })
    }

    /// Shortens a chosen period until it resolves the time signals of all `drafts`, and lengthens a chosen duration
    /// until the plant has had its time to answer their last change.
    pub fn follow_signals(&mut self, drafts: &mut [Draft]) -> Result<()> {
        let (mut for_period, mut for_duration) = (SignalTiming::NONE, SignalTiming::NONE);
        for draft in drafts.iter().filter(|draft| draft.needs_period || draft.duration.is_none()) {
            let timing = draft.scenario.compute_signal_timing(draft.duration.is_some());
            let timing = timing.map_err(|error| error.at(&draft.scenario.place))?;
            for_period =
                if draft.needs_period && self.fixed.period.is_none() { for_period.combine(timing) } else { for_period };
            for_duration = if draft.duration.is_none() && self.fixed.duration.is_none() {
                for_duration.combine(timing)
            } else {
                for_duration
            };
        }
        let choose_duration = |draft: &Draft| {
            let response = draft.scenario.duration();
            // A change early in the response needs no more time.
            let later = significant(for_duration.last_change + response, 3).parse().unwrap_or(response);
            draft.duration.unwrap_or(if for_duration.last_change > 0.25 * response { later } else { response })
        };
        let durations: Vec<f64> = drafts.iter().map(choose_duration).collect();
        let shortest_period =
            durations.iter().fold(0.0, |longest, duration| duration.max(longest)) / MOST_STEPS_FOR_SIGNALS;
        for (Draft { scenario, needs_period, duration: given, .. }, duration) in drafts.iter_mut().zip(durations) {
            if *needs_period {
                scenario.rig.period =
                    round_down(scenario.rig.period.min(for_period.longest_period.max(shortest_period)));
                self.note(format!("a period of {} s", brief(scenario.rig.period)));
            }
            let steps = (duration / scenario.rig.period).round();
            if steps > limits::PERIODS as f64 {
                return Err(scenario.place.error(format!(
                    "a signal changes at {} s, which is over the limit of {} periods away: give `duration`, or lengthen the period",
                    brief(for_duration.last_change),
                    limits::PERIODS
                )));
            }
            scenario.task.steps = steps as usize;
            if given.is_none() {
                self.note(format!("a duration of {} s", brief(scenario.duration())));
            }
        }
        Ok(())
    }

    /// Gives the default task to a `scenario` that has no start, reference or disturbance. The first such scenario
    /// sizes it for all, and has none if something else moves its plant.
    pub fn excite(&mut self, scenario: &mut Scenario) -> Result<()> {
        if self.task.is_none() {
            self.task = self.choose_task(scenario)?;
        }
        let task = &mut scenario.task;
        match &self.task {
            Some(DefaultTask::StepAndLoad { reference, load, success }) => {
                (task.reference[0], task.disturbance[0]) = (Some(reference.clone()), Some(load.clone()));
                task.success.get_or_insert_with(|| success.clone());
            }
            Some(DefaultTask::Starts) => {
                task.starts.draws =
                    scenario.operating.state.iter().map(|rest| Draw::Uniform(rest - 0.1, rest + 0.1)).collect();
            }
            None => {}
        }
        Ok(())
    }

    fn choose_task(&mut self, scenario: &Scenario) -> Result<Option<DefaultTask>> {
        let (model, period) = (&scenario.model, scenario.rig.period);
        let (task, noisy) = (&scenario.task, scenario.rig.noise.iter().any(|&noise| noise > 0.0));
        let judged = task.cost.is_some() || task.fail.is_some() || !task.metrics.is_empty();
        let stirred = (noisy && judged) || scenario.schedules.iter().any(Option::is_some) || model.reads_time();
        let Ok(plant) = &self.plant else { return Ok(None) };
        if (stirred && self.study_has_task) || scenario.operating.imbalance.is_some() {
            return Ok(None);
        }
        let channel = Channel::new(plant, 0, 0, period, scenario.loop_delay());
        let falls = plant.compute_poles(period).iter().any(|pole| pole.re > 0.0);
        let (task, note) = if model.inputs.len() == 1 && (model.outputs.len() == 1 || !falls) && channel.is_connected()
        {
            choose_step_and_load(scenario, &channel)?
        } else {
            (DefaultTask::Starts, "starts within 0.1 of the operating point in every state".into())
        };
        self.note(note);
        Ok(Some(task))
    }
}

/// A step in the first output's reference, and halfway a load against it, with their description.
fn choose_step_and_load(scenario: &Scenario, channel: &Channel) -> Result<(DefaultTask, String)> {
    let (model, rest, output) = (&scenario.model, scenario.operating.output[0], &scenario.model.outputs[0]);
    let ((low, high), input) = (scenario.rig.limits[0].range(), scenario.operating.input[0]);
    // The input moves to the side where it has more room, and the output up if there is a choice.
    let (up, down) = (high - input, input - low);
    let side = if up == down { channel.direction() } else { (up - down).signum() };
    let (room, quick_gain) = (up.max(down), channel.response(channel.reach()).norm());
    let reachable = room * (0.4 * channel.slow_gain().abs()).min(5.0 * quick_gain);
    // Only its limits and its noise give a linear plant a scale. A nonlinear one is kept near its operating point.
    let is_linear = model.dynamics.is_affine_in(|argument| argument < model.states.len() + model.inputs.len());
    let size = match 100.0 * scenario.sensor_deviations()[0] {
        _ if is_linear && reachable.is_finite() => reachable,
        above_noise if is_linear && above_noise > 0.0 => above_noise,
        above_noise => reachable.min(above_noise.max(1.0)),
    };
    let size = round_down(size.clamp(1e-30, 1e30));
    let load = -side * round_down((0.3 * size / quick_gain).min(0.25 * room).clamp(1e-30, 1e30));
    let (step, halfway) = (size * side * channel.direction(), scenario.time_at((scenario.task.steps / 2) as f64));

    let task = DefaultTask::StepAndLoad {
        reference: Expression::generated(format!("{:?}", rest + step))?,
        load: Expression::generated(format!("{load:?}*step(t - {halfway:?})"))?,
        success: Expression::generated(format!("abs({output} - ref({output})) < {:?}", 0.05 * size))?,
    };
    let criterion = if scenario.task.success.is_none() { "; success is ending within 5 % of the step" } else { "" };
    Ok((
        task,
        format!(
            "a step of {} in `{output}`, and a load of {} at {} s{criterion}",
            brief(step),
            brief(load),
            brief(halfway)
        ),
    ))
}
