//! A call that tries several addresses, and keeps the first that proves itself.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::{Credential, Door, Error, Link};

/// One way to reach a party.
#[derive(Debug, Clone)]
pub struct Number {
    /// Where it may listen.
    pub address: SocketAddr,
    /// Its door there.
    pub door: Door,
    /// Its name.
    pub callee: String,
    /// How long this one has to itself, unless it fails, before the next is tried beside it.
    pub head_start: Duration,
}

pub(crate) struct Dialing {
    credential: Credential,
    untried: VecDeque<Number>,
    pub attempts: Vec<(Number, Link)>,
    next_at: Instant,
    give_up_at: Instant,
    failure: Option<Error>,
    /// What is to be sent to whoever answers.
    pub plain_out: Vec<u8>,
}

impl Dialing {
    pub fn new(numbers: Vec<Number>, credential: Credential, patience: Duration) -> Dialing {
        let now = Instant::now();
        Dialing {
            credential,
            untried: numbers.into(),
            attempts: Vec::new(),
            next_at: now,
            give_up_at: now + patience,
            failure: None,
            plain_out: Vec::new(),
        }
    }

    pub fn deadline(&self) -> Instant {
        if self.untried.is_empty() { self.give_up_at } else { self.next_at.min(self.give_up_at) }
    }

    /// Moves every attempt on, and gives the one that has won.
    pub fn advance(&mut self) -> Result<Option<(Number, Link)>, Error> {
        for (number, mut link) in std::mem::take(&mut self.attempts) {
            match link.flush().and_then(|()| link.fill()) {
                Ok(_) if link.is_proved() => {
                    link.plain_out.append(&mut self.plain_out);
                    return Ok(Some((number, link)));
                }
                Ok(_) => self.attempts.push((number, link)),
                Err(error) => self.fail(error),
            }
        }
        let now = Instant::now();
        while self.next_at <= now || self.attempts.is_empty() {
            let Some(number) = self.untried.pop_front() else { break };
            let link = Link::call(number.address, number.door, &number.callee, &self.credential);
            match link.and_then(|mut link| link.flush().map(|()| link)) {
                Ok(link) => {
                    self.next_at = now + number.head_start;
                    self.attempts.push((number, link));
                }
                Err(error) => self.fail(error),
            }
        }
        if self.attempts.is_empty() || self.give_up_at <= now {
            return Err(self.failure.take().unwrap_or(Error::Silent));
        }
        Ok(None)
    }

    /// The first number is the likeliest, so its failure tells most.
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }
}
