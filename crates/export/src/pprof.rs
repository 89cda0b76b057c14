//! pprof's `profile.proto`: the sampled stacks, or where there are none, the time by region and call site.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use muster_analysis::{Run, SiteKind};
use muster_trace::MAX_FRAMES;
use muster_trace_file::{Frame, Place};

use crate::destination::Out;
use crate::protobuf::Message;
use muster_analysis::timeline::{Happening, Timeline};

const SAMPLE_TYPE: u32 = 1;
const SAMPLE: u32 = 2;
const MAPPING: u32 = 3;
const LOCATION: u32 = 4;
const FUNCTION: u32 = 5;
const STRING: u32 = 6;
const TIME: u32 = 9;
const DURATION: u32 = 10;
const PERIOD_TYPE: u32 = 11;
const PERIOD: u32 = 12;

pub fn write(run: &Run, out: &mut Out) -> io::Result<()> {
    let mut profile = Profile::default();
    profile.string("");
    // pprof takes the first mapping for the program.
    let program = run.trace.run.command.first().map_or("", String::as_str);
    profile.mapping(program);
    let started_ns = run.trace.run.started_unix_ms.saturating_mul(1_000_000);
    profile.message.number(TIME, started_ns).number(DURATION, run.trace.ending.ended_ns);
    match run.trace.run.sample_period_ns {
        Some(period_ns) => add_samples(&mut profile, run, period_ns),
        None => add_calls(&mut profile, run, program)?,
    }
    out.write_all(&profile.message.0)
}

fn add_samples(profile: &mut Profile, run: &Run, period_ns: u64) {
    profile.value_type(SAMPLE_TYPE, "samples", "count");
    profile.value_type(SAMPLE_TYPE, "cpu", "nanoseconds");
    profile.value_type(PERIOD_TYPE, "cpu", "nanoseconds");
    profile.message.number(PERIOD, period_ns);
    for agent in &run.trace.agents {
        let locations = Vec::from_iter(agent.places.iter().map(|it| profile.location(it)));
        for stacks in &agent.stacks {
            let Some(rank) = run.number_of(agent.info.job, stacks.rank) else { continue };
            for (places, count) in &stacks.counts {
                let stack = places.iter().filter_map(|&it| locations.get(it as usize).copied());
                let values = [*count, count.saturating_mul(period_ns)];
                profile.sample(run, rank, &Vec::from_iter(stack), &values);
            }
        }
    }
}

/// A rank, the sites of the regions that it is in, and that of a call.
type Path = (u32, Vec<u32>, Option<u32>);

/// A thread's.
#[derive(Default)]
struct Position {
    path: Path,
    depth: usize,
    /// Since when it has been computing.
    since_ns: Option<u64>,
}

fn add_calls(profile: &mut Profile, run: &Run, program: &str) -> io::Result<()> {
    // pprof shows the last at first.
    profile.value_type(SAMPLE_TYPE, "calls", "count");
    profile.value_type(SAMPLE_TYPE, "waiting", "nanoseconds");
    profile.value_type(SAMPLE_TYPE, "time", "nanoseconds");
    for ((rank, regions, call), values) in sum_calls(run)? {
        let named = |name: &str| Frame { function: name.to_owned(), ..Frame::default() };
        let mut frames = Vec::from_iter(call.is_none().then(|| named("(computing)")));
        for site in call.iter().chain(regions.iter().rev()).map(|&it| &run.sites[it as usize]) {
            frames.push(named(&site.name));
            if site.kind == SiteKind::Call && site.frame != Frame::default() {
                frames.push(site.frame.clone());
            }
        }
        let location =
            |frame| profile.location(&Place { module: program.to_owned(), frames: vec![frame] });
        let stack = Vec::from_iter(frames.into_iter().map(location));
        profile.sample(run, rank, &stack, &values);
    }
    Ok(())
}

