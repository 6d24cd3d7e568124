//! Worlds, sensors and navigators, against geometry worked out here.

use std::f64::consts::{FRAC_PI_2, PI};

use proptest::prelude::*;
use serde_json::json;
use tempfile::TempDir;
use upright::{Navigator, Pose, Selection};

use crate::support::{assert_close, builtin, last, number, properties, refusal, run, study, summary, trace, trace_of};

/// A U that opens towards the start.
const TRAP: &str = "
    world.polygons = [[[4, -2], [6.2, -2], [6.2, 2], [4, 2], [4, 1.8], [6, 1.8], [6, -1.8], [4, -1.8]]]
    task = { start = { x = 0, y = 0, heading = 0 }, goal = { x = 10, y = 0 } }\n";

fn navigators(kinds: &[&str]) -> String {
    kinds.iter().map(|kind| format!("controllers.{kind}.kind = '{kind}'\n")).collect()
}

#[test]
fn the_default_meets_its_marks_in_every_family() {
    for (family, spl) in [("scatter", 0.85), ("trap", 0.65), ("rooms", 0.48), ("corridor", 0.95)] {
        let noisy = "scenarios.noisy = { noise = 0.05, cases = 100, unseen = true }";
        let found = summary(&format!("world.generate = '{family}'\n{}{noisy}", navigators(&["affective", "guarded"])));
        let [clean, noisy] = ["nominal", "noisy"].map(|scenario| &found["results"][scenario]["affective"]);
        assert!(number(&clean["success_rate"]) >= 0.99 && number(&clean["spl"]) >= spl, "{family}: {clean}");
        assert!(number(&noisy["success_rate"]) >= 0.98, "{family}: {noisy}");
        assert_eq!([&clean["collisions"], &noisy["collisions"]], [0, 0]);
        let gain = number(&clean["path_length"]) / number(&found["results"]["nominal"]["guarded"]["path_length"]);
        assert!(gain < if ["trap", "rooms"].contains(&family) { 0.92 } else { 1.03 }, "{family}: {gain}");
    }
}

#[test]
fn the_paper_collides_and_its_emotion_keeps_it_in_traps() {
    let found = summary(&builtin("navigation-paper").replace("cases = 300", "cases = 60"));
    let figure = |scenario: &str, case: &str, name: &str| number(&found["results"][scenario][case][name]);
    assert!(figure("nominal", "case-3", "success_rate") > 0.85 && figure("nominal", "case-3", "collisions") > 0.0);
    assert!(figure("trap", "case-3", "success_rate") < figure("trap", "case-1", "success_rate") - 0.2);
    assert!(figure("corridor", "case-3", "time") < figure("corridor", "case-1", "time"));
    assert!(found["verdict"].to_string().contains("`case-1` collides"));
}

#[test]
fn the_shortest_way_round_a_disc_is_two_tangents_and_an_arc() {
    let task = "task = { start = { x = -5, y = 0 }, goal = { x = 5, y = 0 }, tolerance = 0.01 }";
    let results = run(&format!("world.discs = [[0, 0, 1.8]]\n{task}\n{}", navigators(&["guarded"])));
    let outcome = results.outcomes("nominal", "guarded").unwrap().get(0);
    let exact = 2.0 * 21_f64.sqrt() + 2.0 * (PI - 2.0 * 0.4_f64.acos()) - 0.01;
    assert_close(&outcome.metrics[2..4], &[exact, exact / outcome.cost], 1e-3);
}

#[test]
fn the_world_judges_collisions_that_the_sensors_miss() {
    // A period's move is 2 m, so no sample touches the wall, and the only sensor looks backwards.
    let text = "
        world.polygons = [[[5, -9], [5, 9]]]
        robot = { radius = 0.1, period = 1, max_speed = 2, range = 20, bearings = ['pi'], width = 0 }
        task = { start = { x = 0, y = 0 }, goal = { x = 20, y = 0 }, duration = 30 }
        controllers.blend.kind = 'blend'";
    let (found, signals) = (summary(text), trace(text));
    assert_eq!(
        json!([found["results"]["nominal"]["blend"]["succeeded"], last(&signals["collisions"]) >= 1.0]),
        json!([0, true])
    );
    assert!(signals["x"].iter().all(|&x| x <= 4.9));
    let strict = trace(&text.replace("duration = 30", "duration = 30, collision = 'fail'"));
    assert!(last(&strict["t"]) < 5.0);
}

