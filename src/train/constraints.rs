//! What a candidate's linearised loops must satisfy before it is simulated.

use indexmap::IndexMap;

use super::bounds::widen;
use super::{Bounds, Search};
use crate::analysis::{LinearLoop, Pace, Ranges, Robustness, Screen, Stability};
use crate::base::error::{Error, Result, quoted};
use crate::base::number::significant;
use crate::controller::Controller;
use crate::model::Linearised;
use crate::simulate::{Instant, Scenario};

/// The bound on peak sensitivity anywhere in the ranges, over the bound in the middle case.
const RANGE_FACTOR: f64 = 2.5;
/// The integral action that a candidate must keep is at least one over this of the most that the plant allows.
pub(super) const INTEGRAL_SLACK: f64 = 2.0;

/// The constraints, from the most important to the least. Each is an index into [`Violation`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tier {
    Stability,
    RangeStability,
    Sensitivity,
    RangeSensitivity,
    Noise,
    IntegralAction,
}

impl Tier {
    const ALL: [Self; 6] = [
        Self::Stability,
        Self::RangeStability,
        Self::Sensitivity,
        Self::RangeSensitivity,
        Self::Noise,
        Self::IntegralAction,
    ];
}

/// For each [`Tier`], zero if a candidate meets it, and otherwise the fraction by which it misses. They compare in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) struct Violation([f64; 6]);

impl Violation {
    pub const WORST: Self = Self([f64::INFINITY; 6]);

    /// The most important constraint that is missed by more than `tolerance`.
    pub fn find_tier(&self, tolerance: f64) -> Option<Tier> {
        Tier::ALL.into_iter().find(|&tier| self.0[tier as usize] > tolerance)
    }

    fn raise(&mut self, tier: Tier, ratio: f64) {
        let excess = if ratio.is_nan() { f64::INFINITY } else { ratio - 1.0 };
        self.0[tier as usize] = self.0[tier as usize].max(excess);
    }
}

/// What a closer look found of a candidate that the screens let pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Check {
    Passed,
    /// It breaks a constraint, and the screens have been tightened to see that.
    Tightened,
    /// It breaks one in a way that the screens cannot see.
    Failed,
}

/// One form of the law in one scenario's middle case.
struct MiddleLoop<'a> {
    scenario: &'a Scenario,
    form: &'a Controller,
    linear: LinearLoop,
    screen: Screen,
    /// Where a closer look has found a peak that the screen's grid missed, and the factor by which it still falls short.
    peak_frequencies: Vec<f64>,
    peak_correction: f64,
}

impl MiddleLoop<'_> {
    /// The tightest bounds that each of `candidates` keeps to.
    fn assess(&self, candidates: &[&[f64]]) -> Vec<Bounds> {
        let to_bounds = |mut robustness: Robustness| {
            robustness.peak_sensitivity *= self.peak_correction;
            Bounds::kept_by(&robustness, &self.scenario.rig.limits)
        };
        self.screen.assess(candidates).into_iter().map(to_bounds).collect()
    }

    /// Checks the screen's verdict on `gains` against the poles and a finer grid.
    fn confirm(&mut self, gains: &[f64], max_sensitivity: f64) -> Result<Check> {
        let linear =
            LinearLoop::new(self.scenario, &Controller { law: self.form.law.with_gains(gains), ..self.form.clone() })?;
        let peak = (linear.classify_stability() == Stability::Stable).then(|| linear.find_sensitivity_peak()).flatten();
        let Some((frequency, peak)) = peak else { return Ok(Check::Failed) };
        if peak <= max_sensitivity {
            return Ok(Check::Passed);
        }
        self.peak_frequencies.push(frequency);
        self.screen = build_screen(&self.linear, &self.peak_frequencies)?;
        self.peak_correction *= (peak / self.assess(&[gains])[0].sensitivity).max(1.0);
        Ok(Check::Tightened)
    }
}

pub(super) struct Constraints<'a> {
    search: &'a Search<'a>,
    /// The search's own, until they must be widened.
    pub bounds: Option<Bounds>,
    middle_loops: Vec<MiddleLoop<'a>>,
    ranges: Vec<(&'a Scenario, Ranges<'a>)>,
    /// The worst points found so far: the scenario's name, the case's values, the instant, and the loop there.
    range_screens: Vec<(&'a str, Vec<f64>, Instant, Screen)>,
    range_sensitivity: f64,
    /// The nominal loop, if tuning could remove its integral action.
    integrating_loop: Option<LinearLoop>,
    longest_integral_time: f64,
}

