//! State feedback, `u = u_target − K (x̂ − x_target)`: the estimate, the target and the integrals that K acts on.
//!
//! Everything here works in deviations from the operating point.

use upright_graph::{Expr, Graph};

use super::{Law, LawBuilder, View, multiply};
use crate::base::error::{Error, Result};
use crate::base::limits::REMEMBERED_PERIODS;
use crate::linear::{
    Complex, Matrix, Obstacle, System, Time, describe_mode, least_squares, optimal_gain, round_to_power_of_two,
};
use crate::model::{Linearised, Model, OperatingPoint, Sampled};

/// What the designer knows of the loop, and asks of the feedback.
pub struct FeedbackOptions {
    pub period: f64,
    /// All the dead time around the loop.
    pub delay: f64,
    /// The outputs that are given references.
    pub tracked: Vec<usize>,
    /// The outputs whose errors are integrated.
    pub integrated: Vec<usize>,
    /// By default, there is one where the outputs do not give the state.
    pub observer: Option<bool>,
    /// Whether K acts on the state as it will be after the delay. By default, it does where there is an observer.
    pub predict: Option<bool>,
    /// The periods by which feedback delays the reference, to match a late sensor.
    pub alignment: f64,
    /// Standard deviations, of a disturbance at each input and of each measurement.
    pub process_noise: Vec<f64>,
    pub sensor_noise: Vec<f64>,
    /// A typical size of each state and of each output, and the loop's frequency in rad/s. They weigh one equation
    /// against another, so that no result depends on the units.
    pub state_sizes: Vec<f64>,
    pub output_sizes: Vec<f64>,
    pub frequency: f64,
}

/// The diagonal matrix that multiplies by `sizes` raised to `power`, which is 1 or −1. It causes no rounding.
fn build_scaling(sizes: &[f64], power: i32) -> Matrix {
    Matrix::from_diagonal(&sizes.iter().map(|&size| round_to_power_of_two(size).powi(power)).collect::<Vec<_>>().into())
}

/// State feedback with everything settled but its gain.
pub struct Feedback<'a> {
    model: &'a Model,
    operating: &'a OperatingPoint,
    period: f64,
    /// The plant with its delay, and the plant that K is designed for.
    delayed: Sampled,
    prompt: System,
    /// The state from the outputs, as far as they show it.
    from_outputs: Matrix,
    /// The steady-state Kalman gain.
    pub observer: Option<Matrix>,
    /// The state after the delay, from the state now and then the commands from the latest back.
    predictor: Option<Matrix>,
    /// The target state and input, from the references.
    target: Matrix,
    alignment: f64,
    integrated: Vec<usize>,
}

impl<'a> Feedback<'a> {
    pub fn new(model: &'a Model, operating: &'a OperatingPoint, options: FeedbackOptions) -> Result<Self> {
        operating.check_balance()?;
        let linear = Linearised::new(model, operating)?;
        let (delayed, prompt) = (linear.sampled(options.period, options.delay), linear.sampled(options.period, 0.0));
        let system = System { b: &prompt.system.b + &prompt.b_held, ..prompt.system.clone() };
        let n = model.states.len();
        let (to_states, from_sensors) =
            (build_scaling(&options.state_sizes, 1), build_scaling(&options.output_sizes, -1));
        let sensors = &from_sensors * &system.c * &to_states;
        let inverse = tidy(least_squares(&sensors, &Matrix::identity(model.outputs.len(), model.outputs.len())));
        let whole_state = (&inverse * sensors - Matrix::identity(n, n)).amax() < 1e-6;
        let from_outputs = to_states * inverse * from_sensors;
        let observed = options.observer.unwrap_or(!whole_state);
        if !observed && !whole_state {
            return Err(Error::input("the outputs do not give the whole state, so this feedback needs its observer"));
        }
        let predicts = options.predict.unwrap_or(observed) && options.delay > 0.0;
        if (observed || predicts) && delayed.lag > REMEMBERED_PERIODS {
            return Err(Error::over_limit(format!(
                "the delay is {} periods, but an observer keeps at most {REMEMBERED_PERIODS}: lengthen the period",
                delayed.lag
            )));
        }
        Ok(Self {
            model,
            operating,
            period: options.period,
            observer: observed.then(|| kalman_gain(model, &system, &options)).transpose()?,
            predictor: predicts.then(|| predictor(&linear, &delayed, &options)),
            target: target(&system, &prompt.b_reference, &options),
            delayed,
            prompt: system,
            from_outputs,
            alignment: options.alignment,
            integrated: options.integrated,
        })
    }

