//! `muster debug`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueHint};
use muster_debug::{Choice, Options, script_lines};
use muster_job::OnDeadlock;

use crate::launch::Launch;
use crate::run::Run;
use crate::visit;

const GDB_VARIABLE: &str = "MUSTER_GDB";
const MAX_SCRIPT_BYTES: usize = 1 << 20;
const HEADING: &str = "Debugging";

#[derive(Args)]
#[command(mut_arg("command", |it| it.required(false).required_unless_present("attach")))]
#[command(mut_arg("pty", |it| it.hide(true)))]
#[command(
    override_usage = "muster debug [OPTIONS] <PROGRAM>...\n       muster debug [OPTIONS] --attach [JOB]"
)]
pub struct Debug {
    #[command(flatten)]
    run: Run,

    #[arg(long, value_name = "JOB", help_heading = HEADING, conflicts_with_all = flags_of_run())]
    #[arg(help = format!("Debug a job that is running. {}", visit::JOB_HELP))]
    attach: Option<Option<String>>,

    /// Run the commands in this file unattended, and quit
    #[arg(short = 'x', long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = HEADING)]
    script: Option<PathBuf>,

    /// Run this command first; it may be given several times, and as gdb's -ex
    #[arg(long = "ex", value_name = "COMMAND", help_heading = HEADING)]
    commands: Vec<String>,

    /// Quit after the commands of --ex
    #[arg(long, help_heading = HEADING)]
    batch: bool,

    /// Give each rank a pane of tmux, beside one for all
    #[arg(long, conflicts_with_all = ["script", "batch"], help_heading = HEADING)]
    windows: bool,

    /// Put gdb under these ranks only, such as 0-3,7
    #[arg(long, value_name = "LIST", help_heading = HEADING)]
    ranks: Option<Choice>,

    /// Give the program this file as its standard input
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "attach")]
    #[arg(help_heading = HEADING)]
    input: Option<PathBuf>,

    /// Use this gdb on every host [default: MUSTER_GDB, or else gdb]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::CommandName, help_heading = HEADING)]
    gdb: Option<OsString>,
}

impl Debug {
    pub fn run(mut self) -> Result<ExitCode> {
        ensure!(
            !self.run.pty,
            "muster debug has no --pty, since its prompt takes the terminal\n  --input FILE gives the program its input"
        );
        if let Some(file) = &self.script {
            self.commands.extend(
                read_script(file).with_context(|| format!("cannot read {}", file.display()))?,
            );
        }
        let options = Options {
            gdb: self.gdb.unwrap_or_else(usual_gdb),
            ranks: self.ranks.unwrap_or_default(),
            commands: Vec::from_iter(
                self.commands.iter().flat_map(|it| it.split('\n')).map(str::to_owned),
            ),
            is_unattended: self.batch || self.script.is_some(),
            has_windows: self.windows,
            input: self.input,
        };
        match self.attach {
            Some(job) => Ok(muster_debug::attach(&options, visit::call(job.as_deref())?)?.into()),
            None => Ok(launch(self.run.into_launch()?, &options)?.into()),
        }
    }
}

/// Runs any front end's job under the debugger, and gives the status to exit with.
pub fn launch(mut launch: Launch, options: &Options) -> Result<u8> {
    launch.spec.programs.iter_mut().for_each(|program| program.is_debugged = true);
    launch.spec.on_deadlock.get_or_insert(OnDeadlock::Keep);
    let run = || {
        launch.finish().map(|outcome| outcome.status()).unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            crate::status_for(&error)
        })
    };
    // SAFETY: nothing that this binary does before a launch leaves a thread running.
    unsafe { muster_debug::launch(options, run) }
}

pub fn usual_gdb() -> OsString {
    std::env::var_os(GDB_VARIABLE).filter(|name| !name.is_empty()).unwrap_or("gdb".into())
}

fn flags_of_run() -> Vec<clap::Id> {
    let run = Run::augment_args(clap::Command::new("run"));
    run.get_arguments().map(|flag| flag.get_id().clone()).collect()
}

fn read_script(file: &Path) -> Result<Vec<String>> {
    let bytes = muster_agent::read_start(file, MAX_SCRIPT_BYTES + 1)?;
    ensure!(bytes.len() <= MAX_SCRIPT_BYTES, "a script can have at most 1 MiB");
    script_lines(&bytes).map_err(|cause| anyhow!(cause))
}
