//! How one definition differs from another, in a few words.

use std::collections::{BTreeMap, BTreeSet};

use crate::Definition;

/// A phrase holds this many names, and counts the rest.
const NAMES_SHOWN: usize = 5;

impl Definition {
    /// Phrases such as `added partition gpu`. There is none if the two have the same effect.
    pub fn changes_from(&self, old: &Definition) -> Vec<String> {
        let (rules, old_rules) = (&self.queueing, &old.queueing);
        let keys = [
            ("default_partition", self.default_partition != old.default_partition),
            ("load_servers", self.load_servers != old.load_servers),
            ("users", self.access.users != old.access.users),
            ("groups", self.access.groups != old.access.groups),
            ("administrators", self.administrators.users != old.administrators.users),
            ("administrator_groups", self.administrators.groups != old.administrators.groups),
            ("report_period", self.report_period != old.report_period),
            ("load_average", self.load_average_minutes != old.load_average_minutes),
            ("keep_history", self.keep_history != old.keep_history),
            ("health_check", self.health_check != old.health_check),
            ("health_period", self.health_period != old.health_period),
            ("metrics_port", self.metrics_port != old.metrics_port),
            ("default_class", rules.default_class != old_rules.default_class),
            ("before_job", rules.before_job != old_rules.before_job),
            ("after_job", rules.after_job != old_rules.after_job),
            ("mail_command", rules.mail_command != old_rules.mail_command),
            ("caps", rules.caps != old_rules.caps),
            ("resources", rules.resources != old_rules.resources),
            ("aliases.arch", rules.architecture_aliases != old_rules.architecture_aliases),
            ("aliases.opsys", rules.system_aliases != old_rules.system_aliases),
            ("aliases.adapter", rules.adapter_aliases != old_rules.adapter_aliases),
        ];
        let keys = Vec::from_iter(keys.into_iter().filter(|it| it.1).map(|it| it.0));
        let [reservations, old_reservations] = [rules, old_rules].map(|rules| {
            BTreeMap::from_iter(rules.reservations.iter().map(|it| (it.name.clone(), it)))
        });
        let phrases = [
            (!keys.is_empty()).then(|| format!("changed {}", keys.join(", "))),
            phrase("changed node", differing(&self.node_settings(), &old.node_settings())),
        ];
        let tables = [
            table_phrases("partition", &self.partitions, &old.partitions),
            table_phrases("class", &rules.classes, &old_rules.classes),
            table_phrases("caps of user", &rules.user_caps, &old_rules.user_caps),
            table_phrases("reservation", &reservations, &old_reservations),
        ];
        phrases.into_iter().chain(tables.into_iter().flatten()).flatten().collect()
    }
}

fn table_phrases<Value: PartialEq>(
    noun: &str,
    new: &BTreeMap<String, Value>,
    old: &BTreeMap<String, Value>,
) -> [Option<String>; 3] {
    let (added, others): (Vec<_>, Vec<_>) =
        differing(new, old).into_iter().partition(|name| !old.contains_key(name));
    let (changed, removed) = others.into_iter().partition(|name| new.contains_key(name));
    [("added", added), ("changed", changed), ("removed", removed)]
        .map(|(verb, names)| phrase(&format!("{verb} {noun}"), names))
}

fn differing<Value: PartialEq>(
    new: &BTreeMap<String, Value>,
    old: &BTreeMap<String, Value>,
) -> Vec<String> {
    let names = BTreeSet::from_iter(new.keys().chain(old.keys()));
    names.into_iter().filter(|&name| new.get(name) != old.get(name)).cloned().collect()
}

fn phrase(start: &str, names: Vec<String>) -> Option<String> {
    let ending = if start.ends_with('s') { "es" } else { "s" };
    Some(match names.len() {
        0 => return None,
        1 => format!("{start} {}", names[0]),
        2..=NAMES_SHOWN => format!("{start}{ending} {}", names.join(", ")),
        count => {
            format!(
                "{start}{ending} {} and {} more",
                names[..NAMES_SHOWN].join(", "),
                count - NAMES_SHOWN
            )
        }
    })
}
