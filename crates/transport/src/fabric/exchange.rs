//! All of a rank's streams, over its one port. Either the rank's own thread or its courier works it.

use super::library::Error;
use super::port::{DATAGRAM_BYTES, Event, Port, Route, SENDING_SLOTS};
use super::stream::{HEADER_BYTES, Header, Stream};
use crate::Peer;
use crate::remote::Ended;
use crate::secret::Secret;
use std::collections::VecDeque;
use std::time::Duration;

/// So much waits for one peer while the provider or the peer has no room, or while more is to follow.
const HELD_BYTES: usize = 64 << 10;

/// A peer that is slow to take its datagrams must leave slots for the others.
const SLOTS_PER_PEER: usize = SENDING_SLOTS / 4;

/// Labels a datagram that holds no bytes. Nothing waits for it, since its peer may have finished.
const REPORT: u32 = u32::MAX;

#[derive(Default)]
struct Line {
    stream: Stream,
    route: Option<Route>,
    held: VecDeque<u8>,
    under_way: usize,
    /// Whether a datagram has ever left for it, and for how long one has waited to.
    is_reached: bool,
    waited: Duration,
    failure: Option<String>,
    is_failure_told: bool,
}

pub struct Exchange {
    pub port: Port,
    own: Peer,
    secret: Secret,
    lines: Vec<Option<Box<Line>>>,
    /// The peers with bytes held or under way, or that are owed a report.
    unsettled: Vec<Peer>,
    /// The peers from which there may be something to read.
    heard: Vec<Peer>,
    /// Rises whenever something moves.
    pub movements: u64,
    /// Why the port is of no more use.
    pub breakdown: Option<Error>,
}

impl Exchange {
    pub fn new(port: Port, own: Peer, peers: u32, secret: Secret) -> Self {
        let (lines, unsettled, heard) =
            ((0..peers).map(|_| None).collect(), Vec::new(), Vec::new());
        Self { port, own, secret, lines, unsettled, heard, movements: 0, breakdown: None }
    }

    pub fn has_route(&mut self, peer: Peer) -> bool {
        self.line(peer).route.is_some()
    }

    pub fn add_route(&mut self, peer: Peer, name: &[u8]) -> Result<(), Error> {
        self.line(peer).route = Some(self.port.insert(name)?);
        Ok(())
    }

    /// As [`crate::remote::Carrier::write`].
    pub fn write(
        &mut self,
        to: Peer,
        parts: [&[u8]; 2],
        least: usize,
        more_follows: bool,
    ) -> usize {
        enlist(&mut self.unsettled, to);
        let is_first_in_line = self.line(to).held.is_empty();
        let mut count = if is_first_in_line && !more_follows { self.send(to, parts) } else { 0 };
        let line = self.line(to);
        if line.held.len() < HELD_BYTES && line.failure.is_none() {
            let most = least.saturating_sub(count).max(HELD_BYTES - line.held.len());
            for part in section(parts, count, most) {
                line.held.extend(part);
                count += part.len();
            }
        }
        if !is_first_in_line && !more_follows {
            self.send_held(to);
        }
        count
    }

    /// Sends the first of `parts` that there is room for, and returns how many bytes.
    fn send(&mut self, to: Peer, parts: [&[u8]; 2]) -> usize {
        let mut count = 0;
        loop {
            let (line, next) =
                (self.line(to), section(parts, count, DATAGRAM_BYTES - HEADER_BYTES));
            let length = next[0].len() + next[1].len();
            if length == 0
                || !line.stream.may_send()
                || line.under_way >= SLOTS_PER_PEER
                || !self.send_datagram(to, next)
            {
                return count;
            }
            count += length;
        }
    }

    fn send_datagram(&mut self, to: Peer, [first, second]: [&[u8]; 2]) -> bool {
        let line = self.lines[to.index()].get_or_insert_default();
        let (Some(route), None) = (line.route, &line.failure) else { return false };
        let (header, length) = (line.stream.next_header(self.own, to), first.len() + second.len());
        let outcome = self.port.send(route, if length == 0 { REPORT } else { to.0 }, |slot| {
            let datagram = &mut slot[..HEADER_BYTES + length];
            datagram[HEADER_BYTES..][..first.len()].copy_from_slice(first);
            datagram[HEADER_BYTES + first.len()..].copy_from_slice(second);
            header.write(&self.secret, datagram);
            datagram.len()
        });
        match outcome {
            Ok(false) => return false,
            Ok(true) => {
                line.stream.handle_sent(length);
                line.under_way += usize::from(length > 0);
            }
            Err(error) => {
                line.failure = Some(error.to_string());
                enlist(&mut self.heard, to);
            }
        }
        self.movements += 1;
        line.failure.is_none()
    }

