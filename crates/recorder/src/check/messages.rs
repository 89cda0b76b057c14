//! Sends, receives and probes.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use muster_check_steps::{ANY, Direction, Ending, Footprint, Message, Payload, Remark, Step};

use super::buffers::Placed;
use super::communicators::Communicator;
use super::duty::{Call, Side};
use super::routes::Route;
use super::state::{NEEDS_STATUSES, State};
use super::tickets::Plan;
use crate::hook::{Form, Holder};

/// A blocking call from before it until after it.
#[derive(Default)]
pub struct Exchange {
    /// Its send's and its receive's.
    tickets: [Option<u32>; 2],
    /// If the receive has a wildcard.
    pub open: Option<Rc<Communicator>>,
}

impl State {
    /// The entry of the call's send or of its receive, and the address of its buffer.
    #[inline(always)]
    unsafe fn route(&mut self, call: Call, direction: Direction) -> Option<(u32, usize)> {
        let Call { hook, duty, abi, site, .. } = call;
        let (side, peer, tag) = match direction == Direction::Receive {
            true => (duty.received?, call.number(hook.source)?, call.number(hook.receive_tag)?),
            false => (duty.sent?, call.number(hook.target)?, call.number(hook.send_tag)?),
        };
        let communicator = abi.handle(call.at(hook.holder?.1));
        let key = [
            u64::from(site) << 3 | direction as u64,
            communicator as u64,
            abi.handle(call.at(side.datatype)) as u64,
            call.plain_count(side) as u64,
            u64::from(peer as u32) << 32 | u64::from(tag as u32),
        ];
        let (entry, is_known) = self.message_routes.find(key, self.era);
        if !is_known {
            // SAFETY: it is one of the call's sides.
            let route = unsafe { self.work_out(call, side, direction, (communicator, peer, tag)) };
            route.message.iter().for_each(|it| self.stream.define_message(entry, it));
            self.message_routes.set(entry, key, self.era, route);
        }
        Some((entry, call.at(side.buffer)))
    }

    /// One for `MPI_PROC_NULL` has no message and no buffer.
    #[inline(never)]
    unsafe fn work_out(
        &mut self,
        call: Call,
        side: Side,
        direction: Direction,
        (communicator, peer, tag): (usize, i32, i32),
    ) -> Route {
        let (mut route, receives) = (Route::default(), direction == Direction::Receive);
        let is_from_any = receives && peer == call.abi.any_source;
        if peer < 0 && !is_from_any {
            return route;
        }
        // SAFETY: it is one of the call's sides.
        let (payload, footprint) = unsafe { self.data(call, side) };
        // MPI_Sendrecv_replace has one buffer, which changes.
        if receives || call.duty.received.is_none_or(|it| it.buffer != side.buffer) {
            route.buffers[usize::from(receives)] = footprint.map(|it| (call.at(side.buffer), it));
        }
        if let Some(communicator) = self.communicators.get(Holder::Communicator, communicator)
            && let Some(&peer) =
                if is_from_any { Some(&ANY) } else { communicator.peers.get(peer as usize) }
        {
            let other_count = communicator.peers.len() - usize::from(!communicator.is_inter());
            route.open = (receives && (is_from_any || tag < 0)).then(|| Rc::clone(communicator));
            if route.open.is_some() && call.hook.form != Form::Blocking {
                NEEDS_STATUSES.store(true, Relaxed);
            }
            route.message = Some(Message {
                site: call.site,
                direction,
                is_blocking: call.hook.form == Form::Blocking,
                has_rivals: is_from_any && other_count > 1,
                communicator: communicator.seat.communicator,
                peer,
                tag: if receives { tag.max(ANY) } else { tag },
                payload,
            });
        }
        route
    }

    /// For one that is started later, or apart from its request.
    unsafe fn plan(&mut self, call: Call, direction: Direction) -> Option<Plan> {
        // SAFETY: it is a send or a receive.
        let (entry, address) = unsafe { self.route(call, direction) }?;
        let route = self.message_routes.get(entry);
        let buffers =
            [false, true].map(|writes| route.buffer(writes, address).map(Placed::footprint));
        Some(Plan { site: call.site, message: route.message, open: route.open.clone(), buffers })
    }

    #[inline(always)]
    unsafe fn data(&mut self, call: Call, side: Side) -> (Payload, Option<Footprint>) {
        // SAFETY: a message has no arrays.
        let (count, datatype) = unsafe { (call.count(side, 0), call.datatype(side, 0)) };
        match count.zip(datatype.and_then(|it| self.datatypes.get(it, &mut self.stream))) {
            Some((count, it)) => (it.payload(count), it.footprint(call.at(side.buffer), count)),
            None => (Payload::UNKNOWN, None),
        }
    }

    /// Before a blocking call.
    #[inline(always)]
    pub unsafe fn begin_exchange(
        &mut self,
        call: Call,
        direction: Direction,
        exchange: &mut Exchange,
    ) {
        // SAFETY: it is a send or a receive.
        let send = unsafe { self.route(call, direction) };
        exchange.tickets[0] = send.and_then(|(entry, _)| self.begin_half(entry));
        // SAFETY: likewise. It may take the send's entry, whose buffer then goes unchecked.
        let receive = unsafe { self.route(call, Direction::Receive) };
        if let Some((entry, _)) = receive {
            exchange.tickets[1] = self.begin_half(entry);
            exchange.open = self.message_routes.get(entry).open.clone();
        }
        let buffer = |route: Option<(u32, usize)>, writes| {
            self.message_routes.get(route?.0).buffer(writes, route?.1)
        };
        self.buffers.compare_both(
            buffer(send, false),
            buffer(receive, true),
            call.site,
            &mut self.stream,
        );
    }

