//! Spawning, ports and the name service.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use muster_mpi::{Comm, Error, Hints, Jobs, SpawnCommand, Spawned};

use super::prelude::*;
use crate::boundary::socket::Socket;
use crate::codes::codes;

fn jobs() -> Result<&'static Jobs> {
    Ok(universe()?.jobs())
}

fn pairs(info: Option<&Info>) -> Vec<(String, String)> {
    info.map(Info::pairs).unwrap_or_default()
}

/// The hints of an argument that counts only at the root, which must tell the others of a mistake.
fn hints(info: MPI_Info) -> Result<Vec<(String, String)>> {
    Ok(pairs((info != INFO_NULL).then(|| state().infos.get(info, "info")).transpose()?))
}

pub fn open_port(info: Option<&Info>, name: TextOut) -> Result {
    name.set(b"", MAX_PORT_NAME as usize)?;
    name.set(jobs()?.open_port(&pairs(info))?.as_bytes(), MAX_PORT_NAME as usize).map(drop)
}

pub fn close_port(name: &CStr) -> Result {
    Ok(jobs()?.close_port(&name.to_string_lossy())?)
}

/// Only the root's port and hints are read.
fn meet(
    how: fn(&Jobs, &Comm, i32, &str, muster_mpi::Result<&Hints>) -> muster_mpi::Result<Comm>,
    (port, info): (RootText, MPI_Info),
    root: i32,
    on: &CommObject,
    new: Out<MPI_Comm>,
) -> Result {
    let is_root = on.comm.rank() == root;
    let hints = if is_root { hints(info).map_err(Fault::for_all_ranks) } else { Ok(Vec::new()) };
    let port =
        is_root.then(|| port.read()).flatten().map(CStr::to_string_lossy).unwrap_or_default();
    on.adopt(
        how(jobs()?, &on.comm, root, &port, hints.as_deref().map_err(Error::clone)).map(Some),
        &new,
    )
}

pub fn comm_accept(
    port: RootText,
    info: MPI_Info,
    root: i32,
    on: &CommObject,
    new: Out<MPI_Comm>,
) -> Result {
    meet(Jobs::accept, (port, info), root, on, new)
}

pub fn comm_connect(
    port: RootText,
    info: MPI_Info,
    root: i32,
    on: &CommObject,
    new: Out<MPI_Comm>,
) -> Result {
    meet(Jobs::connect, (port, info), root, on, new)
}

pub fn comm_join(socket: Socket, new: Out<MPI_Comm>) -> Result {
    let alone = state().comms.get(COMM_SELF, "comm")?;
    alone.adopt(jobs()?.join(&alone.comm, socket.0).map(Some), &new)
}

pub fn comm_disconnect(comm: Out<MPI_Comm>) -> Result {
    let object = state().comms.get(comm.get(), "comm")?;
    if !object.handle.is_predefined() {
        // The callbacks may still communicate.
        let disconnected =
            object.attributes.delete_all().and_then(|()| Ok(object.comm.disconnect()?));
        disconnected.map_err(|fault| fault.on(object.handle))?;
    }
    super::communicators::comm_free(comm)
}

pub fn comm_get_parent(parent: Out<MPI_Comm>) -> Result {
    let object = state().comms.find(state().parent.get());
    parent.set(object.filter(|it| it.comm.is_to_parent()).map_or(COMM_NULL, |it| it.handle))
}

fn command(
    program: Option<&CStr>,
    arguments: &Strings,
    count: i32,
    info: MPI_Info,
) -> Result<SpawnCommand> {
    let word = |text: &CStr| OsStr::from_bytes(text.to_bytes()).to_owned();
    Ok(SpawnCommand {
        program: word(program.ok_or_else(|| fault!(ERR_ARG, "a command is a null pointer"))?),
        arguments: arguments.first(usize::MAX).into_iter().map(word).collect(),
        count: natural(count.into(), ERR_ARG, "maxprocs")? as u32,
        info: hints(info)?,
    })
}

/// Only the root calls `commands`.
fn spawn(
    commands: impl FnOnce() -> Result<Vec<SpawnCommand>>,
    root: i32,
    on: &CommObject,
    new: Out<MPI_Comm>,
    errors: ArrayOut<i32>,
) -> Result {
    let commands = if on.comm.rank() == root { commands() } else { Ok(Vec::new()) };
    let Spawned { children, started } =
        jobs()?.spawn(&on.comm, root, commands.map_err(Fault::for_all_ranks));
    let mut failure = None;
    let mut code = |&has_started: &bool| match (has_started, &children) {
        (true, _) => SUCCESS,
        (false, outcome) => *failure.get_or_insert_with(|| {
            let reason = outcome.as_ref().err().map(Error::to_string);
            codes()
                .issue(ERR_SPAWN, reason.unwrap_or("there was no room for this process".to_owned()))
        }),
    };
    if !errors.is_null() {
        errors.fill(started.iter().map(&mut code))?;
    }
    on.adopt(children.map(Some), &new)
}

#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn comm_spawn(
    program: RootText,
    arguments: Strings,
    count: i32,
    info: MPI_Info,
    root: i32,
    on: &CommObject,
    new: Out<MPI_Comm>,
    errors: ArrayOut<i32>,
) -> Result {
    spawn(|| Ok(vec![command(program.read(), &arguments, count, info)?]), root, on, new, errors)
}

#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn comm_spawn_multiple(
    count: i32,
    programs: Strings,
    arguments: StringLists,
    counts: Array<i32>,
    infos: Array<MPI_Info>,
    root: i32,
    on: &CommObject,
    new: Out<MPI_Comm>,
    errors: ArrayOut<i32>,
) -> Result {
    let commands = || {
        let count = natural(count.into(), ERR_ARG, "count")?;
        let (programs, counts, infos) =
            (programs.first(count), counts.first(count)?, infos.first(count)?);
        let one =
            |it| command(programs.get(it).copied(), &arguments.get(it), counts[it], infos[it]);
        (0..count).map(one).collect()
    };
    spawn(commands, root, on, new, errors)
}

pub fn publish_name(service: &CStr, _: Option<&Info>, port: &CStr) -> Result {
    let length = port.count_bytes();
    ensure!(
        length < MAX_PORT_NAME as usize,
        ERR_PORT,
        "the port's name has {length} characters, which MPI_MAX_PORT_NAME has no room for"
    );
    Ok(jobs()?.publish(&service.to_string_lossy(), &port.to_string_lossy())?)
}

pub fn unpublish_name(service: &CStr, _: Option<&Info>, _port: &CStr) -> Result {
    Ok(jobs()?.unpublish(&service.to_string_lossy())?)
}

pub fn lookup_name(service: &CStr, _: Option<&Info>, port: TextOut) -> Result {
    let found = jobs()?.look_up(&service.to_string_lossy())?;
    port.set(found.as_bytes(), MAX_PORT_NAME as usize).map(drop)
}