fn sum_calls(run: &Run) -> io::Result<BTreeMap<Path, [u64; 3]>> {
    let mut sums = BTreeMap::<Path, [u64; 3]>::new();
    let mut add = |path: &Path, more: [u64; 3]| match sums.get_mut(path) {
        Some(sum) => *sum = std::array::from_fn(|at| sum[at].saturating_add(more[at])),
        None => _ = sums.insert(path.clone(), more),
    };
    let mut positions = Vec::from_iter(
        run.threads
            .iter()
            .map(|it| Position { path: (it.rank, vec![], None), ..Default::default() }),
    );
    Timeline::of(run).play(&mut |thread, happening| {
        let Position { path, depth, since_ns } = &mut positions[thread];
        let (start_ns, end_ns) = match happening {
            Happening::Call(call) => (call.start_ns, Some(call.end_ns)),
            Happening::Pause { time_ns } => (time_ns, None),
            Happening::Begin { time_ns, .. }
            | Happening::End { time_ns, .. }
            | Happening::Resume { time_ns } => (time_ns, Some(time_ns)),
        };
        if let Some(since_ns) = std::mem::replace(since_ns, end_ns) {
            add(path, [0, 0, start_ns - since_ns]);
        }
        match happening {
            Happening::Call(call) => {
                let waited_ns = call.wait.map_or(0, |it| it.0);
                path.2 = Some(call.site);
                add(path, [(!call.is_continuation).into(), waited_ns, call.end_ns - start_ns]);
                path.2 = None;
            }
            Happening::Begin { site, .. } => {
                *depth += 1;
                path.1.extend((*depth <= MAX_FRAMES).then_some(site));
            }
            Happening::End { .. } => {
                *depth -= 1;
                path.1.truncate(*depth);
            }
            Happening::Pause { .. } | Happening::Resume { .. } => {}
        }
        Ok(())
    })?;
    Ok(sums)
}

/// Each thing is written when it is first named, as fields may come in any order.
#[derive(Default)]
struct Profile {
    message: Message,
    strings: HashMap<String, u64>,
    mappings: HashMap<u64, u64>,
    functions: HashMap<(u64, u64), u64>,
    locations: HashMap<Place, u64>,
}

impl Profile {
    fn string(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.message.text(STRING, text);
            next
        })
    }

    fn value_type(&mut self, field: u32, name: &str, unit: &str) {
        let (name, unit) = (self.string(name), self.string(unit));
        self.message.nested(field, |it| _ = it.number(1, name).number(2, unit));
    }

    fn mapping(&mut self, module: &str) -> u64 {
        let (file, id) = (self.string(module), self.mappings.len() as u64 + 1);
        *self.mappings.entry(file).or_insert_with(|| {
            // It has functions, files, lines and inlined frames, so pprof does not look for the program.
            self.message.nested(MAPPING, |it| {
                (7..=10).fold(it.number(1, id).number(5, file), |it, field| it.number(field, 1));
            });
            id
        })
    }

    fn function(&mut self, module: &str, frame: &Frame) -> u64 {
        // The same words as in a report.
        let name = match (&*frame.function, module.rsplit('/').next().unwrap_or_default()) {
            ("", "") => self.string("(unknown)"),
            ("", module) => self.string(&format!("(in {module})")),
            (name, _) => self.string(name),
        };
        let (file, id) = (self.string(&frame.file), self.functions.len() as u64 + 1);
        *self.functions.entry((name, file)).or_insert_with(|| {
            self.message
                .nested(FUNCTION, |it| _ = it.number(1, id).number(2, name).number(4, file));
            id
        })
    }

    fn location(&mut self, place: &Place) -> u64 {
        if let Some(&id) = self.locations.get(place) {
            return id;
        }
        let (id, mapping) = (self.locations.len() as u64 + 1, self.mapping(&place.module));
        let lines = Vec::from_iter(
            place.frames.iter().map(|it| (self.function(&place.module, it), it.line)),
        );
        self.message.nested(LOCATION, |it| {
            it.number(1, id).number(2, mapping);
            for (function, line) in lines {
                it.nested(4, |it| _ = it.number(1, function).number(2, line.into()));
            }
        });
        self.locations.insert(place.clone(), id);
        id
    }

    /// The innermost location is first.
    fn sample(&mut self, run: &Run, rank: u32, stack: &[u64], values: &[u64]) {
        let labels = [["rank", &run.ranks[rank as usize].to_string()], ["host", run.host_of(rank)]]
            .map(|label| label.map(|text| self.string(text)));
        self.message.nested(SAMPLE, |it| {
            stack.iter().for_each(|&location| _ = it.number(1, location));
            values.iter().for_each(|&value| _ = it.number(2, value));
            for [key, text] in labels {
                it.nested(3, |it| _ = it.number(1, key).number(2, text));
            }
        });
    }
}
