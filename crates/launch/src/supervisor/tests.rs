use muster_wire::RankEvent::{Aborted, Ended, EnteredBarrier, Finalized, Joined};

use super::*;
use crate::roster::tests::roster;

const START: Duration = Duration::ZERO;
const SUCCESS: RankEvent = Ended(Ending::Exit(0));

fn first(rank: u32) -> RankId {
    RankId { job: 0, rank }
}

fn after<const COUNT: usize>(size: u32, events: [(u32, RankEvent); COUNT]) -> Supervisor {
    let mut supervisor = Supervisor::new(size, None);
    events.into_iter().for_each(|(rank, event)| supervisor.handle_rank(first(rank), event, START));
    supervisor
}

/// Every order still to come if no rank reacts, each with its time.
fn future(supervisor: &mut Supervisor) -> Vec<(Duration, Order)> {
    let (mut orders, mut next) = (Vec::new(), Some(START));
    while let Some(now) = next {
        supervisor.handle_time(now);
        orders
            .extend(std::iter::from_fn(|| supervisor.poll_order()).map(|(_, order)| (now, order)));
        next = supervisor.deadline();
    }
    orders
}

fn status(supervisor: &Supervisor) -> u8 {
    supervisor.cause().map_or(0, Cause::status)
}

#[test]
fn a_crash_brings_the_job_down_step_by_step_and_names_the_first_rank() {
    let crash = Ended(Ending::Signal(libc::SIGABRT));
    let mut supervisor = after(8, [(3, crash), (0, Aborted(9, String::new()))]);
    assert_eq!(
        future(&mut supervisor),
        [(NOTICE, Order::Terminate), (NOTICE + GRACE, Order::Kill)]
    );
    assert!(supervisor.has_given_up());
    assert_eq!(status(&supervisor), 134);

    let roster = roster(&[("node-a", 3), ("node-b", 5)], &[3, 5]);
    let aftermath = crate::verdict::Aftermath {
        stopped_count: supervisor.stopped_count(),
        last_line: Some("reading block 3".to_owned()),
        crash: None,
        findings: &[],
    };
    assert_eq!(
        supervisor.cause().unwrap().explain(&roster, aftermath).unwrap(),
        "error: rank 3 on node-b died of SIGABRT; the other 7 ranks were stopped\n  \
         its last line: \"reading block 3\"\n  \
         see where:     type `muster debug` in the place of `muster run`\n"
    );
}

#[test]
fn a_barrier_opens_when_the_last_rank_enters() {
    let mut supervisor = after(2, [(0, EnteredBarrier)]);
    assert_eq!(future(&mut supervisor), []);
    supervisor.handle_rank(first(1), EnteredBarrier, START);
    assert_eq!(future(&mut supervisor), [(START, Order::Release)]);
}

#[test]
fn a_rank_that_skips_a_barrier_fails_the_job_whichever_comes_first() {
    for events in [[(0, EnteredBarrier), (1, SUCCESS)], [(1, SUCCESS), (0, EnteredBarrier)]] {
        assert_eq!(after(3, events).cause(), Some(&Cause::Rank(first(1), Fault::SkippedInit)));
    }
}

#[test]
fn skipping_finalize_matters_only_while_another_rank_may_wait() {
    let needed = after(2, [(0, Joined), (1, Joined), (1, SUCCESS)]);
    assert_eq!(needed.cause(), Some(&Cause::Rank(first(1), Fault::SkippedFinalize)));
    assert_eq!(after(2, [(0, Joined), (1, Joined), (0, Finalized), (1, SUCCESS)]).cause(), None);
    assert_eq!(after(1, [(0, Joined), (0, SUCCESS)]).cause(), None);
}

#[test]
fn a_bad_status_after_finalize_is_kept_but_stops_nobody() {
    let mut supervisor = after(2, [(1, Joined), (1, Finalized), (1, Ended(Ending::Exit(3)))]);
    assert_eq!(future(&mut supervisor), []);
    assert_eq!(status(&supervisor), 3);
}

#[test]
fn an_abort_never_looks_like_success() {
    for (code, expected) in [(7, 7), (0, 1), (256, 1), (-1, 255), (806_968_079, 15)] {
        assert_eq!(status(&after(1, [(0, Aborted(code, String::new())), (0, SUCCESS)])), expected);
    }
}

