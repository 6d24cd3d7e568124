//! Names and prose in exported files. Whatever a study wrote stays a name or a comment.

use minijinja::Environment;
use minijinja::value::Serde;
use upright_graph::print::identifier;

use super::Precision;
use crate::base::error::{Error, Result};
use crate::base::file_name::{compute_checksum, is_device};
use crate::base::number::significant;
use crate::controller::{Condition, Controller};

/// Names that a header or a crate already has.
const TAKEN: &str = "abstract alloc arduino as assert async await become box break build complex const continue core crate \
    ctype deps do dyn else enum errno examples extern false features fenv final float fn for gen if impl in incremental \
    inttypes let libm limits locale loop macro match math memory mod move mut override own priv proc_macro pub ref return \
    self setjmp signal static std stdarg stdbool stddef stdint stdio stdlib string strings struct super test time trait \
    true try type typeof unsafe unsized use virtual wchar where while yield";

/// A name for files, functions and a crate.
pub fn program_name(text: &str) -> String {
    let name = identifier(text);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        identifier(&format!("controller_{name}"))
    } else if is_device(&name) || TAKEN.split(' ').any(|taken| taken.eq_ignore_ascii_case(&name)) {
        format!("{name}_controller")
    } else {
        name
    }
}

/// What tells apart, in an exported file, the names that give one [`program_name`].
pub fn tag_name(name: &str) -> String {
    format!("(name {:08x})", compute_checksum(name))
}

/// The name to export the controller file at `path` under. It is the file's stem, with a checksum if another controller
/// beside it would export to one of the same files. Of those, a stem that needs no change keeps its name.
#[cfg(feature = "cli")]
pub fn choose_export_name(path: &std::path::Path) -> String {
    let stem = |path: &std::path::Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (own, directory) = (stem(path), path.with_file_name("."));
    let siblings = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut others = siblings
        .filter(|other| other.extension() == path.extension())
        .map(|other| stem(&other))
        .filter(|other| *other != own);
    let name = program_name(&own);
    let is_taken = others.any(|other| {
        let other = program_name(&other);
        (name != own && other.eq_ignore_ascii_case(&name)) || format!("{other}_test").eq_ignore_ascii_case(&name)
    });
    if is_taken { format!("{}_{:08x}", &name[..name.len().min(39)], compute_checksum(&own)) } else { own }
}

/// Text as one line that can end no comment or string, and begin none.
pub fn comment(text: &str) -> String {
    let plain = |c: char| if c.is_ascii_graphic() && !"\\?\"`".contains(c) { c } else { '_' };
    let words: Vec<String> = text.split_whitespace().map(|word| word.chars().map(plain).collect()).collect();
    words.join(" ").replace("*/", "* /").replace("/*", "/ *")
}

pub fn render(template: &str, values: &serde_json::Value) -> Result<String> {
    let rendered = Environment::new().render_str(template, Serde(values));
    rendered.map(|text| text + "\n").map_err(|error| Error::job(format!("cannot print the controller: {error}")))
}

impl Controller {
    /// The lines of an export's opening comment.
    pub(super) fn describe(&self, precision: &Precision) -> Vec<String> {
        let number = |value: f64| significant(value, 7);
        let mut lines = vec![
            format!("A controller of the kind {}, for a period of {} s.", comment(&self.kind), number(self.period)),
            "Signals have the units of the model's equations, which are SI and radians unless it has others.".into(),
            String::new(),
            "Measurements and references, in order:".into(),
        ];
        let outputs = self.outputs.iter().zip(&self.operating_outputs).enumerate();
        lines.extend(
            outputs.map(|(place, (name, &rest))| format!("  {place}  {}, at rest {}", comment(name), number(rest))),
        );
        lines.push("Commands, in order:".into());
        for (place, (limit, safe)) in self.limits.iter().zip(self.safe_commands(&self.limits)).enumerate() {
            let [low, high, rest, safe] =
                [limit.range().0, limit.range().1, self.operating_inputs[place], safe].map(number);
            let rate =
                limit.rate.map(|rate| format!(", changing by at most {} a second", number(rate))).unwrap_or_default();
            lines.push(format!(
                "  {place}  {}, from {low} to {high}{rate}; at rest {rest}; safe {safe}",
                comment(&self.inputs[place])
            ));
        }
        let list = |label: &'static str, conditions: &[Condition]| {
            conditions.iter().map(|condition| format!("{label} {}", comment(&condition.text))).collect::<Vec<_>>()
        };
        lines.extend(
            [list("It engages once", &self.safety.engage), list("It cuts out if", &self.safety.cut_out)].concat(),
        );
        lines.extend([String::new(), precision.to_string()]);
        lines
    }
}
