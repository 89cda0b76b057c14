//! Test hosts, set up for the binary under test.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use muster_test_hosts::{Cluster, Host, Plan};

use super::{Run, binary, peers, scratch, wait_until, workspace};

/// A cluster whose commands start in one folder that all its hosts share.
///
/// All hosts see the other MPIs. Only `host1` sees the checkout and the binary.
pub struct Hosts {
    cluster: Cluster,
    shared: tempfile::TempDir,
}

impl Hosts {
    #[track_caller]
    pub fn new(count: usize) -> Self {
        Self::with(count, |plan| plan)
    }

    /// With changes to the usual plan, such as `Plan::share_home`.
    #[track_caller]
    pub fn with(count: usize, change: impl FnOnce(Plan) -> Plan) -> Self {
        let shared = scratch();
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let plan = Plan::new(count).show_to_first(workspace()).show_to_first(target);
        let plan = plan.share(peers()).share(shared.path()).work_in(shared.path());
        Self { cluster: change(plan).start().unwrap(), shared }
    }

    /// Hosts that all have muster on their `PATH`, and the accounts `alice`, `bob` and `ada`, whose
    /// ids differ from host to host. Alice is in the group `lab` too. Other commands run as root.
    #[track_caller]
    pub fn with_users(count: usize) -> Self {
        let hosts = Self::with(count, Plan::with_many_users);
        for (host, shift) in hosts.all().iter().zip(0..) {
            host.install(binary());
            host.administer("chmod 755 /usr/local/bin");
            // On the next host, each has the id that the next user has here.
            host.add_account("alice", 2001 + shift, &[("lab", 3001 + shift)]);
            host.add_account("bob", 2002 + shift, &[]);
            host.add_account("ada", 2003 + shift, &[]);
        }
        hosts
    }

    /// The shared folder, which has this path on every host and outside them.
    pub fn shared(&self) -> &Path {
        self.shared.path()
    }

    /// Copies a program into the shared folder, and returns its path there.
    #[track_caller]
    pub fn install(&self, program: &Path) -> PathBuf {
        super::command("install").arg(program).arg(self.shared()).succeed();
        self.shared().join(program.file_name().unwrap())
    }

    /// The binary under test, on `host1`.
    pub fn muster(&self, arguments: &[&str]) -> Command {
        let mut command = self.host(1).program(binary());
        command.args(arguments);
        command
    }

    /// Lines of shell on `host1`, with the classic commands on the `PATH`.
    pub fn classic(&self, lines: &str) -> Command {
        self.host(1).shell(&format!("PATH=$(\"$0\" prefix)/bin:$PATH\n{lines}"))
    }

    /// Returns once no host runs anything but its listening sshd.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        wait_until("the hosts are idle", || {
            self.all().iter().all(|host| host.processes().is_empty())
        });
    }
}

impl Deref for Hosts {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

/// Commands on a host, with no input and both outputs captured.
pub trait On {
    fn program(&self, program: impl AsRef<OsStr>) -> Command;

    /// Lines of shell as one of [`Hosts::with_users`], in that user's home.
    fn shell_as(&self, user: &str, lines: &str) -> Command;

    /// Lines of shell, in which `$0` is the binary.
    fn shell(&self, lines: &str) -> Command {
        let mut command = self.program("sh");
        command.args(["-ec", lines]).arg(binary());
        command
    }
}

impl On for Host {
    fn program(&self, program: impl AsRef<OsStr>) -> Command {
        captured(self.command(program))
    }

    fn shell_as(&self, user: &str, lines: &str) -> Command {
        let mut command = captured(self.command_as(user, "sh"));
        command.args(["-ec", lines]);
        command
    }
}

fn captured(mut command: Command) -> Command {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}
