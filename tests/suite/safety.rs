//! The guard round every law.

use proptest::prelude::*;
use upright::{Control, Controller};

use crate::support::{assert_close, builtin, number, properties, refusal, run, summary, trace};

const LAG: &str = "plant.transfer = '1/(s + 1)'\nloop = { period = 0.1, limits.u = [-5, 5] }\n";
const GATE: &str = "safety = { engage = 'abs(y) < 1', cut_out = 'abs(y) > 2', command = { u = -0.5 }, handover = 1 }\n";
const PID: &str = "controllers.a = { kind = 'pid', kp = 2, ki = 1, kd = 0.1 }\n";

fn controller(text: &str) -> Controller {
    Controller::from_json(&run(text).controller("a").unwrap().to_json()).unwrap()
}

#[test]
fn the_gate_opens_once_and_a_cut_out_lasts() {
    let mut running = controller(&format!("{LAG}{GATE}controllers.a = {{ kind = 'pid', kp = 2 }}")).start();
    let mut step = |y: f64| (running.step(&[y], None).unwrap()[0], running.status(0));
    use Control::*;
    let expected =
        [(-0.5, NotEngaged), (-0.5, NotEngaged), (-1.0, Engaged), (-3.0, Engaged), (-0.5, CutOut), (-0.5, CutOut)];
    assert_eq!([3.0, 1.5, 0.5, 1.5, 2.5, 0.0].map(&mut step), expected);
    running.reset();
    assert_eq!(running.step(&[0.5], None).unwrap(), [-1.0]);
}

#[test]
fn a_handover_is_bumpless_and_then_fades() {
    let mut running = controller(&format!("{LAG}{GATE}controllers.a = {{ kind = 'pid', kp = 2 }}")).start();
    running.take_over(&[3.0]).unwrap();
    let commands: Vec<f64> = (0..12).map(|_| running.step(&[0.5], None).unwrap()[0]).collect();
    assert_close(&commands, &(0..12).map(|step| 3.0 - 0.4 * f64::from(step.min(10))).collect::<Vec<_>>(), 1e-12);
}

#[test]
fn simulation_runs_the_same_guard() {
    // The sensor fails for five periods, and then the plant is pushed out of bounds.
    let text = format!(
        "plant = {{ outputs = ['y'], equations = \"x' = u - x\\ny = x + sqrt(if(abs(t - 2.2) < 0.25, -1, 0))\" }}\n\
         loop = {{ period = 0.1, limits.u = [-5, 5] }}\n{GATE}{PID}\
         task = {{ duration = 6, start.x = 1.9, disturbance.u = '20*step(t - 4)', cost = 'x^2' }}"
    );
    let (signals, mut running) = (trace(&text), controller(&text).start());
    let mut seen = Vec::new();
    for (y, u) in signals["y"].iter().zip(&signals["u"]) {
        assert_close(running.step(&[*y], None).unwrap(), &[*u], 1e-12);
        seen.push(running.status(0));
    }
    seen.dedup();
    use Control::*;
    assert_eq!(seen, [NotEngaged, Engaged, BadSample, Engaged, CutOut]);
    assert_eq!([signals["u"][22], signals["u"][23]], [signals["u"][19], -0.5]);
}

#[test]
fn the_proposed_gate_holds_what_the_papers_does_not() {
    let lqr = builtin("double-pendulum")
        .split("[controllers.network]")
        .next()
        .unwrap()
        .replace("cases = 2000", "cases = 500");
    let at_rest = lqr.lines().filter(|line| !line.starts_with("start")).collect::<Vec<_>>().join("\n");
    let gated = summary(
        &format!("{at_rest}\n[safety]\nengage = 'abs(theta1) < 14*deg and abs(theta2) < 14*deg'")
            .replace("[task]", "[task]\nstart.x = 0"),
    );
    let gate = &gated["controllers"]["lqr"]["gate"];
    // An independent simulation gives 38 %.
    assert!((number(&gate["recovered"]) - 0.38).abs() < 0.03, "{gate}");
    let proposed = gate["proposal"]["engage"].as_str().unwrap();
    let size: f64 = proposed.rsplit(' ').next().unwrap().parse().unwrap();
    let inside = |size: f64| {
        let start = format!("[task]\nstart = {{ theta1 = [-{size}, {size}], theta2 = [-{size}, {size}] }}");
        number(&summary(&at_rest.replace("[task]", &start))["results"]["nominal"]["lqr"]["success_rate"])
    };
    assert!(inside(size) >= 0.99 && inside(1.3 * size) < 0.99, "{proposed}");
    assert!(gated["verdict"].to_string().contains(proposed));
}

#[test]
fn a_gate_uses_only_what_is_measured() {
    assert!(
        refusal("plant = { model = 'cart-pole', outputs = ['x'] }\nsafety.engage = 'v < 1'")
            .contains("no sensor measures")
    );
    assert!(refusal(&format!("{LAG}{PID}safety.command.u = 9")).contains("outside its limits"));
}

proptest! {
    #![proptest_config(properties(30))]

    #[test]
    fn bad_samples_leave_no_trace(samples in prop::collection::vec((-3.0..3.0_f64, 0..12_usize), 1..60)) {
        let law = controller(&format!("{LAG}{PID}"));
        let (mut clean, mut troubled, mut many) = (law.start(), law.start(), law.start_many(150));
        for (y, trouble) in samples {
            let expected = clean.step(&[y], None).unwrap()[0];
            prop_assert_eq!(troubled.step(&[y], None).unwrap(), [expected]);
            prop_assert_eq!(many.step(&[y; 150], None).unwrap(), [expected; 150]);
            if let Some(&bad) = [f64::NAN, f64::INFINITY, f64::MAX].get(trouble) {
                let held: Vec<f64> = (0..5).map(|_| troubled.step(&[bad], None).unwrap()[0]).collect();
                prop_assert_eq!((held, troubled.status(0)), (vec![expected, expected, expected, 0.0, 0.0], Control::BadSample));
            }
            prop_assert_eq!(troubled.memory(0), clean.memory(0));
        }
    }
}
