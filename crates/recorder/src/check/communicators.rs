//! Numbers for communicators, windows and files that all members arrive at without a message.
//!
//! One that a collective makes is numbered by its parent, by how many that has had, and by its members. Any other is
//! numbered by its members and its tag, and by how many such there have been.

use std::cell::Cell;
use std::rc::Rc;

use foldhash::HashMap;
use muster_check_steps::{Remark, Seat};
use siphasher::sip::SipHasher13;

use super::dialect::Dialect;
use super::stream::Stream;
use crate::hook::Holder;
use crate::library::{Abi, ask};
use crate::memo::Memo;

/// One whose members are all of this job.
pub struct Communicator {
    pub name: (Holder, usize),
    pub seat: Seat,
    /// The job's ranks that its own stand for in a message: the other group's, if it has two.
    pub peers: Rc<[i32]>,
    /// The member that the first of those is.
    pub first_peer: u32,
    pub rank: usize,
    pub local_size: usize,
    child_count: Cell<u64>,
}

impl Communicator {
    pub fn is_inter(&self) -> bool {
        self.seat.divide > 0
    }

    fn next_child(&self) -> [u64; 2] {
        [self.seat.communicator, self.child_count.replace(self.child_count.get() + 1)]
    }
}

pub enum Origin<'a> {
    Parent(&'a Communicator),
    /// With its tag, if it has one.
    Groups(Option<&'a [u8]>),
}

#[derive(Default)]
pub struct Communicators {
    known: Memo<Rc<Communicator>>,
    /// The group of the whole job.
    world: Option<usize>,
    counts: HashMap<u64, u64>,
}

impl Communicators {
    /// Takes the job's group, and gives this process's rank and the job's size.
    pub unsafe fn join(&mut self, world: usize) -> Option<(u32, u32)> {
        let [mut rank, mut size] = [0_i32; 2];
        self.world = Some(world);
        // SAFETY: it is a group.
        let is_known = unsafe {
            ask!(c"PMPI_Group_rank", world, &raw mut rank)
                && ask!(c"PMPI_Group_size", world, &raw mut size)
        };
        is_known.then_some((rank as u32, size as u32))
    }

    pub unsafe fn learn_predefined(&mut self, abi: &Abi, stream: &mut Stream) {
        for (handle, tag) in [(abi.world, "world"), (Dialect::get().own_communicator, "self")] {
            // SAFETY: MPI is running.
            unsafe { self.learn(handle, Origin::Groups(Some(tag.as_bytes())), false, stream) };
        }
    }

    #[inline(always)]
    pub fn get(&mut self, kind: Holder, handle: usize) -> Option<&Rc<Communicator>> {
        self.known.get((handle, kind as usize), || None)
    }

    /// For a communicator that a call has just made, or the null one.
    pub unsafe fn learn(
        &mut self,
        handle: usize,
        origin: Origin,
        is_threaded: bool,
        stream: &mut Stream,
    ) -> Option<()> {
        let lineage =
            if let Origin::Parent(parent) = origin { Some(parent.next_child()) } else { None };
        let (abi, mut is_inter, mut rank) = (Abi::get(), 0_i32, 0_i32);
        self.known.remove((handle, Holder::Communicator as usize));
        // SAFETY: it is a communicator.
        let (local, remote) = unsafe {
            let is_known = handle != abi.null_communicator
                && ask!(c"PMPI_Comm_test_inter", handle, &raw mut is_inter)
                && ask!(c"PMPI_Comm_rank", handle, &raw mut rank);
            let local =
                self.ranks(abi.created(|it| is_known && ask!(c"PMPI_Comm_group", handle, it))?)?;
            match is_inter {
                0 => (local, Vec::new()),
                _ => (
                    local,
                    self.ranks(abi.created(|it| ask!(c"PMPI_Comm_remote_group", handle, it))?)?,
                ),
            }
        };
        let is_second = remote.first().is_some_and(|it| local.first() > Some(it));
        let [first, second] = if is_second { [&remote, &local] } else { [&local, &remote] };
        let members = first.iter().chain(&[-1]).chain(second).flat_map(|it| it.to_le_bytes());
        let tag = if let Origin::Groups(tag) = origin { tag } else { None };
        let kin = SipHasher13::new()
            .hash(&Vec::from_iter(members.chain(tag.unwrap_or_default().to_vec())));
        let [parent, count] = lineage.unwrap_or_else(|| {
            let count = self.counts.entry(kin).or_default();
            [0, std::mem::replace(count, *count + 1)]
        });
        let divide = if remote.is_empty() { 0 } else { first.len() as u32 };
        let seat = Seat {
            communicator: number_of([kin, parent, count]),
            member: rank as u32 + if is_second { divide } else { 0 },
            size: (local.len() + remote.len()) as u32,
            divide,
        };
        let communicator = Communicator {
            name: (Holder::Communicator, handle),
            seat,
            first_peer: if is_second { 0 } else { divide },
            rank: rank as usize,
            local_size: local.len(),
            peers: if remote.is_empty() { local } else { remote }.into(),
            child_count: Cell::new(0),
        };
        self.enter(communicator, stream);
        // Threads may make several of the same groups at once, in another order in each member.
        if is_threaded && lineage.is_none() && tag.is_none() {
            stream.remark(Remark::Unsure(seat.communicator));
        }
        Some(())
    }

    /// For one with its parent's members.
    pub fn derive(
        &mut self,
        kind: Holder,
        handle: usize,
        parent: &Communicator,
        stream: &mut Stream,
    ) {
        let [number, count] = parent.next_child();
        let seat = Seat { communicator: number_of([0, number, count]), ..parent.seat };
        let (peers, child_count) = (Rc::clone(&parent.peers), Cell::new(0));
        self.enter(
            Communicator { name: (kind, handle), seat, peers, child_count, ..*parent },
            stream,
        );
    }

    pub fn forget(&mut self, kind: Holder, handle: usize) {
        self.known.remove((handle, kind as usize));
    }

    fn enter(&mut self, new: Communicator, stream: &mut Stream) {
        stream.remark(Remark::Entered(new.seat));
        self.known.insert((new.name.1, new.name.0 as usize), Rc::new(new));
    }

    /// The job's ranks for a group's, unless some are of another job. It frees the group.
    unsafe fn ranks(&self, group: usize) -> Option<Vec<i32>> {
        let (world, mut size) = (self.world?, 0_i32);
        // SAFETY: both are groups, and the arrays are as long as the first.
        unsafe {
            let _ = ask!(c"PMPI_Group_size", group, &raw mut size);
            let (own, mut ranks) = (Vec::from_iter(0..size), vec![-1; size as usize]);
            let _ = ask!(
                c"PMPI_Group_translate_ranks",
                group,
                size,
                own.as_ptr(),
                world,
                ranks.as_mut_ptr()
            );
            Abi::get().free_group(group);
            ranks.iter().all(|&it| it >= 0).then_some(ranks)
        }
    }
}

/// It is the same on every kind of machine.
fn number_of(parts: [u64; 3]) -> u64 {
    SipHasher13::new().hash(parts.map(u64::to_le_bytes).as_flattened())
}
