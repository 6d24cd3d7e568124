//! The plots of a showcase: its signals, its path, and what its laws learn.

use super::showcase::{Run, Showcase};
use crate::base::error::Result;
use crate::base::file_name::file_stem;
use crate::model::Figure as Kind;
use crate::report::plot::{Axis, Figure, GREY, Mark, Plot, Series, colour};
use crate::simulate::Trace;

impl Showcase<'_> {
    /// The tracked outputs, then others, then the commands. Scenarios after the first get fewer.
    pub fn responses(&self, in_full: bool) -> Result<Vec<Figure>> {
        let (model, tracked) = (&self.scenario.model, self.scenario.tracked());
        let others = (0..model.outputs.len()).filter(|output| !tracked.contains(output));
        let (outputs, inputs) = if in_full { (6, 3) } else { (tracked.len().clamp(2, 3), 1) };
        let plot = |name: &str, signal: &dyn Fn(&Trace) -> &Vec<f64>, reference: Option<usize>| {
            let reference = self.longest().zip(reference).map(|(trace, output)| {
                Series::new("reference", GREY, Mark::Thin, over_time(trace, &trace.reference[output]))
            });
            let best = self.runs.iter().map(|run| run.status).min();
            let responses = self.runs.iter().enumerate().map(|(place, run)| Series {
                fitted: Some(run.status) == best,
                ..Series::new(run.name, colour(place), Mark::Line, over_time(&run.trace, signal(&run.trace)))
            });
            let plot = Plot {
                x: Axis::linear("time (s)"),
                y: Axis::linear(name),
                series: reference.into_iter().chain(responses).collect(),
            };
            plot.draw(format!("response.{}.{name}", file_stem(&self.scenario.name)), "")
        };
        let outputs = tracked.iter().copied().chain(others).take(outputs);
        let outputs = outputs.map(|output| {
            plot(&model.outputs[output], &|trace| &trace.outputs[output], tracked.contains(&output).then_some(output))
        });
        outputs
            .chain(
                model
                    .inputs
                    .iter()
                    .enumerate()
                    .take(inputs)
                    .map(|(input, name)| plot(name, &|trace| &trace.commands[input], None)),
            )
            .collect()
    }

    /// The path of each trail in the model's drawing, for every controller on one plot.
    pub fn path(&self) -> Result<Option<Figure>> {
        let model = &self.scenario.model;
        let starts = model
            .drawing
            .iter()
            .scan(0, |start, shape| Some((shape, std::mem::replace(start, *start + shape.numbers.len()))));
        let (picture, mut series) = (model.picture()?, Vec::new());
        for (shape, start) in starts.filter(|(shape, _)| shape.figure == Kind::Trail) {
            let points = |trace: &Trace| -> Vec<_> {
                let numbers = (0..trace.times().len()).map(|index| picture.evaluate(&trace.point(index).arguments()));
                numbers.map(|numbers| (numbers[start], numbers[start + 1])).collect()
            };
            if shape.scenery {
                series.extend(self.longest().map(|trace| Series::new("reference", GREY, Mark::Thin, points(trace))));
            } else {
                series.extend(
                    self.runs
                        .iter()
                        .enumerate()
                        .map(|(place, run)| Series::new(run.name, colour(place), Mark::Line, points(&run.trace))),
                );
            }
        }
        let plot = (!series.is_empty()).then(|| Plot { x: Axis::linear("x"), y: Axis::linear("y"), series });
        plot.map(|plot| plot.draw(format!("path.{}", file_stem(&self.scenario.name)), "The path")).transpose()
    }

    /// For each law that learns while it runs, its gains over time.
    pub fn learning(&self) -> Result<Vec<Figure>> {
        let figure = |run: &Run| {
            let line = |(place, (cell, name)): (usize, (usize, &str))| {
                Series::new(name, colour(place), Mark::Line, over_time(&run.trace, &run.trace.memory[cell]))
            };
            let plot = Plot {
                x: Axis::linear("time (s)"),
                y: Axis::linear("gain"),
                series: run.law.learnt().take(8).enumerate().map(line).collect(),
            };
            let file = format!("learning.{}.{}", file_stem(&self.scenario.name), file_stem(run.name));
            plot.draw(file, format!("The gains of {} as its weights learn", run.name))
        };
        self.runs.iter().filter(|run| run.law.learnt().next().is_some()).map(figure).collect()
    }

    fn longest(&self) -> Option<&Trace> {
        self.runs.iter().map(|run| &run.trace).max_by_key(|trace| trace.times().len())
    }
}

fn over_time(trace: &Trace, values: &[f64]) -> Vec<(f64, f64)> {
    trace.times().iter().copied().zip(values.iter().copied()).collect()
}
