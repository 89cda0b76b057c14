//! The sending end: from paths to pieces.

mod item;
mod stream;
mod walk;

use std::fs::File;
use std::io;

pub use item::{Item, check_names, means_contents};
pub use stream::{BATCH_BYTES, Stream};
pub use walk::{Entry, Walk};

use crate::protocol::Checksum;

/// Reads the rest of `file`.
pub fn checksum_of(file: &File) -> io::Result<Checksum> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize().into())
}
