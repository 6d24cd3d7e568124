//! `bel`: brain emotional learning.

use std::sync::Arc;

use super::dial::Setting;
use super::tracking::{Guess, Named, Numbers, Tracker};
use super::workshop::Laws;
use super::{Context, Design, Recipe, Workshop, is_paper};
use crate::base::error::Result;
use crate::base::limits;
use crate::controller::{Learning, MendedBel, PrintedBel};
use crate::model::Expression;
use crate::study::read::{Field, Table, Value};
use crate::train::Knob;

/// The amygdala's rate and the weights' leak, as shares of the orbitofrontal rate, unless the study sets them.
const ALPHA_SHARE: f64 = 0.04;
const LEAK_SHARE: f64 = 0.002;

pub(super) fn read(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    let seconds = |field: &Field| match field.value {
        Value::Truth(on) => Ok(if on { f64::INFINITY } else { 0.0 }),
        _ => field.not_negative(),
    };
    let learning = Learning(table.read("learning", seconds)?.unwrap_or(f64::INFINITY));
    if is_paper(table)? { read_printed(table, context, learning) } else { read_mended(table, context, learning) }
}

struct Mended(Tracker, MendedBel);

fn read_mended(table: &Table, context: &Context, learning: Learning) -> Result<Arc<dyn Recipe>> {
    let mut tracker = Tracker::read(table, context, &MendedBel::NUMBERS, &["variant", "learning"], true)?;
    tracker.default_gains(&["kp", "ki", "kd", "kv"]);
    tracker.default(&["filter"], Setting::Tune);
    tracker.default(&["integral_limit"], Setting::Given(f64::INFINITY));
    // Without learning, nothing is gained by searching over how it learns.
    tracker.default(
        &["level", "cue_d", "beta", "floor"],
        if learning.0 > 0.0 { Setting::Tune } else { Setting::Given(1.0) },
    );
    Ok(Arc::new(Mended(tracker, MendedBel { learning })))
}

impl Recipe for Mended {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        // Learning adds feedback of its own, which must keep to the bounds like any other.
        let Self(tracker, bel) = self;
        tracker.design(workshop, self, |loops| {
            Ok(Laws {
                law: bel.law(loops, false)?,
                analysed: Some(bel.law(loops, true)?),
                guarded: Some(bel.law(loops, false)?),
            })
        })
    }
}

impl Numbers for Mended {
    fn knob(&self, name: &str, guess: Guess) -> Knob {
        let Guess { kp, omega, command, .. } = guess;
        let start = match name {
            "kv" => 3.0 * kp / omega,
            "level" => 0.1 * kp,
            "cue_p" => 2.0 * kp,
            // Learning can stand in for kp, but not for integral action at a reference of zero.
            "ki" => return Knob::ratio(guess.ki, 4.0, 1e4),
            "cue_d" => 5.0 * kp / omega,
            "beta" => 0.1 * omega,
            "alpha" => 0.1 * omega * ALPHA_SHARE,
            "leak" => 0.1 * omega * LEAK_SHARE,
            "floor" => 0.05 * command,
            _ => return guess.knob(name),
        };
        Knob::ratio(start, 100.0, 100.0)
    }

    fn derive(&self, values: &mut Named<f64>, _: f64) {
        for (name, share, of) in [("cue_p", 2.0, "kp"), ("alpha", ALPHA_SHARE, "beta"), ("leak", LEAK_SHARE, "beta")] {
            values[name] = if values[name].is_nan() { share * values[of] } else { values[name] };
        }
    }
}

struct Printed(Tracker, PrintedBel);

fn read_printed(table: &Table, context: &Context, learning: Learning) -> Result<Arc<dyn Recipe>> {
    let others = ["variant", "learning", "stimuli", "cue", "v", "w", "thalamus_in_error"];
    let mut tracker = Tracker::read(table, context, &PrintedBel::NUMBERS, &others, false)?;
    let printed = || PrintedBel::STIMULI.into_iter().map(Expression::generated).collect::<Result<Vec<_>>>();
    let stimuli = table.read("stimuli", |field| field.each(Field::expression))?.map_or_else(printed, Ok)?;
    let cue = table.read("cue", Field::expression)?.map_or_else(|| Expression::generated(PrintedBel::CUE), Ok)?;
    if stimuli.len() > limits::ENTRIES {
        return Err(stimuli[0].error(format!("there are more stimuli than the limit of {}", limits::ENTRIES)));
    }

    let is_used = |gain: &&str| {
        stimuli.iter().chain([&cue]).any(|expression| expression.formula.names().any(|(name, _)| name == *gain))
    };
    tracker.default_gains(&PrintedBel::NUMBERS[..6].iter().copied().filter(is_used).collect::<Vec<_>>());
    tracker.default(&["alpha", "beta"], Setting::Tune);
    tracker.default(&PrintedBel::NUMBERS, Setting::Given(0.0));
    let weights = |key: &str, count: usize, meaning: &str| {
        let given = table.read(key, |field| Ok(field.shaped((1, count), meaning, Field::number)?.concat()));
        given.map(|given| given.unwrap_or(vec![0.0; count]))
    };
    let bel = PrintedBel {
        v: weights("v", stimuli.len() + 1, "a weight for each stimulus, and then the thalamus's")?,
        w: weights("w", stimuli.len(), "a weight for each stimulus")?,
        thalamus_in_error: table.read("thalamus_in_error", Field::truth)?.unwrap_or(false),
        stimuli,
        cue,
        learning,
    };
    Ok(Arc::new(Printed(tracker, bel)))
}

impl Recipe for Printed {
    fn design(&self, workshop: &Workshop) -> Result<Design> {
        // Its first weights say nothing of the loop that it will close, so analysis looks at where they are going.
        let Self(tracker, bel) = self;
        tracker.design(workshop, self, |loops| {
            let analysed = bel.learning.0.is_infinite().then(|| bel.law(loops, true)).transpose()?;
            Ok(Laws { analysed, ..bel.law(loops, false)?.into() })
        })
    }
}

impl Numbers for Printed {
    fn knob(&self, name: &str, guess: Guess) -> Knob {
        match name {
            "k1" | "r1" => guess.knob("kp"),
            "k2" | "r2" => guess.knob("ki"),
            "k3" | "r3" => Knob::ratio(guess.kd, 1e3, 1e4),
            // The orbitofrontal update is stable only while β‖S‖² is below 2.
            "alpha" | "beta" => Knob::ratio(0.01 / guess.command.powi(2), 1e4, 1e3),
            _ => guess.knob(name),
        }
    }
}
