//! The traces that the user's runs have written, and the viewer on each. A page names one only by its note's id.

use std::collections::VecDeque;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use muster_cluster::ALL;
use muster_pool::{own_host_name, wall_ms};
use muster_sched::JobId;
use muster_web::{Answer, Refusal, Request, VIEWER, Viewer};
use serde_json::{Value, json};

use super::follower::locked;
use super::job::SubjectFields;
use super::machine::age_seconds;
use super::{Dashboard, refusal};
use crate::batch::logs::{Errand, Reader};
use crate::pool::own_name;
use crate::pool::views::entries::time;
use crate::traces::{self, Note};
use crate::view::viewer_of;

const VIEWERS_KEPT: usize = 4;
/// Hosts' clocks may differ by so much.
const CLOCK_MARGIN_MS: u64 = 60_000;

/// Those opened last come first.
#[derive(Default)]
pub struct Viewers(Mutex<VecDeque<Opened>>);

#[derive(Clone)]
struct Opened {
    id: String,
    written_at: Option<SystemTime>,
    viewer: Arc<Viewer>,
}

impl Viewers {
    pub fn answer(&self, id: &str, request: Request) -> Answer {
        match VIEWER.file(request) {
            Some(file) => Ok(file),
            // A page asks for that first, and then keeps to the trace as it was.
            None => self.open(id, request.path == "api/run")?.answer(request),
        }
    }

    fn open(&self, id: &str, wants_latest: bool) -> Result<Arc<Viewer>, Refusal> {
        let mut open = locked(&self.0);
        let known = open.iter().find(|it| it.id == id).cloned();
        if let Some(Opened { viewer, .. }) = known.as_ref().filter(|_| !wants_latest) {
            return Ok(viewer.clone());
        }
        let note = traces::all().into_iter().find(|it| it.id() == id);
        let unknown =
            "no run of yours is known to have written that; `muster view` opens any trace";
        let path = note.ok_or_else(|| Refusal(404, unknown.to_owned()))?.path;
        let written_at = fs::metadata(&path).and_then(|it| it.modified()).ok();
        let viewer = match known.filter(|it| it.written_at == written_at) {
            Some(Opened { viewer, .. }) => viewer,
            None => Arc::new(viewer_of(&path).map_err(refusal)?),
        };
        open.retain(|it| it.id != id);
        open.push_front(Opened { id: id.to_owned(), written_at, viewer: viewer.clone() });
        open.truncate(VIEWERS_KEPT);
        Ok(viewer)
    }
}

impl Dashboard {
    /// Those of one job or run, or else all.
    pub(super) fn traces(&self, SubjectFields { run, job }: SubjectFields) -> Result<Value> {
        let mut notes = job.map_or_else(|| Ok(traces::all()), |id| self.notes_of(&id))?;
        if let Some(process) = run {
            // An earlier process may have had its id.
            let age_ms =
                age_seconds(process).map_or(u64::MAX, |it| (it * 1e3) as u64 + CLOCK_MARGIN_MS);
            let (host, since_ms) = (own_host_name(), wall_ms().saturating_sub(age_ms));
            notes
                .retain(|it| it.process == process && it.host == host && it.started_ms >= since_ms);
        }
        Ok(json!({ "traces": Vec::from_iter(notes.iter().map(entry)) }))
    }

    /// Its runs have left them on its first node, or where it was typed. Those are kept here too.
    fn notes_of(&self, id: &JobId) -> Result<Vec<Note>> {
        let Some(job) = self.job_entry(id)?.filter(|it| it.user == own_name()) else {
            return Ok(Vec::new());
        };
        // Another pool, or an earlier one, may have had a job of that number.
        let is_its = |note: &Note| {
            note.job.as_ref().is_some_and(|(id, node)| *id == job.id && job.nodes.contains(node))
                && time(note.started_ms + CLOCK_MARGIN_MS) >= job.submitted_at
        };
        let mut known = traces::all();
        let pool = self.pool()?;
        let facts = self.job(super::job::JobField { job: id.clone() })?;
        let (node, partition) = match facts.tasks.first() {
            Some(task) => (task.nodes.first(), &*task.partition),
            None => (Some(&job.origin), ALL),
        };
        // A node that is down, or a machine outside the pool, has nothing to add.
        if let Ok(piece) = Reader::new(Some(pool)).run_on(node, partition, &Errand::Traces) {
            for note in
                serde_json::from_slice::<Vec<Note>>(&piece.bytes)?.into_iter().filter(is_its)
            {
                if !known.iter().any(|it| it.path == note.path && it.started_ms >= note.started_ms)
                {
                    note.keep()?;
                    known.retain(|it| it.path != note.path);
                    known.push(note);
                }
            }
        }
        known.retain(is_its);
        Ok(known)
    }
}

fn entry(note: &Note) -> Value {
    json!({
        "id": note.id(),
        "path": note.path.to_string_lossy(),
        "kind": if note.is_profile { "profile" } else { "trace" },
        "command": note.command,
        "host": note.host,
        "job": note.job.as_ref().map(|it| &it.0),
        "started_at": time(note.started_ms),
        "bytes": fs::metadata(&note.path).ok().map(|it| it.len()),
    })
}
