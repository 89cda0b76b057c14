//! The pool as the scheduler sees it during one pass, and the sending of what that starts.

use std::collections::HashMap;

use muster_batch::{Step, TaskId};
use muster_cluster::{INTERACTIVE_CLASS, counted};

use super::fitting::{Fitter, NodeTally, consumed};
use super::{Archive, Desk, task_in, task_of};
use crate::placement::{Horizon, Offer, Plan, Room};
use crate::policy::{Attempt, Floor, Policy, Scheduler};
use crate::{Dispatch, Reason, Record, Share, ToNode};

/// A task that has been given its nodes.
pub struct Start {
    id: TaskId,
    plan: Plan,
    /// Of the plan's nodes, by their positions.
    names: HashMap<usize, String>,
    partition: String,
}

/// What running jobs have of all that is capped.
#[derive(Default)]
pub struct Tally {
    /// Jobs, slots and GPUs.
    pub users: HashMap<String, [u64; 3]>,
    pub classes: HashMap<String, u64>,
    arrays: HashMap<u64, u64>,
    resources: HashMap<String, u64>,
    pub nodes: Vec<NodeTally>,
}

pub struct Shop<'a> {
    desk: &'a Desk,
    pub offers: Vec<Offer<'a>>,
    pub tally: Tally,
    /// What each node will have to spare when the reserved job starts.
    spare: Option<Vec<Room>>,
    starts: Vec<Start>,
}

impl Tally {
    fn add(&mut self, record: &Record, step: Option<&Step>, shares: &[(usize, Share)]) {
        let class = step.and_then(|step| step.class.as_deref()).unwrap_or(INTERACTIVE_CLASS);
        let own = self.users.entry(record.job.user.clone()).or_default();
        own[0] += 1;
        *self.classes.entry(class.to_owned()).or_default() += 1;
        *self.arrays.entry(record.job.id.number).or_default() += u64::from(step.is_some());
        for (node, share) in shares {
            (own[1], own[2]) = (own[1] + u64::from(share.slots), own[2] + u64::from(share.gpus));
            let node = &mut self.nodes[*node];
            *node.class_slots.entry(class.to_owned()).or_default() += share.slots;
            let Some(step) = step else { continue };
            let only_for_nodes =
                step.node_resources.keys().filter(|it| !step.resources.contains_key(*it));
            for name in step.resources.keys().chain(only_for_nodes) {
                let amount = consumed(step, name, share.ranks.into());
                for sum in [
                    node.resources.entry(name.clone()).or_default(),
                    self.resources.entry(name.clone()).or_default(),
                ] {
                    *sum = sum.saturating_add(amount);
                }
            }
        }
    }
}

impl<'a> Shop<'a> {
    pub fn new(desk: &'a Desk) -> Shop<'a> {
        let mut offers = desk.offers();
        offers.iter_mut().for_each(|it| it.wanted_by = desk.requests.kept.get(it.name()).cloned());
        let tally = Tally { nodes: vec![NodeTally::default(); offers.len()], ..Tally::default() };
        let mut shop = Shop { desk, offers, tally, spare: None, starts: Vec::new() };
        for record in desk.jobs.values().filter(|record| record.ended_at_ms.is_none()) {
            let (id, shares) = (&record.job.id, shop.shares_of(record));
            let is_task = desk.batch.attempt_of(id.task()) == Some(id);
            if !shares.is_empty() {
                shop.tally.add(record, is_task.then(|| desk.batch.step_of(id.task())), &shares);
            }
        }
        shop
    }

    fn shares_of(&self, record: &Record) -> Vec<(usize, Share)> {
        let position = |name: &str| self.offers.binary_search_by(|it| it.name().cmp(name)).ok();
        let held = record.berths.iter().filter(|(_, berth)| !berth.is_over());
        held.filter_map(|(name, berth)| Some((position(name)?, berth.share))).collect()
    }

    pub fn fitter(&self, id: TaskId) -> Fitter<'a> {
        let batch = &self.desk.batch;
        let task = task_of(&batch.waiting[&id]);
        let mut fitter =
            Fitter::new(self.desk, batch.step_of(id), &batch.families[&id.job].filing.caller);
        fitter.limit_seconds = task.limit.hard_seconds;
        fitter.shunned = &task.refusing_nodes;
        fitter
    }

