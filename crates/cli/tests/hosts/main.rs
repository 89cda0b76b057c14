//! muster across hosts. `cargo xtask test-hosts` installs what they need and runs this.
//!
//! Whatever is absent is a failure, never a skip.

mod arrays;
#[path = "../support/mod.rs"]
mod support;
mod tracing;

mod batch_disk;
mod batch_logs;
mod batch_nodes;
mod batch_slurm;
mod batch_staging;
mod building;
mod check;
mod collectives;
mod debugging;
mod doctor;
mod fabric;
mod files;
mod hangs;
mod harness;
mod lam;
mod launch;
mod layouts;
mod mpi_io;
mod network;
mod other_jobs;
mod other_launchers;
mod other_mpis;
mod poe;
mod pool_classic;
mod pool_dns;
mod pool_faults;
mod pool_life;
mod pool_placement;
mod pool_shared;
mod pool_strangers;
mod pool_terminal;
mod pvm;
mod shipping;
mod slurm;
mod spawning;
mod torch;
mod visits;
mod windows;
