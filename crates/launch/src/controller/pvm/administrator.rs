//! PGPVM2's administrator: a trace that begins while the run is under way.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use muster_job::Recording;
use muster_pvm_machine::Line;
use muster_pvm_talk::{Administration, Code};
use muster_wire::PvmOrder;
use rustix::process::geteuid;

use super::super::Controller;
use crate::recording::Files;

impl Controller<'_> {
    /// Only the first call counts, since every task of an SPMD program makes it.
    pub(super) fn start_administrator(
        &mut self,
        wish: Administration,
        now: Duration,
    ) -> Result<(), Code> {
        if self.pvm.has_administrator {
            return Ok(());
        }
        let usual = || PathBuf::from(format!("/tmp/pgfile.{}", geteuid().as_raw()));
        let path =
            Some(PathBuf::from(&wish.file)).filter(|_| !wish.file.is_empty()).unwrap_or_else(usual);
        self.open_trace(&path, wish, now).map_err(|error| {
            self.output.say(format!("muster: pg_startadmin records nothing: {error}\n"));
            Code::NoFile
        })
    }

    pub(super) fn record_task(&mut self, line: Line) {
        if self.pvm.has_administrator {
            return self.order_for(line.rank, PvmOrder::Record(line.number));
        }
        self.output
            .say("muster: pg_tids records nothing until a task has called pg_startadmin\n".into());
        self.answer_task(line, Err(Code::NoTask));
    }

    fn open_trace(&mut self, path: &Path, wish: Administration, now: Duration) -> io::Result<()> {
        if self.files.is_some() && !self.is_traced {
            return Err(io::Error::other("the run has --profile, and no --trace"));
        }
        claim(path).map_err(|cause| {
            io::Error::other(format!("cannot write {}: {cause}", path.display()))
        })?;
        let recording = Recording {
            trace: Some(std::path::absolute(path)?),
            limit_bytes: Recording::USUAL_LIMIT_BYTES,
            command: wish.command,
            ..Recording::default()
        };
        let own = Files::create(&recording)?;
        self.files.get_or_insert(own).serve_pgpvm(recording.trace.unwrap_or_default(), wish.limit);
        (self.pvm.has_administrator, self.is_traced, self.look_at) = (true, true, Some(now));
        Ok(())
    }
}

/// The usual file has a name that others can guess, in a folder where they can write.
fn claim(path: &Path) -> io::Result<()> {
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let is_own = path.symlink_metadata()?.uid() == geteuid().as_raw();
            is_own.then_some(()).ok_or_else(|| io::Error::other("it is another user's"))
        }
        outcome => outcome.map(drop),
    }
}
