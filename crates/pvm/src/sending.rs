//! Sends. One returns as soon as its bytes need nothing more of the sender.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use muster_pvm_talk::{Address, Answer, Code, MAX_LETTER_BYTES, Rank, Request, Tid, is_task};
use muster_trace::Act;
use muster_transport::{Name, Reach};

use crate::buffers::{Buffer, Envelope, Values};
use crate::encoding::NATIVE;
use crate::library::{self, Library};
use crate::testimony::Wish;
use crate::{Result, fail, recording, waiting};

/// Nothing wakes a sender when a receiver that is far behind has made room.
const RETRY_PERIOD: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub enum Content {
    /// The active send buffer.
    Packed,
    /// Contiguous ones, which go as raw data.
    Values(Values),
}

enum Attempt {
    /// To this rank, so many bytes.
    Done(Rank, usize),
    Held,
    Unknown(usize),
}

/// A message to a task that has ended is dropped, as in PVM.
#[inline]
pub fn send(to: Tid, tag: c_int, content: Content) -> Result<()> {
    let mut sent = 0;
    loop {
        match library::with(|library| library.go_on(to, tag, content, &mut sent))? {
            Attempt::Done(rank, length) => {
                recording::message(Act::Send, Some(rank), tag, length);
                return Ok(());
            }
            Attempt::Held => pause()?,
            Attempt::Unknown(_) if sent > 0 => return Ok(()),
            Attempt::Unknown(length) => match reach(to, tag, content, length) {
                Ok(true) => {}
                Ok(false) | Err(Code::NoTask) => return Ok(()),
                Err(code) => return Err(code),
            },
        }
    }
}

/// Each task but the caller gets one copy.
pub fn multicast(tids: &[Tid], tag: c_int) -> Result<()> {
    let own = library::with(|library| {
        library.buffers.for_packing().map(drop).and(Ok(library.task()?.own.tid))
    })?;
    let mut tids = Vec::from_iter(tids.iter().copied().filter(|&tid| tid != own));
    tids.sort_unstable();
    tids.dedup();
    (tag >= 0 && tids.iter().all(|&tid| is_task(tid))).then_some(()).ok_or(Code::BadParam)?;
    tids.into_iter().try_for_each(|tid| send(tid, tag, Content::Packed))
}

fn pause() -> Result<()> {
    let deadline = Some(Instant::now() + RETRY_PERIOD);
    waiting::until(Wish::Nothing, deadline, || Ok(None::<()>)).map(drop)
}

/// Opens the way to a task, or else has the controller keep the message for it. Says whether it is still to be sent.
#[cold]
fn reach(to: Tid, tag: c_int, content: Content, length: usize) -> Result<bool> {
    let mut answer =
        waiting::ask(Request::Locate { tid: to, is_patient: length > MAX_LETTER_BYTES })?;
    if let Answer::NotYet(rank) = answer {
        let letter = library::with(|library| {
            let (envelope, bytes, _) = library.address(to, tag, content)?;
            Ok(envelope.into_letter(bytes))
        })?;
        answer = waiting::ask(Request::Forward(to, letter))?;
        if !matches!(answer, Answer::Located(_)) {
            recording::message(Act::Send, Some(rank), tag, length);
        }
    }
    let Answer::Located(address) = answer else { return Ok(false) };
    loop {
        match library::with(|library| library.introduce(&address))? {
            Reach::Busy => pause()?,
            reach => return Ok(reach == Reach::Open),
        }
    }
}

impl Library {
    fn introduce(&mut self, Address { name, rank, card, far_host }: &Address) -> Result<Reach> {
        let (task, name) = (self.task()?, Name(*name));
        if task.last_gone.contains(&name) {
            return Ok(Reach::Gone);
        }
        task.contact(name, *rank);
        let reach = match far_host {
            None => task.roamer.introduce_near(name, card),
            Some(host) => {
                let title = format!("task t{:x} on {host}", name.0 as Tid);
                task.roamer.introduce_far(name, card, title).map(|()| Reach::Open)
            }
        };
        Ok(reach.unwrap_or_else(|error| fail(&error.to_string())))
    }

    /// A message that has begun is finished under the lock, lest a signal's handler send into the middle of it.
    #[inline]
    fn go_on(
        &mut self,
        to: Tid,
        tag: c_int,
        content: Content,
        sent: &mut usize,
    ) -> Result<Attempt> {
        loop {
            match self.attempt(to, tag, content, sent)? {
                Attempt::Held if *sent > 0 => {
                    if !(self.progress(true)? | self.testify(Wish::Nothing)?) {
                        std::thread::sleep(RETRY_PERIOD);
                    }
                }
                outcome => return Ok(outcome),
            }
        }
    }

    #[inline]
    fn attempt(
        &mut self,
        to: Tid,
        tag: c_int,
        content: Content,
        sent: &mut usize,
    ) -> Result<Attempt> {
        let (envelope, bytes, task) = self.address(to, tag, content)?;
        if to == envelope.source {
            let (rank, length, body) = (task.own.rank, bytes.len(), bytes.to_vec().into());
            self.arrive(Buffer { envelope, body, ..Buffer::default() });
            return Ok(Attempt::Done(rank, length));
        }
        let contact = task.contacts.get_mut(&to).filter(|it| task.roamer.knows(it.name));
        let Some(contact) = contact else { return Ok(Attempt::Unknown(bytes.len())) };
        if !task.roamer.send(contact.name, &envelope.label(), bytes, sent) {
            return Ok(Attempt::Held);
        }
        contact.balance.sent += 1;
        Ok(Attempt::Done(contact.rank, bytes.len()))
    }

    #[inline]
    fn address(
        &mut self,
        to: Tid,
        tag: c_int,
        content: Content,
    ) -> Result<(Envelope, &[u8], &mut crate::task::Task)> {
        let task = self.task.as_mut().ok_or(Code::SysErr)?;
        (is_task(to) && tag >= 0).then_some(()).ok_or(Code::BadParam)?;
        let (source, rank, context) = (task.own.tid, Some(task.own.rank), self.context);
        let raw =
            Envelope { source, rank, destination: to, tag, context, wait_id: 0, encoding: NATIVE };
        Ok(match content {
            Content::Values(values) => (raw, values.contiguous().ok_or(Code::BadParam)?, task),
            Content::Packed => {
                let (buffer, _) = self.buffers.for_packing()?;
                let Envelope { wait_id, encoding, .. } = buffer.envelope;
                let sent = &mut buffer.envelope;
                (sent.tag, sent.context, sent.destination) = (tag, context, to);
                (Envelope { wait_id, encoding, ..raw }, buffer.contents(), task)
            }
        })
    }
}
