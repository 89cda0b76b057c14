//! Frames to and from peers that share no memory with this one, over any [`Carrier`].

mod carrier;
mod header;
mod other_jobs;
mod reader;
mod receivers;
#[cfg(test)]
mod tests;

pub use carrier::{Carrier, Ended};

use crate::{Flow, Frame, Head, Launcher, MAX_PAYLOAD, Peer, Receiver};
use header::{HEADER_BYTES, Header, Kind, MAX_RUN};
use other_jobs::OtherJobs;
use reader::{Next, Reader};
use receivers::{Bin, Greedy};
use rustix::event::PollFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A sender looks at what has come at least once for so many bytes sent.
const BYTES_PER_LOOK: usize = 1 << 20;

/// One sender's frames are taken at most this many at a time, so that it cannot starve the others.
const BURST_FRAMES: usize = 256;

/// A stream that ends without a goodbye mostly means that the peer has died. Its launcher gets this
/// long to say so, or the blame would fall on this rank.
const LOSS_GRACE: Duration = Duration::from_secs(5);

/// Another job may well have another launcher, which tells this one nothing.
const FOREIGN_LOSS_GRACE: Duration = Duration::from_millis(250);

const FOREIGN_LOSS_ADVICE: &str = "; that job has died or been cut off, and was still connected to this one (see MPI_Comm_disconnect)";

/// How long to wait for the peers' goodbyes. One that never read this rank's frames sends none.
const GOODBYE_PATIENCE: Duration = Duration::from_secs(10);

/// A peer that has been sent to or heard from.
struct Contact {
    reader: Reader,
    /// The head of a run that has been begun, and how many of its bytes have yet to be written.
    unfinished: Option<(Head, usize)>,
    more_follows: bool,
    /// The last signal that it was sent.
    told: Kind,
    has_ended: bool,
}

pub struct Remote {
    carrier: Box<dyn Carrier>,
    launcher: Rc<dyn Launcher>,
    contacts: Vec<Option<Box<Contact>>>,
    /// The contacts within the job.
    known: Vec<Peer>,
    other_jobs: Option<OtherJobs>,
    /// The peers that have something to deliver, or may have.
    ready: Vec<Peer>,
    /// What every contact should be told, and those that have yet to be.
    signal: Kind,
    untold: Vec<Peer>,
    bytes_since_look: usize,
    /// Set while someone waits for all bytes to leave, for whom that is a movement.
    is_draining: bool,
    /// Where a payload is put together.
    scratch: Vec<u8>,
    loss: Option<(Peer, Ended, Instant)>,
    leaving_since: Option<Instant>,
}

impl Remote {
    pub fn new(carrier: Box<dyn Carrier>, peers: u32, launcher: Rc<dyn Launcher>) -> Self {
        Self {
            carrier,
            launcher,
            contacts: (0..peers).map(|_| None).collect(),
            known: Vec::new(),
            other_jobs: None,
            ready: Vec::new(),
            signal: Kind::Relieved,
            untold: Vec::new(),
            bytes_since_look: 0,
            is_draining: false,
            scratch: vec![0; MAX_PAYLOAD],
            loss: None,
            leaving_since: None,
        }
    }

    #[inline(never)]
    pub fn send_if_welcome(&mut self, to: Peer, head: Head, payload: &[u8]) -> bool {
        !self.is_look_overdue()
            && !self.is_congested(to)
            && self.send(to, Kind::Frame, head, payload)
    }

    #[inline(never)]
    pub fn send_filled(
        &mut self,
        to: Peer,
        head: Head,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let mut scratch = std::mem::take(&mut self.scratch);
        fill(&mut scratch[..length]);
        let sent = self.send(to, Kind::Frame, head, &scratch[..length]);
        self.scratch = scratch;
        sent
    }

    fn send(&mut self, to: Peer, kind: Kind, head: Head, payload: &[u8]) -> bool {
        let (contact, carrier) = self.contact(to);
        let more_follows = std::mem::take(&mut contact.more_follows);
        let header = Header { kind, length: payload.len(), head }.encode();
        let length = HEADER_BYTES + payload.len();
        let sent = contact.unfinished.is_none()
            && contact.told != Kind::Goodbye
            && carrier.write(to, [&header, payload], length, more_follows) > 0;
        self.bytes_since_look += if sent { length } else { 0 };
        sent
    }

