//! Which waiting job starts next. The manager and `muster simulate` run this same code, each over a
//! [`Floor`] of its own. Times are milliseconds on any one clock.

mod account;
mod forecast;
mod lanes;
mod pass;
mod rank;
mod shortlist;

use std::collections::BTreeMap;
use std::ops::Range;

use account::Account;
use lanes::{Lanes, Shape};
use shortlist::Shortlist;

/// A way to order and backfill jobs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Policy {
    /// In the order of arrival, and nothing passes the first.
    Fcfs,
    /// The same, but later jobs start if they do not delay the first.
    Easy,
    /// muster's own.
    #[default]
    Default,
}

/// What the scheduler knows of a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidate {
    /// Whose it is.
    pub user: String,
    /// The fewest slots with which it starts.
    pub slots: u64,
    /// Its time limit, if it has one.
    pub limit_ms: Option<u64>,
    /// Since when it could have started.
    pub since_ms: u64,
    /// Its class's priority. A higher one goes first, but starves nobody.
    pub class_priority: i32,
    /// Its place among its user's own jobs, highest first. It is usually 50.
    pub user_priority: u8,
    /// One user's jobs of one kind fit, or do not, alike.
    pub kind: u64,
}

/// What has come of an attempt to start a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    /// It runs, with this many slots.
    Started(u64),
    /// It would, if some jobs ended.
    NoRoom,
    /// A cap or an absent node keeps it back, so nothing is to be kept free for it.
    Barred,
}

/// The machines, during one pass.
pub trait Floor<Key> {
    /// The slots of the nodes that are in service.
    fn total_slots(&self) -> u64;
    /// Those that no job has. A job that needs more cannot start.
    fn free_slots(&self) -> u64;
    /// Starts a job if it fits. One that `outlasts` the reservation must leave that its room.
    fn start(&mut self, job: &Key, outlasts: bool) -> Attempt;
    /// Keeps room for `job`, for when the first so many of `running` have ended. It gives the fewest
    /// that will do, or `None` if none will, or the job is barred. One reservation is made in a pass.
    fn reserve(&mut self, job: &Key, running: &[Key]) -> Option<usize>;
}

/// The jobs that could start, and those that run.
pub struct Scheduler<Key> {
    policy: Policy,
    /// Each user's place in `accounts`.
    users: BTreeMap<String, usize>,
    accounts: Vec<Account>,
    lanes: Lanes<Key>,
    shortlist: Shortlist,
    running: BTreeMap<Key, Running>,
    passes: u64,
}

struct Running {
    /// With the slots that it really has.
    shape: Shape,
    started_at_ms: u64,
    predicted_ms: Option<u64>,
}

impl<Key: Ord + Clone> Scheduler<Key> {
    /// One with no jobs.
    pub fn new(policy: Policy) -> Self {
        Scheduler {
            policy,
            users: BTreeMap::new(),
            accounts: Vec::new(),
            lanes: Lanes::new(),
            shortlist: Shortlist::default(),
            running: BTreeMap::new(),
            passes: 0,
        }
    }

    /// A job can start from now on.
    pub fn submit(&mut self, job: Key, candidate: Candidate) {
        self.withdraw(&job);
        let since_ms = candidate.since_ms;
        let shape = self.shape_of(candidate);
        self.lanes.insert(job, shape, since_ms);
        self.relist(shape.user);
    }

    /// A job that waited no longer does. One that is not known is ignored.
    pub fn withdraw(&mut self, job: &Key) {
        if let Some(shape) = self.lanes.remove(job) {
            self.relist(shape.user);
        }
    }

    /// A job runs that no pass has started, or one that runs has a new limit.
    pub fn adopt(&mut self, job: Key, candidate: Candidate, started_at_ms: u64) {
        self.withdraw(&job);
        let shape = self.shape_of(candidate);
        match self.running.get_mut(&job) {
            Some(running) => running.shape.limit_ms = shape.limit_ms,
            None => self.begin(job, shape, started_at_ms),
        }
    }

    /// A job has ended. Only one that `has_run_its_course` tells how long its user's jobs take.
    pub fn finish(&mut self, job: &Key, now_ms: u64, has_run_its_course: bool) {
        let Some(Running { shape, started_at_ms, .. }) = self.running.remove(job) else { return };
        let account = &mut self.accounts[shape.user];
        account.release(shape.slots, now_ms);
        if has_run_its_course {
            account.remember(shape, now_ms.saturating_sub(started_at_ms));
        }
        self.relist(shape.user);
    }

    /// Counts a job that ran before this scheduler's time. Such jobs come in the order of their ends.
    pub fn charge(&mut self, user: String, slots: u64, time_ms: Range<u64>) {
        let user = self.place_of(user);
        self.accounts[user].take(slots, time_ms.start);
        self.accounts[user].release(slots, time_ms.end);
        self.relist(user);
    }

    /// Whether no job waits.
    pub fn is_idle(&self) -> bool {
        self.lanes.count() == 0
    }

    fn begin(&mut self, job: Key, shape: Shape, started_at_ms: u64) {
        let account = &mut self.accounts[shape.user];
        account.take(shape.slots, started_at_ms);
        let predicted_ms = account.predict(&shape).map(|prediction| prediction.longest_ms);
        self.running.insert(job, Running { shape, started_at_ms, predicted_ms });
        self.relist(shape.user);
    }

    fn shape_of(&mut self, candidate: Candidate) -> Shape {
        let Candidate { user, slots, limit_ms, class_priority, user_priority, kind, .. } =
            candidate;
        Shape { slots, limit_ms, user: self.place_of(user), class_priority, user_priority, kind }
    }

    fn place_of(&mut self, user: String) -> usize {
        *self.users.entry(user).or_insert_with(|| {
            self.accounts.push(Account::default());
            self.accounts.len() - 1
        })
    }

    fn relist(&mut self, user: usize) {
        let best = self.lanes.of_user(user).next().map(|lane| self.lanes[lane].shape);
        let standing = best.map(|shape| (shape.class_priority, self.accounts[user].standing()));
        self.shortlist.place_user(user, standing);
    }

    /// The running jobs, by when they should end.
    fn endings(&self, now_ms: u64) -> Vec<(u64, &Key)> {
        let ending = |(job, running): (_, &Running)| (running.end_ms(now_ms), job);
        let mut endings = Vec::from_iter(self.running.iter().map(ending));
        endings.sort_by_key(|&(end_ms, _)| end_ms);
        endings
    }
}

impl Running {
    /// A job with no limit that has outlived its prediction is taken to be half done.
    fn end_ms(&self, now_ms: u64) -> u64 {
        let elapsed_ms = now_ms.saturating_sub(self.started_at_ms);
        let predicted_ms = self.predicted_ms.filter(|&predicted_ms| predicted_ms > elapsed_ms);
        let length_ms =
            self.shape.limit_ms.or(predicted_ms).unwrap_or(elapsed_ms.saturating_mul(2));
        self.started_at_ms.saturating_add(length_ms).max(now_ms)
    }
}
