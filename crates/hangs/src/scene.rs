//! All that the agents have found at one time.

use std::collections::BTreeMap;
use std::rc::Rc;

use muster_job::{RankId, RankSet};
use muster_trace_file::Place;
use muster_wire::{Portrait, Survey};
use muster_witness::{Peers, Process, Statement, Wait};

use crate::steps::{self, Step};

/// The surveys of a run's hosts, put together.
#[derive(Default)]
pub struct Scene {
    pub(crate) figures: BTreeMap<RankId, Figure>,
    /// The run's number for each job, by the one that its ranks know.
    jobs: BTreeMap<u64, u32>,
}

/// One rank in it.
#[derive(Default)]
pub(crate) struct Figure {
    pub host: Rc<str>,
    pub portrait: Portrait,
    places: Rc<[Place]>,
}

impl Scene {
    /// Adds what the agent of a job on one host has found.
    pub fn add(&mut self, job: u32, host: &str, survey: Survey) {
        let (host, places) = (Rc::<str>::from(host), Rc::<[Place]>::from(survey.places));
        for portrait in survey.portraits {
            self.jobs.extend(portrait.statement.as_ref().map(|it| (it.own.job, job)));
            let (id, host, places) =
                (RankId { job, rank: portrait.rank }, host.clone(), places.clone());
            self.figures.insert(id, Figure { host, portrait, places });
        }
    }

    /// Lets an earlier statement stand for a rank that has made none.
    pub fn fill_in(&mut self, rank: RankId, statement: &Statement) {
        self.jobs.insert(statement.own.job, rank.job);
        let figure = self.figures.entry(rank).or_default();
        figure.portrait.statement.get_or_insert_with(|| statement.clone());
    }

    pub(crate) fn statements(&self) -> impl Iterator<Item = (RankId, &Figure, &Statement)> {
        self.figures.iter().filter_map(|(&id, it)| Some((id, it, it.portrait.statement.as_ref()?)))
    }

    pub(crate) fn statement(&self, rank: RankId) -> Option<&Statement> {
        self.figures.get(&rank)?.portrait.statement.as_ref()
    }

    pub(crate) fn id_of(&self, Process { job, rank }: Process) -> Option<RankId> {
        let own_number = (job < Process::TASK).then_some(job as u32);
        Some(RankId { job: self.jobs.get(&job).copied().or(own_number)?, rank })
    }

    /// Those that belong to a job that has spoken.
    pub(crate) fn set_of(&self, peers: &Peers) -> RankSet {
        let run = |(first, last): (Process, Process)| {
            Some((self.id_of(first)?.job, first.rank, last.rank))
        };
        RankSet::of_runs(peers.runs().filter_map(run))
    }

    pub(crate) fn title_of(&self, peer: Process) -> String {
        match self.id_of(peer) {
            Some(id) => format!("rank {id}"),
            None if peer.job == Process::TASK => format!("task t{:x}", peer.rank),
            None => format!("rank {} of another job", peer.rank),
        }
    }
}

impl Figure {
    fn places(&self, numbers: impl Iterator<Item = u32>) -> impl Iterator<Item = &Place> {
        numbers.filter_map(|number| self.places.get(number as usize))
    }

    fn number_of(&self, site: u64) -> Option<u32> {
        let position = self.portrait.sites.binary_search_by_key(&site, |it| it.0).ok()?;
        Some(self.portrait.sites[position].1)
    }

    /// The stack of each thread, outermost first. Without ptrace there is only what the rank has said.
    pub fn stacks(&self) -> Vec<Vec<Step>> {
        let Portrait { threads, statement, .. } = &self.portrait;
        let stack = |numbers: &Vec<u32>| steps::of(self.places(numbers.iter().copied()));
        let mut stacks = Vec::from_iter(threads.iter().map(stack));
        // Libraries have threads of their own, which are never the story.
        let others = stacks.split_off(stacks.len().min(1)).into_iter();
        stacks
            .extend(others.filter(|it| it.iter().any(|it| it.is_mpi_call || !it.is_shared_code())));
        let has_script = statement.as_ref().is_some_and(|it| it.script_line.is_some());
        if stacks.is_empty() {
            stacks.push(Vec::new());
        }
        if stacks[0].is_empty() || (has_script && stacks[0].last().is_some_and(|it| it.is_mpi_call))
        {
            stacks[0] = self.own_stack();
        }
        stacks
    }

    fn own_stack(&self) -> Vec<Step> {
        let Some(statement) = &self.portrait.statement else { return Vec::new() };
        let numbers = statement.callers.iter().filter_map(|&site| self.number_of(site));
        let mut stack = steps::of(self.places(numbers));
        if let (Some((function, file, line)), Some(call)) =
            (statement.script_line.clone(), stack.last())
        {
            stack = vec![Step { caller: Some(function), file, line, ..call.clone() }];
        }
        stack
    }

    /// The program's own code at a return address.
    pub fn step_at(&self, site: u64) -> Option<Step> {
        steps::of_site(self.places(self.number_of(site).into_iter()).next()?)
    }

    /// Such as `MPI_Recv at ring.c:14`. Only the thread that has spoken has callers to go by.
    pub fn call_of(&self, wait: &Wait, has_spoken: bool) -> String {
        let own = self.own_stack().pop().filter(|it| has_spoken && it.is_mpi_call);
        let is_named = wait.call.starts_with("MPI") || wait.call.starts_with("pvm_");
        let name = own.as_ref().filter(|_| !is_named).map_or(&wait.call, |it| &it.function).clone();
        let place = self.step_at(wait.site).or(own).map(|step| step.whereabouts());
        name + &place.unwrap_or_default()
    }
}
