//! `muster-rsh`: what other MPIs' launchers use inside a batch job, in the place of ssh.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use muster_job::{Binding, Host, JobSpec, Program, StdinMode};
use muster_pool::REMOTE_SHELL;

use crate::enclosure::Enclosure;
use crate::hosts::Arrangement;
use crate::launch::Launch;

/// The command runs as a job's only rank, but the ranks that it starts are not of that job.
const PREAMBLE: &str = "unset MUSTER_RANK MUSTER_SIZE MUSTER_LOCAL_RANK \
    PMI_FD PMI_RANK PMI_SIZE MPI_LOCALRANKID MPI_LOCALNRANKS RANK WORLD_SIZE LOCAL_RANK \
    LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE MASTER_ADDR MASTER_PORT\n";

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let (stdin, arguments) = match arguments {
        [first, rest @ ..] if first == "-n" => (StdinMode::None, rest),
        all => (StdinMode::default(), all),
    };
    let (name, words) = match arguments {
        [name, words @ ..] if !words.is_empty() && !name.as_encoded_bytes().starts_with(b"-") => {
            (name.to_string_lossy().into_owned(), words)
        }
        _ => bail!("usage: {REMOTE_SHELL} [-n] NODE COMMAND..."),
    };
    let enclosure = Enclosure::find()?
        .with_context(|| format!("{REMOTE_SHELL} works only in a batch job's script"))?;
    let machines = enclosure.subset(&[Host { user: None, name, slots: None }])?;
    let line = OsString::from_iter([PREAMBLE.into(), words.join(" ".as_ref())]);
    let program = Program {
        executable: "/bin/sh".into(),
        arguments: vec!["-c".into(), line],
        rank_count: 1,
        ..Default::default()
    };
    let programs = vec![program];
    Launch {
        spec: JobSpec { programs, stdin, binding: Binding::None, ..Default::default() },
        size_is_given: true,
        arrangement: Some(Arrangement { machines, shares: vec![(0, 1)] }),
        ..Default::default()
    }
    .run()
}
