//! What `--json` says of nodes, jobs and processes, and what the tables are made from.
//!
//! Scripts depend on these, so a field may be added but never renamed or taken away.

use std::time::{Duration, SystemTime};

use muster_cluster::{Enforcement, Process};
use muster_sched::{JobId, JobState, NodeState, NodeView, Reason, Record};
use serde::{Serialize, Serializer};

use super::wording::{Numbered, span};
use crate::shell::quoted;

/// The end of the year 9999, which is the last that RFC 3339 can write.
const LAST_TIME_MS: u64 = 253_402_300_799_999;

#[derive(Serialize)]
pub struct NodeEntry {
    pub name: String,
    #[serde(serialize_with = "write_node_state")]
    pub state: NodeState,
    pub drained_by: Option<String>,
    pub drain_reason: Option<String>,
    pub health_problem: Option<String>,
    pub silent_seconds: Option<f64>,
    pub slots: u32,
    pub slots_used: u32,
    pub is_exclusive: bool,
    pub load_1m: f32,
    pub load_5m: f32,
    pub load_15m: f32,
    pub memory_bytes: u64,
    pub memory_used_bytes: u64,
    pub memory_offered_bytes: u64,
    pub memory_reserved_bytes: u64,
    pub gpus: usize,
    pub gpus_used: u32,
    pub gpu_models: Vec<String>,
    pub architecture: String,
    pub partitions: Vec<String>,
    pub jobs: Vec<String>,
    pub system: String,
    pub kernel: String,
    pub cpus: usize,
    pub cores: u32,
    pub scratch: String,
    pub scratch_bytes: u64,
    pub scratch_free_bytes: u64,
    pub cpus_limited_by: &'static str,
    pub memory_limited_by: &'static str,
    pub gpus_limited_by: &'static str,
    pub limits_remark: Option<String>,
    pub addresses: Vec<String>,
    pub port: u16,
    pub release: String,
    pub is_other_release: bool,
}

#[derive(Serialize)]
pub struct JobEntry {
    pub id: String,
    pub user: String,
    #[serde(serialize_with = "write_job_state")]
    pub state: JobState,
    pub partition: Option<String>,
    pub ranks: u32,
    pub slots: u32,
    pub nodes: Vec<String>,
    pub command: Vec<String>,
    pub origin: String,
    pub submitted_at: String,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
    pub elapsed_seconds: f64,
    pub waits_for: Option<String>,
    pub status: Option<u8>,
    pub reason: Option<String>,
    pub killed_by: Option<String>,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct ProcessEntry {
    pub job: String,
    pub rank: Option<u32>,
    pub node: String,
    pub pid: u32,
    pub name: String,
    pub state: char,
    pub cpu_seconds: f64,
    pub elapsed_seconds: f64,
    pub memory_bytes: u64,
}

/// A node that did not say what runs there.
#[derive(Serialize)]
pub struct SilentNode {
    pub name: String,
    pub problem: String,
}

impl NodeEntry {
    pub fn new(view: NodeView, own_release: &str) -> NodeEntry {
        let NodeView { member, state, load, silence, partitions, shares } = view;
        let (profile, standing) = (member.profile, member.standing);
        let inventory = profile.inventory;
        let each = || shares.iter().map(|(_, share)| share);
        NodeEntry {
            name: profile.endpoint.name,
            state,
            drained_by: standing.drain.as_ref().map(|drain| drain.by.clone()),
            drain_reason: standing.drain.and_then(|drain| drain.reason),
            health_problem: standing.sickness,
            silent_seconds: silence.map(|time| time.as_millis() as f64 / 1000.0),
            slots: standing.slots,
            slots_used: each().map(|share| share.slots).sum(),
            is_exclusive: each().any(|share| share.exclusive),
            load_1m: load.averages[0],
            load_5m: load.averages[1],
            load_15m: load.averages[2],
            memory_bytes: inventory.memory_bytes,
            memory_used_bytes: silence
                .map_or(0, |_| inventory.memory_bytes.saturating_sub(load.free_memory_bytes)),
            memory_offered_bytes: standing.memory_bytes,
            memory_reserved_bytes: each().filter_map(|share| share.memory_bytes).sum(),
            gpus: inventory.gpus.len(),
            gpus_used: each().map(|share| share.gpus).sum(),
            gpu_models: inventory.gpus.into_iter().map(|gpu| gpu.model).collect(),
            architecture: inventory.architecture,
            partitions,
            jobs: shares.iter().map(|(job, _)| job.to_string()).collect(),
            system: inventory.system,
            kernel: inventory.kernel,
            cpus: inventory.cpus.len(),
            cores: inventory.cores,
            scratch: inventory.scratch,
            scratch_bytes: inventory.scratch_bytes,
            scratch_free_bytes: load.free_scratch_bytes,
            cpus_limited_by: means_word(inventory.means.cpus),
            memory_limited_by: means_word(inventory.means.memory),
            gpus_limited_by: means_word(inventory.means.gpus),
            limits_remark: inventory.means.remark,
            addresses: profile.endpoint.addresses,
            port: profile.endpoint.port,
            is_other_release: profile.release != own_release,
            release: profile.release,
        }
    }

