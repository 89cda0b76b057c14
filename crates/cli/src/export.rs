//! `muster export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueHint};
use muster_analysis::Run;
use muster_export::{Format, export};
use muster_trace_file::Trace;

#[derive(Args)]
pub struct Export {
    /// What `muster run --trace` or `--profile` has written, or a PICL trace
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Not needed if OUT ends in .pftrace, .otf2, .trf, .pprof or .csv
    #[arg(long, value_parser = PossibleValuesParser::new(Format::ALL.map(|it| it.1)))]
    format: Option<String>,

    /// The file to write, or - for standard output; for OTF2, an anchor file or a folder
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::AnyPath)]
    output: PathBuf,
}

impl Export {
    pub fn run(self) -> Result<ExitCode> {
        let (input, output) = (self.file.display(), self.output.display());
        let format = self.format.as_deref().map_or(Format::of_path(&self.output), Format::named);
        let format = format.with_context(|| {
            let names = Format::ALL.map(|it| it.1).join("|");
            format!("the name {output} does not tell the format; add --format {names}")
        })?;
        let trace = crate::report::open(&self.file)?;
        export(&Run::of(&trace), format, &self.file, &self.output)
            .with_context(|| format!("cannot export {input} to {output}"))?;
        warn_if_partial(&trace, &self.file);
        Ok(ExitCode::SUCCESS)
    }
}

pub fn warn_if_partial(trace: &Trace, path: &Path) {
    if trace.is_damaged() || trace.ending.cut.is_some() || trace.ending.status.is_none() {
        eprintln!(
            "warning: {} lacks part of its run, and so does the export; `muster report` says why",
            path.display()
        );
    }
}
