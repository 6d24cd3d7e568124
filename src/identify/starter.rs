//! The study that goes with a fitted model.

use std::fmt::Write;

use super::identified::Estimate;
use super::solve::rms;
use super::{Form, Identified};
use crate::base::number::{round_down, significant};
use crate::base::sample::{bounds, deviation};

fn number(value: f64) -> String {
    significant(value, 5)
}

impl Estimate {
    /// Its interval; or where that is of no use, from half to one and a half times the value.
    fn range(&self) -> [f64; 2] {
        if self.determined { self.interval } else { bounds(&[0.5 * self.value, 1.5 * self.value]) }
    }
}

impl Identified {
    /// A study that tunes a controller on the model in this file, across the parameters' intervals.
    pub fn starter_study(&self, model_file: &str) -> String {
        let (record, fit) = (&self.record, &self.fit);
        let inline = |entries: Vec<String>| format!("{{ {} }}", entries.join(", "));
        let range = |name: &str, [low, high]: [f64; 2]| format!("{} = [{}, {}]", key(name), number(low), number(high));
        let ranges = inline(self.list_ranges().into_iter().map(|(name, ends)| range(&name, ends)).collect());
        let mut text = format!(
            "# Tunes a controller on a plant that was fitted to a log. The ranges are the fit's 95 % intervals.\n\n\
             [plant]\nmodel = {}\nparameters = {ranges}\n\n[loop]\n",
            toml::Value::from(model_file)
        );
        // What changes from row to row is the sensor's noise, and the rest is the model's error.
        let jumps = |residuals: &Vec<f64>| residuals.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>();
        let noise: Vec<f64> = fit.residuals.iter().map(|residuals| rms(&jumps(residuals)) / 2_f64.sqrt()).collect();
        let limits = self.names[0].iter().zip(self.input_ranges()).filter(|(_, [low, high])| low < high);
        let sensors =
            self.names[1].iter().zip(&noise).map(|(name, &noise)| format!("{} = {}", key(name), significant(noise, 2)));
        let _ = writeln!(
            text,
            "limits = {}   # as far as the log shows: put your actuator's here",
            inline(limits.map(|(name, limits)| range(name, limits)).collect())
        );
        let _ = writeln!(text, "noise = {}", inline(sensors.collect()));
        match self.form {
            Some(Form::StateSpace) => return text + &self.write_state_space_task(),
            Some(form) => text += &self.process_task(form, noise[0]),
            None => {
                let period = record.period() * record.sample().1 as f64;
                let [period, duration] = [period, record.duration().min(1e3 * period)].map(|time| significant(time, 2));
                text += &format!(
                    "period = {period}\n\n[task]\nduration = {duration}\n\n[tuning]\ncases = 8\nbudget = 4e6   # enough for a first look\n"
                );
            }
        }
        let kind = if self.names.iter().all(|names| names.len() == 1) { "pid" } else { "lqr" };
        text + &format!("\n[controllers.{kind}]\nkind = \"{kind}\"\n")
    }

    /// The range of each uncertain parameter of the model file.
    fn list_ranges(&self) -> Vec<(String, [f64; 2])> {
        let estimates = &self.fit.estimates;
        let to_range = |one: &Estimate| (one.name.clone(), one.range());
        if self.form != Some(Form::StateSpace) {
            return estimates.iter().filter(|one| self.form.is_none() || one.name != "drift").map(to_range).collect();
        }
        // Each input's scale is as uncertain as its gain to the output that it moves most.
        let [inputs, outputs] = &self.names;
        let scale_input = |(input, name): (usize, &String)| {
            let gains = (0..outputs.len()).map(|output| (&estimates[output * inputs.len() + input], output));
            let compute_effect =
                |(gain, output): &(&Estimate, usize)| gain.value.abs() / deviation(&self.record.outputs[*output]);
            let (gain, _) = gains.max_by(|a, b| compute_effect(a).total_cmp(&compute_effect(b)))?;
            let width = ((gain.interval[1] - gain.value) / gain.value.abs()).min(0.5);
            Some((format!("scale_{name}"), [1.0 - width, 1.0 + width]))
        };
        inputs.iter().enumerate().filter_map(scale_input).chain(estimates.last().map(to_range)).collect()
    }

