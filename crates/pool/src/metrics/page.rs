//! A pool's figures in Prometheus's text format, version 0.0.4.

use std::fmt::{Display, Write};

use muster_sched::{Desk, JobState, NodeState, NodeView, Share};
use rustix::param::{clock_ticks_per_second, page_size};

use super::Tally;

const NODE_STATES: [(NodeState, &str); 4] = [
    (NodeState::Up, "up"),
    (NodeState::Drained, "drained"),
    (NodeState::Unhealthy, "unhealthy"),
    (NodeState::Down, "down"),
];
const LIVE_STATES: [(JobState, &str); 2] =
    [(JobState::Waiting, "waiting"), (JobState::Running, "running")];
const OUTCOMES: [(JobState, &str); 5] = [
    (JobState::Finished, "finished"),
    (JobState::Failed, "failed"),
    (JobState::Killed, "killed"),
    (JobState::OutOfMemory, "out-of-memory"),
    (JobState::Lost, "lost"),
];

/// Its name, its help, and its value for a node.
type Gauge = (&'static str, &'static str, fn(&NodeView) -> f64);

const OF_EVERY_NODE: [Gauge; 6] = [
    ("node_slots", "Ranks or threads that it runs at once.", |it| it.member.standing.slots.into()),
    ("node_used_slots", "Slots that jobs hold.", |it| held(it, |share| share.slots.into())),
    ("node_memory_bytes", "Memory that jobs may ask for together.", |it| {
        it.member.standing.memory_bytes as f64
    }),
    ("node_reserved_memory_bytes", "Memory that jobs have asked for.", |it| {
        held(it, |share| share.memory_bytes.unwrap_or(0))
    }),
    ("node_gpus", "GPUs that it offers.", |it| it.member.profile.inventory.gpus.len() as f64),
    ("node_used_gpus", "GPUs that jobs hold.", |it| held(it, |share| share.gpus.into())),
];

/// These are stale for a node that is down.
const OF_REPORTING_NODES: [Gauge; 5] = [
    ("node_load1", "The load average of 1 minute.", |it| load(it, 0)),
    ("node_load5", "The load average of 5 minutes.", |it| load(it, 1)),
    ("node_load15", "The load average of 15 minutes.", |it| load(it, 2)),
    ("node_free_memory_bytes", "Memory that programs could have without swapping.", |it| {
        it.load.free_memory_bytes as f64
    }),
    ("node_free_scratch_bytes", "Room in its scratch folder.", |it| {
        it.load.free_scratch_bytes as f64
    }),
];

pub fn write(tally: &Tally, desk: &Desk) -> String {
    let mut page = Page { text: String::new(), pool: &tally.pool, family: "" };
    page.add_nodes(&desk.node_views());
    page.start("jobs", "Jobs that have not ended.");
    for (state, word) in LIVE_STATES {
        page.add(&[("state", word)], desk.live_jobs().filter(|it| it.state() == state).count());
    }
    page.start("queued_tasks", "Batch tasks that have not started.");
    page.add(&[], desk.waiting_task_count());
    page.start("jobs_ended_total", "Jobs that have ended since the manager started.");
    for (state, word) in OUTCOMES {
        page.add(&[("outcome", word)], tally.ended.get(&state).unwrap_or(&0));
    }
    page.add_manager(tally);
    page.text
}

fn held(node: &NodeView, amount: fn(&Share) -> u64) -> f64 {
    node.shares.iter().map(|(_, share)| amount(share)).fold(0, u64::saturating_add) as f64
}

/// The kernel gives two decimals.
fn load(node: &NodeView, position: usize) -> f64 {
    (f64::from(node.load.averages[position]) * 100.0).round() / 100.0
}

/// `utime`, `stime` and `rss`, by their numbers in proc_pid_stat(5). The third field follows the name.
fn own_usage() -> Option<[u64; 3]> {
    let text = std::fs::read_to_string("/proc/self/stat").ok()?;
    let field = |number: usize| text.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse().ok();
    Some([field(14)?, field(15)?, field(24)?])
}

struct Page<'a> {
    text: String,
    pool: &'a str,
    /// The metric whose samples are being added.
    family: &'static str,
}

impl Page<'_> {
    fn add_nodes(&mut self, nodes: &[NodeView]) {
        let named =
            || nodes.iter().map(|node| (("node", &*node.member.profile.endpoint.name), node));
        self.start("nodes", "Nodes in each state.");
        for (state, word) in NODE_STATES {
            self.add(&[("state", word)], nodes.iter().filter(|node| node.state == state).count());
        }
        self.start("node_state", "1 for the state that the node is in, and 0 for the others.");
        for (label, node) in named() {
            for (state, word) in NODE_STATES {
                self.add(&[label, ("state", word)], u8::from(node.state == state));
            }
        }
        for (gauges, is_for_all) in [(&OF_EVERY_NODE[..], true), (&OF_REPORTING_NODES, false)] {
            for (name, help, value) in gauges {
                self.start(name, help);
                let nodes = named().filter(|(_, node)| is_for_all || node.state != NodeState::Down);
                nodes.for_each(|(label, node)| self.add(&[label], value(node)));
            }
        }
    }

    /// The usual names, `process_*`, would clash with node_exporter's own in its textfile collector.
    fn add_manager(&mut self, tally: &Tally) {
        self.start("manager_start_time_seconds", "When the manager started, since 1970.");
        self.add(&[], tally.started_at_ms as f64 / 1e3);
        let Some([user_ticks, system_ticks, pages]) = own_usage() else { return };
        self.start("manager_cpu_seconds_total", "Processor time that the manager has used.");
        self.add(&[], (user_ticks + system_ticks) as f64 / clock_ticks_per_second() as f64);
        self.start("manager_resident_memory_bytes", "The manager's resident memory.");
        self.add(&[], pages * page_size() as u64);
    }

    fn start(&mut self, name: &'static str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.text += &format!("# HELP muster_{name} {help}\n# TYPE muster_{name} {kind}\n");
        self.family = name;
    }

    fn add(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.text.extend(["muster_", self.family]);
        let labels = [("pool", self.pool)].into_iter().chain(labels.iter().copied());
        for (position, (name, text)) in labels.enumerate() {
            self.text.extend([if position == 0 { "{" } else { "," }, name, "=\""]);
            for character in text.chars() {
                match character {
                    '\\' | '"' => self.text.extend(['\\', character]),
                    '\n' => self.text += "\\n",
                    _ => self.text.push(character),
                }
            }
            self.text.push('"');
        }
        let _ = writeln!(self.text, "}} {value}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_label_and_a_node_that_is_down_has_no_load() {
        let mut node = NodeView {
            member: Default::default(),
            state: NodeState::Down,
            load: Default::default(),
            silence: None,
            partitions: Vec::new(),
            shares: Vec::new(),
        };
        node.member.profile.endpoint.name = "a\"} 1\n\\".to_owned();
        let mut page = Page { text: String::new(), pool: "p", family: "" };
        page.add_nodes(&[node]);
        let slots = r#"muster_node_slots{pool="p",node="a\"} 1\n\\"} 0"#;
        assert!(page.text.lines().any(|line| line == slots), "{}", page.text);
        assert!(!page.text.contains("muster_node_load1{"), "{}", page.text);
    }
}
