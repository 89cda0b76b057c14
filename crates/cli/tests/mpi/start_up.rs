//! Starting and finishing, and the example.

use crate::support::{Run, command, muster, workspace};
use crate::{job, passes, program};

#[test]
fn a_job_runs_on_musters_library() {
    let output = job("life_cycle", 3).succeed();
    assert!(output.starts_with("3 on muster "), "{output}");
}

#[test]
fn a_program_started_directly_is_one_rank() {
    let output = command(program("life_cycle")).succeed();
    assert!(output.starts_with("1 on muster "), "{output}");
    assert_eq!(command(program("matching")).succeed(), "passed\n");
}

#[test]
fn a_profiling_tool_can_wrap_any_call() {
    passes("profiled", &[2]);
}

#[test]
fn the_heat_example_gives_one_answer_on_any_number_of_ranks() {
    let source = workspace().join("examples/heat.c");
    let heat = |ranks| muster().args(["run", "-n", ranks]).arg(&source).succeed();
    let alone = heat("1");
    assert!(alone.ends_with("mean temperature: 8.5759 degrees\n"), "{alone}");
    for ranks in ["4", "7", "130"] {
        assert_eq!(heat(ranks), alone, "on {ranks} ranks");
    }
}

#[test]
fn sessions_come_and_go_with_or_without_mpi_init() {
    passes("sessions", &[1, 3]);
    for (mode, transport) in [("init", "auto"), ("init", "tcp"), ("lone", "auto"), ("lone", "tcp")]
    {
        let output = job("sessions", 3).arg(mode).env("MUSTER_TRANSPORT", transport).succeed();
        assert_eq!(output, "passed\n", "{mode} on {transport}");
    }
}
