//! What a recorded process and its agent share.
//!
//! Each thread writes [`Event`]s into a [ring](RingWriter) of its own, which the agent drains, so they outlive a crash.
//! What is rare goes over a socket, as a [`Notice`]. Events reach the file in the encoding that they get here.
#![deny(unsafe_code)]

mod event;
pub mod guest;
mod notice;
#[allow(unsafe_code)]
mod ring;
pub mod varint;

pub use event::{Act, Decoder, Encoder, Event, EventKind, MAX_PARTS, Part, Pattern};
pub use notice::{LaneKind, Members, Mode, Notice, Run, SourceLine};
pub use ring::{RingReader, RingWriter, SEGMENT_BYTES};
pub use varint::Damaged;

/// Tells `muster run` and the agent what [`Mode`] a job is recorded in. The ranks do not see it.
pub const MODE_VARIABLE: &str = "MUSTER_RECORD";
/// Gives a rank that mode, a colon, and the abstract name of its agent's socket.
pub const SOCKET_VARIABLE: &str = "MUSTER_RECORDER";
/// How many lights each rank has for POE's markers.
pub const LIGHTS_VARIABLE: &str = "MP_PMLIGHTS";

/// The processor time between two samples of a thread's stack. In a virtual machine each can cost 35 µs.
pub const SAMPLE_PERIOD_NS: u64 = 10_000_000;
/// A sample keeps this many of the innermost frames.
pub const MAX_FRAMES: usize = 127;

/// The clock of all events.
#[inline]
pub fn now_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
