//! Numbers nonblocking operations. A trace has no requests, so an end goes with the oldest start that fits it.

use std::collections::VecDeque;

use foldhash::HashMap;
use muster_trace::{Act, Part};

/// One that is freed or cancelled never ends, so all are forgotten when so many are open.
const MAX_OPEN: usize = 1 << 20;

/// A thread, how it began, the communicator, the peer and the tag.
type Key = (usize, u8, u32, i32, i32);

#[derive(Clone, Copy)]
pub struct Request {
    /// They count from 1.
    pub id: u64,
    /// That of the call which began it.
    pub site: u32,
}

#[derive(Default)]
pub struct Requests {
    open: HashMap<Key, VecDeque<Request>>,
    open_count: usize,
    last_id: u64,
}

impl Requests {
    pub fn start(&mut self, thread: usize, site: u32, part: &Part) -> u64 {
        if self.open_count == MAX_OPEN {
            self.open.clear();
            self.open_count = 0;
        }
        (self.last_id, self.open_count) = (self.last_id + 1, self.open_count + 1);
        let key = (thread, part.act as u8, part.communicator, part.peer, part.tag);
        self.open.entry(key).or_default().push_back(Request { id: self.last_id, site });
        self.last_id
    }

    /// `None` if it began in another thread, or in a pause.
    pub fn finish(&mut self, thread: usize, part: &Part) -> Option<Request> {
        let Part { communicator, peer, tag, .. } = *part;
        let (start, ends): (_, &[_]) = match part.act {
            Act::FinishSend => (Act::StartSend, &[(peer, tag)]),
            Act::FinishCollective => (Act::StartCollective, &[(peer, part.pattern() as i32)]),
            _ => (Act::StartReceive, &[(peer, tag), (-1, tag), (peer, -1), (-1, -1)]),
        };
        let keys = ends.iter().map(|&(peer, tag)| (thread, start as u8, communicator, peer, tag));
        let (_, key) =
            keys.filter_map(|key| Some((self.open.get(&key)?.front()?.id, key))).min()?;
        let queue = self.open.get_mut(&key)?;
        let request = queue.pop_front();
        if queue.is_empty() {
            self.open.remove(&key);
        }
        self.open_count -= 1;
        request
    }
}
