//! `muster run`, and the way from any front end's job to the launcher.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use muster_job::{Binding, JobSpec, MAX_RANKS, OutputMode, Program, StdinMode, parse_timeout};

use crate::program::{self, MpiChoice};

#[derive(Args)]
pub struct Run {
    /// How many ranks to start
    #[arg(short = 'n', value_name = "N", default_value_t = 1)]
    #[arg(value_parser = parse_rank_count)]
    rank_count: u32,

    /// Run on this machine
    #[arg(long)]
    local: bool,

    /// Start each line of output with its rank
    #[arg(long)]
    label: bool,

    /// Show standard output as it comes, rank after rank, or from one rank
    #[arg(long, value_name = "unordered|ordered|RANK", default_value = "unordered")]
    output: OutputMode,

    /// Which ranks read standard input
    #[arg(long, value_name = "all|none|RANK", default_value = "0")]
    stdin: StdinMode,

    /// Tie each rank to a share of the free cores, to a core, to a socket, or to nothing
    #[arg(long, value_name = "auto|core|socket|none", default_value = "auto")]
    bind: Binding,

    /// Which MPI library the program runs on
    #[arg(long, value_enum, default_value_t)]
    mpi: MpiChoice,

    /// End the job after this long, such as 90s or 1h30m, with status 124
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,

    /// A program, or a C or C++ file to compile first; all that follows is its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(mut self) -> Result<ExitCode> {
        let program = Program {
            executable: self.command.remove(0),
            arguments: self.command,
            environment: Vec::new(),
            rank_count: self.rank_count,
        };
        let spec = JobSpec {
            programs: vec![program],
            label: self.label,
            output: self.output,
            stdin: self.stdin,
            binding: self.bind,
            timeout: self.timeout,
        };
        launch(spec, self.mpi)
    }
}

fn parse_rank_count(text: &str) -> Result<u32, String> {
    // That is how `-np` reads here.
    if text == "p" {
        return Err("write -n N; only mpiexec and mpirun take -np".to_owned());
    }
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {MAX_RANKS}"))
}

/// Compiles what needs it, chooses each program's library, and runs the job.
pub fn launch(mut spec: JobSpec, mpi: MpiChoice) -> Result<ExitCode> {
    spec.validate()?;
    let size = spec.size();
    for program in &mut spec.programs {
        program::prepare(program, mpi, size)?;
    }
    // SAFETY: nothing that this binary does before a launch leaves a thread running.
    let status = unsafe { muster_launch::run(&spec) };
    Ok(status.context("cannot run the job")?.into())
}
