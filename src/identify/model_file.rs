//! What the model files of all black-box fits share.

use crate::model::check_new_name;

/// The names that the files use themselves, and the beginnings of others.
const RESERVED: [&str; 10] = ["gain", "lag", "lag2", "damping", "delay", "rate", "inner", "lead", "share", "drift"];
const RESERVED_PREFIXES: [&str; 4] = ["column_", "rest_", "scale_", "d_"];

/// The columns' `labels`, of which `input_count` are inputs, as names in equations: those of the inputs, and those of
/// the outputs. `has_numbered_states` reserves `x1`, `x2` and so on.
pub fn choose_names(labels: &[String], input_count: usize, has_numbered_states: bool) -> [Vec<String>; 2] {
    let default_name = |index: usize| match (index < input_count, input_count, labels.len() - input_count) {
        (true, 1, _) => "u".into(),
        (false, _, 1) => "y".into(),
        (true, ..) => format!("u{}", index + 1),
        (false, ..) => format!("y{}", index + 1 - input_count),
    };
    let mut names: Vec<String> = Vec::new();
    for (index, label) in labels.iter().enumerate() {
        let words: Vec<_> = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let name = words.join("_").to_lowercase();
        let is_state = has_numbered_states && name.strip_prefix('x').is_some_and(|rest| rest.parse::<usize>().is_ok());
        let is_taken = RESERVED.contains(&name.as_str())
            || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || names.contains(&name)
            || (index + 1..labels.len()).any(|later| default_name(later) == name);
        let is_usable = !is_state && name.len() <= 40 && check_new_name(&name, is_taken).is_ok();
        names.push(if is_usable { name } else { default_name(index) });
    }
    let outputs = names.split_off(input_count);
    [names, outputs]
}

/// A model file with a dead time called `delay`.
pub fn assemble_table(
    [inputs, outputs]: [&[String]; 2],
    equations: String,
    parameters: impl Iterator<Item = (String, f64)>,
    operating_point: impl Iterator<Item = (String, String)>,
) -> toml::Table {
    let (inputs, outputs) = (inputs.to_vec(), outputs.to_vec());
    let mut model = toml::toml! { inputs = inputs outputs = outputs equations = equations delay = "delay" };
    let parameters = parameters.map(|(name, value)| (name, value.into()));
    model.insert("parameters".into(), toml::Value::Table(parameters.collect()));
    let operating_point = operating_point.map(|(name, value)| (name, value.into()));
    model.insert("operating_point".into(), toml::Value::Table(operating_point.collect()));
    model
}
