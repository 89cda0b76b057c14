//! What a node says of itself and of its jobs.
//!
//! These travel between releases and appear in `--json`, so a field may be added but never renamed.

use serde::{Deserialize, Serialize};

/// What a machine has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    /// As `uname -m` prints it.
    pub architecture: String,
    /// Such as `Debian GNU/Linux 12 (bookworm)`.
    pub system: String,
    /// As `uname -r` prints it.
    pub kernel: String,
    /// The processors that jobs may use, in the order in which they are handed out: one of each
    /// core first, with neighbours together.
    pub cpus: Vec<u32>,
    /// How many cores those belong to.
    pub cores: u32,
    /// All of its memory, or its container's limit.
    pub memory_bytes: u64,
    /// The folder for temporary files.
    pub scratch: String,
    /// The size of that folder's file system.
    pub scratch_bytes: u64,
    /// In the order in which they are handed out.
    pub gpus: Vec<Gpu>,
    /// How jobs are held to their shares.
    pub means: Means,
}

/// A graphics processor, or a partition of one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    /// What `CUDA_VISIBLE_DEVICES` calls it.
    pub id: String,
    /// Such as `NVIDIA H100 80GB HBM3`.
    pub model: String,
    /// The files under `/dev` that only its holder needs.
    pub devices: Vec<String>,
}

/// How busy a machine is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    /// The kernel's load averages over 1, 5 and 15 minutes.
    pub averages: [f32; 3],
    /// What programs could have without swapping.
    pub free_memory_bytes: u64,
    /// What is left in the scratch folder.
    pub free_scratch_bytes: u64,
}

/// How each kind of limit is kept.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Means {
    /// For processors.
    pub cpus: Enforcement,
    /// For memory.
    pub memory: Enforcement,
    /// For GPUs.
    pub gpus: Enforcement,
    /// Why some limit is not kept by a cgroup, and what would mend that.
    pub remark: Option<String>,
}

/// A way to keep a limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Enforcement {
    /// A cgroup of version 2.
    CgroupV2,
    /// A cgroup of version 1.
    CgroupV1,
    /// An affinity mask, which a program can change.
    Affinity,
    /// The job's memory is added up now and then.
    Watch,
    /// A variable, which a program can change.
    #[default]
    Variable,
}

/// What one job has of one machine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grant {
    /// Its processors. With none it may use all.
    pub cpus: Vec<u32>,
    /// The most memory that its processes may have together.
    pub memory_bytes: Option<u64>,
    /// Its GPUs.
    pub gpus: Vec<Gpu>,
    /// The machine's other GPUs.
    pub withheld_gpus: Vec<Gpu>,
}

/// One of a job's processes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// Its id on its machine.
    pub pid: u32,
    /// The rank that it is, or that started it.
    pub rank: Option<u32>,
    /// Its program's name, without arguments.
    pub name: String,
    /// The letter that `ps` shows.
    pub state: char,
    /// The processor time that it has used.
    pub cpu_seconds: f64,
    /// How long ago it started.
    pub elapsed_seconds: f64,
    /// Its resident memory.
    pub memory_bytes: u64,
}

/// What a job has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Processor time, of all its processes.
    pub cpu_seconds: f64,
    /// The most memory that it had on one machine.
    pub peak_memory_bytes: u64,
}

/// A size for people, such as `1.5 GiB`.
pub fn shown_bytes(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10) as usize;
    let amount = bytes as f64 / (1_u64 << (10 * power)) as f64;
    let digits = usize::from(amount < 10.0 && amount.fract() >= 0.05);
    format!("{amount:.digits$} {}", ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power])
}
