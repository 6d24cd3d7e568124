//! A model's drawing, in motion.

use super::showcase::Showcase;
use crate::base::error::Result;
use crate::base::number::significant;
use crate::report::animation::{Animation, Reel, Scene};
use crate::report::plot::colour;

/// Numbers in all of a report's frames.
const BUDGET: usize = 200_000;

impl<'a> Animation<'a> {
    /// `None` for a model without a drawing.
    pub fn of_drawing(showcases: &'a [Showcase]) -> Result<Option<Self>> {
        let model = &showcases[0].scenario.model;
        if model.drawing.is_empty() {
            return Ok(None);
        }
        let picture = model.picture()?;
        let per_frame = (1 + picture.shape().1) * showcases[0].runs.len();
        let showcases = &showcases[..(BUDGET / (200 * per_frame)).clamp(1, showcases.len())];
        let most_frames = (BUDGET / (per_frame * showcases.len())).max(2);
        let scene = |showcase: &'a Showcase| {
            let reel = |(place, run): (usize, &'a super::showcase::Run)| {
                let count = run.trace.times().len();
                let frame = |index: usize| {
                    let numbers = picture.evaluate(&run.trace.point(index).arguments());
                    let rounded = numbers.into_iter().map(|number| significant(number, 4).parse().unwrap_or(number));
                    [run.trace.times()[index]].into_iter().chain(rounded).collect::<Vec<f64>>()
                };
                let frames = (0..count - 1).step_by(count.div_ceil(most_frames)).chain([count - 1]).map(frame);
                Reel {
                    name: run.name,
                    colour: colour(place),
                    status: run.status,
                    frames: frames.take_while(|frame| frame.iter().all(|x| x.is_finite())).collect(),
                }
            };
            Scene {
                label: format!("{}, case {}", showcase.scenario.name, showcase.case),
                backdrop: None,
                runs: showcase.runs.iter().enumerate().map(reel).collect(),
            }
        };
        let shapes = model.drawing.iter().map(|shape| (shape.figure, shape.numbers.len(), shape.scenery)).collect();
        Ok(Some(Self { shapes, scenes: showcases.iter().map(scene).collect() }))
    }
}
