//! What only Fortran has: predefined callbacks, comparisons of handles, and `MPI_Sizeof`.
//!
//! The names with `_MOD_` are those that programs built with MPICH's modules call.

use crate::constants::{ERR_CONVERSION, SUCCESS};
use crate::word::Word;

/// Exports one function under several names.
macro_rules! export {
    ([$($name:expr),* $(,)?] $parameters:tt -> $result:ty $body:block) => {$(
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C" fn function $parameters -> $result $body
        };
    )*};
}

macro_rules! attribute_callbacks {
    ($($owner:literal: $value:ty),*) => {$(
        export!([
            concat!("mpi_", $owner, "dup_fn_"),
            concat!("__mpi_f08_callbacks_MOD_mpi_", $owner, "dup_fn"),
        ] (_: Word, _: Word, _: Word, old: &$value, new: &mut $value, keeps: &mut i32, code: &mut i32) -> () {
            (*new, *keeps, *code) = (*old, 1, SUCCESS);
        });
        export!([
            concat!("mpi_", $owner, "null_copy_fn_"),
            concat!("__mpi_f08_callbacks_MOD_mpi_", $owner, "null_copy_fn"),
        ] (_: Word, _: Word, _: Word, _: Word, _: Word, keeps: &mut i32, code: &mut i32) -> () {
            (*keeps, *code) = (0, SUCCESS);
        });
        export!([
            concat!("mpi_", $owner, "null_delete_fn_"),
            concat!("__mpi_f08_callbacks_MOD_mpi_", $owner, "null_delete_fn"),
        ] (_: Word, _: Word, _: Word, _: Word, code: &mut i32) -> () {
            *code = SUCCESS;
        });
    )*};
}

attribute_callbacks!("comm_": isize, "type_": isize, "win_": isize, "": i32);

macro_rules! null_conversions {
    ($($name:ident)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $name(_: Word, _: Word, _: Word, _: Word, _: Word, _: Word, code: &mut i32) {
                *code = ERR_CONVERSION;
            }
        )*

        /// Whether `procedure` is `MPI_CONVERSION_FN_NULL`, which stands for none and is never called.
        pub fn is_null_conversion(procedure: Word) -> bool {
            [$(Word::at($name as *const ())),*].contains(&procedure)
        }
    };
}

null_conversions!(
    mpi_conversion_fn_null_ __mpi_f08_callbacks_MOD_mpi_conversion_fn_null
    mpi_conversion_fn_null_c_ __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c
);

macro_rules! comparisons {
    ($($handle:literal)*) => {$(
        comparisons!($handle, "eq", ==);
        comparisons!($handle, "neq", !=);
    )*};
    ($handle:literal, $word:literal, $operator:tt) => {
        export!([
            concat!("mpi_", $handle, "_", $word, "_"),
            concat!("__mpi_constants_MOD_", $handle, $word),
            concat!("__mpi_f08_types_MOD_mpi_", $handle, "_", $word),
            concat!("__mpi_f08_types_MOD_mpi_", $handle, "_f08_", $word, "_f"),
            concat!("__mpi_f08_types_MOD_mpi_", $handle, "_f_", $word, "_f08"),
        ] (left: &i32, right: &i32) -> i32 {
            i32::from(left $operator right)
        });
    };
}

comparisons!("comm" "datatype" "errhandler" "file" "group" "info" "message" "op" "request" "session" "win");

// The call is all that matters: the compiler must assume that it changed the variable.
export!([
    "mpi_f_sync_reg_", "mpi_f_sync_reg_f08_", "mpi_f_sync_reg_f08ts_",
    "pmpi_f_sync_reg_", "pmpi_f_sync_reg_f08_", "pmpi_f_sync_reg_f08ts_", "pmpir_f_sync_reg_f08ts_",
] () -> () {});

fn report_size(bytes: usize, size: &mut i32, code: Option<&mut i32>) {
    *size = bytes as i32;
    if let Some(code) = code {
        *code = SUCCESS;
    }
}

/// Every compiler's descriptor for C starts with the address and the size of an element.
#[unsafe(no_mangle)]
extern "C" fn mpi_sizeof_any(descriptor: &[usize; 2], size: &mut i32, code: Option<&mut i32>) {
    report_size(descriptor[1], size, code);
}

macro_rules! sizes {
    ($($bytes:literal: $($classic:literal)*, $($modern:literal)*;)*) => {$(
        export!([
            $(
                concat!("__mpi_sizeofs_MOD_mpi_sizeof_", $classic),
                concat!("__mpi_sizeofs_MOD_mpi_sizeof_", $classic, "v"),
            )*
            $(concat!("__mpi_f08_types_MOD_mpi_sizeof_", $modern),)*
        ] (_: Word, size: &mut i32, code: Option<&mut i32>) -> () {
            report_size($bytes, size, code);
        });
    )*};
}

sizes! {
    1: "ch" "ch1" "i1", "character" "xint8";
    2: "i2", "xint16";
    4: "i" "i4" "l" "l4" "r" "r4", "logical" "xint32" "xreal32";
    8: "i8" "d" "r8" "cx" "cx8", "xint64" "xreal64" "xcomplex32";
    16: "cx16", "xreal128" "xcomplex64";
    32: , "xcomplex128";
}

export!([
    "__mpi_f08_types_MOD_mpi_status_f2f08", "__mpi_f08_types_MOD_mpi_status_f082f",
] (from: &[i32; 5], to: &mut [i32; 5], code: Option<&mut i32>) -> () {
    *to = *from;
    if let Some(code) = code {
        *code = SUCCESS;
    }
});
