//! The jobs of a run and the hosts that they use. It decides whether and where a job is spawned,
//! and does no I/O.

use std::collections::BTreeMap;

use muster_job::{
    Architecture, Binding, JobSpec, Layout, MAX_RANKS, Program, RankId, Seat, Seating, StdinMode,
    Universe, Wish, seat,
};
use muster_pmi::SPAWNED_VARIABLE;
use muster_wire::{Assignment, Post, Spawned};

use crate::carrier::Copies;

/// Each takes one of the controller's descriptors, and two processes on each of its hosts.
pub const MAX_SPAWNED_JOBS: usize = 512;

/// What a run has beyond its first job.
pub struct Grounds {
    /// Every host that the user listed, with its slots. The first job's come first.
    pub hosts: Vec<(String, Option<u32>)>,
    /// `MPI_UNIVERSE_SIZE`.
    pub universe: Universe,
    /// The first job's programs as the user gave them, before a library was chosen for them.
    pub programs: Vec<Program>,
    /// See [`Door::mark`](crate::Door::mark).
    pub mark: u64,
}

struct Job {
    layout: Layout,
    /// The position of each of its hosts in the user's list.
    hosts: Vec<usize>,
    /// How many ranks each still has.
    running: Vec<u32>,
    programs: Vec<Program>,
}

/// A job that has its places, and is yet to be started.
pub struct Admission {
    pub job: u32,
    pub caller: RankId,
    /// With the numbers of ranks that were granted.
    pub wishes: Vec<Wish>,
    /// Each once, in the list's order.
    pub hosts: Vec<usize>,
    /// `None` for PVM's tasks, which have no parent in MPI's sense.
    preput: Option<Vec<(String, String)>>,
}

pub struct Roster {
    seats: Vec<Seat>,
    universe: Universe,
    binding: Binding,
    jobs: BTreeMap<u32, Job>,
    last_job: u32,
}

impl Roster {
    pub fn new(spec: &JobSpec, layout: Layout, grounds: Grounds) -> Roster {
        // No slots stand for the machine's CPUs, which are counted only if a job is spawned.
        let seat = |(name, slots): (_, Option<u32>)| Seat {
            name,
            slots: slots.unwrap_or(0),
            is_unmetered: slots.is_none(),
            ..Seat::default()
        };
        let mut roster = Roster {
            seats: grounds.hosts.into_iter().map(seat).collect(),
            universe: grounds.universe,
            binding: spec.binding,
            jobs: BTreeMap::new(),
            last_job: 0,
        };
        let hosts = (0..layout.host_count()).collect();
        roster.enrol(0, layout, hosts, grounds.programs);
        roster
    }

    /// The first host's part of the first job.
    pub fn first_assignment(&self, spec: &JobSpec, stdin: StdinMode, job_id: u64) -> Assignment {
        Assignment { stdin, ..self.assignment(0, 0, spec.programs.clone(), job_id) }
    }

    /// Places a job, or says why there is no room for it.
    pub fn admit(
        &mut self,
        caller: RankId,
        wishes: Vec<Wish>,
        preput: Vec<(String, String)>,
        cpu_count: impl Fn() -> u32,
    ) -> Result<Admission, String> {
        self.seats.iter_mut().filter(|it| it.slots == 0).for_each(|it| it.slots = cpu_count());
        let parent = self.jobs.get(&caller.job).ok_or("the caller's job is over")?;
        let caller_host = parent.hosts[parent.position_of(caller.rank)];
        let seating = seat(&wishes, &self.seats, caller_host)?;
        self.enter(caller, wishes, Some(preput), seating)
    }

    /// The same for PVM's tasks, of which each has been given its host.
    pub fn admit_tasks(
        &mut self,
        caller: RankId,
        wish: Wish,
        hosts: Vec<usize>,
    ) -> Result<Admission, String> {
        let counts = vec![hosts.len() as u32];
        let seating = Seating { counts, shares: hosts.into_iter().map(|host| (host, 1)).collect() };
        self.enter(caller, vec![wish], None, seating)
    }

    fn enter(
        &mut self,
        caller: RankId,
        mut wishes: Vec<Wish>,
        preput: Option<Vec<(String, String)>>,
        seating: Seating,
    ) -> Result<Admission, String> {
        let parent = self.jobs.get(&caller.job).ok_or("the caller's job is over")?;
        let load: u32 = self.seats.iter().map(|seat| seat.load).sum();
        if load + seating.counts.iter().sum::<u32>() > MAX_RANKS {
            return Err(format!(
                "a run can have at most {MAX_RANKS} ranks at a time, and has {load}"
            ));
        }
        let job = self.last_job.checked_add(1).filter(|_| self.jobs.len() <= MAX_SPAWNED_JOBS);
        let job = job.ok_or_else(|| {
            format!("a run can have at most {MAX_SPAWNED_JOBS} spawned jobs at a time; spawn more processes with each call")
        })?;
        self.last_job = job;

        let inherited = &parent.program_of(caller.rank).environment;
        for (Wish { program, .. }, count) in wishes.iter_mut().zip(seating.counts) {
            program.rank_count = count;
            let kept = inherited
                .iter()
                .filter(|(name, _)| program.environment.iter().all(|it| it.0 != *name));
            program.environment.splice(..0, Vec::from_iter(kept.cloned()));
        }
        let (layout, mut hosts) = Layout::of_shares(seating.shares);
        let programs = wishes.iter().map(|wish| wish.program.clone()).collect();
        self.enrol(job, layout, hosts.clone(), programs);
        hosts.sort_unstable();
        Ok(Admission { job, caller, wishes, hosts, preput })
    }

