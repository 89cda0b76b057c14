//! The project's automation. Run it as `cargo xtask TASK`.

mod bench;
mod checks;
mod conformance;
mod dist;
mod foreign;
mod hosts;
mod notices;
mod pages;
mod peers;
mod system;
mod toolchain;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// The project's automation
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what is lacking, then lint, run every test, and run the judges
    Test,
    /// Only lint the Rust, the C, the JavaScript and the shell
    Lint,
    /// Only run the judges: the tests that take other people's programs, or the packages
    Judges {
        /// Run those whose names contain this
        filter: Option<String>,
    },
    /// Only run the tests of the pages, in Chromium
    Pages {
        /// Run the files whose names contain this
        filter: Option<String>,
    },
    /// Run other people's test suites and applications on muster's library
    Conformance(conformance::Options),
    /// Only run the tests that take several hosts
    TestHosts {
        /// Run those whose names contain this
        filter: Option<String>,
    },
    /// Build for the other processors, and only run the tests that emulate those
    Foreign(foreign::Options),
    /// Run a command on the first of some throwaway hosts, with muster on its PATH
    Hosts(hosts::Options),
    /// Measure muster beside MPICH, Open MPI and Intel MPI, and print the table
    Bench(bench::Options),
    /// Make the binary, the tarball and the .deb in target/dist
    Dist(dist::Options),
}

fn main() -> ExitCode {
    let outcome = perform(Task::parse()).inspect_err(|error| eprintln!("error: {error:#}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn perform(task: Task) -> Result<()> {
    let shell = xshell::Shell::new()?;
    shell.change_dir(workspace::root());
    match task {
        Task::Test => checks::everything(&shell),
        Task::Lint => checks::lint(&shell),
        Task::Judges { filter } => checks::judges(&shell, filter.as_deref()),
        Task::Pages { filter } => pages::test(&shell, filter.as_deref()),
        Task::Conformance(options) => conformance::run(&shell, &options),
        Task::TestHosts { filter } => checks::across_hosts(&shell, filter.as_deref()),
        Task::Foreign(options) => foreign::run(&shell, &options),
        Task::Hosts(options) => hosts::run(&shell, &options),
        Task::Bench(options) => bench::run(&shell, &options),
        Task::Dist(options) => dist::run(&shell, &options),
    }
}
