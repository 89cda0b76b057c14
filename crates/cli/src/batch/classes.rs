//! `muster classes`.

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use muster_batch::{Filter, TaskState};
use muster_cluster::{ALL, Class, INTERACTIVE_CLASS};
use muster_sched::{Answer, Ask, NodeState};
use serde::Serialize;

use super::Target;
use super::queue::Queue;
use crate::pool::views::inquiry::Inquiry;
use crate::pool::views::wording::{or_dash, span};
use crate::table::{self, print_json, print_lines};

#[derive(Args)]
pub struct Classes {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

/// Scripts depend on this, so a field may be added but never renamed or taken away.
#[derive(Serialize)]
pub struct ClassEntry {
    pub name: String,
    is_default: bool,
    description: String,
    priority: i32,
    users: Vec<String>,
    groups: Vec<String>,
    partition: String,
    max_time_seconds: Option<u64>,
    default_time_seconds: Option<u64>,
    max_slots: Option<u32>,
    max_running: Option<u32>,
    node_slots: Option<u32>,
    pub slots: u64,
    pub slots_free: u64,
    running: usize,
    waiting: usize,
}

impl Classes {
    pub fn run(self) -> Result<ExitCode> {
        let entries = survey(&mut *self.target.open()?)?;
        if self.json {
            return print_json(&HashMap::from([("classes", entries)]));
        }
        let time = |seconds: Option<u64>| or_dash(seconds.map(|it| span(it as f64)));
        let row = |it: ClassEntry| {
            let allowed = [it.users, it.groups].concat().join(", ");
            let notes = [
                it.is_default.then(|| "the default".to_owned()),
                (it.name == INTERACTIVE_CLASS).then(|| "for `muster run`".to_owned()),
                Some(it.description).filter(|text| !text.is_empty()),
                it.max_slots.map(|most| format!("at most {most} slots for a job")),
                it.max_running.map(|most| format!("at most {most} at a time")),
                (!allowed.is_empty()).then(|| format!("only for {allowed}")),
            ];
            vec![
                it.name,
                it.priority.to_string(),
                it.partition,
                time(it.max_time_seconds),
                time(it.default_time_seconds),
                format!("{}/{}", it.slots_free, it.slots),
                it.running.to_string(),
                it.waiting.to_string(),
                Vec::from_iter(notes.into_iter().flatten()).join("; "),
            ]
        };
        let headings = [
            "class",
            "priority",
            "partition",
            "max-time",
            "default-time",
            "free",
            "running",
            "waiting",
            "note",
        ];
        print_lines(table::lines(&headings, entries.into_iter().map(row)))
    }
}

pub fn survey(queue: &mut dyn Queue) -> Result<Vec<ClassEntry>> {
    let pool = queue.pool().context("only a pool has classes; `sinfo` lists Slurm's partitions")?;
    let mut inquiry = Inquiry(pool.connect_to_manager()?);
    let (definition, mut nodes) = (inquiry.definition()?, inquiry.nodes()?);
    nodes.retain(|node| node.state == NodeState::Up);
    let Answer::Jobs(records) = inquiry.0.ask(&Ask::Jobs { history: 0 })? else {
        bail!(inquiry.0.unexpected())
    };
    let tasks = queue.list(&Filter { live: true, ..Filter::default() })?;

    // By class: the slots that it has on each node, and its counts of what runs and what waits.
    let (mut taken, mut counts) = (HashMap::<_, u32>::new(), HashMap::<_, usize>::new());
    for record in &records {
        let class = record.task.as_ref().map_or(INTERACTIVE_CLASS, |task| &task.class);
        for (node, berth) in record.berths.iter().filter(|(_, berth)| !berth.is_over()) {
            *taken.entry((class, node.as_str())).or_default() += berth.share.slots;
        }
    }
    let runs = records.iter().filter(|record| record.task.is_none());
    let runs = runs.map(|record| (INTERACTIVE_CLASS, record.job.started_at_ms.is_some()));
    let tasks = tasks.iter().map(|view| (view.class.as_str(), view.state == TaskState::Running));
    runs.chain(tasks).for_each(|kind| *counts.entry(kind).or_default() += 1);

    let entry = |(name, class): (String, Class)| {
        let partition = class.partition.or(definition.default_partition.clone());
        let (partition, mut slots, mut slots_free) = (partition.unwrap_or(ALL.to_owned()), 0, 0);
        for node in nodes.iter().filter(|node| node.is_in(&partition)) {
            let most = node.slots.min(class.node_slots.unwrap_or(u32::MAX));
            let own = taken.get(&(&*name, &*node.name)).copied().unwrap_or(0);
            let free = node.slots.saturating_sub(node.slots_used).min(most.saturating_sub(own));
            slots += u64::from(most);
            slots_free += if node.is_exclusive { 0 } else { u64::from(free) };
        }
        let count = |is_running| counts.get(&(&*name, is_running)).copied().unwrap_or(0);
        let seconds = |time: Option<Duration>| time.map(|time| time.as_secs());
        ClassEntry {
            is_default: name == definition.queueing.default_class(),
            description: class.description,
            priority: class.priority,
            users: class.access.users,
            groups: class.access.groups,
            partition,
            max_time_seconds: seconds(class.max_time),
            default_time_seconds: seconds(class.default_time.or(class.max_time)),
            max_slots: class.max_slots,
            max_running: class.max_running,
            node_slots: class.node_slots,
            slots,
            slots_free,
            running: count(true),
            waiting: count(false),
            name,
        }
    };
    Ok(definition.queueing.all_classes().into_iter().map(entry).collect())
}
