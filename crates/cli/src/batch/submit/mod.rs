//! `muster submit`.

mod checks;
mod flags;
mod reading;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueHint};
use muster_batch::{TaskId, is_for_slurm, unmet_slurm_word};
use muster_classic::job_file::{Reading, describe};
use serde_json::json;

use super::Target;
use super::queue::{PoolQueue, Queue};
use super::staging::{self, Inputs, StagingFlags};
use crate::OWN_FAILURE;
use crate::shell::print;
use crate::table::print_json;
pub use checks::check_here;
use flags::Flags;
use reading::launch_ranks;
pub use reading::{Submitter, read_job};

#[derive(Args)]
#[command(override_usage = "muster submit [OPTIONS] FILE [ARGS]...\n       \
    muster submit [OPTIONS] -- COMMAND...")]
pub struct Submit {
    /// A job file or a script (- for standard input) and its arguments, or after -- a command
    #[arg(value_name = "FILE|COMMAND", required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    words: Vec<OsString>,

    /// Wait until the job has ended, fetch its results if it keeps any, and exit with its status
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,

    /// Show how the job was read and whether the queue would take it, and submit nothing
    #[arg(long)]
    dry_run: bool,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    flags: Flags,

    #[command(flatten)]
    staging: StagingFlags,

    #[command(flatten)]
    target: Target,
}

impl Submit {
    pub fn run(self) -> Result<ExitCode> {
        let mut reading = self.read()?;
        let verdict = checks::check_here(&reading);
        let inputs = self.staging.apply(&mut reading)?;
        launch_ranks(&mut reading.submission);
        if self.dry_run {
            return self.rehearse(&reading, verdict);
        }
        verdict?;
        let mut queue = self.target.open_or_start()?;
        let is_staged = inputs.is_some();
        if let Some(inputs) = inputs {
            ship(&mut *queue, &mut reading, inputs)?;
        }
        let job = hand_in(&mut *queue, &reading, false)?;
        match self.json {
            true => print_json(&json!({ "id": job.to_string() }))?,
            false => print(format!("{job}\n").as_bytes())?,
        };
        super::logs::sweep_here(&mut *queue);
        if !self.wait {
            return Ok(ExitCode::SUCCESS);
        }
        let id = TaskId { job, ..TaskId::default() };
        let status = super::wait::await_status(&mut *queue, &[id])?;
        let is_short = is_staged && !staging::collect(&mut *queue, id)?;
        Ok(if is_short && status == ExitCode::SUCCESS { OWN_FAILURE.into() } else { status })
    }

    fn read(&self) -> Result<Reading> {
        // The parser does not tell whether `--` came before the words.
        let is_command =
            std::env::args_os().nth_back(self.words.len()).is_some_and(|it| it == "--");
        let (submitter, first) = (Submitter::here()?, &self.words[0]);
        let mut reading =
            if is_command { submitter.command(first) } else { submitter.read(first)? };
        let arguments = if is_command { &self.words[1..] } else { arguments_of(&self.words)? };
        for command in &mut reading.submission.payload.commands {
            command.arguments.extend(arguments.iter().map(Into::into));
        }
        self.flags.apply(&mut reading, &submitter.setting(first))?;
        let script = reading.submission.payload.script.as_ref().filter(|it| is_for_slurm(&it.0));
        reading.slurm_warnings.extend(script.and_then(|it| unmet_slurm_word(&it.0)).map(|word| {
            let advice = match &*word {
                "srun" => "write `muster run` in its place",
                _ => "a job's id is in MUSTER_JOB_ID",
            };
            format!("the script uses {word}, which a pool lacks; {advice}")
        }));
        Ok(reading)
    }

    fn rehearse(&self, reading: &Reading, verdict: Result<()>) -> Result<ExitCode> {
        let description = describe(&reading.submission);
        if !self.json {
            print(description.as_bytes())?;
        }
        verdict?;
        let mut queue = self.target.find()?;
        match &mut queue {
            Some(queue) => _ = hand_in(&mut **queue, reading, true)?,
            None => {
                checks::warn(reading, &reading.slurm_warnings);
                eprintln!("muster: no pool is up, so classes and nodes were not checked");
            }
        }
        match self.json {
            true => {
                print_json(&json!({ "description": description, "is_checked": queue.is_some() }))
            }
            false => Ok(ExitCode::SUCCESS),
        }
    }
}

/// Leaves the job's files with the manager, if that would take the job.
fn ship(queue: &mut dyn Queue, reading: &mut Reading, inputs: Inputs) -> Result<()> {
    check_staging(queue, reading)?;
    queue.submit(&reading.submission, true)?.map_err(|it| checks::refusal(reading, &it))?;
    if let (Some(pool), Some(staging)) = (queue.pool(), &mut reading.submission.payload.staging) {
        staging.archive_bytes = inputs.send(&mut PoolQueue::new(pool.clone()), staging.token)?;
    }
    Ok(())
}

fn check_staging(queue: &dyn Queue, reading: &Reading) -> Result<()> {
    ensure!(
        queue.pool().is_some() || reading.submission.payload.staging.is_none(),
        "--ship-dir and --fetch need a pool; on Slurm a job works in a folder that the nodes share"
    );
    Ok(())
}

/// What follows the file. A flag there is more likely misplaced than meant for the script.
fn arguments_of(words: &[OsString]) -> Result<&[OsString]> {
    let Some(next) = words.get(1).and_then(|word| word.to_str()) else { return Ok(&words[1..]) };
    let is_own = |name: &str| {
        let submit = Submit::augment_args(clap::Command::new("submit"));
        submit.get_arguments().any(|flag| {
            flag.get_long().is_some_and(|long| name.strip_prefix("--") == Some(long))
                || flag.get_short().is_some_and(|short| name == format!("-{short}"))
        })
    };
    match next.split('=').next().filter(|name| name.starts_with('-')) {
        _ if next == "--" => Ok(&words[2..]),
        Some(name) if is_own(name) => bail!(
            "{name} comes after the file, where it would go to the job\n  \
             put it before the file, or put -- before it if the job is to have it"
        ),
        _ => Ok(&words[1..]),
    }
}

/// Prints the warnings, and gives the job's number, or 0 if it was only to be checked.
pub fn submit_reading(queue: &mut dyn Queue, reading: &Reading, only_check: bool) -> Result<u64> {
    checks::check_here(reading)?;
    hand_in(queue, reading, only_check)
}

fn hand_in(queue: &mut dyn Queue, reading: &Reading, only_check: bool) -> Result<u64> {
    check_staging(queue, reading)?;
    if queue.pool().is_some() {
        checks::warn(reading, &reading.slurm_warnings);
    }
    let outcome = queue.submit(&reading.submission, only_check)?;
    outcome.map_err(|rejection| checks::refusal(reading, &rejection))
}
