//! Intervals at 95 %, and the comparison of two controllers that met the same cases.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::simulate::{Outcomes, Status};

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959963984540054;
/// A difference in score below this share is not worth a verdict, however many cases confirm it.
const NEGLIGIBLE: f64 = 0.005;

/// Wilson's interval for a rate.
pub fn wilson(successes: usize, cases: usize) -> [f64; 2] {
    let (k, n) = (successes as f64, cases as f64);
    let (centre, half) = (k + Z * Z / 2.0, Z * (k * (n - k) / n + Z * Z / 4.0).sqrt());
    [
        if successes == 0 { 0.0 } else { (centre - half) / (n + Z * Z) },
        if successes == cases { 1.0 } else { (centre + half) / (n + Z * Z) },
    ]
}

/// The mean, if there are any values. Each is divided first, so that huge ones do not overflow.
pub fn mean(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let count = values.clone().count();
    (count > 0).then(|| values.map(|value| value / count as f64).sum())
}

/// The first controller's figure less the second's.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    /// Its mean over the cases.
    pub mean: f64,
    /// Its 95 % interval. It has no width where nothing is random, and is `None` for one random case.
    pub interval: Option<[f64; 2]>,
}

impl Difference {
    fn exact(mean: f64) -> Self {
        Self { mean, interval: Some([mean; 2]) }
    }

    /// Of paired rates, from the cases that only one side won: Agresti and Min's interval.
    fn of_rates(only_first: usize, only_second: usize, cases: usize) -> Self {
        let (lead, n) = (only_first as f64 - only_second as f64, cases as f64 + 2.0);
        let half = Z * ((only_first + only_second + 1) as f64 - lead * lead / n).sqrt();
        Self {
            mean: lead / cases as f64,
            interval: Some([((lead - half) / n).max(-1.0), ((lead + half) / n).min(1.0)]),
        }
    }

    /// Of paired values: Student's interval.
    pub(super) fn of_values(differences: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let (centre, count) = (mean(differences.clone())?, differences.clone().count() as f64);
        let size = differences.clone().map(|difference| (difference - centre).abs()).fold(f64::MIN_POSITIVE, f64::max);
        let error = size
            * (differences.map(|difference| ((difference - centre) / size).powi(2)).sum::<f64>()
                / (count * (count - 1.0)))
                .sqrt();
        let half = StudentsT::new(0.0, 1.0, (count - 1.0).min(1e4)).ok().map(|t| t.inverse_cdf(0.975) * error);
        Some(Self { mean: centre, interval: half.map(|half| [centre - half, centre + half]) })
    }

    fn is_clear(&self) -> bool {
        self.interval.is_some_and(|[low, high]| low > 0.0 || high < 0.0)
    }

    fn reversed(self) -> Self {
        Self { mean: 0.0 - self.mean, interval: self.interval.map(|[low, high]| [0.0 - high, 0.0 - low]) }
    }
}

/// On what one controller is clearly better than another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    /// It succeeds more often.
    Success,
    /// It succeeds no less often, and collides less.
    Collisions,
    /// It succeeds no less often, and has a lower score on the cases that both survive.
    Score,
}

/// Two controllers on the same cases. The first is the one that ranks higher.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The name of the one that ranks higher.
    pub first: String,
    /// The name of the other.
    pub second: String,
    /// `None` where there is no clear difference.
    pub better_by: Option<Ground>,
    /// In the success rate.
    pub success: Difference,
    /// In the collisions of a case, in a navigation study.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collisions: Option<Difference>,
    /// The cases that neither failed.
    pub both_survived: usize,
    /// In the score, which is the cost unless the task has a `score`, on those cases.
    pub score: Option<Difference>,
    /// Each side's mean score on those cases.
    pub mean_scores: Option<[f64; 2]>,
}

/// How the cases of a scenario are compared.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Without anything random, differences are exact.
    pub random: bool,
    /// The metric that counts collisions, if one does.
    pub collisions: Option<usize>,
}

