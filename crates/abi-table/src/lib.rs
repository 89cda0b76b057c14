//! One table of MPI's functions and constants, and the generators that read it.
//!
//! The table is the text under `table/`; [`functions`] describes its syntax. It is compiled in, so
//! a mistake in it is a panic in a build script that quotes the line.
#![forbid(unsafe_code)]

mod bodies;
mod constants;
mod exports;
mod fortran;
mod function;
mod header;
mod hooks;
mod kind;
mod manual;
pub mod standard;

pub use bodies::Bodies;
pub use constants::{Constant, Target, constants};
pub use exports::{rust_constants, rust_exports};
pub use fortran::{fortran_exports, fortran_header, fortran_modules};
pub use function::{Direction, Function, Parameter, functions};
pub use header::{C_EXTENSIONS_HEADER, c_header, c_probe};
pub use hooks::recorder_hooks;
pub use kind::Kind;
pub use manual::function_list;

/// The lines of a table file that say something, each with the title of its section.
fn entries(text: &'static str) -> Vec<(&'static str, String)> {
    let mut entries: Vec<(&str, String)> = Vec::new();
    let mut section = "";
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(title) = line.strip_prefix("= ") {
            section = title;
        } else if let (true, Some((_, entry))) = (line.starts_with(' '), entries.last_mut()) {
            entry.push_str(line);
        } else {
            entries.push((section, line.to_owned()));
        }
    }
    entries
}
