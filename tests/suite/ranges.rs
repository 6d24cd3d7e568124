//! Stability over the declared ranges of parameters and delays.

use nalgebra::stack;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use upright::summary::ControllerSummary;
use upright::{Complex, Matrix, Status};

use crate::margins::{decays, discretise};
use crate::support::{join_verdict, number, read_case, run};

/// Whether the manual's PID, with the numbers of `pid`, stabilises `gain · e^(−delay s) / (lag s + sign)`.
fn is_stable(pid: &ControllerSummary, period: f64, [gain, lag, delay]: [f64; 3], sign: f64) -> bool {
    let [kp, ki, kd, filter] = ["kp", "ki", "kd", "filter"].map(|name| number(&pid.details[name]));
    let (a, b) = (Matrix::repeat(1, 1, -sign / lag), Matrix::repeat(1, 1, gain / lag));
    let (whole_periods, rate) = ((delay / period + 1e-9) as usize, 1.0 / (filter + period));
    let (phi, whole) = discretise(&a, &b, period);
    let late = discretise(&a, &b, (whole_periods + 1) as f64 * period - delay).1[0];
    // The states are the output, the integral, the filtered output, and the earlier commands.
    let law = Matrix::from_row_slice(1, 3, &[-kp - kd * rate, 1.0, kd * rate]);
    let commands = stack![law, 0; 0, Matrix::identity(whole_periods + 1, whole_periods + 1)];
    let own = Matrix::from_row_slice(
        3,
        3,
        &[phi[0], 0.0, 0.0, -ki * period, 1.0, 0.0, period * rate, 0.0, 1.0 - period * rate],
    );
    let mut transition = stack![own.resize_horizontally(whole_periods + 4, 0.0); commands.rows(0, whole_periods + 1)];
    let driven =
        transition.row(0) + late * commands.row(whole_periods) + (whole[0] - late) * commands.row(whole_periods + 1);
    transition.set_row(0, &driven);
    decays(transition.map(Complex::from))
}

#[test]
fn tuning_keeps_the_ends_of_the_ranges_stable() {
    let results = run(&read_case("verdict/range-end"));
    let pid = &results.summary().controllers["pid"];
    let worst = pid.worst_case.as_ref().unwrap();
    assert!(worst.stable && (worst.parameters["gain"], worst.parameters["delay"]) == (4.0, 3.0), "{worst:?}");
    assert!(worst.margins.as_ref().unwrap().peak_sensitivity > pid.margins.as_ref().unwrap().peak_sensitivity);
    assert!([[0.5, 0.2], [0.5, 3.0], [4.0, 0.2], [4.0, 3.0]].iter().all(|&[gain, delay]| is_stable(
        pid,
        0.1,
        [gain, 10.0, delay],
        1.0
    )));
    assert_eq!(results.summary().results["nominal"]["pid"].succeeded, 200);
}

#[test]
fn a_case_that_oscillates_at_the_end_of_a_range_is_no_success() {
    let results = run(&format!("{}\nkp = 2\nki = 0.2", read_case("verdict/range-end")));
    let (summary, table) = (results.summary(), results.cases());
    assert!(summary.verdict[0].starts_with("`pid` is unstable within the declared ranges"), "{:?}", summary.verdict);
    let [gain, delay] = ["gain", "delay"].map(|name| table.columns.iter().position(|column| column == name).unwrap());
    let mut row = Vec::new();
    for case in 0..200 {
        let status = table.tests[0].row(case, &mut row);
        let expected =
            is_stable(&summary.controllers["pid"], 0.1, [row[gain].unwrap(), 10.0, row[delay].unwrap()], 1.0);
        assert_eq!(status == Status::Succeeded, expected, "case {case}");
    }
    assert!(summary.results["nominal"]["pid"].unstable >= 5);
}

#[test]
fn the_first_sentence_says_when_no_tuning_is_stable_over_the_ranges() {
    let results =
        run("plant = { transfer = 'gain/(s + 1)', parameters.gain = [-0.2, 2] }\ncontrollers.pid.kind = 'pid'");
    assert!(
        results.summary().verdict[0].starts_with("`pid` is unstable at `gain` = -0."),
        "{}",
        join_verdict(&results)
    );
    assert!(!results.summary().controllers["pid"].worst_case.as_ref().unwrap().stable);
}

