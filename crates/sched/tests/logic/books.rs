//! What a desk makes of its nodes' and its clients' words about jobs.

use muster_cluster::Usage;
use muster_sched::{Ask, FromNode, Holding, Job, JobState, Pass, Reason, Report, ShareEnd};

use crate::pool::*;

fn kill(number: u64) -> Ask {
    Ask::Kill { job: id(number), signal: None }
}

#[test]
fn an_unclaimed_ticket_is_free_once_its_nodes_clock_has_passed_it() {
    let mut pool = Pool::new("", [node("a", 2)]);
    assert_eq!(pool.run(ranks(2)), "a:2");
    pool.hear("a", FromNode::Report(Report { clock_ms: 7_999, ..Report::default() }));
    assert_has(pool.run(ranks(2)), "busy");
    pool.hear("a", FromNode::Report(Report { clock_ms: 8_000, ..Report::default() }));
    assert_eq!(pool.run(ranks(2)), "a:2");
    assert_eq!(pool.history.0[&id(1)].reason, Some(Reason::Abandoned));
}

#[test]
fn a_kill_for_a_node_that_is_down_reaches_the_disk_and_then_the_node() {
    let mut pool = Pool::new("", [node("a", 2)]);
    let (_, holdings) = pool.start(ranks(1));
    pool.cut("a");
    assert_eq!(pool.tell("ann", kill(1)), "Done");
    assert!(pool.must_last);
    let line = pool.call(Pass::Node);
    pool.lines.insert("a".to_owned(), line);
    pool.hear("a", node("a", 2).greeting().remove(0));
    pool.hear("a", FromNode::Holdings(holdings, Report::default()));
    assert_eq!(pool.kills("a"), [id(1)]);
}

#[test]
fn a_run_that_is_killed_while_it_claims_is_not_placed_anew() {
    let mut pool = Pool::new("", [node("a", 2)]);
    let line = pool.call_as("ann");
    pool.ask(line, place(ranks(1), false));
    pool.tell("root", kill(1));
    let answer = pool.ask(line, Ask::Withdraw { claimed: Vec::new() }).unwrap();
    assert_eq!(shown(&answer), "refused: job 1 was killed by root");
    assert_eq!(pool.history.0[&id(1)].state(), JobState::Killed);
}

#[test]
fn a_withdrawn_run_frees_its_slots_and_leaves_no_history() {
    let mut pool = Pool::new("", [node("a", 2)]);
    let line = pool.call_as("ann");
    pool.ask(line, place(ranks(2), false));
    assert_eq!(shown(&pool.ask(line, Ask::Withdraw { claimed: Vec::new() }).unwrap()), "Done");
    assert!(pool.history.0.is_empty());
    assert_eq!(pool.run(ranks(2)), "a:2");
}

#[test]
fn withdrawing_a_job_that_runs_does_not_hide_it() {
    let mut pool = Pool::new("", [node("a", 2)]);
    let (line, mut holdings) = pool.start(ranks(2));
    pool.ask(line, Ask::Withdraw { claimed: Vec::new() });
    assert_eq!(pool.desk.live_jobs().count(), 1);
    assert_has(pool.run(ranks(1)), "busy");
    let usage = Usage { cpu_seconds: 60.0, peak_memory_bytes: 0 };
    let end =
        ShareEnd { holding: holdings.remove(0), status: Some(0), usage, ..ShareEnd::default() };
    pool.hear("a", FromNode::Ended(Box::new(end)));
    assert_eq!(pool.history.0[&id(1)].state(), JobState::Finished);
}

#[test]
fn a_job_that_was_given_up_with_its_node_gets_its_true_end_when_the_node_returns() {
    let mut pool = Pool::new("", [node("a", 2)]);
    let (_, holdings) = pool.start(ranks(1));
    pool.cut("a");
    pool.tell("root", Ask::Remove { nodes: vec!["a".to_owned()] });
    assert_eq!(pool.history.0[&id(1)].state(), JobState::Lost);
    pool.join(&node("a", 2));
    pool.end("a", &holdings[0], 3);
    assert_eq!(pool.history.0[&id(1)].state(), JobState::Failed);
    assert_eq!(pool.history.0[&id(1)].reason, None);
}

#[test]
fn a_loss_that_a_node_reports_outlasts_one_that_is_taken_back() {
    let mut pool = Pool::new("", [node("a", 1), node("b", 1)]);
    let (_, holdings) = pool.start(ranks(2));
    pool.cut("a");
    pool.tell("root", Ask::Remove { nodes: vec!["a".to_owned()] });
    let reason = Some(Reason::Lost { node: "b".to_owned() });
    let end =
        ShareEnd { holding: holdings[1].clone(), reason: reason.clone(), ..ShareEnd::default() };
    pool.hear("b", FromNode::Ended(Box::new(end)));
    pool.join(&node("a", 1));
    pool.end("a", &holdings[0], 125);
    assert_eq!(pool.history.0[&id(1)].reason, reason);
}

#[test]
fn a_job_that_gets_an_old_id_does_not_inherit_its_kill() {
    let mut pool = Pool::new("", [node("a", 2)]);
    let holding = |user: &str| {
        let job = Job { id: "1@a".parse().unwrap(), user: user.to_owned(), ..Job::default() };
        Holding { job: Job { started_at_ms: Some(0), ..job }, ..Holding::default() }
    };
    pool.hear("a", FromNode::Began(holding("ann")));
    pool.tell("ann", Ask::Kill { job: holding("ann").job.id, signal: None });
    pool.end("a", &holding("ann"), 143);
    assert_eq!(pool.kills("a").len(), 1);
    pool.hear("a", FromNode::Began(holding("bob")));
    assert_eq!(pool.kills("a"), []);
    assert_eq!(pool.desk.live_jobs().next().unwrap().job.user, "bob");
}

#[test]
fn a_dead_daemons_late_greeting_loses_no_job() {
    let mut pool = Pool::new("", []);
    let early_line = pool.call(Pass::Node);
    pool.join(&node("a", 2));
    pool.start(ranks(1));
    for message in node("a", 2).greeting() {
        pool.desk.handle_node(early_line, message, &pool.history);
    }
    pool.turn();
    assert_eq!(pool.history.0[&id(1)].state(), JobState::Running);
}
