//! What is allowed in a definition, but is likely a slip.

use std::collections::{BTreeSet, HashSet};

use crate::{ALL, DEFAULT_CLASS, Definition, names};

/// Looking for the nearest name costs a pass over all nodes.
const MAX_UNKNOWN_SHOWN: usize = 20;

impl Definition {
    /// Names that are none of `known_nodes`, partitions that hold none of them, and a default
    /// class that lets jobs past the limits of the others.
    pub fn warnings(&self, known_nodes: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let nodes: BTreeSet<_> =
            known_nodes.into_iter().map(|node| node.as_ref().to_ascii_lowercase()).collect();
        let partitions = || self.partitions.keys().map(String::as_str).chain([ALL]);
        let partition_names: HashSet<_> = partitions().map(str::to_ascii_lowercase).collect();

        let servers = self.load_servers.iter().map(|it| ("load_servers".into(), &**it, false));
        let settings = self.nodes.iter().map(|(it, _)| ("nodes".into(), &**it, false));
        let members = self.partitions.iter().flat_map(|(name, settings)| {
            let patterns = settings.members.iter().map(|member| names::signed(member).1);
            patterns.map(move |pattern| (format!("partition {name}"), pattern, true))
        });
        let reservations = self.queueing.reservations.iter();
        let reserved = Vec::from_iter(reservations.map(|it| (&it.name, it.nodes.join(","))));
        let reserved =
            reserved.iter().map(|(name, it)| (format!("reservation {name}"), &**it, true));
        let mut strangers =
            servers.chain(settings).chain(members).chain(reserved).filter_map(|entry| {
                let (place, pattern, is_member): (String, &str, bool) = entry;
                let mut unknown = names::expand(pattern).unwrap_or_default();
                unknown.retain(|it| {
                    !(nodes.contains(it) || is_member && partition_names.contains(it))
                });
                (!unknown.is_empty()).then_some((place, unknown, is_member))
            });

        let mut warnings = Vec::new();
        for (place, unknown, is_member) in strangers.by_ref().take(MAX_UNKNOWN_SHOWN) {
            let (first, more) = (&unknown[0], unknown.len() - 1);
            warnings.push(if more == 0 {
                let known = nodes.iter().map(String::as_str);
                let known = known.chain(partitions().filter(|_| is_member));
                let advice = names::suggestion(first, known);
                format!("{place}: {first} is not a node of the pool{advice}")
            } else {
                format!("{place}: {first} and {more} more are not nodes of the pool")
            });
        }
        if let more @ 1.. = strangers.count() {
            warnings.push(format!("{more} more entries name nodes that are not in the pool"));
        }
        for (partition, settings) in self.resolve().iter().zip(self.partitions.values()) {
            if !nodes.iter().any(|node| partition.contains(node)) {
                let only_leaves_out = !settings.members.is_empty()
                    && settings.members.iter().all(|member| member.starts_with('!'));
                let advice = if only_leaves_out { ": add all to its members" } else { "" };
                warnings.push(format!("partition {} holds no node{advice}", partition.name));
            }
        }
        let rules = &self.queueing;
        if !rules.classes.is_empty() && !rules.classes.contains_key(rules.default_class()) {
            warnings.push(format!(
                "a job that names no class goes to the class {DEFAULT_CLASS}, which has no limits: \
                 set default_class"
            ));
        }
        warnings
    }
}
