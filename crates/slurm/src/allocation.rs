//! What Slurm's variables say of the place where muster was started. Pure.

use std::collections::HashMap;

use muster_job::{Host, expand_host_names};

use crate::Error;

/// Step ids from here up stand for a batch script, or for salloc's own shell on a node.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// Where this process stands with Slurm.
#[derive(Debug, PartialEq, Eq)]
pub enum Surroundings {
    /// In no job, or in a process that has none of a job to give.
    Alone,
    /// In the one task that srun has started, which has only its own share of one node to give.
    OnlyTask,
    /// In one of several tasks that srun has started side by side.
    AmongTasks {
        /// How many there are.
        count: u32,
        /// Whether this is the one that speaks for all.
        is_first: bool,
    },
    /// In a batch script or a person's shell, with a whole allocation to use.
    Allocation(Allocation),
}

/// The nodes that Slurm has granted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allocation {
    pub(crate) nodes: Vec<Node>,
    pub(crate) gpus: GpusPer,
    /// Whether muster runs in a step that holds some of the job's resources.
    pub(crate) is_in_step: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Node {
    pub name: String,
    pub task_count: u32,
}

/// How the job asked for GPUs, which decides what kind of step gets all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GpusPer {
    /// Or not at all.
    Node,
    Task,
    Job,
    /// As `Job`, but muster's first step holds them all.
    TakenJob,
}

impl Surroundings {
    /// Those of this process.
    pub fn detect() -> Result<Surroundings, Error> {
        Self::read(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Surroundings, Error> {
        let has = |name| variable(name).is_some();
        let number = |name| variable(name).and_then(|text| text.parse::<u32>().ok());
        let is_in_step = number("SLURM_STEP_ID").is_some_and(|step| step < FIRST_SPECIAL_STEP);
        if has("SLURM_HET_SIZE") && !is_in_step {
            return Err(Error::Variable(
                "it is heterogeneous, which muster does not support".into(),
            ));
        }
        // An ssh login that a job has adopted knows the job's id and no more.
        if !has("SLURM_JOB_ID") || !has("SLURM_JOB_NODELIST") || has("MUSTER_RANK") {
            return Ok(Surroundings::Alone);
        }
        // Under `srun --pty bash` there is one person, however many tasks there are.
        if is_in_step && !has("SLURM_PTY_PORT") {
            let task_count = number("SLURM_STEP_NUM_TASKS").filter(|count| *count > 1);
            let is_first = number("SLURM_PROCID") == Some(0);
            return Ok(task_count.map_or(Surroundings::OnlyTask, |count| {
                Surroundings::AmongTasks { count, is_first }
            }));
        }
        // In a step, the counts of tasks are the step's.
        let list = if is_in_step { "SLURM_STEP_NODELIST" } else { "SLURM_JOB_NODELIST" };
        let names = expand_host_names(&variable(list).unwrap_or_default());
        let names = names.map_err(|error| Error::Variable(format!("{list}: {error}")))?;
        let counts = variable("SLURM_TASKS_PER_NODE").unwrap_or_default();
        let Some(task_counts) = expand_counts(&counts, names.len()) else {
            return Err(Error::Variable(format!(
                "SLURM_TASKS_PER_NODE is {counts:?}, which is no count for each of the {} nodes in {list}",
                names.len()
            )));
        };
        let nodes = names.into_iter().zip(task_counts);
        let gpus = match () {
            () if has("SLURM_GPUS") => GpusPer::Job,
            () if has("SLURM_GPUS_PER_TASK") => GpusPer::Task,
            () => GpusPer::Node,
        };
        let nodes = nodes.map(|(name, task_count)| Node { name, task_count }).collect();
        Ok(Surroundings::Allocation(Allocation { nodes, gpus, is_in_step }))
    }
}

/// Reads a list such as `2(x3),1`, if it has `length` counts in all.
fn expand_counts(text: &str, length: usize) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for item in text.split(',') {
        let repeated = item.strip_suffix(')').and_then(|item| item.split_once("(x"));
        let (count, times) = repeated.unwrap_or((item, "1"));
        let times = times.parse().ok().filter(|times| *times <= length - counts.len())?;
        counts.extend(std::iter::repeat_n(count.parse::<u32>().ok()?, times));
    }
    Some(counts).filter(|counts| counts.len() == length)
}

impl Allocation {
    /// The same for a further step, which must not wait for muster's first to end.
    pub fn beside_a_step(&self) -> Allocation {
        let gpus = if self.gpus == GpusPer::Job { GpusPer::TakenJob } else { self.gpus };
        Allocation { is_in_step: true, gpus, ..self.clone() }
    }

