//! A queue's tables while they are read. Both forms hand their settings to this, which checks them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use muster_job::MAX_HOST_NAMES;

use crate::amounts::{exact_time, parse_time};
use crate::draft::{DAY_SECONDS, POOL_KEYS, is_list, number, resource_amount};
use crate::instants::{LAST_MS, parse_instant};
use crate::names::{self, plain_word, shown, suggestion};
use crate::queue_tables::{ALIAS_KINDS, Table};
use crate::{
    Access, Caps, Class, DEFAULT_CLASS, Definition, Error, INTERACTIVE_CLASS, Partition, Queueing,
    Reservation,
};

/// The most classes, reservations and resources, and aliases of one kind.
const MAX_ENTRIES: usize = 1000;
const MAX_USER_CAPS: usize = 10_000;
const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_SECONDS: u64 = 3650 * DAY_SECONDS;

#[derive(Default)]
pub struct QueueDraft {
    rules: Queueing,
    /// The name and its line.
    pub default_class: Option<(String, usize)>,
    reservations: Vec<ReservationDraft>,
    nodes_named: usize,
    /// The line of each table, under an empty key, and of each of its keys.
    lines: HashMap<(Table, String, String), usize>,
}

#[derive(Default)]
struct ReservationDraft {
    name: String,
    /// Nodes and partitions.
    members: BTreeSet<String>,
    from_ms: Option<u64>,
    until_ms: Option<u64>,
    duration: Option<Duration>,
    access: Access,
}

impl QueueDraft {
    /// Starts a table, and gives the name by which [`Self::set`] fills it before the next starts.
    pub fn open(&mut self, table: Table, name: &str, line: usize) -> Result<String, String> {
        let (name, count, most) = match table {
            Table::Caps | Table::Resources => return Ok(String::new()),
            Table::Aliases => return alias_kind(name),
            Table::Class => {
                let name = plain_word(name, "a class")?;
                self.rules.classes.insert(name.clone(), Class::default());
                (name, self.rules.classes.len(), MAX_ENTRIES)
            }
            Table::UserCaps => {
                if name.starts_with('!') || names::split_accounts(name, false)? != [name] {
                    return Err(format!("{} is not the name of one user", shown(name)));
                }
                self.rules.user_caps.insert(name.to_owned(), Caps::default());
                (name.to_owned(), self.rules.user_caps.len(), MAX_USER_CAPS)
            }
            Table::Reservation => {
                let name = plain_word(name, "a reservation")?;
                self.reservations
                    .push(ReservationDraft { name: name.clone(), ..Default::default() });
                (name, self.reservations.len(), MAX_ENTRIES)
            }
        };
        match self.lines.insert((table, name.clone(), String::new()), line) {
            Some(line) => Err(format!("{name} has settings at line {line}: put them together")),
            None if count > most => Err(format!("a pool may have at most {most} {}", table.path())),
            None => Ok(name),
        }
    }

    /// Takes one value for one of [`Table::keys`].
    pub fn set(
        &mut self,
        (table, name): (Table, &str),
        key: &str,
        text: &str,
        line: usize,
    ) -> Result<(), String> {
        let key = match table {
            Table::Resources => chosen_key(key, "a resource")?,
            Table::Aliases => chosen_key(key, "an alias")?,
            _ => key.to_owned(),
        };
        let earlier = self.lines.insert((table, name.to_owned(), key.clone()), line);
        if let Some(line) = earlier.filter(|_| table.keys().is_none() || !is_list(&key)) {
            return Err(format!("line {line} gives it already: keep one"));
        }
        let rules = &mut self.rules;
        let count = match table {
            Table::Class => {
                return set_class(rules.classes.entry(name.into()).or_default(), &key, text);
            }
            Table::Caps => return set_cap(&mut rules.caps, &key, text),
            Table::UserCaps => {
                return set_cap(rules.user_caps.entry(name.into()).or_default(), &key, text);
            }
            Table::Reservation => return self.set_for_reservation(&key, text),
            Table::Resources => {
                rules.resources.insert(key, resource_amount(text)?);
                rules.resources.len()
            }
            Table::Aliases => {
                let (aliases, what) = match name {
                    "arch" => (&mut rules.architecture_aliases, "an architecture"),
                    "opsys" => (&mut rules.system_aliases, "a system"),
                    _ => (&mut rules.adapter_aliases, "a feature"),
                };
                let text = text.trim();
                aliases
                    .insert(key, if text == "*" { text.into() } else { plain_word(text, what)? });
                aliases.len()
            }
        };
        match count {
            0..=MAX_ENTRIES => Ok(()),
            _ => Err(format!("a table may have at most {MAX_ENTRIES} {}", table.path())),
        }
    }

