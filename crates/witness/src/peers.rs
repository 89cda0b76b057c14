//! Processes, in terms that hold in every job.

use serde::{Deserialize, Serialize};

/// A rank of some job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    /// The random number that the job's ranks share.
    pub job: u64,
    /// Its rank in that job.
    pub rank: u32,
}

impl Process {
    /// As a job, it says that the rank is a PVM task's tid. Tasks otherwise give the run's own numbers of jobs.
    pub const TASK: u64 = u32::MAX as u64;
}

/// A set of them, as rising runs: a job, a first rank and a last one.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Peers(Vec<(u64, u32, u32)>);

impl Peers {
    /// Each run's first process and its last.
    pub fn runs(&self) -> impl Iterator<Item = (Process, Process)> + '_ {
        let ends =
            |&(job, first, last)| (Process { job, rank: first }, Process { job, rank: last });
        self.0.iter().map(ends)
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = Process> + '_ {
        let run = |&(job, first, last)| (first..=last).map(move |rank| Process { job, rank });
        self.0.iter().flat_map(run)
    }

    /// Whether it has this one.
    pub fn contains(&self, Process { job, rank }: Process) -> bool {
        let position = self.0.partition_point(|run| (run.0, run.2) < (job, rank));
        self.0.get(position).is_some_and(|run| run.0 == job && run.1 <= rank)
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Process> for Peers {
    fn from_iter<T: IntoIterator<Item = Process>>(processes: T) -> Peers {
        let mut runs = Vec::from_iter(processes.into_iter().map(|it| (it.job, it.rank, it.rank)));
        runs.sort_unstable();
        runs.dedup_by(|next, run| {
            let touches = next.0 == run.0 && next.1 - run.2 <= 1;
            run.2 = if touches { next.2 } else { run.2 };
            touches
        });
        runs.shrink_to_fit();
        Peers(runs)
    }
}
