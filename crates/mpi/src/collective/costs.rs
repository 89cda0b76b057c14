//! Counts what each collective sends between islands, and holds that against the cost formulas.

use crate::{Comm, Operation, Result, Universe};
use std::cell::RefCell;
use std::collections::BTreeSet;

thread_local! {
    /// The receiver and the length of each message that this rank's collectives have sent.
    static SENT: RefCell<Vec<(usize, usize)>> = const { RefCell::new(Vec::new()) };
}

pub fn record(to: usize, bytes: usize) {
    SENT.with_borrow_mut(|sent| sent.push((to, bytes)));
}

/// Eleven uneven hosts, two of which have ranks that are not adjacent.
const HOSTS: [u32; 24] =
    [0, 0, 0, 1, 2, 2, 3, 3, 3, 3, 4, 5, 5, 0, 6, 6, 7, 8, 8, 9, 10, 10, 10, 4];
const RANKS: usize = HOSTS.len();
const ISLANDS: usize = 11;
const STEPS: usize = 4;
/// Not its island's leader.
const ROOT: i32 = 8;
const LONG_BYTES: usize = 11 * 24 * 4096;

/// What the island that does most of it does.
#[derive(Debug)]
struct Cost {
    messages: usize,
    bytes_sent: usize,
    bytes_received: usize,
    /// How many of its ranks send to other islands.
    senders: usize,
}

fn cost_on(hosts: &[u32], call: impl Fn(&Comm) -> Result<()> + Sync) -> Cost {
    let sent = Universe::run_on_hosts(hosts, |universe| {
        SENT.take();
        call(universe.world()).map(|()| SENT.take())
    });
    let crossing: Vec<(usize, usize, usize)> = (sent.unwrap().into_iter().enumerate())
        .flat_map(|(from, sent)| sent.into_iter().map(move |(to, bytes)| (from, to, bytes)))
        .filter(|&(from, to, _)| hosts[from] != hosts[to])
        .collect();
    let most =
        |measure: &dyn Fn(u32) -> usize| hosts.iter().map(|&host| measure(host)).max().unwrap();
    let leaving = |host| crossing.iter().filter(move |message| hosts[message.0] == host);
    let entering = |host| crossing.iter().filter(move |message| hosts[message.1] == host);
    Cost {
        messages: most(&|host| leaving(host).count().max(entering(host).count())),
        bytes_sent: most(&|host| leaving(host).map(|message| message.2).sum()),
        bytes_received: most(&|host| entering(host).map(|message| message.2).sum()),
        senders: most(&|host| {
            leaving(host).map(|message| message.0).collect::<BTreeSet<_>>().len()
        }),
    }
}

/// One call, in which a buffer for all ranks, or a whole vector, has so many bytes.
fn call(name: &str, world: &Comm, bytes: usize) -> Result<()> {
    let (ranks, sum) = (world.size() as usize, Operation::Sum);
    let (mut all, mut block) = (vec![0u8; bytes], vec![0u8; bytes / ranks]);
    match name {
        "barrier" => world.barrier(),
        "broadcast" => world.broadcast(&mut all, ROOT),
        "allreduce" => world.allreduce(None, &mut all, sum),
        "reduce" => world.reduce(Some((&all.clone()).into()), Some((&mut all).into()), sum, ROOT),
        "reduce_scatter" => world.reduce_scatter(None, &mut all, &vec![block.len(); ranks], sum),
        "scan" => world.scan(None, &mut all, sum),
        "exclusive_scan" => world.exclusive_scan(None, &mut all, sum),
        "gather" => world.gather(Some((&block).into()), Some((&mut all).into()), ROOT),
        "scatter" => world.scatter(Some((&all).into()), Some((&mut block).into()), ROOT),
        "allgather" => world.allgather(None, &mut all),
        "alltoall" => world.alltoall(Some((&all.clone()).into()), &mut all),
        _ => unreachable!("{name}"),
    }
}

#[test]
fn short_calls_take_a_logarithm_of_messages_and_one_rank_of_each_island() {
    let names = [
        "barrier",
        "broadcast",
        "allreduce",
        "reduce",
        "gather",
        "scatter",
        "allgather",
        "alltoall",
    ];
    for name in names {
        let cost = cost_on(&HOSTS, |world| call(name, world, 8 * RANKS));
        assert!(cost.messages <= STEPS && cost.senders == 1, "{name}: {cost:?}");
    }
    let cost = cost_on(&HOSTS, |world| call("reduce_scatter", world, 8 * RANKS));
    assert!(cost.messages <= 2 * STEPS && cost.senders == 1, "{cost:?}");
}

#[test]
fn scans_go_run_by_run() {
    let mut hosts = HOSTS;
    hosts.sort();
    for name in ["scan", "exclusive_scan"] {
        let short = cost_on(&hosts, |world| call(name, world, 8));
        assert!(short.messages == STEPS && short.senders == 1, "{name}: {short:?}");
        let long = cost_on(&hosts, |world| call(name, world, LONG_BYTES));
        assert_eq!([long.bytes_sent, long.bytes_received], [LONG_BYTES; 2], "{name}");
    }
}

#[test]
fn long_calls_move_each_byte_through_an_island_once_or_twice() {
    let twice = 2 * LONG_BYTES * (ISLANDS - 1) / ISLANDS;
    let limits = [
        ("broadcast", twice),
        ("allreduce", twice),
        ("reduce", twice),
        ("reduce_scatter", LONG_BYTES * 5 / 4),
        ("allgather", LONG_BYTES * 5 / 4),
        ("gather", LONG_BYTES),
        ("scatter", LONG_BYTES),
        // The largest island has four ranks.
        ("alltoall", 4 * LONG_BYTES),
    ];
    for (name, limit) in limits {
        let cost = cost_on(&HOSTS, |world| call(name, world, LONG_BYTES));
        assert!(cost.bytes_sent.max(cost.bytes_received) <= limit, "{name}: {cost:?}, not {limit}");
    }
}

#[test]
fn two_hosts_allreduce_short_data_in_one_exchange() {
    let cost = cost_on(&[0, 1], |world| call("allreduce", world, 8));
    assert_eq!((cost.messages, cost.bytes_sent), (1, 8));
}
