//! Starting and completing requests.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use muster_check_steps::{Ending, Footprint};

use super::buffers::Placed;
use super::duty::Call;
use super::state::{NEEDS_STATUSES, State};
use super::tickets::{Found, Plan};
use crate::hook::Form;
use crate::library::{Status, ask};

impl State {
    /// Takes the request that the call has yielded, and starts it unless it is persistent.
    pub unsafe fn adopt(&mut self, call: Call, plan: Plan) -> Option<u32> {
        // SAFETY: the call has written a request there, and MPI may use the plan's buffers.
        unsafe {
            let (name, ticket) = (call.handle_behind(call.hook.requests)?, self.issue()?);
            match call.hook.form == Form::Persistent {
                true => self.tickets.get(ticket).plan = Some(Rc::new(plan)),
                false => self.start(ticket, &plan),
            }
            self.tickets.name(ticket, name);
            Some(ticket)
        }
    }

    pub unsafe fn start(&mut self, ticket: u32, Plan { site, message, open, buffers }: &Plan) {
        match message {
            Some(message) => self.stream.start_message(ticket, message),
            None => self.stream.start_request(ticket, *site),
        }
        let [read, written] = buffers.each_ref().map(Placed::of);
        self.buffers.compare_both(read, written, *site, &mut self.stream);
        self.tickets.get(ticket).open.clone_from(open);
        // SAFETY: MPI may use them.
        unsafe { self.activate(ticket, *site, buffers) };
    }

    #[inline(always)]
    unsafe fn activate(&mut self, ticket: u32, site: u32, buffers: &[Option<Footprint>; 2]) {
        let [read, written] = buffers.each_ref().map(Placed::of);
        self.tickets.get(ticket).is_active = true;
        // SAFETY: MPI may use them.
        unsafe {
            read.into_iter().for_each(|it| self.buffers.watch(ticket, it, site, false));
            written.into_iter().for_each(|it| self.buffers.watch(ticket, it, site, true));
        }
    }

    /// After a call whose operation was told before it. That ends now, or else has a request.
    #[inline(always)]
    pub unsafe fn conclude(
        &mut self,
        call: Call,
        ticket: u32,
        buffers: [Option<Footprint>; 2],
        ending: Ending,
    ) {
        // SAFETY: the call has written a request there, and MPI may use the buffers.
        unsafe {
            if call.hook.form == Form::Nonblocking
                && ending != Ending::Withdrawn
                && let Some(name) = call.handle_behind(call.hook.requests)
            {
                self.activate(ticket, call.site, &buffers);
                return self.tickets.name(ticket, name);
            }
        }
        self.stream.end(ticket, ending);
        self.tickets.give_back(ticket);
    }

    /// After `MPI_Start` or `MPI_Startall`.
    pub unsafe fn start_all(&mut self, call: Call, handles: &[usize]) {
        for &handle in handles {
            // SAFETY: MPI has started it.
            unsafe {
                if let Some((ticket, _)) = self.find(call, handle, 0, false)
                    && !self.tickets.get(ticket).is_active
                    && let Some(plan) = self.tickets.get(ticket).plan.clone()
                {
                    self.start(ticket, &plan);
                }
            }
        }
    }

    /// Gives its ticket, and whether that is only a guess.
    #[inline(always)]
    unsafe fn find(
        &mut self,
        call: Call,
        handle: usize,
        place: usize,
        is_done: bool,
    ) -> Option<(u32, bool)> {
        match self.tickets.find(handle, place, is_done)? {
            Found::Sure(ticket) => Some((ticket, false)),
            Found::Guess(ticket, fresh) => {
                // SAFETY: none of them has been completed before this call.
                fresh.into_iter().for_each(|it| unsafe {
                    self.buffers.release(it, call.site, &mut self.stream)
                });
                Some((ticket, true))
            }
        }
    }

    /// After a wait or a test. `handles` are the requests as they were, and those that have ended are made 0.
    #[inline(always)]
    pub unsafe fn complete(&mut self, call: Call, handles: &mut [usize], code: i32) -> Option<()> {
        let Call { hook, abi, .. } = call;
        let (array, statuses) = (
            call.address(hook.requests)?,
            call.address(hook.status).filter(|&it| it != abi.no_status),
        );
        let is_choice = hook.flag.is_some() || (hook.indices.is_some() && handles.len() > 1);
        let ending = if is_choice { Ending::Chosen } else { Ending::Awaited };
        let mut guesses = Vec::new();
        self.stream.complete_at(call.site);
        // SAFETY: the call has written so many indices and statuses, and has left a request in each place.
        unsafe {
            let count = if code == 0 || abi.has_taken_message(code) {
                finished_count(call, handles)
            } else {
                0
            };
            for position in 0..count {
                let index = call.output(hook.indices, position).map_or(position, |it| it as usize);
                let Some(&handle) = handles.get(index) else { continue };
                let place = array + index * abi.handle_bytes();
                // After an error, some requests may be left as they were.
                let is_done = code == 0 || abi.handle_at(array, index) != handle;
                let Some((ticket, is_guess)) = self.find(call, handle, place, is_done) else {
                    continue;
                };
                let status = statuses.map(|it| it + position * abi.status_bytes);
                handles[index] = 0;
                match is_done || self.tickets.get(ticket).plan.is_some() {
                    true if is_guess => guesses.push((ticket, handle, status)),
                    true => self.finish(call, ticket, status, ending),
                    false => {}
                }
            }
            if code != 0 || !guesses.is_empty() {
                self.complete_unsure(call, handles, guesses, ending);
            }
        }
        Some(())
    }

