//! For the benchmark: joins this many made-up nodes to the pool that is up, each on a line of its own
//! and with a node daemon's messages. It prints a line when all are in, and goes on until its input ends.

use std::collections::{HashMap, VecDeque};
use std::error::Error;
use std::time::Instant;

use muster_cluster::{Inventory, Load};
use muster_pool::{Directory, MANAGER_DOOR, Pool};
use muster_sched::{Endpoint, FromNode, Ledger, Pass, Profile, Report, Standing, Terms, ToNode};
use muster_seal::{Event, Switchboard};
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const CPUS: u32 = 64;
/// This one process must answer each handshake in time, which real nodes would do side by side.
const JOINING_AT_ONCE: usize = 128;

fn main() -> Result<(), Box<dyn Error>> {
    let count: usize = std::env::args().nth(1).ok_or("how many nodes?")?.parse()?;
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let pool = Pool::needed(None)?;
    let credential = pool.home.key()?.ok_or("the pool has no key")?.issue(&Pass::Node);
    let numbers = Directory::new().numbers(&pool.card.manager, MANAGER_DOOR);
    let inventory = Inventory { cpus: (0..CPUS).collect(), ..muster_machine::inventory(None) };
    let standing = Standing { slots: CPUS, memory_bytes: 1 << 38, ..Standing::default() };
    let release = pool_release(&pool)?;

    let (started, period, input) =
        (Instant::now(), Terms::default().report_period, std::io::stdin());
    // They look so busy that a run goes to the one real node.
    let load = Load { averages: [CPUS as f32 * 100.0; 3], ..Load::default() };
    let report = || Report { clock_ms: started.elapsed().as_millis() as u64, load };
    let (mut board, mut joining, mut joined) =
        (Switchboard::new(None)?, HashMap::new(), Vec::new());
    let (mut due, mut is_spread) = (VecDeque::new(), false);
    loop {
        while joining.len() < JOINING_AT_ONCE && joining.len() + joined.len() < count {
            let number = joining.len() + joined.len();
            joining.insert(board.dial(numbers.clone(), credential.clone(), period * 4), number);
        }
        board.flush();
        let timeout = due.front().map(|(time, _): &(Instant, _)| *time - Instant::now());
        if board.wait(vec![PollFd::new(&input, PollFlags::IN)], timeout)[0] {
            return Ok(());
        }
        for event in board.events() {
            match event {
                Event::Answered(line, _) => {
                    let name = format!("simulated{:05}", joining[&line]);
                    let profile = Profile {
                        endpoint: Endpoint { name, addresses: vec!["127.0.0.1/8".into()], port: 1 },
                        release: release.clone(),
                        inventory: inventory.clone(),
                        ..Profile::default()
                    };
                    let greeting = Ledger::new(profile, 1, standing.clone()).greeting(report());
                    greeting.iter().for_each(|message| board.send(line, message));
                }
                Event::Heard(line) => {
                    while let Some(Ok(ToNode::Terms(_))) = board.receive(line) {
                        board.send(line, &FromNode::Agreed(standing.clone()));
                        joined.extend(joining.remove(&line).map(|_| line));
                        due.push_back((Instant::now() + period, line));
                    }
                }
                Event::Closed(_, cause) => return Err(cause.into()),
                _ => {}
            }
        }
        if joined.len() == count && !std::mem::replace(&mut is_spread, true) {
            // Real nodes report at all moments, which costs the manager a turn for each.
            let time = |number| Instant::now() + period * number / count as u32;
            due = (0..).map(time).zip(joined.iter().copied()).collect();
            println!("{count} nodes have joined");
        }
        while let Some(&(time, line)) = due.front().filter(|(time, _)| *time <= Instant::now()) {
            due.pop_front();
            due.push_back((time + period, line));
            board.send(line, &FromNode::Report(report()));
        }
    }
}

/// That of its real node, so that placement has to weigh these too.
fn pool_release(pool: &Pool) -> Result<String, Box<dyn Error>> {
    match pool.connect()?.ask(&muster_sched::Ask::Nodes)? {
        muster_sched::Answer::Nodes(nodes) => {
            Ok(nodes.into_iter().next().ok_or("the pool has no node")?.member.profile.release)
        }
        _ => Err("the manager did not list its nodes".into()),
    }
}
