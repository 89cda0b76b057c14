//! The folder on a job's first node that leads launchers to its nodes.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::Path;
use std::process::Command;

use muster_batch::Text;
use muster_machine::Account;
use tempfile::TempDir;

use super::{ALLOCATION_FILE, Allocation, FOLDER_VARIABLE, REMOTE_SHELL, launchers};
use crate::home;

/// The commands that must be of the node's own release, whatever the job's `PATH` has.
const OWN_COMMANDS: [&str; 3] = ["muster", "poe", REMOTE_SHELL];
/// Those that scripts call too. A job file, unlike a command, does not bring its user's `PATH`.
const SCRIPTS_COMMANDS: [&str; 6] = ["mcp", "mcpscat", "mcpgath", "llsubmit", "llq", "llcancel"];

impl Allocation {
    /// Has the runs that `command` starts use these nodes, for as long as the result is kept.
    pub fn furnish(&self, command: &mut Command) -> io::Result<TempDir> {
        let folder = self.make_folder(None, &std::env::temp_dir(), None)?;
        lead_to(command, folder.path());
        Ok(folder)
    }

    /// It becomes the user's only when it is complete, so root never writes where they could interfere.
    pub(crate) fn make_folder(
        &self,
        script: Option<&Text>,
        scratch: &Path,
        account: Option<&Account>,
    ) -> io::Result<TempDir> {
        let mut builder = tempfile::Builder::new();
        let prefix = format!("muster-job-{}-", self.id);
        let folder = builder
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(scratch)?;
        let path = |name: &str| folder.path().join(name);
        fs::write(path("hosts"), String::from_iter(self.hosts().flat_map(|host| [host, "\n"])))?;
        home::write_passing(&path(ALLOCATION_FILE), self).map_err(io::Error::other)?;
        script.iter().try_for_each(|script| fs::write(path("script"), &script.0))?;
        launchers::write_host_files(self, folder.path())?;
        fs::create_dir(path("bin"))?;
        let binary = std::env::current_exe()?;
        let mut names = OWN_COMMANDS.iter().chain(script.iter().flat_map(|_| &SCRIPTS_COMMANDS));
        names.try_for_each(|name| symlink(&binary, path("bin").join(name)))?;
        if let Some(Account { uid, gid, .. }) = account {
            let entries = fs::read_dir(folder.path())?.flatten().map(|entry| entry.path());
            entries
                .chain([folder.path().into()])
                .try_for_each(|it| lchown(it, Some(*uid), Some(*gid)))?;
        }
        Ok(folder)
    }
}

/// Sets the variables by which launchers find `folder`.
pub fn lead_to(command: &mut Command, folder: &Path) {
    let given = command
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .and_then(|(_, it)| it.map(OsString::from));
    let mut path = OsString::from(folder.join("bin"));
    path.extend([":".into(), given.or(std::env::var_os("PATH")).unwrap_or("/usr/bin:/bin".into())]);
    command
        .env("PATH", path)
        .env(FOLDER_VARIABLE, folder)
        .env("LOADL_HOSTFILE", folder.join("hosts"));
    launchers::set_variables(command, folder);
}
