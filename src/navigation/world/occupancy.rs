//! Occupancy grids, and the outline of their free space.

use glam::DVec2 as Point;

use super::Shape;
use crate::navigation::Pose;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Occupied,
    Free,
    Unknown,
}

pub struct Occupancy {
    /// Row by row from the top, as in the image.
    pub cells: Vec<Cell>,
    pub columns: usize,
    /// The side of a cell.
    pub resolution: f64,
    /// The lower left corner, and the direction of the bottom row.
    pub origin: Pose,
}

impl Occupancy {
    /// The edges between free cells and all else, with straight runs joined. `None` if there are more than `most`.
    pub fn outline(&self, most: usize) -> Option<Vec<Shape>> {
        let (columns, rows, east) = (self.columns, self.cells.len() / self.columns, self.origin.facing());
        let corner = |column: usize, row: usize| {
            self.origin.position() + east.rotate(Point::new(column as f64, (rows - row) as f64) * self.resolution)
        };
        let mut edges = Vec::new();
        // A run is the side of a grid line that is free, and where that began. It ends where the side changes.
        let follow = |run: &mut (i8, usize), side: i8, at: usize| {
            (side != run.0).then(|| std::mem::replace(run, (side, at))).filter(|ended| ended.0 != 0)
        };
        let edge = |side: i8, a: Point, b: Point| if side > 0 { Shape::edge(a, b) } else { Shape::edge(b, a) };
        let (mut above, mut upright) = (vec![0; columns + 1], vec![(0, 0); columns + 1]);
        for row in 0..=rows {
            let cells = self.cells.get(row * columns..(row + 1) * columns).unwrap_or_default();
            let (mut left, mut level) = (0, (0, 0));
            for column in 0..=columns {
                let free = i8::from(cells.get(column) == Some(&Cell::Free));
                if let Some((side, began)) = follow(&mut level, free - above[column], column) {
                    edges.push(edge(side, corner(began, row), corner(column, row)));
                }
                if let Some((side, began)) = follow(&mut upright[column], left - free, row) {
                    edges.push(edge(side, corner(column, began), corner(column, row)));
                }
                (left, above[column]) = (free, free);
            }
            if edges.len() > most {
                return None;
            }
        }
        Some(edges)
    }
}
