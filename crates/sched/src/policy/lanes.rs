//! The waiting jobs. One user's equal jobs stand in one lane, of which a pass sees only the first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, Index, IndexMut};

/// What the jobs of a lane have in common. The narrowest sorts first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub slots: u64,
    pub limit_ms: Option<u64>,
    pub user: usize,
    pub class_priority: i32,
    pub user_priority: u8,
    pub kind: u64,
}

/// A job's place in the order of arrival.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrival {
    pub since_ms: u64,
    serial: u64,
}

/// A lane's number, which is used again once the lane is empty.
pub type LaneId = usize;

pub struct Lane<Key> {
    pub shape: Shape,
    pub jobs: BTreeMap<Arrival, Key>,
    /// That of the first job.
    pub arrival: Arrival,
    /// When a job last started from it.
    pub served_at_ms: u64,
    /// The last pass that was done with it.
    pub passed_over_in: u64,
    /// Whether the floor's last answer was no.
    pub was_refused: bool,
    /// Whether that was for more than a lack of room.
    pub was_barred: bool,
    opening: Arrival,
}

/// A user's lanes sort by their priorities, and then the oldest first.
type Preference = (usize, Reverse<i32>, Reverse<u8>, Arrival);

pub struct Lanes<Key> {
    lanes: Vec<Lane<Key>>,
    vacant: Vec<LaneId>,
    places: BTreeMap<Key, (LaneId, Arrival)>,
    by_shape: BTreeMap<Shape, LaneId>,
    by_arrival: BTreeMap<Arrival, LaneId>,
    by_user: BTreeMap<Preference, LaneId>,
    /// Those that no pass has passed over yet.
    unseen: BTreeSet<(u64, LaneId)>,
    arrivals: u64,
}

impl<Key> Lane<Key> {
    fn new(shape: Shape, arrival: Arrival) -> Self {
        Lane {
            shape,
            jobs: BTreeMap::new(),
            arrival,
            served_at_ms: 0,
            passed_over_in: 0,
            was_refused: false,
            was_barred: false,
            opening: arrival,
        }
    }

    /// For how long it has not moved.
    pub fn stalled_ms(&self, now_ms: u64) -> u64 {
        now_ms.saturating_sub(self.arrival.since_ms.max(self.served_at_ms))
    }

    fn preference(&self) -> Preference {
        let Shape { user, class_priority, user_priority, .. } = self.shape;
        (user, Reverse(class_priority), Reverse(user_priority), self.arrival)
    }
}

impl<Key: Ord + Clone> Lanes<Key> {
    pub fn new() -> Self {
        Lanes {
            lanes: Vec::new(),
            vacant: Vec::new(),
            places: BTreeMap::new(),
            by_shape: BTreeMap::new(),
            by_arrival: BTreeMap::new(),
            by_user: BTreeMap::new(),
            unseen: BTreeSet::new(),
            arrivals: 0,
        }
    }

    pub fn insert(&mut self, job: Key, shape: Shape, since_ms: u64) {
        self.arrivals += 1;
        let arrival = Arrival { since_ms, serial: self.arrivals };
        let id = self.by_shape.get(&shape).copied().unwrap_or_else(|| self.open(shape, arrival));
        self.lanes[id].jobs.insert(arrival, job.clone());
        self.places.insert(job, (id, arrival));
        if arrival <= self.lanes[id].arrival {
            self.reindex(id);
        }
    }

    pub fn remove(&mut self, job: &Key) -> Option<Shape> {
        let (id, arrival) = self.places.remove(job)?;
        self.lanes[id].jobs.remove(&arrival);
        if arrival == self.lanes[id].arrival {
            self.reindex(id);
        }
        Some(self.lanes[id].shape)
    }

    pub fn pass_over(&mut self, id: LaneId, pass: u64) {
        let lane = &mut self.lanes[id];
        if std::mem::replace(&mut lane.passed_over_in, pass) == 0 {
            self.unseen.remove(&(lane.opening.serial, id));
        }
    }

    pub fn count(&self) -> usize {
        self.by_shape.len()
    }

    pub fn place_of(&self, job: &Key) -> Option<(LaneId, Arrival)> {
        self.places.get(job).copied()
    }

    pub fn oldest(&self) -> impl Iterator<Item = LaneId> {
        self.by_arrival.values().copied()
    }

    /// The newest first.
    pub fn unseen(&self) -> impl Iterator<Item = LaneId> {
        self.unseen.iter().rev().map(|&(_, id)| id)
    }

    pub fn of_user(&self, user: usize) -> impl Iterator<Item = LaneId> {
        let first = (user, Reverse(i32::MAX), Reverse(u8::MAX), Arrival::default());
        self.by_user.range(first..).take_while(move |(key, _)| key.0 == user).map(|(_, &id)| id)
    }

    /// Those that sort `after` a shape, and need at most `slots`.
    pub fn within(&self, after: Option<Shape>, slots: u64) -> impl Iterator<Item = LaneId> {
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let lanes = self.by_shape.range(range);
        lanes.take_while(move |(shape, _)| shape.slots <= slots).map(|(_, &id)| id)
    }

    fn open(&mut self, shape: Shape, arrival: Arrival) -> LaneId {
        let id = self.vacant.pop().unwrap_or(self.lanes.len());
        match self.lanes.get_mut(id) {
            Some(lane) => *lane = Lane::new(shape, arrival),
            None => self.lanes.push(Lane::new(shape, arrival)),
        }
        self.by_shape.insert(shape, id);
        self.unseen.insert((arrival.serial, id));
        id
    }

    /// A lane has another first job, or none.
    fn reindex(&mut self, id: LaneId) {
        let lane = &mut self.lanes[id];
        self.by_arrival.remove(&lane.arrival);
        self.by_user.remove(&lane.preference());
        if let Some((&arrival, _)) = lane.jobs.first_key_value() {
            lane.arrival = arrival;
            self.by_arrival.insert(arrival, id);
            self.by_user.insert(lane.preference(), id);
        } else {
            self.by_shape.remove(&lane.shape);
            self.unseen.remove(&(lane.opening.serial, id));
            self.vacant.push(id);
        }
    }
}

impl<Key> Index<LaneId> for Lanes<Key> {
    type Output = Lane<Key>;

    fn index(&self, id: LaneId) -> &Lane<Key> {
        &self.lanes[id]
    }
}

impl<Key> IndexMut<LaneId> for Lanes<Key> {
    fn index_mut(&mut self, id: LaneId) -> &mut Lane<Key> {
        &mut self.lanes[id]
    }
}
