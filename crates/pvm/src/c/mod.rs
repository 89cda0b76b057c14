//! PVM's functions, as `pvm3.h` declares them, and PGPVM2's.

pub mod buffers;
pub mod groups;
pub mod hosts;
pub mod mailboxes;
pub mod messages;
pub mod operations;
pub mod packing;
pub mod pgpvm;
pub mod settings;
pub mod tasks;

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use muster_pvm_talk::{Answer, Code, Request, Tid};

use crate::buffers::Values;
use crate::encoding::Kind;
use crate::waiting::{ask, ask_number, ask_numbers};
use crate::{Result, library};

pub type Text = *const c_char;

/// The lists that the program may read until its next call of the same function.
#[derive(Default)]
pub struct Loans {
    hosts: (Vec<hosts::HostInfo>, Texts),
    tasks: (Vec<tasks::TaskInfo>, Texts),
    mailboxes: (Vec<mailboxes::MailboxInfo>, Texts, Vec<Vec<c_int>>),
    siblings: Vec<Tid>,
    descriptor: c_int,
    tag: Texts,
}

#[derive(Default)]
struct Texts(Vec<CString>);

impl Texts {
    fn lend(&mut self, bytes: impl Into<Vec<u8>>) -> Text {
        self.0.push(CString::new(bytes).unwrap_or_default());
        self.0[self.0.len() - 1].as_ptr()
    }
}

/// `None` for a null pointer.
unsafe fn text<'a>(pointer: Text) -> Option<&'a [u8]> {
    // SAFETY: the program has a string there.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// It must not be null or empty.
unsafe fn name<'a>(pointer: Text) -> Result<&'a [u8]> {
    // SAFETY: the program has a string there.
    unsafe { text(pointer) }.filter(|it| !it.is_empty()).ok_or(Code::BadParam)
}

unsafe fn list<'a, Item>(start: *const Item, count: c_int) -> Result<&'a [Item]> {
    match count {
        0 => Ok(&[]),
        // SAFETY: the program has so many there.
        1.. if !start.is_null() => Ok(unsafe { std::slice::from_raw_parts(start, count as usize) }),
        _ => Err(Code::BadParam),
    }
}

/// A null `place` is a result that the program does not want.
#[inline]
unsafe fn give<Value>(place: *mut Value, value: Value) {
    if !place.is_null() {
        // SAFETY: the program has room there.
        unsafe { place.write(value) };
    }
}

unsafe fn give_all(places: *mut c_int, values: &[c_int]) {
    if !places.is_null() {
        // SAFETY: the program has room for as many as it has asked about.
        unsafe { places.copy_from(values.as_ptr(), values.len()) };
    }
}

fn require(is_valid: bool) -> Result<()> {
    is_valid.then_some(()).ok_or(Code::BadParam)
}
