//! Hosts that each compile a source have it at different paths. One of them stands for all.

use foldhash::HashMap;
use muster_trace_file::{Frame, Trace};

/// By a file's name and a function in it.
pub struct Paths<'a>(HashMap<(&'a str, &'a str), &'a str>);

impl<'a> Paths<'a> {
    pub fn of(trace: &'a Trace) -> Paths<'a> {
        let mut paths = HashMap::default();
        for frame in trace.agents.iter().flat_map(|it| &it.places).flat_map(|it| &it.frames) {
            let path = paths.entry(key(frame)).or_insert(&*frame.file);
            if !trace.sources.contains_key(*path) {
                *path = &frame.file;
            }
        }
        Paths(paths)
    }

    pub fn unified(&self, frame: &Frame) -> Frame {
        let file = self.0.get(&key(frame)).map_or(&*frame.file, |it| it).to_owned();
        Frame { file, ..frame.clone() }
    }
}

fn key(frame: &Frame) -> (&str, &str) {
    (frame.file.rsplit('/').next().unwrap_or_default(), &frame.function)
}
