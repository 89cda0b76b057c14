//! Synchronisation in which the target takes no part: locks and flushes.

use super::control::Control;
use super::wire::Command;
use super::{Epoch, LockKind, Right, Window};
use crate::error::refuse;
use crate::{Destination, Error, ErrorClass, Result};
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

/// How long an origin lets those go first that already wait for a lock which its own would shut out.
/// Without that they could starve, and without an end to it a correct program could deadlock.
const COURTESY: Duration = Duration::from_millis(1);

/// One in so many of the calls that wait for nothing moves messages, and gives way in a crowd.
const IDLE_CALLS_PER_POLL: u32 = 64;

impl Window {
    /// Opens an epoch for operations on one rank. Without `checks`, the program vouches that no lock conflicts.
    pub fn lock(&self, kind: LockKind, rank: Destination, checks: bool) -> Result<()> {
        let Destination::Rank(rank) = rank else { return Ok(()) };
        let rank = self.check_rank(rank)?;
        let others = match self.epoch.get() {
            Epoch::Locks(count) => count,
            _ => self.check_no_epoch().map(|()| 0)?,
        };
        if self.targets[rank].right.get() != Right::None {
            refuse!(RmaSync, "this rank has locked rank {rank} already; call MPI_Win_unlock first");
        }
        self.epoch.set(Epoch::Locks(others + 1));
        self.targets[rank].right.set(Right::Granted);
        if checks { self.acquire(rank, kind) } else { Ok(()) }
    }

    /// Completes the operations on a rank, and ends its epoch.
    pub fn unlock(&self, rank: Destination) -> Result<()> {
        let Destination::Rank(rank) = rank else { return Ok(()) };
        let rank = self.check_rank(rank)?;
        if !matches!(self.epoch.get(), Epoch::Locks(_))
            || self.targets[rank].right.get() == Right::None
        {
            refuse!(RmaSync, "rank {rank} was not locked with MPI_Win_lock");
        }
        let outcome = self.release(&[rank]);
        self.epoch.update(|epoch| match epoch {
            Epoch::Locks(count @ 2..) => Epoch::Locks(count - 1),
            _ => Epoch::None,
        });
        outcome
    }

    /// [`Self::lock`] with a shared lock on every rank. Those of other hosts are locked on first use.
    pub fn lock_all(&self, checks: bool) -> Result<()> {
        self.check_no_epoch()?;
        self.epoch.set(Epoch::AllLocked { checks });
        if !checks {
            return Ok(());
        }
        // To wait for one lock while holding others could deadlock with a rank that holds two.
        while let Some(busy) = self.lock_free_neighbours() {
            self.release(&self.locked_ranks())?;
            self.acquire(busy, LockKind::Shared)?;
        }
        Ok(())
    }

    /// Completes all operations, and ends the epoch of [`Self::lock_all`].
    pub fn unlock_all(&self) -> Result<()> {
        if !matches!(self.epoch.get(), Epoch::AllLocked { .. }) {
            refuse!(RmaSync, "the window was not locked with MPI_Win_lock_all");
        }
        let outcome = self.release(&self.locked_ranks()).and(self.confirm_all());
        self.epoch.set(Epoch::None);
        outcome
    }

    /// Completes the operations on a rank, there as well as here.
    #[inline(always)]
    pub fn flush(&self, rank: Destination) -> Result<()> {
        let served = self.check_flushable(rank)?;
        self.synchronise();
        served.map_or(Ok(()), |rank| self.confirm(&[rank]))
    }

    /// Waits until the buffers of the operations on a rank may be used again.
    #[inline(always)]
    pub fn flush_locally(&self, rank: Destination) -> Result<()> {
        let served = self.check_flushable(rank)?;
        self.note_idle_call();
        served.map_or(Ok(()), |rank| self.settle(&[rank]))
    }

    /// [`Self::flush`] for every rank.
    #[inline(always)]
    pub fn flush_all(&self) -> Result<()> {
        self.check_passive()?;
        self.synchronise();
        self.confirm_all()
    }

    /// [`Self::flush_locally`] for every rank.
    pub fn flush_all_locally(&self) -> Result<()> {
        self.check_passive()?;
        self.note_idle_call();
        if self.links.is_idle() { Ok(()) } else { self.settle_all() }
    }

    /// Orders the caller's loads and stores before this call with those after it.
    #[inline(always)]
    pub fn synchronise(&self) {
        fence(Ordering::SeqCst);
        self.note_idle_call();
    }

    /// A program may loop on a value in a window that will change only once one of its messages has moved.
    #[inline(always)]
    fn note_idle_call(&self) {
        let count = self.idle_calls.get().wrapping_add(1);
        self.idle_calls.set(count);
        if count.is_multiple_of(IDLE_CALLS_PER_POLL) {
            self.look_around();
        }
    }

    #[inline(never)]
    fn look_around(&self) {
        if !self.runtime().advance() {
            self.runtime().engine().endpoint.note_fruitless_poll();
        }
    }

