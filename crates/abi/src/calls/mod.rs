//! The bodies of the C functions.
//!
//! Each `pub fn` here is the body of the function of that name in the table, and of its large-count
//! form: adding one is all that it takes to build a missing function. Its parameters are the C
//! function's, in order, with a buffer's address, counts and datatype joined into one.
#![forbid(unsafe_code)]

pub mod attributes;
pub mod buffers;
pub mod collectives;
pub mod communicators;
pub mod completion;
pub mod environment;
pub mod errors;
pub mod file_access;
pub mod files;
pub mod generalized;
pub mod graphs;
pub mod groups;
pub mod info;
pub mod one_sided;
pub mod packing;
pub mod partitions;
pub mod platform;
pub mod point_to_point;
pub mod processes;
pub mod reductions;
pub mod sessions;
pub mod statuses;
pub mod tool_catalogue;
pub mod tool_controls;
pub mod tool_measures;
pub mod topologies;
pub mod type_constructors;
pub mod type_kinds;
pub mod type_queries;
pub mod windows;

mod prelude {
    pub use std::cell::Cell;
    pub use std::ffi::{CStr, c_void};

    pub use muster_mpi::Group;

    pub use crate::boundary::Unused;
    pub use crate::boundary::c_types::*;
    pub use crate::boundary::memory::*;
    pub use crate::boundary::number::{Aint, Count, Number, NumberOut, Numbers, natural};
    pub use crate::boundary::pointer::*;
    pub use crate::boundary::state::{state, universe};
    pub use crate::boundary::transfer::{Begin, Partitioned};
    pub use crate::constants::*;
    pub use crate::fault::{Fault, Result};
    pub use crate::objects::comm::CommObject;
    pub use crate::objects::datatype::TypeObject;
    pub use crate::objects::file::FileObject;
    pub use crate::objects::info::Info;
    pub use crate::objects::session::SessionObject;
    pub use crate::objects::window::WinObject;
    pub(crate) use crate::status::{self, CStatus};
}