impl Comparison {
    /// Ranks by successes, by collisions, and then by score on the cases that both survived, so that a controller gains
    /// nothing from failing the costly ones.
    pub(crate) fn new((first, ours): (&str, &Outcomes), (second, theirs): (&str, &Outcomes), rules: Rules) -> Self {
        let pairs = ours.iter().zip(theirs.iter());
        let only = |wanted| {
            pairs
                .clone()
                .filter(|(a, b)| (a.status == Status::Succeeded, b.status == Status::Succeeded) == wanted)
                .count()
        };
        let scores =
            pairs.clone().filter(|(a, b)| a.status.survived() && b.status.survived()).map(|(a, b)| (a.score, b.score));
        let settled =
            |difference: Difference| if rules.random { difference } else { Difference::exact(difference.mean) };
        let mut comparison = Self {
            first: first.into(),
            second: second.into(),
            better_by: None,
            success: settled(Difference::of_rates(only((true, false)), only((false, true)), pairs.len())),
            collisions: rules.collisions.and_then(|metric| {
                Difference::of_values(pairs.clone().map(|(a, b)| a.metrics[metric] - b.metrics[metric])).map(settled)
            }),
            both_survived: scores.clone().count(),
            score: Difference::of_values(scores.clone().map(|(a, b)| a - b)).map(settled),
            mean_scores: mean(scores.clone().map(|(a, _)| a)).zip(mean(scores.map(|(_, b)| b))).map(Into::into),
        };
        // Where both miss equally often, the one that fails less is still ahead.
        let survivors = |outcomes: &Outcomes| outcomes.survivors().count() as f64;
        let leads = [
            comparison.success.mean,
            survivors(ours) - survivors(theirs),
            comparison.collisions.map_or(0.0, |collisions| -collisions.mean),
            comparison.score.map_or(0.0, |score| -score.mean),
        ];
        // A lead in successes that may be chance does not make up for clearly more collisions.
        let by_collisions = !comparison.success.is_clear() && comparison.collisions.is_some_and(|more| more.is_clear());
        if leads[if by_collisions { 2 } else { 0 }..].iter().find(|&&lead| lead != 0.0).is_some_and(|&lead| lead < 0.0)
        {
            comparison = comparison.reversed();
        }
        // Failing more cases never counts as a way of being cheaper.
        let cheaper = comparison.has_clear_score()
            && pairs.clone().any(|(a, b)| a.status == Status::Succeeded || b.status == Status::Succeeded)
            && comparison.score.is_some_and(|score| score.mean < 0.0)
            && leads[0] * leads[1] >= 0.0
            && comparison.collisions.is_none_or(|collisions| collisions.mean <= 0.0);
        let safer = comparison.collisions.is_some_and(|collisions| collisions.is_clear() && collisions.mean < 0.0);
        let grounds =
            [(comparison.success.is_clear(), Ground::Success), (safer, Ground::Collisions), (cheaper, Ground::Score)];
        comparison.better_by = grounds.into_iter().find_map(|(holds, ground)| holds.then_some(ground));
        comparison
    }

    /// What is lost from `before` to `after`: the share by which the score rises, the least that is likely, and whether
    /// clearly more cases fail.
    pub(crate) fn loss(before: &Outcomes, after: &Outcomes, random: bool) -> (f64, f64, bool) {
        let pair = Self::new(("after", after), ("before", before), Rules { random, collisions: None });
        let pair = if pair.first == "after" { pair } else { pair.reversed() };
        let shares =
            pair.score.zip(pair.mean_scores).filter(|(_, [_, base])| *base != 0.0).map(|(score, [_, base])| {
                (score.mean / base.abs(), score.interval.map_or(0.0, |[low, _]| low / base.abs()))
            });
        let (mean, least) = shares.unwrap_or_default();
        (mean, least, pair.success.is_clear() && pair.success.mean < 0.0)
    }

    fn has_clear_score(&self) -> bool {
        let matters = |(score, [_, other]): (Difference, [f64; 2])| {
            score.is_clear() && score.mean.abs() > NEGLIGIBLE * other.abs()
        };
        self.score.zip(self.mean_scores).is_some_and(matters)
    }

    /// Whether the scores differ beyond doubt, but by too little for a verdict.
    pub(super) fn is_negligible(&self) -> bool {
        self.score.is_some_and(|score| score.is_clear()) && !self.has_clear_score()
    }

    /// Whether one side clearly has the lower score, but loses more cases.
    pub fn is_trade_off(&self) -> bool {
        self.better_by.is_none() && self.has_clear_score()
    }

    pub(super) fn reversed(self) -> Self {
        let (success, score, mean_scores) =
            (self.success.reversed(), self.score.map(Difference::reversed), self.mean_scores.map(|[a, b]| [b, a]));
        let collisions = self.collisions.map(Difference::reversed);
        Self { first: self.second, second: self.first, success, collisions, score, mean_scores, ..self }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::random::Stream;

    #[test]
    fn wilson_matches_scipy() {
        // scipy.stats.binomtest(901, 2000).proportion_ci(method="wilson")
        let [low, high] = wilson(901, 2000);
        assert!((low - 0.4288101840637623).abs() < 1e-12 && (high - 0.4723796036170817).abs() < 1e-12);
        assert_eq!((wilson(0, 10)[0], wilson(10, 10)[1]), (0.0, 1.0));
    }

    #[test]
    fn intervals_cover_as_often_as_they_claim() {
        let mut generator = Stream::new(1).generator();
        let (mut covered, trials, cases) = ([0; 3], 4_000, 200);
        for _ in 0..trials {
            // Both sides share each case's difficulty. They succeed at rates of 0.7 and 0.6, and their costs are skewed.
            let draws: Vec<[f64; 2]> = (0..cases).map(|_| generator.random()).collect();
            let won = |&[hardness, luck]: &[f64; 2]| {
                (hardness < 0.7, if luck < 0.8 { hardness < 0.6 } else { hardness > 0.4 })
            };
            let count = |wanted| draws.iter().filter(|draw| won(draw) == wanted).count();
            let intervals = [
                wilson(count((true, true)) + count((true, false)), cases),
                Difference::of_rates(count((true, false)), count((false, true)), cases).interval.unwrap(),
                Difference::of_values(draws.iter().map(|[hardness, luck]| -luck.ln() * hardness))
                    .unwrap()
                    .interval
                    .unwrap(),
            ];
            for ((covered, [low, high]), truth) in covered.iter_mut().zip(intervals).zip([0.7, 0.1, 0.5]) {
                *covered += usize::from((low..=high).contains(&truth));
            }
        }
        for covered in covered {
            assert!((covered as f64 / trials as f64 - 0.95).abs() < 0.015, "{covered} of {trials}");
        }
    }
}
