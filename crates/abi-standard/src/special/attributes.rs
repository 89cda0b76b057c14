//! The callbacks of attribute keys, and the values of the predefined attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::callback;
use crate::constants::*;
use crate::kinds::{self, Kind, Object, errorcode};
use crate::translated;
use crate::types::*;

/// `MPI_COMM_DUP_FN` and its like.
const DUP_FN: usize = 1;

type CopyFunction =
    unsafe extern "C" fn(Handle, int, *mut void, *mut void, *mut *mut void, *mut int) -> int;
type DeleteFunction = unsafe extern "C" fn(Handle, int, *mut void, *mut void) -> int;

#[derive(Clone, Copy)]
struct Callbacks {
    copy: Option<CopyFunction>,
    delete: Option<DeleteFunction>,
}

/// By key. A freed key may still have attributes, so its entry stays until the engine reuses the number.
fn keys() -> MutexGuard<'static, BTreeMap<int, Callbacks>> {
    static KEYS: Mutex<BTreeMap<int, Callbacks>> = Mutex::new(BTreeMap::new());
    KEYS.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" fn duplicate(
    _: Handle,
    _: int,
    _: *mut void,
    value: *mut void,
    copy: *mut *mut void,
    keep: *mut int,
) -> int {
    // SAFETY: a copy callback is given places for its two results.
    unsafe { (*copy, *keep) = (value, 1) };
    SUCCESS
}

unsafe extern "C" fn copy<K: Object>(
    object: int,
    key: int,
    state: *mut void,
    value: *mut void,
    copy: *mut *mut void,
    keep: *mut int,
) -> int {
    let Some(function) = keys()[&key].copy else { return SUCCESS };
    // SAFETY: the program gave this function for this key.
    errorcode::inward(unsafe { function(K::of(object), key, state, value, copy, keep) })
}

unsafe extern "C" fn delete<K: Object>(
    object: int,
    key: int,
    value: *mut void,
    state: *mut void,
) -> int {
    let Some(function) = keys()[&key].delete else { return SUCCESS };
    // SAFETY: the program gave this function for this key.
    errorcode::inward(unsafe { function(K::of(object), key, value, state) })
}

macro_rules! create_keyval {
    ($($name:ident: $kind:ident),*) => {$(
        pub unsafe extern "C-unwind" fn $name(
            copy_fn: *mut void,
            delete_fn: *mut void,
            key: *mut int,
            state: *mut void,
            site: Site,
        ) -> int {
            let (own_copy, own_delete) = (copy::<kinds::$kind>, delete::<kinds::$kind>);
            let copy_fn = if copy_fn.addr() == DUP_FN { duplicate as *mut void } else { copy_fn };
            // SAFETY: those are the callbacks' types, and a call that succeeds has stored the key.
            unsafe {
                let code = translated::$name(own_copy as _, own_delete as _, key, state, site);
                if code == SUCCESS {
                    let callbacks = Callbacks { copy: callback(copy_fn), delete: callback(delete_fn) };
                    keys().insert(*key, callbacks);
                }
                code
            }
        }
    )*};
}

create_keyval! {
    MPI_Comm_create_keyval: comm, MPI_Keyval_create: comm,
    MPI_Type_create_keyval: datatype, MPI_Win_create_keyval: win
}

/// The address of an `int` that holds `value` for ever. Only named constants come here, so they are few.
fn lasting(value: int) -> *mut void {
    static VALUES: Mutex<BTreeSet<&int>> = Mutex::new(BTreeSet::new());
    let mut values = VALUES.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = values.get(&value).copied().unwrap_or_else(|| Box::leak(Box::new(value)));
    values.insert(kept);
    std::ptr::from_ref(kept).cast_mut().cast()
}

/// Some predefined attributes are the address of a constant of the engine's.
unsafe fn translate_value(key: int, value: *mut *mut void) {
    let outward = match key {
        HOST | IO => kinds::rank::outward,
        LASTUSEDCODE => errorcode::outward,
        WIN_CREATE_FLAVOR => kinds::flavor::outward,
        WIN_MODEL => kinds::model::outward,
        _ => return,
    };
    // SAFETY: the engine has just stored the address of an `int` there.
    unsafe {
        let number = *(*value).cast::<int>();
        if outward(number) != number {
            *value = lasting(outward(number));
        }
    }
}

macro_rules! get_attr {
    ($($name:ident),*) => {$(
        pub unsafe extern "C-unwind" fn $name(
            object: Handle,
            key: int,
            value: *mut *mut void,
            is_found: *mut int,
            site: Site,
        ) -> int {
            // SAFETY: a call that succeeds has stored the flag, and with it the value.
            unsafe {
                let code = translated::$name(object, key, value, is_found, site);
                if code == SUCCESS && *is_found != 0 {
                    translate_value(key, value);
                }
                code
            }
        }
    )*};
}

get_attr!(MPI_Comm_get_attr, MPI_Attr_get, MPI_Win_get_attr);
