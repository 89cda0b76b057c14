//! Counts each program's ranks, and gives each rank a host.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use muster_job::{Error, Host, Listing, MAX_RANKS};

use super::mapping::Spread;
use super::rota::{Rota, Turns, merge, one_by_one};
use super::{Command, Part};
use crate::lam::{Location, Nodes};

/// How many hosts of each kind an error lists.
const SHOWN_HOSTS: usize = 4;

/// The hosts that a command may use: those of the whole job, and then those that its programs name.
pub struct Pool<'a> {
    command: &'a Command,
    nodes: Nodes,
    /// Whether no hosts are given, so that this machine stands in for them.
    is_alone: bool,
    goes_round: bool,
    hosts: Vec<Host>,
    /// The programs' own lists. A host that is named with no number of slots has none here.
    lists: Vec<Vec<(usize, Option<u32>)>>,
    /// Which of those each program has, if any.
    list_numbers: Vec<Option<usize>>,
    /// For each host, the slots that it has where such a list gives none. It may be empty.
    usual_slots: Vec<Option<u32>>,
}

/// Where a command's ranks go.
#[derive(Debug, PartialEq, Eq)]
pub struct Deal {
    /// With the hosts that only a spawned job may come to use. None means this machine.
    pub hosts: Option<Vec<Host>>,
    /// Those by their positions, each with how many of the next ranks it runs.
    pub shares: Vec<(usize, u32)>,
    /// How many ranks run each program.
    pub counts: Vec<u32>,
    /// The programs that are sent to the hosts, each with the host that has it, unless this one does.
    pub shipped: Vec<(usize, Option<Host>)>,
}

/// The lists that the programs so far have used. Those with the same hosts share one.
#[derive(Default)]
struct Rotas<'a> {
    all: Vec<Rota>,
    /// By a program's own list and its `-arch`.
    by_wish: HashMap<(Option<usize>, Option<&'a str>), usize>,
    by_turns: HashMap<Turns, usize>,
}

impl Rotas<'_> {
    fn add(&mut self, turns: Turns) -> usize {
        self.all.push(Rota::new(turns));
        self.all.len() - 1
    }
}

