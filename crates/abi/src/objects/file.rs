//! Open files.

use std::cell::Cell;

use super::errhandler::Policy;
use crate::boundary::handle::Handle;

pub struct FileObject {
    pub handle: Handle<Self>,
    pub policy: Cell<Policy>,
}
