//! Signals that a process sends to the launcher.

use std::process::Stdio;

use rustix::process::Signal;

use crate::processes::{Marked, send, wait_for_all};
use crate::support::{Run, plain_program, wait_until};
use crate::{in_shell, run, run_script};

#[test]
fn signals_reach_every_rank_and_ranks_that_handle_them_decide_the_outcome() {
    let job = run("-n 3").arg(plain_program("launcher/listener.c")).start();
    wait_for_all(&job, 3, "ready");
    for signal in [Signal::USR1, Signal::USR2, Signal::QUIT, Signal::INT, Signal::HUP, Signal::TERM]
    {
        send(&job, signal);
        wait_for_all(&job, 3, &format!("got {}.", signal.as_raw()));
    }
    let finished = job.finish();
    assert_eq!((finished.code(), finished.stderr.as_str()), (Some(0), ""));
}

#[test]
fn a_signal_reaches_the_program_inside_a_wrapper_script() {
    let mut job = run_script("", r#"trap : TERM; "$0"; echo after"#);
    let job = job.arg(plain_program("launcher/listener.c")).start();
    job.wait_for_output("ready");
    send(&job, Signal::TERM);
    assert_eq!(job.finish().text(), "ready\ngot 15.\nafter\n");
}

#[test]
fn ranks_that_die_of_a_signal_give_its_status_and_an_interrupt_needs_no_message() {
    for (signal, status, says) in [(Signal::INT, 130, false), (Signal::TERM, 143, true)] {
        let job = run_script("-n 2", "echo ready; exec sleep 999").start();
        wait_for_all(&job, 2, "ready");
        send(&job, signal);
        let finished = job.finish();
        assert_eq!(finished.code(), Some(status));
        assert_eq!(finished.stderr.contains("which muster received"), says, "{finished:?}");
    }
}

#[test]
fn a_signal_during_start_up_misses_no_rank() {
    let job = run_script("-n 200", "echo ready; exec sleep 999").start();
    job.wait_for_output("ready");
    send(&job, Signal::TERM);
    let finished = job.finish();
    assert_eq!(finished.code(), Some(143));
    assert!(!finished.stderr.contains("stopped"), "{finished:?}");
}

#[test]
fn nohup_keeps_a_hangup_from_the_ranks() {
    let mut job = in_shell(r#"exec nohup $RUN "$1""#);
    let job = job.arg(plain_program("launcher/listener.c")).start();
    job.wait_for_output("ready");
    send(&job, Signal::HUP);
    send(&job, Signal::TERM);
    assert_eq!(job.finish().text(), "ready\ngot 15.\n");
}

#[test]
fn suspending_stops_every_process_of_the_job_until_it_is_continued() {
    let mut job = run("-n 2");
    job.arg(plain_program("launcher/family.c")).args(["stay", "daemon"]);
    let marked = Marked::new(&mut job);
    let job = job.start();
    wait_for_all(&job, 2, "ready");
    for _ in 0..2 {
        send(&job, Signal::TSTP);
        marked.wait_until_stopped("muster", 1);
        marked.wait_until_stopped("family", 8);
        send(&job, Signal::CONT);
        marked.wait_until_stopped("family", 0);
    }
}

#[test]
fn a_stalled_reader_does_not_block_signals() {
    let (reader, writer) = std::io::pipe().unwrap();
    let mut job = run("-n 2 yes");
    let marked = Marked::new(&mut job);
    let job = job.stdout(Stdio::from(writer)).start();
    wait_until("the ranks are held back", || {
        let held = marked.named("yes").iter().filter(|rank| rank.state == 'S').count();
        held == 2 && rustix::io::ioctl_fionread(&reader).unwrap() > 0
    });
    send(&job, Signal::TERM);
    assert_eq!(job.finish().code(), Some(143));
    marked.assert_none_left();
}
