//! IBM's POE: `poe`, `pdbx`, its compiler scripts, its copy commands and `poekill`.

mod compile;
mod copies;
mod gather;
mod kill;
mod lookup;
mod orders;
mod partition;
mod pooled;
mod run;
mod source;
mod steps;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use muster_classic::poe::{Level, Note, Request, Wrapper};

pub use kill::{TASK_WORD as KILL_WORD, run_as_task as kill_as_task, serve as serve_kills};
pub use lookup::serve as serve_lookups;

use crate::shell;
use crate::text_file::read;
use crate::transfer::summary::tell;

/// The status of a job that `poe` itself has failed.
const FAILURE: u8 = 1;

/// Does the work of the command called `name`, if that is one of POE's. Its own failures give 1.
pub fn dispatch(name: &str, arguments: &[OsString]) -> Option<ExitCode> {
    let outcome = match name {
        "poe" | "pdbx" if arguments.first().is_some_and(|it| it == "-h" || it == "--help") => {
            shell::print(muster_classic::poe::help().as_bytes())
        }
        "poe" => request(arguments).and_then(run::run),
        "pdbx" => request(arguments).and_then(|mut request| {
            request.pse.debugs = true;
            run::run(request)
        }),
        kill::NAME => request(arguments).and_then(|request| kill::run(request, arguments)),
        _ if copies::NAMES.contains(&name) => {
            request(arguments).and_then(|request| copies::run(name, &request.words, &request))
        }
        _ => compile::run(Wrapper::named(name)?, arguments),
    };
    Some(outcome.unwrap_or_else(|error| fail(&error).into()))
}

/// Reports a failure of `poe`'s own, and gives its status.
fn fail(error: &anyhow::Error) -> u8 {
    tell(&format!("error: {error:#}\n"));
    FAILURE
}

fn request(arguments: &[OsString]) -> Result<Request> {
    Ok(Request::parse(arguments, &std::env::vars_os().collect())?)
}

/// Tells the user, if `MP_INFOLEVEL` is high enough.
fn note(request: &Request, Note(level, text): Note) {
    if request.hears(level) {
        tell(&format!("{}: {text}\n", if level == Level::Warning { "warning" } else { "info" }));
    }
}

fn warn(request: &Request, text: String) {
    note(request, Note(Level::Warning, text));
}

fn inform(request: &Request, text: String) {
    note(request, Note(Level::Information, text));
}
