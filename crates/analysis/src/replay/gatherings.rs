//! Brings together the members' calls of each collective. All make them in the same order.

use foldhash::HashMap;

use super::Arrival;

/// One that a member never leaves is forgotten once there are so many later ones on its communicator.
const MAX_OPEN: u64 = 1 << 16;

/// A communicator, and a collective's number on it.
pub type Key = (u32, u64);

pub struct Gathering {
    /// How many members have yet to come, and to leave.
    pub missing_count: usize,
    staying_count: usize,
    pub latest: Arrival,
    pub root: Option<Arrival>,
    /// The threads that are held up for the root, or for all.
    pub waiters: Vec<usize>,
}

#[derive(Default)]
pub struct Gatherings {
    open: HashMap<Key, Gathering>,
    /// How many each rank has begun on each communicator.
    counts: HashMap<(u32, u32), u64>,
}

impl Gatherings {
    /// Gives the number of the first.
    pub fn count(&mut self, communicator: u32, rank: u32, more: u64) -> u64 {
        let count = self.counts.entry((communicator, rank)).or_default();
        std::mem::replace(count, count.wrapping_add(more))
    }

    pub fn arrive(
        &mut self,
        key: Key,
        member_count: usize,
        arrival: Arrival,
        is_root: bool,
    ) -> &mut Gathering {
        if self.open.len() as u64 > MAX_OPEN {
            self.open.remove(&(key.0, key.1.wrapping_sub(MAX_OPEN)));
        }
        let (missing_count, staying_count) = (member_count, member_count);
        let new = || Gathering {
            missing_count,
            staying_count,
            latest: arrival,
            root: None,
            waiters: Vec::new(),
        };
        let gathering = self.open.entry(key).or_insert_with(new);
        gathering.missing_count = gathering.missing_count.saturating_sub(1);
        gathering.root = gathering.root.or(is_root.then_some(arrival));
        if arrival.time_ns >= gathering.latest.time_ns {
            gathering.latest = arrival;
        }
        gathering
    }

    pub fn get(&mut self, key: Key) -> Option<&mut Gathering> {
        self.open.get_mut(&key)
    }

    pub fn leave(&mut self, key: Key) {
        if let Some(gathering) = self.open.get_mut(&key) {
            gathering.staying_count = gathering.staying_count.saturating_sub(1);
            if gathering.staying_count == 0 {
                self.open.remove(&key);
            }
        }
    }
}
