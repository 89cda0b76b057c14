//! This machine, and the user's runs on it that are in no pool.

use std::path::Path;

use anyhow::{Context, Result};
use muster_cluster::Inventory;
use muster_launch::Door;
use muster_pool::{Pool, own_host_name, wall_ms};
use rustix::process::Pid;
use serde_json::{Value, json};

use super::Dashboard;
use crate::pool::own_name;
use crate::pool::views::entries::time;
use crate::visit::{Line, command_of};

/// A field of proc_pid_stat(5).
const STARTED_AT_TICKS: usize = 22;

pub struct Machine {
    inventory: Inventory,
    user: String,
}

impl Machine {
    pub fn new() -> Machine {
        Machine { inventory: muster_machine::inventory(None), user: own_name() }
    }
}

impl Dashboard {
    /// It asks nothing of the pool, so it answers while that does not.
    pub(super) fn machine(&self) -> Result<Value> {
        let Machine { inventory, user } = &self.machine;
        let load = muster_machine::load(Path::new(&inventory.scratch));
        let pool = Pool::choose(self.pool_name.as_deref());
        let run = |door: &Door| {
            let (process, elapsed) = (door.process, age_seconds(door.process)?);
            Some(
                json!({ "process": process, "command": command_of(process), "elapsed_seconds": elapsed }),
            )
        };
        let doors = Door::all().context("cannot list this machine's sockets")?;
        Ok(json!({
            "name": own_host_name(),
            "user": user,
            "time": time(wall_ms()),
            "pool": pool.as_ref().ok().and_then(|it| Some(&it.as_ref()?.home.name)),
            "pool_problem": pool.as_ref().err().map(ToString::to_string),
            "cpus": inventory.cpus.len(),
            "load_1m": load.averages[0],
            "memory_bytes": inventory.memory_bytes,
            "memory_used_bytes": inventory.memory_bytes.saturating_sub(load.free_memory_bytes),
            "runs": Vec::from_iter(doors.iter().filter(|it| it.mark == 0).filter_map(run)),
        }))
    }
}

/// A line to the user's own run, whose controller is this process.
pub fn call_run(process: u32) -> Result<Line> {
    let door = Door::all()?.into_iter().find(|it| it.process == process);
    Ok(door.with_context(|| format!("you have no run of process {process} here"))?.call()?)
}

pub fn age_seconds(process: u32) -> Option<f64> {
    let ticks: f64 = muster_agent::status_field(Pid::from_raw(process as i32)?, STARTED_AT_TICKS)?;
    let started_seconds = ticks / rustix::param::clock_ticks_per_second() as f64;
    Some((rustix::system::sysinfo().uptime as f64 - started_seconds).max(0.0))
}
