//! The command itself.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_upright"));
    command.current_dir(folder).args(arguments.split(' '));
    command
}

pub fn upright(folder: &Path, arguments: &str) -> Output {
    command(folder, arguments).output().unwrap()
}

pub fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_main_job_prints_a_verdict_and_writes_its_files() {
    let folder = TempDir::new().unwrap();
    let text = printed(upright(folder.path(), "run double-pendulum"));
    assert!(text.contains("901 of 2000") && text.contains("Verdict"), "{text}");
    let read = |file: &str| fs::read_to_string(folder.path().join("results/double-pendulum").join(file)).unwrap();
    assert_eq!(
        read("cases.csv")
            .lines()
            .filter(|line| line.starts_with("nominal,lqr,") && line.contains(",succeeded,"))
            .count(),
        901
    );
    assert!(
        read("figures/recovered.network.svg").starts_with("<svg")
            && read("controllers/network.json").contains("\"format\": 1")
    );
    let summary: serde_json::Value = serde_json::from_str(&read("summary.json")).unwrap();
    let figure = |scenario: &str, name: &str, key: &str| summary["results"][scenario][name][key].as_f64().unwrap();
    for (name, least) in [("refined", 0.91), ("retuned", 0.88), ("switch", 0.88)] {
        assert!(figure("nominal", name, "success_rate") >= least, "{name}");
    }
    for name in ["refined", "switch"] {
        assert!(figure("near", name, "survivor_cost") <= 1.02 * figure("near", "lqr", "survivor_cost"), "{name}");
    }
    assert!(read("figures/regions.svg").contains("refined"));
    let export = "export results/double-pendulum/controllers/refined.json --to c --out c";
    assert!(printed(upright(folder.path(), export)).contains("refined"));

    let report = read("report.html");
    let order = ["Verdict", "Animation", "Responses", "Training", "Recovered starts", "Margins"]
        .map(|title| report.find(&format!("<h2>{title}")).unwrap());
    assert!(order.is_sorted() && !report.contains("src=") && report.len() < 5_000_000);
    let pair = crate::support::builtin("double-pendulum").split("[controllers.refined]").next().unwrap();
    fs::write(folder.path().join("pair.toml"), pair).unwrap();
    printed(upright(folder.path(), "run pair.toml"));
    assert!(fs::metadata(folder.path().join("results/pair/report.html")).unwrap().len() < 1_000_000);

    let again = "simulate double-pendulum --controller network --case 7";
    let csv = printed(upright(folder.path(), again));
    assert!(csv.starts_with("t,x,theta1,theta2,v,omega1,omega2,u\n0.0,"));
    assert_eq!(csv, printed(upright(folder.path(), &format!("{again} --from results/double-pendulum"))));
}

#[test]
fn results_are_bit_identical_across_threads_and_instruction_sets() {
    let folder = TempDir::new().unwrap();
    let study = "plant = { model = 'double-pendulum', parameters.m2 = [0.1, 0.2] }
        loop = { period = 0.01, limits.u = [-30, 30], noise.x = 1e-4, input_delay = [0, 0.012] }
        task = { duration = 1, cases = 300, start.theta1 = [-0.3, 0.3], fail = 'abs(x) > 0.4' }
        tuning = { cases = 5, budget = 1e5, max_sensitivity = false }
        controllers.lqr = { kind = 'lqr', q = [10, 150, 200, 5, 30, 15] }
        controllers.gain.kind = 'gain'
        controllers.net = { kind = 'network', teacher = 'lqr', steps = 200, batch_norm = true }";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    let results = |arguments: &str, level: &str| {
        let json = printed(
            command(folder.path(), &format!("run study.toml --json --out out {arguments}"))
                .env("UPRIGHT_SIMD", level)
                .output()
                .unwrap(),
        );
        let files = ["summary.json", "cases.csv", "controllers/net.json", "report.html"]
            .map(|file| fs::read_to_string(folder.path().join("out").join(file)).unwrap());
        assert_eq!(json, files[0]);
        files
    };
    let expected = results("--threads 1", "");
    for level in upright_graph::SimdLevel::available() {
        assert!(results("--threads 3", level.name()) == expected, "{}", level.name());
    }
    assert!(results("--seed 2", "")[1] != expected[1]);
}

