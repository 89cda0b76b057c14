//! A pool's definition, and what is known of its machines. Nothing here does I/O.

#![forbid(unsafe_code)]

mod access;
mod amounts;
mod changes;
mod definition;
mod draft;
mod facts;
mod format;
mod instants;
mod names;
mod partitions;
mod pse;
mod queue_draft;
mod queue_tables;
mod queueing;
#[cfg(test)]
mod tests;
mod toml_form;
mod warnings;
pub mod zone;

pub use access::{Access, Caller};
pub use amounts::parse_bytes;
pub use definition::{Definition, Error, MAX_DEFINITION_BYTES, NodeSettings, PartitionSettings};
pub use facts::{Enforcement, Gpu, Grant, Inventory, Load, Means, Process, Usage, shown_bytes};
pub use format::Format;
pub use names::{counted, nearest};
pub use partitions::{ALL, Partition};
pub use pse::{from_pse, to_pse};
pub use queueing::{Caps, Class, DEFAULT_CLASS, INTERACTIVE_CLASS, Queueing, Reservation};
