//! MPI's meaning as a safe Rust API. muster's C library is a thin layer on this one.
//!
//! [`Universe::init`] joins the job that started the process, or makes a job of one rank. Messages
//! go through a [`Comm`], from and to slices of numbers; a [`Datatype`] describes any other layout.
//!
//! ```
//! use muster_mpi::{Operation, Universe};
//!
//! let universe = Universe::init()?;
//! let world = universe.world();
//! let (rank, size) = (world.rank(), world.size());
//!
//! // Pass a number around the ring.
//! let mut from_left = [0];
//! world.send_receive(&[rank], (rank + 1) % size, 0, &mut from_left, (rank + size - 1) % size, 0)?;
//!
//! let mut total = [0];
//! world.allreduce(Some((&from_left).into()), &mut total, Operation::Sum)?;
//! assert_eq!(total, [size * (size - 1) / 2]);
//! universe.finalize()?;
//! # Ok::<(), muster_mpi::Error>(())
//! ```
//!
//! Nonblocking transfers borrow their buffers for a [`Comm::scope`]. The `unsafe` functions exist
//! for callers, such as C, whose buffers the compiler cannot see.
//!
//! A universe and all that comes from it stay on the thread that made them.

mod buffer;
mod buffered;
mod collective;
mod comm;
mod company;
mod conversion;
mod dynamic;
mod engine;
mod envelope;
mod error;
mod file;
mod graph;
mod grid;
mod group;
mod hardware;
mod reducer;
mod region;
mod request;
mod runtime;
mod scope;
mod startup;
mod tasks;
mod testimony;
mod topology;
/// ```
/// let _solving = muster_mpi::trace::region("solve");
/// ```
pub mod trace;
pub mod turns;
mod universe;
mod window;

pub use buffer::{Buffer, BufferMut};
pub use buffered::{BUFFERED_OVERHEAD, SendBuffer};
pub use collective::{Begun, Collectives, Form, Parts, Root};
pub use comm::{Comm, Message, Partitions, SendMode};
pub use conversion::Encoding;
pub use dynamic::{Hints, Jobs, SpawnCommand, Spawned};
pub use engine::{EAGER_LIMIT, Gauges, UNEXPECTED_LIMIT};
pub use envelope::{Destination, Rank, Source, Status, TagFilter};
pub use error::{Error, ErrorClass, Result};
pub use file::{Access, Converter, File, Hint, OpenMode, Place, Representation, Whence};
pub use graph::{Adjacency, Graph, Neighbour};
pub use grid::{Grid, balance_dimensions};
pub use group::{Comparison, Group};
pub use hardware::Resource;
pub use muster_datatype::{Datatype, Element, Operation};
pub use muster_transport::{MAX_ENDPOINTS as MAX_RANKS_PER_HOST, Settings};
pub use reducer::{Op, UserFunction};
pub use request::{Promise, Request};
pub use scope::{Scope, ScopedRequest};
pub use topology::Topology;
pub use universe::Universe;
pub use window::{
    Backing, Flavor, LockKind, Part, Recipe, TargetBuffer, Window, WindowHints, Word,
};
