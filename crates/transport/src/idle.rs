//! How to pass the time between fruitless looks at the rings: spin, then yield, then sleep.
//!
//! Senders do not fence between storing a frame and reading the sleeper's flag, so a frame stored
//! at the very moment that the flag goes up may ring no bell. The sleeper therefore keeps looking
//! for a moment after raising it, and then naps for growing spans instead of for ever.

use crate::arena::{Arena, Seat};
use crate::spread::Spreader;
use crate::station::{Interest, Station};
use std::hint::spin_loop;
use std::time::{Duration, Instant};

/// Looks before the first yield: some tens of microseconds.
const SPINS: u32 = 1000;
/// A look at the network is a system call, and counts as this many.
const SPINS_PER_NETWORK_LOOK: u32 = 8;
/// What stands in for those looks where spinning would keep another rank from running.
const LINGERING_YIELDS: u32 = 16;
/// Waking costs tens of microseconds, which is little beside a wait this long.
const YIELDING: Duration = Duration::from_micros(500);
/// Allowed on top of that, and of a long yield, for each other endpoint on the same CPU.
const TURN: Duration = Duration::from_micros(200);
/// A yield this long means that another process wants this CPU.
const CONTENDED_YIELD: Duration = Duration::from_micros(15);
/// How many yields then go by before spinning is tried again.
const CONTENDED_YIELDS: u32 = 32;
/// A yield this long gave a whole time slice to a process that computes. A sleeper would have been
/// run at once, so after two of them close together, waits go straight to sleep for a while.
const HOGGED_YIELD: Duration = Duration::from_millis(1);
const HOGGED_SPAN: Duration = Duration::from_millis(20);
/// Looks between raising the flag and sleeping: a microsecond or two.
const GRACE_SPINS: u32 = 48;
const FIRST_NAP: Duration = Duration::from_millis(4);
const LONGEST_NAP: Duration = Duration::from_secs(4);
/// A crowded endpoint that polls without waiting yields after this many fruitless looks. Any other does
/// after [`SPINS`], since other programs may have pushed it onto one CPU with the rank that it waits for.
const POLLS_PER_YIELD: u32 = 8;

/// The progress of one wait through the stages of idling. Start each wait with the default.
#[derive(Default)]
pub struct Idle {
    spins: u32,
    stage: Stage,
}

#[derive(Default, Clone, Copy)]
enum Stage {
    #[default]
    Spinning,
    Yielding {
        since: Instant,
    },
    Drowsy,
    /// Whoever rang took the flag down, and their news may not end this wait.
    Stirred {
        nap: Duration,
    },
    Announced {
        nap: Duration,
    },
}

impl Idle {
    /// A wait that neither spins nor yields before it sleeps.
    pub fn sleepy() -> Self {
        Self { spins: 0, stage: Stage::Stirred { nap: FIRST_NAP } }
    }

    /// True once before each of its sleeps.
    #[inline]
    pub fn is_about_to_sleep(&self) -> bool {
        matches!(self.stage, Stage::Stirred { .. })
    }

    /// True once in a wait, when it has spun and yielded for long enough.
    #[inline]
    pub fn is_drowsy(&self) -> bool {
        matches!(self.stage, Stage::Drowsy)
    }

    /// Starts the wait afresh, and says whether it had come as far as sleeping.
    #[inline]
    pub(crate) fn reset(&mut self) -> bool {
        self.spins = 0;
        matches!(
            std::mem::take(&mut self.stage),
            Stage::Drowsy | Stage::Stirred { .. } | Stage::Announced { .. }
        )
    }
}

/// What ended a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Woken {
    /// There may be news.
    LookAgain,
    /// The lifeline's other end has closed.
    Orphaned,
}

/// What an endpoint has learnt about the competition for its CPU.
pub struct Pacing {
    own: Seat,
    spins_per_look: u32,
    spreader: Spreader,
    endpoints_per_cpu: u32,
    crowding_checks: u32,
    contended_yields: u32,
    hogged_until: Option<Instant>,
    /// A long yield that begins before this is the second.
    wary_until: Option<Instant>,
    fruitless_polls: u32,
}

impl Pacing {
    pub fn new(own: Seat, has_network: bool) -> Self {
        Self {
            own,
            spins_per_look: if has_network { SPINS_PER_NETWORK_LOOK } else { 1 },
            spreader: Spreader::default(),
            endpoints_per_cpu: 2,
            crowding_checks: 0,
            contended_yields: 0,
            hogged_until: None,
            wary_until: None,
            fruitless_polls: 0,
        }
    }

