//! Answers that depend on the ABI. The engine's function runs first, and so checks the arguments.

use std::ffi::CString;
use std::{ptr, slice};

use crate::constants::*;
use crate::kinds::{Kind, darg, distribution, order};
use crate::translated as generated;
use crate::types::*;

/// Returns the call's code unless it succeeds.
macro_rules! attempt {
    ($call:expr) => {
        match $call {
            SUCCESS => {}
            code => return code,
        }
    };
}

macro_rules! versions {
    ($($name:ident = $version:expr),*) => {$(
        pub unsafe extern "C-unwind" fn $name(major: *mut int, minor: *mut int, site: Site) -> int {
            // SAFETY: the engine has written to both.
            unsafe {
                attempt!(generated::$name(major, minor, site));
                (*major, *minor) = $version;
            }
            SUCCESS
        }
    )*};
}

versions!(MPI_Get_version = (5, 0), MPI_Abi_get_version = (1, 0));

pub unsafe extern "C-unwind" fn MPI_Get_library_version(
    text: *mut char,
    length: *mut int,
    site: Site,
) -> int {
    const VERSION: &str =
        concat!("muster ", env!("CARGO_PKG_VERSION"), ", with the standard ABI\0");
    // SAFETY: the text has room for `MPI_MAX_LIBRARY_VERSION_STRING` bytes.
    unsafe {
        attempt!(generated::MPI_Get_library_version(text, length, site));
        ptr::copy_nonoverlapping(VERSION.as_ptr(), text.cast(), VERSION.len());
        *length = VERSION.len() as int - 1;
    }
    SUCCESS
}

pub unsafe extern "C-unwind" fn MPI_Abi_get_fortran_info(info: *mut Handle, site: Site) -> int {
    const SIZES: [(&str, &str); 4] =
        [("logical", "4"), ("integer", "4"), ("real", "4"), ("double_precision", "8")];
    const OPTIONAL: &str = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 \
        integer4 integer8 integer16 real2 real4 real8 real16 complex4 complex8 complex16 complex32 \
        double_complex";
    let sizes = SIZES.map(|(name, bytes)| (format!("mpi_{name}_size"), bytes));
    let supported = OPTIONAL.split(' ').map(|name| (format!("mpi_{name}_supported"), "true"));
    // SAFETY: the engine has stored a new info object, and only reads the strings.
    unsafe {
        attempt!(generated::MPI_Abi_get_fortran_info(info, site));
        attempt!(generated::MPI_Info_create(info, site));
        for (key, value) in sizes.into_iter().chain(supported) {
            let texts = [&*key, value].map(|text| CString::new(text).expect("it has no zero"));
            let [key, value] = texts.each_ref().map(|text| text.as_ptr().cast_mut());
            attempt!(generated::MPI_Info_set(*info, key, value, site));
        }
    }
    SUCCESS
}

/// Translates the constants among the `integers` that describe a subarray or a distributed array.
unsafe fn translate_contents(datatype: Handle, integers: *mut int, site: Site) -> int {
    let (mut count, mut other, mut combiner) = (0, 0, 0);
    let other = &raw mut other;
    // SAFETY: the engine has just stored `count` integers.
    let integers = unsafe {
        attempt!(generated::MPI_Type_get_envelope_c(
            datatype,
            &mut count,
            other,
            other,
            other,
            &mut combiner,
            site
        ));
        if combiner != COMBINER_SUBARRAY && combiner != COMBINER_DARRAY {
            return SUCCESS;
        }
        slice::from_raw_parts_mut(integers, count as usize)
    };
    // Counted from the end, they lie alike in the plain and the large-count form.
    let dimensions = if combiner == COMBINER_DARRAY { integers[2] as usize } else { 0 };
    let mut backwards = integers.iter_mut().rev();
    let mut translate = |skipped, count, outward: fn(int) -> int| {
        backwards.by_ref().skip(skipped).take(count).for_each(|value| *value = outward(*value));
    };
    translate(0, 1, order::outward);
    translate(dimensions, dimensions, darg::outward);
    translate(0, dimensions, distribution::outward);
    SUCCESS
}

macro_rules! get_contents {
    ($($name:ident($($limit:ident),*: $count:ty; $($array:ident: $element:ty),*);)*) => {$(
        pub unsafe extern "C-unwind" fn $name(
            datatype: Handle,
            $($limit: $count,)*
            integers: *mut int,
            $($array: *mut $element,)*
            site: Site,
        ) -> int {
            // SAFETY: the same promise.
            unsafe {
                attempt!(generated::$name(datatype, $($limit,)* integers, $($array,)* site));
                translate_contents(datatype, integers, site)
            }
        }
    )*};
}

get_contents! {
    MPI_Type_get_contents(
        max_integers, max_addresses, max_datatypes: int;
        addresses: isize, datatypes: Handle
    );
    MPI_Type_get_contents_c(
        max_integers, max_addresses, max_large_counts, max_datatypes: i64;
        addresses: isize, large_counts: i64, datatypes: Handle
    );
}
