//! Step figures, ultimate gains and margins. Expected values are closed forms, or from python-control.

use std::f64::consts::PI;

use proptest::prelude::*;
use serde_json::Value;

use crate::support::{analyze, assert_close, highest, number, numbers, properties, summary, trace};

fn transfer(text: &str) -> Value {
    analyze(&format!("transfer = '{text}'"))
}

fn figures(value: &Value, keys: &[&str]) -> Vec<f64> {
    keys.iter().map(|key| number(&value[key])).collect()
}

const STEP: [&str; 5] = ["final", "rise_time", "settling_time", "overshoot", "undershoot"];

#[test]
fn step_figures() {
    let lag = [1.0, 9_f64.ln(), 50_f64.ln(), 0.0, 0.0];
    for (plant, expected) in [
        ("(3.32*s^2 - 162.8)/(s^4 + 24.56*s^3 + 186.5*s^2 + 457.8*s + 116.2)", [-1.4010, 7.704, 14.13, 0.0, 0.695]),
        ("(1 - s)/(s^2 + s + 1)", [1.0, 1.266, 8.993, 20.87, 28.02]),
        ("(s + 2)/(s + 1)", [2.0, 5_f64.ln(), 25_f64.ln(), 0.0, 0.0]),
        ("(2*s + 1)/(s + 1)", [1.0, 0.0, 50_f64.ln(), 100.0, 0.0]),
        ("s/(s^2 + s)", lag),
        ("(s - 1)/(s^2 - 1)", lag),
        ("1/((s + 1)*(1e-7*s + 1))", lag),
        ("exp(-2*s)/(s + 1)", [1.0, 9_f64.ln(), 2.0 + 50_f64.ln(), 0.0, 0.0]),
    ] {
        assert_close(&figures(&transfer(plant)["step"], &STEP), &expected, 6e-4);
    }
    for plant in ["1/(s^2 + s)", "1/(s^2 + 1)", "1/(s - 1)", "60/((s + 1)*(s + 2)*(s + 3) + 60)"] {
        assert!(STEP.iter().all(|key| transfer(plant)["step"][key].is_null()), "{plant}");
    }
    assert_eq!(
        transfer("s/(s + 1)^2")["step"].to_string(),
        r#"{"final":0.0,"rise_time":null,"settling_time":null,"overshoot":null,"undershoot":null}"#
    );
}

#[test]
fn a_loop_at_its_ultimate_gain_swings_for_ever() {
    let signals = trace(
        "plant.transfer = '60/((s + 1)*(s + 2)*(s + 3) + 60)'\nloop.period = 0.001
         task = { duration = 40, disturbance.u = 1 }\ncontrollers.none.kind = 'none'",
    );
    let late = &signals["y"][30_000..];
    assert_close(&[highest(late), -highest(&late.iter().map(|y| -y).collect::<Vec<_>>())], &[1.7047, 0.1135], 1e-4);
}

#[test]
fn ultimate_gains() {
    for (plant, expected) in [
        ("exp(-s)/(s + 1)", [2.26183, 3.09706]),
        ("-exp(-s)/(s + 1)", [-2.26183, 3.09706]),
        ("6/((s + 1)*(s + 2)*(s + 3))", [10.0, 2.0 * PI / 11_f64.sqrt()]),
        ("exp(-s)/s", [PI / 2.0, 4.0]),
        ("2*exp(-s)", [0.5, 2.0]),
    ] {
        assert_close(&figures(&transfer(plant), &["ultimate_gain", "ultimate_period"]), &expected, 3e-6);
    }
    assert!(transfer("1/(s + 1)^2")["ultimate_gain"].is_null());
}

#[test]
fn hidden_modes_are_named() {
    let analysis = analyze("a = [[1, 0, 0], [0, -2, 0], [0, 0, -3]]\nb = [0, 1, 1]\nc = [1, 1, 0]");
    assert_eq!([&analysis["controllable"], &analysis["observable"]], [false, false]);
    assert_close(
        &[numbers(&analysis["unreachable_modes"]), numbers(&analysis["unobservable_modes"])].concat(),
        &[1.0, 0.0, -3.0, 0.0],
        1e-12,
    );
}

fn proportional(plant: &str, gain: f64, rig: &str) -> Value {
    summary(&format!("plant.transfer = '{plant}'\nloop = {{ {rig} }}\ntask.duration = 1\ncontrollers.p = {{ kind = 'pid', kp = {gain} }}"))["controllers"]["p"].clone()
}

#[test]
fn margins_have_their_closed_forms() {
    // L = 0.5/(z − 1) has the size 1 where sin(ω/2) = 0.25, and the phase −90° − ω/2.
    let integrator = proportional("1/s", 0.5, "period = 1");
    let omega = 2.0 * 0.25_f64.asin();
    let spare = PI / 2.0 - omega / 2.0;
    let keys = ["gain_margin", "phase_margin", "delay_margin", "peak_sensitivity"];
    assert_close(&figures(&integrator, &keys), &[4.0, spare.to_degrees(), spare / omega, 4.0 / 3.0], 1e-8);
    assert_close(&numbers(&integrator["poles"]), &[0.5, 0.0], 1e-12);
    assert_close(&figures(&proportional("1/(s - 1)", 4.0, "period = 0.01"), &["lower_gain_margin"]), &[0.25], 1e-6);
}

proptest! {
    #![proptest_config(properties(24))]

    /// With many periods of delay there are no poles to go by, only the winding count.
    #[test]
    fn stability_ends_at_the_ultimate_gain(delay in 0.3..3.0, lag in 0.1..10.0, periods in prop::sample::select(vec![40.5, 700.0])) {
        let (plant, period) = (|delay| format!("exp(-{delay}*s)/({lag}*s + 1)"), delay / periods);
        // The hold adds half a period of delay.
        let ultimate = number(&transfer(&plant(delay + period / 2.0))["ultimate_gain"]);
        let [below, above] = [0.98, 1.02].map(|share| proportional(&plant(delay), share * ultimate, &format!("period = {period}")));
        prop_assert_eq!([below["stable"].as_bool(), above["stable"].as_bool()], [Some(true), Some(false)]);
        assert_close(&figures(&below, &["gain_margin"]), &[1.0 / 0.98], 2e-3);
    }
}
