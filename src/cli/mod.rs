//! The `upright` command, for the program and for the Python package's script.

mod arguments;
mod commands;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Write};

use arguments::Command;
use clap::Parser;

/// Why a command stopped.
enum Failure {
    BadInput(String),
    Job(String),
    /// Whoever read the output has heard enough.
    ClosedPipe,
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        if error.is_bad_input() { Self::BadInput(error.to_string()) } else { Self::Job(error.to_string()) }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::ClosedPipe
        } else {
            Self::Job(format!("cannot write the output: {error}"))
        }
    }
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Command::try_parse_from(words) {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let output = &mut io::stdout().lock();
    let done = match command {
        Command::Run(arguments) => commands::run(&arguments, output),
        Command::New(arguments) => commands::new(&arguments, output),
        Command::Analyze(arguments) => commands::analyze(&arguments, output),
        Command::Simulate(arguments) => commands::simulate(&arguments, output),
        Command::Identify(arguments) => commands::identify(arguments, output),
        Command::Export(arguments) => commands::export(&arguments, output),
        Command::Drive(arguments) => commands::drive(&arguments, output),
        Command::Rig(arguments) => commands::rig(&arguments, output),
        Command::Completions { shell } => commands::completions(shell, output),
    };
    let (status, message) = match done.and_then(|()| Ok(output.flush()?)) {
        Ok(()) | Err(Failure::ClosedPipe) => return 0,
        Err(Failure::Job(message)) => (1, message),
        Err(Failure::BadInput(message)) => (2, message),
    };
    terminal::remark("error", &message);
    status
}
