//! Sends, receives and probes.

use std::rc::Rc;

use muster_check_steps::{ANY, Direction, Ending, Footprint, Message, Payload, Remark, Step};

use super::communicators::Communicator;
use super::duty::{Call, Side};
use super::state::State;
use super::tickets::Plan;
use crate::hook::{Form, Holder};

/// The tickets of a blocking call's send and receive, and the communicator if the second has a wildcard.
#[derive(Default)]
pub struct Exchange([Option<u32>; 2], Option<Rc<Communicator>>);

impl Exchange {
    #[inline(always)]
    pub fn needs_status(&self) -> bool {
        self.1.is_some()
    }
}

impl State {
    /// Of the call's send, or of its receive. One for `MPI_PROC_NULL` has no message and no buffer.
    #[inline(always)]
    unsafe fn plan(&mut self, call: Call, direction: Direction) -> Option<Plan> {
        let Call { hook, duty, abi, site, .. } = call;
        let receives = direction == Direction::Receive;
        let (side, peer, tag) = match receives {
            true => (duty.received?, call.number(hook.source)?, call.number(hook.receive_tag)?),
            false => (duty.sent?, call.number(hook.target)?, call.number(hook.send_tag)?),
        };
        let mut plan = Plan { site, message: None, open: None, buffers: [None, None] };
        let is_from_any = receives && peer == abi.any_source;
        if peer < 0 && !is_from_any {
            return Some(plan);
        }
        // SAFETY: it is one of the call's sides.
        let (payload, footprint) = unsafe { self.data(call, side) };
        // MPI_Sendrecv_replace has one buffer, which changes.
        if receives || duty.received.is_none_or(|it| it.buffer != side.buffer) {
            plan.buffers[usize::from(receives)] = footprint;
        }
        let handle = abi.handle(call.at(hook.holder?.1));
        if let Some(communicator) = self.communicators.get(Holder::Communicator, handle)
            && let Some(&peer) =
                if is_from_any { Some(&ANY) } else { communicator.peers.get(peer as usize) }
        {
            let other_count = communicator.peers.len() - usize::from(!communicator.is_inter());
            plan.open = (receives && (is_from_any || tag < 0)).then(|| Rc::clone(communicator));
            plan.message = Some(Message {
                site,
                direction,
                is_blocking: hook.form == Form::Blocking,
                has_rivals: is_from_any && other_count > 1,
                communicator: communicator.seat.communicator,
                peer,
                tag: if receives { tag.max(ANY) } else { tag },
                payload,
            });
        }
        Some(plan)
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
    pub unsafe fn begin_exchange(&mut self, call: Call, direction: Direction) -> Exchange {
        let (mut exchange, mut buffers) = (Exchange::default(), [None, None]);
        // SAFETY: it is a send or a receive.
        if let Some(plan) = unsafe { self.plan(call, direction) } {
            exchange.0[0] = self.begin_half(plan.message.as_ref());
            [buffers[0], _] = plan.buffers;
        }
        // SAFETY: likewise.
        if let Some(plan) = unsafe { self.plan(call, Direction::Receive) } {
            (exchange.0[1], exchange.1) = (self.begin_half(plan.message.as_ref()), plan.open);
            [_, buffers[1]] = plan.buffers;
        }
        self.buffers.compare_both(&buffers, call.site, &mut self.stream);
        exchange
    }

    #[inline(always)]
    fn begin_half(&mut self, message: Option<&Message>) -> Option<u32> {
        let (message, ticket) = (message?, self.issue()?);
        self.stream.start_message(ticket, message);
        Some(ticket)
    }

    #[inline(always)]
    pub unsafe fn end_exchange(
        &mut self,
        call: Call,
        Exchange(tickets, open): Exchange,
        code: i32,
    ) {
        let has_acted = code == 0 || call.abi.has_taken_message(code);
        let mut ending = if has_acted { Ending::Awaited } else { Ending::Withdrawn };
        if let (Some(ticket), Some(communicator), true) = (tickets[1], open, has_acted) {
            // SAFETY: the call has filled its status in.
            ending = unsafe {
                self.resolve(call, ticket, &communicator, call.address(call.hook.status), ending)
            };
        }
        for ticket in tickets.into_iter().flatten() {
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
        // SAFETY: it is a send or a receive, and MPI has taken its arguments.
        unsafe {
            match call.duty.sent.is_some() {
                true if call.duty.received.is_some() => self.post_exchange(call, direction),
                true => self.plan(call, direction).and_then(|it| self.adopt(call, it)).map(drop),
                false => self
                    .plan(call, Direction::Receive)
                    .and_then(|it| self.adopt(call, it))
                    .map(drop),
            }
        }
    }

    #[inline(never)]
    unsafe fn post_exchange(&mut self, call: Call, direction: Direction) -> Option<()> {
        // SAFETY: it is both, and MPI has taken its arguments.
        unsafe {
            let (send, receive) =
                (self.plan(call, direction)?, self.plan(call, Direction::Receive)?);
            let partner = self.issue()?;
            self.start(partner, send);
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
        let ticket = self.begin_half(Some(&peek))?;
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
        footprint.iter().for_each(|it| self.buffers.compare(it, call.site, true, &mut self.stream));
        Some((ticket, footprint))
    }
}
