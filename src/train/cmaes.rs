//! The covariance matrix adaptation evolution strategy, with negative weights.
//!
//! The symbols and default settings are those of Hansen's tutorial on the method.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::base::random::{Generator, Stream};

/// A minimiser that proposes a whole population at a time and needs only its ranking.
///
/// ```
/// let mut search = upright::Cmaes::new(&[3.0, -2.0], 1.0, None, 7);
/// while search.spread() > 1e-6 {
///     let costs: Vec<f64> = search.ask().iter().map(|x| (x[0] - 1.0).powi(2) + x[1].abs()).collect();
///     search.tell(|a, b| costs[a].total_cmp(&costs[b]));
/// }
/// assert!((search.mean()[0] - 1.0).abs() < 1e-3);
/// ```
pub struct Cmaes {
    rates: Rates,
    mean: DVector<f64>,
    sigma: f64,
    covariance: DMatrix<f64>,
    /// The covariance's eigenvectors, and the roots of its eigenvalues.
    axes: DMatrix<f64>,
    lengths: DVector<f64>,
    sigma_path: DVector<f64>,
    covariance_path: DVector<f64>,
    /// The standard normal vectors behind the last population, one to a column.
    draws: DMatrix<f64>,
    generation: i32,
    generator: Generator,
}

struct Rates {
    /// By rank. The better half's are positive and sum to one.
    weights: Vec<f64>,
    mu_eff: f64,
    c_sigma: f64,
    d_sigma: f64,
    c_c: f64,
    c_1: f64,
    c_mu: f64,
}

impl Rates {
    fn new(n: f64, population: usize) -> Self {
        let raw: Vec<f64> =
            (1..=population).map(|rank| libm::log((population + 1) as f64 / (2 * rank) as f64)).collect();
        let (better, worse) = raw.split_at(population / 2);
        let total = |weights: &[f64]| weights.iter().sum::<f64>();
        let effective =
            |weights: &[f64]| total(weights).powi(2) / weights.iter().map(|weight| weight * weight).sum::<f64>();
        let mu_eff = effective(better);
        let c_1 = 2.0 / ((n + 1.3).powi(2) + mu_eff);
        let c_mu = (2.0 * (0.25 + mu_eff + mu_eff.recip() - 2.0) / ((n + 2.0).powi(2) + mu_eff)).min(1.0 - c_1);
        let c_sigma = (mu_eff + 2.0) / (n + mu_eff + 5.0);
        // The negative weights are kept small enough for the covariance to stay positive definite.
        let negative =
            (1.0 + c_1 / c_mu).min(1.0 + 2.0 * effective(worse) / (mu_eff + 2.0)).min((1.0 - c_1 - c_mu) / (n * c_mu));
        let weights = better
            .iter()
            .map(|weight| weight / total(better))
            .chain(worse.iter().map(|weight| -negative * weight / total(worse)));
        Self {
            weights: weights.collect(),
            mu_eff,
            c_sigma,
            d_sigma: 1.0 + 2.0 * (((mu_eff - 1.0) / (n + 1.0)).sqrt() - 1.0).max(0.0) + c_sigma,
            c_c: (4.0 + mu_eff / n) / (n + 4.0 + 2.0 * mu_eff / n),
            c_1,
            c_mu,
        }
    }
}

impl Cmaes {
    /// A search about `start`, with first steps of size `sigma`. The population is at least `4 + 3 ln n`.
    ///
    /// # Panics
    /// If `start` is empty.
    pub fn new(start: &[f64], sigma: f64, population: Option<usize>, seed: u64) -> Self {
        let n = start.len();
        assert!(n > 0, "there must be something to search over");
        let population = population.unwrap_or(0).max(4 + (3.0 * libm::log(n as f64)) as usize);
        Self {
            rates: Rates::new(n as f64, population),
            mean: DVector::from_column_slice(start),
            sigma,
            covariance: DMatrix::identity(n, n),
            axes: DMatrix::identity(n, n),
            lengths: DVector::repeat(n, 1.0),
            sigma_path: DVector::zeros(n),
            covariance_path: DVector::zeros(n),
            draws: DMatrix::zeros(n, population),
            generation: 0,
            generator: Stream::new(seed).generator(),
        }
    }

    /// The centre of the search.
    pub fn mean(&self) -> &[f64] {
        self.mean.as_slice()
    }

    /// The standard deviation along the search's longest axis.
    pub fn spread(&self) -> f64 {
        self.sigma * self.lengths.max()
    }

    /// A new population.
    pub fn ask(&mut self) -> Vec<Vec<f64>> {
        self.draws.iter_mut().for_each(|draw| *draw = self.generator.sample(StandardNormal));
        self.steps().column_iter().map(|step| (&self.mean + self.sigma * step).data.into()).collect()
    }

    fn steps(&self) -> DMatrix<f64> {
        &self.axes * DMatrix::from_diagonal(&self.lengths) * &self.draws
    }

    /// Learns from the last population. `compare` orders two of its members by their places, the better first.
    pub fn tell(&mut self, compare: impl Fn(usize, usize) -> std::cmp::Ordering) {
        let Rates { ref weights, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu } = self.rates;
        let (n, steps) = (self.mean.len() as f64, self.steps());
        let mut ranking: Vec<usize> = (0..weights.len()).collect();
        ranking.sort_by(|&a, &b| compare(a, b));
        let mut recombination = DVector::zeros(weights.len());
        ranking.iter().zip(weights).for_each(|(&member, weight)| recombination[member] = weight.max(0.0));
        let step = &steps * &recombination;
        self.mean += self.sigma * &step;
        self.generation += 1;

        let path_gain = |c: f64| (c * (2.0 - c) * mu_eff).sqrt();
        self.sigma_path =
            (1.0 - c_sigma) * &self.sigma_path + path_gain(c_sigma) * &self.axes * (&self.draws * recombination);
        let length = self.sigma_path.norm() / (n.sqrt() * (1.0 - 1.0 / (4.0 * n) + 1.0 / (21.0 * n * n)));
        self.sigma *= libm::exp((c_sigma / d_sigma * (length - 1.0)).min(1.0));

        // While the step size is still catching up, the covariance's path pauses.
        let steady =
            f64::from(length / (1.0 - (1.0 - c_sigma).powi(2 * self.generation)).sqrt() < 1.4 + 2.0 / (n + 1.0));
        self.covariance_path = (1.0 - c_c) * &self.covariance_path + steady * path_gain(c_c) * step;
        let kept = 1.0 + c_1 * (1.0 - steady) * c_c * (2.0 - c_c) - c_1 - c_mu * weights.iter().sum::<f64>();
        self.covariance.ger(c_1, &self.covariance_path, &self.covariance_path, kept);
        for (&member, &weight) in ranking.iter().zip(weights) {
            let weight = if weight < 0.0 { weight * n / self.draws.column(member).norm_squared() } else { weight };
            self.covariance.ger(c_mu * weight, &steps.column(member), &steps.column(member), 1.0);
        }
        if let Some(eigen) = self.covariance.clone().try_symmetric_eigen(f64::EPSILON, 10_000) {
            let floor = 1e-16 * eigen.eigenvalues.max();
            (self.axes, self.lengths) = (eigen.eigenvectors, eigen.eigenvalues.map(|value| value.max(floor).sqrt()));
        }
    }
}
