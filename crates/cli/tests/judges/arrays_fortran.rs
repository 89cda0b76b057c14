//! The module `hpf_library`, as a Fortran program sees it, and as the tools do.
//!
//! It takes seconds to compile, so the tests that need it work in the suite's shared home.

use std::fs;
use std::process::Command;

use crate::debugging_arrays::assert_answers;
use crate::support::arrays::fortran_program;
use crate::support::hangs::assert_lines;
use crate::support::{Account, Run, home, line_of, muster, row, source, workspace};

const MISHAPS: &str = "arrays/mishaps.f90";

fn account() -> Account {
    Account::with_home(home().to_str().unwrap())
}

fn job(account: &Account, name: &str, ranks: u32, flags: &[&str]) -> Command {
    let mut command = account.muster(&["run", "-n", &ranks.to_string()]);
    command.args(flags).arg(fortran_program(name));
    command
}

/// Runs `lines`, which build `./legacy` from the sources in `$1`, and then that program.
#[track_caller]
fn assert_builds(lines: &str) {
    let account = account();
    let mut shell = account.shell(&format!("eval \"$(\"$0\" env)\"\n{lines}"));
    shell.arg(source("arrays/project")).succeed();
    assert_eq!(account.command(account.path("legacy")).succeed(), "45\n");
}

#[test]
fn the_worked_examples_hold_on_plain_arrays_and_on_one_to_five_ranks() {
    let account = account();
    assert_eq!(account.command(fortran_program("examples")).arg("plain").succeed(), "passed\n");
    for ranks in 1..=5 {
        assert_eq!(job(&account, "examples", ranks, &[]).succeed(), "passed\n", "on {ranks}");
    }
}

#[test]
fn mappings_parts_moves_files_and_temporaries_work_beside_the_programs_own_mpi() {
    let account = account();
    for ranks in 1..=5 {
        assert_eq!(job(&account, "mapping", ranks, &[]).succeed(), "passed\n", "on {ranks}");
    }
}

#[test]
fn the_jacobi_example_prints_on_any_number_of_ranks_what_plain_mpi_does() {
    let lines = |program: &str, ranks: u32, arguments: &[&str]| {
        let mut run = muster();
        run.args(["run", "-n", &ranks.to_string()]).arg(workspace().join(program));
        run.args(arguments).succeed()
    };
    // The second has fewer columns than some runs have ranks.
    for arguments in [["23", "40"], ["3", "7"]] {
        let expected = lines("bench/jacobi_mpi.f90", 2, &arguments);
        assert!(expected.lines().count() == 3 && !expected.contains(" 0.0000000000"), "{expected}");
        for ranks in 1..=5 {
            assert_eq!(lines("examples/jacobi.f90", ranks, &arguments), expected, "on {ranks}");
        }
    }
}

#[test]
fn one_ranks_mistake_is_returned_on_every_rank_and_the_arrays_stay_usable() {
    assert_eq!(job(&account(), "mishaps", 3, &[]).arg("returned").succeed(), "passed\n");
}

#[test]
fn an_error_ends_the_job_even_inside_a_print_statement() {
    let run = job(&account(), "mishaps", 3, &[]).arg("fatal").finish();
    assert!(run.stderr.contains("error: SUM_SCATTER: the index (0) is outside"), "{run:?}");
    assert_eq!((run.code(), run.text().trim()), (Some(1), ""), "{run:?}");
}

#[test]
fn a_skipped_operation_is_a_deadlock_at_the_programs_line() {
    let run = job(&account(), "mishaps", 3, &[]).arg("skip").finish();
    assert_lines(&run.stderr, MISHAPS, &["at {! skipped} for rank 1"]);
    assert_eq!(run.code(), Some(125));
}

#[test]
fn operations_have_their_names_and_the_programs_lines_in_a_trace() {
    let account = account();
    job(&account, "mishaps", 3, &["--trace", "t"]).arg("none").succeed();
    let report = account.report(&["t"]);
    assert_eq!(row(&report["regions"], "/name", "SUM_PREFIX")["count"], 3);
    let sites = report["call_sites"].as_array().unwrap();
    for line in ["! prefix", "! get"].map(|words| line_of(MISHAPS, words)) {
        assert!(sites.iter().any(|site| site["location"]["line"] == line), "{report:#}");
    }
    assert!(!report["call_sites"].to_string().contains("hpf_library"), "{report:#}");
}

#[test]
fn the_debugger_shows_a_section_by_fortrans_indices() {
    let stop = format!("break mishaps.f90:{}", line_of(MISHAPS, "! barrier"));
    let dialogue: &[(&str, &[&str])] = &[
        ("break hpf_put", &[]),
        ("continue", &["in hpf_put, called from mishaps at mishaps.f90:"]),
        (&stop, &[]),
        ("continue", &[]),
        ("array table(:, 2:3)", &["table(0:1, 1:3), 32-bit integer", "1 |  22  23\n"]),
        ("print table", &["`array table` shows its elements"]),
    ];
    assert_answers(&fortran_program("mishaps"), 0, dialogue);
}

#[test]
fn a_use_that_hides_in_a_library_and_in_another_module_is_linked() {
    assert_builds(
        r#"mpifort -c "$1/field.f90"; ar rcs libfield.a field.o
        mpifort -o legacy "$1/legacy.f" -L. -lfield"#,
    );
}

#[test]
fn cmake_and_pkg_config_give_flags_for_gfortran_itself() {
    assert_builds(r#"cmake -G Ninja -S "$1" -B . && ninja"#);
    assert_builds(
        r#"eval "gfortran -o legacy \"\$1/field.f90\" \"\$1/legacy.f\" $(pkg-config --cflags --libs hpf-fort)""#,
    );
}

#[test]
fn compilers_that_start_at_once_build_the_module_once_and_say_so() {
    let account = Account::new();
    let compiler = account.script(
        "quick",
        &format!(
            "case $1$3 in --version) echo quick; exit;; -chpf_library_0.f90) echo >> '{}';; esac\n\
             touch mpi.mod mpi_f08.mod mpi_f08_types.mod hpf_library.mod \"${{3%.f90}}.o\"",
            account.path("builds").display()
        ),
    );
    let ask = || account.muster(&["fc", "-lhpf", "-show"]).env("MUSTER_FC", &compiler).start();
    let notes = String::from_iter([ask(), ask(), ask(), ask()].map(|it| it.finish().stderr));
    assert_eq!(notes.matches("muster: building the module hpf_library").count(), 1, "{notes}");
    assert_eq!(fs::read_to_string(account.path("builds")).unwrap(), "\n");
    assert_eq!(ask().finish().stderr, "");
}
