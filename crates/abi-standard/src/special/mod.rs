//! Every function as it is exported: the generated one, unless another is named here.

mod attributes;
mod callbacks;
mod queries;

pub use self::attributes::{
    MPI_Attr_get, MPI_Comm_create_keyval, MPI_Comm_get_attr, MPI_Keyval_create,
    MPI_Type_create_keyval, MPI_Win_create_keyval, MPI_Win_get_attr,
};
pub use self::callbacks::{
    MPI_Comm_create_errhandler, MPI_File_create_errhandler, MPI_Grequest_start, MPI_Op_create,
    MPI_Op_create_c, MPI_Register_datarep, MPI_Register_datarep_c, MPI_Session_create_errhandler,
    MPI_Win_create_errhandler,
};
pub use self::queries::{
    MPI_Abi_get_fortran_info, MPI_Abi_get_version, MPI_Get_library_version, MPI_Get_version,
    MPI_Type_get_contents, MPI_Type_get_contents_c,
};
pub use crate::translated::*;

use crate::types::void;

/// The program's callback at `address`, unless that is null.
///
/// # Safety
///
/// `F` is its type.
unsafe fn callback<F: Copy>(address: *const void) -> Option<F> {
    // SAFETY: a function pointer is an address.
    (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
}
