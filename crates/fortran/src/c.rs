//! The C library: a call to any of its functions, and those that this library uses for itself.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use crate::constants::COMM_WORLD;
use crate::word::Word;

unsafe extern "C" {
    pub safe static MPI_UNWEIGHTED: Word;
    pub safe static MPI_WEIGHTS_EMPTY: Word;
    pub static mut MPI_F_STATUS_IGNORE: Word;
    pub static mut MPI_F_STATUSES_IGNORE: Word;
    pub static mut MPI_F08_STATUS_IGNORE: Word;
    pub static mut MPI_F08_STATUSES_IGNORE: Word;

    pub safe fn PMPI_File_f2c(file: i32) -> Word;
    pub safe fn PMPI_File_c2f(file: Word) -> i32;
    pub safe fn PMPI_Comm_rank(comm: i32, rank: &mut i32) -> i32;
    pub safe fn PMPI_Type_get_extent(datatype: i32, lower: &mut isize, extent: &mut isize) -> i32;
    pub safe fn PMPI_Type_get_true_extent(
        datatype: i32,
        lower: &mut isize,
        extent: &mut isize,
    ) -> i32;
    pub safe fn PMPI_Type_create_hvector_c(
        count: i64,
        length: i64,
        stride: i64,
        old: i32,
        new: &mut i32,
    ) -> i32;
    pub fn PMPI_Type_create_struct(
        count: i32,
        lengths: *const i32,
        offsets: *const isize,
        old: *const i32,
        new: &mut i32,
    ) -> i32;
    pub safe fn PMPI_Type_commit(datatype: &mut i32) -> i32;
    pub safe fn PMPI_Type_free(datatype: &mut i32) -> i32;
    pub safe fn PMPI_Request_get_status(request: i32, flag: &mut i32, status: &mut [i32; 5])
    -> i32;
    safe fn PMPI_Error_class(code: i32, class: &mut i32) -> i32;
    safe fn PMPI_Add_error_code(class: i32, code: &mut i32) -> i32;
    fn PMPI_Add_error_string(code: i32, text: *const c_char) -> i32;
    safe fn PMPI_Comm_call_errhandler(comm: i32, code: i32) -> i32;
}

pub fn class_of(code: i32) -> i32 {
    let mut class = code;
    PMPI_Error_class(code, &mut class);
    class
}

/// A new error code, for [`raise`].
pub fn new_error(class: i32, text: &CStr) -> i32 {
    let mut code = class;
    PMPI_Add_error_code(class, &mut code);
    // SAFETY: the text ends in a null.
    unsafe { PMPI_Add_error_string(code, text.as_ptr()) };
    code
}

pub fn raise(code: i32) -> i32 {
    PMPI_Comm_call_errhandler(COMM_WORLD, code);
    code
}

/// Room for the longest list, in which a 64-bit number may take two words and one of padding.
const WORDS: usize = if cfg!(target_pointer_width = "64") { 13 } else { 20 };

/// The arguments of a C function. Linux passes every integer and pointer as a word or two, in order,
/// and lets a caller pass more than the function takes. So one signature serves for all functions.
#[derive(Default)]
pub struct Arguments {
    words: [Word; WORDS],
    length: usize,
}

impl Arguments {
    pub fn push(&mut self, word: Word) {
        self.words[self.length] = word;
        self.length += 1;
    }

    pub fn push_wide(&mut self, number: i64) {
        if cfg!(target_pointer_width = "64") {
            return self.push(Word(number as isize));
        }
        if !cfg!(target_arch = "x86") {
            self.length = self.length.next_multiple_of(2);
        }
        for half in number.to_ne_bytes().as_chunks().0 {
            self.push(i32::from_ne_bytes(*half).into());
        }
    }

    /// Calls `function`, which records `site` as its caller's if it is the C library's own.
    #[inline(always)]
    pub unsafe fn pass_to(&self, function: unsafe extern "C" fn(), site: f64) -> i32 {
        macro_rules! call {
            (@type $index:literal) => { Word };
            ($($index:literal)*) => {{
                type Function = unsafe extern "C" fn($(call!(@type $index),)* f64) -> i32;
                // SAFETY: the steps have made the arguments that this function takes.
                unsafe {
                    let function = transmute::<*const u8, Function>(past_taking_of_site(function));
                    function($(self.words[$index],)* site)
                }
            }};
        }
        #[cfg(target_pointer_width = "64")]
        return call!(0 1 2 3 4 5 6 7 8 9 10 11 12);
        #[cfg(target_pointer_width = "32")]
        return call!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
    }
}

/// The first instruction of the C library's exports copies the return address into the first
/// floating-point register. Entering after it leaves Fortran's call site there. A profiling tool's
/// function starts otherwise, as does one with a breakpoint, and is entered as usual.
fn past_taking_of_site(function: unsafe extern "C" fn()) -> *const u8 {
    let start = function as *const u8;
    #[cfg(target_arch = "x86_64")]
    const TAKES_SITE: [u8; 5] = [0xf3, 0x0f, 0x7e, 0x04, 0x24];
    #[cfg(target_arch = "aarch64")]
    const TAKES_SITE: [u8; 4] = 0x9e67_03c0_u32.to_le_bytes();
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: code can be read, and no function that takes MPI's arguments is shorter than this.
    if unsafe { start.cast::<[u8; TAKES_SITE.len()]>().read() } == TAKES_SITE {
        return start.wrapping_add(TAKES_SITE.len());
    }
    start
}
