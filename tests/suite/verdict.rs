//! Comparisons, sweeps and repeats.

use upright::summary::Ground;

use crate::support::{run, study};

const DRIFTING: &str = "plant.equations = \"x' = x + u\"\nloop = { period = 0.05, noise.x = 0.01 }
    task = { duration = 4, cases = 300, start.x = [-1, 1], fail = 'abs(x) > 1.5', cost = 'x^2 + u^2' }";

#[test]
fn identical_controllers_show_no_difference() {
    let results =
        run(&format!("{DRIFTING}\ntuning.budget = 1e6\ncontrollers.a.kind = 'gain'\ncontrollers.b.kind = 'gain'"));
    let pair = &results.summary().scenarios["nominal"].comparisons[0];
    assert_eq!((pair.better_by, pair.success.mean, pair.score.unwrap().interval), (None, 0.0, Some([0.0; 2])));
    assert!(results.summary().verdict[0].contains("no clear difference"));
}

#[test]
fn failing_the_hard_cases_does_not_look_cheap() {
    let results = run(&format!(
        "{DRIFTING}\ncontrollers.quitter = {{ kind = 'equations', equations = 'u = if(abs(x) < 0.3, -2.4*x, 0)' }}
         controllers.steady = {{ kind = 'gain', k = [3] }}
         controllers.harsh = {{ kind = 'gain', k = [9] }}"
    ));
    let (summary, nominal) = (results.summary(), &results.summary().results["nominal"]);
    assert!(nominal["quitter"].survivor_cost < nominal["steady"].survivor_cost);
    assert_eq!(summary.scenarios["nominal"].ranking, ["steady", "harsh", "quitter"]);
    let grounds: Vec<_> = summary.scenarios["nominal"].comparisons.iter().map(|pair| pair.better_by).collect();
    assert_eq!(grounds, [Some(Ground::Success), Some(Ground::Success), Some(Ground::Score)]);
    assert!(summary.verdict[0].starts_with("`steady` is best"));

    let outcomes = results.outcomes("nominal", "quitter").unwrap();
    assert!(outcomes.iter().all(|outcome| outcome.time >= outcomes.get(nominal["quitter"].worst_cases[0]).time));
}

#[test]
fn intervals_from_whole_runs_cover_the_truth() {
    // With x uniform on 0 to 1, `a` succeeds at the rate 0.7, and the costs x and x + x² differ by 1/3 on average.
    let study = study(
        "plant.equations = \"x' = 0*u\"\nloop.period = 1\ntask = { duration = 1, cases = 100, start.x = [0, 1], success = 'x < 0.7', cost = 'u' }
         controllers.a = { kind = 'equations', equations = 'u = x' }
         controllers.b = { kind = 'equations', equations = 'u = x + x^2' }",
    );
    let mut covered = [0; 2];
    for seed in 0..400 {
        let results = study.clone().with_seed(seed).run().unwrap();
        let summary = results.summary();
        let intervals = [
            summary.results["nominal"]["a"].success_interval,
            summary.scenarios["nominal"].comparisons[0].score.unwrap().interval.unwrap(),
        ];
        for ((covered, [low, high]), truth) in covered.iter_mut().zip(intervals).zip([0.7, -1.0 / 3.0]) {
            *covered += usize::from((low..=high).contains(&truth));
        }
    }
    // Three standard deviations about 95 % of 400.
    assert!(covered.iter().all(|count| (367..=393).contains(count)), "{covered:?}");
}

#[test]
fn a_sweep_finds_where_the_loop_breaks() {
    // k/s turns unstable at a delay of π/2k, the hold's half period included, and g k must exceed a.
    let results = run(
        "plant = { equations = \"x' = a*x + u\", parameters.a = 0 }\nloop.period = 0.01\ntask = { duration = 20, start.x = 1, fail = 'abs(x) > 50' }
         controllers.gain = { kind = 'gain', k = [4] }
         sweeps = { input_delay = { range = [0, 0.5], points = 51 }, a = [-4.75, 5.25] }",
    );
    let curve = |name: &str| &results.summary().sweeps[name].controllers["gain"];
    assert_eq!(
        (curve("input_delay").breaking_point, curve("a").breaking_point, curve("a").lower_breaking_point),
        (Some(0.39), Some(4.25), None)
    );
    assert_eq!((curve("a").success_rate[0], curve("a").success_rate[20]), (1.0, 0.0));
}

#[test]
fn repeats_train_again_on_other_seeds() {
    let results = run(&format!(
        "repeats = 3\n{DRIFTING}\ncontrollers.lqr = {{ kind = 'lqr', q = [1] }}\ncontrollers.net = {{ kind = 'network', teacher = 'lqr', steps = 50 }}"
    ));
    let summary = results.summary();
    let scores = &summary.repeats["net"].score["nominal"];
    assert_eq!(
        (summary.repeats.len(), scores.len(), scores[0]),
        (1, 3, summary.results["nominal"]["net"].survivor_cost)
    );
    assert!(scores[0] != scores[1] && scores[1] != scores[2]);
}

#[test]
fn instability_away_from_the_nominal_loop_is_not_passed_over() {
    let results = run("plant.transfer = '1/s'\nloop.period = 0.1\ntask = { duration = 5, start.y = 1 }
         controllers.gain = { kind = 'gain', k = [1] }\nscenarios.late.input_delay = 2\nsweeps.input_delay = [5, 10]");
    assert!(results.summary().verdict.contains(&"`gain` is unstable at the operating point in `late`.".into()));
    assert_eq!(results.summary().sweeps["input_delay"].controllers["gain"].breaking_point, Some(5.0));
}
