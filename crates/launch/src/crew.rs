//! The agents of one host: one for the first job, and one for each job that is spawned there.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::SystemTime;

use muster_agent::Keeper;
use muster_wire::{Addressee, Channel, Error, Order, Post, Report, StartFailure, encode};
use rustix::event::PollFd;

/// The first argument of a copy of this binary that is to [become an agent](muster_agent::become_agent).
pub const AGENT_WORD: &str = "--spawned-agent";

struct Member {
    channel: Channel<Order, Report>,
    keeper: Keeper,
    has_finished: bool,
}

pub struct Crew {
    members: BTreeMap<Post, Member>,
    /// What follows [`AGENT_WORD`].
    agent_arguments: Vec<OsString>,
    /// Said on behalf of agents that could not be started, or of the host.
    own_reports: Vec<(Post, Report)>,
}

impl Crew {
    pub fn new(agent_arguments: Vec<OsString>) -> Crew {
        Crew { members: BTreeMap::new(), agent_arguments, own_reports: Vec::new() }
    }

    /// Starts the first job's agent. A fork spares an ordinary job the cost of an `exec`.
    ///
    /// # Safety
    ///
    /// The process must have no other thread.
    pub unsafe fn fork_first(&mut self, position: u32) -> io::Result<()> {
        // SAFETY: the caller vouches for it.
        let (keeper, socket) = unsafe { muster_agent::fork_agent() }?;
        self.enlist(Post { job: 0, position }, keeper, socket);
        Ok(())
    }

    /// Queues an order, and starts the agent of a spawned job when its first comes.
    pub fn deliver(&mut self, addressee: Addressee, order: &Order) {
        if *order == Order::ReadClock {
            let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
            return self
                .own_reports
                .push((Post { job: 0, position: 0 }, Report::Clock(time as i64)));
        }
        if let (Addressee::Agent(post @ Post { job: 1.., .. }), Order::Start(_)) =
            (addressee, order)
            && let Err(error) = self.start(post)
        {
            let sentence = format!("cannot start muster's agent: {error}");
            let reports =
                [Report::CannotStart(StartFailure::Resources, sentence), Report::Finished];
            self.own_reports.extend(reports.map(|report| (post, report)));
        }
        self.members.range_mut(addressee.posts()).for_each(|(_, it)| it.channel.send(order));
    }

    pub fn flush(&mut self) {
        self.members.values_mut().for_each(|member| member.channel.flush());
    }

    /// What to wait for before calling [`flush`](Self::flush) and, if one `reads`, [`receive`](Self::receive).
    pub fn interests(&self, reads: bool) -> Vec<PollFd<'_>> {
        let channels = self.members.values().map(|member| &member.channel);
        channels
            .filter_map(|it| if reads { Some(it.interest()) } else { it.write_interest() })
            .collect()
    }

    /// Whether [`receive`](Self::receive) has something that no descriptor announces.
    pub fn has_news(&self) -> bool {
        !self.own_reports.is_empty()
    }

    /// Hands each report that has arrived to `take`, encoded. It fails if an agent has died.
    pub fn receive(&mut self, mut take: impl FnMut(Post, &[u8])) -> Result<(), Error> {
        self.own_reports.drain(..).for_each(|(post, report)| take(post, &encode(&report)));
        let (last_report, mut ended) = (encode(&Report::Finished), Vec::new());
        for (&post, member) in &mut self.members {
            match member.channel.fill() {
                Err(_) if member.has_finished => ended.push(post),
                outcome => outcome?,
            }
            while let Some(report) = member.channel.receive_encoded()? {
                member.has_finished |= report == last_report;
                take(post, report);
            }
        }
        ended.iter().filter_map(|post| self.members.remove(post)).for_each(|it| it.keeper.wait());
        Ok(())
    }

    /// Has every agent end what it still runs, and waits until nothing is left.
    pub fn dismiss(self) {
        let keepers: Vec<_> = self.members.into_values().map(|member| member.keeper).collect();
        keepers.into_iter().for_each(Keeper::wait);
    }

    fn start(&mut self, post: Post) -> io::Result<()> {
        let (near, far) = UnixStream::pair()?;
        let mut command = muster_tree::own_binary(AGENT_WORD);
        let child = command.args(&self.agent_arguments).stdin(OwnedFd::from(far)).spawn()?;
        self.enlist(post, child.into(), near.into());
        Ok(())
    }

    fn enlist(&mut self, post: Post, keeper: Keeper, socket: OwnedFd) {
        let channel = Channel::new(socket);
        self.members.insert(post, Member { channel, keeper, has_finished: false });
    }
}
