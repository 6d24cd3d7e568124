//! State-space fits, against plants that the tests simulate themselves.

use nalgebra::DVector;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use upright::{Complex, Form, Identified, Identify, Matrix, Measurements};

use crate::hard_logs::{build_log, build_settings, write_study};
use crate::margins::discretise;
use crate::support::{analyze, assert_close, number, numbers};

/// `x' = a x + b u`, `y = c x`.
struct Plant {
    a: Matrix,
    b: Matrix,
    c: Matrix,
}

impl Plant {
    /// Two real poles, and a resonance at each of `frequencies`.
    fn generate(frequencies: &[f64], width: usize, generator: &mut Xoshiro256PlusPlus) -> Self {
        let order = 2 + 2 * frequencies.len();
        let mut a = Matrix::zeros(order, order);
        (a[(0, 0)], a[(1, 1)]) = (-0.03, -0.2);
        for (index, &frequency) in frequencies.iter().enumerate() {
            let block = [-0.1 * frequency, frequency, -frequency, -0.1 * frequency];
            a.view_mut((2 + 2 * index, 2 + 2 * index), (2, 2)).copy_from_slice(&block);
        }
        let mut draw = || generator.random_range(0.5..1.5) * if generator.random() { 1.0 } else { -1.0 };
        let b = Matrix::from_fn(order, width, |row, _| -a[(row, row)] * draw());
        Self { c: Matrix::from_fn(width, order, |_, _| draw()), a, b }
    }

    /// The plant of a fit's model file.
    fn from_fit(identified: &Identified) -> Self {
        let analysis = analyze(&identified.model());
        let read = |name: &str| {
            let (entries, row_count) = (numbers(&analysis[name]), analysis[name].as_array().unwrap().len());
            Matrix::from_row_slice(row_count, entries.len() / row_count, &entries)
        };
        Self { a: read("a"), b: read("b"), c: read("c") }
    }

    /// Inputs about 3 that change every fourth row, and noisy outputs about 50, behind `lag` rows of delay.
    fn simulate(&self, row_count: usize, lag: usize, generator: &mut Xoshiro256PlusPlus) -> [Vec<Vec<f64>>; 2] {
        let ((phi, gamma), width) = (discretise(&self.a, &self.b, 1.0), self.b.ncols());
        let (mut state, mut inputs) = (DVector::zeros(self.a.nrows()), vec![DVector::zeros(width); lag + 1]);
        let mut columns = [vec![Vec::new(); width], vec![Vec::new(); width]];
        for row in 0..row_count {
            let held = inputs[inputs.len() - 1].clone();
            let input = inputs
                .push_mut(if row % 4 == 3 { held.map(|_| generator.random_range(-1.0..1.0)) } else { held })
                .clone();
            for (index, output) in (&self.c * &state).iter().enumerate() {
                columns[0][index].push(3.0 + input[index]);
                columns[1][index].push(50.0 + output + 0.01 * generator.sample::<f64, _>(StandardNormal));
            }
            state = &phi * state + &gamma * &inputs[row + 1];
        }
        columns
    }

    fn assert_same_response(&self, other: &Self, tolerance: f64) {
        for omega in [0.0, 0.03, 0.1, 0.3, 0.7] {
            let [expected, found] = [self, other].map(|plant| {
                let [a, b, c] = [&plant.a, &plant.b, &plant.c].map(|matrix| matrix.map(Complex::from));
                c * (Matrix::identity(a.nrows(), a.nrows()).map(|one| Complex::new(0.0, one * omega)) - a)
                    .try_inverse()
                    .unwrap()
                    * b
            });
            assert!((&found - &expected).norm() < tolerance * expected.norm(), "{omega}: {found} against {expected}");
        }
    }
}

