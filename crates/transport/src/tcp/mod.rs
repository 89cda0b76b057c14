//! The TCP carrier: one connection for each pair of ranks that talk.
//!
//! The rank's own thread reads and writes. A system call costs a hundred times what a short message
//! does, so writes that follow hard on each other are gathered, and leave when the rank next waits.
//! If it computes instead, the `courier` sends them.

mod cards;
mod courier;
mod dial;
mod handshake;
mod link;
mod meeting;
mod shared;
mod system;

pub use cards::own_host_name;
pub use system::{make_room_for_connections, spawn_prompt_thread};

use crate::joining::{Membership, Opened};
use crate::remote::{Carrier, Ended};
use crate::{Error, Peer, while_trying};
use cards::Cards;
use courier::Courier;
use link::Link;
use meeting::Identity;
use muster_network::{Address, listen, local_addresses};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, epoll};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvFlags, recv, recvmsg};
use shared::{Errand, News, Shared};
use std::io::IoSliceMut;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// So many writes in a row leave at once: a header and a body should not wait for a timer.
const PROMPT_WRITES: u32 = 2;

/// A write that comes later than this after the last is not part of a stream.
const STREAM_GAP: Duration = Duration::from_micros(20);

/// How many ready connections one look finds. The kernel takes them in turn.
const EVENTS_PER_LOOK: usize = 64;

/// Up to this many connections are simply tried in turn. Being in an epoll set slows every arrival.
const FEW_CONNECTIONS: usize = 2;

/// Listens, and puts the rank's card.
pub fn open(membership: Membership) -> Result<Opened, Error> {
    let settings = &membership.settings;
    let addresses = if membership.is_one_host {
        vec!["127.0.0.1/8".parse()?]
    } else {
        local_addresses(&settings.network)?
    };
    let listener = listen(&addresses, settings.ports)?;
    system::avoid_pacing(&listener);
    let port = listener.local_addr().map_err(while_trying("listen"))?.port();
    let (own, timeout) = (membership.roster.own(), settings.timeout);
    let peers = membership.roster.size();
    let ips = addresses.iter().map(Address::ip).collect();
    let cards = Cards::put(membership, addresses, port)?;

    Ok(Box::new(move |secret| {
        system::make_room_for_connections(peers);
        let failed = while_trying("set up for TCP");
        let shared = Arc::new(Shared::new().map_err(&failed)?);
        let readable = epoll::create(epoll::CreateFlags::CLOEXEC).map_err(&failed)?;
        let identity = Identity { own, secret, addresses: ips };
        let courier = Courier::new(shared.clone(), identity, listener, timeout);
        let courier = system::spawn_prompt_thread(|| courier.run());
        Ok(Box::new(Tcp {
            courier: Some(courier.map_err(while_trying("start the thread that serves TCP"))?),
            shared,
            cards,
            lines: (0..peers).map(|_| None).collect(),
            connected: Vec::new(),
            watched: 0,
            unsettled: Vec::new(),
            flushes: 0,
            readable,
            events: Vec::with_capacity(EVENTS_PER_LOOK),
        }))
    }))
}

/// What the rank's own thread knows of a link.
struct Line {
    link: Arc<Link>,
    /// How many writes have followed hard on each other, when the last was, and before which flush.
    streak: u32,
    written_at: Instant,
    written_before: u64,
    is_unsettled: bool,
    has_ended: bool,
}

struct Tcp {
    shared: Arc<Shared>,
    courier: Option<JoinHandle<()>>,
    cards: Cards,
    lines: Vec<Option<Box<Line>>>,
    connected: Vec<Peer>,
    /// How many connections are in `readable`: all, or none.
    watched: usize,
    /// The peers whose links hold bytes, or have refused some.
    unsettled: Vec<Peer>,
    flushes: u64,
    readable: OwnedFd,
    events: Vec<epoll::Event>,
}

impl Carrier for Tcp {
    fn write(&mut self, to: Peer, parts: [&[u8]; 2], least: usize, more_follows: bool) -> usize {
        if self.lines[to.index()].is_none() {
            self.dial(to);
        }
        let line = self.lines[to.index()].as_deref_mut().expect("it has been dialled");
        if line.has_ended {
            return 0;
        }
        let is_in_stream =
            line.written_before == self.flushes && line.written_at.elapsed() < STREAM_GAP;
        line.streak = if is_in_stream { line.streak.saturating_add(1) } else { 0 };
        let length = parts[0].len() + parts[1].len();
        // A run goes from where it lies.
        let may_hold = least == length && (more_follows || line.streak >= PROMPT_WRITES);
        let written = line.link.write(parts, least, may_hold);
        if written.is_holding && !more_follows {
            self.shared.set_timer();
        }
        if (written.is_holding || written.count < length) && !line.is_unsettled {
            line.is_unsettled = true;
            self.unsettled.push(to);
        }
        (line.written_at, line.written_before) = (Instant::now(), self.flushes);
        written.count
    }

