//! Opening files, and all that is asked of them or set on them.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use muster_mpi::{File, Hint, OpenMode, Whence};

use super::prelude::*;
use crate::boundary::conversion::{ConversionCallback, ExtentCallback};
use crate::objects::datarep::{Datarep, Registered};
use crate::objects::datatype::Ingredient;
use crate::objects::file::GivenView;

fn path_of(name: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(name.to_bytes()))
}

fn hints_of(info: Option<&Info>) -> Vec<Hint> {
    info.map(Info::pairs).unwrap_or_default()
}

/// With no valid way of access, the mode is refused on every rank together.
fn mode_of(amode: i32) -> OpenMode {
    let has = |flag| amode & flag != 0;
    let others = MODE_CREATE
        | MODE_EXCL
        | MODE_APPEND
        | MODE_SEQUENTIAL
        | MODE_DELETE_ON_CLOSE
        | MODE_UNIQUE_OPEN;
    OpenMode {
        read: [MODE_RDONLY, MODE_RDWR].contains(&(amode & !others)),
        write: [MODE_WRONLY, MODE_RDWR].contains(&(amode & !others)),
        create: has(MODE_CREATE),
        exclusive: has(MODE_EXCL),
        append: has(MODE_APPEND),
        sequential: has(MODE_SEQUENTIAL),
        delete_on_close: has(MODE_DELETE_ON_CLOSE),
    }
}

/// With no file yet, errors go to the handler of `MPI_FILE_NULL`.
fn without_file<T>(outcome: Result<T>) -> Result<T> {
    outcome.map_err(|fault| fault.on(FILE_NULL.handle()))
}

pub fn file_open(
    comm: MPI_Comm,
    name: &CStr,
    amode: i32,
    info: Option<&Info>,
    new: Out<MPI_File>,
) -> Result {
    new.set(FILE_NULL)?;
    let open =
        |of: &CommObject| Ok(File::open(&of.comm, path_of(name), mode_of(amode), &hints_of(info))?);
    let file = without_file(state().comms.get(comm, "comm").and_then(open))?;
    let types = [BYTE, BYTE].map(Ingredient::Predefined);
    let view = RefCell::new(GivenView { displacement: 0, types, datarep: Datarep::Native });
    let (policy, split) = (state().file_policy.clone(), Cell::new(None));
    new.set(state().files.insert_with(|handle| FileObject {
        handle,
        policy,
        file,
        amode,
        view,
        split,
    })?)
}

pub fn file_close(file: Out<MPI_File>) -> Result {
    let object = without_file(state().files.get(file.get().handle(), "file"))?;
    let closed = object.file.close();
    // The handle goes even after a failure, since the other ranks have let go too.
    let policy = object.policy.get();
    state().files.remove(object.handle);
    file.set(FILE_NULL)?;
    closed.map_err(|error| Fault::from(error).under(object.handle, policy))
}

pub fn file_delete(name: &CStr, _: Option<&Info>) -> Result {
    without_file(File::delete(path_of(name)).map_err(Fault::from))
}

pub fn file_set_size(of: &FileObject, size: i64) -> Result {
    Ok(of.file.set_size(size)?)
}

pub fn file_preallocate(of: &FileObject, size: i64) -> Result {
    Ok(of.file.preallocate(size)?)
}

pub fn file_get_size(of: &FileObject, size: NumberOut) -> Result {
    size.set(of.file.size()?)
}

pub fn file_get_group(of: &FileObject, group: Out<MPI_Group>) -> Result {
    group.set(state().groups.insert(of.file.group().clone())?)
}

pub fn file_get_amode(of: &FileObject, amode: Out<i32>) -> Result {
    amode.set(of.amode)
}

pub fn file_set_info(of: &FileObject, info: Option<&Info>) -> Result {
    Ok(of.file.set_hints(&hints_of(info))?)
}

