//! One thread's call, on its way through the replay.

use muster_trace::{EventKind, Part};

use super::order::Order;
use super::{Message, Observer, Repairs, Step, Wait, WaitKind};
use crate::{Clock, Process};

/// A send that was quicker has not waited for its receiver.
const EAGER_NS: i64 = 10_000;

/// A thread's coming to a call that others wait for.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub thread: u32,
    pub site: u32,
    pub time_ns: i64,
    pub delay: Delay,
}

/// A recent wait, and the thread and the site that it goes back to.
#[derive(Clone, Copy, Default)]
pub struct Delay {
    pub from_ns: i64,
    pub until_ns: i64,
    pub cause: (u32, u32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Start,
    End,
    /// If its turn comes before it is woken, it goes on without.
    HeldUp,
}

pub struct State<'a> {
    pub thread: usize,
    pub process: &'a Process<'a>,
    pub clock: Clock,
    /// What stretching has added to its times.
    pub shift_ns: i64,
    pub turn: Turn,
    pub site: u32,
    pub start_ns: i64,
    pub end_ns: i64,
    /// How many of the call's parts have had their end.
    pub ended_count: usize,
    /// The last that the call has waited for.
    pub latest: Option<(WaitKind, Arrival)>,
    pub received: Vec<Message>,
    pub polled_ns: u64,
    pub polled_site: u32,
    pub delay: Delay,
}

impl State<'_> {
    #[inline(always)]
    pub fn set(&mut self, site: u32, start_ns: u64, end_ns: u64) {
        self.site = self.process.site(site);
        self.start_ns = self.clock.run_time(start_ns) + self.shift_ns;
        self.end_ns = self.clock.run_time(end_ns) + self.shift_ns;
    }

    /// At one time, starts come before ends.
    #[inline(always)]
    pub fn wait_for(&mut self, turn: Turn, order: &mut Order) {
        self.turn = turn;
        order.set(
            self.thread,
            if turn == Turn::Start { 2 * self.start_ns } else { 2 * self.end_ns + 1 },
        );
    }

    #[inline(always)]
    pub fn step<'a>(&self, kind: EventKind, parts: &'a [Part]) -> Step<'a> {
        Step {
            thread: self.thread,
            kind,
            site: self.site,
            start_ns: self.start_ns,
            end_ns: self.end_ns,
            parts,
        }
    }

    #[inline(always)]
    pub fn is_slow(&self) -> bool {
        self.end_ns - self.start_ns > EAGER_NS || self.polled_ns > 0
    }

    #[inline(always)]
    pub fn arrival(&self) -> Arrival {
        Arrival {
            thread: self.thread as u32,
            site: self.site,
            time_ns: self.start_ns,
            delay: self.delay,
        }
    }

    /// The call has waited for `other`, if that came late.
    #[inline(always)]
    pub fn note(&mut self, kind: WaitKind, other: Arrival) {
        if other.thread as usize != self.thread
            && self.latest.is_none_or(|(_, it)| it.time_ns < other.time_ns)
        {
            self.latest = Some((kind, other));
        }
    }

    /// And cannot have ended before.
    #[inline(always)]
    pub fn follow(&mut self, kind: WaitKind, other: Arrival, repairs: &mut Repairs) {
        self.note(kind, other);
        if other.time_ns > self.end_ns {
            let stretch_ns = other.time_ns - std::mem::replace(&mut self.end_ns, other.time_ns);
            self.shift_ns += stretch_ns;
            repairs.stretched_count += 1;
            repairs.longest_stretch_ns = repairs.longest_stretch_ns.max(stretch_ns as u64);
        }
    }

    #[inline(always)]
    pub fn conclude(&mut self, observer: &mut impl Observer) {
        self.ended_count = 0;
        for message in self.received.drain(..) {
            observer.received(&Message { received_ns: self.end_ns, ..message });
        }
        let polled_ns = std::mem::take(&mut self.polled_ns);
        let Some((kind, other)) = self.latest.take() else { return };
        let until_ns = other.time_ns.min(self.end_ns);
        let length_ns = (until_ns - self.start_ns).max(0);
        if length_ns == 0 && polled_ns == 0 {
            return;
        }
        let (from_ns, theirs) = (until_ns - length_ns - polled_ns as i64, other.delay);
        // What the other has waited since this one last did has made it as much later.
        let Delay { from_ns: old_from_ns, until_ns: old_until_ns, .. } = self.delay;
        let passed_ns = theirs.until_ns - theirs.from_ns.max(old_until_ns.min(from_ns));
        let is_passed_on =
            2 * passed_ns > until_ns - from_ns && theirs.cause.0 as usize != self.thread;
        let root = if is_passed_on { theirs.cause } else { (other.thread, other.site) };
        // A long wait is not forgotten for a short one that follows soon.
        let old_ns = old_until_ns - old_from_ns;
        if until_ns - from_ns >= old_ns / 4 || (until_ns - old_until_ns) / 4 > old_ns {
            self.delay = Delay { from_ns, until_ns, cause: root };
        }
        observer.wait(&Wait {
            kind,
            thread: self.thread,
            site: self.site,
            length_ns: length_ns as u64,
            polled_ns,
            polled_site: self.polled_site,
            until_ns,
            cause: (other.thread as usize, other.site),
            root_cause: (root.0 as usize, root.1),
        });
    }
}
