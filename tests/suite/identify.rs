//! Fitting plants to logs whose truth is known in closed form or from another simulation.

use std::fs;
use std::path::PathBuf;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::{Value, json};
use tempfile::TempDir;
use upright::{Identified, Identify, Study};

use crate::support::{assert_close, number, numbers};

const STEPS: [(f64, f64); 5] = [(5.0, 1.0), (25.0, -2.0), (40.0, 1.5), (62.0, -1.0), (85.0, 1.0)];

struct Bench {
    folder: TempDir,
    identify: Identify,
}

impl Bench {
    fn new() -> Self {
        let identify = Identify { inputs: vec!["u".into()], outputs: vec!["y".into()], ..Identify::default() };
        Self { folder: TempDir::new().unwrap(), identify }
    }

    fn with_model(text: &str, fit: &str) -> Self {
        let mut bench = Self::new();
        bench.identify.model = Some(upright::Document::new("own", text));
        bench.identify.fit = fit.split(',').map(String::from).collect();
        bench
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.folder.path().join(name), text).unwrap();
        self.folder.path().join(name)
    }

    fn fit(&self, log: &str) -> Identified {
        self.identify.run(self.write("log.csv", log)).unwrap_or_else(|error| panic!("{error}"))
    }

    fn summary(&self, log: &str) -> Value {
        json!(self.fit(log).summary())
    }
}

/// 100 s of steps about an input of 3 and an output of 50, at uneven times, with correlated noise.
fn log(step_response: impl Fn(f64) -> f64, delay: f64, noise: f64, seed: u64) -> String {
    let (mut generator, mut drift, mut text) = (Xoshiro256PlusPlus::seed_from_u64(seed), 0.0, String::from("t,u,y\n"));
    for row in 0..400 {
        let t = 0.25 * f64::from(row) + if row % 4 == 0 { 0.0 } else { generator.random_range(0.0..0.1) };
        let u: f64 = STEPS.iter().filter(|(at, _)| t >= *at).map(|(_, size)| size).sum();
        let y: f64 = STEPS.iter().map(|(at, size)| size * step_response((t - at - delay).max(0.0))).sum();
        drift = 0.7 * drift + noise * generator.sample::<f64, _>(StandardNormal);
        text += &format!("{t},{},{}\n", 3.0 + u, 50.0 + y + drift);
    }
    text
}

fn lag(t: f64) -> f64 {
    2.0 * (1.0 - (-t / 6.0).exp())
}

fn values(summary: &Value) -> Vec<f64> {
    summary["parameters"].as_object().unwrap().values().map(number).collect()
}

#[test]
fn each_form_is_recognised_and_its_starter_study_holds() {
    let ringing = |t: f64| {
        -3.0 * (1.0
            - (-0.3 * t).exp() * ((0.91_f64.sqrt() * t).cos() + 0.3 / 0.91_f64.sqrt() * (0.91_f64.sqrt() * t).sin()))
    };
    let plants = [
        (lag as fn(f64) -> f64, "first order", vec![2.0, 6.0]),
        (ringing, "second order", vec![-3.0, 1.0, 0.3]),
        (|t| 1.0 - (8.0 * (-t / 8.0).exp() - 2.0 * (-t / 2.0).exp()) / 6.0, "two lags", vec![1.0, 8.0, 2.0]),
        (|t| 0.2 * t, "integrator,", vec![0.2]),
        (|t| 0.2 * (t - 3.0 * (1.0 - (-t / 3.0).exp())), "integrator with a lag", vec![0.2, 3.0]),
    ];
    for (response, name, truth) in plants {
        let bench = Bench::new();
        let identified = bench.fit(&log(response, 1.3, 0.001, 1));
        let summary = json!(identified.summary());
        assert!(identified.summary().model.starts_with(name) && identified.summary().warnings.is_empty(), "{summary}");
        assert_close(&values(&summary), &[truth, vec![1.3]].concat(), 0.02);

        let files = identified.write(bench.folder.path().join("plant.toml"), false).unwrap();
        let study =
            Study::load(files.study.unwrap()).and_then(|study| study.run()).unwrap_or_else(|error| panic!("{error}"));
        for result in json!(study.summary())["results"].as_object().unwrap().values() {
            assert!(result["pid"]["stable"] == true && result["pid"]["success_rate"] == 1.0, "{name}: {result}");
        }
    }
}

