//! What muster adds to PVM: reports of deadlocks and crashes, stacks and traces, and sends that need no receiver.

use std::process::{Command, Stdio};

use crate::support::hangs::{assert_lines, at_once, release};
use crate::support::terminal::{CTRL_C, Terminal};
use crate::support::{Account, Run, line_of, muster, row, source, wait_until};

const TROUBLES: &str = "pvm/troubles.c";

fn scene(name: &str) -> Command {
    let mut command = muster();
    command.arg("run").arg(source(TROUBLES)).arg(name);
    command
}

fn built(account: &Account) {
    let mut compiler = account.muster(&["cc", "-g", "-o", "troubles"]);
    compiler.arg(source(TROUBLES)).args(["-lgpvm3", "-lpvm3"]).succeed();
}

#[test]
fn tasks_that_can_never_go_on_are_reported_with_their_lines() {
    let cases: [(&str, i32, &[&str]); 5] = [
        (
            "wrong_tag",
            125,
            &[
                "deadlock: ranks 0,1.0 can never go on",
                "rank 0 waits in pvm_recv at {for seven} for tag 7 from rank 1.0",
                "rank 1.0 waits in pvm_recv at {for anything} for any tag from any rank",
                "near miss: rank 0 waits for tag 7 from rank 1.0, which sent tag 8",
                "tasks: rank 0 is t40001, rank 1.0 is t40002",
            ],
        ),
        ("wrong_context", 125, &["but rank 1.0 sent it in another context"]),
        (
            "absentee",
            125,
            &[
                "in pvm_barrier at {the barrier}",
                "group \"all\": 2 of 3 have come; absent: rank 1.",
            ],
        ),
        (
            "crash",
            125,
            &[
                "died of SIGSEGV; the other tasks go on",
                "crash at {the crash}",
                "  rank 1.0 died of SIGSEGV\n",
            ],
        ),
        (
            "left_behind",
            0,
            &["warning: the first task has ended", "ranks 1.0-1 wait in pvm_recv at {for orders}"],
        ),
    ];
    at_once(&cases, |&(name, status, expected)| {
        let run = scene(name).finish();
        assert_eq!(run.code(), Some(status), "{run:?}");
        assert_lines(&run.stderr, TROUBLES, expected);
    });
}

#[test]
fn a_wait_that_something_may_yet_end_is_no_deadlock() {
    at_once(
        &["late_killer", "timer", "forked", "handler", "orphan", "ticking", "polling"],
        |name| {
            let run = scene(name).finish();
            assert_eq!((run.code(), &*run.text(), &*run.stderr), (Some(0), "over\n", ""), "{name}");
        },
    );
}

#[test]
fn the_programs_of_one_script_share_a_machine_whenever_they_start() {
    let account = Account::new();
    built(&account);
    let script = "./troubles server & sleep 1.5; ./troubles client; wait";
    assert_eq!(account.muster(&["run", "sh", "-c", script]).succeed(), "over\nover\n");
}

#[test]
fn output_that_a_catcher_leaves_unread_is_not_lost() {
    assert_eq!(scene("chatter").succeed().matches("line ").count(), 100_000);
}

#[test]
fn ctrl_c_leaves_the_workers_to_a_master_that_handles_it() {
    let account = Account::new();
    built(&account);
    for launcher in ["$MUSTER run ", ""] {
        let mut terminal = Terminal::open(&mut account.command("sh"));
        terminal.enter(&format!("{launcher}./troubles checkpoint"));
        terminal.expect("working");
        terminal.press(CTRL_C);
        terminal.expect("over");
    }
}

#[test]
fn a_tasks_death_ends_no_other_and_fails_no_run() {
    let run = scene("survivor").finish();
    assert_eq!((run.code(), &*run.text()), (Some(0), "over\n"), "{run:?}");
    assert_eq!(run.stderr.matches("died of SIGABRT; the other tasks go on").count(), 2, "{run:?}");
}

#[test]
fn a_program_that_was_started_directly_has_the_same_reports() {
    let account = Account::new();
    built(&account);
    let run = account.shell("./troubles wrong_tag 2>said || echo $?; cat said").succeed();
    assert_lines(&run, TROUBLES, &["125\ndeadlock: ", "rank 0 waits in pvm_recv at {for seven}"]);
    let run = account.shell("./troubles left_behind 2>said; echo $?; cat said").succeed();
    assert_lines(&run, TROUBLES, &["over\n0\nwarning: the first task has ended"]);
}

#[test]
fn stacks_show_each_task_and_what_it_waits_for() {
    let mut running = scene("reader").stdin(Stdio::piped()).start();
    running.wait_for_output("reading");
    let (id, mut stacks) = (running.child.id().to_string(), String::new());
    wait_until("both have spoken", || {
        stacks = muster().args(["stacks", &id]).succeed();
        stacks.contains("ranks 1.0-1 wait in")
    });
    let expected = [
        "rank 0: reader at {the read}",
        "ranks 1.0-1: pvm_recv at {for the line}",
        "for tag 2 from rank 0",
    ];
    assert_lines(&stacks, TROUBLES, &expected);
    release(&mut running);
    assert_eq!(running.finish().text(), "reading\nover\n");
}

#[test]
fn a_trace_pairs_the_messages_of_a_program_that_makes_no_call_for_it() {
    let account = Account::new();
    built(&account);
    account.muster(&["run", "--trace", "t", "./troubles", "slow_child"]).succeed();
    let report = account.report(&["t"]);
    assert_eq!(report["message_sizes"][0]["bytes"], 800, "{report:#}");
    for (call, words) in [("pvm_psend", "the late send"), ("pvm_recv", "the long wait")] {
        let site = row(&report["call_sites"], "/call", call);
        assert_eq!(
            (&site["bytes"], &site["location"]["line"]),
            (&800.into(), &line_of(TROUBLES, words).into()),
            "{site}"
        );
    }
    assert_eq!(row(&report["call_sites"], "/call", "pvm_barrier")["count"], 2);
    let text = account.muster(&["report", "t"]).succeed();
    assert_lines(&text, TROUBLES, &["a late sender", "rank 1.0 at {the late send}"]);
}

#[test]
fn messages_keep_their_order_whether_the_receiver_is_busy_unborn_or_one_of_many() {
    let cases = [
        ("storm", "6", "passed\n"),
        ("churn", "100", "passed\n"),
        ("absent", "6", "passed\n"),
        ("unborn", "400", "passed\nreceived\n"),
    ];
    at_once(&cases, |&(name, size, expected)| {
        let account = Account::new();
        let text = account
            .muster(&["run", "--output", "ordered"])
            .arg(source("pvm/traffic.c"))
            .args([name, size])
            .succeed();
        assert_eq!(text, expected, "{name}");
    });
}
