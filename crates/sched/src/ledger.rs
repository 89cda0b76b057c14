//! A node's own books, which have the last word on its slots.

use std::collections::{BTreeMap, HashMap, VecDeque};

use muster_cluster::{Grant, Inventory};
use serde::{Deserialize, Serialize};

use crate::placement::Room;
use crate::{FromNode, Holding, JobId, Profile, Report, ShareEnd, Standing, Ticket};

/// While the manager is away, a node remembers the ends of this many jobs for it.
const MAX_UNNOTED_ENDS: usize = 10_000;

/// Why a node does not honour a ticket.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// The desk knew too little, and a new ticket may do.
    #[error("{0}")]
    Stale(String),
    /// This node will not do for this run.
    #[error("{0}")]
    Unfit(String),
    /// It has not answered, though its desk may not know yet that it is down. No node says this.
    #[error("{0}")]
    Unreachable(String),
}

/// What runs on a node, and what has ended there without the manager knowing.
pub struct Ledger {
    profile: Profile,
    incarnation: u64,
    /// What the node offers. Lowering it ends no job.
    pub standing: Standing,
    held: BTreeMap<JobId, (Holding, Grant)>,
    /// The jobs whose tickets have been claimed, until those expire.
    spent: BTreeMap<JobId, u64>,
    unnoted: VecDeque<ShareEnd>,
}

impl Ledger {
    /// `incarnation` must differ from that of every earlier daemon on the node.
    pub fn new(profile: Profile, incarnation: u64, standing: Standing) -> Ledger {
        let (held, spent, unnoted) = Default::default();
        Ledger { profile, incarnation, standing, held, spent, unnoted }
    }

    /// What the node says of itself.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Replaces that.
    pub fn set_profile(&mut self, profile: Profile) {
        self.profile = profile;
    }

    /// What to say on a new line to a desk.
    pub fn greeting(&self, report: Report) -> Vec<FromNode> {
        let hello = FromNode::Hello {
            profile: Box::new(self.profile.clone()),
            incarnation: self.incarnation,
            standing: self.standing.clone(),
        };
        let ends = self.unnoted.iter().map(|end| FromNode::Ended(Box::new(end.clone())));
        let holdings = self.held.values().map(|(holding, _)| holding.clone()).collect();
        [hello].into_iter().chain(ends).chain([FromNode::Holdings(holdings, report)]).collect()
    }

    /// Honours a ticket, and says what its job gets. It avoids processors that `is_taken` by others.
    pub fn admit(
        &mut self,
        ticket: &Ticket,
        clock_ms: u64,
        is_taken: impl Fn(u32) -> bool,
    ) -> Result<Grant, Refusal> {
        let stale = |words: &str| Err(Refusal::Stale(words.to_owned()));
        if ticket.node != self.profile.endpoint.name {
            return Err(Refusal::Unfit(format!("the ticket is for {}", ticket.node)));
        }
        if !ticket.validity.holds(self.incarnation, clock_ms) {
            return stale("its daemon has restarted, or the ticket has expired");
        }
        let Some(holding @ Holding { job, share }) = &ticket.holding else {
            return Ok(self.grant_of(Vec::new(), None, 0));
        };
        self.spent.retain(|_, until_ms| clock_ms < *until_ms);
        let has_ended = self.unnoted.iter().any(|end| end.holding.job.id == job.id);
        if self.held.contains_key(&job.id) || self.spent.contains_key(&job.id) || has_ended {
            return stale("it has had this job already");
        }
        if let Some(obstacle) = self.standing.obstacle() {
            return stale(&format!("it {obstacle}"));
        }
        let shares = self.held.values().map(|(holding, _)| &holding.share);
        if !Room::of(&self.standing, &self.profile.inventory).less(shares).takes(share) {
            return stale("another job has taken the room");
        }
        let cpus = if share.exclusive { Vec::new() } else { self.pick_cpus(share.slots, is_taken) };
        let grant = self.grant_of(cpus, share.memory_bytes, share.gpus);
        self.spent.insert(job.id.clone(), ticket.validity.until_ms);
        self.restore(holding.clone(), grant.clone());
        Ok(grant)
    }

    /// Enters a job that an earlier daemon admitted.
    pub fn restore(&mut self, holding: Holding, grant: Grant) {
        self.held.insert(holding.job.id.clone(), (holding, grant));
    }

    /// Takes back an admission that came to nothing, and of which no desk has heard.
    pub fn cancel(&mut self, job: &JobId) {
        self.held.remove(job);
    }

    /// Frees a job's share. If too many ends wait for the manager, it gives the one that it forgets.
    pub fn end(&mut self, end: ShareEnd) -> Option<JobId> {
        self.held.remove(&end.holding.job.id);
        self.unnoted.push_back(end);
        let is_full = self.unnoted.len() > MAX_UNNOTED_ENDS;
        is_full.then(|| self.unnoted.pop_front()).flatten().map(|end| end.holding.job.id)
    }

    /// Forgets an end that the manager has noted.
    pub fn forget(&mut self, job: &JobId) {
        let position = self.unnoted.iter().position(|end| end.holding.job.id == *job);
        position.and_then(|position| self.unnoted.remove(position));
    }

    /// What runs there.
    pub fn holdings(&self) -> impl Iterator<Item = &(Holding, Grant)> {
        self.held.values()
    }

    /// Those that fewest jobs have. A node with more slots than processors must share some.
    fn pick_cpus(&self, count: u32, is_taken: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut holders = HashMap::<u32, u32>::new();
        for &cpu in self.held.values().flat_map(|(_, grant)| &grant.cpus) {
            *holders.entry(cpu).or_default() += 1;
        }
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for &cpu in &self.profile.inventory.cpus {
            let is_wanted = chosen.len() < count as usize && !holders.contains_key(&cpu);
            if is_wanted && !is_taken(cpu) { chosen.push(cpu) } else { others.push(cpu) }
        }
        others.sort_by_key(|cpu| holders.get(cpu));
        chosen.extend(others);
        chosen.truncate(count as usize);
        chosen.sort_unstable();
        chosen
    }

    fn grant_of(&self, cpus: Vec<u32>, memory_bytes: Option<u64>, gpu_count: u32) -> Grant {
        let Inventory { gpus: all, .. } = &self.profile.inventory;
        let mut grant = Grant { cpus, memory_bytes, ..Grant::default() };
        for gpu in all {
            let mut held = self.held.values().flat_map(|(_, grant)| &grant.gpus);
            match grant.gpus.len() < gpu_count as usize && !held.any(|it| it.id == gpu.id) {
                true => grant.gpus.push(gpu.clone()),
                false => grant.withheld_gpus.push(gpu.clone()),
            }
        }
        grant
    }
}
