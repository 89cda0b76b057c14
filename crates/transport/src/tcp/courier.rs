//! The thread that works while a rank computes: it makes and takes calls, sends what was held back,
//! and notices a network that has been cut. It never reads a frame.

use super::dial::{Dial, Step};
use super::directory::Callee;
use super::entrance::{Entrance, MAX_STRANGERS, STRANGER_PATIENCE};
use super::link::{Link, LinkId};
use super::meeting::{Identity, Meeting, Progress};
use super::shared::{Errand, News, Shared};
use super::system;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Strangers are fewer where the most would take more than this part of the limit on open files.
const FILES_PER_STRANGER: u64 = 16;

/// How often the clock is looked at while a handshake is under way.
const TICK: Duration = Duration::from_millis(50);

/// A link is cut when this many checks in a row, spread over the timeout, find it unacknowledged.
const CHECKS_PER_TIMEOUT: u32 = 4;

struct Connection {
    id: LinkId,
    link: Arc<Link>,
    is_clogged: bool,
    failed_checks: u32,
}

pub struct Courier {
    shared: Arc<Shared>,
    identity: Identity,
    entrances: Vec<Entrance>,
    /// Given up for a call when descriptors run out, to learn whether it is a rank that would wait for ever.
    spare_descriptor: Option<OwnedFd>,
    most_strangers: usize,
    timeout: Duration,
    dials: HashMap<LinkId, (Dial, Callee)>,
    meetings: Vec<Meeting>,
    connections: Vec<Connection>,
    /// Addresses at which some peer has answered. They are tried first for its neighbours.
    proven_addresses: HashSet<IpAddr>,
    /// The time for which this process has been running: being stopped must use up no deadline.
    now: Duration,
    checked_at: Duration,
    deaf_until: Duration,
}

impl Courier {
    pub fn new(
        shared: Arc<Shared>,
        identity: Identity,
        entrance: Entrance,
        timeout: Duration,
    ) -> Self {
        let files = system::file_limit() / FILES_PER_STRANGER;
        Self {
            spare_descriptor: shared.timer.try_clone().ok(),
            most_strangers: files.clamp(2, MAX_STRANGERS) as usize,
            shared,
            identity,
            entrances: vec![entrance],
            timeout,
            dials: HashMap::new(),
            meetings: Vec::new(),
            connections: Vec::new(),
            proven_addresses: HashSet::new(),
            now: Duration::ZERO,
            checked_at: Duration::ZERO,
            deaf_until: Duration::ZERO,
        }
    }

    pub fn run(mut self) {
        let mut last_turn = Instant::now();
        loop {
            let is_busy =
                !self.dials.is_empty() || !self.meetings.is_empty() || self.now < self.deaf_until;
            let longest = if is_busy { TICK } else { self.timeout / CHECKS_PER_TIMEOUT };
            let ready = self.wait(longest);
            let turn = Instant::now();
            self.now += (turn - std::mem::replace(&mut last_turn, turn)).min(2 * longest);

            let (&[timer, errands], rest) = ready.split_first_chunk().expect("see `wait`");
            let (callers, rest) = rest.split_at(self.entrances.len());
            let (meetings, clogged) = rest.split_at(self.meetings.len());
            if timer {
                self.shared.acknowledge_timer();
            }
            if timer || clogged.contains(&true) {
                self.connections.iter_mut().for_each(|it| it.is_clogged = !it.link.flush());
            }
            for (meeting, &is_ready) in std::mem::take(&mut self.meetings).into_iter().zip(meetings)
            {
                if is_ready { self.advance(meeting) } else { self.meetings.push(meeting) }
            }
            for entrance in (0..callers.len()).filter(|&entrance| callers[entrance]) {
                self.take_calls(entrance);
            }
            for errand in if errands { self.shared.errands.take() } else { Vec::new() } {
                match errand {
                    Errand::Dial(id, callee) => self.start_dial(id, callee),
                    Errand::HangUp(id) => {
                        self.connections.retain(|connection| connection.id != id);
                        self.dials.remove(&id);
                    }
                    Errand::Listen(entrance) => self.entrances.push(entrance),
                    Errand::Stop => return,
                }
            }
            self.make_calls();
            self.drop_idle_meetings();
            self.regain_spare();
            self.check_connections();
        }
    }

    /// Returns which are ready of the timer, the errands, each listener, each meeting, and each clogged link.
    fn wait(&self, longest: Duration) -> Vec<bool> {
        let listening = if self.now < self.deaf_until { PollFlags::empty() } else { PollFlags::IN };
        let mut set = vec![
            PollFd::new(&self.shared.timer, PollFlags::IN),
            PollFd::new(&self.shared.errands, PollFlags::IN),
        ];
        set.extend(self.entrances.iter().map(|it| PollFd::new(&it.listener, listening)));
        set.extend(self.meetings.iter().map(Meeting::interest));
        let clogged = self.connections.iter().filter(|connection| connection.is_clogged);
        let sockets = clogged.filter_map(|connection| connection.link.socket.get());
        set.extend(sockets.map(|socket| PollFd::new(socket, PollFlags::OUT)));
        let _ = poll(&mut set, Timespec::try_from(longest).ok().as_ref());
        set.iter().map(|entry| !entry.revents().is_empty()).collect()
    }

