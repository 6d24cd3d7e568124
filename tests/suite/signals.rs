//! Disturbances, changing parameters and terms in `t`, and the defaults that follow them.

use std::f64::consts::{PI, TAU};

use upright::{Export, Selection, Target};

use crate::support::{assert_close, last, number, read_case, run, study, summary, trace, trace_of};

const NONE: &str = "controllers.none.kind = 'none'";

/// The answer of `x' = rate · (u − x)` at `time` to unit pulses between the pairs of `edges`.
fn respond_to_pulses(rate: f64, edges: &[f64], time: f64) -> f64 {
    let respond_to_step = |start: f64| if time > start { 1.0 - (-rate * (time - start)).exp() } else { 0.0 };
    edges.iter().zip([1.0, -1.0].iter().cycle()).map(|(&edge, sign)| sign * respond_to_step(edge)).sum()
}

#[test]
fn a_ripple_that_the_period_aliases_has_its_true_peak() {
    for (case, controller, hertz) in [("ripple", "off", 60.0), ("mains-disturbance", "n", 50.0)] {
        let text = read_case(&format!("numerics/{case}"));
        let peak = number(&summary(&text)["results"]["nominal"][controller]["metrics"]["top"]);
        assert!((peak / (10.0 / (TAU * hertz)) - 1.0).abs() < 0.01, "{case}: {peak}");
    }
}

#[test]
fn the_audit_of_a_nonlinear_plant_cannot_be_aliased() {
    let text = read_case("numerics/ripple").replace("- y)", "- tanh(y))").replace("200", "2");
    assert!(trace(&text)["y"].iter().all(|y| y.abs() < 1e-4));
    let warnings = run(&format!("loop.substeps = 1\n{text}")).summary().warnings.concat();
    assert!(warnings.contains("is aliased"), "{warnings}");
}

#[test]
fn a_pulse_between_two_samples_acts() {
    let expected = (-2_f64).exp() + 20.0 * respond_to_pulses(1.0, &[1.0, 1.05], 2.0);
    assert_close(&[last(&trace(&read_case("numerics/short-pulse"))["x"]), 0.5126], &[expected; 2], 1e-4);
}

#[test]
fn jumps_act_at_their_own_times_however_they_are_written() {
    let square_wave: Vec<f64> =
        (0..12).flat_map(|cycle| [0.0, 0.07].map(|offset| 0.171 * f64::from(cycle) + offset)).collect();
    let half_cycles: Vec<f64> = (0..14).map(|index| f64::from(index) * PI / 21.0).collect();
    for (signal, edges) in [
        ("step(t - 0.333)", &[0.333][..]),
        ("if(t > 0.1234 and t < 0.1235, 1, 0)", &[0.1234, 0.1235]),
        ("step(t - 0.11) - step(t - 0.52) + step(t - 0.93) - step(t - 1.44)", &[0.11, 0.52, 0.93, 1.44]),
        ("step(t^2 - 2)", &[2_f64.sqrt()]),
        ("interp(t, [0.55, 0.55, 1.26, 1.26], [0, 1, 1, 0])", &[0.55, 1.26]),
        ("mod(t, 0.171) < 0.07", &square_wave),
        ("sin(21*t) > 0", &half_cycles),
    ] {
        // As a disturbance behind a delay, as a term of a plant that is stepped by RK4, and as a parameter.
        for (plant, task, delay) in [
            ("equations = \"x' = 3*(u - x)\", delay = 0.025".into(), format!(", disturbance.u = '{signal}'"), 0.025),
            (format!("equations = \"x' = 3*(({signal}) - max(x, -1))\""), String::new(), 0.0),
            (format!("equations = \"x' = 3*(p - x)\", parameters.p = '{signal}'"), String::new(), 0.0),
        ] {
            let text = format!(
                "plant = {{ {plant} }}\nloop = {{ period = 0.1, input_delay = 0.04 }}\ntask = {{ duration = 2, start.x = 0{task} }}\n{NONE}"
            );
            let signals = trace(&text);
            let expected: Vec<_> =
                signals["t"].iter().map(|time| respond_to_pulses(3.0, edges, time - delay)).collect();
            assert!(
                signals["x"]
                    .iter()
                    .zip(&expected)
                    .all(|(x, expected)| (x - expected).abs() < 1e-5 * expected.max(1e-3) + 3e-6),
                "{text}\n{:?}\n{expected:?}",
                signals["x"]
            );
        }
    }
}

