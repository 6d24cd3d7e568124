//! Brain emotional learning, the fuzzy PID, and the omnidirectional robot.

use proptest::prelude::*;
use upright::{Controller, Running};

use crate::support::{assert_close, builtin, highest, last, number, properties, run, summary, trace};

fn controller(period: f64, settings: &str) -> Controller {
    let text = format!(
        "plant.transfer = '1/(s + 1)'\nloop.period = {period}\ntask.duration = 1\ncontrollers.c = {{ {settings} }}"
    );
    run(&text).controller("c").unwrap().clone()
}

fn recalled(controller: &Controller, running: &Running, names: &[&str]) -> Vec<f64> {
    names
        .iter()
        .map(|name| running.memory(0)[controller.memory().iter().position(|cell| cell == name).unwrap()])
        .collect()
}

const PRINTED: &str =
    "kind = 'bel', variant = 'paper', alpha = 0.5, beta = 0.25, v = [0.5, 0.5, 0.5, 0.2], w = [0.1, 0.1, 0.1]";
const GAINS: &str = "k1 = 2, k2 = 1, k3 = 0.1, r1 = 3, r2 = 2, r3 = 0.2";

#[test]
fn the_printed_law_gives_three_steps_worked_in_exact_fractions() {
    let three_steps = |controller: &Controller| {
        let mut running = controller.start();
        ([1.0, 0.5, -0.5].map(|error| running.step(&[0.0], Some(&[error])).unwrap()[0]), running)
    };
    let printed = controller(0.1, &format!("{PRINTED}, {GAINS}"));
    let (commands, running) = three_steps(&printed);
    assert_close(&commands, &[1.64, 7.671725, -7.81896584375], 1e-13);
    let weights = [2.668125, 0.7706875, 1.043125, 3.5581875, 0.1914227109375, 0.00771554140625, -0.1017241640625];
    assert_close(&recalled(&printed, &running, &["V1", "V2", "V3", "V4", "W1", "W2", "W3"]), &weights, 1e-13);
    assert_close(
        &recalled(&printed, &running, &["learnt k1", "learnt k4"]),
        &[2.0 * (weights[0] - weights[4]), weights[3]],
        1e-13,
    );

    let other_reading = controller(0.1, &format!("{PRINTED}, {GAINS}, thalamus_in_error = true"));
    assert_close(&three_steps(&other_reading).0, &[1.64, 7.520225, -7.12002271875], 1e-13);
    let own =
        controller(0.1, &format!("{PRINTED}, stimuli = ['2*(r - y)', 'I', 'D/10'], cue = 'r1*e + 2*I + D/5', r1 = 3"));
    assert_close(&three_steps(&own).0, &commands, 1e-13);
}

/// The built-in study's plant and loop, with another task and one controller.
fn robot(parameters: &str, task: &str, controller: &str) -> String {
    let rig = builtin("omni-robot").split("[loop]").nth(1).unwrap().split("[task]").next().unwrap();
    format!(
        "plant = {{ model = 'omni-robot', parameters = {{ {parameters} }} }}\ntask = {{ {task} }}\ncontrollers.c = {{ {controller} }}\n[loop]{rig}"
    )
}

const AXES: &str = "loops = { ux = 'vx', uy = 'vy' }, shared = true";
const MENDED: &str = "kind = 'bel', kp = 0.5, ki = 2, kv = 0.13, level = 0.1, cue_d = 0.4, beta = 5, floor = 0.05, filter = 0.02, integral_limit = 0.1";
const SINE: &str = "cases = 1, reference = { vx = '0.8*sin(1.5*t)', vy = '0.5*sin(2.3*t)' }";

#[test]
fn the_printed_law_learns_its_cues_gains_whatever_the_plant() {
    let law = format!(
        "kind = 'bel', variant = 'paper', k1 = 2, k2 = 4, k3 = 0.05, r1 = 1, r2 = 8, r3 = 0.02, alpha = 0.5, beta = 0.5, filter = 0.02, align = true, {AXES}"
    );
    for plant in ["", "payload = 15, mu = 0.4", "strength2 = 0.4, drag = 3"] {
        let learnt = &summary(&robot(plant, &format!("duration = 600, {SINE}"), &law))["controllers"]["c"]["learnt"];
        assert_close(
            &[("k1(ux)", 1.0), ("k2(ux)", 8.0), ("k3(ux)", 0.02)].map(|(gain, cue)| number(&learnt[gain]) / cue),
            &[1.0; 3],
            0.01,
        );
    }
}

#[test]
fn a_blockage_overflows_the_printed_law_but_not_the_mended_one() {
    let (blocked, task) = ("blocked = 'step(t - 2) - step(t - 7)'", "duration = 9, cases = 1, reference.vx = 0.5");
    let printed = format!(
        "kind = 'bel', variant = 'paper', k1 = 1, k2 = 8, k3 = 0.02, r1 = 1, r2 = 8, r3 = 0.02, alpha = 0.5, beta = 0.5, {AXES}"
    );
    assert_eq!(summary(&robot(blocked, task, &printed))["results"]["nominal"]["c"]["non_finite"], 1);
    let speed = &trace(&robot(blocked, task, &format!("{MENDED}, {AXES}")))["vx"];
    assert!(
        speed[690].abs() < 1e-3 && speed[750..].iter().all(|speed| (speed - 0.5).abs() < 0.05),
        "{:?}",
        &speed[700..800]
    );
}