    fn set_for_reservation(&mut self, key: &str, text: &str) -> Result<(), String> {
        let reservation = self.reservations.last_mut().expect("it has been opened");
        match key {
            "nodes" => {
                for member in names::split_nodes(text) {
                    if member.starts_with('!') {
                        return Err("only a partition can leave nodes out: name one".to_owned());
                    }
                    let members = names::expand(&member)?;
                    count_nodes(&mut self.nodes_named, members.len())?;
                    reservation.members.extend(members);
                }
            }
            "from" => reservation.from_ms = Some(parse_instant(text)?),
            "until" => reservation.until_ms = Some(parse_instant(text)?),
            "duration" => reservation.duration = Some(parse_time(text, 1, MAX_SECONDS)?),
            "users" => reservation.access.users.extend(names::split_accounts(text, false)?),
            "groups" => reservation.access.groups.extend(names::split_accounts(text, true)?),
            _ => unreachable!("{key} is not a key of a reservation"),
        }
        Ok(())
    }

    /// Checks what only the whole can show, and gives `pool` its rules.
    pub fn finish(self, pool: &mut Definition, partitions: &[Partition]) -> Result<(), Error> {
        let mut rules = self.rules;
        let fault = |table: Table, name: &str, key: &str, cause: String| {
            let line = |key: &str| self.lines.get(&(table, name.to_owned(), key.to_owned()));
            let line = line(key).or(line("")).expect("it has been opened");
            Error::at(*line, format!("{}.{name}: {cause}", table.path()))
        };
        if let Some((name, line)) = self.default_class {
            rules.default_class = default_class(name, &rules).map_err(|it| Error::at(line, it))?;
        }
        let by_name: HashMap<_, _> =
            partitions.iter().map(|it| (it.name.to_ascii_lowercase(), it)).collect();
        for (name, class) in &mut rules.classes {
            if let Some(written) = &mut class.partition {
                let Some(partition) = by_name.get(&written.to_ascii_lowercase()) else {
                    let advice = suggestion(written, partitions.iter().map(|it| &*it.name));
                    let cause = format!("the partition {} is not defined{advice}", shown(written));
                    return Err(fault(Table::Class, name, "partition", cause));
                };
                written.clone_from(&partition.name);
            }
            if let Some((usual, most)) =
                class.default_time.zip(class.max_time).filter(|it| it.0 > it.1)
            {
                let [usual, most] = [usual, most].map(exact_time);
                let cause = format!("default_time, {usual}, is more than max_time, {most}");
                return Err(fault(Table::Class, name, "default_time", cause));
            }
        }
        let mut speller = Speller { partitions: by_name, spelled: HashMap::new(), count: 0 };
        for draft in self.reservations {
            let fault = |key, cause| fault(Table::Reservation, &draft.name, key, cause);
            let (from_ms, until_ms) = draft.times().map_err(|it| fault("until", it.to_owned()))?;
            let nodes = speller.nodes(&draft.members).map_err(|it| fault("nodes", it))?;
            let ReservationDraft { name, access, .. } = draft;
            rules.reservations.push(Reservation { name, nodes, from_ms, until_ms, access });
        }
        let Queueing { before_job, after_job, mail_command, .. } =
            std::mem::take(&mut pool.queueing);
        pool.queueing = Queueing { before_job, after_job, mail_command, ..rules };
        Ok(())
    }
}

impl ReservationDraft {
    fn times(&self) -> Result<(u64, u64), &'static str> {
        let from = self.from_ms.ok_or("it has no start: add from = 2027-01-05T08:00:00+01:00")?;
        let until = match (self.until_ms, self.duration) {
            (Some(until), None) => until,
            (None, Some(duration)) => (from + duration.as_millis() as u64).min(LAST_MS),
            (None, None) => return Err("it has no end: add until or duration"),
            (Some(_), Some(_)) => return Err("it has both until and duration: keep one"),
        };
        if until > from { Ok((from, until)) } else { Err("until must be after from") }
    }
}

/// Puts partitions' nodes in the place of their names.
struct Speller<'a> {
    /// By name, in lower case.
    partitions: HashMap<String, &'a Partition>,
    spelled: HashMap<&'a str, Vec<&'a str>>,
    count: usize,
}

