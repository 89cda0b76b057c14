//! Reads PSE's database.

use std::collections::{HashMap, HashSet};

use super::{NODES_TOKEN, PARTITIONS_TOKEN, TABLE_TOKENS, TOKENS, is_token, words};
use crate::definition::plain_text;
use crate::draft::{self, Draft, NODE_KEYS, PARTITION_KEYS, POOL_KEYS};
use crate::names::{self, POOL_SECTION, shown, suggestion};
use crate::queue_tables::Table;
use crate::{Access, Definition, Error, MAX_DEFINITION_BYTES};

/// PSE's tokens that have no effect, and why.
const IDLE_TOKENS: [(&str, &str); 3] = [
    ("PSE_SERVICE", "a pool's ports are chosen when it starts"),
    ("PSE_FILESYSTEM", "muster mounts no file system"),
    ("PSE_SCHED_POLICY", "jobs run under the kernel's usual policy"),
];

/// Reads and checks PSE's database. The warnings say what has no effect, or another than in PSE.
pub fn from_pse(text: &str) -> Result<(Definition, Vec<String>), Error> {
    let mut records = Vec::new();
    for (text, line) in plain_text(text)?.lines().zip(1..) {
        records.extend(Record::parse(text, line).map_err(|cause| Error::at(line, cause))?);
    }
    // The format and the partitions must be known before the rest, and a partition's own value
    // must follow the one that it inherits.
    records.sort_by_key(|record| {
        (record.token != "MUSTER_FORMAT", record.token != PARTITIONS_TOKEN, !record.is_for_pool())
    });
    let mut reader = Reader::default();
    for record in &records {
        reader.take(record).map_err(|cause| Error::at(record.line, cause))?;
    }
    let definition = reader.draft.finish()?;
    if definition.to_toml().len() > MAX_DEFINITION_BYTES {
        return Err(Error("as TOML the definition is longer than 1 MiB: use ranges".to_owned()));
    }
    reader.warnings.sort();
    let idle = reader.warnings.into_iter().map(|(line, cause)| Error::at(line, cause).0);
    let warnings = idle.chain(differences_of_access(&definition)).collect();
    Ok((definition, warnings))
}

struct Record {
    line: usize,
    section: String,
    /// In upper case.
    token: String,
    values: Vec<String>,
}

impl Record {
    fn parse(text: &str, line: usize) -> Result<Option<Record>, String> {
        match &words::split(text)?[..] {
            [] => Ok(None),
            [section, token, values @ ..] if is_token(token) => Ok(Some(Record {
                line,
                section: section.clone(),
                token: token.to_ascii_uppercase(),
                values: values.to_vec(),
            })),
            _ => Err(format!(
                "{} is not a section, a token and values, as in: compute PSE_MEMBERS a b",
                shown(text.trim())
            )),
        }
    }

    fn is_for_pool(&self) -> bool {
        self.section.eq_ignore_ascii_case(POOL_SECTION)
    }
}

