//! Makes a job of a file or a command, as seen from where it is submitted.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use muster_batch::{Command, Layout, Step, Submission, Text};
use muster_classic::job_file::{self, MAX_JOB_FILE_BYTES, Reading, Setting};
use muster_machine::Account;
use muster_prefix::Language;
use rustix::fs::Mode;
use rustix::process::{geteuid, umask};

use super::checks::located;
use crate::batch::clock;

const PROGRAM_MARK: &[u8] = b"\x7fELF";
/// Commands that start a job's ranks themselves.
const LAUNCHERS: [&str; 5] = ["muster", "mpiexec", "mpirun", "poe", "srun"];

/// The user, and the surroundings that a job takes along.
pub struct Submitter {
    user: String,
    home: PathBuf,
    host: String,
    folder: PathBuf,
    environment: Vec<(OsString, OsString)>,
    file_mask: u32,
}

/// Reads a job file, or standard input for `-`.
pub fn read_job(file: impl AsRef<OsStr>) -> Result<Reading> {
    let mut reading = Submitter::here()?.read(file.as_ref())?;
    launch_ranks(&mut reading.submission);
    Ok(reading)
}

impl Submitter {
    pub fn here() -> Result<Submitter> {
        let id = geteuid().as_raw();
        let (user, home) =
            Account::with_id(id).map_or((id.to_string(), "/".into()), |it| (it.name, it.home));
        let file_mask = umask(Mode::empty());
        umask(file_mask);
        Ok(Submitter {
            user,
            home: std::env::var_os("HOME").map_or(home, PathBuf::from),
            host: muster_pool::own_host_name(),
            folder: std::env::current_dir().context("cannot tell the current folder")?,
            environment: std::env::vars_os().collect(),
            file_mask: file_mask.bits(),
        })
    }

    pub fn setting<'a>(&'a self, file_name: &'a OsStr) -> Setting<'a> {
        let now_ms = muster_pool::wall_ms();
        let [year, month, day, ..] = clock::civil(now_ms).unwrap_or([1970, 1, 1, 0, 0, 0]);
        Setting {
            file_name,
            folder: &self.folder,
            user: &self.user,
            home: &self.home,
            host: &self.host,
            environment: &self.environment,
            file_mask: self.file_mask,
            now_ms,
            local_time: &clock::instant,
            today: [year, month, day],
        }
    }

    /// A program or a source file becomes a command.
    pub fn read(&self, file: &OsStr) -> Result<Reading> {
        let (mut bytes, path) = (Vec::new(), Path::new(file));
        let name = if file == "-" { OsStr::new("stdin") } else { file };
        let outcome = match file == "-" {
            true => {
                io::stdin().take(MAX_JOB_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map(drop)
            }
            false => muster_agent::read_start(path, MAX_JOB_FILE_BYTES + 1).map(|it| bytes = it),
        };
        outcome.map_err(|cause| {
            let advice = match cause.kind() {
                io::ErrorKind::NotFound => {
                    "\n  a command goes after --, as in `muster submit -- hostname`"
                }
                _ => "",
            };
            anyhow!("cannot read the job file {}: {cause}{advice}", name.display())
        })?;
        if file != "-" && (bytes.starts_with(PROGRAM_MARK) || is_source(path)) {
            return Ok(self.command(Path::new(".").join(path).as_os_str()));
        }
        job_file::read(&bytes, &self.setting(name)).map_err(|error| {
            located(&name.to_string_lossy(), error.line.map(|it| (it, &*error.text)), &error.cause)
        })
    }

    pub fn command(&self, program: &OsStr) -> Reading {
        let mut reading = Reading::default();
        let Submission { plan, payload } = &mut reading.submission;
        plan.name = Text::from(Path::new(program).file_name().unwrap_or(program));
        plan.origin = self.host.clone();
        plan.steps.push(Step { name: "0".to_owned(), ..Step::default() });
        payload.file_mask = self.file_mask;
        payload.environment =
            self.environment.iter().map(|(name, value)| (name.into(), value.into())).collect();
        payload.commands.push(Command {
            program: Some(program.into()),
            folder: Text::from(&self.folder),
            copies_environment: true,
            ..Command::default()
        });
        reading
    }
}

/// Puts `muster run` before a command that has several ranks, or must first be compiled.
pub fn launch_ranks(Submission { plan, payload }: &mut Submission) {
    let command = &mut payload.commands[0];
    let Some(program) = command.program.clone().filter(|_| payload.script.is_none()) else {
        return;
    };
    let (path, layout) = (Path::new(program.as_os_str()), &plan.steps[0].layout);
    let is_launcher = LAUNCHERS.iter().any(|name| path.ends_with(name));
    let is_parallel =
        layout.least_ranks() > 1 || matches!(layout, Layout::PerNode { most: 2.., .. });
    let is_shipped_source = payload.staging.is_some() && Language::of_source(path).is_some();
    if (is_parallel && !is_launcher) || is_source(path) || is_shipped_source {
        command.program = Some("muster".into());
        command.arguments.splice(..0, ["run".into(), "--".into(), program]);
    }
}

fn is_source(path: &Path) -> bool {
    Language::of_source(path).is_some() && path.is_file()
}
