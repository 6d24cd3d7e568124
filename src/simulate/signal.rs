//! The events and time scales of a signal that depends on time alone.

use upright_graph::{Expr, FeatureKind, Function, Graph, TimeFeature};

/// Steps, and graph nodes over all steps, after which a scan of a signal is cut short.
const SCAN_STEPS: usize = 5_000;
const SCAN_WORK: usize = 20_000_000;
const NEWTON_ITERATIONS: usize = 6;
/// Beyond this size of its argument, `exp` or `tanh` has finished its transition.
const TRANSITION_WIDTH: f64 = 4.0;

/// The features of some functions of time. They take the time and then the same parameters.
#[derive(Clone)]
pub struct Signal {
    features: Vec<TimeFeature>,
    /// Whether any function changes other than by jumps.
    pub is_smooth: bool,
}

/// What a scan of a [`Signal`] found.
#[derive(Default)]
pub struct Profile {
    /// The times of its jumps and corners, in order.
    pub events: Vec<f64>,
    /// Whether the scan was cut short, as it is for a signal that keeps switching.
    pub is_truncated: bool,
    /// The highest frequency of each oscillation, in rad/s.
    pub frequencies: Vec<f64>,
    /// The highest rate in 1/s of any smooth transition, and the last time at which one is under way.
    pub transition_rate: f64,
    pub transition_end: f64,
}

impl Signal {
    /// Of `outputs`, which are expressions of the variables `time` and `parameters` and of any others.
    pub fn new<'g>(outputs: &[Expr<'g>], time: Expr<'g>, parameters: &[Expr<'g>]) -> Self {
        let graph = time.graph();
        let rate = graph.pull_back(outputs, &graph.variables(outputs.len()), &[time])[0];
        Self { features: graph.find_time_features(outputs, time, parameters), is_smooth: !rate.is_zero() }
    }

    fn crossings(&self) -> impl Iterator<Item = &TimeFeature> {
        self.features
            .iter()
            .filter(|feature| matches!(feature.kind, FeatureKind::ZeroCrossing | FeatureKind::IntegerCrossing))
    }

    /// How many of its switching conditions depend on the parameters.
    pub fn count_parametric_crossings(&self) -> usize {
        let is_parametric =
            |feature: &&TimeFeature| (1..feature.argument.shape().0).any(|input| feature.argument.reads(input));
        self.crossings().filter(is_parametric).count()
    }

    /// For each switching condition, a value that is constant from one of its events to the next.
    pub fn build_segment_indices<'g>(&self, time: Expr<'g>, parameters: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let build_index = |feature: &TimeFeature| {
            let argument = feature.argument.call(time.graph(), &[&[time], parameters].concat())[0];
            if matches!(feature.kind, FeatureKind::IntegerCrossing) { argument.floor() } else { argument.greater(0.0) }
        };
        self.crossings().map(build_index).collect()
    }

    /// The time of the first event more than `tolerance` after `start`, or `end` if there is none before it.
    ///
    /// Newton's method finds each switching condition's next root. One step is exact for a piecewise affine condition,
    /// since the end of its piece is an event too.
    pub fn find_next_event<'g>(
        &self,
        start: Expr<'g>,
        end: Expr<'g>,
        tolerance: Expr<'g>,
        parameters: &[Expr<'g>],
    ) -> Expr<'g> {
        let (graph, from) = (start.graph(), start + tolerance);
        let find_root = |feature: &TimeFeature| {
            let evaluate = |time: Expr<'g>| {
                let outputs = feature.argument.call(graph, &[&[time], parameters].concat());
                (outputs[0], outputs[1])
            };
            let (value, rate) = evaluate(from);
            let level = match feature.kind {
                FeatureKind::IntegerCrossing => value.floor() + rate.greater(0.0),
                _ => graph.constant(0.0),
            };
            let mut root = from + (level - value) / rate;
            let mut is_converged = graph.constant(1.0);
            if !feature.is_piecewise_affine {
                root = root.greater(from).select(root, end);
                for _ in 0..NEWTON_ITERATIONS {
                    let time = root.clamp(from, end);
                    let (value, rate) = evaluate(time);
                    root = time + (level - value) / rate;
                    is_converged = (root - time).abs().less(1e-4 * (end - start));
                }
            }
            is_converged.and(root.at_least(from)).select(root, end)
        };
        self.crossings().map(find_root).fold(end, |first, root| first.min(root))
    }

    /// Scans from time zero to `horizon`, with these values of the `parameters`. `period` is the scale of its first steps.
    pub fn scan(&self, parameters: &[f64], period: f64, horizon: f64) -> Profile {
        let mut profile = Profile::default();
        for feature in &self.features {
            let evaluate = |time: f64| {
                let outputs = feature.argument.evaluate(&[&[time], parameters].concat());
                (outputs[0], outputs[1].abs())
            };
            match feature.kind {
                FeatureKind::Phase => {
                    let rates = (0..=64).map(|index| evaluate(horizon * f64::from(index) / 64.0).1);
                    profile.frequencies.extend(rates.filter(|rate| rate.is_normal()).reduce(f64::max));
                }
                FeatureKind::Transition => profile.add_transition(&evaluate, period, horizon),
                _ => {}
            }
        }
        if self.crossings().next().is_some() {
            self.scan_events(&mut profile, parameters, period, horizon);
        }
        profile
    }

    fn scan_events(&self, profile: &mut Profile, parameters: &[f64], period: f64, horizon: f64) {
        let graph = Graph::new();
        let (start, end) = (graph.variable(), graph.variable());
        let event = self.find_next_event(start, end, 1e-7 * period + 1e-14 * start, &graph.constants(parameters));
        let find_event = Function::new(&graph, &[start, end], &[event]);
        let is_affine = self.crossings().all(|feature| feature.is_piecewise_affine);
        let longest_step = profile.frequencies.iter().map(|frequency| frequency.recip()).fold(horizon, f64::min);
        let mut time = 0.0;
        for _ in 0..SCAN_STEPS.min(SCAN_WORK / find_event.size()) {
            let end = horizon.min(if is_affine { horizon } else { time + longest_step.min(period + 0.1 * time) });
            time = find_event.evaluate(&[time, end])[0];
            profile.events.extend((time < end).then_some(time));
            if time >= horizon {
                return;
            }
        }
        profile.is_truncated = true;
    }
}

impl Profile {
    /// Follows an argument and the size of its rate, from `evaluate`, in steps that halve its distance from zero.
    fn add_transition(&mut self, evaluate: &dyn Fn(f64) -> (f64, f64), period: f64, horizon: f64) {
        let (mut time, mut step) = (0.0, period);
        for _ in 0..SCAN_STEPS {
            let (argument, rate) = evaluate(time);
            if argument.abs() < TRANSITION_WIDTH && rate.is_normal() {
                (self.transition_rate, self.transition_end) =
                    (self.transition_rate.max(rate), self.transition_end.max(time));
            }
            step = (0.5 * argument.abs().max(1.0) / rate).min(2.0 * step).min(horizon / 64.0).max(1e-12 * horizon);
            time += step;
            if time > horizon {
                break;
            }
        }
    }

    /// The most events in any span of `length` seconds.
    pub fn count_events_within(&self, length: f64) -> usize {
        let count_from =
            |(index, first): (usize, &f64)| self.events[index..].partition_point(|time| *time < first + length);
        self.events.iter().enumerate().map(count_from).max().unwrap_or(0)
    }
}
