//! The memory of windows, and the buffers of their atomic calls.

use std::rc::Rc;

use muster_mpi::{Backing, Comm, Window, WindowHints, Word};

use super::FromC;
use super::c_types::MPI_Datatype;
use super::memory::{Elements, Input, Output};
use super::state::state;
use crate::fault::Result;

pub fn make_window(
    comm: &Comm,
    backing: Backing,
    unit_bytes: usize,
    hints: &WindowHints,
) -> Result<Rc<Window>> {
    // SAFETY: what this asks for are MPI's own rules, which the program keeps.
    Ok(unsafe { Window::new(comm, backing, unit_bytes, hints) }?)
}

/// Unchecked buffers of one element each.
pub struct Values<const INPUTS: usize> {
    pub inputs: [Elements<Input>; INPUTS],
    pub result: Elements<Output>,
    pub datatype: MPI_Datatype,
}

/// [`Values`] that are integers of a common size, and have somewhere for the result to go.
pub struct Words<'a, const INPUTS: usize> {
    values: &'a Values<INPUTS>,
    pub word: Word,
}

impl<const INPUTS: usize> Values<INPUTS> {
    #[inline(always)]
    pub fn as_words(&self) -> Option<Words<'_, INPUTS>> {
        let object = state().datatypes.find(self.datatype).filter(|it| it.is_committed.get())?;
        let word = Word::of(&object.layout)?;
        self.result.has_address().then_some(Words { values: self, word })
    }
}

impl<const INPUTS: usize> Words<'_, INPUTS> {
    #[inline(always)]
    pub fn input(&self, index: usize) -> Option<u64> {
        let input = self.values.inputs[index];
        // SAFETY: the program gave one value of this type.
        input.has_address().then(|| unsafe { self.word.read(input.as_given().0.cast()) })
    }

    #[inline(always)]
    pub fn set_result(&self, bits: u64) {
        // SAFETY: the program gave room for one value of this type.
        unsafe { self.word.write(self.values.result.as_given().0.cast(), bits) }
    }
}

impl FromC<(Input, Output, MPI_Datatype)> for Values<1> {
    #[inline(always)]
    unsafe fn from_c(
        (origin, result, datatype): (Input, Output, MPI_Datatype),
        name: &'static str,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            Ok(Self {
                inputs: [Elements::from_c((origin, 1, datatype), name)?],
                result: Elements::from_c((result, 1, datatype), "result_addr")?,
                datatype,
            })
        }
    }
}

impl FromC<(Input, Input, Output, MPI_Datatype)> for Values<2> {
    #[inline(always)]
    unsafe fn from_c(
        (origin, compare, result, datatype): (Input, Input, Output, MPI_Datatype),
        name: &'static str,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let Values { inputs: [origin], result, .. } =
                Values::<1>::from_c((origin, result, datatype), name)?;
            let compare = Elements::from_c((compare, 1, datatype), "compare_addr")?;
            Ok(Self { inputs: [origin, compare], result, datatype })
        }
    }
}
