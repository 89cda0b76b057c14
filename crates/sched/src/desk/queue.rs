//! Runs that ask for nodes: placed at once, refused, or kept waiting in the order in which they came.
//!
//! After a change they are judged anew, in a round. A long round is spread over several turns, so
//! that the desk goes on answering.

use std::collections::{HashMap, VecDeque};

use muster_cluster::{Caller, counted};
use muster_job::MAX_RANKS;
use muster_seal::Line;

use super::Desk;
use super::batch::Excess;
use crate::placement::{self, Horizon, Offer, Plan};
use crate::{Answer, Demand, JobId, Record, Share};

const MAX_WAITING_RUNS: usize = 10_000;
/// What one user's waiting runs may have together, of parts and of names of nodes.
const MAX_WAITING_PARTS: usize = 10_000;
const MAX_WAITING_NAMES: usize = 200_000;
/// How many nodes a round may have to look at: for one user's waiting runs, and for all.
const MAX_OWN_CHOICES: usize = 2_000_000;
const MAX_ALL_CHOICES: usize = 10_000_000;
/// A turn judges no further run once it has looked at this many nodes.
const EFFORT_PER_TURN: usize = 200_000;
/// While no slot is to be had, only so many runs have what they wait for kept up to date.
const MOST_EXPLAINED: usize = 100;

pub struct Request {
    pub line: Line,
    /// Its job has the number 0 until it is placed, or starts to wait.
    pub record: Record,
    pub caller: Caller,
    demand: Demand,
    name_count: usize,
    /// How many times its placement goes through the pool's nodes.
    pass_count: usize,
    waits: bool,
}

#[derive(Default)]
pub struct Queue {
    /// Those that this round has judged. All of them came before the others.
    judged: VecDeque<Request>,
    unjudged: VecDeque<Request>,
    /// How many of those were there when the round began.
    left_count: usize,
    /// The nodes that judged runs wait for, each with the first that does.
    pub kept: HashMap<String, JobId>,
}

enum Verdict {
    /// With the names of the plan's nodes, by their positions.
    Fits(Plan, HashMap<usize, String>),
    Later(String),
    /// It waits as before.
    Unchanged,
    Never(String),
}

impl Request {
    pub fn new(line: Line, record: Record, caller: Caller, demand: Demand, waits: bool) -> Request {
        let (name_count, pass_count) = (demand.names().count(), demand.open_part_count().max(1));
        Request { line, record, caller, demand, name_count, pass_count, waits }
    }

    /// Gives its job a number, if it has none. A run that is refused at once uses none up.
    fn number(&mut self, last_number: &mut u64) -> &JobId {
        if self.record.job.id.number == 0 {
            *last_number += 1;
            self.record.job.id.number = *last_number;
        }
        &self.record.job.id
    }
}

impl Queue {
    /// In the order in which they came.
    pub fn iter(&self) -> impl Iterator<Item = &Request> {
        self.judged.iter().chain(&self.unjudged)
    }

    fn len(&self) -> usize {
        self.judged.len() + self.unjudged.len()
    }
}

impl Desk {
    pub(super) fn enqueue(&mut self, request: Request) -> Result<(), String> {
        let (mut parts, mut names) = (request.demand.parts.len(), request.name_count);
        let (mut own_passes, mut all_passes) = (0, 0);
        for other in self.requests.iter() {
            all_passes += other.pass_count;
            if other.caller.name == request.caller.name {
                parts += other.demand.parts.len();
                names += other.name_count;
                own_passes += other.pass_count;
            }
        }
        let node_count = self.nodes.len().max(1);
        let is_long = self.requests.len() >= MAX_WAITING_RUNS
            || own_passes >= MAX_OWN_CHOICES / node_count
            || all_passes >= MAX_ALL_CHOICES / node_count;
        if is_long && request.waits {
            return Err("too many runs wait already; try again when some have started".to_owned());
        }
        if parts > MAX_WAITING_PARTS || names > MAX_WAITING_NAMES {
            return Err(format!(
                "your runs that wait can have {MAX_WAITING_PARTS} groups of ranks and name \
                 {MAX_WAITING_NAMES} nodes in all; try again when some have started"
            ));
        }
        self.requests.unjudged.push_back(request);
        Ok(())
    }

    pub(super) fn take_request(&mut self, is_it: impl Fn(&Request) -> bool) -> Option<Request> {
        let position = self.requests.iter().position(is_it)?;
        self.has_new_room = true;
        match position.checked_sub(self.requests.judged.len()) {
            Some(position) => self.requests.unjudged.remove(position),
            None => self.requests.judged.remove(position),
        }
    }

    /// Whether the next turn has runs to judge, even if nothing arrives.
    pub(super) fn has_runs_to_judge(&self) -> bool {
        !self.requests.unjudged.is_empty() || (self.has_new_room && self.requests.len() > 0)
    }

    pub(super) fn place_requests(&mut self) {
        let mut queue = std::mem::take(&mut self.requests);
        // A round is finished first, or changes that keep coming would starve its last runs.
        let is_amid = queue.left_count > 0 && !queue.unjudged.is_empty();
        if !is_amid && std::mem::take(&mut self.has_new_room) {
            queue.judged.append(&mut queue.unjudged);
            queue = Queue { left_count: queue.len(), unjudged: queue.judged, ..Queue::default() };
        }
        let is_mustering = self.is_mustering();
        for (mut request, verdict) in self.judge_some(&mut queue) {
            *self.own_job(request.line) = Some(request.record.job.id.clone());
            match verdict {
                _ if self.is_stopping => {
                    self.answer(request.line, Answer::Refused("the pool is stopping".to_owned()))
                }
                Verdict::Fits(plan, names) => self.start(request, &plan, &names),
                Verdict::Unchanged => queue.judged.push_back(request),
                _ if is_mustering => queue.judged.push_back(request),
                Verdict::Never(lack) => self.answer(request.line, Answer::Refused(lack)),
                Verdict::Later(lack) if !request.waits => {
                    self.answer(request.line, Answer::Busy(lack))
                }
                Verdict::Later(lack) => {
                    if request.record.lack.replace(lack.clone()).is_none() {
                        let job = request.record.job.id.clone();
                        self.answer(request.line, Answer::Waiting { job, lack });
                    }
                    queue.judged.push_back(request);
                }
            }
        }
        self.requests = queue;
    }

