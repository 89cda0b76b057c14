//! `muster view`.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufWriter, Write, stdout};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressStyle};
use muster_analysis::Run;
use muster_analysis::report::{shown_seconds, shown_size};
use muster_atlas::Atlas;
use muster_prefix::Folders;
use muster_trace_file::Trace;
use muster_web::{MAX_PAGE_BYTES, SingleFile, Viewer};
use tempfile::NamedTempFile;

use crate::serving::ServeFlags;

const INDEX_FOLDER: &str = "indexes-v1";
const INDEXES_KEPT: usize = 4;
/// A smaller trace is indexed in a moment, so its index is not kept.
const KEPT_FROM_BYTES: u64 = 4 << 20;

#[derive(Args)]
pub struct View {
    /// What `muster run --trace` or `--profile` has written, or a PICL trace
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Write one self-contained page of at most 16 MiB, and serve nothing
    #[arg(short, long, value_name = "PAGE.html", value_hint = ValueHint::FilePath)]
    #[arg(conflicts_with_all = ["port", "no_open"])]
    output: Option<PathBuf>,

    #[command(flatten)]
    serving: ServeFlags,
}

impl View {
    pub fn run(self) -> Result<ExitCode> {
        let viewer = viewer_of(&self.file)?;
        let Some(output) = self.output else {
            return self.serving.serve("", &|request| viewer.answer(request));
        };
        let identity = |path: &Path| fs::metadata(path).map(|it| (it.dev(), it.ino())).ok();
        ensure!(
            identity(&output) != identity(&self.file),
            "{} is the trace itself; name another file",
            output.display()
        );
        let limit = shown_size(MAX_PAGE_BYTES as u64);
        let SingleFile { html, finest_ns } = SingleFile::of(&viewer).with_context(|| {
            format!("not even a summary of this run fits in {limit}; leave out -o to serve it")
        })?;
        let written = if output == Path::new("-") {
            stdout().write_all(html.as_bytes())
        } else {
            fs::write(&output, html)
        };
        written.with_context(|| format!("cannot write {}", output.display()))?;
        if let Some(finest) = finest_ns.map(|ns| shown_seconds(ns as f64 / 1e9)) {
            eprintln!(
                "note: to stay within {limit}, the page sums up all that is shorter than {finest}"
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Reads a trace or a profile, and indexes it unless that has been done.
pub fn viewer_of(path: &Path) -> Result<Viewer> {
    let facts = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    let trace = crate::report::open(path)?;
    let failure = || format!("cannot index {}", path.display());
    let atlas = if facts.len() < KEPT_FROM_BYTES {
        let file = tempfile::tempfile().with_context(failure)?;
        index(&trace, &file).with_context(failure)?
    } else {
        kept_index(&trace, &facts).with_context(failure)?
    };
    Ok(Viewer { atlas, sources: trace.sources })
}

fn kept_index(trace: &Trace, facts: &fs::Metadata) -> Result<Atlas> {
    // Another build may read the same trace better.
    let build = fs::metadata("/proc/self/exe").and_then(|it| it.modified()).ok();
    let identity = (facts.ino(), facts.len(), facts.modified()?, trace.run.started_unix_ms, build);
    let all = Folders::from_environment()?.cache.join(INDEX_FOLDER);
    let folder = all.join(format!(
        "{:016x}",
        BuildHasherDefault::<DefaultHasher>::default().hash_one(identity)
    ));
    let path = folder.join("index");
    if let Ok(atlas) = File::open(&path).and_then(|file| Atlas::open(&file)) {
        let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        return Ok(atlas);
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    muster_prefix::prune(&all, INDEXES_KEPT, &folder);
    // One that was interrupted is as large as it had got.
    fs::read_dir(&folder)?.flatten().for_each(|entry| _ = fs::remove_file(entry.path()));
    let file = NamedTempFile::new_in(&folder)?;
    let atlas = index(trace, file.as_file())
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    // If another `muster view` has just removed it, this one still has it open.
    let _ = file.persist(path);
    Ok(atlas)
}

fn index(trace: &Trace, file: &File) -> Result<Atlas> {
    let style = ProgressStyle::with_template("indexing: {human_pos} events, {elapsed}")?;
    let progress = ProgressBar::no_length().with_style(style);
    let mut writer = BufWriter::with_capacity(1 << 20, file);
    let outcome = muster_atlas::write(&Run::of(trace), &mut writer, &mut |count| {
        progress.set_position(count)
    });
    progress.finish_and_clear();
    outcome.and_then(|()| writer.flush())?;
    Ok(Atlas::open(file)?)
}
