//! Fortran programs, built with gfortran for muster's library or for MPICH's.

use std::fs;

use crate::prebuilt::finish_on_muster;
use crate::support::{Account, Run, muster, scratch, source, workspace};
use crate::{assert_agreed, peer};

/// A program for each of `mpif.h`, `use mpi` and `use mpi_f08`.
const INTERFACES: [&str; 3] = ["classic.f", "with_module.F90", "modern.f90"];

/// Runs a source file, and insists that neither the compiler nor the job had a complaint.
#[track_caller]
fn run_source(name: &str, flags: &[&str]) -> String {
    let folder = scratch();
    let mut muster = muster();
    muster.current_dir(folder.path()).arg("run").args(flags);
    let finished = muster.arg(source(&format!("fortran/{name}"))).finish();
    assert!(finished.status.success() && finished.stderr.is_empty(), "{finished:?}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0, "files were left behind");
    finished.text()
}

/// Runs `lines` after `eval "$(muster env)"`, with `$1` the folder of the sources.
#[track_caller]
fn build(account: &Account, lines: &str) -> String {
    account.shell(&format!("eval \"$(\"$0\" env)\"\n{lines}")).arg(source("fortran")).succeed()
}

#[test]
fn a_source_for_each_interface_runs_on_both_transports() {
    for name in INTERFACES {
        assert_agreed(&run_source(name, &["-n", "3"]), 3, "muster");
        assert_agreed(&run_source(name, &["-n", "2", "--transport", "tcp"]), 2, "muster");
    }
}

#[test]
fn nonblocking_calls_take_sections_with_gaps() {
    assert_eq!(run_source("sections.f90", &["-n", "3"]), "the sections arrived\n");
}

#[test]
fn spawned_programs_get_their_arguments() {
    assert_eq!(run_source("spawning.f90", &["-n", "1"]), "the children answered\n");
}

#[test]
fn jobs_that_start_at_once_in_a_new_home_all_get_the_modules() {
    let account = Account::new();
    let example = workspace().join("examples/pi.f90");
    let jobs =
        ["1", "2", "3"].map(|ranks| account.muster(&["run", "-n", ranks]).arg(&example).start());
    for job in jobs {
        let finished = job.finish();
        assert_eq!((&*finished.text(), &*finished.stderr), ("pi is about 3.14159265\n", ""));
    }
}

#[test]
fn a_source_is_compiled_again_when_a_file_that_it_includes_changes() {
    let account = Account::new();
    fs::write(account.path("main.f90"), "include 'line.inc'\nend\n").unwrap();
    for word in ["first", "second"] {
        fs::write(account.path("line.inc"), format!("print '(a)', '{word}'\n")).unwrap();
        assert_eq!(account.muster(&["run", "-n", "1", "main.f90"]).succeed().trim_end(), word);
    }
}

#[test]
fn the_header_lets_buffers_differ_in_type_and_the_module_still_checks_the_rest() {
    let account = Account::new();
    assert_eq!(build(&account, r#"mpif77 "$1/wrong_types.f" && ./a.out"#), "3 mixed\n");
    let refused = account.muster(&["fc"]).arg(source("fortran/wrong_call.f90")).finish();
    assert!(!refused.status.success() && refused.stderr.contains("count"), "{refused:?}");
}

#[test]
fn tools_in_fortran_and_in_c_see_the_calls_and_not_their_twins() {
    let lines =
        r#"mpicc -c "$1/counting_tool.c"; mpif90 "$1/profiled.f90" counting_tool.o; ./a.out"#;
    assert_eq!(
        build(&Account::new(), lines),
        "the tool for mpi saw a barrier\nthe tool for mpi_f08 saw a barrier\n\
         the tool in C saw 2 broadcasts\n"
    );
}

#[test]
fn cmake_and_meson_find_the_fortran_compiler() {
    let account = Account::with_home("my home");
    for setup in [r#"cmake -G Ninja -S "$1" -B build"#, r#"meson setup build "$1""#] {
        let lines = format!("rm -rf build; {setup} >&2; ninja -C build >&2; build/modern");
        assert_agreed(&build(&account, &lines), 1, "muster");
    }
}

#[test]
fn pkg_configs_flags_build_a_program_of_mixed_buffers_with_no_leniency() {
    let lines = r#"
        flags=$(pkg-config --cflags --libs mpi-fort)
        case $flags in *-fallow*) exit 1;; esac
        eval "gfortran -Wall -Werror \"\$1/with_module.F90\" $flags"
        ./a.out"#;
    assert_agreed(&build(&Account::with_home("my home"), lines), 1, "muster");
}

#[test]
fn a_compiler_that_is_missing_or_cannot_build_the_modules_is_named() {
    let account = Account::new();
    let old = account.script("old", "echo 'no such feature' >&2; exit 1");
    for (compiler, reason) in [(account.path("absent"), "install it"), (old, "no such feature")] {
        let failed = account.muster(&["fc", "x.f90"]).env("MUSTER_FC", &compiler).finish();
        let parts = [compiler.to_str().unwrap(), "MUSTER_FC", reason];
        assert!(!failed.status.success(), "{failed:?}");
        assert!(parts.iter().all(|part| failed.stderr.contains(part)), "{failed:?}");
    }
}

#[test]
fn programs_built_with_debians_mpich_run_on_musters_library() {
    for name in INTERFACES {
        let account = Account::new();
        account.command("mpifort.mpich").arg(source(&format!("fortran/{name}"))).succeed();
        let mut swapped = account.muster(&["run", "-n", "2", "--mpi", "muster", "./a.out"]);
        let finished = finish_on_muster(&account, 2, &mut swapped);
        assert_agreed(&finished.text(), 2, "muster");
        assert_eq!(finished.stderr, "");
    }
}

#[test]
fn programs_whose_rpath_leads_to_mpichs_fortran_and_cxx_libraries_are_swapped() {
    for (compiler, name, library) in
        [("gfortran", "fortran/classic.f", "-lmpifort"), ("c++", "judges/gather.cpp", "-lmpicxx")]
    {
        let account = Account::new();
        let lines = r#"$1 "$2" -I"$4/include" -L"$4/lib" -Wl,-rpath,"$4/lib",--disable-new-dtags \
            -Wl,--allow-shlib-undefined,--no-as-needed $3 -lmpi"#;
        account
            .shell(lines)
            .arg(compiler)
            .arg(source(name))
            .arg(library)
            .arg(peer("mpich"))
            .succeed();
        let mut swapped = account.muster(&["run", "-n", "2", "--mpi", "muster", "./a.out"]);
        assert_agreed(&finish_on_muster(&account, 2, &mut swapped).text(), 2, "muster");
    }
}
