//! Distributed arrays and the HPF library. Say how an array is spread over the ranks, and then work on it as a whole.
//!
//! ```
//! use muster_arrays::{Array, Dim, Operation, Order, Ranks, Scan};
//! use muster_mpi::Universe;
//!
//! let universe = Universe::init()?;
//! let ranks = Ranks::new(universe.world())?;
//!
//! let mut squares = Array::<i64>::new(&ranks, &[Dim::block(1000)])?;
//! squares.fill_with(|index| index[0] * index[0] % 101);
//! let sums = squares.sort(Order::Up, None)?.prefix(Operation::Sum, Scan::default())?;
//! assert_eq!(sums.element(&[999])?, squares.reduce(Operation::Sum, None)?);
//! universe.finalize()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every rank makes each call that returns a [`Result`], in the same order, and an error is every rank's.
//! Elements are in row-major order. [`plain`] gives the serial forms.

mod array;
mod element;
mod library;
mod moving;
mod ranks;

pub use array::{Array, Plain, plain};
pub use element::Element;
pub use library::Scan;
pub use muster_hpf::{Axis, Bits, Dim, Format, Layout, Operation, Order, Tie};
pub use ranks::Ranks;
pub use {ndarray, num_complex};

/// What is wrong, in a sentence that starts with the operation's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Error {}

/// The outcome of a call that all ranks make.
pub type Result<Value> = std::result::Result<Value, Error>;
