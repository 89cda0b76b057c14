//! The operations on distributed arrays. The Rust crate and the C library are thin layers on this.
//!
//! An [`Array`] knows its type only as a [`Kind`]: data moves by its size, and `kernel` has the one loop of each
//! shape, which the compiler makes for each type and operation. Ranks talk through a [`Network`], and the serial forms
//! are the same code on [`Alone`].
//!
//! A collective operation first has the ranks agree that all have valid arguments, and the same ones.
//! So an error is every rank's, and no rank is left waiting.

mod agreement;
mod array;
mod bits;
mod copying;
mod file;
mod flat;
mod halo;
mod kernel;
mod logical;
mod moving;
mod network;
mod operation;
mod reduce;
mod remap;
mod runs;
mod scan;
mod scatter;
mod sort;
mod store;
#[path = "../../mpi/src/trace.rs"]
#[allow(dead_code, reason = "only regions are used here")]
mod trace;

pub use array::Array;
pub use bits::Bits;
pub use muster_mapping::*;
pub use network::{Alone, Combining, Network, Team, Transfers};
pub use operation::Operation;
pub use scan::Scan;
pub use sort::Order;

/// An error's sentence starts with the operation's name.
pub type Result<Value> = std::result::Result<Value, Error>;
