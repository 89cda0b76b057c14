//! What the check knows of the whole process.

use std::cell::UnsafeCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;
use muster_check_steps::Remark;

use super::buffers::Buffers;
use super::communicators::Communicators;
use super::datatypes::Datatypes;
use super::dialect::Dialect;
use super::duty::Call;
use super::routes::Routes;
use super::stream::Stream;
use super::tickets::Tickets;
use crate::hook::Role;
use crate::library::ask;

pub struct State {
    pub stream: Stream,
    pub dialect: &'static Dialect,
    pub communicators: Communicators,
    pub datatypes: Datatypes,
    pub message_routes: Routes<0, 512, 5>,
    pub collective_routes: Routes<512, 256, 8>,
    /// It goes up whenever a handle of a datatype or a communicator changes its meaning.
    pub era: u64,
    pub tickets: Tickets,
    pub buffers: Buffers,
    /// The tickets of the messages that matched probes have taken.
    pub matched: HashMap<usize, u32>,
    /// Whether several threads have called, and may do so at once.
    pub is_threaded: bool,
    first_thread: u32,
    /// `MPI_Init` and each session count.
    open_count: u32,
}

struct Shared(UnsafeCell<Option<Box<State>>>);

// SAFETY: it is used under `TURN`, or else by a program that has promised MPI one call at a time.
unsafe impl Sync for Shared {}

static STATE: Shared = Shared(UnsafeCell::new(None));
static TURN: Mutex<()> = Mutex::new(());
/// The lock would be a good part of what a checked call costs.
static NEEDS_TURNS: AtomicBool = AtomicBool::new(true);

/// Whether any request so far has had a wildcard or been cancelled, so that its status must be read.
pub static NEEDS_STATUSES: AtomicBool = AtomicBool::new(false);

impl State {
    /// Gives `None` before MPI has started. `action` must make no call through the hooks.
    #[inline(always)]
    pub fn with<Value>(thread: u32, action: impl FnOnce(&mut State) -> Value) -> Option<Value> {
        let turn = NEEDS_TURNS.load(Relaxed).then(|| crate::lock(&TURN));
        // SAFETY: no other thread is here.
        let state = unsafe { &mut *STATE.0.get() }.as_deref_mut()?;
        if turn.is_some() && thread != state.first_thread && !state.is_threaded {
            state.is_threaded = true;
            state.stream.remark(Remark::Threaded);
        }
        Some(action(state))
    }

    /// After `MPI_Init` or `MPI_Session_init`.
    #[cold]
    pub unsafe fn begin(call: Call, thread: u32) -> Option<()> {
        let (_turn, abi, is_session) =
            (crate::lock(&TURN), call.abi, call.hook.role == Role::SessionInit);
        // SAFETY: it has the turn, and MPI is running.
        unsafe {
            let world = abi.created(|it| match is_session {
                true => {
                    let (session, name) =
                        (abi.handle_at(call.words[2], 0), c"mpi://WORLD".as_ptr());
                    ask!(c"PMPI_Group_from_session_pset", session, name, it)
                }
                false => ask!(c"PMPI_Comm_group", abi.world, it),
            })?;
            let is_first = (*STATE.0.get()).is_none();
            let state = (*STATE.0.get()).get_or_insert_with(|| State::new(thread));
            let (rank, size) = state.communicators.join(world)?;
            state.stream.remark(if is_first {
                Remark::Joined { rank, size }
            } else {
                Remark::Finalizing(None)
            });
            (state.open_count, state.era) = (state.open_count + 1, state.era + 1);
            let mut level = state.dialect.thread_multiple;
            if !is_session {
                state.communicators.learn_predefined(abi, &mut state.stream);
                let _ = is_first && ask!(c"PMPI_Query_thread", &raw mut level);
            }
            NEEDS_TURNS.store(level == state.dialect.thread_multiple, Relaxed);
        }
        Some(())
    }

    fn new(first_thread: u32) -> Box<State> {
        Box::new(State {
            stream: Stream::open(),
            dialect: Dialect::get(),
            communicators: Communicators::default(),
            datatypes: Datatypes::default(),
            message_routes: Routes::new(),
            collective_routes: Routes::new(),
            era: 1,
            tickets: Tickets::default(),
            buffers: Buffers::default(),
            matched: HashMap::default(),
            is_threaded: false,
            first_thread,
            open_count: 0,
        })
    }

    /// Before `MPI_Finalize` or `MPI_Session_finalize`, which may never return.
    pub fn finalize(&mut self, site: u32) {
        self.open_count = self.open_count.saturating_sub(1);
        if self.open_count == 0 {
            self.stream.remark(Remark::Finalizing(Some(site)));
        }
    }

    #[inline(always)]
    pub fn issue(&mut self) -> Option<u32> {
        self.tickets.issue().or_else(|| {
            self.stream.remark(Remark::Overwhelmed);
            self.stream.close();
            None
        })
    }
}
