//! Networks taught by other controllers.

use crate::support::{assert_close, builtin, number, numbers, run, summary};

#[test]
fn the_default_network_matches_its_teacher_on_three_plants() {
    for name in ["double-pendulum", "rotary-pendulum", "quadrotor"] {
        let results = run(builtin(name).split("[controllers.refined]").next().unwrap());
        let summary = serde_json::json!(results.summary());
        let (network, nominal) = (&summary["controllers"]["network"], &summary["results"]["nominal"]);
        assert_eq!(network["stable"], true, "{name}");
        assert!(number(&network["slope_error_as_trained"]) < 0.01, "{name}");
        assert!(
            (number(&nominal["network"]["success_rate"]) - number(&nominal["lqr"]["success_rate"])).abs() < 0.01,
            "{name}"
        );

        // Probed from outside, not by the derivatives that the summary rests on.
        let controller = results.controller("network").unwrap();
        assert_eq!(
            controller.start().step(&[0.0; 6][..controller.outputs().len()], None).unwrap(),
            controller.operating_inputs()
        );
        let slope = |state: usize| {
            let nudged: Vec<f64> =
                (0..controller.outputs().len()).map(|i| if i == state { 1e-6 } else { 0.0 }).collect();
            (controller.operating_inputs()[0] - controller.start().step(&nudged, None).unwrap()[0]) / 1e-6
        };
        assert_close(
            &(0..controller.outputs().len()).map(slope).collect::<Vec<_>>(),
            &numbers(&summary["controllers"]["lqr"]["gain"][0]),
            1e-3,
        );
    }
}

#[test]
fn the_papers_recipe_falls_unless_its_samples_are_jittered() {
    let summary = summary(&builtin("double-pendulum-paper").replace("repeats = 8", ""));
    let succeeded = |name: &str| summary["results"]["nominal"][name]["succeeded"] == 1;
    assert_eq!(["paper", "paper-jittered", "shallow", "deep"].map(succeeded), [false, true, true, true]);
    assert!(summary["verdict"][1].as_str().unwrap().starts_with("`paper` is unstable"));
}

#[test]
fn every_activation_and_batch_normalisation_learn() {
    for settings in
        ["activation = 'relu', hidden = [32]", "activation = 'tanh', hidden = [5, 7]", "batch_norm = true, batch = 96"]
    {
        let summary = summary(&format!(
            "plant = {{ a = [[0, 1], [2, 0]], b = [0, 1] }}\nloop.period = 0.02
             task = {{ duration = 5, cases = 50, start = {{ x1 = [-1, 1], x2 = [-1, 1] }} }}
             controllers.lqr = {{ kind = 'lqr', q = [1, 1] }}
             controllers.net = {{ kind = 'network', teacher = 'lqr', steps = 2000, {settings} }}"
        ));
        let cost = |name: &str| number(&summary["results"]["nominal"][name]["survivor_cost"]);
        assert_close(&[cost("net") / cost("lqr")], &[1.0], 0.03);
    }
}

#[test]
fn a_network_keeps_its_teachers_observer() {
    let summary = summary(
        &builtin("double-pendulum-rig").replace("cases = 1000", "cases = 200").replace("input_delay = {", "# "),
    );
    assert_eq!(summary["controllers"]["network"]["stable"], true);
    assert!(number(&summary["results"]["nominal"]["network"]["success_rate"]) > 0.9);
}

#[test]
fn a_network_learns_a_pid_and_a_nonlinear_law() {
    let summary = summary(
        "plant.transfer = '1/(s + 1)^2'\nloop.period = 0.05
         task = { duration = 15, cases = 40, variables.size = [-2, 2], reference.y = 'size' }
         controllers.pid = { kind = 'pid', kp = 2, ki = 1, kd = 0.5 }
         controllers.cubic = { kind = 'equations', equations = 'u = ref(y) + (ref(y) - y)^3' }
         controllers.like_pid = { kind = 'network', teacher = 'pid' }
         controllers.like_cubic = { kind = 'network', teacher = 'cubic' }",
    );
    let cost = |name: &str| number(&summary["results"]["nominal"][name]["survivor_cost"]);
    assert_close(&[cost("like_pid") / cost("pid"), cost("like_cubic") / cost("cubic")], &[1.0; 2], 0.03);
}
