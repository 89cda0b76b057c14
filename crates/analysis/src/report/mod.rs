//! Where a run's time went. These types are `muster report --json`, so a field is never renamed.
//!
//! A rank's `id` is as `--label` prints it. Times of sites, regions and waits are sums over the ranks.
#![allow(missing_docs)]

mod comparison;
mod critical_path;
mod findings;
mod hosts;
mod hot;
mod totals;
mod waits;
mod words;

use muster_trace_file::{Cut, Frame};
use serde::Serialize;

use crate::{Library, Repairs, Run, WaitKind, replay};
pub use comparison::{Change, Comparison};
pub use critical_path::Leg;
pub use hot::sampled_stacks;
use totals::Totals;
use waits::Waits;
pub use words::{counted, shown_ranks, shown_seconds, shown_size};

const SPAWN: &str = "pvm_spawn";

#[derive(Debug, Serialize)]
pub struct Report {
    /// The ranks' mean time of computing, over the largest. It is `None` if no rank was recorded.
    pub load_balance: Option<f64>,
    /// That largest, over the run's length.
    pub communication_efficiency: Option<f64>,
    /// From the first end of `MPI_Init` to the last start of `MPI_Finalize`.
    pub run_seconds: f64,
    pub command: Vec<String>,
    /// Whose calls were recorded: `MPI`, `PVM`, or `PICL` for a file of that format.
    pub library: &'static str,
    pub exit_status: Option<u8>,
    /// A profile has none, and so cannot tell waiting from communicating.
    pub has_events: bool,
    pub event_count: u64,
    /// What the file lacks, and how far its clocks can be trusted.
    pub notes: Vec<String>,
    /// The costliest first, as in all lists that follow.
    pub findings: Vec<Finding>,
    pub ranks: Vec<RankTimes>,
    pub waits: Vec<WaitTotal>,
    pub critical_path: Vec<PathShare>,
    pub call_sites: Vec<CallSite>,
    pub regions: Vec<Region>,
    /// Those that were built with `-finstrument-functions`.
    pub routines: Vec<Region>,
    pub message_sizes: Vec<SizeClass>,
    pub functions: Vec<Hot>,
    pub lines: Vec<Hot>,
    pub hosts: Vec<Host>,
}

/// What is not known is empty, or 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Location {
    pub function: String,
    pub file: String,
    pub line: u32,
    /// That line's text.
    pub source: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// A [`WaitKind`], or `unfinished`, `imbalance`, `idle`, `small_messages`, `transfer`, `file_access` or `time_in_mpi`.
    pub kind: &'static str,
    pub text: String,
    pub advice: String,
    /// Summed over its ranks.
    pub seconds: f64,
    /// Of all ranks' time.
    pub share: f64,
    pub ranks: Vec<String>,
    pub causes: Vec<String>,
    pub location: Option<Location>,
}

#[derive(Debug, Serialize)]
pub struct RankTimes {
    pub id: String,
    pub host: String,
    pub computing_seconds: f64,
    pub communicating_seconds: f64,
    pub waiting_seconds: f64,
    pub paused_seconds: f64,
    /// How long others have waited for it.
    pub caused_seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct WaitTotal {
    pub kind: WaitKind,
    pub call: String,
    pub location: Location,
    pub seconds: f64,
    /// Those that had a fair part of it.
    pub ranks: Vec<String>,
    /// The few largest.
    pub causes: Vec<Cause>,
}

/// A rank that came late to a call.
#[derive(Debug, Serialize)]
pub struct Cause {
    pub rank: String,
    pub call: String,
    pub location: Location,
    pub seconds: f64,
}

/// Time in which one rank, on its way to a call, kept the run from ending sooner.
pub type PathShare = Cause;

#[derive(Debug, Serialize)]
pub struct CallSite {
    pub call: String,
    pub location: Location,
    pub count: u64,
    pub seconds: f64,
    pub waiting_seconds: f64,
    pub bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Region {
    pub name: String,
    pub count: u64,
    pub seconds: f64,
    /// Less the regions within it. A routine's MPI calls are its own.
    pub own_seconds: f64,
    pub mpi_seconds: f64,
    /// The rank that spent longest in it outside MPI, and that time.
    pub slowest_rank: String,
    pub slowest_seconds: f64,
}

/// Messages of up to so many bytes, which is a power of 2, and of more than half that.
#[derive(Debug, Serialize)]
pub struct SizeClass {
    pub most_bytes: u64,
    pub count: u64,
    pub bytes: u64,
}

/// A function or a line, by its samples.
#[derive(Debug, Serialize)]
pub struct Hot {
    pub location: Location,
    /// In it. A line has the time of the libraries that it calls too.
    pub seconds: f64,
    /// Of all samples.
    pub share: f64,
    /// With all that it calls.
    pub total_seconds: f64,
}

/// All that ran on it counts.
#[derive(Debug, Serialize)]
pub struct Host {
    pub name: String,
    pub busy_share: f64,
    pub peak_memory_bytes: u64,
    pub page_faults: u64,
    pub major_page_faults: u64,
    pub context_switches: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    pub clock_drift_ppm: f64,
    pub clock_error_seconds: f64,
}

impl Report {
    /// With `only`, the sites, regions, routines, sizes, functions and lines are that rank's alone.
    pub fn of(run: &Run, only: Option<u32>) -> Report {
        Report::with_path(run, only).0
    }

