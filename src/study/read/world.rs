//! [world] and [robot].

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

use super::{Field, Table, map};
use crate::base::error::Result;
use crate::base::folder::Folder;
use crate::base::limits;
use crate::base::number::brief;
use crate::navigation::{Cell, Family, Point, Robot, Shape, Terrain, World, crosses_itself, wrap};

pub const WORLD_KEYS: [&str; 5] = ["map", "unknown", "generate", "discs", "polygons"];
pub const ROBOT_KEYS: [&str; 10] = [
    "radius",
    "max_speed",
    "max_turn_rate",
    "max_acceleration",
    "period",
    "sensors",
    "bearings",
    "width",
    "range",
    "noise",
];

/// The terrain, and what it is in words. Discs and polygons may stand on a map.
pub fn terrain(settings: &Table, folder: &Folder, notes: &mut Vec<String>) -> Result<(Terrain, String)> {
    if let (Some(field), None) = (settings.get("unknown"), settings.get("map")) {
        return Err(field.error("applies to the cells of a map: give `map`, or remove it"));
    }
    if let Some(field) = settings.get("generate") {
        if let Some(other) = ["map", "discs", "polygons"].iter().find_map(|key| settings.get(key)) {
            return Err(other.error("cannot be joined with `generate`: keep one"));
        }
        return Ok((Terrain::Generated(field.choice(&Family::NAMED)?), format!("generated: {}", field.text()?.value)));
    }
    let (mut shapes, mut parts) = (Vec::new(), Vec::new());
    if let Some(field) = settings.get("map") {
        let (outline, description) = read_map(field, settings, folder, notes)?;
        shapes = outline;
        parts.push(description);
    }
    for (key, read) in [("discs", disc as fn(&Field) -> _), ("polygons", polygon)] {
        let Some(items) = settings.read(key, Field::list)? else { continue };
        items.iter().try_for_each(|item| read(item).map(|more| shapes.extend(more)))?;
        parts.push(format!("{key}: {}", items.len()));
    }
    let world = World::new(shapes, settings.get("map").is_some());
    Ok((
        Terrain::Fixed(Arc::new(world), Arc::default()),
        if parts.is_empty() { "empty".into() } else { parts.join("; ") },
    ))
}

/// The edges round the free space of the map that `field` names, and the map in words.
fn read_map(field: &Field, settings: &Table, folder: &Folder, notes: &mut Vec<String>) -> Result<(Vec<Shape>, String)> {
    let name = field.text()?.value;
    let is_unknown_free = settings.read("unknown", |field| field.choice(&[("occupied", false), ("free", true)]))?;
    let map::Map { mut grid, reclassified_count } = map::read(folder, &name).map_err(|error| error.at(&field.place))?;
    let [occupied, free, unknown] =
        [Cell::Occupied, Cell::Free, Cell::Unknown].map(|kind| grid.cells.iter().filter(|&&cell| cell == kind).count());
    let mut description = format!("a map with {occupied} occupied, {free} free and {unknown} unknown cells");
    if is_unknown_free == Some(true) {
        grid.cells.iter_mut().filter(|cell| **cell == Cell::Unknown).for_each(|cell| *cell = Cell::Free);
        description += ", which are taken as free";
    }
    if !grid.cells.contains(&Cell::Free) {
        return Err(field.error("has no free cell: check its `negate` and `free_thresh`, or set `unknown = \"free\"`"));
    }
    let note = format!(
        "{reclassified_count} cells of {name} have the map saver's unknown shade, {}, so they block the robot although \
         they are within `free_thresh`; `unknown = \"free\"` opens them",
        map::UNKNOWN_SHADE
    );
    if reclassified_count > 0 && is_unknown_free.is_none() && !notes.contains(&note) {
        notes.push(note);
    }
    let outline = grid.outline(limits::SHAPES).ok_or_else(|| {
        field.error(format!(
            "has more edges round its free space than the limit of {}: clean or crop it",
            limits::SHAPES
        ))
    })?;
    Ok((outline, description))
}

