//! The frames that the report's player draws.

use serde::Serialize;

use super::plot::Colour;
use crate::model::Figure;
use crate::simulate::Status;

#[derive(Serialize)]
pub struct Animation<'a> {
    /// Each shape's kind, how many numbers it takes, and whether it is scenery.
    pub shapes: Vec<(Figure, usize, bool)>,
    pub scenes: Vec<Scene<'a>>,
}

#[derive(Serialize)]
pub struct Scene<'a> {
    pub label: String,
    pub backdrop: Option<Backdrop>,
    pub runs: Vec<Reel<'a>>,
}

#[derive(Serialize)]
pub struct Reel<'a> {
    pub name: &'a str,
    pub colour: Colour,
    pub status: Status,
    /// The time, and then every shape's numbers.
    pub frames: Vec<Vec<f64>>,
}

/// A world's obstacles, as an SVG path with y upwards, for the nonzero rule.
#[derive(Clone, Serialize)]
pub struct Backdrop {
    /// The path's origin, and its unit, in metres.
    pub corner: [f64; 2],
    pub pixel: f64,
    /// In pixels.
    pub size: [i32; 2],
    pub path: String,
}
