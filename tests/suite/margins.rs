//! Margins with several inputs, against simulations and computations that share no code with the analysis.

use std::f64::consts::PI;

use nalgebra::{DMatrix, stack};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use upright::summary::Margins;
use upright::{Complex, Matrix, dlqr};

use crate::support::{assert_close, read_case, run};

const PERIOD: f64 = 0.05;

fn read_margins(text: &str, controller: &str) -> Option<Margins> {
    run(text).summary().controllers[controller].margins.clone()
}

/// Φ and Γ for an input that is held for `length` seconds.
pub fn discretise(a: &Matrix, b: &Matrix, length: f64) -> (Matrix, Matrix) {
    let (n, m) = b.shape();
    let block = (stack![a, b; 0, Matrix::zeros(m, m)] * length).exp();
    (block.view((0, 0), (n, n)).into(), block.view((0, n), (n, m)).into())
}

/// Whether every solution of `x⁺ = transition · x` has died away after 2³⁰ periods.
pub fn decays(transition: DMatrix<Complex>) -> bool {
    (0..30).fold(transition, |power, _| &power * &power).iter().all(|entry| entry.norm() < 1e-6)
}

/// `x' = a x + b u` under `u = −gain · x`, behind `lag` periods of delay.
struct StateFeedback {
    a: Matrix,
    b: Matrix,
    gain: Matrix,
    lag: usize,
}

impl StateFeedback {
    fn generate(generator: &mut Xoshiro256PlusPlus) -> Self {
        let (m, lag) = (generator.random_range(2..=4), generator.random_range(0..3));
        let n = m + generator.random_range(0..3);
        let mut fill = |rows, columns| Matrix::from_fn(rows, columns, |_, _| generator.random_range(-1.5..1.5));
        let (a, b, weights, errors) = (fill(n, n), fill(n, m), fill(n, 1), fill(m, n));
        let (phi, gamma) = discretise(&a, &b, PERIOD);
        let q = Matrix::from_diagonal(&weights.column(0).map(|exponent| 10_f64.powf(exponent)));
        let optimal = dlqr(&phi, &gamma, &q, &Matrix::identity(m, m)).unwrap().gain;
        Self { a, b, gain: optimal.zip_map(&errors, |gain, error| gain * (1.0 + 0.1 * error)), lag }
    }

    fn to_study(&self) -> String {
        let rows =
            |matrix: &Matrix| matrix.row_iter().map(|row| row.iter().copied().collect()).collect::<Vec<Vec<f64>>>();
        format!(
            "plant = {{ a = {:?}, b = {:?} }}\nloop = {{ period = {PERIOD}, input_delay = {} }}
             task = {{ duration = 1, start.x1 = 1 }}\ncontrollers.c = {{ kind = 'gain', k = {:?} }}",
            rows(&self.a),
            rows(&self.b),
            self.lag as f64 * PERIOD,
            rows(&self.gain)
        )
    }

    /// Simulates the loop with every input multiplied by `factor` and delayed by `extra_delay` seconds more.
    fn is_stable_with(&self, factor: Complex, extra_delay: f64) -> bool {
        let ((n, m), periods) = (self.b.shape(), self.lag as f64 + extra_delay / PERIOD);
        let (lag, (phi, whole)) = (periods as usize, discretise(&self.a, &self.b, PERIOD));
        let late = discretise(&self.a, &self.b, (1.0 - periods.fract()) * PERIOD).1;
        // Row block j gives the command of j periods ago.
        let commands = stack![-&self.gain, 0; 0, Matrix::identity((lag + 1) * m, (lag + 1) * m)];
        let driven = &late * commands.rows(lag * m, m) + (whole - &late) * commands.rows((lag + 1) * m, m);
        let free = phi.resize_horizontally(n + (lag + 1) * m, 0.0).map(Complex::from);
        decays(stack![free + driven.map(|entry| factor * entry); commands.rows(0, (lag + 1) * m).map(Complex::from)])
    }

    /// `S − I/2` at `omega`, from the open loop.
    fn compute_balanced_sensitivity(&self, (phi, gamma): &(Matrix, Matrix), omega: f64) -> DMatrix<Complex> {
        let ((n, m), z) = (gamma.shape(), Complex::cis(omega * PERIOD));
        let [phi, gamma, gain] = [phi, gamma, &self.gain].map(|matrix| matrix.map(Complex::from));
        let open = gain * (DMatrix::identity(n, n) * z - phi).try_inverse().unwrap() * gamma / z.powu(self.lag as u32);
        (DMatrix::identity(m, m) + open).try_inverse().unwrap() - DMatrix::identity(m, m) * Complex::from(0.5)
    }

    /// The disk margin from μ's lower bound, by the power iteration of Packard, Fan and Doyle. The analysis uses the
    /// upper bound.
    fn compute_disk_margin(&self) -> f64 {
        let sampled = discretise(&self.a, &self.b, PERIOD);
        let compute_mu = |omega: f64| {
            let matrix = self.compute_balanced_sensitivity(&sampled, omega);
            let align = |sizes: &DMatrix<Complex>, phases: &DMatrix<Complex>| {
                sizes.zip_map(phases, |size, phase| Complex::from_polar(size.norm(), phase.arg()))
            };
            let iterate_from = |start: usize| {
                let mut right = DMatrix::from_fn(matrix.nrows(), 1, |i, _| Complex::cis((start * (i * i + i)) as f64));
                let mut left = right.clone();
                for _ in 0..40 {
                    let image = (&matrix * &right).normalize();
                    left = (matrix.adjoint() * align(&left, &image)).normalize();
                    right = align(&image, &left);
                }
                // The spectral radius under any change of the inputs' phases is a lower bound, converged or not.
                let turns =
                    right.zip_map(&(&matrix * &right), |input, output| Complex::cis(input.arg() - output.arg()));
                let turned = matrix.map_with_location(|row, _, entry| turns[row] * entry);
                turned.eigenvalues().unwrap().iter().map(|value| value.norm()).fold(0.0, f64::max)
            };
            (0..3).map(iterate_from).fold(0.0, f64::max)
        };
        let search = |low: f64, high: f64, count: i32| {
            let omegas = (0..=count).map(|index| low * (high / low).powf(f64::from(index) / f64::from(count)));
            omegas.map(|omega| (compute_mu(omega), omega)).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
        };
        let (_, omega) = search(1e-3, PI / PERIOD, 80);
        search(omega / 1.15, (1.15 * omega).min(PI / PERIOD), 20).0.recip()
    }
}

