//! Reading and writing files.
//!
//! A body serves a read and the matching write, which their buffers tell apart. The table says which
//! calls share one.

use muster_mpi::{Access, Place, Status};

use super::prelude::*;

fn access(of: &FileObject, buffer: Either) -> Result<Access<'static>> {
    let datarep = of.view.borrow().datarep.clone();
    match buffer {
        Either::Input(data) => {
            let (start, datatype) = data.as_given();
            datarep.apply(Access::write(data.check()?), true, (start.cast_mut(), datatype))
        }
        Either::Output(room) => datarep.apply(Access::read(room.check()?), false, room.as_given()),
    }
}

fn alone(of: &FileObject, place: Place, buffer: Either, out: StatusOut) -> Result {
    status::report(out, of.file.access(place, access(of, buffer)?))
}

fn together(of: &FileObject, place: Place, buffer: Either) -> Result<Status> {
    Ok(of.file.access_all(place, access(of, buffer).map_err(Fault::for_all_ranks))?)
}

fn start(of: &FileObject, place: Place, buffer: Either, out: Out<MPI_Request>) -> Result {
    let request = of.file.start(place, access(of, buffer)?)?;
    out.keep(of.handle, || Ok(request))
}

fn start_together(of: &FileObject, place: Place, buffer: Either, out: Out<MPI_Request>) -> Result {
    let request = of.file.start_all(place, access(of, buffer).map_err(Fault::for_all_ranks))?;
    out.keep(of.handle, || Ok(request))
}

/// MPI lets the first half of a split access do all the work.
fn begin(of: &FileObject, place: Place, buffer: Either) -> Result {
    ensure!(
        of.split.get().is_none(),
        ERR_IO,
        "the file already has a split access under way; end that first"
    );
    together(of, place, buffer).map(|status| of.split.set(Some(status)))
}

pub fn file_access(of: &FileObject, buffer: Either, out: StatusOut) -> Result {
    alone(of, Place::Own, buffer, out)
}

pub fn file_start(of: &FileObject, buffer: Either, out: Out<MPI_Request>) -> Result {
    start(of, Place::Own, buffer, out)
}

pub fn file_access_at(of: &FileObject, offset: i64, buffer: Either, out: StatusOut) -> Result {
    alone(of, Place::At(offset), buffer, out)
}

pub fn file_start_at(
    of: &FileObject,
    offset: i64,
    buffer: Either,
    out: Out<MPI_Request>,
) -> Result {
    start(of, Place::At(offset), buffer, out)
}

pub fn file_access_shared(of: &FileObject, buffer: Either, out: StatusOut) -> Result {
    alone(of, Place::Shared, buffer, out)
}

pub fn file_start_shared(of: &FileObject, buffer: Either, out: Out<MPI_Request>) -> Result {
    start(of, Place::Shared, buffer, out)
}

pub fn file_access_all(of: &FileObject, buffer: Either, out: StatusOut) -> Result {
    together(of, Place::Own, buffer).map(|status| status::describe(out, status))
}

pub fn file_start_all(of: &FileObject, buffer: Either, out: Out<MPI_Request>) -> Result {
    start_together(of, Place::Own, buffer, out)
}

pub fn file_access_all_begin(of: &FileObject, buffer: Either) -> Result {
    begin(of, Place::Own, buffer)
}

pub fn file_access_at_all(of: &FileObject, offset: i64, buffer: Either, out: StatusOut) -> Result {
    together(of, Place::At(offset), buffer).map(|status| status::describe(out, status))
}

pub fn file_start_at_all(
    of: &FileObject,
    offset: i64,
    buffer: Either,
    out: Out<MPI_Request>,
) -> Result {
    start_together(of, Place::At(offset), buffer, out)
}

pub fn file_access_at_all_begin(of: &FileObject, offset: i64, buffer: Either) -> Result {
    begin(of, Place::At(offset), buffer)
}

pub fn file_access_ordered(of: &FileObject, buffer: Either, out: StatusOut) -> Result {
    together(of, Place::Shared, buffer).map(|status| status::describe(out, status))
}

pub fn file_access_ordered_begin(of: &FileObject, buffer: Either) -> Result {
    begin(of, Place::Shared, buffer)
}

pub fn file_end(of: &FileObject, _: Unused, out: StatusOut) -> Result {
    let none = || {
        fault!(
            ERR_IO,
            "the file has no split access under way; call the matching _begin function first"
        )
    };
    of.split.take().map(|status| status::describe(out, status)).ok_or_else(none)
}
