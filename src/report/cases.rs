//! `cases.csv`.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

use crate::base::job::checkpoint;
use crate::base::spreadsheet::{as_text, push_number, words_row};
use crate::study::{CaseRows, CaseTable};

/// Rows that a thread formats at a time, and blocks of them that wait in memory.
const BLOCK: usize = 4_096;
const BLOCKS_AT_ONCE: usize = 16;

pub fn write(table: &CaseTable, file: &mut impl Write) -> io::Result<()> {
    writeln!(file, "{},{}", CaseTable::LABELS.join(","), table.columns.join(","))?;
    let blocks: Vec<_> = table
        .tests
        .iter()
        .flat_map(|rows| {
            (0..rows.cases()).step_by(BLOCK).map(move |start| (rows, start..rows.cases().min(start + BLOCK)))
        })
        .collect();
    for blocks in blocks.chunks(BLOCKS_AT_ONCE) {
        checkpoint();
        let texts: Vec<_> = blocks.par_iter().map(|(rows, cases)| format(rows, cases.clone())).collect();
        texts.into_iter().try_for_each(|text| file.write_all(&text?))?;
    }
    Ok(())
}

fn format(rows: &CaseRows, cases: Range<usize>) -> io::Result<Vec<u8>> {
    let names = words_row([rows.scenario, rows.controller].map(as_text))?;
    let (mut text, mut numbers) = (Vec::new(), Vec::new());
    for case in cases {
        let status = rows.row(case, &mut numbers);
        text.extend_from_slice(&names);
        write!(text, ",{case},{}", status.name())?;
        for &number in &numbers {
            text.push(b',');
            number.into_iter().for_each(|number| push_number(&mut text, number));
        }
        text.push(b'\n');
    }
    Ok(text)
}
