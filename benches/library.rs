//! Prints the seconds that the library takes to read and run the study in `UPRIGHT_STUDY` on one thread, to write its
//! results, and to replay its first case. `benches/peers/wide.py` sets those beside the other interfaces'.

use std::time::Instant;

use upright::{Job, Result, Selection, Study};

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|answer| (start.elapsed().as_secs_f64(), answer))
}

fn main() -> Result<()> {
    let path = std::env::var("UPRIGHT_STUDY").unwrap_or("heater".into());
    let folder = tempfile::tempdir().expect("a temporary folder");
    Job::default().run(Some(1), || {
        let (run, results) = timed(|| Study::load(&path)?.run())?;
        let (write, ()) = timed(|| results.write(folder.path()))?;
        let (replay, ()) =
            timed(|| results.study()?.replay(Selection::default()).map(|replay| replay.for_each(|_| true)))?;
        println!("{}", serde_json::json!({ "run": run, "write": write, "replay": replay }));
        Ok(())
    })
}
