//! `--ship-dir` and `--fetch`: what is sent with a job, and what its paths become in the copy.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueHint};
use muster_batch::{Command, Staging, Text};
use muster_classic::job_file::Reading;
use muster_cluster::shown_bytes;
use muster_files::{Packer, Report};
use muster_pool::{MAX_ARCHIVE_BYTES, PIECE_BYTES};
use muster_prefix::Language;

use crate::batch::queue::PoolQueue;
use crate::shipping::{is_named_from, own_folders, without_links};
use crate::transfer::bar::Bar;
use crate::transfer::summary::{self, tell};

/// The folder in the copy for a program or an input that lies outside what is shipped.
const EXTRAS: &str = ".muster-extras";

#[derive(Args)]
#[command(next_help_heading = "Without a shared file system")]
pub struct StagingFlags {
    /// Send this folder as it is now, and run the job in a copy of it on each of its nodes
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    ship_dir: Option<PathBuf>,

    /// Of what it writes there, keep only this for `muster fetch`, such as 'out/*.dat'; repeat it for more
    #[arg(long, value_name = "GLOB")]
    fetch: Vec<PathBuf>,
}

/// What is to be sent. Its paths have no link in them.
pub struct Inputs {
    /// What a node's copy stands for, and the shipped folder, which is that or lies in it.
    folder: Option<(PathBuf, PathBuf)>,
    /// Files from elsewhere, each with its path in the copy.
    extras: Vec<(PathBuf, PathBuf)>,
}

impl StagingFlags {
    /// Makes the job's paths relative to its copy, if it is to have one.
    pub fn apply(&self, reading: &mut Reading) -> Result<Option<Inputs>> {
        if self.ship_dir.is_none() && self.fetch.is_empty() {
            return Ok(None);
        }
        let (payload, here) = (&mut reading.submission.payload, std::env::current_dir()?);
        let mut inputs = Inputs { folder: None, extras: Vec::new() };
        if let Some(given) = &self.ship_dir {
            let named = || format!("--ship-dir {}", given.display());
            let part = given.canonicalize().with_context(named)?;
            ensure!(part.is_dir(), "{}: it is not a folder", named());
            let arguments = payload.commands.iter().flat_map(|command| &command.arguments);
            let words = arguments.chain(&payload.script).map(Text::as_os_str);
            let top = if is_named_from(&here, &part, words) { here.clone() } else { part.clone() };
            inputs.folder = Some((top, part));
        }
        payload.commands.iter_mut().for_each(|command| inputs.move_into_copy(command));

        let starts = payload.commands.iter().map(|it| Path::new(it.folder.as_os_str()));
        let starts = BTreeSet::from_iter(starts.map(muster_files::escaped));
        let pattern = |(start, given): (&PathBuf, &PathBuf)| {
            let text = given.to_string_lossy();
            ensure!(
                !(text.contains('{') && text.contains(',')),
                "--fetch {text}: braces are not expanded; give --fetch once for each pattern"
            );
            let inside = inputs.in_copy(given).filter(|_| given.is_absolute());
            let pattern =
                inside.or_else(|| plain(&start.join(given)).filter(|it| it.is_relative()));
            let pattern = pattern.with_context(|| {
                format!("--fetch {}: it must lead into the job's own folder", given.display())
            })?;
            Ok(Text::from(if pattern.as_os_str().is_empty() { Path::new("*") } else { &pattern }))
        };
        let pairs = starts.iter().flat_map(|start| self.fetch.iter().map(move |it| (start, it)));
        let kept = pairs.map(pattern).collect::<Result<_>>()?;
        let origin = inputs.folder.as_ref().map(|(top, _)| (Text::from(&here), Text::from(top)));
        payload.staging =
            Some(Staging { token: muster_seal::random_number(), kept, archive_bytes: 0, origin });
        if payload.commands.len() > 1 {
            tell("warning: each step gets a fresh copy of the files, without what others wrote\n");
        }
        Ok(Some(inputs))
    }
}