    /// From now on a look may be a system call.
    pub fn note_network(&mut self) {
        self.spins_per_look = SPINS_PER_NETWORK_LOOK;
    }

    /// Spins once, if that is what the wait should do.
    #[inline(always)]
    pub fn spin(&self, idle: &mut Idle) -> bool {
        let spinning = idle.spins < SPINS && self.may_spin();
        if spinning && matches!(idle.stage, Stage::Spinning) {
            idle.spins += self.spins_per_look;
            spin_loop();
            return true;
        }
        false
    }

    /// Spins once, if the wait has just raised its flag.
    #[inline(always)]
    pub fn spin_in_grace(&self, idle: &mut Idle) -> bool {
        let spinning = matches!(idle.stage, Stage::Announced { .. }) && idle.spins < GRACE_SPINS;
        if spinning {
            idle.spins += self.spins_per_look;
            spin_loop();
        }
        spinning
    }

    /// One step of a wait that must stay short. Returns false when it has lasted long enough.
    #[inline(always)]
    pub fn linger(&mut self, looks: &mut u32, arena: &Arena) -> bool {
        if self.may_spin() {
            *looks += self.spins_per_look;
            spin_loop();
            return *looks < SPINS;
        }
        *looks += SPINS / LINGERING_YIELDS;
        *looks <= SPINS && !matches!(self.give_way(None, arena), Stage::Drowsy)
    }

    #[inline(always)]
    fn is_crowded(&self) -> bool {
        self.endpoints_per_cpu > 1
    }

    #[inline(always)]
    fn may_spin(&self) -> bool {
        !self.is_crowded() && self.contended_yields == 0
    }

    /// One step of a wait that is past spinning.
    pub fn rest(
        &mut self,
        idle: &mut Idle,
        arena: &Arena,
        own: &Station,
        interest: Interest,
        sleep: impl FnOnce(Duration) -> Woken,
    ) -> Woken {
        if self.spin_in_grace(idle) {
            return Woken::LookAgain;
        }
        match idle.stage {
            Stage::Spinning => idle.stage = self.give_way(None, arena),
            Stage::Yielding { since } => idle.stage = self.give_way(Some(since), arena),
            Stage::Drowsy => idle.stage = Stage::Stirred { nap: FIRST_NAP },
            Stage::Stirred { nap } => {
                own.announce_sleep(interest);
                *idle = Idle { spins: 0, stage: Stage::Announced { nap } };
            }
            Stage::Announced { nap } => {
                idle.stage = Stage::Stirred { nap: LONGEST_NAP.min(nap * 8) };
                return sleep(nap);
            }
        }
        Woken::LookAgain
    }

    /// Keeps a program that polls in a loop from starving the ranks that it waits for. Says whether it has yielded.
    #[inline]
    pub fn note_fruitless_poll(&mut self, arena: &Arena) -> bool {
        self.fruitless_polls +=
            if self.is_crowded() { SPINS / POLLS_PER_YIELD } else { self.spins_per_look };
        let yields = self.fruitless_polls >= SPINS;
        if yields {
            self.fruitless_polls = 0;
            self.check_crowding(arena);
            rustix::thread::sched_yield();
        }
        yields
    }

    fn give_way(&mut self, since: Option<Instant>, arena: &Arena) -> Stage {
        self.check_crowding(arena);
        let before = Instant::now();
        if self.hogged_until.is_some_and(|until| before < until) {
            return Stage::Drowsy;
        }
        rustix::thread::sched_yield();
        let after = Instant::now();
        let away = after - before;
        self.contended_yields = if away > CONTENDED_YIELD {
            CONTENDED_YIELDS
        } else {
            self.contended_yields.saturating_sub(1)
        };
        let others_turns = TURN * (self.endpoints_per_cpu - 1);
        if away > HOGGED_YIELD + others_turns {
            self.hogged_until =
                self.wary_until.filter(|&until| before < until).map(|_| after + HOGGED_SPAN);
            self.wary_until = Some(self.hogged_until.unwrap_or(after) + 2 * HOGGED_YIELD);
        }
        if self.is_crowded() {
            self.spreader.note_yield(arena, self.own);
        }
        let since = since.unwrap_or(before);
        if after - since > YIELDING + others_turns {
            Stage::Drowsy
        } else {
            Stage::Yielding { since }
        }
    }

    /// Endpoints add their CPUs as they join, so a crowd can turn out not to be one.
    fn check_crowding(&mut self, arena: &Arena) {
        if self.is_crowded() && self.crowding_checks.is_multiple_of(64) {
            self.endpoints_per_cpu = arena.endpoints_per_cpu();
        }
        self.crowding_checks = self.crowding_checks.wrapping_add(1);
    }
}
