//! The kinds of navigator: their settings, and their training.

use std::sync::Arc;

use serde_json::json;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::folder::Folder;
use crate::base::limits;
use crate::base::policy::Policy;
use crate::base::source::Text;
use crate::navigation::{
    Art2, Chooser, Learner, Method, Mind, Navigator, Perception, Practice, Scenario, Surprise, Temperament,
};
use crate::study::kinds::{EXTERNAL, is_paper, kind_of, saved, supplied};
use crate::study::read::{Field, Table};
use crate::train::Curve;

/// The default navigator's periods of training for each scenario that it sees, and the most for all.
const TRAINING: (usize, usize) = (1_000_000, 4_000_000);

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    untrained: Navigator,
    /// In periods.
    training: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Design {
    pub navigator: Navigator,
    pub curves: Vec<Curve>,
}

impl Entry {
    pub fn read(
        name: &Text,
        table: &Table,
        scenarios: &[Scenario],
        folder: &Folder,
        policy: Option<&Arc<dyn Policy>>,
    ) -> Result<Self> {
        let kind = kind_of(table, "\"affective\"")?;
        let kind =
            kind.choice(&["affective", "blend", "guarded", "random", "saved", EXTERNAL].map(|name| (name, name)))?;
        let nominal = &scenarios[0];
        let build = |method| Navigator::new(kind, method, &nominal.robot, nominal.tolerance);
        let plain = |method| table.allow(&["kind"]).and_then(|()| build(method));
        let mut training = 0;
        let untrained = match kind {
            "blend" => plain(Method::Blend),
            "guarded" => plain(Method::Guarded(Chooser::Habit)),
            "random" => plain(Method::Guarded(Chooser::Random)),
            "saved" => saved(table, folder, Navigator::from_json),
            EXTERNAL => build(Method::External(supplied(table, policy)?)),
            _ => {
                let (paper, seen) = (is_paper(table)?, scenarios.iter().filter(|scenario| !scenario.unseen).count());
                let mind = read_mind(table, paper)?;
                training = table.read("training", |field| field.whole(0, limits::EMOTION_STEPS))?.unwrap_or(if paper {
                    0
                } else {
                    (TRAINING.0 * seen).min(TRAINING.1)
                });
                build(if paper {
                    Method::Paper(mind)
                } else {
                    Method::Guarded(Chooser::Learner { mind, exploring: 0.0 })
                })
            }
        };
        let fit = |navigator, scenario: &Scenario| scenario.fit(navigator).map_err(|error| error.at(&scenario.place));
        let untrained = untrained.and_then(|navigator| scenarios.iter().rev().try_fold(navigator, fit));
        Ok(Self { name: name.value.clone(), untrained: untrained.map_err(|error| error.at(&table.place))?, training })
    }

    pub fn design(&self, practice: &Practice) -> Result<Design> {
        if self.training == 0 {
            return Ok(Design { navigator: self.untrained.clone(), curves: Vec::new() });
        }
        let practised = practice.train(self.untrained.clone(), self.training)?;
        let is_kept = matches!(self.untrained.method, Method::Paper(_))
            || practice.has_helped(&practised.navigator, &self.untrained, self.training)?;
        let mut navigator =
            practice.scenarios[0].fit(if is_kept { practised.navigator } else { self.untrained.clone() })?;
        let categories = navigator.method.mind().map(|mind| mind.perception.len());
        navigator.details.extend([
            ("training_trips".into(), json!(practised.trips)),
            ("training".into(), json!(if is_kept { "kept" } else { "set aside: no clear gain on fresh trips" })),
            ("categories".into(), json!(categories)),
        ]);
        let curve = Curve { x_label: "periods".into(), y_label: "directness".into(), points: practised.curve };
        Ok(Design { navigator, curves: vec![curve] })
    }
}

fn read_mind(table: &Table, paper: bool) -> Result<Mind> {
    table.allow(&[
        "kind",
        "variant",
        "eta",
        "temperature",
        "surprise",
        "perception",
        "vigilance",
        "categories",
        "training",
    ])?;
    let (eta, temperature, epsilon, discount, vigilance) =
        if paper { (5.0, 1.0, 1.0, 0.5, 0.995) } else { (0.1, 0.02, 0.1, 0.0, 0.99) };
    let readings = [("advantage", Surprise::Advantage), ("literal", Surprise::Literal)];
    let temperament = Temperament {
        eta: table.read("eta", Field::not_negative)?.unwrap_or(eta),
        temperature: table.read("temperature", Field::positive)?.unwrap_or(temperature),
        epsilon,
        discount,
        surprise: table.read("surprise", |field| field.choice(&readings))?.unwrap_or(Surprise::Advantage),
    };
    let share = |field: &Field| {
        Some(field.positive()?).filter(|&share| share < 1.0).ok_or_else(|| field.error("must be below 1"))
    };
    let network = Art2::new(
        table.read("vigilance", share)?.unwrap_or(vigilance),
        table.read("categories", |field| field.whole(1, limits::CATEGORIES))?.unwrap_or(64),
    );
    let perception = match table.read("perception", |field| field.choice(&[("art2", true), ("partition", false)]))? {
        Some(false) if let Some(stray) = table.get("vigilance").or(table.get("categories")) => {
            return Err(stray.error("is a setting of ART2, which the partition replaces"));
        }
        Some(false) => Perception::Partition,
        _ => Perception::Art2(network),
    };
    Ok(Mind { perception, learner: Learner::new(temperament) })
}
