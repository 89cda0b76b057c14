//! Requests. They come and go with every message, so their slots are recycled and never freed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use muster_mpi::{Partitions, Request};

use super::errhandler::Holder;
use crate::boundary::c_types::MPI_Request;
use crate::boundary::handle::{FIRST_FREE_SLOT, Handle};
use crate::boundary::pointer::Out;
use crate::boundary::state::state;
use crate::calls::generalized::Generalized;
use crate::constants::{COMM_NULL, REQUEST_NULL};
use crate::fault::Result;

/// The slot of one request.
pub struct RequestObject {
    /// Null while the slot is vacant.
    handle: Cell<MPI_Request>,
    next_handle: Cell<MPI_Request>,
    next_vacant: Cell<Option<&'static RequestObject>>,
    /// Whose error handler gets the request's errors.
    pub errors_to: Cell<Holder>,
    request: RefCell<Option<Request>>,
    extra: RefCell<Option<Rc<Extra>>>,
}

/// What some requests have beside their transfer.
pub enum Extra {
    Partitioned(Partitions),
    Generalized(Generalized),
}

impl RequestObject {
    #[inline(always)]
    pub fn has_extra(&self) -> bool {
        self.extra.borrow().is_some()
    }

    pub fn extra(&self) -> Option<Rc<Extra>> {
        self.extra.borrow().clone()
    }

    #[inline(always)]
    pub fn with<T>(&self, action: impl FnOnce(&mut Request) -> T) -> T {
        action(self.request.borrow_mut().as_mut().expect("a slot with a handle has a request"))
    }
}

pub struct Requests {
    slots: RefCell<Vec<&'static RequestObject>>,
    first_vacant: Cell<Option<&'static RequestObject>>,
}

impl Requests {
    pub const fn new() -> Self {
        Self { slots: RefCell::new(Vec::new()), first_vacant: Cell::new(None) }
    }

    /// Keeps the request that `make` returns. A slot is found first, so that no transfer starts
    /// unless the program can be given its handle.
    #[inline(always)]
    pub fn insert(
        &self,
        errors_to: Holder,
        make: impl FnOnce() -> muster_mpi::Result<Request>,
    ) -> Result<MPI_Request> {
        let slot = match self.first_vacant.get() {
            Some(slot) => slot,
            None => self.grow()?,
        };
        self.first_vacant.set(slot.next_vacant.get());
        let request = make().inspect_err(|_| self.vacate(slot))?;
        // A vacant slot holds nothing, so there is no drop to run.
        std::mem::forget(slot.request.replace(Some(request)));
        slot.errors_to.set(errors_to);
        slot.handle.set(slot.next_handle.get());
        Ok(slot.handle.get())
    }

    #[cold]
    #[inline(never)]
    fn grow(&self) -> Result<&'static RequestObject> {
        let mut slots = self.slots.borrow_mut();
        let slot = Box::leak(Box::new(RequestObject {
            handle: Cell::new(REQUEST_NULL),
            next_handle: Cell::new(Handle::first_in(FIRST_FREE_SLOT + slots.len())?),
            next_vacant: Cell::new(None),
            errors_to: Cell::new(COMM_NULL.into()),
            request: RefCell::new(None),
            extra: RefCell::new(None),
        }));
        slots.push(slot);
        self.first_vacant.set(Some(slot));
        Ok(slot)
    }

    #[inline(always)]
    pub fn find(&self, handle: MPI_Request) -> Option<&'static RequestObject> {
        let slot =
            *self.slots.borrow().get(handle.run_time_slot().wrapping_sub(FIRST_FREE_SLOT))?;
        (slot.handle.get() == handle).then_some(slot)
    }

    /// The request, or a fault that calls the handle `what`.
    #[inline(always)]
    pub fn get(
        &self,
        handle: MPI_Request,
        what: impl std::fmt::Display,
    ) -> Result<&'static RequestObject> {
        self.find(handle)
            .ok_or_else(|| handle.fault(what, FIRST_FREE_SLOT + self.slots.borrow().len()))
    }

    /// Frees the request. If it is active, its transfer goes on unobserved.
    pub fn remove(&self, slot: &'static RequestObject) {
        slot.extra.take();
        self.remove_plain(slot);
    }

    /// [`Self::remove`], for a request that has no [`Extra`].
    #[inline(always)]
    pub fn remove_plain(&self, slot: &'static RequestObject) {
        // Dropped where it lies: moving it out first stalls on the stores that `wait` just made.
        *slot.request.borrow_mut() = None;
        slot.next_handle.set(slot.handle.replace(REQUEST_NULL).successor());
        self.vacate(slot);
    }

    #[inline(always)]
    fn vacate(&self, slot: &'static RequestObject) {
        slot.next_vacant.set(self.first_vacant.replace(Some(slot)));
    }
}

impl Out<MPI_Request> {
    /// Gives the program the request that `make` returns.
    #[inline(always)]
    pub fn keep(
        &self,
        errors_to: impl Into<Holder>,
        make: impl FnOnce() -> muster_mpi::Result<Request>,
    ) -> Result {
        self.set(state().requests.insert(errors_to.into(), make)?)
    }

    pub fn keep_with(
        &self,
        errors_to: impl Into<Holder>,
        request: Request,
        extra: Extra,
    ) -> Result {
        self.keep(errors_to, || Ok(request))?;
        state().requests.get(self.get(), "request")?.extra.replace(Some(Rc::new(extra)));
        Ok(())
    }
}
