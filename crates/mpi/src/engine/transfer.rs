//! The state of each send and receive that has not yet been collected.

use super::Envelope;
use crate::conversion::Reception;
use crate::region::{Region, Side};
use crate::{Encoding, Error, ErrorClass, Result, Source, Status, TagFilter};
use muster_datatype::Kernel;
use muster_transport::Peer;

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// A send whose first frame has not left.
    Queued,
    /// A send whose bytes, or the first of them, follow its announcement unasked.
    Pushing,
    /// The same, once this receive has matched it.
    PushingTo {
        receive: u32,
    },
    /// A send whose receiver holds all its bytes, but has yet to match it.
    Pushed,
    /// A send that keeps its bytes, or the rest of them, until it is matched.
    Offered,
    /// A send whose bytes are going to this receive.
    Streaming {
        receive: u32,
    },
    /// A receive with no message yet.
    Posted,
    /// A receive whose message is arriving.
    Filling,
    Sent,
    Received,
    Cancelled,
}

/// What a receive does with its message, if it does not simply store it.
pub enum Treatment {
    Fold(Fold),
    Convert(Reception),
}

/// Makes a receive combine what arrives with `own` instead of storing it, which saves a pass.
pub struct Fold {
    pub kernel: Kernel,
    pub own: Region,
    pub incoming: Side,
}

/// Who learns that a transfer has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Observer {
    /// Someone who asks, and then collects it.
    Caller,
    /// This task, which is woken.
    Task(u32),
    Nobody,
}

pub struct Transfer {
    pub stage: Stage,
    pub region: Region,
    /// A receive's pattern until it matches; otherwise the message's own.
    pub envelope: Envelope,
    /// The other end, unless a receive takes any.
    pub peer: Option<Peer>,
    /// The message's length, which for a receive may differ from the region's.
    pub length: usize,
    pub moved: usize,
    /// Where the program started it.
    pub site: usize,
    pub treatment: Option<Box<Treatment>>,
    /// What the message says of its bytes.
    pub encoding: Encoding,
    /// A send that may not complete before it has been matched.
    pub awaits_match: bool,
    pub observer: Observer,
}

impl Transfer {
    const VACANT: Self = Self {
        stage: Stage::Cancelled,
        region: Region::EMPTY,
        envelope: Envelope { context: 0, source: 0, tag: 0 },
        peer: None,
        length: 0,
        moved: 0,
        site: 0,
        treatment: None,
        encoding: Encoding::NONE,
        awaits_match: false,
        observer: Observer::Caller,
    };

    #[inline(always)]
    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Sent | Stage::Received | Stage::Cancelled)
    }

    /// Stores the next bytes of a receive's message, dropping what does not fit.
    #[inline(always)]
    pub fn store(&mut self, bytes: &[u8]) {
        if self.treatment.is_none() && self.moved + bytes.len() <= self.region.len() {
            self.region.write(self.moved, bytes);
            self.moved += bytes.len();
        } else {
            self.treat_or_truncate(bytes);
        }
    }

    /// Where the rest of a receive's message goes, if it is simply stored there.
    pub fn room(&mut self) -> Option<&mut [u8]> {
        let is_plain = self.treatment.is_none() && self.length <= self.region.len();
        Some(&mut self.region.bytes_mut().filter(|_| is_plain)?[self.moved..self.length])
    }

    #[inline(never)]
    fn treat_or_truncate(&mut self, bytes: &[u8]) {
        let offset = self.moved.min(self.region.len());
        let kept = &bytes[..bytes.len().min(self.region.len() - offset)];
        self.moved += bytes.len();
        match self.treatment.as_deref_mut() {
            None => self.region.write(offset, kept),
            Some(Treatment::Convert(reception)) => {
                if !reception.store(self.encoding, &self.region, bytes) {
                    self.treatment = None;
                    self.region.write(offset, kept);
                } else if self.moved == self.length {
                    // From here on it is measured in this machine's bytes.
                    self.length = reception.length_of(self.encoding, self.length);
                    self.moved = self.length;
                }
            }
            Some(Treatment::Fold(fold)) => {
                // Only a sender with a wrong count or type leaves part of an element over.
                let whole = kept.len() & !(fold.kernel.element_size() - 1);
                self.region.fold(offset, fold.kernel, &fold.own, &kept[..whole], fold.incoming);
            }
        }
    }

    /// The outcome of a transfer that is over.
    #[inline(always)]
    pub fn outcome(&self) -> Result<Status> {
        match self.stage {
            Stage::Received if self.length <= self.region.len() => {
                Ok(status_of(self.envelope, self.length))
            }
            Stage::Received => Err(self.failure()),
            stage => Ok(Status { cancelled: stage == Stage::Cancelled, ..Status::EMPTY }),
        }
    }

    #[cold]
    fn failure(&self) -> Error {
        let (Envelope { source, tag, .. }, sent, room) =
            (self.envelope, self.length, self.region.len());
        if let Some(Treatment::Convert(reception)) = self.treatment.as_deref()
            && let Some(error) = reception.failure(source)
        {
            return error.with_status(status_of(self.envelope, 0));
        }
        let message = format_args!(
            "the message from rank {source} with tag {tag} has {sent} bytes, but the receive buffer holds only {room}; \
             raise the receive's count, or check that both sides use the same datatype"
        );
        Error::new(ErrorClass::Truncate, message).with_status(status_of(self.envelope, room))
    }
}

