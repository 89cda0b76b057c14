//! `libmpi_abi.so.1`: MPI 5.0's standard ABI, as a layer over `libmpi.so.12`, here "the engine".
//!
//! Each function in [`translated`] is generated from the table. It turns its arguments into the
//! engine's by their [`kinds`], calls the engine's function of the same name, and turns the results
//! back. [`special`] wraps the few that take a callback or hide a constant in their results.
//!
//! The whole crate is the boundary with C. Every `unsafe fn` asks that its arguments be those of an
//! MPI call now running, from a program that keeps MPI's rules. The engine does all the checking.
#![allow(non_snake_case, non_camel_case_types, reason = "the names of `mpi.h` and of the table")]
#![allow(clippy::too_many_arguments, reason = "MPI's parameters")]

#[macro_use]
#[path = "../../abi/src/boundary/symbol.rs"]
mod symbol;

mod engine;
mod kinds;
mod lengths;
mod places;
mod special;

/// The standard ABI's values.
#[allow(dead_code, reason = "few are needed by name")]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// The types that the generated code names.
mod types {
    pub use std::ffi::{c_char as char, c_int as int, c_void as void};

    pub use crate::kinds::Status;

    pub type Handle = usize;
    /// The address that the program's call returns to, in the form in which the engine takes it.
    pub type Site = f64;
}

#[allow(unsafe_op_in_unsafe_fn, reason = "generated code")]
mod translated {
    use crate::engine::body;
    use crate::kinds::{self, Kind, code};
    use crate::lengths;
    use crate::places::{Array, InOut, Out};
    use crate::types::*;

    include!(concat!(env!("OUT_DIR"), "/translated.rs"));
}

mod exports {
    use crate::types::*;

    macro_rules! export {
        ($name:ident, $twin:ident, ($($parameter:ident: $type:ty),*) -> $result:ty) => {
            mod $name {
                use super::*;
                use crate::special::$name as body;

                const _: unsafe extern "C-unwind" fn($($type,)* Site) -> $result = body;
                symbol!($name, ($($parameter: $type),*) -> $result);
                symbol!($twin, ($($parameter: $type),*) -> $result);
            }
        };
    }

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
