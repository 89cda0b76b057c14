//! A definition while it is read. Both forms hand their settings to this, which checks them.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use muster_job::{MAX_HOST_NAMES, MAX_RANKS};

use crate::amounts::{parse_bytes, parse_time};
use crate::names::{self, shown, suggestion};
use crate::partitions::MAX_MEMBERS;
use crate::queue_draft::QueueDraft;
use crate::{ALL, Definition, Error, NodeSettings, PartitionSettings};

/// The version of the definition's forms that this release reads and writes.
pub const FORMAT: u32 = 1;
pub const POOL_KEYS: [&str; 17] = [
    "format",
    "default_partition",
    "load_servers",
    "users",
    "groups",
    "administrators",
    "administrator_groups",
    "report_period",
    "load_average",
    "keep_history",
    "health_check",
    "health_period",
    "metrics_port",
    "default_class",
    "before_job",
    "after_job",
    "mail_command",
];
pub const NODE_KEYS: [&str; 5] = ["slots", "memory", "scratch", "features", "resources"];
pub const PARTITION_KEYS: [&str; 5] = ["members", "users", "groups", "exclusive", "island"];
/// The keys that hold a shell command.
pub const COMMAND_KEYS: [&str; 4] = ["health_check", "before_job", "after_job", "mail_command"];

const MAX_PARTITIONS: usize = 1000;
const MAX_LOAD_SERVERS: usize = 64;
/// Each node keeps a copy of its folder's name.
const MAX_SCRATCH_BYTES: usize = 1024;
/// The most features and resources of all nodes together.
const MAX_NODE_WORDS: usize = 1_000_000;
pub const DAY_SECONDS: u64 = 86_400;

/// Whether a key takes several values, each of which adds to it.
pub fn is_list(key: &str) -> bool {
    ["load_servers", "users", "groups", "administrators", "administrator_groups", "members"]
        .contains(&key)
        || ["features", "nodes"].contains(&key)
}

#[derive(Default)]
pub struct Draft {
    definition: Definition,
    pub queue: QueueDraft,
    default_partition_line: usize,
    /// Each partition's spelling and first line, by its name in lower case.
    partitions: HashMap<String, (String, usize)>,
    /// How many nodes each names.
    node_patterns: HashMap<String, usize>,
    nodes_named: usize,
    members_named: usize,
}

impl Draft {
    /// Takes one value for one of [`POOL_KEYS`].
    pub fn set(&mut self, key: &str, text: &str, line: usize) -> Result<(), String> {
        let pool = &mut self.definition;
        match key {
            "format" => check_format(text)?,
            "default_partition" => {
                pool.default_partition = Some(text.trim().to_owned());
                self.default_partition_line = line;
            }
            "load_servers" => add_load_servers(&mut pool.load_servers, text)?,
            "users" => pool.access.users.extend(names::split_accounts(text, false)?),
            "groups" => pool.access.groups.extend(names::split_accounts(text, true)?),
            "administrators" => {
                pool.administrators.users.extend(names::split_accounts(text, false)?);
            }
            "administrator_groups" => {
                pool.administrators.groups.extend(names::split_accounts(text, true)?);
            }
            "report_period" => pool.report_period = parse_time(text, 1, 600)?,
            "load_average" => match text.trim().parse() {
                Ok(minutes @ (1 | 5 | 15)) => pool.load_average_minutes = minutes,
                _ => return Err(format!("{} is not 1, 5 or 15 (minutes)", shown(text))),
            },
            "keep_history" => pool.keep_history = parse_time(text, 0, 36_500 * DAY_SECONDS)?,
            "health_check" => pool.health_check = command(text)?,
            "health_period" => pool.health_period = parse_time(text, 1, DAY_SECONDS)?,
            "metrics_port" => pool.metrics_port = Some(number(text, 1, u16::MAX)?),
            "default_class" => {
                self.queue.default_class = Some((names::plain_word(text.trim(), "a class")?, line));
            }
            "before_job" => pool.queueing.before_job = command(text)?,
            "after_job" => pool.queueing.after_job = command(text)?,
            "mail_command" => pool.queueing.mail_command = command(text)?,
            _ => unreachable!("{key} is not a key of the pool"),
        }
        Ok(())
    }

    /// Starts the settings of some nodes, to be filled by [`set_for_nodes`].
    pub fn add_nodes(&mut self, pattern: &str) -> Result<&mut NodeSettings, String> {
        let pattern = Vec::from_iter(names::split_nodes(pattern)).join(",").to_ascii_lowercase();
        let nodes = names::expand(&pattern)?;
        if nodes.iter().any(|node| node == ALL) {
            return Err(format!("{ALL} is a partition: name nodes here, such as node[01-16]"));
        }
        self.nodes_named += nodes.len();
        if self.nodes_named > MAX_HOST_NAMES {
            return Err(format!("settings are given for more than {MAX_HOST_NAMES} nodes"));
        }
        if self.node_patterns.insert(pattern.clone(), nodes.len()).is_some() {
            return Err(format!("{} has settings already: put them together", shown(&pattern)));
        }
        let position = self.definition.nodes.len();
        self.definition.nodes.push((pattern, NodeSettings::default()));
        Ok(&mut self.definition.nodes[position].1)
    }

    pub fn add_partition(&mut self, name: &str, line: usize) -> Result<(), String> {
        names::check_partition_name(name)?;
        let place = (name.to_owned(), line);
        if let Some((other, line)) = self.partitions.insert(name.to_ascii_lowercase(), place) {
            return Err(format!("{name} is the partition {other} of line {line}: rename one"));
        }
        if self.partitions.len() > MAX_PARTITIONS {
            return Err(format!("a pool may have at most {MAX_PARTITIONS} partitions"));
        }
        self.definition.partitions.insert(name.to_owned(), PartitionSettings::default());
        Ok(())
    }