#[test]
fn a_jump_at_a_drawn_time_acts_then() {
    let results = run(&format!(
        "plant.equations = \"x' = u - x\"\nloop.period = 0.1\n{NONE}
         task = {{ duration = 2, cases = 50, variables.start = [0.5, 1.5], disturbance.u = 'step(t - start) - step(t - start - 0.013)', metrics = {{ x_end = 'final(x)', time = 'final(start)' }} }}"
    ));
    for outcome in results.outcomes("nominal", "none").unwrap().iter() {
        let start = outcome.metrics[1];
        assert_close(&[outcome.metrics[0]], &[respond_to_pulses(1.0, &[start, start + 0.013], 2.0)], 1e-7);
    }
}

#[test]
fn a_stiff_linear_plant_follows_a_sine_in_few_substeps() {
    let text = format!(
        "plant.transfer = '1/((s + 1)*(1e-7*s + 1))'\nloop.period = 0.1\ntask = {{ duration = 5, disturbance.u = 'sin(2*t)' }}\n{NONE}"
    );
    let exact = |t: f64| ((2.0 * t).sin() - 2.0 * (2.0 * t).cos() + 2.0 * (-t).exp()) / 5.0;
    assert_close(&[last(&trace(&text)["y"])], &[exact(5.0)], 1e-6);
    assert!(number(&summary(&text)["results"]["nominal"]["none"]["substeps"]) <= 16.0);
}

#[test]
fn a_narrow_smooth_pulse_is_not_stepped_over() {
    let signals = trace(&format!(
        "plant.equations = \"x' = u\"\nloop.period = 0.1\ntask = {{ duration = 2, disturbance.u = 'exp(-((t - 1.03)/0.0005)^2)' }}\n{NONE}"
    ));
    assert_close(&[last(&signals["x"]) / 0.0005], &[PI.sqrt()], 1e-4);
}

#[test]
fn the_default_duration_covers_a_late_step_and_the_period_a_short_pulse() {
    let late = summary(&read_case("verdict/late-step"));
    assert!(number(&late["scenarios"]["nominal"]["duration"]) >= 350.0);
    assert!(number(&late["results"]["nominal"]["pid"]["survivor_cost"]) > 0.5);
    let timing = |task: &str| {
        let scenario =
            summary(&format!("plant.transfer = '1/(10*s + 1)'\n{task}\n{NONE}"))["scenarios"]["nominal"].clone();
        ["period", "duration"].map(|key| number(&scenario[key]))
    };
    assert_eq!(timing("task.reference.y = 'step(t - 1)'"), [0.1, 200.0]);
    assert_eq!(timing("task.reference.y = 'step(t - 1) - step(t - 1.04)'"), [0.02, 200.0]);
    assert_eq!(timing("task.reference.y = 1\nscenarios.late.disturbance.u = 'step(t - 700)'"), [0.1, 900.0]);
    assert!(timing("task.reference.y = 'sin(2*pi*t/1000)'")[1] >= 2000.0);
    assert!(timing("task.reference.y = 'mod(t, 1000) > 500'")[1] >= 1000.0);
}

#[test]
fn all_scenarios_get_one_default_task() {
    let study = study(&read_case("verdict/chosen-load"));
    assert_eq!(study.chosen().iter().filter(|choice| choice.contains("a load")).count(), 1);
    // At rest, the command has taken over the load.
    let commands = ["nominal", "late"]
        .map(|scenario| last(&trace_of(&study, Selection { scenario: Some(scenario), ..Selection::default() })["u"]));
    assert_close(&commands, &[3.0; 2], 1e-6);
}

#[test]
fn a_scenarios_start_merges_even_with_a_state_named_deviation() {
    let selection = Selection { scenario: Some("other"), ..Selection::default() };
    let signals = trace_of(&study(&read_case("verdict/deviation-key")), selection);
    assert_eq!((signals["deviation"][0], signals["v"][0]), (2.0, 5.0));
}

#[test]
fn export_refuses_a_clock_that_single_precision_cannot_hold_for_a_year() {
    let export = |term: &str| {
        let text = read_case("numerics/long-clock").replace("- sin(2*pi*5*t)\"", &format!("- {term}\""));
        let directory = tempfile::tempdir().unwrap();
        run(&text).controller("own").unwrap().export(Export::new(Target::C, "own"), directory.path()).map(drop)
    };
    assert!(export("sin(2*pi*5*t)").unwrap_err().message().contains("cannot hold the time `t`"));
    assert!(export("sin(phase); phase' = 10*pi").unwrap_err().message().contains("cannot hold the time `phase`"));
    export("sin(phase); next(phase) = wrap(phase + 10*pi*dt)").unwrap();
    export("min(t, 1) + exp(-t)").unwrap();
}
