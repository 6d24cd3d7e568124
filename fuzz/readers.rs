//! Feeds the reader that `UPRIGHT_READER` names. Any input may be refused, but none may panic, hang or fill the memory.

#![no_main]

#[path = "../src/rig/message.rs"]
#[expect(dead_code, reason = "the protocol's version is not needed here")]
mod message;

use std::sync::LazyLock;

use message::Message;
use serde_json::json;
use upright::{Controller, Document, Error, Navigator, Policies, Pose, Study};

static READER: LazyLock<String> = LazyLock::new(|| std::env::var("UPRIGHT_READER").expect("see fuzz/run"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &*String::from_utf8_lossy(bytes);
    let read = match &READER[..] {
        "expressions" => model("equations", text),
        "transfers" => model("transfer", text),
        "tables" => table(bytes),
        "protocol" => return protocol(text),
        "studies" => study(Document::new("study", text)),
        "controllers" => controller(text).or_else(|_| navigator(text)),
        "maps" => map(bytes),
        other => panic!("no reader is called {other}"),
    };
    // Showing an error quotes the input, which is a reader of its own.
    let _ = read.map_err(|error| error.to_string());
});

fn study(document: Document) -> Result<(), Error> {
    Study::read(document, Policies::new()).map(drop)
}

fn model(key: &str, text: &str) -> Result<(), Error> {
    Document::new("model", &format!("parameters = {{ a = 2, b = 0 }}\n{key} = {}", json!(text))).analyze().map(drop)
}

fn table(bytes: &[u8]) -> Result<(), Error> {
    let read = |task: &str| {
        let text = format!("plant.equations = \"x' = u - x\"\nloop.period = 1\n[task]\nduration = 1\n{task}");
        study(Document::new("study", &text).with_file("table", bytes))
    };
    read("starts = 'table'").and(read("reference.x = { log = 'table', column = 2 }"))
}

fn protocol(text: &str) {
    Message::parse(text.as_bytes());
    // No fuzzer would find the checksum.
    let checksum = crc::Crc::<u16>::new(&crc::CRC_16_IBM_3740).checksum(text.as_bytes());
    if let Some(message) = Message::parse(format!("{text}*{checksum:04X}").as_bytes()) {
        assert_eq!(Message::parse(message.line().as_bytes()).map(|again| again.line()), Some(message.line()));
    }
}

fn controller(text: &str) -> Result<(), Error> {
    let controller = Controller::from_json(text)?;
    let mut running = controller.start();
    for measured in [0.0, 0.01, f64::NAN, -1e300] {
        let commands = running.step(&vec![measured; controller.outputs().len()], None)?;
        for (command, limit) in commands.iter().zip(controller.limits()) {
            assert!(command.is_finite() && (limit.range().0..=limit.range().1).contains(command));
        }
        running.status(0);
    }
    Ok(())
}

fn navigator(text: &str) -> Result<(), Error> {
    let navigator = Navigator::from_json(text)?;
    let (sensors, mut driver) = (navigator.robot().bearings.len(), navigator.start());
    for step in 0..40 {
        let ranges: Vec<_> = (0..sensors).map(|sensor| 0.2 * ((step + sensor) % 9) as f64).collect();
        let motion = driver.step(&ranges, Pose { x: 0.3 * step as f64, y: 0.0, heading: 0.1 }, [9.0, 1.0])?;
        assert!((motion.speed + motion.turn_rate).is_finite());
    }
    Ok(())
}

/// The YAML, a zero byte, and the image.
fn map(bytes: &[u8]) -> Result<(), Error> {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let document = Document::new("study", "world.map = 'map.yaml'\ncontrollers.a.kind = 'blend'");
    study(
        ["map.yaml", "image"]
            .iter()
            .fold(document, |study, name| study.with_file(name, parts.next().unwrap_or_default())),
    )
}
