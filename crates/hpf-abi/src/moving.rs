//! Moving elements: between arrays, shadows, the program and files.

use std::ffi::{OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use muster_hpf::{Array, Result};

use crate::arguments::{Handle, agreed, dimension, list, operand, target, text};
use crate::errors::{made, status};

/// Enough for any kind.
const ZERO: [u8; 16] = [0; 16];

/// Its start, its extents and its bytes. One that does not fit has none, and the operation refuses it.
unsafe fn section(
    call: &str,
    array: &Array,
    start: *const i64,
    extents: *const i64,
    values: *const u8,
) -> Result<(Vec<i64>, Vec<u64>, usize)> {
    let layout = array.layout();
    let given = |numbers| {
        // SAFETY: the caller vouches for it.
        unsafe { list(numbers, layout.axes.len()) }
            .map(|it| layout.style.ordered(it.iter().copied()))
    };
    let start = given(start).unwrap_or_else(|| layout.axes.iter().map(|it| it.lower).collect());
    let extents = given(extents).map_or_else(
        || Some(layout.extents()),
        |it| it.into_iter().map(|it| u64::try_from(it).ok()).collect(),
    );
    let extents = agreed(call, array, extents, "an extent of the section is negative")?;
    let count = extents
        .iter()
        .zip(&layout.axes)
        .map(|(&it, axis)| if it <= axis.extent { it } else { 0 })
        .product::<u64>();
    let length = isize::try_from(count * array.kind().bytes() as u64)
        .ok()
        .filter(|&it| it == 0 || !values.is_null());
    Ok((
        start,
        extents,
        agreed(call, array, length, "there is no room for the section's values")? as usize,
    ))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_get(
    array: Handle,
    start: *const i64,
    extents: *const i64,
    values: *mut u8,
) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe {
        let array = operand("GET", array)?;
        let (start, extents, length) = section("GET", array, start, extents, values)?;
        array.get(
            &start,
            &extents,
            if length == 0 { &mut [] } else { std::slice::from_raw_parts_mut(values, length) },
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_put(
    array: Handle,
    start: *const i64,
    extents: *const i64,
    values: *const u8,
) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe {
        let array = target("PUT", array)?;
        let (start, extents, length) = section("PUT", array, start, extents, values)?;
        array.put(&start, &extents, list(values, length).unwrap_or_default())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_fill(array: Handle, value: *const u8) -> c_int {
    // SAFETY: the header asks for it. The value is copied, since it may be one of the elements.
    status(|| unsafe {
        let bytes = operand("hpf_fill", array)?.kind().bytes();
        let value = list(value, bytes).unwrap_or(&ZERO[..bytes]).to_vec();
        (*array).fill(&value);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_assign(to: Handle, from: Handle) -> c_int {
    // SAFETY: the header asks for it, and one array is not borrowed twice.
    status(|| unsafe {
        let array = target("REDISTRIBUTE", to)?;
        if to == from {
            return array.keep();
        }
        let absence = "the value has not been made, or is a temporary that has been used already";
        let value = agreed("REDISTRIBUTE", array, from.as_ref(), absence)?;
        array.assign(value)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_transpose(array: Handle, order: *const c_int) -> Handle {
    // SAFETY: the header asks for it.
    made(|| unsafe {
        let array = operand("TRANSPOSE", array)?;
        let (style, count) = (array.layout().style, array.layout().axes.len());
        let order = list(order, count)
            .map(|order| style.ordered(order.iter().map(|&it| dimension(array, it))));
        array.transpose(&order.unwrap_or_else(|| (0..count).rev().collect()))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_cshift(array: Handle, shift: i64, number: c_int) -> Handle {
    made(|| {
        // SAFETY: the header asks for it.
        unsafe { operand("CSHIFT", array) }
            .and_then(|it| it.shift(dimension(it, number), shift, None))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_eoshift(
    array: Handle,
    shift: i64,
    number: c_int,
    boundary: *const u8,
) -> Handle {
    // SAFETY: the header asks for it.
    made(|| unsafe {
        let array = operand("EOSHIFT", array)?;
        let bytes = array.kind().bytes();
        array.shift(
            dimension(array, number),
            shift,
            Some(list(boundary, bytes).unwrap_or(&ZERO[..bytes])),
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_halo(array: Handle) -> c_int {
    status(|| {
        // SAFETY: the header asks for it.
        unsafe { target("HALO", array) }
            .and_then(|it| it.start_halo().and_then(|()| it.finish_halo()))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_halo_start(array: Handle) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe { target("HALO_START", array) }?.start_halo())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_halo_wait(array: Handle) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe { target("HALO_WAIT", array) }?.finish_halo())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_write(array: Handle, path: *const c_char, offset: i64) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe {
        operand("WRITE", array)?.write(OsStr::from_bytes(text(path)).as_ref(), offset as u64)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_read(array: Handle, path: *const c_char, offset: i64) -> c_int {
    // SAFETY: the header asks for it.
    status(|| unsafe {
        target("READ", array)?.read(OsStr::from_bytes(text(path)).as_ref(), offset as u64)
    })
}
