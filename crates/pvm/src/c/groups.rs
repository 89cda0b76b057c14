//! The calls of `libgpvm3`.

use muster_pvm_talk::{GroupRequest, is_task};

use super::*;
use crate::collectives::{self, Operation, Round};
use crate::{recording, sending};

unsafe fn group<'a>(pointer: Text) -> Result<&'a [u8]> {
    // SAFETY: the program has a string there.
    unsafe { name(pointer) }.or(Err(Code::NullGroup))
}

unsafe fn share(start: *const c_void, count: c_int, kind: c_int) -> Result<Values> {
    require(count > 0)?;
    // SAFETY: the program has so many there.
    unsafe { Values::new(Kind::numbered(kind)?, start, count, 1) }
}

export! {
    enrolled fn pvm_joingroup(name: Text) {
        ask_number(Request::Group(group(name)?.into(), GroupRequest::Join))
    }

    enrolled fn pvm_lvgroup(name: Text) {
        let name = group(name)?;
        library::change(|library| library.frozen.retain(|it| it.0 != name))?;
        ask_number(Request::Group(name.into(), GroupRequest::Leave))
    }

    enrolled fn pvm_gsize(name: Text) {
        collectives::inquire(group(name)?, GroupRequest::Size)
    }

    enrolled fn pvm_gettid(name: Text, instance: c_int) {
        collectives::inquire(group(name)?, GroupRequest::TidOf(instance))
    }

    enrolled fn pvm_getinst(name: Text, tid: Tid) {
        let name = group(name)?;
        require(is_task(tid))?;
        collectives::inquire(name, GroupRequest::InstanceOf(tid))
    }

    enrolled fn pvm_barrier(name: Text, count: c_int) {
        let name = group(name)?;
        require(count > 0 || count == -1)?;
        let request = GroupRequest::Barrier(count, recording::is_on());
        if let Answer::Met(members) = ask(Request::Group(name.into(), request))? {
            recording::barrier(members);
        }
        Ok(0)
    }

    enrolled fn pvm_freezegroup(name: Text, count: c_int) {
        let name = group(name)?;
        require(count > 0 || count == -1)?;
        let members = ask_numbers(Request::Group(name.into(), GroupRequest::Freeze(count)))?;
        library::change(|library| library.frozen.push((name.into(), members)))?;
        collectives::inquire(name, GroupRequest::Size)
    }

    enrolled fn pvm_bcast(name: Text, tag: c_int) {
        let mut members = collectives::members(group(name)?)?;
        members.retain(|&tid| tid != 0);
        sending::multicast(&members, tag).and(Ok(0))
    }

    enrolled fn pvm_reduce(
        operation: Option<Operation>, data: *mut c_void, count: c_int, kind: c_int, tag: c_int, name: Text, root: c_int,
    ) {
        let (operation, data) = (operation.ok_or(Code::BadParam)?, share(data, count, kind)?);
        let round = Round::new(group(name)?, root, tag)?;
        if round.is_root() { round.reduce(operation, kind, data) } else { round.give(data).and(Ok(0)) }
    }

    enrolled fn pvm_gather(
        result: *mut c_void, data: *const c_void, count: c_int, kind: c_int, tag: c_int, name: Text, root: c_int,
    ) {
        let (data, round) = (share(data, count, kind)?, Round::new(group(name)?, root, tag)?);
        if round.is_root() { round.gather(share(result, count, kind)?, data) } else { round.give(data) }.and(Ok(0))
    }

    enrolled fn pvm_scatter(
        result: *mut c_void, data: *const c_void, count: c_int, kind: c_int, tag: c_int, name: Text, root: c_int,
    ) {
        let (result, round) = (share(result, count, kind)?, Round::new(group(name)?, root, tag)?);
        if round.is_root() { round.scatter(result, share(data, count, kind)?) } else { round.take(result) }.and(Ok(0))
    }
}
