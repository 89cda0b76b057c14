//! The file of a trace or a profile.
//!
//! ```text
//! file   := header frame*
//! header := "muster trace\n" 0 0 0, then little-endian: version:u32 cut:u16 status+1:u16 index ended dropped cut_at:u64
//! frame  := length:u32, then in postcard the number of an agent and a [`Record`]
//! ```
//!
//! The header is written again when something is dropped and at the end, which works on a full disk too. Without
//! its index, which is the last frame, a file is read from the start and as far as it goes.
#![forbid(unsafe_code)]

mod header;
mod reader;
mod record;
mod tally;
mod writer;

pub use header::{Cut, Ending};
pub use reader::{Agent, Cursor, Error, Lane, Process, Site, Trace};
pub use record::{
    AgentInfo, ClockReading, Frame, LaneEnd, Marker, Place, Ranks, Record, RunInfo, Stacks, Vitals,
};
pub use tally::{Counter, SiteTotal, Tally};
pub use writer::Writer;
