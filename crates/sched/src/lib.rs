//! Decides where a job runs, and keeps the books of a pool's slots. Nothing here does I/O or reads a
//! clock, so the daemons and the simulation run the same code.
//!
//! A [`Desk`], which is the manager or a load server, places a run and issues a [`Ticket`] for each
//! node. The client claims them, and each node's [`Ledger`] has the last word. So no slot is given
//! twice, whatever a desk has missed or forgotten, and desks need not agree with each other.

#![forbid(unsafe_code)]

mod demand;
mod desk;
mod job;
mod ledger;
mod messages;
mod node;
mod pass;
mod placement;
pub mod policy;
mod task;
pub mod workload;

pub use demand::{Demand, Part};
pub use desk::{Archive, Changes, Clock, Desk, Outgoing, Role, Stored};
pub use job::{Berth, Holding, Job, JobId, JobState, Reason, Record, Share, ShareEnd, Stage};
pub use ledger::{Ledger, Refusal};
pub use messages::{Answer, Ask, FromNode, Placement, Stop, ToNode};
pub use node::{Drain, Endpoint, Member, NodeState, NodeView, Profile, Report, Standing, Terms};
pub use pass::{Pass, Ticket, Validity};
pub use task::{Dispatch, Filing, Letter, Task};
