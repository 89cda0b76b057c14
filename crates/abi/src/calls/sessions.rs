//! Sessions, and communicators that have no parent.

use super::prelude::*;
use crate::life;
use crate::objects::errhandler::{Kind, Policy};
use crate::objects::info::MEMORY_KINDS;

const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

fn members(set: &CStr) -> Result<&'static Group> {
    let universe = universe()?;
    let place =
        PROCESS_SETS.iter().position(|name| name.as_bytes().eq_ignore_ascii_case(set.to_bytes()));
    let unknown = || fault!(ERR_ARG, "there is no process set {set:?}; there are {PROCESS_SETS:?}");
    Ok([universe.world(), universe.alone()][place.ok_or_else(unknown)?].group())
}

pub fn session_init(info: Option<&Info>, handler: MPI_Errhandler, out: Out<MPI_Session>) -> Result {
    let policy = Policy::given(handler, Kind::Session)?;
    let open = || {
        let thread_level = match info.map_or(Ok(None), |info| info.get(b"thread_level"))? {
            Some(name) => life::thread_level_named(&name)?,
            None if muster_mpi::turns::are_taken() => THREAD_MULTIPLE,
            None => THREAD_SERIALIZED,
        };
        let send_buffer = life::open_session(thread_level)?.spare_send_buffer();
        let (policy, attached_buffer) = (Cell::new(policy), Cell::default());
        let make =
            |handle| SessionObject { handle, policy, thread_level, send_buffer, attached_buffer };
        out.set(state().sessions.insert_with(make)?)
    };
    open().map_err(|fault| fault.under(SESSION_NULL, policy))
}

pub fn session_finalize(session: Out<MPI_Session>) -> Result {
    state().sessions.get(session.get(), "session")?.send_buffer.detach();
    state().sessions.remove(session.as_cell().replace(SESSION_NULL));
    life::close_session()
}

pub fn session_get_info(of: &SessionObject, info: Out<MPI_Info>) -> Result {
    let level = ("thread_level", life::THREAD_LEVELS[of.thread_level as usize]);
    info.set(state().infos.insert(Info::from_pairs([level, MEMORY_KINDS]))?)
}

pub fn session_get_num_psets(_: &SessionObject, _: Option<&Info>, count: NumberOut) -> Result {
    count.set(PROCESS_SETS.len())
}

pub fn session_get_nth_pset(
    _: &SessionObject,
    _: Option<&Info>,
    n: usize,
    length: Out<i32>,
    text: TextOut,
) -> Result {
    let count = PROCESS_SETS.len();
    let name = PROCESS_SETS
        .get(n)
        .ok_or_else(|| fault!(ERR_ARG, "n is {n}, but there are {count} process sets"))?;
    text.set(name.as_bytes(), natural(length.get().into(), ERR_ARG, "pset_len")?)?;
    length.set(name.len() as i32 + 1)
}

pub fn session_get_pset_info(_: &SessionObject, set: &CStr, info: Out<MPI_Info>) -> Result {
    info.set(
        state().infos.insert(Info::from_pairs([("mpi_size", members(set)?.size().to_string())]))?,
    )
}

pub fn group_from_session_pset(_: &SessionObject, set: &CStr, new: Out<MPI_Group>) -> Result {
    new.keep(members(set)?.clone())
}

/// Gives the program the communicator that `make` returns. The handler gets this call's errors too.
fn create(
    purpose: &CStr,
    info: Option<&Info>,
    handler: MPI_Errhandler,
    new: Out<MPI_Comm>,
    make: impl FnOnce(&[u8]) -> muster_mpi::Result<Option<muster_mpi::Comm>>,
) -> Result {
    let (policy, length) = (Policy::given(handler, Kind::Comm)?, purpose.count_bytes());
    let create = || {
        ensure!(
            length <= MAX_STRINGTAG_LEN as usize,
            ERR_ARG,
            "stringtag has {length} characters, but the limit is {MAX_STRINGTAG_LEN}"
        );
        CommObject::create(make(purpose.to_bytes()), policy, &new)?;
        state().comms.find(new.get()).map_or(Ok(()), |made| made.take_hints(info))
    };
    create().map_err(|fault| fault.under(COMM_NULL, policy))
}

pub fn comm_create_from_group(
    group: &Group,
    purpose: &CStr,
    info: Option<&Info>,
    handler: MPI_Errhandler,
    new: Out<MPI_Comm>,
) -> Result {
    let universe = universe()?;
    create(purpose, info, handler, new, |purpose| universe.comm_of(group, purpose))
}

#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn intercomm_create_from_groups(
    local: &Group,
    leader: i32,
    remote: &Group,
    remote_leader: i32,
    purpose: &CStr,
    info: Option<&Info>,
    handler: MPI_Errhandler,
    new: Out<MPI_Comm>,
) -> Result {
    let universe = universe()?;
    create(purpose, info, handler, new, |purpose| {
        universe.comm_between((local, leader), (remote, remote_leader), purpose)
    })
}
