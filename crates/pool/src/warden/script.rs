//! Starts a batch task's script as its user, who alone opens its files.

use std::ffi::{CString, OsStr, OsString};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use muster_batch::{ProcessLimit, Text};
use muster_job::status::{self, OWN_FAILURE};
use muster_sched::Dispatch;
use rustix::fs::{Mode, OFlags, fcntl_setfl, mkdir, open};
use rustix::process::{Pid, Resource, Rlimit, chdir, getrlimit, setrlimit, umask};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdout};

use crate::STAGE_IN_WORD;

/// Why a script did not start: its status, and a sentence.
pub type Failure = (u8, String);

/// Where a script starts, and its three streams, which may be relative to that.
pub struct Places {
    pub folder: OsString,
    pub input: Option<OsString>,
    pub output: OsString,
    pub error: Option<OsString>,
    /// The task's log, if it is one of those. Its folders are made.
    pub log: Option<PathBuf>,
}

impl Places {
    /// `log` takes the output if no file is named.
    pub fn of(Dispatch { id, command, .. }: &Dispatch, log: PathBuf) -> Places {
        let fill = |text: &Text| text.filled(*id);
        let output = command.output.as_ref().map_or(log.clone().into(), fill);
        Places {
            folder: fill(&command.folder),
            input: command.input.as_ref().map(fill),
            error: command.error.as_ref().map(fill).filter(|error| *error != output),
            output,
            log: command.output.is_none().then_some(log),
        }
    }
}

/// The words that run the task's program, or its `script` file with `shell` unless that says otherwise.
///
/// The interpreter is named here, so that a scratch folder from which nothing may be executed will do.
pub fn words(dispatch: &Dispatch, script: &Path, shell: &OsStr) -> Vec<OsString> {
    let (own, fill) = (&dispatch.command, |text: &Text| text.filled(dispatch.id));
    let first_line =
        dispatch.script.as_ref().and_then(|it| it.0.split(|&byte| byte == b'\n').next());
    let mut words = match (&own.program, first_line.and_then(|line| line.strip_prefix(b"#!"))) {
        (Some(program), _) => vec![fill(program)],
        (None, Some(line)) if !line.trim_ascii().is_empty() => {
            let parts = line.trim_ascii().splitn(2, u8::is_ascii_whitespace);
            parts.map(|part| OsStr::from_bytes(part.trim_ascii()).to_owned()).collect()
        }
        (None, _) => vec![own.shell.as_ref().map_or(shell.to_owned(), fill)],
    };
    words.extend(own.program.is_none().then(|| script.into()));
    words.extend(own.arguments.iter().map(fill));
    words
}

