//! The carrier of a job that uses a network both within itself and to other jobs.

use crate::Peer;
use crate::remote::{Carrier, Ended};
use rustix::event::PollFd;

pub struct Both {
    pub own: Box<dyn Carrier>,
    pub others: Box<dyn Carrier>,
    pub first_other: u32,
}

impl Both {
    fn of(&mut self, peer: Peer) -> &mut dyn Carrier {
        if peer.0 < self.first_other { &mut *self.own } else { &mut *self.others }
    }
}

impl Carrier for Both {
    fn write(&mut self, to: Peer, parts: [&[u8]; 2], least: usize, more_follows: bool) -> usize {
        self.of(to).write(to, parts, least, more_follows)
    }

    fn flush(&mut self) -> bool {
        self.own.flush() & self.others.flush()
    }

    fn find_readable(&mut self, peers: &mut Vec<Peer>) {
        self.own.find_readable(peers);
        self.others.find_readable(peers);
    }

    fn read(&mut self, from: Peer, rooms: [&mut [u8]; 2]) -> Result<usize, Ended> {
        self.of(from).read(from, rooms)
    }

    fn prepare_sleep(&mut self) -> Option<Vec<PollFd<'_>>> {
        let mut interests = self.own.prepare_sleep()?;
        interests.extend(self.others.prepare_sleep()?);
        Some(interests)
    }

    fn title(&mut self, peer: Peer) -> String {
        self.of(peer).title(peer)
    }

    fn is_linked(&self, peer: Peer) -> bool {
        self.others.is_linked(peer)
    }

    fn hang_up(&mut self, peer: Peer) -> bool {
        self.others.hang_up(peer)
    }

    fn take_nudge(&mut self) -> bool {
        self.others.take_nudge()
    }
}
