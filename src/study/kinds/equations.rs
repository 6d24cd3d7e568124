//! `equations`: the user's own law.

use std::sync::Arc;

use upright_graph::Term;

use super::dial::Setting;
use super::{Context, Design, Recipe, TUNED_KEYS, Workshop};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::source::Text;
use crate::controller::equations_law;
use crate::model::{Equations, Expression};
use crate::study::read::{Field, Table};
use crate::train::Knob;

struct OwnLaw {
    equations: Equations,
    names: Vec<Text>,
    settings: Vec<Setting>,
    initial: Vec<Option<Expression>>,
    /// The study's other controllers that the equations call.
    calls: Vec<Text>,
}

pub(super) fn read(table: &Table, context: &Context) -> Result<Arc<dyn Recipe>> {
    table.allow(&[&TUNED_KEYS[..], &["equations", "parameters", "initial"]].concat())?;
    let field = table.require("equations", "\"u = -2*x\"")?;
    let (equations, parameters) = (Equations::parse(field.text()?)?, table.section("parameters")?);
    let memory: Vec<String> = equations.states().collect();
    if memory.len() > limits::SIGNALS || parameters.fields.len() > limits::EQUATIONS {
        return Err(field.error(format!(
            "may have at most {} memory cells and {} parameters",
            limits::SIGNALS,
            limits::EQUATIONS
        )));
    }
    let is_called = |name: &&String| {
        let mut terms = equations.list.iter().flat_map(|equation| equation.expression.formula.terms());
        let is_built_in = upright_graph::FUNCTIONS.iter().any(|(function, _)| function == name);
        !is_built_in
            && terms
                .any(|(term, _)| matches!(term, Term::Call(function, _) if function.split('.').next() == Some(name)))
    };
    Ok(Arc::new(OwnLaw {
        names: parameters.fields.values().map(|field| field.key.clone()).collect(),
        settings: parameters.fields.values().map(Setting::read).collect::<Result<_>>()?,
        initial: table.by_name("initial", "memory cell", &memory, Field::expression)?,
        calls: context
            .controllers
            .iter()
            .filter(is_called)
            .map(|name| Text { value: name.clone(), place: field.place.clone() })
            .collect(),
        equations,
    }))
}

impl Recipe for OwnLaw {
    fn needs(&self) -> Vec<Text> {
        self.calls.clone()
    }

    fn design(&self, workshop: &Workshop) -> Result<Design> {
        let law = equations_law(workshop.plant(), &self.equations, &self.names, &self.initial, &workshop.needed())?;
        let dials: Vec<_> = self.settings.iter().map(|setting| setting.dial(Knob::signed(1.0, 0.3))).collect();
        let (mut design, values) = workshop.settle(law.into(), &dials, |_| {})?;
        let named = self.names.iter().zip(values).map(|(name, value)| (name.value.clone(), value.into()));
        design.note("parameters", named.collect::<serde_json::Map<_, _>>());
        Ok(design)
    }
}
