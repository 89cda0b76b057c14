//! What is known of the program's datatypes. Only those that are sure to be valid are asked about, so that a wrong
//! handle is refused by the program's own call.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use muster_check_steps::{Footprint, Pattern, Payload, Remark};
use muster_datatype::Datatype;

use super::decoding::decode;
use super::dialect::Dialect;
use super::stream::Stream;
use crate::library::Abi;
use crate::memo::Memo;

/// The types of messages with further patterns are not compared.
const MAX_PATTERNS: usize = 1 << 14;

pub struct Described {
    element: Payload,
    pub layout: Datatype,
    /// Whether any number of them lie side by side from the buffer's address.
    pub is_dense: bool,
    serial: u64,
}

impl Described {
    pub fn payload(&self, count: u64) -> Payload {
        Payload { repeats: self.element.repeats.wrapping_mul(count), ..self.element }
    }

    pub fn footprint(&self, origin: usize, count: u64) -> Option<Footprint> {
        Footprint::of(origin, count.try_into().ok()?, &self.layout, Some(self.serial))
    }
}

#[derive(Default)]
pub struct Datatypes {
    described: Memo<Option<Rc<Described>>>,
    committed: HashSet<usize>,
    patterns: HashMap<Pattern, u32>,
    count: u64,
}

impl Datatypes {
    pub fn get(&mut self, handle: usize, stream: &mut Stream) -> Option<&Rc<Described>> {
        let Datatypes { described, committed, patterns, count } = self;
        let mut describe = || {
            let is_valid = committed.contains(&handle)
                || (Dialect::get().is_predefined(handle) && handle != Abi::get().null_datatype);
            // SAFETY: it is a datatype.
            let (signature, layout) = is_valid.then(|| unsafe { decode(handle) })??;
            let next = patterns.len();
            let element = match patterns.get(&signature.pattern) {
                Some(&pattern) => Payload { pattern, repeats: signature.repeats },
                None if next == MAX_PATTERNS => Payload::UNKNOWN,
                None => {
                    stream.remark(Remark::Pattern(signature.pattern.clone()));
                    patterns.insert(signature.pattern, next as u32);
                    Payload { pattern: next as u32, repeats: signature.repeats }
                }
            };
            let is_dense = layout.is_contiguous(2) && layout.true_lower_bound() == 0;
            *count += 1;
            Some(Rc::new(Described { element, layout, is_dense, serial: *count }))
        };
        described.get((handle, 0), || Some(describe()))?.as_ref()
    }

    pub fn commit(&mut self, handle: usize) {
        self.described.remove((handle, 0));
        self.committed.insert(handle);
    }

    pub fn forget(&mut self, handle: usize) {
        self.described.remove((handle, 0));
        self.committed.remove(&handle);
    }
}
