//! Evaluations that CMA-ES needs to reach 1e-8 in ten dimensions, for `benches/peers` to set beside pycma's.

use upright::Cmaes;

fn rosenbrock(x: &[f64]) -> f64 {
    x.windows(2).map(|x| 100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2)).sum()
}

fn ellipsoid(x: &[f64]) -> f64 {
    x.iter().zip(0..).map(|(x, i)| 1e6_f64.powf(f64::from(i) / 9.0) * x * x).sum()
}

/// `None` for a run that is caught in a local minimum.
fn evaluations(function: fn(&[f64]) -> f64, start: f64, seed: u64) -> Option<usize> {
    let mut search = Cmaes::new(&[start; 10], 0.5, None, seed);
    let mut count = 0;
    while count < 30_000 {
        let costs: Vec<f64> = search.ask().iter().map(|x| function(x)).collect();
        count += costs.len();
        if costs.iter().any(|&cost| cost < 1e-8) {
            return Some(count);
        }
        search.tell(|a, b| costs[a].total_cmp(&costs[b]));
    }
    None
}

fn main() {
    let runs = |function, start| (1..=31).map(|seed| evaluations(function, start, seed)).collect::<Vec<_>>();
    println!("{}", serde_json::json!({ "rosenbrock": runs(rosenbrock, 0.0), "ellipsoid": runs(ellipsoid, 1.0) }));
}
