//! A finished controller's poles, margins and plots.

use std::f64::consts::{PI, TAU};

use serde::{Deserialize, Serialize};

use super::grid::{Density, crossings, is_negative_real, refine_peak, unwrapped};
use super::loci::Loci;
use super::plant::pairs;
use super::sensitivity::Sensitivity;
use super::structured::{ComplexMatrix, compute_mu, find_largest_mu};
use super::{LinearLoop, Stability};
use crate::linear::{Complex, StepMetrics};

/// Inputs up to which margins are computed.
const MOST_INPUTS: usize = 32;
/// The factor to either side of one over which independent gains are tried, where no margin ends sooner.
const GAIN_SPAN: f64 = 100.0;
/// The most combinations of high and low gains that are tried. Up to four inputs have no more.
const GAIN_CORNERS: usize = 16;

/// How far a stable loop is from instability. `None` means that there is no limit.
///
/// With several inputs, each margin is the worst for a change at one input alone and for the same change at all inputs.
/// The gain margins also hold with some inputs at one end and the others at the other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Margins {
    /// The factor by which the gain may rise.
    pub gain_margin: Option<f64>,
    /// The factor, below one, to which it may fall.
    pub lower_gain_margin: Option<f64>,
    /// The least change of phase that brings instability, in degrees.
    pub phase_margin: Option<f64>,
    /// The frequency of that margin, in rad/s.
    pub crossover: Option<f64>,
    /// The further dead time that brings instability, in seconds.
    pub delay_margin: Option<f64>,
    /// Ms, the peak of the structured singular value of the input sensitivity S. For one input, it is the inverse of
    /// the Nyquist curve's distance from −1.
    pub peak_sensitivity: f64,
    /// The disk margin α: the loop stays stable with a factor `(2 + δ) / (2 − δ)` at each input, for any independent
    /// complex δ smaller than α.
    pub disk_margin: f64,
}

/// One input's loop transfer function L, such that its sensitivity is `1 / (1 + L)`.
#[derive(Clone, Debug)]
pub struct LoopCurve {
    pub omegas: Vec<f64>,
    pub responses: Vec<Complex>,
    /// In degrees, without jumps.
    pub phases: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct LoopAnalysis {
    pub stable: bool,
    pub poles: Option<Vec<[f64; 2]>>,
    /// Only a stable loop has margins and a step response.
    pub margins: Option<Margins>,
    pub step: Option<(Vec<f64>, StepMetrics)>,
    /// For the input with the highest sensitivity.
    pub curve: Option<LoopCurve>,
}

/// S on a fine grid of frequencies.
struct SampledSensitivity<'a> {
    sensitivity: Sensitivity<'a>,
    omegas: Vec<f64>,
    matrices: Vec<ComplexMatrix>,
}

impl LinearLoop {
    /// Analyses a finished law, with a step in the reference of `output` that lasts `steps` periods.
    pub fn analyse(&self, output: usize, steps: usize) -> LoopAnalysis {
        let poles = self.poles();
        let stable =
            poles.as_deref().map_or_else(|| self.classify_stability(), Stability::from_poles) == Stability::Stable;
        let sampled = self.sample_sensitivity();
        LoopAnalysis {
            stable,
            poles: poles.as_deref().map(pairs),
            margins: sampled.as_ref().filter(|_| stable).map(|sampled| self.confirm_margins(sampled)),
            step: stable.then(|| self.step(&[], output, steps)),
            curve: sampled.map(SampledSensitivity::into_curve),
        }
    }

    /// The margins of a finished law's stable loop, unless it has too many inputs.
    pub fn compute_margins(&self) -> Option<Margins> {
        Some(self.confirm_margins(&self.sample_sensitivity()?))
    }

    /// The frequency in rad/s at which the sensitivity peaks, and [`Margins::peak_sensitivity`].
    pub fn find_sensitivity_peak(&self) -> Option<(f64, f64)> {
        Some(self.sample_sensitivity()?.find_peak(0.0))
    }

