//! How a step's ranks lie on nodes, and what each of them takes.

use muster_batch::{Command, Layout, Step, Text};
use muster_job::MAX_RANKS;

use super::amounts::{consumables, count, number, range};
use super::messages::{Problem, choose, is_not};
use super::variables::Keywords;

/// The sets of keywords that go together.
const SETS: [&[&str]; 5] = [
    &["node", "tasks_per_node"],
    &["node", "total_tasks"],
    &["total_tasks", "blocking"],
    &["task_geometry"],
    &["min_processors", "max_processors"],
];

fn placing_keywords() -> impl Iterator<Item = &'static str> {
    SETS.into_iter().flatten().copied()
}

/// Counts that LoadLeveler and Slurm both have.
pub struct Counts {
    /// The fewest and the most.
    pub nodes: Option<(u32, u32)>,
    /// The ranks on each.
    pub each: Option<u32>,
    /// The ranks in all.
    pub total: Option<u32>,
}

impl Counts {
    /// How the ranks then lie on nodes.
    pub fn layout(&self) -> Result<Layout, String> {
        let (least, most) = self.nodes.unwrap_or((1, 1));
        let layout = match (self.nodes, self.each, self.total) {
            (None, None, None) => Layout::Serial,
            (_, each, None) => Layout::PerNode { each: each.unwrap_or(1), least, most },
            (_, _, Some(ranks)) if ranks < least => {
                return Err(format!("{least} nodes need at least {least} tasks, not {ranks}"));
            }
            (None | Some((1, 2..)), None, Some(ranks)) => Layout::Loose { ranks },
            (Some(_), None, Some(ranks)) => Layout::Even { ranks, nodes: least },
            (_, Some(each), Some(ranks)) => match ranks.div_ceil(each).max(least) {
                nodes if self.nodes.is_some() && nodes > most => {
                    return Err(format!(
                        "{ranks} tasks at {each} on a node need {nodes} nodes, not {most}"
                    ));
                }
                nodes if nodes.checked_mul(each) == Some(ranks) => {
                    Layout::PerNode { each, least: nodes, most: nodes }
                }
                nodes => Layout::Even { ranks, nodes },
            },
        };
        match layout.least_ranks() > MAX_RANKS.into() {
            true => Err(format!("a step has at most {MAX_RANKS} tasks")),
            false => Ok(layout),
        }
    }

    /// What is to be said if the layout cannot keep to a range of nodes.
    pub fn warning(&self) -> Option<&'static str> {
        let (least, most) = self.nodes.filter(|_| self.total.is_some() && self.each.is_none())?;
        (least < most).then_some(match least {
            1 => "with a total of tasks, the most nodes is ignored: tasks go where there is room",
            _ => "with a total of tasks, only the first number of nodes counts",
        })
    }
}

pub(super) fn read_layout(keywords: &mut Keywords) -> Result<Layout, Problem> {
    let own = Vec::from_iter(placing_keywords().filter(|it| keywords.is_own(it)));
    for inherited in placing_keywords().filter(|it| !own.contains(it)) {
        let goes_with = |it| SETS.iter().any(|set| set.contains(it) && set.contains(&inherited));
        if !own.iter().all(goes_with) {
            keywords.entries.remove(inherited);
        }
    }
    let kinds = ["serial", "parallel", "MPICH", "bluegene", "pvm3"].map(|it| (it, it));
    let kind = keywords.parsed("job_type", "job_type", |text| choose(text, &kinds))?;
    if let Some(kind @ ("bluegene" | "pvm3")) = kind {
        keywords.warn("job_type", format!("job_type {kind} is taken for parallel"));
    }
    Ok(match (kind, asked_layout(keywords)?) {
        (Some("serial"), asked) => {
            if let Some(keyword) = own.first().filter(|_| asked.least_ranks() > 1) {
                keywords
                    .warn(keyword, "a serial step has one task: for more, set job_type = parallel");
            }
            keywords.credit("job_type", "layout");
            Layout::Serial
        }
        (Some(_), Layout::Serial) => Layout::Loose { ranks: 1 },
        (_, asked) => asked,
    })
}

fn asked_layout(keywords: &mut Keywords) -> Result<Layout, Problem> {
    let geometry = keywords.parsed("task_geometry", "layout", geometry)?;
    let total = keywords.parsed("total_tasks", "layout", count)?;
    let each = keywords.parsed("tasks_per_node", "layout", count)?;
    let nodes = keywords.parsed("node", "layout", range)?;
    let least = keywords.parsed("min_processors", "layout", count)?;
    let most = keywords.parsed("max_processors", "layout", count)?;
    let blocking = keywords.parsed("blocking", "layout", |text| {
        if text.eq_ignore_ascii_case("unlimited") { Ok(None) } else { count(text).map(Some) }
    })?;
    let mut overrule = |winner: &str, spared: &[&str]| {
        for loser in placing_keywords().filter(|it| *it != winner && !spared.contains(it)) {
            keywords.warn(loser, format!("{loser} is ignored beside {winner}"));
        }
    };
    if let Some(layout) = geometry {
        let agrees = total.map(u64::from) == Some(layout.least_ranks());
        overrule("task_geometry", if agrees { &["total_tasks"] } else { &[] });
        return Ok(layout);
    }
    match (blocking, total) {
        (Some(size), Some(ranks)) => {
            overrule("blocking", &["total_tasks"]);
            return Ok(size.map_or(Layout::Loose { ranks }, |size| Layout::Blocks { ranks, size }));
        }
        _ if nodes.is_some() => overrule("node", &["tasks_per_node", "total_tasks", "blocking"]),
        _ => {}
    }
    keywords.warn("blocking", "blocking is ignored without total_tasks");
    let processors = least.or(most).map(|_| (least.unwrap_or(1), most.or(least).unwrap_or(1)));
    if processors.is_some_and(|(least, most)| least > most) {
        return Err(
            keywords.problem("max_processors", "max_processors is less than min_processors")
        );
    }
    let counts = Counts { nodes: nodes.or(processors), each, total };
    let line = keywords.sources.get("layout").copied();
    if let Some((line, warning)) = line.zip(counts.warning()) {
        keywords.warnings.add(line, warning);
    }
    counts.layout().map_err(|cause| Problem { line, cause })
}

