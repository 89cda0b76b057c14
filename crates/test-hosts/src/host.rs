//! One running host: its commands, files, accounts and faults.

use std::ffi::OsStr;
use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::process::Signal;

use crate::namespace::{self, Identity, Init};
use crate::{HOME, Plan, Process, USER, processes, settings};

/// How long an sshd may take to listen, among a hundred others on a busy machine.
const START_DEADLINE: Duration = Duration::from_secs(60);

/// A host of a [`Cluster`](crate::Cluster).
pub struct Host {
    number: usize,
    outer: u32,
    /// Its listening sshd.
    init: Init,
    identity: Identity,
    working_folder: PathBuf,
}

impl Host {
    pub(crate) fn await_sshd(
        plan: &Plan,
        number: usize,
        outer: u32,
        starter: Child,
    ) -> Result<Self> {
        let init = Init::await_id(starter)?;
        let (identity, working_folder) = (plan.identity(number), plan.working_folder.clone());
        let mut host = Self { number, outer, init, identity, working_folder };
        let deadline = Instant::now() + START_DEADLINE;
        while !host.sshd_log().contains("listening on 0.0.0.0") {
            if host.init.starter.try_wait()?.is_some() {
                bail!("{}{}", namespace::complaint(&mut host.init.starter), host.sshd_log());
            }
            ensure!(Instant::now() < deadline, "its sshd does not listen: {}", host.sshd_log());
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(host)
    }

    pub(crate) fn await_end(mut self) {
        let _ = self.init.starter.wait();
    }

    /// `host1`, `host2` and so on.
    pub fn name(&self) -> String {
        settings::name(self.number)
    }

    /// The address of its `eth0`: 10.77.0.1, 10.77.0.2 and so on, in a /24.
    pub fn address(&self) -> Ipv4Addr {
        settings::address(self.number)
    }

    /// A program to run here, in the plan's working folder, with a fresh login's environment.
    ///
    /// `current_dir` has no effect on it, and signals go to [`process_behind`](crate::process_behind).
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.command_in(&self.working_folder, program)
    }

    /// The same, in a folder of this host.
    pub fn command_in(&self, folder: impl AsRef<Path>, program: impl AsRef<OsStr>) -> Command {
        let mut command = namespace::enter(self.outer, self.init.id, self.identity);
        command.args(["/usr/bin/env", "-C"]).arg(folder.as_ref()).arg(program);
        command.envs([("HOME", HOME), ("USER", USER), ("LOGNAME", USER), ("SHELL", "/bin/bash")]);
        command
    }

    /// Runs lines of shell here as root, for `ip`, `nft`, `tc` or `mount`, and returns their output.
    #[track_caller]
    pub fn administer(&self, script: &str) -> String {
        self.as_root(self.init.id, script)
    }

    #[track_caller]
    fn as_root(&self, target: u32, script: &str) -> String {
        let mut shell = namespace::enter_as_root(self.outer, target);
        namespace::output_of(shell.args(["sh", "-ec", script])).unwrap()
    }