    /// Gives the rank if it is reached by messages.
    #[inline(always)]
    fn check_flushable(&self, rank: Destination) -> Result<Option<usize>> {
        let Destination::Rank(rank) = rank else { return Ok(None) };
        let rank = self.check_rank(rank)?;
        let target = &self.targets[rank];
        match self.epoch.get() {
            Epoch::AllLocked { .. } => {}
            Epoch::Locks(_) if target.right.get() != Right::None => {}
            _ => return Err(unlocked(Some(rank))),
        }
        Ok(target.is_served().then_some(rank))
    }

    #[inline(always)]
    fn check_passive(&self) -> Result<()> {
        match self.epoch.get() {
            Epoch::AllLocked { .. } | Epoch::Locks(_) => Ok(()),
            _ => Err(unlocked(None)),
        }
    }

    /// Takes the lock that [`Self::lock_all`] has put off, or waits for the thread that is taking it.
    pub(super) fn lock_on_first_use(&self, rank: usize) -> Result<()> {
        let right = &self.targets[rank].right;
        if right.get() == Right::None && self.epoch.get() == (Epoch::AllLocked { checks: true }) {
            self.acquire(rank, LockKind::Shared)?;
            self.runtime().stir();
        }
        self.runtime().wait_until(|| right.get() != Right::Awaited);
        Ok(())
    }

    /// Takes shared locks on the neighbours up to the first whose lock is busy, and returns that one.
    fn lock_free_neighbours(&self) -> Option<usize> {
        let mut has_deferred = false;
        self.targets.iter().position(|target| {
            let Some(control) = target.control().filter(|_| target.right.get() == Right::None)
            else {
                return false;
            };
            has_deferred = has_deferred || self.defer(control, LockKind::Shared);
            let is_taken = control.try_lock(LockKind::Shared);
            target.right.set(if is_taken { Right::Locked(LockKind::Shared) } else { Right::None });
            !is_taken
        })
    }

    fn locked_ranks(&self) -> Vec<usize> {
        (0..self.targets.len())
            .filter(|&rank| self.targets[rank].right.get() != Right::None)
            .collect()
    }

    fn acquire(&self, rank: usize, kind: LockKind) -> Result<()> {
        let (target, is_shared) = (&self.targets[rank], kind == LockKind::Shared);
        target.right.set(Right::Awaited);
        if let Some(control) = target.control() {
            self.defer(control, kind);
            if !control.try_lock(kind) {
                self.await_lock(rank, control, kind);
            }
        } else if !(is_shared && self.ask_for_lock(rank, Command::LockPolitely)?) {
            if is_shared {
                self.defer_until(|| false);
            }
            self.ask_for_lock(rank, Command::Lock(kind))?;
        }
        target.right.set(Right::Locked(kind));
        Ok(())
    }

    /// Lets rivals for the lock go first, and returns whether there were any.
    fn defer(&self, control: &Control, kind: LockKind) -> bool {
        let has_rivals = control.has_rivals(kind);
        if has_rivals {
            self.defer_until(|| !control.has_rivals(kind));
        }
        has_rivals
    }

    fn defer_until(&self, is_clear: impl Fn() -> bool) {
        let since = Instant::now();
        self.runtime().watch_until(|| is_clear() || since.elapsed() > COURTESY);
    }

    fn await_lock(&self, rank: usize, control: &Control, kind: LockKind) {
        let count = |change: i32| {
            control.neighbours_waiting.add(change);
            control.writers_waiting.add(change * i32::from(kind == LockKind::Exclusive));
        };
        count(1);
        self.runtime().watch_until(|| control.try_lock(kind));
        count(-1);
        // Origins that the service held back for this one may be able to share with it.
        if kind == LockKind::Shared && control.is_watched() {
            self.command(rank, Command::Retry);
        }
    }

    /// Completes the operations on these ranks, and gives up all rights to them.
    fn release(&self, ranks: &[usize]) -> Result<()> {
        fence(Ordering::SeqCst);
        for &rank in ranks {
            if let (None, Right::Locked(kind)) =
                (self.targets[rank].control, self.targets[rank].right.get())
            {
                self.command(rank, Command::Unlock(kind));
            }
        }
        let served = ranks.iter().copied().filter(|&rank| self.targets[rank].is_served());
        let outcome =
            if self.links.is_idle() { Ok(()) } else { self.confirm(&Vec::from_iter(served)) };
        for &rank in ranks {
            let target = &self.targets[rank];
            if let (Some(control), Right::Locked(kind)) =
                (target.control(), target.right.replace(Right::None))
                && control.unlock(kind)
            {
                self.command(rank, Command::Retry);
            }
        }
        // Only now, or whoever is served or given the CPU would always find the lock taken.
        self.note_idle_call();
        outcome
    }
}

#[cold]
fn unlocked(rank: Option<usize>) -> Error {
    let subject = rank.map_or("no rank is".to_owned(), |rank| format!("rank {rank} is not"));
    let message =
        format_args!("{subject} locked; a flush must follow MPI_Win_lock or MPI_Win_lock_all");
    Error::new(ErrorClass::RmaSync, message)
}
