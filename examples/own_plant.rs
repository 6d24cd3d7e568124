//! Trains a network for a magnetic levitator, and then runs it against a plant that is written here in Rust.
//!
//! Run it with `cargo run --release --example own_plant`.

use upright::Study;

const STUDY: &str = r#"
    [plant]
    inputs = ["current"]
    equations = """
      gap'   = speed
      speed' = 9.81 - k*current^2 / gap^2
    """
    parameters = { k = [0.0009, 0.0011] }
    operating_point = { gap = 0.01 }

    [loop]
    period = 0.001
    limits = { current = [0, 3] }

    [task]
    duration = 1
    start = { gap = [0.007, 0.014] }
    fail = "gap < 0.002 or gap > 0.02"

    [controllers.lqr]
    kind = "lqr"
    q = [1e5, 10]
    r = [1]

    [controllers.network]
    kind = "network"
    teacher = "lqr"
"#;

fn main() -> upright::Result<()> {
    let results = Study::from_toml(STUDY)?.run()?;
    println!("{}", results.summary().verdict.join("\n"));

    let controller = results.controller("network").expect("the study has it");
    let mut running = controller.start();
    let (mut gap, mut speed) = (0.013, 0.0);
    for _ in 0..500 {
        let current = running.step(&[gap, speed], None)?[0];
        speed += controller.period() * (9.81 - 0.001 * (current / gap).powi(2));
        gap += controller.period() * speed;
    }
    println!("From 13 mm, the gap is {:.3} mm after half a second.", 1e3 * gap);
    Ok(())
}