    pub(super) fn offers(&self) -> Vec<Offer<'_>> {
        let minutes = self.rules.definition.load_average_minutes;
        self.nodes.values().map(|node| node.offer(minutes)).collect()
    }

    /// Takes as many of the unjudged runs as one turn has time for.
    fn judge_some(&mut self, queue: &mut Queue) -> Vec<(Request, Verdict)> {
        if queue.unjudged.is_empty() {
            return Vec::new();
        }
        let (mut offers, mut last_number) = (self.offers(), self.last_number);
        offers.iter_mut().for_each(|it| it.wanted_by = queue.kept.get(it.name()).cloned());
        let (mut verdicts, mut effort, mut is_full) = (Vec::new(), 0, false);
        while effort < EFFORT_PER_TURN
            && let Some(mut request) = queue.unjudged.pop_front()
        {
            queue.left_count = queue.left_count.saturating_sub(1);
            let is_far_back = queue.judged.len() + verdicts.len() >= MOST_EXPLAINED;
            if is_full && is_far_back && request.record.lack.is_some() {
                verdicts.push((request, Verdict::Unchanged));
                continue;
            }
            let passes = request.pass_count + self.rules.partitions.len();
            effort += offers.len() * passes + request.name_count;
            let verdict = self.judge(&mut request, &mut offers, &mut last_number);
            // Caps count only the runs that have been started, which happens after this loop.
            if matches!(verdict, Verdict::Fits(..))
                && self.limits_on_runs(&request.caller).is_some()
            {
                effort = EFFORT_PER_TURN;
            }
            verdicts.push((request, verdict));
            is_full = !offers.iter().any(|offer| offer.takes(&Share::default()));
        }
        let kept =
            |offer: &Offer| offer.wanted_by.clone().map(|job| (offer.name().to_owned(), job));
        queue.kept = offers.iter().filter_map(kept).collect();
        self.last_number = last_number;
        verdicts
    }

    /// Takes from `offers` what the request gets, or keeps from later ones what it waits for.
    fn judge(&self, request: &mut Request, offers: &mut [Offer], last_number: &mut u64) -> Verdict {
        let demand = &request.demand;
        let mut scopes = match self.rules.scopes(demand, &request.caller, offers) {
            Ok(scopes) => scopes,
            Err(reason) => return Verdict::Never(reason),
        };
        let caller = request.caller.clone();
        let limits = self.limits_on_runs(&caller);
        let clamped = limits.as_ref().map(|limits| limits.clamp(offers));
        let seen = clamped.as_deref().unwrap_or(offers);
        let attempt = |horizon| self.rules.place(demand, &scopes, seen, horizon);
        let explain = |part: usize, horizon| {
            let lack = placement::explain(demand, part, &scopes[part], seen, horizon);
            let has_islands = self.rules.partitions.iter().any(|partition| partition.island);
            match has_islands && placement::place(demand, &scopes, seen, horizon).is_ok() {
                true => lack + "\n  that room is in several partitions which a run never spans",
                false => lack,
            }
        };
        let is_free = |plan: &Plan| plan.shares.iter().all(|(&it, share)| seen[it].takes(share));
        let plan = match attempt(Horizon::Now).map_err(|part| (part, attempt(Horizon::Emptied))) {
            Ok(plan) => plan,
            // Parts can be in each other's way on the least loaded nodes, and fit on others.
            Err((_, Ok(plan))) if is_free(&plan) => plan,
            Err((part, wanted)) => {
                if wanted.is_err()
                    && let Err(part) = attempt(Horizon::Ever)
                {
                    return Verdict::Never(explain(part, Horizon::Ever));
                }
                let lack = explain(part, Horizon::Now);
                if request.waits {
                    let job = request.number(last_number);
                    // One that waits for a node to come back keeps nothing meanwhile.
                    for &node in wanted.iter().flat_map(|plan| plan.shares.keys()) {
                        offers[node].wanted_by.get_or_insert_with(|| job.clone());
                    }
                }
                return Verdict::Later(lack);
            }
        };
        if plan.turns.iter().map(|it| u64::from(it.1)).sum::<u64>() > MAX_RANKS.into() {
            return Verdict::Never(format!("a run has at most {}", counted(MAX_RANKS, "rank")));
        }
        match limits.and_then(|limits| limits.excess(&plan)) {
            Some(Excess::Always(reason)) => return Verdict::Never(reason),
            Some(Excess::Now(reason)) => {
                request.waits.then(|| request.number(last_number).number);
                return Verdict::Later(reason);
            }
            None => {}
        }
        let mut names = HashMap::new();
        for (&node, share) in &plan.shares {
            offers[node].free = offers[node].free.less([share]);
            names.insert(node, offers[node].name().to_owned());
        }
        request.number(last_number);
        request.record.job.partition = scopes.swap_remove(0).partition;
        Verdict::Fits(plan, names)
    }
}
