//! Learning curves.

use super::page::MOST_CONTROLLERS;
use super::plot::{Axis, Figure, Mark, Plot, Series, colour};
use crate::base::error::Result;
use crate::train::Curve;

/// A plot for each kind of curve, with every controller that has one.
pub fn curves(controllers: &[(&String, &[Curve])]) -> Result<Vec<Figure>> {
    let mut plots = indexmap::IndexMap::<_, Vec<Series>>::new();
    for (place, &(name, curves)) in controllers.iter().enumerate().take(MOST_CONTROLLERS) {
        for curve in curves {
            let points = curve.points.iter().copied().step_by(curve.points.len().div_ceil(400).max(1));
            plots.entry((&curve.x_label[..], &curve.y_label[..])).or_default().push(Series::new(
                name,
                colour(place),
                Mark::Line,
                points,
            ));
        }
    }
    let figure = |((x, y), series): ((&str, &str), Vec<Series>)| {
        let logarithmic = series.iter().flat_map(|series| &series.points).all(|point| point.1 > 0.0);
        Plot { x: Axis::linear(x), y: Axis { logarithmic, ..Axis::linear(y) }, series }
            .draw(format!("training.{}", format!("{y} by {x}").replace(' ', "-")), "")
    };
    plots.into_iter().map(figure).collect()
}
