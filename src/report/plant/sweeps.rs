//! Each controller's success over a sweep.

use crate::base::error::Result;
use crate::report::page::MOST_CONTROLLERS;
use crate::report::plot::{Axis, Figure, Mark, Plot, Series, colour};
use crate::study::{PlantResults, SweepSummary};

pub fn figures(results: &PlantResults) -> Result<Vec<Figure>> {
    let figure = |(name, sweep): (&String, &SweepSummary)| {
        let curves = sweep.controllers.iter().take(MOST_CONTROLLERS).enumerate();
        let series = curves.map(|(place, (name, curve))| {
            Series::new(
                name,
                colour(place),
                Mark::Line,
                sweep.values.iter().zip(&curve.success_rate).map(|(&value, rate)| (value, 100.0 * rate)),
            )
        });
        Plot { x: Axis::linear(name), y: Axis::linear("success (%)").within(0.0, 100.0), series: series.collect() }
            .draw(format!("sweep.{name}"), format!("{} cases of {} at each value", sweep.cases, sweep.scenario))
    };
    results.summary.sweeps.iter().map(figure).collect()
}
