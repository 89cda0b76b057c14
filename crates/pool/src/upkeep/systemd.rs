//! A shared pool's daemons as systemd's services, and a personal pool's outside any login.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use muster_machine::Account;

use crate::home::failure;
use crate::{Daemon, Error, Home};

const MANAGER_UNIT: &str = include_str!("../../systemd/muster-manager@.service");
const NODE_UNIT: &str = include_str!("../../systemd/muster-node@.service");

/// The release that brought `DelegateSubgroup=`.
const FIRST_WITH_SUBGROUPS: u32 = 254;
const SCOPE_FLAGS: [&str; 4] = ["--scope", "--quiet", "--collect", "--property=Delegate=yes"];

/// Whether systemd is to run this pool's daemons. The folder is there only while it is the first process.
pub fn manages(home: &Home) -> bool {
    home.is_shared && Path::new("/run/systemd/system").is_dir()
}

fn unit(daemon: Daemon, home: &Home) -> String {
    format!("muster-{}@{}.service", daemon.name(), home.name)
}

fn unit_file(daemon: Daemon, home: &Home) -> PathBuf {
    Path::new("/etc/systemd/system").join(unit(daemon, home))
}

/// The template, with the path of the binary in it.
///
/// While jobs run, the kernel lets no process into the top of a node's cgroup. A systemd that cannot
/// start one further down gives each run of the daemon a new cgroup instead, as a scope.
fn unit_text(daemon: Daemon, binary: &Path, version: u32) -> String {
    let template = if daemon == Daemon::Manager { MANAGER_UNIT } else { NODE_UNIT };
    let path = binary.to_string_lossy().replace('%', "%%");
    if daemon == Daemon::Manager || version >= FIRST_WITH_SUBGROUPS {
        return template.replace("ExecStart=muster ", &format!("ExecStart={path:?} "));
    }
    let scope = format!("systemd-run {} --property=TasksMax=infinity", SCOPE_FLAGS.join(" "));
    let text = template.replace("ExecStart=muster ", &format!("ExecStart={scope} {path:?} "));
    text.split_inclusive('\n').filter(|line| !line.starts_with("Delegate")).collect()
}

/// Installs the unit for every boot, and waits until the daemon listens.
pub fn start(daemon: Daemon, home: &Home, binary: &Path) -> Result<(), Error> {
    let (unit, file) = (unit(daemon, home), unit_file(daemon, home));
    let version = systemctl(&["--version"])?.split_whitespace().find_map(|it| it.parse().ok());
    let text = unit_text(daemon, binary, version.unwrap_or_default());
    // Under a umask of 0, a user could otherwise open it for writing before it has its mode.
    let opened = File::options().create(true).write(true).truncate(true).mode(0o644).open(&file);
    opened.and_then(|mut it| it.write_all(text.as_bytes())).map_err(failure(&file))?;
    fs::set_permissions(&file, Permissions::from_mode(0o644)).map_err(failure(&file))?;
    systemctl(&["enable", &unit])?;
    systemctl(&["start", &unit]).map(drop).map_err(|error| {
        Error::Refused(format!("{error}\n  `journalctl -t muster-{}` says why", daemon.name()))
    })
}

pub fn stop(daemon: Daemon, home: &Home) -> Result<(), Error> {
    if is_installed(daemon, home) {
        systemctl(&["stop", &unit(daemon, home)])?;
    }
    Ok(())
}

pub fn uninstall(daemon: Daemon, home: &Home) -> Result<(), Error> {
    if !is_installed(daemon, home) {
        return Ok(());
    }
    let (unit, file) = (unit(daemon, home), unit_file(daemon, home));
    systemctl(&["disable", &unit])?;
    fs::remove_file(&file).map_err(failure(&file))
}

fn is_installed(daemon: Daemon, home: &Home) -> bool {
    manages(home) && unit_file(daemon, home).exists()
}

fn systemctl(arguments: &[&str]) -> Result<String, Error> {
    let output = Command::new("systemctl").args(arguments).stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr).trim().replace('\n', "\n  | ");
    Err(Error::Refused(format!("`systemctl {}` failed\n  | {said}", arguments.join(" "))))
}

/// A command that runs `binary` in a cgroup of its own, if this user's systemd outlasts their logins.
pub fn scope_for(binary: &Path) -> Option<Command> {
    let account = Account::with_id(rustix::process::geteuid().as_raw()).ok()?;
    let runtime = PathBuf::from(format!("/run/user/{}", account.uid));
    let lingers = Path::new("/var/lib/systemd/linger").join(account.name).exists();
    (lingers && runtime.join("systemd").is_dir()).then(|| {
        let mut command = Command::new("systemd-run");
        command.arg("--user").args(SCOPE_FLAGS);
        command.arg(binary).env("XDG_RUNTIME_DIR", runtime);
        command
    })
}

/// Tells systemd, if it has started this process, that the service is ready.
pub fn notify_ready() -> io::Result<()> {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match name.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(name)?,
    };
    UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installed_unit_names_the_binary_as_one_word() {
        for daemon in [Daemon::Manager, Daemon::Node] {
            let text = unit_text(daemon, "/opt/100% ours/muster".as_ref(), 254);
            let start = format!("\nExecStart=\"/opt/100%% ours/muster\" daemon {} ", daemon.name());
            assert!(text.contains(&start), "{text}");
        }
    }

    #[test]
    fn an_older_systemd_runs_the_node_daemon_in_a_scope() {
        let text = unit_text(Daemon::Node, "/bin/muster".as_ref(), 252);
        assert!(text.contains("\nExecStart=systemd-run --scope "), "{text}");
        assert!(text.contains("\nKillMode=process\n") && !text.contains("\nDelegate"), "{text}");
    }
}