    fn send_held(&mut self, to: Peer) {
        let mut held = std::mem::take(&mut self.line(to).held);
        let count = self.send(to, held.as_slices().into());
        held.drain(..count);
        self.line(to).held = held;
        if self.line(to).stream.owes_report() {
            self.send_datagram(to, [&[], &[]]);
        }
    }

    /// Takes in what has happened, and sends what there is now room for.
    pub fn advance(&mut self) {
        let Self { port, lines, heard, secret, own, .. } = self;
        let outcome = port.poll(|event| match event {
            Event::Arrived(datagram) => {
                if let Some((header, bytes)) = Header::read(secret, datagram)
                    && header.to == *own
                    && let Some(line) = lines.get_mut(header.from.index())
                {
                    line.get_or_insert_default().stream.handle_datagram(header, bytes);
                    enlist(heard, header.from);
                }
            }
            Event::Sent { label: REPORT, .. } => {}
            Event::Sent { label, failure } => {
                let line = lines[label as usize].get_or_insert_default();
                (line.under_way, line.is_reached) = (line.under_way - 1, true);
                if failure.is_some() {
                    line.failure = failure;
                    enlist(heard, Peer(label));
                }
            }
        });
        match outcome {
            Ok(any) => self.movements += u64::from(any),
            Err(error) => (self.movements, self.breakdown) = (self.movements + 1, Some(error)),
        }
        let mut unsettled = std::mem::take(&mut self.unsettled);
        unsettled.retain(|&peer| {
            self.send_held(peer);
            let line = self.line(peer);
            line.is_sending() || line.stream.owes_report() && line.failure.is_none()
        });
        self.unsettled = unsettled;
    }

    /// Whether some bytes have yet to leave.
    pub fn is_sending(&self) -> bool {
        self.unsettled
            .iter()
            .filter_map(|peer| self.lines[peer.index()].as_deref())
            .any(Line::is_sending)
    }

    /// Lets time pass for the peers that have never been reached.
    pub fn handle_time(&mut self, passed: Duration) {
        for peer in &self.unsettled {
            self.lines[peer.index()].iter_mut().for_each(|line| line.waited += passed);
        }
    }

    /// A peer that has gone unreached for so long.
    pub fn overdue(&self, timeout: Duration) -> Option<Peer> {
        let is_overdue =
            |line: &Line| !line.is_reached && line.is_sending() && line.waited >= timeout;
        self.unsettled
            .iter()
            .copied()
            .find(|peer| self.lines[peer.index()].as_deref().is_some_and(is_overdue))
    }

    /// The peers that have bytes to read, or a failure to tell.
    pub fn readable(&mut self) -> &[Peer] {
        let is_readable = |line: &Line| {
            line.stream.is_readable() || line.failure.is_some() && !line.is_failure_told
        };
        self.heard.retain(|peer| self.lines[peer.index()].as_deref().is_some_and(is_readable));
        &self.heard
    }

    /// As [`crate::remote::Carrier::read`]. A failure is told once, after all that has come.
    pub fn read(&mut self, from: Peer, rooms: [&mut [u8]; 2]) -> Result<usize, Ended> {
        if !self.line(from).stream.is_readable() {
            self.advance();
        }
        let line = self.line(from);
        if !line.stream.is_readable() {
            let reason = line
                .failure
                .clone()
                .filter(|_| !std::mem::replace(&mut line.is_failure_told, true));
            return reason.map_or(Ok(0), |reason| Err(Ended(reason)));
        }
        Ok(rooms.map(|room| line.stream.read(room)).iter().sum())
    }

    pub fn owes_report(&mut self, peer: Peer) -> bool {
        self.line(peer).stream.owes_report()
    }

    /// Tells a peer how much has been read.
    pub fn report(&mut self, peer: Peer) {
        enlist(&mut self.unsettled, peer);
        self.send_held(peer);
    }

    fn line(&mut self, peer: Peer) -> &mut Line {
        self.lines[peer.index()].get_or_insert_default()
    }
}

impl Line {
    fn is_sending(&self) -> bool {
        (self.under_way > 0 || !self.held.is_empty()) && self.failure.is_none()
    }
}

fn enlist(peers: &mut Vec<Peer>, peer: Peer) {
    if !peers.iter().rev().any(|&listed| listed == peer) {
        peers.push(peer);
    }
}

/// Up to `most` bytes of the two parts, taken as one, from `start`.
fn section([first, second]: [&[u8]; 2], start: usize, most: usize) -> [&[u8]; 2] {
    let (first, second) =
        (&first[start.min(first.len())..], &second[start.saturating_sub(first.len())..]);
    let first = &first[..first.len().min(most)];
    [first, &second[..second.len().min(most - first.len())]]
}