pub fn file_get_info(of: &FileObject, info: Out<MPI_Info>) -> Result {
    let mut hints = of.file.hints();
    hints.push(("mpi_memory_alloc_kinds".into(), "mpi,system".into()));
    hints.retain(|(_, value)| value.len() <= MAX_INFO_VAL as usize);
    info.set(state().infos.insert(Info::from_pairs(hints))?)
}

pub fn file_set_view(
    of: &FileObject,
    displacement: i64,
    etype: &TypeObject,
    filetype: &TypeObject,
    datarep: &CStr,
    info: Option<&Info>,
) -> Result {
    let layout_of = |datatype: &TypeObject, name: &str| {
        ensure!(
            datatype.is_committed.get(),
            ERR_TYPE,
            "{name} is not committed; call MPI_Type_commit on it first"
        );
        Datarep::named(datarep)?.layout_of(datatype)
    };
    let layouts = layout_of(etype, "etype")
        .and_then(|unit| Ok([unit, layout_of(filetype, "filetype")?]))
        .map_err(Fault::for_all_ranks);
    let given = (displacement != DISPLACEMENT_CURRENT).then_some(displacement);
    let displacement = of.file.set_view(given, layouts, &hints_of(info))?;
    of.view.replace(GivenView {
        displacement,
        types: [etype, filetype].map(TypeObject::as_ingredient),
        datarep: Datarep::named(datarep)?,
    });
    Ok(())
}

pub fn file_get_view(
    of: &FileObject,
    displacement: NumberOut,
    etype: Out<MPI_Datatype>,
    filetype: Out<MPI_Datatype>,
    datarep: TextOut,
) -> Result {
    let view = of.view.borrow().clone();
    datarep.set(view.datarep.name().to_bytes(), MAX_DATAREP_STRING as usize)?;
    etype.set(view.types[0].to_handle()?)?;
    filetype.set(view.types[1].to_handle()?)?;
    displacement.set(view.displacement)
}

fn whence_of(whence: i32) -> Result<Whence> {
    match whence {
        SEEK_SET => Ok(Whence::Start),
        SEEK_CUR => Ok(Whence::Current),
        SEEK_END => Ok(Whence::End),
        _ => Err(fault!(
            ERR_ARG,
            "whence is {whence}; use MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"
        )),
    }
}

pub fn file_seek(of: &FileObject, offset: i64, whence: i32) -> Result {
    Ok(of.file.seek(offset, whence_of(whence)?)?)
}

pub fn file_seek_shared(of: &FileObject, offset: i64, whence: i32) -> Result {
    Ok(of.file.seek_shared(offset, whence_of(whence).map_err(Fault::for_all_ranks))?)
}

pub fn file_get_position(of: &FileObject, offset: NumberOut) -> Result {
    offset.set(of.file.position()?)
}

pub fn file_get_position_shared(of: &FileObject, offset: NumberOut) -> Result {
    offset.set(of.file.shared_position()?)
}

pub fn file_get_byte_offset(of: &FileObject, offset: i64, byte: NumberOut) -> Result {
    byte.set(of.file.byte_offset(offset)?)
}

pub fn file_get_type_extent(of: &FileObject, datatype: &TypeObject, extent: NumberOut) -> Result {
    let datarep = of.view.borrow().datarep.clone();
    extent.set(datarep.layout_of(datatype)?.extent())
}

pub fn file_set_atomicity(of: &FileObject, flag: bool) -> Result {
    Ok(of.file.set_atomic(flag)?)
}

pub fn file_get_atomicity(of: &FileObject, flag: Out<i32>) -> Result {
    flag.set(of.file.is_atomic())
}

pub fn file_sync(of: &FileObject) -> Result {
    Ok(of.file.sync()?)
}

pub fn register_datarep(
    name: &CStr,
    read: ConversionCallback,
    write: ConversionCallback,
    extent: ExtentCallback,
    extra_state: *mut c_void,
) -> Result {
    without_file(Datarep::register(Registered {
        name: name.into(),
        read,
        write,
        extent,
        extra_state,
    }))
}
