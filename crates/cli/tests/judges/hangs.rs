//! Stacks, crashes and deadlocks of other MPIs' programs, and of other languages'.

use std::process::Stdio;

use crate::python::{HIDE_MPI, shell};
use crate::support::hangs::{assert_lines, release};
use crate::support::{Account, OtherMpi, Run, muster, source, wait_until};
use crate::tracing::SHARED_MEMORY_ONLY;

#[test]
fn other_mpis_show_their_stacks_and_their_crashes() {
    for mpi in [OtherMpi::Mpich4, OtherMpi::Intel, OtherMpi::OpenMpi5] {
        let job = |name| {
            let mut job = muster();
            job.args(["run", "-n", "2"]).arg(mpi.program(name));
            job.envs(SHARED_MEMORY_ONLY).envs(mpi.variables());
            job
        };
        let mut running = job("hangs/reader.c").stdin(Stdio::piped()).start();
        running.wait_for_output("reading");
        let look = || muster().args(["stacks", &running.child.id().to_string()]).succeed();
        wait_until("rank 1 is at the barrier", || look().contains("rank 1: MPI_Barrier"));
        let expected =
            ["rank 0: read_input at {the read}", "MPI_Barrier at {the barrier}, in main"];
        assert_lines(&look(), "hangs/reader.c", &expected);
        release(&mut running);
        assert_eq!(running.finish().text(), "reading\ngot 1\n", "{mpi:?}");

        let crashed = job("hangs/crashes.c").arg("null_pointer").finish();
        assert_lines(
            &crashed.stderr,
            "hangs/crashes.c",
            &["died of SIGSEGV", "store at {the bad store}"],
        );
    }
}

#[test]
fn fortran_has_its_lines_in_a_deadlock_and_in_a_crash() {
    let program = "hangs/stuck.f90";
    let stuck = muster().args(["run", "-n", "2"]).arg(source(program)).finish();
    assert_lines(&stuck.stderr, program, &["rank 1 waits in MPI_Recv at {the receive} for tag 7"]);
    let crashed = muster().args(["run", "-n", "2"]).arg(source(program)).arg("crash").finish();
    assert_lines(
        &crashed.stderr,
        program,
        &["Backtrace for this error", "  stuck at {the bad store}"],
    );
}

#[test]
fn python_has_its_line_in_a_deadlock_though_it_has_other_threads() {
    let (account, program) = (Account::new(), "hangs/stuck.py");
    let stuck =
        shell(&account, HIDE_MPI, r#""$0" run -n 2 python "$2""#).arg(source(program)).finish();
    assert_eq!(stuck.code(), Some(125), "{stuck:?}");
    assert_lines(&stuck.stderr, program, &["at {the receive} for tag 7 from rank 1"]);
}
