//! A navigation study: its [task] and its [scenarios].

use std::sync::Arc;

use super::world::{self, ROBOT_KEYS, WORLD_KEYS, coordinate};
use super::{DEFAULT_CASES, Field, Table, entries, scenario_entries};
use crate::base::error::Result;
use crate::base::folder::Folder;
use crate::base::limits;
use crate::base::number::brief;
use crate::base::source::Text;
use crate::navigation::{Ends, Family, Point, Robot, Scenario, Terrain};
use crate::simulate::Draw;
use crate::study::navigation::Entry;
use crate::study::{Heading, NavigationStudy, check_size};

const STUDY_KEYS: [&str; 7] = ["format", "seed", "world", "robot", "task", "scenarios", "controllers"];
const TASK_KEYS: [&str; 6] = ["start", "goal", "tolerance", "duration", "cases", "collision"];
/// A case lasts for so many seconds, or for so many crossings of the world if that is longer.
const DURATION: f64 = 450.0;
const CROSSINGS: f64 = 11.0;
/// Metres: the largest robot that a generated world has room for at its start.
const LARGEST_GENERATED: f64 = 0.5;

pub fn study(root: &Table, mut heading: Heading, folder: &Folder) -> Result<NavigationStudy> {
    root.allow(&STUDY_KEYS)?;
    let mut base =
        Table { place: root.require("world", "{ generate = \"scatter\" }")?.key.place.clone(), ..Table::default() };
    for (key, allowed) in [("world", &WORLD_KEYS[..]), ("robot", &ROBOT_KEYS), ("task", &TASK_KEYS)] {
        let section = root.section(key)?;
        section.allow(allowed)?;
        base.merge(&section, &[]);
    }
    let (terrain, description) = world::terrain(&base, folder, &mut heading.chosen)?;
    let mut scenarios = vec![scenario("nominal", &base, terrain.clone(), description.clone())?];
    for (name, changes) in scenario_entries(root)? {
        changes.allow(&[&["unseen"][..], &WORLD_KEYS, &ROBOT_KEYS, &TASK_KEYS].concat())?;
        let mut settings = Table { place: changes.place.clone(), ..base.clone() };
        // A scenario's own way of giving the world or the sensors replaces the base's other way.
        for [one, other] in [
            ["generate", "map"],
            ["generate", "unknown"],
            ["generate", "discs"],
            ["generate", "polygons"],
            ["sensors", "bearings"],
        ] {
            for (_, displaced) in
                [(one, other), (other, one)].into_iter().filter(|(given, _)| changes.get(given).is_some())
            {
                settings.fields.shift_remove(displaced);
            }
        }
        settings.merge(changes, &["start", "goal"]);
        let (terrain, description) = match &terrain {
            _ if WORLD_KEYS.iter().any(|key| changes.get(key).is_some()) => {
                world::terrain(&settings, folder, &mut heading.chosen)?
            }
            Terrain::Fixed(world, _) if changes.get("radius").is_some() => {
                (Terrain::Fixed(world.clone(), Arc::default()), description.clone())
            }
            _ => (terrain.clone(), description.clone()),
        };
        scenarios.push(scenario(&name.value, &settings, terrain, description)?);
    }

    let entry =
        |(name, table): (&Text, _)| Entry::read(name, table, &scenarios, folder, heading.policies.get(&name.value));
    let controllers = entries(root, "controllers")?.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
    if controllers.is_empty() {
        return Err(root
            .place
            .error("the study has no controller: add one, as in [controllers.nav] with `kind = \"affective\"`"));
    }
    let steps: f64 = scenarios.iter().map(|scenario| scenario.cases as f64 * scenario.steps as f64).sum();
    let cases: usize = scenarios.iter().map(|scenario| scenario.cases).sum();
    check_size(controllers.len() as f64 * steps, controllers.len() * cases).map_err(|error| error.at(&base.place))?;
    Ok(NavigationStudy { heading, scenarios, controllers })
}