/// Columns `a`, `b` and so on for the inputs, and `p`, `q` and so on for the outputs, without the rows of `gap`.
fn build_job([inputs, outputs]: [Vec<Vec<f64>>; 2], gap: std::ops::Range<usize>) -> (Identify, Measurements) {
    let name = |first: char| (first..).take(inputs.len()).map(String::from).collect::<Vec<_>>();
    let settings = Identify { inputs: name('a'), outputs: name('p'), ..Identify::default() };
    let times = (0..inputs[0].len()).map(|row| row as f64).collect();
    let mut columns = [vec![times], inputs, outputs].concat();
    columns.iter_mut().for_each(|column| drop(column.drain(gap.clone())));
    let labels = [vec!["t".into()], settings.inputs.clone(), settings.outputs.clone()].concat();
    (settings, Measurements::Columns(labels.into_iter().zip(columns).collect()))
}

#[test]
fn several_inputs_and_outputs_give_the_plants_order_response_and_delay() {
    for (seed, width, lag, gap) in [(1, 2, 0, 0..0), (2, 2, 9, 0..0), (3, 3, 0, 500..560), (4, 2, 1, 1200..1300)] {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let plant = Plant::generate(&[0.4], width, &mut generator);
        let (settings, log) = build_job(plant.simulate(1500, lag, &mut generator), gap);
        let identified = settings.run(log).unwrap();
        let summary = identified.summary();
        assert!(summary.model.starts_with("state space of order 4") && summary.warnings.is_empty(), "{summary}");
        assert!(summary.validation_rmse < 0.012, "{summary}");
        plant.assert_same_response(&Plant::from_fit(&identified), 0.04);
        assert!((number(&analyze(&identified.model())["delay"]) - lag as f64).abs() < 0.1, "{summary}");
    }
}

#[test]
fn gain_intervals_hold_the_truth() {
    let mut held_count = 0;
    for seed in 0..25 {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let plant = Plant::generate(&[], 2, &mut generator);
        let (settings, log) = build_job(plant.simulate(500, 0, &mut generator), 0..0);
        let gains = -(&plant.c * plant.a.clone().try_inverse().unwrap() * &plant.b).transpose();
        let intervals = settings.run(log).unwrap().summary().intervals.clone();
        held_count += intervals.values().zip(&gains).filter(|(ends, gain)| (ends[0]..=ends[1]).contains(gain)).count();
    }
    assert!(held_count >= 88, "{held_count} of 100");
}

#[test]
fn the_starter_study_tracks_every_output_and_a_second_log_validates() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(5);
    let plant = Plant::generate(&[], 2, &mut generator);
    let [(settings, log), (_, check)] = [(); 2].map(|()| build_job(plant.simulate(600, 0, &mut generator), 0..0));
    let identified = Identify { check: Some(check), order: Some(2), ..settings }.run(log).unwrap();
    assert_close(&[identified.summary().validation_rmse], &[0.01], 0.001);
    let results = write_study(&identified).unwrap().0.run().unwrap();
    let result = &results.summary().results["nominal"]["lqr"];
    assert!(result.success_rate == 1.0 && result.untracked_outputs.is_empty(), "{:?}", results.summary().verdict);
}

#[test]
fn one_input_gets_a_state_space_model_where_no_low_order_form_fits() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(6);
    let plant = Plant::generate(&[0.15, 0.6], 1, &mut generator);
    let [mut inputs, mut outputs] = plant.simulate(2000, 0, &mut generator);
    let identified = build_settings().run(build_log(inputs.remove(0), outputs.remove(0))).unwrap();
    assert!(
        identified.summary().model.starts_with("state space") && identified.summary().fits,
        "{}",
        identified.summary()
    );
    plant.assert_same_response(&Plant::from_fit(&identified), 0.1);
}

#[test]
fn settings_that_do_not_suit_are_refused_with_their_cause() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(7);
    let (settings, log) = build_job(Plant::generate(&[], 2, &mut generator).simulate(60, 0, &mut generator), 0..0);
    for (changed, cause) in [
        (Identify { order: Some(0), ..settings.clone() }, "must be from 1 to 30"),
        (Identify { form: Some(Form::FirstOrder), ..settings.clone() }, "`--form state-space`"),
        (Identify { initial_input: vec![0.0], ..settings.clone() }, "each of the 2 inputs"),
        (Identify { order: Some(30), ..settings.clone() }, "too few"),
    ] {
        let error = changed.run(log.clone()).err().unwrap_or_else(|| panic!("{cause}"));
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{error}");
    }
}
