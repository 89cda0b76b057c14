//! Reads the TOML form, keeping each value's line for errors.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::definition::plain_text;
use crate::draft::{self, COMMAND_KEYS, Draft, NODE_KEYS, PARTITION_KEYS, POOL_KEYS};
use crate::names::{nearest, shown};
use crate::queue_tables::Table;
use crate::{Definition, Error};

const TABLES: [&str; 7] =
    ["nodes", "partitions", "classes", "caps", "reservations", "resources", "aliases"];
/// TOML takes `10:00:00` with no quotes for a time of day, so lengths of time are among these.
const TIME_KEYS: [&str; 5] = ["from", "until", "duration", "max_time", "default_time"];

impl Definition {
    /// Reads and checks the TOML form. An empty text gives the defaults.
    pub fn parse(text: &str) -> Result<Definition, Error> {
        let text = plain_text(text)?;
        let lines = Lines(text.match_indices('\n').map(|(offset, _)| offset).collect());
        let document = DeTable::parse(&text).map_err(|error| {
            let line = lines.at(error.span().map_or(0, |span| span.start));
            let written = text.lines().nth(line - 1).unwrap_or_default().trim();
            let advice = match written.strip_prefix("[nodes.") {
                Some(rest) if !rest.contains('"') => "; quote a range: [nodes.\"gpu[1-4]\"]",
                _ if written.contains('\u{a0}') => "; it holds a no-break space: retype its blanks",
                _ => "",
            };
            Error::at(line, format!("{} is not TOML: {}{advice}", shown(written), error.message()))
        })?;

        let mut entries = lines.entries(document.get_ref());
        // A newer format's keys would otherwise be reported as unknown.
        entries.sort_by_key(|entry| entry.key != "format");
        let mut draft = Draft::default();
        for entry in entries {
            match entry.key {
                "nodes" => read_nodes(&entry, &mut draft)?,
                "partitions" => read_partitions(&entry, &mut draft)?,
                "classes" => read_named(Table::Class, &entry, &mut draft)?,
                "caps" => read_rules(Table::Caps, &entry, &mut draft)?,
                "reservations" => read_named(Table::Reservation, &entry, &mut draft)?,
                "resources" => read_rules(Table::Resources, &entry, &mut draft)?,
                "aliases" => read_named(Table::Aliases, &entry, &mut draft)?,
                key if POOL_KEYS.contains(&key) => {
                    entry.each_value(|text| draft.set(key, text, entry.line))?;
                }
                _ => {
                    let keys = [&POOL_KEYS[..], &TABLES].concat();
                    return Err(entry.unknown("the pool", &keys));
                }
            }
        }
        draft.finish()
    }
}

fn read_nodes(all: &Entry, draft: &mut Draft) -> Result<(), Error> {
    for nodes in all.table("[nodes.NAME]")? {
        let entries = nodes.table("[nodes.NAME]")?;
        let settings = draft.add_nodes(nodes.key).map_err(|cause| Error::at(nodes.line, cause))?;
        for entry in entries {
            if entry.key == "resources" {
                for resource in
                    entry.table("resources = { NAME = 2 }, or [nodes.NAME.resources]")?
                {
                    resource.each_value_as("", |amount| {
                        let text = format!("{}={amount}", resource.key);
                        draft::set_for_nodes(settings, entry.key, &text)
                    })?;
                }
                continue;
            } else if entry.value.get_ref().is_table() && !NODE_KEYS.contains(&entry.key) {
                if nearest(entry.key, NODE_KEYS).is_some() {
                    return Err(entry.unknown("a node", &NODE_KEYS));
                }
                let cause = "quote a name that has dots: [nodes.\"a.example.org\"]";
                return Err(Error::at(entry.line, cause));
            } else if !NODE_KEYS.contains(&entry.key) {
                return Err(entry.unknown("a node", &NODE_KEYS));
            }
            entry.each_value(|text| draft::set_for_nodes(settings, entry.key, text))?;
        }
    }
    Ok(())
}

fn read_partitions(all: &Entry, draft: &mut Draft) -> Result<(), Error> {
    for partition in all.table("[partitions.NAME]")? {
        let (name, line) = (partition.key, partition.line);
        draft.add_partition(name, line).map_err(|cause| Error::at(line, cause))?;
        for entry in partition.table("[partitions.NAME]")? {
            if !PARTITION_KEYS.contains(&entry.key) {
                return Err(entry.unknown("a partition", &PARTITION_KEYS));
            }
            entry.each_value(|text| draft.set_for_partition(name, entry.key, text))?;
        }
    }
    Ok(())
}

