//! Where a run goes, and what it is told if it cannot.

use muster_sched::{Answer, Ask, Demand, FromNode, Part};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::pool::*;

fn three_nodes() -> Pool {
    Pool::new("", [node("a", 4), node("b", 4), node("c", 2)])
}

fn shaped(ranks: Option<u32>, nodes: Option<u32>, per_node: Option<u32>) -> Demand {
    demand([Part { ranks, nodes, per_node, ..Part::default() }])
}

#[test]
fn the_least_loaded_nodes_are_filled_first() {
    let nodes = [node("a", 4).loaded(3.0), node("b", 4).loaded(1.0), node("c", 16).loaded(2.0)];
    assert_eq!(Pool::new("", nodes).run(ranks(21)), "c:16 b:4 a:1");
}

#[test]
fn of_idle_nodes_the_largest_is_taken() {
    assert_eq!(Pool::new("", [node("a", 2), node("b", 8).loaded(0.1)]).run(ranks(4)), "b:4");
}

#[test]
fn ranks_count_before_the_load_average_shows_them() {
    let mut pool = three_nodes();
    assert_eq!([(); 3].map(|()| pool.run(ranks(1))), ["a:1", "b:1", "c:1"]);
}

#[test]
fn ranks_lie_in_the_shape_that_is_asked_for() {
    let run = |ranks, nodes, per_node| three_nodes().run(shaped(ranks, nodes, per_node));
    assert_eq!(run(None, None, None), "a:1 b:1 c:1");
    assert_eq!(run(None, None, Some(2)), "a:2 b:2 c:2");
    assert_eq!(run(None, Some(2), Some(3)), "a:3 b:3");
    assert_eq!(run(Some(8), Some(3), None), "a:3 b:3 c:2");
    assert_eq!(run(Some(7), None, Some(3)), "a:3 b:3 c:1");
    assert_has(run(Some(7), Some(2), Some(3)), "take 3 nodes, not 2");
    assert_has(run(Some(1), Some(2), None), "2 nodes need at least 2 ranks");
}

#[test]
fn parts_on_one_node_share_its_slots_and_one_ticket() {
    let mut pool = three_nodes();
    assert_has(pool.run(demand([on("a", 3), on("a", 2)])), "for these ranks and its others");
    let (_, holdings) = pool.start(demand([on("A", 1), on("b", 1), on("a", 3)]));
    assert_eq!(Vec::from_iter(holdings.iter().map(|it| it.share.slots)), [4, 1]);
}

#[test]
fn a_part_that_could_go_anywhere_leaves_a_named_node_to_its_part() {
    assert_eq!(three_nodes().run(demand([Part::of(4), on("a", 4)])), "b:4 a:4");
}

#[test]
fn parts_that_are_in_each_others_way_on_the_least_loaded_nodes_go_to_others() {
    let mut pool = Pool::new("", [node("a", 4).loaded(4.0), node("b", 4), node("c", 2)]);
    let among = |part, names: [&str; 2]| Part { only: names.map(String::from).to_vec(), ..part };
    let together = Part { per_node: Some(4), ..Part::of(4) };
    let parts = [among(Part::of(2), ["a", "b"]), among(together, ["b", "c"])];
    assert_eq!(pool.run(demand(parts)), "a:2 b:4");
}

#[test]
fn threads_and_memory_bound_the_ranks_on_a_node() {
    assert_eq!(three_nodes().run(Demand { threads: Some(2), ..ranks(5) }), "a:2 b:2 c:1");
    let mut pool = three_nodes();
    let hungry = |count| Demand { memory_bytes: Some(3 * GIB), ..ranks(count) };
    assert_eq!(pool.run(hungry(2)), "a:1 b:1");
    assert_eq!(
        pool.run(hungry(1)),
        "busy: the run needs 1 rank (3 GiB for each rank), and the pool has room for 0\n  \
         a has 3 of 4 slots, 1 GiB of 4 GiB free\n  b has 3 of 4 slots, 1 GiB of 4 GiB free\n  \
         c has 2 of 2 slots, 2 GiB of 2 GiB free"
    );
}

#[test]
fn gpus_are_counted_on_each_node() {
    let mut pool = Pool::new("", [node("a", 8), node("b", 4).with_gpus(2)]);
    assert_has(pool.run(Demand { gpus: 3, ..ranks(1) }), "refused: the run needs 1 rank (3 GPUs");
    assert_eq!(pool.run(Demand { gpus: 2, ..ranks(2) }), "b:2");
    assert_has(pool.run(Demand { gpus: 1, ..ranks(1) }), "b has 2 of 4 slots, 0 of 2 GPUs free");
}

#[test]
fn an_exclusive_job_gets_an_empty_node_and_keeps_it() {
    let mut pool = Pool::new(
        "[partitions.own]\nmembers = 'all'\nexclusive = true",
        [node("a", 4), node("b", 4), node("c", 2)],
    );
    assert_eq!(pool.run(ranks(1)), "a:1");
    assert_eq!(pool.run(Demand { exclusive: true, ..ranks(1) }), "b:1");
    assert_eq!(pool.run(within("own", 1)), "c:1");
    assert_has(pool.run(within("own", 1)), "busy: the run needs 1 rank (nodes to itself)");
    assert_has(pool.run(ranks(4)), "needs 4 slots, and the pool has 3 free");
}

