//! Connects the PMI server to the ranks' sockets and to the controller.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use muster_pmi::{Action, JobFacts, Server};
use muster_wire::{Answer, Assignment, RankEvent, Report, StartFailure};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::questions::{self, Interpreter};
use crate::watched::Watched;
use crate::{RankNumbers, Uplink};

/// A rank awaits each answer, so only a request to spawn can be longer.
const READ_BYTES: usize = 16 * 1024;

/// Keeps a message of puts to about a megabyte.
const PUTS_PER_REPORT: usize = 1024;

/// Ranks are not listened to while the controller is this far behind.
const MAX_BACKLOG_BYTES: usize = 4 << 20;

pub struct PmiService {
    server: Server,
    numbers: RankNumbers,
    pub interpreter: Interpreter,
    sockets: Watched,
    runaways: Vec<usize>,
    remarks: Vec<(usize, String)>,
    /// Whether the ranks may speak it. If not, one that does is reported.
    offered: bool,
}

impl PmiService {
    pub fn new(
        assignment: &Assignment,
        numbers: RankNumbers,
        app_numbers: Vec<u32>,
        offered: bool,
    ) -> io::Result<PmiService> {
        let runs = assignment.layout.runs().map(|(host, ranks)| (host as u32, ranks.len() as u32));
        let facts = JobFacts {
            id: assignment.job_id,
            runs: runs.collect(),
            app_numbers,
            preput: assignment.spawned.iter().flat_map(|it| it.preput.clone()).collect(),
        };
        Ok(PmiService {
            server: Server::new(&facts),
            numbers,
            interpreter: Interpreter::new(assignment),
            sockets: Watched::new()?,
            runaways: Vec::new(),
            remarks: Vec::new(),
            offered,
        })
    }

    pub fn job_name(&self) -> &str {
        self.server.job_name()
    }

    /// Makes the next rank's socket pair, and returns its end.
    pub fn connect(&mut self) -> io::Result<OwnedFd> {
        let (near, far) = UnixStream::pair()?;
        self.sockets.push(near.into())?;
        Ok(far.into())
    }

    pub fn interest(&self, uplink: &Uplink) -> PollFd<'_> {
        let listening = uplink.backlog_bytes() < MAX_BACKLOG_BYTES;
        let wanted = if listening { PollFlags::IN } else { PollFlags::empty() };
        PollFd::from_borrowed_fd(self.sockets.as_fd(), wanted)
    }

    /// Answers some ranks that have asked.
    pub fn serve_ready(&mut self, uplink: &mut Uplink) {
        for index in self.sockets.ready() {
            self.serve(index, uplink);
        }
    }

    /// Hears the last words of a rank that has ended, which may be an abort.
    pub fn disconnect(&mut self, index: usize, uplink: &mut Uplink) {
        self.serve(index, uplink);
        self.sockets.close(index);
    }

    /// A rank that must be killed at once, since its library returns from `MPI_Abort`.
    pub fn take_runaway(&mut self) -> Option<usize> {
        self.runaways.pop()
    }

    /// A line for a rank's standard error, which explains what its library will not.
    pub fn take_remark(&mut self) -> Option<(usize, String)> {
        self.remarks.pop()
    }

    pub fn answer(&mut self, rank: u32, answer: &Answer, uplink: &mut Uplink) {
        let Ok(index) = self.numbers.binary_search(&rank) else { return };
        match answer {
            Answer::Spawned(counts) => self.server.handle_spawned(index, counts),
            Answer::Name(port) => self.server.handle_name(index, port.as_deref()),
            Answer::Denied(reason) => self.server.handle_denial(index, reason),
        }
        self.act(uplink);
    }

    pub fn share(&mut self, entries: Vec<(String, String)>) {
        self.server.handle_shared(entries);
    }

    pub fn release(&mut self, uplink: &mut Uplink) {
        self.server.handle_release();
        self.act(uplink);
    }

    fn serve(&mut self, index: usize, uplink: &mut Uplink) {
        let Some(socket) = self.sockets.get(index) else { return };
        let mut bytes = Vec::with_capacity(READ_BYTES);
        match recv(socket, spare_capacity(&mut bytes), RecvFlags::DONTWAIT) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok((0, _)) | Err(_) => self.sockets.close(index),
            Ok(_) => self.server.handle_bytes(index, &bytes),
        }
        self.act(uplink);
    }

    fn act(&mut self, uplink: &mut Uplink) {
        while let Some((index, action)) = self.server.poll_action() {
            let rank = self.numbers[index];
            let event = match action {
                Action::Reply(line) if self.reply(index, &line) => continue,
                Action::Reply(_) => {
                    self.sockets.close(index);
                    RankEvent::Violation("requests without reading the answers".to_owned())
                }
                Action::EnteredBarrier => {
                    for entries in self.server.take_unshared().chunks(PUTS_PER_REPORT) {
                        uplink.send(&Report::Puts(entries.to_vec()));
                    }
                    RankEvent::EnteredBarrier
                }
                Action::Joined if !self.offered => {
                    let sentence = "the program's MPI library speaks PMI-1, but only PMIx was \
                        offered\n  leave out `--pmi pmix`, or unset MUSTER_PMI";
                    uplink.send(&Report::CannotStart(StartFailure::Resources, sentence.to_owned()));
                    // Without an answer it cannot go on as a job of one rank.
                    self.server.poll_action();
                    continue;
                }
                Action::AskedUniverseSize => {
                    self.server.handle_universe_size(index, self.interpreter.universe_size());
                    continue;
                }
                Action::Spawn(request) => {
                    match self.interpreter.spawn(request) {
                        Ok(question) => uplink.send(&Report::Ask(rank, question)),
                        Err(reason) => self.server.handle_denial(index, &reason),
                    }
                    continue;
                }
                Action::Name(request) => {
                    uplink.send(&Report::Ask(rank, questions::about_name(request)));
                    continue;
                }
                Action::Remark(reason) => {
                    self.remarks.push((index, format!("muster: cannot spawn: {reason}\n")));
                    continue;
                }
                Action::Joined => RankEvent::Joined,
                Action::Finalized => RankEvent::Finalized,
                Action::Abort { code, reason } => {
                    self.runaways.extend(reason.is_none().then_some(index));
                    RankEvent::Aborted(code, reason.unwrap_or_default())
                }
                Action::Violation(what) => RankEvent::Violation(what),
            };
            uplink.send(&Report::Rank(rank, event));
        }
    }

    /// Sends a line, and says whether there was room. A rank that has gone needs no answer.
    fn reply(&self, index: usize, line: &str) -> bool {
        let Some(socket) = self.sockets.get(index) else { return true };
        match send(socket, line.as_bytes(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
            Ok(count) => count == line.len(),
            Err(error) => error != Errno::AGAIN,
        }
    }
}