    fn take_calls(&mut self, entrance: usize) {
        for _ in 0..self.most_strangers {
            match self.entrances[entrance].take_call(self.now) {
                Ok(Some(meeting)) => self.advance(meeting),
                Ok(None) => {}
                Err(Errno::AGAIN) => return,
                Err(Errno::MFILE) if self.spare_descriptor.take().is_some() => {}
                // The call stays in the queue.
                Err(_) => return self.deaf_until = self.now + TICK,
            }
        }
    }

    /// Returns whether there is a spare descriptor.
    fn regain_spare(&mut self) -> bool {
        if self.spare_descriptor.is_none() {
            self.spare_descriptor = self.shared.timer.try_clone().ok();
        }
        self.spare_descriptor.is_some()
    }

    fn start_dial(&mut self, id: LinkId, mut callee: Callee) {
        if self.shared.is_connected(id) == Some(false) {
            let mut places = std::mem::take(&mut callee.places);
            places.sort_by_key(|place| !self.proven_addresses.contains(&place.ip()));
            self.dials.insert(id, (Dial::new(places, self.now), callee));
        }
    }

    fn make_calls(&mut self) {
        let Identity { name, rank, .. } = self.identity;
        self.dials.retain(|&id, (dial, Callee { title, secret, .. })| {
            while let Some(step) = dial.poll(self.now, self.timeout) {
                match step {
                    Step::Call(place) => match Meeting::call(name, id, *secret, place) {
                        Ok(meeting) => self.meetings.push(meeting),
                        Err(error) => dial.handle_failure(place, &describe(&error), self.now),
                    },
                    Step::WarnOfSilence(place) => {
                        let warning = format!(
                            "warning: rank {rank} still waits for {title} to answer at {place}; is it stopped?\n"
                        );
                        let _ = io::stderr().write_all(warning.as_bytes());
                    }
                    Step::GiveUp(outcomes) => {
                        self.shared.news.post(News::Failure(id, format!(
                            "cannot reach {title} ({outcomes}); \
                             open ports in the firewall and name them with --ports, or choose a --network; \
                             `muster doctor` shows which hosts reach which"
                        )));
                        return false;
                    }
                }
            }
            true
        });
    }

    fn advance(&mut self, mut meeting: Meeting) {
        let progress = meeting.advance(&self.identity).and_then(|progress| match progress {
            Progress::Proven(peer) if self.shared.link(peer).socket.get().is_none() => {
                meeting.choose().map(|()| Progress::Chosen(peer))
            }
            progress => Ok(progress),
        });
        let dial = meeting
            .dialled
            .and_then(|(peer, place)| Some((&mut self.dials.get_mut(&peer)?.0, place)));
        match (progress, dial) {
            (Ok(Progress::Chosen(peer)), _) => self.keep(peer, meeting),
            (Ok(Progress::Accepted), Some((dial, place))) => {
                dial.handle_connected(place);
                self.meetings.push(meeting);
            }
            (Ok(Progress::None), _) => self.meetings.push(meeting),
            (Err(error), Some((dial, place))) => {
                dial.handle_failure(place, &describe(&error), self.now);
            }
            (Ok(Progress::Proven(_) | Progress::Accepted) | Err(_), _) => {}
        }
    }

    fn keep(&mut self, peer: LinkId, meeting: Meeting) {
        // These fail only on a connection that has broken, which its reader will find.
        let _ = system::tune(&meeting.socket, self.timeout);
        let link = self.shared.link(peer);
        if link.socket.set(meeting.socket).is_ok() {
            self.dials.remove(&peer);
            self.proven_addresses.extend(meeting.dialled.map(|(_, place)| place.ip()));
            let is_clogged = !link.flush();
            self.connections.push(Connection { id: peer, link, is_clogged, failed_checks: 0 });
            self.shared.news.post(News::Connected(peer));
        }
        if !self.regain_spare() {
            self.shared.news.post(News::NoDescriptor(peer));
        }
    }

    /// Drops calls to peers that have been reached some other way, and strangers.
    fn drop_idle_meetings(&mut self) {
        let strangers = self.meetings.iter().filter_map(Meeting::stranger_since).count();
        let mut surplus = strangers.saturating_sub(self.most_strangers);
        self.meetings.retain(|meeting| match (meeting.dialled, meeting.stranger_since()) {
            (Some((peer, _)), _) => self.dials.contains_key(&peer),
            (None, Some(_)) if surplus > 0 => {
                surplus -= 1;
                false
            }
            (None, since) => since.is_none_or(|since| self.now - since < STRANGER_PATIENCE),
        });
    }

    fn check_connections(&mut self) {
        let period = self.timeout / CHECKS_PER_TIMEOUT;
        if self.now - self.checked_at < period {
            return;
        }
        self.checked_at = self.now;
        for connection in &mut self.connections {
            let socket = connection.link.socket.get();
            let has_failed = socket.is_some_and(|socket| system::is_unacknowledged(socket, period));
            connection.failed_checks = if has_failed { connection.failed_checks + 1 } else { 0 };
            if connection.failed_checks == CHECKS_PER_TIMEOUT {
                self.shared.news.post(News::Cut(connection.id));
            }
        }
    }
}

fn describe(error: &io::Error) -> String {
    match Errno::from_io_error(error) {
        Some(Errno::MFILE) => "too many open files here, see ulimit -n".to_owned(),
        _ => error.to_string(),
    }
}
