//! The model file of a low-order form.

use crate::identify::Form;
use crate::identify::identified::Estimate;
use crate::identify::model_file::assemble_table;

pub(super) fn build_table(
    form: Form,
    [input, output]: [&str; 2],
    estimates: &[Estimate],
    [rest_input, rest_output]: [f64; 2],
) -> toml::Table {
    let (drive, moved) = (format!("gain*({input} - rest_input)"), format!("({output} - rest_output)"));
    let equations = match form {
        Form::FirstOrder => format!("{output}' = ({drive} - {moved}) / lag\n"),
        Form::SecondOrder => format!("{output}' = rate\nrate' = ({drive} - {moved} - 2*damping*lag*rate) / lag^2\n"),
        Form::TwoLags => format!("{output}' = (inner - {moved}) / lag\ninner' = ({drive} - inner) / lag2\n"),
        Form::ParallelLags => format!(
            "{output}' = rate + ((1 - share)*{drive} - ({moved} - inner)) / lag2\ninner' = rate\nrate = (share*{drive} - inner) / lag\n"
        ),
        Form::SecondOrderWithZero => format!(
            "{output}' = (inner + lead*{drive}) / lag^2 - 2*damping*{moved} / lag\ninner' = {drive} - {moved}\n"
        ),
        Form::Integrator => format!("{output}' = {drive}\n"),
        Form::IntegratorWithLag => format!("{output}' = rate\nrate' = ({drive} - rate) / lag\n"),
        Form::IntegratorWithZero => {
            format!("{output}' = rate + lead*({drive} - rate) / lag\nrate' = ({drive} - rate) / lag\n")
        }
        Form::StateSpace => unreachable!("a state-space model has its own file"),
    };
    // The drift belongs to the log, and not to the plant.
    let own = estimates.iter().filter(|one| one.name != "drift").map(|one| (one.name.clone(), one.value));
    let parameters = own.chain([("rest_input".into(), rest_input), ("rest_output".into(), rest_output)]);
    let rests = [(input, "rest_input"), (output, "rest_output")].map(|(name, rest)| (name.into(), rest.into()));
    assemble_table([&[input.into()], &[output.into()]], equations, parameters, rests.into_iter())
}
