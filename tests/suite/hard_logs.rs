//! Logs that mislead a fit: drift, slow modes, inverse responses, feedback, gaps, smooth inputs and square roots.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::Value;
use tempfile::TempDir;
use upright::summary::FitSummary;
use upright::{Document, Identified, Identify, Interpolation, Measurements, Study};

use crate::support::{assert_close, data, read_case, trace};

pub fn build_settings() -> Identify {
    Identify { inputs: vec!["u".into()], outputs: vec!["y".into()], ..Identify::default() }
}

fn fit_case(name: &str, settings: &Identify) -> Identified {
    settings.run(data(&format!("cases/logs/{name}.csv"))).unwrap_or_else(|error| panic!("{error}"))
}

/// A log with a row each second.
pub fn build_log(inputs: Vec<f64>, outputs: Vec<f64>) -> Measurements {
    let times = (0..inputs.len()).map(|row| row as f64).collect();
    Measurements::Columns(vec![("t".into(), times), ("u".into(), inputs), ("y".into(), outputs)])
}

fn select_parameters<const N: usize>(summary: &FitSummary, names: [&str; N]) -> [f64; N] {
    names.map(|name| *summary.parameters.get(name).unwrap_or_else(|| panic!("no `{name}` in {summary}")))
}

/// The starter study, if one is written.
pub fn write_study(identified: &Identified) -> Option<(Study, TempDir)> {
    let directory = TempDir::new().unwrap();
    let path = identified.write(directory.path().join("plant.toml"), false).unwrap().study?;
    Some((Study::load(path).unwrap_or_else(|error| panic!("{error}")), directory))
}

fn rise(time: f64, lag: f64) -> f64 {
    -(-time.max(0.0) / lag).exp_m1()
}

#[test]
fn drift_is_fitted_and_left_out_of_the_starter_study() {
    let identified = fit_case("step-drift", &build_settings());
    let [gain, lag, drift] = select_parameters(identified.summary(), ["gain", "lag", "drift"]);
    assert_close(&[gain, lag, drift * 600.0], &[2.0, 100.0, 2.0], 0.05);
    let (study, _directory) = write_study(&identified).unwrap();
    let text = identified.starter_study("plant.toml");
    assert!(!text.contains("drift") && !identified.model().contains("drift ="), "{text}");
    assert_eq!(study.run().unwrap().summary().results["nominal"]["pid"].success_rate, 1.0);
}

#[test]
fn two_masses_are_two_lags_in_parallel() {
    let identified = fit_case("step-two-masses", &build_settings());
    let [gain, lag, lag2] = select_parameters(identified.summary(), ["gain", "lag", "lag2"]);
    assert!(identified.summary().fits && (1.7..2.1).contains(&gain) && lag > 10.0 * lag2, "{}", identified.summary());
}

#[test]
fn random_single_steps_have_the_right_sign_and_size() {
    let (mut generator, mut close_count) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
    for index in 0..120 {
        let mut draw = |low: f64, high: f64| generator.random_range(low..high);
        let (gain, lag, start, delay) = (draw(-5.0, 5.0), draw(10.0, 60.0), draw(8.0, 50.0).floor(), draw(0.0, 10.0));
        let (share, slow_lag, lead) = (draw(0.2, 0.7), draw(150.0, 1000.0), -lag * draw(0.2, 1.5));
        let (drift, noise) = (if index % 3 == 0 { draw(-0.2, 0.2) / 400.0 } else { 0.0 }, draw(0.001, 0.02));
        let respond = |time: f64| match (index % 3, time - start - delay) {
            (0, time) => rise(time, lag),
            (1, time) => (1.0 - share) * rise(time, lag / 2.0) + share * rise(time, slow_lag),
            (_, time) => {
                ((lag - lead) * rise(time, lag) - (lag / 3.0 - lead) * rise(time, lag / 3.0)) / (lag - lag / 3.0)
            }
        };
        let times = (0..400).map(f64::from);
        let measure =
            |time: f64| gain * (respond(time) + drift * time + noise * generator.sample::<f64, _>(StandardNormal));
        let log = build_log(times.clone().map(|time| f64::from(time >= start)).collect(), times.map(measure).collect());
        let identified = build_settings().run(log).unwrap();
        let (summary, shown) = (identified.summary(), gain * respond(399.0));
        assert!(summary.parameters["gain"] / shown > 0.0, "log {index}: {summary}");
        close_count += usize::from(summary.fits && (summary.parameters["gain"] / shown - 1.0).abs() < 0.25);
    }
    assert!(close_count >= 114, "{close_count} of 120");
}

