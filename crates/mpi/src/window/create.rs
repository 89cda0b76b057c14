//! Making a window: finding out how each rank's memory can be reached.
//!
//! First all ranks say what they have or want. Then the first of each host's ranks says where it has
//! allocated a block for them, and each says whether the kernel lets it reach the next of them.

use super::control::Control;
use super::desk::Attendance;
use super::memory::no_memory;
use super::service::Service;
use super::{Block, Epoch, Flavor, Reach, Right, Target, Window, WindowHints};
use crate::error::refuse;
use crate::{Buffer, Comm, Result};
use muster_transport::ProcessMemory;
use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, RandomState};
use std::iter::once;
use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

/// The memory that a rank brings to a new window.
#[derive(Clone, Copy)]
pub enum Backing {
    /// So many bytes of its own, at this address.
    Given(*mut u8, usize),
    /// So many bytes that the window allocates.
    Allocated(usize),
    /// The same, where all ranks are on one host and can load and store them.
    Shared(usize),
    /// None until [`Window::attach`].
    Dynamic,
}

const NOWHERE: u64 = u64::MAX;

/// Parts start on a pair of cache lines, and long ones on a page, which then lies near their owner's CPU.
const LINE_PAIR_BYTES: u64 = 128;
const PAGE_BYTES: u64 = 4096;

/// What a rank says first.
#[derive(Clone, Copy)]
struct Card {
    bytes: u64,
    unit_bytes: u64,
    /// Of memory that it wants allocated. If zero, that must follow the rank before with no gap.
    alignment: u64,
    address: u64,
    heap_offset: u64,
    process: u64,
    /// A word of its memory, by which a neighbour knows that `process` means the same to it.
    token_address: u64,
    token: u64,
}

