//! Deadlocks, crashes and stacks.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::hangs::{assert_fates, assert_lines, at_once, release};
use crate::support::{Run, mpi_program, muster, plain_program, wait_until};

fn scene(program: &str, ranks: usize, flags: &[&str], name: &str) -> Command {
    let mut command = muster();
    command.args(["run", "-n", &ranks.to_string()]).args(flags);
    command.arg(mpi_program(&format!("hangs/{program}.c"))).arg(name);
    command
}

#[test]
fn each_kind_of_deadlock_ends_the_job_and_says_who_waits_for_whom() {
    let scenes: [(&str, usize, &[&str]); 17] = [
        (
            "receive_cycle",
            12,
            &[
                "deadlock: ranks 0-11 can never go on; 12 ranks were stopped",
                "rank 1 waits in MPI_Recv at {round the ring} for tag 7 from rank 2",
                "each waits for the next: 0 -> 1 -> 2 -> 3 -> ... -> 11 -> 0",
            ],
        ),
        (
            "send_cycle",
            2,
            &[
                "rank 0 waits in MPI_Send at {head to head} for rank 1 to receive 1048576 bytes with tag 3",
                "use MPI_Sendrecv",
            ],
        ),
        (
            "wrong_tag",
            3,
            &[
                "deadlock: rank 1 can",
                "rank 0 has finished, and is in MPI_Finalize",
                "rank 1 waits in MPI_Recv at {for seven}",
                "rank 1 waits for tag 7 from rank 0, which sent tag 8",
            ],
        ),
        ("wrong_receiver", 3, &["from rank 0, which sent it to rank 2"]),
        ("wrong_communicator", 2, &["from rank 0, which sent it on another communicator"]),
        (
            "wait_all",
            3,
            &[
                "deadlock: ranks 0-1 can",
                "for tag 5 from rank 1 (started at {the second request}) and tag 4",
            ],
        ),
        ("wait_any", 3, &["deadlock: ranks 0-2 can", ") or tag 5 from rank 2"]),
        (
            "wildcards",
            4,
            &["deadlock: ranks 0,2 can", "MPI_Probe", "for any tag from any of ranks 0,2"],
        ),
        ("skipped_collective", 4, &["ranks 0-1,3 wait in MPI_Allreduce at {not all} for rank 2"]),
        ("barrier_and_receive", 3, &["deadlock: ranks 1-2 can"]),
        ("unlike_collectives", 2, &["rank 0 called MPI_Bcast where rank 1 called MPI_Reduce"]),
        ("nonblocking_collective", 2, &["MPI_Wait", "for rank 1 to do its part of a collective"]),
        ("amid_traffic", 4, &["deadlock: ranks 0-1 can"]),
        ("exposure", 2, &["wait in MPI_Win_start"]),
        (
            "threads_all_wait",
            2,
            &["at {in a thread} for tag 0 from rank 1", "for tag 1 from rank 0"],
        ),
        ("threads_outlive_the_first", 2, &["rank 0 waits in MPI_Recv at {in a thread}"]),
        ("with_a_child", 1, &["for tag 6 from rank 1.0", "rank 1.0 waits"]),
    ];
    at_once(&scenes, |&(name, ranks, expected)| {
        let run = scene("deadlocks", ranks, &[], name).finish();
        assert!(
            run.code() == Some(125) && run.stderr.starts_with("deadlock"),
            "{name}: {}",
            run.stderr
        );
        assert_lines(&run.stderr, "hangs/deadlocks.c", expected);
    });
}

#[test]
fn a_deadlock_is_found_over_tcp_and_under_the_recorder() {
    let folder = crate::support::scratch();
    let trace = folder.path().join("trace");
    at_once(&[["--transport", "tcp"], ["--trace", trace.to_str().unwrap()]], |flags| {
        let run = scene("deadlocks", 2, flags, "wrong_tag").finish();
        assert_lines(
            &run.stderr,
            "hangs/deadlocks.c",
            &["MPI_Recv at {for seven}", "which sent tag 8"],
        );
    });
}

#[test]
fn a_kept_deadlock_is_reported_once_and_stays_for_a_look() {
    let running = scene("deadlocks", 2, &["--deadlock", "keep"], "receive_cycle").start();
    let id = running.child.id().to_string();
    wait_until("it is reported", || {
        running.stderr().contains(&format!("muster debug --attach {id}"))
    });
    let stacks = muster().args(["stacks", &id]).succeed();
    assert_lines(
        &stacks,
        "hangs/deadlocks.c",
        &["ranks 0-1: MPI_Recv at {round the ring}, in receive_cycle"],
    );
    assert_eq!(running.stderr().matches("deadlock:").count(), 1);
}

#[test]
fn with_the_search_off_a_timeout_shows_the_stacks() {
    let mut job = scene("deadlocks", 3, &["--timeout", "3s"], "wrong_tag");
    let run = job.env("MUSTER_DEADLOCK", "off").finish();
    assert_eq!(run.code(), Some(124), "{}", run.stderr);
    let expected = [
        "timeout of 3s",
        "rank 1: MPI_Recv at {for seven}",
        "rank 2: work_for_ever",
        "tag 8 from rank 0, not yet received",
    ];
    assert_lines(&run.stderr, "hangs/deadlocks.c", &expected);
    let refused = job.env("MUSTER_DEADLOCK", "maybe").finish();
    assert!(refused.stderr.contains("MUSTER_DEADLOCK is \"maybe\"; expected end, keep or off"));
}

