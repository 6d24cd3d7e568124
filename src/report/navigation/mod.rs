//! What the report shows of a navigation study.

mod backdrop;
mod showcase;

use rayon::prelude::*;
use showcase::Showcase;

use super::animation::Animation;
use super::page::{Exhibits, MOST_SCENARIOS};
use super::training;
use crate::base::error::Result;
use crate::base::number::brief;

use crate::navigation::Robot;
use crate::study::NavigationResults;

pub fn exhibits(results: &NavigationResults) -> Result<Exhibits> {
    let shown = results.study.scenarios.len().min(MOST_SCENARIOS);
    let showcases: Vec<_> =
        (0..shown).into_par_iter().map(|index| Showcase::new(results, index, shown)).collect::<Result<_>>()?;
    let animation =
        Animation { shapes: Showcase::SHAPES.into(), scenes: showcases.iter().map(Showcase::scene).collect() };
    let curves: Vec<_> =
        results.summary.controllers.keys().zip(results.designs.iter().map(|design| &design.curves[..])).collect();
    let nominal = &results.study.scenarios[0];
    let Robot { radius, max_speed, max_turn_rate, max_acceleration, period, ref bearings, width, range, noise } =
        nominal.robot;
    let [radius, speed, turn_rate, acceleration, width, range, noise] =
        [radius, max_speed, max_turn_rate, max_acceleration, width.to_degrees(), range, noise].map(brief);
    Ok(Exhibits {
        animation: Some(serde_json::json!(animation)),
        responses: showcases.iter().map(Showcase::figures).collect::<Result<_>>()?,
        training: training::curves(&curves)?,
        task: vec![
            ("world", nominal.description.clone()),
            ("robot", format!("radius {radius} m; at most {speed} m/s, {turn_rate} rad/s and {acceleration} m/s²")),
            (
                "sensors",
                format!("{}, each {width}° wide, with a range of {range} m and noise of {noise} m", bearings.len()),
            ),
            ("period", format!("{} s", brief(period))),
            ("duration", format!("{} s", brief(nominal.duration()))),
            ("tolerance", format!("{} m", brief(nominal.tolerance))),
        ],
        ..Exhibits::default()
    })
}
