//! The inspector's event loop.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use muster_symbols::{Maps, Symbols};
use muster_wire::{Crash, Evidence, Inquiry, Survey};
use muster_witness::{Query, Statement, crash};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use crate::callers::Caller;
use crate::{Errand, Hatch, survey};

/// A rank in a wait answers at once. One that computes, or is stopped, does not answer.
const ANSWERING_TIME: Duration = Duration::from_millis(300);

/// Each rank's statement, and the process that has made it.
pub type Answers = BTreeMap<u32, (Pid, Statement)>;

struct Round {
    errand: Errand,
    query: Query,
    ends_at: Instant,
    answers: Answers,
}

pub struct Desk<'a> {
    /// Absent once the limit on open files has been reached.
    listener: Option<UnixListener>,
    hatch: &'a Hatch,
    callers: Vec<Caller>,
    round: Option<Round>,
    /// Kept for crashes, of which a job may have many at once.
    symbols: Symbols,
}

impl Round {
    fn wants(&self, caller: &Caller) -> bool {
        let is_concerned = caller.own.is_some_and(|own| match &self.query {
            Query::Count(among) => among.contains(own),
            Query::Describe => true,
        });
        is_concerned && caller.opening.is_some_and(|(_, rank)| !self.answers.contains_key(&rank))
    }
}

impl<'a> Desk<'a> {
    pub fn new(listener: UnixListener, hatch: &'a Hatch) -> Desk<'a> {
        let (callers, round, symbols) = Default::default();
        Desk { listener: Some(listener), hatch, callers, round, symbols }
    }

    pub fn run(mut self) {
        loop {
            let ready = self.wait();
            let is_last = (&self.hatch.bell)
                .read(&mut [0; 64])
                .map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |count| count == 0);
            self.admit();
            for position in 0..self.callers.len() {
                if is_last || ready.get(position) != Some(&false) {
                    self.hear(position);
                }
            }
            for caller in Vec::from_iter(self.callers.extract_if(.., |it| it.has_left)) {
                caller.crash().into_iter().for_each(|(rank, report)| self.tell_crash(rank, report));
            }
            if is_last {
                return;
            }
            while self.advance_round() {}
        }
    }

    /// Says of each caller whether it has something.
    fn wait(&self) -> Vec<bool> {
        let callers = self.callers.iter().map(|it| PollFd::new(&it.socket, PollFlags::IN));
        let mut interests = Vec::from_iter(callers);
        interests.push(PollFd::new(&self.hatch.bell, PollFlags::IN));
        interests.extend(self.listener.iter().map(|it| PollFd::new(it, PollFlags::IN)));
        let left =
            self.round.as_ref().map(|it| it.ends_at.saturating_duration_since(Instant::now()));
        let _ = poll(&mut interests, left.and_then(|it| Timespec::try_from(it).ok()).as_ref());
        interests[..self.callers.len()].iter().map(|it| !it.revents().is_empty()).collect()
    }

    fn admit(&mut self) {
        while let Some(listener) = &self.listener {
            match listener.accept() {
                Ok((socket, _)) => self.callers.extend(Caller::admit(socket)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => {
                    // A rank must not be left waiting for a call that is never taken.
                    let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
                    self.listener = None;
                }
            }
        }
    }

    fn hear(&mut self, position: usize) {
        let caller = &mut self.callers[position];
        caller.read();
        while let Some((rank, mut statement)) = caller.next_statement() {
            let asked_in = caller.owes.take_if(|_| statement.is_answer);
            statement.is_answer = false;
            if let Some(round) = self.round.as_mut().filter(|it| Some(it.errand.round) == asked_in)
            {
                statement.is_answer = matches!(round.query, Query::Count(_));
                round.answers.insert(rank, (caller.process, statement.clone()));
            }
            statement.maps.clear();
            self.hatch.send(Evidence::Stated(rank, Box::new(statement)));
        }
    }

    /// Says whether it has ended one.
    fn advance_round(&mut self) -> bool {
        let begin = |errand: Errand| {
            let query = match &errand.inquiry {
                Inquiry::Count(among) => Query::Count(among.clone()),
                Inquiry::Waits | Inquiry::Stacks => Query::Describe,
            };
            Round {
                errand,
                query,
                ends_at: Instant::now() + ANSWERING_TIME,
                answers: Answers::new(),
            }
        };
        let round = self.round.take().or_else(|| self.hatch.errands.try_recv().ok().map(begin));
        let Some(round) = round else { return false };
        let mut is_open = false;
        for caller in self.callers.iter_mut().filter(|caller| round.wants(caller)) {
            is_open = true;
            if caller.owes.is_none() {
                caller.ask(round.errand.round, &round.query);
            }
        }
        if is_open && Instant::now() < round.ends_at {
            self.round = Some(round);
            return false;
        }
        let survey = match round.errand.inquiry {
            Inquiry::Count(_) => Survey::default(),
            ref other => {
                survey::make(&round.errand.families, round.answers, *other == Inquiry::Stacks)
            }
        };
        self.hatch.send(Evidence::Done(round.errand.round, survey));
        true
    }

    fn tell_crash(&mut self, rank: u32, report: crash::Report) {
        let crash::Report { signal, fault_address, maps, addresses } = report;
        let maps = Maps::parse(&maps);
        let place = |(position, address): (usize, u64)| {
            self.symbols.place_in(&maps, address.saturating_sub(u64::from(position > 0)))
        };
        let places = addresses.into_iter().enumerate().map(place).collect();
        let has_overflowed = fault_address.is_some_and(|address| maps.is_beyond_stack(address));
        let crash = Crash { signal, fault_address, has_overflowed, places };
        self.hatch.send(Evidence::Crashed(rank, crash));
    }
}
