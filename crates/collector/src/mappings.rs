//! Which file's code lies at an address of one process.

use std::ops::Range;

use foldhash::HashMap;
use rustix::process::Pid;

use crate::places::Places;

const RECORDER: &str = "/libmuster-recorder.so";

pub struct Mappings {
    process: Pid,
    /// The addresses, the offset of the first in the file, and the file's path.
    all: Vec<(Range<u64>, u64, String)>,
    known: HashMap<u64, u32>,
    may_look: bool,
}

impl Mappings {
    pub fn of(process: Pid) -> Mappings {
        Mappings { process, all: Vec::new(), known: HashMap::default(), may_look: true }
    }

    /// From lines of `/proc/PID/maps`.
    pub fn replace(&mut self, text: &str) {
        let parse = |line: &str| {
            let [range, _, offset, _, _, path] = Vec::from_iter(line.splitn(6, ' '))[..] else {
                return None;
            };
            let (number, (start, end)) =
                (|it| u64::from_str_radix(it, 16).ok(), range.split_once('-')?);
            (!path.trim().is_empty()).then_some((
                number(start)?..number(end)?,
                number(offset)?,
                path.trim_start().to_owned(),
            ))
        };
        let all = Vec::from_iter(text.lines().filter_map(parse));
        // A process that has ended has none.
        if !all.is_empty() {
            (self.all, self.known) = (all, HashMap::default());
        }
    }

    /// Code that was made at run time is in no file, so not every unknown address is worth a look.
    pub fn may_look_again(&mut self) {
        self.may_look = true;
    }

    pub fn place_of(&mut self, address: u64, places: &mut Places) -> u32 {
        if let Some(&place) = self.known.get(&address) {
            return place;
        }
        if self.find(address).is_none() && std::mem::take(&mut self.may_look) {
            let bytes = std::fs::read(format!("/proc/{}/maps", self.process)).unwrap_or_default();
            self.replace(&String::from_utf8_lossy(&bytes));
        }
        let Some((range, offset, path)) = self.find(address) else { return places.at("", 0) };
        let place = places.at(path, address - range.start + offset);
        self.known.insert(address, place);
        place
    }

    pub fn is_recorders(&self, address: u64) -> bool {
        self.find(address).is_some_and(|(.., path)| path.ends_with(RECORDER))
    }

    fn find(&self, address: u64) -> Option<&(Range<u64>, u64, String)> {
        let position = self.all.partition_point(|(range, ..)| range.end <= address);
        self.all.get(position).filter(|(range, ..)| range.contains(&address))
    }
}