    fn flush(&mut self) -> bool {
        self.flushes += 1;
        if self.shared.news.has_letters() {
            self.read_news();
        }
        self.unsettled.retain(|peer| {
            self.lines[peer.index()].as_deref_mut().is_some_and(|line| {
                line.is_unsettled = !line.link.flush();
                line.is_unsettled
            })
        });
        self.unsettled.is_empty()
    }

    fn find_readable(&mut self, peers: &mut Vec<Peer>) {
        if self.watched == 0 {
            return peers.extend(&self.connected);
        }
        let at_once = Timespec::default();
        let _ = epoll::wait(&self.readable, spare_capacity(&mut self.events), Some(&at_once));
        peers.extend(self.events.drain(..).map(|event| Peer(event.data.u64() as u32)));
    }

    fn read(&mut self, from: Peer, rooms: [&mut [u8]; 2]) -> Result<usize, Ended> {
        let Some(line) = self.lines[from.index()].as_deref_mut() else { return Ok(0) };
        let Some(socket) = line.link.socket.get().filter(|_| !line.has_ended) else { return Ok(0) };
        let outcome = match rooms {
            [room, []] => recv(socket, room, RecvFlags::empty()).map(|(count, _)| count),
            rooms => {
                let mut nothing_else = RecvAncillaryBuffer::default();
                recvmsg(
                    socket,
                    &mut rooms.map(IoSliceMut::new),
                    &mut nothing_else,
                    RecvFlags::empty(),
                )
                .map(|message| message.bytes)
            }
        };
        let reason = match outcome {
            Ok(0) => "the other end closed it".to_owned(),
            Ok(count) => return Ok(count),
            Err(Errno::AGAIN | Errno::INTR) => return Ok(0),
            Err(error) => error.to_string(),
        };
        line.has_ended = true;
        self.watched -= usize::from(epoll::delete(&self.readable, socket).is_ok());
        self.connected.retain(|&peer| peer != from);
        Err(Ended(reason))
    }

    fn prepare_sleep(&mut self) -> Option<Vec<PollFd<'_>>> {
        let mut interests = vec![
            PollFd::new(&self.readable, PollFlags::IN),
            PollFd::new(&self.shared.news, PollFlags::IN),
        ];
        let unwatched = &self.connected[self.watched..];
        for (peers, event) in [(unwatched, PollFlags::IN), (&self.unsettled, PollFlags::OUT)] {
            let sockets = peers.iter().filter_map(|&peer| self.open_socket(peer));
            interests.extend(sockets.map(|socket| PollFd::new(socket, event)));
        }
        Some(interests)
    }

    fn host_name(&mut self, peer: Peer) -> String {
        self.cards.host_name(peer)
    }
}

impl Tcp {
    #[cold]
    fn dial(&mut self, peer: Peer) {
        if self.line(peer).link.socket.get().is_none() {
            let places = self.cards.places_of(peer).unwrap_or_else(|error| self.abort(error));
            let host_name = self.cards.host_name(peer);
            self.shared.errands.post(Errand::Dial { peer, host_name, places });
        }
    }

    #[cold]
    fn read_news(&mut self) {
        for news in self.shared.news.take() {
            match news {
                News::Connected(peer) => self.start_reading(peer),
                News::Failure(sentence) => self.abort(sentence),
                News::Cut(peer) => {
                    let (rank, host) = (peer.0, self.cards.host_name(peer));
                    self.abort(format!(
                        "the network to rank {rank} on {host} has stopped carrying messages"
                    ))
                }
            }
        }
    }

    fn start_reading(&mut self, peer: Peer) {
        // A read can have found it closed already.
        if !self.line(peer).has_ended {
            self.connected.push(peer);
        }
        if self.watched == 0 && self.connected.len() <= FEW_CONNECTIONS {
            return;
        }
        for &peer in &self.connected[self.watched..] {
            let socket = self.open_socket(peer).expect("the courier has connected it");
            let data = epoll::EventData::new_u64(peer.0.into());
            if let Err(error) = epoll::add(&self.readable, socket, data, epoll::EventFlags::IN) {
                self.abort(format!("cannot watch the connection to rank {}: {error}", peer.0));
            }
        }
        self.watched = self.connected.len();
    }

    fn open_socket(&self, peer: Peer) -> Option<&TcpStream> {
        self.lines[peer.index()].as_deref().filter(|line| !line.has_ended)?.link.socket.get()
    }

    fn line(&mut self, peer: Peer) -> &mut Line {
        self.lines[peer.index()].get_or_insert_with(|| {
            Box::new(Line {
                link: self.shared.link(peer),
                streak: 0,
                written_at: Instant::now(),
                written_before: u64::MAX,
                is_unsettled: false,
                has_ended: false,
            })
        })
    }

    fn abort(&self, reason: impl std::fmt::Display) -> ! {
        self.cards.membership.launcher.abort(&reason.to_string())
    }
}

impl Drop for Tcp {
    fn drop(&mut self) {
        self.shared.errands.post(Errand::Stop);
        let _ = self.courier.take().map(JoinHandle::join);
    }
}