    /// The same, with each leg of the critical path.
    pub fn with_path(run: &Run, only: Option<u32>) -> (Report, Vec<Leg>) {
        let mut waits = Waits::new(run);
        let (tallies, repairs) = replay(run, &mut waits);
        let of_threads = run.threads.iter().map(|it| it.process).zip(&tallies);
        let of_agents = run
            .processes
            .iter()
            .enumerate()
            .flat_map(|(number, it)| it.file.tallies.iter().map(move |it| (number, it)));
        let totals = Totals::of(run, of_threads, of_agents, waits.waited_by_thread());
        waits.add_final(&totals);
        let (functions, lines) = hot::functions_and_lines(run, only);
        let (load_balance, communication_efficiency) = totals.efficiencies().unzip();
        let legs = waits.path.legs(run, &totals);
        let report = Report {
            load_balance,
            communication_efficiency,
            run_seconds: seconds(totals.run_ns()),
            command: run.trace.run.command.clone(),
            library: run.library.name(),
            exit_status: run.trace.ending.status,
            has_events: run.trace.run.has_events,
            event_count: totals.event_count,
            notes: notes(run, &totals, repairs),
            findings: findings::find(run, &totals, &waits),
            ranks: totals.rank_times(&waits),
            waits: waits.totals(),
            critical_path: critical_path::shares(run, &legs),
            call_sites: totals.call_sites(&waits, only),
            regions: totals.regions(crate::SiteKind::Region, only),
            routines: totals.regions(crate::SiteKind::Routine, only),
            message_sizes: totals.sizes(only),
            functions,
            lines,
            hosts: hosts::summarise(run),
        };
        (report, legs)
    }
}

fn notes(run: &Run, totals: &Totals, repairs: Repairs) -> Vec<String> {
    let (trace, ending) = (run.trace, run.trace.ending);
    let silent = Vec::from_iter(
        (0..run.ranks.len() as u32).filter(|&it| totals.ranks[it as usize].span.is_none()),
    );
    let has_samples = trace.agents.iter().any(|it| !it.stacks.is_empty());
    let is_whole = ending.status.is_some() && ending.cut.is_none() && !trace.is_damaged();
    // A converted file has no agents of its own, and so no vitals.
    let is_lost = |agent: &muster_trace_file::Agent| !agent.has_ended && !agent.vitals.is_empty();
    let lost = Vec::from_iter(
        (0..)
            .zip(&run.ranks)
            .filter(|(_, it)| is_lost(&trace.agents[it.agent]))
            .map(|(rank, _)| rank),
    );
    let places = || trace.agents.iter().flat_map(|it| &it.places).flat_map(|it| &it.frames);
    let notes = [
        ending.cut.map(|cut| {
            let cause = if cut == Cut::Limit { "reached its size limit" } else { "could not be written" };
            let (time, size) = (shown_seconds(seconds(ending.cut_at_ns)), shown_size(ending.dropped_bytes));
            format!("the file {cause} after {time}; the {size} that came later were dropped, and all figures leave them out")
        }),
        ending.status.is_none().then(|| "the file stops before the run's end, and is read as far as it goes".to_owned()),
        trace.is_damaged().then(|| "the file is cut off or damaged, and is read as far as it goes".to_owned()),
        (is_whole && !lost.is_empty()).then(|| format!("the record of {} stops early, as when a host is lost", shown_ranks(run, &lost))),
        (!silent.is_empty() && (silent.len() < run.ranks.len() || !has_samples)).then(|| {
            let cause = match run.library {
                Library::Pvm => "; a task is recorded from its first call, or after pg_startadmin from its pg_tids",
                _ => "; the recorder sees no static program, and none that replaces LD_PRELOAD or closes all descriptors",
            };
            format!("no call or region was recorded of {}{}", shown_ranks(run, &silent), if is_whole && lost.is_empty() { cause } else { "" })
        }),
        (places().next().is_some() && places().all(|it| it.line == 0)).then(|| "for source lines, compile with -g and do not strip".to_owned()),
        (repairs.unpaired_count > 0).then(|| {
            format!("{} could not be paired, as when the sender was paused or is not in the file; waits for them count as communicating", counted(repairs.unpaired_count, "message"))
        }),
        (repairs.longest_stretch_ns >= 1000).then(|| {
            let longest = shown_seconds(seconds(repairs.longest_stretch_ns));
            format!("so that no message arrives before it was sent, {} were made longer, by at most {longest}", counted(repairs.stretched_count, "call"))
        }),
    ];
    notes.into_iter().flatten().collect()
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// The costliest first. Ties keep their order.
fn by_cost<Row>(rows: impl IntoIterator<Item = Row>, cost: impl Fn(&Row) -> f64) -> Vec<Row> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|one, other| cost(other).total_cmp(&cost(one)));
    rows
}

impl Location {
    fn of(run: &Run, Frame { function, file, line }: &Frame) -> Location {
        let text = run.trace.sources.get(file).zip(line.checked_sub(1));
        let source = text.and_then(|(text, position)| text.lines().nth(position as usize));
        let source = source.map(|it| it.trim().chars().take(200).collect());
        Location { function: function.clone(), file: file.clone(), line: *line, source }
    }

    fn of_site(run: &Run, site: u32) -> Location {
        Location::of(run, &run.sites[site as usize].frame)
    }
}

/// As short as it can be: `solver.c:88`, or else the function.
impl std::fmt::Display for Location {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.line {
            0 if self.function.is_empty() => formatter.write_str("an unknown place"),
            0 => formatter.write_str(&self.function),
            line => {
                write!(formatter, "{}:{line}", self.file.rsplit('/').next().unwrap_or_default())
            }
        }
    }
}

impl Cause {
    fn of(run: &Run, rank: u32, site: u32, nanoseconds: u64) -> Cause {
        let (rank, call) =
            (run.ranks[rank as usize].to_string(), run.sites[site as usize].name.clone());
        Cause { rank, call, location: Location::of_site(run, site), seconds: seconds(nanoseconds) }
    }
}
