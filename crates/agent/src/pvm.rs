//! Connects PVM's tasks with the controller, which keeps their virtual machine.
//!
//! Any process of a rank may call, under an abstract name, if it is the same user's.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use muster_pvm_talk::{Answer, Code, Opening, Request, VERSION, Word};
use muster_wire::{PvmNews, Report};
use muster_witness::{framed, take_framed};
use rustix::event::{PollFd, PollFlags};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::questions::Interpreter;
use crate::ranks::Ranks;
use crate::{RankNumbers, Uplink};

/// Tasks are not listened to while the controller is this far behind.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
const READ_BYTES: u64 = 1 << 20;

struct Caller {
    socket: UnixStream,
    process: Pid,
    /// Once it has said.
    rank: Option<u32>,
    unread: Vec<u8>,
    /// The controller bounds it.
    unsent: Vec<u8>,
}

pub struct PvmService {
    /// Absent once the limit on open files has been reached.
    listener: Option<UnixListener>,
    name: String,
    numbers: RankNumbers,
    callers: BTreeMap<u32, Caller>,
    caller_count: u32,
}

impl PvmService {
    pub fn open(numbers: RankNumbers) -> io::Result<PvmService> {
        let name = format!("muster/pvm/{:x}", RandomState::new().hash_one(()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        Ok(PvmService {
            listener: Some(listener),
            name,
            numbers,
            callers: BTreeMap::new(),
            caller_count: 0,
        })
    }

    /// What leads a task here.
    pub fn setting(&self) -> String {
        self.name.clone()
    }

    /// Each caller's, and then the listener's.
    pub fn interests(&self, uplink: &Uplink) -> impl Iterator<Item = PollFd<'_>> {
        let reading = if uplink.backlog_bytes() < MAX_BACKLOG_BYTES {
            PollFlags::IN
        } else {
            PollFlags::empty()
        };
        let callers = self.callers.values().map(move |caller| {
            let writing =
                if caller.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            PollFd::new(&caller.socket, reading | writing)
        });
        callers.chain(self.listener.iter().map(|it| PollFd::new(it, PollFlags::IN)))
    }

    /// `ready` says which of the [`interests`](Self::interests) are.
    pub fn serve(&mut self, ready: &[bool], interpreter: &Interpreter, uplink: &mut Uplink) {
        let has_calls = ready.get(self.callers.len()) == Some(&true);
        let mut ready = ready.iter();
        self.callers.retain(|&line, caller| {
            let stays = ready.next() != Some(&true)
                || caller.serve(line, &self.numbers, interpreter, uplink).is_some();
            if let (false, Some(rank)) = (stays, caller.rank) {
                uplink.send(&Report::Pvm(rank, line, PvmNews::HungUp));
            }
            stays
        });
        if has_calls {
            self.admit();
        }
    }

    pub fn tell(&mut self, line: u32, mut word: Word, ranks: &Ranks) {
        let Some(caller) = self.callers.get_mut(&line) else { return };
        if let Word::Answer(Ok(Answer::Enrolled(enrolment))) = &mut word {
            enrolment.is_rank = ranks.running().any(|(_, process)| process == caller.process);
        }
        caller.unsent.extend(framed(&word));
        caller.flush();
    }

    /// A task that has not enrolled has no `line`.
    pub fn signal(&self, rank: u32, line: Option<u32>, number: i32, ranks: &Ranks) {
        let process = match line {
            Some(line) => self.callers.get(&line).map(|caller| caller.process),
            None => ranks.running().find(|it| it.0 == rank).map(|it| it.1),
        };
        // SAFETY: the signal goes to another process, whose program has asked for it.
        let signal = (1..=libc::SIGRTMAX())
            .contains(&number)
            .then(|| unsafe { Signal::from_raw_unchecked(number) });
        let _ = process.zip(signal).map(|(process, signal)| kill_process(process, signal));
    }

    fn admit(&mut self) {
        while let Some(listener) = &self.listener {
            match listener.accept() {
                Ok((socket, _)) => {
                    let other = socket_peercred(&socket).ok().filter(|it| it.uid == geteuid());
                    if let Some(other) = other.filter(|_| socket.set_nonblocking(true).is_ok()) {
                        let (rank, unread, unsent) = Default::default();
                        self.caller_count += 1;
                        self.callers.insert(
                            self.caller_count,
                            Caller { socket, process: other.pid, rank, unread, unsent },
                        );
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // A task must not be left waiting for a call that is never taken.
                Err(_) => self.listener = None,
            }
        }
    }
}

impl Caller {
    /// `None` means that it has gone, or is to be dropped.
    fn serve(
        &mut self,
        line: u32,
        numbers: &[u32],
        interpreter: &Interpreter,
        uplink: &mut Uplink,
    ) -> Option<()> {
        self.flush();
        let is_open = match (&self.socket).take(READ_BYTES).read_to_end(&mut self.unread) {
            Ok(count) => count as u64 == READ_BYTES,
            Err(error) => error.kind() == ErrorKind::WouldBlock,
        };
        if self.rank.is_none()
            && let Some((version, rank)) = take_framed::<Opening>(&mut self.unread).ok()?
        {
            if version != VERSION {
                let _ = self.socket.write(&framed(&Word::Answer(Err(Code::BadVersion))));
                return None;
            }
            self.rank = Some(numbers[numbers.binary_search(&rank).ok()?]);
        }
        while let Some(rank) = self.rank
            && let Some(request) = take_framed::<Request>(&mut self.unread).ok()?
        {
            let wish = if let Request::Spawn(it) = &request {
                Some(Box::new(interpreter.wish_of_task(it)))
            } else {
                None
            };
            uplink.send(&Report::Pvm(rank, line, PvmNews::Asks(request, wish)));
        }
        is_open.then_some(())
    }

    fn flush(&mut self) {
        if !self.unsent.is_empty() {
            match rustix::net::send(&self.socket, &self.unsent, rustix::net::SendFlags::NOSIGNAL) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => {}
                Err(_) => self.unsent.clear(),
            }
        }
    }
}