#[test]
fn only_a_second_interrupt_kills() {
    let mut supervisor = Supervisor::new(2, None);
    let signals = [libc::SIGTERM, libc::SIGTERM, libc::SIGINT];
    signals.into_iter().for_each(|signal| supervisor.handle_signal(signal, START));
    assert_eq!(future(&mut supervisor), signals.map(|signal| (START, Order::Signal(signal))));
    supervisor.handle_signal(libc::SIGINT, START);
    assert_eq!(future(&mut supervisor), [(START, Order::Kill)]);
    assert_eq!(status(&supervisor), 130);
}

#[test]
fn ranks_that_answer_a_signal_get_time_after_another_dies_of_it() {
    let mut supervisor = Supervisor::new(2, None);
    supervisor.handle_signal(libc::SIGTERM, START);
    supervisor.handle_rank(first(1), Ended(Ending::Signal(libc::SIGTERM)), START);
    assert_eq!(future(&mut supervisor)[1], (NOTICE_AFTER_SIGNAL, Order::Terminate));
}

#[test]
fn a_timeout_counts_only_while_ranks_run() {
    let limit = Duration::from_secs(90);
    let mut supervisor = Supervisor::new(1, Some(limit));
    assert_eq!(future(&mut supervisor)[0], (limit + STACKS_TIME, Order::Terminate));
    assert_eq!(status(&supervisor), 124);

    let mut supervisor = Supervisor::new(1, Some(limit));
    supervisor.handle_time(limit);
    assert!(supervisor.take_wish_for_stacks());
    supervisor.handle_stacks_read(limit);
    assert_eq!(future(&mut supervisor)[0], (limit, Order::Terminate));

    let mut supervisor = Supervisor::new(1, Some(limit));
    supervisor.handle_rank(first(0), SUCCESS, START);
    supervisor.handle_time(limit);
    assert_eq!(supervisor.cause(), None);
}

#[test]
fn a_reader_that_leaves_fails_only_a_job_that_had_to_be_stopped() {
    for (mut supervisor, expected) in [(after(1, []), 141), (after(1, [(0, SUCCESS)]), 0)] {
        supervisor.handle_reader_gone(START);
        future(&mut supervisor);
        assert_eq!(status(&supervisor), expected);
    }
}

#[test]
fn a_lost_host_is_blamed_for_a_rank_that_failed_just_before_but_not_long_before() {
    let mut supervisor = after(4, [(0, Aborted(9, String::new()))]);
    supervisor.handle_loss("lost b".to_owned(), START);
    supervisor.handle_loss("lost c".to_owned(), START);
    assert_eq!(supervisor.cause(), Some(&Cause::Lost("lost b".to_owned())));
    assert_eq!(supervisor.later_loss(), None);

    let mut supervisor = after(4, [(0, Aborted(9, String::new()))]);
    supervisor.handle_time(NOTICE);
    supervisor.handle_loss("lost b".to_owned(), GRACE);
    assert_eq!((status(&supervisor), supervisor.later_loss()), (9, Some("lost b")));
}

#[test]
fn each_job_has_a_barrier_of_its_own() {
    let mut supervisor = after(2, [(0, EnteredBarrier)]);
    supervisor.add_job(1, 1);
    supervisor.handle_rank(RankId { job: 1, rank: 0 }, EnteredBarrier, START);
    assert_eq!(supervisor.poll_order(), Some((Addressee::Job(1), Order::Release)));
    assert_eq!(supervisor.poll_order(), None);
}

#[test]
fn a_spawned_rank_must_call_init_unless_its_job_was_cancelled() {
    let (mut supervisor, child) = (after(1, [(0, Joined)]), |job| RankId { job, rank: 0 });
    supervisor.add_job(1, 2);
    supervisor.cancel_job(1);
    supervisor.handle_rank(child(1), Ended(Ending::Signal(libc::SIGKILL)), START);
    assert_eq!(supervisor.poll_order(), Some((Addressee::Job(1), Order::Kill)));
    assert_eq!(supervisor.cause(), None);

    supervisor.add_job(2, 1);
    supervisor.handle_rank(child(2), SUCCESS, START);
    assert_eq!(supervisor.cause(), Some(&Cause::Rank(child(2), Fault::SkippedInit)));
}

#[test]
fn a_failure_stops_no_other_rank_until_the_debugger_lets_it() {
    let mut supervisor = Supervisor::new(2, None);
    supervisor.put_off_failure();
    supervisor.handle_rank(first(1), Ended(Ending::Exit(3)), START);
    let later = Duration::from_secs(3600);
    supervisor.handle_time(later);
    assert_eq!(supervisor.poll_order(), None);
    supervisor.let_fail(later);
    assert_eq!((&future(&mut supervisor)[0], status(&supervisor)), (&(later, Order::Terminate), 3));
}