impl Speller<'_> {
    /// Sorted, and none for all.
    fn nodes(&mut self, members: &BTreeSet<String>) -> Result<Vec<String>, String> {
        let (mut nodes, mut is_for_all) = (HashSet::new(), false);
        for member in members {
            let Some(&partition) = self.partitions.get(member) else {
                count_nodes(&mut self.count, 1)?;
                nodes.insert(member.as_str());
                continue;
            };
            let name = partition.name.as_str();
            let listed = self.spelled.entry(name).or_insert_with(|| partition.exceptions());
            count_nodes(&mut self.count, listed.len())?;
            match (partition.holds_unnamed_nodes(), listed.is_empty()) {
                (false, false) => nodes.extend(listed.iter().copied()),
                (true, true) => is_for_all = true,
                (false, true) => return Err(format!("the partition {name} holds no node")),
                (true, false) => {
                    return Err(format!(
                        "the partition {name} is all nodes but some, which cannot be spelled out: \
                         name the nodes, such as node[01-16]"
                    ));
                }
            }
        }
        let mut nodes = Vec::from_iter(nodes.into_iter().filter(|_| !is_for_all).map(String::from));
        nodes.sort_unstable();
        Ok(nodes)
    }
}

fn count_nodes(count: &mut usize, more: usize) -> Result<(), String> {
    *count += more;
    if *count > MAX_HOST_NAMES {
        return Err(format!("the reservations list more than {MAX_HOST_NAMES} nodes together"));
    }
    Ok(())
}

fn default_class(name: String, rules: &Queueing) -> Result<Option<String>, String> {
    if name == INTERACTIVE_CLASS {
        Err(format!("{name} is the class of `muster run`: choose another default class"))
    } else if rules.classes.contains_key(&name) {
        Ok(Some(name))
    } else if name == DEFAULT_CLASS {
        Ok(None)
    } else {
        let advice = match names::nearest(&name, rules.classes.keys().map(String::as_str)) {
            Some(near) => format!("; did you mean {near}?"),
            None => format!(": add [classes.{name}]"),
        };
        Err(format!("the default class {name} is not defined{advice}"))
    }
}

fn alias_kind(name: &str) -> Result<String, String> {
    let kind = name.to_ascii_lowercase();
    if ALIAS_KINDS.contains(&kind.as_str()) {
        return Ok(kind);
    }
    Err(format!("aliases: {} is none of {}", shown(name), ALIAS_KINDS.join(", ")))
}

/// A key of the pool that was typed at the end of the file would otherwise pass for a name.
fn chosen_key(key: &str, what: &str) -> Result<String, String> {
    let key = plain_word(key, what)?;
    if POOL_KEYS.contains(&key.as_str()) {
        return Err("it is a key of the pool; move it above the first [table]".to_owned());
    }
    Ok(key)
}

fn set_class(class: &mut Class, key: &str, text: &str) -> Result<(), String> {
    match key {
        "description" if text.len() > MAX_DESCRIPTION_BYTES || text.contains(char::is_control) => {
            return Err(format!(
                "write one line of at most {MAX_DESCRIPTION_BYTES} bytes, with no tab"
            ));
        }
        "description" => class.description = text.to_owned(),
        "priority" => class.priority = number(text, i32::MIN, i32::MAX)?,
        "users" => class.access.users.extend(names::split_accounts(text, false)?),
        "groups" => class.access.groups.extend(names::split_accounts(text, true)?),
        "partition" => class.partition = Some(text.trim().to_owned()),
        "max_time" => class.max_time = Some(parse_time(text, 1, MAX_SECONDS)?),
        "default_time" => class.default_time = Some(parse_time(text, 1, MAX_SECONDS)?),
        "max_slots" => class.max_slots = Some(number(text, 1, u32::MAX)?),
        "max_running" => class.max_running = Some(number(text, 0, u32::MAX)?),
        "node_slots" => class.node_slots = Some(number(text, 1, u32::MAX)?),
        _ => unreachable!("{key} is not a key of a class"),
    }
    Ok(())
}

fn set_cap(caps: &mut Caps, key: &str, text: &str) -> Result<(), String> {
    let cap = match key {
        "jobs" => &mut caps.jobs,
        "slots" => &mut caps.slots,
        "gpus" => &mut caps.gpus,
        "queued" => &mut caps.queued,
        _ => unreachable!("{key} is not a cap"),
    };
    *cap = Some(number(text, 0, u32::MAX)?);
    Ok(())
}