    /// How many columns K has: one for each state, and then one for each integral.
    pub fn width(&self) -> usize {
        self.model.states.len() + self.integrated.len()
    }

    /// The discrete LQR gain.
    pub fn optimal_gain(&self, q: &Matrix, r: &Matrix) -> Result<Matrix> {
        let System { a, b, c, d } = &self.prompt;
        let summed = |matrix: &Matrix| matrix.select_rows(&self.integrated) * self.period;
        let count = self.integrated.len();
        let (a, b) =
            (nalgebra::stack![a, 0; summed(c), Matrix::identity(count, count)], nalgebra::stack![b; summed(d)]);
        match optimal_gain(Time::Discrete, &a, &b, q, r) {
            Ok(regulator) => Ok(regulator.gain),
            Err(Obstacle::Unreachable(mode)) if count > 0 && (mode.re - 1.0).abs() < 1e-9 => Err(Error::input(
                "the inputs cannot hold every integrated output at a set point of its own: name fewer in `integral`",
            )),
            Err(obstacle) => Err(obstacle.error(|mode| as_written(self.model, mode, self.period))),
        }
    }

    /// The law, with the entries of K as its open numbers, row by row.
    pub fn law(&self) -> Law {
        let graph = Graph::new();
        let (n, m) = (self.model.states.len(), self.model.inputs.len());
        let mut law = LawBuilder::new(&graph, self.model.outputs.len(), m);
        let measured = deviations(&law.signals.measured, &self.operating.output);
        let reference = deviations(&law.signals.reference, &self.operating.output);
        let target = multiply(&graph, &self.target, &reference);
        let state = self.estimate(&mut law, &measured, &reference);
        let named = self.model.outputs.iter().zip(&reference);
        let aligned: Vec<_> =
            named.map(|(name, &r)| law.lagged(&format!("ref({name})"), r, r, self.alignment)).collect();
        // A predicted state is already of the present.
        let aim = if self.predictor.is_some() { target.clone() } else { multiply(&graph, &self.target, &aligned) };

        let name = |&output: &usize| format!("integral({})", self.model.outputs[output]);
        let integrals: Vec<_> =
            self.integrated.iter().map(|output| law.remember(name(output), graph.constant(0.0))).collect();
        let features: Vec<_> = (0..n).map(|i| state[i] - aim[i]).chain(integrals.iter().copied()).collect();
        let gain: Vec<Vec<_>> = (0..m).map(|_| features.iter().map(|_| law.gain()).collect()).collect();
        let base: Vec<_> = (0..m).map(|input| self.operating.input[input] + target[n + input]).collect();
        let feedback = |input: usize| graph.sum(gain[input].iter().zip(&features).map(|(&k, &feature)| k * feature));
        let wanted: Vec<_> = (0..m).map(|input| base[input] - feedback(input)).collect();

        // An integral pauses while it would push a command further past its limit.
        for (index, (&integral, &output)) in integrals.iter().zip(&self.integrated).enumerate() {
            let growth = law.signals.period * (measured[output] - aligned[output]);
            let push = |input: usize| (law.limited(input, wanted[input]) - wanted[input]) * gain[input][n + index];
            let winding = (graph.sum((0..m).map(push)) * growth).greater(0.0);
            law.update(integral, winding.select(integral, integral + growth));
        }
        law.show(View { base, features });
        law.finish(&wanted)
    }

