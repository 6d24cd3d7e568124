//! What counts as a success, and what the verdict adds to the counts.

use upright::{Selection, Status};

use crate::support::{assert_close, highest, join_verdict, read_case, run, study, trace, trace_of};

#[test]
fn a_tripped_cut_out_is_a_failure_and_the_safe_command_holds_the_plant() {
    let text = format!("{}\nkp = -12\nki = -1", read_case("verdict/cut-out"));
    let results = run(&text);
    let (result, outcomes) =
        (&results.summary().results["nominal"]["pid"], results.outcomes("nominal", "pid").unwrap());
    assert!(result.cut_out > 50 && result.failed == result.cut_out && result.succeeded + result.failed == 200);
    assert!(
        join_verdict(&results).contains("tripped the cut-out") && results.summary().chosen[0].contains("safe command")
    );
    let study = study(&text);
    for case in 0..12 {
        let signals = trace_of(&study, Selection { case, ..Selection::default() });
        assert_eq!(outcomes.get(case).status == Status::CutOut, highest(&signals["measured(T)"]) > 50.0, "case {case}");
        assert!(highest(&signals["T"]) < 52.0, "case {case}");
    }
}

#[test]
fn the_safe_command_stays_zero_where_zero_is_harmless_or_the_plant_is_unstable() {
    for (equation, condition) in
        [("(20 - T + u)/30", "T > 50"), ("(T - 20 - u)/30", "T > 50"), ("(20 - T + u)/30", "T < 45")]
    {
        let text = format!(
            "plant = {{ equations = \"T' = {equation}\", operating_point.T = 40 }}\nsafety.cut_out = '{condition}'\ncontrollers.n.kind = 'none'"
        );
        assert!(!study(&text).chosen().concat().contains("safe command"), "{text}");
    }
}

#[test]
fn a_case_that_diverges_is_no_success() {
    let results = run(&read_case("verdict/diverges"));
    let nominal = &results.summary().results["nominal"];
    assert_eq!((nominal["pid"].succeeded, nominal["pid"].unstable, nominal["mild"].succeeded), (0, 1, 1));
    assert!(!results.summary().to_string().contains("succeed"), "{}", results.summary());
}

