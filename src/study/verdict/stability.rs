//! What linear analysis says against a controller: at the operating point, and over the declared ranges.

use crate::analysis::WorstCase;
use crate::base::error::quoted;
use crate::base::number::{brief, significant};
use crate::study::{ControllerSummary, Summary};

/// The peak sensitivity from which a stable worst case counts as close to instability.
const FRAGILE_SENSITIVITY: f64 = 6.0;
/// The most ranges whose values a sentence lists.
const LISTED_VALUES: usize = 8;

impl Summary {
    /// The lines that must come before the ranking, and those that follow it. A controller that was tuned or ranks
    /// first, and is unstable within the ranges that it was made for, comes before.
    pub(super) fn describe_instabilities(&self) -> (Vec<String>, Vec<String>) {
        let (mut leading, mut following) = (Vec::new(), Vec::new());
        for (name, about) in self.tested_controllers().filter(|(_, about)| about.kind != "none") {
            if about.stable == Some(false) {
                following.push(format!("`{name}` is unstable at the operating point{}.", describe_slowest_pole(about)));
                continue;
            }
            let results = || self.results.iter().map(|(scenario, results)| (scenario, &results[name]));
            let upset: Vec<_> =
                results().filter(|(_, result)| result.stable == Some(false)).map(|(scenario, _)| scenario).collect();
            following.extend(
                (!upset.is_empty())
                    .then(|| format!("`{name}` is unstable at the operating point in {}.", quoted(&upset))),
            );

            let mut reported = None;
            if let Some(worst) =
                about.worst_case.as_ref().filter(|worst| worst.peak_sensitivity() > FRAGILE_SENSITIVITY)
            {
                let point = self.describe_point(worst);
                let scope = if worst.parameters.is_empty() { "the task's set points" } else { "the declared ranges" };
                let is_bounded = about.tuning.as_ref().is_some_and(|tuning| tuning.max_sensitivity.is_some());
                if worst.stable {
                    let peak = significant(worst.peak_sensitivity(), 3);
                    following
                        .push(format!("`{name}` is close to instability within {scope}: Ms is {peak} at {point}."));
                } else if is_bounded {
                    leading.push(format!(
                        "`{name}` is unstable at {point}, and no tuning was found that is stable over all {scope}."
                    ));
                } else {
                    let is_prominent = about.tuning.is_some() || self.scenarios[0].ranking[0] == *name;
                    let lines = if is_prominent { &mut leading } else { &mut following };
                    lines.push(format!("`{name}` is unstable within {scope}, at {point}."));
                }
                reported = (!worst.stable).then_some(worst);
            } else if let Some(margins) =
                about.margins.as_ref().filter(|margins| margins.peak_sensitivity > FRAGILE_SENSITIVITY)
            {
                let peak = significant(margins.peak_sensitivity, 3);
                following.push(format!("`{name}` is close to instability at the operating point: Ms is {peak}."));
            }
            let unstable = results().filter_map(|(_, result)| result.worst_case.as_ref()).filter(|worst| !worst.stable);
            let further: Vec<_> = unstable
                .filter(|worst| {
                    !upset.contains(&&worst.scenario) && reported.is_none_or(|other| other.scenario != worst.scenario)
                })
                .collect();
            following.extend(match further[..] {
                [] => None,
                [worst] => Some(format!("`{name}` is unstable at {}.", self.describe_point(worst))),
                _ => Some(format!(
                    "`{name}` is unstable within the declared ranges of {}.",
                    quoted(further.iter().map(|worst| &worst.scenario))
                )),
            });
        }
        (leading, following)
    }

    fn describe_point(&self, worst: &WorstCase) -> String {
        let mut values: Vec<_> = worst
            .parameters
            .iter()
            .take(LISTED_VALUES)
            .map(|(name, &value)| format!("`{name}` = {}", brief(value)))
            .collect();
        values.extend((worst.parameters.len() > LISTED_VALUES).then(|| "and more in `worst_case`".into()));
        values.extend(worst.set_point.iter().map(|(name, &value)| format!("`ref({name})` = {}", brief(value))));
        values.join(", ") + &if self.scenarios.len() > 1 { format!(" in `{}`", worst.scenario) } else { String::new() }
    }
}

fn describe_slowest_pole(about: &ControllerSummary) -> String {
    let size = about.poles.as_ref().and_then(|poles| poles.first()).map(|[re, im]| re.hypot(*im));
    size.map(|size| format!(": a closed-loop pole has size {}, and must be below 1", significant(size, 6)))
        .unwrap_or_default()
}
