//! What became of each case.

use serde::{Deserialize, Serialize};

/// How a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// It never failed, and `success` held at the end.
    Succeeded,
    /// It never failed, but `success` did not hold at the end, or its loop diverged or oscillated.
    Missed,
    /// `fail` came to hold.
    Failed,
    /// A state, a command or the cost became infinite or NaN. This counts as failing.
    NonFinite,
    /// It tripped the controller's `cut_out`. This counts as failing.
    CutOut,
}

impl Status {
    /// From the best to the worst, which is the order of their numbers.
    pub const ALL: [Self; 5] = [Self::Succeeded, Self::Missed, Self::Failed, Self::NonFinite, Self::CutOut];

    /// As files spell it.
    pub fn name(self) -> &'static str {
        ["succeeded", "missed", "failed", "non_finite", "cut_out"][self as usize]
    }

    /// Whether the case ran to its end without failing.
    pub fn survived(self) -> bool {
        self < Self::Failed
    }
}

impl Serialize for Status {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The result of one case.
#[derive(Clone, Copy, Debug)]
pub struct Outcome<'a> {
    /// How it ended.
    pub status: Status,
    /// When it ended, in seconds.
    pub time: f64,
    /// The task's cost, integrated up to then.
    pub cost: f64,
    /// The task's score, or the cost if it has none.
    pub score: f64,
    /// The root mean square of the tracking error, or NaN if the task has no reference.
    pub rmse: f64,
    /// The task's metrics, in its order.
    pub metrics: &'a [f64],
}

/// The results of many cases, in their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedOutcomes")]
pub struct Outcomes {
    pub(super) width: usize,
    pub(super) values: Vec<f64>,
    /// How many columns at the end of a row are diagnostics.
    pub(super) diagnostic_count: usize,
}

/// Outcomes as they were stored, which may be damaged.
#[derive(Deserialize)]
struct UncheckedOutcomes {
    width: usize,
    values: Vec<f64>,
    #[serde(default)]
    diagnostic_count: usize,
}

impl TryFrom<UncheckedOutcomes> for Outcomes {
    type Error = String;

    fn try_from(UncheckedOutcomes { width, values, diagnostic_count }: UncheckedOutcomes) -> Result<Self, String> {
        if width.saturating_sub(diagnostic_count) < 5 || !values.len().is_multiple_of(width) {
            return Err(format!(
                "{} `values` do not form rows of `width` {width}, with at least 5 results each",
                values.len()
            ));
        }
        match values.iter().step_by(width).find(|code| !(0.0..Status::ALL.len() as f64).contains(*code)) {
            Some(code) => Err(format!("a status is {code}; expected 0 to {}", Status::ALL.len() - 1)),
            None => Ok(Self { width, values, diagnostic_count }),
        }
    }
}

impl Outcomes {
    /// The result of one case.
    ///
    /// # Panics
    /// If there is no such case.
    #[inline(always)]
    pub fn get(&self, case: usize) -> Outcome<'_> {
        let row = &self.values[case * self.width..][..self.width];
        let status = Status::ALL[row[0] as usize];
        Outcome {
            status,
            time: row[1],
            cost: row[2],
            score: row[3],
            rmse: row[4],
            metrics: &row[5..self.width - self.diagnostic_count],
        }
    }

    /// The diagnostic columns of one case, which depend on what the loop was compiled for.
    pub(crate) fn diagnostics(&self, case: usize) -> &[f64] {
        &self.values[(case + 1) * self.width - self.diagnostic_count..(case + 1) * self.width]
    }

    pub(crate) fn set_status(&mut self, case: usize, status: Status) {
        self.values[case * self.width] = f64::from(status as u8);
    }

    /// Adds the cases of `other` from the one numbered `first`. Returns false, and adds none, if it has other columns.
    pub(crate) fn append(&mut self, other: &Self, first: usize) -> bool {
        let is_compatible = (self.width, self.diagnostic_count) == (other.width, other.diagnostic_count);
        self.values.extend(other.values.iter().skip(first * other.width).filter(|_| is_compatible));
        is_compatible
    }

    /// Every case's result.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Outcome<'_>> + Clone {
        (0..self.values.len() / self.width).map(|case| self.get(case))
    }

    /// The results of the cases that did not fail.
    pub(crate) fn survivors(&self) -> impl Iterator<Item = Outcome<'_>> + Clone {
        self.iter().filter(|outcome| outcome.status.survived())
    }

    /// With no cases yet, for so many metrics.
    pub(crate) fn new(metrics: usize) -> Self {
        Self { width: 5 + metrics, values: Vec::new(), diagnostic_count: 0 }
    }

    pub(crate) fn push(&mut self, Outcome { status, time, cost, score, rmse, metrics }: Outcome) {
        self.values.extend([f64::from(status as u8), time, cost, score, rmse].iter().chain(metrics));
    }

    /// The numbers of the `count` worst cases, worst first: those that failed soonest, then those that missed, then
    /// those with the highest score.
    pub fn worst(&self, count: usize) -> Vec<usize> {
        let is_worse = |a: &Outcome, b: &Outcome| {
            let badness = |one: &Outcome| if one.status.survived() { one.score } else { -one.time };
            a.status.cmp(&b.status).then(badness(a).total_cmp(&badness(b))).is_gt()
        };
        let mut worst: Vec<(usize, Outcome)> = Vec::new();
        // The list is cut back whenever it has doubled, and most cases need only be compared with the last that was kept.
        let cut = |worst: &mut Vec<(usize, Outcome)>| {
            worst.sort_by(|(_, a), (_, b)| is_worse(b, a).cmp(&is_worse(a, b)));
            worst.truncate(count);
        };
        let mut bar = None;
        for (case, outcome) in self.iter().enumerate() {
            if bar.is_none_or(|bar| is_worse(&outcome, &bar)) {
                worst.push((case, outcome));
                if worst.len() / 2 > count {
                    cut(&mut worst);
                    bar = worst.last().map(|&(_, last)| last);
                }
            }
        }
        cut(&mut worst);
        worst.into_iter().map(|(case, _)| case).collect()
    }

    /// Takes the last `count` diagnostics off each case, and returns them.
    pub(super) fn split_off(&mut self, count: usize) -> Vec<Vec<f64>> {
        let (kept, taken): (Vec<_>, Vec<_>) =
            self.values.chunks(self.width).map(|row| row.split_at(self.width - count)).unzip();
        let taken = taken.into_iter().map(Vec::from).collect();
        (self.values, self.width, self.diagnostic_count) =
            (kept.concat(), self.width - count, self.diagnostic_count - count);
        taken
    }
}
