//! Starting, completing, cancelling and freeing requests.
//!
//! The three families differ only in their [`Mode`], so each shape (one, any, all, some) is
//! written once.

use muster_mpi::Request;

use super::prelude::*;
use crate::codes::codes;
use crate::objects::request::{Extra, RequestObject};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Blocks until it can complete.
    Wait,
    /// Completes if it can.
    Test,
    /// Says what a test would, and leaves the requests as they are.
    Peek,
}

type Handles = [Cell<MPI_Request>];

impl Mode {
    /// Moves messages, and says whether `is_ready` came to hold.
    #[inline(always)]
    fn reach(self, is_ready: impl FnMut() -> bool) -> Result<bool> {
        if self != Self::Wait {
            return Ok(universe()?.poll(is_ready));
        }
        universe()?.wait_until(is_ready);
        Ok(true)
    }

    /// Collects one request, which must be complete unless the mode waits.
    #[inline(always)]
    fn finish(self, handle: &Cell<MPI_Request>, status: Option<&Cell<CStatus>>) -> Result {
        self.finish_among(handle, &[], status)
    }

    /// The same, in a call that must wait for `all`, of which this is the first.
    #[inline(always)]
    fn finish_among(
        self,
        handle: &Cell<MPI_Request>,
        all: &Handles,
        status: Option<&Cell<CStatus>>,
    ) -> Result {
        let Some(slot) = active(handle.get()) else {
            status::edit(status, |status| *status = CStatus::EMPTY);
            return check(handle.get(), "request");
        };
        if !slot.with(|request| request.is_complete()) {
            await_end(slot, all);
        }
        if slot.has_extra()
            && let Some(outcome) = self.finish_generalized(slot, handle, status)
        {
            return outcome;
        }
        let (outcome, is_spent) = slot.with(
            #[inline(always)]
            |request| match self {
                Self::Peek => (request.peek().expect("it is complete"), false),
                Self::Wait | Self::Test => (request.wait(), !request.is_persistent()),
            },
        );
        if is_spent {
            state().requests.remove_plain(slot);
            handle.set(REQUEST_NULL);
        }
        status::report(status, outcome).map_err(|fault| fault.on(slot.errors_to.get()))
    }

    #[inline(never)]
    fn finish_generalized(
        self,
        slot: &'static RequestObject,
        handle: &Cell<MPI_Request>,
        status: Option<&Cell<CStatus>>,
    ) -> Option<Result> {
        let Extra::Generalized(generalized) = &*slot.extra()? else { return None };
        let described = generalized.describe(status);
        if self == Self::Peek {
            return Some(described);
        }
        handle.set(REQUEST_NULL);
        Some(generalized.free(slot).and(described))
    }

    /// Collects the requests at `indices`, and describes them in that order.
    #[inline(always)]
    fn finish_many(
        self,
        handles: &Handles,
        indices: impl Iterator<Item = usize>,
        statuses: &[Cell<CStatus>],
    ) -> Result {
        let mut failures = Vec::new();
        let mut finished = 0;
        for index in indices {
            if let Err(fault) =
                self.finish_among(&handles[index], &handles[index..], statuses.get(finished))
            {
                failures.push(Failure { index, position: finished, fault });
            }
            finished += 1;
        }
        if failures.is_empty() {
            Ok(())
        } else {
            Err(record(failures, &statuses[..finished.min(statuses.len())]))
        }
    }

    #[inline(always)]
    fn one(self, handle: &Cell<MPI_Request>, flag: Out<i32>, status: StatusOut) -> Result {
        let is_over = self.reach(|| is_complete(handle.get()) != Some(false))?;
        flag.set(is_over)?;
        if is_over { self.finish(handle, status) } else { Ok(()) }
    }

    /// Reaches the first complete request. `Some(None)` means that none is active.
    fn first_complete(self, handles: &Handles) -> Result<Option<Option<usize>>> {
        check_all(handles)?;
        if handles.iter().all(|handle| active(handle.get()).is_none()) {
            return Ok(Some(None));
        }
        // A request that is always complete, such as a short send, must not starve the others.
        universe()?.advance();
        let mut found = None;
        self.reach(|| {
            found = handles.iter().position(|handle| is_complete(handle.get()) == Some(true));
            found.is_some()
        })?;
        Ok(found.map(Some))
    }

