//! Holds the tape to plain evaluation, at every precision, width and instruction set.

mod random;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use random::{BINARY, UNARY, random_values};
use upright_graph::{Function, Graph, Machine, Real, SimdLevel, Tape, Unary};

/// Runs two random routines in turn, which feed their variables back, and compares every lane after each.
fn check_tape<T: Real>(seed: u64, cases: usize, level: SimdLevel) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let graph = Graph::new();
    // Four are assigned, one is streamed, and two are fixed.
    let variables = graph.variables(7);
    let values = random_values(&graph, &variables, &mut rng);
    let mut pick = |_| values[values.len() - 1 - rng.random_range(0..values.len().min(12))];
    let next = [[0; 4].map(&mut pick), [0; 4].map(&mut pick)];
    let routines = next.map(|next| variables.iter().copied().zip(next).collect());
    let tape = Tape::compile(&graph, &variables[4..5], &routines);
    let functions = next.map(|next| Function::new(&graph, &variables, &next));

    let mut machine = Machine::<T>::with_level(&tape, cases, level);
    let mut randomise = |row: &mut [T]| row.fill_with(|| T::narrow(rng.random_range(-3.0..3.0)));
    variables.iter().for_each(|variable| randomise(machine.row_mut(variable.slot())));
    machine.prepare();
    for routine in [0, 1, 0, 0] {
        randomise(machine.row_mut(variables[4].slot()));
        let lane =
            |machine: &Machine<T>, lane| variables.iter().map(|v| machine.row(v.slot())[lane]).collect::<Vec<T>>();
        let expected: Vec<_> = (0..machine.lanes()).map(|i| functions[routine].evaluate(&lane(&machine, i))).collect();
        machine.run(routine);
        for (index, expected) in expected.iter().enumerate() {
            // Debug text tells every number apart, the zeros too, and no NaN from another.
            assert_eq!(format!("{:?}", &lane(&machine, index)[..4]), format!("{expected:?}"), "{}", level.name());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(600) })]

    #[test]
    fn tape_equals_plain_evaluation(seed: u64, cases in prop::sample::select(vec![1, 20, 1000])) {
        for level in SimdLevel::available() {
            check_tape::<f64>(seed, cases, level);
            check_tape::<f32>(seed, cases, level);
        }
    }

    #[test]
    fn a_function_survives_storage_and_calling(seed: u64, point: [i8; 3]) {
        let graph = Graph::new();
        let inputs = graph.variables(3);
        let values = random_values(&graph, &inputs, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let function = Function::new(&graph, &inputs, &values[values.len() - 3..]);
        let stored: Function = serde_json::from_str(&serde_json::to_string(&function).unwrap()).unwrap();
        let other = Graph::new();
        let arguments = other.variables(3);
        let called = Function::new(&other, &arguments, &stored.call(&other, &arguments));
        let point = point.map(|x| f64::from(x) / 40.0);
        prop_assert_eq!(format!("{:?}", called.evaluate(&point)), format!("{:?}", function.evaluate(&point)));
    }

    #[test]
    fn derivatives_match_finite_differences(a in 0.1..0.9_f64, b in 1.1..1.9_f64) {
        let graph = Graph::new();
        let inputs = graph.variables(2);
        let (x, y) = (inputs[0], inputs[1]);
        let mut outputs: Vec<_> = UNARY.iter().map(|&operation| (x * y / 2.0).unary(operation)).collect();
        outputs.extend([Unary::Abs, Unary::Elu, Unary::Relu].map(|operation| (x - y).unary(operation)));
        outputs.extend(BINARY.iter().flat_map(|&operation| [x.binary(operation, y), y.binary(operation, x.sin())]));
        outputs.extend(graph.dense([1.0, 2.0, -3.0, 0.5].into(), [0.1, 0.2].into(), &[x.exp(), x * y]));
        outputs.push(x.less(y).select(x * y, (x - y).sqrt()));
        let function = Function::new(&graph, &inputs, &outputs);

        for (input, column) in function.jacobian(&graph, &inputs, 0..2).iter().enumerate() {
            let moved = |by: f64| function.evaluate(&if input == 0 { [a + by, b] } else { [a, b + by] });
            let exact: Vec<f64> = Function::new(&graph, &inputs, column).evaluate(&[a, b]);
            let weights: Vec<_> = (0..outputs.len()).map(|output| graph.constant(output as f64 - 7.5)).collect();
            let backwards: f64 = Function::new(&graph, &inputs, &graph.pull_back(&outputs, &weights, &inputs)).evaluate(&[a, b])[input];
            let forwards: f64 = exact.iter().enumerate().map(|(output, slope)| (output as f64 - 7.5) * slope).sum();
            prop_assert!((backwards - forwards).abs() < 1e-9 * (1.0 + forwards.abs()), "{backwards} {forwards}");
            for (output, ((exact, above), below)) in exact.iter().zip(moved(1e-6)).zip(moved(-1e-6)).enumerate() {
                let estimate = (above - below) / 2e-6;
                prop_assert!((exact - estimate).abs() < 1e-6 * (1.0 + exact.abs()), "output {output}: {exact} {estimate}");
            }
        }
    }
}

#[test]
fn fixed_work_is_hoisted_and_products_are_merged() {
    let graph = Graph::new();
    let [x, a, b] = [(); 3].map(|()| graph.variable());
    let tape = Tape::compile(&graph, &[], &[vec![(x, x * (a.sin() / b).exp() + b)]]);
    assert_eq!(tape.length(0), 1);
}

#[test]
fn damaged_functions_are_refused() {
    let load = |nodes: &str, layers: &str| {
        serde_json::from_str::<Function>(&format!(
            r#"{{"inputs":1,"nodes":[{nodes}],"layers":[{layers}],"outputs":[1]}}"#
        ))
    };
    assert_eq!(load(r#"{"variable":0},{"unary":["neg",0]}"#, "").unwrap().evaluate(&[2.0]), [-2.0]);
    assert!(load(r#"{"variable":1},{"unary":["neg",0]}"#, "").is_err());
    assert!(load(r#"{"variable":0},{"unary":["neg",1]}"#, "").is_err());
    assert!(load(r#"{"variable":0}"#, "").is_err());
    let unit = r#"{"variable":0},{"unit":{"layer":0,"row":0}}"#;
    assert!(load(unit, "").is_err());
    assert!(load(unit, r#"{"inputs":[0],"weights":[1,2],"bias":[0,0]}"#).is_err());
    assert!(load(unit, r#"{"inputs":[0],"weights":[],"bias":[0]}"#).is_err());
}
