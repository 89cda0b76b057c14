//! A socket that the program lends to the library.

use std::os::fd::{BorrowedFd, OwnedFd};

use super::FromC;
use crate::fault::Result;

/// A second descriptor for it.
pub struct Socket(pub OwnedFd);

impl FromC<i32> for Socket {
    unsafe fn from_c(raw: i32, name: &'static str) -> Result<Self> {
        ensure!(raw >= 0, ERR_ARG, "{name} is {raw}, but it must be a connected socket");
        // SAFETY: the number is not negative, and copying merely fails if it is not open.
        let copy = unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned();
        copy.map(Self)
            .map_err(|cause| fault!(ERR_ARG, "cannot use {name}, which is {raw}: {cause}"))
    }
}
