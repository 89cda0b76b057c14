//! `muster logs`.

mod files;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use muster_batch::{Command, Filter, TaskId, TaskState, TaskView};
use muster_pool::Pool;
use muster_tree::Tree;

use super::Target;
use super::listings::tasks_of;
use super::queue::Queue;
use super::wait::fate;
use crate::OWN_FAILURE;
use crate::hosts::{HostFlags, Machines};
use crate::pool::views::inquiry::Inquiry;
use crate::pool::{Choice, own_name, visit};
use crate::services::Service;
use crate::table::tamed;
use crate::transfer::summary::tell;
pub use files::{Errand, Shelf, serve};
use files::{Piece, Report, Source};

/// The pause between two looks doubles from the first of these while nothing happens.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Slurm's commands are slow, and its controller is shared by a whole site.
const SLURM_PAUSE: Duration = Duration::from_secs(2);
/// A file's time comes from a coarser clock than a task's.
pub const CLOCK_MARGIN_MS: u64 = 20;

#[derive(Args)]
pub struct Logs {
    /// A job's id, or a step's such as 17.2, or an element's such as 17_5
    id: TaskId,

    /// Wait for the job to start, and print what it writes until it ends
    #[arg(short, long)]
    follow: bool,

    /// Print its errors, if they have a file of their own
    #[arg(long)]
    error: bool,

    #[command(flatten)]
    target: Target,
}

/// Reads files wherever they are.
pub struct Reader {
    pool: Option<Pool>,
    /// The last other node that was read.
    visit: Option<(String, Tree, Machines)>,
}

impl Logs {
    pub fn run(self) -> Result<ExitCode> {
        match self.print_all() {
            Err(error) if is_reader_gone(&error) => Ok(ExitCode::SUCCESS),
            outcome => outcome,
        }
    }

    fn print_all(&self) -> Result<ExitCode> {
        let mut queue = self.target.open()?;
        let mut views = tasks_of(&mut *queue, self.id)?;
        let commands = queue.submission(self.id.job)?.payload.commands;
        let mut reader = Reader::new(queue.pool().cloned());
        let mut status = ExitCode::SUCCESS;
        for position in 0..views.len() {
            let id = views[position].id;
            if views.len() > 1 {
                let name = id.step.map(|_| format!(" ({})", tamed(&views[position].step_name)));
                writeln!(io::stdout(), "==> job {id}{} <==", name.unwrap_or_default())?;
            }
            let Some(command) = commands.get(id.step.unwrap_or(0) as usize) else { continue };
            let source = source_of(command, &views[position], reader.pool.as_ref(), self.error)?;
            match self.print(&mut *queue, &mut reader, &source, (&mut views, position)) {
                Err(error) if views.len() > 1 && !is_reader_gone(&error) => {
                    tell(&format!("error: {}\n", tamed(&format!("{error:#}"))));
                    status = OWN_FAILURE.into();
                }
                outcome => outcome?,
            }
        }
        Ok(status)
    }

    /// Prints the output of the task at `position`, and keeps `views` up to date.
    fn print(
        &self,
        queue: &mut dyn Queue,
        reader: &mut Reader,
        source: &Source,
        (views, position): (&mut [TaskView], usize),
    ) -> Result<()> {
        let (mut offset, mut last_node, mut pause) = (0, None, FIRST_PAUSE);
        loop {
            let view = &views[position];
            let (id, has_ended) = (view.id, view.state.has_ended());
            let is_last_look = has_ended || !self.follow;
            if view.started_at_ms.is_some() {
                let node = view.nodes.first().cloned();
                // With no shared folder, a task that starts again elsewhere has a new file.
                if last_node.is_some() && node != last_node {
                    offset = 0;
                }
                let since_ms = match is_last_look {
                    true => 0,
                    false => view.submitted_at_ms.saturating_sub(CLOCK_MARGIN_MS),
                };
                let piece = reader.copy(view, source, offset, since_ms)?;
                if piece.is_missing && has_ended {
                    let place = node.map(|node| format!(" on {node}")).unwrap_or_default();
                    let path = &piece.path;
                    bail!(tamed(&format!("there is no {path}{place}; job {id} {}", fate(view))));
                }
                if let Source::Kept(shelf, _) = source
                    && piece.is_sweep_due
                    // Another user could steer the sweep with links.
                    && view.user == own_name()
                {
                    // Old logs that stay do no harm, and are tried again another day.
                    let _ = sweeping(queue, shelf).map(|errand| reader.run(view, &errand));
                }
                pause = if piece.next_offset == offset { pause } else { FIRST_PAUSE };
                (offset, last_node) = (piece.next_offset, node);
            } else if has_ended {
                tell(&format!("muster: job {id} has no output: it {}\n", tamed(&fate(view))));
            } else if !self.follow {
                tell(&format!("muster: job {id} has not started; -f waits for it\n"));
            }
            if is_last_look {
                return Ok(());
            }
            std::thread::sleep(if reader.pool.is_some() { pause } else { SLURM_PAUSE });
            pause = LONGEST_PAUSE.min(pause * 2);
            let live = queue.list(&Filter { ids: vec![id], live: true, ..Filter::default() })?;
            // One question then serves all the tasks that have ended meanwhile.
            for fresh in if live.is_empty() { tasks_of(queue, self.id)? } else { live } {
                if let Ok(place) = views.binary_search_by_key(&fresh.id, |view| view.id) {
                    views[place] = fresh;
                }
            }
        }
    }
}

