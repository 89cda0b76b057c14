//! `--check` on other MPIs, and in other languages.

use crate::python::{HIDE_MPI, shell};
use crate::support::{Account, Finished, OtherMpi, Run, line_of, source};
use crate::tracing::SHARED_MEMORY_ONLY;

#[track_caller]
fn assert_both_mistakes(finished: &Finished, program: &str) {
    let [send, receive] = ["Send(", "Recv("].map(|it| format!(":{}", line_of(program, it)));
    let words = [
        format!("{send} sends 4"),
        format!("{receive} expects 4"),
        format!("{send} would wait for MPI_Recv"),
    ];
    let is_found = words.iter().all(|it| finished.stderr.contains(it));
    assert!(is_found && finished.stderr.contains("found 2 mistakes"), "{finished:?}");
}

#[test]
fn programs_on_mpich_and_open_mpi_are_checked() {
    let account = Account::new();
    for mpi in [OtherMpi::Mpich5, OtherMpi::OpenMpi5] {
        let run = |ranks, program, scene| {
            let mut run = account.muster(&["run", "--check", "-n", ranks]);
            run.arg(mpi.program(program))
                .arg(scene)
                .envs(SHARED_MEMORY_ONLY)
                .envs(mpi.variables())
                .finish()
        };
        let correct = run("3", "check/look_alikes.c", "");
        assert!(
            correct.stderr.contains("found nothing wrong") && correct.status.success(),
            "{correct:?}"
        );
        let wrong = run("2", "check/mistakes.c", "member");
        assert!(wrong.stderr.contains("with MPI_FLOAT as value 3"), "{wrong:?}");
    }
}

#[test]
fn fortran_has_its_own_lines() {
    let (account, program) = (Account::new(), "check/mistake.F90");
    for flags in ["", "-DMODERN"] {
        let line =
            format!(r#""$0" fc {flags} -g -o mistake "$1"; "$0" run -n 2 --check ./mistake"#);
        assert_both_mistakes(&account.shell(&line).arg(source(program)).finish(), program);
    }
}

#[test]
fn python_has_its_own_lines() {
    let program = "check/mistake.py";
    let line = format!(r#""$0" run -n 2 --check python {:?}"#, source(program));
    assert_both_mistakes(&shell(&Account::new(), HIDE_MPI, &line).finish(), program);
}
