//! What the report shows of a plant's study.

mod animation;
mod heat_map;
mod loop_figures;
mod regions;
mod responses;
mod showcase;
mod sweeps;

use showcase::Showcase;

use super::animation::Animation;
use super::page::{Exhibits, Responses};
use super::training;
use crate::base::error::Result;
use crate::base::number::brief;
use crate::study::PlantResults;

pub fn exhibits(results: &PlantResults) -> Result<Exhibits> {
    let showcases = Showcase::all(results)?;
    let responses = showcases.iter().enumerate().map(|(index, showcase)| {
        let figures =
            showcase.responses(index == 0)?.into_iter().chain(showcase.path()?).chain(showcase.learning()?).collect();
        Ok(Responses { scenario: showcase.scenario.name.clone(), case: showcase.case, figures })
    });
    let nominal = &results.study.scenarios[0];
    let written = [
        ("fail", &nominal.task.fail),
        ("success", &nominal.task.success),
        ("cost", &nominal.task.cost),
        ("score", &nominal.task.score),
    ];
    let timing = [("period", nominal.rig.period), ("duration", nominal.duration())]
        .map(|(label, seconds)| (label, format!("{} s", brief(seconds))));
    let curves: Vec<_> =
        results.summary.controllers.keys().zip(results.designs.iter().map(|design| &design.curves[..])).collect();
    Ok(Exhibits {
        animation: Animation::of_drawing(&showcases)?.map(|animation| serde_json::json!(animation)),
        responses: responses.collect::<Result<_>>()?,
        maps: regions::recovery_maps(results)?,
        sweeps: sweeps::figures(results)?,
        training: training::curves(&curves)?.into_iter().chain(heat_map::emotion_tables(results)?).collect(),
        linear: loop_figures::linear_plots(results)?,
        task: timing
            .into_iter()
            .chain(written.into_iter().filter_map(|(label, given)| Some((label, given.as_ref()?.text().into()))))
            .collect(),
    })
}
