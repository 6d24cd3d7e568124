//! What users have stored. The files in `data/format-1*` never change: every later version must open them as they are.

use std::fs;

use serde_json::Value;
use upright::{Controller, Export, Navigator, Outcomes, Part, Pose, Results, Study, Target};

use crate::support::{assert_close, data, numbers};

type Step = Box<dyn FnMut(&[f64]) -> Vec<f64>>;

#[test]
fn a_saved_controller_of_each_kind_gives_the_commands_that_it_always_has() {
    let recorded = fs::read_to_string(data("format-1.jsonl")).unwrap();
    assert_eq!(recorded.lines().count(), fs::read_dir(data("format-1")).unwrap().count());
    for line in recorded.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let path = data("format-1").join(record["file"].as_str().unwrap());
        let mut step: Step = match Navigator::load(&path) {
            Ok(navigator) => {
                let mut driver = navigator.start();
                Box::new(move |given| {
                    let [ref ranges @ .., x, y, heading, goal_x, goal_y] = *given else { panic!("{given:?}") };
                    let motion = driver.step(ranges, Pose { x, y, heading }, [goal_x, goal_y]).unwrap();
                    vec![motion.speed, motion.turn_rate]
                })
            }
            Err(_) => {
                let (controller, folder) = (Controller::load(&path).unwrap(), tempfile::tempdir().unwrap());
                // This reads the study that the file carries.
                controller.export(Export::new(Target::C, "stored"), folder.path()).unwrap();
                let mut running = controller.start();
                Box::new(move |given| {
                    let (measured, reference) = given.split_at(given.len() / 2);
                    running.step(measured, Some(reference)).unwrap().into()
                })
            }
        };
        for pair in record["steps"].as_array().unwrap() {
            assert_eq!(step(&numbers(&pair[0])), numbers(&pair[1]), "{}", path.display());
        }
    }
}

#[test]
fn packed_studies_parts_and_results_keep_their_timing_and_their_figures() {
    let read = |name: &str| fs::read(data("format-1-packed").join(name)).unwrap();
    let expected: Value = serde_json::from_slice(&read("summary.json")).unwrap();
    let trained = Study::from_bytes(&read("trained.bin"), Default::default()).unwrap();
    let restored = Results::from_bytes(&read("results.bin"), Default::default()).unwrap();
    Part::from_bytes(&read("part.bin"), Default::default()).unwrap();
    // Read afresh, this study would get a shorter period, to follow its reference.
    for results in [trained.run().unwrap(), restored] {
        let summary = serde_json::json!(results.summary());
        for pointer in [
            "/scenarios/nominal/period",
            "/controllers/pid/kp",
            "/controllers/pid/gain_margin",
            "/results/nominal/pid/survivor_cost",
        ] {
            assert_close(
                &numbers(summary.pointer(pointer).unwrap()),
                &numbers(expected.pointer(pointer).unwrap()),
                1e-8,
            );
        }
    }
}

#[test]
fn serde_and_resume_validate_as_from_json_does() {
    let controller = Controller::load(data("format-1/pid.json")).unwrap();
    let navigator = Navigator::load(data("format-1/guarded.json")).unwrap();
    let change = |mut value: Value, key: &str, new: Value| {
        value[key] = new;
        value
    };
    serde_json::from_value::<Controller>(serde_json::json!(controller)).unwrap();
    let damaged = change(serde_json::json!(controller), "limits", Value::Array(Vec::new()));
    assert!(serde_json::from_value::<Controller>(damaged).unwrap_err().to_string().contains("`limits`"));
    assert!(
        serde_json::from_value::<Navigator>(change(serde_json::json!(navigator), "tolerance", (-1).into())).is_err()
    );
    assert!(serde_json::from_str::<Outcomes>(r#"{ "width": 5, "values": [9, 0, 0, 0, 0] }"#).is_err());

    let mut running = controller.start();
    running.step(controller.operating_outputs(), None).unwrap();
    controller.resume(running.state()).unwrap();
    for cell in 0..running.state().len() {
        let mut state = running.state().to_vec();
        state[cell] = f64::NAN;
        assert!(controller.resume(&state).is_err(), "cell {cell}");
    }
    assert!(controller.resume(&vec![7.0; running.state().len()]).is_err());
}
