//! Logs as people save them, and references that follow one.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use upright::{Identify, Result, Selection, Study, Timing};

use crate::support::{assert_close, data, number, trace_of};

/// A step of 1.5 at 2 s into a lag of 3 s with a gain of 2, every half second.
pub fn rows() -> impl Iterator<Item = [f64; 3]> {
    let row = |t: f64| [t, if t < 2.0 { 0.0 } else { 1.5 }, 1_200.0 - 3.0 * (-(t - 2.0).max(0.0) / 3.0).exp()];
    (0..40).map(move |index| row(0.5 * f64::from(index)))
}

pub fn written(head: &str, row: impl Fn([f64; 3]) -> String) -> String {
    rows().fold(head.into(), |text: String, values| text + &row(values) + "\n")
}

pub fn fitted(bytes: impl AsRef<[u8]>, [input, output]: [&str; 2], timing: Timing) -> Result<Value> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("log.csv"), bytes).unwrap();
    let identify = Identify { inputs: vec![input.into()], outputs: vec![output.into()], timing, ..Identify::default() };
    Ok(json!(identify.run(folder.path().join("log.csv"))?.summary()))
}

pub fn assert_true_plant(summary: &Value) {
    assert_close(&["gain", "lag"].map(|name| number(&summary["parameters"][name])), &[2.0, 3.0], 1e-3);
}

/// The summary of a fit to a log in `data/cases/logs`.
pub fn fit_case(name: &str, [input, output]: [&str; 2], encoding: Option<&str>) -> Result<Value> {
    let (inputs, outputs, encoding) = (vec![input.into()], vec![output.into()], encoding.map(String::from));
    let identify = Identify { inputs, outputs, encoding, ..Identify::default() };
    Ok(json!(identify.run(data(&format!("cases/logs/{name}")))?.summary()))
}

#[track_caller]
pub fn assert_parameter(summary: &Value, name: &str, expected: f64, tolerance: f64) {
    assert_close(&[number(&summary["parameters"][name]) / expected], &[1.0], tolerance);
}

#[test]
fn every_ordinary_way_of_saving_gives_the_same_plant() {
    let clean = written("t,u,y\n", |[t, u, y]| format!("{t},{u},{y:.6}"));
    let comma = |text: String| text.replace('.', ",");
    let clock = |t: f64| if t < 10.0 { format!("23:59:{:06.3}", 50.0 + t) } else { format!("00:00:{:06.3}", t - 10.0) };
    let named = [
        clean.clone(),
        clean.replace('\n', "\r"),
        format!("\u{feff}{}", clean.replace(',', "\t").replace('\n', "\t\r\n\r\n").to_uppercase()),
        clean.replace(',', "   ").replace("t   ", "# t (s)   "),
        comma(clean.replace(',', ";")),
        written("Oven, run 3\n# by the bench\n\nTime,u,y\nms,%,C\n", |[t, u, y]| format!("{},{u},{y:.6},", 1e3 * t)),
        written("time_us;\"Torque, Request\";u;y\n", |[t, u, y]| comma(format!("{};1.5;{u};{y:.6}", 1e6 * t))),
        written("t,u,y,state\n", |[t, u, y]| format!("{t} s,{u},\"1,{:.6}\",ON", y - 1e3)),
        written("boot ok\n", |[t, u, y]| format!("millis:{} u:{u} y:{y:.6}", 1e3 * t)),
        written("", |[t, u, y]| format!("t = {} ms, u = {u} %, y = {y:.6} C", 1e3 * t)),
        written("23:59:49.000 -> u,y\n", |[t, u, y]| format!("{} -> {u},{y:.6}", clock(t))),
        written("", |[t, u, y]| format!("[{}] u: {u}\ty: {y:.6}", clock(t))),
        written("when,u,y\n", |[t, u, y]| format!("2026-03-29T01:00:{t:04.1}+01:00,{u},{y:.6}")),
        written("when;u;y\n", |[t, u, y]| format!("31.12.2026 {};{u};{y:.6}", clock(t))),
        written("X,u,y,Start,Increment,\nSequence,Volt,Volt,-1e0,5e-1\n", |[t, u, y]| {
            format!("{},{u},{y:.6},", 2.0 * t)
        }),
        written("t,\"u\n(%)\",note,y\n", |[t, u, y]| format!("{t},{u},\"two\r\n\"\"lines\"\"\",{y:.6}")),
        written("pipe,t,u,y\n", |[t, u, y]| format!("a,{t},{u},{y:.6},5\" wide")) + "Total,390,54,47980\n",
        clean.replace("1.5,", "１．５,"),
        written("Sample Interval,0.5\nu,y\n", |[_, u, y]| format!("{u},{y:.6}")),
    ];
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bare = written("", |[t, u, y]| format!("{t:e},{u:e},{y:e},"));
    let by_name = named.iter().map(String::as_bytes).chain([&utf16[..]]).map(|bytes| (bytes, ["u", "y"]));
    for (bytes, columns) in by_name.chain([(bare.as_bytes(), ["2", "3"])]) {
        println!("{:.120}", String::from_utf8_lossy(bytes));
        let summary = fitted(bytes, columns, Timing::default()).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(summary["rows"], 40);
        assert_true_plant(&summary);
    }
}

