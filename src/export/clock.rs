//! Whether a law that reads the time stays right in single precision for a year.

use crate::base::error::Result;
use crate::controller::{CLOCK_CELLS, CLOCK_LAP, Controller, Running};

/// The running times that are tried, in seconds.
const HORIZONS: [(&str, f64); 4] =
    [("an hour", 3_600.0), ("a day", 86_400.0), ("a month", 2_592_000.0), ("a year", 31_557_600.0)];

/// One period of a simulated case: what the controller saw, and its state before.
pub(super) struct Snapshot {
    pub measured: Vec<f64>,
    pub reference: Vec<f64>,
    pub state: Vec<f64>,
}

/// The fault, if single precision moves a command by more than its entry of `tolerances` once the law's clocks have run
/// for long. The clocks are `t`, and any memory cell that grows by the same amount in every period.
///
/// `snapshots` are of one case, every `stride` periods.
pub(super) fn find_clock_fault(
    controller: &Controller,
    snapshots: &[Snapshot],
    stride: usize,
    tolerances: &[f64],
) -> Result<Option<String>> {
    let (first_cell, names) = (controller.inputs.len(), controller.memory());
    let [periods_name, laps_name] = CLOCK_CELLS;
    // The periods' counter starts again with each lap.
    let is_lap_part = |name: &str| {
        name.rsplit('.').next() == Some(periods_name) && names.iter().any(|other| other.ends_with(laps_name))
    };
    let compute_growth = |(cell, name): (usize, &String)| {
        let mut steps = snapshots
            .get(1..)?
            .windows(2)
            .map(|pair| (pair[1].state[first_cell + cell] - pair[0].state[first_cell + cell]) / stride as f64);
        let growth = if name.ends_with(laps_name) {
            CLOCK_LAP.recip()
        } else {
            steps.next().filter(|&first| {
                first != 0.0 && !is_lap_part(name) && steps.all(|step| (step / first - 1.0).abs() < 1e-6)
            })?
        };
        Some((cell, growth))
    };
    let clocks: Vec<(usize, f64)> = names.iter().enumerate().filter_map(compute_growth).collect();
    let Some(&(first_clock, _)) = clocks.first() else { return Ok(None) };

    let (mut double, mut single) = (Running::<f64>::new(controller, 1), Running::<f32>::new(controller, 1));
    for (horizon, seconds) in HORIZONS {
        let periods = (seconds / controller.period / CLOCK_LAP).ceil() * CLOCK_LAP;
        let mut wrong_count = 0;
        for Snapshot { measured, reference, state } in snapshots {
            double.states.clone_from(state);
            clocks.iter().for_each(|&(cell, growth)| double.states[first_cell + cell] += growth * periods);
            single.states.clone_from(&double.states);
            let pairs = double.step(measured, Some(reference))?.iter().zip(single.step(measured, Some(reference))?);
            wrong_count += usize::from(
                pairs.zip(tolerances).any(|((exact, rounded), tolerance)| (exact - rounded).abs() > *tolerance),
            );
        }
        if 10 * wrong_count > snapshots.len() {
            let clock = if names[first_clock].ends_with(laps_name) { "t" } else { &names[first_clock] };
            return Ok(Some(format!(
                "single precision cannot hold the time `{clock}` for long: after {horizon}, it moves the commands by over 1 % \
                 of their swing. Keep a phase that wraps instead, as in `next(phase) = wrap(phase + omega*dt)`"
            )));
        }
    }
    Ok(None)
}
