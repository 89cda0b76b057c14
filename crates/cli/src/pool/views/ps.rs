//! `muster ps`.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueHint};
use muster_cluster::shown_bytes;
use muster_sched::JobId;
use serde::Serialize;

use super::entries::{JobEntry, ProcessEntry, SilentNode, job_state_word};
use super::inquiry::{Census, Inquiry};
use super::wording::{cut, folded, or_dash, span};
use crate::pool::PoolFlag;
use crate::table::{self, print_json, print_lines, tamed};
use crate::transfer::summary::tell;

pub const HEADINGS: [&str; 11] = [
    "job",
    "user",
    "state",
    "partition",
    "ranks",
    "nodes",
    "elapsed",
    "status",
    "cpu",
    "peak",
    "command",
];

/// The most characters of a job's nodes, and of its command, unless the job was asked for by id.
const NODES_WIDTH: usize = 32;
const COMMAND_WIDTH: usize = 100;

/// How far back `--all` and `--user` look, unless `--last` goes further.
const USUAL_HISTORY: usize = 10_000;

#[derive(Args)]
pub struct Ps {
    /// Only these jobs, ended or not
    #[arg(value_name = "JOB", value_delimiter = ',')]
    jobs: Vec<JobId>,

    /// Add the jobs that have ended, latest first
    #[arg(short, long)]
    all: bool,

    /// Add only the last N of those
    #[arg(long, value_name = "N", conflicts_with = "jobs")]
    last: Option<usize>,

    /// Only this user's jobs
    #[arg(short, long, value_name = "NAME", value_hint = ValueHint::Username)]
    user: Option<String>,

    /// List each job's processes
    #[arg(long)]
    ranks: bool,

    /// Print the list as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pool: PoolFlag,
}

#[derive(Serialize)]
struct Listing<'a> {
    pool: &'a str,
    load_server: Option<&'a str>,
    jobs: &'a [JobEntry],
    processes: Option<&'a [ProcessEntry]>,
    silent_nodes: Option<&'a [SilentNode]>,
}

impl Ps {
    pub fn run(self) -> Result<ExitCode> {
        let pool = self.pool.find()?;
        let mut inquiry = Inquiry::open(&pool)?;
        let jobs = self.select(&mut inquiry)?;
        let census = self.ranks.then(|| Census::of_jobs(&pool, &jobs, &inquiry.nodes()?));
        let census = census.transpose()?;
        if self.json {
            return print_json(&Listing {
                pool: &pool.home.name,
                load_server: inquiry.load_server(),
                jobs: &jobs,
                processes: census.as_ref().map(|census| &census.processes[..]),
                silent_nodes: census.as_ref().map(|census| &census.silent_nodes[..]),
            });
        }
        let is_whole = !self.jobs.is_empty();
        let rows = table::lines(&HEADINGS, jobs.iter().map(|job| row(job, is_whole)));
        let notes = [None].into_iter().chain(jobs.iter().map(JobEntry::note));
        let mut lines = Vec::new();
        for (row, note) in rows.into_iter().zip(notes) {
            lines.push(row);
            lines.extend(note.map(|note| format!("  {note}")));
        }
        if let Some(census) = &census {
            lines.push(String::new());
            lines.extend(process_table(census, &jobs));
            name_silent_nodes(census);
        }
        print_lines(lines)
    }

    fn select(&self, inquiry: &mut Inquiry) -> Result<Vec<JobEntry>> {
        let is_wanted = |job: &JobEntry| self.user.as_ref().is_none_or(|user| *user == job.user);
        if !self.jobs.is_empty() {
            let jobs: Result<Vec<_>, _> = self.jobs.iter().map(|id| inquiry.job(id)).collect();
            return Ok(jobs?.into_iter().filter(is_wanted).collect());
        }
        let count = self.last.unwrap_or(if self.all { USUAL_HISTORY } else { 0 });
        // One user's last jobs may lie anywhere in the history.
        let history =
            if count > 0 && self.user.is_some() { count.max(USUAL_HISTORY) } else { count };
        let mut jobs = inquiry.jobs(history)?;
        let live_count =
            |jobs: &[JobEntry]| jobs.iter().take_while(|it| it.ended_at.is_none()).count();
        if self.last.is_none() && jobs.len() - live_count(&jobs) >= USUAL_HISTORY {
            tell(&format!("muster: this is the last {USUAL_HISTORY} jobs; --last goes further\n"));
        }
        jobs.retain(is_wanted);
        jobs.truncate(live_count(&jobs).saturating_add(count));
        Ok(jobs)
    }
}

/// A job's cells, for [`HEADINGS`].
pub fn row(job: &JobEntry, is_whole: bool) -> Vec<String> {
    let fit = |text, width| if is_whole { text } else { cut(text, width) };
    let if_ended = |figure| job.ended_at.as_ref().map(|_| or_dash(figure)).unwrap_or_default();
    vec![
        job.id.clone(),
        job.user.clone(),
        job_state_word(job.state).to_owned(),
        or_dash(job.partition.as_ref()),
        job.ranks.to_string(),
        or_dash(Some(fit(folded(&job.nodes), NODES_WIDTH))),
        span(job.elapsed_seconds),
        if_ended(job.status.map(|status| status.to_string())),
        if_ended(job.cpu_seconds.map(span)),
        if_ended(job.peak_memory_bytes.map(shown_bytes)),
        fit(job.command_line(), COMMAND_WIDTH),
    ]
}

pub fn process_table(census: &Census, jobs: &[JobEntry]) -> Vec<String> {
    let users: HashMap<_, _> = jobs.iter().map(|job| (&job.id, &job.user)).collect();
    let row = |process: &ProcessEntry| {
        vec![
            process.job.clone(),
            or_dash(users.get(&process.job)),
            or_dash(process.rank),
            process.node.clone(),
            process.pid.to_string(),
            process.state.to_string(),
            span(process.elapsed_seconds),
            span(process.cpu_seconds),
            shown_bytes(process.memory_bytes),
            process.name.clone(),
        ]
    };
    let headings =
        ["job", "user", "rank", "node", "pid", "state", "elapsed", "cpu", "memory", "program"];
    table::lines(&headings, census.processes.iter().map(row))
}

pub fn name_silent_nodes(census: &Census) {
    let mut by_problem: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for SilentNode { name, problem } in &census.silent_nodes {
        by_problem.entry(problem).or_default().push(name);
    }
    for (problem, names) in by_problem {
        let line = format!("the processes on {} are not listed: {problem}", folded(names));
        tell(&format!("muster: {}\n", tamed(&line)));
    }
}
