//! `muster report`.

mod text;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use muster_analysis::report::Comparison;
use muster_analysis::{Report, Run};
use muster_export::picl;
use muster_trace_file::{Error, Trace};

use crate::table::{print_json, print_lines};

#[derive(Args)]
pub struct ReportCommand {
    /// What `muster run --trace` or `--profile` has written, or a PICL trace
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// A later run, to compare with the first
    #[arg(value_hint = ValueHint::FilePath)]
    later: Option<PathBuf>,

    /// Count only this rank's calls, messages, regions and samples
    #[arg(long)]
    rank: Option<String>,

    /// Show so many rows of each table
    #[arg(long, value_name = "N", default_value_t = 10, conflicts_with = "json")]
    top: usize,

    /// Print all of it, as JSON
    #[arg(long)]
    json: bool,
}

impl ReportCommand {
    pub fn run(self) -> Result<ExitCode> {
        let report = self.read(&self.file)?;
        match self.later.as_ref().map(|path| self.read(path)).transpose()? {
            None if self.json => print_json(&report),
            None => print_lines(text::report(&report, self.rank.as_deref(), self.top)),
            Some(later) if self.json => print_json(&Comparison::of(report, later)),
            Some(later) => print_lines(text::comparison(&Comparison::of(report, later), self.top)),
        }
    }

    fn read(&self, path: &Path) -> Result<Report> {
        let trace = open(path)?;
        let run = Run::of(&trace);
        let find = |id: &String| {
            let last = run.ranks.last().map_or("none".to_owned(), ToString::to_string);
            let position = run.ranks.iter().position(|rank| rank.to_string() == *id);
            position
                .with_context(|| format!("{} has no rank {id}; its last is {last}", path.display()))
        };
        Ok(Report::of(&run, self.rank.as_ref().map(find).transpose()?.map(|it| it as u32)))
    }
}

pub fn open(path: &Path) -> Result<Trace> {
    let read = |file: File| match Trace::open(file.try_clone()?) {
        Err(Error::Foreign) if picl::is_picl(path, &file) => picl::read(path, file),
        trace => Ok(trace?),
    };
    let trace = File::open(path).map_err(Into::into).and_then(read);
    trace.with_context(|| format!("cannot read {}", path.display()))
}
