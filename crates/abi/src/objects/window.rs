//! Windows.

use std::cell::{Cell, RefCell};
use std::ffi::{c_long, c_void};
use std::ptr;
use std::rc::Rc;

use muster_mpi::{Flavor, Window, WindowHints};

use super::attributes::{Attributes, Owner};
use super::errhandler::Policy;
use crate::boundary::c_types::MPI_Win;
use crate::constants as c;

pub struct WinObject {
    pub window: Rc<Window>,
    pub handle: MPI_Win,
    pub policy: Cell<Policy>,
    pub attributes: Attributes,
    pub hints: RefCell<WindowHints>,
    /// The predefined attributes are the addresses of these.
    size: c_long,
    unit_flavor_and_model: [i32; 3],
}

impl WinObject {
    pub fn new(handle: MPI_Win, window: Rc<Window>, hints: WindowHints) -> Self {
        let part = window.own_part();
        let unit = part.unit_bytes.try_into().unwrap_or(c::UNDEFINED);
        let flavor = match window.flavor() {
            Flavor::Created => c::WIN_FLAVOR_CREATE,
            Flavor::Allocated => c::WIN_FLAVOR_ALLOCATE,
            Flavor::Shared => c::WIN_FLAVOR_SHARED,
            Flavor::Dynamic => c::WIN_FLAVOR_DYNAMIC,
        };
        Self {
            window,
            handle,
            policy: Cell::new(Policy::FATAL),
            attributes: Attributes::new(handle.value(), Owner::Window, ""),
            hints: RefCell::new(hints),
            size: part.bytes as c_long,
            unit_flavor_and_model: [unit, flavor, c::WIN_UNIFIED],
        }
    }

    /// What C is given for one of MPI's own keys.
    pub fn predefined_attribute(&self, keyval: i32) -> Option<*mut c_void> {
        if keyval == c::WIN_BASE {
            return Some(self.window.own_part().address.cast());
        } else if keyval == c::WIN_SIZE {
            return Some(ptr::from_ref(&self.size).cast_mut().cast());
        }
        let keys = [c::WIN_DISP_UNIT, c::WIN_CREATE_FLAVOR, c::WIN_MODEL];
        let number = &self.unit_flavor_and_model[keys.iter().position(|&key| key == keyval)?];
        Some(ptr::from_ref(number).cast_mut().cast())
    }
}