#[derive(Default)]
struct Reader {
    draft: Draft,
    /// Each partition's spelling, by its name in lower case.
    partitions: HashMap<String, String>,
    are_partitions_listed: bool,
    /// The keys and values that hold for each partition that does not set them.
    inherited: Vec<(&'static str, String)>,
    /// The line and value of each token that takes one value, by section and key.
    single_values: HashMap<(String, &'static str), (usize, String)>,
    warned_tokens: HashSet<String>,
    warnings: Vec<(usize, String)>,
}

impl Reader {
    fn take(&mut self, record: &Record) -> Result<(), String> {
        let token = record.token.as_str();
        let partition = (!record.is_for_pool()).then(|| self.partition(record)).transpose()?;
        let key = TOKENS.iter().find(|(known, _)| *known == token).map(|(_, key)| *key);
        let outcome = match (key, partition) {
            (Some("members"), None) => Err("it belongs on a partition's line".to_owned()),
            (Some(key), None) => self.set_for_pool(key, record),
            (Some(key), Some(name)) if PARTITION_KEYS.contains(&key) => {
                let values = self.values(key, record);
                values.and_then(|values| {
                    values.iter().try_for_each(|it| self.draft.set_for_partition(&name, key, it))
                })
            }
            (None, None) if token == PARTITIONS_TOKEN => self.list_partitions(record),
            (None, None) if token == NODES_TOKEN => self.add_nodes(&record.values),
            (_, partition) => match TABLE_TOKENS.iter().find(|(known, _)| *known == token) {
                Some((_, table)) if partition.is_none() => self.add_rules(*table, record),
                // To pass it over would lift a limit.
                Some(_) => Err(format!("it belongs on a line of {POOL_SECTION}")),
                None => return self.pass_over(record),
            },
        };
        outcome.map_err(|cause| format!("{token}: {cause}"))
    }

    /// The partition that a record is for.
    fn partition(&mut self, record: &Record) -> Result<String, String> {
        let name = &record.section;
        if let Some(spelling) = self.partitions.get(&name.to_ascii_lowercase()) {
            return Ok(spelling.clone());
        }
        let mut known = Vec::from_iter(self.partitions.values().map(String::as_str));
        known.sort_unstable();
        // A misspelled section would take its list of users away from the real one.
        if self.are_partitions_listed || names::nearest(name, [POOL_SECTION]).is_some() {
            let advice = suggestion(name, known.into_iter().chain([POOL_SECTION]));
            return Err(format!("{} is not listed in {PARTITIONS_TOKEN}{advice}", shown(name)));
        }
        self.add_partition(name, record.line)?;
        Ok(name.clone())
    }

    fn add_partition(&mut self, name: &str, line: usize) -> Result<(), String> {
        self.draft.add_partition(name, line)?;
        self.partitions.insert(name.to_ascii_lowercase(), name.to_owned());
        let mut inherited = self.inherited.iter();
        inherited.try_for_each(|(key, value)| self.draft.set_for_partition(name, key, value))
    }

    fn list_partitions(&mut self, record: &Record) -> Result<(), String> {
        self.are_partitions_listed = true;
        for name in names::split_nodes(&record.values.join(" ")) {
            if !self.partitions.contains_key(&name.to_ascii_lowercase()) {
                self.add_partition(&name, record.line)?;
            }
        }
        Ok(())
    }

    fn set_for_pool(&mut self, key: &'static str, record: &Record) -> Result<(), String> {
        for mut value in self.values(key, record)? {
            if key == "report_period" && value.bytes().all(|byte| byte.is_ascii_digit()) {
                value.push('s');
            }
            if POOL_KEYS.contains(&key) {
                self.draft.set(key, &value, record.line)?;
            } else {
                draft::flag(&value)?;
                for name in self.partitions.values() {
                    self.draft.set_for_partition(name, key, &value)?;
                }
                self.inherited.push((key, value));
            }
        }
        Ok(())
    }

    /// What a record adds to a key. A list may go on over many lines; other values must agree.
    fn values(&mut self, key: &'static str, record: &Record) -> Result<Vec<String>, String> {
        if draft::is_list(key) {
            return Ok(record.values.clone());
        }
        let [value] = &record.values[..] else {
            return Err("it takes one value, in double quotes if that holds blanks".to_owned());
        };
        let place = (record.section.to_ascii_lowercase(), key);
        match self.single_values.insert(place, (record.line, value.clone())) {
            None => Ok(vec![value.clone()]),
            Some((_, earlier)) if earlier == *value => Ok(Vec::new()),
            Some((line, _)) => Err(format!("line {line} gives another value: keep one")),
        }
    }

    fn add_nodes(&mut self, values: &[String]) -> Result<(), String> {
        let (pairs, nodes): (Vec<&str>, Vec<&str>) =
            values.iter().map(String::as_str).partition(|value| value.contains('='));
        let settings = self.draft.add_nodes(&nodes.join(","))?;
        for (key, value) in pairs.iter().filter_map(|pair| pair.split_once('=')) {
            let key = key.to_ascii_lowercase();
            if !NODE_KEYS.contains(&key.as_str()) {
                return Err(format!("{} is none of {}", shown(&key), NODE_KEYS.join(", ")));
            }
            draft::set_for_nodes(settings, &key, value)?;
        }
        Ok(())
    }

    fn add_rules(&mut self, table: Table, record: &Record) -> Result<(), String> {
        let (name, pairs) = match record.values.split_first() {
            _ if !table.is_named() => ("", &record.values[..]),
            Some((name, pairs)) => (name.as_str(), pairs),
            None => return Err("a name must follow it".to_owned()),
        };
        let name = self.draft.queue.open(table, name, record.line)?;
        for pair in pairs {
            let Some((key, value)) = pair.split_once('=') else {
                let advice = "put the whole pair in double quotes if it holds blanks";
                return Err(format!("{} is not key=value: {advice}", shown(pair)));
            };
            let key = key.to_ascii_lowercase();
            if let Some(keys) = table.keys().filter(|keys| !keys.contains(&key.as_str())) {
                let advice = suggestion(&key, keys.iter().copied());
                return Err(format!("{} is none of {}{advice}", shown(&key), keys.join(", ")));
            }
            let outcome = self.draft.queue.set((table, &name), &key, value, record.line);
            outcome.map_err(|cause| format!("{}: {cause}", shown(&key)))?;
        }
        Ok(())
    }

    /// Warns of a token that has no effect where it stands, unless it looks like a slip.
    fn pass_over(&mut self, record: &Record) -> Result<(), String> {
        let token = record.token.as_str();
        let known = TOKENS.iter().map(|(token, _)| *token).chain([PARTITIONS_TOKEN, NODES_TOKEN]);
        let known = known.chain(TABLE_TOKENS.map(|(token, _)| token));
        let idle = IDLE_TOKENS.iter().find(|(idle, _)| *idle == token);
        let reason = match (idle, names::nearest(token, known)) {
            (Some((_, reason)), _) => reason,
            (_, Some(near)) if near == token => "it counts only in configuration_data",
            (_, Some(near)) => return Err(format!("{token} is not a token; did you mean {near}?")),
            _ if token.starts_with("PSE_") && token.len() <= 64 => "muster does not know it",
            _ => return Err(format!("{} is not a token that this muster knows", shown(token))),
        };
        if self.warned_tokens.insert(token.to_owned()) {
            self.warnings.push((record.line, format!("{token} has no effect: {reason}")));
        }
        Ok(())
    }
}

/// Where PSE would let in other people than muster does.
pub fn differences_of_access(definition: &Definition) -> Vec<String> {
    let has_lists = |access: &Access| *access != Access::default();
    let restricted: HashSet<_> = (definition.partitions.iter())
        .filter(|(_, settings)| has_lists(&settings.access))
        .map(|(name, _)| name.to_ascii_lowercase())
        .collect();
    let mut differences = Vec::new();
    for (name, settings) in &definition.partitions {
        let mut members = settings.members.iter();
        if has_lists(&settings.access) {
            differences.extend(has_lists(&definition.access).then(|| {
                format!(
                    "partition {name}: in PSE its users and groups replace those of \
                     {POOL_SECTION}; in muster both must admit a user"
                )
            }));
        } else if let Some(inner) = members.find(|it| restricted.contains(&it.to_ascii_lowercase()))
        {
            differences.push(format!(
                "partition {name}: in muster it takes the nodes of {inner}, \
                 but not its users and groups"
            ));
        }
    }
    differences
}
