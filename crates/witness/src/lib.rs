//! What a rank tells its agent: a [`Statement`] once it has waited for a while, and a [`crash`] as it dies.
//!
//! A rank calls only when it has something to say, so a job that neither hangs nor crashes pays nothing.

pub mod crash;
mod line;
mod peers;
pub mod python;
pub mod stack;
mod statement;
pub mod threads;

pub use line::{AGENT_VARIABLE, Line, OPENING_BYTES, Purpose, framed, read_opening, take_framed};
pub use peers::{Peers, Process};
pub use statement::{
    Balance, CommId, Gathering, Message, Need, Query, Stamp, State, Statement, Traffic, Verb, Wait,
};
