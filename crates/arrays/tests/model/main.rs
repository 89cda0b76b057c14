//! Random shapes, distributions and numbers of ranks, against a plain serial model.

mod case;
mod errors;
mod library;
mod moving;
mod sorting;
