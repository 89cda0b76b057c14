//! `libmpifort.so.12`: MPI for Fortran, on top of the public functions of the C library.
//!
//! Fortran passes every argument as one word: an address, or a string's length. So a single
//! function, [`call::run`], serves all routines, guided by a table that has a [`routine::Step`] for
//! each parameter. The routine `mpi_x_` calls `MPI_X`, where a profiling tool can see it.
//!
//! Every `unsafe fn` here asks the same thing: that its arguments are those of a correct MPI call.

mod attributes;
mod c;
mod call;
mod callbacks;
mod exports;
mod notes;
mod own_routines;
mod routine;
mod sections;
mod sentinels;
mod staging;
mod text;
mod type_tables;
mod word;

use exports::constants;