fn read_named(table: Table, all: &Entry, draft: &mut Draft) -> Result<(), Error> {
    all.table(&heading(table))?.iter().try_for_each(|one| read_rules(table, one, draft))
}

fn read_rules(table: Table, one: &Entry, draft: &mut Draft) -> Result<(), Error> {
    let entries = one.table(&heading(table))?;
    let name = draft.queue.open(table, one.key, one.line).map_err(|it| Error::at(one.line, it))?;
    for entry in entries {
        let kind = match table.keys() {
            _ if table == Table::Caps && entry.key == "users" => {
                read_named(Table::UserCaps, &entry, draft)?;
                continue;
            }
            Some(keys) if keys.contains(&entry.key) => entry.key,
            _ if table != Table::Caps && entry.value.get_ref().is_table() => {
                let cause = "quote a name that has dots, as in \"a.b\"";
                return Err(Error::at(entry.line, cause));
            }
            Some(keys) => return Err(entry.unknown(&heading(table), keys)),
            None => "",
        };
        entry.each_value_as(kind, |text| {
            draft.queue.set((table, &name), entry.key, text, entry.line)
        })?;
    }
    Ok(())
}

fn heading(table: Table) -> String {
    match table {
        Table::Aliases => "[aliases.arch], [aliases.opsys] or [aliases.adapter]".to_owned(),
        _ => format!("[{}{}]", table.path(), if table.is_named() { ".NAME" } else { "" }),
    }
}

/// The offset of each line's end.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|end| *end < offset)
    }

    /// In the file's order.
    fn entries<'a>(&'a self, table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
        let mut pairs = Vec::from_iter(table);
        pairs.sort_by_key(|(key, _)| key.span().start);
        let entries = pairs.into_iter().map(|(key, value)| Entry {
            key: key.get_ref(),
            line: self.at(key.span().start),
            value,
            lines: self,
        });
        entries.collect()
    }
}

struct Entry<'a> {
    key: &'a str,
    line: usize,
    value: &'a Spanned<DeValue<'a>>,
    lines: &'a Lines,
}

impl<'a> Entry<'a> {
    fn table(&self, form: &str) -> Result<Vec<Entry<'a>>, Error> {
        let cause = || format!("{} is not a table: write {form} above the keys", shown(self.key));
        let table = self.value.get_ref().as_table().ok_or_else(|| Error::at(self.line, cause()))?;
        Ok(self.lines.entries(table))
    }

    /// Hands `take` the value as text, or each of a list's values.
    fn each_value(&self, take: impl FnMut(&str) -> Result<(), String>) -> Result<(), Error> {
        self.each_value_as(self.key, take)
    }

    /// The same, taking the types that `key` takes. A key that is a chosen name passes an empty one.
    fn each_value_as(
        &self,
        key: &str,
        mut take: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), Error> {
        let is_command = COMMAND_KEYS.contains(&key);
        let values = match self.value.get_ref() {
            DeValue::Array(values) if draft::is_list(key) => &values[..],
            _ => std::slice::from_ref(self.value),
        };
        for value in values {
            let outcome = match value.get_ref() {
                DeValue::String(text) => take(text),
                DeValue::Integer(number) if !is_command => {
                    let parsed = i64::from_str_radix(number.as_str(), number.radix());
                    take(&parsed.map_or(number.to_string(), |number| number.to_string()))
                }
                DeValue::Float(number) if !draft::is_list(key) && !is_command => {
                    take(number.as_str())
                }
                DeValue::Boolean(flag) if ["exclusive", "island"].contains(&key) => {
                    take(&flag.to_string())
                }
                DeValue::Datetime(time) if TIME_KEYS.contains(&key) => take(&time.to_string()),
                other => Err(format!("it takes no {}", other.type_str())),
            };
            let line = self.lines.at(value.span().start);
            outcome.map_err(|cause| {
                let name = if key.is_empty() { shown(self.key) } else { key.to_owned() };
                Error::at(line, format!("{name}: {cause}"))
            })?;
        }
        Ok(())
    }

    fn unknown(&self, owner: &str, keys: &[&str]) -> Error {
        let advice = match nearest(self.key, keys.iter().copied()) {
            _ if POOL_KEYS.contains(&self.key) => "move it above the first [table]".to_owned(),
            Some(near) => format!("did you mean {near}?"),
            None => format!("the keys are {}", keys.join(", ")),
        };
        Error::at(self.line, format!("{} is not a key of {owner}; {advice}", shown(self.key)))
    }
}
