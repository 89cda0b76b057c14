//! The functions of `hpf.h`, which describes them. Ranks talk through the MPI library that the program has loaded.
#![allow(
    clippy::missing_safety_doc,
    reason = "each takes the valid pointers that the header asks for"
)]

mod arguments;
mod errors;
mod inquiry;
mod making;
mod moving;
mod mpi;
mod operations;
mod subscripts;