#[test]
fn the_model_files_of_forms_with_a_zero_have_the_plants_step_response() {
    let plants = [
        ((|t| 1.2 * rise(t, 4.0) + 0.8 * rise(t, 40.0)) as fn(f64) -> f64, "two lags in parallel"),
        (|t| 3.0 * rise(t, 12.0) - 1.5 * rise(t, 4.0), "second order with a zero"),
        (|t| 0.1 * t.max(0.0) - 2.0 * rise(t, 8.0), "integrator with a lag and a zero"),
    ];
    for (respond, form) in plants {
        let steps = [(20.0, 1.0), (200.0, -2.0), (330.0, 1.5)];
        let sum = |shape: &dyn Fn(f64) -> f64| -> Vec<f64> {
            (0..500).map(|row| steps.iter().map(|(at, size)| size * shape(f64::from(row) - at)).sum()).collect()
        };
        let log = build_log(sum(&|t| f64::from(t >= 0.0)), sum(&|t| respond(t - 2.5)));
        let identified = build_settings().run(log).unwrap();
        assert!(identified.summary().model.starts_with(&format!("{form},")), "{}", identified.summary());
        let plant = identified.model().replace("\n[", "\n[plant.");
        let signals = trace(&format!(
            "loop.period = 1\ntask = {{ duration = 100, disturbance.u = 1 }}\ncontrollers.none.kind = 'none'\n[plant]\n{plant}"
        ));
        let found: Vec<f64> = signals["y"].iter().map(|y| y - signals["y"][0]).collect();
        assert_close(&found, &(0..=100).map(|row| respond(f64::from(row) - 2.5)).collect::<Vec<_>>(), 2e-3);
        let results = write_study(&identified).unwrap().0.run().unwrap();
        assert_eq!(results.summary().controllers["pid"].stable, Some(true), "{form}");
    }
}

#[test]
fn a_log_of_drift_alone_gets_no_study() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(1);
    let outputs =
        (0..400).map(|row| 0.01 * f64::from(row) + 0.05 * generator.sample::<f64, _>(StandardNormal)).collect();
    let identified =
        build_settings().run(build_log((0..400).map(|row| f64::from(row >= 10)).collect(), outputs)).unwrap();
    let warnings = &identified.summary().warnings;
    assert!(write_study(&identified).is_none(), "{}", identified.summary());
    assert!(["cannot decide", "no model fits"].iter().any(|cause| warnings.concat().contains(cause)), "{warnings:?}");
}

#[test]
fn regulation_without_excitation_shows_the_controller() {
    let identified = fit_case("closed-loop", &build_settings());
    let summary = identified.summary();
    assert!(summary.closed_loop && summary.warnings.last().unwrap().contains("shows the controller"), "{summary}");
    assert!(!summary.fits && write_study(&identified).is_none());
}

#[test]
fn set_point_changes_show_the_plant_under_feedback() {
    for seed in 0..5 {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut inputs, mut outputs, mut state, mut disturbance, mut integral) =
            (vec![0.0; 3], Vec::new(), 0.0, 0.0, 0.0);
        for row in 0..1500 {
            disturbance = 0.99 * disturbance + 0.03 * generator.sample::<f64, _>(StandardNormal);
            let error = [0.0, 2.0, -1.0, 3.0, 0.0][row / 300] - *outputs.push_mut(state + disturbance);
            integral += error / 40.0;
            inputs.push(1.5 * (error + integral));
            state += (2.0 * inputs[row] - state) * rise(1.0, 40.0);
        }
        let identified = build_settings().run(build_log(inputs.split_off(3), outputs)).unwrap();
        let summary = identified.summary();
        assert!(summary.closed_loop && summary.fits, "{summary}");
        assert_close(&select_parameters(summary, ["gain", "lag", "delay"]), &[2.0, 40.0, 3.0], 0.15);
    }
}

