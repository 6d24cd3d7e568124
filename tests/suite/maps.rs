//! ROS maps, in the forms that people save them in.

use std::fs;

use image::{DynamicImage, GrayImage, Luma, Rgba, RgbaImage};
use tempfile::TempDir;
use upright::{Selection, Study};

use crate::support::{assert_close, trace_of};

const YAML: &str =
    "image: map.pgm\nresolution: 1\norigin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n";

fn grey(rows: &[&[u8]]) -> DynamicImage {
    GrayImage::from_fn(rows[0].len() as u32, rows.len() as u32, |x, y| Luma([rows[y as usize][x as usize]])).into()
}

/// A study on this map, with a robot that starts at `[x, y]` and faces east.
fn load(folder: &TempDir, yaml: &str, start: [f64; 2]) -> Result<Study, String> {
    load_with_settings(folder, yaml, start, "")
}

fn load_with_settings(folder: &TempDir, yaml: &str, [x, y]: [f64; 2], settings: &str) -> Result<Study, String> {
    let study = format!(
        "{settings}\nworld.map = 'map.yaml'\nrobot = {{ radius = 0.1, bearings = [0], width = 0, range = 9 }}\n\
         task = {{ start = {{ x = {x}, y = {y} }}, goal = {{ x = 9, y = 9 }}, duration = 1 }}\ncontrollers.a.kind = 'blend'"
    );
    fs::write(folder.path().join("map.yaml"), yaml).unwrap();
    fs::write(folder.path().join("study.toml"), study).unwrap();
    Study::load(folder.path().join("study.toml")).map_err(|error| error.to_string())
}

fn with(image: &DynamicImage, name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    image.save(folder.path().join(name)).unwrap();
    folder
}

/// Which cells of the bottom row a robot can start in.
fn free(folder: &TempDir, yaml: &str) -> [bool; 3] {
    [0.5, 1.5, 2.5]
        .map(|x| load(folder, yaml, [x, 0.5]).map_err(|error| assert!(error.contains("`start`"), "{error}")).is_ok())
}

#[test]
fn shades_mean_what_nav2_says() {
    for name in ["map.pgm", "map.png", "map.bmp"] {
        let (folder, yaml) = (with(&grey(&[&[0, 205, 254]]), name), YAML.replace("map.pgm", name));
        for (from, to, expected) in [
            ("negate: 0", "negate: 0", [false, false, true]),
            ("negate: 0", "negate: false\nmode: scale", [false, false, true]),
            ("negate: 0", "negate: 1", [true, false, false]),
            ("negate: 0", "negate: true", [true, false, false]),
            ("negate: 0", "negate: 0\nmode: raw", [true, false, false]),
            ("0.196", "0.25", [false, false, true]),
            ("0.196", "0.25\nmode: scale", [false, true, true]),
            ("\n", " # saved on Windows\r\n", [false, false, true]),
        ] {
            assert_eq!(free(&folder, &yaml.replace(from, to)), expected, "{name} with {to}");
        }
    }
    let clear = RgbaImage::from_fn(3, 1, |x, _| Rgba([254, 254, 254, [0, 254, 255][x as usize]]));
    assert_eq!(free(&with(&clear.into(), "map.png"), &YAML.replace("pgm", "png")), [false, false, true]);

    let folder = TempDir::new().unwrap();
    for plain in ["P2\n# CREATOR: GIMP\n3 1\n255\n0 205 254\n", "P2 3 1 65535 0 52685 65535\n", "P2 3 1 100 0 70 100\n"]
    {
        fs::write(folder.path().join("map.pgm"), plain).unwrap();
        assert_eq!(free(&folder, YAML), [false, false, true], "{plain}");
    }
}

