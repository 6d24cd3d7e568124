//! A study inside another program: its own controller, parts, and stopping.

use std::sync::Arc;

use upright::{Act, Document, Job, Part, Policies, Policy, Progress, Results, Study};

const STUDY: &str = "plant.equations = \"x' = sin(x) + u\"
    loop = { period = 0.05, noise.x = 0.01, input_delay = [0, 0.08] }
    task = { duration = 2, cases = 300, start.x = [-1, 1] }
    controllers = { gain = { kind = 'gain', k = [3] }, own.kind = 'external' }";

#[derive(Debug)]
struct Proportional;

impl Policy for Proportional {
    fn start(&self, _: usize) -> Box<Act<'_>> {
        Box::new(|seen, commands| commands.iter_mut().zip(seen).for_each(|(command, x)| *command = -3.0 * x))
    }
}

fn policies() -> Policies {
    [("own".into(), Arc::new(Proportional) as _)].into()
}

fn study() -> Study {
    Study::read(Document::new("study", STUDY), policies()).unwrap()
}

#[test]
fn a_policy_is_judged_like_a_law_in_one_run_or_in_parts() {
    let whole = study().run().unwrap();
    let costs = |name| whole.outcomes("nominal", name).unwrap().iter().map(|outcome| outcome.cost).collect::<Vec<_>>();
    assert_eq!(costs("own"), costs("gain"));

    let parts = [170..300, 0..170].map(|cases| study().part(cases, 0..1, &()).unwrap().to_bytes().unwrap());
    let merged = Part::merge(&parts.map(|bytes| Part::from_bytes(&bytes, policies()).unwrap()), &()).unwrap();
    let received = Results::from_bytes(&merged.to_bytes().unwrap(), policies()).unwrap();
    assert_eq!(received.summary().to_json(), whole.summary().to_json());
}

#[test]
fn a_job_stops_when_told() {
    struct Impatient(Job);
    impl Progress for Impatient {
        fn update(&self, _: &str, _: usize, _: usize) {
            self.0.stop();
        }
    }
    let job = Job::default();
    let error = job.run(Some(2), || study().run_with(&Impatient(job.clone()))).err().unwrap();
    assert_eq!((error.message(), error.is_bad_input()), ("the job was stopped", false));
}