    fn any(
        self,
        handles: &Handles,
        index: Out<i32>,
        flag: Option<Out<i32>>,
        status: StatusOut,
    ) -> Result {
        let found = self.first_complete(handles)?;
        index.set(found.flatten().map_or(UNDEFINED, |found| found as i32))?;
        flag.map_or(Ok(()), |flag| flag.set(found.is_some()))?;
        match found {
            Some(Some(found)) => self.finish(&handles[found], status),
            Some(None) => self.finish(&Cell::new(REQUEST_NULL), status),
            None => Ok(()),
        }
    }

    fn all(self, handles: &Handles, flag: Out<i32>, statuses: StatusesOut) -> Result {
        check_all(handles)?;
        let statuses = statuses.first(handles.len())?;
        let mut pending = handles.iter().peekable();
        let is_over = self.reach(|| {
            while pending.next_if(|handle| is_complete(handle.get()) != Some(false)).is_some() {}
            pending.peek().is_none()
        })?;
        flag.set(is_over)?;
        if is_over { self.finish_many(handles, 0..handles.len(), statuses) } else { Ok(()) }
    }

    fn some(
        self,
        handles: &Handles,
        count: Out<i32>,
        indices: ArrayOut<i32>,
        statuses: StatusesOut,
    ) -> Result {
        let (indices, statuses) = (indices.first(handles.len())?, statuses.first(handles.len())?);
        let first = match self.first_complete(handles)? {
            Some(Some(first)) => first,
            Some(None) => return count.set(UNDEFINED),
            None => return count.set(0),
        };
        let complete =
            (first..handles.len()).filter(|&at| is_complete(handles[at].get()) == Some(true));
        let mut found = 0;
        for at in complete {
            indices[found].set(at as i32);
            found += 1;
        }
        count.set(found as i32)?;
        self.finish_many(
            handles,
            indices[..found].iter().map(|index| index.get() as usize),
            statuses,
        )
    }
}

#[inline(never)]
fn await_end(slot: &RequestObject, all: &Handles) {
    // A generalised request runs the program's code as it is collected, and that may send.
    let is_plain = |it: &&Cell<MPI_Request>| active(it.get()).is_none_or(|slot| !slot.has_extra());
    let ask_about_rest = |most| {
        all.iter().take_while(is_plain).skip(1).take(most).for_each(|it| _ = is_complete(it.get()));
    };
    slot.with(|request| request.completion(ask_about_rest))();
}

#[inline(always)]
fn active(handle: MPI_Request) -> Option<&'static RequestObject> {
    state().requests.find(handle).filter(|slot| slot.with(|request| request.is_active()))
}

/// `None` unless the request is active.
#[inline(always)]
fn is_complete(handle: MPI_Request) -> Option<bool> {
    active(handle).map(|slot| slot.with(|request| request.is_complete()))
}

#[inline(always)]
fn check(handle: MPI_Request, what: impl std::fmt::Display) -> Result {
    if handle.is_null() { Ok(()) } else { state().requests.get(handle, what).map(drop) }
}

/// A bad handle must be reported before the call blocks on a good one.
#[inline(always)]
fn check_all(handles: &Handles) -> Result {
    let is_bad = |handle: MPI_Request| !handle.is_null() && state().requests.find(handle).is_none();
    match handles.iter().position(|handle| is_bad(handle.get())) {
        Some(index) => check(handles[index].get(), format_args!("requests[{index}]")),
        None => Ok(()),
    }
}

struct Failure {
    index: usize,
    /// Which of the statuses is its own.
    position: usize,
    fault: Fault,
}

/// Gives every status its error code, and makes the call's own fault from the first failure.
#[cold]
fn record(failures: Vec<Failure>, statuses: &[Cell<CStatus>]) -> Fault {
    for place in statuses {
        status::edit(Some(place), |status| status.error = SUCCESS);
    }
    for Failure { position, fault, .. } in &failures {
        let issue = || {
            fault
                .code()
                .unwrap_or_else(|| codes().issue(fault.class(), fault.sentence().to_owned()))
        };
        status::edit(statuses.get(*position), |status| status.error = issue());
    }
    let Failure { index, fault, .. } = &failures[0];
    let whole = fault!(ERR_IN_STATUS, "requests[{index}] failed: {}", fault.sentence());
    whole.on(fault.holder().unwrap_or(COMM_NULL.into()))
}

#[inline(always)]
pub fn wait(request: Out<MPI_Request>, status: StatusOut) -> Result {
    Mode::Wait.finish(request.as_cell(), status)
}

