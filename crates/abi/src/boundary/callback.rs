//! Calling the program's own functions.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use muster_mpi::UserFunction;

use super::FromC;
use super::adapter::Adapted;
use super::c_types::*;
use super::handle::FileHandle;
use super::state::in_callback;
use crate::constants::SUCCESS;
use crate::fault::{Fault, Result};
use crate::objects::datatype::TypeObject;
use crate::objects::errhandler::{Holder, Kind};
use crate::objects::op::KeptType;

/// Wraps a function pointer that may be null only if `$may_be_null`.
macro_rules! callbacks {
    ($($type:ty, $raw:ty, $wrap:path, $may_be_null:literal;)*) => {$(
        impl FromC<$raw> for $type {
            unsafe fn from_c(raw: $raw, name: &'static str) -> Result<Self> {
                ensure!($may_be_null || raw.is_some(), ERR_ARG, "{name} is null, but it must be a function");
                Ok($wrap(raw))
            }
        }
    )*};
}

callbacks! {
    CopyCallback, MPI_Comm_copy_attr_function, CopyCallback, true;
    DeleteCallback, MPI_Comm_delete_attr_function, DeleteCallback, true;
    QueryCallback, MPI_Grequest_query_function, QueryCallback, true;
    FreeCallback, MPI_Grequest_free_function, FreeCallback, true;
    CancelCallback, MPI_Grequest_cancel_function, CancelCallback, true;
    ErrorCallback, MPI_Comm_errhandler_function, ErrorCallback::new, false;
    ReduceCallback, MPI_User_function, ReduceCallback::int, false;
    ReduceCallback, MPI_User_function_c, ReduceCallback::large, false;
}

fn succeeded(code: i32, origin: &str) -> Result {
    if code == SUCCESS { Ok(()) } else { Err(Fault::with_code(code, origin)) }
}

/// Chooses what attribute a duplicate gets.
#[derive(Clone, Copy)]
pub struct CopyCallback(MPI_Comm_copy_attr_function);

impl CopyCallback {
    pub fn call(
        self,
        object: i32,
        keyval: i32,
        extra_state: *mut c_void,
        value: *mut c_void,
    ) -> Result<Option<*mut c_void>> {
        let Some(function) = self.0 else { return Ok(None) };
        let (mut copy, mut keep) = (ptr::null_mut(), 0);
        // SAFETY: the program gave this function for this use.
        let code = in_callback(|| unsafe {
            function(object, keyval, extra_state, value, &mut copy, &mut keep)
        });
        succeeded(code, "an attribute's copy callback returned")?;
        Ok((keep != 0).then_some(copy))
    }
}

/// Releases an attribute's value.
#[derive(Clone, Copy)]
pub struct DeleteCallback(MPI_Comm_delete_attr_function);

impl DeleteCallback {
    pub fn call(
        self,
        object: i32,
        keyval: i32,
        value: *mut c_void,
        extra_state: *mut c_void,
    ) -> Result {
        let Some(function) = self.0 else { return Ok(()) };
        // SAFETY: the program gave this function for this use.
        let code = in_callback(|| unsafe { function(object, keyval, value, extra_state) });
        succeeded(code, "an attribute's delete callback returned")
    }
}

/// Gives a generalized request's status.
pub struct QueryCallback(MPI_Grequest_query_function);

impl QueryCallback {
    pub fn call(&self, extra_state: *mut c_void, status: &Cell<MPI_Status>) -> Result {
        let code = self.0.map_or(SUCCESS, |function| {
            // SAFETY: the program gave this function for this use.
            in_callback(|| unsafe { function(extra_state, status.as_ptr()) })
        });
        succeeded(code, "a generalized request's query callback returned")
    }
}

/// Releases what a generalized request holds.
pub struct FreeCallback(MPI_Grequest_free_function);

impl FreeCallback {
    pub fn call(&self, extra_state: *mut c_void) -> Result {
        // SAFETY: the program gave this function for this use.
        let code =
            self.0.map_or(SUCCESS, |function| in_callback(|| unsafe { function(extra_state) }));
        succeeded(code, "a generalized request's free callback returned")
    }
}

/// Tries to cancel a generalized request.
pub struct CancelCallback(MPI_Grequest_cancel_function);

impl CancelCallback {
    pub fn call(&self, extra_state: *mut c_void, is_complete: bool) -> Result {
        let code = self.0.map_or(SUCCESS, |function| {
            // SAFETY: the program gave this function for this use.
            in_callback(|| unsafe { function(extra_state, is_complete.into()) })
        });
        succeeded(code, "a generalized request's cancel callback returned")
    }
}

/// An error handler of any kind.
#[derive(Clone, Copy, Debug)]
pub struct ErrorCallback(MPI_Comm_errhandler_function, Option<Adapted>);

impl ErrorCallback {
    fn new(function: MPI_Comm_errhandler_function) -> Self {
        Self(function, Adapted::take(function.map(|function| function as _)))
    }

    /// To be called outside a turn.
    pub fn call(self, holder: Holder, mut code: i32) {
        if let Some(adapted) = self.1 {
            // SAFETY: the program gave this function for objects of this kind.
            return unsafe { adapted.call(holder.value(), code, ptr::null(), ptr::null_mut()) };
        }
        let (mut handle, mut file) = (holder.value(), FileHandle::new(holder.value()));
        let is_file = holder.kind() == Kind::File;
        let object = if is_file { (&raw mut file).cast() } else { (&raw mut handle).cast() };
        // SAFETY: the program gave this function for objects of this kind.
        self.0.inspect(|function| unsafe { function(object, &mut code) });
    }

    pub fn is(self, other: Self) -> bool {
        self.0.zip(other.0).is_some_and(|(one, other)| ptr::fn_addr_eq(one, other))
    }
}

/// A reduction operation.
#[derive(Clone, Copy)]
pub enum ReduceCallback {
    Int(MPI_User_function),
    Large(MPI_User_function_c),
    Adapted(Adapted),
}

impl ReduceCallback {
    fn int(function: MPI_User_function) -> Self {
        Adapted::take(function.map(|function| function as _))
            .map_or(Self::Int(function), Self::Adapted)
    }

    fn large(function: MPI_User_function_c) -> Self {
        Adapted::take(function.map(|function| function as _))
            .map_or(Self::Large(function), Self::Adapted)
    }

    /// The operation on arrays of `datatype`.
    pub fn bind(self, datatype: &TypeObject) -> UserFunction<'static> {
        let (extent, datatype) = (datatype.layout.extent(), KeptType::new(datatype));
        UserFunction::from_raw(move |left, right, count| {
            let handle = datatype.handle();
            // In pieces, because the count may not fit in an int.
            for first in (0..count).step_by(i32::MAX as usize) {
                let length = (count - first).min(i32::MAX as usize);
                let offset = (first as isize).wrapping_mul(extent);
                let (left, right) = (left.wrapping_offset(offset), right.wrapping_offset(offset));
                in_callback(|| self.call(left.cast(), right.cast(), length as i32, handle));
            }
        })
    }

    fn call(
        self,
        left: *const c_void,
        right: *mut c_void,
        mut count: i32,
        mut datatype: MPI_Datatype,
    ) {
        // SAFETY: the program gave this function for arrays of this type, which the core passes.
        unsafe {
            match self {
                Self::Int(Some(function)) => function(left, right, &mut count, &mut datatype),
                Self::Large(Some(function)) => {
                    function(left, right, &mut count.into(), &mut datatype)
                }
                Self::Adapted(adapted) => adapted.call(datatype.value(), count, left, right),
                Self::Int(None) | Self::Large(None) => {}
            }
        }
    }
}
