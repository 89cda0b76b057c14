//! Which of the processes' communicators are the same: those of one group, in the order of their making.

use foldhash::HashMap;
use muster_trace::Run as Members;
use muster_trace_file::{Ranks, Trace};

/// Groups past so many members in all are taken as unknown.
const MAX_MEMBERS: usize = 1 << 26;

/// Or a window, or a file.
pub struct Communicator {
    /// Numbers of [`Run::groups`](crate::Run::groups). They are equal but for an intercommunicator.
    pub groups: [u32; 2],
}

pub(crate) struct Registry<'a> {
    ranks: &'a HashMap<(u32, u32), u32>,
    jobs: HashMap<u64, u32>,
    group_numbers: HashMap<Vec<Ranks>, u32>,
    member_count: usize,
    numbers: HashMap<([u32; 2], u32), u32>,
    pub groups: Vec<Vec<Option<u32>>>,
    pub communicators: Vec<Communicator>,
}

impl<'a> Registry<'a> {
    /// `ranks` has the run's number for each job and rank.
    pub fn new(trace: &Trace, ranks: &'a HashMap<(u32, u32), u32>) -> Registry<'a> {
        let jobs = trace.agents.iter().filter_map(|it| Some((it.job_key?, it.info.job))).collect();
        let (group_numbers, member_count, numbers, groups, communicators) = Default::default();
        Registry { ranks, jobs, group_numbers, member_count, numbers, groups, communicators }
    }

    /// For each of a process's own, the run's number, and that of the group in which its peers count.
    pub fn take(&mut self, job: u32, own: &[[Vec<Ranks>; 2]]) -> Vec<(u32, u32)> {
        let mut counts = HashMap::<[u32; 2], u32>::default();
        let take = |[local, remote]: &[Vec<Ranks>; 2]| {
            let local = self.group(job, local);
            let peers = if remote.is_empty() { local } else { self.group(job, remote) };
            let groups = [local.min(peers), local.max(peers)];
            let count = counts.entry(groups).or_default();
            *count += 1;
            let number = self.numbers.entry((groups, *count)).or_insert_with(|| {
                self.communicators.push(Communicator { groups });
                self.communicators.len() as u32 - 1
            });
            (*number, peers)
        };
        own.iter().map(take).collect()
    }

    fn group(&mut self, own_job: u32, runs: &[Ranks]) -> u32 {
        let job = |key| {
            if key == Members::OWN_JOB { Some(own_job) } else { self.jobs.get(&key).copied() }
        };
        let runs = Vec::from_iter(
            runs.iter().map(|it| (job(it.0).map_or(u64::MAX, u64::from), it.1, it.2, it.3)),
        );
        *self.group_numbers.entry(runs).or_insert_with_key(|runs| {
            let members = runs.iter().flat_map(|&(job, first, count, stride)| {
                let (run, ranks) = (Members { job, first, count, stride }, self.ranks);
                (0..count).map(move |position| {
                    ranks.get(&(job.try_into().ok()?, run.rank(position))).copied()
                })
            });
            let members = Vec::from_iter(members.take(MAX_MEMBERS - self.member_count));
            self.member_count += members.len();
            self.groups.push(members);
            self.groups.len() as u32 - 1
        })
    }
}
