//! Writes a trace or a profile in other tools' formats, and reads PICL's.
//!
//! Each format is written as the replay goes, so memory does not grow with the number of events. One that needs
//! another order goes through a temporary file.
#![deny(unsafe_code)]

mod csv;
mod destination;
mod operation;
mod otf2;
mod perfetto;
pub mod picl;
mod pprof;
mod protobuf;
mod requests;
mod spill;

use std::path::Path;

use anyhow::{Result, ensure};
use muster_analysis::Run;

use destination::Destination;
use picl::Seating;

/// What can be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    Perfetto,
    Otf2,
    Picl,
    Pprof,
    Csv,
}

impl Format {
    /// Each with its name, and the extensions that stand for it.
    pub const ALL: [(Format, &str, &[&str]); 5] = [
        (Format::Perfetto, "perfetto", &["pftrace", "perfetto-trace", "perfetto"]),
        (Format::Otf2, "otf2", &["otf2"]),
        (Format::Picl, "picl", &["trf"]),
        (Format::Pprof, "pprof", &["pprof"]),
        (Format::Csv, "csv", &["csv"]),
    ];

    /// The one of that name.
    pub fn named(name: &str) -> Option<Format> {
        Format::ALL.iter().find(|it| it.1 == name).map(|it| it.0)
    }

    /// The one that a file's extension stands for.
    pub fn of_path(path: &Path) -> Option<Format> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        Format::ALL.iter().find(|it| it.2.contains(&&*extension)).map(|it| it.0)
    }
}

/// Writes it as PICL, with its tasks on as few processors as it has asked for.
pub fn export_seated(run: &Run, input: &Path, output: &Path) -> Result<Seating> {
    check_contents(run, Format::Picl)?;
    let seating = Seating::of(run)?;
    ensure!(
        seating.task_count() > 0,
        "no task was recorded\n  call pg_tids(\"y\") in each, and compile with -DUSE_PGTRACE"
    );
    let destination = Destination::open(input, output, true)?;
    destination.fill(|out, folder| picl::write(run, Some(&seating), out, folder))?;
    Ok(seating)
}

fn check_contents(run: &Run, format: Format) -> Result<()> {
    ensure!(!run.ranks.is_empty(), "it ends before any rank has started");
    ensure!(
        run.trace.run.has_events || format == Format::Pprof,
        "it is a profile, which has no events\n  \
         export its samples:  --format pprof\n  \
         record the events:   muster run --trace FILE"
    );
    Ok(())
}

/// Writes the run that was read from `input`. An `output` of `-` is standard output.
pub fn export(run: &Run, format: Format, input: &Path, output: &Path) -> Result<()> {
    check_contents(run, format)?;
    let open = |is_text| Destination::open(input, output, is_text);
    match format {
        Format::Perfetto => open(false)?.fill(|out, _| perfetto::write(run, out)),
        Format::Otf2 => otf2::write(run, input, output),
        Format::Picl => open(true)?.fill(|out, folder| picl::write(run, None, out, folder)),
        Format::Pprof => open(false)?.fill(|out, _| pprof::write(run, out)),
        Format::Csv => open(true)?.fill(|out, _| csv::write(run, out)),
    }
}
