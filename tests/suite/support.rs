//! Short ways to run a study and read what came out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use upright::{BuiltIn, Document, Results, Selection, Study};

pub fn study(text: &str) -> Study {
    Study::from_toml(text).unwrap_or_else(|error| panic!("{error}"))
}

pub fn run(text: &str) -> Results {
    study(text).run().unwrap_or_else(|error| panic!("{error}"))
}

pub fn summary(text: &str) -> Value {
    json!(run(text).summary())
}

pub fn builtin(name: &str) -> &'static str {
    BuiltIn::named(name).unwrap().text
}

pub fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/data").join(name)
}

/// The text of a study or a model in `data/cases`.
pub fn read_case(name: &str) -> String {
    std::fs::read_to_string(data(&format!("cases/{name}.toml"))).unwrap()
}

/// The verdict's lines as one text.
pub fn join_verdict(results: &Results) -> String {
    results.summary().verdict.join("\n")
}

/// The whole message with which a study is refused.
pub fn refusal(text: &str) -> String {
    let error =
        Study::from_toml(text).and_then(|study| study.run()).err().unwrap_or_else(|| panic!("accepted:\n{text}"));
    assert!(error.is_bad_input(), "{error}");
    error.to_string()
}

/// Each signal of one case, by name.
pub fn trace_of(study: &Study, selection: Selection) -> HashMap<String, Vec<f64>> {
    let replay = study.replay(selection).unwrap_or_else(|error| panic!("{error}"));
    let mut columns = vec![Vec::new(); replay.columns().len()];
    replay.for_each(|row| {
        columns.iter_mut().zip(row).for_each(|(column, &value)| column.push(value));
        true
    });
    replay.columns().iter().cloned().zip(columns).collect()
}

/// The first case of the first controller.
pub fn trace(text: &str) -> HashMap<String, Vec<f64>> {
    trace_of(&study(text), Selection::default())
}

pub fn analyze(text: &str) -> Value {
    json!(Document::new("model", text).analyze().unwrap_or_else(|error| panic!("{error}")))
}

/// Every number in a value, in order.
pub fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![number(value)], |items| items.iter().flat_map(numbers).collect())
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn last(values: &[f64]) -> f64 {
    values[values.len() - 1]
}

pub fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// The tolerance is relative for expected values above one, and absolute below.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found
        .iter()
        .zip(expected)
        .all(|(found, expected)| (found - expected).abs() <= tolerance * expected.abs().max(1.0));
    assert!(close && found.len() == expected.len(), "found {found:?}, expected {expected:?}");
}

/// Seeded, so that a failure comes again.
pub fn properties(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, cases, ..Default::default() }
}
