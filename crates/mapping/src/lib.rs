//! Which rank holds which element of a distributed array, and where.
//!
//! Dimensions are in row-major order here, with the last varying fastest, and indices count from 0. An array of
//! Fortran's has its dimensions reversed on the way in, so its element order is the same as its own.
#![forbid(unsafe_code)]

mod axis;
mod construct;
mod kind;
mod layout;
mod summary;

pub use axis::{Axis, Stretch};
pub use construct::{Dim, Format, Tie};
pub use kind::Kind;
pub use layout::{Layout, Spare, Style, Template, TemplateAxis};
pub use summary::Summary;

/// As many as Fortran 90 has.
pub const MAX_DIMENSIONS: usize = 7;

/// A sentence that says what is wrong.
pub type Error = String;
