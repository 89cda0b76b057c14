//! Which of a peer's addresses to call, and when. It does no I/O, and time is an argument.
//!
//! The best address gets a head start, and is then joined by the next, as in RFC 8305. One that
//! fails makes way at once, and is tried again later.

use std::net::SocketAddr;
use std::time::Duration;

const HEAD_START: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub struct Dial {
    attempts: Vec<Attempt>,
    started: Duration,
    has_warned: bool,
}

struct Attempt {
    place: SocketAddr,
    state: State,
    last_error: Option<String>,
}

impl Attempt {
    fn is_untried(&self) -> bool {
        self.last_error.is_none() && matches!(self.state, State::Due(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Due(Duration),
    Connecting,
    /// Something has accepted the connection, and has yet to say who it is.
    Connected,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Call(SocketAddr),
    /// A rank that a debugger has stopped looks like this, so it is no reason to give up.
    WarnOfSilence(SocketAddr),
    /// With what became of each address.
    GiveUp(String),
}

impl Dial {
    pub fn new(places: Vec<SocketAddr>, now: Duration) -> Self {
        let attempt = |(turn, place)| Attempt {
            place,
            state: State::Due(now + HEAD_START * turn),
            last_error: None,
        };
        let attempts = (0..).zip(places).map(attempt).collect();
        Self { attempts, started: now, has_warned: false }
    }

    pub fn poll(&mut self, now: Duration, timeout: Duration) -> Option<Step> {
        if now - self.started >= timeout {
            match self.attempts.iter().find(|attempt| attempt.state == State::Connected) {
                None => return Some(Step::GiveUp(self.describe())),
                Some(silent) if !std::mem::replace(&mut self.has_warned, true) => {
                    return Some(Step::WarnOfSilence(silent.place));
                }
                Some(_) => {}
            }
        }
        let is_due = |it: &&mut Attempt| matches!(it.state, State::Due(time) if time <= now);
        let attempt = self.attempts.iter_mut().find(is_due)?;
        attempt.state = State::Connecting;
        Some(Step::Call(attempt.place))
    }

    pub fn handle_connected(&mut self, place: SocketAddr) {
        let attempts = self.attempts.iter_mut().filter(|attempt| attempt.place == place);
        attempts.for_each(|attempt| attempt.state = State::Connected);
    }

    pub fn handle_failure(&mut self, place: SocketAddr, error: &str, now: Duration) {
        for attempt in self.attempts.iter_mut().filter(|attempt| attempt.place == place) {
            // After a long silence, the fresh attempt needs a time of its own.
            if attempt.state == State::Connected && std::mem::take(&mut self.has_warned) {
                self.started = now;
            }
            attempt.state = State::Due(now + RETRY_PAUSE);
            attempt.last_error = Some(error.to_owned());
        }
        if let Some(next) = self.attempts.iter_mut().find(|it| it.is_untried()) {
            next.state = State::Due(now);
        }
    }

    pub fn is_connected(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.state == State::Connected)
    }

    pub fn has_untried(&self) -> bool {
        self.attempts.iter().any(Attempt::is_untried)
    }

    pub fn has_failed_everywhere(&self) -> bool {
        !self.is_connected() && self.attempts.iter().all(|attempt| attempt.last_error.is_some())
    }

    /// What became of each address.
    pub fn describe(&self) -> String {
        let line = |attempt: &Attempt| {
            format!("{}: {}", attempt.place, attempt.last_error.as_deref().unwrap_or("no answer"))
        };
        self.attempts.iter().map(line).collect::<Vec<_>>().join("; ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(20);

    fn place(number: u8) -> SocketAddr {
        ([10, 0, 0, number], 9).into()
    }

    fn dial() -> Dial {
        Dial::new(vec![place(1), place(2), place(3)], Duration::ZERO)
    }

    #[test]
    fn the_next_address_joins_after_a_head_start_or_a_failure() {
        let mut dial = dial();
        assert_eq!(dial.poll(Duration::ZERO, TIMEOUT), Some(Step::Call(place(1))));
        assert_eq!(dial.poll(HEAD_START / 2, TIMEOUT), None);
        assert_eq!(dial.poll(HEAD_START, TIMEOUT), Some(Step::Call(place(2))));
        dial.handle_failure(place(2), "refused", HEAD_START);
        assert_eq!(dial.poll(HEAD_START, TIMEOUT), Some(Step::Call(place(3))));
        assert_eq!(dial.poll(HEAD_START + RETRY_PAUSE, TIMEOUT), Some(Step::Call(place(2))));

        let report = "10.0.0.1:9: no answer; 10.0.0.2:9: refused; 10.0.0.3:9: no answer";
        assert_eq!(dial.poll(TIMEOUT, TIMEOUT), Some(Step::GiveUp(report.to_owned())));
    }

    #[test]
    fn a_stopped_rank_is_waited_for_with_one_warning() {
        let mut dial = dial();
        while dial.poll(TIMEOUT / 2, TIMEOUT).is_some() {}
        dial.handle_connected(place(1));
        assert_eq!(dial.poll(TIMEOUT, TIMEOUT), Some(Step::WarnOfSilence(place(1))));
        assert_eq!(dial.poll(TIMEOUT * 9, TIMEOUT), None);
    }
}
