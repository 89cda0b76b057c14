//! One descriptor a rank, watched as a set.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{Timespec, epoll};

/// How many ranks are served before the agent looks at its orders again.
const BATCH: usize = 16;

/// A set that is itself readable while any member is, so the agent can wait for it or leave it be.
pub struct Watched {
    epoll: OwnedFd,
    members: Vec<Option<OwnedFd>>,
    open_count: usize,
}

impl Watched {
    pub fn new() -> io::Result<Watched> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        Ok(Watched { epoll, members: Vec::new(), open_count: 0 })
    }

    /// Adds the descriptor of the next rank.
    pub fn push(&mut self, member: OwnedFd) -> io::Result<()> {
        let index = epoll::EventData::new_u64(self.members.len() as u64);
        epoll::add(&self.epoll, &member, index, epoll::EventFlags::IN)?;
        self.members.push(Some(member));
        self.open_count += 1;
        Ok(())
    }

    pub fn get(&self, index: usize) -> Option<BorrowedFd<'_>> {
        self.members.get(index)?.as_ref().map(OwnedFd::as_fd)
    }

    pub fn close(&mut self, index: usize) {
        if let Some(member) = self.members[index].take() {
            // Closing alone would leave it in the set while a starting rank holds a copy.
            let _ = epoll::delete(&self.epoll, member);
            self.open_count -= 1;
        }
    }

    pub fn any_open(&self) -> bool {
        self.open_count > 0
    }

    /// Some of the members that are readable. Successive calls take them in turn.
    pub fn ready(&self) -> Vec<usize> {
        let mut events = [MaybeUninit::uninit(); BATCH];
        let ready = epoll::wait(&self.epoll, &mut events, Some(&Timespec::default()));
        let index = |event: &epoll::Event| { event.data }.u64() as usize;
        ready.map(|(events, _)| events.iter().map(index).collect()).unwrap_or_default()
    }
}

impl AsFd for Watched {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
