//! A scheduler, its floor and a clock.

use std::collections::{BTreeMap, BTreeSet};

use muster_sched::policy::{Attempt, Candidate, Floor, Policy, Scheduler};

pub const SECOND: u64 = 1000;
pub const HOUR: u64 = 3600 * SECOND;
pub const DAY: u64 = 24 * HOUR;

pub fn job(user: &str, slots: u64, limit_ms: Option<u64>) -> Candidate {
    let user = user.to_owned();
    Candidate {
        user,
        slots,
        limit_ms,
        since_ms: 0,
        class_priority: 0,
        user_priority: 50,
        kind: slots,
    }
}

pub struct Site {
    pub scheduler: Scheduler<usize>,
    pub room: Room,
}

#[derive(Default)]
pub struct Room {
    pub now_ms: u64,
    /// Each job's start, in their order.
    pub starts: Vec<(usize, u64)>,
    pub barred: BTreeSet<usize>,
    pub calls: usize,
    /// Each job's slots and run time.
    jobs: Vec<(u64, u64)>,
    ends: BTreeMap<(u64, usize), u64>,
    total_slots: u64,
    spare_slots: u64,
}

impl Site {
    pub fn new(total_slots: u64) -> Site {
        Site {
            scheduler: Scheduler::new(Policy::Default),
            room: Room { total_slots, ..Room::default() },
        }
    }

    pub fn submit(&mut self, candidate: Candidate, run_ms: u64) -> usize {
        let key = self.room.jobs.len();
        self.room.jobs.push((candidate.slots, run_ms));
        self.scheduler.submit(key, Candidate { since_ms: self.room.now_ms, ..candidate });
        key
    }

    /// Lets time go by, with a pass now and after each end.
    pub fn run_for(&mut self, duration_ms: u64) {
        let until_ms = self.room.now_ms + duration_ms;
        self.scheduler.pass(self.room.now_ms, &mut self.room);
        while let Some(first) =
            self.room.ends.first_entry().filter(|first| first.key().0 <= until_ms)
        {
            let ((end_ms, key), _) = first.remove_entry();
            self.room.now_ms = end_ms;
            self.scheduler.finish(&key, end_ms, true);
            self.scheduler.pass(end_ms, &mut self.room);
        }
        self.room.now_ms = until_ms;
    }

    pub fn started_at(&self, key: usize) -> Option<u64> {
        self.room.starts.iter().find(|start| start.0 == key).map(|start| start.1)
    }

    pub fn order(&self) -> Vec<usize> {
        self.room.starts.iter().map(|start| start.0).collect()
    }
}

impl Floor<usize> for Room {
    fn total_slots(&self) -> u64 {
        self.total_slots
    }

    fn free_slots(&self) -> u64 {
        self.total_slots - self.ends.values().sum::<u64>()
    }

    fn start(&mut self, &key: &usize, outlasts: bool) -> Attempt {
        self.calls += 1;
        let (slots, run_ms) = self.jobs[key];
        if self.barred.contains(&key) {
            return Attempt::Barred;
        }
        if slots > self.free_slots() || outlasts && slots > self.spare_slots {
            return Attempt::NoRoom;
        }
        self.spare_slots -= if outlasts { slots } else { 0 };
        self.ends.insert((self.now_ms + run_ms, key), slots);
        self.starts.push((key, self.now_ms));
        Attempt::Started(slots)
    }

    fn reserve(&mut self, &key: &usize, running: &[usize]) -> Option<usize> {
        self.calls += 1;
        let freed =
            |ended: usize| running[..ended].iter().map(|&key| self.jobs[key].0).sum::<u64>();
        let spare = |ended| (self.free_slots() + freed(ended)).checked_sub(self.jobs[key].0);
        let found = (0..=running.len()).find_map(|ended| Some((ended, spare(ended)?)));
        let (ended, spare_slots) = found.filter(|_| !self.barred.contains(&key))?;
        self.spare_slots = spare_slots;
        Some(ended)
    }
}