    pub fn send_run(&mut self, to: Peer, head: Head, bytes: &[u8]) -> usize {
        let (contact, carrier) = self.contact(to);
        let (length, count) = match contact.unfinished {
            Some((begun, _)) if begun != head => return 0,
            Some((_, left)) => (left, carrier.write(to, [&[], &bytes[..left]], 0, false)),
            None if contact.told == Kind::Goodbye => return 0,
            None => {
                let length = bytes.len().min(MAX_RUN);
                let header = Header { kind: Kind::Run, length, head }.encode();
                match carrier.write(to, [&header, &bytes[..length]], HEADER_BYTES + 1, false) {
                    0 => return 0,
                    count => (length, count - HEADER_BYTES),
                }
            }
        };
        contact.unfinished = (count < length).then_some((head, length - count));
        self.bytes_since_look += count;
        count
    }

    pub fn expect_more(&mut self, to: Peer) {
        self.contact(to).0.more_follows = true;
    }

    pub fn is_congested(&mut self, peer: Peer) -> bool {
        self.contact(peer).0.reader.is_congested
    }

    #[inline]
    pub fn is_look_overdue(&self) -> bool {
        self.bytes_since_look > BYTES_PER_LOOK
    }

    pub fn set_congested(&mut self, congested: bool) {
        self.tell_all(if congested { Kind::Congested } else { Kind::Relieved });
    }

    /// Sends what is being held back, and returns whether nothing is left.
    #[inline]
    pub fn flush(&mut self) -> bool {
        if !self.untold.is_empty() {
            self.tell_the_untold();
        }
        self.carrier.flush()
    }

    pub fn has_unsent(&mut self) -> bool {
        self.tend_other_jobs();
        let has_untold = self.other_jobs.as_ref().is_some_and(|others| others.has_untold);
        self.is_draining = !self.flush() || has_untold;
        self.is_draining
    }

    #[inline(never)]
    pub fn receive(&mut self, receiver: &mut dyn Receiver) -> bool {
        // A signal can lie behind frames that nobody wants yet. Taking as much as was sent reaches it
        // in time, and taking all would let a flood in before the receiver can ask for a pause.
        let is_overdue = self.is_look_overdue();
        self.bytes_since_look = 0;
        let mut ready = std::mem::take(&mut self.ready);
        let is_fresh_look = ready.is_empty() || is_overdue;
        let mut any = false;
        if is_fresh_look {
            any = self.flush() && std::mem::take(&mut self.is_draining);
            self.carrier.find_readable(&mut ready);
        }
        if is_overdue {
            ready.sort_unstable();
            ready.dedup();
        }
        ready.retain(|&from| {
            let (Contact { reader, .. }, carrier) = self.contact(from);
            let mut may_read = is_fresh_look || !reader.is_stocked();
            let mut greedy = Greedy { receiver, wanted_bytes: BYTES_PER_LOOK };
            let receiver: &mut dyn Receiver =
                if is_overdue { &mut greedy } else { greedy.receiver };
            for _ in 0..if is_overdue { usize::MAX } else { BURST_FRAMES } {
                may_read |= is_overdue;
                match reader.deliver(carrier, receiver, &mut may_read) {
                    Ok(None) => return false,
                    Ok(Some(flow)) => {
                        any = true;
                        if flow == Flow::Enough {
                            break;
                        }
                    }
                    Err(ended) => {
                        self.note_end(from, ended);
                        return false;
                    }
                }
            }
            reader.is_stocked()
        });
        self.ready = ready;
        if self.other_jobs.is_some() {
            any |= self.tend_other_jobs() | self.carrier.take_nudge();
        }
        if !any && self.loss.is_some() {
            self.report_loss_if_due();
        }
        // Only a fresh look shows that there is nothing to do.
        any || !is_fresh_look
    }

    /// Looks for the next frame from a peer for as long as `linger` allows, and shows it to `take`.
    #[inline(never)]
    pub fn receive_soon<T>(
        &mut self,
        from: Peer,
        mut take: impl FnMut(Frame<'_>) -> Option<T>,
        linger: &mut dyn FnMut() -> bool,
    ) -> Option<T> {
        let mut taken = None;
        let outcome = loop {
            let reader = &mut self.contact(from).0.reader;
            let lacking = match reader.peek() {
                Ok(Next::Frame(frame)) => {
                    let length = frame.payload.len();
                    taken = take(frame).inspect(|_| reader.pass_frame(length));
                    break Ok(reader.is_stocked());
                }
                Ok(Next::Run) => break Ok(true),
                Ok(Next::Lacking(count)) => count,
                Err(ended) => break Err(ended),
            };
            self.flush();
            let (contact, carrier) = self.contact(from);
            match contact.reader.read(carrier, lacking) {
                Ok(came) if came || linger() => {}
                outcome => break outcome,
            }
        };
        match outcome {
            Ok(true) if !self.ready.contains(&from) => self.ready.push(from),
            Ok(_) => {}
            Err(ended) => self.note_end(from, ended),
        }
        taken
    }

    pub fn prepare_sleep(&mut self) -> Option<Vec<PollFd<'_>>> {
        self.carrier.prepare_sleep()
    }