    /// The nodes as they are for this task.
    pub fn offers_for(&self, id: TaskId) -> Vec<Offer<'a>> {
        self.fitter(id).clamp(self.offers.clone(), &self.tally.nodes)
    }

    /// The cap that keeps a task back, as words that follow its name. Without `plan` it counts as small as can be.
    pub fn bar(&self, id: TaskId, plan: Option<&Plan>) -> Option<String> {
        let (batch, queueing) = (&self.desk.batch, &self.desk.rules.definition.queueing);
        let (record, step) = (&batch.waiting[&id], batch.step_of(id));
        let ranks = step.layout.least_ranks();
        let least = [(ranks, ranks * u64::from(step.threads.unwrap_or(1)))];
        let placed = plan.map(|it| {
            Vec::from_iter(it.shares.values().map(|it| (it.ranks.into(), it.slots.into())))
        });
        let shares = placed.as_deref().unwrap_or(&least);
        let needs =
            [1, shares.iter().map(|it| it.1).sum(), u64::from(step.gpus) * shares.len() as u64];

        let (user, class) = (&record.job.user, &task_of(record).class);
        let (caps, own) =
            (queueing.caps_of(user), self.tally.users.get(user).copied().unwrap_or_default());
        let capped = [(caps.jobs, "running job"), (caps.slots, "slot"), (caps.gpus, "GPU")];
        for (((cap, thing), had), need) in capped.into_iter().zip(own).zip(needs) {
            if let Some(cap) = cap.filter(|&cap| need > 0 && had + need > cap.into()) {
                return Some(format!(
                    "waits because {user} may have {}, and has {had}",
                    counted(cap, thing)
                ));
            }
        }
        let Some(rules) = batch.classes.get(class) else {
            return Some(format!("waits because the pool no longer has the class {class}"));
        };
        let is_full = |most: &u32, count: Option<&u64>| *count.unwrap_or(&0) >= u64::from(*most);
        if let Some(most) =
            rules.max_running.filter(|it| is_full(it, self.tally.classes.get(class)))
        {
            return Some(format!(
                "waits because the class {class} runs {} at a time",
                counted(most, "job")
            ));
        }
        let throttle =
            batch.families[&id.job].filing.plan.array.as_ref().and_then(|it| it.most_running);
        if let Some(most) = throttle.filter(|it| is_full(it, self.tally.arrays.get(&id.job))) {
            return Some(format!(
                "waits because its array runs {} at a time",
                counted(most, "task")
            ));
        }
        queueing.resources.iter().find_map(|(name, all)| {
            let need =
                shares.iter().fold(0_u64, |sum, it| sum.saturating_add(consumed(step, name, it.0)));
            let left = all.saturating_sub(*self.tally.resources.get(name).unwrap_or(&0));
            (need > left).then(|| format!("waits for {need} of {name}, of which {left} are free"))
        })
    }

    /// The nodes once `ended` have, or all jobs if that is `None`.
    fn after(&self, ended: Option<&[TaskId]>) -> Vec<Offer<'a>> {
        let mut offers = self.offers.clone();
        let Some(ended) = ended else {
            offers.iter_mut().for_each(|offer| offer.free = offer.whole);
            return offers;
        };
        let mut held =
            Vec::from_iter(offers.iter().map(|it| self.desk.nodes[it.name()].shares.clone()));
        for attempt in ended.iter().filter_map(|&id| self.desk.batch.attempt_of(id)) {
            let shares = self.desk.jobs.get(attempt).map(|record| self.shares_of(record));
            for (node, _) in shares.into_iter().flatten() {
                held[node].remove(attempt);
            }
        }
        offers
            .iter_mut()
            .zip(held)
            .for_each(|(offer, held)| offer.free = offer.whole.less(held.values()));
        for start in self.starts.iter().filter(|start| !ended.contains(&start.id)) {
            start
                .plan
                .shares
                .iter()
                .for_each(|(&node, share)| offers[node].free = offers[node].free.less([share]));
        }
        offers
    }
}

