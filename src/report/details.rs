//! A controller's gains and other details, as labelled values and tables.

use serde_json::Value;

use super::tables::{NOTHING, Table, figure};
use crate::base::number::{brief, significant};
use crate::linear::StepMetrics;
use crate::study::ControllerSummary;

/// The details that are shown as tables or figures, or not at all.
const TABULAR_KEYS: [&str; 6] = ["gain", "integral_gain", "teacher_gain", "observer_gain", "loops", "table"];
/// Columns beyond which a gain matrix is turned on its side.
const WIDEST_MATRIX: usize = 9;

impl ControllerSummary {
    /// The numbers of each loop, or the feedback gain with any integral gain. Then its other matrices.
    pub(super) fn tables(&self) -> Vec<Table> {
        let read_matrix =
            |key: &str| serde_json::from_value::<Vec<Vec<Option<f64>>>>(self.details.get(key)?.clone()).ok();
        let mut gain = read_matrix("gain");
        gain.iter_mut()
            .flatten()
            .zip(read_matrix("integral_gain").unwrap_or_default())
            .for_each(|(row, more)| row.extend(more));
        let axes = &self.axes;
        let matrices = [
            ("gain", gain, &axes.inputs, &axes.columns),
            ("teacher gain", read_matrix("teacher_gain"), &axes.inputs, &axes.columns),
            ("observer gain", read_matrix("observer_gain"), &axes.states, &axes.outputs),
        ];
        let matrices = matrices
            .into_iter()
            .filter_map(|(title, matrix, rows, columns)| build_matrix_table(title, &matrix?, rows, columns));
        self.build_loops_table().into_iter().chain(matrices).collect()
    }

    /// A row for each loop of a law that has several.
    fn build_loops_table(&self) -> Option<Table> {
        let loops = self.details.get("loops")?.as_object()?;
        let keys: indexmap::IndexSet<&String> =
            loops.values().filter_map(Value::as_object).flat_map(|numbers| numbers.keys()).collect();
        let keys: Vec<&str> =
            ["output"].into_iter().chain(keys.into_iter().map(String::as_str).filter(|&key| key != "output")).collect();
        let row = |(input, numbers): (&String, &Value)| {
            [input.clone()]
                .into_iter()
                .chain(keys.iter().map(|key| numbers.get(key).map_or(NOTHING.into(), describe)))
                .collect()
        };
        Some(Table::new(["input"].iter().chain(&keys), loops.iter().map(row), 2))
    }

    /// Its other details and its step figures, each with a label, and with `include_poles` its slowest poles.
    pub(super) fn facts(&self, include_poles: bool) -> Vec<(String, String)> {
        let details = self.details.iter().filter(|(key, value)| {
            !TABULAR_KEYS.contains(&key.as_str()) && value.as_object().is_none_or(|fields| !fields.is_empty())
        });
        let mut facts: Vec<_> = details.map(|(key, value)| (key.replace('_', " "), describe(value))).collect();
        facts.extend(self.error.clone().map(|error| ("not designed".into(), error)));
        if let Some(poles) = self.poles.as_ref().filter(|_| include_poles) {
            let slowest: Vec<_> = poles
                .iter()
                .filter(|pole| pole[1] >= 0.0)
                .take(8)
                .map(|&[re, im]| {
                    if im > 0.0 {
                        format!("{} ± {}i", significant(re, 5), significant(im, 3))
                    } else {
                        significant(re, 5)
                    }
                })
                .collect();
            facts
                .push((if slowest.len() < 8 { "poles in z" } else { "slowest poles in z" }.into(), slowest.join(", ")));
        }
        facts.extend(
            self.step
                .as_ref()
                .filter(|step| step.rise_time.is_some())
                .map(|step| ("small step".into(), describe_step(step))),
        );
        facts
    }
}

/// A `matrix` with the names of its `rows` and `columns` along its edges, unless it has more than there are names.
fn build_matrix_table(title: &str, matrix: &[Vec<Option<f64>>], rows: &[String], columns: &[String]) -> Option<Table> {
    let (rows, columns) = (rows.get(..matrix.len())?, columns.get(..matrix.first()?.len())?);
    let is_transposed = columns.len() > WIDEST_MATRIX.max(rows.len());
    let (down, across) = if is_transposed { (columns, rows) } else { (rows, columns) };
    let entry = |row: usize, column: usize| matrix[row].get(column).copied().flatten();
    let size = |row: usize, column: usize| entry(row, column).map_or(0.0, f64::abs);
    let cell = |i: usize, j: usize| {
        let (row, column) = if is_transposed { (j, i) } else { (i, j) };
        let row_size = (0..columns.len()).map(|other| size(row, other)).fold(0.0, f64::max);
        let column_size = (0..rows.len()).map(|other| size(other, column)).fold(0.0, f64::max);
        // Rounding leaves dust where the structure has a zero.
        figure(
            entry(row, column).map(|entry| if entry.abs() < 1e-12 * row_size.min(column_size) { 0.0 } else { entry }),
        )
    };
    let lines = down
        .iter()
        .enumerate()
        .map(|(i, name)| [name.clone()].into_iter().chain((0..across.len()).map(|j| cell(i, j))).collect());
    Some(Table::new([title].into_iter().chain(across.iter().map(String::as_str)), lines, 1))
}

fn describe(value: &Value) -> String {
    let join = |parts: Vec<String>| {
        if parts.len() > 24 { format!("{}, …", parts[..24].join(", ")) } else { parts.join(", ") }
    };
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        Value::Number(count) if !count.is_f64() => count.to_string(),
        Value::Number(number) => figure(number.as_f64()),
        Value::Array(items) if items.len() == 1 => describe(&items[0]),
        Value::Array(items) => format!("[{}]", join(items.iter().map(describe).collect())),
        Value::Object(fields) => {
            format!("{{{}}}", join(fields.iter().map(|(key, value)| format!("{key} = {}", describe(value))).collect()))
        }
        Value::Bool(truth) => truth.to_string(),
    }
}

pub(super) fn describe_step(step: &StepMetrics) -> String {
    let Some(final_value) = step.final_value else { return "does not settle".into() };
    let parts = [
        ("rise", step.rise_time, "s"),
        ("settling", step.settling_time, "s"),
        ("overshoot", step.overshoot, "%"),
        ("undershoot", step.undershoot, "%"),
    ];
    let parts = parts.iter().filter_map(|(name, value, unit)| Some(format!(", {name} {} {unit}", brief((*value)?))));
    format!("final {}{}", brief(final_value), parts.collect::<String>())
}