pub fn coordinate(field: &Field) -> Result<f64> {
    let metres = Some(field.number()?).filter(|metres| metres.abs() <= limits::EXTENT);
    metres.ok_or_else(|| field.error(format!("is beyond the limit of {:e} m", limits::EXTENT)))
}

fn disc(field: &Field) -> Result<Vec<Shape>> {
    match field.list() {
        Ok([x, y, radius]) if coordinate(radius)? > 0.0 => {
            Ok(vec![Shape::Disc { centre: Point::new(coordinate(x)?, coordinate(y)?), radius: radius.number()? }])
        }
        _ => Err(field.error("takes [x, y, radius] for each disc, with a radius above zero, as in `[[1, 2, 0.5]]`")),
    }
}

fn polygon(field: &Field) -> Result<Vec<Shape>> {
    let misshapen =
        |field: &Field| field.error("takes a list of [x, y] for each polygon, as in `[[[0, 0], [1, 0], [0, 1]]]`");
    let corner = |corner: &Field| match corner.list() {
        Ok([x, y]) => Ok(Point::new(coordinate(x)?, coordinate(y)?)),
        _ => Err(misshapen(corner)),
    };
    let corners = field.list().map_err(|_| misshapen(field))?.iter().map(corner).collect::<Result<Vec<_>>>()?;
    let edges: Vec<_> = Shape::polygon(&corners).collect();
    if !(2..=limits::CORNERS).contains(&edges.len()) {
        Err(field.error(format!("needs from 2 to {} different corners in each polygon", limits::CORNERS)))
    } else if crosses_itself(&corners) {
        Err(field.error("has a polygon whose sides cross: list its corners in order round it"))
    } else {
        Ok(edges)
    }
}

pub fn robot(settings: &Table) -> Result<Robot> {
    let within = |key: &str, (low, high): (f64, f64), default: f64| {
        let read = |field: &Field| {
            let value = Some(field.number()?).filter(|value| (low..=high).contains(value));
            value.ok_or_else(|| field.error(format!("must be from {} to {}", brief(low), brief(high))))
        };
        settings.read(key, read).map(|value| value.unwrap_or(default))
    };
    let bearing = |field: &Field| match field.number()? {
        radians if radians.abs() <= 2.0 * PI + 1e-3 => Ok(wrap(radians)),
        _ => Err(field.error("is in radians: write degrees as in \"45*deg\"")),
    };
    let count = settings.read("sensors", |field| field.whole(2, limits::SENSORS))?;
    let sector = PI / count.unwrap_or(8) as f64;
    let bearings = match settings.get("bearings") {
        Some(field) if count.is_some() => return Err(field.error("and `sensors` both place the sensors: keep one")),
        Some(field) if field.list()?.len() > limits::SENSORS => {
            return Err(field.error(format!("has more sensors than the limit of {}", limits::SENSORS)));
        }
        Some(field) => field.each(bearing)?,
        None => (0..count.unwrap_or(8)).map(|place| (place as f64 + 0.5) * sector - FRAC_PI_2).collect(),
    };
    let max_speed = within("max_speed", Robot::SIZES, 0.5)?;
    Ok(Robot {
        radius: within("radius", Robot::SIZES, 0.2)?,
        max_speed,
        max_turn_rate: within("max_turn_rate", Robot::SIZES, 1.5)?,
        max_acceleration: within("max_acceleration", Robot::SIZES, (4.0 * max_speed).min(Robot::SIZES.1))?,
        period: within("period", Robot::SIZES, 0.1)?,
        bearings,
        width: within("width", (0.0, FRAC_PI_2), sector)?,
        range: within("range", Robot::SIZES, 2.0)?,
        noise: within("noise", (0.0, Robot::SIZES.1), 0.0)?,
    })
}