#[test]
fn the_savers_unknown_shade_blocks_unless_the_study_opens_it() {
    let (folder, humble) = (with(&grey(&[&[0, 205, 254, 205, 206]]), "map.pgm"), YAML.replace("0.196", "0.25"));
    let get_notes = |yaml: &str, x: f64, settings: &str| {
        load_with_settings(&folder, yaml, [x, 0.5], settings).map(|study| study.chosen().join("\n"))
    };
    assert!(get_notes(&humble, 4.5, "").unwrap().starts_with("2 cells of map.yaml have the map saver's unknown shade"));
    assert!(get_notes(&humble, 1.5, "").unwrap_err().contains("`unknown = \"free\"`"));
    assert_eq!(get_notes(&humble, 2.5, "world.unknown = 'occupied'").unwrap(), "");
    assert_eq!(get_notes(YAML, 2.5, "").unwrap(), "");
    for yaml in [YAML, &humble] {
        assert_eq!(get_notes(yaml, 1.5, "world.unknown = 'free'").unwrap(), "");
        assert!(get_notes(yaml, 0.5, "world.unknown = 'free'").unwrap_err().contains("`start`"));
    }
    let scenarios = "world.unknown = 'free'\nscenarios.a.generate = 'trap'\nscenarios.b.unknown = 'occupied'";
    assert!(get_notes(&humble, 1.5, scenarios).unwrap_err().contains("in unknown space"));
    // A partly occupied cell is not an unknown one.
    assert!(get_notes(&format!("{YAML}mode: scale"), 1.5, "world.unknown = 'free'").is_err());
    assert!(crate::support::refusal("world = { discs = [], unknown = 'free' }").contains("give `map`"));
}

/// Grey 204 has the occupancy 0.2 exactly, and with `negate` grey 102 has 0.4.
#[test]
fn a_cell_at_a_threshold_is_on_its_side() {
    let yaml = YAML.replace("0.196", "0.2").replace("0.65", "0.4");
    assert_eq!(free(&with(&grey(&[&[203, 204, 255]]), "map.pgm"), &yaml), [false, true, true]);
    assert_eq!(free(&with(&grey(&[&[253, 254, 255]]), "map.pgm"), &YAML.replace("0.196", "0")), [false, false, true]);
    let (folder, negated) = (with(&grey(&[&[101, 102, 0]]), "map.pgm"), yaml.replace("negate: 0", "negate: 1"));
    let is_open = |x: f64| load_with_settings(&folder, &negated, [x, 0.5], "world.unknown = 'free'").is_ok();
    assert_eq!([0.5, 1.5].map(is_open), [true, false]);
}

#[test]
fn the_origin_turns_the_map_and_row_zero_is_the_top() {
    let (folder, centre) = (with(&grey(&[&[0, 0, 0], &[0, 254, 0]]), "map.pgm"), [0.389718, 1.532358]);
    let study = load(&folder, &YAML.replace("[0, 0, 0]", "[0, 0, 1]"), centre).unwrap();
    // From the middle of a unit cell that is turned by one radian, due east to its side.
    assert_close(&trace_of(&study, Selection::default())["range_1"][..1], &[0.5 / 1_f64.sin() - 0.1], 1e-5);
    assert!(load(&folder, YAML, centre).is_err() && load(&folder, YAML, [1.5, 0.5]).is_ok());
}

#[test]
fn faults_are_named() {
    let folder = with(&grey(&[&[254; 40], &[254; 40]]), "map.pgm");
    let refused = |yaml: &str, cause: &str| {
        let message = load(&folder, yaml, [0.5, 0.5]).err().unwrap_or_else(|| panic!("accepted {yaml}"));
        assert!(message.contains(cause), "{message}");
    };
    for (from, to, cause) in [
        ("[0, 0, 0]", "[0, 0, -nan]", "`origin`"),
        ("[0, 0, 0]", "[0, 0, .nan]", "origin"),
        ("[0, 0, 0]", "[0, 0]", "`origin`"),
        ("[0, 0, 0]", "[5, 5, 0]", "off the map"),
        ("resolution: 1", "resolution: 0", "`resolution`"),
        ("resolution: 1", "", "`resolution` is missing"),
        ("negate: 0", "negate: 1", "no free cell"),
        ("negate: 0", "negate: 0\nmode: trinery", "did you mean `trinary`"),
        ("resolution: 1", "resolution:\u{a0}1", "Line 2 has a no-break space"),
        ("0.196", "0.9", "swap them"),
        ("map.pgm", "gone.pgm", "gone.pgm"),
    ] {
        refused(&YAML.replace(from, to), cause);
    }
    let image = folder.path().join("map.pgm");
    let whole = fs::read(&image).unwrap();
    for (bytes, cause) in
        [(&whole[..whole.len() - 9], "truncated"), (b"", "map.pgm"), (b"P5 60000 60000 255 ", "limit")]
    {
        fs::write(&image, bytes).unwrap();
        refused(YAML, cause);
    }
}