#[test]
fn new_lists_and_copies_but_never_overwrites() {
    let folder = TempDir::new().unwrap();
    let list = printed(upright(folder.path(), "new"));
    for study in upright::STUDIES {
        assert!(list.contains(study.name));
        upright::Study::load(study.name).unwrap();
    }
    printed(upright(folder.path(), "new quadrotor --model"));
    let model = folder.path().join("quadrotor-model.toml");
    fs::write(&model, fs::read_to_string(&model).unwrap().replace("g = 9.81", "g = 0")).unwrap();
    assert_eq!(upright(folder.path(), "new quadrotor").status.code(), Some(2));
    let analysis: Value =
        serde_json::from_str(&printed(upright(folder.path(), "analyze quadrotor.toml --json"))).unwrap();
    assert_eq!(analysis["operating_point"]["left"], 0.0);
    assert!(printed(upright(folder.path(), "analyze heater")).contains("ultimate gain"));
}

#[test]
fn the_status_tells_bad_input_from_a_failed_job() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("study.toml"), "plant.transfer = '1/s'\ncontrollers.none.kind = 'none'").unwrap();
    fs::write(folder.path().join("huge.toml"), "#".repeat(3 << 20)).unwrap();
    for (arguments, status, message) in [
        ("run double-pendulm", 2, "did you mean `double-pendulum`?"),
        ("run missing.toml", 2, "cannot read missing.toml"),
        ("run huge.toml", 2, "limit of 2 MiB"),
        ("run study.toml --threads 0", 2, "--threads"),
        ("simulate study.toml --case 1", 2, "cases 0 to 0"),
        ("simulate study.toml --controller nome", 2, "did you mean `none`?"),
        ("run study.toml --out study.toml", 1, "cannot write study.toml"),
    ] {
        let output = upright(folder.path(), arguments);
        assert_eq!(output.status.code(), Some(status), "{arguments}");
        assert!(output.stdout.is_empty() && String::from_utf8_lossy(&output.stderr).contains(message), "{arguments}");
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let folder = TempDir::new().unwrap();
    let study = "plant.transfer = '1/s'\nloop.period = 1\ntask = { duration = 1e8, start.y = 1 }\ncontrollers.none.kind = 'none'";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    let mut child =
        command(folder.path(), "simulate study.toml").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn help_and_completions_know_every_command_and_pipes_get_no_colour() {
    let folder = TempDir::new().unwrap();
    for arguments in ["--help", "completions bash", "completions zsh", "completions fish", "completions powershell"] {
        let text = printed(upright(folder.path(), arguments));
        assert!(text.contains("identify") && text.contains("export") && !text.contains('\x1b'), "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_earlier_results() {
    let folder = TempDir::new().unwrap();
    printed(upright(folder.path(), "run heater --out out"));
    let listing = || {
        (
            fs::read(folder.path().join("out/summary.json")).unwrap(),
            fs::read_dir(folder.path().join("out")).unwrap().count(),
        )
    };
    let before = listing();
    // Past this cap on a file's size, a write fails as it does on a full disk.
    let capped =
        format!("trap '' XFSZ; ulimit -f 20; exec '{}' run heater --out out --seed 2", env!("CARGO_BIN_EXE_upright"));
    let output = Command::new("sh").args(["-c", &capped]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("cannot write"));
    assert!(listing() == before);
    let copy = capped.replace("-f 20", "-f 0").replace("run heater --out out --seed 2", "new heater");
    assert_eq!(
        Command::new("sh").args(["-c", &copy]).current_dir(folder.path()).output().unwrap().status.code(),
        Some(1)
    );
    assert!(!folder.path().join("heater.toml").exists());
}

#[test]
fn of_runs_into_one_folder_one_is_left_whole() {
    let folder = TempDir::new().unwrap();
    let study = "plant.transfer = '1/s'\ntask.start.y = [-1, 1]\ncontrollers.a = { kind = 'gain', k = [1] }";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    let start = |seed| {
        command(folder.path(), &format!("run study.toml --out out --seed {seed}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    [1, 2, 3, 4, 5, 6].map(start).into_iter().for_each(|run| drop(printed(run.wait_with_output().unwrap())));
    let files = |out: &str| {
        ["summary.json", "cases.csv", "report.html"]
            .map(|file| fs::read_to_string(folder.path().join(out).join(file)).unwrap())
    };
    let seed = serde_json::from_str::<Value>(&files("out")[0]).unwrap()["seed"].clone();
    printed(upright(folder.path(), &format!("run study.toml --out alone --seed {seed}")));
    assert!(files("out") == files("alone"));
}