#[test]
fn intervals_hold_the_truth_under_correlated_noise() {
    let bench = Bench::new();
    let fits: Vec<_> = (0..100).map(|seed| bench.summary(&log(lag, 1.3, 0.03, seed))).collect();
    for (name, truth) in [("gain", 2.0), ("lag", 6.0), ("delay", 1.3)] {
        let intervals: Vec<_> = fits.iter().map(|fit| numbers(&fit["intervals"][name])).collect();
        let held = intervals.iter().filter(|ends| (ends[0]..=ends[1]).contains(&truth)).count();
        let narrow = intervals.iter().filter(|ends| ends[1] - ends[0] < 0.3 * truth).count();
        assert!(held >= 88 && narrow >= 88, "{name}: {held} and {narrow}");
    }
}

#[test]
fn own_equations_are_fitted_with_their_delay_from_a_poor_guess() {
    let model = "equations = \"y' = (base + k*u - y)/tau\"\ndelay = 'late'\nparameters = { k = 0.5, tau = 30, late = 0.5, base = 30 }";
    let summary = Bench::with_model(model, "k,tau,late,base").summary(&log(lag, 1.3, 0.002, 1));
    assert_close(&values(&summary), &[2.0, 6.0, 1.3, 44.0], 0.02);
    for fit in ["k,tau,late,base", "late"] {
        let known = model.replace("k = 0.5, tau = 30", "k = 2, tau = 6").replace("base = 30", "base = 44");
        assert_eq!(Bench::with_model(&known, fit).summary(&log(lag, -0.1, 0.002, 1))["parameters"]["late"], 0.0);
    }
}

#[test]
fn an_unstable_plant_with_a_hidden_state_is_fitted_in_segments() {
    let (mut generator, mut text) = (Xoshiro256PlusPlus::seed_from_u64(1), String::from("t,u,y\n"));
    let (mut angle, mut rate) = (0.1_f64, 0.0);
    for row in 0..3_000 {
        let u = -12.0 * angle - 2.0 * rate + 2.0 * (0.0007 * f64::from(row * row % 100_000)).sin();
        text += &format!("{},{u},{}\n", 0.01 * f64::from(row), angle + generator.random_range(-1e-3..1e-3));
        for _ in 0..200 {
            rate += 5e-5 * (20.0 * angle.sin() + 3.0 * u - 0.5 * rate);
            angle += 5e-5 * rate;
        }
    }
    let model =
        "outputs = ['y']\nequations = \"y' = w; w' = a*sin(y) + b*u - c*w\"\nparameters = { a = 10, b = 1, c = 1 }";
    let bench = Bench::with_model(model, "a,b,c");
    let identified = bench.fit(&text);
    let summary = json!(identified.summary());
    let study = identified.write(bench.folder.path().join("plant.toml"), false).unwrap().study.unwrap();
    assert_eq!(Study::load(study).unwrap().run().unwrap().summary().controllers["pid"].stable, Some(true));
    assert_close(&values(&summary), &[20.0, 3.0, 0.5], 0.03);
    assert!(
        summary["model"].to_string().contains("segments") && number(&summary["validation_rmse"]) < 1e-3,
        "{summary}"
    );
}