    /// The state that K acts on.
    fn estimate<'g>(&self, law: &mut LawBuilder<'g>, measured: &[Expr<'g>], reference: &[Expr<'g>]) -> Vec<Expr<'g>> {
        let graph = law.graph;
        let Sampled { system: System { a, b, c, d }, b_held, b_reference, lag } = &self.delayed;
        // `past[j]` is the command of j + 1 periods ago.
        let mut past = vec![deviations(&law.signals.previous, &self.operating.input)];
        let remembered = if self.observer.is_some() || self.predictor.is_some() {
            *lag + usize::from(b_held.amax() > 0.0)
        } else {
            0
        };
        for age in 0..remembered {
            let cells = self.model.inputs.iter().enumerate();
            past.push(
                cells.map(|(i, name)| law.delayed(format!("{name}[-{}]", age + 2), past[age][i], past[0][i])).collect(),
            );
        }
        let command = |age: usize| &past[age.min(remembered)][..];
        let through = multiply(graph, d, command(*lag));
        let shown: Vec<_> = measured.iter().zip(through).map(|(&y, through)| y - through).collect();
        let mut state = multiply(graph, &self.from_outputs, &shown);

        if let Some(gain) = &self.observer {
            let firsts = self.model.states.iter().zip(state);
            let last: Vec<_> = firsts.map(|(name, first)| law.remember(format!("estimate({name})"), first)).collect();
            // x̂ = (I − L C) x̄ + L y, where x̄ is the last estimate moved on by a period.
            let kept =
                (Matrix::identity(a.nrows(), a.nrows()) - gain * c) * nalgebra::stack![a, b, b_held, b_reference];
            let known = [&last[..], command(*lag), command(lag + 1), reference, &shown].concat();
            state = multiply(graph, &nalgebra::stack![kept, gain], &known);
            last.iter().zip(&state).for_each(|(&cell, &next)| law.update(cell, next));
        }
        match &self.predictor {
            Some(predictor) => {
                let commands = (0..=*lag).flat_map(|age| command(age).iter().copied());
                multiply(graph, predictor, &state.iter().copied().chain(commands).collect::<Vec<_>>())
            }
            None => state,
        }
    }
}

pub(super) fn deviations<'g>(values: &[Expr<'g>], from: &[f64]) -> Vec<Expr<'g>> {
    values.iter().zip(from).map(|(&value, &from)| value - from).collect()
}

/// Rounds away the dust that a decomposition leaves around zeros and ones.
fn tidy(matrix: Matrix) -> Matrix {
    let dust = 1e-13 * matrix.amax();
    matrix.map(|entry| if (entry - entry.round()).abs() < dust.min(1e-13) { entry.round() } else { entry })
}

/// A sampled mode as the model's author would know it: a continuous pole, unless the model is discrete.
fn as_written(model: &Model, mode: Complex, period: f64) -> Complex {
    if model.discrete.contains(&true) {
        mode
    } else if (mode - 1.0).norm() < 1e-9 {
        Complex::ZERO
    } else {
        mode.ln() / period
    }
}

/// The gain L of `x̂ = x̄ + L (y − C x̄)`, from the regulator problem's dual.
fn kalman_gain(model: &Model, plant: &System, options: &FeedbackOptions) -> Result<Matrix> {
    let variances =
        |deviations: &[f64]| Matrix::from_diagonal(&deviations.iter().map(|x| x * x).collect::<Vec<_>>().into());
    let driven = &plant.b * variances(&options.process_noise) * plant.b.transpose();
    // A little noise on every state keeps the observer listening to modes that no input excites.
    let squared_sizes = variances(&options.state_sizes).diagonal();
    let floor = 1e-10 * driven.diagonal().component_div(&squared_sizes).amax() * squared_sizes;
    let process = &driven + Matrix::from_diagonal(&(1e-4 * driven.diagonal() + floor));
    let sensors = variances(&options.sensor_noise);
    let dual = optimal_gain(Time::Discrete, &plant.a.transpose(), &plant.c.transpose(), &process, &sensors);
    let covariance = dual.map(|dual| dual.cost).map_err(|obstacle| match obstacle {
        Obstacle::Unreachable(mode) => Error::input(format!(
            "the mode at {} does not decay and is unobservable: no output shows it, so no observer can follow it. \
             Add a sensor to `outputs`",
            describe_mode(as_written(model, mode, options.period))
        )),
        _ => Error::input(
            "no Kalman observer passes the checks: the inputs barely act on the plant, or `process_noise` is extreme",
        ),
    })?;
    let seen = &plant.c * covariance;
    let innovation = &seen * plant.c.transpose() + sensors;
    Ok(innovation
        .lu()
        .solve(&seen)
        .ok_or_else(|| Error::input("the sensors' noise is too small for an observer"))?
        .transpose())
}

