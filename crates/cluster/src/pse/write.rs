//! Writes PSE's database.

use std::collections::BTreeSet;

use super::read::differences_of_access;
use super::{NODES_TOKEN, PARTITIONS_TOKEN, TABLE_TOKENS, TOKENS, words};
use crate::Definition;
use crate::amounts::{exact_bytes, exact_time};
use crate::names::POOL_SECTION;
use crate::queue_tables::Value;

/// The definition as PSE's database, and warnings of what PSE itself would read otherwise.
pub fn to_pse(definition: &Definition) -> (String, Vec<String>) {
    let mut database = Database::default();
    database.add_pool(definition);
    for (pattern, settings) in &definition.nodes {
        let values = [
            Some(pattern.clone()),
            settings.slots.map(|slots| format!("slots={slots}")),
            settings.memory_bytes.map(|bytes| format!("memory={}", exact_bytes(bytes))),
            settings.scratch.as_ref().map(|folder| format!("scratch={folder}")),
            (!settings.features.is_empty())
                .then(|| format!("features={}", settings.features.join(","))),
        ];
        let amounts = settings.resources.iter().map(|(name, it)| format!("resources={name}={it}"));
        database.add_line(POOL_SECTION, NODES_TOKEN, values.into_iter().flatten().chain(amounts));
    }
    for (table, name, settings) in definition.queueing.tables() {
        let (token, _) = TABLE_TOKENS.iter().find(|it| it.1 == table).expect("each has a token");
        let pairs = settings.into_iter().map(|(key, value)| match value {
            Value::Bare(value) | Value::Text(value) => format!("{key}={value}"),
            Value::List(items) => format!("{key}={}", items.join(",")),
        });
        let name = table.is_named().then(|| name.to_owned());
        database.add_line(POOL_SECTION, token, name.into_iter().chain(pairs));
    }
    for (name, settings) in &definition.partitions {
        database.text.push('\n');
        database.add(name, "members", &settings.members);
        database.add(name, "users", &settings.access.users);
        database.add(name, "groups", &settings.access.groups);
        database.add(name, "exclusive", settings.exclusive.then_some("yes"));
        database.add(name, "island", settings.island.then_some("yes"));
    }
    let own = database.own_tokens.iter().map(|it| format!("{it} is muster's own, and not PSE's"));
    (database.text, own.chain(differences_of_access(definition)).collect())
}

#[derive(Default)]
struct Database {
    text: String,
    own_tokens: BTreeSet<&'static str>,
}

impl Database {
    fn add_pool(&mut self, pool: &Definition) {
        let defaults = Definition::default();
        let time = |time, default| (time != default).then(|| exact_time(time));
        let period = match pool.report_period.subsec_nanos() {
            0 => pool.report_period.as_secs().to_string(),
            _ => exact_time(pool.report_period),
        };
        self.add_line(POOL_SECTION, PARTITIONS_TOKEN, pool.partitions.keys());
        self.add(POOL_SECTION, "default_partition", &pool.default_partition);
        self.add(POOL_SECTION, "load_servers", &pool.load_servers);
        self.add(POOL_SECTION, "report_period", [period]);
        self.add(POOL_SECTION, "load_average", [pool.load_average_minutes]);
        self.add(POOL_SECTION, "users", &pool.access.users);
        self.add(POOL_SECTION, "groups", &pool.access.groups);
        self.add(POOL_SECTION, "administrators", &pool.administrators.users);
        self.add(POOL_SECTION, "administrator_groups", &pool.administrators.groups);
        self.add(POOL_SECTION, "keep_history", time(pool.keep_history, defaults.keep_history));
        self.add(POOL_SECTION, "health_check", &pool.health_check);
        self.add(POOL_SECTION, "health_period", time(pool.health_period, defaults.health_period));
        self.add(POOL_SECTION, "metrics_port", pool.metrics_port);
        self.add(POOL_SECTION, "default_class", &pool.queueing.default_class);
        self.add(POOL_SECTION, "before_job", &pool.queueing.before_job);
        self.add(POOL_SECTION, "after_job", &pool.queueing.after_job);
        self.add(POOL_SECTION, "mail_command", &pool.queueing.mail_command);
    }

    fn add(&mut self, section: &str, key: &str, values: impl IntoIterator<Item: ToString>) {
        let (token, _) = TOKENS.iter().find(|it| it.1 == key).expect("each key has a token");
        self.add_line(section, token, values);
    }

    /// Adds nothing if there is no value.
    fn add_line(
        &mut self,
        section: &str,
        token: &'static str,
        values: impl IntoIterator<Item: ToString>,
    ) {
        let values = Vec::from_iter(values.into_iter().map(|it| words::written(&it.to_string())));
        if !values.is_empty() {
            self.text += &format!("{section:<18} {token} {}\n", values.join(" "));
            self.own_tokens.extend(token.starts_with("MUSTER_").then_some(token));
        }
    }
}
