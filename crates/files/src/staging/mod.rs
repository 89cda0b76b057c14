//! Files for a job that runs later, while whoever sent it is away.

mod archive;
mod merge;
mod workspace;

pub use archive::{Packer, Unpacker};
pub use merge::Merger;
pub use workspace::{Workspace, discard};
