//! Emotion tables as heat maps.

use serde_json::{Map, Value};

use crate::base::error::Result;
use crate::base::file_name::file_stem;
use crate::report::page::MOST_CONTROLLERS;
use crate::report::plot::{Axis, Figure, Mark, Plot, Series};
use crate::study::PlantResults;

/// Boxes beyond which a map would be too fine to read.
const MOST_BOXES: usize = 2_500;
/// Shades on each side of indifference.
const SHADES: i32 = 4;

pub fn emotion_tables(results: &PlantResults) -> Result<Vec<Figure>> {
    let controllers = results.summary.controllers.iter().take(MOST_CONTROLLERS);
    let caption = |name: &str| format!("{name}: how much each box prefers the last action to the first");
    controllers
        .filter_map(|(name, about)| {
            Some(heat_map(&about.details)?.draw(format!("emotions.{}", file_stem(name)), caption(name)))
        })
        .collect()
}

/// The later outputs' boxes run across, and the earlier ones' up.
fn heat_map(details: &Map<String, Value>) -> Option<Plot> {
    let (boxes, table) = (
        details.get("boxes")?.as_object()?,
        details.get("table")?.as_array().filter(|table| table.len() <= MOST_BOXES)?,
    );
    let outputs: Vec<(&str, usize)> =
        boxes.iter().map(|(name, edges)| Some((name.as_str(), edges.as_array()?.len() + 1))).collect::<Option<_>>()?;
    let (up, across) = outputs.split_at(outputs.len() / 2);
    let count =
        |outputs: &[(&str, usize)]| outputs.iter().fold(1, |count: usize, (_, parts)| count.saturating_mul(*parts));
    let leaning = |row: &Value| Some(row.as_array()?.last()?.as_f64()? - row.get(0)?.as_f64()?);
    let leanings: Vec<f64> = table.iter().map(leaning).collect::<Option<_>>()?;
    let strongest = leanings.iter().fold(f64::MIN_POSITIVE, |strongest, leaning| leaning.abs().max(strongest));

    let shade = |level: i32| {
        // By the root, since the slight leanings are the many.
        let level_of =
            |leaning: f64| (f64::from(SHADES) * (leaning.abs() / strongest).sqrt()).ceil().copysign(leaning) as i32;
        let cells = (0..leanings.len()).filter(|&number| level_of(leanings[number]) == level);
        let (full, depth) =
            (crate::report::plot::colour(usize::from(level > 0)), f64::from(level.abs()) / f64::from(SHADES));
        let tint = |part: u8| (246.0 + depth * (f64::from(part) - 246.0)) as u8;
        let name = [(-SHADES, "first action"), (SHADES, "last action")]
            .into_iter()
            .find(|(end, _)| *end == level)
            .map_or("", |(_, name)| name);
        let places = cells.map(|number| ((number % count(across)) as f64, (number / count(across)) as f64));
        Series::new(name, (tint(full.0), tint(full.1), tint(full.2)), Mark::Cells, places)
    };
    let axis = |outputs: &[(&str, usize)]| {
        let names: Vec<_> = outputs.iter().map(|(name, _)| *name).collect();
        Axis::linear(format!("box of {}", names.join(", then "))).within(-0.5, count(outputs) as f64 - 0.5)
    };
    Some(Plot { x: axis(across), y: axis(up), series: (-SHADES..=SHADES).map(shade).collect() })
}
