//! The TCP carrier: one connection for each pair of ranks that talk.
//!
//! The rank's own thread reads and writes. A system call costs a hundred times what a short message
//! does, so writes that follow hard on each other are gathered, and leave when the rank next waits.
//! If it computes instead, the `courier` sends them.

mod cards;
mod courier;
mod dial;
mod directory;
mod entrance;
mod handshake;
mod link;
mod meeting;
mod shared;
mod system;

pub use cards::own_host_name;
pub use dial::{Dial, Step};
pub use directory::{Callee, Directory};
pub use entrance::{Entrance, MAX_STRANGERS, STRANGER_PATIENCE, loopback};
pub use link::LinkId;
pub use meeting::{Identity, Meeting, Progress};
pub use shared::{Nudger, Shared};
pub use system::{make_room_for_connections, spawn_prompt_thread, tune};

use crate::joining::{Membership, Opened};
use crate::remote::{Carrier, Ended};
use crate::{Error, Peer, while_trying};
use cards::Cards;
use courier::Courier;
use link::Link;
use muster_network::local_addresses;
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, epoll};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvFlags, recv, recvmsg};
use shared::{Errand, News};
use std::cmp::Ordering;
use std::collections::HashMap;
use std::io::IoSliceMut;
use std::net::{Shutdown, TcpStream};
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

/// Ends the process for a fault that the sentence names.
pub type Abort = Box<dyn Fn(&str) -> std::convert::Infallible>;

/// Listens, and puts the rank's card.
pub fn open(membership: Membership) -> Result<Opened, Error> {
    let settings = &membership.settings;
    let addresses =
        if membership.is_one_host { vec![loopback()] } else { local_addresses(&settings.network)? };
    let entrance = Entrance::open(&addresses, settings.ports)?;
    Cards::put(&membership, &addresses, entrance.port)?;

    Ok(Box::new(move |secret| {
        make_room_for_connections(membership.roster.size());
        let shared = Arc::new(Shared::new().map_err(while_trying("set up for TCP"))?);
        let Peer(rank) = membership.roster.own();
        let identity = Identity { name: rank.into(), rank, secret };
        let (launcher, timeout) = (membership.launcher.clone(), membership.settings.timeout);
        let cards = Box::new(Cards::new(membership, secret, addresses));
        start(shared, identity, entrance, cards, Box::new(move |it| launcher.abort(it)), timeout)
    }))
}

