//! Matching what has come with receives, and with the program's handlers.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::time::Instant;

use muster_pvm_talk::{Code, Tid};
use muster_trace::Act;

use crate::buffers::{Buffer, Envelope, Values};
use crate::library::{self, Library};
use crate::testimony::Wish;
use crate::{Result, recording, waiting};

/// It takes a buffer, and the receive's source and tag.
pub type Matcher = unsafe extern "C-unwind" fn(c_int, c_int, c_int) -> c_int;

/// Which messages are meant. Any field may be -1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Selector {
    pub source: Tid,
    pub tag: i32,
    pub context: i32,
}

#[derive(Clone, Copy)]
pub struct Handler(pub Selector, pub unsafe extern "C-unwind" fn(c_int) -> c_int);

#[derive(Clone, Copy)]
pub struct Arrival {
    pub id: c_int,
    /// It counts all that have come.
    pub number: u64,
    pub key: Selector,
}

impl Selector {
    #[inline]
    fn takes(&self, key: &Selector) -> bool {
        let fits = |wanted, given| wanted == given || wanted == -1;
        fits(self.source, key.source) && fits(self.tag, key.tag) && fits(self.context, key.context)
    }
}

impl Library {
    #[inline]
    pub fn arrive(&mut self, mut buffer: Buffer) {
        let Some(task) = &mut self.task else { return };
        task.testimony.events += 1;
        buffer.envelope.destination = task.own.tid;
        let Envelope { source, tag, context, .. } = buffer.envelope;
        if context == crate::catching::CONTEXT {
            let _ = self.catcher.take(buffer, self.options.shows_tids());
            return;
        }
        let key = Selector { source, tag, context };
        let handler = self.handlers.iter().flatten().find(|handler| handler.0.takes(&key));
        buffer.is_queued = handler.is_none();
        let arrival = Arrival { id: self.buffers.add(buffer), number: self.arrival_count, key };
        self.arrival_count += 1;
        match handler {
            Some(&handler) => self.unhandled.push_back((arrival, handler)),
            None => self.inbox.push_back(arrival),
        }
    }

    /// Gives a new handler what has come for it. PVM reads a message only when it needs one, so there these
    /// would most often still be unread.
    pub fn hand_over(&mut self, handler: Handler) {
        let (taken, left): (VecDeque<_>, _) =
            self.inbox.drain(..).partition(|it| handler.0.takes(&it.key));
        self.inbox = left;
        for arrival in taken {
            self.buffers.get(arrival.id).into_iter().for_each(|it| it.is_queued = false);
            self.unhandled.push_back((arrival, handler));
        }
        self.unhandled.make_contiguous().sort_by_key(|(arrival, _)| arrival.number);
    }

    /// Handlers and receives take their messages in the order in which those came.
    #[inline]
    fn is_handlers_turn(&self, wanted: &Selector) -> bool {
        self.unhandled.front().is_some_and(|(first, _)| {
            let mut earlier = self.inbox.iter().take_while(|it| it.number < first.number);
            self.matcher.is_some() || !earlier.any(|it| wanted.takes(&it.key))
        })
    }

    /// Takes a message that was only probed for out of the queue.
    pub fn claim(&mut self, id: c_int) {
        if self.buffers.get(id).is_ok_and(|buffer| std::mem::take(&mut buffer.is_queued)) {
            self.inbox.retain(|it| it.id != id);
        }
    }

    /// Looks only at those from the number `unseen` on.
    #[inline]
    fn find(&mut self, wanted: &Selector, unseen: &mut u64) -> Option<usize> {
        let first = self.inbox.partition_point(|it| it.number < *unseen);
        *unseen = self.arrival_count;
        Some(first + self.inbox.range(first..).position(|it| wanted.takes(&it.key))?)
    }

    fn note(&mut self, act: Act, id: c_int) -> Result<()> {
        let Buffer { envelope, body, .. } = self.buffers.get(id)?;
        recording::message(act, envelope.rank, envelope.tag, body.len());
        Ok(())
    }
}

pub fn run_handlers() -> Result<()> {
    while run_handler()? {}
    Ok(())
}

