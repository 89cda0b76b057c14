//! `pvm_setopt`'s values. Those about routes, fragments and PVM's own tracing are only kept.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use muster_pvm_talk::{Code, Sink, is_task};

use crate::Result;
use crate::entry::ON_ERROR;

const ROUTE: usize = 1;
const AUTO_ERROR: usize = 3;
const FRAGMENT_SIZE: usize = 10;
const SHOW_TIDS: usize = 18;
const POLLING: [usize; 2] = [19, 20];
/// The tid, the tag and the context of the children's output, and of the task's own.
const OUTPUT: [usize; 3] = [4, 5, 21];
const OWN_OUTPUT: [usize; 3] = [12, 13, 23];
const TRACE_TIDS: [usize; 2] = [6, 14];

pub struct Options {
    values: [c_int; 26],
    /// For itself and for its children.
    pub trace_masks: [[u8; 36]; 2],
}

impl Default for Options {
    fn default() -> Options {
        let (mut values, mut mask) = ([0; 26], [b'@'; 36]);
        (values[ROUTE], values[FRAGMENT_SIZE], values[SHOW_TIDS], mask[35]) = (2, 4080, 1, 0);
        Options { values, trace_masks: [mask; 2] }
    }
}

impl Options {
    pub fn get(&self, what: c_int) -> Result<c_int> {
        match what as usize {
            AUTO_ERROR => Ok(ON_ERROR.load(Relaxed)),
            what if what == 0 || POLLING.contains(&what) => Err(Code::BadParam),
            what => self.values.get(what).copied().ok_or(Code::BadParam),
        }
    }

    /// Returns the value before.
    pub fn set(&mut self, number: c_int, value: c_int) -> Result<c_int> {
        let what = number as usize;
        let before = if POLLING.contains(&what) { Err(Code::NotImpl) } else { self.get(number) }?;
        let is_tid = [OUTPUT[0], OWN_OUTPUT[0]].contains(&what) || TRACE_TIDS.contains(&what);
        let is_valid = match what {
            ROUTE => (1..=3).contains(&value),
            FRAGMENT_SIZE => value >= 64,
            _ => !is_tid || value == 0 || is_task(value),
        };
        self.values[what] = Some(value).filter(|_| is_valid).ok_or(Code::BadParam)?;
        if what == AUTO_ERROR {
            ON_ERROR.store(value, Relaxed);
        } else if Options::is_own_output(number) {
            OUTPUT
                .into_iter()
                .zip(OWN_OUTPUT)
                .for_each(|(to, from)| self.values[to] = self.values[from]);
        }
        Ok(before)
    }

    pub fn is_own_output(what: c_int) -> bool {
        OWN_OUTPUT.contains(&(what as usize))
    }

    pub fn shows_tids(&self) -> bool {
        self.values[SHOW_TIDS] != 0
    }

    pub fn childrens_output(&self) -> Option<Sink> {
        self.sink(OUTPUT)
    }

    pub fn own_output(&self) -> Option<Sink> {
        self.sink(OWN_OUTPUT)
    }

    pub fn set_childrens_output(&mut self, sink: Option<Sink>) {
        self.set_sink(OUTPUT, sink);
    }

    pub fn inherit(&mut self, sink: Option<Sink>) {
        [OUTPUT, OWN_OUTPUT].into_iter().for_each(|places| self.set_sink(places, sink));
    }

    fn sink(&self, places: [usize; 3]) -> Option<Sink> {
        let [tid, tag, context] = places.map(|place| self.values[place]);
        (tid != 0).then_some(Sink { tid, tag, context })
    }

    fn set_sink(&mut self, places: [usize; 3], sink: Option<Sink>) {
        let values = sink.map_or([0; 3], |it| [it.tid, it.tag, it.context]);
        places.into_iter().zip(values).for_each(|(place, value)| self.values[place] = value);
    }
}
