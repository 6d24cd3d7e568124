//! Sweeps: success against one parameter or delay, and where each controller breaks.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::PlantStudy;
use crate::base::error::Result;
use crate::base::number::{brief, significant};
use crate::base::progress::Progress;
use crate::simulate::Draw;
use crate::study::ResultSummary;
use crate::study::kinds::Design;

#[derive(Clone)]
pub struct Sweep {
    pub name: String,
    pub scenario: usize,
    pub values: Vec<f64>,
    pub cases: usize,
}

/// The results of a sweep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SweepSummary {
    /// The scenario that is varied.
    pub scenario: String,
    /// The swept number's value there.
    pub nominal: f64,
    /// The values that were tried.
    pub values: Vec<f64>,
    /// The cases at each.
    pub cases: usize,
    /// By name.
    pub controllers: IndexMap<String, SweepCurve>,
}

/// One controller along a sweep. It breaks where its loop turns unstable, or its success rate falls below half of that
/// at the nominal value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SweepCurve {
    /// At each value.
    pub success_rate: Vec<f64>,
    /// At each value, whether the linearised loop is stable.
    pub stable: Vec<Option<bool>>,
    /// Whether it succeeds at all at the nominal value.
    pub works: bool,
    /// The first value above the nominal one at which it breaks.
    pub breaking_point: Option<f64>,
    /// The first value below.
    pub lower_breaking_point: Option<f64>,
}

impl Sweep {
    pub fn new(name: &str, scenario: usize, (low, high): (f64, f64), points: usize, cases: usize) -> Self {
        // Rounded, so that each value is the decimal that a user would type to try it alone.
        let value = |index: usize| low + (high - low) * index as f64 / (points - 1) as f64;
        Self {
            name: name.into(),
            scenario,
            values: (0..points).map(|index| significant(value(index), 12).parse().unwrap_or(value(index))).collect(),
            cases,
        }
    }

    pub fn run(&self, study: &PlantStudy, designs: &[Design], progress: &dyn Progress) -> Result<SweepSummary> {
        let base = &study.scenarios[self.scenario];
        let controllers: Vec<_> = designs.iter().enumerate().collect();
        let done = std::sync::atomic::AtomicUsize::new(0);
        let point = |&value: &f64| {
            let mut scenario = base.clone();
            scenario.task.cases = self.cases;
            scenario.draw_mut(&self.name).into_iter().for_each(|draw| *draw = Draw::Fixed(value));
            let tests = study
                .test_all(&scenario, &controllers, |_| Ok(None), |_| false, &())
                .map_err(|error| error.during(format!("at `{}` = {}", self.name, brief(value))))?;
            let stable = designs.iter().map(|design| design.is_stable_in(&scenario));
            let found: Vec<_> =
                tests.iter().map(|test| ResultSummary::of_plant(&scenario, test).success_rate).zip(stable).collect();
            progress.update(
                &format!("sweeping {}", self.name),
                1 + done.fetch_add(1, std::sync::atomic::Ordering::Relaxed),
                self.values.len() + 1,
            );
            Ok(found)
        };
        let nominal = base.draws().find(|(name, _)| *name == self.name).map_or(f64::NAN, |(_, draw)| draw.middle());
        let mut points = self
            .values
            .par_iter()
            .chain([&nominal])
            .map(point)
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let home = points.pop().unwrap_or_default();
        let above = self.values.partition_point(|&value| value < nominal);
        let curve = |controller: usize| {
            let (success_rate, stable): (Vec<f64>, Vec<_>) = points.iter().map(|point| point[controller]).unzip();
            let (usual_rate, usually_stable) = home[controller];
            let breaks = |index: &usize| {
                success_rate[*index] < 0.5 * usual_rate
                    || (usually_stable == Some(true) && stable[*index] == Some(false))
            };
            let [breaking_point, lower_breaking_point] =
                [(above..points.len()).find(breaks), (0..above).rfind(breaks)].map(|index| Some(self.values[index?]));
            SweepCurve { works: usual_rate > 0.0, success_rate, stable, breaking_point, lower_breaking_point }
        };
        let controllers =
            study.controllers.iter().enumerate().map(|(index, entry)| (entry.name.clone(), curve(index))).collect();
        Ok(SweepSummary {
            scenario: base.name.clone(),
            nominal,
            values: self.values.clone(),
            cases: self.cases,
            controllers,
        })
    }
}
