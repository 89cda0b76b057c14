//! From C's arguments to the library's.

use std::ffi::{CStr, c_char, c_int};

use muster_hpf::{Array, Kind, Operation, Result};

pub type Handle = *mut Array;

const NO_DIM: c_int = c_int::MIN;

/// Only the caller learns of a null one, since that names no other ranks.
pub unsafe fn operand<'a>(call: &str, handle: Handle) -> Result<&'a Array> {
    // SAFETY: the caller vouches for it.
    unsafe { handle.as_ref() }.ok_or_else(|| absent(call))
}

pub unsafe fn target<'a>(call: &str, handle: Handle) -> Result<&'a mut Array> {
    // SAFETY: the caller vouches for it.
    unsafe { handle.as_mut() }.ok_or_else(|| absent(call))
}

fn absent(call: &str) -> String {
    format!("{call}: the array has not been made, or has been freed")
}

/// What only this layer can find wrong becomes every rank's error.
pub fn agreed<Value>(
    call: &str,
    array: &Array,
    value: Option<Value>,
    problem: &str,
) -> Result<Value> {
    value.ok_or_else(|| array.refuse(call, problem.into()))
}

pub unsafe fn list<'a, Item>(start: *const Item, count: usize) -> Option<&'a [Item]> {
    // SAFETY: the caller vouches for it.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, count) })
}

pub unsafe fn text<'a>(start: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if start.is_null() { &[] } else { unsafe { CStr::from_ptr(start) }.to_bytes() }
}

pub fn kind(number: c_int) -> Result<Kind> {
    Kind::ALL.get(number as usize).copied().ok_or_else(|| format!("there is no type {number}"))
}

pub fn operation(array: &Array, number: c_int) -> Result<Operation> {
    agreed(
        "hpf_op",
        array,
        Operation::ALL.get(number as usize).copied(),
        "there is no such operation",
    )
}

/// One that the array lacks is left for the operation to refuse.
pub fn dimension(array: &Array, number: c_int) -> usize {
    let layout = array.layout();
    layout.style.dimension(number.into(), layout.axes.len()).unwrap_or(usize::MAX)
}

pub fn optional_dimension(array: &Array, number: c_int) -> Option<usize> {
    (number != NO_DIM).then(|| dimension(array, number))
}
