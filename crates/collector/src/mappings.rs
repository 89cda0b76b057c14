//! The numbered place at each address of one process.

use foldhash::HashMap;
use muster_symbols::Maps;
use rustix::process::Pid;

use crate::places::Places;

const RECORDER: &str = "/libmuster-recorder.so";

pub struct Mappings {
    process: Pid,
    maps: Maps,
    known: HashMap<u64, u32>,
    may_look: bool,
}

impl Mappings {
    pub fn of(process: Pid) -> Mappings {
        Mappings { process, maps: Maps::default(), known: HashMap::default(), may_look: true }
    }

    pub fn replace(&mut self, maps: Maps) {
        // A process that has ended has none.
        if !maps.is_empty() {
            (self.maps, self.known) = (maps, HashMap::default());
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
        if self.maps.locate(address).is_none() && std::mem::take(&mut self.may_look) {
            self.replace(Maps::of(self.process.as_raw_pid()));
        }
        let Some((path, offset)) = self.maps.locate(address) else { return places.at("", 0) };
        let place = places.at(path, offset);
        self.known.insert(address, place);
        place
    }

    pub fn is_recorders(&self, address: u64) -> bool {
        self.maps.locate(address).is_some_and(|(path, _)| path.ends_with(RECORDER))
    }
}
