//! The model file of a state-space fit.

use super::modal::ModalModel;
use crate::identify::model_file::assemble_table;

/// Equations for `model`, with signals called `names`, about the inputs and outputs `rest`.
pub(super) fn build_table(model: &ModalModel, names: &[Vec<String>; 2], rest: &[Vec<f64>; 2]) -> toml::Table {
    let [inputs, outputs] = names;
    let join = |terms: Vec<(f64, String)>| {
        let terms = terms.into_iter().filter(|(weight, _)| *weight != 0.0);
        let each = terms
            .map(|(weight, name)| format!(" {} {:.9e}*{name}", if weight < 0.0 { '-' } else { '+' }, weight.abs()));
        each.collect::<String>()
    };
    let (mut lines, mut output_terms, mut state_count) = (Vec::new(), vec![Vec::new(); outputs.len()], 0);
    for section in &model.sections {
        let (order, shape) = (section.order(), section.compute_shape());
        let states: Vec<String> = (1..=order).map(|number| format!("x{}", state_count + number)).collect();
        state_count += order;
        // States of about the outputs' size suit the controllers' default weights.
        let scale = section.output_weights.iter().fold(1e-150, |largest, weight| weight.abs().max(largest));
        let a = if order == 1 { vec![vec![-1.0]] } else { vec![vec![0.0, 1.0], vec![-1.0, -2.0 * shape[1]]] };
        for ((state, a), mixing) in states.iter().zip(a).zip(section.build_mixing()) {
            // The filter's input enters its last signal.
            let b = mixing.iter().skip(order - 1).step_by(order).zip(inputs);
            let forced = b.map(|(weight, input)| (weight * scale, format!("d_{input}")));
            let terms = a.into_iter().zip(states.iter().cloned()).chain(forced);
            let terms = join(terms.map(|(weight, name)| (weight / shape[0], name)).collect());
            lines.push(format!("{state}' ={}", terms.strip_prefix(" +").unwrap_or(&terms)));
        }
        for (terms, row) in output_terms.iter_mut().zip(section.output_weights.chunks(order)) {
            terms.extend(row.iter().map(|weight| weight / scale).zip(states.iter().cloned()));
        }
    }
    lines.extend(inputs.iter().map(|input| format!("d_{input} = scale_{input}*({input} - rest_{input})")));
    lines.extend(
        outputs.iter().zip(output_terms).map(|(output, terms)| format!("{output} = rest_{output}{}", join(terms))),
    );

    let rests = names.iter().flatten().zip(rest.iter().flatten()).map(|(name, &value)| (format!("rest_{name}"), value));
    let scales = inputs.iter().map(|input| (format!("scale_{input}"), 1.0));
    let parameters = [("delay".into(), model.delay.max(0.0))].into_iter().chain(scales).chain(rests);
    let operating_point = inputs.iter().map(|input| (input.clone(), format!("rest_{input}")));
    assemble_table([inputs, outputs], lines.join("\n") + "\n", parameters, operating_point)
}
