//! PID, LQR with its observer, and users' own laws.

use upright::Running;

use crate::support::{assert_close, builtin, highest, last, number, run, summary, trace};

fn pid(settings: &str) -> Running {
    let text = format!("plant.transfer = '1/s'\nloop.period = 0.01\ncontrollers.pid = {{ kind = 'pid', {settings} }}");
    run(&text).controller("pid").unwrap().start()
}

#[test]
fn a_pid_neither_kicks_nor_bumps() {
    let mut stepped = pid("kp = 1, kd = 1");
    assert_eq!(stepped.step(&[0.0], Some(&[0.0])).unwrap(), [0.0]);
    assert_eq!(stepped.step(&[0.0], Some(&[1.0])).unwrap(), [1.0]);
    for settings in ["kp = 1, kd = 1", "kp = 3, ki = 1, kd = 1, b = 0.5, c = 1, kr = 2, kv = 1"] {
        assert_eq!(pid(settings).step(&[20.0], Some(&[20.0])).unwrap(), [0.0]);
    }
}

#[test]
fn a_pid_follows_its_formula_and_skips_a_bad_sample() {
    let mut running = pid("kp = 2, ki = 10, kd = 0.5, filter = 0.04, b = 0.5, kr = 3, kv = 0.1, reference_filter = 0");
    let mut step = |y: f64, r: f64| running.step(&[y], Some(&[r])).unwrap()[0];
    let commands = [step(0.0, 0.0), step(0.0, 1.0), step(f64::NAN, 1.0), step(0.2, 1.0)];
    assert_close(&commands, &[0.0, 1.0 + 3.0 + 10.0, 14.0, 0.6 + 0.1 - 0.5 * 0.2 / 0.05 + 3.0], 1e-12);
}

#[test]
fn a_pid_does_not_wind_up() {
    let signals = trace(
        "plant.transfer = '1/s'\nloop = { period = 0.01, limits.u = [-1, 1] }\ntask = { duration = 30, reference.y = 10 }
         controllers.pid = { kind = 'pid', kp = 1, ki = 1 }",
    );
    assert_close(&[highest(&signals["y"]) / 10.0], &[1.03], 0.002);
    for (low, high) in [(0.0, 400.0), (-400.0, 0.0), (100.0, 400.0)] {
        let signals = trace(&format!(
            "plant.transfer = '1e-9/(s + 1)'\nloop = {{ period = 0.1, limits.u = [{low}, {high}] }}
             task = {{ duration = 30, reference.y = 'if(t < 5, -10, 10)' }}\ncontrollers.pid = {{ kind = 'pid', kp = 1, ki = 8 }}"
        ));
        assert!(signals["u"][50..].is_sorted() && signals["u"][200..].iter().all(|&u| u == high), "{low} to {high}");
    }
}

#[test]
fn the_ideal_pid_gives_the_motors_published_response() {
    let summary = summary(
        "plant.model = 'dc-motor'\nloop.period = 1e-4\ntask = { duration = 2, reference.speed = 1 }
         controllers.pid = { kind = 'pid', kp = 100, ki = 200, kd = 10, c = 1, filter = 0 }",
    );
    let pid = &summary["controllers"]["pid"];
    assert_close(&["rise_time", "settling_time"].map(|key| number(&pid["step"][key])), &[0.132, 0.257], 1e-3);
    assert_close(&[&pid["step"]["overshoot"], &pid["ti"], &pid["td"]].map(number), &[1.03, 0.5, 0.1], 5e-3);
}

#[test]
fn each_input_steers_the_output_that_it_is_paired_with() {
    let signals = trace(
        "plant = { inputs = ['p', 'q'], equations = \"a' = q - a + 0.2*p; b' = -p - b\" }\nloop.period = 0.02
         task = { duration = 20, reference = { a = 1, b = 2 } }
         controllers.pid = { kind = 'pid', loops = { p = 'b', q = 'a' }, kp = { p = -1, q = 1 }, ki = 'tune' }",
    );
    assert_close(&["a", "b", "p", "q"].map(|name| last(&signals[name])), &[1.0, 2.0, -2.0, 1.4], 1e-6);
}

#[test]
fn an_lqr_tracks_and_with_integral_action_rejects_a_load() {
    let speed = |load: f64, settings: &str| {
        let signals = trace(&format!(
            "plant.model = 'dc-motor'\nloop = {{ period = 0.01, input_delay = 0.025 }}
             task = {{ duration = 20, reference.speed = 2, disturbance.voltage = {load} }}
             controllers.lqr = {{ kind = 'lqr', q = [1000, 0], {settings} }}"
        ));
        last(&signals["speed"])
    };
    assert_close(&[speed(0.0, ""), speed(-3.0, "integral = true")], &[2.0; 2], 1e-6);
    assert!(speed(-3.0, "") < 1.95);
}

#[test]
fn the_observer_is_the_steady_kalman_filter_and_follows_the_state() {
    // A random walk with equal variances has the gain 1/φ.
    let walk = summary(
        "plant.equations = 'next(x) = x + u'\nloop = { period = 1, noise.x = 2 }\ntask = { duration = 10, cases = 1 }
         controllers.lqr = { kind = 'lqr', q = [1], observer = true, process_noise.u = 2 }",
    );
    assert_close(&[number(&walk["controllers"]["lqr"]["observer_gain"][0][0])], &[0.618034], 1e-4);

    // With the delay predicted, the loop has the poles of the undelayed design.
    let text = |rig: &str| {
        format!(
            "plant = {{ equations = \"x' = v; v' = 4*x + u\", outputs = ['x'] }}\nloop = {{ period = 0.02, {rig} }}
             task = {{ duration = 4, start = {{ x = 0.1, v = -1 }} }}\ncontrollers.lqr = {{ kind = 'lqr', q = [1, 1] }}"
        )
    };
    let slowest = |rig: &str| number(&summary(&text(rig))["controllers"]["lqr"]["poles"][0][0]);
    assert_close(&[slowest("input_delay = 0.1, sensor_delay = 0.04")], &[slowest("")], 1e-6);
    let signals = trace(&text("input_delay = 0.03"));
    assert_close(&signals["memory(estimate(v))"][101..111], &signals["v"][100..110], 1e-6);
}

#[test]
fn equations_have_memory_parameters_and_other_controllers() {
    let results = run(
        "plant.transfer = '1/(s + 1)^2'\nloop = { period = 0.05, noise.y = 0.01 }\ntask = { duration = 5, cases = 5, reference.y = 1 }
         controllers.pid = { kind = 'pid', kp = 2, ki = 1.5 }
         controllers.own = { kind = 'equations', equations = \"u = k*e + z; z' = 1.5*e; e = ref(y) - y\", parameters.k = 2 }
         controllers.wrapped = { kind = 'equations', equations = 'u = (pid() + pid.u(y))/2' }",
    );
    let cost = |name: &str| results.summary().results["nominal"][name].survivor_cost.unwrap();
    assert_close(&[cost("own"), cost("wrapped")], &[cost("pid"); 2], 1e-12);
}

#[test]
fn the_swing_up_hands_over_to_its_lqr() {
    let summary = summary(&format!("{}\n[tuning]\ncases = 16\nbudget = 3e7", builtin("swing-up")));
    let rate = |name: &str| number(&summary["results"]["nominal"][name]["success_rate"]);
    assert!(rate("swing") > 0.8 && rate("lqr") == 0.0, "{}", rate("swing"));
}