    /// A period, a step in as many outputs as there are inputs that the inputs' ranges allow, and a controller.
    fn write_state_space_task(&self) -> String {
        let (record, [inputs, outputs]) = (&self.record, &self.names);
        let period = record.period() * record.sample().1 as f64;
        let duration = record.duration().clamp(400.0 * period, 1e3 * period);
        let changes: Vec<f64> = (self.input_ranges().iter().zip(&self.fit.rest[0]).zip(1..))
            .map(|(([_, high], rest), number)| 0.3 * (high - rest) / f64::from(number))
            .collect();
        let write_reference = |(output, name): (usize, &String)| {
            let gains = &self.fit.estimates[output * inputs.len()..];
            let step: f64 = gains.iter().zip(&changes).map(|(gain, change)| gain.value * change).sum();
            // An output that integrates has a vast gain, and can reach any step.
            let size = step.abs().min(deviation(&record.outputs[output]));
            format!("{name} = \"rest_{name} {} {}\"", if step < 0.0 { '-' } else { '+' }, significant(size, 3))
        };
        let references = outputs.iter().enumerate().take(inputs.len()).map(write_reference);
        format!(
            "period = {}\n\n[task]\nduration = {}\nreference = {{ {} }}\n\n[tuning]\ncases = 4\nbudget = 2e6   # enough for a first look\n\n\
             [controllers.lqr]\nkind = \"lqr\"\nintegral = true\n",
            significant(period, 2),
            significant(duration, 2),
            references.collect::<Vec<_>>().join(", ")
        )
    }

    fn parameter(&self, name: &str) -> Option<f64> {
        self.fit.estimates.iter().find(|one| one.name == name).map(|one| one.value)
    }

    /// Each input's range in the log, widened where the plant's rest lies at or beyond an end.
    fn input_ranges(&self) -> Vec<[f64; 2]> {
        let widened = |(input, &rest): (&Vec<f64>, &f64)| {
            let [low, high] = bounds(input);
            let room = if self.form.is_some_and(|form| !form.integrates()) { 0.0 } else { 0.25 * (high - low) };
            [low.min(rest - room), high.max(rest + room)]
        };
        self.record.inputs.iter().zip(&self.fit.rest[0]).map(widened).collect()
    }

    /// A period, a step and a load in the log's units, and the corner of the ranges that is hardest to control.
    fn process_task(&self, form: Form, noise: f64) -> String {
        let (record, rest) = (&self.record, self.fit.rest[1][0]);
        let [gain, lag, lag2, delay] = ["gain", "lag", "lag2", "delay"].map(|name| self.parameter(name).unwrap_or(0.0));
        let damping = self.parameter("damping").unwrap_or(0.5);
        let lags = if form == Form::ParallelLags { 0.2 * lag2 } else { lag2 + 0.2 * lag };
        // An inverse response limits the loop's speed as a delay does.
        let inverse_lead = self.parameter("lead").map_or(0.0, |lead| (-lead).max(0.0));
        let pace =
            (delay + lags + inverse_lead).max(if form == Form::Integrator { record.duration() / 200.0 } else { 0.0 });
        let period: f64 = significant(record.period(), 2).parse::<f64>().unwrap_or(0.0).max(round_down(pace / 10.0));
        let settling = (10.0 * lag * damping.max(0.25 / damping).min(10.0))
            .max(if form.integrates() { 60.0 } else { 20.0 } * (pace + period));
        let half = (settling / period).round().clamp(100.0, 10_000.0) * period;

        let ([low, high], input) = (self.input_ranges()[0], self.fit.rest[0][0]);
        let room = if high - input >= input - low { high - input } else { low - input };
        let step = 0.4 * gain * room * if form.integrates() { 5.0 * (pace + period) } else { 1.0 };
        let step = round_down(step.abs()).copysign(step);
        let hardest = self.fit.estimates.iter().filter(|one| one.name != "drift").map(|one| {
            let is_high = if one.name == "gain" {
                gain > 0.0
            } else {
                one.name == "delay"
                    || (one.name == "lag2" && form == Form::TwoLags)
                    || (one.name == "lag" && form.integrates())
            };
            format!("{} = {}", one.name, number(one.range()[usize::from(is_high)]))
        });
        let (input, output) = (&self.names[0][0], &self.names[1][0]);
        format!(
            "period = {}\n\n[task]\nduration = {}\nreference = {{ {} = \"rest_output {:+}\" }}   # from {}\ndisturbance = {{ {} = \"{}*step(t - {})\" }}\n\
             success = \"abs({output} - ref({output})) < {}\"\n\n[scenarios.hardest]\nparameters = {{ {} }}\n",
            number(period),
            number(2.0 * half),
            key(output),
            step,
            number(rest),
            key(input),
            significant(-0.15 * room, 2),
            number(half),
            significant((0.05 * step.abs()).max(2.0 * noise), 2),
            hardest.collect::<Vec<_>>().join(", ")
        )
    }
}

/// A name as a TOML key.
fn key(name: &str) -> String {
    if name.is_ascii() { name.into() } else { toml::Value::from(name).to_string() }
}