#[test]
fn skipped_lines_are_counted() {
    let text = written("boot ok\nt,u,y\n", |[t, u, y]| match t {
        5.0 => format!("sensor 2 ready\n{t},{u},nan"),
        19.5 => format!("{t},1"),
        _ => format!("{t},{u},{y}"),
    });
    let summary = fitted(text, ["u", "y"], Timing::default()).unwrap();
    assert_true_plant(&summary);
    assert!(summary["notes"].to_string().contains("skipped 4 lines") && summary["rows"] == 38, "{summary}");
}

#[test]
fn a_truncated_last_row_is_skipped_with_a_note() {
    let summary = fit_case("truncated.csv", ["power", "temperature"], None).unwrap();
    assert_parameter(&summary, "delay", 7.13, 0.01);
    assert!(summary["notes"].to_string().contains("seems truncated") && summary["rows"] == 299, "{summary}");

    let texts = [
        written("t,u,y\n", |[t, u, y]| format!("{t},{u},{y:.6}")),
        written("t,u,y,state\n", |[t, u, y]| format!("{t},{u},{y:.6},ON")),
        written("t;u;y\n", |[t, u, y]| format!("{t};{u};{y:.8e}").replace('.', ",")),
        written("u,y,t\n", |[t, u, y]| format!("{u},{y:.6},12:00:{t:06.3}")),
    ];
    for text in texts.iter().map(|text| text.trim_end()) {
        for length in text.rfind('\n').unwrap() + 2..=text.len() {
            let summary = fitted(&text[..length], ["u", "y"], Timing::default()).unwrap();
            let is_skipped = summary["notes"].to_string().contains("skipped");
            assert_eq!(summary["rows"], if is_skipped { 39 } else { 40 });
            assert!(!is_skipped || length < text.len(), "a complete row was skipped: {summary}");
            // A row that lacks only its last decimals is within the signal's usual steps.
            assert_parameter(&summary, "lag", 3.0, 3e-3);
        }
    }
}

#[test]
fn an_oscilloscopes_time_may_have_only_a_unit() {
    let summary = fit_case("scope-blank-heading.csv", ["CH1", "CH2"], None).unwrap();
    assert_parameter(&summary, "gain", 1.0, 0.01);
    assert_parameter(&summary, "lag", 0.03, 0.01);
}

#[test]
fn doubtful_logs_are_refused_with_the_cause() {
    let log = |head: &str, time: fn(f64) -> f64| written(head, |[t, u, y]| format!("{},{u},{y}", time(t)));
    for (text, cause) in [
        (log("t,u,y\n", |t| t % 15.0), "log.csv:32:"),
        (log("t,u,y\n", f64::floor), "too coarse"),
        (log("sample,u,y\n", |t| 2.0 * t), "`--period`"),
        (log("t,u,why\n", |t| t), "unknown column `y`"),
        (log("t,y,y\n", |t| t).replace("t,y,y", "u,y,y"), "two columns"),
        (written("t;u;y\n", |[t, u, y]| format!("{};{};1,{:03}", 2.0 * t, 2.0 * u, y as u32 - 1_000)), "thousands"),
        (written("t,u,y\n", |[t, _, y]| format!("{t},1,{y}")), "never changes"),
        ("t,u,y\n0,0,1\n1,1,2\n".into(), "at least 20"),
        (String::new(), "no rows of numbers"),
    ] {
        let error = fitted(text, ["u", "y"], Timing::default()).unwrap_err();
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{cause}: {error}");
    }
    let given = Timing { period: Some(0.5), ..Timing::default() };
    assert_true_plant(&fitted(log("sample,u,y\n", |t| 2.0 * t), ["u", "y"], given).unwrap());
}

#[test]
fn a_reference_follows_a_log() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("wanted.csv"), "Time (ms);Level\n1000;0\n2000;0\n3000;1,5\n5000;-0,5\n").unwrap();
    let study = "plant.transfer = '1/(s + 1)'\nloop.period = 0.5\ncontrollers.none.kind = 'none'
        task = { duration = 5, reference.y = { log = 'wanted.csv', column = 'level' } }";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    let trace = trace_of(&Study::load(folder.path().join("study.toml")).unwrap(), Selection::default());
    assert_close(&trace["ref(y)"][..10], &[0.0, 0.0, 0.0, 0.75, 1.5, 1.0, 0.5, 0.0, -0.5, -0.5], 1e-12);
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig {
        cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_text_is_fitted_or_refused(text in r#"((t|u|y|1|-2|0\.5|12:00:01|2026-01-01|1/2/26|08:15| UTC| days|Mar|PT1S|µs|é|nan|[-,;:=>#"()\[\] \t]){0,9}\n){1,5}"#) {
        let text = format!("{text}{}", text.repeat(20));
        proptest::prop_assert!(fitted(text, ["1", "2"], Timing::default()).err().is_none_or(|error| error.is_bad_input()));
    }
}
