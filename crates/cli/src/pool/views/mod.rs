//! The commands that show a pool.

pub mod entries;
pub mod inquiry;
mod nodes;
mod pools;
mod ps;
mod pse;
mod top;
pub mod wording;

pub use nodes::{Listing as NodeListing, Nodes};
pub use pools::Pools;
pub use ps::Ps;
pub use pse::{lspart, pspart};
pub use top::Top;
