//! The files that the binary carries, the compiler commands, and the choice of a program's MPI.

#[path = "../support/mod.rs"]
mod support;

mod architectures;
mod choice;
mod compilers;
mod manual;
mod pgpvm;
mod pvm_toolchain;
mod sources;
mod unpacking;
