//! What a user asks to have run, and where its ranks go. Every front end makes a [`JobSpec`].

#![forbid(unsafe_code)]

mod environment;
mod hosts;
mod layout;
mod placement;
mod platform;
mod rank_set;
mod spawning;
mod spec;
pub mod status;

pub use environment::{
    JOB_VARIABLE, RANK_ALIAS_VARIABLE, Variables, apply_changes, belongs_to_one_machine, overlay,
};
pub use hosts::{
    Host, HostError, HostFileError, Listing, MAX_HOST_FILE_BYTES, MAX_HOST_NAMES,
    expand_host_names, parse_host_file, parse_host_list, parse_listing, parse_node_list,
};
pub use layout::Layout;
pub use placement::count_ranks;
pub use platform::{Architecture, Platform};
pub use rank_set::RankSet;
pub use spawning::{Lookup, RankId, Seat, Seating, Soft, Universe, Wish, seat};
pub use spec::{
    Binding, Conventions, Error, JobSpec, MAX_RANKS, OnDeadlock, OutputMode, PROFILE_VARIABLE,
    Program, Recording, StdinMode, TRACE_VARIABLE, parse_timeout, program_numbers,
};
