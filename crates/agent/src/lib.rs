//! The supervisor of one job's ranks on one host: it starts them, relays their input and output, serves
//! PMI and PMIx, and leaves nothing of them behind. What a rank's fate means is the controller's to say.
//!
//! ```text
//! controller ── keeper ── agent ── ranks, each leading a process group
//! ```
//!
//! Orphans fall to the agent, or to the keeper once the agent is dead, and whichever of the two
//! outlives the others kills them. If both are killed at once, the kernel kills the ranks' groups.

mod binding;
mod debuggers;
mod descendants;
mod environment;
mod executable;
mod host_file;
mod input;
mod inspection;
mod keeper;
mod leftovers;
mod lifeline;
mod output;
mod pmi;
mod pmix;
mod protocol;
mod pvm;
mod questions;
mod ranks;
mod recording;
mod rendezvous;
mod serve;
pub mod signals;
mod slurm;
mod spawn;
mod steering;
mod watched;

pub use binding::{claim_cpu, claim_name};
pub use debuggers::{GDB_WORD, HELD_WORD};
pub use descendants::{
    all_processes, kill_all as kill_descendants, kill_all_with as kill_descendants_with, parent_of,
    status_field,
};
pub use environment::{THREAD_COUNTS, thread_count};
pub use host_file::{read_host_file, read_start};
pub use keeper::{AGENT_NAME, KEEPER_NAME, Keeper, become_agent, fork_agent};
pub use muster_pmix::{HELPER_NAME as PMIX_HELPER_NAME, run_helper as run_pmix_helper};
pub use protocol::{PROTOCOL_VARIABLE, Protocol};
pub use questions::cpu_count;

use muster_wire::{Channel, Order, Report, StartFailure};

/// The connection to the controller.
type Uplink = Channel<Report, Order>;

/// The number of each rank of this host, by its index here.
type RankNumbers = std::rc::Rc<[u32]>;

/// Why ranks could not be started.
#[derive(Debug)]
struct CannotStart(StartFailure, String);

impl From<std::io::Error> for CannotStart {
    fn from(error: std::io::Error) -> Self {
        let mend = match error.raw_os_error() {
            Some(libc::EAGAIN) => "; use fewer ranks, or raise the limit on processes (ulimit -u)",
            Some(libc::EMFILE) => "; use fewer ranks, or raise the limit on open files (ulimit -n)",
            _ => "",
        };
        CannotStart(StartFailure::Resources, format!("cannot start all ranks: {error}{mend}"))
    }
}
