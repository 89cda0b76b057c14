//! `muster fetch`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueHint};
use muster_batch::{Staging, TaskId, TaskView, Text};
use muster_files::{Merger, OUTPUT_FOLDER, Tally, Unpacker};
use muster_pool::Pool;
use muster_tree::{Event, Settings, Tree};

use super::handover::{Errand, Part};
use crate::OWN_FAILURE;
use crate::batch::Target;
use crate::batch::listings::tasks_of;
use crate::batch::logs::Shelf;
use crate::batch::queue::Queue;
use crate::hosts::HostFlags;
use crate::pool::{Choice, own_name, visit};
use crate::services::Service;
use crate::table::tamed;
use crate::transfer::summary::{amount, tell};

/// Past this many, files that got another name are only counted.
const MOST_RENAMED_TOLD: usize = 5;

#[derive(Args)]
pub struct Fetch {
    /// A job's id, or a step's such as 17.2, or an element's such as 17_5
    id: TaskId,

    /// Put them here, in the place of files of the same names [default: muster-output/job-ID]
    #[arg(value_hint = ValueHint::DirPath)]
    folder: Option<PathBuf>,

    /// Remove them from the nodes, and fetch nothing
    #[arg(long, conflicts_with = "folder")]
    discard: bool,

    #[command(flatten)]
    target: Target,
}

/// The way to a job's nodes.
struct Collector {
    tree: Tree,
    names: Vec<String>,
    shelf: Shelf,
    staging: Staging,
    fetched: Vec<Tally>,
}

impl Fetch {
    pub fn run(self) -> Result<ExitCode> {
        let is_whole = self.carry_out(&mut *self.target.open()?)?;
        Ok(if is_whole { ExitCode::SUCCESS } else { OWN_FAILURE.into() })
    }

    /// Says whether no task's results are left.
    fn carry_out(&self, queue: &mut dyn Queue) -> Result<bool> {
        let (id, views) = (self.id, tasks_of(queue, self.id)?);
        let staging = queue.submission(id.job)?.payload.staging;
        let (pool, staging) = queue.pool().zip(staging).with_context(|| {
            format!(
                "job {id} had neither --ship-dir nor --fetch, so its files are where it wrote them"
            )
        })?;
        ensure!(views[0].user == own_name(), "only {} can fetch job {id}", tamed(&views[0].user));
        let (ended, open): (Vec<_>, Vec<_>) = views.iter().partition(|it| it.state.has_ended());
        ensure!(!ended.is_empty(), "job {id} has not ended; `muster wait {id}` waits for it");

        let (folder, mut is_whole) = (self.destination(&staging), open.is_empty());
        let (mut merger, mut fetched) = (Merger::new(self.folder.is_some()), Tally::default());
        if let Some(mut collector) = Collector::visit(pool, &ended, &staging)? {
            for view in ended {
                let own =
                    if views.len() > 1 { folder.join(view.id.to_string()) } else { folder.clone() };
                let has_come = self.discard
                    || on_each_node(view, |node| collector.bring(view, node, &own, &mut merger));
                // Only with all its nodes' files at hand can a later fetch keep those of one name apart.
                is_whole &= has_come
                    && on_each_node(view, |node| collector.ask(view, node, true, |_| Ok(())));
            }
            fetched = collector.fetched.into_iter().sum();
        }
        for path in merger.renamed.iter().take(MOST_RENAMED_TOLD) {
            let path = tamed(&path.to_string_lossy());
            tell(&format!("muster: something else had its name, so a result is now {path}\n"));
        }
        if let Some(count @ 1..) = merger.renamed.len().checked_sub(MOST_RENAMED_TOLD) {
            tell(&format!("muster: {count} more have their node's name added\n"));
        }
        if fetched.files > 0 {
            tell(&format!(
                "muster: job {id} wrote {}, now in {}\n",
                amount(fetched),
                folder.display()
            ));
        } else if is_whole && !self.discard {
            let which = if staging.kept.is_empty() { "" } else { " that match its --fetch" };
            tell(&format!("muster: job {id} has no results{which}, or they have been fetched\n"));
        }
        if !open.is_empty() {
            tell(&format!(
                "muster: {} of its tasks have not ended; fetch those later\n",
                open.len()
            ));
        }
        Ok(is_whole)
    }

    fn destination(&self, staging: &Staging) -> PathBuf {
        let Some(named) = &self.folder else {
            return Path::new(OUTPUT_FOLDER).join(format!("job-{}", self.id));
        };
        // There each file goes to the place that it was shipped from, and not over a namesake.
        let is_named = |it: &Text| named.canonicalize().is_ok_and(|real| real == it.as_os_str());
        match &staging.origin {
            Some((start, top)) if start != top && is_named(start) => top.as_os_str().into(),
            _ => named.clone(),
        }
    }
}

