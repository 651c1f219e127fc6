//! The command line: it turns arguments into a project, calls the library, and shows what happens.

mod args;
mod commands;
mod demo;
mod output;
mod progress;

use std::ffi::OsString;
use std::io::Write;

use accrue::{Error, ErrorKind};
use clap::Parser;

/// How a command ended. Of several pipelines, the latest in this list counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    Differs,
    Failed,
    Invalid,
}

impl Exit {
    fn of(error: &Error) -> Self {
        if error.kind() == ErrorKind::Invalid { Self::Invalid } else { Self::Failed }
    }

    /// An ordinary exit would free DuckDB's globals under the threads that an interrupt or `serve` leaves inside it.
    fn end_process(self) -> ! {
        signal_hook::low_level::exit(match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Invalid => 2,
            Self::Differs => 3,
        })
    }
}

/// Runs a command line, whose first word is the program's name, and ends the process.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ! {
    let exit = run(arguments);
    let _ = std::io::stdout().flush();
    exit.end_process()
}

fn run(arguments: impl IntoIterator<Item = OsString>) -> Exit {
    let cli = match args::Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            output::usage(&error);
            return if error.use_stderr() { Exit::Invalid } else { Exit::Done };
        }
    };
    let output = output::Output { json: cli.shared.json, quiet: cli.shared.quiet };
    commands::dispatch(cli.command, &cli.shared, output).unwrap_or_else(|error| {
        output.error(&error);
        Exit::of(&error)
    })
}
