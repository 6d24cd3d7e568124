//! Networks that go on learning through the closed loop.

use crate::support::{builtin, number, refusal, run, summary};

const REFINED: &str = "[controllers.refined]\nkind = 'network'\nteacher = 'lqr'\nrefine = true\nupdates = 400\n";

/// A built-in study's LQR and a refined pupil, on other starts.
fn from_starts(name: &str, starts: &str) -> String {
    let lines = builtin(name).split("[controllers.network]").next().unwrap().lines();
    lines
        .map(|line| if line.starts_with("start =") { starts } else { line })
        .chain([REFINED])
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn refinement_recovers_more_starts_on_other_plants_and_keeps_the_operating_point() {
    let quadrotor = "start = { x = [-1.8, 1.8], z = [-1.8, 1.8], roll = [-1.4, 1.4], vx = [-5, 5], vz = [-5, 5], omega = [-10, 10] }";
    let rotary = "start = { arm = [-0.3, 0.3], tilt = [-0.3, 0.3], arm_rate = [-2, 2], tilt_rate = [-2, 2] }";
    let rotary = from_starts("rotary-pendulum", rotary).replace("abs(arm) > 90*deg", "abs(arm) > 0.5");
    for text in [from_starts("quadrotor", quadrotor), rotary] {
        let results = run(&text);
        let summary = serde_json::json!(results.summary());
        let [lqr, refined] =
            ["lqr", "refined"].map(|name| number(&summary["results"]["nominal"][name]["success_rate"]));
        assert!((0.4..0.6).contains(&lqr) && refined > lqr + 0.1, "{lqr} and {refined}");
        assert_eq!(summary["controllers"]["refined"]["stable"], true);
        let controller = results.controller("refined").unwrap();
        assert_eq!(
            controller.start().step(&vec![0.0; controller.outputs().len()], None).unwrap(),
            controller.operating_inputs()
        );
    }
}

/// The LQR is the best that there is for this cost.
const OPTIMAL: &str = "plant.model = { equations = \"x' = -x + u\" }
    loop.period = 0.01
    task = { duration = 5, cases = 50, start.x = [-1, 1], cost = 'x^2 + u^2' }
    controllers.lqr = { kind = 'lqr', q = [1], r = [1] }
";

#[test]
fn the_imitation_is_handed_back_where_refinement_does_not_help() {
    let summary = summary(&format!("{OPTIMAL}{REFINED}"));
    assert_eq!(summary["controllers"]["refined"]["refined"], false);
    assert!(summary.to_string().contains("so this is the imitation"), "{summary}");
}

#[test]
fn a_poor_teacher_is_bettered_on_cost_alone() {
    let text =
        format!("{OPTIMAL}{REFINED}").replace("start.x = [-1, 1]", "start.x = 1").replace("q = [1]", "q = [100]");
    let results = &summary(&text)["results"]["nominal"];
    assert!(number(&results["refined"]["survivor_cost"]) < 0.8 * number(&results["lqr"]["survivor_cost"]), "{results}");
}

#[test]
fn settings_that_conflict_are_refused() {
    assert!(refusal(&format!("{OPTIMAL}{REFINED}").replace("refine = true", "")).contains("add `refine = true`"));
    assert!(refusal(&format!("{OPTIMAL}{REFINED}variant = 'paper'")).contains("remove `variant`"));
}