    /// One step of saying goodbye. Returns true once every contact has too, and so needs nothing more.
    pub fn take_leave(&mut self) -> bool {
        if self.leaving_since.is_none() {
            self.tell_all(Kind::Goodbye);
        }
        let since = *self.leaving_since.get_or_insert_with(Instant::now);
        self.pad_unfinished_runs();
        while self.receive(&mut Bin) {}
        let has_left = |peer: &Peer| {
            let contact = self.contacts[peer.index()].as_ref();
            contact.is_none_or(|contact| contact.has_ended || contact.reader.has_said_goodbye)
        };
        let all_have_left = self.known.iter().all(has_left) && self.untold.is_empty();
        // Another job answers when it next waits, which may be in an hour.
        self.other_jobs.as_ref().is_none_or(OtherJobs::is_empty)
            && (self.flush() && all_have_left || since.elapsed() > GOODBYE_PATIENCE)
    }

    /// A goodbye cannot pass a run, and nobody waits for the bytes of one that was left half written.
    fn pad_unfinished_runs(&mut self) {
        for peer in (0..self.contacts.len() as u32).map(Peer) {
            while let Some((head, left)) =
                self.contacts[peer.index()].as_ref().and_then(|it| it.unfinished)
                && self.send_run(peer, head, &vec![0; left]) > 0
            {}
        }
    }

    fn tell_all(&mut self, signal: Kind) {
        self.signal = signal;
        self.untold.clone_from(&self.known);
        self.tell_the_untold();
        self.tend_other_jobs();
    }

    #[cold]
    fn tell_the_untold(&mut self) {
        let signal = self.signal;
        for peer in std::mem::take(&mut self.untold) {
            let (contact, _) = self.contact(peer);
            if contact.told == signal || contact.has_ended || self.send(peer, signal, 0, &[]) {
                self.contact(peer).0.told = signal;
            } else {
                self.untold.push(peer);
            }
        }
    }

    #[cold]
    fn note_end(&mut self, peer: Peer, ended: Ended) {
        let is_foreign = self.is_foreign(peer);
        let (contact, _) = self.contact(peer);
        contact.has_ended = true;
        if !(contact.reader.has_said_goodbye || is_foreign && contact.told == Kind::Goodbye) {
            self.loss.get_or_insert((peer, ended, Instant::now()));
        }
    }

    #[cold]
    fn report_loss_if_due(&mut self) {
        let Some((peer, Ended(reason), since)) = &self.loss else { return };
        let (grace, advice) = match self.is_foreign(*peer) {
            true => (FOREIGN_LOSS_GRACE, FOREIGN_LOSS_ADVICE),
            false => (LOSS_GRACE, ""),
        };
        if since.elapsed() > grace && self.leaving_since.is_none() {
            let title = self.carrier.title(*peer);
            self.launcher.abort(&format!("the connection to {title} broke: {reason}{advice}"));
        }
    }

    fn is_foreign(&self, peer: Peer) -> bool {
        self.other_jobs.as_ref().is_some_and(|others| others.has(peer))
    }

    #[inline]
    fn contact(&mut self, peer: Peer) -> (&mut Contact, &mut dyn Carrier) {
        if self.contacts.get(peer.index()).is_none_or(Option::is_none) {
            self.make_contact(peer);
        }
        (self.contacts[peer.index()].as_mut().expect("it has been made"), &mut *self.carrier)
    }

    #[cold]
    fn make_contact(&mut self, peer: Peer) {
        if !self.other_jobs.as_mut().is_some_and(|others| others.adopt(peer)) {
            self.known.push(peer);
            self.untold.extend((self.signal != Kind::Relieved).then_some(peer));
        }
        self.contacts.resize_with(self.contacts.len().max(peer.index() + 1), || None);
        self.contacts[peer.index()] = Some(Box::new(Contact {
            reader: Reader::new(peer),
            unfinished: None,
            more_follows: false,
            told: Kind::Relieved,
            has_ended: false,
        }));
    }
}
