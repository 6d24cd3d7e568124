//! What the kinds with one loop to an input share: pairing, numbers by loop, a first guess from the plant, and tuning.

use indexmap::IndexMap;
use serde_json::{Map, Value as Json};

use super::dial::{Dial, Setting};
use super::sizes::Sizes;
use super::workshop::Laws;
use super::{Context, Design, TUNED_KEYS, Workshop, output_named, read_alignment};
use crate::analysis::{Channel, suggest_pairing};
use crate::base::error::{Error, Result};
use crate::base::number::significant;
use crate::controller::{Loops, Pairing};
use crate::model::Linearised;
use crate::study::read::{Field, Table, Value};
use crate::train::Knob;

/// One loop's numbers by name, in the order of its law's open numbers.
pub type Named<T> = IndexMap<&'static str, T>;

/// Numbers that cannot be negative, and those that cannot be zero either.
const NOT_NEGATIVE: [&str; 6] = ["filter", "reference_filter", "integral_limit", "alpha", "beta", "leak"];
const POSITIVE: [&str; 3] = ["floor", "error_scale", "rate_scale"];

/// A tracking controller's loops, and what the study says of their numbers.
pub struct Tracker {
    pairings: Vec<Pairing>,
    /// Whether every loop has the first one's numbers.
    shared: bool,
    alignment: f64,
    /// Whether a reference that tuning sees has a rate, and not only jumps.
    moving: bool,
    /// By loop. Once a kind has set its defaults, `None` is a number that it derives from the others.
    pub settings: Vec<Named<Option<Setting>>>,
}

/// Safe PID gains for one loop, the frequency that they work at, and the size of a large command.
#[derive(Clone, Copy)]
pub struct Guess {
    pub kp: f64,
    pub ki: f64,
    pub kd: f64,
    pub omega: f64,
    pub command: f64,
}

/// How a kind's numbers are searched and completed.
pub trait Numbers: Sync {
    /// How the number of this name is searched when the study says only `"tune"`.
    fn knob(&self, name: &str, guess: Guess) -> Knob;

    /// Fills in the derived numbers, which come as NaN.
    fn derive(&self, _values: &mut Named<f64>, _period: f64) {}

    /// What the results say of a loop.
    fn facts(&self, values: &Named<f64>) -> Map<String, Json> {
        values.iter().map(|(&name, &value)| (name.into(), value.into())).collect()
    }
}

impl Guess {
    /// The knobs that the kinds have in common.
    pub fn knob(self, name: &str) -> Knob {
        match name {
            "kp" => Knob::ratio(self.kp, 1e3, 1e4),
            "ki" => Knob::ratio(self.ki, 1e5, 1e4),
            "kd" => Knob::ratio(self.kd, 1e3, 1e4).removable(),
            "filter" | "reference_filter" => Knob::ratio(0.1 / self.omega, 100.0, 100.0),
            "integral_limit" => Knob::ratio(0.5 * self.command, 10.0, 100.0),
            _ => Knob::within(0.0, 1.0),
        }
    }
}