#[test]
fn divergence_under_saturation_is_found_though_the_linear_loop_is_stable() {
    // x' = x + u with |u| ≤ 1 is lost exactly from |x| > 1.
    let results = run("plant.equations = \"x' = x + u\"\nloop = { period = 0.05, limits.u = [-1, 1] }
         task = { duration = 20, cases = 100, start.x = [-2, 2] }\ncontrollers.c = { kind = 'gain', k = [3] }");
    let (table, mut row) = (results.cases(), Vec::new());
    for case in 0..100 {
        let status = table.tests[0].row(case, &mut row);
        assert_eq!(status == Status::Succeeded, row.last().unwrap().unwrap().abs() < 1.0, "case {case}");
    }
}

#[test]
fn a_loop_that_is_unstable_only_at_its_set_point_is_no_success() {
    // The gain is 1 + 3u², so the loop is stable at u = 0 and has a limit cycle near u = 2.
    let succeeded = |set_point: f64| {
        let results = run(&format!(
            "plant = {{ equations = \"y' = u + u^3 - y\", delay = 0.5 }}\nloop = {{ period = 0.05, limits.u = [-3, 3] }}
             task = {{ duration = 60, reference.y = {set_point} }}\ncontrollers.pid = {{ kind = 'pid', kp = 0.4, ki = 0.4 }}"
        ));
        assert_eq!(results.summary().controllers["pid"].stable, Some(true));
        results.summary().results["nominal"]["pid"].succeeded
    };
    assert_eq!([0.1, 10.0].map(succeeded), [1, 0]);
}

#[test]
fn intended_limit_cycles_and_late_disturbances_stay_successes() {
    for (plant, task, law) in [
        ("x' = x + u", "start.x = 0.5", "u = -sign(x)"),
        ("x' = x + u", "start.x = 0.5", "u = if(abs(x) < 0.05, 0, -3*x)"),
        ("x' = v; v' = u - v - 0.1*x", "disturbance.u = 'step(t - 18)'", "u = -0.1*x"),
        ("x' = u - x", "reference.x = 't^2'", "u = 50*(ref(x) - x)"),
    ] {
        let results = run(&format!(
            "plant.equations = \"{plant}\"\nloop.period = 0.01\ntask = {{ duration = 20, {task} }}
             controllers.c = {{ kind = 'equations', equations = '{law}' }}"
        ));
        assert_eq!(results.summary().results["nominal"]["c"].succeeded, 1, "{law}");
    }
}

#[test]
fn errors_saturation_overshoot_and_the_fail_margin_agree_with_the_trace() {
    let text = "plant = { inputs = ['u', 'w'], equations = \"x' = v; v' = u - 0.3*v; z' = w - z\" }
         loop = { period = 0.01, limits.u = [-1, 2] }
         task = { duration = 30, reference = { x = '2*step(t - 1) - step(t - 20)', z = 'sin(t)' }, fail = 'x > 5 or v < -40' }
         scenarios.still.reference.z = 0
         controllers.c = { kind = 'equations', equations = 'u = 3*(ref(x) - x) - 0.6*v; w = 0' }";
    let (results, signals) = (run(text), trace(text));
    let summary = results.summary();
    let (result, x) = (&summary.results["nominal"]["c"], &signals["x"]);
    let rmse = |name: &str| {
        let errors = signals[name].iter().zip(&signals[&format!("ref({name})")]).take(3000);
        (errors.map(|(y, r)| (y - r).powi(2)).sum::<f64>() / 3000.0).sqrt()
    };
    let saturation = signals["u"][..3000].iter().filter(|&&u| u == -1.0 || u == 2.0).count() as f64 / 3000.0;
    let overshoot = ((highest(&x[..2000]) - 2.0) / 2.0).max(1.0 - x[2000..3000].iter().copied().fold(9.0, f64::min));
    assert_close(
        &[
            result.rmse_by_output["x"],
            result.rmse_by_output["z"],
            result.saturation["u"],
            result.saturation["w"],
            result.fail_margin.unwrap(),
        ],
        &[rmse("x"), rmse("z"), saturation, 0.0, 1.0 - highest(x) / 5.0],
        1e-12,
    );
    assert_close(&[result.overshoot["x"], summary.results["still"]["c"].overshoot["x"]], &[100.0 * overshoot; 2], 1e-9);
    let verdict = join_verdict(&results);
    assert!(
        verdict.contains("tracks `z` no better than doing nothing") && verdict.contains("large overshoot"),
        "{verdict}"
    );
    assert!(!verdict.contains("tracks `x`"), "{verdict}");
}

#[test]
fn the_verdict_names_the_output_that_a_quadrotor_does_not_track() {
    let text = read_case("verdict/quad-eight");
    let results = run(&format!(
        "{}q = [10, 1e-9, 10, 1, 1, 1, 1, 1, 1, 0.1, 0.1, 0.1]",
        text.split("[scenarios").next().unwrap()
    ));
    let result = &results.summary().results["nominal"]["tuned"];
    assert_eq!(result.rmse_by_output.keys().collect::<Vec<_>>(), ["x", "y", "z", "psi"]);
    assert_close(&[result.rmse_by_output["y"]], &[0.5 / 2_f64.sqrt()], 0.01);
    assert_eq!(result.untracked_outputs.keys().collect::<Vec<_>>(), ["y"]);
    assert!(join_verdict(&results).contains("`tuned` tracks `y` no better than doing nothing"));
    assert!(results.summary().to_string().contains("rmse(psi)"));
}

#[test]
fn three_controllers_are_ranked_and_those_that_never_succeed_are_not_compared() {
    let controllers =
        "controllers = { a = { kind = 'gain', k = [2] }, b = { kind = 'gain', k = [1] }, c.kind = 'none' }";
    let verdict = |success: &str| {
        join_verdict(&run(&format!(
            "plant.equations = \"x' = u\"\nloop.period = 0.001\ntask = {{ duration = 10, start.x = 1, success = '{success}' }}\n{controllers}"
        )))
    };
    // The cost is 1/2k.
    assert_eq!(
        verdict("x < 0.1"),
        "`a` is best. It succeeds. `b` is second: its cost is 100 % above that of `a`. `c` succeeds in no case."
    );
    assert_eq!(verdict("x < -1"), "No controller succeeds in any case.");
}

#[test]
fn the_summary_says_when_feedthrough_adds_a_period_of_delay() {
    let warnings = |plant: &str| {
        let text =
            format!("plant.transfer = '{plant}'\nloop.period = 0.1\ncontrollers.pid = {{ kind = 'pid', kp = 0.1 }}");
        run(&text).summary().warnings.concat()
    };
    assert!(warnings("(s + 2)/(s + 1)").contains("one more period of delay"));
    assert_eq!(warnings("2/(s + 1)"), "");
}

#[test]
fn the_printed_summary_ends_with_the_results_and_fits_a_screen() {
    let scenarios: String = (0..11).map(|index| format!("scenarios.s{index}.input_delay = {index}e-3\n")).collect();
    let loops: String = (1..6)
        .map(|kp| format!("controllers.p{kp} = {{ kind = 'pid', kp = {kp}, loops = {{ u1 = 'x1', u2 = 'x2' }} }}\n"))
        .collect();
    let study = |more: &str| {
        format!("plant = {{ a = [[-1, 0], [0, -2]], b = [[1, 0], [0, 1]] }}\ntask = {{ duration = 2, start.x1 = 1 }}\nloop.period = 0.01
                 controllers.k = {{ kind = 'gain', k = [[1, 2], [3, 40]] }}\n{more}")
    };
    let long = run(&study(&(scenarios + &loops))).summary().to_string();
    assert!(long.lines().count() <= 48 && long.contains("s10"), "{long}");
    let short = run(&study(loops.lines().next().unwrap())).summary().to_string();
    let words: Vec<Vec<_>> = short.lines().map(|line| line.split_whitespace().take(3).collect()).collect();
    for row in [["gain", "x1", "x2"], ["u2", "3", "40"], ["input", "output", "kp"], ["u2", "x2", "1"]] {
        assert!(words.contains(&row.to_vec()), "{short}");
    }
}

#[test]
fn a_limit_cycle_behind_a_rate_limit_is_no_success() {
    // Nomoto's ship. The linear loop is stable, and a small turn settles.
    let text = "plant.transfer = '0.185*(18.5*s + 1)/(s*(118*s + 1)*(7.8*s + 1))'
         loop = { period = 1, limits.u = [-0.611, 0.611], rate_limits.u = 0.04014 }
         task = { duration = 10000, reference.y = '0.698*step(t - 20)' }
         scenarios.small.reference.y = '0.001*step(t - 20)'
         controllers.c = { kind = 'pid', kp = 12, ki = 0.3, kd = 60 }";
    assert!(highest(&trace(text)["y"][9000..]) > 1.0);
    let results = run(text);
    let [large, small] = ["nominal", "small"].map(|scenario| results.summary().results[scenario]["c"].clone());
    assert_eq!((large.stable, large.unstable, small.succeeded), (Some(true), 1, 1));
    assert!(large.saturation["u"] > 0.9, "{:?}", large.saturation);
}

#[test]
fn a_ripple_does_not_hide_an_overshoot() {
    let text = "plant.transfer = '1/(s^2 + 0.4*s + 1)'\nloop.period = 0.01
         task = { duration = 100, reference.y = 'step(t - 1)', disturbance.u = '0.001*sin(t) + 30*step(t - 60)' }
         controllers.c = { kind = 'pid', kp = 10, ki = 3, kd = 0.5 }";
    let expected = 100.0 * (highest(&trace(text)["y"][..6000]) - 1.0);
    assert_close(&[run(text).summary().results["nominal"]["c"].overshoot["y"]], &[expected], 1e-9);
}

#[test]
fn cases_that_fail_through_a_singularity_do_not_stop_the_study() {
    let results = run("plant = { outputs = ['x'], equations = \"x' = v; v' = 9.81 - 6.55e-5*i^2/(0.136*x^2)\", inputs = ['i'], operating_point.x = 0.006 }
         loop = { period = 0.001, limits.i = [0, 3] }
         task = { duration = 0.2, cases = 40, start.x = [0.004, 0.0059], fail = 'x < 0.0005 or x > 0.014' }
         controllers.c = { kind = 'equations', equations = 'i = 3' }");
    assert_eq!(results.summary().results["nominal"]["c"].failed, 40);
}
