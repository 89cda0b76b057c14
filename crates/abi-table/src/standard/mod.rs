//! The generators for MPI 5.0's standard ABI. The names in their Rust are `muster-abi-standard`'s.

mod header;
mod translations;
mod values;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub use header::{c_header, c_probe};
pub use translations::{rust_exports, rust_translations};
pub use values::{rust_constants, rust_kinds};

use crate::Function;

/// Its functions, in the order of the table of bodies that `libmpi.so.12` exports.
pub fn functions() -> Vec<Function> {
    crate::functions().into_iter().filter(Function::is_standard).collect()
}

/// That table's name. It changes with the list, so that the libraries of two builds never mix it up.
pub(crate) fn bodies_symbol() -> String {
    let names: Vec<_> = functions().into_iter().map(|function| function.name).collect();
    format!("muster_bodies_{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(names))
}