/// Calls the next, if there is one, with its message as the receive buffer, in its context, and with no send buffer.
fn run_handler() -> Result<bool> {
    let swap = |library: &mut Library, (sending, receiving, context)| {
        let Library { buffers, .. } = library;
        let before = (buffers.sending, buffers.receiving, library.context);
        (buffers.sending, buffers.receiving, library.context) = (sending, receiving, context);
        before
    };
    let next = |library: &mut Library| {
        let Some((Arrival { id, key, .. }, handler)) = library.unhandled.pop_front() else {
            return Ok(None);
        };
        library.note(Act::Receive, id)?;
        Ok(Some((id, handler, swap(library, (0, id, key.context)))))
    };
    let Some((id, Handler(_, function), before)) = library::with(next)? else { return Ok(false) };
    // SAFETY: the program has given it for this.
    unsafe { function(id) };
    library::with(|library| {
        let (sending, receiving, _) = swap(library, before);
        [sending, receiving].into_iter().for_each(|id| library.buffers.free(id));
        Ok(true)
    })
}

/// The buffer of the first message that fits, or 0 at the deadline. It stays in the queue for a probe.
/// A negative number is the verdict of the program's own matcher.
#[inline]
pub fn receive(source: Tid, tag: c_int, deadline: Option<Instant>, act: Act) -> Result<c_int> {
    (tag >= -1).then_some(()).ok_or(Code::BadParam)?;
    let mut unseen = 0;
    let take = |library: &mut Library, position: usize| {
        let id = library.inbox[position].id;
        if act == Act::Receive {
            library.inbox.remove(position);
            let buffer = library.buffers.get(id)?;
            (buffer.is_queued, buffer.cursor) = (false, 0);
        }
        library.note(act, id).and(Ok(id))
    };
    let found = waiting::until(Wish::Message { source, tag }, deadline, || {
        loop {
            let (matcher, found, has_unhandled) = library::with(|library| {
                let wanted = Selector { source, tag, context: library.context };
                let (matcher, has_unhandled) = (library.matcher, library.is_handlers_turn(&wanted));
                let position = (matcher.is_none() && !has_unhandled)
                    .then(|| library.find(&wanted, &mut unseen));
                Ok((
                    matcher,
                    position.flatten().map(|it| take(library, it)).transpose()?,
                    has_unhandled,
                ))
            })?;
            match matcher {
                _ if has_unhandled => run_handler().map(drop)?,
                None => return Ok(found),
                Some(matcher) => {
                    let chosen = choose(matcher, source, tag, &mut unseen)?;
                    let position =
                        |it: &Library| it.inbox.iter().position(|it| Some(it.id) == chosen);
                    return library::with(|it| {
                        position(it).map_or(Ok(chosen), |at| take(it, at).map(Some))
                    });
                }
            }
        }
    })?;
    if found.is_none() {
        recording::miss();
        library::change(|library| library.examined_count = library.arrival_count)?;
    }
    Ok(found.unwrap_or(0))
}

/// The matcher says 0 for no, 1 for this one, more for a rank among all, and less for an error.
fn choose(matcher: Matcher, source: Tid, tag: c_int, unseen: &mut u64) -> Result<Option<c_int>> {
    let fresh = library::with(|library| {
        let first = std::mem::replace(unseen, library.arrival_count);
        Ok(Vec::from_iter(library.inbox.iter().filter(|it| it.number >= first).map(|it| it.id)))
    })?;
    let mut best = (0, None);
    for id in fresh {
        // SAFETY: the program has given it for this.
        match unsafe { matcher(id, source, tag) } {
            1 => return Ok(Some(id)),
            error @ ..=-1 => return Ok(Some(error)),
            rank if rank > best.0 => best = (rank, Some(id)),
            _ => {}
        }
    }
    Ok(best.1)
}

/// Receives straight into `values`, and leaves the active buffers alone. Gives the message's length in bytes too.
pub fn receive_into(source: Tid, tag: c_int, values: Values) -> Result<(Envelope, usize)> {
    let id = receive(source, tag, None, Act::Receive)?;
    library::with(|library| {
        let mut buffer = library.buffers.remove(id)?;
        let (envelope, kind) = (buffer.envelope, values.kind);
        let length = match kind.bytes_in(envelope.encoding) {
            size if size == kind.bytes() => buffer.body.len(),
            size => buffer.body.len() / size * kind.bytes(),
        };
        let outcome = buffer.unpack_some(values);
        library.buffers.spares.recycle(buffer.body);
        outcome.and(Ok((envelope, length)))
    })
}