    #[cold]
    unsafe fn complete_unsure(
        &mut self,
        call: Call,
        handles: &[usize],
        guesses: Vec<(u32, usize, Option<usize>)>,
        ending: Ending,
    ) {
        let array = call.address(call.hook.requests).unwrap_or(0);
        // SAFETY: as for `complete`.
        unsafe {
            // Once all of a handle's operations have ended, it does not matter which was which.
            for (ticket, handle, status) in guesses {
                let ending = if self.tickets.is_named(handle) { Ending::Chosen } else { ending };
                self.finish(call, ticket, status, ending);
            }
            for (index, &handle) in handles.iter().enumerate() {
                if call.abi.handle_at(array, index) != handle
                    && let Some((ticket, _)) = self.find(call, handle, 0, true)
                {
                    self.finish(call, ticket, None, Ending::Lost);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(
        &mut self,
        call: Call,
        number: u32,
        status: Option<usize>,
        mut ending: Ending,
    ) {
        let ticket = self.tickets.get(number);
        let (open, partner, is_persistent) =
            (ticket.open.take(), ticket.partner.take(), ticket.plan.is_some());
        let may_be_cancelled = std::mem::take(&mut ticket.may_be_cancelled);
        if std::mem::take(&mut ticket.is_inspected) && ending == Ending::Awaited {
            ending = Ending::Chosen;
        }
        // SAFETY: MPI has filled the status in, and has used the buffers until now.
        unsafe {
            if std::mem::take(&mut ticket.is_active) {
                partner.into_iter().for_each(|it| self.finish_partner(call, it, ending));
                if may_be_cancelled {
                    ending = ending_after_cancel(status, ending);
                }
                if let Some(communicator) = open.filter(|_| ending != Ending::Withdrawn) {
                    // The status of an exchange may be empty.
                    ending = self.resolve(
                        call,
                        number,
                        &communicator,
                        status.filter(|_| partner.is_none()),
                        ending,
                    );
                }
                self.buffers.release(number, call.site, &mut self.stream);
                self.stream.end(number, ending);
            }
        }
        if !is_persistent {
            self.tickets.give_back(number);
        }
    }

    #[cold]
    unsafe fn finish_partner(&mut self, call: Call, ticket: u32, ending: Ending) {
        // SAFETY: its request has ended.
        unsafe { self.finish(call, ticket, None, ending) }
    }

    /// After `MPI_Request_get_status` and its kin. The buffers of complete requests are the program's again.
    pub unsafe fn inspect(&mut self, call: Call, handles: &[usize]) {
        // SAFETY: the call has written so many indices.
        unsafe {
            for position in 0..finished_count(call, handles) {
                let index =
                    call.output(call.hook.indices, position).map_or(position, |it| it as usize);
                if let Some((number, _)) =
                    handles.get(index).and_then(|&it| self.find(call, it, 0, false))
                {
                    let ticket = self.tickets.get(number);
                    ticket.is_inspected = ticket.is_active;
                    for number in ticket.partner.into_iter().chain([number]) {
                        self.buffers.release(number, call.site, &mut self.stream);
                    }
                }
            }
        }
    }

    pub unsafe fn cancel(&mut self, call: Call) -> Option<()> {
        // SAFETY: it takes a request by address.
        let (number, _) = unsafe {
            let (handle, place) = call.handle_behind(call.hook.requests)?;
            self.find(call, handle, place, false)?
        };
        let ticket = self.tickets.get(number);
        ticket.may_be_cancelled = ticket.is_active;
        NEEDS_STATUSES.store(true, Relaxed);
        Some(())
    }

    /// Before `MPI_Request_free`, after which nothing can be asked.
    pub unsafe fn free_request(&mut self, call: Call) -> Option<()> {
        let (mut status, mut is_complete) = (Status::default(), 0);
        // SAFETY: it takes a request by address, and the status has room.
        unsafe {
            let (handle, place) = call.handle_behind(call.hook.requests)?;
            let (number, _) = self.find(call, handle, place, false)?;
            let ticket = self.tickets.get(number);
            ticket.plan = None;
            let status = status.as_mut_ptr() as usize;
            let _ = (ticket.may_be_cancelled || ticket.open.is_some())
                && ask!(c"PMPI_Request_get_status", handle, &raw mut is_complete, status);
            self.find(call, handle, place, true);
            self.finish(call, number, (is_complete != 0).then_some(status), Ending::Freed);
        }
        Some(())
    }
}

#[inline(always)]
unsafe fn finished_count(call: Call, handles: &[usize]) -> usize {
    // SAFETY: the call has written them.
    match unsafe { (call.output(call.hook.flag, 0), call.output(call.hook.finished_count, 0)) } {
        (Some(0), _) => 0,
        (_, Some(count)) => count.max(0) as usize,
        _ if call.hook.indices.is_some() => 1,
        _ => handles.len(),
    }
}

#[cold]
unsafe fn ending_after_cancel(status: Option<usize>, ending: Ending) -> Ending {
    let mut is_cancelled = 0;
    // SAFETY: MPI has filled it in.
    let ask = |it: usize| unsafe { ask!(c"PMPI_Test_cancelled", it, &raw mut is_cancelled) };
    match status.is_some_and(ask) {
        false => Ending::Lost,
        true if is_cancelled != 0 => Ending::Withdrawn,
        // Had it not been matched, it would have ended all the same.
        true if ending == Ending::Awaited => Ending::Chosen,
        true => ending,
    }
}