#[test]
fn ranks_that_only_look_stuck_raise_no_alarm() {
    let scenes = [
        ("sleeps", 3),
        ("computes", 2),
        ("polls", 2),
        ("is_stopped", 3),
        ("threads_one_sends", 2),
        ("threads_one_awaits_a_timer", 2),
        ("has_a_choice", 3),
        ("relays_in_the_background", 4),
        ("duplicates_in_the_background", 20),
        ("frees_a_request_by_sending", 3),
        ("reads_input", 3),
        ("accepts", 2),
    ];
    at_once(&scenes, |&(name, ranks)| {
        let mut running = scene("patience", ranks, &[], name).stdin(Stdio::piped()).start();
        if name == "accepts" {
            running.wait_for_output("\n");
            scene("patience", 1, &[], name).env("PORT", running.stdout().trim()).succeed();
        } else if name == "reads_input" {
            // Beside it, a real deadlock shows that there has been time for an alarm.
            running.wait_for_output("reading");
            assert_eq!(scene("deadlocks", 2, &[], "receive_cycle").finish().code(), Some(125));
            release(&mut running);
        }
        let run = running.finish();
        assert_eq!((run.code(), run.stderr.as_str()), (Some(0), ""), "{name}");
    });
}

#[test]
fn random_programs_raise_an_alarm_exactly_when_they_are_doomed() {
    let program = mpi_program("hangs/random.c");
    assert_fates(0..12, |seed| {
        let mut command = muster();
        let transport = ["auto", "auto", "tcp"][seed as usize % 3];
        command
            .args(["run", "-n", &(4 + seed % 4).to_string(), "--transport", transport])
            .arg(&program);
        command
    });
}

#[test]
fn a_crash_shows_its_source_lines() {
    let scenes: [(&str, i32, &[&str]); 6] = [
        (
            "null_pointer",
            139,
            &["rank 1", "address 0x8", "store at {the bad store}", "null_pointer at {its caller}"],
        ),
        ("assertion", 134, &["SIGABRT", "assertion at {not so}"]),
        (
            "overflow",
            139,
            &[
                "overflowed",
                "descend at {deeper}, again and again",
                "overflow at {the first descent}",
            ],
        ),
        ("wild_call", 139, &["holds no code", "wild_call at {through nothing}"]),
        ("bad_buffer", 139, &["MPI_Send at {from nowhere}, in bad_buffer"]),
        ("in_several_threads", 139, &["store at {the bad store}", "store_together"]),
    ];
    at_once(&scenes, |&(name, status, expected)| {
        let run = scene("crashes", 3, &[], name).finish();
        assert_eq!(run.code(), Some(status), "{name}: {}", run.stderr);
        assert_lines(&run.stderr, "hangs/crashes.c", expected);
    });
    let early = scene("crashes", 1, &[], "").env("CRASH_EARLY", "1").finish();
    assert_lines(&early.stderr, "hangs/crashes.c", &["before_main at {too early}"]);
}

#[test]
fn a_programs_own_handler_keeps_its_signal() {
    let run = scene("crashes", 2, &[], "null_pointer").env("OWN_HANDLER", "1").finish();
    assert_eq!(run.code(), Some(42), "{}", run.stderr);
}

#[test]
fn stacks_merge_the_ranks_show_pending_messages_and_let_the_job_run_on() {
    let mut job = muster();
    job.args(["run", "-n", "4", "sh", "-c", "\"$0\"; exit"]).arg(mpi_program("hangs/reader.c"));
    let mut running = job.stdin(Stdio::piped()).start();
    running.wait_for_output("reading");
    let (id, mut stacks) = (running.child.id().to_string(), String::new());
    wait_until("all have spoken", || {
        stacks = muster().args(["stacks", &id]).succeed();
        stacks.contains("ranks 1-3 wait in")
    });
    assert_lines(
        &stacks,
        "hangs/reader.c",
        &[
            "rank 0: read_input at {the read}",
            "ranks 1-3: MPI_Barrier at {the barrier}, in main",
            "rank 1: 4 bytes with tag 8 from rank 0, not yet received",
            "rank 1: receiving tag 9 from rank 0, started at {the early receive}",
        ],
    );
    let json: Value =
        serde_json::from_str(&muster().args(["stacks", "--json", &id]).succeed()).unwrap();
    assert_eq!(json["stacks"][1]["ranks"], "1-3");
    assert_eq!(json["stacks"][0]["branches"][0]["function"], "read_input");
    release(&mut running);
    assert_eq!(running.finish().text(), "reading\ngot 1\n");
}

#[test]
fn stacks_need_no_mpi_and_pass_through_a_signal_and_the_kernels_code() {
    let running = muster().args(["run", "-n", "2"]).arg(plain_program("hangs/ticker.c")).start();
    wait_until("both tick", || running.stdout().lines().count() == 2);
    let stacks = muster().args(["stacks", &running.child.id().to_string()]).succeed();
    let expected = [
        "ranks 0-1: main at {the signal}",
        ": tick at ticker.c",
        "other threads:\n  ranks 0-1: idle at {the pause}",
    ];
    assert_lines(&stacks, "hangs/ticker.c", &expected);
}

#[test]
fn a_program_with_lines_and_no_mpi_shows_its_crash_and_passes_no_preload_on() {
    let run =
        muster().arg("run").arg(plain_program("hangs/loner.c")).env_remove("LD_PRELOAD").finish();
    assert_eq!((run.code(), run.text().as_str()), (Some(136), "none\n"));
    assert_lines(&run.stderr, "hangs/loner.c", &["SIGFPE", "main at {the end}"]);
}
