//! Many links in one event loop: those that come in, and those that go out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SocketFlags, accept_with, recv};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dialing::Dialing;
use crate::{Credential, Error, Key, Knock, Link, Number, link};

/// A caller has this long to prove itself.
const STRANGER_PATIENCE: Duration = Duration::from_secs(10);
/// Past this many callers that have not, the one that has waited longest goes.
const MAX_STRANGERS: usize = 512;
/// Callers are let in so few at a time that their handshakes keep pace.
const ACCEPTS_PER_TURN: usize = 32;
const EVENTS_PER_TURN: usize = 1024;
/// One who lets more than this pile up is cut off.
const MAX_BACKLOG_BYTES: usize = 64 << 20;
/// A line that holds more than this, of half-sent messages and unread answers, is laden.
const LIGHT_BYTES: usize = 64 << 10;
/// While all laden lines hold more than this together, the one that has been so longest is cut off.
const MAX_LADEN_BYTES: usize = 320 << 20;
/// How long nobody is let in after descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const LISTENER: u64 = 0;

/// Names a connection. A later one has a higher number.
pub type Line = u64;

/// What has happened on a line.
#[derive(Debug)]
pub enum Event {
    /// A stranger waits to be [admitted](Switchboard::admit) or [passed on](Switchboard::pass_on).
    Knocked(Line, Knock),
    /// A caller has proved that it bears this pass.
    Proved(Line, Vec<u8>),
    /// A call has been answered at this number, by the right party.
    Answered(Line, Number),
    /// There may be messages to [receive](Switchboard::receive).
    Heard(Line),
    /// It is over, and not by the owner's doing.
    Closed(Line, Error),
}

enum State {
    Knocking(OwnedFd, Vec<u8>),
    Dialing(Dialing),
    Linked { link: Link, awaits_room: bool },
}

/// The owner loops over [`wait`](Self::wait), [`events`](Self::events) and [`flush`](Self::flush).
/// No message leaves before that flush.
pub struct Switchboard {
    epoll: OwnedFd,
    listener: Option<TcpListener>,
    listens_again_at: Option<Instant>,
    lines: HashMap<Line, State>,
    last_line: Line,
    /// When each caller's time to prove itself is up, which comes in the lines' order.
    strangers: BTreeMap<Line, Instant>,
    dialing: BTreeSet<Line>,
    unflushed: BTreeSet<Line>,
    closing: BTreeSet<Line>,
    /// Each with the time since when it has been.
    laden: HashMap<Line, Instant>,
    max_laden_bytes: usize,
    events: Vec<Event>,
}

