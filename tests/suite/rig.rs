//! `drive`, through real pseudo-terminals: against the simulated rig, a rig that misbehaves, and the Arduino sketch.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use serialport::{SerialPort, TTYPort};
use tempfile::TempDir;

use crate::cli::{command, printed, upright};
use crate::export::shell;
use crate::support::{assert_close, builtin, data, last, run, trace};

fn spawn(folder: &Path, arguments: &str) -> Child {
    command(folder, arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A column of the log, which must be whole.
pub fn logged(folder: &Path, name: &str) -> Vec<f64> {
    let text = fs::read_to_string(folder.join("drive-1.csv")).unwrap();
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split(',').collect()).collect();
    assert!(text.ends_with('\n') && rows.iter().all(|row| row.len() == rows[0].len()));
    let column = rows[0].iter().position(|own| *own == name).unwrap();
    rows[1..].iter().map(|row| row[column].parse().unwrap()).collect()
}

#[test]
fn drive_balances_the_simulated_double_pendulum() {
    let folder = TempDir::new().unwrap();
    let text = builtin("double-pendulum").split("[controllers.refined]").next().unwrap().replace("2000", "20");
    let results = run(&text);
    results.write(folder.path()).unwrap();
    fs::write(folder.path().join("study.toml"), &text).unwrap();
    let case = results
        .outcomes("nominal", "network")
        .unwrap()
        .iter()
        .position(|one| one.status == upright::Status::Succeeded)
        .unwrap();

    let mut rig = spawn(folder.path(), &format!("rig study.toml --fast --case {case}"));
    let mut lines = BufReader::new(rig.stdout.take().unwrap()).lines().map(Result::unwrap);
    let report =
        printed(upright(folder.path(), &format!("drive controllers/network.json --port {}", lines.next().unwrap())));
    assert!(
        report.contains("1600") && report.contains("latency") && lines.collect::<String>().contains("succeeded"),
        "{report}"
    );
    assert!(rig.wait().unwrap().success() && last(&logged(folder.path(), "theta2")).abs() < 0.01);

    let selection = upright::Selection { controller: Some("network"), case, ..Default::default() };
    let tested = crate::support::trace_of(&crate::support::study(&text), selection);
    assert_close(&logged(folder.path(), "u"), &tested["u"][..1600], 1e-4);
}

pub const STUDY: &str = "
    plant.transfer = '1/(0.1*s + 1)'
    loop = { period = 0.01, limits.u = [0, 1] }
    task = { reference.y = 0.5, duration = 1 }
    safety = { cut_out = 'y > 5', command.u = 0.25 }
    controllers.pid = { kind = 'pid', kp = 1, ki = 10 }";

/// `drive`, and the other end of its port.
struct Bench {
    folder: TempDir,
    port: BufReader<TTYPort>,
    drive: Child,
    _far_end: TTYPort,
}

impl Bench {
    fn new(options: &str) -> Self {
        Self::with_port_path(options, |_, terminal| terminal)
    }

    /// `choose_path` takes the directory and the pseudo-terminal's path, and gives the path that `drive` opens.
    fn with_port_path(options: &str, choose_path: fn(&Path, String) -> String) -> Self {
        // A child that inherited another test's port would keep it from being lost.
        let (folder, (near, far)) = (TempDir::new().unwrap(), TTYPort::pair().unwrap());
        let (mut port, path) = (near.try_clone_native().unwrap(), choose_path(folder.path(), far.name().unwrap()));
        drop(near);
        port.set_timeout(Duration::from_secs(20)).unwrap();
        run(STUDY).write(folder.path()).unwrap();
        let drive = spawn(folder.path(), &format!("drive controllers/pid.json --port {path}{options}"));
        Self { folder, port: BufReader::new(port), drive, _far_end: far }
    }

    /// After the handshake and three samples.
    fn running() -> Self {
        let mut bench = Self::new(" --reference 0.5");
        bench.expect("HELLO 1");
        bench.port.get_mut().write_all(b"booting\r\n\xff\x00\n").unwrap();
        bench.say("RIG 1 0.01 y u");
        bench.answer_until_start(Duration::ZERO);
        (0..3).for_each(|sequence| drop(bench.exchange(sequence, "0.1")));
        bench
    }

    /// Answers each `HELLO` after `latency`.
    fn answer_until_start(&mut self, latency: Duration) {
        loop {
            match &self.expect("")[..] {
                "START" => return,
                "HELLO 1" => {
                    std::thread::sleep(latency);
                    self.say("RIG 1 0.01 y u");
                }
                _ => {}
            }
        }
    }

    /// Returns the lines that arrive before the first silence of `duration`.
    fn read_until_silence(&mut self, duration: Duration) -> Vec<String> {
        self.port.get_mut().set_timeout(duration).unwrap();
        let lines = self.port.by_ref().lines().map_while(Result::ok).collect();
        self.port.get_mut().set_timeout(Duration::from_secs(20)).unwrap();
        lines
    }

    fn say(&mut self, body: &str) {
        let checksum = crc::Crc::<u16>::new(&crc::CRC_16_IBM_3740).checksum(body.as_bytes());
        self.port.get_mut().write_all(format!("{body}*{checksum:X}\r\n").as_bytes()).unwrap();
    }

    /// Reads on to a line that starts so, and returns its rest.
    fn expect(&mut self, start: &str) -> String {
        let mut lines = self.port.by_ref().lines().map(Result::unwrap);
        lines.find_map(|line| Some(line.strip_prefix(start)?.split('*').next()?.trim().into())).unwrap()
    }

    fn exchange(&mut self, sequence: u32, y: &str) -> String {
        self.say(&format!("Y {sequence} 1200 {y}"));
        self.expect(&format!("U {sequence} "))
    }

    /// The safe command must come, and then this status and these words. Returns the times in the log.
    fn ends(mut self, status: i32, words: &str) -> Vec<f64> {
        let is_another_rig = status == 2;
        assert_eq!(self.expect("STOP"), if is_another_rig { "" } else { "0.25" });
        let output = self.drive.wait_with_output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(status) && text.contains(words), "{text}");
        assert_eq!(self.folder.path().join("drive-1.csv").exists(), !is_another_rig);
        if is_another_rig { Vec::new() } else { logged(self.folder.path(), "t") }
    }
}

