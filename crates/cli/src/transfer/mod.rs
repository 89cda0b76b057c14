//! `muster cp`, `scatter` and `gather`.

pub mod bar;
pub mod summary;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueHint};
use muster_agent::signals::{self, SignalQueue};
use muster_files::{Distribution, Gathering, Holdings, Layout, Progress, Report, Sources, Store};
use muster_prefix::Folders;
use muster_tree::{Settings, Tree};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;

use crate::OWN_FAILURE;
use crate::hosts::{HostFlags, Machines};
use crate::launch::working_folder;
use crate::services::Service;
use bar::Bar;
use summary::Direction;

#[derive(Args)]
struct Flags {
    #[command(flatten)]
    hosts: HostFlags,

    /// Print what became of each host as JSON
    #[arg(long)]
    json: bool,

    /// Changes nothing: a folder is always copied whole
    #[arg(short, short_alias = 'R', hide = true)]
    recursive: bool,
}

#[derive(Args)]
#[command(override_usage = "muster cp [OPTIONS] SOURCE... TARGET\n       muster cp [OPTIONS] PATH")]
pub struct Copy {
    #[command(flatten)]
    flags: Flags,

    /// Files and folders here, and then where they go on each host; one alone goes to the same path
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Scatter {
    #[command(flatten)]
    flags: Flags,

    /// Files and folders here, or one folder whose entries are dealt out
    #[arg(value_name = "SOURCE", required = true, value_hint = ValueHint::AnyPath)]
    sources: Vec<PathBuf>,

    /// The folder on each host that its share goes into
    #[arg(value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    target: PathBuf,
}

#[derive(Args)]
pub struct Gather {
    #[command(flatten)]
    flags: Flags,

    /// Put the files straight into FOLDER, and not into FOLDER/HOST
    #[arg(long)]
    merge: bool,

    /// Files and folders on each host; quote a wildcard, so that the hosts expand it
    #[arg(value_name = "SOURCE", required = true, value_hint = ValueHint::AnyPath)]
    sources: Vec<PathBuf>,

    /// The folder here that they go into
    #[arg(value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    target: PathBuf,
}

impl Copy {
    pub fn run(mut self) -> Result<ExitCode> {
        let target = if self.paths.len() > 1 { self.paths.pop() } else { None };
        target.as_deref().map(refuse_host_prefix).transpose()?;
        let sources =
            Sources::new(&self.paths, target.as_deref(), &here()?, Distribution::Everywhere)?;
        self.flags.transfer(Direction::Out, |tree, observer| sources.send(tree, observer))
    }
}

impl Scatter {
    pub fn run(self) -> Result<ExitCode> {
        refuse_host_prefix(&self.target)?;
        let sources =
            Sources::new(&self.sources, Some(&self.target), &here()?, Distribution::InTurn)?;
        self.flags.transfer(Direction::Out, |tree, observer| sources.send(tree, observer))
    }
}

impl Gather {
    pub fn run(self) -> Result<ExitCode> {
        let gathering = Gathering {
            sources: self.sources,
            working_folder: here()?,
            target: self.target,
            layout: if self.merge { Layout::Merged } else { Layout::ByHost },
        };
        self.flags.transfer(Direction::In, |tree, observer| {
            tidy_up_on_signals("")?;
            gathering.fetch(tree, observer)
        })
    }
}

impl Flags {
    fn transfer(
        &self,
        direction: Direction,
        work: impl FnOnce(&mut Tree, &mut dyn FnMut(Progress)) -> Result<Report, muster_files::Error>,
    ) -> Result<ExitCode> {
        let machines = self.hosts.machines_to_visit()?;
        if matches!(machines, Machines::Here) && !self.hosts.local {
            bail!("no hosts are named\n  add --hosts a,b or --hostfile FILE");
        }
        let mut tree = machines.grow(&Settings { needs_all: false, ..self.hosts.settings()? })?;
        tree.broadcast(&Service::Files);
        let report = Bar::at_once().during(|observer| work(&mut tree, observer))?;
        if self.json {
            summary::print_json(&report)?;
        } else {
            summary::print(&report, direction);
        }
        Ok(if report.succeeded() { ExitCode::SUCCESS } else { OWN_FAILURE.into() })
    }
}

/// Whoever is used to scp writes `host:folder`, which would make a folder of that name.
fn refuse_host_prefix(target: &Path) -> Result<()> {
    if target.iter().next().is_some_and(|first| first.as_encoded_bytes().contains(&b':')) {
        let target = target.display();
        bail!(
            "the target {target} seems to name a host\n  \
             give the path alone and the hosts with --hosts, or write ./{target} if it is a path"
        );
    }
    Ok(())
}

pub fn here() -> Result<PathBuf> {
    working_folder().context("the working folder has been deleted")
}

/// A host's place for what is shipped to it.
pub fn holdings() -> Holdings {
    let store = |Folders { cache, data }| Store { cache, data, limit_bytes: Store::LIMIT_BYTES };
    Holdings::new(Folders::from_environment().map(store).map_err(|error| error.to_string()))
}

/// From now on, a signal that ends this process first removes its half-written files, and says
/// `farewell`. It starts a thread, so the process may not fork afterwards.
pub fn tidy_up_on_signals(farewell: &'static str) -> std::io::Result<()> {
    let fatal = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM].map(Signal::as_raw);
    let fatal: Vec<_> = fatal.into_iter().filter(|signal| !signals::is_ignored(*signal)).collect();
    let queue = SignalQueue::new(&fatal)?;
    let watch = move || {
        loop {
            let _ = poll(&mut [PollFd::new(&queue, PollFlags::IN)], None);
            if let Some(received) = queue.take() {
                muster_files::remove_temporaries_and(|| {
                    summary::tell(farewell);
                    signals::suffer(received.signal);
                });
            }
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}
