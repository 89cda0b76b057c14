//! No demand costs a desk long, or much memory.

use std::time::Duration;

use muster_sched::{Ask, Demand, FromNode, Part, Standing};

use crate::pool::*;

fn nodes(count: usize, slots: u32) -> impl Iterator<Item = Node> {
    (0..count).map(move |number| node(&format!("n{number:05}"), slots))
}

#[test]
fn a_demand_that_makes_no_sense_is_refused() {
    let mut pool = Pool::new("", nodes(1, 2));
    assert_has(pool.run(demand([])), "1 to 8192 groups");
    assert_has(pool.run(demand(vec![Part::of(1); 8193])), "1 to 8192 groups");
    assert_has(pool.run(ranks(0)), "from 1 to 100000");
    assert_has(pool.run(demand(vec![Part::of(100_000); 2])), "from 1 to 100000");
    assert_has(pool.run(Demand { threads: Some(0), ..ranks(1) }), "from 1 to 100000");
    assert_has(pool.run(Demand { memory_bytes: Some(0), ..ranks(1) }), "more memory than none");
    let exclude = vec![String::new(); 100_001];
    assert_has(pool.run(Demand { exclude, ..ranks(1) }), "at most 100000 nodes");
}

#[test]
fn a_name_that_is_huge_or_would_steer_a_terminal_is_refused() {
    let mut pool = Pool::new("", nodes(1, 2));
    for name in ["n".repeat(1 << 20), "\u{1b}[2J".to_owned()] {
        let built = Demand { architecture: Some(name.clone()), ..ranks(1) };
        for demand in [demand([on(&name, 1)]), within(&name, 1), built] {
            let refusal = "refused: a name can have at most 253 bytes, and no control character";
            assert_eq!(pool.run(demand), refusal);
        }
    }
}

#[test]
fn in_a_large_pool_most_parts_must_name_their_nodes() {
    let mut pool = Pool::new("", nodes(250, 40));
    assert_has(pool.run(demand(vec![Part::of(1); 8001])), "at most 8000 groups");
    let named = (0..8192).map(|rank| on(&format!("n{:05}", rank % 250), 1));
    assert_eq!(pool.run(demand(named)).split(' ').count(), 8192);
}

#[test]
fn one_users_waiting_runs_are_bounded_together() {
    let mut pool = Pool::new("", nodes(1, 6000));
    pool.cut("n00000");
    let wide = || place(demand(vec![on("n00000", 1); 6000]), true);
    assert_has(pool.tell("ann", wide()), "waits");
    assert_has(pool.tell("ann", wide()), "refused: your runs that wait can have 10000 groups");
    assert_has(pool.tell("bob", wide()), "waits");
}

#[test]
fn the_larger_a_pool_the_fewer_parts_may_wait_but_a_run_that_fits_still_starts() {
    let mut pool = Pool::new("[partitions.one]\nmembers = 'n00000'", nodes(500, 4000));
    pool.cut("n00000");
    let wide = || place(demand(vec![within("one", 1).parts.remove(0); 4000]), true);
    assert_has(pool.tell("ann", wide()), "waits");
    assert_has(pool.tell("ann", place(ranks(1), true)), "refused: too many runs wait");
    for user in ["bob", "eve", "ida", "max"] {
        assert_has(pool.tell(user, wide()), "waits");
    }
    assert_has(pool.tell("zoe", place(ranks(1), true)), "refused: too many runs wait");
    assert_eq!(pool.run(ranks(1)), "n00001:1");
}

#[test]
fn a_long_round_takes_several_turns_and_reaches_its_last_run_through_any_changes() {
    let partitions = (0..200).map(|number| format!("[partitions.p{number}]\n"));
    let mut pool = Pool::new(&String::from_iter(partitions), nodes(100, 1));
    pool.cut("n00000");
    for _ in 0..30 {
        assert_has(pool.tell("ann", place(demand([on("n00000", 1)]), true)), "waits");
    }
    let line = pool.call_as("bob");
    pool.desk.handle_ask(line, place(ranks(1), false), &pool.history);
    let mut change = |slots| {
        pool.hear("n00001", FromNode::Standing(Standing { slots, ..Standing::default() }));
        assert_eq!(pool.desk.patience(), Duration::ZERO);
        pool.answer(line).is_some()
    };
    assert_eq!((2..10).position(&mut change), Some(3));
}

#[test]
fn runs_far_back_in_a_full_pool_start_in_their_turn() {
    let mut pool = Pool::new("", nodes(1, 1));
    pool.run(ranks(1));
    let lines = Vec::from_iter((0..120).map(|_| pool.call_as("bob")));
    lines.iter().for_each(|&line| drop(pool.ask(line, place(ranks(1), true))));
    pool.hear("n00000", FromNode::Standing(Standing { slots: 111, ..Standing::default() }));
    let started = Vec::from_iter(lines.iter().copied().filter(|&it| pool.answer(it).is_some()));
    assert_eq!(started, lines[..110]);
    assert_has(pool.tell("bob", Ask::Job(id(121))), "started_at_ms: None");
}
