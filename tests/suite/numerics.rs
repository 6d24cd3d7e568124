//! Results that must not depend on units, on how a plant is written, or on a lucky start.

use serde_json::Value;
use upright::Selection;

use crate::support::{analyze, assert_close, join_verdict, number, numbers, read_case, run, study, summary};

#[test]
fn a_fast_filter_has_its_rise_time_and_ultimate_gain() {
    let analysis = analyze(&read_case("numerics/filter-8th-order"));
    // Each of 8 lags turns by 22.5°, and the step response is a gamma distribution.
    let expected = [(22.5_f64.to_radians().cos()).powi(-8), 1.132];
    assert_close(&[number(&analysis["ultimate_gain"]), 1e3 * number(&analysis["step"]["rise_time"])], &expected, 5e-4);
}

#[test]
fn repeated_factors_keep_their_poles() {
    assert_eq!(numbers(&analyze(&read_case("numerics/repeated-lags"))["poles"]), [-1.0, 0.0].repeat(20));
    let poles = numbers(&analyze("transfer = '(s + 3)^7/(s^2 + 2*s + 5)^6'")["poles"]);
    assert_close(&poles, &[[-1.0, 2.0].repeat(6), [-1.0, -2.0].repeat(6)].concat(), 1e-12);
}

#[test]
fn a_factored_plant_responds_as_its_expansion_does() {
    let figures = |transfer: &str| {
        let analysis = analyze(&format!("transfer = 'exp(-0.1*s)*{transfer}'"));
        [&analysis["ultimate_gain"], &analysis["step"]["final"], &analysis["step"]["settling_time"]].map(number)
    };
    let expanded = figures("(-2*s^3 - 2*s^2 + 8)/(2*s^4 + 9*s^3 + 17*s^2 + 18*s + 8)");
    assert_close(&figures("(-2*s^3 - 2*s^2 + 8)/((s + 1)*(2*s^2 + 3*s + 4)*(s + 2))"), &expanded, 1e-6);
    assert_close(&figures("(1 - s)*(s + 3)/((s + 2)*(s + 1))"), &figures("(3 - 2*s - s^2)/(s^2 + 3*s + 2)"), 1e-6);
}

#[test]
fn a_slow_doublet_does_not_keep_a_fast_loop_from_being_tuned() {
    let summary = summary(&read_case("numerics/doublet"));
    assert_eq!(
        (&summary["controllers"]["c"]["stable"], &summary["results"]["nominal"]["c"]["succeeded"]),
        (&true.into(), &1.into())
    );
}

#[test]
fn derivatives_are_right_where_branches_tie() {
    assert_eq!(numbers(&analyze(&read_case("numerics/zero-deadband"))["b"]), [1.0]);
    for (term, derivative) in [
        ("max(u, 0) + min(u, 0)", 1.0),
        ("max(0, u)", 1.0),
        ("clamp(u, -1, 0)", 1.0),
        ("clamp(u, 0, 0)", 0.0),
        ("abs(u)", 0.0),
        ("u*abs(u)", 0.0),
        ("sign(u)*max(abs(u) - 0, 0)", 1.0),
        ("if(u > 0, 2*u, 0) + if(u < 0, 2*u, 0)", 2.0),
    ] {
        assert_eq!(numbers(&analyze(&format!("equations = \"y' = -y + {term}\""))["b"]), [derivative], "{term}");
    }
}

#[test]
fn equilibria_far_from_zero_are_found() {
    let reactor = analyze(&read_case("numerics/reactor-point"));
    assert_close(&["conc", "temp"].map(|name| number(&reactor["operating_point"][name])), &[0.135, 378.05], 1e-3);
    assert_eq!(reactor["stable"], false);
    for (equations, given, name, expected) in [
        ("h' = u - sqrt(h - 40)", "u = 2", "h", 44.0),
        ("x' = log(u - 500) - x", "x = 0", "u", 501.0),
        ("x' = tanh(x - 300) - u", "u = 0", "x", 300.0),
        ("p' = 1e-13*(u - p)", "u = 3", "p", 3.0),
    ] {
        let analysis = analyze(&format!("equations = \"{equations}\"\noperating_point = {{ {given} }}"));
        assert_close(&[number(&analysis["operating_point"][name])], &[expected], 1e-6);
    }
}

#[test]
fn there_is_no_stability_verdict_without_an_equilibrium() {
    let analysis = analyze("equations = \"x' = 1 + x^2 + 0*u\"");
    assert_eq!(
        [&analysis["equilibrium"], &analysis["stable"], &analysis["step"]],
        [&false.into(), &Value::Null, &Value::Null]
    );
}

