//! PGPVM2's `PGSORT`, and ParaGraph's `PG`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use muster_analysis::Run;
use muster_analysis::report::counted;
use muster_export::export_seated;

use crate::table::print_lines;
use crate::view::View;

/// Turn a PVM program's recording into FILE.trf, with its tasks on the processors that it asked for
#[derive(Parser)]
#[command(name = "PGSORT")]
struct Sort {
    /// What pg_startadmin or `muster run --trace` has written, such as /tmp/pgfile.1000
    file: PathBuf,
}

/// Show what PGSORT has written, or any other trace, in a browser
#[derive(Parser)]
#[command(name = "PG")]
struct Show {
    #[command(flatten)]
    view: View,
}

pub fn sort(arguments: &[OsString]) -> Result<ExitCode> {
    let input = Sort::parse_from(arguments).file;
    let mut output = input.clone();
    output.as_mut_os_string().push(".trf");
    let trace = crate::report::open(&input)?;
    let seating = export_seated(&Run::of(&trace), &input, &output)
        .with_context(|| format!("cannot turn {} into {}", input.display(), output.display()))?;
    crate::export::warn_if_partial(&trace, &input);
    let processors = counted(seating.processor_count as u64, "processor");
    if seating.peak_count > seating.processor_count {
        eprintln!(
            "warning: {0} tasks ran at once, so some share one of the {processors}; \
             with a limit of {0} in pg_startadmin none would",
            seating.peak_count
        );
    }
    let tasks = counted(seating.task_count() as u64, "task");
    print_lines(vec![format!("{}: {tasks} on {processors}", output.display())])
}

pub fn show(arguments: &[OsString]) -> Result<ExitCode> {
    Show::parse_from(arguments).view.run()
}
