//! What `muster up` says of the pool that there now is.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use muster_cluster::{ALL, counted};
use muster_pool::{Pool, Post};
use muster_sched::{NodeState, NodeView};
use serde_json::{Value, json};

use crate::OWN_FAILURE;
use crate::pool::roll_call::{is_down, name_of};
use crate::pool::views::inquiry::Inquiry;
use crate::pool::views::wording::folded;
use crate::shell::print;

pub struct Summary {
    pub pool: Pool,
    pub nodes: Vec<NodeView>,
    /// By the hosts' names, which each message has too.
    pub failures: BTreeMap<String, String>,
    /// The daemons that run, and that the manager does not know.
    pub strays: Vec<Post>,
}

impl Summary {
    pub fn has_nodes(&self) -> bool {
        !self.nodes.is_empty()
    }

    pub fn into_error(self) -> anyhow::Error {
        anyhow!("{}", Vec::from_iter(self.failures.into_values()).join("\nerror: "))
    }

    pub fn print(&self, as_json: bool) -> Result<ExitCode> {
        self.failures.values().for_each(|message| eprintln!("error: {message}"));
        let text = if as_json { format!("{:#}\n", self.json()) } else { self.text() };
        print(text.as_bytes())?;
        Ok(if self.failures.is_empty() { ExitCode::SUCCESS } else { OWN_FAILURE.into() })
    }

    fn text(&self) -> String {
        let Pool { home, card } = &self.pool;
        let slots = self.slots_in(ALL);
        let extent = match card.is_local {
            true => format!("on this machine alone, with {}", counted(slots, "slot")),
            false => format!(
                "with {} on {}, and its manager on {}",
                counted(slots, "slot"),
                counted(self.nodes.iter().filter(|node| !is_down(node)).count(), "node"),
                card.manager.name
            ),
        };
        let is_usual = Pool::choose(None).is_ok_and(|it| it.is_some_and(|it| it.home == *home));
        let flag = if is_usual { String::new() } else { format!(" --pool {}", home.name) };
        let (kind, name) = (if home.is_shared { "shared " } else { "" }, &home.name);
        let mut text = format!("the {kind}pool {name} is up {extent}\n");
        for (state, problem, advice) in [
            (NodeState::Drained, "drained", format!("`muster resume{flag} NODE` undoes that")),
            (NodeState::Unhealthy, "unhealthy", format!("`muster nodes{flag}` says why")),
        ] {
            let names = folded(self.nodes.iter().filter(|node| node.state == state).map(name_of));
            if !names.is_empty() {
                text += &format!("  {problem}, and not counted in the slots: {names}; {advice}\n");
            }
        }
        let trial = |choice, slots: u64| {
            format!("`muster run{flag}{choice} -n {} hostname` tries it", slots.min(8))
        };
        let first_step = match self.default_partition().map_or(slots, |it| self.slots_in(&it)) {
            0 if slots > 0 => trial(" --partition all", slots),
            0 if self.nodes.iter().any(|node| node.member.standing.slots > 0) => {
                "it can run nothing now".to_owned()
            }
            0 => {
                let shared = if home.is_shared { " --shared" } else { "" };
                format!("`muster up{flag}{shared}` with --hosts or --slots gives it slots")
            }
            usual => trial("", usual),
        };
        format!(
            "{text}  {first_step}, `muster nodes{flag}` shows it, and `muster down{flag}` stops it\n"
        )
    }

    /// Those of the nodes in service.
    fn slots_in(&self, partition: &str) -> u64 {
        let is_member = |node: &&NodeView| {
            let mut names = node.partitions.iter().map(String::as_str).chain([ALL]);
            names.any(|name| name.eq_ignore_ascii_case(partition))
        };
        let serving = self.nodes.iter().filter(|node| node.state == NodeState::Up);
        serving.filter(is_member).map(|node| u64::from(node.member.standing.slots)).sum()
    }

    fn default_partition(&self) -> Option<String> {
        Inquiry(self.pool.connect_to_manager().ok()?).definition().ok()?.default_partition
    }

    fn json(&self) -> Value {
        let Pool { home, card } = &self.pool;
        let node = |node: &NodeView| {
            let (port, slots) = (node.member.profile.endpoint.port, node.member.standing.slots);
            json!({ "name": name_of(node), "state": node.state, "slots": slots, "port": port })
        };
        let failure = |(host, message)| json!({ "host": host, "message": message });
        json!({
            "pool": home.name,
            "shared": home.is_shared,
            "manager": { "name": card.manager.name, "port": card.manager.port },
            "nodes": Vec::from_iter(self.nodes.iter().map(node)),
            "failures": Vec::from_iter(self.failures.iter().map(failure)),
        })
    }
}