#[test]
fn an_unreachable_goal_is_a_result() {
    let walled = "world.polygons = [[[8, -2], [12, -2], [12, 2], [8, 2]]]";
    let task = "task = { start = { x = 0, y = 0 }, goal = { x = 10, y = 0 }, duration = 90 }";
    let results = run(&format!("{walled}\n{task}\n{}", navigators(&["guarded"])));
    let found = &results.summary().results["nominal"]["guarded"];
    assert_eq!(
        (found.failed, found.trips.as_ref().map(|trips| (trips.unreachable, trips.collisions))),
        (1, Some((1, 0)))
    );
    assert_eq!(results.outcomes("nominal", "guarded").unwrap().get(0).time, 90.0);
    assert!(results.summary().verdict.concat().contains("unreachable"));
}

#[test]
fn a_saved_navigator_steps_as_it_did_in_the_study() {
    let (folder, text) = (TempDir::new().unwrap(), format!("{TRAP}{}", navigators(&["guarded", "blend"])));
    let results = run(&text);
    results.write(folder.path()).unwrap();
    assert_eq!(results.summary().scenarios["nominal"].ranking, ["guarded", "blend"]);
    let signals = trace(&text);
    let mut driver = Navigator::load(folder.path().join("controllers/guarded.json")).unwrap().start();
    for (step, _) in signals["t"].iter().enumerate() {
        let ranges: Vec<f64> = (1..=8).map(|sensor| signals[&format!("range_{sensor}")][step]).collect();
        let pose = Pose { x: signals["x"][step], y: signals["y"][step], heading: signals["heading"][step] };
        let motion = driver.step(&ranges, pose, [10.0, 0.0]).unwrap();
        assert_close(&[motion.speed, motion.turn_rate], &[signals["speed"][step], signals["turn_rate"][step]], 1e-6);
    }
    let page = std::fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page.contains("guarded arrives") && page.contains("backdrop") && !page.contains("Margins"));

    let mut fresh = driver.navigator().clone().start();
    let speed = |range: f64| fresh.clone().step(&[range; 8], Pose::default(), [5.0, 0.0]).unwrap().speed;
    assert!(speed(f64::NAN) == 0.0 && speed(f64::INFINITY) > 0.0);
    assert!(fresh.step(&[1.0], Pose::default(), [5.0, 0.0]).unwrap_err().message().contains("expected 8"));
    assert!(fresh.step(&[1.0; 8], Pose { x: f64::NAN, ..Pose::default() }, [5.0, 0.0]).is_err());
}

#[test]
fn what_is_learnt_carries_to_other_worlds_and_threads_change_nothing() {
    let (folder, text) = (TempDir::new().unwrap(), "world.generate = 'rooms'\ntask.cases = 60\n");
    let learning = format!("{text}controllers.a = {{ kind = 'affective', training = 500000 }}");
    let trained = run(&learning);
    trained.write(folder.path()).unwrap();
    let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| run(&learning));
    assert_eq!(alone.summary().to_json(), trained.summary().to_json());

    let file = json!(folder.path().join("controllers/a.json"));
    let saved = format!("{text}controllers.a = {{ kind = 'saved', file = {file} }}\n{}", navigators(&["guarded"]));
    assert_eq!(summary(&saved)["results"]["nominal"]["a"], json!(trained.summary().results["nominal"]["a"]));
    let elsewhere = &summary(&format!("seed = 2\n{saved}"))["results"]["nominal"];
    assert!(number(&elsewhere["a"]["path_length"]) < 0.9 * number(&elsewhere["guarded"]["path_length"]));
    let replayed =
        trace_of(&study(&learning), Selection { case: 7, from: Some(folder.path()), ..Selection::default() });
    assert_eq!(last(&replayed["t"]), trained.outcomes("nominal", "a").unwrap().get(7).time);
    assert!(
        refusal(&format!("plant.transfer = '1/s'\ncontrollers.a = {{ kind = 'saved', file = {file} }}"))
            .contains("navigator")
    );
}