impl<'a> Pool<'a> {
    /// For a job on `nodes`, which `are_booted`, or else were named or allocated.
    pub fn new(command: &'a Command, nodes: Nodes, are_booted: bool) -> Pool<'a> {
        let mut hosts = nodes.listing.hosts.clone();
        let mut positions = HashMap::new();
        for (position, host) in hosts.iter().enumerate() {
            // A program's list need not repeat whom to log in as.
            for user in [host.user.clone(), None] {
                positions.entry((user, host.name.to_ascii_lowercase())).or_insert(position);
            }
        }
        let mut adopt = |list: &Listing| {
            let places = Vec::from_iter(list.hosts.iter().map(|host| {
                let key = (host.user.clone(), host.name.to_ascii_lowercase());
                *positions.entry(key).or_insert_with(|| {
                    hosts.push(host.clone());
                    hosts.len() - 1
                })
            }));
            let stated = |own: usize, slots| list.hosts[own].slots.and(Some(slots));
            list.turns.iter().map(|&(own, slots)| (places[own], stated(own, slots))).collect()
        };
        // The lines of a file share the list that comes before it.
        let (mut lists, mut numbers) = (Vec::new(), HashMap::new());
        let mut number = |list: &Rc<Listing>| {
            *numbers.entry(Rc::as_ptr(list)).or_insert_with(|| {
                lists.push(adopt(list));
                lists.len() - 1
            })
        };
        let list_numbers =
            command.parts.iter().map(|part| part.hosts.as_ref().map(&mut number)).collect();
        let goes_round = command.mapping.is_mpichs || (are_booted && !command.names_all_hosts());
        let usual_slots = Vec::new();
        Pool {
            command,
            nodes,
            is_alone: false,
            goes_round,
            hosts,
            lists,
            list_numbers,
            usual_slots,
        }
    }

    /// For a job that has been given no hosts, on a machine with this name.
    pub fn alone(command: &'a Command, name: String, cpu_count: fn() -> u32) -> Pool<'a> {
        if command.parts.iter().any(|part| part.hosts.is_some()) {
            return Pool::new(command, Nodes::default(), false);
        }
        // Counting them takes time, and few jobs depend on it.
        let is_metered = command.mapping.crowds == Some(false)
            || command.parts.iter().any(|it| it.soft.is_some());
        let listing =
            Listing::of_hosts(vec![Host { user: None, name, slots: is_metered.then(cpu_count) }]);
        Pool { is_alone: true, ..Pool::new(command, Nodes { listing, here: Some(0) }, false) }
    }

    /// All of its hosts, or none for this machine.
    pub fn hosts(&self) -> Option<&[Host]> {
        (!self.is_alone).then_some(&self.hosts)
    }

    /// Says how many slots each of its [hosts](Self::hosts) has where `-host` gives no number.
    pub fn set_usual_slots(&mut self, slots: Vec<Option<u32>>) {
        self.usual_slots = slots;
    }

    /// `triples` has each host's `config.guess` string, if the command needs those.
    pub fn deal(
        &self,
        triples: &[String],
        is_here: impl Fn(&Host) -> bool,
    ) -> Result<Deal, String> {
        let (mut shares, mut counts, mut shipped) = (Vec::new(), Vec::new(), Vec::new());
        let (mut rotas, mut loads, mut size) = (Rotas::default(), vec![0; self.hosts.len()], 0);
        for (number, part) in self.command.parts.iter().enumerate() {
            let wish =
                (self.list_numbers[number], part.architecture.as_ref().map(|it| it.as_str()));
            let rota = match rotas.by_wish.get(&wish) {
                // Each of LAM's programs starts afresh.
                _ if !part.locations.is_empty() => {
                    rotas.add(self.usable(number, triples, &is_here)?)
                }
                Some(&known) => known,
                None => {
                    let turns = self.usable(number, triples, &is_here)?;
                    let known = rotas.by_turns.get(&turns).copied();
                    let rota = known.unwrap_or_else(|| rotas.add(turns.clone()));
                    rotas.by_turns.insert(turns, rota);
                    rotas.by_wish.insert(wish, rota);
                    rota
                }
            };
            let rota = &mut rotas.all[rota];
            let count = self.count(part, rota, &loads, MAX_RANKS - size)?;
            let own = self.spread(part, rota, &loads, count);
            own.iter().for_each(|&(host, count)| loads[host] += count);
            shares.extend(own);
            counts.push(count);
            size += count;
            if let Some(source) = &part.source {
                shipped.push((number, self.find_source(source)?));
            }
        }
        let hosts = self.keep_usable(&mut shares, &loads);
        Ok(Deal { hosts: (!self.is_alone).then_some(hosts), shares, counts, shipped })
    }

    fn spread_of(&self, part: &Part) -> Spread {
        let mapping = &self.command.mapping;
        let goes_round =
            !part.locations.is_empty() || (self.goes_round && mapping.numbering.is_none());
        mapping.spread.unwrap_or(if goes_round { Spread::InRounds } else { Spread::BySlot })
    }

    /// What `-arch` and `--nolocal` leave of a program's candidates.
    fn usable(
        &self,
        number: usize,
        triples: &[String],
        is_here: impl Fn(&Host) -> bool,
    ) -> Result<Turns, String> {
        let (part, mut turns) = (&self.command.parts[number], self.candidates(number)?);
        if let Some(pattern) = &part.architecture {
            let offered = merge(&turns);
            turns.retain(|&(host, _)| pattern.is_match(&triples[host]));
            if turns.is_empty() {
                return Err(self.explain_mismatch(pattern.as_str(), &offered, triples));
            }
        }
        if self.command.mapping.skips_this_machine {
            turns.retain(|&(host, _)| self.nodes.here != Some(host) && !is_here(&self.hosts[host]));
        }
        if turns.is_empty() {
            return Err(format!("no host is left to run {:?}", part.program.executable));
        }
        Ok(turns)
    }

    /// The hosts that a program may use, with how many ranks fit on each.
    fn candidates(&self, number: usize) -> Result<Turns, String> {
        let (part, mapping) = (&self.command.parts[number], &self.command.mapping);
        if !part.locations.is_empty() {
            return self.resolve(&part.locations);
        }
        let Listing { hosts, turns, unscheduled } = &self.nodes.listing;
        let with_slots = |&(host, slots): &(usize, Option<u32>)| {
            (host, slots.or(self.usual_slots.get(host).copied().flatten()).unwrap_or(1))
        };
        let mut turns = match self.list_numbers[number] {
            Some(own) => self.lists[own].iter().map(with_slots).collect(),
            None if hosts.is_empty() => Listing::of_hosts(self.hosts.clone()).turns,
            None => turns.iter().copied().filter(|(host, _)| !unscheduled.contains(host)).collect(),
        };
        if mapping.limits_each_host || self.spread_of(part) != Spread::InRounds {
            turns = merge(&turns);
        }
        for (_, slots) in &mut turns {
            *slots =
                mapping.per_host.unwrap_or((*slots / mapping.cores_per_rank.unwrap_or(1)).max(1));
        }
        Ok(turns)
    }

    fn resolve(&self, locations: &[Location]) -> Result<Turns, String> {
        if self.is_alone || self.nodes.listing.hosts.is_empty() {
            return Err(format!(
                "{0} names nodes, and none are booted: run lamboot first\n  if {0} is a program, write ./{0}",
                locations[0].word()
            ));
        }
        Location::resolve(locations, &self.nodes)
    }

    fn count(&self, part: &Part, rota: &mut Rota, loads: &[u32], most: u32) -> Result<u32, String> {
        let mapping = &self.command.mapping;
        let count = match (&part.soft, part.count) {
            (Some(soft), wanted) => {
                let wanted = wanted.unwrap_or(most).min(most);
                soft.choose(wanted, rota.room(loads, wanted))
                    .ok_or(format!("-soft allows no number from 1 to {wanted}"))?
            }
            (None, Some(count)) => count,
            (None, None) if self.is_alone => mapping.per_host.unwrap_or(1),
            (None, None) => rota.slot_count(),
        };
        let room = rota.room(loads, count);
        match mapping.per_host {
            _ if count > most => Err(Error::RankCount.to_string()),
            _ if count <= room || !mapping.is_strict() => Ok(count),
            Some(per_node) => {
                Err(Error::TooFewHosts { size: count, room: room.into(), per_node }.to_string())
            }
            None => Err(format!(
                "{count} ranks do not fit into {room} free slots; allow it with --oversubscribe"
            )),
        }
    }

    fn spread(&self, part: &Part, rota: &mut Rota, loads: &[u32], count: u32) -> Turns {
        let dealt = match self.spread_of(part) {
            Spread::InRounds => rota.in_rounds(loads, count, self.command.mapping.is_strict()),
            Spread::BySlot => rota.by_slot(loads, count),
            Spread::ByNode => rota.by_node(loads, count),
        };
        match self.command.mapping.numbering {
            Some(Spread::ByNode) => one_by_one(merge(&dealt), count),
            Some(_) => merge(&dealt),
            None => dealt,
        }
    }

    fn find_source(&self, source: &Location) -> Result<Option<Host>, String> {
        if source.is_here() {
            return Ok(None);
        }
        match self.resolve(std::slice::from_ref(source))?[..] {
            [(node, _)] => Ok((self.nodes.here != Some(node)).then(|| self.hosts[node].clone())),
            _ => Err(format!("-s takes one node, and not {}", source.word())),
        }
    }

    /// Leaves out the hosts that neither this job nor a spawned one is to use.
    fn keep_usable(&self, shares: &mut Turns, loads: &[u32]) -> Vec<Host> {
        let is_narrowed = self.command.names_all_hosts() && self.command.hosts.is_none();
        let mut is_kept: Vec<_> = (0..self.hosts.len())
            .map(|host| {
                loads[host] > 0 || !(is_narrowed || self.nodes.listing.unscheduled.contains(&host))
            })
            .collect();
        self.lists.iter().flatten().for_each(|&(host, _)| is_kept[host] = true);
        let kept = Vec::from_iter((0..self.hosts.len()).filter(|&host| is_kept[host]));
        shares.iter_mut().for_each(|(host, _)| *host = kept.partition_point(|it| it < host));
        kept.into_iter().map(|host| self.hosts[host].clone()).collect()
    }

    fn explain_mismatch(&self, pattern: &str, offered: &Turns, triples: &[String]) -> String {
        let mut kinds = BTreeMap::<&str, Vec<&str>>::new();
        for &(host, _) in offered {
            kinds.entry(&triples[host]).or_default().push(&self.hosts[host].name);
        }
        let line = |(triple, names): (&str, Vec<&str>)| {
            let more = names.len().checked_sub(SHOWN_HOSTS).filter(|&count| count > 0);
            let more = more.map(|count| format!(" and {count} more")).unwrap_or_default();
            format!("\n  {triple}: {}{more}", names[..names.len().min(SHOWN_HOSTS)].join(", "))
        };
        format!(
            "-arch {pattern} matches no host; they are{}",
            String::from_iter(kinds.into_iter().map(line))
        )
    }
}