    /// Takes one value for one of [`PARTITION_KEYS`], of a partition that has been added.
    pub fn set_for_partition(&mut self, name: &str, key: &str, text: &str) -> Result<(), String> {
        let partition = self.definition.partitions.get_mut(name).expect("it has been added");
        match key {
            "members" => {
                for member in names::split_nodes(text) {
                    self.members_named += names::expand(names::signed(&member).1)?.len();
                    if self.members_named > MAX_MEMBERS {
                        return Err(format!(
                            "the partitions list more than {MAX_MEMBERS} members together: \
                             make one partition a member of another"
                        ));
                    }
                    partition.members.push(member);
                }
            }
            "users" => partition.access.users.extend(names::split_accounts(text, false)?),
            "groups" => partition.access.groups.extend(names::split_accounts(text, true)?),
            "exclusive" => partition.exclusive = flag(text)?,
            "island" => partition.island = flag(text)?,
            _ => unreachable!("{key} is not a key of a partition"),
        }
        Ok(())
    }

    /// Checks what only the whole can show.
    pub fn finish(mut self) -> Result<Definition, Error> {
        if let Some(name) = &mut self.definition.default_partition {
            *name = match self.partitions.get(&name.to_ascii_lowercase()) {
                Some((spelling, _)) => spelling.clone(),
                None if name.eq_ignore_ascii_case(ALL) => ALL.to_owned(),
                None => {
                    let known = self.definition.partitions.keys().map(String::as_str);
                    let advice = suggestion(name, known.chain([ALL]));
                    let cause = format!("the default partition {} is not defined", shown(name));
                    return Err(Error::at(self.default_partition_line, cause + &advice));
                }
            };
        }
        let partitions = self.definition.try_resolve().map_err(|fault| {
            let (_, line) = self.partitions[&fault.partition.to_ascii_lowercase()];
            Error::at(line, fault.cause)
        })?;
        let words = self.definition.nodes.iter().map(|(pattern, it)| {
            self.node_patterns[pattern].saturating_mul(it.features.len() + it.resources.len())
        });
        if words.fold(0, usize::saturating_add) > MAX_NODE_WORDS {
            let most = format!("{MAX_NODE_WORDS} features and resources");
            return Err(Error(format!("the nodes have more than {most} together: give fewer")));
        }
        self.queue.finish(&mut self.definition, &partitions)?;
        Ok(self.definition)
    }
}

/// Takes one value for one of [`NODE_KEYS`]. That for `resources` is a name, `=` and a number.
pub fn set_for_nodes(settings: &mut NodeSettings, key: &str, text: &str) -> Result<(), String> {
    match key {
        "slots" => settings.slots = Some(number(text, 0, MAX_RANKS)?),
        "memory" => settings.memory_bytes = Some(parse_bytes(text).map_err(|error| error.0)?),
        "scratch" => {
            let is_plain = text.len() <= MAX_SCRATCH_BYTES && !text.contains(char::is_control);
            if !(is_plain && text.starts_with('/')) {
                return Err(format!(
                    "{} is not a folder's full path, from / and of at most {MAX_SCRATCH_BYTES} bytes",
                    shown(text)
                ));
            }
            settings.scratch = Some(text.to_owned());
        }
        "features" => {
            let words = text.split(|it: char| it == ',' || it.is_whitespace());
            for word in words.filter(|word| !word.is_empty()) {
                settings.features.push(names::plain_word(word, "a feature")?);
            }
        }
        "resources" => {
            let Some((name, amount)) = text.split_once('=') else {
                return Err(format!("{} is not a name and a number, as in tapes=2", shown(text)));
            };
            let name = names::plain_word(name.trim(), "a resource")?;
            if settings.resources.insert(name.clone(), resource_amount(amount)?).is_some() {
                return Err(format!("{name} is given twice: keep one"));
            }
        }
        _ => unreachable!("{key} is not a key of a node"),
    }
    Ok(())
}

fn check_format(text: &str) -> Result<(), String> {
    match text.trim().parse::<u32>() {
        Ok(FORMAT) => Ok(()),
        Ok(newer) if newer > FORMAT => {
            Err(format!("{newer} is newer than this muster reads, which is {FORMAT}: upgrade it"))
        }
        _ => Err(format!("{} is not a format: write {FORMAT}", shown(text))),
    }
}

fn add_load_servers(servers: &mut Vec<String>, text: &str) -> Result<(), String> {
    for pattern in names::split_nodes(text) {
        let expanded = names::expand(&pattern)?;
        let is_too_long = expanded.len() > MAX_LOAD_SERVERS;
        for name in expanded.into_iter().take(MAX_LOAD_SERVERS) {
            if !servers.contains(&name) {
                servers.push(name);
            }
        }
        if is_too_long || servers.len() > MAX_LOAD_SERVERS {
            return Err(format!("a pool may have at most {MAX_LOAD_SERVERS} load servers"));
        }
    }
    Ok(())
}

fn command(text: &str) -> Result<Option<String>, String> {
    if text.contains('\0') {
        return Err("it holds a NUL".to_owned());
    }
    Ok((!text.trim().is_empty()).then(|| text.to_owned()))
}

/// TOML's numbers are signed.
pub fn resource_amount(text: &str) -> Result<u64, String> {
    number(text, 0, i64::MAX as u64)
}

pub fn number<Number>(text: &str, least: Number, most: Number) -> Result<Number, String>
where
    Number: FromStr + PartialOrd + Display + Copy,
{
    let number = text.trim().parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("{} is not a whole number from {least} to {most}", shown(text)))
}

pub fn flag(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(format!("{} is neither true nor false", shown(text))),
    }
}
