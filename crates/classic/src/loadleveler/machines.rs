//! What `llstatus` prints.

use std::collections::BTreeMap;

use super::layout::Fit::{Cut, Number, Whole};
use super::layout::{column, headings, plain, raw_row, row};
use super::{Column, Format};

const SYSTEM: &str = "Linux";

pub(super) const COLUMNS: [Column; 14] = [
    column("n", "Name", 25, Whole),
    column("sca", "Schedd", 6, Whole),
    column("inq", "InQ", 4, Number),
    column("act", "Act", 3, Number),
    column("sta", "Startd", 6, Whole),
    column("r", "Run", 3, Number),
    column("l", "LdAvg", 5, Whole),
    column("i", "Idle", 4, Number),
    column("a", "Arch", 9, Cut),
    column("o", "OpSys", 9, Cut),
    column("m", "Memory", 8, Number),
    column("d", "Disk", 11, Number),
    column("cpu", "CPUs", 4, Number),
    column("mt", "MaxT", 4, Number),
];
const STANDARD_COUNT: usize = 10;

/// Each line of the long form, and the code of its value.
const LABELS: [(&str, &str); 15] = [
    ("Name", "n"),
    ("Machine", "n"),
    ("Arch", "a"),
    ("OpSys", "o"),
    ("Disk", "d"),
    ("Memory", "m"),
    ("Cpus", "cpu"),
    ("LoadAvg", "l"),
    ("Max_Starters", "mt"),
    ("Running", "r"),
    ("State", "sta"),
    ("ScheddState", "sca"),
    ("ScheddTotalJobs", "inq"),
    ("Feature", "features"),
    ("Pool", "partitions"),
];

/// A node.
#[derive(Debug, Clone, Default)]
#[allow(missing_docs)]
pub struct Machine {
    pub name: String,
    pub is_down: bool,
    /// Whether it takes no new job, though it reports.
    pub is_drained: bool,
    pub slots: u32,
    pub slots_used: u32,
    pub load: f32,
    pub architecture: String,
    pub cpus: usize,
    pub memory_bytes: u64,
    pub free_disk_bytes: u64,
    pub features: Vec<String>,
    pub partitions: Vec<String>,
}

/// The manager, on whose machine all steps count.
#[derive(Debug, Clone, Default)]
pub struct Manager {
    /// Its machine.
    pub name: String,
    /// The steps that have not ended.
    pub queued_count: usize,
    /// Those of them that run.
    pub running_count: usize,
}

/// The whole answer.
pub fn lines(machines: &[Machine], manager: &Manager, format: &Format) -> Vec<String> {
    let each = machines.iter().map(|machine| move |code: &str| field(machine, manager, code));
    let columns = match format {
        Format::Standard => &COLUMNS[..STANDARD_COUNT],
        Format::Chosen(columns) => columns,
        Format::Raw(columns) => return each.map(|value| raw_row(columns, value)).collect(),
        Format::Long => return each.flat_map(block).collect(),
    };
    let mut lines = vec![headings(columns)];
    lines.extend(each.map(|value| row(columns, value)));
    if *format == Format::Standard {
        lines.extend(summary(machines, manager));
    }
    lines
}

fn block(value: impl Fn(&str) -> String) -> Vec<String> {
    let line = |&(label, code): &(&str, &str)| format!("{label:19} = {}", plain(&value(code)));
    ["=".repeat(79)].into_iter().chain(LABELS.iter().map(line)).collect()
}

fn summary(machines: &[Machine], manager: &Manager) -> Vec<String> {
    let total = |name: &str, some: &[&Machine]| {
        // A manager that is no node has no row, and its steps still count among all.
        let has_steps =
            some.len() == machines.len() || some.iter().any(|it| it.name == manager.name);
        let jobs = if has_steps { manager.queued_count } else { 0 };
        let running: u32 = some.iter().map(|machine| machine.slots_used).sum();
        format!("{:25} {:3} machines {jobs:6}  jobs {running:6}  running", plain(name), some.len())
    };
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    machines.iter().for_each(|it| kinds.entry(&it.architecture).or_default().push(it));
    let mut lines = vec![String::new()];
    lines.extend(kinds.iter().map(|(kind, some)| total(&format!("{kind}/{SYSTEM}"), some)));
    lines.extend([
        total("Total Machines", &Vec::from_iter(machines)),
        String::new(),
        format!("The Central Manager is defined on {}", plain(&manager.name)),
        String::new(),
        "The BACKFILL scheduler is in use".to_owned(),
    ]);
    lines
}

fn field(machine: &Machine, manager: &Manager, code: &str) -> String {
    let if_manager = |count| if machine.name == manager.name { count } else { 0 }.to_string();
    match code {
        "n" => machine.name.clone(),
        "sca" => if machine.is_down { "Down" } else { "Avail" }.to_owned(),
        "inq" => if_manager(manager.queued_count),
        "act" => if_manager(manager.running_count),
        "sta" => state(machine).to_owned(),
        "r" => machine.slots_used.to_string(),
        "l" => format!("{:.2}", machine.load),
        // Seconds since a key was pressed, which no node watches.
        "i" => "0".to_owned(),
        "a" => machine.architecture.clone(),
        "o" => SYSTEM.to_owned(),
        "m" => (machine.memory_bytes >> 20).to_string(),
        "d" => (machine.free_disk_bytes >> 10).to_string(),
        "cpu" => machine.cpus.to_string(),
        "mt" => machine.slots.to_string(),
        "features" => machine.features.join(" "),
        "partitions" => machine.partitions.join(" "),
        _ => unreachable!("%{code} is not among the columns"),
    }
}

fn state(machine: &Machine) -> &'static str {
    match machine.slots_used {
        _ if machine.is_down => "Down",
        _ if machine.is_drained => "Drain",
        0 => "Idle",
        used if used < machine.slots => "Run",
        _ => "Busy",
    }
}
