//! The built-in plants against independent derivations, and the recovery benchmark.

use serde_json::{Value, json};
use upright::{Matrix, Selection, lqr};

use crate::support::{analyze, assert_close, builtin, last, number, numbers, study, summary, trace, trace_of};

const STATES: [&str; 6] = ["x", "theta1", "theta2", "v", "omega1", "omega2"];

fn reference() -> Value {
    serde_json::from_str(include_str!("data/double-pendulum.json")).unwrap()
}

/// The state after `duration` under a steady input.
fn coast(start: &[f64], input: f64, duration: f64, rig: &str) -> Vec<f64> {
    let start: Vec<_> = STATES.iter().zip(start).map(|(name, value)| format!("{name} = {value:?}")).collect();
    let signals = trace(&format!(
        "plant.model = 'double-pendulum'\nloop = {{ {rig} }}\ncontrollers.none.kind = 'none'
         task = {{ duration = {duration}, start = {{ {} }}, disturbance.u = {input:?} }}",
        start.join(", ")
    ));
    STATES.map(|name| last(&signals[name])).to_vec()
}

#[test]
fn the_linearisation_and_both_gains_match() {
    let (found, reference) =
        (json!(upright::Document::open("double-pendulum").unwrap().analyze().unwrap()), reference());
    assert_close(&numbers(&found["a"]), &numbers(&reference["A"]), 1e-11);
    assert_close(&numbers(&found["b"]), &numbers(&reference["B"]), 1e-11);
    let (a, b) = (Matrix::from_row_slice(6, 6, &numbers(&found["a"])), Matrix::from_vec(6, 1, numbers(&found["b"])));
    let q = Matrix::from_diagonal(&vec![10.0, 150.0, 200.0, 5.0, 30.0, 15.0].into());
    assert_close(
        lqr(&a, &b, &q, &Matrix::identity(1, 1)).unwrap().gain.as_slice(),
        &numbers(&reference["K_continuous"]),
        1e-8,
    );
    assert_close(
        &numbers(&summary(&only_lqr())["controllers"]["lqr"]["gain"]),
        &numbers(&reference["K_discrete_5ms"]),
        1e-8,
    );
}

#[test]
fn the_derivatives_match() {
    for sample in reference()["samples"].as_array().unwrap() {
        // One Euler step of a second adds the derivative itself.
        let state = numbers(&sample["state"]);
        let moved = coast(&state, number(&sample["input"]), 1.0, "period = 1, integrator = 'euler'");
        let derivative: Vec<f64> = moved.iter().zip(&state).map(|(after, before)| after - before).collect();
        assert_close(&derivative, &numbers(&sample["derivative"]), 1e-11);
    }
}

#[test]
fn a_free_swing_is_accurate_at_any_period() {
    let swing = &reference()["free_swing"];
    for period in [0.005, 0.05, 0.5] {
        assert_close(
            &coast(&numbers(&swing["initial"]), 0.0, 0.5, &format!("period = {period}")),
            &numbers(&swing["final"]),
            2e-5,
        );
    }
}

fn only_lqr() -> String {
    builtin("double-pendulum").split("[controllers.network]").next().unwrap().into()
}

#[test]
fn the_lqr_recovers_the_benchmarks_starts() {
    let recovered = |text: &str| number(&summary(text)["results"]["nominal"]["lqr"]["succeeded"]);
    assert_eq!([recovered(&only_lqr()), recovered(&only_lqr().replace("[-30, 30]", "[-20, 20]"))], [901.0, 893.0]);
    for (case, expected) in reference()["first_halton_starts"].as_array().unwrap().iter().enumerate() {
        let signals = trace_of(&study(&only_lqr()), Selection { case, ..Selection::default() });
        assert_close(&STATES.map(|name| signals[name][0]), &numbers(expected), 1e-15);
    }
}

#[test]
fn the_lqr_tolerates_20_ms_of_delay_but_not_25() {
    let stable = |delay: f64| {
        let text = only_lqr()
            .replace("[loop]", &format!("[loop]\ninput_delay = {delay}"))
            .replace("cases = 2000", "cases = 1");
        summary(&text)["controllers"]["lqr"]["stable"].as_bool()
    };
    assert_eq!([stable(0.02), stable(0.025)], [Some(true), Some(false)]);
}

#[test]
fn the_other_plants_have_their_published_figures() {
    let rotary = analyze("plant.model = 'rotary-pendulum'");
    assert_close(&numbers(&rotary["poles"]), &[12.158, 0.0, 0.0, 0.0, -2.932, 0.0, -14.227, 0.0], 2e-4);
    let hover = &analyze("plant.model = 'quadrotor'")["operating_point"];
    assert_close(&[number(&hover["left"]), number(&hover["right"])], &[0.486 * 9.81 / 2.0; 2], 1e-12);
}

#[test]
fn the_rotary_pendulum_keeps_its_energy_without_losses() {
    let signals = trace(
        "plant = { model = 'rotary-pendulum', parameters = { k = 0, br = 0, bp = 0 } }\nloop.period = 0.002
         task = { duration = 2, start = { tilt = 1, arm_rate = 3 } }\ncontrollers.none.kind = 'none'",
    );
    // From the speeds of the pendulum's own points, not from the model's mass matrix.
    let energy = |i: usize| {
        let (tilt, turn, swing) = (signals["tilt"][i], signals["arm_rate"][i], signals["tilt_rate"][i]);
        let squared_speed = |s: f64| {
            (0.085 * turn - s * tilt.cos() * swing).powi(2)
                + (s * tilt.sin() * turn).powi(2)
                + (s * tilt.sin() * swing).powi(2)
        };
        let mean = (squared_speed(0.0) + 4.0 * squared_speed(0.0645) + squared_speed(0.129)) / 6.0;
        0.095 * 0.085_f64.powi(2) / 6.0 * turn * turn + 0.012 * mean + 0.024 * 9.81 * 0.0645 * tilt.cos()
    };
    assert_close(&[energy(1000) / energy(0)], &[1.0], 1e-6);
}
