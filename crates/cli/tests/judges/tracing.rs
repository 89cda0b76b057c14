//! Traces and profiles of other MPIs' programs, and of other languages'.

use serde_json::Value;

use crate::python::{HIDE_MPI, shell};
use crate::support::{Account, OtherMpi, Run, assert_every_way, line_of, peer, row, source};

/// Keeps the peers' libraries off the network.
pub const SHARED_MEMORY_ONLY: [(&str, &str); 3] =
    [("UCX_TLS", "self,sm"), ("I_MPI_FABRICS", "shm"), ("OMPI_MCA_pml", "ob1")];

#[track_caller]
fn assert_late_sender(report: &Value, program: &str, words: &str) {
    let finding = row(&report["findings"], "/kind", "late_sender");
    assert_eq!(
        (&finding["causes"][0], &finding["location"]["line"]),
        (&"1".into(), &line_of(program, words).into()),
        "{finding}"
    );
}

#[test]
fn mpich_intel_mpi_and_open_mpi_are_traced_by_the_same_recorder() {
    let account = Account::new();
    for mpi in [OtherMpi::Mpich5, OtherMpi::Intel, OtherMpi::OpenMpi4, OtherMpi::OpenMpi5] {
        let mut run = account.muster(&["run", "-n", "2", "--trace", "t"]);
        run.arg(mpi.program("trace/scenes.c")).arg("every_way");
        run.envs(SHARED_MEMORY_ONLY).envs(mpi.variables()).succeed();
        assert_every_way(&account.report(&["t"]));
    }
}

#[test]
fn fortran_has_its_own_lines_and_names_on_each_mpi() {
    let (account, program) = (Account::new(), "trace/late.F90");
    for compiler in [
        r#""$0" fc -DREGIONS"#,
        r#""$0" fc -DREGIONS -DMODERN"#,
        "mpifort.mpich",
        "mpifort.openmpi -DMODERN",
    ] {
        let line =
            format!(r#"{compiler} -g -o late "$1"; "$0" run -n 2 --trace t --profile p ./late"#);
        account.shell(&line).arg(source(program)).envs(SHARED_MEMORY_ONLY).succeed();
        let report = account.report(&["t", "--rank", "1"]);
        assert_late_sender(&report, program, "MPI_Recv");
        assert_eq!(row(&report["call_sites"], "/call", "MPI_Barrier")["count"], 3, "{compiler}");
        assert_eq!(report["lines"][0]["location"]["function"], "physics::relax");
        assert_eq!(report["regions"][0]["name"] == "whole", compiler.contains("REGIONS"));
    }
}

#[test]
fn python_has_its_own_lines_and_regions_on_each_mpi() {
    let (account, program) = (Account::new(), "trace/late.py");
    let mpich = format!("{HIDE_MPI}\nexport LD_LIBRARY_PATH={:?}", peer("mpich").join("lib"));
    for preparation in [HIDE_MPI, &mpich, ""] {
        let line = format!(
            r#"PYTHONPATH=$("$0" prefix)/lib/python "$0" run -n 2 --trace t python {:?}"#,
            source(program)
        );
        shell(&account, preparation, &line).envs(SHARED_MEMORY_ONLY).succeed();
        let report = account.report(&["t"]);
        assert_late_sender(&report, program, ".recv(");
        assert_eq!(row(&report["regions"], "/name", "whole")["count"], 2);
    }
}

#[test]
fn names_from_cpp_are_readable_and_a_sanitizer_still_starts() {
    let account = Account::new();
    let line = r#"c++ -O2 -fsanitize=address "$1"; "$0" run --profile p ./a.out"#;
    account.shell(line).arg(source("trace/names.cpp")).succeed();
    assert_eq!(
        account.report(&["p"])["functions"][0]["location"]["function"],
        "physics::Grid<double>::relax(int)"
    );
}