#[test]
fn silence_stops_it() {
    assert_eq!(Bench::running().ends(1, "silent").len(), 3);
}

#[test]
fn a_slow_link_is_named_when_commands_come_late() {
    // The rig's watchdog stops it; the rig goes on; and the run ends after one late command.
    for (late_count, status, words) in [(3, 1, "watchdog"), (4, 1, "error: commands came too late"), (1, 0, "warning")]
    {
        let mut bench = Bench::new("");
        bench.answer_until_start(Duration::from_millis(16));
        bench.say("Y 0 0 0.1");
        (1..=late_count).for_each(|sequence| bench.say(&format!("Y {sequence} -1 0.1")));
        if status == 0 {
            bench.say("END");
        }
        assert_eq!(bench.expect("STOP"), "0.25");
        let output = bench.drive.wait_with_output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && error.contains(words), "{error}");
        assert!(error.matches("latency timer").count() == 1 && !error.contains("silent"), "{error}");
    }
}

#[test]
fn a_rig_that_is_slow_only_in_the_handshake_runs() {
    let mut bench = Bench::new(" --duration 0.1");
    bench.answer_until_start(Duration::from_millis(50));
    (0..10).for_each(|sequence| drop(bench.exchange(sequence, "0.1")));
    bench.say("END");
    assert_eq!(bench.ends(0, "ms in the handshake").len(), 10);
}

#[test]
fn a_real_port_gets_no_byte_while_its_board_boots() {
    let mut bench = Bench::with_port_path("", |directory, terminal| {
        std::os::unix::fs::symlink(terminal, directory.join("port")).unwrap();
        "port".into()
    });
    assert_eq!(bench.read_until_silence(Duration::from_millis(1200)), [""; 0]);
    bench.answer_until_start(Duration::ZERO);
    bench.say("END");
    bench.ends(0, "sent");
}

#[test]
#[ignore = "waits for eight seconds"]
fn a_bootloader_that_each_byte_restarts_gets_a_pause() {
    let mut bench = Bench::new("");
    bench.expect("HELLO");
    assert!(bench.read_until_silence(Duration::from_secs(4)).iter().all(|line| !line.starts_with("STOP")));
    bench.answer_until_start(Duration::ZERO);
    bench.say("END");
    bench.ends(0, "sent");
}