impl Window {
    /// Makes a window whose displacements at this rank count `unit_bytes`. Collective.
    ///
    /// # Safety
    /// Memory that is given or attached must stay valid until it is detached or the window is freed.
    /// An operation's buffers must stay valid until it is complete, and MPI's rules on conflicting
    /// accesses must be kept.
    pub unsafe fn new(
        comm: &Comm,
        backing: Backing,
        unit_bytes: usize,
        hints: &WindowHints,
    ) -> Result<Rc<Self>> {
        comm.check_intra()?;
        if unit_bytes == 0 {
            refuse!(Displacement, "the unit of displacements is 0, but must be 1 byte or more");
        }
        let (flavor, address, bytes) = match backing {
            Backing::Given(address, bytes) => (Flavor::Created, address, bytes),
            Backing::Allocated(bytes) => (Flavor::Allocated, null_mut(), bytes),
            Backing::Shared(bytes) => (Flavor::Shared, null_mut(), bytes),
            Backing::Dynamic => (Flavor::Dynamic, null_mut(), 0),
        };
        let neighbours = neighbours(comm, flavor)?;
        let (comm, own) = (comm.duplicate_for_library()?, comm.rank() as usize);
        let is_packed = flavor == Flavor::Shared && !hints.allows_gaps() && own > 0;
        let token = Cell::new(RandomState::new().hash_one(own).to_le_bytes());
        let own_card = Card {
            bytes: bytes as u64,
            unit_bytes: unit_bytes as u64,
            alignment: if is_packed { 0 } else { hints.alignment() as u64 },
            address: address.expose_provenance() as u64,
            heap_offset: comm.runtime().heap()?.offset_of(address, bytes).unwrap_or(NOWHERE),
            process: std::process::id().into(),
            token_address: token.as_ptr().expose_provenance() as u64,
            token: u64::from_le_bytes(token.get()),
        };
        let cards: Vec<Card> =
            exchange(&comm, own_card.into())?.into_iter().map(Card::from).collect();

        let allocates = matches!(flavor, Flavor::Allocated | Flavor::Shared);
        let is_private = |card: &Card| {
            flavor == Flavor::Dynamic
                || (!allocates && card.bytes > 0 && card.heap_offset == NOWHERE)
        };
        let next = neighbours.iter().find(|&&rank| rank > own).unwrap_or(&neighbours[0]);
        let needs_kernel =
            neighbours.len() > 1 && neighbours.iter().any(|&rank| is_private(&cards[rank]));
        let wanted = |&rank: &usize| {
            if allocates { (cards[rank].bytes, cards[rank].alignment) } else { (0, 0) }
        };
        let plan = Plan::new(&Vec::from_iter(neighbours.iter().map(wanted)));
        let (block, base, kernel_helps) =
            share_block(&comm, &neighbours, &plan, needs_kernel && cards[*next].is_reachable())?;

        let mut targets: Box<[Target]> = cards.iter().map(Target::far_away).collect();
        for (seat, &rank) in neighbours.iter().enumerate() {
            let (target, card) = (&mut targets[rank], &cards[rank]);
            target.control = NonNull::new(base.cast::<Control>().wrapping_add(seat));
            // Programs written for MPICH expect no address for an empty part, unless it has a place in a row.
            let has_address = card.bytes > 0 || !hints.allows_gaps();
            if (allocates || rank == own) && has_address {
                target.mapped.set(if allocates {
                    base.wrapping_add(plan.offsets[seat] as usize)
                } else {
                    address
                });
                target.mapped_bytes.set(target.bytes);
            }
            target.reach.set(match is_private(card) {
                _ if allocates || rank == own => Reach::Mapped,
                false if card.bytes == 0 => Reach::Mapped,
                false => Reach::Mappable(card.heap_offset),
                true if kernel_helps => Reach::Kernel(card.memory(), card.address as usize),
                true => Reach::Messages,
            });
        }
        let uses_messages = neighbours.len() < cards.len() || (needs_kernel && !kernel_helps);
        let window = Rc::new(Self {
            targets,
            epoch: Cell::new(Epoch::None),
            idle_calls: Cell::new(0),
            flavor,
            started: RefCell::default(),
            exposure: RefCell::default(),
            links: Default::default(),
            demand: RefCell::new(
                uses_messages.then(|| comm.runtime().demand_progress()).transpose()?,
            ),
            attendance: RefCell::default(),
            block: RefCell::new(Some(block)),
            own_list: Cell::new(null_mut()),
            comm,
        });
        if kernel_helps && bytes > 0 && is_private(&cards[own]) {
            // SAFETY: the window drops it before the block that holds the desk.
            let attendance =
                unsafe { Attendance::new(window.runtime(), &window.own_control().desk) };
            window.attendance.replace(Some(attendance));
        }
        if uses_messages {
            Service::start(&window);
        }
        Ok(window)
    }
}

/// The ranks with which the caller shares the window's block, itself included.
fn neighbours(comm: &Comm, flavor: Flavor) -> Result<Vec<usize>> {
    let (roster, group) = (&comm.runtime().roster, comm.group());
    let place =
        |peer| if flavor == Flavor::Shared { roster.host_of(peer) } else { roster.island_of(peer) };
    let is_near = |&rank: &usize| {
        let peer = group.peer(rank);
        place(peer) == place(roster.own())
            && roster.format_of(peer) == roster.format_of(roster.own())
    };
    if let Some(far) = (0..group.len()).find(|rank| flavor == Flavor::Shared && !is_near(rank)) {
        refuse!(
            RmaShared,
            "rank {far} shares no memory with this rank, or stores numbers in another way; use the communicator that MPI_Comm_split_type \
             gives for MPI_COMM_TYPE_SHARED"
        );
    }
    Ok((0..group.len()).filter(is_near).collect())
}

