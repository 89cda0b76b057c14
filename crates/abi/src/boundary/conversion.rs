//! Calling the functions of a data representation that the program has registered.

use std::ffi::c_void;
use std::ops::Range;

use super::FromC;
use super::c_types::*;
use super::number::Aint;
use super::state::in_callback;
use crate::constants::SUCCESS;
use crate::fault::Result;

/// Converts values between a buffer and their form in a file.
#[derive(Clone, Copy)]
pub enum ConversionCallback {
    Int(MPI_Datarep_conversion_function),
    Large(MPI_Datarep_conversion_function_c),
}

impl ConversionCallback {
    /// Whether it is `MPI_CONVERSION_FN_NULL`, which leaves the bytes as they are.
    pub fn is_null(self) -> bool {
        matches!(self, Self::Int(None) | Self::Large(None))
    }

    /// Converts a few values of a buffer that is in use, and returns the function's error code.
    pub fn call(
        self,
        (buffer, datatype): (*mut c_void, MPI_Datatype),
        values: Range<usize>,
        file: &mut [u8],
        extra_state: *mut c_void,
    ) -> i32 {
        let (count, first, file) = (values.len(), values.start as i64, file.as_mut_ptr().cast());
        // SAFETY: the program gave this function for this use, and `file` has the length that its
        // own extents give those values.
        in_callback(|| unsafe {
            match self {
                Self::Int(Some(function)) => {
                    function(buffer, datatype, count as i32, file, first, extra_state)
                }
                Self::Large(Some(function)) => {
                    function(buffer, datatype, count as i64, file, first, extra_state)
                }
                Self::Int(None) | Self::Large(None) => SUCCESS,
            }
        })
    }
}

impl FromC<MPI_Datarep_conversion_function> for ConversionCallback {
    unsafe fn from_c(raw: MPI_Datarep_conversion_function, _: &'static str) -> Result<Self> {
        Ok(Self::Int(raw))
    }
}

impl FromC<MPI_Datarep_conversion_function_c> for ConversionCallback {
    unsafe fn from_c(raw: MPI_Datarep_conversion_function_c, _: &'static str) -> Result<Self> {
        Ok(Self::Large(raw))
    }
}

/// Gives the bytes that a predefined type takes in a file.
#[derive(Clone, Copy)]
pub struct ExtentCallback(unsafe extern "C" fn(MPI_Datatype, *mut Aint, *mut c_void) -> i32);

impl ExtentCallback {
    /// The function's error code and its extent.
    pub fn call(self, datatype: MPI_Datatype, extent_state: *mut c_void) -> (i32, Aint) {
        let mut extent = Aint(0);
        // SAFETY: the program gave this function for this use.
        let code = in_callback(|| unsafe { self.0(datatype, &mut extent, extent_state) });
        (code, extent)
    }
}

impl FromC<MPI_Datarep_extent_function> for ExtentCallback {
    unsafe fn from_c(raw: MPI_Datarep_extent_function, name: &'static str) -> Result<Self> {
        raw.map(Self).ok_or_else(|| fault!(ERR_ARG, "{name} is null, but it must be a function"))
    }
}
