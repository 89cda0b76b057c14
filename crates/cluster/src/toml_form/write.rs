//! Writes the TOML form.

use crate::Definition;
use crate::amounts::{exact_bytes, exact_time};
use crate::draft::FORMAT;
use crate::queue_tables::Value;

const LINE_WIDTH: usize = 100;

impl Definition {
    /// The TOML form, with only what differs from the defaults.
    pub fn to_toml(&self) -> String {
        let defaults = Definition::default();
        let time = |time, default| (time != default).then(|| quoted(&exact_time(time)));
        let minutes = self.load_average_minutes;
        let mut text = Text(format!("format = {FORMAT}\n"));
        text.value("default_partition", self.default_partition.as_deref().map(quoted));
        text.list("load_servers", &self.load_servers);
        text.list("users", &self.access.users);
        text.list("groups", &self.access.groups);
        text.list("administrators", &self.administrators.users);
        text.list("administrator_groups", &self.administrators.groups);
        text.value("report_period", time(self.report_period, defaults.report_period));
        text.value("load_average", (minutes != defaults.load_average_minutes).then_some(minutes));
        text.value("keep_history", time(self.keep_history, defaults.keep_history));
        text.value("health_check", self.health_check.as_deref().map(quoted));
        text.value("health_period", time(self.health_period, defaults.health_period));
        text.value("metrics_port", self.metrics_port);
        text.value("default_class", self.queueing.default_class.as_deref().map(quoted));
        text.value("before_job", self.queueing.before_job.as_deref().map(quoted));
        text.value("after_job", self.queueing.after_job.as_deref().map(quoted));
        text.value("mail_command", self.queueing.mail_command.as_deref().map(quoted));
        for (pattern, settings) in &self.nodes {
            text.table("nodes", pattern);
            text.value("slots", settings.slots);
            text.value("memory", settings.memory_bytes.map(|bytes| quoted(&exact_bytes(bytes))));
            text.value("scratch", settings.scratch.as_deref().map(quoted));
            text.list("features", &settings.features);
            let amounts =
                settings.resources.iter().map(|(name, it)| format!("{} = {it}", key(name)));
            let amounts = Vec::from_iter(amounts).join(", ");
            text.value("resources", (!amounts.is_empty()).then(|| format!("{{ {amounts} }}")));
        }
        for (name, settings) in &self.partitions {
            text.table("partitions", name);
            text.list("members", &settings.members);
            text.list("users", &settings.access.users);
            text.list("groups", &settings.access.groups);
            text.value("exclusive", settings.exclusive.then_some(true));
            text.value("island", settings.island.then_some(true));
        }
        for (table, name, settings) in self.queueing.tables() {
            text.table(table.path(), name);
            for (name, value) in settings {
                match value {
                    Value::Bare(value) => text.value(&key(name), Some(value)),
                    Value::Text(value) => text.value(&key(name), Some(quoted(&value))),
                    Value::List(items) => text.list(name, items),
                }
            }
        }
        text.0
    }
}

struct Text(String);

impl Text {
    fn table(&mut self, kind: &str, name: &str) {
        let dot = if name.is_empty() { "" } else { "." };
        self.0 += &format!("\n[{kind}{dot}{}]\n", key(name));
    }

    fn value(&mut self, key: &str, value: Option<impl std::fmt::Display>) {
        self.0.extend(value.map(|value| format!("{key} = {value}\n")));
    }

    fn list(&mut self, key: &str, items: &[String]) {
        let items = Vec::from_iter(items.iter().map(|item| quoted(item)));
        let mut list = format!("[{}]", items.join(", "));
        if key.len() + " = ".len() + list.len() > LINE_WIDTH {
            list = format!("[\n  {},\n]", items.join(",\n  "));
        }
        self.value(key, (!items.is_empty()).then_some(list));
    }
}

fn key(name: &str) -> String {
    let is_bare = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// A basic string of TOML, on one line.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted += "\\n",
            _ if character.is_control() => quoted += &format!("\\u{:04X}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
