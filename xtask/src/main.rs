//! The project's automation. Run it as `cargo xtask TASK`.

mod bench;
mod peers;
mod workspace;

use anyhow::Result;
use clap::Parser;

/// The project's automation
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure muster beside MPICH, Open MPI and Intel MPI, and print the table
    Bench(bench::Options),
}

fn main() -> Result<()> {
    let task = Task::parse();
    let shell = xshell::Shell::new()?;
    shell.change_dir(workspace::root());
    match task {
        Task::Bench(options) => bench::run(&shell, &options),
    }
}
