//! The thread that works the port while a rank computes. Most providers connect, and send what they
//! have queued, only inside a call.

use super::exchange::Exchange;
use rustix::event::{EventfdFlags, eventfd};
use rustix::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Its pause between looks starts at this, and doubles whenever nothing has moved.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);

/// The longest while a connection is being made, or if the provider cannot wake a sleeping rank.
const WATCHFUL_PAUSE: Duration = Duration::from_millis(2);

pub struct Shared {
    exchange: Mutex<Exchange>,
    timeout: Duration,
    /// Readable once the courier has found something for the rank.
    pub bell: OwnedFd,
    /// Set while its pause is longer than the shortest. Whoever clears it wakes the courier.
    pub is_dozing: AtomicBool,
    pub must_stop: AtomicBool,
}

impl Shared {
    pub fn new(exchange: Exchange, timeout: Duration) -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self {
            exchange: Mutex::new(exchange),
            timeout,
            bell,
            is_dozing: false.into(),
            must_stop: false.into(),
        })
    }

    pub fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn run_courier(&self) {
        let can_wake = self.exchange().port.wait_descriptor().is_some();
        let (mut pause, mut movements) = (SHORTEST_PAUSE, 0);
        while !self.must_stop.load(SeqCst) {
            let since = Instant::now();
            std::thread::park_timeout(pause);
            let mut exchange = self.exchange();
            // Being stopped, as by a debugger, must use up no deadline.
            exchange.handle_time(since.elapsed().min(2 * LONGEST_PAUSE));
            let before = exchange.movements;
            exchange.advance();
            if exchange.movements != before || exchange.overdue(self.timeout).is_some() {
                let _ = io::write(&self.bell, &1u64.to_ne_bytes());
            }
            let was_woken = pause > SHORTEST_PAUSE && !self.is_dozing.load(SeqCst);
            let is_busy =
                std::mem::replace(&mut movements, exchange.movements) != movements || was_woken;
            let is_connecting = exchange.overdue(Duration::ZERO).is_some();
            let longest = if can_wake && !is_connecting { LONGEST_PAUSE } else { WATCHFUL_PAUSE };
            pause = if is_busy { SHORTEST_PAUSE } else { longest.min(2 * pause) };
            self.is_dozing.store(!is_busy, SeqCst);
        }
    }
}
