//! The controller's connections to its agents, and the credit that paces them.

use std::hash::{BuildHasher, RandomState};
use std::os::fd::OwnedFd;

use muster_job::{JobSpec, Placement, StdinMode};
use muster_wire::{
    Assignment, Channel, Error, INPUT_WINDOW_CHUNKS, OUTPUT_WINDOW_BYTES, Order, RankEvent, Report,
    StartFailure, Stream,
};
use rustix::event::PollFd;

/// What an agent says that is not mere bookkeeping.
pub enum News {
    Output(u32, Stream, Vec<u8>),
    Rank(u32, RankEvent),
    CannotStart(StartFailure, String),
    /// The agent at this position went away before its work was done.
    Lost(usize, Error),
}

struct Link {
    /// `None` once the agent has gone.
    channel: Option<Channel<Order, Report>>,
    ranks: std::ops::Range<u32>,
    uncredited_bytes: [u64; 2],
    /// How many chunks of input it has yet to take, or `None` if it wants no more.
    input_chunks: Option<usize>,
    suspended: bool,
    finished: bool,
}

impl Link {
    fn send(&mut self, order: &Order) {
        self.channel.iter_mut().for_each(|channel| channel.send(order));
    }
}

/// One agent for each host of a placement, in its order.
pub struct Agents {
    links: Vec<Link>,
}

impl Agents {
    /// Gives the agent behind each socket its ranks.
    pub fn start(
        spec: &JobSpec,
        stdin: StdinMode,
        placement: &Placement,
        sockets: Vec<OwnedFd>,
    ) -> Agents {
        let job_id = RandomState::new().hash_one(());
        let link = |(host, socket)| {
            let mut channel = Channel::new(socket);
            channel.send(&Order::Start(Assignment {
                job_id,
                programs: spec.programs.clone(),
                ranks_per_host: placement.ranks_per_host(),
                host_names: placement.names(),
                ranks: placement.ranks(host),
                stdin,
                binding: spec.binding,
            }));
            channel.flush();
            Link {
                channel: Some(channel),
                ranks: placement.ranks(host),
                uncredited_bytes: [0; 2],
                input_chunks: placement.ranks(host).any(|rank| stdin.includes(rank)).then_some(0),
                suspended: false,
                finished: false,
            }
        };
        Agents { links: sockets.into_iter().enumerate().map(link).collect() }
    }

    pub fn broadcast(&mut self, order: &Order) {
        self.links.iter_mut().for_each(|link| link.send(order));
    }

    pub fn flush(&mut self) {
        self.links.iter_mut().filter_map(|link| link.channel.as_mut()).for_each(Channel::flush);
    }

    /// What to wait for, for each agent that is still there, with its position.
    pub fn interests(&self) -> impl Iterator<Item = (usize, PollFd<'_>)> {
        let links = self.links.iter().enumerate();
        links.filter_map(|(host, link)| Some((host, link.channel.as_ref()?.interest())))
    }

    pub fn all_gone(&self) -> bool {
        self.links.iter().all(|link| link.channel.is_none())
    }

    /// Hangs up on all, which ends any that is able to end.
    pub fn abandon(&mut self) {
        self.links.iter_mut().for_each(|link| link.channel = None);
    }

    pub fn all_suspended(&self) -> bool {
        self.links.iter().all(|link| link.suspended || link.channel.is_none())
    }

    pub fn resume(&mut self) {
        self.links.iter_mut().for_each(|link| link.suspended = false);
        self.broadcast(&Order::Resume);
    }

    /// Lets agents send more of `stream`. Small debts wait, to save messages.
    pub fn give_credit(&mut self, stream: Stream) {
        for link in &mut self.links {
            let owed = &mut link.uncredited_bytes[stream as usize];
            if *owed >= OUTPUT_WINDOW_BYTES / 4 {
                let order = Order::Credit(stream, std::mem::take(owed));
                link.send(&order);
            }
        }
    }

    /// Whether any rank still reads input.
    pub fn want_input(&self) -> bool {
        self.links.iter().any(|link| link.input_chunks.is_some())
    }

    pub fn have_room_for_input(&self) -> bool {
        self.links
            .iter()
            .filter_map(|link| link.input_chunks)
            .all(|count| count < INPUT_WINDOW_CHUNKS)
    }

    pub fn send_input(&mut self, chunk: Vec<u8>) {
        let order = Order::Input(chunk);
        for link in &mut self.links {
            if let Some(count) = &mut link.input_chunks {
                *count += 1;
                link.send(&order);
            }
        }
    }

    /// Reads what the agent at `host` has sent.
    pub fn receive(&mut self, host: usize) -> Vec<News> {
        let mut news = Vec::new();
        if let Err(error) = self.receive_into(host, &mut news) {
            let link = &mut self.links[host];
            (link.channel, link.input_chunks) = (None, None);
            news.extend((!link.finished).then_some(News::Lost(host, error)));
        }
        news
    }

    fn receive_into(&mut self, host: usize, news: &mut Vec<News>) -> Result<(), Error> {
        self.links[host].channel.as_mut().map_or(Ok(()), Channel::fill)?;
        loop {
            let link = &mut self.links[host];
            let Some(report) = link.channel.as_mut().map_or(Ok(None), Channel::receive)? else {
                return Ok(());
            };
            match report {
                Report::Output(rank, ..) | Report::Rank(rank, _) if !link.ranks.contains(&rank) => {
                    return Err(Error::Damaged);
                }
                Report::Output(rank, stream, bytes) => {
                    link.uncredited_bytes[stream as usize] += bytes.len() as u64;
                    news.push(News::Output(rank, stream, bytes));
                }
                Report::Rank(rank, event) => news.push(News::Rank(rank, event)),
                Report::CannotStart(kind, sentence) => news.push(News::CannotStart(kind, sentence)),
                Report::Puts(entries) => {
                    let order = Order::Share(entries);
                    let others =
                        self.links.iter_mut().enumerate().filter(|(other, _)| *other != host);
                    others.for_each(|(_, link)| link.send(&order));
                }
                Report::Announce(notice) => self.broadcast(&Order::Hear(notice)),
                Report::InputTaken => {
                    link.input_chunks = link.input_chunks.map(|count| count.saturating_sub(1));
                }
                Report::InputRefused => link.input_chunks = None,
                Report::Suspended => link.suspended = true,
                Report::Finished => link.finished = true,
            }
        }
    }
}

#[cfg(test)]
mod tests;
