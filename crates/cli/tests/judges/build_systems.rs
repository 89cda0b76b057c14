//! The tools that people build MPI programs with find the prefix, even beside an installed MPICH.

use crate::assert_agreed;
use crate::support::{Account, Run, source};

/// Runs `lines` after `eval "$(muster env)"`, with `$1` the folder of the sources.
fn build(account: &Account, lines: &str) {
    account.shell(&format!("eval \"$(\"$0\" env)\"\n{lines}")).arg(source("judges")).succeed();
}

/// Starts them directly, so that the link alone decides which library they load.
fn assert_built_for_muster(account: &Account, programs: &[&str]) {
    for program in programs {
        assert_agreed(&account.command(account.path(program)).succeed(), 1, "muster");
    }
}

#[test]
fn cmake_finds_the_compilers_and_the_launcher_on_the_path() {
    let account = Account::with_home("my home");
    build(&account, r#"cmake -G Ninja -S "$1" -B . && ninja && ctest --no-tests=error"#);
    assert_built_for_muster(&account, &["exchange", "gather"]);
}

#[test]
fn cmake_finds_the_prefix_through_mpi_home() {
    let account = Account::new();
    let lines = r#"cmake -G Ninja -S "$1" -B . -DMPI_HOME="$("$0" prefix)" && ninja"#;
    account.shell(lines).arg(source("judges")).succeed();
    assert_built_for_muster(&account, &["exchange", "gather"]);
}

#[test]
fn cmake_takes_the_wrappers_as_its_compilers() {
    let account = Account::new();
    build(&account, r#"CC=mpicc CXX=mpicxx cmake -G Ninja -S "$1" -B . && ninja"#);
    assert_built_for_muster(&account, &["exchange", "gather"]);
}

#[test]
fn meson_finds_the_compilers() {
    let account = Account::with_home("my home");
    build(&account, r#"meson setup build "$1" && ninja -C build"#);
    assert_built_for_muster(&account, &["build/exchange", "build/gather"]);
}

#[test]
fn pkg_config_gives_flags_that_build_a_program() {
    let account = Account::with_home("my home");
    build(
        &account,
        r#"cp "$1/exchange.c" .; eval "cc exchange.c $(pkg-config --cflags --libs mpi)""#,
    );
    assert_built_for_muster(&account, &["a.out"]);
}

#[test]
fn a_cxx_source_runs_directly_and_builds_without_warnings() {
    let account = Account::new();
    assert_agreed(
        &account.muster(&["run", "-n", "3"]).arg(source("judges/gather.cpp")).succeed(),
        3,
        "muster",
    );
    build(&account, r#"mpic++ -std=c++11 -Wall -Wextra -Wpedantic -Werror "$1/gather.cpp""#);
    assert_built_for_muster(&account, &["a.out"]);
}

#[test]
fn a_program_built_with_address_sanitizer_runs_clean() {
    let account = Account::new();
    build(&account, r#"mpicc -fsanitize=address "$1/exchange.c""#);
    for mpi in ["auto", "muster"] {
        assert_agreed(
            &account.muster(&["run", "-n", "2", "--mpi", mpi, "./a.out"]).succeed(),
            2,
            "muster",
        );
    }
}

#[test]
fn programs_run_clean_under_valgrind() {
    let account = Account::new();
    build(&account, r#"mpicc -g "$1/exchange.c""#);
    // Blocks of three sizes, since each kind of message has its own path.
    for block in ["1", "1000", "100000"] {
        let valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "./a.out", block];
        assert_agreed(&account.muster(&["run", "-n", "2"]).args(valgrind).succeed(), 2, "muster");
    }
}
