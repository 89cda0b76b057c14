//! Memory that a window's other ranks on the host can map.

use crate::runtime::Runtime;
use crate::{Error, ErrorClass, Result, Universe};
use muster_transport::Heap;

impl Runtime {
    pub(crate) fn heap(&self) -> Result<&Heap> {
        if let Some(heap) = self.heap.get() {
            return Ok(heap);
        }
        let heap = Heap::beside(&self.engine().endpoint)?;
        Ok(self.heap.get_or_init(|| heap))
    }
}

pub(super) fn no_memory(cause: muster_transport::Error) -> Error {
    Error::new(ErrorClass::NoMemory, cause)
}

impl Universe {
    /// Memory of which a window is as fast as an allocated one, if there is any and a neighbour to use it.
    /// `alignment` is a power of two.
    pub fn allocate_mappable(&self, bytes: usize, alignment: usize) -> Option<*mut u8> {
        let heap = self.alone().runtime().heap().ok().filter(|heap| heap.has_neighbours())?;
        heap.allocate(bytes, alignment).ok()
    }

    /// Frees `memory` if it came from [`Self::allocate_mappable`], and says whether it did.
    pub fn free_mappable(&self, memory: *mut u8) -> bool {
        self.alone().runtime().heap.get().is_some_and(|heap| heap.free(memory))
    }
}