/// If the task `is_staged`, muster first brings its files, and then becomes the program.
pub fn command(mut words: Vec<OsString>, is_staged: bool) -> Command {
    if is_staged {
        words.splice(..0, [muster_prefix::OWN_BINARY, STAGE_IN_WORD].map(OsString::from));
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Runs `command`, which has been told to become the user.
pub fn start(mut command: Command, dispatch: &Dispatch, places: Places) -> Result<Pid, Failure> {
    let (own, Places { folder, input, output, error, log }) = (&dispatch.command, places);
    let text = |path: &OsStr| CString::new(path.as_bytes()).unwrap_or_default();
    let paths: [Option<OsString>; 4] = [Some(folder), input, Some(output), error];
    let ancestors = log.iter().flat_map(|log| log.ancestors().skip(1));
    let mut parents = Vec::from_iter(ancestors.map(|it| text(it.as_os_str())));
    parents.reverse();
    let notice = format!(
        "muster: cannot enter {}, so the job starts in the home folder\n",
        own.folder.as_os_str().display()
    );
    let (mut failures, culprit) = io::pipe().map_err(|it| (OWN_FAILURE, it.to_string()))?;
    let preparation = Preparation {
        paths: paths.each_ref().map(|path| path.as_deref().map(text)),
        parents,
        // A job that names no file does not count on its folder.
        notice: (own.output.is_none() && own.input.is_none() && own.error.is_none())
            .then_some(notice),
        appends: dispatch.task.restarts > 0,
        file_mask: dispatch.file_mask,
        limits: own.limits.iter().filter_map(limit).collect(),
        culprit: culprit.into(),
    };
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(move || preparation.carry_out()) };
    let (outcome, program) = (command.spawn(), command.get_program().to_owned());
    drop(command);
    outcome.map(|child| Pid::from_child(&child)).map_err(|cause| {
        let mut position = [0];
        match failures
            .read_exact(&mut position)
            .ok()
            .and_then(|()| paths[usize::from(position[0])].as_ref())
        {
            Some(path) => (OWN_FAILURE, format!("cannot open {}: {cause}", path.display())),
            None => {
                (status::of_unstarted(&cause), format!("cannot run {}: {cause}", program.display()))
            }
        }
    })
}

/// What the child does between becoming the user and running the script.
struct Preparation {
    /// The folder, and then the three streams'.
    paths: [Option<CString>; 4],
    /// The folders to make for the output, outermost first.
    parents: Vec<CString>,
    /// What to say if the folder is missing. Without it, that is a failure.
    notice: Option<String>,
    appends: bool,
    file_mask: u32,
    limits: Vec<(Resource, Rlimit)>,
    /// It takes the position of the path that has failed.
    culprit: OwnedFd,
}

impl Preparation {
    fn carry_out(&self) -> io::Result<()> {
        let blame = |position: u8| {
            move |_: &_| {
                let _ = rustix::io::write(&self.culprit, &[position]);
            }
        };
        let [folder, input, output, error] = self.paths.each_ref().map(Option::as_deref);
        let entered = folder.map_or(Ok(()), chdir);
        if self.notice.is_none() {
            entered.inspect_err(blame(0))?;
        }
        umask(Mode::from_bits_truncate(self.file_mask));
        let how = if self.appends { OFlags::empty() } else { OFlags::TRUNC };
        let how = how | OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND;
        // Opening a pipe that nobody reads must not keep the warden waiting.
        let stream = |path: &std::ffi::CStr, how: OFlags| {
            // The pool's own log is private.
            let is_log = Some(path) == output && !self.parents.is_empty();
            let mode = Mode::from_bits_truncate(if is_log { 0o600 } else { 0o666 });
            let file = open(path, how | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY, mode)?;
            fcntl_setfl(&file, how & OFlags::APPEND).map(|()| file)
        };
        if let Some(path) = input {
            dup2_stdin(stream(path, OFlags::RDONLY).inspect_err(blame(1))?)?;
        }
        let sink = |path| {
            stream(path, how).or_else(|_| {
                for folder in &self.parents {
                    let _ = mkdir(folder.as_c_str(), Mode::RWXU);
                }
                stream(path, how)
            })
        };
        if let Some(path) = output {
            dup2_stdout(sink(path).inspect_err(blame(2))?)?;
        }
        match error {
            Some(path) => dup2_stderr(sink(path).inspect_err(blame(3))?)?,
            None => dup2_stderr(stdout())?,
        }
        if let Some(notice) = self.notice.as_ref().filter(|_| entered.is_err()) {
            let _ = rustix::io::write(stderr(), notice.as_bytes());
        }
        Ok(self.limits.iter().try_for_each(|&(resource, limit)| setrlimit(resource, limit))?)
    }
}

/// As far as the node's own hard limit allows.
fn limit(limit: &ProcessLimit) -> Option<(Resource, Rlimit)> {
    let resource = match &*limit.resource {
        "as" => Resource::As,
        "core" => Resource::Core,
        "cpu" => Resource::Cpu,
        "data" => Resource::Data,
        "fsize" => Resource::Fsize,
        "locks" => Resource::Locks,
        "memlock" => Resource::Memlock,
        "nofile" => Resource::Nofile,
        "nproc" => Resource::Nproc,
        "rss" => Resource::Rss,
        "stack" => Resource::Stack,
        _ => return None,
    };
    let maximum = limit.hard.into_iter().chain(getrlimit(resource).maximum).min();
    Some((resource, Rlimit { current: limit.soft.into_iter().chain(maximum).min(), maximum }))
}