fn geometry(text: &str) -> Result<Layout, String> {
    let malformed = || is_not(text, "like {(0,1)(2)}, with the tasks of each node in brackets");
    let inner = text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).ok_or_else(malformed)?;
    let group = |group: &str| {
        let group =
            group.trim_start_matches([' ', '\t', ',']).strip_prefix('(')?.strip_suffix(')')?;
        group.split(',').map(|rank| rank.trim().parse().ok()).collect::<Option<Vec<u32>>>()
    };
    let groups: Option<Vec<_>> = inner.trim().split_inclusive(')').map(group).collect();
    let groups = groups.filter(|it| !it.is_empty()).ok_or_else(malformed)?;
    let mut ranks = groups.concat();
    if ranks.len() > MAX_RANKS as usize {
        return Err(format!("a step has at most {MAX_RANKS} tasks"));
    }
    ranks.sort_unstable();
    match (0..).zip(ranks).find(|(wanted, rank)| wanted != rank) {
        Some((wanted, rank)) if rank < wanted => Err(format!("task {rank} is named twice")),
        Some((wanted, _)) => Err(format!("task {wanted} is missing: tasks count from 0")),
        None => Ok(Layout::Geometry(groups)),
    }
}

/// The cores of `core(4)` or `cpu(4)`.
fn affinity(text: &str) -> Result<u32, String> {
    let (kind, cores) = text.split_once('(').unwrap_or((text, "1"));
    choose(kind, &[("core", ()), ("cpu", ())])?;
    count(cores.trim_end_matches(')'))
}

/// Reads the cores, memory, GPUs and other resources of a step that has its layout.
pub(super) fn read_needs(
    keywords: &mut Keywords,
    step: &mut Step,
    command: &mut Command,
) -> Result<(), Problem> {
    let openmp = keywords.parsed("parallel_threads", "threads", count)?;
    command
        .variables
        .extend(openmp.map(|it| ("OMP_NUM_THREADS".into(), Some(Text::from(&it.to_string())))));
    let mut threads = vec![
        (openmp, "parallel_threads"),
        (keywords.parsed("cpus_per_task", "threads", count)?, "cpus_per_task"),
        (keywords.parsed("task_affinity", "threads", affinity)?, "task_affinity"),
    ];
    for (keyword, is_per_node) in [("resources", false), ("node_resources", true)] {
        for (name, amount) in keywords.parsed(keyword, keyword, consumables)?.unwrap_or_default() {
            match (name.as_str(), is_per_node) {
                _ if amount == 0 => {}
                ("consumablecpus", false) => threads.push((Some(amount as u32), keyword)),
                ("consumablecpus", true) => match most_on_a_node(&step.layout) {
                    Some(ranks) => threads.push((Some((amount as u32 / ranks).max(1)), keyword)),
                    None => keywords.warn(
                        keyword,
                        "ConsumableCpus for a node is ignored without a number of nodes",
                    ),
                },
                ("consumablememory", false) => {
                    step.memory_bytes = Some(amount);
                    keywords.credit(keyword, "memory_bytes");
                }
                ("consumablememory", true) => {
                    (step.memory_bytes, step.node_memory_bytes) = (None, Some(amount));
                    keywords.credit(keyword, "node_memory_bytes");
                }
                ("consumablevirtualmemory" | "consumablelargepagememory", _) => {
                    keywords.warn(
                        keyword,
                        "virtual memory and large pages are not counted: only ConsumableMemory is",
                    );
                }
                (_, false) => _ = step.resources.insert(name, amount),
                (_, true) => _ = step.node_resources.insert(name, amount),
            }
        }
    }
    if let Some((most @ Some(2..), keyword)) = threads.into_iter().max() {
        step.threads = most;
        keywords.credit(keyword, "threads");
    }
    step.gpus = keywords.parsed("gpus_per_node", "gpus", number)?.unwrap_or(0);
    let usages = [("shared", false), ("not_shared", true), ("slice_not_shared", true)];
    step.exclusive =
        keywords.parsed("node_usage", "exclusive", |it| choose(it, &usages))? == Some(true);
    Ok(())
}

fn most_on_a_node(layout: &Layout) -> Option<u32> {
    match *layout {
        Layout::Serial | Layout::Loose { ranks: 1 } => Some(1),
        Layout::Even { ranks, nodes } => Some(ranks.div_ceil(nodes)),
        Layout::PerNode { each, .. } => Some(each),
        Layout::Geometry(ref groups) => groups.iter().map(|it| it.len() as u32).max(),
        Layout::Loose { .. } | Layout::Blocks { .. } => None,
    }
}
