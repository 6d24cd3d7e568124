//! The tuner, and the search inside it.

use serde_json::Value;
use upright::Cmaes;

use crate::support::{assert_close, builtin, number, refusal, summary};

fn tuned(plant: &str, more: &str) -> Value {
    summary(&format!("plant.transfer = '{plant}'\ncontrollers.pid.kind = 'pid'\n{more}"))
}

#[test]
fn cmaes_solves_an_ill_conditioned_problem_as_quickly_as_pycma() {
    // pycma's median is about 4,000 evaluations.
    let ellipsoid = |x: &[f64]| x.iter().zip(0..).map(|(x, i)| 1e6_f64.powf(f64::from(i) / 9.0) * x * x).sum::<f64>();
    let mut search = Cmaes::new(&[1.0; 10], 0.5, None, 1);
    for _ in 0..520 {
        let costs: Vec<f64> = search.ask().iter().map(|x| ellipsoid(x)).collect();
        search.tell(|a, b| costs[a].total_cmp(&costs[b]));
    }
    assert!(ellipsoid(search.mean()) < 1e-8);
}

#[test]
fn a_transfer_function_and_a_kind_make_a_whole_study() {
    for plant in [
        "exp(-s)/(0.02*s + 1)",
        "exp(-s)/(1000*s + 1)",
        "-3/(s + 1)^8",
        "exp(-0.3*s)/(s*(0.7*s + 1))",
        "(1 - s)/(s + 1)^3",
        "5/(s + 2)",
        "1/s^2",
        "2*exp(-s)",
    ] {
        let summary = tuned(plant, "");
        let pid = &summary["controllers"]["pid"];
        assert!(pid["stable"] == true && number(&pid["peak_sensitivity"]) <= 1.6, "{plant}: {pid}");
        assert!(number(&pid["ti"]) > 0.0 && summary["results"]["nominal"]["pid"]["succeeded"] == 1, "{plant}: {pid}");
        assert_eq!(summary["chosen"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn tuning_finds_a_known_optimum() {
    // The cost of x' = u under u = −k x is (1 + k²) / 2k for short periods, which is least at k = 1.
    let summary = summary(
        "plant.equations = \"x' = u\"\nloop.period = 0.005\ntask = { duration = 15, start.x = 1, cost = 'x^2 + u^2' }\ntuning.budget = 2e6
         controllers.gain.kind = 'gain'
         controllers.lqr.kind = 'lqr'
         controllers.own = { kind = 'equations', equations = 'u = k*x', parameters.k = 'tune' }",
    );
    let controllers = ["gain", "lqr", "own"].map(|name| &summary["controllers"][name]);
    assert_close(&controllers.map(|controller| number(&controller["gain"][0][0])), &[1.0; 3], 0.01);
    assert_eq!(controllers.map(|controller| number(&controller["tuning"]["steps"])), [1_998_000.0; 3]);
}

#[test]
fn the_bounds_widen_only_where_the_plant_needs_it() {
    let summary = tuned("exp(-0.5*s)/(s - 1)", "");
    let pid = &summary["controllers"]["pid"];
    assert!(
        pid["stable"] == true
            && (1.6..=number(&pid["tuning"]["max_sensitivity"])).contains(&number(&pid["peak_sensitivity"]))
    );
    assert!(summary["warnings"][0].as_str().unwrap().contains("widened"));
    assert!(
        refusal("plant.transfer = 'exp(-3*s)/(s - 1)'\ncontrollers.pid.kind = 'pid'")
            .contains("no tuning of this law stabilises")
    );
}

#[test]
fn a_resonance_slows_the_integral_and_leaves_the_bound_alone() {
    // Two masses on a shaft. By hand, kp = 0.015 and ki = 0.002 give an Ms of 1.5.
    let summary = tuned("(50*s + 500000)/(s*(s^2 + 1.5*s + 15000))", "");
    assert!(number(&summary["controllers"]["pid"]["peak_sensitivity"]) < 1.601);
}

#[test]
fn feedforward_tuned_on_a_saturating_step_does_not_overshoot_a_small_one() {
    let summary = tuned(
        "3/(480*s^2 + 72*s + 1)",
        "loop = { limits.u = [-10, 10], noise.y = 0.01 }\ncontrollers.bel.kind = 'bel'
         scenarios.small = { unseen = true, reference.y = 0.1, metrics.top = 'peak(y)' }",
    );
    assert!(number(&summary["results"]["small"]["bel"]["metrics"]["top"]) < 0.15);
}

#[test]
fn tuning_keeps_integral_action_and_limits_noise() {
    // A step on an integrating plant does not reward integral action, and a cost without u does not mind noise.
    let summary = tuned(
        "1/(s*(s + 1))",
        "loop = { period = 0.01, limits.u = [-5, 5], noise.y = 0.02 }\ntask = { duration = 10, cases = 8, reference.y = 0.1 }\ntuning.cases = 2
         scenarios.loaded = { unseen = true, duration = 400, disturbance.u = 1, success = 'abs(y - 0.1) < 0.03' }
         scenarios.quiet = { unseen = true, reference.y = 0, metrics.shake = 'rms(u*step(t - 1))' }",
    );
    assert_eq!(summary["results"]["loaded"]["pid"]["succeeded"], 8);
    assert!(number(&summary["results"]["quiet"]["pid"]["metrics"]["shake"]) < 0.05 * 10.0);
}

#[test]
fn tuning_sees_neither_the_test_cases_nor_unseen_scenarios_nor_other_controllers() {
    let base =
        "loop.period = 0.1\ntuning.budget = 2e6\n[task]\nduration = 20\nvariables.size = [1, 2]\nreference.y = 'size'";
    let pid = |more: &str| tuned("exp(-0.5*s)/(s + 1)", &format!("{base}\n{more}"))["controllers"]["pid"].clone();
    assert_eq!(
        pid("cases = 3"),
        pid("cases = 50\nsampling = 'halton'\n[scenarios.late]\ninput_delay = 1\nunseen = true")
    );
    assert_ne!(pid("")["kp"], pid("[scenarios.late]\ninput_delay = 1")["kp"]);

    let results = |before: &str| {
        summary(&format!(
            "plant.transfer = '1/(s + 1)^3'\n{before}\ncontrollers.pid.kind = 'pid'\nloop.noise.y = 0.01\n{base}"
        ))
    };
    let (alone, joined) = (results(""), results("controllers.first.kind = 'lqr'"));
    assert_eq!(alone["results"]["nominal"]["pid"], joined["results"]["nominal"]["pid"]);
}

#[test]
fn tuned_controllers_beat_the_rules_in_the_built_in_studies() {
    for (name, tuned, rule) in
        [("dc-motor", "pid", "textbook"), ("heater", "pid", "amigo"), ("cascade", "cascade", "pid")]
    {
        let summary = summary(builtin(name));
        let cost = |name: &str| number(&summary["results"]["nominal"][name]["survivor_cost"]);
        assert!(
            cost(tuned) < cost(rule) && number(&summary["controllers"][tuned]["peak_sensitivity"]) <= 1.6,
            "{name}"
        );
    }
}

#[test]
fn tuning_does_not_depend_on_the_plants_units() {
    let costs = |gain: f64| {
        let summary = tuned(
            &format!("{gain:e}/((s + 1)*(s + 2))"),
            "controllers.lqr = { kind = 'lqr', integral = true }\nloop.period = 0.01\ntask = { duration = 5, reference.y = 1 }\ntuning.budget = 5e5",
        );
        ["pid", "lqr"].map(|name| number(&summary["results"]["nominal"][name]["survivor_cost"]))
    };
    let plain = costs(1.0);
    for scaled in [costs(1e-8), costs(1e6)] {
        assert_close(&[scaled[0] / plain[0], scaled[1] / plain[1]], &[1.0; 2], 0.05);
    }
}