    /// Where the caller finds this host's `path`. A relative one starts from the home.
    ///
    /// A symbolic link to an absolute path leads out of the host when it is followed from here.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.init.path(Path::new(HOME).join(path))
    }

    /// Writes a file and makes its folders: `.bashrc`, `.ssh/config`, `/tmp/x` or `/etc/hosts`.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Reads a file as text.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Copies a program of the machine into a `/usr/local/bin` of this host's own, on every `PATH`.
    #[track_caller]
    pub fn install(&self, program: &Path) {
        let folder = "/usr/local/bin";
        self.administer(&format!("mountpoint -q {folder} || mount -n -t tmpfs own {folder}"));
        // Were the file open in this process while another thread forks, it could not be run.
        let mut install = namespace::bare("install");
        namespace::output_of(install.arg(program).arg(self.path(folder))).unwrap();
    }

    fn setting(&self, name: &str) -> PathBuf {
        settings::folder(self.number).join(name)
    }

    /// Gives the account another login shell.
    pub fn set_shell(&self, shell: &str) {
        let accounts = self.read("/etc/passwd");
        self.write("/etc/passwd", accounts.replacen(":/bin/bash\n", &format!(":{shell}\n"), 1));
    }

    /// Makes sshd show this before each login.
    pub fn set_banner(&self, text: &str) {
        self.write(self.setting("banner"), text);
    }

    /// Adds an account that the cluster's key opens, with its home in `/run/home/NAME`.
    ///
    /// It has the caller's user id, since a user namespace holds no other. `$USER` tells them apart.
    pub fn add_user(&self, name: &str) {
        let Identity { user, group, .. } = self.identity;
        let account = format!("{name}:*:{user}:{group}::/run/home/{name}:/bin/bash\n");
        self.write("/etc/passwd", self.read("/etc/passwd") + &account);
        fs::create_dir(self.path(format!("/run/home/{name}"))).unwrap();
    }

    /// Adds an account with this user and group id, and a home in `/run/home/NAME` that only it can
    /// read. Each of `groups` is made if need be. This takes [`Plan::with_many_users`].
    #[track_caller]
    pub fn add_account(&self, name: &str, id: u32, groups: &[(&str, u32)]) {
        // The first line counts, and the machine may have these names or ids too.
        let account = format!("{name}:*:{id}:{id}::/run/home/{name}:/bin/sh\n");
        self.write("/etc/passwd", account + &self.read("/etc/passwd"));
        let mut table = format!("{name}:*:{id}:\n{}", self.read("/etc/group"));
        for (group, id) in groups {
            let start = format!("{group}:*:{id}:");
            table = match table.contains(&start) {
                true => table.replacen(&start, &format!("{start}{name},"), 1),
                false => format!("{start}{name}\n{table}"),
            };
        }
        self.write("/etc/group", table);
        self.administer(&format!("install -d -m 700 -o {id} -g {id} /run/home/{name}"));
    }

    /// A program to run as such an account, with its groups, in its home.
    pub fn command_as(&self, name: &str, program: impl AsRef<OsStr>) -> Command {
        let (mut command, home) = (self.command_in("/", "setpriv"), format!("/run/home/{name}"));
        command.args(["--reuid", name, "--regid", name, "--init-groups", "env", "-C", &home]);
        command.arg(program);
        command.envs([("HOME", &*home), ("USER", name), ("LOGNAME", name), ("SHELL", "/bin/sh")]);
        command
    }

    /// Refuses logins from anywhere else. With no hosts, it refuses them all.
    pub fn accept_logins_only_from(&self, hosts: &[&Host]) {
        let key = self.read(format!("{}.pub", settings::KEY));
        let keys = hosts.iter().map(|host| format!("from=\"{}\" {key}", host.address()));
        self.write(self.setting("authorized_keys"), String::from_iter(keys));
    }

    /// The address that each login so far came from.
    pub fn logins(&self) -> Vec<String> {
        let log = self.sshd_log();
        let accepted = log.lines().filter(|line| line.starts_with("Accepted "));
        accepted.filter_map(|line| Some(line.split(' ').nth(5)?.to_owned())).collect()
    }

    /// All that its sshd has logged.
    pub fn sshd_log(&self) -> String {
        let log = format!("/proc/{}/root{}", self.outer, self.setting("sshd.log").display());
        fs::read_to_string(log).unwrap_or_default()
    }

    /// Every process here but the listening sshd. A login's own sshd is among them.
    pub fn processes(&self) -> Vec<Process> {
        processes::beside(self.init.id)
    }

    /// Gives `eth0` one more address, such as `fd00::2/64`, on the network that all hosts share.
    pub fn add_address(&self, address: &str) {
        self.administer(&format!("ip address add {address} dev eth0"));
    }

    /// Adds an interface that leads nowhere, such as `docker0` with `172.17.0.1/16`.
    pub fn add_dead_end(&self, interface: &str, address: &str) {
        self.administer(&format!(
            "ip link add {interface} up type veth peer name {interface}-end
             ip link set {interface}-end up
             ip address add {address} dev {interface}"
        ));
    }

    /// Drops all its packets, both ways, with no sign to either side.
    pub fn cut(&self) {
        self.as_root(self.outer, &format!("ip link set {} nomaster", self.name()));
    }

    /// Undoes [`cut`](Self::cut).
    pub fn restore(&self) {
        self.as_root(self.outer, &format!("ip link set {} master bridge0", self.name()));
    }

    /// Stops every process here. The kernel still answers for their sockets.
    pub fn freeze(&self) {
        self.signal_sshd(Signal::STOP);
        // One call in the host's own process namespace, so that no fork escapes. It fails if
        // nothing runs there.
        self.administer("kill -STOP -1 || true");
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        self.signal_sshd(Signal::CONT);
        self.processes().iter().for_each(|process| process.signal(Signal::CONT));
        self.wake_entrances();
    }

    fn signal_sshd(&self, signal: Signal) {
        Process::with_id(self.init.id).expect("the host is up").signal(signal);
    }

    /// nsenter stops itself whenever its child stops.
    pub(crate) fn wake_entrances(&self) {
        let parents = self.processes().into_iter().filter_map(|own| Process::with_id(own.parent));
        parents.filter(|parent| parent.name == "nsenter").for_each(|way| way.signal(Signal::CONT));
    }
}