impl Tracker {
    /// `others` are the kind's further keys. `aligned` is its default for `align`.
    pub fn read(
        table: &Table,
        context: &Context,
        numbers: &[&'static str],
        others: &[&str],
        aligned: bool,
    ) -> Result<Self> {
        table.allow(&[&TUNED_KEYS[..], &["loops", "shared", "align"], numbers, others].concat())?;
        let (pairings, shared) = (read_pairings(table, context)?, table.read("shared", Field::truth)?.unwrap_or(false));
        let inputs: Vec<_> = pairings.iter().map(|pairing| context.model().inputs[pairing.input].clone()).collect();
        let mut settings = vec![Named::new(); pairings.len()];
        for &name in numbers {
            let number = match name {
                _ if POSITIVE.contains(&name) => Field::positive,
                _ if NOT_NEGATIVE.contains(&name) => Field::not_negative,
                _ => Field::number,
            };
            let read = |field: &Field| Setting::read_with(field, number);
            let by_loop = match table.get(name) {
                Some(field @ Field { value: Value::Table(_), .. }) if shared => {
                    return Err(field.error("cannot differ between `shared` loops"));
                }
                Some(Field { value: Value::Table(_), .. }) => table.by_name(name, "paired input", &inputs, read)?,
                field => vec![field.map(read).transpose()?; pairings.len()],
            };
            settings.iter_mut().zip(by_loop).for_each(|(settings, setting)| settings.extend([(name, setting)]));
        }
        let seen = context.scenarios.iter().filter(|scenario| !scenario.unseen);
        let mut references = seen.flat_map(|scenario| scenario.task.reference.iter().flatten());
        let moving = references.any(|reference| reference.has_slope_in("t"));
        Ok(Self { pairings, shared, alignment: read_alignment(table, context, aligned)?, moving, settings })
    }

    /// Sets these numbers wherever the study leaves them out.
    pub fn default(&mut self, names: &[&str], setting: Setting) {
        for (_, given) in self.settings.iter_mut().flatten().filter(|(name, _)| names.contains(name)) {
            given.get_or_insert(setting);
        }
    }

    /// With none of these gains given, all are tuned. Otherwise one that is left out is zero.
    pub fn default_gains(&mut self, names: &[&str]) {
        for settings in &mut self.settings {
            let setting =
                if names.iter().all(|&name| settings[name].is_none()) { Setting::Tune } else { Setting::Given(0.0) };
            names.iter().for_each(|&name| settings[name] = settings[name].or(Some(setting)));
        }
    }

    /// Tunes whatever is open in the `laws` of these loops, and records every number.
    pub fn design(
        &self,
        workshop: &Workshop,
        kind: &dyn Numbers,
        laws: impl Fn(&Loops) -> Result<Laws>,
    ) -> Result<Design> {
        let ((model, operating), period) = (workshop.plant(), workshop.nominal().rig.period);
        let mut dials: Vec<Dial> = Vec::new();
        let mut guesses = Vec::new();
        for (index, settings) in self.settings.iter().enumerate() {
            // Only a loop with something to guess needs its plant to have a linearisation.
            let wanted = settings.values().any(|&setting| setting == Some(Setting::Tune));
            let guess = *guesses
                .push_mut(wanted.then(|| self.guess(workshop, if self.shared { 0 } else { index })).transpose()?);
            dials.extend(settings.iter().enumerate().map(|(place, (name, setting))| match setting {
                None => Dial::Derived,
                // A set point has no rate. Tuning would make its first jump a kick that suits one size of step alone.
                Some(Setting::Tune) if *name == "kv" && !self.moving => Dial::Fixed(0.0),
                Some(Setting::Tune | Setting::Within(..)) if self.shared && index > 0 => Dial::Like(place),
                Some(setting) => setting.dial(guess.map_or(Knob::within(0.0, 1.0), |guess| kind.knob(name, guess))),
            }));
        }

        let each = self.settings[0].len();
        let named =
            |values: &[f64]| -> Named<f64> { self.settings[0].keys().copied().zip(values.iter().copied()).collect() };
        let derive = |all: &mut [f64]| {
            for ((values, settings), guess) in all.chunks_mut(each).zip(&self.settings).zip(&guesses) {
                let mut numbers = named(values);
                // A tuned Ti stays below five times the guess's, or more in a loop of far less gain, which is slower. So
                // tuning keeps integral action even where the task does not reward it.
                if let (Some(Some(Setting::Tune)), Some(guess)) = (settings.get("ki"), guess) {
                    let gain = (numbers["kp"] / guess.kp).abs();
                    let least = guess.ki.abs() * gain * (10.0 * gain).min(1.0) / 5.0;
                    numbers["ki"] = numbers["ki"].abs().max(least).copysign(numbers["ki"]);
                }
                kind.derive(&mut numbers, period);
                values.iter_mut().zip(numbers.values()).for_each(|(value, &number)| *value = number);
            }
        };
        let loops = Loops { model, operating, pairings: &self.pairings, alignment: self.alignment };
        let (mut design, values) =
            workshop.settle(laws(&loops)?, &dials, derive).map_err(|error| match self.advise_pairing(workshop) {
                Some(advice) => error.with_advice(&advice),
                None => error,
            })?;

        // One set of numbers stands among the details, and several stand under `loops`, by input.
        let facts = self.pairings.iter().zip(values.chunks(each)).map(|(pairing, values)| {
            let mut facts = kind.facts(&named(values));
            facts.extend((!self.shared).then(|| ("output".into(), model.outputs[pairing.output].clone().into())));
            (model.inputs[pairing.input].clone(), facts)
        });
        match facts.collect::<IndexMap<_, _>>() {
            mut one if one.len() == 1 || self.shared => design.controller.details.append(&mut one[0]),
            several => design.note("loops", several),
        }
        Ok(design)
    }

    /// Another pairing to try, if the relative gains speak against this one.
    fn advise_pairing(&self, workshop: &Workshop) -> Option<String> {
        let (model, operating) = workshop.plant();
        let (gain, pairings) =
            suggest_pairing(&Linearised::new(model, operating).ok()?, workshop.nominal().rig.period, &self.pairings)?;
        let loops: Vec<_> = pairings
            .iter()
            .map(|one| format!("{} = \"{}\"", model.inputs[one.input], model.outputs[one.output]))
            .collect();
        Some(format!(
            "This pairing has a relative gain of {}, so a loop changes its sign once the others close: try the other \
             pairing, `loops = {{ {} }}`",
            significant(gain, 2),
            loops.join(", ")
        ))
    }

    /// Gains that give the loop a gain of 0.3 where its phase lag is 150°, or less if noise asks for it.
    fn guess(&self, workshop: &Workshop, index: usize) -> Result<Guess> {
        let (Pairing { input, output }, nominal, (model, operating)) =
            (self.pairings[index], workshop.nominal(), workshop.plant());
        let (plant, period) = (Linearised::new(model, operating)?, nominal.rig.period);
        let [channel, sampled] =
            [0.0, period / 2.0].map(|hold| Channel::new(&plant, input, output, period, nominal.loop_delay() + hold));
        if !channel.is_connected() {
            let (input, output) = (&model.inputs[input], &model.outputs[output]);
            return Err(Error::input(format!(
                "`{input}` does not move `{output}` at the operating point, so no tuning can steer it: check `loops`"
            )));
        }
        let omega = channel.reach().min(sampled.reach());
        let quiet = workshop
            .noise_allowance(input)
            .map_or(f64::INFINITY, |allowance| allowance / (5.0 * nominal.sensor_deviations()[output]));
        let usual = 0.3 / channel.response(omega).norm();
        let (kp, slowed) = (channel.direction() * usual.min(quiet), (quiet / usual).min(1.0));
        let command = match (nominal.rig.limits[input].span(), nominal.measure_task_sizes()?[0][output]) {
            (Some(span), _) => span / 2.0,
            (None, 0.0) => kp.abs() * Sizes::of(workshop)?.outputs[output],
            (None, size) => kp.abs() * size,
        };
        Ok(Guess { kp, ki: kp * slowed * pace(&channel, omega) / 8.0, kd: 0.3 * kp / omega, omega, command })
    }
}

/// The frequency that integral action must stay below: `omega`, unless a resonance there limits the gain. The loop then
/// crosses over far lower, where the plant's gain first falls well below that of the resonance.
fn pace(channel: &Channel, omega: f64) -> f64 {
    let share = |frequency: &f64| channel.response(*frequency).norm() / channel.response(omega).norm();
    let frequencies = (1..=60).rev().map(|step| omega * 0.8_f64.powi(step));
    frequencies.skip_while(|frequency| share(frequency) < 1.0).find(|frequency| share(frequency) < 0.5).unwrap_or(omega)
}

fn read_pairings(table: &Table, context: &Context) -> Result<Vec<Pairing>> {
    let model = context.model();
    let given =
        table.by_name("loops", "input", &model.inputs, |field| output_named(field, model))?.into_iter().enumerate();
    let pairings: Vec<_> = given.filter_map(|(input, output)| Some(Pairing { input, output: output? })).collect();
    let candidates = if model.outputs.len() == 1 { vec![0] } else { super::tracked(context.scenarios) };
    match (&pairings[..], &candidates[..], model.inputs.len()) {
        ([_, ..], ..) => Ok(pairings),
        ([], &[output], 1) => Ok(vec![Pairing { input: 0, output }]),
        _ => {
            let example = format!("loops = {{ {} = \"{}\" }}", model.inputs[0], model.outputs[0]);
            Err(table.place.error(format!("say which output each input steers, as in `{example}`")))
        }
    }
}
