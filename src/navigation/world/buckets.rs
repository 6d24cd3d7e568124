//! A grid of buckets over a world's shapes, so that a look around costs the same in a world of any size.

use std::ops::Range;

use glam::DVec2 as Point;

use super::Shape;

/// Metres. A finer grid would only list each shape more often.
const SMALLEST: f64 = 0.5;

#[derive(Debug)]
pub struct Buckets {
    corner: Point,
    per_metre: f64,
    columns: usize,
    rows: usize,
    /// Where each bucket's entries begin, row by row. So a run of buckets in a row is one slice.
    starts: Vec<u32>,
    entries: Vec<u32>,
}

impl Buckets {
    /// About one bucket for each shape.
    pub fn new(shapes: &[Shape], [low, high]: [Point; 2]) -> Self {
        let (size, count) = (high - low, shapes.len().max(1) as f64);
        let per_metre = (size.element_product() / count).sqrt().max(size.max_element() / count).max(SMALLEST).recip();
        let [columns, rows] = size.to_array().map(|side| (side * per_metre) as usize + 1);
        let mut grid = Self { corner: low, per_metre, columns, rows, starts: Vec::new(), entries: Vec::new() };
        let covered = |shape: &Shape| {
            let (from, to, radius) = shape.capsule();
            grid.runs(from, to, radius).flatten()
        };
        let mut starts = vec![0; columns * rows + 1];
        shapes.iter().flat_map(covered).for_each(|bucket| starts[bucket] += 1);
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        let mut entries = vec![0; starts[columns * rows] as usize];
        for (index, shape) in shapes.iter().enumerate() {
            covered(shape).for_each(|bucket| {
                starts[bucket] -= 1;
                entries[starts[bucket] as usize] = index as u32;
            });
        }
        (grid.starts, grid.entries) = (starts, entries);
        grid
    }

    /// Row by row from `a`, the shapes that may come within `reach` of the way to `b`. Some come more than once.
    #[inline]
    pub fn near(&self, a: Point, b: Point, reach: f64) -> impl Iterator<Item = &[u32]> {
        self.runs(a, b, reach).map(|run| &self.entries[self.starts[run.start] as usize..self.starts[run.end] as usize])
    }

    #[inline]
    fn runs(&self, a: Point, b: Point, reach: f64) -> impl Iterator<Item = Range<usize>> + use<> {
        let (a, b) = ((a - self.corner) * self.per_metre, (b - self.corner) * self.per_metre);
        let (reach, columns, rows) = (reach * self.per_metre + 1e-9, self.columns, self.rows);
        let span = move |one: f64, other: f64, count: usize| {
            [one.min(other) - reach, one.max(other) + reach].map(|end| (end as usize).min(count - 1))
        };
        let ([first, last], per_rise) = (span(a.y, b.y, rows), (b.y - a.y).recip());
        (0..last - first + 1).map(move |step| {
            let row = if a.y <= b.y { first + step } else { last - step };
            let [enters, leaves] = match per_rise.is_finite() {
                true => [row as f64 - reach, (row + 1) as f64 + reach]
                    .map(|y| a.x + (b.x - a.x) * ((y - a.y) * per_rise).clamp(0.0, 1.0)),
                false => [a.x, b.x],
            };
            let [left, right] = span(enters, leaves, columns);
            row * columns + left..row * columns + right + 1
        })
    }
}