/// Tells of each failure, and says whether there was none.
fn on_each_node(task: &TaskView, mut action: impl FnMut(&str) -> Result<()>) -> bool {
    let failures = task.nodes.iter().filter_map(|node| Some((node, action(node).err()?)));
    let told = failures.map(|(node, error)| {
        let error = tamed(&format!("{error:#}"));
        tell(&format!("error: the results of job {} stay on {node}: {error}\n", task.id));
    });
    told.count() == 0
}

/// Fetches a job's results to their usual place, and says whether all have come.
pub fn collect(queue: &mut dyn Queue, id: TaskId) -> Result<bool> {
    Fetch { id, folder: None, discard: false, target: Target::default() }.carry_out(queue)
}

impl Collector {
    /// `None` if none of the tasks had a node.
    fn visit(pool: &Pool, tasks: &[&TaskView], staging: &Staging) -> Result<Option<Collector>> {
        let nodes = BTreeSet::from_iter(tasks.iter().flat_map(|it| &it.nodes).map(String::as_str));
        let Some(first) = tasks.iter().find(|it| !it.nodes.is_empty()) else { return Ok(None) };
        // Steps may have run in several.
        let is_same = |it: &&TaskView| it.nodes.is_empty() || it.partition == first.partition;
        ensure!(
            tasks.iter().all(is_same),
            "its steps ran in several partitions; fetch them one by one"
        );
        let choice = Choice {
            partition: Some(first.partition.clone()).filter(|name| !name.is_empty()),
            only: Some(Vec::from_iter(nodes).join(",")),
            ..Choice::default()
        };
        let settings = Settings { needs_all: false, ..HostFlags::default().settings()? };
        let machines = visit(pool, &choice, &settings).context("the results stay on the nodes")?;
        let (tree, names) = (machines.grow(&settings)?, machines.names());
        let shelf = Shelf::of(pool, &first.user);
        Ok(Some(Collector { tree, names, shelf, staging: staging.clone(), fetched: Vec::new() }))
    }

    /// Puts a task's results on `node` into `folder`, and onto its disk.
    fn bring(
        &mut self,
        task: &TaskView,
        node: &str,
        folder: &Path,
        merger: &mut Merger,
    ) -> Result<()> {
        let mut arrival = None;
        self.ask(task, node, false, |bytes| {
            let (_, unpacker) = match &mut arrival {
                Some(arrival) => arrival,
                None => arrival.insert(begin_in(folder)?),
            };
            Ok(unpacker.take(bytes)?)
        })?;
        let Some((temporary, unpacker)) = arrival else { return Ok(()) };
        let tally = unpacker.finish()?.copied;
        merger.merge(temporary.path(), folder, node)?;
        rustix::fs::syncfs(std::fs::File::open(folder)?)?;
        self.fetched.push(tally);
        Ok(())
    }

    /// It hears the whole answer even if `take` fails, so that the node can be asked again.
    fn ask(
        &mut self,
        task: &TaskView,
        node: &str,
        discards: bool,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let host =
            self.names.iter().position(|name| name == node).context("it cannot be visited")?;
        self.tree.loss(host).map_or(Ok(()), |loss| Err(loss.clone()))?;
        let errand = Errand {
            shelf: self.shelf.clone(),
            task: (task.id, self.staging.token),
            restarts: task.restarts,
            patterns: self.staging.kept.iter().map(|it| it.as_os_str().into()).collect(),
            node: node.to_owned(),
            discards,
        };
        self.tree.send(host, &Service::Results);
        self.tree.send(host, &errand);
        let mut outcome = Ok(());
        loop {
            match self.tree.next::<Part>()? {
                Event::Answer(_, Ok(bytes)) if bytes.is_empty() => return outcome,
                Event::Answer(_, Ok(bytes)) => outcome = outcome.and_then(|()| take(&bytes)),
                Event::Answer(_, Err(cause)) => return Err(anyhow!(cause)),
                Event::Lost(lost, loss) if lost == host => return Err(loss.into()),
                Event::Lost(..) => {}
            }
        }
    }
}

fn begin_in(folder: &Path) -> Result<(tempfile::TempDir, Unpacker)> {
    let temporary = std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempdir_in(folder))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let unpacker = Unpacker::new(temporary.path())?;
    Ok((temporary, unpacker))
}
