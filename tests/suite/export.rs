//! Exported code, compiled and run. The ignored tests need tools that `.ci/run` installs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rayon::prelude::*;
use tempfile::TempDir;
use upright::{Controller, Export, Target};

use crate::support::{builtin, data, run};

const STRICT: &str = "-Wall -Wextra -Werror -pedantic -Wconversion -Wdouble-promotion -Wshadow";
pub const ARM_COMPILER: &str = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16";
pub const ARM_LINKING: &str = "--specs=rdimon.specs -Wl,--section-start=.vectors=0";
/// Runs the program `test`.
pub const ARM_EMULATOR: &str =
    "qemu-system-arm -M mps2-an386 -nographic -semihosting-config enable=on,target=native -kernel test";

/// A controller of every kind, by a name.
pub static KINDS: LazyLock<Vec<(String, Controller)>> = LazyLock::new(|| {
    let pendulum = builtin("double-pendulum").split("[controllers.refined]").next().unwrap().replace("2000", "20");
    let studies = [include_str!("data/kinds.toml"), include_str!("data/tracking-kinds.toml"), &pendulum];
    let controllers = |(place, text): (usize, &str)| {
        let results = run(text);
        let names = results.summary().controllers.keys();
        names
            .map(|name| (format!("{}{place}", name.replace('-', "_")), results.controller(name).unwrap().clone()))
            .collect::<Vec<_>>()
    };
    studies.into_iter().enumerate().flat_map(controllers).collect()
});