    fn sample_sensitivity(&self) -> Option<SampledSensitivity<'_>> {
        let sensitivity = (self.plant.b.ncols() <= MOST_INPUTS).then(|| Sensitivity::new(self))?;
        let omegas = sensitivity.build_grid(Density::FINE);
        let matrices = omegas.iter().map(|&omega| sensitivity.evaluate(omega)).collect();
        Some(SampledSensitivity { sensitivity, omegas, matrices })
    }

    fn confirm_margins(&self, sampled: &SampledSensitivity) -> Margins {
        self.confirm_delay_margin(self.confirm_gain_margins(sampled.compute_margins()))
    }

    /// Opposite changes at two inputs can break a loop that tolerates each alone and both together. So the range of
    /// gains is narrowed, by the same factor to either side of one, until its mixed corners are stable.
    fn confirm_gain_margins(&self, mut margins: Margins) -> Margins {
        let input_count = self.plant.b.ncols();
        for corner in 1..GAIN_CORNERS.min(1 << input_count.min(16)) {
            // With more than four inputs, the corners are rows of a Hadamard matrix.
            let mask = |input: usize| if input_count <= 4 { 1 << input } else { input % GAIN_CORNERS };
            let is_high: Vec<_> = (0..input_count).map(|input| (corner & mask(input)).count_ones() % 2 == 1).collect();
            if !is_high.contains(&false) || !is_high.contains(&true) {
                continue;
            }
            let high = margins.gain_margin.map_or(f64::INFINITY, |gain| libm::pow(gain, 0.995));
            let low = margins.lower_gain_margin.map_or(0.0, |gain| libm::pow(gain, 0.995));
            let is_stable = |span: f64| {
                let mut changed = self.clone();
                for (mut column, &is_high) in changed.plant.b.column_iter_mut().zip(&is_high) {
                    column *= if is_high { high.min(span) } else { low.max(span.recip()) };
                }
                changed.classify_stability() != Stability::Unstable
            };
            if !is_stable(GAIN_SPAN) {
                let span = libm::exp(bisect(0.0, libm::log(GAIN_SPAN), |log| is_stable(libm::exp(log))));
                [span, span.recip()].into_iter().for_each(|gain| margins.add_gain_limit(gain));
            }
        }
        margins
    }

    /// A fractional delay is not a pure phase lag of the sampled loop: it also damps frequencies near the Nyquist
    /// frequency, which a whole period does not. So the exactly sampled loop is tried at each quarter period, and 1 %
    /// inside the margin, and its own limit is reported if it turns unstable there.
    fn confirm_delay_margin(&self, mut margins: Margins) -> Margins {
        let is_stable = |extra_delay: f64| self.with_extra_delay(extra_delay).classify_stability() == Stability::Stable;
        let (quarter, limit) = (self.period / 4.0, margins.delay_margin.map_or(f64::INFINITY, |margin| 0.99 * margin));
        let quarters = (1..=16).map(|count| f64::from(count) * quarter - self.delay % quarter);
        let trials: Vec<f64> =
            quarters.filter(|&extra| extra < limit).chain((limit < 400.0 * quarter).then_some(limit)).collect();
        if let Some(index) = trials.iter().position(|&extra| !is_stable(extra)) {
            let last_stable = index.checked_sub(1).map_or(0.0, |previous| trials[previous]);
            margins.delay_margin = Some(bisect(last_stable, trials[index], is_stable));
        }
        margins
    }
}