#[test]
fn bad_input_names_its_cause() {
    for (text, cause) in [
        ("world.discs = [[0, 0, 1]]\ntask.start = { x = 0.5, y = 0 }", "inside an obstacle"),
        ("world.polygons = [[[0, 0], [9, 0], [0, 9]]]\ntask.start = { x = 2, y = 2 }", "inside an obstacle"),
        ("world.discs = [[0, 0, 1]]\ntask.start = { x = 1.1, y = 0 }", "radius of 0.2 m"),
        ("world.discs = [0, 0, 1]", "[x, y, radius]"),
        ("world.polygons = [[[0, 0], [1, 1], [1, 0], [0, 1]]]", "sides cross"),
        ("world.generate = 'room'", "did you mean `rooms`"),
        ("world.map = 'map.pgm'", "YAML"),
        ("world.generate = 'trap'\nrobot.bearings = [-1, 0, 1]", "gap from -90.0°"),
        ("world.generate = 'trap'\nrobot.bearings = [-45, 45]", "radians"),
        ("world.generate = 'trap'\nrobot.radius = 0", "`radius` must be"),
        ("world.generate = 'trap'\nscenarios.thin.width = 0.1", "gap"),
        ("world.generate = 'trap'\nplant.transfer = '1/s'", "either"),
        ("robot.radius = 0.3", "`world` is missing"),
    ] {
        let message = refusal(&format!("{text}\n{}", navigators(&["affective"])));
        assert!(message.contains(cause), "{message}");
    }
}

proptest! {
    #![proptest_config(properties(40))]

    /// The nearest of many points round each outline.
    #[test]
    fn sensors_read_the_nearest_point_in_each_sector(
        x in 1.2..2.5_f64, y in -1.0..1.0_f64, radius in 0.05..0.9_f64, heading in -PI..PI, sensors in 2..20_usize,
    ) {
        let corners = [[-0.6, -y - 1.0], [-0.4, 2.0], [-x, y]];
        let signals = trace(&format!(
            "world = {{ discs = [[{x}, {y}, {radius}]], polygons = [{corners:?}] }}\nrobot.sensors = {sensors}\n\
             task = {{ start = {{ x = 0, y = 0, heading = {heading} }}, goal = {{ x = 9, y = 9 }}, duration = 0.1 }}\n{}",
            navigators(&["blend"])
        ));
        let outlines = (0..20_000).map(|step| f64::from(step) / 20_000.0).flat_map(|share| {
            let side = |at: usize| [0, 1].map(|axis| corners[at][axis] * share + corners[(at + 1) % 3][axis] * (1.0 - share));
            [[x + radius * (2.0 * PI * share).cos(), y + radius * (2.0 * PI * share).sin()], side(0), side(1), side(2)]
        });
        let mut expected = vec![2.0_f64; sensors];
        for [x, y] in outlines {
            let sector = (y.atan2(x) - heading + FRAC_PI_2).rem_euclid(2.0 * PI) / PI * sensors as f64;
            expected.get_mut(sector as usize).into_iter().for_each(|range| *range = range.min(x.hypot(y) - 0.2));
        }
        let read: Vec<f64> = (1..=sensors).map(|sensor| signals[&format!("range_{sensor}")][0]).collect();
        assert_close(&read, &expected, 1e-3);
    }

    /// Random choices try the guard hardest.
    #[test]
    fn no_robot_collides_inside_the_guard(
        radius in 0.05..0.35_f64, speed in 0.2..3.0_f64, turn in 0.5..6.0_f64, braking in 0.2..8.0_f64, period in 0.02..0.5_f64,
        sensors in 2..24_usize, range in 0.3..6.0_f64, noise in prop_oneof![Just(0.0), 0.001..0.08_f64], rooms: bool,
    ) {
        let found = summary(&format!(
            "world.generate = '{}'\ntask = {{ cases = 10, duration = 100 }}\n{}[robot]\nradius = {radius}\nmax_speed = {speed}\n\
             max_turn_rate = {turn}\nmax_acceleration = {braking}\nperiod = {period}\nsensors = {sensors}\nrange = {range}\nnoise = {noise}",
            if rooms { "rooms" } else { "scatter" },
            navigators(&["guarded", "random"])
        ));
        prop_assert_eq!(["guarded", "random"].map(|name| number(&found["results"]["nominal"][name]["collisions"])), [0.0; 2]);
    }
}
