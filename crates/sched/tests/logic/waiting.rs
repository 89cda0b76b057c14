//! Runs that wait.

use muster_sched::{Ask, Member, Pass, Role, Stored};

use crate::pool::*;

#[test]
fn a_waiting_run_keeps_its_nodes_from_later_ones_and_starts_when_they_are_free() {
    let mut pool = Pool::new("", [node("a", 4), node("b", 1)]);
    let (_, holdings) = pool.start(ranks(1));
    let line = pool.call_as("bob");
    assert_has(shown(&pool.ask(line, place(ranks(5), true)).unwrap()), "2 waits");
    assert_has(pool.run(ranks(1)), "a is kept for job 2, which waits");
    pool.end("a", &holdings[0], 0);
    assert_eq!(shown(&pool.answer(line).unwrap()), "a:4 b:1");
}

#[test]
fn a_run_that_came_in_the_same_turn_is_named_by_its_number() {
    let mut pool = Pool::new("", [node("a", 4)]);
    pool.start(ranks(1));
    let line = pool.call_as("bob");
    pool.desk.handle_ask(line, place(ranks(4), true), &pool.history);
    assert_has(pool.run(ranks(1)), "a is kept for job 2,");
}

#[test]
fn a_run_that_waits_for_a_node_to_come_back_keeps_no_other() {
    let mut pool = Pool::new("", [node("a", 2), node("b", 2)]);
    pool.cut("b");
    assert_has(pool.tell("bob", place(ranks(4), true)), "b is down");
    assert_eq!(pool.run(ranks(2)), "a:2");
}

#[test]
fn a_waiting_run_that_is_killed_or_hangs_up_gives_its_nodes_back() {
    let mut pool = Pool::new("", [node("a", 4)]);
    pool.start(ranks(1));
    let lines = [(); 2].map(|()| pool.call_as("bob"));
    lines.iter().for_each(|&line| drop(pool.ask(line, place(ranks(4), true))));
    assert_eq!(pool.tell("bob", Ask::Kill { job: id(2), signal: None }), "Done");
    assert_eq!(shown(&pool.answer(lines[0]).unwrap()), "refused: job 2 was killed by bob");
    assert_has(pool.run(ranks(1)), "kept for job 3");
    pool.desk.handle_closed(lines[1]);
    assert_eq!(pool.run(ranks(1)), "a:1");
}

#[test]
fn after_a_start_a_run_waits_for_a_node_that_is_halfway_through_its_greeting() {
    let known = node("a", 2);
    let members = vec![Member { profile: known.profile.clone(), standing: known.standing.clone() }];
    let mut pool = Pool::starting(Role::Manager, Stored { members, ..Stored::default() });
    let (line, node_line) = (pool.call_as("ann"), pool.call(Pass::Node));
    pool.ask(line, place(ranks(2), false));
    for message in known.greeting() {
        assert!(pool.answer(line).is_none());
        pool.desk.handle_node(node_line, message, &pool.history);
        pool.turn();
    }
    assert_eq!(shown(&pool.answer(line).unwrap()), "a:2");
}
