//! All that the library keeps, behind one lock.
//!
//! The lock is not held while the program is called back, or while a task sleeps. So a message's handler may make
//! any call, and so may a signal's, if it has interrupted a sleep.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{LazyLock, Mutex, PoisonError};

use muster_pvm_talk::{Code, Tid};

use crate::buffers::Buffers;
use crate::catching::Catcher;
use crate::options::Options;
use crate::receiving::{Arrival, Handler, Matcher};
use crate::task::Task;
use crate::{Result, c};

#[derive(Default)]
pub struct Library {
    pub buffers: Buffers,
    pub options: Options,
    pub context: i32,
    pub task: Option<Task>,
    /// The messages that no receive has taken, oldest first.
    pub inbox: VecDeque<Arrival>,
    pub arrival_count: u64,
    /// How many had come when a receive last found nothing.
    pub examined_count: u64,
    /// By their numbers.
    pub handlers: Vec<Option<Handler>>,
    /// The messages whose handlers have yet to be called.
    pub unhandled: VecDeque<(Arrival, Handler)>,
    pub matcher: Option<Matcher>,
    pub catcher: Catcher,
    /// The members of the groups that this task has frozen.
    pub frozen: Vec<(Vec<u8>, Vec<Tid>)>,
    pub loans: c::Loans,
}

struct Shared(Mutex<Library>);

// SAFETY: only the holder of the lock touches it, and nothing in it is tied to a thread.
unsafe impl Sync for Shared {}
// SAFETY: the same.
unsafe impl Send for Shared {}

static LIBRARY: LazyLock<Shared> = LazyLock::new(|| Shared(Mutex::default()));

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// It fails only in a signal's handler that has interrupted the library's work.
#[inline(always)]
pub fn with<Value>(work: impl FnOnce(&mut Library) -> Result<Value>) -> Result<Value> {
    if IS_INSIDE.replace(true) {
        return Err(Code::Already);
    }
    let outcome = work(&mut LIBRARY.0.lock().unwrap_or_else(PoisonError::into_inner));
    IS_INSIDE.set(false);
    outcome
}

/// The same for work that cannot fail.
pub fn change(work: impl FnOnce(&mut Library)) -> Result<()> {
    with(|library| {
        work(library);
        Ok(())
    })
}

/// For a forked child, in which the lock's holder may not exist.
pub fn if_free(work: impl FnOnce(&mut Library)) {
    let _ = LIBRARY.0.try_lock().map(|mut library| work(&mut library));
}

impl Library {
    #[inline]
    pub fn task(&mut self) -> Result<&mut Task> {
        self.task.as_mut().ok_or(Code::SysErr)
    }

    /// Keeps `pvm_getfds`'s descriptor true.
    pub fn arm_beacon(&mut self) -> Result<()> {
        let has_more = self.inbox.back().is_some_and(|last| last.number >= self.examined_count);
        let has_more = has_more || !self.unhandled.is_empty();
        let Task { roamer, line, .. } = self.task()?;
        roamer.arm_beacon(&[line.socket()], has_more);
        Ok(())
    }
}