    /// All that keeps a job off it, or nothing.
    pub fn note(&self) -> String {
        let silence = (self.state == NodeState::Down).then(|| match self.silent_seconds {
            Some(..1.0) => "has just fallen silent".to_owned(),
            Some(seconds) => format!("silent for {}", span(seconds)),
            None => "has not reported since the manager started".to_owned(),
        });
        let drain = self.drained_by.as_ref().map(|by| match &self.drain_reason {
            Some(reason) => format!("drained by {by}: {reason}"),
            None => format!("drained by {by}"),
        });
        let notes = [
            silence,
            drain,
            self.health_problem.clone(),
            self.is_exclusive.then(|| "one job has it to itself".to_owned()),
            self.is_other_release.then(|| "another release".to_owned()),
        ];
        Vec::from_iter(notes.into_iter().flatten()).join("; ")
    }

    pub fn is_in(&self, partition: &str) -> bool {
        let mut names = self.partitions.iter().map(String::as_str).chain([muster_cluster::ALL]);
        names.any(|name| name.eq_ignore_ascii_case(partition))
    }
}

impl JobEntry {
    pub fn new(record: Record, now_ms: u64) -> JobEntry {
        let (state, usage) = (record.state(), record.ended_at_ms.map(|_| record.usage()));
        let Record { job, berths, status, reason, ended_at_ms, lack, .. } = record;
        let since_ms = job.started_at_ms.unwrap_or(job.submitted_at_ms);
        let slots = berths.values().map(|berth| berth.share.slots).sum();
        let mut nodes = Vec::from_iter(berths.into_keys());
        nodes.sort_by(|first, second| Numbered::new(first).cmp(&Numbered::new(second)));
        JobEntry {
            id: job.id.to_string(),
            user: job.user,
            state,
            partition: Some(job.partition).filter(|name| !name.is_empty()),
            ranks: job.ranks,
            slots,
            nodes,
            command: job.command,
            origin: job.origin,
            submitted_at: time(job.submitted_at_ms),
            started_at: job.started_at_ms.map(time),
            ended_at: ended_at_ms.map(time),
            elapsed_seconds: ended_at_ms.unwrap_or(now_ms).saturating_sub(since_ms) as f64 / 1000.0,
            waits_for: lack.filter(|_| state == JobState::Waiting).map(on_one_line),
            status,
            reason: reason.as_ref().map(Reason::to_string),
            killed_by: if let Some(Reason::Killed { by }) = reason { Some(by) } else { None },
            cpu_seconds: usage.map(|usage| usage.cpu_seconds),
            peak_memory_bytes: usage.map(|usage| usage.peak_memory_bytes),
        }
    }

    /// What it waits for, or why it was cut short.
    pub fn note(&self) -> Option<String> {
        let lack = self.waits_for.as_ref().map(|lack| format!("waits: {lack}"));
        lack.or(self.reason.clone())
    }

    /// As it would be typed.
    pub fn command_line(&self) -> String {
        let words = Vec::from_iter(self.command.iter().map(|word| quoted(word.as_ref())));
        String::from_utf8_lossy(&words.join(&b' ')).into_owned()
    }
}

impl ProcessEntry {
    pub fn new(job: &JobId, node: &str, process: Process) -> ProcessEntry {
        ProcessEntry {
            job: job.to_string(),
            rank: process.rank,
            node: node.to_owned(),
            pid: process.pid,
            name: process.name,
            state: process.state,
            cpu_seconds: process.cpu_seconds,
            elapsed_seconds: process.elapsed_seconds,
            memory_bytes: process.memory_bytes,
        }
    }
}

pub fn node_state_word(state: NodeState) -> &'static str {
    match state {
        NodeState::Up => "up",
        NodeState::Drained => "drained",
        NodeState::Unhealthy => "unhealthy",
        NodeState::Down => "down",
    }
}

pub fn job_state_word(state: JobState) -> &'static str {
    match state {
        JobState::Waiting => "waiting",
        JobState::Running => "running",
        JobState::Finished => "finished",
        JobState::Failed => "failed",
        JobState::Killed => "killed",
        JobState::OutOfMemory => "out-of-memory",
        JobState::Lost => "lost",
    }
}

fn means_word(means: Enforcement) -> &'static str {
    match means {
        Enforcement::CgroupV2 => "cgroup-v2",
        Enforcement::CgroupV1 => "cgroup-v1",
        Enforcement::Affinity => "affinity",
        Enforcement::Watch => "watch",
        Enforcement::Variable => "variable",
    }
}

fn write_node_state<Out: Serializer>(state: &NodeState, out: Out) -> Result<Out::Ok, Out::Error> {
    out.serialize_str(node_state_word(*state))
}

fn write_job_state<Out: Serializer>(state: &JobState, out: Out) -> Result<Out::Ok, Out::Error> {
    out.serialize_str(job_state_word(*state))
}

fn on_one_line(text: String) -> String {
    Vec::from_iter(text.lines().map(str::trim)).join("; ")
}

pub fn time(since_1970_ms: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(since_1970_ms.min(LAST_TIME_MS));
    humantime::format_rfc3339_millis(time).to_string()
}