#[test]
fn the_operation_that_turns_a_case_non_finite_is_named() {
    let text = read_case("numerics/tank-empties");
    let replay = study(&text).replay(Selection::default()).unwrap();
    replay.for_each(|_| true);
    for message in [replay.warning().unwrap().into(), join_verdict(&run(&text))] {
        assert!(
            message.contains("`sqrt(19.62*h)` gives NaN for the argument -") && message.contains("t = 13.4 s"),
            "{message}"
        );
    }
    let verdict = join_verdict(&run("plant.equations = \"x' = -1 + 0*u + if(x > 0, 0*log(x), 0)\"\nloop.period = 0.25
         task = { duration = 2, start.x = 1 }\ncontrollers.c = { kind = 'equations', equations = 'u = 1/x' }"));
    assert!(
        verdict.contains("at t = 1 s, `/` gives inf for the arguments 1 and 0, which reaches the command `u`"),
        "{verdict}"
    );
}

/// Each controller's dimensionless results, for a `study` whose time and first output have the units `time` and `output`.
fn collect_dimensionless(study: &str, time: f64, output: f64) -> Vec<f64> {
    let results = run(study);
    let summary = results.summary();
    let mut figures = vec![summary.scenarios[0].period / time, summary.scenarios[0].duration / time];
    for (about, result) in summary.controllers.values().zip(summary.results[0].values()) {
        let margins = about.margins.as_ref().unwrap();
        figures.extend([margins.peak_sensitivity, margins.disk_margin, margins.delay_margin.unwrap() / time]);
        figures.extend([result.success_rate, 10.0 * result.rmse_by_output[0] / output]);
    }
    figures
}

#[test]
fn rescaling_time_or_a_signal_changes_no_dimensionless_result() {
    let nonlinear = |[t, y, u, x]: [f64; 4]| {
        format!(
            "[plant]\noutputs = ['y']\noperating_point.y = '0.3*{y}'\ndelay = '0.05*{t}'
             equations = \"y' = {y}*w/{x}/{t}; w' = {x}*(z - 2*sin(y/{y}) - 0.4*w/{x})/{t}; z' = 5*(3*u/{u} - z)/{t}\"
             [loop]\nlimits.u = ['-2*{u}', '2*{u}']\nnoise.y = '0.001*{y}'
             [task]\ncases = 4\nfail = 'y > {y}'\nreference.y = '{y}*(0.3 + 0.2*step(t - {t}))'\ndisturbance.u = '-0.2*{u}*step(t - 8.003*{t})'
             [tuning]\ncases = 1\nbudget = 8e5
             [controllers]\npid.kind = 'pid'\nlqr = {{ kind = 'lqr', integral = true }}"
        )
    };
    let two_inputs = |[t, y, u, x]: [f64; 4]| {
        format!(
            "[plant]\ninputs = ['u', 'v']\noutputs = ['y', 'q']
             equations = \"y' = {y}*(0.5*w/{x} - y/{y} + u/{u} + 0.6*v)/{t}; q' = (0.2*y/{y} - 0.3*q - 0.5*u/{u} + v)/{t}; w' = {x}*(v - 2*w/{x})/{t}\"
             [loop]\nperiod = '0.02*{t}'\ninput_delay = '0.05*{t}'\nnoise = {{ y = '0.002*{y}', q = 0.001 }}
             [task]\nduration = '20*{t}'\ncases = 4\nreference = {{ y = '{y}', q = '0.5*step(t - 10*{t})' }}
             [controllers.lqr]\nkind = 'lqr'\nintegral = true\nq = ['1/{y}^2', 1, '0.1/{x}^2']\nr = ['1/{u}^2', 1]"
        )
    };
    let transfer = |[t, _, u, _]: [f64; 4]| {
        format!(
            "plant.transfer = '(1 - 0.5*{t}*s)*exp(-0.3*{t}*s)/({u}*({t}*s + 1)^3*(({t}*s/3)^2 + 0.2*{t}*s + 1))'
             tuning.budget = 8e5\ncontrollers.pid.kind = 'pid'"
        )
    };
    // The tolerance is the tuner's own spread, or rounding where nothing is tuned.
    type BuildStudy<'a> = &'a dyn Fn([f64; 4]) -> String;
    let studies: [(BuildStudy, bool, f64); 3] =
        [(&nonlinear, true, 0.02), (&two_inputs, true, 1e-6), (&transfer, false, 0.02)];
    for (build_study, has_output_unit, tolerance) in studies {
        let expected = collect_dimensionless(&build_study([1.0; 4]), 1.0, 1.0);
        for (index, factor) in (0..4).flat_map(|index| [(index, 1e-6), (index, 1e6)]) {
            let mut units = [1.0; 4];
            units[index] = factor;
            let found =
                collect_dimensionless(&build_study(units), units[0], if has_output_unit { units[1] } else { 1.0 });
            assert_close(&found, &expected, tolerance);
        }
    }
}
