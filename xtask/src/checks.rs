//! `cargo xtask test` and its parts.

use std::path::Path;

use anyhow::Result;
use muster_test_hosts::Architecture;
use xshell::{Shell, cmd};

use crate::peers::{self, Peer};
use crate::{conformance, dist, foreign, pages, system, workspace};

const WARNINGS: [&str; 4] = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only"];
/// A test that leaves both cores mostly idle for a minute, and so runs beside the pages'.
const LONG_WAIT: &str = "though_the_manager_is_killed_200_times";

pub fn everything(shell: &Shell) -> Result<()> {
    // What may ask for a password comes first, so that the rest can run unattended.
    let cross_compilers = Architecture::FOREIGN.map(system::for_cross_compiling);
    system::install(
        shell,
        &[
            cross_compilers.as_flattened(),
            system::FOR_EMULATION,
            system::FOR_LINT,
            system::FOR_JUDGES,
            system::FOR_PAGES,
            system::FOR_DIST,
            system::FOR_HOSTS,
            system::FOR_HOST_TESTS,
            system::FOR_FOREIGN_TESTS,
            system::FOR_MPICH_TESTS,
            system::FOR_SCALAPACK,
            system::FOR_HDF5,
        ],
    )?;
    dist::old_glibc(shell, Architecture::X86_64)?;
    foreign::install(shell, &Architecture::FOREIGN)?;
    // Each of these leaves a core idle for long stretches.
    side_by_side(shell, [install_all_peers, foreign::build_once, dist::for_judges])?;
    // Optimising the libraries takes minutes, so the binary under test carries the packages' own.
    let carried = workspace::target().join(Architecture::X86_64.triple()).join("carried");
    let _libraries = shell.push_env("MUSTER_BUILT_LIBRARIES", carried);
    lint(shell)?;
    // Many tests mostly wait, for a report or a time limit.
    let threads = 2 * std::thread::available_parallelism()?.get();
    let _threads = shell.push_env("RUST_TEST_THREADS", threads.to_string());
    cmd!(shell, "cargo test --locked --no-fail-fast -- --skip {LONG_WAIT}").run()?;
    across_hosts(shell, None)?;
    foreign::test(shell, None)?;
    run_suite(shell, "judges", None)?;
    let long_wait = |shell: &Shell| run_suite(shell, "pool", [LONG_WAIT]);
    side_by_side(shell, [long_wait, |shell| pages::test(shell, None)])?;
    conformance::sample(shell)
}

fn side_by_side<const N: usize>(shell: &Shell, steps: [fn(&Shell) -> Result<()>; N]) -> Result<()> {
    std::thread::scope(|scope| {
        let threads = steps.map(|step| {
            let shell = shell.clone();
            scope.spawn(move || step(&shell))
        });
        threads.into_iter().try_for_each(|thread| thread.join().expect("a step panicked"))
    })
}

fn install_all_peers(shell: &Shell) -> Result<()> {
    install_judging_peers(shell)?;
    pages::install(shell)?;
    Peer::MpichTests.install(shell).map(drop)
}

pub fn lint(shell: &Shell) -> Result<()> {
    system::install(shell, &[system::FOR_LINT])?;
    cmd!(shell, "cargo fmt --all --check").run()?;
    // --all-targets leaves out a suite that plain `cargo test` does not run.
    cmd!(
        shell,
        "cargo clippy --locked --all-targets --test judges --test hosts --test foreign -- --deny warnings"
    )
    .run()?;
    let muster = workspace::build_for_tests(shell)?;
    let _home = shell.push_env("MUSTER_HOME", workspace::target().join("lint"));
    lint_c(shell, &muster)?;
    lint_fortran(shell, &muster)?;
    pages::lint(shell)?;
    let python = files(shell, &["*.py"])?;
    cmd!(shell, "flake8 --max-line-length=120 {python...}").run()?;
    let scripts = files(shell, &["*.sh", ".ci/run"])?;
    Ok(cmd!(shell, "shellcheck {scripts...}").run()?)
}

fn lint_c(shell: &Shell, muster: &Path) -> Result<()> {
    let for_standard_abi = "tests/programs/mpi/standard_abi.c";
    let prefix = cmd!(shell, "{muster} prefix").read()?;
    cmd!(shell, "{prefix}/bin/mpicc_abi {WARNINGS...} {for_standard_abi}").run()?;
    for (compiler, pattern) in [("cc", "*.c"), ("c++", "*.cpp")] {
        // The HDF5 judge checks its own program, which takes HDF5's headers.
        let sources =
            files(shell, &[pattern, ":!tests/conformance", &format!(":!{for_standard_abi}")])?;
        eprintln!("$ muster {compiler} {} {pattern}", WARNINGS.join(" "));
        cmd!(shell, "{muster} {compiler} {WARNINGS...} {sources...}").quiet().run()?;
    }
    let sources = files(shell, &["*.c", "*.cpp"])?;
    let checks = ["--enable=warning,portability", "--inline-suppr", "--error-exitcode=1"];
    eprintln!("$ cppcheck {} *.c *.cpp", checks.join(" "));
    Ok(cmd!(shell, "cppcheck --quiet {checks...} {sources...}").quiet().run()?)
}

fn lint_fortran(shell: &Shell, muster: &Path) -> Result<()> {
    let modules = shell.create_temp_dir()?;
    let modules = modules.path();
    eprintln!("$ muster fc {} *.f *.f90 *.F90", WARNINGS.join(" "));
    // The programs that are left out are there to be warned of, or refused.
    for source in files(shell, &["*.f", "*.f90", "*.F90", ":!tests/programs/fortran/wrong_*"])? {
        // No program uses every constant of `mpif.h`.
        let for_header = source.ends_with(".f").then_some("-Wno-unused-parameter");
        cmd!(shell, "{muster} fc {WARNINGS...} {for_header...} -J {modules} {source}")
            .quiet()
            .run()?;
    }
    Ok(())
}

/// The checkout's files that match, committed or not.
fn files(shell: &Shell, patterns: &[&str]) -> Result<Vec<String>> {
    let list =
        cmd!(shell, "git ls-files -z --cached --others --exclude-standard {patterns...}").read()?;
    Ok(list.split_terminator('\0').filter(|file| shell.path_exists(file)).map(Into::into).collect())
}

pub fn judges(shell: &Shell, filter: Option<&str>) -> Result<()> {
    system::install(shell, &[system::FOR_JUDGES])?;
    install_judging_peers(shell)?;
    dist::for_judges(shell)?;
    run_suite(shell, "judges", ["--include-ignored"].into_iter().chain(filter))
}

pub fn across_hosts(shell: &Shell, filter: Option<&str>) -> Result<()> {
    system::install(shell, &[system::FOR_HOSTS, system::FOR_HOST_TESTS])?;
    install_judging_peers(shell)?;
    run_suite(shell, "hosts", filter)
}

pub fn run_suite<'a>(
    shell: &Shell,
    name: &str,
    words: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let suite = cmd!(shell, "cargo test --locked --test {name} -- {words...}");
    Ok(suite.env(peers::FOLDER_VARIABLE, peers::folder()).run()?)
}

fn install_judging_peers(shell: &Shell) -> Result<()> {
    let mpis = [Peer::Mpich, Peer::OpenMpi, Peer::Intel];
    let others = [Peer::Mpi4py, Peer::Cylc, Peer::Perfetto, Peer::Go, Peer::PvmDev];
    mpis.into_iter().chain(others).try_for_each(|peer| peer.install(shell).map(drop))
}
