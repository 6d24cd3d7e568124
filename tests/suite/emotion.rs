//! Emotion learning with evolution, and the cart-pole.

use serde_json::Value;
use upright::Controller;

use crate::support::{assert_close, builtin, last, number, numbers, refusal, run, summary, trace};

/// The built-in study's nominal scenario with one controller, `c`, on the paper's boxes unless `settings` has its own.
fn cart_pole(settings: &str) -> String {
    let text = builtin("cart-pole");
    let boxes = text.lines().find(|line| line.starts_with("boxes") && !settings.contains("boxes")).unwrap_or_default();
    format!("{}[controllers.c]\nkind = 'emotion'\n{boxes}\n{settings}", text.split("[scenarios").next().unwrap())
}

fn trained(settings: &str) -> Value {
    summary(&cart_pole(settings))["controllers"]["c"].clone()
}

#[test]
fn the_cart_poles_euler_step_is_gymnasiums() {
    // Gymnasium 1.3's CartPole-v1, five pushes to the right from (0.3, −0.4, 0.1, 0.7).
    let signals = trace(
        "plant.model = 'cart-pole'\nloop = { period = 0.02, integrator = 'euler' }\ncontrollers.none.kind = 'none'
         task = { duration = 0.1, start = { x = 0.3, v = -0.4, theta = 0.1, omega = 0.7 }, disturbance.force = 10 }",
    );
    assert_close(
        &["x", "v", "theta", "omega"].map(|name| last(&signals[name])),
        &[0.29867754891712406, 0.5663530007651851, 0.11888353478831862, -0.5668089825619397],
        1e-13,
    );
}

/// It fails in its third period whatever it does, in boxes 0, 1 and 2, and only the first action is ever selected.
const DOOMED: &str = "plant.equations = 'next(x) = x + 1 + 0*u'\nloop.period = 1\ntask = { duration = 9, fail = 'x > 2.5' }
    [controllers.c]\nkind = 'emotion'\nboxes.x = [0.5, 1.5]\nactions = [0, 1]\nevolution = false\nwiden = false\nlife = 3\nbudget = 9";

#[test]
fn the_rules_are_equations_1_to_3_and_each_can_be_replaced() {
    // Preferring the worst action stays with the one that was tried first. Emotions are summed over the two.
    let emotions = |rules: &str| {
        let table = numbers(&summary(&format!("{DOOMED}\nselection = '-value'\n{rules}"))["controllers"]["c"]["table"]);
        table.chunks(2).map(|pair| pair[0] + pair[1]).collect::<Vec<_>>()
    };
    assert_eq!(emotions(""), [0.0, 0.0, -0.875]);
    assert_eq!(emotions("evaluation = 'worst'"), [-0.125, -0.5, -0.875]);
    assert_eq!(emotions("evaluation = 'worst'\ndiscount = 0.5\nfailure = -2\nupdate = 'target'"), [-0.5, -1.0, -2.0]);
    assert_eq!(emotions("evaluation = 'worst'\nfailure = false"), [0.0; 3]);
}

#[test]
fn the_default_is_validated_mirrored_and_saved_like_any_other() {
    let results = run(&cart_pole(""));
    let about = &results.summary().controllers["c"];
    assert_eq!([&about.details["validated"], &about.details["mirror"]], [true, true]);
    assert!(about.stable.is_none() && results.summary().results["nominal"]["c"].success_rate > 0.99);

    // x, v, θ and ω lie in their boxes 2, 0, 3 and 4, where a value on an edge goes up.
    let controller = Controller::from_json(&results.controller("c").unwrap().to_json()).unwrap();
    let emotions = numbers(&about.details["table"][((2 * 3) * 6 + 3) * 6 + 4]);
    assert_eq!(
        controller.start().step(&[0.8, -0.6, 0.0, 0.6], None).unwrap(),
        [if emotions[1] > emotions[0] { 10.0 } else { -10.0 }]
    );
    let table = numbers(&about.details["table"]);
    assert!(table.iter().eq(table.iter().rev()));
}

#[test]
fn every_form_learns_but_none_without_the_failure_signal() {
    let easy = "horizon = 2000\nvalidation = 0\nwiden = false\nbudget = 1e6";
    for form in [
        "variant = 'paper'",
        "evolution = false",
        "learning = false",
        "inherit = false",
        "temperature = 1e-4\ndiscount = 0.999",
    ] {
        assert_eq!(trained(&format!("{easy}\n{form}"))["solved"], true, "{form}");
    }
    let summary = summary(&cart_pole(&format!("{easy}\nevolution = false\nfailure = false")));
    assert_eq!([&summary["controllers"]["c"]["solved"], &summary["controllers"]["c"]["validated"]], [false, false]);
    assert!(
        summary["warnings"].to_string().contains("unvalidated")
            && summary["verdict"].to_string().contains("Not validated")
    );
}

#[test]
fn the_mirror_is_on_only_where_everything_is_symmetric() {
    let mirrored = |good: &str, changed: &str| {
        summary(&cart_pole("budget = 1").replace(good, changed))["controllers"]["c"]["mirror"] == true
    };
    assert!(mirrored("[plant]", "[plant]\nparameters.track_friction = [0, 1]"));
    for (good, changed) in [
        ("abs(x) > 2.4", "x > 2.4"),
        ("[task]", "[task]\ndisturbance.force = 1"),
        ("[task]", "[task]\nreference.x = 0.5"),
        ("[-10, 10]", "[-8, 10]"),
        ("[-0.8, 0.8]", "[-0.8, 1]"),
    ] {
        assert!(!mirrored(good, changed), "{changed}");
    }
}

#[test]
fn boxes_chosen_from_the_plant_work_on_both_pendulums() {
    for text in [cart_pole("boxes = {}"), builtin("rotary-emotion").replace("controllers.evolved", "controllers.c")] {
        let summary = summary(&text);
        assert_eq!(summary["controllers"]["c"]["validated"], true);
        assert!(number(&summary["results"]["nominal"]["c"]["success_rate"]) > 0.97);
    }
}

#[test]
fn bad_tables_are_refused() {
    let many: Vec<i32> = (0..60).collect();
    for (text, cause) in [
        (cart_pole("boxes.x = [1, -1]"), "rising order"),
        (cart_pole("actions = []"), "must not be empty"),
        (cart_pole("actions = [1]"), "from 2 to 32 actions"),
        (cart_pole("").replace("limits =", "# "), "there are no actions"),
        (cart_pole("").replace("fail =", "# "), "the task needs `fail`"),
        (cart_pole("actions = [-10, 5]\nmirror = true"), "symmetric"),
        (
            cart_pole(&format!("boxes = {{ x = {many:?}, v = {many:?}, theta = {many:?}, omega = {many:?} }}")),
            "the limit is 1000000",
        ),
    ] {
        assert!(refusal(&text).contains(cause), "{cause}");
    }
}