    /// The nodes that have tasks, each with a slot for every task.
    pub fn hosts(&self) -> Vec<Host> {
        self.nodes.iter().filter(|node| node.task_count > 0).map(|node| node.host(None)).collect()
    }

    /// The `named` hosts as Slurm calls them, if all are nodes of the allocation.
    pub fn subset(&self, named: &[Host]) -> Option<Vec<Host>> {
        let by_name = self.nodes.iter().map(|node| (node.name.to_ascii_lowercase(), node));
        let by_name: HashMap<_, _> = by_name.collect();
        let find = |host: &Host| {
            let short = host.name.split('.').next().unwrap_or_default();
            let called = |name: &str| by_name.get(&name.to_ascii_lowercase());
            let node = called(&host.name).or_else(|| called(short));
            // Another user's account is out of srun's reach.
            Some(node.filter(|_| host.user.is_none())?.host(host.slots))
        };
        named.iter().map(find).collect()
    }
}

impl Node {
    fn host(&self, slots: Option<u32>) -> Host {
        Host { user: None, name: self.name.clone(), slots: slots.or(Some(self.task_count.max(1))) }
    }
}

#[cfg(test)]
mod tests {
    use muster_job::parse_host_list;

    use super::*;

    const JOB: &str =
        "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[08-10],gpu1 SLURM_TASKS_PER_NODE=2(x3),1";

    /// Of two settings of one variable, the later counts.
    fn read(settings: &str) -> Result<Surroundings, Error> {
        Surroundings::read(|wanted| {
            let mut pairs = settings.split(' ').filter_map(|setting| setting.split_once('='));
            pairs.rfind(|(name, _)| *name == wanted).map(|(_, value)| value.to_owned())
        })
    }

    fn allocation(more: &str) -> Allocation {
        match read(&format!("{JOB} {more}")).unwrap() {
            Surroundings::Allocation(allocation) => allocation,
            other => panic!("{other:?}"),
        }
    }

    fn hosts(list: &str) -> Vec<Host> {
        parse_host_list(list).unwrap()
    }

    #[test]
    fn a_script_or_a_shell_has_the_whole_allocation() {
        for more in ["", "SLURM_STEP_ID=4294967290 SLURM_STEP_NODELIST=n08 SLURM_PTY_PORT=1"] {
            assert_eq!(allocation(more).hosts(), hosts("n08:2,n09:2,n10:2,gpu1:1"));
        }
        let shell =
            "SLURM_STEP_ID=0 SLURM_PTY_PORT=1 SLURM_STEP_NODELIST=n09 SLURM_TASKS_PER_NODE=2";
        assert_eq!(allocation(shell).hosts(), hosts("n09:2"));
    }

    #[test]
    fn a_task_a_rank_and_an_adopted_login_do_not() {
        let task = |more| read(&format!("{JOB} SLURM_STEP_ID=0 {more}")).unwrap();
        assert_eq!(
            task("SLURM_STEP_NUM_TASKS=4"),
            Surroundings::AmongTasks { count: 4, is_first: false }
        );
        assert_eq!(task("SLURM_STEP_NUM_TASKS=1"), Surroundings::OnlyTask);
        assert_eq!(task("SLURM_STEP_NUM_TASKS=4 MUSTER_RANK=1"), Surroundings::Alone);
        assert_eq!(read("SLURM_JOB_ID=7").unwrap(), Surroundings::Alone);
    }

    #[test]
    fn counts_that_do_not_fit_the_nodes_are_refused() {
        for counts in ["", "2", "2(x5)", "2(x4", "-1(x4)", "1(x99999999999)", "2(x3),,1"] {
            let error = read(&format!("{JOB} SLURM_TASKS_PER_NODE={counts}")).unwrap_err();
            assert!(error.to_string().contains("each of the 4 nodes"), "{counts}: {error}");
        }
    }

    #[test]
    fn a_heterogeneous_job_is_refused_and_not_taken_for_none() {
        assert!(read("SLURM_HET_SIZE=2").unwrap_err().to_string().contains("heterogeneous"));
    }

    #[test]
    fn named_hosts_are_a_subset_only_if_all_are_nodes() {
        let subset = |list| allocation("").subset(&hosts(list));
        assert_eq!(subset("GPU1:3,n09.example.org"), Some(hosts("gpu1:3,n09:2")));
        assert_eq!(subset("n09,elsewhere"), None);
        assert_eq!(subset("guest@n09"), None);
    }
}
