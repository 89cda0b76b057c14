//! The process that an agent starts for a rank: it finds the rank's program, and becomes its gdb.
//!
//! Its standard streams lead to the front end, to which it speaks as gdb would.

mod follow;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use elf::ElfStream;
use elf::endian::AnyEndian;
use muster_agent::{HELD_WORD, all_processes, parent_of, signals};
use muster_prefix::{Linkage, Tie};
use rustix::process::Pid;

use crate::mi;

/// Gives the program's `pid`, and whether it is `held` before its first instruction.
pub const FOUND_EVENT: &str = "muster-found";
/// Gives a `msg`.
pub const FAILED_EVENT: &str = "muster-failed";
/// Starts the message of a host that has no gdb. The host's name follows.
pub const NO_GDB: &str = "no gdb on ";
pub const NO_PROGRAM: &str = "ended, and had started no program with MPI or debugging information";

/// Programs whose work is to start another.
const WRAPPERS: [&str; 24] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "ksh93",
    "mksh",
    "csh",
    "bsd-csh",
    "tcsh",
    "fish",
    "busybox",
    "env",
    "nice",
    "ionice",
    "chrt",
    "taskset",
    "numactl",
    "hwloc-bind",
    "setarch",
    "stdbuf",
    "nohup",
    "time",
    "timeout",
];

/// Returns only if it fails.
pub fn become_gdb(arguments: &[OsString]) -> ExitCode {
    if let Err(error) = attempt(arguments) {
        say(&format!("={FAILED_EVENT},msg={}", mi::quoted(&format!("{error:#}"))));
    }
    ExitCode::FAILURE
}

fn attempt(arguments: &[OsString]) -> Result<()> {
    let [rank, mode, host, name] = arguments else { bail!("only an agent starts this") };
    let rank =
        rank.to_str().and_then(|it| Pid::from_raw(it.parse().ok()?)).context("no process")?;
    let gdb = muster_prefix::find_program(name, std::env::var_os("PATH").as_deref());
    let gdb =
        gdb.filter(|path| path.is_file()).with_context(|| format!("{NO_GDB}{}", host.display()))?;
    let held = match mode == HELD_WORD {
        true if is_wrapper(rank) => follow::until_program(rank)?,
        true => Some(rank),
        false => None,
    };
    let program = held.unwrap_or_else(|| running_program(rank));
    say(&format!("={FOUND_EVENT},pid=\"{}\",held=\"{}\"", program.as_raw_pid(), held.is_some()));
    signals::unblock_all();
    // A server of symbols would be asked once for each rank.
    let mut command = Command::new(Path::new(".").join(&gdb));
    let error = command.args(["--quiet", "--interpreter=mi"]).env_remove("DEBUGINFOD_URLS").exec();
    Err(error).with_context(|| format!("cannot run {} on {}", gdb.display(), host.display()))
}

fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

fn file_of(process: Pid, name: &str) -> PathBuf {
    format!("/proc/{}/{name}", process.as_raw_pid()).into()
}

fn name_of(process: Pid) -> String {
    let path = file_of(process, "exe").read_link().unwrap_or_default();
    path.file_name().map(OsStr::to_string_lossy).unwrap_or_default().into_owned()
}

fn is_wrapper(process: Pid) -> bool {
    WRAPPERS.contains(&name_of(process).as_str())
}

/// Whether what a wrapper has just started is the rank's program, and no mere tool of the script's.
fn is_program(process: Pid, rank: Pid) -> bool {
    let Ok(path) = file_of(process, "exe").read_link() else { return false };
    let has_lines = || {
        let mut elf =
            ElfStream::<AnyEndian, _>::open_stream(std::fs::File::open(&path).ok()?).ok()?;
        elf.section_header_by_name(".debug_info").ok()?.map(drop)
    };
    !is_wrapper(process)
        && (process == rank
            || (has_lines().is_some() && !name_of(process).starts_with("python"))
            || Tie::of(path.as_os_str(), &[]).linkage != Linkage::Unseen)
}

/// Of a rank's processes that are no wrappers, the oldest that has loaded MPI, or else the oldest.
fn running_program(rank: Pid) -> Pid {
    let family = Vec::from_iter(all_processes().filter_map(|it| Some((it, parent_of(it)?))));
    let (mut members, mut position) = (vec![rank], 0);
    while let Some(&parent) = members.get(position) {
        members.extend(family.iter().filter(|it| it.1 == parent).map(|it| it.0));
        position += 1;
    }
    members.retain(|&process| !is_wrapper(process));
    let has_mpi = |&&process: &&Pid| {
        let maps = std::fs::read(file_of(process, "maps")).unwrap_or_default();
        String::from_utf8_lossy(&maps).contains("/libmpi")
    };
    members.iter().find(has_mpi).or(members.first()).copied().unwrap_or(rank)
}
