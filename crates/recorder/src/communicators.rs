//! Numbers for communicators, windows and files, and who their members are.
//!
//! No message is sent to agree on anything. Members make communicators of one group in the same order,
//! so a reader can tell which of theirs are the same.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use muster_trace::{Members, Notice, Run};

use crate::hook::Holder;
use crate::library::{Abi, ask};
use crate::{agent, lock};

/// It goes up whenever a handle may have come to mean something else.
pub static GENERATION: AtomicU32 = AtomicU32::new(0);

pub struct Communicator {
    pub number: u32,
    /// How many collectives have begun on it.
    pub collective_count: AtomicU32,
    local: Members,
    remote: Members,
}

impl Communicator {
    /// `None` for an intercommunicator.
    pub fn size(&self) -> Option<usize> {
        self.remote.is_empty().then(|| self.local.iter().map(|run| run.count as usize).sum())
    }
}

#[derive(Default)]
struct Registry {
    by_handle: HashMap<(Holder, usize), Arc<Communicator>>,
    count: u32,
    /// The group of the whole job.
    world: Option<usize>,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

/// After `MPI_Init`. The world's communicator comes first, so that no duplicate is taken for it.
pub unsafe fn learn_world(abi: &Abi) {
    // SAFETY: MPI is running.
    unsafe {
        lock(&REGISTRY).world = abi.created(|group| ask!(c"PMPI_Comm_group", abi.world, group));
        find(abi, Holder::Communicator, abi.world);
    }
}

/// After `MPI_Session_init`.
pub unsafe fn learn_world_of_session(abi: &Abi, session: usize) {
    let name = c"mpi://WORLD".as_ptr();
    // SAFETY: the session is open.
    let world =
        abi.created(|it| unsafe { ask!(c"PMPI_Group_from_session_pset", session, name, it) });
    let mut registry = lock(&REGISTRY);
    registry.world = world.or(registry.world);
}

pub unsafe fn find(abi: &Abi, kind: Holder, handle: usize) -> Option<Arc<Communicator>> {
    let known = lock(&REGISTRY).by_handle.get(&(kind, handle)).cloned();
    // SAFETY: a call has just taken it.
    known.or_else(|| (kind == Holder::Communicator).then(|| unsafe { learn(abi, handle) })?)
}

/// For one that is new.
pub unsafe fn learn(abi: &Abi, handle: usize) -> Option<Arc<Communicator>> {
    let mut is_inter = 0;
    // SAFETY: it is a communicator.
    unsafe {
        if handle == abi.null_communicator
            || !ask!(c"PMPI_Comm_test_inter", handle, &raw mut is_inter)
        {
            return None;
        }
        let local = members(abi, abi.created(|it| ask!(c"PMPI_Comm_group", handle, it))?)?;
        let remote = match is_inter {
            0 => Members::new(),
            _ => members(abi, abi.created(|it| ask!(c"PMPI_Comm_remote_group", handle, it))?)?,
        };
        Some(enter((Holder::Communicator, handle), local, remote))
    }
}

/// For one with its parent's members.
pub fn derive(kind: Holder, handle: usize, parent: &Communicator) {
    enter((kind, handle), parent.local.clone(), parent.remote.clone());
}

/// Tells the agent of a new one.
pub fn number(local: Members, remote: Members) -> u32 {
    let mut registry = lock(&REGISTRY);
    agent::tell(&Notice::Communicator { local, remote });
    registry.count += 1;
    registry.count - 1
}

fn enter(key: (Holder, usize), local: Members, remote: Members) -> Arc<Communicator> {
    let (number, collective_count) = (number(local.clone(), remote.clone()), AtomicU32::new(0));
    let communicator = Arc::new(Communicator { number, collective_count, local, remote });
    lock(&REGISTRY).by_handle.insert(key, Arc::clone(&communicator));
    GENERATION.fetch_add(1, Relaxed);
    communicator
}

/// It frees the group.
unsafe fn members(abi: &Abi, group: usize) -> Option<Members> {
    let (world, mut size) = (lock(&REGISTRY).world?, 0_i32);
    // SAFETY: both are groups, and the arrays are as long as the first.
    unsafe {
        let _ = ask!(c"PMPI_Group_size", group, &raw mut size);
        let (ranks, mut in_world) = (Vec::from_iter(0..size), vec![-1; size as usize]);
        let _ = ask!(
            c"PMPI_Group_translate_ranks",
            group,
            size,
            ranks.as_ptr(),
            world,
            in_world.as_mut_ptr()
        );
        // muster's library can say more of other jobs' ranks.
        let origin = |group: usize, rank: i32| {
            let mut words = [0_u64; 2];
            (abi.has_narrow_handles
                && ask!(c"muster_group_origin", group, rank, words.as_mut_ptr()))
            .then_some((words[0], words[1] as u32))
        };
        if in_world.iter().any(|&rank| rank < 0) {
            origin(world, 0).map(|(key, _)| agent::tell(&Notice::JobKey(key)));
        }
        let member = |(rank, in_world): (i32, i32)| match u32::try_from(in_world) {
            Ok(own) => (Run::OWN_JOB, own),
            Err(_) => origin(group, rank).unwrap_or((Run::UNKNOWN_JOB, rank as u32)),
        };
        let members = Run::gather(ranks.into_iter().zip(in_world).map(member));
        abi.free_group(group);
        Some(members)
    }
}