/// Where a task's output is, or its errors if those are wanted and have a file of their own.
pub fn source_of(
    command: &Command,
    view: &TaskView,
    pool: Option<&Pool>,
    wants_errors: bool,
) -> Result<Source> {
    let errors = command.error.as_ref().filter(|_| wants_errors && command.error != command.output);
    let folder = command.folder.filled(view.id);
    let named = errors.or(command.output.as_ref());
    let named = named.map(|path| Path::new(&folder).join(path.filled(view.id)));
    // A relative path is in a copy of shipped files, and is written when the task ends.
    Ok(match (named.filter(|path| path.is_absolute()), pool.map(|it| Shelf::of(it, &view.user))) {
        (Some(path), _) => Source::Named(path.into()),
        (None, Some(shelf)) if errors.is_some() => Source::KeptErrors(shelf, view.id),
        (None, Some(shelf)) => Source::Kept(shelf, view.id),
        (None, None) => bail!("job {} has no file of output", view.id),
    })
}

impl Reader {
    pub fn new(pool: Option<Pool>) -> Reader {
        Reader { pool, visit: None }
    }

    /// Prints all from `offset` on, and gives the last piece.
    fn copy(
        &mut self,
        view: &TaskView,
        source: &Source,
        mut offset: u64,
        since_ms: u64,
    ) -> Result<Piece> {
        loop {
            let piece =
                self.run(view, &Errand::Read { source: source.clone(), offset, since_ms })?;
            io::stdout().write_all(&piece.bytes).and_then(|()| io::stdout().flush())?;
            if !piece.has_more {
                return Ok(piece);
            }
            offset = piece.next_offset;
        }
    }

    /// On the task's first node.
    pub fn run(&mut self, view: &TaskView, errand: &Errand) -> Result<Piece> {
        self.run_on(view.nodes.first(), &view.partition, errand)
    }

    /// Without a `node`, here.
    pub fn run_on(
        &mut self,
        node: Option<&String>,
        partition: &str,
        errand: &Errand,
    ) -> Result<Piece> {
        let is_elsewhere = |(pool, node): &(&Pool, &String)| {
            !pool.card.is_local && **node != muster_pool::own_host_name()
        };
        let Some((pool, node)) = self.pool.as_ref().zip(node).filter(is_elsewhere) else {
            return errand.run().map_err(|cause| anyhow!(tamed(&cause)));
        };
        let (_, tree, _) = match self.visit.take().filter(|(visited, ..)| visited == node) {
            Some(open) => self.visit.insert(open),
            None => {
                let partition = Some(partition.to_owned()).filter(|name| !name.is_empty());
                let choice = Choice { partition, only: Some(node.clone()), ..Choice::default() };
                let settings = HostFlags::default().settings()?;
                let machines = visit(pool, &choice, &settings)
                    .map_err(|cause| cause.context(format!("the output is on {node}")))?;
                self.visit.insert((node.clone(), machines.grow(&settings)?, machines))
            }
        };
        tree.broadcast(&Service::Logs);
        tree.broadcast(errand);
        let report = tree.gather::<Report>()?.remove(0);
        report.map_err(|cause| anyhow!("on {node}: {}", tamed(&cause)))
    }
}

/// Removes the user's old logs from this machine, at most once a day. A failure harms no job.
pub fn sweep_here(queue: &mut dyn Queue) {
    let shelf = queue.pool().map(|pool| Shelf::of(pool, &own_name()));
    if let Some(shelf) = shelf.filter(Shelf::is_sweep_due) {
        let _ = sweeping(queue, &shelf).map(|errand| errand.run());
    }
}

fn sweeping(queue: &mut dyn Queue, shelf: &Shelf) -> Result<Errand> {
    let Some(pool) = queue.pool() else { bail!("only a pool keeps logs") };
    let age = Inquiry(pool.connect_to_manager()?).definition()?.keep_history;
    let live = queue.list(&Filter { live: true, ..Filter::default() })?.into_iter();
    let begun = live.filter(|view| view.state == TaskState::Running || view.restarts > 0);
    Ok(Errand::Sweep { shelf: shelf.clone(), age, spared: begun.map(|view| view.id).collect() })
}

/// As when `head` has had enough.
fn is_reader_gone(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
}
