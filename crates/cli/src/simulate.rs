//! `muster simulate`: how the batch scheduler would have done on a trace of jobs.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use muster_sched::policy::Policy;
use muster_sched::workload::{Trace, replay};
use serde::Serialize;

use crate::table::{print_json, print_lines};

/// It is about ten million jobs.
const MAX_TRACE_BYTES: usize = 1 << 30;

#[derive(Args)]
pub struct Simulate {
    /// A trace in the Standard Workload Format
    #[arg(value_name = "FILE.swf")]
    file: PathBuf,
    /// How jobs are ordered and backfilled
    #[arg(long, value_enum, default_value = "default", ignore_case = true)]
    policy: PolicyName,
    /// The machine's size, in the place of the trace's MaxProcs or MaxNodes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    slots: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum PolicyName {
    /// In the order of arrival
    Fcfs,
    /// The same, but later jobs start if they do not delay the first
    Easy,
    /// The one that a pool uses
    Default,
}

#[derive(Serialize)]
struct Figures {
    jobs: usize,
    bounded_slowdown: f64,
    longest_wait_seconds: u64,
}

impl Simulate {
    pub fn run(self) -> Result<ExitCode> {
        let file = self.file.display();
        let bytes = muster_agent::read_start(&self.file, MAX_TRACE_BYTES + 1)
            .with_context(|| format!("cannot read {file}"))?;
        ensure!(bytes.len() <= MAX_TRACE_BYTES, "{file} is over 1 GiB; replay a part of it");
        let trace = Trace::parse(&bytes)
            .with_context(|| format!("{file} is not in the Standard Workload Format"))?;
        ensure!(
            !trace.jobs.is_empty(),
            "{file} has no job with a run time, a size and an estimate (fields 4, 8 or 5, and 9)"
        );
        let slots = self.slots.or(trace.slots).with_context(|| {
            format!("{file} has no MaxProcs or MaxNodes; give the machine's size with --slots N")
        })?;
        let policy = match self.policy {
            PolicyName::Fcfs => Policy::Fcfs,
            PolicyName::Easy => Policy::Easy,
            PolicyName::Default => Policy::Default,
        };
        let outcome = replay(&trace.jobs, slots, policy);
        ensure!(
            outcome.jobs > 0,
            "no job of {file} fits in {slots} slots; give more with --slots N"
        );
        let figures = Figures {
            jobs: outcome.jobs,
            bounded_slowdown: outcome.bounded_slowdown,
            longest_wait_seconds: outcome.longest_wait_ms.div_ceil(1000),
        };
        if self.json {
            return print_json(&figures);
        }
        let too_wide = trace.jobs.len() - figures.jobs;
        let wait = humantime::format_duration(Duration::from_secs(figures.longest_wait_seconds));
        print_lines([
            format!("jobs              {} on {slots} slots", figures.jobs),
            format!("left out          {} incomplete, {too_wide} too wide", trace.incomplete),
            format!("bounded slowdown  {:.1}", figures.bounded_slowdown),
            format!("longest wait      {wait}"),
        ])
    }
}
