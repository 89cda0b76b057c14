//! The one lock under which several threads share a [`crate::Universe`].
//!
//! Nothing in the crate is `Send`, so safe Rust never needs this. The C library does: it takes a turn
//! for each call once [`are_taken`] holds, and waits give the turn up.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

static ARE_TAKEN: AtomicBool = AtomicBool::new(false);
static LOCK: Mutex<()> = Mutex::new(());
/// How many threads are queued for a turn, and how many have left that queue. The lock is not fair.
static QUEUED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// With no destructor, so that a thread can still call MPI while it ends.
    static TURN: Cell<Option<std::mem::ManuallyDrop<Turn>>> = const { Cell::new(None) };
}

type Turn = MutexGuard<'static, ()>;

fn hold(turn: Turn) {
    TURN.set(Some(std::mem::ManuallyDrop::new(turn)));
}

fn held() -> Option<Turn> {
    TURN.take().map(std::mem::ManuallyDrop::into_inner)
}

/// Whether every call must take a turn. It never stops holding.
#[inline(always)]
pub fn are_taken() -> bool {
    ARE_TAKEN.load(Relaxed)
}

/// Makes [`are_taken`] hold, and takes a turn for the call that is running.
pub(crate) fn begin() {
    take();
    ARE_TAKEN.store(true, Relaxed);
}

/// Waits for this thread's turn, unless it has it.
#[inline(never)]
pub fn take() {
    hold(held().unwrap_or_else(|| match LOCK.try_lock() {
        Ok(turn) => turn,
        Err(TryLockError::Poisoned(turn)) => turn.into_inner(),
        Err(TryLockError::WouldBlock) => {
            QUEUED.fetch_add(1, Relaxed);
            let turn = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
            QUEUED.fetch_sub(1, Relaxed);
            SERVED.fetch_add(1, Relaxed);
            turn
        }
    }));
}

/// Ends this thread's turn, and returns whether it had one. Once there is a universe, use
/// [`crate::Universe::end_turn`], which also wakes those who wait.
pub fn end() -> bool {
    held().is_some()
}

/// Whether another thread is queued for a turn.
#[inline]
pub(crate) fn is_wanted() -> bool {
    QUEUED.load(Relaxed) > 0
}

/// Lets a thread that is queued go first.
pub(crate) fn pass() {
    let served = SERVED.load(Relaxed);
    end();
    while is_wanted() && SERVED.load(Relaxed) == served {
        std::thread::yield_now();
    }
    take();
}