fn build_screen(linear: &LinearLoop, further_frequencies: &[f64]) -> Result<Screen> {
    Screen::new(linear, further_frequencies)
        .ok_or_else(|| Error::input("the loop is too large for linear analysis: set `max_sensitivity = false`"))
}

impl<'a> Constraints<'a> {
    pub fn new(scenarios: &'a [&'a Scenario], search: &'a Search<'a>) -> Result<Self> {
        let bounded_scenarios = if search.bounds.is_some() { scenarios } else { &[] };
        let loops =
            search.bounded.iter().flat_map(|form| bounded_scenarios.iter().map(move |&scenario| (scenario, form)));
        let screen = |(scenario, form): (&'a Scenario, _)| {
            let linear = LinearLoop::new(scenario, form)
                .map_err(|error| error.during(format!("in scenario `{}`", scenario.name)))?;
            Ok(MiddleLoop {
                scenario,
                form,
                screen: build_screen(&linear, &[])?,
                linear,
                peak_frequencies: Vec::new(),
                peak_correction: 1.0,
            })
        };
        let nominal = scenarios[0];
        // A form that stands for the law under a large signal may have learning weights that integrate too.
        let resting_form = &search.bounded[search.bounded.len() - 1];
        let integrating_loop = LinearLoop::new(nominal, resting_form).ok().filter(LinearLoop::has_tuned_integrator);
        let mut longest_integral_time = f64::INFINITY;
        if integrating_loop.is_some() {
            let plant = Linearised::new(&nominal.model, &nominal.operating)?;
            let omega = Pace::of(&plant, nominal.rig.period, nominal.loop_delay()).slowest;
            longest_integral_time = (nominal.duration() / 5.0).clamp(10.0 / omega, 80.0 / omega);
        }
        Ok(Self {
            search,
            bounds: search.bounds,
            middle_loops: loops.map(screen).collect::<Result<_>>()?,
            ranges: bounded_scenarios.iter().filter_map(|&scenario| Some((scenario, Ranges::new(scenario)?))).collect(),
            range_screens: Vec::new(),
            range_sensitivity: RANGE_FACTOR * search.bounds.unwrap_or(Bounds::DEFAULT).sensitivity,
            integrating_loop,
            // A safe start is sought with more than is needed, which shows whether the plant leaves any room.
            longest_integral_time: longest_integral_time / INTEGRAL_SLACK,
        })
    }

    /// Allows the integral action `factor` times as long.
    pub fn relax_integral_action(&mut self, factor: f64) {
        self.longest_integral_time *= factor;
    }

    /// How far each of `candidates`, given by the law's open numbers, is from meeting the constraints.
    pub fn assess(&self, candidates: &[&[f64]]) -> Vec<Violation> {
        let mut violations = vec![Violation::default(); candidates.len()];
        for (middle, bounds) in self.middle_loops.iter().zip(self.bounds.iter().cycle()) {
            for (violation, kept) in violations.iter_mut().zip(middle.assess(candidates)) {
                let [sensitivity, noise] = bounds.compute_ratios(kept);
                violation.raise(Tier::Sensitivity, sensitivity);
                violation.raise(Tier::Noise, noise);
                if kept.sensitivity.is_infinite() {
                    *violation = Violation::WORST;
                }
            }
        }
        for (.., screen) in &self.range_screens {
            for (violation, robustness) in violations.iter_mut().zip(screen.assess(candidates)) {
                if robustness.stable {
                    violation.raise(Tier::RangeSensitivity, robustness.peak_sensitivity / self.range_sensitivity);
                } else {
                    // An unstable loop with a high peak is near the boundary.
                    violation.0[Tier::RangeStability as usize] += 0.1 + robustness.peak_sensitivity.recip().min(1e3);
                }
            }
        }
        if let Some(linear) = &self.integrating_loop {
            for (violation, gains) in violations.iter_mut().zip(candidates) {
                violation.raise(Tier::IntegralAction, linear.compute_integral_time(gains) / self.longest_integral_time);
            }
        }
        violations
    }

    /// Gives way in `tier`, which no candidate meets, just enough to admit the best one, whose open numbers are `gains`.
    ///
    /// # Errors
    /// If no candidate is stable in the middle cases.
    pub fn admit(&mut self, tier: Tier, gains: &[f64]) -> Result<()> {
        match tier {
            Tier::Stability => return Err(self.explain_instability(gains)),
            // The verdict reports the instability.
            Tier::RangeStability => (self.ranges, self.range_screens) = Default::default(),
            Tier::Sensitivity | Tier::Noise => {
                let admit = if tier == Tier::Noise { Bounds::admit_noise } else { Bounds::admit_sensitivity };
                let kept = self.middle_loops.iter().map(|middle| middle.assess(&[gains])[0]);
                self.bounds = self.bounds.map(|bounds| kept.fold(bounds, admit));
            }
            Tier::RangeSensitivity => {
                let peaks = self.range_screens.iter().map(|(.., screen)| screen.assess(&[gains])[0].peak_sensitivity);
                self.range_sensitivity = widen(self.range_sensitivity, peaks.fold(0.0, f64::max));
            }
            Tier::IntegralAction => {
                let times = self.integrating_loop.iter().map(|linear| linear.compute_integral_time(gains));
                self.longest_integral_time = widen(self.longest_integral_time, times.fold(0.0, f64::max));
                self.integrating_loop.take_if(|_| self.longest_integral_time.is_infinite());
            }
        }
        Ok(())
    }

    /// Takes a closer look at the candidate with the open numbers `gains`: in the middle cases, and then over the ranges.
    pub fn check(&mut self, gains: &[f64]) -> Result<Check> {
        for (middle, bounds) in self.middle_loops.iter_mut().zip(self.bounds.iter().cycle()) {
            match middle.confirm(gains, bounds.sensitivity)? {
                Check::Passed => {}
                other => return Ok(other),
            }
        }
        self.check_ranges(gains)
    }

    /// Searches the ranges for the worst point. One at which the candidate uses half the allowed sensitivity is screened
    /// from then on.
    fn check_ranges(&mut self, gains: &[f64]) -> Result<Check> {
        let (open, mut check) = (&self.search.bounded[0], Check::Passed);
        let finished = Controller { law: open.law.with_gains(gains), ..open.clone() };
        for (scenario, ranges) in &self.ranges {
            let Some(point) = ranges.find_worst_point(&finished) else { continue };
            let usage =
                if point.distance > 0.0 { 1.0 / (point.distance * self.range_sensitivity) } else { f64::INFINITY };
            if self.range_screens.iter().any(|(name, values, instant, _)| {
                (*name, values, *instant) == (&scenario.name, &point.values, point.instant)
            }) {
                check = if usage.is_infinite() { Check::Failed } else { check };
            } else if usage > 0.5 {
                let screen = build_screen(&LinearLoop::at(scenario, open, &point.equilibrium)?, &[])?;
                self.range_screens.push((&scenario.name, point.values, point.instant, screen));
                check = if usage > 1.05 && check == Check::Passed { Check::Tightened } else { check };
            }
        }
        Ok(check)
    }

    /// Whether any point of the ranges has come near enough to instability to be screened.
    pub fn has_range_points(&self) -> bool {
        !self.range_screens.is_empty()
    }

    /// Names the scenarios in which even the best candidate, with `gains`, is unstable, and the likely cause.
    fn explain_instability(&self, gains: &[f64]) -> Error {
        let failing = self.middle_loops.iter().filter(|middle| middle.assess(&[gains])[0].sensitivity.is_infinite());
        let unstable: IndexMap<&String, &Scenario> =
            failing.map(|middle| (&middle.scenario.name, middle.scenario)).collect();
        // Of several, the one with the longest delay is the hardest.
        let hardest = unstable.values().copied().rev().max_by(|a, b| a.loop_delay().total_cmp(&b.loop_delay()));
        let cause = hardest.and_then(find_plant_obstacle).unwrap_or_else(|| {
            "The plant may need another kind of controller or more sensors; `upright analyze` shows its poles. A law that \
             works without being linearly stable needs `max_sensitivity = false`"
                .into()
        });
        let names = quoted(unstable.keys());
        Error::input(format!(
            "no tuning of this law stabilises the loop at its operating point, in scenario {names}. {cause}"
        ))
    }
}

/// A property of a scenario's plant that keeps simple laws from stabilising it.
fn find_plant_obstacle(scenario: &Scenario) -> Option<String> {
    let equilibrium = scenario.find_equilibrium(&scenario.middle_case(), Instant::Start).ok()?;
    let (plant, period) = (Linearised::new(&scenario.model, &equilibrium.operating).ok()?, scenario.rig.period);
    let growth = plant.compute_poles(period).iter().map(|pole| pole.re).fold(0.0, f64::max);
    let delay = plant.delay + equilibrium.loop_delay + period / 2.0;
    (growth * delay > 0.5).then(|| {
        let [growth, delay] = [growth, delay].map(|value| significant(value, 3));
        format!("Its unstable mode grows at {growth}/s, which is too fast for {delay} s of delay and hold: shorten the delay or the period")
    })
}
