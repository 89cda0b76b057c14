//! LoadLeveler's commands.

mod room;
mod steps;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use muster_classic::loadleveler::{Call, Request, Tool, submitted};
use muster_pool::Pool;

use super::Target;
use super::submit::{read_job, submit_reading};
use crate::table::{print_lines, tamed};
use crate::transfer::summary::tell;

/// Runs the command that a link of this name is, if it is one of them.
pub fn dispatch(called_as: &str, arguments: &[OsString]) -> Option<ExitCode> {
    let (tool, suffix) = Tool::named(called_as)?;
    Some(run(tool, suffix, arguments).unwrap_or_else(|error| complain(tool, &error)))
}

fn complain(tool: Tool, error: &anyhow::Error) -> ExitCode {
    let message = format!("{}: {error:#}", tool.name());
    tell(&String::from_iter(message.lines().map(|line| tamed(line) + "\n")));
    ExitCode::FAILURE
}

fn run(tool: Tool, suffix: Option<&str>, arguments: &[OsString]) -> Result<ExitCode> {
    let call = tool.parse(arguments, &muster_pool::own_host_name());
    let Call { pool, is_quiet, request } = call.map_err(|it| anyhow!("{it}\n{}", tool.usage()))?;
    let target = Target { pool: pool.or(suffix.map(str::to_owned)), to: None };
    let pool = || Pool::needed(target.pool.as_deref());
    print_lines(match request {
        Request::Help => vec![tool.usage()],
        Request::Version => vec![format!("{} {} (muster)", tool.name(), env!("CARGO_PKG_VERSION"))],
        Request::Submit(file) => {
            let reading = read_job(file)?;
            let job = submit_reading(&mut *target.open_or_start()?, &reading, false)?;
            Vec::from_iter((!is_quiet).then(|| submitted(&reading.submission.plan, job)))
        }
        Request::Steps { selection, format, explains } => {
            steps::list(target.find()?, &selection, &format, explains)?
        }
        Request::Machines { names, format } => room::machines(pool()?, &names, &format)?,
        Request::Classes { names, is_long } => room::classes(pool()?, &names, is_long)?,
        Request::Change { selection, action } => {
            let (has_done_some, failures) =
                steps::change(&mut *target.open()?, &selection, action)?;
            let mut status =
                print_lines((has_done_some && !is_quiet).then(|| action.confirmation()))?;
            for failure in &failures {
                status = complain(tool, failure);
            }
            return Ok(status);
        }
    })
}
