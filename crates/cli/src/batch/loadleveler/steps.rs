//! `llq`, and the commands that change steps.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use muster_batch::{Change, Filter, Hold, TaskId, TaskState, TaskView};
use muster_classic::loadleveler::steps::{Listing, keep_unfinished};
use muster_classic::loadleveler::{Action, Format, LocalTime, Selection};

use crate::batch::clock::civil;
use crate::batch::queue::Queue;

/// What `llq` prints. Without a queue there are no jobs.
pub fn list(
    queue: Option<Box<dyn Queue>>,
    selection: &Selection,
    format: &Format,
    explains: bool,
) -> Result<Vec<String>> {
    let is_query = *selection != Selection::default();
    let mut submissions = BTreeMap::new();
    let listing = Listing { format, is_query, clock: &local_time, submissions: &BTreeMap::new() };
    let Some(mut queue) = queue else { return Ok(listing.lines(&[])) };
    let mut views = live(&mut *queue, selection)?;
    let has_parts = |view: &&TaskView| view.id.step.or(view.id.index).is_some();
    let ids = whole_jobs(views.iter().filter(has_parts));
    if !ids.is_empty() {
        // The live steps are asked for again, so that one that ends meanwhile is listed just once.
        views.retain(|view| !has_parts(&view));
        views.extend(queue.list(&Filter { ids, live: true, ended: usize::MAX, users: vec![] })?);
    }
    keep_unfinished(&mut views);
    views.retain(|view| selection.has(view));
    if *format == Format::Long {
        // Other users' are refused, and then their paths are left out.
        let fetch = |id: TaskId| Some((id.job, queue.submission(id.job).ok()?));
        submissions.extend(whole_jobs(&views).into_iter().filter_map(fetch));
    }
    let listing = Listing { submissions: &submissions, ..listing };
    let mut lines = listing.lines(&views);
    // An array's elements all wait for the same thing, and there may be a million.
    views.retain(|view| explains && !view.state.has_ended());
    views.dedup_by_key(|view| (view.id.job, view.id.step, view.state));
    for view in &views {
        lines.extend(listing.evaluation(view, &queue.why(view.id)?));
    }
    Ok(lines)
}

/// Does all that it can. Gives whether anything was done, and what went wrong with the rest.
pub fn change(
    queue: &mut dyn Queue,
    selection: &Selection,
    action: Action,
) -> Result<(bool, Vec<anyhow::Error>)> {
    let mut views = live(queue, selection)?;
    views.retain(|view| selection.has(view));
    let mut failures = Vec::new();
    // What to change, each with the tasks that it covers.
    let mut targets = BTreeMap::<TaskId, Vec<&TaskView>>::new();
    for name in &selection.names {
        let named = Vec::from_iter(views.iter().filter(|view| name.covers(view)));
        match named.first() {
            None => {
                failures.push(anyhow!("job {name} is not in the queue; llq lists those that are"))
            }
            Some(view) if name.step.is_some() => drop(targets.insert(view.id, named)),
            Some(view) => drop(targets.insert(whole_job(view), named)),
        }
    }
    if selection.names.is_empty() {
        let applies = |view: &&TaskView| action == Action::Cancel || waits(view);
        for view in views.iter().filter(applies) {
            targets.entry(whole_job(view)).or_default().push(view);
        }
    }
    let jobs = BTreeSet::from_iter(targets.keys().copied().filter(|it| *it == job(it.job)));
    targets.retain(|id, _| jobs.contains(id) || !jobs.contains(&job(id.job)));
    let mut has_done_some = failures.is_empty() && targets.is_empty();
    for (id, change) in targets.iter().flat_map(|(id, views)| changes(*id, views, action)) {
        match queue.change(id, change) {
            Ok(()) => has_done_some = true,
            Err(error) => failures.push(error),
        }
    }
    Ok((has_done_some, failures))
}

fn changes(id: TaskId, views: &[&TaskView], action: Action) -> Vec<(TaskId, Change)> {
    match action {
        Action::Cancel => vec![(id, Change::Cancel)],
        Action::Hold(hold) => vec![(id, Change::Hold(hold))],
        // Only an administrator may even ask to lift a system hold, so that is asked apart.
        Action::Release(Hold { user, system }) => {
            let system = system && (!user || views.iter().any(|view| view.hold.system));
            let holds = [Hold { user, system: false }, Hold { user: false, system }];
            let holds = holds.into_iter().filter(|hold| *hold != Hold::default());
            holds.map(|hold| (id, Change::Release(hold))).collect()
        }
        Action::SetPriority(priority) => vec![(id, Change::Priority(priority))],
        Action::AddToPriority(amount) => {
            let moved = |view: &TaskView| {
                Change::Priority(amount.saturating_add(view.priority.into()).clamp(0, 100) as u8)
            };
            match views.iter().all(|view| view.priority == views[0].priority) {
                true => vec![(id, moved(views[0]))],
                false => views.iter().filter(|it| waits(it)).map(|it| (it.id, moved(it))).collect(),
            }
        }
    }
}

/// All live tasks of the jobs that `selection` may have a part of.
fn live(queue: &mut dyn Queue, selection: &Selection) -> Result<Vec<TaskView>> {
    let ids = selection.names.iter().map(|name| job(name.job)).collect();
    queue.list(&Filter { ids, users: selection.users.clone(), live: true, ended: 0 })
}

fn local_time(ms: u64) -> LocalTime {
    LocalTime(civil(ms).unwrap_or_default())
}

fn waits(view: &TaskView) -> bool {
    view.state < TaskState::Running
}

fn job(job: u64) -> TaskId {
    TaskId { job, step: None, index: None }
}

fn whole_job(view: &TaskView) -> TaskId {
    job(view.id.job)
}

fn whole_jobs<'a>(views: impl IntoIterator<Item = &'a TaskView>) -> Vec<TaskId> {
    Vec::from_iter(BTreeSet::from_iter(views.into_iter().map(whole_job)))
}
