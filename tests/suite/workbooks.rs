//! Tables in `.xlsx` workbooks. `step.xlsx` was written by openpyxl; the others are assembled here.

use std::fs;
use std::io::{Cursor, Write};

use upright::{Document, Policies, Selection, Study, Timing};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::logs::{assert_true_plant, fit_case, fitted, rows};
use crate::support::{data, trace_of};

/// Indices into the styles of [`build_workbook`].
const DATE_STYLE: usize = 1;
const TIME_STYLE: usize = 2;
const DURATION_STYLE: usize = 3;

fn build_archive(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in entries {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A workbook of one worksheet, with the XML of its `rows`.
fn build_workbook(rows: &str) -> Vec<u8> {
    let format_relationship = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!("<Relationships><Relationship Id='r1' Type='{kind}' Target='{target}'/></Relationships>")
    };
    let styles = [0, 22, 21, 46].map(|format| format!("<xf numFmtId='{format}'/>")).concat();
    build_archive(&[
        ("_rels/.rels", &format_relationship("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", "<workbook><sheets><sheet name='a' r:id='r1'/></sheets></workbook>"),
        ("xl/_rels/workbook.xml.rels", &format_relationship("worksheet", "worksheets/a.xml")),
        ("xl/styles.xml", &format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")),
        ("xl/worksheets/a.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

fn format_text_row(cells: &[&str]) -> String {
    let cells = cells.iter().map(|cell| format!("<c t='inlineStr'><is><t>{cell}</t></is></c>"));
    format!("<row>{}</row>", cells.collect::<String>())
}

#[test]
fn the_first_worksheet_with_numbers_is_read() {
    let summary = fit_case("step.xlsx", ["u", "y"], None).unwrap();
    assert_true_plant(&summary);
    assert!(summary["rows"] == 40 && summary["notes"].to_string().contains("step.xlsx[Run 1]"), "{summary}");
    assert!(fit_case("step.xlsx", ["u", "z"], None).unwrap_err().to_string().contains("step.xlsx[Run 1]:3:"));
}

#[test]
fn dates_times_and_durations_are_seconds() {
    // Each passes midnight after 10 s.
    for (style, start, cycle) in [(DATE_STYLE, 46_000.0, 1e9), (TIME_STYLE, 1.0, 1.0), (DURATION_STYLE, 400.0, 1e9)] {
        let format_row = |[t, u, y]: [f64; 3]| {
            let serial = (start + (t - 10.0) / 86_400.0) % cycle;
            format!("<row><c s='{style}'><v>{serial:.10}</v></c><c><v>{u}</v></c><c><v>{y}</v></c></row>")
        };
        let workbook =
            build_workbook(&(format_text_row(&["when", "u", "y"]) + &rows().map(format_row).collect::<String>()));
        assert_true_plant(&fitted(workbook, ["u", "y"], Timing::default()).unwrap());
    }
}

#[test]
fn starts_may_be_a_workbook() {
    let numbers = "<row><c><f>1+0.234</f><v>1.234</v></c><c t='inlineStr'><is><t>0,5</t></is></c></row>";
    let workbook = build_workbook(&(format_text_row(&["x", "v", "remark"]) + numbers));
    let text =
        "plant.equations = \"x' = v; v' = u\"\nloop.period = 1\ncontrollers.a.kind = 'none'\ntask.starts = 's.xlsx'";
    let study = Study::read(Document::new("study", text).with_file("s.xlsx", workbook), Policies::new()).unwrap();
    let trace = trace_of(&study, Selection::default());
    assert_eq!([trace["x"][0], trace["v"][0]], [1.234, 0.5]);
}

#[test]
fn damaged_and_oversized_workbooks_are_refused() {
    let whole = fs::read(data("cases/logs/step.xlsx")).unwrap();
    // The central directory declares an entry's unpacked size 24 bytes after its signature.
    let mut oversized = whole.clone();
    let entry = whole.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    oversized[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    let far_cells = (1..20_000).map(|row| format!("<row r='{row}'><c r='XFD{row}'><v>1</v></c></row>"));
    for (bytes, cause) in [
        (whole[..whole.len() / 2].to_vec(), "damaged or truncated workbook"),
        (oversized, "limit of 256 MiB"),
        (build_workbook(&far_cells.collect::<String>()), "limit of 256 MiB"),
        (build_workbook("<row><c r='B2'><v>1</v></c><c r='A1'><v>1</v></c></row>"), "out of order"),
        (build_workbook("<row><c t='s'><v>7</v></c></row>"), "damaged"),
        (build_workbook(&format_text_row(&["t,u,y"])), "no rows of numbers"),
        (build_archive(&[("t.npy", "")]), ".npz"),
        (build_archive(&[("content.xml", "")]), "OpenDocument"),
        (build_archive(&[("log.csv", "")]), "unpacking it"),
    ] {
        let error = fitted(bytes, ["u", "y"], Timing::default()).unwrap_err();
        assert!(error.is_bad_input() && error.message().contains(cause), "{cause}: {error}");
    }
}