impl SampledSensitivity<'_> {
    /// The frequency and the value of the peak of `μ(S − offset · I)`.
    fn find_peak(&self, offset: f64) -> (f64, f64) {
        let index = find_largest_mu(&self.matrices.iter().map(|s| shift(s, offset)).collect::<Vec<_>>());
        let mu = |omega: f64| compute_mu(&shift(&self.sensitivity.evaluate(omega), offset), 0.0);
        let (frequency, peak) = refine_peak(&self.omegas, index, mu);
        (frequency, peak.max(mu(0.0)))
    }

    fn compute_margins(&self) -> Margins {
        let [peak_sensitivity, disk_peak] = [0.0, 0.5].map(|offset| self.find_peak(offset).1);
        let mut margins = Margins { peak_sensitivity, disk_margin: disk_peak.recip(), ..Margins::default() };
        let (omegas, input_count) = (&self.omegas, self.matrices[0].nrows());
        for input in 0..input_count {
            let values: Vec<_> = self.matrices.iter().map(|s| s[(input, input)]).collect();
            margins.tighten(omegas, &values, &|omega| self.sensitivity.evaluate(omega)[(input, input)]);
        }
        if input_count > 1 {
            let loci = Loci::new(omegas, &self.matrices);
            for (index, values) in loci.curves.iter().enumerate() {
                margins.tighten(omegas, values, &|omega| loci.select(index, omega, self.sensitivity.evaluate(omega)));
            }
        }
        margins
    }

    fn into_curve(self) -> LoopCurve {
        let peak = |input: usize| self.matrices.iter().map(|s| s[(input, input)].norm()).fold(0.0, f64::max);
        let input = (0..self.matrices[0].nrows()).min_by(|&a, &b| peak(b).total_cmp(&peak(a))).unwrap_or(0);
        let responses: Vec<_> = self.matrices.iter().map(|s| to_loop_gain(s[(input, input)])).collect();
        // Whole turns are taken off so that the phase at the last crossover reads as a lag.
        let phases = unwrapped(responses.iter().copied(), -0.7 * PI);
        let turns = responses.iter().rposition(|l| l.norm() > 1.0).map_or(0.0, |last| (phases[last] / TAU).ceil());
        let phases = phases.iter().map(|phase| phase.to_degrees() - 360.0 * turns).collect();
        LoopCurve { omegas: self.omegas, responses, phases }
    }
}

/// The last value from `low`, at which `holds` is true, to `high`, at which it is not.
fn bisect(low: f64, high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = (low + high) / 2.0;
        if holds(middle) { (middle, high) } else { (low, middle) }
    };
    (0..16).fold((low, high), halve).0
}

/// `matrix − offset · I`.
fn shift(matrix: &ComplexMatrix, offset: f64) -> ComplexMatrix {
    matrix.map_with_location(|i, j, entry| if i == j { entry - offset } else { entry })
}

/// L from `S = 1 / (1 + L)`.
fn to_loop_gain(sensitivity: Complex) -> Complex {
    if sensitivity.norm() < 1e-100 { 1e100.into() } else { sensitivity.inv() - 1.0 }
}

fn lower(known: &mut Option<f64>, value: f64) {
    *known = Some(known.map_or(value, |known| known.min(value)));
}

impl Margins {
    /// Records that the loop turns unstable at `gain` times its own.
    fn add_gain_limit(&mut self, gain: f64) {
        if gain > 1.0 {
            lower(&mut self.gain_margin, gain);
        } else if gain > 1e-6 {
            self.lower_gain_margin = Some(self.lower_gain_margin.map_or(gain, |known| known.max(gain)));
        }
    }

    /// Records that the loop turns unstable with a change of `phase` radians, at `frequency` in rad/s.
    fn add_phase_limit(&mut self, phase: f64, frequency: f64) {
        if self.phase_margin.is_none_or(|known| phase.to_degrees() < known) {
            (self.phase_margin, self.crossover) = (Some(phase.to_degrees()), Some(frequency));
        }
    }

    /// Takes in one scalar loop, whose sensitivity has `values` at `omegas` and is `evaluate` at any frequency.
    fn tighten(&mut self, omegas: &[f64], values: &[Complex], evaluate: &dyn Fn(f64) -> Complex) {
        let at = |omega: f64| to_loop_gain(evaluate(omega));
        let responses = || values.iter().copied().map(to_loop_gain);
        // Outside this range, rounding decides the phase.
        let is_resolved = |l: &Complex| (1e-8..1e7).contains(&l.norm());
        let imaginary_part = |l: Complex| if is_resolved(&l) { l.im } else { 0.0 };
        let real_frequencies = crossings(omegas, responses().map(imaginary_part), |omega| imaginary_part(at(omega)));
        let on_real_axis = real_frequencies.into_iter().chain([0.0, omegas[omegas.len() - 1]]).map(at);
        on_real_axis
            .filter(|l| is_resolved(l) && is_negative_real(*l))
            .for_each(|l| self.add_gain_limit(l.norm().recip()));

        for omega in crossings(omegas, responses().map(|l| l.norm() - 1.0), |omega| at(omega).norm() - 1.0) {
            let lag_to_spare = (-at(omega)).arg();
            self.add_phase_limit(lag_to_spare.abs(), omega);
            lower(&mut self.delay_margin, lag_to_spare.rem_euclid(TAU) / omega);
        }
    }
}
