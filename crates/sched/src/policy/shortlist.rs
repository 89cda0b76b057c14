//! The few lanes that a pass ranks, so that its cost does not grow with the queue.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::lanes::{LaneId, Lanes, Shape};

/// Up to this many lanes, all are ranked.
const ALL_UP_TO: usize = 64;

/// Beyond that, each way of finding lanes gives this many.
const FEW: usize = 4;

/// How many of the best are ranked again the next time.
const KEPT: usize = 16;

type Standing = (Reverse<i32>, u64, usize);

#[derive(Default)]
pub struct Shortlist {
    /// The users who wait: those of the highest class first, and then those who have had least.
    users: BTreeSet<Standing>,
    standings: BTreeMap<usize, Standing>,
    kept: Vec<LaneId>,
    /// Where the tours of all lanes, and of those that might fit, have got to.
    tours: [Option<Shape>; 2],
}

impl Shortlist {
    /// Notes a user's highest class priority and usage, or that nothing of that user's waits.
    pub fn place_user(&mut self, user: usize, standing: Option<(i32, u64)>) {
        let new = standing.map(|(class_priority, usage)| (Reverse(class_priority), usage, user));
        let old = match new {
            Some(new) => self.standings.insert(user, new),
            None => self.standings.remove(&user),
        };
        if old != new {
            old.inspect(|old| _ = self.users.remove(old));
            self.users.extend(new);
        }
    }

    pub fn keep(&mut self, best_first: impl Iterator<Item = LaneId>) {
        self.kept.clear();
        self.kept.extend(best_first.take(KEPT));
    }

    /// The next few lanes in turn. Each has its turn, so none is hidden for good.
    pub fn tour<Key: Ord + Clone>(&mut self, lanes: &Lanes<Key>, free_slots: u64) -> Vec<LaneId> {
        let mut toured = Vec::new();
        for (reached, slots) in self.tours.iter_mut().zip([u64::MAX, free_slots]) {
            toured.extend(lanes.within(*reached, slots).chain(lanes.within(None, slots)).take(FEW));
            *reached = toured.last().map(|&id| lanes[id].shape);
        }
        toured
    }

    pub fn gather<Key: Ord + Clone>(&self, lanes: &Lanes<Key>, toured: &[LaneId]) -> Vec<LaneId> {
        if lanes.count() <= ALL_UP_TO {
            return lanes.oldest().collect();
        }
        let mut found = toured.to_vec();
        found.extend(&self.kept);
        found.extend(lanes.oldest().take(FEW));
        found.extend(lanes.unseen().take(FEW));
        for &(.., user) in self.users.iter().take(FEW) {
            found.extend(lanes.of_user(user).take(FEW));
        }
        found.retain(|&id| !lanes[id].jobs.is_empty());
        found.sort_unstable();
        found.dedup();
        found
    }
}
