//! A guess at when a job will start, which takes all slots to be alike.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lanes::{Arrival, LaneId};
use super::{Policy, Scheduler};

impl<Key: Ord + Clone> Scheduler<Key> {
    /// How many jobs go before `job`, and when it should start on `total_slots`, if that can be told.
    pub fn forecast(&self, job: &Key, now_ms: u64, total_slots: u64) -> (usize, Option<u64>) {
        let Some((own, arrival)) = self.lanes.place_of(job) else { return (0, None) };
        let ahead = self.ahead(own, arrival, now_ms);
        (ahead.len(), self.start_after(&ahead, own, now_ms, total_slots))
    }

    /// The lane of each job that goes first, in the order of arrival.
    fn ahead(&self, own: LaneId, arrival: Arrival, now_ms: u64) -> Vec<LaneId> {
        let mine = self.lanes[own].shape;
        let depth = self.lanes[own].jobs.range(..arrival).count();
        let own_rank = self.rank(own, now_ms);
        let mut ahead = Vec::new();
        for id in self.lanes.oldest().filter(|&id| id == own || !self.lanes[id].was_barred) {
            let (lane, rank) = (&self.lanes[id], self.rank(id, now_ms));
            let count = if id == own || self.policy != Policy::Default {
                lane.jobs.range(..arrival).count()
            } else {
                let pair = if rank < own_rank { [id, own] } else { [own, id] };
                let next = self.stand_in((rank.min(own_rank), pair[0]), pair.into_iter(), now_ms);
                let is_next = next == id;
                match (lane.shape.class_priority, lane.shape.user) {
                    (class, _) if class > mine.class_priority && is_next => lane.jobs.len(),
                    (class, _) if class != mine.class_priority => usize::from(is_next),
                    (_, user) if user == mine.user => usize::from(is_next) * lane.jobs.len(),
                    // Users take turns.
                    _ => depth + usize::from(is_next),
                }
            };
            ahead.extend(lane.jobs.keys().take(count).map(|&arrival| (arrival, id)));
        }
        ahead.sort_unstable();
        ahead.into_iter().map(|(_, id)| id).collect()
    }

    fn start_after(
        &self,
        ahead: &[LaneId],
        own: LaneId,
        now_ms: u64,
        total_slots: u64,
    ) -> Option<u64> {
        const UNKNOWN: u64 = u64::MAX;
        let mut ends = BinaryHeap::new();
        let mut busy_slots = 0;
        for running in self.running.values() {
            let is_known = running.shape.limit_ms.or(running.predicted_ms).is_some();
            let end_ms = if is_known { running.end_ms(now_ms) } else { UNKNOWN };
            ends.push(Reverse((end_ms, running.shape.slots)));
            busy_slots += running.shape.slots;
        }
        let mut at_ms = now_ms;
        let possible = ahead.iter().filter(|&&id| self.lanes[id].shape.slots <= total_slots);
        for shape in possible.chain([&own]).map(|&id| &self.lanes[id].shape) {
            while shape.slots > total_slots.saturating_sub(busy_slots) {
                let Reverse((end_ms, slots)) = ends.pop()?;
                at_ms = at_ms.max(end_ms);
                busy_slots -= slots;
            }
            let predicted_ms = self.accounts[shape.user].predict(shape).map(|past| past.longest_ms);
            let length_ms = predicted_ms.or(shape.limit_ms).unwrap_or(UNKNOWN);
            ends.push(Reverse((at_ms.saturating_add(length_ms), shape.slots)));
            busy_slots += shape.slots;
        }
        (at_ms != UNKNOWN).then_some(at_ms)
    }
}