/// Runs a command line in a folder, and returns what it prints.
#[track_caller]
pub fn shell(folder: &Path, line: &str) -> String {
    let words: Vec<_> = line.split_whitespace().collect();
    let program = if words[0].starts_with("./") { folder.join(words[0]) } else { PathBuf::from(words[0]) };
    let output = Command::new(program)
        .args(&words[1..])
        .current_dir(folder)
        .output()
        .unwrap_or_else(|error| panic!("{line}: {error}"));
    let [printed, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{line}\n{printed:.3000}\n{errors:.3000}");
    printed
}

fn exported(controller: &Controller, export: Export) -> TempDir {
    let folder = TempDir::new().unwrap();
    let done = controller.export(export, folder.path()).unwrap_or_else(|error| panic!("{}: {error}", export.name));
    assert!(done.warnings.is_empty() || controller.kind() == "none", "{}: {:?}", export.name, done.warnings);
    folder
}

/// Each kind in turn, with a self-test of 10,000 steps. The test harness's threads wait for `KINDS`, and rayon's build it.
fn each_kind(target: Target, check: impl Fn(&str, &Path) + Sync) {
    let kinds = KINDS.iter().filter(|(_, controller)| target != Target::Onnx || controller.kind() == "network");
    kinds.collect::<Vec<_>>().par_iter().for_each(|(name, controller)| {
        check(name, exported(controller, Export { steps: 10_000, ..Export::new(target, name) }).path());
    });
}

#[test]
fn c_equals_the_engine_for_every_kind() {
    each_kind(Target::C, |name, folder| {
        shell(folder, &format!("cc -std=c99 {STRICT} -c {name}_test.c"));
        // GNU's own dialect contracts unless the source forbids it.
        for options in ["-std=c99 -O0", "-std=c99 -O2", "-std=c99 -Os", "-O3 -march=native"] {
            shell(folder, &format!("cc {options} {STRICT} {name}.c {name}_test.o -lm -o test"));
            assert!(shell(folder, "./test").contains("passed"));
        }
    });
}

#[test]
#[ignore = "needs arm-none-eabi-gcc and qemu-system-arm"]
fn c_equals_the_engine_on_a_cortex_m4() {
    each_kind(Target::C, |name, folder| {
        fs::copy(data("cortex-m4.c"), folder.join("start.c")).unwrap();
        shell(folder, &format!("{ARM_COMPILER} -std=c99 {STRICT} -c {name}_test.c start.c"));
        for level in ["-O0", "-O2", "-Os"] {
            shell(folder, &format!("{ARM_COMPILER} {level} {STRICT} -c {name}.c"));
            shell(folder, &format!("{ARM_COMPILER} {ARM_LINKING} start.o {name}.o {name}_test.o -lm -o test"));
            assert!(shell(folder, ARM_EMULATOR).contains("passed"));
        }
        let sizes = shell(folder, &format!("arm-none-eabi-size {name}.o"));
        let sizes: Vec<usize> = sizes.split_whitespace().skip(6).take(3).map(|size| size.parse().unwrap()).collect();
        assert!(sizes[1..] == [0, 0] && (name != "network2" || sizes[0] < 4_096), "{name}: {sizes:?}");
        let needed = shell(folder, &format!("arm-none-eabi-nm --undefined-only --just-symbols {name}.o"));
        let exact = ["sqrtf", "fabsf", "floorf", "fmaf", "memset", "memcpy"];
        assert!(needed.lines().all(|symbol| exact.contains(&symbol)), "{name}: {needed}");
    });
}

#[test]
#[ignore = "needs a C++ compiler"]
fn c_is_cpp_too() {
    each_kind(Target::C, |name, folder| {
        shell(folder, &format!("c++ -O2 {STRICT} -x c++ {name}.c {name}_test.c -o test"));
        assert!(shell(folder, "./test").contains("passed"));
    });
}

#[test]
#[ignore = "needs Python with onnx and onnxruntime"]
fn onnx_agrees_with_its_runtime() {
    each_kind(Target::Onnx, |name, folder| {
        assert!(shell(folder, &format!("python3 {name}_test.py")).contains("passed"));
        fs::write(folder.join("check.py"), format!("import onnx\nonnx.checker.check_model('{name}.onnx', True)"))
            .unwrap();
        shell(folder, "python3 check.py");
    });
}

#[test]
fn rust_equals_the_engine_for_every_kind() {
    let workspace = TempDir::new().unwrap();
    for (name, controller) in KINDS.iter() {
        controller
            .export(
                Export { steps: 10_000, ..Export::new(Target::Rust, name) },
                workspace.path().join("all").join(name),
            )
            .unwrap();
    }
    let manifest = "[workspace]\nmembers = ['all/*']\nresolver = '2'\n[profile.dev]\ndebug = false";
    fs::write(workspace.path().join("Cargo.toml"), manifest).unwrap();
    let strict = "--config build.rustflags=['-Dwarnings'] --offline --target-dir target";
    let printed = shell(workspace.path(), &format!("{} test {strict} --test self_test", env!("CARGO")));
    assert_eq!(printed.matches("1 passed").count(), KINDS.len());
}

fn own_law(rest: &str) -> Controller {
    run(&format!("plant.transfer = '1/(s + 1)'\nloop.period = 0.1\n{rest}")).controller("law").unwrap().clone()
}

#[test]
fn scaling_and_limits_travel_and_the_self_test_notices_a_change() {
    let law =
        own_law("loop.limits.u = [-1, 1]\ncontrollers.law = { kind = 'equations', equations = 'u = 3*(y - 10)/2' }");
    let folder = exported(&law, Export::new(Target::C, "law"));
    let main = "#include \"law.h\"\n#include <stdio.h>\nint main(void) { law_state s; float y[] = {10.5f, 14}, u; law_init(&s);\n\
        for (int i = 0; i < 2; i++) { int status = law_step(&s, y + i, NULL, &u); printf(\"%d %g \", status, u); } }";
    fs::write(folder.path().join("main.c"), main).unwrap();
    shell(folder.path(), "cc law.c main.c -lm -o main");
    assert_eq!(shell(folder.path(), "./main"), "0 0.75 0 1 ");

    let source = fs::read_to_string(folder.path().join("law.c")).unwrap();
    for (limit, wider) in [("< -1.0f", "< -1.0e9f"), ("1.0f < ", "1.0e9f < ")] {
        fs::write(folder.path().join("law.c"), source.replace(limit, wider)).unwrap();
        shell(folder.path(), "cc law.c law_test.c -lm -o test");
        assert_eq!(Command::new(folder.path().join("test")).output().unwrap().status.code(), Some(1), "{limit}");
    }
}

#[test]
fn any_name_is_harmless() {
    let results = run("
        plant = { inputs = ['NULL'], equations = \"int' = NULL - int\\nθ' = int - θ\\nω' = θ - ω\" }
        safety.engage = '''int < 9 # */ #error ??/ \\\n and θ < 9'''
        controllers.law = { kind = 'equations', equations = \"state' = θ - ω\\nNULL = -int - 0.1*state\" }");
    let mut file: serde_json::Value = serde_json::from_str(&results.controller("law").unwrap().to_json()).unwrap();
    file["kind"] = "*/ #error \"\\\n".into();
    let law = Controller::from_json(&file.to_string()).unwrap();
    for (text, name) in [
        ("*/ #error\n", "error"),
        ("3 phase", "controller_3_phase"),
        ("math", "math_controller"),
        ("日本", "controller"),
    ] {
        let folder = exported(&law, Export { steps: 20, ..Export::new(Target::C, text) });
        shell(folder.path(), &format!("cc -std=c99 {STRICT} -I. {name}.c {name}_test.c -lm -o test"));
        assert!(shell(folder.path(), "./test").contains("passed"));
    }
}

#[test]
fn it_refuses_where_single_precision_matters() {
    let pid = "controllers.law = { kind = 'pid', kp = 2, ki = 1 }";
    let slow = "controllers.law = { kind = 'equations', equations = \"z' = ref(y) - y\\nu = z - 3e6\", initial = { z = 3e6 } }";
    for (study, cause) in [
        (format!("plant.operating_point.y = 1e6\ntask.reference.y = '1e6 + 0.5'\n{pid}"), "`integral` reaches 1000000"),
        (format!("task.reference.y = 1\n{slow}"), "`z` reaches 3000000"),
        ("controllers.law = { kind = 'equations', equations = 'u = (ref(y) - y)*1e50/1e50' }".into(), "overflows"),
    ] {
        let (law, folder) = (own_law(&study), TempDir::new().unwrap());
        let error = law.export(Export::new(Target::C, "law"), folder.path()).unwrap_err();
        assert!(error.is_bad_input() && error.message().contains(cause), "{error}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        assert!(law.export(Export { force: true, ..Export::new(Target::C, "law") }, folder.path()).is_ok());
    }
}

#[test]
fn it_refuses_what_it_cannot_hold_and_replaces_only_its_own() {
    let (law, folder) = (own_law("controllers.law = { kind = 'pid', kp = 2, ki = 1 }"), TempDir::new().unwrap());
    let export = |law: &Controller, target| {
        law.export(Export::new(target, "law"), folder.path()).map_err(|error| error.to_string())
    };
    assert!(export(&law, Target::Onnx).unwrap_err().contains("ONNX holds networks"));
    assert!(export(&law, Target::Rust).is_ok() && export(&law, Target::Rust).is_ok());
    fs::write(folder.path().join("law.c"), "mine").unwrap();
    assert!(export(&law, Target::C).unwrap_err().contains("no export wrote it"));
    assert_eq!(fs::read_to_string(folder.path().join("law.c")).unwrap(), "mine");
    let damaged = Controller::from_json(&law.to_json().replace("transfer", "tansfer")).unwrap();
    assert!(export(&damaged, Target::Rust).unwrap_err().contains("not a whole controller file"));
}

#[test]
fn the_step_time_stands_beside_the_period() {
    let (_, network) = KINDS.iter().find(|(name, _)| name == "network2").unwrap();
    let directory = TempDir::new().unwrap();
    let step_time = network.export(Export::new(Target::C, "law"), directory.path()).unwrap().step_time;
    // A simulated Uno takes about 10 ms for this 6-9-9-9-1 network.
    assert!((0.008..0.013).contains(&step_time.avr) && step_time.cortex_m4 < 1e-4, "{step_time}");
    let header = fs::read_to_string(directory.path().join("law.h")).unwrap();
    assert!(
        header.contains("on a Cortex-M4") && header.contains("The period is 5 ms: the AVR is too slow."),
        "{header}"
    );
    for (period, ending) in [(1.0, "1000 ms."), (0.015, "the AVR may be too slow."), (1e-6, "both are too slow.")] {
        assert!(upright::StepTime { period, ..step_time }.to_string().ends_with(ending), "{period}");
    }
}

#[test]
#[cfg(feature = "cli")]
fn the_command_renames_an_export() {
    use crate::cli::{printed, upright};

    let (law, directory) = (own_law("controllers.law = { kind = 'pid', kp = 2, ki = 1 }"), TempDir::new().unwrap());
    let path = directory.path();
    fs::write(path.join("network.json"), law.to_json()).unwrap();
    let report = printed(upright(path, "export network.json --to c --out default"));
    assert!(report.contains("Network.h") && report.contains("--name") && report.contains("on an AVR"), "{report}");
    assert!(path.join("default/network.h").exists());

    assert!(!printed(upright(path, "export network.json --to c --out . --name my-balancer")).contains("Network.h"));
    shell(path, "cc my_balancer.c my_balancer_test.c -lm -o test");
    assert!(shell(path, "./test").starts_with("my_balancer: passed") && !path.join("network.h").exists());
    assert_eq!(upright(path, "export network.json --to c --out . --name=").status.code(), Some(2));
}
