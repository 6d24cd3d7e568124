//! Holds the elementary functions to `libm` over every magnitude.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use upright_graph::{Binary, Function, Graph, Machine, Real, SimdLevel, Tape, Unary};

fn arguments() -> Vec<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut values = vec![0.0, f64::INFINITY, f64::NAN, f64::MAX, 5e-324, 709.78, 709.79, 745.1, 745.2, 88.72, 103.9];
    for _ in 0..20_000 {
        values.push(f64::from_bits(rng.random()));
        values.push(f32::from_bits(rng.random()).into());
        values.push(10_f64.powf(rng.random_range(-3.0..10.0)));
        values.push(rng.random_range(0.0..760.0));
        // Next to a zero of the sine or cosine, reduction must be nearly exact.
        values.push(10_f64.powf(rng.random_range(0.0..9.0)).round() * std::f64::consts::FRAC_PI_2);
    }
    // Neighbours in a row have like sizes, so that the short paths are taken too.
    values.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    values.iter().flat_map(|&x| [x, -x]).collect()
}

fn check<T: Real>(operation: Unary, reference: fn(f64) -> f64, epsilon: f64, smallest: f64) {
    let graph = Graph::new();
    let (x, y) = (graph.variable(), graph.variable());
    let tape = Tape::compile(&graph, &[x], &[vec![(y, x.unary(operation))]]);
    let arguments: Vec<T> = arguments().into_iter().map(T::narrow).collect();
    for level in SimdLevel::available() {
        let mut machine = Machine::<T>::with_level(&tape, 1000, level);
        for chunk in arguments.chunks(machine.lanes()) {
            machine.row_mut(x.slot())[..chunk.len()].copy_from_slice(chunk);
            machine.run(0);
            for (x, y) in chunk.iter().zip(machine.row(y.slot())) {
                let (x, y) = (x.widen(), y.widen());
                let exact = T::narrow(reference(x)).widen();
                let close = (y - exact).abs() <= 3.0 * epsilon * exact.abs() + smallest && exact.is_finite();
                assert!(
                    close || y == exact || (y.is_nan() && exact.is_nan()),
                    "{operation:?}({x:e}) = {y:e}, not {exact:e}"
                );
            }
        }
    }
}

#[test]
fn elementary_functions_match_libm() {
    let elu = |x: f64| if x < 0.0 { libm::expm1(x) } else { x };
    let references = [libm::sin, libm::cos, libm::exp, libm::tanh, elu];
    for (operation, reference) in
        [Unary::Sin, Unary::Cos, Unary::Exp, Unary::Tanh, Unary::Elu].into_iter().zip(references)
    {
        check::<f64>(operation, reference, f64::EPSILON, 5e-324);
        check::<f32>(operation, reference, f32::EPSILON.into(), 1.5e-45);
    }
}

#[test]
fn rare_functions_match_libm() {
    let references = [libm::log, libm::tan, libm::asin, libm::acos, libm::atan, libm::sinh, libm::cosh];
    let operations = [Unary::Log, Unary::Tan, Unary::Asin, Unary::Acos, Unary::Atan, Unary::Sinh, Unary::Cosh];
    for (operation, reference) in operations.into_iter().zip(references) {
        check::<f64>(operation, reference, f64::EPSILON, 5e-324);
        check::<f32>(operation, reference, f32::EPSILON.into(), 1.5e-45);
    }

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let special = [0.0, 0.5, 1.0, 2.0, 3.0, 1e-40, 1e30, f32::INFINITY, f32::NAN].map(|x| [x, -x]).concat();
    let mut pairs: Vec<_> = special.iter().flat_map(|&a| special.iter().map(move |&b| [a, b])).collect();
    pairs.extend((0..50_000).map(|_| [10_f32.powf(rng.random_range(-6.0..6.0)), rng.random_range(-6.0..6.0)]));
    for (operation, reference) in [(Binary::Pow, libm::pow as fn(f64, f64) -> f64), (Binary::Atan2, libm::atan2)] {
        let graph = Graph::new();
        let inputs = graph.variables(2);
        let function = Function::new(&graph, &inputs, &[inputs[0].binary(operation, inputs[1])]);
        for pair in &pairs {
            let (found, exact) = (function.evaluate(pair)[0], reference(pair[0].into(), pair[1].into()) as f32);
            let close = (found - exact).abs() <= 4.0 * f32::EPSILON * exact.abs() + 1.5e-45 && exact.is_finite();
            assert!(close || found == exact || (found.is_nan() && exact.is_nan()), "{operation:?}{pair:?} = {found:e}");
            let [a, b] = pair.map(|single| f64::from(single) * if single.fract() == 0.0 { 1.0 } else { 1.0 + 1e-9 });
            let (found, exact) = (function.evaluate(&[a, b])[0], reference(a, b));
            let close = (found - exact).abs() <= 4.0 * f64::EPSILON * exact.abs() + 5e-324 && exact.is_finite();
            assert!(
                close || found == exact || (found.is_nan() && exact.is_nan()),
                "{operation:?}({a:e}, {b:e}) = {found:e}"
            );
        }
    }
}

#[test]
fn powers_of_two_are_exact() {
    let graph = Graph::new();
    for power in -1074..1024 {
        assert_eq!(graph.constant(2.0).pow(graph.constant(power.into())).value(), Some(libm::ldexp(1.0, power)));
    }
}