    /// Each host's part of a job that was admitted, or the news that one of them has been lost since.
    pub fn assignments(
        &self,
        admission: &Admission,
        copies: &Copies,
        job_id: u64,
    ) -> Result<Vec<(usize, Assignment)>, String> {
        let job = &self.jobs[&admission.job];
        let part = |(position, &host): (usize, &usize)| {
            let mut programs = job.programs.clone();
            for (number, program) in programs.iter_mut().enumerate() {
                let mark = admission.preput.as_ref().map(|_| (SPAWNED_VARIABLE.into(), "1".into()));
                program.environment.extend(mark);
                if let Some(copy) = copies.get(&(host, number)) {
                    program.executable = copy.clone();
                }
            }
            let spawned = Some(Spawned {
                preput: admission.preput.clone().unwrap_or_default(),
                lookups: admission.wishes.iter().map(|wish| wish.lookup.clone()).collect(),
                first_programs: Vec::new(),
                neighbour_count: self.seats[host].load - job.running[position],
            });
            let mut assignment = self.assignment(admission.job, position, programs, job_id);
            // Tasks come and go, so no share of the cores would stay fair.
            if admission.preput.is_none() && assignment.binding == Binding::Auto {
                assignment.binding = Binding::None;
            }
            self.seats[host]
                .loss
                .clone()
                .map_or(Ok((host, Assignment { spawned, ..assignment })), Err)
        };
        job.hosts.iter().enumerate().map(part).collect()
    }

    /// Frees the slot of a rank that has ended.
    pub fn handle_ended(&mut self, RankId { job, rank }: RankId) {
        let Some(job) = self.jobs.get_mut(&job) else { return };
        let position = job.position_of(rank);
        let freed = job.running[position].min(1);
        job.running[position] -= freed;
        self.seats[job.hosts[position]].load -= freed;
    }

    /// Frees all slots of a job, and forgets it unless it `is_wanted` for a message.
    pub fn handle_over(&mut self, number: u32, is_wanted: bool) {
        let Some(job) = self.jobs.get_mut(&number) else { return };
        for (&host, running) in job.hosts.iter().zip(&mut job.running) {
            self.seats[host].load -= std::mem::take(running);
        }
        if !is_wanted {
            self.jobs.remove(&number);
        }
    }

    pub fn handle_reached(&mut self, host: usize, own_name: String, architecture: Architecture) {
        (self.seats[host].own_name, self.seats[host].architecture) =
            (Some(own_name), Some(architecture));
    }

    /// Adds a host to the list, and returns its position.
    pub fn enlist(&mut self, name: String) -> usize {
        self.seats.push(Seat { name, slots: 1, ..Seat::default() });
        self.seats.len() - 1
    }

    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    /// Its job must not have been forgotten.
    pub fn host_of(&self, rank: RankId) -> usize {
        let job = &self.jobs[&rank.job];
        job.hosts[job.position_of(rank.rank)]
    }

    pub fn ranks_at(&self, Post { job, position }: Post) -> Vec<RankId> {
        let ranks = self.jobs.get(&job).map(|it| it.layout.ranks(position as usize));
        ranks.into_iter().flatten().map(|rank| RankId { job, rank }).collect()
    }

    pub fn handle_gone(&mut self, host: usize, message: String) {
        self.seats[host].loss.get_or_insert(message);
    }

    pub fn host_name(&self, host: usize) -> &str {
        &self.seats[host].name
    }

    pub fn size(&self, job: u32) -> u32 {
        self.jobs.get(&job).map_or(0, |job| job.layout.size())
    }

    /// How a message names a rank and its host.
    pub fn title(&self, id: RankId) -> String {
        let Some(job) = self.jobs.get(&id.job) else { return format!("rank {id}") };
        let host = &self.seats[job.hosts[job.position_of(id.rank)]].name;
        if id.job == 0 {
            return format!("rank {id} on {host}");
        }
        format!("spawned rank {id} ({}) on {host}", job.program_of(id.rank).executable.display())
    }

    fn enrol(&mut self, job: u32, layout: Layout, hosts: Vec<usize>, programs: Vec<Program>) {
        let running = layout.ranks_per_host();
        hosts.iter().zip(&running).for_each(|(&host, count)| self.seats[host].load += count);
        self.jobs.insert(job, Job { layout, hosts, running, programs });
    }

    fn assignment(
        &self,
        job: u32,
        position: usize,
        programs: Vec<Program>,
        job_id: u64,
    ) -> Assignment {
        let Job { layout, hosts, .. } = &self.jobs[&job];
        Assignment {
            job_id,
            programs,
            layout: layout.clone(),
            host_names: hosts.iter().map(|&host| self.seats[host].name.clone()).collect(),
            host: position,
            stdin: StdinMode::None,
            binding: self.binding,
            universe: self.universe,
            spawned: None,
        }
    }
}

impl Job {
    fn position_of(&self, rank: u32) -> usize {
        self.layout.host_of(rank).expect("every rank has a host")
    }

    fn program_of(&self, rank: u32) -> &Program {
        let mut end = 0;
        let has_it = |program: &&Program| {
            end += program.rank_count;
            rank < end
        };
        self.programs.iter().find(has_it).expect("every rank has a program")
    }
}

#[cfg(test)]
pub mod tests;