    #[inline(always)]
    fn begin_half(&mut self, entry: u32) -> Option<u32> {
        self.message_routes.get(entry).message.as_ref()?;
        let ticket = self.issue()?;
        self.stream.start(ticket, entry);
        Some(ticket)
    }

    #[inline(always)]
    pub unsafe fn end_exchange(&mut self, call: Call, exchange: &mut Exchange, code: i32) {
        let has_acted = code == 0 || call.abi.has_taken_message(code);
        let mut ending = if has_acted { Ending::Awaited } else { Ending::Withdrawn };
        if let (Some(communicator), Some(ticket), true) =
            (&exchange.open.take(), exchange.tickets[1], has_acted)
        {
            // SAFETY: the call has filled its status in.
            ending = unsafe {
                self.resolve(call, ticket, communicator, call.address(call.hook.status), ending)
            };
        }
        for &ticket in exchange.tickets.iter().flatten() {
            self.stream.end(ticket, ending);
            self.tickets.give_back(ticket);
        }
    }

    /// Tells what a receive with a wildcard has got, and gives how it has ended.
    #[inline(always)]
    pub unsafe fn resolve(
        &mut self,
        call: Call,
        ticket: u32,
        communicator: &Communicator,
        status: Option<usize>,
        ending: Ending,
    ) -> Ending {
        // SAFETY: MPI has filled it in.
        let envelope = status.map(|it| unsafe { call.abi.envelope(it) }).filter(|it| it.1 >= 0);
        match envelope.and_then(|(rank, tag)| Some((*communicator.peers.get(rank as usize)?, tag)))
        {
            Some((source, tag)) => self.stream.write(Step::Matched { ticket, source, tag }),
            None => return Ending::Lost,
        }
        ending
    }

    /// After a call that has yielded a request.
    #[inline(always)]
    pub unsafe fn post(&mut self, call: Call, direction: Direction) -> Option<()> {
        let writes = call.duty.sent.is_none();
        let direction = if writes { Direction::Receive } else { direction };
        // SAFETY: it is a send or a receive, and MPI has taken its arguments and written a request.
        unsafe {
            if call.hook.form == Form::Persistent || (!writes && call.duty.received.is_some()) {
                return self.post_planned(call, direction);
            }
            let (entry, address) = self.route(call, direction)?;
            let (name, ticket) = (call.handle_behind(call.hook.requests)?, self.issue()?);
            let route = self.message_routes.get(entry);
            match route.message.is_some() {
                true => self.stream.start(ticket, entry),
                false => self.stream.start_request(ticket, call.site),
            }
            if let Some(buffer) = route.buffer(writes, address) {
                self.buffers.compare(buffer, call.site, writes, &mut self.stream);
                self.buffers.watch(ticket, buffer, call.site, writes);
            }
            let own = self.tickets.get(ticket);
            (own.is_active, own.open) = (true, route.open.clone());
            self.tickets.name(ticket, name);
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn post_planned(&mut self, call: Call, direction: Direction) -> Option<()> {
        // SAFETY: it is persistent, or both a send and a receive, and MPI has taken its arguments.
        unsafe {
            let plan = self.plan(call, direction)?;
            if call.hook.form == Form::Persistent {
                return self.adopt(call, plan).map(drop);
            }
            let (partner, receive) = (self.issue()?, self.plan(call, Direction::Receive)?);
            self.start(partner, &plan);
            let ticket = self.adopt(call, receive)?;
            self.tickets.get(ticket).partner = Some(partner);
        }
        Some(())
    }

    /// After a probe that has found something.
    #[inline(never)]
    pub unsafe fn probe(&mut self, call: Call) -> Option<()> {
        let Call { hook, abi, site, .. } = call;
        let communicator =
            self.communicators.get(Holder::Communicator, abi.handle(call.at(hook.holder?.1)))?;
        // SAFETY: the call has filled its status in.
        let (rank, tag) = unsafe { abi.envelope(call.address(hook.status)?) };
        let peek = Message {
            site,
            direction: Direction::Peek,
            is_blocking: true,
            has_rivals: false,
            communicator: communicator.seat.communicator,
            peer: *communicator.peers.get(rank as usize)?,
            tag,
            payload: Payload::UNKNOWN,
        };
        let ticket = self.issue()?;
        self.stream.start_message(ticket, &peek);
        let is_choice = hook.flag.is_some() || call.number(hook.source) == Some(abi.any_source);
        self.stream.end(ticket, if is_choice { Ending::Chosen } else { Ending::Awaited });
        // SAFETY: a matched probe has written a message there.
        match unsafe { call.handle_behind(call.duty.subject) } {
            Some((handle, _)) => {
                let receive = Message { direction: Direction::Receive, is_blocking: false, ..peek };
                self.stream.start_message(ticket, &receive);
                self.matched.insert(handle, ticket);
            }
            None => self.tickets.give_back(ticket),
        }
        Some(())
    }

    /// Before the receive of a matched message. Gives its ticket and its buffer.
    pub unsafe fn claim(&mut self, call: Call) -> Option<(u32, Option<Footprint>)> {
        // SAFETY: it takes a message by address, and has a side.
        let (ticket, (payload, footprint)) = unsafe {
            let ticket = self.matched.remove(&call.handle_behind(call.duty.subject)?.0)?;
            (ticket, self.data(call, call.duty.received?))
        };
        self.stream.remark(Remark::Claimed { ticket, site: call.site, payload });
        footprint
            .iter()
            .for_each(|it| self.buffers.compare(Placed(it, 0), call.site, true, &mut self.stream));
        Some((ticket, footprint))
    }
}
