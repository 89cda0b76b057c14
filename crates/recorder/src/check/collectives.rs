//! What a member says of a collective. Only the arguments that count at its rank are read.

use std::rc::Rc;

use muster_check_steps::{Amounts, Collective, Ending, Footprint, OPERATIONS, Payload, Remark};
use muster_datatype::Datatype;

use super::buffers::Placed;
use super::communicators::{Communicator, Origin};
use super::duty::{Call, Flow, Side};
use super::routes::Route;
use super::state::State;
use super::tickets::Plan;
use crate::hook::{Form, Holder};

/// A collective from before its call until after it.
#[derive(Default)]
pub struct Begun {
    /// If it frees that, or makes another.
    parent: Option<Rc<Communicator>>,
    ticket: Option<u32>,
    /// If it yields a request.
    buffers: [Option<Footprint>; 2],
}

/// How many times one side's count a buffer holds, or for how many peers it has counts.
type Blocks = Option<(Side, usize)>;

impl State {
    #[inline(always)]
    pub unsafe fn begin_collective(
        &mut self,
        call: Call,
        flow: Flow,
        begun: &mut Begun,
    ) -> Option<()> {
        let Call { hook, duty, abi, site, .. } = call;
        let holder = hook.holder.map(|(kind, position)| abi.holder(kind, call.at(position)));
        let side = |side: Option<Side>| match side {
            Some(side) => (
                call.at(side.buffer),
                abi.handle(call.at(side.datatype)) as u64,
                call.plain_count(side) as u64,
            ),
            None => (0, 0, 0),
        };
        let (sent, received) = (side(duty.sent), side(duty.received));
        let in_place =
            u64::from(sent.0 == abi.in_place) << 1 | u64::from(received.0 == abi.in_place);
        let key = [
            u64::from(site) << 2 | in_place,
            holder.unwrap_or(0) as u64,
            sent.1,
            sent.2,
            received.1,
            received.2,
            call.number(hook.target).unwrap_or(0) as u64,
            duty.operation.map_or(0, |it| abi.handle(call.at(it))) as u64,
        ];
        let (entry, is_known) = self.collective_routes.find(key, self.era);
        if !is_known {
            // SAFETY: the hook and the duty say what each word is.
            unsafe { self.work_out_collective(call, flow, (entry, key), begun) }?;
        }
        let ticket = *begun.ticket.insert(self.issue()?);
        self.stream.start(ticket, entry);
        let route = self.collective_routes.get(entry);
        let (read, written) = (route.buffer(false, sent.0), route.buffer(true, received.0));
        if hook.form != Form::Persistent {
            self.buffers.compare_both(read, written, site, &mut self.stream);
        }
        if hook.form != Form::Blocking {
            begun.buffers = [read, written].map(|it| it.map(Placed::footprint));
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn work_out_collective(
        &mut self,
        call: Call,
        flow: Flow,
        (entry, key): (u32, [u64; 8]),
        begun: &mut Begun,
    ) -> Option<()> {
        let Call { hook, duty, abi, site, .. } = call;
        // SAFETY: the hook and the duty say what each word is.
        unsafe {
            let parent = match hook.closed {
                Some(_) => self.closing(call)?,
                None => {
                    let (kind, position) = hook.holder?;
                    Rc::clone(self.communicators.get(kind, abi.holder(kind, call.at(position)))?)
                }
            };
            let root = call.number(hook.target).and_then(|root| match root {
                _ if root == self.dialect.root && parent.is_inter() => Some(parent.seat.member),
                _ => {
                    ((root as usize) < parent.peers.len()).then(|| parent.first_peer + root as u32)
                }
            });
            let operation = duty.operation.map(|it| abi.handle(call.at(it))).map(|handle| {
                self.dialect
                    .operations
                    .iter()
                    .position(|&it| it == handle)
                    .unwrap_or(OPERATIONS.len()) as u8
            });
            let parts = self.parts(call, flow, &parent, root);
            let ([sent, received], blocks) =
                parts.unwrap_or(([Amounts::None, Amounts::None], [None; 2]));
            let collective = Collective {
                site,
                is_blocking: hook.form != Form::Nonblocking,
                kind: duty.kind,
                communicator: parent.seat.communicator,
                member: parent.seat.member,
                root,
                // Those of the root's group who only stand by need give none.
                operation: operation.filter(|_| root.is_some() || hook.target.is_none()),
                sent,
                received,
            };
            self.stream.define_collective(entry, collective);
            let buffers = blocks.map(|it| Some((call.at(it?.0.buffer), self.footprint(call, it)?)));
            // The key does not tell what an array holds.
            let has_arrays = [duty.sent, duty.received].iter().flatten().any(|it| it.has_counts);
            begun.parent = (hook.closed.is_some() || hook.created.is_some()).then_some(parent);
            let era = if has_arrays || begun.parent.is_some() { 0 } else { self.era };
            self.collective_routes.set(entry, key, era, Route { buffers, ..Route::default() });
        }
        Some(())
    }

    #[inline(always)]
    pub unsafe fn end_collective(&mut self, call: Call, flow: Flow, begun: &mut Begun, code: i32) {
        if let (Begun { parent: None, ticket: Some(ticket), .. }, Form::Blocking, 0) =
            (&*begun, call.hook.form, code)
        {
            self.stream.end(*ticket, Ending::Awaited);
            return self.tickets.give_back(*ticket);
        }
        // SAFETY: it is that collective's.
        unsafe { self.end_any_collective(call, flow, std::mem::take(begun), code) }
    }

    #[inline(never)]
    unsafe fn end_any_collective(&mut self, call: Call, flow: Flow, begun: Begun, code: i32) {
        let Begun { parent, ticket, mut buffers } = begun;
        let (form, has_acted) = (call.hook.form, code == 0 || call.abi.has_taken_message(code));
        // SAFETY: the hook says what each word is, and what a call yields is read only if it has worked.
        unsafe {
            // Its starts need not be in any order.
            if code == 0
                && (form == Form::Persistent || (form == Form::Nonblocking && ticket.is_none()))
            {
                let buffers = std::mem::take(&mut buffers);
                self.adopt(call, Plan { site: call.site, message: None, open: None, buffers });
            }
            let ending = match form {
                Form::Blocking if has_acted => Ending::Awaited,
                _ if code == 0 => Ending::Chosen,
                _ => Ending::Withdrawn,
            };
            if let Some(ticket) = ticket {
                self.conclude(call, ticket, buffers, ending);
            }
            if code == 0 && call.hook.created.is_some() {
                self.create(call, parent.as_deref().filter(|_| flow != Flow::Bridge));
            }
        }
        parent
            .filter(|_| code == 0 && call.hook.closed.is_some())
            .into_iter()
            .for_each(|it| self.close(it));
    }

    /// Before a call that frees a communicator, a window or a file.
    #[inline(never)]
    pub unsafe fn closing(&mut self, call: Call) -> Option<Rc<Communicator>> {
        let (kind, position) = call.hook.closed?;
        // SAFETY: it takes such a handle by address.
        let handle = unsafe { call.abi.holder_at(kind, call.address(Some(position))?) };
        self.communicators.get(kind, handle).cloned()
    }

    /// After one that has.
    #[inline(never)]
    pub fn close(&mut self, closed: Rc<Communicator>) {
        self.stream.remark(Remark::Left(closed.seat.communicator));
        self.era += 1;
        let (kind, handle) = closed.name;
        if self.communicators.get(kind, handle).is_some_and(|it| Rc::ptr_eq(it, &closed)) {
            self.communicators.forget(kind, handle);
        }
    }

    /// After a call that has made one.
    #[inline(never)]
    pub unsafe fn create(&mut self, call: Call, parent: Option<&Communicator>) -> Option<()> {
        let (kind, position) = call.hook.created?;
        self.era += 1;
        // SAFETY: the call has written such a handle, and has read its tag.
        unsafe {
            let handle = call.abi.holder_at(kind, call.address(Some(position))?);
            // One that a request is to make cannot be asked yet.
            if kind != Holder::Communicator || call.hook.form != Form::Blocking {
                self.communicators.forget(kind, handle);
                return parent
                    .map(|it| self.communicators.derive(kind, handle, it, &mut self.stream));
            }
            let tag = call.duty.subject.map(|position| match call.hook.holder {
                Some(_) => (call.at(position) as i32).to_le_bytes().to_vec(),
                None => std::ffi::CStr::from_ptr(call.at(position) as *const _).to_bytes().to_vec(),
            });
            let origin = parent.map_or(Origin::Groups(tag.as_deref()), Origin::Parent);
            self.communicators.learn(handle, origin, self.is_threaded, &mut self.stream)
        }
    }

    /// What it sends and expects, and the buffers that it reads and writes.
    unsafe fn parts(
        &mut self,
        call: Call,
        flow: Flow,
        parent: &Communicator,
        root: Option<u32>,
    ) -> Option<([Amounts; 2], [Blocks; 2])> {
        let (sent, received) = (call.duty.sent?, call.duty.received?);
        let (peers, rank, is_inter) = (parent.peers.len(), parent.rank, parent.is_inter());
        let is_root = root == Some(parent.seat.member);
        // An intercommunicator's root has only its own part.
        let is_leaf = root.is_some() && !(is_root && is_inter);
        let given = |side: Side, blocks| {
            Some((side, blocks)).filter(|_| call.at(side.buffer) != call.abi.in_place)
        };
        let blocks = match flow {
            Flow::None | Flow::Bridge => return None,
            Flow::Broadcast => [
                given(sent, 1).filter(|_| is_root),
                given(received, 1).filter(|_| is_leaf && !is_root),
            ],
            Flow::Gather => {
                [given(sent, 1).filter(|_| is_leaf), given(received, peers).filter(|_| is_root)]
            }
            Flow::Scatter => {
                [given(sent, peers).filter(|_| is_root), given(received, 1).filter(|_| is_leaf)]
            }
            Flow::Allgather => [given(sent, 1), given(received, peers)],
            Flow::Alltoall => [given(sent, peers), given(received, peers)],
            Flow::Reduce => {
                [given(sent, 1).filter(|_| is_leaf), given(received, 1).filter(|_| is_root)]
            }
            Flow::Allreduce => [given(sent, 1), given(received, 1)],
            Flow::Exscan => [given(sent, 1), given(received, 1).filter(|_| rank > 0)],
            Flow::ReduceScatter => [
                given(sent, parent.local_size),
                given(received, 1).filter(|_| !received.has_counts),
            ],
        };
        // SAFETY: these sides count at this rank.
        let amounts = unsafe {
            match (flow, blocks) {
                // The groups' counts need only have the same sum.
                (Flow::ReduceScatter, _) if is_inter => [Amounts::None, Amounts::None],
                (Flow::ReduceScatter, _) => [
                    self.amounts(call, Some((sent, peers))),
                    Amounts::Each(self.payload(call, received, rank)),
                ],
                (Flow::Allreduce | Flow::Exscan, _) => {
                    let payload = self.payload(call, sent, 0);
                    [Amounts::Each(payload), Amounts::Each(payload)]
                }
                (Flow::Reduce, [None, Some(_)]) if !is_inter => {
                    [self.amounts(call, blocks[1]), self.amounts(call, blocks[1])]
                }
                (Flow::Allgather, [None, Some(_)]) => [
                    Amounts::Each(self.payload(call, received, rank)),
                    self.amounts(call, blocks[1]),
                ],
                (Flow::Alltoall, [None, _]) => {
                    [self.amounts(call, blocks[1]), self.amounts(call, blocks[1])]
                }
                _ => [self.amounts(call, blocks[0]), self.amounts(call, blocks[1])],
            }
        };
        Some((amounts, blocks))
    }

    unsafe fn amounts(&mut self, call: Call, blocks: Blocks) -> Amounts {
        // SAFETY: the side has counts for so many peers, if it has an array.
        let mut payload = |side, peer| unsafe { self.payload(call, side, peer) };
        match blocks {
            None => Amounts::None,
            Some((side, peers)) if side.has_counts => {
                Amounts::PerPeer((0..peers).map(|peer| payload(side, peer)).collect())
            }
            Some((side, _)) => Amounts::Each(payload(side, 0)),
        }
    }

    unsafe fn payload(&mut self, call: Call, side: Side, peer: usize) -> Payload {
        // SAFETY: any array has one for that peer.
        let (count, datatype) = unsafe { (call.count(side, peer), call.datatype(side, peer)) };
        // With nothing to carry, programs pass any datatype at all.
        let datatype = if count == Some(0) { Some(self.dialect.byte) } else { datatype };
        let described = datatype.and_then(|it| self.datatypes.get(it, &mut self.stream));
        described.zip(count).map_or(Payload::UNKNOWN, |(it, count)| it.payload(count))
    }

    unsafe fn footprint(&mut self, call: Call, blocks: Blocks) -> Option<Footprint> {
        let (side, blocks) = blocks?;
        // SAFETY: the side has counts for so many peers, if it has an array.
        unsafe {
            if side.has_counts {
                let is_wanted = call.hook.form != Form::Blocking || !self.buffers.is_idle();
                return is_wanted.then(|| self.footprint_of_pieces(call, side, blocks))?;
            }
            let count = call.count(side, 0).filter(|&it| it > 0)?.checked_mul(blocks as u64)?;
            let described = self.datatypes.get(call.datatype(side, 0)?, &mut self.stream)?;
            described.footprint(call.at(side.buffer), count)
        }
    }

    #[inline(never)]
    unsafe fn footprint_of_pieces(
        &mut self,
        call: Call,
        side: Side,
        peers: usize,
    ) -> Option<Footprint> {
        let (mut pieces, mut end, mut is_dense) = (Vec::with_capacity(peers), 0_isize, true);
        for peer in 0..peers {
            // SAFETY: each array has one for each peer.
            let (count, datatype, displacement) = unsafe {
                (
                    call.count(side, peer)? as usize,
                    call.datatype(side, peer)?,
                    call.displacement(side, peer),
                )
            };
            if count > 0 {
                let described = Rc::clone(self.datatypes.get(datatype, &mut self.stream)?);
                let extent = described.layout.extent();
                let offset = match displacement {
                    None => side.displacements.is_none().then_some(end)?,
                    Some(bytes) if side.has_datatypes => bytes,
                    Some(elements) => elements.checked_mul(extent)?,
                };
                is_dense &= described.is_dense && (pieces.is_empty() || offset == end);
                end = offset.checked_add(extent.checked_mul(count.try_into().ok()?)?)?;
                pieces.push((count, offset, described));
            }
        }
        let (origin, first) = (call.at(side.buffer), pieces.first()?.1);
        if is_dense {
            return Footprint::dense(origin.wrapping_add_signed(first), (end - first) as usize);
        }
        let (counts, offsets, layouts): (Vec<_>, Vec<_>, Vec<_>) = pieces
            .into_iter()
            .map(|(count, offset, it)| (count, offset, it.layout.clone()))
            .collect();
        Footprint::of(origin, 1, &Datatype::structure(&counts, &offsets, &layouts).ok()?, None)
    }
}
