//! When the process joins its job, and when it leaves.
//!
//! It joins at `MPI_Init` or its first session. Without sessions it leaves in `MPI_Finalize`. A program
//! that has used one may open another at any time, so it leaves only as it exits.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use muster_mpi::{Group, Universe};
use rustix::process::{Pid, getpid};

use crate::boundary::process;
use crate::boundary::state::{IS_FINALIZED, START, share, state, universe};
use crate::constants::*;
use crate::entry::Call;
use crate::fault::Result;
use crate::objects::comm::CommObject;
use crate::objects::errhandler::Policy;
use crate::objects::info::Info;
use crate::objects::{datatype, op};

/// Each at the place of its value.
pub const THREAD_LEVELS: [&str; 4] =
    ["MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"];

pub struct Life {
    open_sessions: Cell<usize>,
    /// The process that has opened a session. A child that it forks is no member.
    session_user: Cell<Option<Pid>>,
    has_left: Cell<bool>,
}

impl Life {
    pub const fn new() -> Self {
        Self {
            open_sessions: Cell::new(0),
            session_user: Cell::new(None),
            has_left: Cell::new(false),
        }
    }
}

pub fn thread_level_named(name: &[u8]) -> Result<i32> {
    let level = THREAD_LEVELS.iter().position(|level| level.as_bytes() == name);
    let unknown = || {
        fault!(
            ERR_ARG,
            "thread_level is '{}', but it must be one of {THREAD_LEVELS:?}",
            name.escape_ascii()
        )
    };
    Ok(level.ok_or_else(unknown)? as i32)
}

/// Joins the job, unless the process has.
pub fn join(thread_level: i32) -> Result<&'static Universe> {
    let state = state();
    if state.universe.get().is_none() {
        process::line_buffer_output();
        let joined = Universe::init()?;
        let parent = joined.jobs().take_parent();
        predefine_objects(state.universe.get_or_init(|| joined));
        if let Some(comm) = parent {
            let make = |handle| CommObject::new(handle, comm, Policy::FATAL, "MPI_COMM_PARENT");
            state.parent.set(state.comms.insert_with(make)?);
        }
    }
    let universe = state.universe.get().expect("it has joined");
    ensure!(
        !state.life.has_left.get() || universe.outlasts_finalize(),
        ERR_OTHER,
        "MPI_Finalize has closed this rank's connections; open the first session before that call"
    );
    share(universe, thread_level == THREAD_MULTIPLE || crate::tools::have_threads());
    state.running.set(Some(universe));
    Ok(universe)
}

fn predefine_objects(universe: &Universe) {
    let state = state();
    let world = (COMM_WORLD, universe.world(), "MPI_COMM_WORLD");
    for (handle, comm, name) in [world, (COMM_SELF, universe.alone(), "MPI_COMM_SELF")] {
        state.comms.predefine(handle, CommObject::new(handle, comm.clone(), Policy::FATAL, name));
    }
    for object in datatype::predefined() {
        state.datatypes.predefine(object.handle, object);
    }
    for (handle, operation) in op::PREDEFINED {
        state.ops.predefine(handle, op::OpObject::Predefined(operation));
    }
    state.groups.predefine(GROUP_EMPTY, Group::empty());
    state.infos.predefine(INFO_ENV, Info::of_this_process(universe.world().size() as usize));
}

pub fn open_session(thread_level: i32) -> Result<&'static Universe> {
    let (universe, life) = (join(thread_level)?, &state().life);
    life.open_sessions.update(|count| count + 1);
    if life.session_user.replace(Some(getpid())).is_none() {
        process::at_exit(leave_at_exit);
    }
    Ok(universe)
}

pub fn close_session() -> Result {
    universe()?.release_buffers();
    state().life.open_sessions.update(|count| count - 1);
    Ok(())
}

/// Other ranks may have used no session, so nothing here may be collective but the leaving.
pub fn finalize_world() -> Result {
    let universe = universe()?;
    universe.send_buffer().detach();
    if state().life.session_user.get().is_none() {
        return leave();
    }
    universe.release_buffers();
    Ok(())
}

fn leave() -> Result {
    universe()?.finalize()?;
    state().running.set(None);
    state().life.has_left.set(true);
    Ok(())
}

/// A process that exits with MPI still open does not wait for the others, and its launcher reports it.
extern "C" fn leave_at_exit() {
    let call = Call { name: "MPI_Session_finalize", site: 0, errors_to: SESSION_NULL.into() };
    if state().life.session_user.get() == Some(getpid()) {
        call.run(|| {
            let is_world_open = START.get().is_some() && !IS_FINALIZED.load(Ordering::Acquire);
            if is_world_open || state().life.open_sessions.get() > 0 { Ok(()) } else { leave() }
        });
    }
}