#[inline(always)]
pub fn status_of(envelope: Envelope, bytes: usize) -> Status {
    Status {
        source: Source::Rank(envelope.source),
        tag: TagFilter::Exactly(envelope.tag),
        bytes,
        encoding: Encoding::NONE,
        cancelled: false,
    }
}

/// Entries are rewritten where they lie: moving one costs as much as a short message does.
#[derive(Default)]
pub struct Transfers {
    entries: Vec<Transfer>,
    vacant: Vec<u32>,
    pub ended_count: u64,
    /// Rises whenever something else happens that a wait may depend on.
    pub changes: u64,
    /// The tasks whose transfers have ended.
    pub woken: Vec<u32>,
}

impl Transfers {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.entries.len() == self.vacant.len()
    }

    #[inline(always)]
    pub fn insert(
        &mut self,
        stage: Stage,
        region: Region,
        envelope: Envelope,
        peer: Option<Peer>,
        site: usize,
    ) -> u32 {
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        let transfer = &mut self[id];
        (transfer.length, transfer.moved) = (region.len(), 0);
        (transfer.stage, transfer.envelope, transfer.peer, transfer.site) =
            (stage, envelope, peer, site);
        (transfer.awaits_match, transfer.observer) = (false, Observer::Caller);
        transfer.region = region;
        id
    }

    /// A vacant entry is one that has ended.
    pub fn unfinished(&self) -> impl Iterator<Item = &Transfer> {
        self.entries.iter().filter(|transfer| !transfer.is_over())
    }

    pub fn copy_abandoned_sends(&mut self) {
        for transfer in self.entries.iter_mut().filter(|it| it.observer == Observer::Nobody) {
            let is_receive = matches!(transfer.stage, Stage::Posted | Stage::Filling);
            let is_scratch = transfer.region.holds_memory() && transfer.region.is_contiguous();
            if !(transfer.is_over() || is_receive || is_scratch) {
                transfer.region = transfer.region.duplicate();
            }
        }
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.entries.push(Transfer::VACANT);
        self.entries.len() as u32 - 1
    }

    #[inline(always)]
    pub fn discard(&mut self, id: u32) {
        let transfer = &mut self[id];
        if transfer.treatment.is_some() || transfer.region.holds_memory() {
            release(transfer);
        }
        self.vacant.push(id);
    }

    /// Moves a transfer to one of its last stages.
    #[inline(always)]
    pub fn end(&mut self, id: u32, stage: Stage) {
        self.ended_count += 1;
        let transfer = &mut self[id];
        transfer.stage = stage;
        if transfer.observer != Observer::Caller {
            self.tell_observer(id);
        }
    }

    #[inline(never)]
    fn tell_observer(&mut self, id: u32) {
        match self[id].observer {
            Observer::Task(task) => self.woken.push(task),
            _ => self.discard(id),
        }
    }
}

#[inline(never)]
fn release(transfer: &mut Transfer) {
    (transfer.region, transfer.treatment) = (Region::EMPTY, None);
}

impl Index<u32> for Transfers {
    type Output = Transfer;

    #[inline(always)]
    fn index(&self, id: u32) -> &Transfer {
        &self.entries[id as usize]
    }
}

impl IndexMut<u32> for Transfers {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut Transfer {
        &mut self.entries[id as usize]
    }
}
