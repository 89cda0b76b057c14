//! `muster run --profile`.

use std::fs;

use crate::support::{Run, line_of, mpi_program, plain_program, row, source};
use crate::traces::account;

const HOT: &str = "trace/hot.c";

#[test]
fn each_ranks_hottest_line_is_found_by_perf_events_or_by_a_timer() {
    let account = account();
    for arguments in [&["200"][..], &["200", "deny"]] {
        account
            .muster(&["run", "-n", "2", "--profile", "p"])
            .arg(mpi_program(HOT))
            .args(arguments)
            .succeed();
        for (rank, function) in [("0", "first"), ("1", "second")] {
            let report = account.report(&["p", "--rank", rank]);
            assert_eq!(report["functions"][0]["location"]["function"], function, "{report:#}");
            assert_eq!(
                report["lines"][0]["location"]["line"],
                line_of(HOT, &format!("/* {function} */"))
            );
            assert_eq!(row(&report["call_sites"], "/call", "MPI_Comm_size")["count"], 20_000);
        }
        // As events, those calls would take over 100 KiB.
        assert!(fs::metadata(account.path("p")).unwrap().len() < 20 << 10);
    }
}

#[test]
fn a_program_that_is_hard_on_a_profiler_runs_as_it_would_without() {
    let (account, program) = (account(), plain_program("trace/touchy.c"));
    assert_eq!(account.muster(&["run", "--profile", "p"]).arg(program).succeed(), "passed\n");
    row(&account.report(&["p"])["functions"], "/location/function", "spin");
}

#[test]
fn instrumented_routines_are_counted_exactly_and_ranks_built_with_pg_keep_a_file_each() {
    let account = account();
    account
        .muster(&["cc", "-g", "-pthread", "-pg", "-finstrument-functions", "-o", "hot"])
        .arg(source(HOT))
        .succeed();
    account.muster(&["run", "-n", "2", "--profile", "p", "--trace", "t", "./hot", "1"]).succeed();
    for report in ["p", "t"].map(|file| account.report(&[file])) {
        let routine = row(&report["routines"], "/name", "fibonacci");
        assert_eq!(
            (&routine["count"], &routine["own_seconds"]),
            (&(2 * 21_891).into(), &routine["seconds"])
        );
        assert_eq!(row(&report["call_sites"], "/call", "MPI_Comm_size")["count"], 200);
    }
    assert_eq!(account.shell("ls gmon.out* | cut -d. -f3").succeed(), "0\n1\n");
}
