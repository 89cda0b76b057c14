//! What all of a rank's objects share, and the one place where it waits.

use crate::buffered::Account;
use crate::comm::ContextIds;
use crate::company::Company;
use crate::engine::{Engine, Selector};
use crate::region::Region;
use crate::startup::OWN_FAILURE;
use crate::tasks::Tasks;
use crate::testimony::{Awaited, Testimony, Vigil};
use crate::window::Desks;
use crate::{Result, Status, turns};
use muster_transport::{Endpoint, Heap, Idle, Roster, Woken};
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::rc::{Rc, Weak};

/// A poll returns after this many rounds even if frames keep coming.
const ROUNDS_PER_POLL: usize = 256;

/// The call that the program is in.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub name: &'static str,
    /// Its return address, or 0.
    pub site: usize,
}

pub(crate) struct Runtime {
    engine: RefCell<Engine>,
    pub roster: Rc<Roster>,
    pub call: Cell<Call>,
    pub common_buffers: RefCell<Vec<Weak<Account>>>,
    pub contexts: RefCell<ContextIds>,
    /// Opened on first use.
    pub heap: OnceCell<Heap>,
    pub desks: Desks,
    pub tasks: Tasks,
    pub company: Company,
    /// How many want to know what a condition lacks: tasks that are being polled, and the testimony.
    pub listeners: Cell<u32>,
    pub testimony: Testimony,
}

impl Runtime {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            roster: endpoint.roster().clone(),
            engine: RefCell::new(Engine::new(endpoint)),
            call: Cell::new(Call { name: "unnamed", site: 0 }),
            common_buffers: RefCell::default(),
            contexts: RefCell::default(),
            heap: OnceCell::new(),
            desks: Desks::default(),
            tasks: Tasks::default(),
            company: Company::default(),
            listeners: Cell::new(0),
            testimony: Testimony::default(),
        }
    }

    /// Never held while the caller's code runs, since that may call back in.
    #[inline(always)]
    pub fn engine(&self) -> RefMut<'_, Engine> {
        self.engine.borrow_mut()
    }

    #[inline(always)]
    pub fn site(&self) -> usize {
        self.call.get().site
    }

    #[inline(always)]
    pub fn is_over(&self, transfer: u32) -> bool {
        let is_over = self.engine().transfer(transfer).is_over();
        if !is_over && self.listeners.get() > 0 {
            self.note(Awaited::Transfer(transfer));
        }
        is_over
    }

    pub fn probe(&self, selector: Selector) -> Option<Status> {
        let found = self.engine().probe(selector.pattern);
        if found.is_none() && self.listeners.get() > 0 {
            self.note(Awaited::Probe(selector));
        }
        found
    }

    /// Waits for a transfer to end, and collects it.
    #[inline(always)]
    pub fn complete(&self, transfer: u32) -> Result<Status> {
        if !self.engine().transfer(transfer).is_over() {
            self.await_end(transfer, || self.is_over(transfer));
        }
        self.engine().collect(transfer)
    }

    /// `is_over` says whether the transfer is, and it is not yet.
    #[inline(never)]
    pub fn await_end(&self, transfer: u32, mut is_over: impl FnMut() -> bool) {
        let mut vigil = Vigil::default();
        while !self.await_movement(&mut is_over, Some(transfer), &mut vigil) && !is_over() {}
    }

    /// A blocking receive.
    #[inline(always)]
    pub fn receive(&self, selector: Selector, room: Region) -> Result<Status> {
        let direct = self.engine().receive_directly(
            selector,
            #[inline(always)]
            |payload| room.write_if_fits(payload),
        );
        match direct {
            Some(status) => Ok(status),
            None => self.post_and_complete(selector, room),
        }
    }

    #[inline(never)]
    fn post_and_complete(&self, selector: Selector, room: Region) -> Result<Status> {
        let transfer = self.engine().receive(selector, room, None, self.site());
        self.complete(transfer)
    }

    /// Moves messages until `is_ready`, which only the movement of messages may change.
    #[inline(always)]
    pub fn wait_until(&self, mut is_ready: impl FnMut() -> bool) {
        let mut vigil = Vigil::default();
        while !is_ready() && !self.await_movement(&mut is_ready, None, &mut vigil) {}
    }

    /// Returns once something has moved, or, with true, if `is_ready` was found to hold.
    /// `transfer` is all that `is_ready` asks about, if that is known.
    #[inline(never)]
    fn await_movement(
        &self,
        is_ready: &mut dyn FnMut() -> bool,
        transfer: Option<u32>,
        vigil: &mut Vigil,
    ) -> bool {
        if vigil.is_due() && self.keep_vigil(vigil, is_ready) {
            return true;
        }
        let mut engine = self.engine();
        if engine.onlookers > 0 || turns::are_taken() {
            drop(engine);
            return self.await_in_company(is_ready, transfer, vigil);
        }
        let mut idle = Idle::default();
        let mut was_ready = false;
        while !was_ready && !engine.progress() {
            if self.desks.attend() {
                engine.endpoint.resume(&mut idle);
            }
            if idle.is_about_to_sleep() {
                drop(engine);
                was_ready = self.keep_vigil(vigil, is_ready);
                engine = self.engine();
            }
            let wants_room = engine.has_backlog();
            end_if_orphaned(engine.endpoint.idle(&mut idle, wants_room));
        }
        engine.endpoint.resume(&mut idle);
        was_ready
    }

    /// Moves messages, without waiting for any, until `is_ready`. Returns whether it came to hold.
    #[inline]
    pub fn poll(&self, mut is_ready: impl FnMut() -> bool) -> bool {
        for _ in 0..ROUNDS_PER_POLL {
            if is_ready() {
                return true;
            }
            if !self.advance() {
                let has_polled_long = self.engine().endpoint.note_fruitless_poll();
                return has_polled_long && self.note_polling(&mut is_ready);
            }
        }
        is_ready()
    }

    #[inline(never)]
    pub fn advance(&self) -> bool {
        let mut engine = self.engine();
        if engine.onlookers > 0 || turns::are_taken() {
            drop(engine);
            return self.advance_in_company();
        }
        engine.progress()
    }

    /// Takes leave of the peers on other hosts, once none of them will send any more.
    pub fn close(&self) {
        self.dismiss_deputy();
        self.fall_silent();
        end_if_orphaned(self.engine().endpoint.close());
    }
}

/// With its launcher gone, nobody else would end the rank.
#[inline(always)]
pub(crate) fn end_if_orphaned(woken: Woken) {
    if woken == Woken::Orphaned {
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(OWN_FAILURE) }
    }
}
