//! Controllers as C, Rust or ONNX, each with a self-test.
//!
//! The graph that a program steps is printed whole, guard and all. `precision` first checks that single precision is
//! enough, and `rehearsal` records the self-test's vectors, of which `avr` picks those that fit a small chip.
//! `step_time` estimates how long a step takes there.

mod avr;
mod clock;
mod precision;
mod rehearsal;
mod step_time;
mod text;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use avr::AvrSelfTest;
pub use precision::Precision;
use rehearsal::Rehearsal;
use serde_json::json;
pub use step_time::StepTime;
#[cfg(feature = "cli")]
pub(crate) use text::choose_export_name;
use text::{comment, program_name, render, tag_name};
use upright_graph::print::{Argument, Language, Listing, Onnx, Port};
use upright_graph::{Function, Graph};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::staging::Staging;
use crate::controller::{Controller, Deployed, HOLD, Phase};
use crate::simulate::{Cases, Plants, Purpose, Scenario, substeps_for};
use crate::study::carried_scenarios;

/// What a controller can be exported as.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Target {
    /// C99: a header, a source file and a test.
    C,
    /// A `no_std` crate.
    Rust,
    /// A model of a network, and a test in Python.
    Onnx,
}

impl Target {
    /// How its source spells things. ONNX's test takes its numbers as Rust spells them.
    fn get_language(self) -> Language {
        if self == Self::C { Language::C } else { Language::Rust }
    }
}

/// How to export.
#[derive(Clone, Copy, Debug)]
pub struct Export<'a> {
    /// The form.
    pub target: Target,
    /// Any text, from which the files and functions are named.
    pub name: &'a str,
    /// The periods of ordinary closed-loop running in the self-test.
    pub steps: usize,
    /// Whether to export even if single precision matters.
    pub force: bool,
}

impl<'a> Export<'a> {
    /// The usual settings.
    pub fn new(target: Target, name: &'a str) -> Self {
        Self { target, name, steps: 600, force: false }
    }
}

/// What an export wrote and found.
#[derive(Clone, Debug)]
pub struct Exported {
    /// The files.
    pub files: Vec<PathBuf>,
    /// What single precision changes.
    pub precision: Precision,
    /// How long a step takes on a microcontroller, beside the period.
    pub step_time: StepTime,
    /// Anything that qualifies it.
    pub warnings: Vec<String>,
}

/// Every file that is written here says this near its start, and no other file is ever replaced.
const MARK: &str = "Exported by Upright";

impl Controller {
    /// Writes the controller into `folder` as source or as a model, with a self-test.
    ///
    /// # Errors
    /// If the target cannot hold this kind, single precision changes its behaviour, the files cannot be written, or a
    /// file is in the way that no export wrote, or that one wrote under another name.
    pub fn export(&self, export: Export, folder: impl AsRef<Path>) -> Result<Exported> {
        if export.target == Target::Onnx && self.kind != "network" {
            return Err(Error::input(format!(
                "ONNX holds networks, and this controller is `{}`: export it as C or Rust",
                self.kind
            )));
        }
        if !(1..=limits::SELF_TEST_STEPS).contains(&export.steps) {
            return Err(Error::input(format!("a self-test takes from 1 to {} steps", limits::SELF_TEST_STEPS)));
        }
        let scenarios = self.own_scenarios()?;
        let precision = Precision::measure(self, &scenarios)?;
        if let Some(fault) = precision.fault.as_ref().filter(|_| !export.force) {
            return Err(Error::input(format!("{fault}. `--force` exports it as it is")));
        }
        let (rehearsal, deployed) = (Rehearsal::record(self, &scenarios, export.steps)?, self.deployed());
        let listing = self.print_step(export.target.get_language(), &deployed);
        let step_time = StepTime::estimate(&listing.operations, self.period);
        let files = self.files(export, &deployed, &listing, &rehearsal, &precision, step_time)?;

        let paths: Vec<_> = files.iter().map(|(name, _)| folder.as_ref().join(name)).collect();
        if let Some(foreign) = paths.iter().find(|path| is_foreign(path)) {
            return Err(Error::input(format!(
                "{} exists, and no export wrote it: choose another `--out`",
                foreign.display()
            )));
        }
        // Every crate has the same files, and replaces any other. Its name is in its manifest.
        let is_named = |path: &&PathBuf| {
            let name_line = format!("name = \"{}\"", program_name(export.name));
            export.target != Target::Rust || std::fs::read_to_string(path).is_ok_and(|text| text.contains(&name_line))
        };
        if let Some(taken) = paths.iter().filter(is_named).find(|path| is_of_other_controller(path, export.name)) {
            return Err(Error::input(format!(
                "{} is the export of a controller with another name than `{}`: rename one of the two, or choose another `--out`",
                taken.display(),
                export.name
            )));
        }
        let mut staging = Staging::new(folder.as_ref())?;
        files.iter().try_for_each(|(name, bytes)| staging.write(name, |file| file.write_all(bytes)))?;
        staging.publish()?;
        Ok(Exported {
            files: paths,
            warnings: precision.fault.iter().cloned().chain(rehearsal.warnings).collect(),
            precision,
            step_time,
        })
    }