impl Inputs {
    fn move_into_copy(&mut self, command: &mut Command) {
        let folder = PathBuf::from(command.folder.as_os_str());
        let start = self.in_copy(&folder).unwrap_or_default();
        let from_start = |path: PathBuf| match path.strip_prefix(&start) {
            Ok(rest) => rest.to_owned(),
            Err(_) => PathBuf::from_iter(start.iter().map(|_| OsStr::new("..")).chain(&path)),
        };
        if let Some(program) = &mut command.program {
            let name = Path::new(program.as_os_str());
            let is_path = program.0.contains(&b'/') || Language::of_source(name).is_some();
            if let Some(path) = self.take_along(&folder, name).filter(|_| is_path) {
                *program = Text::from(&Path::new(".").join(from_start(path)));
            }
        }
        if let Some(input) = &mut command.input
            && let Some(path) = self.take_along(&folder, input.as_os_str().as_ref())
        {
            *input = Text::from(&from_start(path));
        }
        for stream in [&mut command.output, &mut command.error].into_iter().flatten() {
            let path = folder.join(stream.as_os_str());
            let beside =
                plain(&path).and_then(|it| Some(start.join(it.strip_prefix(&folder).ok()?)));
            let beside = beside.filter(|_| !path.starts_with("/dev"));
            *stream = Text::from(&self.in_copy(&path).or(beside).map_or(path, from_start));
        }
        command.folder = Text::from(&start);
    }

    /// Where the copy has a file that is in the shipped folder, or that only `folder` leads to.
    fn take_along(&mut self, folder: &Path, given: &Path) -> Option<PathBuf> {
        let path = folder.join(given);
        let is_near = given.is_relative() || given.starts_with(folder);
        self.in_copy(&path).or_else(|| {
            let name = path.file_name().filter(|_| is_near && path.is_file())?;
            let known = self.extras.iter().position(|(other, _)| *other == path);
            let place =
                Path::new(EXTRAS).join(known.unwrap_or(self.extras.len()).to_string()).join(name);
            self.extras.extend(known.is_none().then(|| (path.clone(), place.clone())));
            Some(place)
        })
    }

    /// The path from the top of the copy, for one that leads into the shipped folder. Its last part may be a link.
    fn in_copy(&self, path: &Path) -> Option<PathBuf> {
        let (top, part) = self.folder.as_ref()?;
        let named = || Some(without_links(path.parent()?)?.join(path.file_name()?));
        let real =
            named().into_iter().chain(without_links(path)).find(|it| it.starts_with(part))?;
        Some(real.strip_prefix(top).ok()?.to_owned())
    }

    /// Leaves them with the manager, and gives the archive's length.
    pub fn send(self, queue: &mut PoolQueue, token: u64) -> Result<u64> {
        let folder = self.folder.as_ref().map(|(top, part)| (&**top, &**part));
        let mut packer = Packer::of_inputs(folder, self.extras, own_folders())?;
        let total_bytes = packer.progress.total.bytes;
        ensure!(
            total_bytes <= MAX_ARCHIVE_BYTES,
            "--ship-dir takes {}, and the folder has {}\n  send large data once with `muster cp`",
            shown_bytes(MAX_ARCHIVE_BYTES),
            shown_bytes(total_bytes)
        );
        let length = Bar::if_slow().during(|observer| {
            let (mut offset, mut piece) = (0, Vec::new());
            loop {
                let bytes = packer.next();
                piece.extend(bytes.iter().flatten());
                if piece.len() >= PIECE_BYTES || (bytes.is_none() && !piece.is_empty()) {
                    let sent = queue.deposit(token, offset, &piece);
                    sent.map_err(|cause| muster_files::Error::Failed(cause.to_string()))?;
                    offset += std::mem::take(&mut piece).len() as u64;
                    observer(packer.progress);
                }
                if bytes.is_none() || packer.outcome().errors.count > 0 {
                    return Ok(offset);
                }
            }
        })?;
        let report = Report { here: packer.outcome().clone(), hosts: Vec::new() };
        tell(&summary::notes(&report));
        if !report.succeeded() {
            bail!("the job's files could not be shipped, so it was not submitted");
        }
        Ok(length)
    }
}

/// Without `.` and `..`, unless it climbs above its start.
fn plain(path: &Path) -> Option<PathBuf> {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => result.pop().then_some(())?,
            Component::CurDir => {}
            other => result.push(other),
        }
    }
    Some(result)
}
