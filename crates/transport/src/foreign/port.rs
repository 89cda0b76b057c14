//! A place where one job waits for another. These calls block, so they belong on a thread of their own.
//!
//! Callers queue in the kernel until someone accepts. The handshake is that of two ranks, with the
//! port's secret. Its last byte is the caller's, so one that has given up is never accepted.

use super::port_name::PortName;
use super::{Conversation, own_machine};
use crate::secret::Secret;
use crate::tcp::{
    Dial, Entrance, Identity, LinkId, MAX_STRANGERS, Meeting, Progress, STRANGER_PATIENCE, Step,
    loopback,
};
use crate::{Error, Settings};
use muster_network::{candidates, local_addresses};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, TryLockError};
use std::time::{Duration, Instant};

const CALLER: u64 = 0;
const ACCEPTOR: u64 = 1;

/// How often the clock is looked at while an address is being tried.
const TICK: Duration = Duration::from_millis(50);

/// How often a thread looks whether another has finished accepting on the same port.
const QUEUE_NAP: Duration = Duration::from_millis(2);

/// Why two jobs did not meet.
#[derive(Debug, thiserror::Error)]
pub enum PortError {
    /// The text is no port's name.
    #[error("that is not the name of a port; pass on, whole, the text that MPI_Open_port gave")]
    NoName,
    /// The port listens on another machine's loopback.
    #[error(
        "the port is open only to programs on its own machine, and this is another; start the \
         program that opens it with `--network auto` or MUSTER_NETWORK=auto"
    )]
    Private,
    /// With what became of each address.
    #[error("the port is closed or out of reach ({0})")]
    Unreachable(String),
    /// The port is open, and nobody came.
    #[error(
        "the port is open, but nobody called MPI_Comm_accept on it within {0:?}; the info key \
         `timeout` gives the seconds to wait"
    )]
    NotAccepted(Duration),
    /// Nobody called.
    #[error("nobody called MPI_Comm_connect on the port within its `timeout` of {0:?}")]
    NotCalled(Duration),
    /// It was closed during the wait.
    #[error("the port has been closed")]
    Closed,
    /// The two jobs could not talk.
    #[error(transparent)]
    Other(#[from] Error),
}

/// An open port.
pub struct Port {
    name: String,
    identity: Identity,
    entrance: Entrance,
    timeout: Duration,
    opened: Instant,
    is_closed: AtomicBool,
    /// Callers that have been taken from the kernel, oldest first. Whoever accepts holds the lock.
    callers: Mutex<Vec<Meeting>>,
}

impl Port {
    /// Opens a port on the network of `settings` if it `is_public`, and otherwise on loopback.
    pub fn open(settings: &Settings, is_public: bool) -> Result<Self, Error> {
        let addresses =
            if is_public { local_addresses(&settings.network)? } else { vec![loopback()] };
        let (entrance, secret) = (Entrance::open(&addresses, settings.ports)?, Secret::fresh()?);
        Ok(Self {
            name: PortName { secret, machine: own_machine(), number: entrance.port, addresses }
                .text(),
            identity: Identity { name: ACCEPTOR, rank: 0, secret },
            entrance,
            timeout: settings.timeout,
            opened: Instant::now(),
            is_closed: AtomicBool::new(false),
            callers: Mutex::default(),
        })
    }

    /// Whoever knows it can connect.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether `text` names this port.
    pub fn is_named(&self, text: &str) -> bool {
        PortName::parse(text).is_some_and(|name| name.text() == self.name)
    }

