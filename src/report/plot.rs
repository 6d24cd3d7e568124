//! Plots as SVG. No other module knows the plotting library.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::base::file_name::shortened;
use crate::base::number::significant;

/// The library rounds to whole pixels, so plots are drawn at about twice the size that they are shown at.
const WIDTH: u32 = 960;
const HEIGHT: u32 = 520;
const FONT: u32 = 35;
const LEGEND_ROW: i32 = 38;
/// Entries in a legend, and characters in each.
const LEGEND: (usize, usize) = (12, 24);

/// Red, green and blue.
pub type Colour = (u8, u8, u8);
pub const GREY: Colour = (150, 155, 162);

/// The colour of the controller in this place. They stay apart for readers who are colour-blind.
pub fn colour(place: usize) -> Colour {
    [
        (0, 114, 178),
        (213, 94, 0),
        (0, 158, 115),
        (204, 121, 167),
        (230, 159, 0),
        (86, 180, 233),
        (94, 60, 153),
        (60, 60, 60),
    ][place % 8]
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Line,
    Thin,
    Dots,
    /// Squares of side one.
    Cells,
}

pub struct Series {
    /// An empty name stays out of the legend.
    pub name: String,
    pub colour: Colour,
    pub mark: Mark,
    pub points: Vec<(f64, f64)>,
    /// Whether the axes must make room for it. One that runs away would flatten the rest.
    pub fitted: bool,
}

impl Series {
    pub fn new(name: &str, colour: Colour, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { name: name.into(), colour, mark, points: points.into_iter().collect(), fitted: true }
    }
}

#[derive(Default)]
pub struct Axis {
    pub label: String,
    pub logarithmic: bool,
    /// By default, wide enough for the fitted series.
    pub range: Option<(f64, f64)>,
}

impl Axis {
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    pub fn logarithmic(label: impl Into<String>) -> Self {
        Self { logarithmic: true, ..Self::linear(label) }
    }

    pub fn within(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }

    /// Where a value lies along the axis; not finite if it has no place there.
    fn place(&self, value: f64) -> f64 {
        if self.logarithmic { value.log10() } else { value.clamp(-1e100, 1e100) }
    }

    fn span(&self, values: impl Iterator<Item = f64>, padding: f64) -> Range<f64> {
        let fitted = || {
            values
                .map(|value| self.place(value))
                .filter(|place| place.is_finite())
                .map(|place| (place, place))
                .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        };
        let (low, high) =
            self.range.map(|(low, high)| (self.place(low), self.place(high))).or_else(fitted).unwrap_or((0.0, 1.0));
        let least = if low == high { 0.1 * low.abs().max(1e-3) } else { (1e-5 * low.abs()).max(1e-30) };
        let margin = if high - low < least { least } else { padding * (high - low) };
        low - margin..high + margin
    }

    fn tick(&self, place: f64, span: &Range<f64>) -> String {
        match self.logarithmic {
            true if span.end - span.start > 2.0 && (place - place.round()).abs() > 1e-6 => String::new(),
            true => significant(10_f64.powf(place), if span.end - span.start > 0.3 { 2 } else { 4 }),
            false if place.abs() < 1e-9 * (span.end - span.start) => "0".into(),
            false => significant(place, 7),
        }
    }
}

/// A finished plot.
#[derive(Serialize)]
pub struct Figure {
    /// The stem of its file.
    pub file: String,
    pub caption: String,
    pub svg: String,
}

impl Figure {
    pub fn file_name(&self) -> String {
        shortened(&self.file) + ".svg"
    }
}

pub struct Plot {
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

impl Plot {
    pub fn draw(&self, file: String, caption: impl Into<String>) -> Result<Figure> {
        let mut svg = String::new();
        self.draw_into(&mut svg).map_err(|error| Error::job(format!("cannot draw the figure {file}: {error}")))?;
        Ok(Figure { file, caption: caption.into(), svg })
    }

