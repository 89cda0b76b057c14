//! Open files.

use std::cell::{Cell, RefCell};

use muster_mpi::{File, Status};

use super::datarep::Datarep;
use super::datatype::Ingredient;
use super::errhandler::Policy;
use crate::boundary::handle::Handle;

pub struct FileObject {
    pub handle: Handle<Self>,
    pub policy: Cell<Policy>,
    pub file: File,
    pub amode: i32,
    pub view: RefCell<GivenView>,
    /// The outcome of a split collective access that has begun, and not yet ended.
    pub split: Cell<Option<Status>>,
}

/// The view, as `MPI_File_get_view` gives it back.
#[derive(Clone)]
pub struct GivenView {
    pub displacement: u64,
    /// The elementary type and the file type.
    pub types: [Ingredient; 2],
    pub datarep: Datarep,
}
