//! The hosts that a user names, on the command line or in a file.

mod entry;
mod file;
mod range;

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::MAX_RANKS;

pub use file::{HostFileError, MAX_HOST_FILE_BYTES, parse_host_file, parse_listing};

/// The most names that a list may hold once its ranges are spelled out, repeats included.
pub const MAX_HOST_NAMES: usize = 100_000;
/// The longest name that DNS allows.
const MAX_NAME_BYTES: usize = 253;

/// A machine to log in to. Its name and user are safe to put on a command line.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Host {
    /// Whom to log in as, if not ssh's default.
    pub user: Option<String>,
    /// A name, an alias from ssh's configuration, or an address without brackets.
    pub name: String,
    /// How many ranks it takes, if the list says. Only [`parse_node_list`] gives zero.
    pub slots: Option<u32>,
}

/// Shows `user@name`, or the name alone: what ssh takes as a destination.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.user {
            Some(user) => write!(formatter, "{user}@{}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}

/// What is wrong with a list of hosts.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum HostError {
    #[error("no host is named, or none has a slot")]
    Empty,
    #[error(
        "{0:?} is not a host name: use letters, digits, dots, dashes and underscores, \
         at most {MAX_NAME_BYTES}, with no dash first"
    )]
    Name(String),
    #[error(
        "{0:?} is not a user name: use letters, digits, dots, dashes and underscores, \
         with no dash first, or set User in ~/.ssh/config"
    )]
    User(String),
    #[error("{0:?} is not an IPv6 address; to give an address 4 slots, write [fd00::1]:4")]
    Address(String),
    #[error("{0:?} is not a number of slots, from 0 to {MAX_RANKS}")]
    Slots(String),
    #[error("{0:?} is not a range such as node[01-16] or node[1-3,7], with the lower number first")]
    Range(String),
    #[error("{0:?} makes the list longer than {MAX_HOST_NAMES} names")]
    TooMany(String),
    #[error("{0:?} is not understood: write one host on a line, as `a:4` or `a slots=4`")]
    Word(String),
    #[error("a host file cannot give a port: set Port for this host in ~/.ssh/config")]
    Port,
    #[error("the {0} is given twice, with different values")]
    Twice(&'static str),
    #[error("{slots} slots are more than max_slots={most}")]
    AboveMaximum { slots: u32, most: u32 },
    #[error("it is not plain text: save it as ASCII or UTF-8")]
    NotText,
    #[error("it is larger than {} MiB, so it is hardly a host file", MAX_HOST_FILE_BYTES >> 20)]
    TooLarge,
}

/// Reads hosts with commas or blanks between them, such as `a,me@b:4,node[01-16],[fd00::1]:2`.
///
/// A host that is named several times appears once, where it was first named, with the sum of its
/// slots; a mention with no count adds one. A host with no slots is left out.
pub fn parse_host_list(text: &str) -> Result<Vec<Host>, HostError> {
    Ok(Listing::of_list(text)?.hosts)
}

/// The same, but a host with no slots stays, as a pool's node may have none.
pub fn parse_node_list(text: &str) -> Result<Vec<Host>, HostError> {
    let hosts = List::parse(text)?.listing.hosts;
    if hosts.is_empty() { Err(HostError::Empty) } else { Ok(hosts) }
}

/// A list of hosts, with what other launchers make of its order and of LAM's `schedule=no`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Listing {
    /// Each once, with the sum of its slots.
    pub hosts: Vec<Host>,
    /// Their positions and slots in the order in which they were named. One may recur.
    pub turns: Vec<(usize, u32)>,
    /// The positions of those that get ranks only when they are asked for.
    pub unscheduled: BTreeSet<usize>,
}

impl Listing {
    /// Reads what [`parse_host_list`] does.
    pub fn of_list(text: &str) -> Result<Listing, HostError> {
        List::parse(text)?.finish()
    }

    /// Names each of `hosts` once.
    pub fn of_hosts(hosts: Vec<Host>) -> Listing {
        let turns = hosts.iter().map(|host| host.slots.unwrap_or(1)).enumerate().collect();
        Listing { hosts, turns, unscheduled: BTreeSet::new() }
    }
}

/// Spells out a list such as `n[1-3,7]-ib,login` in order, repeats and all, as Slurm does.
pub fn expand_host_names(text: &str) -> Result<Vec<String>, HostError> {
    let mut names = Vec::new();
    for item in entry::split(text) {
        names.extend(entry::Entry::parse(item)?.names(MAX_HOST_NAMES - names.len())?);
    }
    Ok(names)
}

#[derive(Default)]
struct List {
    listing: Listing,
    /// By user and by name in lower case.
    positions: HashMap<(Option<String>, String), usize>,
    names_seen: usize,
}

impl List {
    fn parse(text: &str) -> Result<List, HostError> {
        let mut list = List::default();
        for item in entry::split(text) {
            list.add(&entry::Entry::parse(item)?, true)?;
        }
        Ok(list)
    }

    fn add(&mut self, entry: &entry::Entry, is_scheduled: bool) -> Result<(), HostError> {
        let Listing { hosts, turns, unscheduled } = &mut self.listing;
        for name in entry.names(MAX_HOST_NAMES - self.names_seen)? {
            self.names_seen += 1;
            let user = entry.user.map(str::to_owned);
            let key = (user.clone(), name.to_ascii_lowercase());
            let position = *self.positions.entry(key).or_insert(hosts.len());
            match hosts.get_mut(position) {
                None => hosts.push(Host { user, name, slots: entry.slots }),
                Some(host) => {
                    let sum = host.slots.unwrap_or(1) + entry.slots.unwrap_or(1);
                    host.slots = Some(entry::parse_slots(&sum.to_string())?);
                }
            }
            match (turns.last_mut(), entry.slots.unwrap_or(1)) {
                (_, 0) => {}
                (Some((last, so_far)), slots) if *last == position => *so_far += slots,
                (_, slots) => turns.push((position, slots)),
            }
            unscheduled.extend((!is_scheduled).then_some(position));
        }
        Ok(())
    }

    /// Leaves out the hosts that have no slot.
    fn finish(self) -> Result<Listing, HostError> {
        let Listing { mut hosts, turns, unscheduled } = self.listing;
        let kept = Vec::from_iter((0..hosts.len()).filter(|&it| hosts[it].slots != Some(0)));
        let moved = |old| kept.binary_search(&old).ok();
        hosts.retain(|host| host.slots != Some(0));
        let turns =
            turns.into_iter().filter_map(|(old, slots)| Some((moved(old)?, slots))).collect();
        let unscheduled = unscheduled.into_iter().filter_map(moved).collect();
        if hosts.is_empty() {
            Err(HostError::Empty)
        } else {
            Ok(Listing { hosts, turns, unscheduled })
        }
    }
}

/// The start of `text`, for an error message.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests;
