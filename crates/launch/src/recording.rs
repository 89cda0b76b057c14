//! The files that a run's trace and profile go to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use muster_collector::{clock_name, read_source};
use muster_job::Recording;
use muster_trace::{SAMPLE_PERIOD_NS, now_ns};
use muster_trace_file::{Cut, Record, RunInfo, Trace, Vitals, Writer};
use muster_wire::Post;

/// The most source text that a file holds.
const MAX_SOURCE_BYTES: usize = 12 << 20;

struct Output {
    path: PathBuf,
    has_events: bool,
    /// An earlier trace is still in it until an agent has found the program.
    file: File,
    writer: Option<io::Result<Writer>>,
}

pub struct Files {
    outputs: Vec<Output>,
    run: RunInfo,
    limit_bytes: u64,
    numbers: BTreeMap<Post, u32>,
    /// A profile has only each agent's first and last, so that it does not grow.
    last_vitals: BTreeMap<u32, Vitals>,
    /// The source files that places have named, if they are wanted.
    named: Option<BTreeSet<String>>,
    stored: BTreeSet<String>,
    source_bytes: usize,
    /// The file that `pg_startadmin` has named, and its limit.
    pgpvm: Option<(PathBuf, u32)>,
}

impl Files {
    pub fn create(recording: &Recording) -> io::Result<Files> {
        let run = RunInfo {
            command: recording.command.clone(),
            started_unix_ms: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
                as u64,
            origin_ns: now_ns(),
            clock: clock_name(),
            has_events: false,
            sample_period_ns: recording.profile.as_ref().map(|_| SAMPLE_PERIOD_NS),
        };
        let create = |(path, has_events): (&PathBuf, bool)| {
            let named =
                |cause| io::Error::other(format!("cannot write {}: {cause}", path.display()));
            Ok(Output {
                path: path.clone(),
                has_events,
                file: open(path).map_err(named)?,
                writer: None,
            })
        };
        let paths =
            [recording.trace.as_ref().zip(Some(true)), recording.profile.as_ref().zip(Some(false))];
        let outputs = paths.into_iter().flatten().map(create).collect::<io::Result<_>>()?;
        let (numbers, last_vitals, stored, source_bytes) = Default::default();
        let named = (!recording.withholds_source).then(BTreeSet::new);
        Ok(Files {
            outputs,
            run,
            limit_bytes: recording.limit_bytes,
            numbers,
            last_vitals,
            named,
            stored,
            source_bytes,
            pgpvm: None,
        })
    }

    /// The trace is to be at `path` too, if that is not its own.
    pub fn serve_pgpvm(&mut self, path: PathBuf, processor_limit: u32) {
        self.pgpvm = Some((path, processor_limit));
    }

    pub fn write(&mut self, post: Post, mut record: Record) {
        if let Record::Agent(info) = &mut record {
            info.job = post.job;
            for Output { file, has_events, writer, .. } in &mut self.outputs {
                let run = RunInfo { has_events: *has_events, ..self.run.clone() };
                let start = |file| Writer::start(file, run, self.limit_bytes);
                writer.get_or_insert_with(|| {
                    file.set_len(0).and_then(|()| file.try_clone()).and_then(start)
                });
            }
            let next = self.numbers.len() as u32;
            self.numbers.entry(post).or_insert(next);
        }
        let Some(&agent) = self.numbers.get(&post) else { return };
        let is_for_profile = match &record {
            Record::Steps { .. } => return,
            Record::Source { path, text } if !self.admit(path, text) => return,
            Record::Place(place) => {
                self.named
                    .iter_mut()
                    .for_each(|named| named.extend(place.frames.iter().map(|it| it.file.clone())));
                true
            }
            Record::Vitals(vitals) => self.last_vitals.insert(agent, *vitals).is_none(),
            Record::Marker(_) | Record::Communicator { .. } => false,
            Record::Lane { .. } | Record::Events { .. } | Record::LaneEnd(..) => false,
            _ => true,
        };
        self.write_where(|output| output.has_events || is_for_profile, agent, &record);
    }