    /// The first scenarios that it was made for, as far as they have its period.
    fn own_scenarios(&self) -> Result<Vec<Scenario>> {
        let damaged = |cause: &str| crate::base::stored::damaged(format!("its `study` is at fault: {cause}"));
        let mut scenarios = carried_scenarios(&self.study).map_err(|error| damaged(error.message()))?;
        scenarios.retain(|one| {
            one.rig.period == self.period && one.model.outputs == self.outputs && one.model.inputs == self.inputs
        });
        scenarios.truncate(4);
        if scenarios.is_empty() { Err(damaged("it has other signals or another period")) } else { Ok(scenarios) }
    }

    /// So many copies of a scenario's plant, with cases to start them on. The limits are left to the controller.
    fn plants<'s>(&self, scenario: &'s Scenario, copies: usize) -> Result<(Plants, Cases<'s>)> {
        let cases = Cases::testing(scenario, 1);
        let substeps = substeps_for(scenario, &self.law, &self.limits, &cases, copies)?;
        Ok((
            Plants::new(scenario, &vec![Default::default(); self.inputs.len()], substeps, Purpose::Step, copies)?,
            cases,
        ))
    }

    fn print_step(&self, language: Language, deployed: &Deployed) -> Listing {
        let cell =
            |place: usize| format!("{}cells[{place}]", if language == Language::C { "state->" } else { "self." });
        let signals = [("y", "measured"), ("r", "reference")].into_iter().flat_map(|(letter, array)| {
            let argument = move |(place, name)| Argument {
                label: format!("{letter}_{name}"),
                source: format!("{array}[{place}]"),
            };
            self.outputs.iter().enumerate().map(argument)
        });
        let cells = deployed
            .cells
            .iter()
            .enumerate()
            .map(|(place, name)| Argument { label: format!("s_{name}"), source: cell(place) });
        deployed.step.print(language, &signals.chain(cells).collect::<Vec<_>>())
    }

    fn files(
        &self,
        export: Export,
        deployed: &Deployed,
        listing: &Listing,
        rehearsal: &Rehearsal,
        precision: &Precision,
        step_time: StepTime,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let (name, language) = (program_name(export.name), export.target.get_language());
        let (ports, model) =
            if export.target == Target::Onnx { self.onnx(&name, deployed, precision)? } else { Default::default() };
        let values = json!({
            "mark": format!("{MARK} {}", tag_name(export.name)),
            "name": name,
            "about": self.describe(precision),
            "step_time": step_time.to_string().lines().collect::<Vec<_>>(),
            "period": language.number(self.period as f32),
            "outputs": self.outputs.len(),
            "inputs": self.inputs.len(),
            "cells": deployed.cells.iter().map(|name| comment(name)).collect::<Vec<_>>(),
            "phase": deployed.phase,
            "handed_over": Phase::HandedOver as u8,
            "status": deployed.status,
            "hold": HOLD,
            "operating": language.numbers(self.operating_outputs.iter().map(|&value| value as f32), "    "),
            "definitions": listing.definitions,
            "statements": listing.statements,
            "results": listing.results,
            "rows": rehearsal.rows.iter().map(|row| row.printed(export.target)).collect::<Vec<_>>(),
            "avr": AvrSelfTest::new(&rehearsal.rows, self.inputs.len(), listing.table_bytes),
            "ports": ports,
        });
        let templates = match export.target {
            Target::C => vec![
                (format!("{name}.h"), include_str!("templates/controller.h")),
                (format!("{name}.c"), include_str!("templates/controller.c")),
                (format!("{name}_test.c"), include_str!("templates/test.c")),
            ],
            Target::Rust => vec![
                ("Cargo.toml".into(), include_str!("templates/manifest.txt")),
                ("src/lib.rs".into(), include_str!("templates/lib.rs.txt")),
                ("tests/self_test.rs".into(), include_str!("templates/test.rs.txt")),
            ],
            Target::Onnx => vec![(format!("{name}_test.py"), include_str!("templates/test.py.txt"))],
        };
        let rendered =
            templates.into_iter().map(|(file, template)| Ok((file, render(template, &values)?.into_bytes())));
        (!model.is_empty()).then(|| Ok((format!("{name}.onnx"), model))).into_iter().chain(rendered).collect()
    }

    /// The model's inputs, and its bytes. It takes a reference and a state only if it needs them.
    fn onnx(&self, name: &str, deployed: &Deployed, precision: &Precision) -> Result<(Vec<&'static str>, Vec<u8>)> {
        let (graph, outputs, cells) = (Graph::new(), self.outputs.len(), deployed.cells.len());
        let remembers = self.remembers();
        let (mut variables, mut arguments, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        for (name, is_given, usual) in [
            ("measured", true, vec![0.0; outputs]),
            ("reference", remembers || !self.tracked.is_empty(), self.operating_outputs.clone()),
            ("state", remembers, vec![0.0; cells]),
        ] {
            let values = if is_given { graph.variables(usual.len()) } else { graph.constants(&usual) };
            if is_given {
                inputs.push(Port { name, columns: variables.len()..variables.len() + values.len() });
                variables.extend(&values);
            }
            arguments.extend(values);
        }
        let results = [
            ("command", 0..self.inputs.len()),
            ("status", deployed.status..deployed.status + 1),
            ("next_state", 0..cells),
        ];
        let results: Vec<_> = results
            .into_iter()
            .take(2 + usize::from(remembers))
            .map(|(name, columns)| Port { name, columns })
            .collect();
        let about = Onnx {
            name,
            description: &format!("{MARK}.\n{}", self.describe(precision).join("\n")),
            inputs: &inputs,
            outputs: &results,
        };
        let model = Function::new(&graph, &variables, &deployed.step.call(&graph, &arguments)).to_onnx(&about);
        let model = model.map_err(|operation| {
            Error::input(format!("ONNX cannot hold {operation}, which this controller uses: export it as C or Rust"))
        })?;
        Ok((inputs.iter().map(|port| port.name).collect(), model))
    }
}

/// The start of a file as text, if it can be read.
fn read_head(path: &Path) -> Option<String> {
    let mut head = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(200).read_to_end(&mut head)).ok()?;
    Some(String::from_utf8_lossy(&head).into())
}

fn is_foreign(path: &Path) -> bool {
    read_head(path).map_or_else(|| path.exists(), |head| !head.contains(MARK))
}

/// Whether the file at `path` was exported under another name than `name`, though to the same file.
fn is_of_other_controller(path: &Path, name: &str) -> bool {
    read_head(path).is_some_and(|head| head.contains(&format!("{MARK} (")) && !head.contains(&tag_name(name)))
}
