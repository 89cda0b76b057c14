//! `llstatus` and `llclass`, which only a pool can answer.

use anyhow::{Result, bail};
use muster_batch::{Filter, TaskState};
use muster_classic::loadleveler::Format;
use muster_classic::loadleveler::classes::{self, Room};
use muster_classic::loadleveler::machines::{self, Machine, Manager};
use muster_cluster::nearest;
use muster_pool::Pool;
use muster_sched::NodeState;

use crate::batch::classes::survey;
use crate::batch::queue::{PoolQueue, Queue};
use crate::pool::views::inquiry::{Inquiry, keep_named, node_names};

/// What `llstatus` prints.
pub fn machines(pool: Pool, names: &[String], format: &Format) -> Result<Vec<String>> {
    let mut inquiry = Inquiry(pool.connect_to_manager()?);
    let (mut nodes, mut settings) = (inquiry.nodes()?, inquiry.definition()?.node_settings());
    if !names.is_empty() {
        keep_named(&mut nodes, &node_names(names)?)?;
    }
    let tasks = PoolQueue::new(pool).list(&Filter { live: true, ..Filter::default() })?;
    let running_count = tasks.iter().filter(|view| view.state == TaskState::Running).count();
    let manager =
        Manager { name: inquiry.0.desk.clone(), queued_count: tasks.len(), running_count };
    let machines = Vec::from_iter(nodes.into_iter().map(|node| Machine {
        features: settings.remove(&node.name).unwrap_or_default().features,
        name: node.name,
        is_down: node.state == NodeState::Down,
        is_drained: node.state != NodeState::Up,
        slots: node.slots,
        slots_used: node.slots_used,
        load: node.load_1m,
        architecture: node.architecture,
        cpus: node.cpus,
        memory_bytes: node.memory_offered_bytes,
        free_disk_bytes: node.scratch_free_bytes,
        partitions: node.partitions,
    }));
    Ok(machines::lines(&machines, &manager, format))
}

/// What `llclass` prints.
pub fn classes(pool: Pool, names: &[String], is_long: bool) -> Result<Vec<String>> {
    let mut all = Inquiry(pool.connect_to_manager()?).definition()?.queueing.all_classes();
    let names = Vec::from_iter(names.iter().map(|name| name.to_ascii_lowercase()));
    if let Some(name) = names.iter().find(|name| !all.contains_key(*name)) {
        match nearest(name, all.keys().map(String::as_str)) {
            Some(near) => bail!("the pool has no class {name}; did you mean {near}?"),
            None => bail!("the pool has no class {name}; llclass lists them"),
        }
    }
    all.retain(|name, _| names.is_empty() || names.contains(name));
    let rooms =
        Vec::from_iter(survey(&mut PoolQueue::new(pool))?.into_iter().filter_map(|entry| {
            let class = all.remove(&entry.name)?;
            Some(Room { name: entry.name, class, free_slots: entry.slots_free, slots: entry.slots })
        }));
    Ok(if is_long {
        rooms.iter().flat_map(classes::block).collect()
    } else {
        classes::table(&rooms)
    })
}
