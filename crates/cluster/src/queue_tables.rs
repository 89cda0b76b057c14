//! The tables that hold a queue's rules: their keys, and what both forms write for them.

use std::collections::BTreeMap;

use crate::amounts::exact_time;
use crate::instants::exact_instant;
use crate::{Caps, Class, Queueing, Reservation};

const CLASS_KEYS: [&str; 10] = [
    "description",
    "priority",
    "users",
    "groups",
    "partition",
    "max_time",
    "default_time",
    "max_slots",
    "max_running",
    "node_slots",
];
const CAPS_KEYS: [&str; 4] = ["jobs", "slots", "gpus", "queued"];
const RESERVATION_KEYS: [&str; 6] = ["nodes", "from", "until", "duration", "users", "groups"];
pub const ALIAS_KINDS: [&str; 3] = ["arch", "opsys", "adapter"];

/// A kind of table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Table {
    Class,
    Caps,
    UserCaps,
    Reservation,
    Resources,
    Aliases,
}

impl Table {
    /// What stands before a table's name in the TOML form.
    pub fn path(self) -> &'static str {
        match self {
            Table::Class => "classes",
            Table::Caps => "caps",
            Table::UserCaps => "caps.users",
            Table::Reservation => "reservations",
            Table::Resources => "resources",
            Table::Aliases => "aliases",
        }
    }

    /// Whether there are several, told apart by a name. The name of any other is empty.
    pub fn is_named(self) -> bool {
        !matches!(self, Table::Caps | Table::Resources)
    }

    /// Its keys, unless they are names that the administrator chooses.
    pub fn keys(self) -> Option<&'static [&'static str]> {
        match self {
            Table::Class => Some(&CLASS_KEYS),
            Table::Caps | Table::UserCaps => Some(&CAPS_KEYS),
            Table::Reservation => Some(&RESERVATION_KEYS),
            Table::Resources | Table::Aliases => None,
        }
    }
}

/// A value to be written.
pub enum Value<'a> {
    /// A number or a date.
    Bare(String),
    Text(String),
    List(&'a [String]),
}

type Settings<'a> = Vec<(&'a str, Value<'a>)>;

impl Queueing {
    /// Each table with its name, and the keys that differ from their defaults.
    pub(crate) fn tables(&self) -> Vec<(Table, &str, Settings<'_>)> {
        let mut tables = Vec::new();
        tables.extend(self.classes.iter().map(|(name, it)| (Table::Class, &**name, class(it))));
        tables.push((Table::Caps, "", caps(self.caps)));
        tables
            .extend(self.user_caps.iter().map(|(name, it)| (Table::UserCaps, &**name, caps(*it))));
        let reservations = self.reservations.iter();
        tables.extend(reservations.map(|it| (Table::Reservation, &*it.name, reservation(it))));
        let amounts =
            self.resources.iter().map(|(name, it)| (&**name, Value::Bare(it.to_string())));
        tables.push((Table::Resources, "", amounts.collect()));
        let all = [&self.architecture_aliases, &self.system_aliases, &self.adapter_aliases];
        let kinds = ALIAS_KINDS.into_iter().zip(all).filter(|(_, it)| !it.is_empty());
        tables.extend(kinds.map(|(kind, it)| (Table::Aliases, kind, aliases(it))));
        tables.retain(|(table, _, settings)| table.is_named() || !settings.is_empty());
        tables
    }
}

fn class(class: &Class) -> Settings<'_> {
    let description = Some(class.description.clone()).filter(|it| !it.is_empty());
    given([
        ("description", description.map(Value::Text)),
        ("priority", bare((class.priority != 0).then_some(class.priority))),
        ("users", list(&class.access.users)),
        ("groups", list(&class.access.groups)),
        ("partition", class.partition.clone().map(Value::Text)),
        ("max_time", class.max_time.map(exact_time).map(Value::Text)),
        ("default_time", class.default_time.map(exact_time).map(Value::Text)),
        ("max_slots", bare(class.max_slots)),
        ("max_running", bare(class.max_running)),
        ("node_slots", bare(class.node_slots)),
    ])
}

fn caps<'a>(caps: Caps) -> Settings<'a> {
    let values = [caps.jobs, caps.slots, caps.gpus, caps.queued].map(bare);
    given(CAPS_KEYS.into_iter().zip(values))
}

fn reservation(reservation: &Reservation) -> Settings<'_> {
    given([
        ("nodes", list(&reservation.nodes)),
        ("from", Some(Value::Bare(exact_instant(reservation.from_ms)))),
        ("until", Some(Value::Bare(exact_instant(reservation.until_ms)))),
        ("users", list(&reservation.access.users)),
        ("groups", list(&reservation.access.groups)),
    ])
}

fn aliases(aliases: &BTreeMap<String, String>) -> Settings<'_> {
    aliases.iter().map(|(old, new)| (&**old, Value::Text(new.clone()))).collect()
}

fn given<'a>(settings: impl IntoIterator<Item = (&'a str, Option<Value<'a>>)>) -> Settings<'a> {
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn bare<'a>(number: Option<impl ToString>) -> Option<Value<'a>> {
    number.map(|it| Value::Bare(it.to_string()))
}

fn list(items: &[String]) -> Option<Value<'_>> {
    (!items.is_empty()).then_some(Value::List(items))
}
