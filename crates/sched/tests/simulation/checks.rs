//! What must hold. Each check looks at what really runs, and at what desks show to anyone.

use std::collections::BTreeSet;

use muster_sched::{Desk, JobId, NodeState, Reason, Record, Standing};

use crate::client::{LONGEST_RUN_MS, Step, user_of};
use crate::machine::{Machine, name_of};
use crate::network::NODE_COUNT;
use crate::truth::{Fate, Truth};
use crate::world::World;

/// The first waiting run may turn to other nodes a few times, and waits for their jobs each time.
const LONGEST_WAIT_AS_FIRST_MS: u64 = 4 * LONGEST_RUN_MS;

/// For a node that has just admitted `job`. What it offers may shrink later.
pub fn nothing_is_booked_twice(machine: &Machine, job: &JobId, standing: &Standing) {
    let shares = Vec::from_iter(machine.wardens.values().map(|warden| warden.holding.share));
    let slots: u32 = shares.iter().map(|share| share.slots).sum();
    assert!(slots <= standing.slots, "slots are booked twice: {shares:?} in {standing:?}");
    let is_alone = shares.len() == 1 || !shares.iter().any(|share| share.exclusive);
    assert!(is_alone, "an exclusive job has company: {shares:?}");
    let newest = &machine.wardens[job];
    let memory_bytes: u64 = shares.iter().flat_map(|share| share.memory_bytes).sum();
    let fits = newest.holding.share.memory_bytes.is_none() || memory_bytes <= standing.memory_bytes;
    assert!(fits, "memory is booked twice: {shares:?} in {standing:?}");
    let gpus = machine.wardens.values().flat_map(|warden| &warden.grant.gpus);
    let distinct = BTreeSet::from_iter(gpus.map(|gpu| &gpu.id));
    let wanted: u32 = shares.iter().map(|share| share.gpus).sum();
    assert_eq!(distinct.len(), wanted as usize, "a GPU is booked twice: {shares:?}");
}

pub fn no_claim_was_refused(truth: &Truth) {
    assert_eq!(truth.counts.get("a claim is refused"), None, "claims were refused");
}

#[derive(Default)]
pub struct StarvationWatch {
    first: Option<JobId>,
    since_ms: u64,
}

impl StarvationWatch {
    pub fn look(&mut self, world: &World) {
        let waiting = world.clients.iter().filter(|client| client.step == Step::Waiting);
        let (first, now_ms) = (waiting.filter_map(|it| it.job.clone()).min(), world.around.now_ms);
        if first.is_none() || first != self.first {
            (self.first, self.since_ms) = (first, now_ms);
        }
        assert!(now_ms - self.since_ms < LONGEST_WAIT_AS_FIRST_MS, "{:?} starves", self.first);
    }
}

fn desks(world: &World) -> impl Iterator<Item = &Desk> {
    let daemons = world.machines.iter().flat_map(|machine| &machine.daemon);
    world.manager.iter().chain(daemons.flat_map(|it| &it.load_server)).map(|it| &it.desk)
}

pub fn nodes_are_in_service_unless_drained(world: &World) {
    for views in desks(world).map(Desk::node_views) {
        assert_eq!(views.len(), NODE_COUNT, "a node has not come back");
        for (node, view) in views.iter().enumerate() {
            let is_drained = world.around.truth.drains.get(&node).copied();
            let is_drained = is_drained.unwrap_or(view.state == NodeState::Drained);
            let state = if is_drained { NodeState::Drained } else { NodeState::Up };
            assert_eq!(view.state, state, "of {}", name_of(node));
        }
    }
}

/// What is still going on. If that never ends, a run starves, a killed job lives, or a slot has leaked.
pub fn unrest(world: &World) -> Option<String> {
    if let Some(client) = world.clients.first() {
        return Some(format!("a run is not over: {client:?}"));
    }
    let task_count = world.manager.as_ref().map_or(0, |it| it.desk.waiting_task_count());
    if task_count + world.submitters.len() > 0 {
        return Some("a batch job waits, or has no answer".to_owned());
    }
    for machine in &world.machines {
        let held = machine.daemon.iter().flat_map(|daemon| daemon.ledger.holdings());
        let mut jobs = held.map(|it| &it.0.job.id).chain(machine.wardens.keys());
        if let Some(job) = jobs.next().or(machine.ends.keys().next()) {
            return Some(format!("{} still has job {job}, or its end", name_of(machine.node)));
        }
    }
    for desk in desks(world) {
        if let Some(record) = desk.live_jobs().next() {
            return Some(format!("a desk still shows {record:?}"));
        }
        if let Some(view) = desk.node_views().iter().find(|view| !view.shares.is_empty()) {
            return Some(format!("a desk has leaked slots: {view:?}"));
        }
    }
    (!world.around.network.is_quiet()).then(|| "messages are under way".to_owned())
}

pub fn history_is_true(world: &World) {
    let records = &world.store.tables.jobs;
    for record in records.values() {
        assert!(record.is_settled() && record.ended_at_ms.is_some(), "never ended: {record:?}");
    }
    let fates = world.around.truth.fates.iter();
    for (job, fate) in fates.filter(|(_, fate)| !fate.nodes.is_empty() && !fate.is_blurred) {
        let record = records.get(job).unwrap_or_else(|| panic!("job {job} has no record"));
        assert!(is_true(record, fate), "the history is wrong:\n{record:?}\n{fate:?}");
    }
}

fn is_true(record: &Record, fate: &Fate) -> bool {
    let has_status = fate.ends.iter().any(|end| end.status.is_some());
    let reasons = Vec::from_iter(fate.ends.iter().flat_map(|end| &end.reason));
    let is_cause = |it: &Reason| matches!(it, Reason::Killed { .. } | Reason::OutOfMemory { .. });
    let has_right_reason = match &record.reason {
        Some(Reason::Killed { .. }) if fate.may_die => true,
        Some(reason) if is_cause(reason) => reasons.contains(&reason),
        _ if reasons.iter().any(|reason| is_cause(reason)) => false,
        Some(lost @ Reason::Lost { .. }) => reasons.contains(&lost),
        _ if reasons.iter().any(|reason| matches!(reason, Reason::Lost { .. })) => false,
        reason => reason.is_some() == record.status.is_none(),
    };
    has_right_reason
        && (record.status == fate.status || (record.status.is_none() && !has_status))
        && record.job.user == user_of(fate.client)
        && record.berths.keys().eq(&fate.nodes)
        && record.usage().cpu_seconds
            == fate.ends.iter().map(|it| it.usage.cpu_seconds).sum::<f64>()
}
