//! Runs one job on the muster that is being judged.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// How long a launcher gets to act on its own time limit.
const GRACE_SECONDS: u32 = 20;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Transport {
    Memory,
    Tcp,
}

impl fmt::Display for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::Tcp { "tcp" } else { "memory" })
    }
}

/// The muster that is being judged.
pub struct Subject {
    pub binary: PathBuf,
    /// Its `MUSTER_HOME`.
    pub home: PathBuf,
    /// A folder with a library to run in place of the binary's.
    pub library: Option<PathBuf>,
    /// Where programs are built and run.
    pub folder: PathBuf,
    /// Programs older than this are built again.
    pub built_since: Option<SystemTime>,
    pub timeout_seconds: u32,
}

impl Subject {
    /// `muster cc` or `muster fc`.
    pub fn compiler(&self, name: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg(name).env("MUSTER_HOME", &self.home).env_remove("LD_LIBRARY_PATH");
        command
    }

    /// Has `make` write the file `name` in an empty folder, unless an earlier job did. Returns its path.
    pub fn build_once(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.folder.join("built").join(name);
        std::fs::create_dir_all(path.parent().context("a file needs a name")?)?;
        let lock = std::fs::File::create(format!("{}.lock", path.display()))?;
        rustix::fs::flock(&lock, rustix::fs::FlockOperation::LockExclusive)?;
        let built = path.metadata().and_then(|found| found.modified()).ok();
        if built.is_none() || built < self.built_since {
            let folder = tempfile::tempdir_in(&self.folder)?;
            let made = folder.path().join("made");
            make(&made).with_context(|| format!("cannot build {name}"))?;
            std::fs::rename(made, &path)?;
        }
        Ok(path)
    }
}

/// A number of ranks on one transport, and an empty working folder.
pub struct Job<'a> {
    pub subject: &'a Subject,
    pub ranks: u32,
    transport: Transport,
    folder: TempDir,
}

impl<'a> Job<'a> {
    pub fn new(subject: &'a Subject, ranks: u32, transport: Transport) -> Result<Self> {
        Ok(Self { subject, ranks, transport, folder: tempfile::tempdir_in(&subject.folder)? })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Any launcher, in the working folder and under the time limit.
    pub fn launcher(&self, program: impl AsRef<OsStr>) -> Command {
        let limit = self.subject.timeout_seconds + GRACE_SECONDS;
        let mut command = Command::new("timeout");
        command.args(["--foreground", "--kill-after=5", &limit.to_string()]).arg(program);
        // Cargo puts its build folders on the library path, and they may hold a `libmpi.so`.
        command.current_dir(self.folder()).env_remove("LD_LIBRARY_PATH");
        command
    }

    /// `muster run` with this job's flags. `mpi` is the value of `--mpi` that the program takes.
    pub fn muster_run(&self, mpi: &str) -> Command {
        self.muster_run_within(mpi, self.subject.timeout_seconds)
    }

    pub fn muster_run_within(&self, mpi: &str, seconds: u32) -> Command {
        let mut command = self.launcher(&self.subject.binary);
        command.env("MUSTER_HOME", &self.subject.home);
        // Jobs that run side by side would be bound to the same cores.
        command.args(["run", "--bind", "none", "-n", &self.ranks.to_string()]);
        command.args(["--timeout", &format!("{seconds}s")]);
        if self.transport == Transport::Tcp {
            command.args(["--transport", "tcp"]);
        }
        match &self.subject.library {
            Some(folder) => command.args(["--mpi", "own"]).env("LD_LIBRARY_PATH", folder),
            None => command.args(["--mpi", mpi]),
        };
        command
    }

    /// Runs it, and insists that each rank started muster's library and no process another MPI's.
    pub fn finish_on_muster(&self, muster: &mut Command) -> Result<Finished> {
        let logs = tempfile::tempdir_in(&self.subject.folder)?;
        muster.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", logs.path().join("process"));
        let finished = Finished::of(muster)?;
        let ours = self.subject.library.as_ref().unwrap_or(&self.subject.home);
        let mut started = 0;
        for log in logs.path().read_dir()? {
            let log = std::fs::read_to_string(log?.path())?;
            let libraries =
                log.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1));
            for library in libraries.map(Path::new) {
                let name = library.file_name().unwrap_or_default().to_string_lossy();
                let is_mpi = name.starts_with("libmpi");
                ensure!(!is_mpi || library.starts_with(ours), "it loaded {}", library.display());
                started += u32::from(name == "libmpi.so.12");
            }
        }
        ensure!(started >= self.ranks, "{started} ranks loaded muster's library; {finished}");
        Ok(finished)
    }
}

/// How a command ended, and what it wrote.
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Result<Self> {
        let output = command.stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self {
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }

    /// The same, where any status but 0 is an error.
    pub fn successfully(command: &mut Command) -> Result<Self> {
        let finished = Self::of(command)?;
        ensure!(finished.status.success(), "{finished}");
        Ok(finished)
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}\n{}{}", self.status, self.stdout, self.stderr)
    }
}
