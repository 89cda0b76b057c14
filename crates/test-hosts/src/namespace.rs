//! Making namespaces and entering them, with util-linux's programs.
//!
//! A caller who is not root is root in a user namespace around the cluster. Each host maps that back
//! to the real id in a second one, since an sshd that takes itself for root tries to change user.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use rustix::process::{getegid, geteuid};

const NSENTER: &str = "/usr/bin/nsenter";
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A line of shell that prints the shell's process id, as the machine's own `/proc` has it.
pub const PRINT_ID: &str = "read -r id _ < /proc/self/stat; echo $id";

pub fn is_root() -> bool {
    geteuid().is_root()
}

/// The caller's ids on a host.
#[derive(Clone, Copy)]
pub struct Identity {
    pub user: u32,
    pub group: u32,
    /// Whether a user namespace of the host's own gives them.
    pub is_mapped: bool,
}

impl Identity {
    /// What root is called on a host that has such a namespace.
    const STAND_IN: u32 = 1000;

    /// The cluster's own root.
    pub const ROOT: Self = Self { user: 0, group: 0, is_mapped: false };

    pub fn of_caller(needs_user_namespace: bool) -> Self {
        let is_mapped = needs_user_namespace || !is_root();
        let (user, group) = match is_mapped && is_root() {
            true => (Self::STAND_IN, Self::STAND_IN),
            false => (geteuid().as_raw(), getegid().as_raw()),
        };
        Self { user, group, is_mapped }
    }
}

/// A program with none of the caller's environment.
pub fn bare(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", PATH).current_dir("/");
    command
}

/// The first process of a set of namespaces, which end when it does.
pub struct Init {
    pub id: u32,
    pub starter: Child,
}

impl Init {
    /// Starts a command that will run [`PRINT_ID`].
    pub fn spawn(command: &mut Command) -> Result<Child> {
        use std::os::unix::process::CommandExt;
        // In a group of its own, Ctrl-C reaches only the owner, who decides when the hosts go.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let started = command.stderr(Stdio::piped()).spawn();
        started.with_context(|| format!("cannot start {:?}", command.get_program()))
    }

    /// Waits for it to print its id.
    pub fn await_id(mut starter: Child) -> Result<Self> {
        let mut line = String::new();
        BufReader::new(starter.stdout.take().context("no output")?).read_line(&mut line)?;
        match line.trim().parse() {
            Ok(id) => Ok(Self { id, starter }),
            Err(_) => bail!(complaint(&mut starter)),
        }
    }

    /// Where this process finds what is at `path` in there.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        Path::new(&format!("/proc/{}/root", self.id)).join(path.strip_prefix("/").unwrap_or(path))
    }
}

/// What a starter that has failed said.
pub fn complaint(starter: &mut Child) -> String {
    let mut text = String::new();
    // Whatever cannot be read or waited for here adds nothing to the failure in hand.
    let _ = starter.stderr.take().map(|mut pipe| pipe.read_to_string(&mut text));
    let _ = starter.wait();
    text.trim().to_owned()
}

/// A command that runs its arguments in the namespaces of `target`, as the cluster's root.
pub fn enter_as_root(outer: u32, target: u32) -> Command {
    let mut command = bare(NSENTER);
    if !is_root() {
        command.args(["--user", "--preserve-credentials", &format!("--target={outer}"), NSENTER]);
    }
    command.args(["--net", "--mount", "--pid", "--uts", "--ipc", &format!("--target={target}")]);
    command
}

/// The same, with the caller's own user id and no more rights than that gives.
pub fn enter(outer: u32, target: u32, identity: Identity) -> Command {
    let mut command = enter_as_root(outer, target);
    if identity.is_mapped {
        command.args(["--user", "--preserve-credentials"]);
    }
    command
}

/// Runs it, and returns its standard output.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output()?;
    if !output.status.success() {
        bail!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