/// Moves the state on through the commands that are already on their way.
fn predictor(linear: &Linearised, delayed: &Sampled, options: &FeedbackOptions) -> Matrix {
    let (n, m) = delayed.system.b.shape();
    let mut map = Matrix::identity(n, n + m * (delayed.lag + 1));
    let mut advance = |plant: &Sampled, age: usize| {
        map = &plant.system.a * &map;
        for (age, b) in [(age, &plant.system.b), ((age + 1).min(delayed.lag), &plant.b_held)] {
            let mut columns = map.columns_mut(n + m * age, m);
            columns += b;
        }
    };
    (0..delayed.lag).rev().for_each(|age| advance(delayed, age));
    let rest = options.delay - delayed.lag as f64 * options.period;
    if linear.time() == Time::Continuous && rest > 1e-9 * options.period {
        advance(&linear.sampled(rest, 0.0), 0);
    }
    map
}

/// The steady state and input that put the tracked outputs on their references.
fn target(plant: &System, b_reference: &Matrix, options: &FeedbackOptions) -> Matrix {
    let ((n, m), p) = (plant.b.shape(), plant.c.nrows());
    // Where no output is tracked, a reference that is given later moves whichever output it is for.
    let tracked = if options.tracked.is_empty() { (0..p).collect() } else { options.tracked.clone() };
    let (to_states, from_states) = (build_scaling(&options.state_sizes, 1), build_scaling(&options.state_sizes, -1));
    let (to_outputs, from_outputs) =
        (build_scaling(&options.output_sizes, 1), build_scaling(&options.output_sizes, -1));
    let from_motion = from_states / (options.period * options.frequency);
    let (c, expected) =
        ((&from_outputs * &plant.c * &to_states).select_rows(&tracked), Matrix::identity(p, p).select_rows(&tracked));
    let outputs = nalgebra::stack![c, (&from_outputs * &plant.d).select_rows(&tracked)];
    let motion = &from_motion * nalgebra::stack![(&plant.a - Matrix::identity(n, n)) * &to_states, &plant.b];
    let equations = nalgebra::stack![motion; outputs];
    // Each input counts in the unit that gives its column a size of one.
    let input_sizes: Vec<f64> = equations
        .columns(n, m)
        .column_iter()
        .map(|column| column.amax().recip())
        .map(|size| if size.is_normal() { size } else { 1.0 })
        .collect();
    let to_inputs = build_scaling(&input_sizes, 1);
    let equations = equations * nalgebra::stack![Matrix::identity(n, n), 0; 0, to_inputs];
    let mut target = least_squares(&equations, &nalgebra::stack![-from_motion * b_reference * to_outputs; expected]);
    // References that no steady state meets, such as a moving position and its speed, are still taken as given.
    let rest = least_squares(&c, &(expected - equations.rows_range(n..) * &target));
    target += nalgebra::stack![rest; Matrix::zeros(m, p)];
    nalgebra::stack![to_states, 0; 0, to_inputs] * tidy(target) * from_outputs
}

/// Feedback straight from the outputs, `u = u₀ − K (y − r)`, with the entries of K as its open numbers.
pub fn output_feedback(operating: &OperatingPoint) -> Law {
    let graph = Graph::new();
    let mut law = LawBuilder::new(&graph, operating.output.len(), operating.input.len());
    let features: Vec<_> = law.signals.measured.iter().zip(&law.signals.reference).map(|(&y, &r)| y - r).collect();
    let wanted: Vec<_> =
        operating.input.iter().map(|&u| u - graph.sum(features.iter().map(|&e| law.gain() * e))).collect();
    law.show(View { base: graph.constants(&operating.input), features });
    law.finish(&wanted)
}

/// No feedback: the operating point's input.
pub fn constant_law(operating: &OperatingPoint) -> Law {
    let graph = Graph::new();
    LawBuilder::new(&graph, operating.output.len(), operating.input.len()).finish(&graph.constants(&operating.input))
}