/// Gives the neighbours' block and its address, and whether all of them can copy through the kernel.
fn share_block(
    comm: &Comm,
    neighbours: &[usize],
    plan: &Plan,
    can_copy: bool,
) -> Result<(Block, *mut u8, bool)> {
    let heap = comm.runtime().heap()?;
    let [bytes, alignment] =
        [plan.bytes, plan.alignment].map(|it| it.try_into().unwrap_or(usize::MAX));
    let made = (comm.rank() as usize == neighbours[0]).then(|| heap.allocate(bytes, alignment));
    let mut offset = NOWHERE;
    if let Some(Ok(block)) = made {
        // SAFETY: the block begins with a control for each neighbour.
        unsafe { block.cast::<Control>().write_bytes(0, neighbours.len()) };
        offset = heap.offset_of(block, 0).expect("it is a block of the heap");
    }
    let is_short = matches!(made, Some(Err(_)));
    let replies = exchange(comm, [offset, can_copy.into(), is_short.into()])?;
    let made = made.transpose().map_err(no_memory)?;
    if let Some(rank) = replies.iter().position(|&[.., is_short]| is_short != 0) {
        made.inspect(|&block| _ = heap.free(block));
        refuse!(NoMemory, "rank {rank} could not allocate the window's memory for its host");
    }
    let all_can_copy = neighbours.iter().all(|&rank| replies[rank][1] != 0);
    if let Some(block) = made {
        return Ok((Block::Own(block), block, all_can_copy));
    }
    let view = heap.view(replies[neighbours[0]][0], bytes, alignment).map_err(no_memory)?;
    let address = view.address();
    Ok((Block::Viewed(view), address, all_can_copy))
}

/// Every rank's words.
fn exchange<const N: usize>(comm: &Comm, own: [u64; N]) -> Result<Vec<[u64; N]>> {
    let own = own.map(u64::to_le_bytes);
    let mut all = vec![own; comm.group().len()];
    comm.allgather(
        Some(Buffer::from(own.as_flattened())),
        all.as_flattened_mut().as_flattened_mut(),
    )?;
    Ok(all.into_iter().map(|words| words.map(u64::from_le_bytes)).collect())
}

/// Where each neighbour's memory lies in their block, after the controls.
struct Plan {
    offsets: Vec<u64>,
    bytes: u64,
    alignment: u64,
}

impl Plan {
    /// Takes each part's length and alignment. A sum that is too large comes out as `u64::MAX`.
    fn new(parts: &[(u64, u64)]) -> Self {
        let controls_bytes = (parts.len() * size_of::<Control>()) as u64;
        let mut plan =
            Self { offsets: Vec::new(), bytes: controls_bytes, alignment: LINE_PAIR_BYTES };
        for &(bytes, asked) in parts {
            let natural = if bytes >= PAGE_BYTES { PAGE_BYTES } else { LINE_PAIR_BYTES };
            let alignment = if asked == 0 { 1 } else { asked.max(natural) };
            let offset = plan.bytes.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
            plan.offsets.push(offset);
            (plan.bytes, plan.alignment) =
                (offset.saturating_add(bytes), plan.alignment.max(alignment));
        }
        plan
    }
}

impl Card {
    fn memory(&self) -> ProcessMemory {
        ProcessMemory { id: self.process as u32 }
    }

    /// Whether the kernel lets the caller read and write that rank's memory.
    fn is_reachable(&self) -> bool {
        let mut found = [0; 8];
        let token = || once((self.token_address as usize, 8));
        self.memory().read(token(), &mut found).is_ok()
            && u64::from_le_bytes(found) == self.token
            // SAFETY: that rank keeps the token for this until the next exchange is over.
            && unsafe { self.memory().write(token(), &found) }.is_ok()
    }
}

impl From<Card> for [u64; 8] {
    fn from(card: Card) -> Self {
        let Card {
            bytes,
            unit_bytes,
            alignment,
            address,
            heap_offset,
            process,
            token_address,
            token,
        } = card;
        [bytes, unit_bytes, alignment, address, heap_offset, process, token_address, token]
    }
}

impl From<[u64; 8]> for Card {
    fn from(words: [u64; 8]) -> Self {
        let [bytes, unit_bytes, alignment, address, heap_offset, process, token_address, token] =
            words;
        Self { bytes, unit_bytes, alignment, address, heap_offset, process, token_address, token }
    }
}

impl Target {
    fn far_away(card: &Card) -> Self {
        Self {
            mapped: Cell::new(null_mut()),
            mapped_bytes: Cell::new(0),
            unit_bytes: card.unit_bytes as usize,
            right: Cell::new(Right::None),
            control: None,
            // A 32-bit origin's offsets reach no further.
            bytes: card.bytes.min(isize::MAX as u64) as usize,
            reach: Cell::new(Reach::Messages),
            view: RefCell::default(),
        }
    }
}