    fn draw_into(&self, svg: &mut String) -> std::result::Result<(), Box<dyn std::error::Error>> {
        let legend = self.legend();
        let top = legend.last().map_or(16, |(_, _, (_, y))| y + LEGEND_ROW - 6) as u32;
        let root = SVGBackend::with_string(svg, (WIDTH, HEIGHT + top)).into_drawing_area();
        root.fill(&WHITE)?;
        let ink = |(r, g, b): Colour| RGBColor(r, g, b);
        let text = ("sans-serif", FONT).into_font().color(&RGBColor(60, 66, 74));
        for (name, colour, (x, y)) in legend {
            root.draw(&Rectangle::new([(x, y - 5), (x + 28, y + 5)], ink(colour).filled()))?;
            root.draw(&Text::new(name, (x + 38, y), text.pos(Pos::new(HPos::Left, VPos::Center))))?;
        }

        let any_fitted = self.series.iter().any(|series| series.fitted);
        let fitted = self.series.iter().filter(|series| series.fitted || !any_fitted).flat_map(|series| &series.points);
        let x_padding = if self.series.iter().any(|series| series.mark == Mark::Dots) { 0.03 } else { 0.0 };
        let (xs, ys) = (
            self.x.span(fitted.clone().map(|point| point.0), x_padding),
            self.y.span(fitted.map(|point| point.1), 0.05),
        );
        let mut builder = ChartBuilder::on(&root);
        builder
            .margin_top(top)
            .margin_right(36)
            .margin_left(6)
            .margin_bottom(6)
            .x_label_area_size(88)
            .y_label_area_size(146);
        let mut chart = builder.build_cartesian_2d(xs.clone(), ys.clone())?;
        let (x_tick, y_tick) = (|place: &f64| self.x.tick(*place, &xs), |place: &f64| self.y.tick(*place, &ys));
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(8)
            .y_labels(7)
            .max_light_lines(0)
            .bold_line_style(RGBColor(228, 231, 235).stroke_width(2))
            .axis_style(ink(GREY).stroke_width(2));
        mesh.label_style(text.clone())
            .x_desc(&self.x.label)
            .y_desc(&self.y.label)
            .x_label_formatter(&x_tick)
            .y_label_formatter(&y_tick)
            .draw()?;

        // Lines that coincide, as a network's and its teacher's do, stay visible if the first is the wider.
        let lines: Vec<usize> = (0..self.series.len()).filter(|&index| self.series[index].mark == Mark::Line).collect();
        let width = |index: usize| if lines.len() > 1 && index == lines[0] { 7 } else { 3 };
        for (index, series) in self.series.iter().enumerate() {
            let places: Vec<_> = series.points.iter().map(|&(x, y)| (self.x.place(x), self.y.place(y))).collect();
            let inside = |&(x, y): &(f64, f64)| (xs.start..=xs.end).contains(&x) && (ys.start..=ys.end).contains(&y);
            if series.mark == Mark::Dots {
                chart.draw_series(
                    places.into_iter().filter(inside).map(|place| Circle::new(place, 4, ink(series.colour).filled())),
                )?;
                continue;
            }
            if series.mark == Mark::Cells {
                let cell = |(x, y): (f64, f64)| {
                    Rectangle::new([(x - 0.5, y - 0.5), (x + 0.5, y + 0.5)], ink(series.colour).filled())
                };
                chart.draw_series(places.into_iter().map(cell))?;
                continue;
            }
            // A line that leaves the frame is cut there, and not drawn along its edge.
            let style = ink(series.colour).stroke_width(if series.mark == Mark::Thin { 2 } else { width(index) });
            let segments: Vec<_> = places.windows(2).map(|ends| clip([ends[0], ends[1]], &xs, &ys)).collect();
            for run in segments.chunk_by(|a, b| a.zip(*b).is_some_and(|(a, b)| a[1] == b[0])) {
                let path =
                    run[0].map(|first| first[0]).into_iter().chain(run.iter().flatten().map(|segment| segment[1]));
                chart.draw_series([PathElement::new(path.collect::<Vec<_>>(), style)])?;
            }
        }
        Ok(root.present()?)
    }

    /// Each entry's text, colour and position, in as many rows as it takes.
    fn legend(&self) -> Vec<(String, Colour, (i32, i32))> {
        let (left, mut position) = (142, (142, 22));
        let entry = |series: &Series| {
            let name: String = series.name.chars().take(LEGEND.1).collect();
            let width = 62 + 16 * name.chars().count() as i32;
            if position.0 + width > WIDTH as i32 {
                position = (left, position.1 + LEGEND_ROW);
            }
            position.0 += width;
            (name, series.colour, (position.0 - width, position.1))
        };
        self.series.iter().filter(|series| !series.name.is_empty()).take(LEGEND.0).map(entry).collect()
    }
}

/// The part of a segment that lies inside the frame.
fn clip([from, to]: [(f64, f64); 2], xs: &Range<f64>, ys: &Range<f64>) -> Option<[(f64, f64); 2]> {
    let (mut enters, mut leaves) = (0.0_f64, 1.0_f64);
    for (from, to, frame) in [(from.0, to.0, xs), (from.1, to.1, ys)] {
        if !(from + to).is_finite() || from.max(to) < frame.start || from.min(to) > frame.end {
            return None;
        }
        if from != to {
            let [a, b] = [frame.start, frame.end].map(|edge| (edge - from) / (to - from));
            (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
        }
    }
    let at = |share: f64| {
        if share == 1.0 { to } else { (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1)) }
    };
    (enters <= leaves).then(|| [at(enters), at(leaves)])
}