#[test]
fn garbage_stops_it() {
    let mut bench = Bench::running();
    bench.port.get_mut().write_all(b"Y 3 0 0.1*0000\n\x80\x81\nY\n*\n").unwrap();
    assert_eq!(bench.ends(1, "garbage").len(), 3);
}

#[test]
fn a_cut_out_stops_it() {
    let mut bench = Bench::running();
    assert_eq!(bench.exchange(3, "6"), "0.25");
    assert_eq!(bench.ends(1, "cut out at 0.03 s").len(), 4);
}

#[test]
fn a_dead_sensor_stops_it() {
    let mut bench = Bench::running();
    let held = bench.exchange(3, "0.1");
    assert_eq!([4, 5, 6, 7].map(|sequence| bench.exchange(sequence, "nan")), [&held, &held, &held, "0.25"]);
    bench.ends(1, "not finite");
}

#[test]
fn ctrl_c_stops_it() {
    let bench = Bench::running();
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", bench.drive.id())]).status().unwrap();
    assert_eq!(bench.ends(0, "sent").len(), 3);
}

#[test]
fn a_lost_port_stops_it() {
    let Bench { folder, port, drive, _far_end } = Bench::running();
    drop(port);
    let output = drive.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(1) && text.contains("port was lost") && text.contains("NOT sent"), "{text}");
    assert_eq!(logged(folder.path(), "t").len(), 3);
}

#[test]
fn missed_periods_are_counted_and_a_restart_stops_it() {
    let mut bench = Bench::running();
    bench.port.get_mut().write_all(b"Y 3 0 0.1*0000\n").unwrap();
    bench.exchange(4, "0.1");
    bench.say("Y 5 -1 0.1");
    bench.say("Y 0 0 0.1");
    assert_eq!(bench.ends(1, "missed periods      2"), [0.0, 0.01, 0.02, 0.04, 0.05]);
}

#[test]
fn the_handshake_refuses_another_rig_and_takes_over_from_a_manual_command() {
    for (rig, cause) in [("RIG 1 0.02 y u", "period"), ("RIG 1 0.01 y,z u", "outputs"), ("RIG 2 0.01 y u", "protocol")]
    {
        let mut bench = Bench::new("");
        bench.expect("HELLO");
        bench.say(rig);
        assert!(bench.ends(2, cause).is_empty());
    }
    let mut bench = Bench::new(" --duration 0.01");
    bench.expect("HELLO");
    bench.say("RIG 1 0.01 y u 0.75");
    assert_eq!(bench.exchange(0, "0.3"), "0.75");
    bench.say("Y 1 0 0.3");
    assert_eq!(bench.ends(0, "sent"), [0.0]);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_sketch_follows_drive_and_its_watchdog_outlives_it() {
    let Bench { folder, port, mut drive, _far_end } = Bench::new(" --reference 0.5");
    drive.kill().and_then(|()| drive.wait()).unwrap();
    fs::copy(data("board.h"), folder.path().join("board.h")).unwrap();
    fs::copy(data("../../../examples/rig/rig.ino"), folder.path().join("rig.cpp")).unwrap();
    shell(folder.path(), "c++ -Wall -Wextra -Werror -include board.h rig.cpp -o board");
    let mut board = std::process::Command::new(folder.path().join("board"));
    let mut board = board.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut from_port, mut to_board) = (port.into_inner(), board.stdin.take().unwrap());
    let (mut from_board, mut to_port) = (board.stdout.take().unwrap(), from_port.try_clone_native().unwrap());
    std::thread::spawn(move || std::io::copy(&mut from_port, &mut to_board));
    std::thread::spawn(move || std::io::copy(&mut from_board, &mut to_port));

    let mut drive = spawn(
        folder.path(),
        &format!("drive controllers/pid.json --port {} --reference 0.5", _far_end.name().unwrap()),
    );
    let mut pin =
        BufReader::new(board.stderr.take().unwrap()).lines().map(|line| line.unwrap().parse::<f64>().unwrap());
    let first: Vec<f64> = pin.by_ref().take(2).collect();
    assert_eq!(first, [0.0, (255.0 * trace(STUDY)["u"][0]).floor()]);
    // Killed, it sends nothing more.
    drive.kill().and_then(|()| drive.wait()).unwrap();
    assert!(pin.any(|level| level == 0.0));
    board.kill().and_then(|()| board.wait()).unwrap();
}
