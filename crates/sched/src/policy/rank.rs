//! The order in which lanes are served.

use std::cmp::Reverse;

use super::account::SHORT_MS;
use super::lanes::{Arrival, LaneId};
use super::{Policy, Scheduler};

const HOUR_MS: u64 = 3_600_000;
const DAY_MS: u64 = 24 * HOUR_MS;

/// A job that has waited this long goes before all that have not.
const OVERDUE_MS: u64 = 60 * HOUR_MS;

/// One user's overdue jobs go first at most this often, so that an old backlog shuts nobody out.
const RESCUE_GAP_MS: u64 = HOUR_MS;

/// Long jobs leave an older and wider one its room for when it has waited this long.
const DEADLINE_MS: u64 = 4 * DAY_MS;

/// The least goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Since this time it goes before every class.
    Overdue(u64, Arrival),
    /// By class priority, and then by the bits of a positive cost, which sort as it does.
    Usual(Reverse<i32>, u64, Arrival),
}

impl Rank {
    pub fn is_overdue(self) -> bool {
        matches!(self, Rank::Overdue(..))
    }
}

impl<Key: Ord + Clone> Scheduler<Key> {
    pub(super) fn rank(&self, id: LaneId, now_ms: u64) -> Rank {
        let lane = &self.lanes[id];
        if self.policy != Policy::Default {
            return Rank::Usual(Reverse(0), 0, lane.arrival);
        }
        let account = &self.accounts[lane.shape.user];
        let turn_ms = account.rescued_at_ms.map_or(0, |at_ms| at_ms.saturating_add(RESCUE_GAP_MS));
        let due_ms = lane.arrival.since_ms.saturating_add(OVERDUE_MS).max(turn_ms);
        if due_ms <= now_ms {
            return Rank::Overdue(due_ms, lane.arrival);
        }
        let limit_ms = lane.shape.limit_ms.map(|limit_ms| limit_ms.max(SHORT_MS) as f64);
        let typical_ms = account.predict(&lane.shape).map(|prediction| prediction.typical_ms);
        let length_ms = match (typical_ms, limit_ms) {
            (Some(typical_ms), Some(limit_ms)) => (typical_ms * limit_ms).sqrt(),
            _ => typical_ms.or(limit_ms).unwrap_or(SHORT_MS as f64),
        };
        let usage = account.usage(now_ms) + length_ms;
        let stalled_ms = lane.stalled_ms(now_ms) as f64 + SHORT_MS as f64;
        let cost = length_ms * (usage.sqrt() / stalled_ms).sqrt();
        Rank::Usual(Reverse(lane.shape.class_priority), cost.to_bits(), lane.arrival)
    }

    /// Whether a lane's job would still hold slots that an older one needs by its deadline. The floor
    /// keeps room for one job only, and without this each wide job would wait for new long ones.
    pub(super) fn is_in_the_way(
        &self,
        id: LaneId,
        order: &[(Rank, LaneId)],
        now_ms: u64,
        total_slots: u64,
    ) -> bool {
        let lane = &self.lanes[id];
        let prediction = self.accounts[lane.shape.user].predict(&lane.shape);
        let length_ms = prediction.map(|past| past.longest_ms).or(lane.shape.limit_ms);
        let (Policy::Default, Some(length_ms)) = (self.policy, length_ms) else {
            return false;
        };
        order.iter().map(|&(_, other)| &self.lanes[other]).any(|old| {
            let since_ms = old.arrival.since_ms;
            let deadline_ms =
                since_ms.saturating_add(DEADLINE_MS).max(now_ms.saturating_add(DAY_MS));
            let lasting = self.running.values().filter(|job| job.end_ms(now_ms) > deadline_ms);
            let wanted_slots = lane.shape.slots.saturating_add(old.shape.slots);
            now_ms.saturating_add(length_ms) > deadline_ms
                && now_ms.saturating_sub(since_ms) >= DAY_MS
                && old.arrival < lane.arrival
                && !old.was_barred
                && (lane.shape.slots < old.shape.slots && old.shape.slots <= total_slots)
                && lasting.map(|job| job.shape.slots).sum::<u64>() + wanted_slots > total_slots
        })
    }

    /// The lane that takes the turn of `first`: an equal one of a user who has had less, and then
    /// whichever that user has put higher.
    pub(super) fn stand_in(
        &self,
        (rank, first): (Rank, LaneId),
        others: impl Iterator<Item = LaneId> + Clone,
        now_ms: u64,
    ) -> LaneId {
        if self.policy != Policy::Default || self.lanes[first].stalled_ms(now_ms) >= OVERDUE_MS {
            return first;
        }
        let shape = |id: LaneId| &self.lanes[id].shape;
        let request = |id| (shape(id).class_priority, shape(id).slots, shape(id).limit_ms);
        let usage = |id| self.accounts[shape(id).user].usage(now_ms).to_bits();
        let equal = others.clone().filter(|&id| request(id) == request(first));
        let fairest = equal.min_by_key(|&id| usage(id)).unwrap_or(first);
        if rank.is_overdue() {
            return fairest;
        }
        let owner = |id| (shape(id).user, shape(id).class_priority);
        let preferred = others.filter(|&id| {
            owner(id) == owner(fairest) && shape(id).user_priority > shape(fairest).user_priority
        });
        preferred.min_by_key(|&id| Reverse(shape(id).user_priority)).unwrap_or(fairest)
    }
}