#[test]
fn random_loops_are_stable_just_inside_each_margin() {
    let (mut generator, mut stable_count) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
    while stable_count < 200 {
        let feedback = StateFeedback::generate(&mut generator);
        let study = feedback.to_study();
        let margins = read_margins(&study, "c");
        assert_eq!(margins.is_some(), feedback.is_stable_with(1.0.into(), 0.0), "{study}");
        let Some(margins) = margins else { continue };
        stable_count += 1;
        let changes = [
            (Complex::from(0.99 * margins.gain_margin.unwrap_or(100.0)), 0.0),
            (Complex::from(1.01 * margins.lower_gain_margin.unwrap_or(0.01)), 0.0),
            (Complex::cis(0.99 * margins.phase_margin.unwrap_or(180.0).to_radians()), 0.0),
            (Complex::from(1.0), 0.99 * margins.delay_margin.unwrap_or(0.5).min(0.5)),
        ];
        for (factor, extra_delay) in changes {
            assert!(feedback.is_stable_with(factor, extra_delay), "{factor}, {extra_delay} s: {margins:?}\n{study}");
        }
        let expected = feedback.compute_disk_margin();
        assert!((margins.disk_margin / expected - 1.0).abs() < 0.02, "expected {expected}: {margins:?}\n{study}");
    }
}

#[test]
fn two_motors_have_the_margins_of_one_motor_twice_as_strong() {
    let results = run(&read_case("verdict/two-motor-margins"));
    let margins = results.summary().controllers["lqr"].margins.clone().unwrap();
    let single = read_margins(
        "plant.equations = \"a' = w; w' = 30*a + 20*u\"\nloop.period = 0.002\ntask = { duration = 1, start.a = 0.1 }
         controllers.lqr = { kind = 'lqr', q = [100, 10], r = [2] }",
        "lqr",
    );
    let figures = |margins: &Margins| {
        [margins.gain_margin, margins.lower_gain_margin, margins.phase_margin, margins.delay_margin].map(Option::unwrap)
    };
    assert_close(&figures(&margins), &figures(&single.unwrap()), 1e-6);
    assert!((0.030..0.032).contains(&margins.delay_margin.unwrap()), "{margins:?}");
    assert!((0.15..0.2).contains(&margins.lower_gain_margin.unwrap()), "{margins:?}");
}

#[test]
fn the_segways_margins_hold_where_its_sweeps_stay_stable() {
    let results = run(&read_case("verdict/segway-margins").replace("cases=20", "cases=2"));
    let (summary, margins) = (results.summary(), results.summary().controllers["lqr"].margins.clone().unwrap());
    assert!(margins.delay_margin.unwrap() < 0.002 && (1.8..1.9).contains(&margins.gain_margin.unwrap()), "{margins:?}");
    let gains = &summary.sweeps["batt"];
    for (gain, stable) in gains.values.iter().zip(&gains.controllers["lqr"].stable) {
        let is_inside = (margins.lower_gain_margin.unwrap()..margins.gain_margin.unwrap()).contains(gain);
        assert_eq!(*stable, Some(is_inside), "{gain}");
    }
    assert_eq!(summary.sweeps["input_delay"].controllers["lqr"].breaking_point, Some(0.008));
}

#[test]
fn default_tuning_of_the_segway_tolerates_more_delay() {
    let text = read_case("verdict/segway-margins");
    let untuned = text.split("q=[").next().unwrap().replace("cases=200", "cases=4");
    let results = run(&format!(
        "{untuned}\n[tuning]\ncases = 4\nbudget = 2e6\n[sweeps]\ninput_delay = {{ range = [0.006, 0.012], points = 7 }}"
    ));
    assert!(results.summary().controllers["lqr"].margins.as_ref().unwrap().peak_sensitivity <= 1.6);
    assert_eq!(results.summary().sweeps["input_delay"].controllers["lqr"].stable, [Some(true); 7]);
}

#[test]
fn opposite_changes_set_the_margins_of_a_spinning_satellite() {
    // Doyle's example. Each loop alone, and both together, tolerate any gain. Gains of 1 ± 1/√101 are unstable.
    let margins = read_margins(
        "plant = { a = [[0, 10], [-10, 0]], b = [[1, 0], [0, 1]], c = [[1, 10], [-10, 1]] }\nloop.period = 1e-5
         task = { duration = 0.001, start.x1 = 1 }
         controllers.c = { kind = 'equations', equations = 'u1 = -y1; u2 = -y2' }",
        "c",
    );
    let margins = margins.unwrap();
    assert_close(&[margins.disk_margin, margins.gain_margin.unwrap()], &[0.0998, 1.105], 2e-3);
    assert!(margins.peak_sensitivity > 10.0);
}
