//! What the table says of a function. Positions count machine words.

use std::ffi::CStr;

use muster_trace::Pattern;

/// Room for the longest list of arguments, in which a 64-bit number may take two.
pub type Words = [usize; 16];

pub struct Hook {
    /// Its `PMPI_` name.
    pub twin: &'static CStr,
    pub role: Role,
    pub form: Form,
    /// Whether its counts have 64 bits.
    pub is_large: bool,
    /// What its ranks count in.
    pub holder: Option<(Holder, u8)>,
    /// Where it returns a new one.
    pub created: Option<(Holder, u8)>,
    /// Where it takes one to free.
    pub closed: Option<(Holder, u8)>,
    pub sent: Option<Data>,
    pub received: Option<Data>,
    /// A destination or a root.
    pub target: Option<u8>,
    pub send_tag: Option<u8>,
    pub source: Option<u8>,
    pub receive_tag: Option<u8>,
    pub status: Option<u8>,
    pub requests: Option<u8>,
    /// How many requests there are, if not one.
    pub length: Option<u8>,
    pub flag: Option<u8>,
    pub finished_count: Option<u8>,
    /// Which requests have finished, if not all.
    pub indices: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Init,
    SessionInit,
    Finalize,
    Control,
    /// A send, a receive or both. A matched probe counts as the receive.
    Message,
    Probe,
    Collective(Pattern),
    /// A collective that frees its communicator, window or file.
    Close,
    Access,
    Transfer,
    Complete,
    Start,
    Cancel,
    FreeRequest,
    FreeDatatype,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    Communicator,
    Window,
    File,
}

#[derive(Clone, Copy)]
pub struct Data {
    pub buffer: u8,
    pub count: u8,
    pub datatype: u8,
    /// Whether there is a count for each rank.
    pub has_counts: bool,
}

impl Hook {
    pub fn name(&self) -> &'static CStr {
        &self.twin[1..]
    }
}
