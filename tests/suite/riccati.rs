//! LQR on the inputs that trip other solvers. Expected values are closed forms, or from SciPy.

use proptest::prelude::*;
use upright::{Matrix, Regulator, Result, dlqr, lqr};

use crate::support::{assert_close, properties, summary};

type Solver = fn(&Matrix, &Matrix, &Matrix, &Matrix) -> Result<Regulator>;

const DOUBLE_INTEGRATOR: (&[f64], &[f64]) = (&[0.0, 1.0, 0.0, 0.0], &[0.0, 1.0]);
const SAMPLED: (&[f64], &[f64]) = (&[1.0, 0.1, 0.0, 1.0], &[0.005, 0.1]);
const IDENTITY: &[f64] = &[1.0, 0.0, 0.0, 1.0];

/// With R = I.
fn solve(solver: Solver, (a, b): (&[f64], &[f64]), q: &[f64]) -> Result<Regulator> {
    let n = a.len().isqrt();
    let m = b.len() / n;
    solver(
        &Matrix::from_row_slice(n, n, a),
        &Matrix::from_row_slice(n, m, b),
        &Matrix::from_row_slice(n, n, q),
        &Matrix::identity(m, m),
    )
}

#[track_caller]
fn assert_gain(solver: Solver, plant: (&[f64], &[f64]), q: &[f64], gain: &[f64]) -> Matrix {
    let regulator = solve(solver, plant, q).unwrap();
    assert_close(regulator.gain.as_slice(), gain, 1e-6);
    regulator.cost
}

#[test]
fn hard_problems_are_solved() {
    assert_close(assert_gain(dlqr, DOUBLE_INTEGRATOR, IDENTITY, &[0.0, 0.0]).as_slice(), &[1.0, 0.0, 0.0, 2.0], 1e-12);
    let cost = assert_gain(dlqr, (IDENTITY, IDENTITY), IDENTITY, &[0.618034, 0.0, 0.0, 0.618034]);
    assert_close(cost.as_slice(), &[1.618034, 0.0, 0.0, 1.618034], 1e-6);
    assert_gain(lqr, (&[-1.0, 0.0, 0.0, 1.0], &[0.0, 1.0]), IDENTITY, &[0.0, 2.414214]);
    assert_gain(dlqr, SAMPLED, &[10_000.0, -100.0, -100.0, 1.0], &[49.916903, 10.004148]);
    assert_gain(lqr, DOUBLE_INTEGRATOR, &[1.0, 0.0, 0.0, 0.0], &[1.0, 2_f64.sqrt()]);
    assert_gain(dlqr, SAMPLED, &[1.0, 0.0, 0.0, 0.0], &[0.931745, 1.365097]);
    assert_gain(dlqr, SAMPLED, IDENTITY, &[0.917075, 1.635596]);
    assert_close(assert_gain(dlqr, (&[2.0], &[1.0]), &[0.0], &[1.5]).as_slice(), &[3.0], 1e-12);
    assert_gain(lqr, (&[2.0], &[1.0]), &[0.0], &[4.0]);
    assert_gain(lqr, (&[-2.0], &[1.0]), &[0.0], &[0.0]);
}

#[test]
fn impossible_problems_name_their_cause() {
    let problems: [(Solver, _, &[f64], _); 6] = [
        (
            lqr,
            (&[1.0, 0.0, 0.0, -1.0][..], &[0.0, 1.0][..]),
            IDENTITY,
            "mode at +1 does not decay and cannot be reached",
        ),
        (lqr, (&[0.0; 4], &[1.0, 1.0]), IDENTITY, "mode at 0 does not decay and cannot be reached"),
        (dlqr, (IDENTITY, &[0.3, 0.7]), IDENTITY, "cannot be reached"),
        (lqr, DOUBLE_INTEGRATOR, &[0.0, 0.0, 0.0, 1.0], "no stabilising optimum"),
        (dlqr, SAMPLED, &[0.0, 0.0, 0.0, 1.0], "no stabilising optimum"),
        (lqr, DOUBLE_INTEGRATOR, &[1.0, 2.0, 2.0, 1.0], "Q has the eigenvalue -1"),
    ];
    for (solver, plant, q, cause) in problems {
        let error = solve(solver, plant, q).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn the_michigan_cart_pole() {
    let p = 0.006 * 0.7 + 0.5 * 0.2 * 0.09;
    let a = [
        [0.0, 1.0, 0.0, 0.0],
        [0.0, -0.0024 / p, 0.0036 * 9.8 / p, 0.0],
        [0.0, 0.0, 0.0, 1.0],
        [0.0, -0.006 / p, 0.042 * 9.8 / p, 0.0],
    ];
    let b = [0.0, 0.024 / p, 0.0, 0.06 / p];
    let q = Matrix::from_diagonal(&vec![5000.0, 0.0, 100.0, 0.0].into());
    let k = solve(lqr, (a.as_flattened(), &b), q.as_slice()).unwrap().gain;
    assert_close(k.as_slice(), &[-70.7107, -37.8345, 105.5298, 20.9238], 3e-6);

    let held = |period: f64| {
        summary(&format!(
            "plant = {{ a = {a:?}, b = {b:?} }}\nloop.period = {period}\ntask = {{ duration = 1, start.x3 = 0.01 }}
             controllers.lqr = {{ kind = 'lqr', q = [5000, 0, 100, 0], r = [1] }}
             controllers.continuous = {{ kind = 'gain', k = {:?} }}",
            k.as_slice()
        ))["controllers"]
            .clone()
    };
    assert_close(&crate::support::numbers(&held(0.01)["lqr"]["gain"]), &[-61.9933, -33.5040, 95.0597, 18.8300], 3e-6);
    assert_eq!([0.07, 0.08].map(|period| held(period)["continuous"]["stable"].as_bool()), [Some(true), Some(false)]);
}

#[test]
fn a_stiff_plant_is_solved() {
    // A motor's position, whose poles are 0, −59 and −1.5e6. The position's gain is √(q/r) for any such plant.
    let (j, b, k, r, l) = (3.2284e-6, 3.5077e-6, 0.0274, 4.0, 2.75e-6);
    let a = [0.0, 1.0, 0.0, 0.0, -b / j, k / j, 0.0, -k / l, -r / l];
    let regulator = solve(lqr, (&a, &[0.0, 0.0, 1.0 / l]), &[9.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]).unwrap();
    assert_close(&[regulator.gain[0]], &[3.0], 1e-9);
}

proptest! {
    #![proptest_config(properties(200))]

    #[test]
    fn the_gain_does_not_depend_on_the_states_units(
        a in prop::collection::vec(-1.5..1.5, 16),
        b in prop::collection::vec(-1.0..1.0, 8),
        exponents in prop::array::uniform4(-5..6),
    ) {
        let (a, b) = (Matrix::from_vec(4, 4, a), Matrix::from_vec(4, 2, b));
        let scale = |sign: i32| Matrix::from_diagonal(&exponents.map(|exponent| 10_f64.powi(sign * exponent)).to_vec().into());
        let (into, back, r) = (scale(1), scale(-1), Matrix::identity(2, 2));
        for solver in [lqr, dlqr] {
            let plain = solver(&a, &b, &Matrix::identity(4, 4), &r).unwrap().gain;
            let scaled = solver(&(&into * &a * &back), &(&into * &b), &(&back * &back), &r).unwrap().gain;
            assert_close((scaled * &into).as_slice(), plain.as_slice(), 1e-7);
        }
    }
}
