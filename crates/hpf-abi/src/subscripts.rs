//! The subscripts by which Fortran reaches a rank's part.

use std::ffi::c_int;

use muster_hpf::{Array, Axis, Format};

use crate::arguments::{Handle, operand};
use crate::errors::{or_else, status};

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_span_fortran(array: Handle, number: c_int, to: &mut [i64; 2]) -> c_int {
    status(|| {
        // SAFETY: the header asks for it.
        let array = unsafe { operand("HPF_FIRST, HPF_LAST or HPF_GLOBAL_INDEX", array) }?;
        let found = array.layout().style.dimension(number.into(), array.layout().axes.len());
        *to = span(
            array,
            found.map_err(|it| format!("HPF_FIRST, HPF_LAST or HPF_GLOBAL_INDEX: {it}"))?,
        );
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hpf_part_fortran(array: Handle, count: c_int, to: *mut [i64; 2]) -> *mut u8 {
    or_else(std::ptr::null_mut(), || {
        // SAFETY: the header asks for it.
        let array = unsafe { operand("HPF_LOCAL", array) }?;
        let axes = &array.layout().axes;
        if axes.len() != count as usize {
            return Err("HPF_LOCAL: the pointer needs as many dimensions as the array has".into());
        }
        for (number, (dimension, Axis { shadow, .. })) in axes.iter().enumerate().rev().enumerate()
        {
            let [first, last] = span(array, dimension);
            // SAFETY: it has room for `count`.
            unsafe { to.add(number).write([first - shadow[0] as i64, last + shadow[1] as i64]) };
        }
        Ok(array.address())
    })
}

/// The subscripts of the caller's own elements. An empty part lies past the array's end.
fn span(array: &Array, dimension: usize) -> [i64; 2] {
    let (layout, axis) = (array.layout(), array.layout().axes[dimension]);
    let place = axis.place_of(array.team().rank());
    let (count, tie) = (axis.count(place), layout.ties[dimension]);
    let first = match tie.map(|it| layout.template.0[it].format) {
        Some(Format::Cyclic(_)) => 1,
        _ => axis.lower + if count > 0 { axis.global(0, place) } else { axis.extent } as i64,
    };
    [first, first + count as i64 - 1]
}
