//! `drive` against the sketch, built with the Arduino core and run by simavr. `.ci/run` installs those.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

use crate::avr::{MEGA, PLATFORM, UNO, build_simulator, build_sketch};
use crate::cli::{command, printed, upright};
use crate::export::shell;
use crate::rig::{STUDY, logged};
use crate::support::{last, run};

const SKETCH: &str = include_str!("../../examples/rig/rig.ino");

/// A simulated board, with the controller of `STUDY` in its directory.
struct Board {
    directory: TempDir,
    simulator: Child,
    /// The path of its pseudo-terminal. `drive` takes the link to it, `port`, for a real port.
    terminal: String,
    /// Each duty cycle of pin 9, from 0 to 255.
    duties: Lines<BufReader<ChildStdout>>,
}

impl Board {
    fn new(mcu: &str, sketch: &str, latency_ms: u32, study: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path();
        run(study).write(path).unwrap();
        build_simulator(path, "board");
        build_sketch(path, mcu, sketch);
        let mut simulator = Command::new(path.join("board"));
        simulator.current_dir(path).args([mcu, "firmware.bin", &latency_ms.to_string()]);
        if mcu == MEGA {
            let bootloader = format!("{PLATFORM}/bootloaders/stk500v2/stk500boot_v2_mega2560.hex");
            shell(path, &format!("avr-objcopy -I ihex -O binary {bootloader} bootloader.bin"));
            simulator.args(["bootloader.bin", "3E000"]);
        }
        let mut simulator = simulator.stdout(Stdio::piped()).spawn().unwrap();
        let mut duties = BufReader::new(simulator.stdout.take().unwrap()).lines();
        let terminal = duties.next().unwrap().unwrap();
        std::os::unix::fs::symlink(&terminal, path.join("port")).unwrap();
        Self { directory, simulator, terminal, duties }
    }

    fn format_drive_arguments(port: &str, duration: f64) -> String {
        format!("drive controllers/pid.json --port {port} --reference 0.5 --duration {duration}")
    }

    /// The report of a run that must end well, and miss no period.
    fn drive(&self, port: &str, duration: f64) -> String {
        let report = printed(upright(self.directory.path(), &Self::format_drive_arguments(port, duration)));
        assert!(report.contains("missed periods      0") && report.contains("garbled lines       0"), "{report}");
        report
    }

    /// Every remaining duty cycle, until the simulator ends.
    fn collect_duties(mut self) -> Vec<u8> {
        let duties = self.duties.map(|line| line.unwrap().parse().unwrap()).collect();
        assert!(self.simulator.wait().unwrap().success());
        duties
    }
}

#[test]
#[ignore = "needs avr-gcc, the Arduino core and simavr"]
fn an_uno_follows_the_reference_and_stops_safe() {
    let board = Board::new(UNO, SKETCH, 1, STUDY);
    board.drive("port", 1.0);
    let measured = logged(board.directory.path(), "y");
    assert!(measured.len() == 100 && measured[0] == 0.0 && (last(&measured) - 0.5).abs() < 0.01, "{measured:?}");
    let duties = board.collect_duties();
    assert!(matches!(duties[..], [.., 120..=135, 0]), "{duties:?}");
}

#[test]
#[ignore = "needs avr-gcc, the Arduino core and simavr"]
fn the_watchdog_of_an_uno_outlives_drive() {
    let mut board = Board::new(UNO, SKETCH, 1, STUDY);
    let mut drive = command(board.directory.path(), &Board::format_drive_arguments(&board.terminal, 1e3));
    let mut drive = drive.spawn().unwrap();
    assert_ne!(board.duties.next().unwrap().unwrap(), "0");
    drive.kill().and_then(|()| drive.wait()).unwrap();
    assert_eq!(board.collect_duties().last(), Some(&0));
}

#[test]
#[ignore = "needs avr-gcc, the Arduino core and simavr"]
fn a_mega_leaves_its_bootloader_and_answers() {
    let board = Board::new(MEGA, SKETCH, 1, STUDY);
    board.drive("port", 0.1);
    assert_eq!(logged(board.directory.path(), "t").len(), 10);
    board.collect_duties();
}

#[test]
#[ignore = "needs avr-gcc, the Arduino core and simavr"]
fn an_ftdi_latency_is_named_and_a_longer_period_tolerates_it() {
    let board = Board::new(UNO, SKETCH, 16, STUDY);
    let output = upright(board.directory.path(), &Board::format_drive_arguments(&board.terminal, 1.0));
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && error.contains("latency timer") && !error.contains("silent"), "{error}");
    board.collect_duties();

    let (sketch, study) = (SKETCH.replace("= 10000;", "= 25000;"), STUDY.replace("0.01", "0.025"));
    let board = Board::new(UNO, &sketch, 16, &study);
    board.drive(&board.terminal, 0.5);
    board.collect_duties();
}

#[test]
#[ignore = "needs avr-gcc, the Arduino core and simavr"]
fn the_sketch_sends_six_digits_of_any_magnitude() {
    let values = [2.4e-7, -1.234567e-3, 0.09999999, 0.1234567, 0.0, -1.0, 4.321987, -16777215.0, -5e9, -3e38, 2e-37];
    let table = values.map(|value: f64| format!("{value:e}")).join(", ");
    let measurement =
        format!("0;\n  static const float values[] = {{{table}}};\n  static int i;\n  *outputs = values[i++]");
    let sketch = SKETCH.replace("analogRead(A0) / 1023.0f", &measurement);
    let board = Board::new(UNO, &sketch, 1, STUDY);
    board.drive(&board.terminal, 0.105);
    let received = logged(board.directory.path(), "y");
    let is_close = |(actual, expected): (&f64, f64)| (actual - expected).abs() <= 5e-6 * expected.abs();
    assert!(received.len() == values.len() && received.iter().zip(values).all(is_close), "{received:?}");
    board.collect_duties();
}
