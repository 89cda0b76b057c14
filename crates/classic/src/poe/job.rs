//! What the settings mean for a job.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use muster_job::{Binding, Conventions, JobSpec, OutputMode, RANK_ALIAS_VARIABLE, StdinMode};

use super::commands::{Command, programs};
use super::{CHILD_VARIABLE, Error, Level, Note, Partition, Request};

/// AIX's names for adapters, without their numbers.
const ADAPTERS: [&str; 11] =
    ["en", "et", "fi", "fd", "tr", "css", "csss", "sn", "sn_all", "sn_single", "ml"];

/// The longest that the launcher waits for a silent host.
const LONGEST_PULSE: Duration = Duration::from_secs(30 * 24 * 3600);

impl Request {
    /// The job in which `partition` runs `commands`: one for all tasks, or one for each.
    pub fn job(&self, commands: &[Command], partition: &Partition) -> Result<JobSpec, Error> {
        let size = partition.tasks.len() as u32;
        for variable in ["MP_STDINMODE", "MP_STDOUTMODE"] {
            if let Some(task) = self.parsed::<u32>(variable).filter(|task| *task >= size) {
                return Err(Error::NoSuchTask { variable, task, last: size - 1 });
            }
        }
        // Tasks see a flag as they would its variable.
        let mut environment: Vec<_> =
            self.settings().map(|(name, value)| (name.into(), value.into())).collect();
        let own = [
            ("MP_PROCS", Some(size.to_string())),
            (RANK_ALIAS_VARIABLE, Some(CHILD_VARIABLE.to_owned())),
            ("MUSTER_TRANSPORT", self.transport(partition).map(str::to_owned)),
            ("MUSTER_CONNECT_TIMEOUT", self.parsed("MP_TIMEOUT")),
        ];
        environment
            .extend(own.into_iter().filter_map(|(it, value)| Some((it.into(), value?.into()))));
        let mut programs = programs(commands, size);
        programs.iter_mut().for_each(|program| program.environment.clone_from(&environment));
        Ok(JobSpec {
            programs,
            label: self.is("MP_LABELIO", "yes"),
            output: self.parsed("MP_STDOUTMODE").unwrap_or(OutputMode::Unordered),
            stdin: self.parsed("MP_STDINMODE").unwrap_or(StdinMode::All),
            binding: self.binding(),
            conventions: Conventions::Poe,
            is_checked: ["yes", "deb", "debug"].iter().any(|it| self.is("MP_EUIDEVELOP", it)),
            ..Default::default()
        })
    }

    fn transport(&self, partition: &Partition) -> Option<&'static str> {
        // On one host, `tcp` would take the place of shared memory.
        let is_tcp = match partition.hosts.len() {
            1 => self.is("MP_SHARED_MEMORY", "no"),
            _ => self.is("MP_EUILIB", "ip"),
        };
        if is_tcp { Some("tcp") } else { self.is("MP_EUILIB", "us").then_some("fastest") }
    }

    fn binding(&self) -> Binding {
        match self.parsed::<String>("MP_TASK_AFFINITY").as_deref() {
            None => Binding::Auto,
            Some("-1") => Binding::None,
            Some("core" | "cpu") => Binding::Core,
            Some(_) => Binding::Socket,
        }
    }

    /// Where the trace of `program` goes, if one is wanted.
    pub fn trace_file(&self, program: &OsStr) -> Option<PathBuf> {
        self.parsed::<u32>("MP_TRACELEVEL").filter(|&level| level > 0)?;
        let name = self.get("MP_TRACEFILE").or(Path::new(program).file_name())?;
        let mut path = Path::new(self.get("MP_TRACEDIR").unwrap_or_default()).join(name);
        if path.extension().is_none_or(|it| it != "trc") {
            path.as_mut_os_string().push(".trc");
        }
        Some(path)
    }

    /// How long a host may stay silent.
    pub fn pulse(&self) -> Option<Duration> {
        let seconds = self.parsed("MP_PULSE")?;
        Some(if seconds == 0 { LONGEST_PULSE } else { Duration::from_secs(seconds) })
    }

    /// Whether `MP_EUIDEVICE` has one of AIX's names for an adapter.
    pub fn names_an_old_adapter(&self) -> bool {
        is_old_adapter(&self.parsed::<String>("MP_EUIDEVICE").unwrap_or_default())
    }

    /// Notes on the settings that are followed only in part.
    pub fn partial_settings(&self, partition: &Partition) -> Vec<Note> {
        let affinity = self.parsed::<String>("MP_TASK_AFFINITY").unwrap_or_default();
        let cases = [
            (
                self.is("MP_SHARED_MEMORY", "no") && partition.hosts.len() > 1,
                Level::Information,
                "MP_SHARED_MEMORY=no has no effect on a job that has several hosts",
            ),
            (
                affinity.starts_with(|first: char| first.is_ascii_digit()),
                Level::Warning,
                "MP_TASK_AFFINITY binds each task to a socket, but muster picks which",
            ),
            (
                self.get("MP_COREDIR").is_some() && !self.is("MP_COREDIR", "none"),
                Level::Warning,
                "MP_COREDIR has no effect: /proc/sys/kernel/core_pattern says where core files go",
            ),
        ];
        let cases = cases.into_iter().filter(|(holds, ..)| *holds);
        cases.map(|(_, level, text)| Note(level, text.to_owned())).collect()
    }
}

/// Whether `name` is one of AIX's for an adapter.
pub(crate) fn is_old_adapter(name: &str) -> bool {
    ADAPTERS.contains(&name.trim_end_matches(|it: char| it.is_ascii_digit()))
}
