//! What the tuner keeps to beyond its score, and what happens when a design fails.

use upright::{Part, Results};

use crate::support::{highest, join_verdict, number, read_case, refusal, run, study, summary, trace};

const SMALL_BUDGET: &str = "\n[tuning]\ncases = 2\nbudget = 8e6";

#[test]
fn a_tuned_lqr_keeps_its_integral_action_on_the_four_tanks() {
    let results = run(&(read_case("verdict/tank-integral") + SMALL_BUDGET));
    for (name, result) in &results.summary().results["pump"] {
        assert!(result.metrics.values().all(|offset| offset.unwrap() < 0.02), "{name}: {:?}", result.metrics);
    }
}

#[test]
fn every_kind_keeps_integral_action_that_its_task_does_not_reward() {
    let results = run("plant.transfer = '1/(s*(s + 1))'\nloop.period = 0.05\ntuning.budget = 8e5
         task = { duration = 40, reference.y = 1, cost = '(y - ref(y))^2 + u^2' }
         scenarios.loaded = { unseen = true, duration = 100, disturbance.u = 0.5, success = 'abs(y - 1) < 0.001' }
         [controllers]
         pid.kind = 'pid'
         fuzzy.kind = 'fuzzy-pid'
         bel.kind = 'bel'
         lqr = { kind = 'lqr', integral = true }
         gain = { kind = 'gain', integral = true }
         own = { kind = 'equations', equations = \"total' = ref(y) - y; u = kp*(ref(y) - y) + ki*total\", parameters = { kp = 'tune', ki = 'tune' } }");
    for (name, result) in &results.summary().results["loaded"] {
        assert_eq!(result.succeeded, 1, "{name}");
    }
}

#[test]
fn tuning_keeps_a_distance_from_a_reactors_runaway_and_a_close_approach_is_reported() {
    let text = read_case("verdict/cstr-runaway");
    let plant = text.split("[controllers").next().unwrap();
    let results = run(&format!(
        "{plant}[controllers]\ntuned = {{ kind = 'lqr', integral = true }}
         close = {{ kind = 'lqr', integral = true, q = [0, 0.00119], r = [0.0004], q_integral = [0.00148] }}{SMALL_BUDGET}"
    ));
    let nominal = &results.summary().results["nominal"];
    assert!(
        nominal["tuned"].succeeded == 20 && nominal["tuned"].metrics["Tmax"].unwrap() < 414.0,
        "{:?}",
        nominal["tuned"]
    );
    assert!(nominal["close"].metrics["Tmax"].unwrap() > 419.0 && nominal["close"].fail_margin.unwrap() < 1.0 / 70.0);
    assert!(join_verdict(&results).contains("`close` comes close to `fail`"));
}

#[test]
fn tuning_avoids_an_overshoot_into_the_cut_out() {
    let study = "plant.transfer = 'exp(-s)/(s*(s + 1))'\nloop.period = 0.1\ntask = { duration = 60, reference.y = 1 }
         controllers.pid = { kind = 'pid', kp = 'tune', kd = 'tune' }";
    assert!(highest(&trace(study)["y"]) > 1.02);
    let guarded = summary(&format!("{study}\nsafety.cut_out = 'y > 1.02'"));
    assert_eq!(guarded["results"]["nominal"]["pid"]["succeeded"], 1);
}

#[test]
fn overshoot_and_settling_goals_hold_in_the_simulated_step() {
    for (plant, limits, settling_time) in
        [("2*exp(-0.5*s)/((s + 1)*(10*s + 1))", "", 12.0), ("1/(s*(s + 1))", "loop.limits.u = [-0.3, 0.3]", 9.0)]
    {
        let text = format!(
            "plant.transfer = '{plant}'\nloop.period = 0.05\n{limits}
             task = {{ duration = 60, reference.y = 1, disturbance.u = '-0.2*step(t - 30)' }}
             tuning.max_overshoot = 1\ncontrollers.pid = {{ kind = 'pid', max_settling_time = {settling_time} }}"
        );
        let y = &trace(&text)["y"][..600];
        assert!(highest(y) < 1.0101, "{plant}: {}", highest(y));
        assert!(y[(settling_time / 0.05) as usize + 1..].iter().all(|y| (y - 1.0).abs() <= 0.02), "{plant}");
    }
}

#[test]
fn a_goal_that_cannot_be_met_is_in_the_verdict() {
    let results =
        run("plant.transfer = 'exp(-s)/(s + 1)'\ncontrollers.pid = { kind = 'pid', max_settling_time = 0.5 }");
    assert!(join_verdict(&results).contains("`max_settling_time` is 0.5 s, and it settles in"));
}

#[test]
fn a_derivative_term_is_dropped_only_where_it_does_nothing() {
    let tuned_kd = |plant: &str| {
        let text = format!(
            "plant.transfer = '{plant}'\nloop.period = 0.02\ncontrollers.pid.kind = 'pid'
             task = {{ duration = 20, disturbance.u = 1, cost = 'y^2 + 0.01*((u - prev(u))/0.02)^2' }}"
        );
        number(&summary(&text)["controllers"]["pid"]["kd"])
    };
    assert_eq!(tuned_kd("1/(s + 1)"), 0.0);
    assert!(tuned_kd("1/s^2") > 0.0);
}

#[test]
fn one_controller_that_cannot_be_designed_leaves_the_others_results() {
    let network = "\n[controllers.pupil]\nkind = 'network'\nteacher = 'diag'";
    let study = study(
        &(read_case("verdict/tank-one-bad-controller").replace("cases=20", "cases=2")
            + network
            + &SMALL_BUDGET.replace("8e6", "1e6")),
    );
    let results = study.run().unwrap();
    let summary = results.summary();
    assert_eq!(summary.results["nominal"].keys().collect::<Vec<_>>(), ["lqi", "cross"]);
    let error = summary.controllers["diag"].error.as_ref().unwrap();
    assert!(error.contains("`nominal`") && error.contains("loops = { v1 = \"h2\", v2 = \"h1\" }"), "{error}");
    assert!(summary.controllers["pupil"].error.as_ref().unwrap().contains("built on `diag`"));
    assert!(results.controller("diag").is_none() && results.controller("cross").unwrap().kind() == "pid");

    let restored = Results::from_bytes(&results.to_bytes().unwrap(), Default::default()).unwrap();
    let merged = Part::merge(&[study.part(0..2, 0..1, &()).unwrap()], &()).unwrap();
    assert_eq!([restored, merged].map(|other| other.summary().to_json()), [(); 2].map(|()| summary.to_json()));
}

#[test]
fn a_scenario_that_no_tuning_stabilises_is_named_with_its_cause() {
    let message = refusal("plant.transfer = '1/(s - 1)'\nscenarios.late.input_delay = 3\ncontrollers.pid.kind = 'pid'");
    assert!(message.contains("`late`") && message.contains("too fast for 3.0"), "{message}");
}