fn scenario(name: &str, settings: &Table, terrain: Terrain, world: String) -> Result<Scenario> {
    let (robot, ends) = (world::robot(settings)?, read_ends(settings)?);
    let mut scenario = Scenario {
        name: name.into(),
        unseen: settings.read("unseen", Field::truth)?.unwrap_or(false),
        tolerance: settings.read("tolerance", Field::positive)?.unwrap_or(0.3),
        steps: settings
            .read("duration", |field| field.periods(robot.period))?
            .unwrap_or_else(|| usual_steps(&terrain, &robot, &ends)),
        cases: 1,
        collision_fails: settings
            .read("collision", |field| field.choice(&[("count", false), ("fail", true)]))?
            .unwrap_or(false),
        place: settings.place.clone(),
        terrain,
        ends,
        description: world,
        robot,
    };
    let is_random = scenario.is_drawn() || scenario.robot.noise > 0.0;
    scenario.cases = settings.read("cases", |field| field.whole(1, limits::CASES))?.unwrap_or(if is_random {
        DEFAULT_CASES
    } else {
        1
    });

    let radius = scenario.robot.radius;
    match (&scenario.terrain, scenario.ends.start) {
        (Terrain::Generated(_), _) if radius > LARGEST_GENERATED => Err(settings
            .require("radius", "0.2")?
            .error(format!("is too large for a generated world, which has room for {LARGEST_GENERATED} m"))),
        (Terrain::Fixed(world, _), Some([Draw::Fixed(x), Draw::Fixed(y)]))
            if !world.has_room(Point::new(x, y), radius) =>
        {
            let cause = match (world.has_room(Point::new(x, y), 1e-9), world.enclosed) {
                (true, _) => format!("nearer to an obstacle than the robot's radius of {} m", brief(radius)),
                (false, true) => {
                    "inside an obstacle, off the map, or in unknown space, which `unknown = \"free\"` opens".into()
                }
                (false, false) => "inside an obstacle".into(),
            };
            Err(settings.require("start", "")?.error(format!("is {cause}")))
        }
        _ => Ok(scenario),
    }
}

fn usual_steps(terrain: &Terrain, robot: &Robot, ends: &Ends) -> usize {
    let [low, high] = match terrain {
        Terrain::Generated(_) => [Point::ZERO, Point::splat(Family::SIDE)],
        Terrain::Fixed(world, _) => world.extent(0.0),
    };
    let middle = |draws: [Draw; 2]| Point::from(draws.map(Draw::middle));
    let way = ends.start.zip(ends.goal).map_or(0.0, |(start, goal)| middle(start).distance(middle(goal)));
    let seconds = (CROSSINGS * low.distance(high).max(way) / robot.max_speed).max(DURATION);
    ((seconds.round() / robot.period).round() as usize).clamp(1, limits::PERIODS)
}

fn read_ends(settings: &Table) -> Result<Ends> {
    let table = |key: &str, allowed: &[&str]| {
        settings.read(key, |field| {
            let table = field
                .table()
                .map_err(|_| field.error(format!("must be a table, as in `{key} = {{ x = 1, y = 2 }}`")))?;
            table.allow(allowed).map(|()| table)
        })
    };
    let place = |table: Option<&Table>| {
        let draw = |table: &Table, key| table.require(key, "1")?.draw(coordinate);
        let given = table.filter(|table| table.get("heading").is_none() || table.fields.len() > 1);
        given.map(|table| Ok([draw(table, "x")?, draw(table, "y")?])).transpose()
    };
    let (start, goal) = (table("start", &["x", "y", "heading"])?, table("goal", &["x", "y"])?);
    let heading = start.map(|start| start.read("heading", |field| field.draw(coordinate))).transpose()?;
    Ok(Ends {
        start: place(start)?,
        heading: heading.map(|given| given.unwrap_or(Draw::Fixed(0.0))),
        goal: place(goal)?,
    })
}
