//! The launcher of a program that was started without one, and now spawns or uses a name.
//!
//! It runs an ordinary job of one rank. That rank is a stand-in, which passes bytes between the
//! program's socket and its own `PMI_FD`, and ends when the program does. A PVM program calls the agent
//! by itself, so its stand-in only tells it how.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use anyhow::{Context, Result};
use muster_agent::PROTOCOL_VARIABLE;
use muster_job::{JobSpec, Program, StdinMode};

use crate::hosts::HostFlags;
use crate::launch::Launch;

/// The first argument of the stand-in.
pub const STAND_IN_WORD: &str = "--singleton-rank";

/// And of a PVM program's.
pub const TASK_WORD: &str = "--pvm-rank";

/// What it takes the launcher to pass on a signal that it got along with the program.
const FORWARDING_TIME: std::time::Duration = std::time::Duration::from_millis(100);

/// Runs the job. `arguments` name the descriptor that leads to the program, which ranks inherit.
pub fn serve(arguments: &[OsString]) -> Result<ExitCode> {
    run(STAND_IN_WORD, arguments)
}

/// The same in the background, since a PVM program may wait for all its children.
pub fn serve_task(arguments: &[OsString]) -> Result<ExitCode> {
    // SAFETY: this process has only just started, and has no other thread.
    match unsafe { libc::fork() } {
        0 => run(TASK_WORD, arguments),
        -1 => Err(io::Error::last_os_error().into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn run(word: &str, arguments: &[OsString]) -> Result<ExitCode> {
    // The program may wait for the end of a pipe that it has made.
    muster_pool::close_inherited_descriptors(arguments.first().and_then(descriptor_number))?;
    let program = Program {
        executable: std::env::current_exe()?.into(),
        arguments: [word.into()].into_iter().chain(arguments.iter().cloned()).collect(),
        environment: vec![(PROTOCOL_VARIABLE.into(), "pmi1".into())],
        rank_count: 1,
        ..Default::default()
    };
    Launch {
        spec: JobSpec { programs: vec![program], stdin: StdinMode::None, ..Default::default() },
        size_is_given: true,
        hosts: HostFlags { local: true, ..Default::default() },
        ..Default::default()
    }
    .run()
}

/// Plays the job's rank.
pub fn stand_in(arguments: &[OsString]) -> Result<ExitCode> {
    // What the user's signals do is for the program to say.
    muster_tree::block_signals();
    let (mut program, mut agent) =
        (adopt(arguments.first().cloned())?, adopt(std::env::var_os("PMI_FD"))?);
    let (mut answers, mut listener) = (agent.try_clone()?, program.try_clone()?);
    std::thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut answers, &mut listener);
        listener.shutdown(Shutdown::Both)
    })?;
    // However the program has gone, the controller knows whether it had finished with MPI.
    let _ = io::copy(&mut program, &mut agent);
    Ok(ExitCode::SUCCESS)
}

/// Plays the rank of a PVM program.
pub fn stand_in_for_task(arguments: &[OsString]) -> Result<ExitCode> {
    // What the terminal's signals do is for the program to say.
    muster_agent::signals::block(&[
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGHUP,
        libc::SIGUSR1,
        libc::SIGUSR2,
    ]);
    let mut program = adopt(arguments.first().cloned())?;
    let names = [
        "MUSTER_RANK",
        muster_pvm_talk::SOCKET_VARIABLE,
        muster_witness::AGENT_VARIABLE,
        muster_trace::SOCKET_VARIABLE,
    ];
    let lines = names
        .into_iter()
        .filter_map(|name| Some(format!("{name}={}\n", std::env::var(name).ok()?)));
    program.write_all((String::from_iter(lines) + "\n").as_bytes())?;
    if io::copy(&mut program, &mut io::sink()).unwrap_or(0) == 0 {
        // The program has died. If that was of Ctrl-C, so does this rank, which stops the other tasks.
        muster_agent::signals::unblock(&[libc::SIGINT]);
        std::thread::sleep(FORWARDING_TIME);
    }
    Ok(ExitCode::SUCCESS)
}

fn descriptor_number(text: &OsString) -> Option<RawFd> {
    text.to_str()?.parse().ok().filter(|&it| it > 2)
}

fn adopt(number: Option<OsString>) -> Result<UnixStream> {
    let number = number.as_ref().and_then(descriptor_number);
    let number = number.context("this option is for muster's own use")?;
    // SAFETY: it was opened for this process, which has opened nothing itself.
    Ok(unsafe { UnixStream::from_raw_fd(number) })
}