#[test]
fn the_search_finds_one_bad_corner_among_a_billion() {
    // The loop is unstable only where the product of the 30 factors, half of them inverted, passes 20.
    let product: Vec<_> =
        (0..30).map(|index| if index % 2 == 0 { format!("p{index}") } else { format!("(1/p{index})") }).collect();
    let ranges: Vec<_> = (0..30).map(|index| format!("p{index} = [0.895, 1.105]")).collect();
    let results = run(&format!(
        "plant = {{ equations = \"x' = {}*u\", parameters = {{ {} }} }}\nloop.period = 0.1
         task = {{ duration = 1, cases = 2, start.x = 1 }}\ncontrollers.c = {{ kind = 'gain', k = [1] }}",
        product.join("*"),
        ranges.join(", ")
    ));
    let worst = results.summary().controllers["c"].worst_case.clone().unwrap();
    assert!(!worst.stable && (worst.parameters["p0"], worst.parameters["p1"]) == (1.105, 0.895), "{worst:?}");
}

#[test]
fn no_tuned_controller_is_unstable_in_random_ranges_unless_the_verdict_says_so() {
    let mut generator = Xoshiro256PlusPlus::seed_from_u64(2);
    for _ in 0..12 {
        let sign = if generator.random_bool(0.3) { -1.0 } else { 1.0 };
        let ranges = [1.0, generator.random_range(2.0..6.0), generator.random_range(0.3..0.8)].map(|middle: f64| {
            let width = generator.random_range(0.3..0.7);
            [middle * (1.0 - width), middle * (1.0 + width)]
        });
        let [gains, lags, delays] = ranges;
        let text = format!(
            "plant = {{ transfer = 'k*exp(-L*s)/(T*s + {sign})', parameters = {{ k = {gains:?}, T = {lags:?}, L = {delays:?} }} }}
             loop.period = 0.1\ntask = {{ duration = 40, cases = 2, reference.y = 1 }}\ntuning = {{ cases = 2, budget = 5e5 }}
             controllers.pid.kind = 'pid'"
        );
        let results = run(&text);
        let point = |index: usize| {
            [0, 1, 2].map(|axis| {
                ranges[axis][0]
                    + (ranges[axis][1] - ranges[axis][0]) * (index / 3_usize.pow(axis as u32) % 3) as f64 / 2.0
            })
        };
        let is_robust = (0..27).all(|index| is_stable(&results.summary().controllers["pid"], 0.1, point(index), sign));
        assert_eq!(results.summary().verdict[0].contains("is unstable"), !is_robust, "{text}");
    }
}

#[test]
fn the_worst_case_includes_the_set_points_of_a_nonlinear_plant() {
    // A conical tank, whose gain rises as it drains.
    let study = |level: f64, reference: &str, controller: &str| {
        run(&format!(
            "plant = {{ inputs = ['q'], equations = \"h' = (q - 14*sqrt(h))/(0.1986*h^2)\", operating_point.h = {level} }}
             loop = {{ period = 1, limits.q = [0, 200], input_delay = 5 }}
             task = {{ duration = 1500, reference.h = '{reference}' }}\ncontrollers.c = {{ kind = 'pid'{controller} }}"
        ))
    };
    let (gains, draining) = (", kp = 8, ki = 0.1", "40 - 25*step(t - 100)");
    let worst = study(40.0, draining, gains).summary().controllers["c"].worst_case.clone().unwrap();
    let expected = study(15.0, "15", gains).summary().controllers["c"].margins.clone().unwrap();
    let found = [worst.set_point["h"], worst.margins.unwrap().gain_margin.unwrap()];
    crate::support::assert_close(&found, &[15.0, expected.gain_margin.unwrap()], 1e-6);

    let tuned = study(40.0, draining, "").summary().controllers["c"].worst_case.clone().unwrap();
    assert!(tuned.margins.unwrap().peak_sensitivity < 4.3);
}
