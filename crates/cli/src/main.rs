//! The `muster` binary: arguments in, text out.

mod manual;
#[allow(dead_code)]
mod program;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// The exit status for a failure that muster found itself.
const OWN_FAILURE: u8 = 125;

/// Runs parallel programs, with an MPI library of its own.
#[derive(Parser)]
#[command(name = "muster", bin_name = "muster", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a shell's completion script
    Completions(manual::Completions),
}

fn main() -> ExitCode {
    dispatch(std::env::args_os().collect()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(OWN_FAILURE)
    })
}

/// The classic commands are links to this binary, so the name that it was called by picks one.
fn dispatch(arguments: Vec<OsString>) -> Result<ExitCode> {
    let called_as = arguments.first().and_then(|path| Path::new(path).file_name()?.to_str());
    #[allow(clippy::match_single_binding)]
    match called_as.unwrap_or_default() {
        _ => subcommand(Arguments::parse_from(arguments).command),
    }
}

fn subcommand(command: Command) -> Result<ExitCode> {
    match command {
        Command::Completions(completions) => completions.print(),
    }
}
