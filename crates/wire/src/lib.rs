//! Typed, versioned messages between a controller and its agents.
//!
//! Both ends always read, and neither ever waits to write, so an order to kill is never stuck
//! behind output that nobody wants. Bulk data is bounded by credit instead: see
//! [`output_window_bytes`] and [`INPUT_WINDOW_CHUNKS`].

#![forbid(unsafe_code)]

mod channel;
mod debugging;
mod inspection;
mod message;
mod packets;
mod pvm;

pub use channel::{Channel, Error, decode, encode};
pub use debugging::{GdbNews, GdbOrder, MAX_GDB_INPUT_BYTES};
pub use inspection::{Crash, Evidence, Inquiry, Portrait, Survey, Usage};
pub use message::{
    Addressee, Answer, Assignment, Ending, Glimpse, INPUT_WINDOW_CHUNKS, Invitation, Notice, Order,
    Post, Question, RankEvent, Report, Request, Spawned, StartFailure, Stream, Written,
    output_window_bytes,
};
pub use pvm::{PvmNews, PvmOrder};
