//! Work that goes on in the background, as futures that every wait and test moves on.
//!
//! There is no waker. A task that waits only for transfers is polled when one of them ends, so many
//! can be under way at little cost. One that waits for anything else is polled at every look.

use crate::runtime::Runtime;
use slab::Slab;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

type Work = Pin<Box<dyn Future<Output = ()>>>;

/// What the task that is being polled has been found to wait for.
#[derive(Clone, Copy)]
struct Polling {
    task: u32,
    awaits_transfer: bool,
    awaits_more: bool,
}

thread_local! {
    /// A task can call the program's code, and meanwhile another thread can poll another task.
    static POLLING: Cell<Option<Polling>> = const { Cell::new(None) };
}

struct Task {
    /// Absent while it is being polled.
    work: Option<Work>,
    is_service: bool,
    /// Whether it is listed to be polled at the next look.
    is_due: bool,
}

#[derive(Default)]
pub(crate) struct Tasks {
    all: RefCell<Slab<Task>>,
    due: RefCell<Vec<u32>>,
}

/// Which tasks a look moves on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Among {
    All,
    /// Those that call none of the program's code.
    Services,
}

impl Tasks {
    /// Whether any waits for something other than a transfer.
    pub fn await_conditions(&self) -> bool {
        !self.due.borrow().is_empty()
    }

    fn list(&self, id: u32) {
        if let Some(task) = self.all.borrow_mut().get_mut(id as usize)
            && !std::mem::replace(&mut task.is_due, true)
        {
            self.due.borrow_mut().push(id);
        }
    }
}

/// Has the task that is being polled, if any, woken when this transfer ends.
pub(crate) fn note_transfer(runtime: &Runtime, transfer: u32) {
    if let Some(polling) = POLLING.get() {
        runtime.engine().wake_at_end(transfer, polling.task);
        POLLING.set(Some(Polling { awaits_transfer: true, ..polling }));
    }
}

/// Has the task that is being polled, if any, polled again at every look.
pub(crate) fn note_condition() {
    POLLING.set(POLLING.get().map(|polling| Polling { awaits_more: true, ..polling }));
}

impl Runtime {
    /// Starts a task, and polls it once.
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        self.add_task(Box::pin(work), false);
    }

    /// Starts a task that calls none of the program's code, and so can run while the program computes.
    pub fn serve(&self, work: impl Future<Output = ()> + 'static) {
        self.add_task(Box::pin(work), true);
    }

    /// Runs a future to its end, in place.
    #[inline(always)]
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, mut outcome) = (pin!(work), None);
        self.wait_until(|| {
            if let Poll::Ready(value) = work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                outcome = Some(value);
            }
            outcome.is_some()
        });
        outcome.expect("the wait has ended")
    }

    /// Waits for a transfer to end, and collects it.
    pub async fn ended(&self, transfer: u32) -> crate::Result<crate::Status> {
        poll_fn(|_| if self.is_over(transfer) { Poll::Ready(()) } else { Poll::Pending }).await;
        self.engine().collect(transfer)
    }

    /// Waits for a condition that messages change, or else someone who then calls [`Self::stir`].
    pub async fn until(&self, mut holds: impl FnMut() -> bool) {
        poll_fn(|_| {
            if holds() {
                return Poll::Ready(());
            }
            note_condition();
            Poll::Pending
        })
        .await
    }

    /// Polls the tasks that may be able to go on.
    #[inline(never)]
    pub fn run_tasks(&self, among: Among) {
        let woken = self.engine().take_woken();
        woken.into_iter().for_each(|id| self.tasks.list(id));
        for id in self.tasks.due.take() {
            let work = match self.tasks.all.borrow_mut().get_mut(id as usize) {
                None => continue,
                Some(task) => {
                    task.is_due = false;
                    task.work.take_if(|_| task.is_service || among == Among::All)
                }
            };
            match work {
                Some(work) => self.poll_task(id, work),
                None => self.tasks.list(id),
            }
        }
    }

    fn add_task(&self, work: Work, is_service: bool) {
        self.engine().onlookers += 1;
        let id = self.tasks.all.borrow_mut().insert(Task { work: None, is_service, is_due: false });
        self.poll_task(id as u32, work);
    }

    fn poll_task(&self, id: u32, mut work: Work) {
        let fresh = Polling { task: id, awaits_transfer: false, awaits_more: false };
        let outer = POLLING.replace(Some(fresh));
        self.listeners.update(|count| count + 1);
        let is_over = work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        self.listeners.update(|count| count - 1);
        let polling = POLLING.replace(outer).unwrap_or(fresh);
        if is_over {
            self.tasks.all.borrow_mut().remove(id as usize);
            self.engine().onlookers -= 1;
            return self.stir();
        }
        self.tasks.all.borrow_mut()[id as usize].work = Some(work);
        if polling.awaits_more || !polling.awaits_transfer {
            self.tasks.list(id);
        }
    }
}