#[test]
fn gaps_are_reported_and_no_input_is_assumed_across_them() {
    let model =
        "equations = \"y' = (20 + gain*u - y)/lag\"\ndelay = 'delay'\nparameters = { gain = 1, lag = 20, delay = 2 }";
    let fit = ["gain", "lag", "delay"].map(String::from).into();
    for settings in [build_settings(), Identify { model: Some(Document::new("own", model)), fit, ..build_settings() }] {
        let identified = fit_case("gaps", &settings);
        assert_close(&select_parameters(identified.summary(), ["gain", "lag", "delay"]), &[2.0, 40.0, 5.0], 0.03);
        assert!(
            identified.summary().notes.concat().contains("3 gaps (60 s after t = 130,"),
            "{}",
            identified.summary()
        );
        assert!(identified.summary().validation_rmse < 0.12);
    }
}

#[test]
fn a_smooth_input_is_interpolated_unless_it_is_said_to_be_held() {
    let model = "outputs = ['y']\nequations = \"y' = v; v' = (gain*u - y - 2*damping*lag*v)/lag^2\"
                 parameters = { gain = 1, lag = 0.002, damping = 0.1 }";
    let fit = ["gain", "lag", "damping"].map(String::from).into();
    for settings in [build_settings(), Identify { model: Some(Document::new("own", model)), fit, ..build_settings() }] {
        let summary = fit_case("smooth-input", &settings).summary().clone();
        let [lag, damping] = select_parameters(&summary, ["lag", "damping"]);
        assert_close(&[lag / 0.0023256, damping / 0.05], &[1.0; 2], 5e-3);
        assert!(
            summary.input_interpolation == Interpolation::Linear && summary.rmse < 1e-3 && summary.fits,
            "{summary}"
        );
        let held = fit_case("smooth-input", &Identify { input_interpolation: Some(Interpolation::Hold), ..settings });
        assert!(held.summary().input_interpolation == Interpolation::Hold && held.summary().rmse != summary.rmse);
    }
}

#[test]
fn an_initial_input_supplies_the_step_before_the_first_row() {
    let mut settings = Identify { inputs: vec!["pwm".into()], outputs: vec!["rpm".into()], ..Identify::default() };
    let error = settings.run(data("cases/logs/step-from-first-row.csv")).err().unwrap();
    assert!(error.to_string().contains("--initial-input"), "{error}");
    settings.initial_input = vec![0.0];
    let identified = fit_case("step-from-first-row", &settings);
    assert_close(&select_parameters(identified.summary(), ["gain", "lag"]), &[3.0, 0.25], 0.01);
    assert_eq!((identified.summary().rows, identified.times()[0]), (89, 0.0));

    // An oven that starts at room temperature, with the step on the first row.
    let outputs = (0..200).map(|row| 20.0 + 0.5 * 30.0 * rise(f64::from(row) - 4.0, 35.0)).collect();
    let oven =
        Identify { initial_input: vec![10.0], ..build_settings() }.run(build_log(vec![40.0; 200], outputs)).unwrap();
    assert_close(&select_parameters(oven.summary(), ["gain", "lag", "delay"]), &[0.5, 35.0, 4.0], 1e-3);
}

#[test]
fn tanks_with_square_roots_a_brim_or_no_operating_point_are_fitted() {
    for (model, fit) in [("plain", "k1,k2,k3,k4"), ("brim", "k1,k3,k4"), ("guarded", "k1,k3,k4")] {
        let model = Some(Document::new("tanks", &read_case(&format!("logs/tanks-{model}"))));
        let settings = Identify { model, fit: fit.split(',').map(String::from).collect(), ..build_settings() };
        let summary = fit_case("tanks", &settings).summary().clone();
        assert!(summary.fits && summary.rmse < 0.123, "{summary}");
    }
}

#[test]
fn a_fit_that_was_stored_without_the_newer_fields_opens() {
    let identified = fit_case("step-two-masses", &build_settings());
    let mut stored: Value = rmp_serde::from_slice(&identified.to_bytes().unwrap()[1..]).unwrap();
    let remove = |table: &mut Value, key: &str| assert!(table.as_object_mut().unwrap().remove(key).is_some(), "{key}");
    remove(&mut stored["record"], "breaks");
    ["closed_loop", "input_interpolation"].into_iter().for_each(|key| remove(&mut stored["summary"], key));
    stored["summary"]["candidates"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|candidate| remove(candidate, "has_drift"));
    let opened = Identified::from_bytes(&[vec![1], rmp_serde::to_vec_named(&stored).unwrap()].concat()).unwrap();
    assert_eq!((opened.model(), opened.starter_study("m")), (identified.model(), identified.starter_study("m")));
}