pub fn test(request: Out<MPI_Request>, flag: Out<i32>, status: StatusOut) -> Result {
    Mode::Test.one(request.as_cell(), flag, status)
}

pub fn request_get_status(request: MPI_Request, flag: Out<i32>, status: StatusOut) -> Result {
    Mode::Peek.one(&Cell::new(request), flag, status)
}

pub fn waitany(
    Count(count): Count,
    requests: ArrayOut<MPI_Request>,
    index: Out<i32>,
    status: StatusOut,
) -> Result {
    Mode::Wait.any(requests.first(count)?, index, None, status)
}

pub fn testany(
    Count(count): Count,
    requests: ArrayOut<MPI_Request>,
    index: Out<i32>,
    flag: Out<i32>,
    status: StatusOut,
) -> Result {
    Mode::Test.any(requests.first(count)?, index, Some(flag), status)
}

pub fn request_get_status_any(
    Count(count): Count,
    requests: Array<MPI_Request>,
    index: Out<i32>,
    flag: Out<i32>,
    status: StatusOut,
) -> Result {
    Mode::Peek.any(&copied(&requests, count)?, index, Some(flag), status)
}

pub fn waitall(
    Count(count): Count,
    requests: ArrayOut<MPI_Request>,
    statuses: StatusesOut,
) -> Result {
    let (handles, statuses) = (requests.first(count)?, statuses.first(count)?);
    check_all(handles)?;
    // Waiting for one request moves them all, so waiting for each in turn loses nothing.
    Mode::Wait.finish_many(handles, 0..count, statuses)
}

pub fn testall(
    Count(count): Count,
    requests: ArrayOut<MPI_Request>,
    flag: Out<i32>,
    statuses: StatusesOut,
) -> Result {
    Mode::Test.all(requests.first(count)?, flag, statuses)
}

pub fn request_get_status_all(
    Count(count): Count,
    requests: Array<MPI_Request>,
    flag: Out<i32>,
    statuses: StatusesOut,
) -> Result {
    Mode::Peek.all(&copied(&requests, count)?, flag, statuses)
}

pub fn waitsome(
    Count(count): Count,
    requests: ArrayOut<MPI_Request>,
    done: Out<i32>,
    indices: ArrayOut<i32>,
    statuses: StatusesOut,
) -> Result {
    Mode::Wait.some(requests.first(count)?, done, indices, statuses)
}

pub fn testsome(
    Count(count): Count,
    requests: ArrayOut<MPI_Request>,
    done: Out<i32>,
    indices: ArrayOut<i32>,
    statuses: StatusesOut,
) -> Result {
    Mode::Test.some(requests.first(count)?, done, indices, statuses)
}

pub fn request_get_status_some(
    Count(count): Count,
    requests: Array<MPI_Request>,
    done: Out<i32>,
    indices: ArrayOut<i32>,
    statuses: StatusesOut,
) -> Result {
    Mode::Peek.some(&copied(&requests, count)?, done, indices, statuses)
}

fn copied(requests: &Array<MPI_Request>, count: usize) -> Result<Vec<Cell<MPI_Request>>> {
    Ok(requests.first(count)?.iter().copied().map(Cell::new).collect())
}

fn start_one(handle: MPI_Request, what: impl std::fmt::Display) -> Result {
    let slot = state().requests.get(handle, what)?;
    slot.with(Request::start).map_err(|error| Fault::from(error).on(slot.errors_to.get()))
}

pub fn start(request: Out<MPI_Request>) -> Result {
    start_one(request.get(), "request")
}

pub fn startall(Count(count): Count, requests: ArrayOut<MPI_Request>) -> Result {
    for (index, handle) in requests.first(count)?.iter().enumerate() {
        start_one(handle.get(), format_args!("requests[{index}]"))?;
    }
    Ok(())
}

pub fn cancel(request: Out<MPI_Request>) -> Result {
    let slot = state().requests.get(request.get(), "request")?;
    if let Some(Extra::Generalized(generalized)) = slot.extra().as_deref() {
        return generalized.cancel();
    }
    slot.with(Request::cancel);
    Ok(())
}

pub fn request_free(request: Out<MPI_Request>) -> Result {
    let slot = state().requests.get(request.get(), "request")?;
    request.set(REQUEST_NULL)?;
    if let Some(Extra::Generalized(generalized)) = slot.extra().as_deref() {
        return generalized.free(slot);
    }
    state().requests.remove(slot);
    Ok(())
}