proptest! {
    #![proptest_config(properties(30))]

    #[test]
    fn the_mended_law_is_symmetric_bounded_and_deaf_to_nan(samples in prop::collection::vec((-1.0..1.0, -1.0..1.0, -3..9), 1..300)) {
        let law = controller(0.01, MENDED);
        let [mut plain, mut mirrored, mut interrupted] = [(); 3].map(|()| law.start());
        for (y, r, exponent) in samples {
            let [y, r]: [f64; 2] = [y, r].map(|value: f64| value * 10_f64.powi(exponent));
            let command = plain.step(&[y], Some(&[r])).unwrap()[0];
            prop_assert_eq!(mirrored.step(&[-y], Some(&[-r])).unwrap()[0], -command);
            interrupted.step(&[f64::NAN], Some(&[r])).unwrap();
            prop_assert_eq!(interrupted.step(&[y], Some(&[r])).unwrap()[0], command);
            let held = recalled(&law, &plain, &["learnt kv", "learnt kr", "integral"]);
            prop_assert!((0.0..0.301).contains(&held[0]) && held[1].abs() < 0.201 && held[2].abs() <= 0.1, "{held:?}");
        }
    }
}

#[test]
fn the_mended_law_learns_the_plants_inverse_at_any_period_and_can_be_frozen() {
    // y = r needs u = 0.15 r + 0.2 dr/dt.
    let learnt = |period: f64, more: &str| {
        let signals = trace(&format!(
            "plant.transfer = '1/(0.2*s + 0.15)'\nloop.period = {period}\ntask = {{ duration = 20, reference.y = 'sin(2*t)' }}
             controllers.c = {{ {MENDED}, leak = 0, {more} }}"
        ).replace("filter = 0.02", "filter = 0.001"));
        ["memory(learnt kv)", "memory(learnt kr)"].map(|name| signals[name].clone())
    };
    for period in [0.001, 0.005, 0.02] {
        assert_close(&learnt(period, "").map(|gain| last(&gain)), &[0.2, 0.15], 0.02);
    }
    assert!(learnt(0.01, "learning = false")[1].iter().all(|&gain| gain == 0.0));
    let [_, paused] = learnt(0.01, "learning = 1");
    assert!(paused[99] != paused[100] && paused[100] == last(&paused));
}

#[test]
fn aligning_makes_a_late_sensor_act_like_a_late_reference() {
    for (kind, delay) in
        [("kind = 'pid', kp = 2, ki = 1", 0.3), ("kind = 'pid', kp = 2, ki = 1", 0.25), ("kind = 'gain', k = [2]", 0.3)]
    {
        let speed = |rig: &str, law: &str, reference: &str| {
            trace(&format!(
                "plant.transfer = '1/s'\nloop = {{ period = 0.1, sensor_delay = {delay} }}\ntask = {{ duration = 3, reference.y = '{reference}' }}
                 controllers.c = {{ {law}, {rig} }}"
            ))["y"].clone()
        };
        let late = format!("interp(t - {delay}, [0, 9], [0, 9])");
        assert_close(&speed("align = true", kind, "t"), &speed("", kind, &late), 1e-12);
    }
}

#[test]
fn the_fuzzy_pid_follows_its_rule_table() {
    let fuzzy = controller(
        0.01,
        "kind = 'fuzzy-pid', kp = 2, error_scale = 1, rate_scale = 1, kp_change = 0.5, ki_change = 0, kd_change = 0",
    );
    // At rest, the rules raise kp by 0, ½ and 1 of `kp_change` for a small, medium and large error.
    let commands = [0.25, -0.5, 3.0].map(|error| fuzzy.start().step(&[0.0], Some(&[error])).unwrap()[0] / error);
    assert_close(&commands, &[2.25, 2.5, 3.0], 1e-12);
    let mut moving = fuzzy.start();
    moving.step(&[0.0], Some(&[0.0])).unwrap();
    assert_close(moving.step(&[5.0], Some(&[4.0])).unwrap(), &[-2.5], 1e-12);
}

#[test]
fn the_robot_obeys_its_physics() {
    let ideal = "size1 = 1, size2 = 1, size3 = 1, size4 = 1, drag = 0";
    let turned = format!("{ideal}, angle1 = 0.5, angle2 = 2.4, angle3 = 3.6, angle4 = 5.9");
    let signals =
        trace(&robot(&turned, "duration = 4, cases = 1, reference = { vx = 0.6, vy = -0.3 }", "kind = 'none'"));
    assert_close(&["vx", "vy", "omega"].map(|name| last(&signals[name])), &[0.6, -0.3, 0.0], 1e-6);

    // Spinning wheels at 45° give μ g / √2, and a stalled motor its current limit.
    let quickest = |more: &str| {
        let speed =
            &trace(&robot(&format!("{ideal}, {more}"), "duration = 0.5, cases = 1, reference.vx = 3", "kind = 'none'"))
                ["vx"];
        highest(&speed.windows(2).map(|pair| (pair[1] - pair[0]) / 0.01).collect::<Vec<_>>())
    };
    assert_close(
        &[quickest("mu = 0.1"), quickest("max_current = 1")],
        &[0.981 / 2_f64.sqrt(), 24.0 / 2_f64.sqrt() / (22.0 + 2.0 * 0.85)],
        0.01,
    );
}

#[test]
fn the_tuned_law_beats_feedforward_on_the_small_robot() {
    let summary = summary(&builtin("omni-robot-small").replace("cases = 8", "cases = 4\nbudget = 3e6"));
    let score = |name: &str| number(&summary["results"]["nominal"][name]["survivor_score"]);
    assert!(
        score("bel") < score("feedforward") && score("feedforward") < 0.3 * score("none"),
        "{}",
        summary["verdict"]
    );
    assert!(number(&summary["controllers"]["bel"]["peak_sensitivity"]) <= 1.6);
}
