//! Exported C on simulated chips: whether it fits an Uno, and how long a step takes. `--nocapture` prints the figures.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use tempfile::TempDir;
use upright::{Controller, Export, StepTime, Target};

use crate::avr::{ARDUINO_OPTIONS, UNO, build_firmware, build_simulator};
use crate::export::{ARM_COMPILER, ARM_EMULATOR, ARM_LINKING, KINDS, shell};
use crate::support::{data, run};

/// What the bootloader leaves of an Uno's flash.
const UNO_FLASH_BYTES: usize = 32_256;

/// A 2-20-20-1 network, whose weights alone would fill an Uno's RAM.
fn train_wide_network() -> Controller {
    let results = run("
        plant = { inputs = ['u'], equations = \"x' = v\\nv' = u\" }
        loop = { period = 0.05, limits.u = [-1, 1] }
        task = { duration = 10, cases = 4, start = { x = [-1, 1] } }
        controllers.lqr = { kind = 'lqr' }
        controllers.wide = { kind = 'network', teacher = 'lqr', hidden = [20, 20], steps = 300 }");
    results.controller("wide").unwrap().clone()
}

/// Exports each kind as `law` with the default settings, and checks it.
fn check_each_kind(check: impl Fn(&str, &Path, StepTime) + Sync) {
    let controllers = [&KINDS[..], &[("wide".into(), train_wide_network())]].concat();
    controllers.par_iter().for_each(|(name, controller)| {
        let directory = TempDir::new().unwrap();
        let exported = controller.export(Export::new(Target::C, "law"), directory.path()).unwrap();
        check(name, directory.path(), exported.step_time);
    });
}

#[track_caller]
fn assert_estimate_holds(name: &str, estimated: f64, measured: f64) {
    assert!((0.75..1.25).contains(&(estimated / measured)), "{name}: estimated {estimated} s, measured {measured} s");
}

/// A run of the self-test on an Uno.
struct UnoRun {
    serial_output: String,
    exit_status: usize,
    flash_bytes: usize,
    /// Static data and the peak stack.
    ram_bytes: usize,
    /// Of the slowest call of `law_step`, or 0 if that was inlined.
    step_seconds: f64,
}

fn run_on_uno(simulator: &Path, directory: &Path, options: &str) -> UnoRun {
    let parse_numbers = |text: &str| text.split_whitespace().flat_map(str::parse).collect::<Vec<usize>>();
    build_firmware(directory, UNO, &format!("{options} -std=gnu11 -Wall -Wextra -Werror law.c law_test.c"));
    let sizes = parse_numbers(&shell(directory, "avr-size firmware.elf"));
    let symbols = shell(directory, "avr-nm firmware.elf");
    let address = symbols.lines().find_map(|line| line.strip_suffix(" T law_step")).unwrap_or("FFFFF");
    let output = shell(directory, &format!("{} {UNO} firmware.bin {address}", simulator.join("profile").display()));
    let (serial_output, figures) = output.trim_end().rsplit_once('\n').unwrap();
    let [exit_status, stack_bytes, max_cycles] = parse_numbers(figures)[..] else { panic!("{output}") };
    UnoRun {
        serial_output: serial_output.trim().into(),
        exit_status,
        flash_bytes: sizes[0] + sizes[1],
        ram_bytes: sizes[1] + sizes[2] + stack_bytes,
        step_seconds: max_cycles as f64 / 16e6,
    }
}

#[test]
#[ignore = "needs avr-gcc and simavr"]
fn the_default_self_test_of_every_kind_passes_on_an_uno() {
    let simulator = TempDir::new().unwrap();
    build_simulator(simulator.path(), "profile");
    check_each_kind(|name, directory, estimate| {
        let UnoRun { serial_output, exit_status, flash_bytes, ram_bytes, step_seconds } =
            run_on_uno(simulator.path(), directory, "-Os");
        println!(
            "Uno, {name}: flash {flash_bytes}, RAM {ram_bytes}, step {:.2} ms, estimated {:.2} ms; {serial_output}",
            1e3 * step_seconds,
            1e3 * estimate.avr
        );
        assert!(exit_status == 0 && serial_output.starts_with("law: passed"), "{name}: {serial_output}");
        assert!(flash_bytes <= UNO_FLASH_BYTES && ram_bytes < 1024, "{name}: flash {flash_bytes}, RAM {ram_bytes}");
        assert_estimate_holds(name, estimate.avr, step_seconds);
    });
}

#[test]
#[ignore = "needs avr-gcc and simavr"]
fn the_self_test_builds_as_arduino_does_and_notices_a_changed_weight() {
    let directory = TempDir::new().unwrap();
    let path = directory.path();
    build_simulator(path, "profile");
    train_wide_network().export(Export::new(Target::C, "law"), path).unwrap();
    let original = run_on_uno(path, path, ARDUINO_OPTIONS);
    assert!(original.exit_status == 0 && original.serial_output.contains("passed"), "{}", original.serial_output);

    let source = fs::read_to_string(path.join("law.c")).unwrap();
    fs::write(path.join("law.c"), source.replace("bias3[1] OWN_FLASH = {", "bias3[1] OWN_FLASH = {0.001f +")).unwrap();
    let changed = run_on_uno(path, path, ARDUINO_OPTIONS);
    assert!(changed.exit_status == 1 && changed.serial_output.contains("FAILED"), "{}", changed.serial_output);
}

/// The cycles of a Cortex-M4 instruction, without a taken branch's refill. QEMU counts none.
fn count_cycles(mnemonic: &str, operands: &str) -> usize {
    let is_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    match () {
        () if is_any(&["vdiv", "vsqrt"]) => 14,
        () if is_any(&["vfm", "vfnm"]) => 3,
        () if is_any(&["push", "pop", "vpush", "vpop", "ldm", "stm"]) => 2 + operands.matches([',', '-']).count(),
        () if is_any(&["ldr", "str", "vldr", "vstr", "vldm", "vstm"]) => 2,
        () => 1,
    }
}

/// The cycles of the slowest call of `law_step` in QEMU's `trace` of the program with this `disassembly`.
fn find_max_step_cycles(disassembly: &str, trace: &str) -> usize {
    let parse_instruction = |line: &str| {
        let [address, encoding, mnemonic, ref rest @ ..] = line.split('\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        let address = usize::from_str_radix(address.trim().strip_suffix(':')?, 16).ok()?;
        let next_address = address + 2 * encoding.split_whitespace().count();
        Some((address, (next_address, count_cycles(mnemonic, rest.first().unwrap_or(&"")))))
    };
    let instructions: HashMap<_, _> = disassembly.lines().filter_map(parse_instruction).collect();
    let (mut max_cycles, mut cycles, mut expected_address) = (0, None, 0);
    for line in trace.lines().filter(|line| line.starts_with("Trace")) {
        let address = usize::from_str_radix(line.split('/').nth(1).unwrap(), 16).unwrap();
        let (next_address, own_cycles) = instructions[&address];
        cycles = match line.rsplit(' ').next().unwrap() {
            "main" => None,
            "law_step" => cycles.or(Some(0)),
            _ => cycles,
        };
        cycles = cycles.map(|cycles| cycles + own_cycles + if address == expected_address { 0 } else { 2 });
        (max_cycles, expected_address) = (max_cycles.max(cycles.unwrap_or(0)), next_address);
    }
    max_cycles
}

#[test]
#[ignore = "needs arm-none-eabi-gcc and qemu-system-arm"]
fn the_estimate_follows_the_instructions_of_a_cortex_m4() {
    let has_old_option = shell(Path::new("."), "qemu-system-arm -help").contains("-singlestep");
    let single_step = if has_old_option { "-singlestep" } else { "-accel tcg,one-insn-per-tb=on" };
    check_each_kind(|name, directory, estimate| {
        let test = fs::read_to_string(directory.join("law_test.c")).unwrap();
        fs::write(directory.join("short.c"), test.replace("sizeof rows / sizeof rows[0]", "20")).unwrap();
        fs::copy(data("cortex-m4.c"), directory.join("start.c")).unwrap();
        shell(directory, &format!("{ARM_COMPILER} -O2 {ARM_LINKING} start.c law.c short.c -lm -o test"));
        shell(directory, &format!("{ARM_EMULATOR} {single_step} -d exec,nochain -D trace.txt"));
        let trace = fs::read_to_string(directory.join("trace.txt")).unwrap();
        let seconds = find_max_step_cycles(&shell(directory, "arm-none-eabi-objdump -d test"), &trace) as f64 / 80e6;
        println!("Cortex-M4, {name}: step {:.2} µs, estimated {:.2} µs", 1e6 * seconds, 1e6 * estimate.cortex_m4);
        assert_estimate_holds(name, estimate.cortex_m4, seconds);
    });
}
