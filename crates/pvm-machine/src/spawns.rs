//! `pvm_spawn`: each call is a job of the run, whose hosts may fail apart.

use std::collections::{BTreeMap, BTreeSet};

use muster_pvm_talk::{Answer, Choice, Code, Rank, Spawning, Tid};

use crate::tasks::Task;
use crate::{Action, Line, Machine, Outcome};

/// As many as a job can have.
const MOST_TASKS: u32 = 100_000;

#[derive(Default)]
pub struct Spawns {
    /// Those that have yet to be given a job.
    asked: BTreeMap<Line, (Tid, Spawning, Vec<usize>)>,
    jobs: BTreeMap<u32, Brood>,
    /// The next task goes to the first fitting host from here on.
    turn: usize,
}

/// The tasks of one job.
#[derive(Default)]
struct Brood {
    /// By rank, each one's host, and its tid or why it has none.
    members: Vec<(usize, Result<Tid, Code>)>,
    /// The hosts that have yet to say whether they have started theirs.
    awaited: BTreeSet<usize>,
    parent: Tid,
    /// Who wants to know the siblings, once they are known.
    askers: Vec<Tid>,
}

impl Brood {
    fn tids(&self) -> impl Iterator<Item = Tid> {
        self.members.iter().filter_map(|it| it.1.ok())
    }
}

impl Machine {
    /// The first job's ranks are siblings, as if PVM's console had spawned them.
    pub(crate) fn expect_first_job(&mut self, hosts: Vec<usize>) {
        self.spawns.turn = 1;
        let members = self.beget(0, hosts, Code::NoParent as i32, |_| {});
        self.spawns.jobs.insert(0, Brood { members, ..Brood::default() });
    }

    pub(crate) fn spawn(&mut self, line: Line, caller: Tid, spawning: Spawning) -> Outcome {
        let own = self.tasks[&caller].host;
        let named = match &spawning.choice {
            Choice::Host(name) if name == "." || name == "localhost" => Some(own),
            Choice::Host(name) => self.find_host(name),
            _ => None,
        };
        let is_chosen = |host: usize| match &spawning.choice {
            Choice::Any => true,
            Choice::Host(_) => named == Some(host),
            Choice::Architecture(name) => self.hosts[host].facts.architecture == *name,
        };
        let fits =
            |&it: &usize| self.hosts[it].is_member && is_chosen(it) != spawning.is_complement;
        let fitting = Vec::from_iter((0..self.hosts.len()).filter(fits));
        let count = Some(spawning.count).filter(|&it| it <= MOST_TASKS).ok_or(Code::OutOfRes)?;
        let first = fitting.partition_point(|&host| host < self.spawns.turn);
        let hosts = Vec::from_iter(fitting.into_iter().cycle().skip(first).take(count as usize));
        let last = *hosts.last().ok_or(Code::NoHost)?;
        if named.is_none() || spawning.is_complement {
            self.spawns.turn = last + 1;
        }
        self.spawns.asked.insert(line, (caller, spawning, hosts.clone()));
        self.actions.push_back(Action::Spawn(line, hosts));
        Ok(None)
    }

    /// The job that [`Action::Spawn`] has become, if there is room for one.
    pub fn handle_admitted(&mut self, line: Line, job: Option<u32>) {
        let Some((parent, spawning, hosts)) = self.spawns.asked.remove(&line) else { return };
        let Some(job) = job else { return self.answer(parent, Err(Code::OutOfRes)) };
        let known_parent = if spawning.hides_parent { Code::ParentNotSet as i32 } else { parent };
        let awaited = hosts.iter().copied().collect();
        let members = self.beget(job, hosts, known_parent, |task| {
            (task.program, task.context) = (spawning.program.clone(), spawning.context);
        });
        for (rank, &(_, tid)) in (0..).zip(&members) {
            if let (Some(sink), Ok(tid)) = (spawning.output, tid) {
                self.open_output(Rank { job, rank }, tid, parent, sink);
            }
        }
        self.spawns.jobs.insert(job, Brood { members, awaited, parent, askers: Vec::new() });
    }

    /// Whether `pvm_spawn` has started that job.
    pub fn has_spawned(&self, job: u32) -> bool {
        job > 0 && self.spawns.jobs.contains_key(&job)
    }

    /// A host has started its ranks of a job, or has failed to.
    pub fn handle_started(&mut self, job: u32, host: usize, outcome: Result<(), Code>) {
        let Some(brood) = self.spawns.jobs.get_mut(&job) else { return };
        if !brood.awaited.remove(&host) {
            return;
        }
        let mut failed = Vec::new();
        if let Err(code) = outcome {
            for (rank, member) in (0..).zip(&mut brood.members).filter(|it| it.1.0 == host) {
                member.1 = Err(code);
                failed.push(Rank { job, rank });
            }
        }
        let answers = brood.awaited.is_empty().then(|| {
            let codes = brood.members.iter().filter_map(|it| Some(it.1.err()? as i32));
            let (all, tids) = (brood.tids().chain(codes).collect(), Vec::from_iter(brood.tids()));
            let askers = brood.askers.drain(..).map(|asker| (asker, tids.clone()));
            Vec::from_iter(askers.chain([(brood.parent, all)]))
        });
        failed.into_iter().for_each(|rank| self.end_ranks(rank..=rank));
        for (tid, numbers) in answers.into_iter().flatten() {
            self.answer(tid, Ok(Answer::Numbers(numbers)));
        }
    }

    /// Nothing is left of a job. Tasks that were yet to start have failed with `code`.
    pub fn handle_over(&mut self, job: u32, code: Code) {
        let awaited = self.spawns.jobs.get(&job).map(|brood| brood.awaited.clone());
        awaited.into_iter().flatten().for_each(|host| self.handle_started(job, host, Err(code)));
        self.end_ranks(Rank { job, rank: 0 }..=Rank { job, rank: u32::MAX });
        self.spawns.jobs.remove(&job);
    }

    /// The ranks that a host has had, which is lost.
    pub(crate) fn end_jobs_on(&mut self, host: usize) {
        for job in Vec::from_iter(self.spawns.jobs.keys().copied()) {
            self.handle_started(job, host, Err(Code::HostFail));
            let members = (0..).zip(&self.spawns.jobs[&job].members).filter(|it| it.1.0 == host);
            let ranks = Vec::from_iter(members.map(|(rank, _)| Rank { job, rank }));
            ranks.into_iter().for_each(|rank| self.end_ranks(rank..=rank));
        }
    }

    pub(crate) fn siblings(&mut self, caller: Tid) -> Outcome {
        let task = &self.tasks[&caller];
        Ok(match self.spawns.jobs.get_mut(&task.rank.job).filter(|_| task.is_principal) {
            None => Some(Answer::Numbers(vec![caller])),
            Some(brood) if brood.awaited.is_empty() => {
                Some(Answer::Numbers(brood.tids().collect()))
            }
            Some(brood) => {
                brood.askers.push(caller);
                None
            }
        })
    }

    fn beget(
        &mut self,
        job: u32,
        hosts: Vec<usize>,
        parent: i32,
        describe: impl Fn(&mut Task),
    ) -> Vec<(usize, Result<Tid, Code>)> {
        let member = |(rank, host)| {
            let rank = Rank { job, rank };
            let mut task = Task { host, rank, parent, is_principal: true, ..Task::default() };
            describe(&mut task);
            (host, self.create(task).inspect(|&tid| _ = self.unclaimed.insert(rank, tid)))
        };
        (0..).zip(hosts).map(member).collect()
    }
}