impl Switchboard {
    /// `listener` must not block.
    pub fn new(listener: Option<TcpListener>) -> io::Result<Switchboard> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        if let Some(listener) = &listener {
            epoll::add(&epoll, listener, EventData::new_u64(LISTENER), EventFlags::IN)?;
        }
        Ok(Switchboard {
            epoll,
            listener,
            listens_again_at: None,
            lines: HashMap::new(),
            last_line: LISTENER,
            strangers: BTreeMap::new(),
            dialing: BTreeSet::new(),
            unflushed: BTreeSet::new(),
            closing: BTreeSet::new(),
            laden: HashMap::new(),
            max_laden_bytes: MAX_LADEN_BYTES,
            events: Vec::new(),
        })
    }

    /// Calls whoever first answers at one of `numbers`. Messages may be sent at once.
    pub fn dial(&mut self, numbers: Vec<Number>, pass: Credential, patience: Duration) -> Line {
        let line = self.add(State::Dialing(Dialing::new(numbers, pass, patience)));
        self.dialing.insert(line);
        self.advance(line);
        line
    }

    /// Lets a stranger who has knocked try to prove that it knows `secret`.
    pub fn admit(&mut self, line: Line, knock: Knock, own_name: &str, secret: &Key) {
        if let Some(State::Knocking(socket, _)) = self.lines.remove(&line) {
            let link = Link::answer(socket, knock, own_name, secret);
            self.lines.insert(line, State::Linked { link, awaits_room: false });
            self.advance(line);
        }
    }

    /// Gives up the socket of a stranger who has knocked, for another to [adopt](Self::adopt).
    pub fn pass_on(&mut self, line: Line) -> Option<OwnedFd> {
        if let State::Knocking(socket, _) = self.remove(line)? { Some(socket) } else { None }
    }

    /// Takes a socket that has been passed on, and admits its caller.
    pub fn adopt(&mut self, socket: OwnedFd, knock: Knock, own_name: &str, secret: &Key) -> Line {
        let line = self.add_stranger(socket);
        self.admit(line, knock, own_name, secret);
        line
    }

    /// The link on a line that has one.
    pub fn link(&self, line: Line) -> Option<&Link> {
        if let State::Linked { link, .. } = self.lines.get(&line)? { Some(link) } else { None }
    }

    /// Gives up a line's link, with all that it has not yet received.
    pub fn take(&mut self, line: Line) -> Option<Link> {
        if let State::Linked { link, .. } = self.remove(line)? { Some(link) } else { None }
    }

    /// Queues a message. One for a line that is over is dropped.
    pub fn send(&mut self, line: Line, message: &impl Serialize) {
        match self.lines.get_mut(&line) {
            Some(State::Dialing(dialing)) => link::queue(message, &mut dialing.plain_out),
            Some(State::Linked { link, .. }) if link.backlog_bytes() < MAX_BACKLOG_BYTES => {
                link.send(message);
                self.unflushed.insert(line);
                self.weigh(line);
            }
            Some(_) => self.cut(line, Error::Silent),
            None => {}
        }
    }

    /// The next message from a party that has proved itself. One of a later release may not be understood.
    pub fn receive<Message: DeserializeOwned>(
        &mut self,
        line: Line,
    ) -> Option<serde_json::Result<Message>> {
        let State::Linked { link, .. } = self.lines.get_mut(&line)? else { return None };
        if !link.is_proved() {
            return None;
        }
        match link.receive() {
            Ok(Some(body)) => return Some(serde_json::from_slice(body)),
            Ok(None) => link.tidy(),
            Err(error) => self.cut(line, error),
        }
        None
    }

    /// Ends a line at the next flush, after what the socket takes then.
    pub fn close(&mut self, line: Line) {
        self.closing.insert(line);
    }

    /// Writes what is queued, as far as the sockets take it.
    pub fn flush(&mut self) {
        for line in std::mem::take(&mut self.unflushed) {
            let Some(State::Linked { link, awaits_room }) = self.lines.get_mut(&line) else {
                continue;
            };
            // If the other end has gone, reading says so after its last messages.
            let has_backlog = link.flush().is_ok() && link.backlog_bytes() > 0;
            if std::mem::replace(awaits_room, has_backlog) != has_backlog {
                watch(&self.epoll, line, link, has_backlog);
            }
        }
        for line in std::mem::take(&mut self.closing) {
            self.remove(line);
        }
    }

    /// Waits for its own lines, for `others`, or for `timeout`. It says which of `others` are ready.
    pub fn wait<'a>(&'a self, mut others: Vec<PollFd<'a>>, timeout: Option<Duration>) -> Vec<bool> {
        let of_calls = self.dialing.iter().filter_map(|line| match self.lines.get(line)? {
            State::Dialing(dialing) => Some(dialing.deadline()),
            _ => None,
        });
        let of_strangers = self.strangers.values().next().copied();
        let deadline = of_calls.chain(of_strangers).chain(self.listens_again_at).min();
        let own = deadline.map(|time| time.saturating_duration_since(Instant::now()));
        let at_once = (!self.events.is_empty()).then_some(Duration::ZERO);
        let timeout = [timeout, own, at_once].into_iter().flatten().min();
        others.push(PollFd::new(&self.epoll, PollFlags::IN));
        // After an interruption nothing is ready, and the caller comes back.
        let _ = poll(&mut others, timeout.and_then(|it| Timespec::try_from(it).ok()).as_ref());
        others.pop();
        others.iter().map(|interest| !interest.revents().is_empty()).collect()
    }

    /// Reads what has arrived, without waiting.
    pub fn events(&mut self) -> Vec<Event> {
        let mut ready = Vec::with_capacity(EVENTS_PER_TURN);
        let _ = epoll::wait(&self.epoll, spare_capacity(&mut ready), Some(&Timespec::default()));
        for event in ready {
            match { event.data }.u64() {
                LISTENER => self.accept(),
                line => self.advance(line),
            }
        }
        self.handle_time(Instant::now());
        std::mem::take(&mut self.events)
    }

    fn handle_time(&mut self, now: Instant) {
        let is_due = |line: &Line| matches!(self.lines.get(line), Some(State::Dialing(it)) if it.deadline() <= now);
        for line in Vec::from_iter(self.dialing.iter().copied().filter(is_due)) {
            self.advance(line);
        }
        while let Some((&line, &deadline)) = self.strangers.first_key_value()
            && (deadline <= now || self.strangers.len() > MAX_STRANGERS)
        {
            self.cut(line, Error::Silent);
        }
        if self.listens_again_at.take_if(|time| *time <= now).is_some() {
            self.listener.iter().for_each(|it| watch(&self.epoll, LISTENER, it, false));
        }
    }

    fn accept(&mut self) {
        for _ in 0..ACCEPTS_PER_TURN {
            let Some(listener) = &self.listener else { return };
            match accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK) {
                Ok(socket) => {
                    let line = self.add_stranger(socket);
                    self.advance(line);
                }
                Err(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM) => {
                    let _ = epoll::delete(&self.epoll, listener);
                    self.listens_again_at = Some(Instant::now() + ACCEPT_PAUSE);
                    return;
                }
                Err(_) => return,
            }
        }
    }

    fn advance(&mut self, line: Line) {
        match self.lines.get_mut(&line) {
            _ if self.closing.contains(&line) => {}
            Some(State::Knocking(_, heard)) if heard.len() == Knock::BYTES => {}
            Some(State::Knocking(socket, heard)) => match read_knock(socket, heard) {
                Ok(knock) => self.events.extend(knock.map(|it| Event::Knocked(line, it))),
                Err(error) => self.cut(line, error),
            },
            Some(State::Dialing(dialing)) => match dialing.advance() {
                Ok(Some((number, link))) => {
                    watch(&self.epoll, line, &link, false);
                    self.lines.insert(line, State::Linked { link, awaits_room: false });
                    self.dialing.remove(&line);
                    self.unflushed.insert(line);
                    self.events.push(Event::Answered(line, number));
                }
                Ok(None) => {
                    let links = dialing.attempts.iter().map(|(_, link)| link);
                    links.for_each(|link| watch(&self.epoll, line, link, link.backlog_bytes() > 0));
                }
                Err(error) => self.cut(line, error),
            },
            Some(State::Linked { link, .. }) => match link.fill() {
                Ok(pass) => {
                    if let Some(pass) = pass {
                        self.strangers.remove(&line);
                        self.events.push(Event::Proved(line, pass));
                    }
                    self.events.extend(link.is_proved().then_some(Event::Heard(line)));
                    self.unflushed.extend((link.backlog_bytes() > 0).then_some(line));
                    self.weigh(line);
                }
                Err(error) => {
                    // Its last messages may be among the events that the owner has yet to see.
                    self.close(line);
                    self.events.push(Event::Closed(line, error));
                }
            },
            None => {}
        }
    }

    /// Each line has a bound of its own, but one user can have thousands.
    fn weigh(&mut self, line: Line) {
        let load_of = |board: &Self, line| board.link(line).map_or(0, Link::held_bytes);
        if load_of(self, line) <= LIGHT_BYTES {
            return;
        }
        let mut laden = std::mem::take(&mut self.laden);
        laden.entry(line).or_insert_with(Instant::now);
        laden.retain(|&line, _| load_of(self, line) > LIGHT_BYTES);
        let mut total_bytes: usize = laden.keys().map(|&line| load_of(self, line)).sum();
        while total_bytes > self.max_laden_bytes
            && let Some((&oldest, _)) = laden.iter().min_by_key(|(_, since)| **since)
        {
            total_bytes -= load_of(self, oldest);
            laden.remove(&oldest);
            self.cut(oldest, Error::Silent);
        }
        self.laden = laden;
    }

    fn add(&mut self, state: State) -> Line {
        self.last_line += 1;
        self.lines.insert(self.last_line, state);
        self.last_line
    }

    fn add_stranger(&mut self, socket: OwnedFd) -> Line {
        watch(&self.epoll, self.last_line + 1, &socket, false);
        let line = self.add(State::Knocking(socket, Vec::new()));
        self.strangers.insert(line, Instant::now() + STRANGER_PATIENCE);
        line
    }

    fn cut(&mut self, line: Line, error: Error) {
        self.remove(line);
        self.events.push(Event::Closed(line, error));
    }

    fn remove(&mut self, line: Line) -> Option<State> {
        self.strangers.remove(&line);
        self.dialing.remove(&line);
        let state = self.lines.remove(&line)?;
        // Closing is not enough for a socket that has been passed on, or that a child has for a moment.
        let _ = match &state {
            State::Knocking(socket, _) => epoll::delete(&self.epoll, socket),
            State::Linked { link, .. } => epoll::delete(&self.epoll, link),
            State::Dialing(_) => Ok(()),
        };
        Some(state)
    }
}

/// It reads no byte past the knock, since the rest may be for another process.
fn read_knock(socket: &OwnedFd, heard: &mut Vec<u8>) -> Result<Option<Knock>, Error> {
    let mut space = [0; Knock::BYTES];
    match recv(socket, &mut space[..Knock::BYTES - heard.len()], RecvFlags::DONTWAIT) {
        Ok((count @ 1.., _)) => heard.extend(&space[..count]),
        Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
        _ => return Err(Error::Closed),
    }
    if heard.len() < Knock::BYTES {
        return Ok(None);
    }
    Knock::decode(heard).map(Some).ok_or(Error::Stranger)
}

/// A socket that cannot be watched, for want of memory, stays silent until a deadline ends it.
fn watch(epoll: &OwnedFd, line: Line, socket: &impl AsFd, for_room: bool) {
    let flags = if for_room { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
    let data = EventData::new_u64(line);
    let _ = epoll::add(epoll, socket, data, flags)
        .or_else(|_| epoll::modify(epoll, socket, data, flags));
}

#[cfg(test)]
mod tests;
