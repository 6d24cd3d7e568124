//! `pid` and `fuzzy-pid`.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::dial::Setting;
use super::tracking::{Guess, Named, Numbers, Tracker};
use super::workshop::Laws;
use super::{Context, Design, Recipe, Workshop};
use crate::base::error::Result;
use crate::controller::{FUZZY_NUMBERS, PID_NUMBERS, fuzzy_law, pid_law};
use crate::study::read::{Field, Table};
use crate::train::Knob;

/// The derivative's filter is this many times faster than Td, unless the study sets it.
const FILTER_RATIO: f64 = 10.0;

struct Pid {
    tracker: Tracker,
    fuzzy: bool,
}

pub(super) fn read(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    Ok(Arc::new(Pid { tracker: read_numbers(table, context, &PID_NUMBERS)?, fuzzy: false }))
}

pub(super) fn read_fuzzy(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    let mut tracker = read_numbers(table, context, &[&PID_NUMBERS[..], &FUZZY_NUMBERS].concat())?;
    tracker.default(&FUZZY_NUMBERS, Setting::Tune);
    Ok(Arc::new(Pid { tracker, fuzzy: true }))
}

fn read_numbers(table: &Table, context: &Context, numbers: &[&'static str]) -> Result<Tracker> {
    for (time, advice) in [("ti", "ki = kp / Ti"), ("td", "kd = kp * Td")] {
        if let Some(field) = table.fields.values().find(|field| field.key.value.eq_ignore_ascii_case(time)) {
            return Err(field.key.place.error(format!("a PID takes its gains in parallel form: give {advice}")));
        }
    }
    let mut tracker = Tracker::read(table, context, numbers, &["feedforward"], false)?;
    tracker.default_gains(&["kp", "ki", "kd"]);
    if table.read("feedforward", Field::truth)? == Some(true) {
        tracker.default(&["kr", "kv"], Setting::Tune);
    }
    // With integral action, only the set-point weight can remove the overshoot of a plant that integrates.
    let is_tuned = tracker.settings.iter().any(|settings| settings["kp"] == Some(Setting::Tune));
    let limits_overshoot = context.goals.max_overshoot.is_some() || table.get("max_overshoot").is_some();
    tracker.default(&["b"], if is_tuned && limits_overshoot { Setting::Tune } else { Setting::Given(1.0) });
    tracker.default(&["c", "kr", "kv"], Setting::Given(0.0));
    tracker.default(&["integral_limit"], Setting::Given(f64::INFINITY));
    Ok(tracker)
}

impl Recipe for Pid {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let mut design = self.tracker.design(workshop, self, |loops| match self.fuzzy {
            true => Ok(Laws { guarded: Some(fuzzy_law(loops, true)?), ..fuzzy_law(loops, false)?.into() }),
            false => Ok(pid_law(loops)?.into()),
        })?;
        let is_idle = |loop_: &Named<_>| {
            ["kp", "ki", "kd", "kr", "kv"].iter().all(|gain| loop_[gain] == Some(Setting::Given(0.0)))
        };
        let advice = "all its gains are zero, since one that is left out is 0; write `kp = \"tune\"` to tune one";
        design.warnings.extend(self.tracker.settings.iter().any(is_idle).then(|| advice.into()));
        Ok(design)
    }
}

impl Numbers for Pid {
    fn knob(&self, name: &str, guess: Guess) -> Knob {
        let (gain, error) = (guess.kp.abs(), 0.3 * guess.command / guess.kp.abs());
        match name {
            "kr" => Knob::signed(0.0, 0.3 * gain),
            "kv" => Knob::signed(0.0, gain / guess.omega),
            "error_scale" => Knob::ratio(error, 100.0, 100.0),
            "rate_scale" => Knob::ratio(error * guess.omega, 100.0, 100.0),
            // Short of one, so that no rule switches a term off.
            "ki_change" | "kd_change" => Knob::within(0.0, 0.9),
            _ => guess.knob(name),
        }
    }

    fn derive(&self, values: &mut Named<f64>, period: f64) {
        let usual = if values["kp"] == 0.0 { period } else { (values["kd"] / values["kp"]).abs() / FILTER_RATIO };
        for (filter, default) in [("filter", usual), ("reference_filter", 2.0 * period)] {
            values[filter] = if values[filter].is_nan() { default } else { values[filter] };
        }
    }

    /// The gains in parallel form, and as Ti and Td, without the parts that are not in use.
    fn facts(&self, values: &Named<f64>) -> Map<String, Json> {
        let in_use = |name: &str| match name {
            "kr" | "kv" | "reference_filter" => values["kr"] != 0.0 || values["kv"] != 0.0,
            _ => values[name].is_finite(),
        };
        let mut facts: Map<_, _> =
            values.iter().filter(|(name, _)| in_use(name)).map(|(&name, &value)| (name.into(), value.into())).collect();
        facts.shift_insert(3, "ti".into(), (values["kp"] / values["ki"]).into());
        facts.shift_insert(4, "td".into(), (values["kd"] / values["kp"]).into());
        facts
    }
}
