//! `libpvm3.so.3`: PVM 3, its groups and PGPVM2, for C and Fortran.
//!
//! A task sends its messages straight to their receivers, through `transport`'s roamer. All that PVM's daemons would
//! know, it asks of the run's controller, through its agent.
//!
//! Every `unsafe fn` in `c` and `fortran` asks the same thing: that its arguments are those of a correct PVM call.

#[macro_use]
#[path = "../../abi/src/boundary/symbol.rs"]
mod symbol;
#[macro_use]
mod entry;

mod buffers;
mod c;
mod catching;
mod collectives;
mod encoding;
mod fortran;
mod helper;
mod host_lines;
mod library;
mod life;
mod line;
mod options;
mod receiving;
mod recording;
mod sending;
mod task;
mod testimony;
mod waiting;

use muster_pvm_talk::Code;

type Result<Value> = std::result::Result<Value, Code>;

/// Ends the process for a fault that no call can return.
fn fail(sentence: &str) -> ! {
    eprintln!("error: PVM task {}: {sentence}", entry::title());
    std::process::exit(125)
}
