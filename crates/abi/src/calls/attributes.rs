//! Attributes and names.

use std::sync::atomic::{AtomicI32, Ordering};

use super::prelude::*;
use crate::boundary::callback::{CopyCallback, DeleteCallback};
use crate::boundary::handle::Object;
use crate::codes::LAST_USED;
use crate::objects::attributes::{Attributes, Keyval, Owner};

pub fn comm_create_keyval(
    copy: CopyCallback,
    delete: DeleteCallback,
    keyval: Out<i32>,
    extra_state: *mut c_void,
) -> Result {
    keyval.set(Keyval::create(Owner::Comm, copy, delete, extra_state)?)
}

pub fn type_create_keyval(
    copy: CopyCallback,
    delete: DeleteCallback,
    keyval: Out<i32>,
    extra_state: *mut c_void,
) -> Result {
    keyval.set(Keyval::create(Owner::Datatype, copy, delete, extra_state)?)
}

pub fn comm_free_keyval(keyval: Out<i32>) -> Result {
    Keyval::get(keyval.get(), Owner::Comm)?.free();
    keyval.set(KEYVAL_INVALID)
}

pub fn type_free_keyval(keyval: Out<i32>) -> Result {
    Keyval::get(keyval.get(), Owner::Datatype)?.free();
    keyval.set(KEYVAL_INVALID)
}

pub fn comm_set_attr(comm: &CommObject, keyval: i32, value: *mut c_void) -> Result {
    comm.attributes.set(keyval, value)
}

pub fn type_set_attr(datatype: &TypeObject, keyval: i32, value: *mut c_void) -> Result {
    datatype.attributes.set(keyval, value)
}

pub fn comm_get_attr(
    comm: &CommObject,
    keyval: i32,
    value: Out<*mut c_void>,
    flag: Out<i32>,
) -> Result {
    let number = match keyval {
        TAG_UB => Some(i32::MAX),
        HOST => Some(PROC_NULL),
        IO => Some(ANY_SOURCE),
        WTIME_IS_GLOBAL => Some(0),
        UNIVERSE_SIZE => universe()?.universe_size()?.map(|size| size as i32),
        APPNUM => universe()?.app_number()?.map(|number| number as i32),
        LASTUSEDCODE => return report(Some(LAST_USED.as_ptr().cast()), value, flag),
        _ => return report(comm.attributes.get(keyval)?, value, flag),
    };
    // A predefined attribute is the address of an int, which the program may keep.
    static NUMBERS: [AtomicI32; 16] = [const { AtomicI32::new(0) }; 16];
    let place = &NUMBERS[(keyval - TAG_UB) as usize];
    number.inspect(|&number| place.store(number, Ordering::Relaxed));
    report(number.map(|_| place.as_ptr().cast()), value, flag)
}

pub fn type_get_attr(
    datatype: &TypeObject,
    keyval: i32,
    value: Out<*mut c_void>,
    flag: Out<i32>,
) -> Result {
    report(datatype.attributes.get(keyval)?, value, flag)
}

fn report(found: Option<*mut c_void>, value: Out<*mut c_void>, flag: Out<i32>) -> Result {
    flag.set(found.is_some())?;
    found.map_or(Ok(()), |found| value.set(found))
}

pub fn comm_delete_attr(comm: &CommObject, keyval: i32) -> Result {
    comm.attributes.delete(keyval)
}

pub fn type_delete_attr(datatype: &TypeObject, keyval: i32) -> Result {
    datatype.attributes.delete(keyval)
}

pub fn comm_set_name(comm: &CommObject, name: &CStr) -> Result {
    comm.attributes.set_name(name.to_bytes())
}

pub fn type_set_name(datatype: &TypeObject, name: &CStr) -> Result {
    datatype.attributes.set_name(name.to_bytes())
}

pub fn comm_get_name(comm: Option<&CommObject>, name: TextOut, length: Out<i32>) -> Result {
    report_name(comm, |comm| &comm.attributes, name, length)
}

pub fn type_get_name(datatype: Option<&TypeObject>, name: TextOut, length: Out<i32>) -> Result {
    report_name(datatype, |datatype| &datatype.attributes, name, length)
}

/// A null handle has a name too.
fn report_name<T: Object>(
    object: Option<&T>,
    attributes: fn(&T) -> &Attributes,
    name: TextOut,
    length: Out<i32>,
) -> Result {
    let limit = MAX_OBJECT_NAME as usize;
    length.set(match object {
        Some(object) => name.set(&attributes(object).name(), limit)?,
        None => name.set(T::NULL_NAME.as_bytes(), limit)?,
    })
}

pub fn win_create_keyval(
    copy: CopyCallback,
    delete: DeleteCallback,
    keyval: Out<i32>,
    extra_state: *mut c_void,
) -> Result {
    keyval.set(Keyval::create(Owner::Window, copy, delete, extra_state)?)
}

pub fn win_free_keyval(keyval: Out<i32>) -> Result {
    Keyval::get(keyval.get(), Owner::Window)?.free();
    keyval.set(KEYVAL_INVALID)
}

pub fn win_set_attr(win: &WinObject, keyval: i32, value: *mut c_void) -> Result {
    win.attributes.set(keyval, value)
}

pub fn win_get_attr(
    win: &WinObject,
    keyval: i32,
    value: Out<*mut c_void>,
    flag: Out<i32>,
) -> Result {
    match win.predefined_attribute(keyval) {
        None => report(win.attributes.get(keyval)?, value, flag),
        found => report(found, value, flag),
    }
}

pub fn win_delete_attr(win: &WinObject, keyval: i32) -> Result {
    win.attributes.delete(keyval)
}

pub fn win_set_name(win: &WinObject, name: &CStr) -> Result {
    win.attributes.set_name(name.to_bytes())
}

pub fn win_get_name(win: Option<&WinObject>, name: TextOut, length: Out<i32>) -> Result {
    report_name(win, |win| &win.attributes, name, length)
}
