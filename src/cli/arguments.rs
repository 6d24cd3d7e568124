//! What users type.

use std::path::PathBuf;

use clap::{Args, Parser};

use crate::{Form, Target};

/// Describe a plant, train a controller, and test it against fairly tuned classical ones.
#[derive(Parser)]
#[command(name = "upright", bin_name = "upright", version, after_help = "Start with: upright run double-pendulum")]
pub enum Command {
    /// Design or train every controller of a study, test each in every scenario, and write a report
    Run(Run),
    /// List the built-in studies, or write a commented copy of one to edit
    New(New),
    /// Describe the plant of a model or study: linearisation, poles, controllability, step response, ultimate gain
    Analyze(Analyze),
    /// Print one of the cases that `run` tests, as CSV
    Simulate(Simulate),
    /// Fit a model to a measured log, and write a starter study for it
    Identify(Identify),
    /// Write a controller as C, Rust or ONNX, with a self-test
    Export(Export),
    /// Run a controller against a rig on a serial port
    Drive(Drive),
    /// Play a study's plant as a rig, to rehearse `drive` or to test firmware
    Rig(Rig),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Run {
    /// A study file, or the name of a built-in study
    pub study: PathBuf,
    /// Where the results go [default: results/STUDY-NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// A seed in place of the study's
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Threads to use, which never changes a result [default: every core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Print only the summary, as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct New {
    /// The built-in study to copy to NAME.toml. An existing file is never overwritten
    pub name: Option<String>,
    /// Copy its model file too, so that the equations can be edited
    #[arg(long, requires = "name")]
    pub model: bool,
}

#[derive(Args)]
pub struct Analyze {
    /// A model or study file, or the name of a built-in one
    pub file: PathBuf,
    /// Print the analysis as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Simulate {
    /// A study file, or the name of a built-in study
    pub study: PathBuf,
    /// The controller [default: the study's first]
    #[arg(long, value_name = "NAME")]
    pub controller: Option<String>,
    #[command(flatten)]
    pub which: TestCase,
    /// Take the controller from the results of an earlier run
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
}

#[derive(Args)]
pub struct TestCase {
    /// The scenario [default: nominal]
    #[arg(long, value_name = "NAME")]
    pub scenario: Option<String>,
    /// The case's number in cases.csv
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub case: usize,
    /// A seed in place of the study's
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Args)]
pub struct Identify {
    /// A table from a logger, a serial monitor, a spreadsheet or an oscilloscope
    pub log: PathBuf,
    /// An input's column: a name, or a number from 1. Commas part several
    #[arg(long, value_name = "COL", required = true)]
    pub input: Vec<String>,
    /// An output's column, or several
    #[arg(long, value_name = "COL", required = true)]
    pub output: Vec<String>,
    /// The time's column [default: found]
    #[arg(long, value_name = "COL")]
    pub time: Option<String>,
    /// Its unit: ns, us, ms, s, min, h or d [default: from its heading or its values, or s]
    #[arg(long, value_name = "UNIT")]
    pub time_unit: Option<String>,
    /// The seconds between rows, in place of a time column
    #[arg(long, value_name = "S", conflicts_with_all = ["time", "time_unit"])]
    pub period: Option<f64>,
    /// The log's text encoding, such as windows-1252 or shift_jis [default: utf-8]
    #[arg(long, value_name = "LABEL")]
    pub encoding: Option<String>,
    /// How an input moves between rows [default: as fits better]
    #[arg(long, value_name = "HOW")]
    pub input_interpolation: Option<crate::Interpolation>,
    /// Each input's value before the first row, with the plant at rest [default: its value in that row]
    #[arg(long, value_name = "VALUE", value_delimiter = ',', allow_hyphen_values = true)]
    pub initial_input: Vec<f64>,
    /// One black-box form [default: the best]
    #[arg(long)]
    pub form: Option<Form>,
    /// The number of states of a state-space model [default: the best]
    #[arg(long, value_name = "N")]
    pub order: Option<usize>,
    /// Your own equations: a model file, or the name of a built-in model
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// Its parameters to fit, between commas
    #[arg(long, value_name = "a,b", value_delimiter = ',')]
    pub fit: Vec<String>,
    /// The seconds that it is simulated for at a time [default: as its stability allows]
    #[arg(long, value_name = "S")]
    pub segment: Option<f64>,
    /// Another log to validate on [default: the last 30 % of this one]
    #[arg(long, value_name = "LOG")]
    pub check: Option<PathBuf>,
    /// The model file to write. The study and the plots go beside it [default: LOG-NAME.toml]
    #[arg(long, value_name = "MODEL")]
    pub out: Option<PathBuf>,
    /// Print only the summary, as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Export {
    /// A file from a run's controllers/ folder
    pub controller: PathBuf,
    /// The form
    #[arg(long)]
    pub to: Target,
    /// Where the files go
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The name of the files and functions [default: that of the controller's file]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// Periods of ordinary closed-loop running in the self-test [default: 600]
    #[arg(long, value_name = "N")]
    pub steps: Option<usize>,
    /// Export even if single precision changes the controller's behaviour
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Drive {
    /// A file from a run's controllers/ folder
    pub controller: PathBuf,
    /// The serial port, such as /dev/ttyACM0 or COM3
    #[arg(long, value_name = "PATH")]
    pub port: String,
    /// Its rate
    #[arg(long, value_name = "N", default_value_t = 115_200, value_parser = clap::value_parser!(u32).range(1..))]
    pub baud: u32,
    /// An expression of t, as in "x = 0.1*step(t - 5)". Repeat it for more outputs [default: the operating point]
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub reference: Vec<String>,
    /// Stop after so many seconds [default: at Ctrl-C]
    #[arg(long, value_name = "S")]
    pub duration: Option<f64>,
    /// The CSV file to write, which must not exist [default: the first free drive-N.csv]
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
}

#[derive(Args)]
pub struct Rig {
    /// A study file, or the name of a built-in study
    pub study: PathBuf,
    /// A serial port [default: a new pseudo-terminal, whose path is the first line printed]
    #[arg(long, value_name = "PATH")]
    pub port: Option<String>,
    /// Its rate
    #[arg(long, value_name = "N", default_value_t = 115_200, value_parser = clap::value_parser!(u32).range(1..))]
    pub baud: u32,
    #[command(flatten)]
    pub which: TestCase,
    /// Run as fast as the commands come, and not in real time
    #[arg(long)]
    pub fast: bool,
}
