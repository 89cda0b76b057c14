//! `muster debug`: a gdb under every rank, behind one prompt.
//!
//! ```text
//! console, script or panes ── hub, around a session ── controller ── agents ── a gdb for each rank
//! ```
//!
//! Ranks stay their agents' children, and each gdb attaches to one. `session` and `rank` decide
//! everything, with no I/O and the time as an argument; `hub` is the loop around them.

mod array;
mod command;
mod console;
mod fold;
mod hub;
mod mi;
mod own_run;
mod place;
mod program;
mod rank;
mod session;
mod windows;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

pub use command::{Choice, script_lines};
pub use hub::{attach, launch};

/// How a job is to be debugged.
#[derive(Default)]
pub struct Options {
    /// The name or path of gdb, on every host.
    pub gdb: OsString,
    /// The ranks that get one.
    pub ranks: Choice,
    /// What is run first.
    pub commands: Vec<String>,
    /// Whether the session ends with those. Otherwise it reads more from standard input.
    pub is_unattended: bool,
    /// Whether each rank gets a pane of tmux.
    pub has_windows: bool,
    /// What a job that is launched has as its standard input.
    pub input: Option<PathBuf>,
}

/// Plays this process's part if a debugger started it. `arguments` lack the program's name.
pub fn enter(arguments: &[OsString]) -> Option<Result<ExitCode>> {
    let (word, rest) = arguments.split_first()?;
    match word.to_str()? {
        muster_agent::GDB_WORD => Some(Ok(program::become_gdb(rest))),
        windows::PANE_WORD => Some(windows::be_pane(rest).map(|()| ExitCode::SUCCESS)),
        _ => None,
    }
}