#[test]
fn it_says_what_the_log_cannot_tell() {
    let model = "equations = \"y' = (44 + k*m*u - y)/tau\"\ndelay = 1.3\nparameters = { k = 1, m = 1, tau = 5 }";
    let summary = Bench::with_model(model, "k,m,tau").summary(&log(lag, 1.3, 0.01, 1));
    assert_eq!(summary["undetermined"], json!(["k", "m"]));

    let bench = Bench::new();
    let unrelated = bench.fit(&log(|_| 0.0, 0.0, 1.0, 1));
    assert!(!unrelated.summary().fits && unrelated.summary().warnings[0].starts_with("no model fits"));
    assert!(unrelated.write(bench.folder.path().join("plant.toml"), false).unwrap().study.is_none());
}

#[test]
fn another_log_exposes_a_changed_plant() {
    let mut bench = Bench::new();
    for (gain, holds) in [(1.0, true), (1.6, false)] {
        bench.identify.check = Some(bench.write("check.csv", &log(|t| gain * lag(t), 1.3, 0.01, 2)).into());
        let summary = bench.summary(&log(lag, 1.3, 0.01, 1));
        assert_eq!(number(&summary["validation_rmse"]) < 0.02, holds);
        assert_eq!(summary["warnings"].to_string().contains("predicted poorly"), !holds);
    }
}

#[test]
fn another_log_may_rest_at_another_level() {
    let raised = |line: &str| match line.split(',').map(str::parse).collect::<Result<Vec<f64>, _>>() {
        Ok(row) => format!("{},{},{}\n", row[0], row[1] + 10.0, row[2] + 20.0),
        Err(_) => format!("{line}\n"),
    };
    let mut bench = Bench::new();
    bench.identify.check =
        Some(bench.write("check.csv", &log(lag, 6.0, 0.01, 2).lines().map(raised).collect::<String>()).into());
    assert!(number(&bench.summary(&log(lag, 6.0, 0.01, 1))["validation_rmse"]) < 0.05);
}

#[test]
fn a_term_of_the_delay_may_be_negative() {
    let model = "equations = \"y' = (44 + 2*u - y)/6\"\ndelay = '1.5 + skew'\nparameters.skew = 0.1";
    assert_close(&values(&Bench::with_model(model, "skew").summary(&log(lag, 1.3, 0.01, 1))), &[-0.2], 0.03);
}

#[test]
fn a_column_is_never_fitted_to_another_output_than_its_namesake() {
    let mut bench = Bench::with_model("equations = \"x' = u - k*x; y' = x - y\"\nparameters.k = 1", "k");
    bench.identify.outputs = vec!["y".into(), "position".into()];
    let rows: String = (0..50).map(|row| format!("{row},{},{},{}\n", row % 2, row % 3, row % 5)).collect();
    let error = bench.identify.run(bench.write("log.csv", &format!("t,u,y,position\n{rows}"))).err().unwrap();
    assert!(error.to_string().contains("in that order"), "{error}");
}

#[cfg(feature = "cli")]
#[test]
fn the_readmes_two_commands_work_and_never_replace_an_edited_study() {
    use crate::cli::{printed, upright};

    let bench = Bench::new();
    let folder = bench.folder.path();
    bench.write("oven.csv", include_str!("../../examples/oven.csv"));
    let identify = "identify oven.csv --input power --output temperature";
    assert!(printed(upright(folder, identify)).contains("upright run oven-study.toml"));
    assert!(printed(upright(folder, "run oven-study.toml")).contains("`pid` succeeds in all"));
    assert!(fs::read_to_string(folder.join("oven-temperature.svg")).unwrap().starts_with("<svg"));

    assert!(printed(upright(folder, &format!("{identify} --out oven(2).toml"))).contains("run \"oven(2)-study.toml\""));

    let edited = bench.write("oven-study.toml", "# mine");
    assert!(printed(upright(folder, identify)).contains("oven-study-2.toml"));
    assert_eq!(fs::read_to_string(edited).unwrap(), "# mine");
    assert_eq!(upright(folder, &format!("{identify} --out oven.csv")).status.code(), Some(2));
}
