//! Places a spawned job on the hosts of its run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::net::IpAddr;

use super::Wish;
use crate::{Architecture, Host, MAX_RANKS, count_ranks};

/// How many of the run's hosts an error lists.
const SHOWN_HOSTS: usize = 8;

/// A host of the run.
#[derive(Debug, Clone, Default)]
pub struct Seat {
    /// What the user calls it.
    pub name: String,
    /// What it calls itself, once it has been reached.
    pub own_name: Option<String>,
    /// Its processor, once it has been reached.
    pub architecture: Option<Architecture>,
    /// How many ranks it takes.
    pub slots: u32,
    /// Whether nobody has given its slots, which are then no reason to spawn fewer ranks.
    pub is_unmetered: bool,
    /// How many ranks of the run it has now.
    pub load: u32,
    /// Why it is of no use, if so.
    pub loss: Option<String>,
}

/// Where a job's ranks go.
#[derive(Debug, PartialEq, Eq)]
pub struct Seating {
    /// How many ranks run each program.
    pub counts: Vec<u32>,
    /// Hosts by their positions, each with how many of the next ranks it runs. One may recur.
    pub shares: Vec<(usize, u32)>,
}

/// Fills free slots in the hosts' order, and then adds ranks where there are fewest for each slot.
pub fn seat(wishes: &[Wish], seats: &[Seat], caller_host: usize) -> Result<Seating, String> {
    let total: u64 = wishes.iter().map(|wish| u64::from(wish.program.rank_count)).sum();
    if !(1..=MAX_RANKS.into()).contains(&total) {
        return Err(format!("a job takes 1 to {MAX_RANKS} ranks, and not {total}"));
    }
    let mut loads: Vec<u32> = seats.iter().map(|seat| seat.load).collect();
    // Neighbours are placed as one, so that a host's ranks follow each other.
    let mut groups: Vec<_> = wishes.chunk_by(|a, b| a.hosts == b.hosts).enumerate().collect();
    // Those that may go anywhere take what the others leave.
    groups.sort_by_key(|(_, group)| group[0].hosts.is_empty());
    let mut parts = Vec::new();
    for (position, group) in groups {
        let part = seat_group(group, seats, &loads, caller_host)?;
        part.shares.iter().for_each(|&(host, count)| loads[host] += count);
        parts.push((position, part));
    }
    parts.sort_by_key(|&(position, _)| position);

    let mut whole = Seating { counts: Vec::new(), shares: Vec::new() };
    for (_, part) in parts {
        whole.counts.extend(part.counts);
        for (host, count) in part.shares.into_iter().filter(|&(_, count)| count > 0) {
            match whole.shares.last_mut() {
                Some((last, so_far)) if *last == host => *so_far += count,
                _ => whole.shares.push((host, count)),
            }
        }
    }
    Ok(whole)
}

fn seat_group(
    group: &[Wish],
    seats: &[Seat],
    loads: &[u32],
    caller_host: usize,
) -> Result<Seating, String> {
    let named = &group[0].hosts;
    let hosts: Vec<usize> = match named[..] {
        [] => (0..seats.len()).filter(|&host| seats[host].loss.is_none()).collect(),
        _ => named.iter().map(|it| find(it, seats, caller_host)).collect::<Result<_, _>>()?,
    };
    let stated: Vec<_> = named.iter().map(|host| host.slots).collect();
    let is_stated = stated.iter().any(Option::is_some);
    let usage: Vec<_> = hosts.iter().map(|&host| (seats[host].slots, loads[host])).collect();
    let mut room = match is_stated {
        true => stated.iter().map(|slots| slots.unwrap_or(1)).fold(0, u32::saturating_add),
        // mpi4py's pools give `soft` by default, and programs count on the size that they ask for.
        false if hosts.iter().any(|&host| seats[host].is_unmetered) => u32::MAX,
        false => usage
            .iter()
            .map(|&(slots, load)| slots.saturating_sub(load))
            .fold(0, u32::saturating_add),
    };
    let mut counts = Vec::new();
    for Wish { program, soft, .. } in group {
        let wanted = program.rank_count;
        let count = soft.as_ref().map_or(Some(wanted), |soft| soft.choose(wanted, room));
        let count =
            count.ok_or_else(|| format!("info key `soft` allows no number from 1 to {wanted}"))?;
        room = room.saturating_sub(count);
        counts.push(count);
    }
    let size = counts.iter().sum();
    let spread = match is_stated {
        true => count_ranks(&stated, Some(size), None).unwrap_or_default(),
        false => spread(&usage, size),
    };
    Ok(Seating { counts, shares: hosts.into_iter().zip(spread).collect() })
}

/// How many of `size` ranks go to each host, given its slots and its load.
fn spread(usage: &[(u32, u32)], mut size: u32) -> Vec<u32> {
    let mut counts = Vec::new();
    for &(slots, load) in usage {
        counts.push(slots.saturating_sub(load).min(size));
        size -= counts[counts.len() - 1];
    }
    let crowding = |host: usize, count: u32| {
        let (slots, load) = usage[host];
        Reverse(((u64::from(load + count + 1) << 32) / u64::from(slots.max(1)), host))
    };
    let mut emptiest: BinaryHeap<_> = (0..usage.len()).map(|it| crowding(it, counts[it])).collect();
    for _ in 0..size {
        let Some(Reverse((_, host))) = emptiest.pop() else { break };
        counts[host] += 1;
        emptiest.push(crowding(host, counts[host]));
    }
    counts
}

/// Takes the name from the list, the one that `MPI_Get_processor_name` gives, or `localhost`.
fn find(wanted: &Host, seats: &[Seat], caller_host: usize) -> Result<usize, String> {
    let name = wanted.name.as_str();
    let by = |is_same: &dyn Fn(&str) -> bool| {
        let listed =
            seats.iter().position(|seat| seat.name.rsplit('@').next().is_some_and(is_same));
        let is_own = |&host: &usize| seats[host].own_name.as_deref().is_some_and(is_same);
        listed.or_else(|| [caller_host].into_iter().chain(0..seats.len()).find(is_own))
    };
    let is_loopback = name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let host = by(&|other| other.eq_ignore_ascii_case(name))
        .or(is_loopback.then_some(caller_host))
        .or_else(|| by(&|other| is_short_for(name, other) || is_short_for(other, name)));
    let Some(host) = host else {
        let shown = Vec::from_iter(seats.iter().take(SHOWN_HOSTS).map(|seat| seat.name.as_str()));
        let more = if seats.len() > SHOWN_HOSTS { " and more" } else { "" };
        return Err(format!(
            "{name} is not among this run's hosts ({}{more}); list it in `muster run --hosts`",
            shown.join(", ")
        ));
    };
    seats[host].loss.clone().map_or(Ok(host), Err)
}

fn is_short_for(short: &str, long: &str) -> bool {
    long.parse::<IpAddr>().is_err()
        && long.split_once('.').is_some_and(|(first, _)| first.eq_ignore_ascii_case(short))
}