    /// Turns callers away, and ends a wait for one.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _ = rustix::net::shutdown(&self.entrance.listener, rustix::net::Shutdown::Both);
    }

    /// Waits for the next caller that holds the port's name.
    pub fn accept(&self, patience: Option<Duration>) -> Result<Conversation, PortError> {
        let began = Instant::now();
        let mut callers = loop {
            match (self.callers.try_lock(), patience) {
                (Ok(callers), _) => break callers,
                (Err(TryLockError::Poisoned(callers)), _) => break callers.into_inner(),
                (_, Some(patience)) if began.elapsed() >= patience => {
                    return Err(PortError::NotCalled(patience));
                }
                _ => std::thread::sleep(QUEUE_NAP),
            }
        };
        while !self.is_closed.load(Ordering::SeqCst) {
            if let Some(chosen) = self.serve(&mut callers) {
                // One that has died since is no reason to fail.
                match Conversation::tuned(chosen.socket, self.timeout) {
                    Err(Error::System { .. }) => continue,
                    outcome => return Ok(outcome?),
                }
            }
            let left = patience.map(|patience| patience.saturating_sub(began.elapsed()));
            if let (Some(Duration::ZERO), Some(patience)) = (left, patience) {
                return Err(PortError::NotCalled(patience));
            }
            let mut set = vec![PollFd::new(&self.entrance.listener, PollFlags::IN)];
            set.extend(callers.iter().map(Meeting::interest));
            let longest = left.into_iter().chain(callers.first().map(|_| STRANGER_PATIENCE)).min();
            let _ = poll(&mut set, longest.and_then(|span| Timespec::try_from(span).ok()).as_ref());
        }
        Err(PortError::Closed)
    }

    /// Takes callers one at a time, since one that has been answered can no longer give up.
    fn serve(&self, callers: &mut Vec<Meeting>) -> Option<Meeting> {
        let now = self.opened.elapsed();
        for place in 0.. {
            if place == callers.len() {
                match self.entrance.take_call(now) {
                    Ok(Some(meeting)) => callers.push(meeting),
                    Ok(None) => return None,
                    Err(Errno::AGAIN | Errno::INVAL) => break,
                    // The call stays in the queue until there is a descriptor for it.
                    Err(_) => {
                        std::thread::sleep(TICK);
                        break;
                    }
                }
            }
            match self.hear_out(&mut callers[place]) {
                Ok(true) => return Some(callers.remove(place)),
                Ok(false) if callers.len() <= MAX_STRANGERS as usize => continue,
                Ok(false) => callers.remove(0),
                Err(_) => callers.remove(place),
            };
            return None;
        }
        callers
            .retain(|it| it.stranger_since().is_some_and(|since| now - since < STRANGER_PATIENCE));
        None
    }

    /// Returns whether the caller has proved itself and means to stay.
    fn hear_out(&self, caller: &mut Meeting) -> std::io::Result<bool> {
        caller.advance(&self.identity)?;
        if caller.stranger_since().is_some() {
            return Ok(false);
        }
        let _ = poll(&mut [caller.interest()], Timespec::try_from(STRANGER_PATIENCE).ok().as_ref());
        match caller.advance(&self.identity)? {
            Progress::Chosen(_) => Ok(true),
            _ => Err(std::io::ErrorKind::TimedOut.into()),
        }
    }
}

/// Calls a port, and waits for up to `patience` until someone accepts there.
pub fn connect(
    name: &str,
    settings: &Settings,
    patience: Duration,
) -> Result<Conversation, PortError> {
    let name = PortName::parse(name).ok_or(PortError::NoName)?;
    let identity = Identity { name: CALLER, rank: 0, secret: name.secret };
    let acceptor = LinkId { name: ACCEPTOR, round: 0 };
    let (began, mut meetings) = (Instant::now(), Vec::<Meeting>::new());
    let mut dial = Dial::new(places_of(&name, settings)?, Duration::ZERO);
    loop {
        let now = began.elapsed();
        if dial.is_connected() && now >= patience {
            return Err(PortError::NotAccepted(patience));
        }
        if dial.has_failed_everywhere() {
            return Err(PortError::Unreachable(dial.describe()));
        }
        while let Some(step) = dial.poll(now, settings.timeout) {
            match step {
                Step::Call(place) => match Meeting::call(CALLER, acceptor, name.secret, place) {
                    Ok(meeting) => meetings.push(meeting),
                    Err(error) => dial.handle_failure(place, &error.to_string(), now),
                },
                Step::WarnOfSilence(_) => {}
                Step::GiveUp(outcomes) => return Err(PortError::Unreachable(outcomes)),
            }
        }
        let longest = match dial.is_connected() && !dial.has_untried() {
            true => patience.saturating_sub(now),
            false => TICK,
        };
        let mut set: Vec<_> = meetings.iter().map(Meeting::interest).collect();
        let _ = poll(&mut set, Timespec::try_from(longest).ok().as_ref());
        let ready: Vec<_> = set.iter().map(|entry| !entry.revents().is_empty()).collect();
        for (mut meeting, is_ready) in std::mem::take(&mut meetings).into_iter().zip(ready) {
            let Some((_, place)) = meeting.dialled else { continue };
            let progress = if is_ready { meeting.advance(&identity) } else { Ok(Progress::None) };
            match progress {
                Ok(Progress::Proven(_)) => {
                    // If this fails, so does the greeting.
                    let _ = meeting.choose();
                    return Ok(Conversation::tuned(meeting.socket, settings.timeout)?);
                }
                Ok(Progress::Accepted) => dial.handle_connected(place),
                Ok(_) => {}
                Err(error) => {
                    dial.handle_failure(place, &error.to_string(), now);
                    continue;
                }
            }
            meetings.push(meeting);
        }
        if !dial.is_connected() && began.elapsed() >= patience.max(TICK) {
            return Err(PortError::Unreachable(dial.describe()));
        }
    }
}

fn places_of(name: &PortName, settings: &Settings) -> Result<Vec<SocketAddr>, PortError> {
    let ips = if name.machine == own_machine() {
        vec![name.addresses[0].ip()]
    } else if name.addresses.iter().all(|address| address.ip().is_loopback()) {
        return Err(PortError::Private);
    } else {
        candidates(&name.addresses, &local_addresses(&settings.network).map_err(Error::from)?)
    };
    Ok(ips.into_iter().map(|ip| SocketAddr::new(ip, name.number)).collect())
}