    /// Gives what the user is to be told.
    pub fn finish(mut self, status: u8) -> String {
        // A host that was sent only the program has no source.
        for path in self.named.take().unwrap_or_default() {
            let text = (!self.stored.contains(&path)).then(|| read_source(&path)).flatten();
            if let Some(text) = text.filter(|text| self.admit(&path, text)) {
                self.write_where(|_| true, 0, &Record::Source { path, text });
            }
        }
        for (agent, vitals) in std::mem::take(&mut self.last_vitals) {
            self.write_where(|output| !output.has_events, agent, &Record::Vitals(vitals));
        }
        let pgpvm = self.pgpvm.take();
        if let Some(&(_, limit @ 1..)) = pgpvm.as_ref() {
            self.write_where(|output| output.has_events, 0, &Record::Processors(limit));
        }
        let (ended_ns, here) =
            (now_ns() - self.run.origin_ns, std::env::current_dir().unwrap_or_default());
        let conclude = |Output { path, file, writer, has_events }| {
            let name = path.strip_prefix(&here).unwrap_or(&path).display();
            let (ending, error) = match writer {
                Some(Ok(writer)) => writer.finish(status, ended_ns),
                Some(Err(cause)) => return format!("warning: cannot write {name}: {cause}\n"),
                None => {
                    let _ = file
                        .metadata()
                        .is_ok_and(|it| it.len() == 0)
                        .then(|| std::fs::remove_file(&path));
                    return String::new();
                }
            };
            let after =
                humantime::format_duration(Duration::from_millis(ending.cut_at_ns / 1_000_000));
            let warning = match (error, ending.cut) {
                (Some(cause), _) => {
                    format!("warning: {name} lacks what came after {after}: {cause}\n")
                }
                (_, Some(Cut::Limit)) => format!(
                    "warning: {name} reached its size limit after {after}; --trace-limit raises that\n"
                ),
                _ => String::new(),
            };
            let sorting = pgpvm
                .as_ref()
                .filter(|_| has_events)
                .map(|(other, _)| offer_for_sorting(&path, other, &here));
            format!(
                "{warning}muster: `muster report {name}` says where the time went\n{}",
                sorting.unwrap_or_default()
            )
        };
        self.outputs.into_iter().map(conclude).collect()
    }

    fn admit(&mut self, path: &str, text: &str) -> bool {
        let is_wanted = self.source_bytes + text.len() <= MAX_SOURCE_BYTES
            && self.stored.insert(path.to_owned());
        self.source_bytes += if is_wanted { text.len() } else { 0 };
        is_wanted
    }

    fn write_where(&mut self, is_wanted: impl Fn(&Output) -> bool, agent: u32, record: &Record) {
        let elapsed_ns = now_ns() - self.run.origin_ns;
        let writers =
            self.outputs.iter_mut().filter(|it| is_wanted(it)).flat_map(|it| &mut it.writer);
        writers.flatten().for_each(|writer| writer.write(agent, record, elapsed_ns));
    }
}

fn offer_for_sorting(trace: &Path, wanted: &Path, here: &Path) -> String {
    let name = wanted.strip_prefix(here).unwrap_or(wanted).display();
    let is_same = trace.canonicalize().ok() == wanted.canonicalize().ok();
    let copy = || io::copy(&mut File::open(trace)?, &mut File::create(wanted)?);
    match (!is_same).then(copy) {
        Some(Err(cause)) => format!("warning: cannot write {name}: {cause}\n"),
        _ => format!("muster: `PGSORT {name}` makes {name}.trf of it\n"),
    }
}

/// Whoever forgets the flag's value has named their program.
fn open(path: &Path) -> io::Result<File> {
    let is_foreign = |file| matches!(Trace::open(file), Err(muster_trace_file::Error::Foreign));
    match std::fs::metadata(path) {
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a plain file")),
        Ok(found) if found.len() > 0 && is_foreign(File::open(path)?) => {
            Err(io::Error::other("it is there, and is no earlier trace or profile"))
        }
        _ => File::options().write(true).create(true).truncate(false).open(path),
    }
}
