//! The variables that mean something by their address alone, such as `MPI_IN_PLACE`.
//!
//! A program has its own copy of each, which the dynamic loader makes this library use too. The names
//! and the layouts are MPICH's.

use crate::c;
use crate::constants::{BOTTOM, BUFFER_AUTOMATIC, IN_PLACE, STATUS_IGNORE};
use crate::word::Word;

/// The linker warns if a library's common block is less aligned than a program's.
#[repr(C, align(32))]
struct Common<Element, const LENGTH: usize>([Element; LENGTH]);

/// The loader warns if a module's variable has another size in the library than in a program.
#[repr(C)]
struct Exact<Element, const LENGTH: usize>([Element; LENGTH]);

/// Exports blocks of memory. For each variable in one, it defines a function that gives its address.
macro_rules! blocks {
    ($($symbol:ident: $kind:ident<$element:ty, $length:literal> holds $($variable:ident at $offset:literal),*;)*) => {$(
        #[unsafe(no_mangle)]
        static mut $symbol: $kind<$element, $length> = $kind([0; $length]);
        $(fn $variable() -> Word {
            Word(Word::at(&raw const $symbol).0 + $offset)
        })*
    )*};
}

blocks! {
    mpipriv1_: Common<i32, 7> holds bottom at 0, in_place at 4, status_ignore at 8;
    mpipriv2_: Common<i32, 6> holds statuses_ignore at 0, errcodes_ignore at 20;
    mpiprivc_: Common<u8, 2> holds argvs_null at 0, argv_null at 1;
    mpifcmb5_: Common<i32, 1> holds unweighted at 0;
    mpifcmb9_: Common<i32, 1> holds weights_empty at 0;
    mpifcmba_: Common<i32, 1> holds buffer_automatic at 0;
    MPIR_F08_MPI_BOTTOM: Exact<i32, 1> holds f08_bottom at 0;
    MPIR_F08_MPI_IN_PLACE: Exact<i32, 1> holds f08_in_place at 0;
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: Exact<i32, 5> holds f08_status_ignore at 0;
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: Exact<i32, 5> holds f08_statuses_ignore at 0;
    __mpi_f08_link_constants_MOD_mpi_errcodes_ignore: Exact<i32, 1> holds f08_errcodes_ignore at 0;
    __mpi_f08_link_constants_MOD_mpi_argvs_null: Exact<u8, 1> holds f08_argvs_null at 0;
    __mpi_f08_link_constants_MOD_mpi_argv_null: Exact<u8, 1> holds f08_argv_null at 0;
    __mpi_f08_link_constants_MOD_mpi_unweighted: Exact<i32, 1> holds f08_unweighted at 0;
    __mpi_f08_link_constants_MOD_mpi_weights_empty: Exact<i32, 1> holds f08_weights_empty at 0;
    __mpi_f08_link_constants_MOD_mpi_buffer_automatic: Exact<i32, 1> holds f08_buffer_automatic at 0;
}

/// Tells C which addresses Fortran passes for ignored statuses, as soon as this library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static INTRODUCE: extern "C" fn() = {
    extern "C" fn introduce() {
        // SAFETY: no Fortran has run yet, so nothing has had a reason to read these.
        unsafe {
            c::MPI_F_STATUS_IGNORE = status_ignore();
            c::MPI_F_STATUSES_IGNORE = statuses_ignore();
            c::MPI_F08_STATUS_IGNORE = f08_status_ignore();
            c::MPI_F08_STATUSES_IGNORE = f08_statuses_ignore();
        }
    }
    introduce
};

#[inline(always)]
pub fn buffer(given: Word) -> Word {
    if given == in_place() || given == f08_in_place() {
        Word(IN_PLACE)
    } else if given == bottom() || given == f08_bottom() {
        Word(BOTTOM)
    } else if given == buffer_automatic() || given == f08_buffer_automatic() {
        Word(BUFFER_AUTOMATIC)
    } else {
        given
    }
}

#[inline(always)]
pub fn status(given: Word) -> Word {
    let ignored = [status_ignore(), statuses_ignore(), f08_status_ignore(), f08_statuses_ignore()];
    if ignored.contains(&given) { Word(STATUS_IGNORE) } else { given }
}

pub fn weights(given: Word) -> Word {
    if given == unweighted() || given == f08_unweighted() {
        c::MPI_UNWEIGHTED
    } else if given == weights_empty() || given == f08_weights_empty() {
        c::MPI_WEIGHTS_EMPTY
    } else {
        given
    }
}

pub fn error_codes(given: Word) -> Word {
    if given == errcodes_ignore() || given == f08_errcodes_ignore() { Word::NULL } else { given }
}

pub fn means_no_arguments(given: Word) -> bool {
    [argv_null(), argvs_null(), f08_argv_null(), f08_argvs_null()].contains(&given)
}
