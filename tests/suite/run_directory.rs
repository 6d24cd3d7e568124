//! What `run` and `export` do to the files around them.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{read_case, study};

fn run_command(directory: &Path, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_upright")).current_dir(directory).args(arguments.split(' ')).output().unwrap()
}

/// Runs `text` as `keep.toml`, and returns the exit status and the standard error.
fn run_study(directory: &Path, text: &str, options: &str) -> (i32, String) {
    fs::write(directory.join("keep.toml"), text).unwrap();
    let output = run_command(directory, &format!("run keep.toml{options}"));
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn list_files(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_run_does_not_overwrite_a_file_that_its_study_reads() {
    let (directory, text) = (TempDir::new().unwrap(), read_case("verdict/keep"));
    let (directory, first) = (directory.path(), text.split("controllers.before").next().unwrap());
    assert_eq!(run_study(directory, first, "").0, 0);
    let saved = directory.join("results/keep/controllers/pid.json");
    let before = fs::read(&saved).unwrap();
    let (status, message) = run_study(directory, &text, " --seed 2");
    assert!(status == 2 && message.contains("would overwrite"), "{message}");
    assert_eq!((fs::read(&saved).unwrap(), run_study(directory, &text, " --out other").0), (before, 0));

    let starts = directory.join("cases.csv");
    fs::write(&starts, "y\n1\n2\n").unwrap();
    assert_eq!(run_study(directory, &format!("{first}task.starts = 'cases.csv'"), " --out .").0, 2);
    let results = study(&format!("{first}task.starts = '{}'", starts.display())).run().unwrap();
    assert!(results.write(directory).unwrap_err().is_bad_input());
    assert_eq!(fs::read_to_string(starts).unwrap(), "y\n1\n2\n");
}

#[test]
fn an_earlier_runs_controller_moves_aside_and_a_failed_design_gives_status_one() {
    let directory = TempDir::new().unwrap();
    let (directory, plant) =
        (directory.path(), "plant.transfer = 'exp(-3*s)/(s - 1)'\ncontrollers.kept.kind = 'none'\n");
    let controllers = directory.join("results/keep/controllers");
    for _ in 0..2 {
        run_study(directory, &format!("{plant}controllers.pid = {{ kind = 'pid', kp = 2 }}"), "");
        fs::write(controllers.join("mine.json"), "{}").unwrap();
        let (status, message) = run_study(directory, &format!("{plant}controllers.pid.kind = 'pid'"), "");
        assert!(status == 1 && message.contains("controller `pid`: no tuning"), "{message}");
    }
    assert_eq!(list_files(&controllers), ["kept.json", "mine.json"]);
    assert_eq!(list_files(&directory.join("results/keep/earlier-controllers")), ["pid.2.json", "pid.json"]);
    let summary: Value =
        serde_json::from_slice(&fs::read(directory.join("results/keep/summary.json")).unwrap()).unwrap();
    assert!(summary["controllers"]["pid"]["error"].is_string() && summary["results"]["nominal"]["kept"].is_object());
}

#[test]
fn two_controllers_never_export_to_one_name() {
    let directory = TempDir::new().unwrap();
    let (directory, names) = (directory.path(), ["a-b", "a_b", "a_b_test", "甲", "乙"]);
    let controllers: String = names.iter().map(|name| format!("controllers.'{name}'.kind = 'none'\n")).collect();
    run_study(directory, &format!("plant.transfer = '1/(s + 1)'\n{controllers}"), "");
    let export =
        |file: &str| run_command(directory, &format!("export {file}.json --to c --out firmware")).status.code();
    for name in names.iter().chain(&names) {
        assert_eq!(export(&format!("results/keep/controllers/{name}")), Some(0), "{name}");
    }
    let files = list_files(&directory.join("firmware"));
    assert!(files.len() == 3 * names.len() && files.contains(&"a_b.h".into()), "{files:?}");
    fs::copy(directory.join("results/keep/controllers/a-b.json"), directory.join("a+b.json")).unwrap();
    assert_eq!(export("a+b"), Some(2));
}