#[test]
fn nodes_of_another_release_or_architecture_are_passed_over_and_named() {
    let (mut old, mut arm, mut right) = (node("old", 8), node("arm", 8), node("right", 2));
    old.profile.release = "0.0.1".to_owned();
    (arm.profile.release, right.profile.release) = ("0.0.2".to_owned(), "0.0.2".to_owned());
    arm.profile.inventory.architecture = "aarch64".to_owned();
    right.profile.inventory.architecture = "x86_64".to_owned();
    let mut pool = Pool::new("", [old, arm, right]);
    let ranks = |count| Demand { release: "0.0.2".to_owned(), ..ranks(count) };
    let built = |count| Demand { architecture: Some("x86_64".to_owned()), ..ranks(count) };
    assert_eq!(
        pool.run(built(3)),
        "refused: the run needs 3 slots, and the pool has only 2\n  \
         arm is aarch64, and the program is for x86_64\n  \
         old runs another release of muster; `muster up` brings it this one\n  right has 2 slots"
    );
    assert_eq!(pool.run(built(2)), "right:2");
    assert_eq!(pool.run(ranks(2)), "arm:2");
}

#[test]
fn a_run_hears_why_nodes_are_out_of_service() {
    let mut sick = node("c", 2);
    sick.standing.sickness = Some("no disk".to_owned());
    let mut pool = Pool::new("", [node("a", 2), node("b", 2), sick]);
    pool.cut("a");
    pool.tell("root", Ask::Drain { nodes: vec!["B".into()], reason: Some("new fan".into()) });
    assert_eq!(
        pool.run(ranks(1)),
        "busy: the run needs 1 slot, and the pool has 0 free\n  a is down\n  \
         b was drained by root: new fan\n  c is unhealthy: no disk"
    );
}

#[test]
fn a_run_goes_to_the_default_partition_unless_it_names_nodes_or_another() {
    let definition = "default_partition = 'small'\n[partitions.small]\nmembers = 'tiny'";
    let mut pool = Pool::new(definition, [node("large", 8), node("tiny", 2)]);
    assert_has(pool.run(ranks(3)), "the partition small has only 2");
    assert_eq!(pool.run(ranks(1)), "tiny:1");
    assert_eq!(pool.run(demand([on("large", 1)])), "large:1");
    assert_eq!(pool.run(within("ALL", 1)), "large:1");
    assert_has(pool.run(within("smal", 1)), "no partition smal; did you mean small?");
    assert_has(pool.run(demand([on("lagre", 1)])), "no node lagre; did you mean large?");
    let outside = Part { partition: Some("small".into()), ..on("large", 1) };
    assert_has(pool.run(demand([outside])), "large is not in the partition small");
}

#[test]
fn a_node_that_turned_a_run_down_may_have_left_but_an_excluded_one_must_exist() {
    let mut pool = three_nodes();
    pool.hear("a", FromNode::Leaving);
    let names = vec!["a".to_owned(), "b".to_owned()];
    assert_has(pool.run(Demand { exclude: names.clone(), ..ranks(1) }), "no node a");
    assert_eq!(pool.run(Demand { unfit: names, ..ranks(1) }), "c:1");
    assert_has(pool.run(Demand { exclude: vec!["b".into()], ..ranks(2) }), "has 1 free");
}

fn any_demand() -> impl Strategy<Value = Demand> {
    let extremes = prop::sample::select(vec![0, 100_000, 100_001, u32::MAX]);
    let count = prop::option::of(prop_oneof![20 => 1..4_u32, 1 => extremes]);
    let only = prop::collection::vec("n[0-3]", 0..2);
    let part = (count.clone(), count.clone(), count.clone(), only).prop_map(
        |(ranks, nodes, per_node, only)| Part { ranks, nodes, per_node, partition: None, only },
    );
    let memory = prop::sample::select(vec![None, None, Some(1), Some(2 * GIB), Some(u64::MAX)]);
    let gpus = prop::sample::select(vec![0, 0, 0, 1, u32::MAX]);
    (prop::collection::vec(part, 1..3), count, memory, gpus, prop::bool::weighted(0.2)).prop_map(
        |(parts, threads, memory_bytes, gpus, exclusive)| Demand {
            threads,
            memory_bytes,
            gpus,
            exclusive,
            ..demand(parts)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_demand_is_answered_and_the_ledgers_honour_what_it_gets(
        sizes in prop::collection::vec((prop_oneof![9 => 0..12_u32, 1 => Just(u32::MAX)], 0..3_u32), 4),
        demands in prop::collection::vec(any_demand(), 1..8),
    ) {
        let nodes = Vec::from_iter(sizes.iter().enumerate().map(|(number, &(slots, gpus))| {
            let mut node = node(&format!("n{number}"), slots.min(12)).with_gpus(gpus);
            node.standing.slots = slots;
            node
        }));
        let mut ledgers = Vec::from_iter(nodes.iter().map(Node::ledger));
        let mut pool = Pool::new("", nodes);
        for demand in demands {
            let line = pool.call_as("ann");
            let answer = pool.ask(line, place(demand.clone(), false)).unwrap();
            let Answer::Placed(placement) = answer else { continue };
            let mut ranks = 0;
            for ticket in tickets(&placement) {
                let share = ticket.holding.as_ref().unwrap().share;
                prop_assert_eq!(share.slots, share.ranks * demand.threads.unwrap_or(1));
                ranks += share.ranks;
                let ledger = &mut ledgers[ticket.node[1..].parse::<usize>().unwrap()];
                prop_assert_eq!(ledger.admit(&ticket, 0, |_| false).err(), None);
            }
            prop_assert_eq!(ranks, placement.turns.iter().map(|turn| turn.1).sum::<u32>());
            let asked: Option<u32> = demand.parts.iter().map(|part| part.ranks).sum();
            prop_assert_eq!(ranks, asked.unwrap_or(ranks));
        }
    }
}