impl Floor<TaskId> for Shop<'_> {
    fn total_slots(&self) -> u64 {
        self.offers.iter().filter(|it| it.is_in_service()).map(|it| u64::from(it.whole.slots)).sum()
    }

    fn free_slots(&self) -> u64 {
        let open = self.offers.iter().filter(|it| it.is_in_service() && it.wanted_by.is_none());
        open.map(|offer| u64::from(offer.free.slots)).sum()
    }

    fn start(&mut self, &id: &TaskId, outlasts: bool) -> Attempt {
        if self.bar(id, None).is_some() {
            return Attempt::Barred;
        }
        let mut offers = self.offers_for(id);
        for (offer, spare) in
            offers.iter_mut().zip(self.spare.iter().flatten()).filter(|_| outlasts)
        {
            offer.free = offer.free.within(spare);
        }
        let Some((plan, partition)) = self.fitter(id).fit(&offers, Horizon::Now) else {
            return Attempt::NoRoom;
        };
        if self.bar(id, Some(&plan)).is_some() {
            return Attempt::Barred;
        }
        let (shares, mut names) = (Vec::from_iter(plan.shares.clone()), HashMap::new());
        for (node, share) in &shares {
            self.offers[*node].free = self.offers[*node].free.less([share]);
            names.insert(*node, self.offers[*node].name().to_owned());
            self.spare
                .iter_mut()
                .filter(|_| outlasts)
                .for_each(|it| it[*node] = it[*node].less([share]));
        }
        let batch = &self.desk.batch;
        self.tally.add(&batch.waiting[&id], Some(batch.step_of(id)), &shares);
        self.starts.push(Start { id, plan, names, partition });
        Attempt::Started(shares.iter().map(|(_, share)| u64::from(share.slots)).sum())
    }

    fn reserve(&mut self, &id: &TaskId, running: &[TaskId]) -> Option<usize> {
        let fitter = Some(self.fitter(id)).filter(|_| self.bar(id, None).is_none())?;
        let spare_after = |ended| {
            let offers = self.after(ended);
            let (plan, _) = fitter.fit(&fitter.clamp(offers.clone(), &[]), Horizon::Now)?;
            let rooms = offers.iter().enumerate();
            Some(Vec::from_iter(rooms.map(|(node, offer)| offer.free.less(plan.shares.get(&node)))))
        };
        // Runs have no limit, so they are counted on to end only if nothing else will do.
        let at_last = spare_after(None)?;
        let counts = Vec::from_iter(0..=running.len());
        let count = counts.partition_point(|&count| spare_after(Some(&running[..count])).is_none());
        let spare = running.get(..count).and_then(|ended| spare_after(Some(ended)));
        self.spare = Some(spare.unwrap_or(at_last));
        Some(count.min(running.len()))
    }
}

impl Desk {
    pub(super) fn pass(&mut self) -> Vec<Start> {
        let mut scheduler =
            std::mem::replace(&mut self.batch.scheduler, Scheduler::new(Policy::Default));
        let mut shop = Shop::new(self);
        scheduler.pass(self.clock.wall_ms, &mut shop);
        let starts = shop.starts;
        self.batch.scheduler = scheduler;
        starts
    }

    pub(super) fn dispatch(&mut self, start: Start, archive: &impl Archive) {
        let Start { id, plan, names, partition } = start;
        let mut record = self.batch.waiting.remove(&id).expect("only a task that waits is started");
        let Some(mut payload) = archive.payload(id.job) else {
            record.learn(
                Some(125),
                Some(Reason::CannotStart {
                    cause: "its script cannot be read from the store".into(),
                }),
            );
            return self.close_unstarted(record);
        };
        record.job.partition = partition;
        let placement = self.issue_tickets(&mut record, &plan, &names);
        let (user, origin) = (record.job.user.clone(), record.job.origin.clone());
        let lead = &self.nodes[&placement.nodes[0].0.name];
        let (line, task) = (lead.line.expect("a node in service has a line"), task_in(&mut record));
        task.nodes = placement.nodes.iter().map(|(endpoint, _)| endpoint.name.clone()).collect();
        task.life = lead.member.profile.life.clone();

        let command = payload.commands.swap_remove(id.step.unwrap_or(0) as usize);
        let queueing = &self.rules.definition.queueing;
        let scratch = |name: &String| &self.nodes[name].member.profile.inventory.scratch;
        let dispatch = Dispatch {
            has_unlike_scratch: task.nodes.iter().any(|it| scratch(it) != scratch(&task.nodes[0])),
            id,
            user,
            origin,
            nodes: placement.nodes,
            turns: placement.turns,
            task: task.clone(),
            step: self.batch.step_of(id).clone(),
            script: payload.script,
            environment: if command.copies_environment { payload.environment } else { Vec::new() },
            command,
            file_mask: payload.file_mask,
            staging: payload.staging,
            before_job: queueing.before_job.clone(),
            after_job: queueing.after_job.clone(),
        };
        if dispatch.step.notification.on_start && dispatch.task.false_starts == 0 {
            self.write_letter(&record);
        }
        self.batch.running.insert(id, record.job.id.clone());
        self.touched.insert(record.job.id.clone());
        self.enter(record);
        // After a loss of power, a start that was not on disk would be made a second time.
        self.changes.must_last = true;
        self.order(line, ToNode::Start(Box::new(dispatch)));
    }
}
