//! Text encodings, and binary files that are given in place of text.

use std::fs;

use tempfile::TempDir;
use upright::{Controller, Document, Policies, Selection, Study, Timing};

use crate::logs::{assert_parameter, assert_true_plant, fit_case, fitted, written};
use crate::support::{assert_close, refusal, trace_of};

/// `text` in ISO 8859-1, which agrees with Windows-1252 on its letters.
fn encode_latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

#[test]
fn a_log_in_another_encoding_needs_its_label() {
    for input in ["Wärme", "2"] {
        let error = fit_case("windows-1252.csv", [input, "Temperatur"], None).unwrap_err();
        assert!(error.message().contains("not valid UTF-8") && error.message().contains("`--encoding"), "{error}");
    }
    let summary = fit_case("windows-1252.csv", ["Wärme", "Temperatur"], Some("windows-1252")).unwrap();
    assert_parameter(&summary, "lag", 20.0, 0.01);
    let error = fit_case("windows-1252.csv", ["Wärme", "Temperatur"], Some("ansi")).unwrap_err();
    assert!(error.message().contains("unknown encoding `ansi`"), "{error}");
}

#[test]
fn invalid_bytes_matter_only_where_they_change_a_name_or_a_unit() {
    let format_row = |[t, u, y]: [f64; 3]| format!("{t},{u},{y}");
    let summary =
        fitted(encode_latin1(&written("ÿþ\u{1}boot\nt,u,y (°C)\n", format_row)[2..]), ["u", "y"], Timing::default());
    assert_true_plant(summary.as_ref().unwrap());
    assert!(summary.unwrap()["notes"].to_string().contains("not valid UTF-8, from line 1 on"));
    for text in [
        written("t (µs),u,y\n", format_row),
        written("t,u,y\nµs,V,V\n", format_row),
        written("t,u,y\n", |[t, u, y]| format!("{t} µs,{u},{y}")),
        written("Interval (µs),5\nu,y\n", |[_, u, y]| format!("{u},{y}")),
    ] {
        let error = fitted(encode_latin1(&text), ["u", "y"], Timing::default()).unwrap_err();
        assert!(error.message().contains("not valid UTF-8"), "{error}");
    }
}

#[test]
fn a_study_names_the_encoding_of_its_files() {
    let load = |settings: &str, file: &str| {
        let text = format!(
            "plant.equations = \"x' = u - x\"\nloop.period = 1\ncontrollers.a.kind = 'none'\n[task]\nduration = 2\n{settings}"
        );
        Study::read(Document::new("study", &text).with_file("table.csv", encode_latin1(file)), Policies::new())
    };
    let study = load("reference.x = { log = 'table.csv', column = 'Höhe', encoding = 'latin1' }", "t,Höhe\n0,3\n2,5\n");
    assert_close(&trace_of(&study.unwrap(), Selection::default())["ref(x)"][..2], &[3.0, 4.0], 1e-12);
    let study = load("starts = 'table.csv'", "x,Erklärung\n3,schön\n").unwrap();
    assert_eq!(trace_of(&study, Selection::default())["x"][0], 3.0);
    assert!(load("starts = 'table.csv'", "x (°)\n3\n").err().unwrap().message().ends_with("Save it as UTF-8"));
}

#[test]
fn invalid_utf8_in_toml_json_or_yaml_is_an_error() {
    let directory = TempDir::new().unwrap();
    let write_file = |name: &str, text: &str| {
        fs::write(directory.path().join(name), encode_latin1(text)).unwrap();
        directory.path().join(name)
    };
    write_file("map.yaml", "resolution: 1\nimage: büro.pgm\n");
    let errors = [
        Study::load(write_file("study.toml", "plant.transfer = '1/s'\ncontrollers.'träge'.kind = 'none'")).err(),
        Study::load(write_file("outer.toml", "plant.model = 'study.toml'")).err(),
        Study::load(write_file("world.toml", "world.map = 'map.yaml'")).err(),
        Controller::load(write_file("saved.json", "{\n\"outputs\": [\"höhe\"]}")).err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert!(error.is_bad_input() && error.message().contains("is not valid UTF-8 in line 2"), "{error}");
    }
}

#[test]
fn a_no_break_space_in_toml_is_named() {
    assert!(refusal("plant.transfer =\u{a0}'1/s'").contains("no-break space"));
}

#[test]
fn a_binary_file_is_named_with_its_conversion() {
    let table = written("t,u,y\n", |[t, u, y]| format!("{t},{u},{y}"));
    let append_table = |signature: &[u8]| [signature, b"\n", table.as_bytes()].concat();
    for (bytes, cause) in [
        (append_table(b"MATLAB 5.0 MAT-file, Platform: PCWIN64"), "MAT-file, which cannot be read directly"),
        (append_table(b"\x93NUMPY\x01\0"), "numpy.savetxt"),
        (append_table(b"PAR1\x15\x04"), "read_parquet"),
        (append_table(b"\x1f\x8b\x08\0"), "gzip"),
        (append_table(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), ".xls"),
        ((0..500).flat_map(|index| f64::from(index).sin().to_le_bytes()).collect(), "export a binary file as CSV"),
        (table.encode_utf16().flat_map(u16::to_le_bytes).collect(), "`--encoding utf-16le`"),
    ] {
        let error = fitted(bytes, ["u", "y"], Timing::default()).unwrap_err();
        assert!(error.is_bad_input() && error.message().contains(cause), "{cause}: {error}");
    }
}