/// Starts a carrier and its courier.
pub fn start(
    shared: Arc<Shared>,
    identity: Identity,
    entrance: Entrance,
    directory: Box<dyn Directory>,
    abort: Abort,
    timeout: Duration,
) -> Result<Box<dyn Carrier>, Error> {
    let readable = epoll::create(epoll::CreateFlags::CLOEXEC);
    let readable = readable.map_err(while_trying("set up for TCP"))?;
    let courier = Courier::new(shared.clone(), identity, entrance, timeout);
    let courier = spawn_prompt_thread(|| courier.run());
    Ok(Box::new(Tcp {
        courier: Some(courier.map_err(while_trying("start the thread that serves TCP"))?),
        shared,
        directory,
        abort,
        lines: Vec::new(),
        rounds: HashMap::new(),
        connected: Vec::new(),
        watched: 0,
        unsettled: Vec::new(),
        flushes: 0,
        is_nudged: false,
        readable,
        events: Vec::with_capacity(EVENTS_PER_LOOK),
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
    is_read: bool,
    is_cut: bool,
    has_ended: bool,
}

struct Tcp {
    shared: Arc<Shared>,
    courier: Option<JoinHandle<()>>,
    directory: Box<dyn Directory>,
    abort: Abort,
    lines: Vec<Option<Box<Line>>>,
    /// How many links to a peer have been hung up, if any have.
    rounds: HashMap<Peer, u32>,
    connected: Vec<Peer>,
    /// How many connections are in `readable`: all, or none.
    watched: usize,
    /// The peers whose links hold bytes, or have refused some.
    unsettled: Vec<Peer>,
    flushes: u64,
    is_nudged: bool,
    readable: OwnedFd,
    events: Vec<epoll::Event>,
}

impl Carrier for Tcp {
    fn write(&mut self, to: Peer, parts: [&[u8]; 2], least: usize, more_follows: bool) -> usize {
        if !self.is_linked(to) {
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
        let Some(Some(line)) = self.lines.get_mut(from.index()) else { return Ok(0) };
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
            Ok(0) if line.is_cut => "the network has stopped carrying messages".to_owned(),
            Ok(0) => "the other end closed it".to_owned(),
            Ok(count) => return Ok(count),
            Err(Errno::AGAIN | Errno::INTR) => return Ok(0),
            Err(error) => error.to_string(),
        };
        self.stop_reading(from);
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

    fn title(&mut self, peer: Peer) -> String {
        self.directory.title(peer)
    }

    #[inline]
    fn is_linked(&self, peer: Peer) -> bool {
        self.lines.get(peer.index()).is_some_and(Option::is_some)
    }

    fn hang_up(&mut self, peer: Peer) -> bool {
        let line = self.line(peer);
        if !line.has_ended && !line.link.flush() {
            return false;
        }
        self.forget(peer);
        *self.rounds.entry(peer).or_default() += 1;
        // The peer may have hung up sooner, and called again.
        if self.shared.is_connected(self.link_id(peer)) == Some(true) {
            self.start_reading(peer);
        }
        true
    }

    fn connect(&mut self, peer: Peer) -> bool {
        if !self.is_linked(peer) {
            self.dial(peer);
        }
        self.line(peer).link.socket.get().is_some()
    }

    fn stow(&mut self, to: Peer, bytes: &[u8]) -> usize {
        let line = self.line(to);
        let count = line.link.stow(bytes);
        // Else `is_delivered` could overlook them.
        if !std::mem::replace(&mut line.is_unsettled, true) {
            self.unsettled.push(to);
        }
        self.shared.set_timer();
        count
    }

    fn forget(&mut self, peer: Peer) {
        self.line(peer);
        self.stop_reading(peer);
        self.lines[peer.index()] = None;
        self.unsettled.retain(|&other| other != peer);
        self.shared.hang_up(self.link_id(peer));
    }

    fn is_delivered(&mut self) -> bool {
        let is_acknowledged = |it: &Self, peer| it.open_socket(peer).is_none_or(system::is_drained);
        self.flush() && self.connected.iter().all(|&peer| is_acknowledged(self, peer))
    }

    fn take_nudge(&mut self) -> bool {
        std::mem::take(&mut self.is_nudged)
    }
}

impl Tcp {
    #[cold]
    fn dial(&mut self, peer: Peer) {
        if self.line(peer).link.socket.get().is_none() {
            let callee = self.directory.callee(peer).unwrap_or_else(|error| self.abort(error));
            self.shared.errands.post(Errand::Dial(self.link_id(peer), callee));
        }
    }

    #[cold]
    fn read_news(&mut self) {
        for news in self.shared.news.take() {
            match news {
                News::Connected(id) => match self.peer_at(id) {
                    Some((peer, Ordering::Equal)) => self.start_reading(peer),
                    Some((_, Ordering::Greater)) => {}
                    _ => self.shared.hang_up(id),
                },
                News::Cut(id) => {
                    if let Some((peer, Ordering::Equal)) = self.peer_at(id) {
                        self.note_cut(peer);
                    }
                }
                News::NoDescriptor(id) => {
                    let title = self.peer_at(id).map(|(peer, _)| self.title(peer));
                    let title = title.as_deref().unwrap_or("another job");
                    self.abort(format!(
                        "too many open files to take a call from {title}; raise `ulimit -n`"
                    ))
                }
                News::Failure(id, sentence) => {
                    let peer = self.peer_at(id).map(|(peer, _)| peer);
                    if peer.is_some_and(|peer| !self.directory.bear_loss(peer, &sentence)) {
                        self.abort(sentence)
                    }
                }
                News::Nudge => self.is_nudged = true,
            }
        }
    }

    /// A link to another job may no longer matter, which its reader knows.
    fn note_cut(&mut self, peer: Peer) {
        let sentence = format!("the network to {} has stopped carrying messages", self.title(peer));
        if !self.directory.bear_loss(peer, &sentence) && !self.directory.is_of_other_jobs() {
            self.abort(sentence)
        }
        self.line(peer).is_cut = true;
        let _ = self.open_socket(peer).map(|socket| socket.shutdown(Shutdown::Both));
    }

    fn link_id(&self, peer: Peer) -> LinkId {
        let round = self.rounds.get(&peer).copied().unwrap_or(0);
        LinkId { name: self.directory.name_of(peer), round }
    }

    /// The peer at a link's other end, and whether the link is an earlier, the present or the next one.
    fn peer_at(&self, id: LinkId) -> Option<(Peer, Ordering)> {
        let peer = self.directory.peer_named(id.name)?;
        Some((peer, id.round.cmp(&self.link_id(peer).round)))
    }

    fn stop_reading(&mut self, peer: Peer) {
        let socket = self.open_socket(peer);
        self.watched -=
            usize::from(socket.is_some_and(|it| epoll::delete(&self.readable, it).is_ok()));
        self.connected.retain(|&other| other != peer);
        self.line(peer).has_ended = true;
    }

    fn start_reading(&mut self, peer: Peer) {
        let line = self.line(peer);
        // A read can have found it closed already.
        if !std::mem::replace(&mut line.is_read, true) && !line.has_ended {
            self.connected.push(peer);
        }
        if self.watched == 0 && self.connected.len() <= FEW_CONNECTIONS {
            return;
        }
        for &peer in &self.connected[self.watched..] {
            let socket = self.open_socket(peer).expect("the courier has connected it");
            let data = epoll::EventData::new_u64(peer.0.into());
            if let Err(error) = epoll::add(&self.readable, socket, data, epoll::EventFlags::IN) {
                self.abort(format!("cannot watch a connection: {error}"));
            }
        }
        self.watched = self.connected.len();
    }

    fn open_socket(&self, peer: Peer) -> Option<&TcpStream> {
        self.lines[peer.index()].as_deref().filter(|line| !line.has_ended)?.link.socket.get()
    }

    fn line(&mut self, peer: Peer) -> &mut Line {
        let id = self.link_id(peer);
        self.lines.resize_with(self.lines.len().max(peer.index() + 1), || None);
        self.lines[peer.index()].get_or_insert_with(|| {
            Box::new(Line {
                link: self.shared.link(id),
                streak: 0,
                written_at: Instant::now(),
                written_before: u64::MAX,
                is_unsettled: false,
                is_read: false,
                is_cut: false,
                has_ended: false,
            })
        })
    }

    fn abort(&self, reason: impl std::fmt::Display) -> ! {
        match (self.abort)(&reason.to_string()) {}
    }
}

impl Drop for Tcp {
    fn drop(&mut self) {
        self.shared.errands.post(Errand::Stop);
        let _ = self.courier.take().map(JoinHandle::join);
    }
}
