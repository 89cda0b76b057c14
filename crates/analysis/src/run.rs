//! A file's ranks, threads, sites and communicators, under numbers that hold for all of it.
#![allow(missing_docs)]

use std::collections::BTreeMap;

use foldhash::HashMap;
use muster_trace::Part;
use muster_trace_file::{self as file, Frame, Place, Trace};

use crate::clocks::Clock;
use crate::communicators::{Communicator, Registry};
use crate::paths::Paths;

/// Code from these places is inlined into a program, but is not its author's.
const LIBRARY_SOURCES: [&str; 4] = ["/usr/include/", "/usr/lib/", "/rustc/", "/.cargo/"];

/// The call that stands for the time in which a PICL file's processor had nothing to run.
pub const IDLE: &str = "idle";

pub struct Run<'a> {
    pub trace: &'a Trace,
    /// The first job's, and then those of each spawned one.
    pub ranks: Vec<Rank>,
    /// One for each agent.
    pub clocks: Vec<Clock>,
    pub processes: Vec<Process<'a>>,
    pub threads: Vec<Thread<'a>>,
    /// The first stands for any that the file does not name.
    pub sites: Vec<Site>,
    pub library: Library,
    pub communicators: Vec<Communicator>,
    /// Each member's place in `ranks`, if it is of this run.
    pub groups: Vec<Vec<Option<u32>>>,
    pub(crate) paths: Paths<'a>,
    numbers: HashMap<(u32, u32), u32>,
}

pub struct Rank {
    pub job: u32,
    pub rank: u32,
    pub agent: usize,
}

/// A rank has several if it runs several programs.
pub struct Process<'a> {
    pub rank: u32,
    pub file: &'a file::Process,
    sites: Vec<u32>,
    communicators: Vec<(u32, u32)>,
}

pub struct Thread<'a> {
    pub rank: u32,
    pub process: usize,
    pub lane: &'a file::Lane,
}

/// A line that calls a function of the library's, a region, or a routine.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub kind: SiteKind,
    pub name: String,
    /// The caller's, or the routine's own.
    pub frame: Frame,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SiteKind {
    Call,
    Region,
    Routine,
}

/// Whose calls were recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Mpi,
    Pvm,
    /// A converted file's calls have only the names of its events.
    Picl,
}

impl Library {
    fn of(sites: &[Site]) -> Library {
        let calls = || sites.iter().filter(|it| it.kind == SiteKind::Call).map(|it| &it.name);
        if calls().next().is_none() || calls().any(|it| it.starts_with("MPI")) {
            Library::Mpi
        } else if calls().any(|it| it.starts_with("pvm_") || it.starts_with("pg_")) {
            Library::Pvm
        } else {
            Library::Picl
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Library::Mpi => "MPI",
            Library::Pvm => "PVM",
            Library::Picl => "PICL",
        }
    }
}

impl<'a> Run<'a> {
    pub fn of(trace: &'a Trace) -> Run<'a> {
        let mut agents = BTreeMap::new();
        for (number, agent) in trace.agents.iter().enumerate() {
            agents.extend(agent.info.ranks.iter().map(|&rank| ((agent.info.job, rank), number)));
        }
        let numbers = HashMap::from_iter(agents.keys().copied().zip(0..));
        let ranks = Vec::from_iter(agents.into_iter().map(|((job, rank), agent)| Rank {
            job,
            rank,
            agent,
        }));
        let mut sites =
            vec![Site { kind: SiteKind::Call, name: "(unknown)".into(), frame: Frame::default() }];
        let (mut site_numbers, mut registry) = (HashMap::default(), Registry::new(trace, &numbers));
        let (mut processes, mut threads, paths) = (Vec::new(), Vec::new(), Paths::of(trace));
        for agent in &trace.agents {
            let mut positions = Vec::new();
            for process in &agent.processes {
                let rank = numbers.get(&(agent.info.job, process.rank)).copied();
                positions.push(rank.map(|rank| (rank, processes.len())));
                let mut number = |site: &file::Site| {
                    let place = site.place.map(|it| agent.places.get(it as usize));
                    *site_numbers.entry(Site::of(&site.name, place, &paths)).or_insert_with_key(
                        |site| {
                            sites.push(site.clone());
                            sites.len() as u32 - 1
                        },
                    )
                };
                processes.extend(rank.map(|rank| Process {
                    rank,
                    file: process,
                    sites: process.sites.iter().map(&mut number).collect(),
                    communicators: registry.take(agent.info.job, &process.communicators),
                }));
            }
            let thread = |lane: &'a file::Lane| {
                positions[lane.process as usize].map(|(rank, process)| Thread {
                    rank,
                    process,
                    lane,
                })
            };
            threads.extend(agent.lanes.iter().filter_map(thread));
        }
        threads.sort_by_key(|it| (it.rank, it.process, it.lane.thread));
        let (Registry { groups, communicators, .. }, clocks) = (registry, Clock::of_each(trace));
        Run {
            trace,
            ranks,
            clocks,
            processes,
            threads,
            library: Library::of(&sites[1..]),
            sites,
            communicators,
            groups,
            paths,
            numbers,
        }
    }

    /// The place in `ranks` of a job's rank.
    pub fn number_of(&self, job: u32, rank: u32) -> Option<u32> {
        self.numbers.get(&(job, rank)).copied()
    }

    /// Whether all of that site's time is waiting, though for nobody.
    #[inline(always)]
    pub fn is_idle(&self, site: u32) -> bool {
        let is_named = |site: &Site| site.kind == SiteKind::Call && site.name == IDLE;
        self.library == Library::Picl && is_named(&self.sites[site as usize])
    }

    pub fn clock_of(&self, rank: u32) -> &Clock {
        &self.clocks[self.ranks[rank as usize].agent]
    }

    pub fn host_of(&self, rank: u32) -> &str {
        &self.trace.agents[self.ranks[rank as usize].agent].info.host
    }

    /// The communicator of a process's `part`, and its peer's place in `ranks`.
    #[inline(always)]
    pub fn ends_of(&self, process: &Process, part: &Part) -> Option<(u32, Option<u32>)> {
        let &(communicator, peers) = process.communicators.get(part.communicator as usize)?;
        Some((communicator, self.groups[peers as usize].get(part.peer as usize).copied().flatten()))
    }
}

impl Process<'_> {
    /// The run's number for one of its own.
    #[inline(always)]
    pub fn site(&self, own: u32) -> u32 {
        self.sites.get(own as usize).copied().unwrap_or(0)
    }
}

/// As `--label` names it.
impl std::fmt::Display for Rank {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.job {
            0 => write!(formatter, "{}", self.rank),
            job => write!(formatter, "{job}.{}", self.rank),
        }
    }
}

impl Site {
    fn of(name: &str, place: Option<Option<&Place>>, paths: &Paths) -> Site {
        let frame = place.flatten().map(|it| paths.unified(own_frame(it))).unwrap_or_default();
        match place {
            None => Site { kind: SiteKind::Region, name: name.to_owned(), frame },
            Some(_) if name.is_empty() => {
                Site { kind: SiteKind::Routine, name: frame.function.clone(), frame }
            }
            Some(_) => Site { kind: SiteKind::Call, name: name.to_owned(), frame },
        }
    }
}

/// The innermost frame that is the author's own.
fn own_frame(place: &Place) -> &Frame {
    place.frames.iter().find(|frame| is_own(frame)).unwrap_or(&place.frames[0])
}

pub(crate) fn is_own(frame: &Frame) -> bool {
    frame.line > 0 && !LIBRARY_SOURCES.iter().any(|folder| frame.file.contains(folder))
}
